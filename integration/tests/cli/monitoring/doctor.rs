//! `howdah doctor` against the testbed.

use howdah_integration::{Cluster, Folder, Process, Run, assert_mentions, howdah, howdah_program, unique};
use std::process::Command;

/// Everything that a doctor who finds a failure prints.
fn diagnosis(doctor: &mut Command) -> String {
    let output = doctor.output().unwrap();
    let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert_eq!(output.status.code(), Some(1), "{text}");
    let lines: Vec<_> = text.lines().map(str::trim).collect();
    for failure in (0..lines.len()).filter(|line| lines[*line].starts_with("FAIL")) {
        assert!(lines[failure + 2].starts_with("fix: "), "{text}");
    }
    text
}

#[test]
fn a_sound_cluster_passes_and_is_left_as_it_was() {
    let (folder, input, output) = (Folder::new(), unique("hdfs://"), unique("s3a://test"));
    howdah(&["sort", &folder.put("in.txt", "b\na\n".repeat(10)), &input, "-Ddfs.replication=3"]).succeeds();
    let text = howdah(&["doctor", &input, &folder.path("*.txt"), "--write", &output, "--write", &folder.path("a/b")])
        .args(["--master", "local-cluster[2,1]", "-Dhowdah.locality.enabled=false"])
        .succeeds();
    assert_mentions(&text, &["NameNode of hdfs://", "read the start of part-0000", "read the start of in.txt"]);
    assert_mentions(
        &text,
        &["with the DataNode 127.0.0.2", "with the DataNode 127.0.0.3", "no executor is on 127.0.0.4"],
    );
    assert_eq!(text.matches("ran a task and passed 5 checks").count(), 2, "{text}");
    assert_eq!(folder.list(""), ["in.txt"]);
    assert_mentions(howdah(&["count", &output]).fails(), &["does not exist"]);
}

#[test]
fn the_one_executor_with_a_wrong_key_is_named_and_the_key_is_not() {
    let cluster = Cluster::start(&howdah_program(), 2, &[]);
    let mut odd = Process::start(
        howdah(&["executor", "--scheduler", &cluster.master, "--host", "127.0.0.2", "--cores", "1"])
            .arg("-Dfs.s3a.secret.key=hunter2"),
    );
    odd.line_with("has joined");
    let text = diagnosis(&mut howdah(&["doctor", "--write", &unique("s3a://test"), "--master", &cluster.master]));
    assert_mentions(
        &text,
        &["FAIL  executor 127.0.0.2:", "SignatureDoesNotMatch", "on that executor", "1 check failed"],
    );
    assert_eq!(text.matches("ran a task and passed").count(), 2, "{text}");
    assert!(!text.contains("hunter2"), "{text}");
}

#[test]
fn each_failure_is_told_with_its_cause() {
    let (cluster, missing) = (Cluster::start(&howdah_program(), 0, &[]), unique("hdfs://"));
    // It takes connections, and never answers.
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let silent_namenode = format!("-Dfs.defaultFS=hdfs://{}", silent.local_addr().unwrap());
    let silent_scheduler = format!("df://{}", silent.local_addr().unwrap());
    let cases: [(&[&str], &str); 9] = [
        (&["-Dhowdah.shufle.dir=x"], "did you mean howdah.shuffle.dir"),
        (&["-Dhowdah.task.maxFailures=0"], "howdah.task.maxFailures"),
        (&[&missing], "does not exist"),
        (&["s3a://no-such-bucket"], "the bucket no-such-bucket does not exist"),
        (&["s3a://test", "-Dfs.s3a.secret.key=hunter2"], "SignatureDoesNotMatch"),
        (&["s3a://key:hunter2@test/x"], "holds a password"),
        (&[&silent_namenode, "--timeout", "2s"], "no answer in 2s"),
        (&["--master", &silent_scheduler, "--timeout", "2s"], "cannot reach the scheduler"),
        (&["--master", &cluster.master], "no executor has joined"),
    ];
    for (args, cause) in cases {
        let text = diagnosis(howdah(&["doctor"]).args(args));
        assert_mentions(&text, &[cause, "1 check failed"]);
        assert!(!text.contains("hunter2"), "{text}");
    }
}
