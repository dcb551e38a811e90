//! `howdah cp` between local disk, MiniDFS and MinIO.

mod mirror;
mod selection;
mod unchanged;

use howdah_integration::{
    Cluster, Folder, Process, Report, Run, assert_mentions, eventually, files_under, hadoop, howdah, s3_endpoint,
    unique,
};
use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::process::Command;

const AWKWARD: [&str; 9] =
    ["a b+c", "50%25#1?x=y&z", "é🐘/naïve", ".hidden", "_SUCCESS", "_tmp/.x/_y", "[a]{b,c}*", "q'\"<&>", "deep/er/est"];
const SMALL_PARTS: &str = "fs.s3a.multipart.size=5m";

fn cp(args: &[&str]) -> Command {
    let mut command = howdah(&["cp", "-D", SMALL_PARTS]);
    // The default --state-dir is below the home folder.
    command.env("HOME", env!("CARGO_TARGET_TMPDIR")).args(args);
    command
}

/// Bytes in which no part repeats another.
fn numbered(length: usize) -> Vec<u8> {
    (0..length.div_ceil(4) as u32).map(u32::to_le_bytes).collect::<Vec<_>>().as_flattened()[..length].to_vec()
}

fn contents(dir: &str) -> BTreeMap<String, Vec<u8>> {
    let name = |file: &Path| file.strip_prefix(dir).unwrap().to_str().unwrap().to_owned();
    files_under(dir).iter().map(|file| (name(file), fs::read(file).unwrap())).collect()
}

/// A folder in which each of `names` is a file that holds its name.
fn tree(names: &[&str]) -> Folder {
    let folder = Folder::new();
    names.iter().for_each(|name| drop(folder.put(name, name)));
    folder
}

/// The files below a local folder.
fn names(dir: &str) -> Vec<String> {
    contents(dir).into_keys().collect()
}

/// The files and folders below `url`, on any store. A folder ends in a slash.
fn listed(url: &str) -> Vec<String> {
    let (lines, root) = (howdah(&["ls", "-R", url]).succeeds(), format!("{}/", url.rsplit('/').next().unwrap()));
    lines.lines().map(|line| line.split_once(&root).unwrap().1.to_owned()).collect()
}

#[track_caller]
fn assert_same(a: &str, b: &str) {
    let (a, b) = (contents(a), contents(b));
    assert_eq!(Vec::from_iter(a.keys()), Vec::from_iter(b.keys()));
    assert!(a == b, "the names are equal but the bytes are not");
}

/// Awkward names, an empty file and an empty folder in `in`: ten files.
fn awkward_tree() -> Folder {
    let folder = Folder::new();
    AWKWARD.iter().for_each(|name| drop(folder.put(&format!("in/{name}"), name)));
    folder.put("in/empty", "");
    fs::create_dir_all(folder.path("in/void/inner")).unwrap();
    folder
}

/// Asks MinIO itself how many uploads to `url` are open.
fn open_uploads(url: &str) -> usize {
    let key = url.strip_prefix("s3a://test/").unwrap().replace('/', "%2F");
    let keys = ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"].map(|name| std::env::var(name).unwrap()).join(":");
    let mut curl = Command::new("curl");
    curl.args(["-fsS", "--noproxy", "*", "--aws-sigv4", "aws:amz:us-east-1:s3", "--user", &keys]);
    curl.args(["-H", "x-amz-content-sha256: UNSIGNED-PAYLOAD"]);
    curl.arg(format!("http://{}/test?prefix={key}&uploads=", s3_endpoint())).succeeds().matches("<UploadId>").count()
}

