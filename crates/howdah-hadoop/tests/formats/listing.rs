//! Which files an input path stands for.

use std::sync::atomic::Ordering::SeqCst;

use howdah_hadoop::Result;
use howdah_hadoop::input::{ReadContext, plan_literal_splits, plan_splits};
use howdah_hadoop::text::TextFormat;

use crate::assert_mentions;
use crate::store::{RUNTIME, Store, path};

const RECURSIVE: &str = "mapreduce.input.fileinputformat.input.dir.recursive";
const IGNORE_SUBFOLDERS: &str = "mapreduce.input.fileinputformat.input.dir.nonrecursive.ignore.subdirs";

fn tree(names: &str) -> Store {
    names.split(';').fold(Store::default(), |store, name| store.file(name, "x"))
}

fn listed(store: &Store, paths: &str) -> Result<String> {
    let splits = store.plan(paths, TextFormat, 1)?;
    Ok(Vec::from_iter(splits.iter().map(|split| &split.parts()[0].path().path()[1..])).join(";"))
}

#[test]
fn globs_and_lists_choose_files_in_order() {
    let store = tree("a/1;a/2;a/_SUCCESS;a/.1.crc;a/_temporary/3;b/1;b/x.log;c;_d/1");
    for (paths, expected) in [
        ("~/a", "a/1;a/2"),
        ("~/a/", "a/1;a/2"),
        ("~/*", "a/1;a/2;b/1;b/x.log;c"),
        ("~/*/1", "_d/1;a/1;b/1"),
        ("~/{b,a}/[0-1]", "a/1;b/1"),
        ("~/{b/*.log,a/2,nothing/here}", "a/2;b/x.log"),
        ("~/c,~/a/?,~/c", "c;a/1;a/2;c"),
        ("~/_d/1", "_d/1"),
    ] {
        assert_eq!(listed(&store, paths).unwrap(), expected, "{paths}");
    }
}

#[test]
fn subfolders_are_an_error_unless_a_setting_decides() {
    let store = tree("in/a;in/b/c/d;in/b/e;in/b/_x/y;in/f");
    assert_mentions(listed(&store, "~/in").unwrap_err(), &["mem://store/in/b", RECURSIVE]);
    assert_eq!(listed(&store.clone().set(RECURSIVE, "true"), "~/in").unwrap(), "in/a;in/b/c/d;in/b/e;in/f");
    assert_eq!(listed(&store.set(IGNORE_SUBFOLDERS, "true"), "~/in").unwrap(), "in/a;in/f");
}

#[test]
fn every_path_that_gives_nothing_is_reported() {
    let error = listed(&tree("a;_b"), "~/a,~/gone,~/*.log,~/_b,~/[a,").unwrap_err();
    let causes = ["/gone does not exist", "/*.log matches no file", "/_b is hidden", "[ is not closed", "stray comma"];
    assert_mentions(&error, &causes);
    assert!(!error.is_retryable());
}

#[test]
fn a_malformed_pattern_does_not_repeat_a_password() {
    let error = listed(&tree("a"), "s3a://key:hunter2@bucket/[").unwrap_err().to_string();
    assert!(!error.contains("hunter2"), "{error}");
}

#[test]
fn listed_names_are_literal() {
    let names = ["100%25", "[x]", "a b+c#1", "a,b", "c:d", "what?*", "{y}\\", "数据"];
    let dir = tempfile::tempdir().unwrap();
    for name in names {
        std::fs::create_dir(dir.path().join(name)).unwrap();
        std::fs::write(dir.path().join(name).join(name), name).unwrap();
    }
    let fs = Store::default().file_systems();
    let read = |pattern: &str| -> Vec<String> {
        let paths = format!("{}/{pattern}", dir.path().display());
        let splits = RUNTIME.block_on(plan_splits(&fs, &paths, &TextFormat, 1)).unwrap();
        let context = ReadContext::new(fs.clone(), RUNTIME.handle().clone());
        splits.iter().flat_map(|split| split.records(&TextFormat, &context)).map(Result::unwrap).collect()
    };
    assert_eq!(read("*"), names);
    assert_eq!(read("*/*"), names);
    assert_eq!(read(r"\[x\]"), ["[x]"]);
    assert_eq!(read(r"a\,b"), ["a,b"]);
}

#[test]
fn literal_paths_are_never_globs() {
    let fs = tree("a;b;[ab],c").file_systems();
    let plan = |name| RUNTIME.block_on(plan_literal_splits(&fs, vec![path(name)], &TextFormat, 1));
    assert_eq!(plan("[ab],c").unwrap()[0].parts()[0].path().name(), "[ab],c");
    assert_mentions(plan("*").unwrap_err(), &["mem://store/* does not exist"]);
}

#[test]
fn calls_are_made_per_folder_and_concurrently() {
    for paths in ["~/*", "~/*/part-*"] {
        let store = (0..1000).fold(Store::default(), |store, n| store.file(&format!("{}/part-{n}", n % 10), "x"));
        assert_eq!(store.plan(paths, TextFormat, 1).unwrap().len(), 1000);
        assert_eq!((store.calls.metadata.load(SeqCst), store.calls.most_at_once.load(SeqCst)), (12, 10));
    }
}
