//! The main job, from HDFS to S3, as a program whose map tasks wait at a gate until a test opens it.

use super::site::{Site, application_in};
use howdah::{Context, Error, Result, TaskContext};
use howdah_integration::{Folder, Process, Report, Run, eventually, howdah, unique, word_counts, words};
use std::path::Path;
use std::process::Command;
use std::sync::LazyLock;
use std::time::Duration;

/// Makes this test program that job.
pub(crate) const PROGRAM_ARGUMENT: &str = "gated-word-count";
const BLOCK: usize = 16 << 10;
const BLOCKS: usize = 24;
/// A busy machine must not make a task leave its host.
const PATIENT: &str = "-Dhowdah.locality.wait=120s";

static TEXT: LazyLock<String> = LazyLock::new(|| words(1, BLOCKS * BLOCK - BLOCK / 2));

pub(crate) fn program() -> Result<()> {
    let context = howdah::init()?;
    let [_, input, output, gate] = context.args() else { return Err(Error::new("usage: INPUT OUTPUT GATE")) };
    let gate = context.share(gate.clone())?;
    let lines = context.text_file(input).map_partitions(move |lines| {
        wait_at(Path::new(&*gate));
        lines
    });
    let ones = lines.flat_map(|line| Vec::from_iter(line.split_ascii_whitespace().map(|word| (word.to_owned(), 1u64))));
    ones.reduce_by_key_in(4, |a, b| a + b).map(|(word, count)| format!("{word}\t{count}")).save_as_text_file(output)
}

/// Leaves the name of its executor and host there, and waits.
fn wait_at(gate: &Path) {
    let task = TaskContext::get().unwrap();
    std::fs::write(gate.join(format!("arrivals/{} {}", task.executor_id(), task.host())), "").unwrap();
    while !gate.join("open").exists() && !task.is_interrupted() {
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// A context of this process on the testbed's YARN.
pub(super) fn context(settings: &[(&str, &str)]) -> Context {
    settings
        .iter()
        .fold(Context::builder().master("yarn"), |builder, (key, value)| builder.set(*key, *value))
        .build()
        .unwrap()
}

/// Writes the text with one copy of each block, and returns its URL.
pub(super) fn put_input(site: &mut Site) -> String {
    let (folder, input, block_size) = (Folder::new(), unique("hdfs://"), format!("dfs.blocksize={BLOCK}"));
    site.fs(&["-D", &block_size, "-D", "dfs.replication=1", "-put", &folder.put("words.txt", &*TEXT), &input]);
    input
}

pub(super) struct Job {
    pub(super) process: Process,
    pub(super) id: String,
    pub(super) output: String,
    folder: Folder,
}

impl Job {
    /// Returns once YARN has accepted it. `prepare` adds to its command line.
    pub(super) fn start(site: &Site, input: &str, prepare: impl FnOnce(&mut Command) -> &mut Command) -> Self {
        let (folder, output) = (Folder::new(), unique("s3a://test"));
        std::fs::create_dir(folder.path("arrivals")).unwrap();
        let mut command = Command::new(std::env::current_exe().unwrap());
        command.args([PROGRAM_ARGUMENT, input, &output, &folder.path(""), PATIENT, "--report", "report.json"]);
        let mut process = Process::start(prepare(site.aim(&mut command).current_dir(folder.path(""))));
        Self { id: application_in(&process.line_with("YARN application")), process, output, folder }
    }

    /// Waits until tasks have reached the gate on `count` executors, and returns those with their hosts.
    pub(super) fn executors(&mut self, count: usize) -> Vec<(String, String)> {
        eventually(&format!("tasks of {} reached the gate on {count} executors", self.id), || {
            assert!(self.process.is_running(), "{}", self.process.stderr());
            self.folder.list("arrivals").len() >= count
        });
        let arrivals = self.folder.list("arrivals");
        arrivals.iter().filter_map(|name| name.split_once(' ')).map(|(id, host)| (id.into(), host.into())).collect()
    }

    pub(super) fn open_gate(&self) {
        self.folder.put("open", "");
    }

    /// Opens the gate, and checks the answer.
    #[track_caller]
    pub(super) fn finish(&mut self) -> Report {
        self.open_gate();
        assert!(self.process.wait().success(), "{}", self.process.stderr());
        assert_counts(&self.output);
        Report::read(&self.folder.path("report.json"))
    }
}

#[track_caller]
pub(super) fn assert_counts(output: &str) {
    let counts = howdah(&["cat", output]).succeeds();
    let mut counts = Vec::from_iter(counts.lines());
    counts.sort_unstable();
    assert_eq!(counts, word_counts(&TEXT));
}

#[track_caller]
pub(super) fn assert_local(report: &Report) {
    let maps = &report.stages[0].tasks;
    let local = maps.iter().filter(|task| task.locality == "NODE_LOCAL" && task.preferred_hosts == [task.host.clone()]);
    assert!(maps.len() == BLOCKS && local.count() * 100 >= 95 * BLOCKS, "{maps:?}");
}
