//! Each mistake gives an error that names the thing and the fix, and harms nothing.

use howdah_integration::{
    Cluster, Folder, Process, Report, Run, assert_mentions, eventually, files_under, howdah, howdah_program, unique,
    words,
};
use std::net::TcpListener;
use std::path::Path;

fn closed_port() -> String {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string()
}

#[test]
fn a_missing_input_is_named_and_makes_no_output() {
    let folder = Folder::new();
    for input in [folder.path("absent"), unique("hdfs://"), unique("s3a://test")] {
        let error = howdah(&["wordcount", &input, &folder.path("out"), "--report", &folder.path("report")]).fails();
        assert_mentions(error, &[input.rsplit('/').next().unwrap()]);
        assert_eq!(folder.list(""), ["report"]);
        assert_mentions(std::fs::read_to_string(folder.path("report")).unwrap(), &["\"failed\""]);
    }
}

#[test]
fn an_existing_output_is_kept_unless_overwritten_and_never_if_it_holds_the_input() {
    let folder = Folder::new();
    let (input, output) = (folder.put("in", "b\na\n"), folder.path("out"));
    folder.put("out/precious", "z\n");
    assert_mentions(howdah(&["sort", &input, &output]).fails(), &[&output, "overwrite"]);
    assert_mentions(howdah(&["sort", &folder.path("out/prec*"), &output, "--overwrite"]).fails(), &[&output, "input"]);
    assert_mentions(howdah(&["sort", &folder.put("bad.gz", "not gzip"), &output, "--overwrite"]).fails(), &["bad.gz"]);
    assert_eq!(folder.list("out"), ["precious"]);

    howdah(&["sort", &input, &output, "--overwrite", "--partitions", "1"]).succeeds();
    assert_eq!(folder.list("out"), ["_SUCCESS", "part-00000"]);
}

#[test]
fn a_failed_job_leaves_no_output_and_still_reports() {
    let folder = Folder::new();
    folder.put("in/a", "fine\n");
    folder.put("in/b.gz", "not gzip");
    for output in [folder.path("out"), unique("hdfs://"), unique("s3a://test")] {
        let error = howdah(&["wordcount", &folder.path("in"), &output, "--report", &folder.path("report")]).fails();
        assert_mentions(error, &["b.gz"]);
        assert!(Report::read(&folder.path("report")).attempts().any(|attempt| attempt.status == "failed"));
        // It would refuse a folder that had anything in it.
        howdah(&["wordcount", &folder.path("in/a"), &output]).succeeds();
    }
}

#[test]
fn unreachable_services_are_named() {
    let (address, folder) = (closed_port(), Folder::new());
    assert_mentions(howdah(&["count", &format!("hdfs://{address}/words")]).fails(), &[&address, "NameNode"]);
    let endpoint = format!("fs.s3a.endpoint=http://{address}");
    assert_mentions(howdah(&["count", &unique("s3a://test"), "-D", &endpoint]).fails(), &[&address, "fs.s3a.endpoint"]);
    assert_mentions(
        howdah(&["count", &folder.put("in", "a"), "--master", &format!("df://{address}")]).fails(),
        &[&address],
    );
}

#[test]
fn credentials_are_asked_for_and_reach_executors_without_showing() {
    let (folder, output) = (Folder::new(), unique("s3a://test"));
    let endpoint = format!("fs.s3a.endpoint={}", std::env::var("AWS_ENDPOINT_URL").unwrap());
    let job = || {
        let mut command = howdah(&["sort", &folder.put("in", "b\na\n"), &output, "--report", &folder.path("report")]);
        command.env_clear().args([
            "-D",
            &endpoint,
            "-D",
            "fs.s3a.path.style.access=true",
            "--master",
            "local-cluster[2,1]",
        ]);
        command
    };
    assert_mentions(job().fails(), &["fs.s3a.access.key", "AWS_ACCESS_KEY_ID"]);

    let (key, secret) = (std::env::var("AWS_ACCESS_KEY_ID").unwrap(), std::env::var("AWS_SECRET_ACCESS_KEY").unwrap());
    let keys = ["-D", &format!("fs.s3a.access.key={key}"), "-D", &format!("fs.s3a.secret.key={secret}")];
    let ran = job().args(keys).env("RUST_LOG", "debug").output().unwrap();
    let seen =
        String::from_utf8_lossy(&ran.stderr).into_owned() + &std::fs::read_to_string(folder.path("report")).unwrap();
    assert!(ran.status.success() && !seen.contains(&secret), "{seen}");
    assert_eq!(howdah(&["cat", &output]).succeeds(), "a\nb\n");
}

#[test]
fn wrong_flags_and_settings_say_what_would_work() {
    let input = Folder::new();
    let count = |args: &[&str]| howdah(&["count", &input.put("in", "a")]).args(args).fails();
    assert_mentions(count(&["--master", "mesos"]), &["mesos", "local[CORES]"]);
    assert_mentions(count(&["--master", "yarn"]), &["ResourceManager", "yarn-site.xml"]);
    assert_mentions(count(&["--min-partitions", "0"]), &["--min-partitions"]);
    assert_mentions(count(&["-D", "howdah.executor.memroy=1g"]), &["did you mean howdah.executor.memory"]);
    assert_mentions(count(&["--report", &input.path("absent/report.json")]), &["absent/report.json"]);
    assert_mentions(count(&["-D", &format!("howdah.local.dir={}", input.path("in"))]), &["howdah.local.dir"]);
}

