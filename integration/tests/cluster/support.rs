//! A context with a report, and a way to hold tasks at a chosen point.

use howdah::{Context, Data, Rdd, Shared, TaskContext};
use howdah_integration::{Cluster, Folder, Report, eventually, files_under};
use std::path::{Path, PathBuf};

pub(crate) struct Rig {
    pub(crate) context: Context,
    pub(crate) folder: Folder,
}

impl Rig {
    pub(crate) fn new(master: &str, settings: &[(&str, &str)]) -> Self {
        let folder = Folder::new();
        let builder = Context::builder().master(master).report(folder.path("report.json"));
        let builder = builder.set("howdah.local.dir", folder.path("work"));
        let builder = settings.iter().fold(builder, |builder, (key, value)| builder.set(*key, *value));
        Self { context: builder.build().unwrap(), folder }
    }

    /// Stops the context, which completes its report.
    pub(crate) fn report(&self) -> Report {
        self.context.stop().unwrap();
        Report::read(&self.folder.path("report.json"))
    }

    /// As [`Self::report`], with every field.
    pub(crate) fn report_as_json(&self) -> serde_json::Value {
        self.context.stop().unwrap();
        serde_json::from_slice(&std::fs::read(self.folder.path("report.json")).unwrap()).unwrap()
    }

    pub(crate) fn gate(&self, name: &str) -> Gate {
        std::fs::create_dir(self.folder.path(name)).unwrap();
        Gate(self.context.share(self.folder.path(name).into()).unwrap())
    }
}

/// A frozen process is given up sooner than by default.
pub(crate) const EXECUTOR_TIMEOUT: std::time::Duration = std::time::Duration::from_secs(5);

/// Stock servers.
pub(crate) fn cluster(executors: usize) -> Cluster {
    Cluster::start(
        &howdah_integration::howdah_program(),
        executors,
        &["--executor-timeout", &EXECUTOR_TIMEOUT.as_secs().to_string()],
    )
}

/// The map outputs below `dir`.
pub(crate) fn shuffle_files(dir: impl AsRef<Path>) -> Vec<PathBuf> {
    let is_map_output =
        |file: &PathBuf| file.file_name().unwrap().to_str().unwrap().starts_with(|first: char| first.is_ascii_digit());
    files_under(dir).into_iter().filter(is_map_output).collect()
}

pub(crate) fn sorted<T: Ord>(mut records: Vec<T>) -> Vec<T> {
    records.sort();
    records
}

/// A folder through which tasks in any process leave marks, and wait for the test.
#[derive(Clone, Copy)]
pub(crate) struct Gate(Shared<PathBuf>);

impl Gate {
    pub(crate) fn mark(&self, name: impl std::fmt::Display) {
        std::fs::write(self.0.join(name.to_string()), "").unwrap();
    }

    pub(crate) fn marks(&self) -> Vec<String> {
        files_under(&*self.0).iter().map(|file| file.file_name().unwrap().to_str().unwrap().to_owned()).collect()
    }

    /// Waits for `count` marks that start with `prefix`, and returns the rest of each.
    pub(crate) fn await_marks(&self, prefix: &str, count: usize) -> Vec<String> {
        let found =
            || Vec::from_iter(self.marks().iter().filter_map(|mark| mark.strip_prefix(prefix).map(str::to_owned)));
        eventually(&format!("{count} tasks marked {prefix}"), || found().len() >= count);
        found()
    }

    /// A file to lock, for a wait that heeds no cancellation.
    pub(crate) fn lock(&self) -> std::fs::File {
        std::fs::File::create(self.0.join("lock")).unwrap()
    }

    pub(crate) fn open(&self) {
        self.mark("open");
    }

    /// In a task: marks `held-HOST`, and waits until the gate opens or the task is cancelled.
    pub(crate) fn pass(&self) {
        let task = TaskContext::get().unwrap();
        self.mark(format_args!("held-{}", task.host()));
        eventually("the gate opened", || self.0.join("open").exists() || task.is_interrupted());
    }

    /// Holds the tasks of `rdd` from partition `first` on, before they read anything.
    pub(crate) fn hold<T: Data>(&self, rdd: &Rdd<T>, first: usize) -> Rdd<T> {
        let (gate, first) = (*self, rdd.context().share(first).unwrap());
        rdd.map_partitions(move |records| {
            if TaskContext::get().unwrap().partition_id() >= *first {
                gate.pass();
            }
            records
        })
    }
}
