//! `--include`, and globs as sources.

use super::{cp, listed, names, tree};
use howdah_integration::{Run, assert_mentions, unique};

#[test]
fn only_what_is_included_and_not_excluded_is_copied_or_deleted() {
    let folder = tree(&["in/a.csv", "in/a.txt", "in/d/b.csv", "in/d/no.csv", "in/e/c.txt", "in/logs/deep/x"]);
    ["out/old.txt", "out/no.csv", "out/f/old.csv", "out/g/old.csv", "out/g/old.txt"]
        .iter()
        .for_each(|name| drop(folder.put(name, "")));
    let mut copy = cp(&[&folder.path("in"), &folder.path("out"), "--delete", "--check"]);
    copy.args(["--include", "*.csv", "--include", "/logs", "--exclude", "no.*"]).succeeds();
    assert_eq!(names(&folder.path("out")), ["a.csv", "d/b.csv", "g/old.txt", "logs/deep/x", "no.csv", "old.txt"]);
    assert_eq!(folder.list("out"), ["a.csv", "d", "g", "logs", "no.csv", "old.txt"]);
    assert_mentions(cp(&["in", "out", "--include", "[a"]).fails(), &["cannot include", "not closed"]);
}

#[test]
fn a_match_keeps_its_path_below_the_first_wildcard() {
    let folder = tree(&["in/25-12/a.gz", "in/26-01/_SUCCESS", "in/26-01/a.gz", "in/26-02/a.gz", "in/26.txt"]);
    ["in/[x]/a", "in/x/b"].iter().for_each(|name| drop(folder.put(name, "")));
    let too_long_for_a_name = format!("in/{{{}26.txt}}", "other,".repeat(50));
    for (index, (glob, copied)) in [
        ("in/26*", &["26-01/_SUCCESS", "26-01/a.gz", "26-02/a.gz", "26.txt"][..]),
        ("in/26*/", &["26-01/_SUCCESS", "26-01/a.gz", "26-02/a.gz"]),
        ("in/25-*", &["25-12/a.gz"]),
        ("in/26-01/*", &["_SUCCESS", "a.gz"]),
        ("in/26-*/a.gz", &["26-01/a.gz", "26-02/a.gz"]),
        ("in/{25-12/a.gz,x}", &["25-12/a.gz", "x/b"]),
        ("in/**/b", &["x/b"]),
        ("in/[x]", &["a"]),
        (r"in/\[x\]/*", &["a"]),
        (&too_long_for_a_name, &["26.txt"]),
    ]
    .into_iter()
    .enumerate()
    {
        let target = folder.path(&format!("out-{index}"));
        cp(&[&folder.path(glob), &target]).succeeds();
        assert_eq!(names(&target), copied, "{glob}");
    }
    cp(&["*.txt", "texts"]).current_dir(folder.path("in")).succeeds();
    assert_eq!(folder.list("in/texts"), ["26.txt"]);
}

#[test]
fn a_mirror_of_a_glob_deletes_only_what_the_glob_could_match() {
    let folder = tree(&["in/25/new", "in/26-01/new", "old/24/old", "old/26-01/old", "old/26-02/old"]);
    let (hdfs, s3) = (unique("hdfs://"), unique("s3a://test"));
    for (source, target) in [(&hdfs, unique("s3a://test")), (&s3, unique("hdfs://"))] {
        cp(&[&folder.path("in"), source]).succeeds();
        cp(&[&folder.path("old"), &target]).succeeds();
        assert_mentions(cp(&[&format!("{source}/24*"), &target, "--delete"]).fails(), &["matches nothing"]);
        cp(&[&format!("{source}/26-*"), &target, "--delete", "--check"]).succeeds();
        assert_eq!(listed(&target), ["24/", "24/old", "26-01/", "26-01/new"]);
    }
}
