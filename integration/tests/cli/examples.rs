//! The examples of the `howdah` crate, each handed to stock servers.

use howdah_integration::{Folder, Report, Run, assert_mentions, howdah_program};
use std::process::Command;

fn example(name: &str, args: &[&str]) -> Command {
    let program = howdah_program().with_file_name("examples").join(name);
    assert!(program.exists(), "{} is missing; run: cargo build --workspace --examples", program.display());
    let mut command = Command::new(program);
    command.env("HOWDAH_PROGRAM", howdah_program()).args(args).args(["--master", "local-cluster[2,1]"]);
    command
}

/// Without a scheme, a path would be in the testbed's HDFS.
fn local(path: String) -> String {
    format!("file://{path}")
}

#[test]
fn word_count_saves_every_count_and_prints_the_largest() {
    let folder = Folder::new();
    let input = local(folder.put("text", "To be or\nnot to be\n\nBE still\n"));
    assert_eq!(example("word_count", &[&input, &local(folder.path("out"))]).succeeds(), "be\t3\nto\t2\nnot\t1\n");

    let saved = String::from_utf8(folder.parts("out")).unwrap();
    let mut lines: Vec<_> = saved.lines().collect();
    lines.sort_unstable();
    assert_eq!(lines, ["be\t3", "not\t1", "or\t1", "still\t1", "to\t2"]);
}

#[test]
fn log_analysis_joins_requests_with_countries() {
    let folder = Folder::new();
    let request = |user, end| format!("192.0.2.1 - {user} [01/Mar/2026:10:00:00 +0000] \"GET / HTTP/1.1\" {end}\n");
    folder.put("logs/a", request("ada", "200 100") + &request("bo", "503 -") + "cut short\n");
    folder.put("logs/b", request("ada", "500 20") + &request("cy", "404 3") + &request("-", "200 7"));
    let logs = local(folder.path("logs"));

    let users = local(folder.put("users", "ada,GB\nbo,SE\ncy,GB\ndi,FR\n"));
    assert_eq!(
        example("log_analysis", &[&logs, &users]).succeeds(),
        "GB: 3 requests, 1 errors, 123 bytes\nSE: 1 requests, 1 errors, 0 bytes\n\
         unknown: 1 requests, 0 errors, 7 bytes\nmalformed lines: 1\n"
    );

    let broken = local(folder.put("broken", "ada GB\n"));
    assert_mentions(example("log_analysis", &[&logs, &broken]).fails(), &["ada GB", "log_analysis.rs"]);
}

#[test]
fn page_rank_gives_the_ranks_of_a_plain_loop() {
    let folder = Folder::new();
    let links = local(folder.put("links", "a b\na c\nb c\nc a\nd c\na b\n"));
    let (mut a, mut b, mut c, mut d) = (1.0f64, 1.0, 1.0, 1.0);
    for _ in 0..6 {
        [a, b, c, d] = [c, a / 2.0, a / 2.0 + b + d, 0.0].map(|sum| 0.15 + 0.85 * sum);
    }
    let expected = format!("a\t{a:.4}\nb\t{b:.4}\nc\t{c:.4}\nd\t{d:.4}\n");
    assert_eq!(example("page_rank", &[&links, "6"]).succeeds(), expected);
}

#[test]
fn k_means_finds_both_clusters_from_a_guess_inside_one() {
    let folder = Folder::new();
    let points = local(folder.put("points", "0 0\n2 2\n0 2\n2 0\n10 20\n12 20\n11 23\n"));
    assert_eq!(example("k_means", &[&points, "2"]).succeeds(), "1.000 1.000\n11.000 21.000\n");
}

#[test]
fn custom_source_reads_each_shard_on_its_host() {
    let folder = Folder::new();
    let hosts = ["127.0.0.3", "127.0.0.3", "127.0.0.2"];
    let shard = |index: usize, readings: &str| format!("{}={}", hosts[index], folder.put(&index.to_string(), readings));
    let mut command = example("custom_source", &[&shard(0, "1\n2\n"), &shard(1, "-3.5\n"), &shard(2, "8\n5\n")]);
    command.args(["--report", &folder.path("report.json"), "-Dhowdah.locality.wait=2m"]);
    assert_eq!(command.succeeds(), "5 readings from -3.5 to 8, with a mean of 2.50\n");

    let report = Report::read(&folder.path("report.json"));
    assert_eq!(report.attempts().count(), hosts.len());
    for task in report.attempts() {
        assert_eq!((&*task.host, &*task.locality), (hosts[task.partition], "NODE_LOCAL"));
    }
}

#[test]
fn local_cluster_finds_its_servers_on_the_path_or_says_what_it_needs() {
    let folder = Folder::new();
    let count = || example("word_count", &[&local(folder.put("text", "a\n")), &local(folder.path("out"))]);
    assert_mentions(
        count().env_remove("HOWDAH_PROGRAM").env("PATH", folder.path("")).fails(),
        &["PATH", "HOWDAH_PROGRAM"],
    );
    assert_mentions(count().env("HOWDAH_PROGRAM", "/bin/false").fails(), &["scheduler ended", "/bin/false"]);
    assert_eq!(
        count().env_remove("HOWDAH_PROGRAM").env("PATH", howdah_program().parent().unwrap()).succeeds(),
        "a\t1\n"
    );
}

#[test]
fn a_program_without_sql_builds_neither_datafusion_nor_ballista() {
    let tree = |features: &[&str]| {
        let mut cargo = Command::new(env!("CARGO"));
        cargo.args(["tree", "--offline", "--package", "howdah", "--edges", "no-dev", "--prefix", "none"]);
        cargo.args(["--format", "{lib}"]).args(features).succeeds()
    };
    let light = tree(&[]);
    assert_mentions(&light, &["howdah_hdfs", "howdah_s3", "howdah_protocol"]);
    assert!(!["datafusion", "ballista", "prost_build"].iter().any(|heavy| light.contains(heavy)), "{light}");
    assert!(!tree(&["--no-default-features"]).contains("parquet"));
    let with_sql = tree(&["--features", "sql"]);
    assert!(with_sql.contains("datafusion") && !with_sql.contains("ballista"));
}
