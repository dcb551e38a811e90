//! How much an update reads and writes.

use super::{assert_same, cp, numbered};
use howdah_integration::{Folder, Run, assert_mentions, hadoop, s3_endpoint, unique};
use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::{fs, thread};

/// It goes to S3 in two parts.
const LARGE: u64 = (5 << 20) + 1;
const SMALL: u64 = 100_000;

/// A folder with `in/large` and `in/small`.
fn two_files() -> Folder {
    let folder = Folder::new();
    folder.put("in/large", numbered(LARGE as usize));
    folder.put("in/small", numbered(SMALL as usize));
    folder
}

/// The bytes that the tasks of a copy read and wrote, by its report.
#[track_caller]
fn read_and_written(folder: &Folder, args: &[&str]) -> (u64, u64) {
    let report = folder.path("report.json");
    cp(args).args(["--report", &report]).env("HOME", folder.path("home")).succeeds();
    let report: serde_json::Value = serde_json::from_slice(&fs::read(report).unwrap()).unwrap();
    let tasks = || report["stages"].as_array().unwrap().iter().flat_map(|stage| stage["tasks"].as_array().unwrap());
    let total = |field: &str| tasks().map(|task| task[field].as_u64().unwrap()).sum();
    (total("input_bytes"), total("output_bytes"))
}

/// Changes a byte of a local file in place, and sets its time back.
fn tamper(file: &str) {
    let (time, mut bytes) = (fs::metadata(file).unwrap().modified().unwrap(), fs::read(file).unwrap());
    bytes[0] = bytes[0].wrapping_add(1);
    fs::write(file, bytes).unwrap();
    fs::File::open(file).unwrap().set_modified(time).unwrap();
}

/// The endpoint of a relay to MinIO, and the bytes that have crossed it either way.
fn counting_relay() -> (String, Arc<AtomicUsize>) {
    let (listener, total) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::new(AtomicUsize::new(0)));
    let relay = (format!("http://{}", listener.local_addr().unwrap()), total.clone());
    let pump = move |from: &TcpStream, to: &TcpStream| {
        let (mut from, mut to, total) = (from.try_clone().unwrap(), to.try_clone().unwrap(), total.clone());
        thread::spawn(move || {
            let mut buffer = vec![0; 64 << 10];
            while let Ok(length @ 1..) = from.read(&mut buffer) {
                total.fetch_add(length, SeqCst);
                let _ = to.write_all(&buffer[..length]);
            }
            let _ = to.shutdown(Shutdown::Both);
        });
    };
    thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let server = TcpStream::connect(s3_endpoint()).unwrap();
            pump(&client, &server);
            pump(&server, &client);
        }
    });
    relay
}

#[test]
fn an_update_reads_only_the_file_that_changed_on_either_side_of_any_stores() {
    let folder = two_files();
    let route = [folder.path("in"), unique("hdfs://"), unique("s3a://test"), folder.path("out")];
    let update = |hop: &[String]| read_and_written(&folder, &[&hop[0], &hop[1], "--update"]);
    for hop in route.windows(2) {
        assert_eq!(update(hop), (LARGE + SMALL, LARGE + SMALL), "{hop:?}");
        assert_eq!(update(hop), (0, 0), "{hop:?}");
    }
    let copies_only_the_small_file = |hop: &[String]| {
        let (read, written) = update(hop);
        assert!(written == SMALL && read <= 3 * SMALL, "{hop:?} read {read} and wrote {written}");
    };
    tamper(&folder.path("in/small"));
    route.windows(2).for_each(copies_only_the_small_file);

    let other = folder.put("other", vec![7; SMALL as usize]);
    for target in &route[1..3] {
        cp(&[&other, &format!("{target}/small"), "--overwrite"]).succeeds();
    }
    tamper(&folder.path("out/small"));
    route.windows(2).for_each(copies_only_the_small_file);
    route.windows(2).for_each(|hop| assert_eq!(update(hop), (0, 0), "{hop:?}"));
    assert_same(&route[0], &route[3]);
}

