//! Queries that meet a lost executor, an interruption or bad data.

use super::{command, error, lines};
use howdah_integration::{Cluster, Folder, Process, Report, eventually, files_under, howdah_program};

/// Its second stage hashes for long enough to be caught running.
const SLOW: &str = "select count(*) as keys, sum(length(md5(repeat('x', n * 50000)))) as digits \
                    from (select count(*) as n from '{}' group by key)";

fn keys(folder: &Folder) -> String {
    for file in 0..4 {
        let rows: String = (0..256).map(|key| format!("{key}\n")).collect();
        folder.put(&format!("{file}.csv"), format!("key\n{rows}"));
    }
    SLOW.replace("{}", &folder.path("*.csv"))
}

#[test]
fn a_query_gives_the_right_answer_when_an_executor_is_killed() {
    let (folder, mut cluster) = (Folder::new(), Cluster::start(&howdah_program(), 2, &[]));
    let (output, report) = (folder.path("out"), folder.path("report.json"));
    let query = format!(
        "set datafusion.execution.target_partitions = 16; copy ({}) to '{output}' stored as csv",
        keys(&folder)
    );
    let mut driver = Process::start(&mut command(&query, &["--master", &cluster.master, "--report", &report]));
    let shuffle_files = |executor| {
        let is_output = |file: &std::path::PathBuf| file.metadata().is_ok_and(|file| file.len() > 256);
        files_under(cluster.disk(executor)).iter().any(is_output)
    };
    eventually("an executor holds map output", || shuffle_files(0) || shuffle_files(1));
    let victim = usize::from(!shuffle_files(0));
    cluster.executors[victim].signal(libc::SIGKILL);

    assert!(driver.wait().success(), "{}", driver.stderr());
    assert_eq!(folder.parts("out"), b"keys,digits\n256,8192\n");
    assert!(Report::read(&report).stages.iter().any(|stage| !stage.reruns().is_empty()));
}

#[test]
fn an_interrupted_or_killed_driver_frees_the_cluster() {
    let cluster = Cluster::start(&howdah_program(), 1, &[]);
    for signal in [libc::SIGINT, libc::SIGKILL] {
        let folder = Folder::new();
        let endless = format!(
            "copy (select * from generate_series(1, 9000000000000) where value % 100 = 0) to '{}' stored as csv",
            folder.path("out")
        );
        let mut driver = Process::start(&mut command(&endless, &["--master", &cluster.master]));
        let is_pending = |file: &std::path::PathBuf| file.parent().is_some_and(|folder| folder.ends_with("attempts"));
        eventually("the task has begun its file", || files_under(folder.path("")).iter().any(is_pending));
        driver.signal(signal);
        assert!(!driver.wait().success());
        // The executor has one core, which the endless task must have given up.
        assert_eq!(lines("select 1 as n", &["--master", &cluster.master]), ["n", "1"]);
        assert!(!std::path::Path::new(&folder.path("out/part-00000.csv")).exists());
    }
}

#[test]
fn an_error_in_the_data_is_not_retried() {
    let folder = Folder::new();
    let (table, report) = (folder.put("t.csv", "n,text\n0,x\n"), folder.path("report.json"));
    for failing in ["cast(text as int)", "1 % n"] {
        error(&format!("select {failing} from '{table}'"), &["--report", &report]);
        assert_eq!(Report::read(&report).attempts().count(), 1, "{failing}");
    }
}