#[test]
fn a_killed_copy_from_hdfs_to_s3_resumes_and_hadoop_finds_it_identical() {
    let (folder, hdfs, s3) = (awkward_tree(), unique("hdfs://"), unique("s3a://test"));
    folder.put("in/z-large", numbered((11 << 20) + 3));
    let large = format!("{s3}/z-large");
    cp(&[&folder.path("in"), &hdfs, "-D", "dfs.blocksize=5m", "-D", "dfs.replication=1"]).succeeds();

    let mut slow = Process::start(&mut cp(&[&hdfs, &s3, "--bandwidth", "50k", "--master", "local[4]"]));
    eventually("a file has arrived", || {
        let plan = cp(&[&hdfs, &s3, "--update", "--size-only", "--dry-run"]).succeeds();
        !plan.contains("skipped 0 files")
    });
    slow.signal(libc::SIGKILL);
    assert!(!slow.wait().success());
    assert_eq!(open_uploads(&large), 1);
    assert_mentions(cp(&[&hdfs, &s3]).fails(), &["already exists", "--update"]);

    let report = folder.path("report.json");
    let mut resume = cp(&[&hdfs, &s3, "--update", "--check", "--master", "local-cluster[3,1]", "--report", &report]);
    let summary = resume.args(["-D", "howdah.locality.wait=60s"]).succeeds();
    assert!(
        summary.contains("failed 0") && !summary.contains("copied 0") && !summary.contains("skipped 0"),
        "{summary}"
    );
    assert_eq!(open_uploads(&large), 0);
    let report = Report::read(&report);
    let located: Vec<_> = report.attempts().filter(|task| !task.preferred_hosts.is_empty()).collect();
    assert!(located.len() >= 3 && located.iter().all(|task| task.locality == "NODE_LOCAL"), "{located:?}");

    hadoop(&["fs", "-get", &s3, &folder.path("fetched")]);
    assert_same(&folder.path("in"), &folder.path("fetched"));
    assert!(Path::new(&folder.path("fetched/void/inner")).is_dir());
}

#[test]
fn update_copies_a_rewrite_of_the_same_length_and_time_between_any_stores() {
    let folder = awkward_tree();
    let rewritten = [folder.put("in/small", "one"), folder.put("in/large", numbered((5 << 20) + 1))];
    let route = [folder.path("in"), unique("s3a://test"), unique("s3a://test"), unique("hdfs://"), folder.path("out")];
    for hop in route.windows(2) {
        assert_mentions(cp(&[&hop[0], &hop[1]]).succeeds(), &["copied 12 files"]);
    }
    for file in rewritten {
        let (time, mut bytes) = (fs::metadata(&file).unwrap().modified().unwrap(), fs::read(&file).unwrap());
        *bytes.last_mut().unwrap() ^= 1;
        fs::write(&file, bytes).unwrap();
        fs::File::open(&file).unwrap().set_modified(time).unwrap();
    }
    for hop in route.windows(2) {
        let summary = cp(&[&hop[0], &hop[1], "--update"]).succeeds();
        assert_mentions(summary, &["copied 2 files (5242884 bytes), skipped 10 files"]);
    }
    assert_same(&route[0], &route[4]);
    assert!(Path::new(&folder.path("out/void/inner")).is_dir());

    // The ETag was made with another part size, so it cannot match.
    let mut update = cp(&[&route[0], &route[1], "--update", "-D", "fs.s3a.multipart.size=5121k"]);
    assert_mentions(update.args(["--state-dir", &folder.path("no-state")]).succeeds(), &["copied 0 files"]);
}

