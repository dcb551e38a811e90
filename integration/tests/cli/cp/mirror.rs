//! `--delete`, and the extra files that `--check` finds.

use super::{assert_same, cp, listed, names, numbered, tree};
use howdah_integration::{Folder, Process, Run, assert_mentions, eventually, files_under, hadoop, howdah, unique};
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::Command;

/// Mirrors `in` to `out`.
fn mirror(folder: &Folder, flags: &[&str]) -> Command {
    let mut command = cp(&[&folder.path("in"), &folder.path("out"), "--update", "--delete"]);
    command.args(flags);
    command
}

#[test]
fn a_table_rewritten_under_other_part_names_is_mirrored_from_hdfs_to_s3() {
    let (folder, hdfs, s3) = (Folder::new(), unique("hdfs://"), unique("s3a://test"));
    let rows = folder.put("rows", "a\nb\nc\nd\n");
    let rewrite = |flags: &[&str]| howdah(&["sort", &rows, &hdfs, "--overwrite"]).args(flags).succeeds();
    let copy = |flags: &[&str]| cp(&[&[&*hdfs, &*s3], flags].concat());
    rewrite(&["--partitions", "2"]);
    copy(&[]).succeeds();
    rewrite(&["--partitions", "1", "--codec", "gzip"]);

    copy(&["--update"]).succeeds();
    assert_eq!(howdah(&["count", &s3]).succeeds(), "8\n");
    for flags in [&["--check", "--dry-run"][..], &["--check", "--dry-run", "--delete"], &["--check", "--update"]] {
        assert_mentions(copy(flags).fails(), &["part-00000: it is extra", "part-00001: it is extra", "--delete"]);
    }
    let plan = copy(&["--update", "--delete", "--dry-run"]).succeeds();
    assert_mentions(plan, &[&format!("delete {s3}/part-00000\ndelete {s3}/part-00001\n"), "delete 2 files (8 bytes)"]);
    assert_eq!(listed(&s3), ["_SUCCESS", "part-00000", "part-00000.gz", "part-00001"]);

    let summary = copy(&["--update", "--delete", "--check"]).succeeds();
    assert_mentions(summary, &["copied 0 files", "skipped 2 files", "deleted 2 files (8 bytes)\n"]);
    assert_eq!(listed(&s3), ["_SUCCESS", "part-00000.gz"]);
    assert_eq!(hadoop(&["fs", "-text", &format!("{s3}/part-*")]), "a\nb\nc\nd\n");
    copy(&["--check", "--dry-run"]).succeeds();
}

#[test]
fn every_store_loses_its_extra_folders_and_keeps_what_is_excluded_or_staged() {
    let kept = [
        ".t.howdah/v2-1/work/ready/part",
        "gone/_temporary/0/part",
        "gone/notes.keep",
        "t/.1.howdah-merge/v1-1/ready/part",
        "t/.hive-staging_hive_1/part",
        "t/.spark-staging-1/part",
        "t/_howdah/1/upload",
        "t/new._COPYING_",
    ];
    let folder =
        tree(&["in/t/new", "in/u/_temporary/part", "old/t/old", "old/u/old", "old/a/b/_SUCCESS", "old/gone/x"]);
    kept.iter().for_each(|name| drop(folder.put(&format!("old/{name}"), "kept")));
    folder.put("old/t/_SUCCESS", "");
    fs::create_dir(folder.path("old/void")).unwrap();
    for target in [folder.path("out"), unique("hdfs://"), unique("s3a://test")] {
        cp(&[&folder.path("old"), &target]).succeeds();
        let copy = |flags: &[&str]| cp(&[&[&*folder.path("in"), &*target, "--exclude", "*.keep"], flags].concat());
        assert_mentions(copy(&["--delete"]).fails(), &["a job may be writing", "in/u/_temporary", "--exclude"]);

        let plan = copy(&["--delete", "--exclude", "/u/_temporary", "--dry-run"]).succeeds();
        assert_mentions(&plan, &["/a/\n", "/a/b/\n", "/void/\n", "would delete 5 files"]);
        assert!(!plan.contains("/gone/\n") && !plan.contains("/u/\n"), "{plan}");
        let summary = copy(&["--delete", "--exclude", "/u/_temporary", "--check"]).succeeds();
        assert_mentions(summary, &["copied 1 file ", "deleted 5 files"]);

        let (folders, mut files): (Vec<_>, Vec<_>) = listed(&target).into_iter().partition(|it| it.ends_with('/'));
        assert_eq!(files.extract_if(.., |name| name == "t/new").count(), 1);
        assert_eq!(files, kept, "{target}");
        let top = folders.iter().filter(|name| name.matches('/').count() == 1);
        assert_eq!(Vec::from_iter(top), [".t.howdah/", "gone/", "t/", "u/"], "{target}");
    }
}

#[test]
fn a_source_without_data_empties_the_target_only_when_that_is_allowed() {
    let folder = tree(&["out/day=1/part", "out/_SUCCESS"]);
    assert_mentions(mirror(&folder, &["--allow-empty-source"]).fails(), &["does not exist"]);
    fs::create_dir(folder.path("in")).unwrap();
    assert_mentions(mirror(&folder, &["--dry-run"]).fails(), &["remove 2 files", "--allow-empty-source"]);
    assert_mentions(mirror(&folder, &[]).fails(), &["no data files"]);
    ["in/_SUCCESS", "in/._SUCCESS.crc", "in/a.tmp"].iter().for_each(|name| drop(folder.put(name, "")));
    assert_mentions(mirror(&folder, &["--exclude", "*.tmp"]).fails(), &["no data files"]);
    assert_eq!(names(&folder.path("out")), ["_SUCCESS", "day=1/part"]);

    mirror(&folder, &["--exclude", "*.tmp", "--allow-empty-source"]).succeeds();
    assert_eq!(folder.list("out"), ["._SUCCESS.crc", "_SUCCESS"]);
}

