//! Asks Spark, with one JVM for all questions.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::process::Command;

use itertools::Itertools;

use crate::answer::Answer;

/// A time zone and a query.
type Question = (String, String);

/// If `HOWDAH_SPARK_ANSWERS` names a file, answers are kept there, and Spark is asked only what is new.
pub(crate) fn answers(questions: impl Iterator<Item = (&'static str, String)>) -> BTreeMap<Question, Answer> {
    let kept = std::env::var_os("HOWDAH_SPARK_ANSWERS");
    let known = kept.as_ref().and_then(|file| fs::read(file).ok());
    let known: Vec<(Question, Answer)> = known.map_or(Vec::new(), |json| serde_json::from_slice(&json).unwrap());
    let mut known = BTreeMap::from_iter(known);
    let new = questions.map(|(zone, query)| (zone.to_owned(), query)).filter(|question| !known.contains_key(question));
    let new: BTreeSet<_> = new.collect();
    if new.is_empty() {
        return known;
    }

    let (folder, root) = (tempfile::tempdir().unwrap(), concat!(env!("CARGO_MANIFEST_DIR"), "/../.."));
    let (asked, answered) = (folder.path().join("questions"), folder.path().join("answers"));
    fs::write(&asked, new.iter().map(|question| serde_json::to_string(question).unwrap()).join("\n")).unwrap();
    let mut spark = Command::new(format!("{root}/scripts/spark"));
    let output =
        spark.arg(format!("{root}/integration/spark/sql/Answers.java")).args([&asked, &answered]).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    known.extend(
        new.into_iter()
            .zip_eq(fs::read_to_string(answered).unwrap().lines().map(|line| serde_json::from_str(line).unwrap())),
    );
    if let Some(file) = kept {
        fs::write(file, serde_json::to_vec(&Vec::from_iter(&known)).unwrap()).unwrap();
    }
    known
}