#[test]
fn an_interrupted_copy_leaves_nothing_and_a_killed_one_is_cleared() {
    let (folder, s3) = (Folder::new(), unique("s3a://test/cp"));
    let (large, out) = (folder.put("in/large", numbered(6 << 20)), folder.path("out"));
    let slowly = |target: &str| Process::start(&mut cp(&[&folder.path("in"), target, "--bandwidth", "10k"]));
    let interrupt = |mut copy: Process| {
        copy.signal(libc::SIGINT);
        assert!(!copy.wait().success());
        assert_mentions(copy.stderr(), &["interrupted"]);
    };

    let copy = slowly(&s3);
    eventually("the upload has begun", || open_uploads(&format!("{s3}/large")) == 1);
    interrupt(copy);
    assert_eq!(open_uploads(&format!("{s3}/large")), 0);

    let copy = slowly(&out);
    eventually("the file is begun", || !files_under(&out).is_empty());
    interrupt(copy);
    assert!(files_under(&out).is_empty());

    let copy = slowly(&out);
    eventually("the file is begun", || !files_under(&out).is_empty());
    drop(copy);
    cp(&[&folder.put("other", ""), &out]).succeeds();
    assert_eq!(files_under(&out).len(), 2, "a copy of another file cannot tell that the first one has ended");
    assert_mentions(cp(&[&large, &out]).succeeds(), &["copied 1 file "]);
    assert_eq!(folder.list("out"), ["large", "other"]);
}

#[test]
fn a_copy_to_a_folder_that_executors_do_not_share_fails() {
    let (folder, cluster) = (Folder::new(), Cluster::start(Path::new(howdah(&[]).get_program()), 1, &[]));
    // This names another folder in each process, as any local path does on separate hosts.
    let mut copy = cp(&[&folder.put("in", "text"), "/proc/self/cwd/out", "--master", &cluster.master]);
    assert_mentions(copy.current_dir(folder.path("")).fails(), &["is not there", "shared"]);
}

#[test]
fn a_copy_that_cannot_work_is_refused_before_anything_is_written() {
    let folder = Folder::new();
    ["in/a", "in/in/b", "taken/a", "clash/a/x", "flat/in"].iter().for_each(|name| drop(folder.put(name, "old")));
    std::os::unix::fs::symlink(folder.path("in"), folder.path("link")).unwrap();
    let before = files_under(folder.path(""));
    for (from, to, words) in [
        ("in", "in/copy", "inside the source"),
        ("in", "link/copy", "inside the source"),
        ("in/a", "in", "inside the source"),
        ("in", "", "part of the source"),
        ("in", "clash", "needs a file"),
        ("in", "flat", "needs a folder"),
        ("in", "taken/a", "needs a folder"),
        ("missing", "out", "does not exist"),
        ("in/x*", "out", "matches nothing"),
        ("missing/*", "out", "matches nothing"),
        ("in/[a", "out", "not closed"),
        ("in/*", "in/copy", "inside the source"),
        ("in/a*", "in", "inside the source"),
    ] {
        assert_mentions(cp(&[&folder.path(from), &folder.path(to), "--overwrite"]).fails(), &[words]);
    }
    assert_mentions(cp(&[&folder.path("in"), &folder.path("taken")]).fails(), &["taken/a already exists"]);
    assert_mentions(cp(&[&folder.path("in"), &folder.path("out"), "--bandwidth", "10"]).fails(), &["unit"]);
    assert_eq!(files_under(folder.path("")), before);
}

#[test]
fn exclusions_dry_runs_checks_and_failures_are_all_accounted_for() {
    let folder = Folder::new();
    for name in ["a", "a.tmp", "d/b", "d/b.tmp", "d/skip/c", "d/top", "top/e", "skip"] {
        folder.put(&format!("in/{name}"), "new");
    }
    let (from, to) = (folder.path("in"), folder.path("out"));
    let copy = |flags: &[&str]| {
        let mut command = cp(&[&from, &to, "--exclude", "*.tmp", "--exclude", "skip/", "--exclude", "/top"]);
        command.args(flags);
        command
    };
    assert_mentions(copy(&["--dry-run"]).succeeds(), &["out/d/b\n", "would copy 4 files (12 bytes)"]);
    assert!(!Path::new(&to).exists());
    copy(&[]).succeeds();
    assert_eq!(Vec::from_iter(contents(&to).into_keys()), ["a", "d/b", "d/top", "skip"]);

    folder.put("out/a", "old");
    folder.put("out/extra", "kept");
    assert_mentions(copy(&["--check", "--dry-run"]).fails(), &["out/a differs"]);
    assert_mentions(copy(&["--update", "--size-only"]).succeeds(), &["copied 0 files"]);

    std::os::unix::fs::symlink("nowhere", folder.path("in/broken")).unwrap();
    let ended = copy(&["--overwrite", "--check"]).output().unwrap();
    assert!(!ended.status.success());
    assert_mentions(String::from_utf8_lossy(&ended.stdout), &["copied 4 files", "failed 1 file "]);
    assert_mentions(String::from_utf8_lossy(&ended.stderr), &["in/broken is a broken link"]);
    assert_eq!((&*contents(&to)["a"], &*contents(&to)["extra"]), (&b"new"[..], &b"kept"[..]));
}