#[test]
fn a_source_that_a_job_is_replacing_is_not_taken_for_deleted() {
    // In the middle of a commit, an output's own folder is inside its claim.
    let folder = tree(&["in/other/part", "in/.t.howdah/v2-1/emptying/part", "out/t/part", "out/other/old"]);
    assert_mentions(mirror(&folder, &[]).fails(), &["a job may be writing", "in/t,", "howdah sweep"]);
    assert_eq!(names(&folder.path("out")), ["other/old", "t/part"]);
    mirror(&folder, &["--exclude", "/t"]).succeeds();
    assert_eq!(names(&folder.path("out")), ["other/part", "t/part"]);
}

#[test]
fn nothing_is_deleted_after_a_failed_listing_or_copy_and_a_rerun_finishes() {
    // The first cannot be listed, and the second cannot be read.
    for (link, words) in [("..", "has no end"), ("nowhere", "broken link")] {
        let folder = tree(&["in/t/_SUCCESS", "in/t/new", "in/u/part", "out/t/_SUCCESS", "out/t/old", "out/gone/x"]);
        symlink(link, folder.path("in/u/bad")).unwrap();
        assert_mentions(mirror(&folder, &[]).fails(), &[words, "t/_SUCCESS: it is held back", "and it has 2"]);
        assert_eq!(names(&folder.path("out")), ["gone/x", "t/new", "t/old", "u/part"]);

        fs::remove_file(folder.path("in/u/bad")).unwrap();
        assert_mentions(mirror(&folder, &[]).succeeds(), &["copied 1 file ", "deleted 2 files"]);
        assert_same(&folder.path("in"), &folder.path("out"));
    }
}

#[test]
fn what_is_below_a_folder_that_cannot_be_listed_is_not_called_extra() {
    let folder = tree(&["in/a", "out/a", "out/bad/part"]);
    symlink(".", folder.path("in/bad")).unwrap();
    let complaints = mirror(&folder, &["--check", "--dry-run"]).fails();
    assert!(complaints.contains("has no end") && !complaints.contains("extra"), "{complaints}");
}

#[test]
fn no_success_marker_is_there_while_old_and_new_parts_are_mixed() {
    let folder = tree(&["in/_SUCCESS", "out/_SUCCESS", "out/t/_SUCCESS", "out/t/old"]);
    folder.put("in/t/new", numbered(6 << 20));
    let copy = Process::start(&mut mirror(&folder, &["--bandwidth", "10k"]));
    eventually("the part is begun", || folder.list("out/t").iter().any(|name| name.starts_with('.')));
    drop(copy);
    assert_eq!(Vec::from_iter(names(&folder.path("out")).into_iter().filter(|it| !it.contains("/."))), ["t/old"]);
    mirror(&folder, &[]).succeeds();
    assert_same(&folder.path("in"), &folder.path("out"));

    // With nothing to copy, the marker still goes before a deletion, and stays away if that fails.
    let stubborn = Path::new(&folder.path("out/t")).join(OsStr::from_bytes(b"\xff"));
    fs::write(&stubborn, "rows").unwrap();
    assert_mentions(mirror(&folder, &[]).fails(), &["could not be deleted", "held back"]);
    assert_eq!(folder.list("out"), ["t"]);
    fs::remove_file(stubborn).unwrap();
    mirror(&folder, &[]).succeeds();
    assert_same(&folder.path("in"), &folder.path("out"));
}

#[test]
fn a_check_gives_no_success_marker_to_a_folder_with_extra_files() {
    let folder = tree(&["in/_SUCCESS", "in/new", "out/old"]);
    assert_mentions(cp(&[&folder.path("in"), &folder.path("out"), "--check"]).fails(), &["old: it is extra"]);
    assert_eq!(folder.list("out"), ["new", "old"]);
}

#[test]
fn a_mirror_never_deletes_its_source_or_anything_outside_its_target() {
    let folder = tree(&["in/d/a", "elsewhere/precious", "out/real", "linking/b"]);
    fs::create_dir(folder.path("through")).unwrap();
    symlink(folder.path("elsewhere"), folder.path("through/d")).unwrap();
    symlink(folder.path("out/real"), folder.path("linking/a")).unwrap();
    symlink(folder.path("elsewhere"), folder.path("out/link")).unwrap();
    let before = files_under(folder.path(""));
    for (from, to, words) in [
        ("in", "in", "inside the source"),
        ("in", "in/d", "inside the source"),
        ("in/d", "in", "holds the source"),
        ("in/d/a", "out", "one file"),
        ("in", "through", "remove the link"),
        ("linking", "out", "part of the source"),
    ] {
        assert_mentions(cp(&[&folder.path(from), &folder.path(to), "--update", "--delete"]).fails(), &[words]);
    }
    assert_mentions(cp(&[&folder.path("in"), "hdfs:///", "--delete", "--dry-run"]).fails(), &["the root"]);
    assert_eq!(files_under(folder.path("")), before);

    mirror(&folder, &[]).succeeds();
    assert_eq!((folder.list("out"), folder.list("elsewhere")), (vec!["d".into()], vec!["precious".into()]));
}
