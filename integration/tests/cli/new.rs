//! `howdah new`. `scripts/check-install` builds what it makes.

use howdah_integration::{Folder, Run, assert_mentions, howdah};
use std::process::Command;

/// What Cargo makes of the crate in `folder`: its targets, and where its Howdah comes from.
fn as_cargo_reads(folder: &str) -> (Vec<String>, serde_json::Value) {
    let mut cargo = Command::new(env!("CARGO"));
    let metadata =
        cargo.current_dir(folder).args(["metadata", "--no-deps", "--offline", "--format-version=1"]).succeeds();
    let package = &serde_json::from_str::<serde_json::Value>(&metadata).unwrap()["packages"][0];
    let targets = package["targets"].as_array().unwrap().iter().map(|target| target["name"].as_str().unwrap().into());
    (targets.collect(), package["dependencies"][0].clone())
}

#[test]
fn a_new_crate_depends_on_the_howdah_that_was_named_or_built() {
    let (folder, clone) = (Folder::new(), std::fs::canonicalize(concat!(env!("CARGO_MANIFEST_DIR"), "/..")).unwrap());
    let library = clone.join("crates/howdah");
    howdah(&["new", &folder.path("built")]).succeeds();
    howdah(&["new", &folder.path("a b/my-job"), "--howdah", "."]).current_dir(&clone).succeeds();
    howdah(&["new", &folder.path("by_url"), "--howdah", "https://example.org/howdah.git"]).succeeds();

    assert_eq!(as_cargo_reads(&folder.path("built")).1["path"], library.to_str().unwrap());
    let (targets, dependency) = as_cargo_reads(&folder.path("a b/my-job"));
    assert_eq!((targets, &dependency["path"]), (vec!["my-job".into(), "job".into()], &library.to_str().into()));
    assert_eq!(as_cargo_reads(&folder.path("by_url")).1["source"], "git+https://example.org/howdah.git");
}

#[test]
fn a_mistake_is_named_and_writes_nothing() {
    let folder = Folder::new();
    folder.put("taken/precious", "");
    assert_mentions(howdah(&["new", &folder.path("taken")]).fails(), &["taken", "not an empty folder"]);
    assert_mentions(howdah(&["new", &folder.path("my \"job")]).fails(), &["cannot name a program"]);
    assert_mentions(howdah(&["new", &folder.path("job"), "--howdah", &folder.path("taken")]).fails(), &["--howdah"]);
    assert_eq!((folder.list(""), folder.list("taken")), (vec!["taken".into()], vec!["precious".into()]));
}