#[test]
fn exclusions_are_hadoops_globs() {
    let folder = Folder::new();
    let names = ["a.bin", "a.tmp", "d/e/b.tmp", "d/e/c", "d/x", "top/x", "{x}"];
    names.iter().for_each(|name| drop(folder.put(&format!("in/{name}"), "")));
    for (pattern, excluded) in [
        ("*.{tmp,bin}", &["a.bin", "a.tmp", "d/e/b.tmp"][..]),
        ("{d/e,top}/", &["d/e/b.tmp", "d/e/c", "top/x"]),
        ("/{a.[^t]*,d/**/x}", &["a.bin", "d/x"]),
        ("d/**", &["d/e/b.tmp", "d/e/c", "d/x"]),
        (r"\{x\}", &["{x}"]),
    ] {
        let plan = cp(&[&folder.path("in"), &folder.path("out"), "--dry-run", "--exclude", pattern]).succeeds();
        let left_out = names.into_iter().filter(|name| !plan.contains(&format!("/out/{name}\n")));
        assert_eq!(Vec::from_iter(left_out), excluded, "{pattern}");
    }
    assert_mentions(cp(&["in", "out", "--exclude", "*.{tmp"]).fails(), &["not closed"]);
}

#[test]
fn a_success_marker_comes_last_and_never_beside_or_above_a_failure() {
    let folder = Folder::new();
    for name in ["_SUCCESS", "good/_SUCCESS", "good/part", "bad/_SUCCESS", "bad/deep/part"] {
        folder.put(&format!("in/{name}"), "");
    }
    let (from, to) = (folder.path("in"), folder.path("out"));
    let markers = || Vec::from_iter(contents(&to).into_keys().filter(|name| name.ends_with("_SUCCESS")));
    std::os::unix::fs::symlink("nowhere", folder.path("in/bad/deep/broken")).unwrap();
    assert_mentions(cp(&[&from, &to]).fails(), &["bad/_SUCCESS: it is held back"]);
    assert_eq!(markers(), ["good/_SUCCESS"]);

    fs::remove_file(folder.path("in/bad/deep/broken")).unwrap();
    assert_mentions(cp(&[&from, &to, "--update"]).succeeds(), &["copied 2 files", "skipped 3 files"]);
    assert_same(&from, &to);

    // While a part is under way, no marker above it may be there, not even one from an earlier copy.
    folder.put("in/good/part", numbered(6 << 20));
    let copy = Process::start(&mut cp(&[&from, &to, "--update", "--bandwidth", "10k"]));
    eventually("the part is begun", || folder.list("out/good").iter().any(|name| name.starts_with('.')));
    drop(copy);
    assert_eq!(markers(), ["bad/_SUCCESS"]);
    cp(&[&from, &to, "--update", "--check"]).succeeds();
    assert_same(&from, &to);
}

#[test]
fn a_proxy_user_is_put_to_the_namenode_without_kerberos_too() {
    let folder = Folder::new();
    let mut copy = cp(&[&folder.put("in", ""), &unique("hdfs://")]);
    copy.env("HADOOP_USER_NAME", "alice").env("HADOOP_PROXY_USER", "bob");
    assert_mentions(copy.fails(), &["alice is not allowed to impersonate bob"]);
}