#[test]
fn an_older_file_of_the_same_length_that_is_renamed_into_place_is_copied() {
    let (folder, hdfs, s3) = (Folder::new(), unique("hdfs://"), unique("s3a://test"));
    cp(&[&folder.put("older", "one"), &format!("{hdfs}/older")]).succeeds();
    cp(&[&folder.put("newer", "two"), &format!("{hdfs}/t/part")]).succeeds();
    let update = || read_and_written(&folder, &[&format!("{hdfs}/t"), &s3, "--update"]).1;
    assert_eq!((update(), update()), (3, 0));
    hadoop(&["fs", "-rm", "-skipTrash", &format!("{hdfs}/t/part")]);
    hadoop(&["fs", "-mv", &format!("{hdfs}/older"), &format!("{hdfs}/t/part")]);
    assert_eq!(update(), 3);
}

#[test]
fn an_update_with_no_change_asks_s3_for_no_more_than_a_listing() {
    let (folder, s3, (endpoint, crossed)) = (two_files(), unique("s3a://test"), counting_relay());
    let endpoint = format!("-Dfs.s3a.endpoint={endpoint}");
    for (from, to) in [(&folder.path("in"), &s3), (&s3, &folder.path("out"))] {
        let traffic = || {
            cp(&[from, to, "--update", "--delete", &endpoint]).succeeds();
            crossed.swap(0, SeqCst) as u64
        };
        let (first, second) = (traffic(), traffic());
        assert!(first > LARGE + SMALL && second < SMALL / 4, "{first} bytes, and then {second}");
    }
}

#[test]
fn a_check_trusts_only_a_comparison_and_a_dry_check_trusts_nothing() {
    let folder = two_files();
    let read =
        |flags: &[&str]| read_and_written(&folder, &[&[&*folder.path("in"), &*folder.path("out")], flags].concat()).0;
    read(&[]);
    assert_eq!([read(&["--update", "--check"]), read(&["--update", "--check"])], [LARGE + SMALL, 0]);
    assert_eq!(read(&["--check", "--dry-run"]), LARGE + SMALL);
    assert_eq!([read(&["--overwrite", "--check"]), read(&["--update", "--check"])], [2 * (LARGE + SMALL), 0]);

    // What was skipped for its length alone is not known to be equal.
    tamper(&folder.path("in/small"));
    assert_eq!(read(&["--update", "--size-only"]), 0);
    read(&["--update"]);
    assert_same(&folder.path("in"), &folder.path("out"));
}

#[test]
fn a_ledger_that_is_lost_damaged_or_newer_costs_only_reading() {
    let folder = two_files();
    let (from, to) = (folder.path("in"), folder.path("out"));
    let update = |state: &str| read_and_written(&folder, &[&from, &to, "--update", "--state-dir", state]);
    let state = folder.path("state");
    update(&state);
    let ledger = format!("{state}/{}", folder.list("state")[0]);
    let whole = fs::read(&ledger).unwrap();
    let (header, digests) = whole.split_at(whole.len() - 32);
    assert_eq!(header, b"howdah copy ledger 1\n");
    for damaged in [[b"howdah copy ledger 2\n", digests].concat(), [header, &digests[1..]].concat(), Vec::new()] {
        fs::write(&ledger, damaged).unwrap();
        assert_eq!([update(&state), update(&state)], [(LARGE + SMALL, 0), (0, 0)]);
    }
    let shared = unique("hdfs://");
    assert_eq!([update(&shared), update(&shared)], [(LARGE + SMALL, 0), (0, 0)]);

    let unwritable = cp(&[&from, &to, "--update", "--state-dir", &folder.put("file", "")]).output().unwrap();
    assert!(unwritable.status.success());
    assert_mentions(String::from_utf8_lossy(&unwritable.stderr), &["warning", "--state-dir"]);
    assert_mentions(cp(&[&from, &to, "--update", "--state-dir", &format!("{to}/s")]).fails(), &["is inside"]);
}

#[test]
fn ledgers_that_no_copy_uses_are_removed_and_nothing_else_is() {
    let folder = two_files();
    for name in ["state/old.howdah-ledger", "state/precious"] {
        fs::File::open(folder.put(name, "")).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
    }
    folder.put("state/recent.howdah-ledger", "");
    cp(&[&folder.path("in"), &folder.path("out"), "--state-dir", &folder.path("state")]).succeeds();
    assert_eq!(folder.list("state")[1..], ["precious", "recent.howdah-ledger"]);
}
