//! Checks the tables of docs/porting.md against Spark's classes, and against Howdah's source.

use howdah_integration::{Run, files_under};
use std::collections::BTreeSet;
use std::process::Command;

const CLASSES: [&str; 4] = ["RDD", "PairRDDFunctions", "OrderedRDDFunctions", "DoubleRDDFunctions"];

/// The name that each piece of code in `cell` starts with.
fn names(cell: &str) -> impl Iterator<Item = &str> {
    cell.split('`').skip(1).step_by(2).filter_map(|code| code.split(['(', '?', '.']).next())
}

pub(super) fn the_manual_lists_every_public_method_of_spark() {
    let root = env!("CARGO_MANIFEST_DIR");
    let mut spark = Command::new(format!("{root}/../scripts/spark"));
    let printed = spark.arg(format!("{root}/spark/rdd/PublicMethods.java")).args(CLASSES).succeeds();
    let real = BTreeSet::from_iter(printed.lines().map(str::to_owned));

    let manual = std::fs::read_to_string(format!("{root}/../docs/porting.md")).unwrap();
    let files = files_under(format!("{root}/../crates/howdah/src")).into_iter();
    let files = files.filter(|file| file.extension().is_some_and(|suffix| suffix == "rs"));
    let source: String = files.map(|file| std::fs::read_to_string(file).unwrap()).collect();
    let mut listed = BTreeSet::new();
    for class in CLASSES {
        let section = manual.split_once(&format!("\n## {class}\n")).unwrap().1.split("\n## ").next().unwrap();
        for row in section.lines().filter_map(|line| line.strip_prefix("| ").filter(|row| row.starts_with('`'))) {
            let (theirs, ours) = row.split_once(" | ").unwrap();
            listed.extend(names(theirs).map(|name| format!("{class}.{name}")));
            let form = names(ours).next().filter(|_| ours.starts_with('`'));
            let exists = |name| ["(", "<"].iter().any(|next| source.contains(&format!("pub fn {name}{next}")));
            assert!(form.map_or(ours.starts_with("None. "), exists), "neither a method nor a reason: {row}");
        }
    }
    let (missing, invented) = (Vec::from_iter(real.difference(&listed)), Vec::from_iter(listed.difference(&real)));
    assert!(missing.is_empty() && invented.is_empty(), "not in the manual: {missing:?}; not in Spark: {invented:?}");
}