#[test]
fn a_cluster_with_no_executor_ends_the_job() {
    let folder = Folder::new();
    let input = folder.put("in", "a\n");
    let mut cluster = Cluster::start(&howdah_program(), 0, &[]);
    let master = cluster.master.clone();
    let count = || howdah(&["count", &input, "--master", &master]);
    assert_mentions(
        count().args(["-D", "howdah.executor.wait=200ms"]).fails(),
        &["no executor", "howdah.executor.wait"],
    );

    cluster.add_executors(1);
    assert_eq!(count().succeeds(), "1\n");
}

#[test]
fn a_killed_drivers_executors_end_and_its_shuffle_files_can_be_swept() {
    let folder = Folder::new();
    let (shuffle, input) =
        (format!("howdah.shuffle.dir={}", folder.path("shuffle")), folder.put("in", words(2, 1 << 20)));
    let local = format!("howdah.local.dir={}", folder.path("local"));
    let mut job = howdah(&["wordcount", &input, &folder.path("out"), "--min-partitions", "3000", "--partitions", "2"]);
    let mut driver = Process::start(job.args(["--master", "local-cluster[2,1]", "-D", &shuffle, "-D", &local]));
    eventually("map tasks have written", || files_under(folder.path("shuffle")).len() > 3);
    driver.signal(libc::SIGKILL);
    // Its executors share its standard error, which closes when the last of them has ended.
    driver.wait();

    let sweep = |age| howdah(&["sweep", "--older-than", age, "-D", &shuffle, "-D", &local]).succeeds();
    assert_mentions(sweep("1h"), &["removed 0 files"]);
    folder.put("shuffle/notes.txt", "not ours");
    sweep("0s");
    assert_eq!(files_under(folder.path("shuffle")), [Path::new(&folder.path("shuffle/notes.txt"))]);
    assert!(files_under(folder.path("local")).is_empty() && !Path::new(&folder.path("out")).exists());
}

#[test]
fn damaged_files_are_skipped_only_on_request_and_then_counted_and_named() {
    let folder = Folder::new();
    let text: String = (0..100_000).map(|line| format!("line {line}\n")).collect();
    howdah(&["sort", &folder.put("plain", text), &folder.path("gz"), "--codec", "gzip", "--partitions", "1"])
        .succeeds();
    let whole = std::fs::read(folder.path("gz/part-00000.gz")).unwrap();
    let cut = folder.put("in/cut.gz", &whole[..whole.len() / 2]);
    folder.put("in/not.bz2", "no bzip2 at all");
    folder.put("in/whole.txt", "one\ntwo\n");
    // As in Spark, the whole lines before the damage count.
    let readable = std::process::Command::new("gzip").args(["-dc", &cut]).output().unwrap().stdout;
    let lines = readable.iter().filter(|byte| **byte == b'\n').count() + 2;

    let (input, report, skip) =
        (folder.path("in"), folder.path("report.json"), "-Dhowdah.files.ignoreCorruptFiles=true");
    assert_mentions(howdah(&["count", &input]).fails(), &["is corrupt or cut short"]);
    assert_eq!(howdah(&["cat", &input, skip, "-Dhowdah.input.packSize=1g"]).succeeds().lines().count(), lines);
    let counted = howdah(&["count", &input, skip, "--report", &report]).output().unwrap();
    assert_eq!(String::from_utf8_lossy(&counted.stdout), format!("{lines}\n"));
    assert_mentions(String::from_utf8_lossy(&counted.stderr), &["cut.gz", "not.bz2", "2 damaged files"]);
    let report: serde_json::Value = serde_json::from_slice(&std::fs::read(report).unwrap()).unwrap();
    let skipped = Vec::from_iter(report["skipped_files"].as_object().unwrap().keys().cloned());
    assert_eq!(skipped, [format!("file://{cut}"), format!("file://{input}/not.bz2")]);

    assert_eq!(howdah(&["count", &input, skip, "--format", "sequence"]).succeeds(), "0\n");
    assert_mentions(howdah(&["count", &folder.path("absent"), skip]).fails(), &["absent"]);
}

#[test]
fn a_setting_of_sparks_is_never_passed_over_in_silence() {
    let folder = Folder::new();
    let input = folder.put("in", "a;b;c");
    let count = |setting: &str| {
        let output = howdah(&["count", &input, "-D", setting]).output().unwrap();
        String::from_utf8([output.stderr, output.stdout].concat()).unwrap()
    };
    assert_mentions(count("spark.executor.memory=4g"), &["warning", "use howdah.executor.memory", "\n1\n"]);
    assert_mentions(count("spark.sql.files.ignoreCorruptFiles=true"), &["use howdah.files.ignoreCorruptFiles"]);
    assert_mentions(count("spark.serializer=kryo"), &["spark.serializer", "no effect"]);
    assert_mentions(count("spark.hadoop.textinputformat.record.delimiter=;"), &["taken as textinputformat", "\n3\n"]);
    assert!(!count("spark.hadoop.fs.s3a.secret.key=hunter2").contains("hunter2"));
    assert_mentions(howdah(&["count", &input, "-Dspark.io.encryption.enabled=true"]).fails(), &["does not encrypt"]);
}
