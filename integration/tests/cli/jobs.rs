//! The program's jobs on local files.

use howdah_integration::{
    Folder, Process, Report, Run, assert_mentions, eventually, files_under, hadoop, howdah, unique, word_counts, words,
};
use std::io::Read;
use std::process::Stdio;

fn sorted_lines(text: &str) -> Vec<&str> {
    let mut lines = Vec::from_iter(text.lines());
    lines.sort_unstable();
    lines
}

#[test]
fn word_count_needs_no_service_and_no_environment() {
    let (folder, text) = (Folder::new(), words(3, 50_000));
    folder.put("words.txt", &text);
    howdah(&["wordcount", "words.txt", "counts"]).env_clear().current_dir(folder.path("")).succeeds();
    assert_eq!(folder.list("counts")[..2], ["_SUCCESS", "part-00000"]);
    assert_eq!(sorted_lines(&String::from_utf8(folder.parts("counts")).unwrap()), word_counts(&text));
}

#[test]
fn words_end_at_every_kind_of_ascii_whitespace_and_at_no_other() {
    let folder = Folder::new();
    let long = "x".repeat(200);
    let input = folder.put("in", format!("\u{feff}a\tb\x0bc\x0cd  a\r\n\n a\u{a0}b \x1f\0 {long} {long}\rb"));
    howdah(&["wordcount", &input, &folder.path("out")]).succeeds();
    let expected = ["\x1f\0\t1", "a\t2", "a\u{a0}b\t1", "b\t2", "c\t1", "d\t1", &format!("{long}\t2")];
    assert_eq!(sorted_lines(&String::from_utf8(folder.parts("out")).unwrap()), expected);
}

#[test]
fn sort_orders_bytes_across_parts_within_its_memory() {
    let folder = Folder::new();
    let text = [words(4, 400_000).replace('\r', "").as_bytes(), b"\n\xff\xfe not UTF-8\n\n"].concat();
    howdah(&[
        "sort",
        &folder.put("in", &text),
        &folder.path("out"),
        "--partitions",
        "5",
        "--report",
        &folder.path("report"),
    ])
    .args(["-D", "howdah.executor.memory=256k", "--master", "local-cluster[2,1]"])
    .succeeds();
    let mut lines = Vec::from_iter(text.split_inclusive(|byte| *byte == b'\n'));
    lines.sort_by_key(|line| &line[..line.len() - 1]);
    assert!(folder.parts("out") == lines.concat());
    assert_eq!(folder.list("out").len(), 1 + 5);
    assert!(Report::read(&folder.path("report")).attempts().any(|attempt| attempt.spill_bytes > 0));
}

#[test]
fn each_codec_is_written_and_read() {
    let folder = Folder::new();
    let input = folder.put("in", "b\na\n");
    for (codec, suffix) in [
        ("gzip", "gz"),
        ("deflate", "deflate"),
        ("bzip2", "bz2"),
        ("zstd", "zst"),
        ("snappy", "snappy"),
        ("lz4", "lz4"),
    ] {
        howdah(&["sort", &input, &folder.path(codec), "--codec", codec, "--partitions", "1"]).succeeds();
        assert_eq!(folder.list(codec), ["_SUCCESS".into(), format!("part-00000.{suffix}")]);
        assert_eq!(howdah(&["cat", &folder.path(codec)]).succeeds(), "a\nb\n");
    }
}

#[test]
fn an_empty_input_gives_an_empty_output() {
    let folder = Folder::new();
    let input = folder.put("in", "");
    assert_eq!(howdah(&["count", &input, "--json"]).succeeds().trim(), r#"{"partitions":[],"records":0}"#);
    for job in ["wordcount", "sort"] {
        howdah(&[job, &input, &folder.path(job)]).succeeds();
        assert!(folder.list(job).contains(&"_SUCCESS".into()) && folder.parts(job).is_empty());
    }
}

#[test]
fn invalid_text_warns_once_and_the_named_setting_mends_it() {
    let folder = Folder::new();
    let input = folder.put("latin.txt", b"caf\xe9 caf\xe9\n".repeat(100));
    let ran = howdah(&["wordcount", &input, &folder.path("lossy"), "--min-partitions", "5"]).output().unwrap();
    let warnings = String::from_utf8(ran.stderr).unwrap();
    assert_eq!(warnings.lines().count(), 1, "{warnings}");
    assert_mentions(warnings, &["latin.txt", "howdah.input.encoding"]);
    assert_eq!(folder.parts("lossy"), "caf\u{fffd}\t200\n".as_bytes());

    howdah(&["wordcount", &input, &folder.path("exact"), "-D", "howdah.input.encoding=latin1"]).succeeds();
    assert_eq!(folder.parts("exact"), "café\t200\n".as_bytes());
}

#[test]
fn cat_keeps_order_and_ends_quietly_when_its_reader_leaves() {
    let (folder, text) = (Folder::new(), words(5, 2 << 20).replace('\r', "") + "\n");
    let cat =
        || howdah(&["cat", &folder.put("in", &text), "--min-partitions", "6", "-D", "howdah.driver.maxResultSize=1k"]);
    assert!(cat().succeeds() == text);

    let mut child = cat().stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    child.stdout.take().unwrap().read_exact(&mut [0; 10]).unwrap();
    let ended = child.wait_with_output().unwrap();
    assert!(ended.status.success() && ended.stderr.is_empty(), "{ended:?}");
}

#[test]
fn ctrl_c_cancels_the_job_and_discards_its_output() {
    let folder = Folder::new();
    let input = folder.put("in", words(6, 100_000));
    for (round, base) in [folder.path("local"), unique("hdfs://"), unique("s3a://test")].into_iter().enumerate() {
        let (output, work, report) =
            (format!("{base}/out"), folder.path("work"), folder.path(&format!("report{round}")));
        let mut job = howdah(&["wordcount", &input, &output, "--partitions", "5000", "--master", "local-cluster[2,1]"]);
        let mut driver = Process::start(job.args(["--report", &report, "-D", &format!("howdah.local.dir={work}")]));
        eventually("the maps are done", || {
            files_under(&work).iter().filter(|file| file.extension().is_some_and(|it| it == "howdah")).count() >= 2
        });
        // Lets some part files be written. The job is still far from its end.
        std::thread::sleep(std::time::Duration::from_secs(2));
        driver.signal(libc::SIGINT);
        assert!(!driver.wait().success());
        assert_mentions(driver.stderr(), &["interrupted"]);
        assert!(Report::read(&report).attempts().all(|attempt| ["succeeded", "killed"].contains(&&*attempt.status)));
        assert_eq!(files_under(&work), Vec::<std::path::PathBuf>::new());

        howdah(&["wordcount", &input, &output, "--partitions", "1"]).succeeds();
        let url = if round == 0 { format!("file://{base}") } else { base };
        assert_eq!(
            hadoop(&["fs", "-ls", "-R", "-C", &url]).lines().count(),
            3,
            "only the second job's files should be there"
        );
    }
}
