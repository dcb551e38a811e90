//! Word count from HDFS to S3, each task beside its block.

use howdah_integration::{
    Cluster, Folder, Process, Report, Run, assert_mentions, hadoop, howdah, howdah_program, unique, word_counts, words,
};
use std::collections::BTreeSet;
use std::process::Command;

const BLOCK: usize = 16 << 10;

/// The host of each block, as Hadoop's own client names it.
fn block_hosts(url: &str) -> Vec<String> {
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cli/BlockHosts.java");
    let classpath =
        Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../scripts/testbed")).arg("classpath").succeeds();
    let classpath = format!("{}:{}", std::env::var("HADOOP_CONF_DIR").unwrap(), classpath.trim());
    let hosts = Command::new("java").args(["-XX:TieredStopAtLevel=1", "-cp", &classpath, source, url]).succeeds();
    hosts.lines().map(str::to_owned).collect()
}

#[test]
fn word_count_goes_from_hdfs_to_s3_with_each_task_on_its_blocks_host() {
    let (folder, text, input) = (Folder::new(), words(1, 24 * BLOCK + BLOCK / 2), unique("hdfs://"));
    let block_size = format!("dfs.blocksize={BLOCK}");
    hadoop(&["fs", "-D", &block_size, "-D", "dfs.replication=1", "-put", &folder.put("words.txt", &text), &input]);
    let hosts = block_hosts(&input);
    assert!(hosts.len() == 25 && BTreeSet::from_iter(&hosts).len() > 1, "{hosts:?}");

    let splits = howdah(&["splits", &input, "--json"]).succeeds();
    for (index, (split, host)) in splits.lines().zip(&hosts).enumerate() {
        let split: serde_json::Value = serde_json::from_str(split).unwrap();
        assert_eq!((&split["start"], &split["hosts"]), (&(index * BLOCK).into(), &serde_json::json!([host])));
    }

    let (base, report) = (unique("s3a://test"), folder.path("report.json"));
    for (name, shuffle_dir) in [("disk", String::new()), ("s3", format!("{base}/shuffle"))] {
        let output = format!("{base}/{name}");
        howdah(&["wordcount", &input, &output, "--master", "local-cluster[3,1]", "--report", &report])
            .args(["-D", "howdah.locality.wait=60s", "-D", &format!("howdah.shuffle.dir={shuffle_dir}")])
            .succeeds();

        let counts = hadoop(&["fs", "-cat", &format!("{output}/part-*"), &format!("{output}/_SUCCESS")]);
        let mut counts = Vec::from_iter(counts.lines());
        counts.sort_unstable();
        assert_eq!(counts, word_counts(&text), "with shuffle on {name}");

        let report = Report::read(&report);
        let (maps, reduces) = (&report.stages[0].tasks, &report.stages[1].tasks);
        assert_eq!((maps.len(), reduces.len()), (25, 25));
        for task in maps {
            let host = &hosts[task.partition];
            assert_eq!((&*task.locality, &task.host, &task.preferred_hosts), ("NODE_LOCAL", host, &vec![host.clone()]));
        }
        assert_eq!(maps.iter().map(|task| task.input_bytes).sum::<u64>(), text.len() as u64);
        let written: u64 = maps.iter().map(|task| task.shuffle_write_bytes).sum();
        assert!(written > 0 && written == reduces.iter().map(|task| task.shuffle_read_bytes).sum::<u64>());
    }

    let left = hadoop(&["fs", "-ls", "-R", "-C", &base]);
    assert_eq!(left.lines().count(), 2 * (1 + 25 + 1), "only the two outputs should be left: {left}");
}

#[test]
fn a_cluster_with_no_executor_on_a_datanode_is_warned_of() {
    let (folder, input) = (Folder::new(), unique("hdfs://"));
    howdah(&["sort", &folder.put("in", "b\na\n"), &input]).succeeds();
    let cluster = Cluster::start(&howdah_program(), 0, &[]);
    let mut elsewhere =
        Process::start(&mut howdah(&["executor", "--scheduler", &cluster.master, "--host", "127.0.0.9"]));
    elsewhere.line_with("has joined");
    let output = howdah(&["count", &input, "--master", &cluster.master]).output().unwrap();
    assert_eq!(output.stdout, b"2\n");
    assert_mentions(String::from_utf8_lossy(&output.stderr), &["warning: no executor is on a DataNode"]);
}

#[test]
fn the_program_of_howdah_new_runs_the_main_job_on_stock_executors() {
    let cluster = Cluster::start(&howdah_program(), 3, &[]);
    let (folder, text, input, output) = (Folder::new(), words(2, 20 * BLOCK), unique("hdfs://"), unique("s3a://test"));
    let block_size = format!("dfs.blocksize={BLOCK}");
    hadoop(&["fs", "-D", &block_size, "-D", "dfs.replication=1", "-put", &folder.put("words.txt", &text), &input]);

    let mut job = Command::new(howdah_program().with_file_name("examples").join("new_job"));
    job.args([&input, &output, "--master", &cluster.master, "--report", &folder.path("report.json")]);
    howdah_integration::with_secret(job.arg("-Dhowdah.locality.wait=60s")).succeeds();

    let counts = hadoop(&["fs", "-cat", &format!("{output}/part-*")]);
    let mut counts = Vec::from_iter(counts.lines());
    counts.sort_unstable();
    assert_eq!(counts, word_counts(&text));
    let maps = &Report::read(&folder.path("report.json")).stages[0].tasks;
    assert!(maps.len() >= 20 && maps.iter().all(|task| task.locality == "NODE_LOCAL"), "{maps:?}");
}
