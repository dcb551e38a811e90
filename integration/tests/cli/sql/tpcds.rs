//! The queries of TPC-DS, in Spark's text, compared with Spark's answers.
//!
//! Spark's run takes minutes, so its tables and answers are kept beside its jars. `TPCDS=q1,q14a` runs only some.

mod rows;

use super::command;
use howdah_integration::{Run, files_under};
use serde::Deserialize;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;

const SCALE: f64 = 0.05;
/// Joins are then shuffled and filtered by keys, as those of large tables are.
const AS_IF_LARGE: &str = "-Ddatafusion.optimizer.hash_join_single_partition_threshold=2000";
const PROJECT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");
const PROGRAM: &str = "integration/spark/tpcds/Answers.java";

#[derive(Deserialize)]
struct Answer {
    query: String,
    types: Vec<String>,
    count: usize,
    /// Rows that `ORDER BY` does not tell apart. `LIMIT` may leave any of the last group's.
    groups: Vec<Vec<Vec<String>>>,
}

fn spark(args: &[&str]) -> String {
    Command::new(format!("{PROJECT}/scripts/spark")).args(args).env_remove("HADOOP_CONF_DIR").succeeds()
}

/// The folder with `tables` and `answers`. Its name changes with all that they are made from.
fn from_spark() -> PathBuf {
    let read = |file| std::fs::read_to_string(format!("{PROJECT}/{file}")).unwrap();
    let (jar, lock, mut inputs) = (spark(&["sql-tests"]), read("Cargo.lock"), DefaultHasher::new());
    let generator = lock.split("\n\n").find(|package| package.contains("name = \"tpcdsgen\"")).unwrap();
    (SCALE.to_bits(), generator, read(PROGRAM), read("integration/tests/cli/sql/tpcds/rows.rs")).hash(&mut inputs);
    let folder = Path::new(jar.trim()).with_file_name(format!("tpcds-{:016x}", inputs.finish()));
    if !folder.exists() {
        let draft = folder.with_extension(std::process::id().to_string());
        rows::generate(&draft.join("rows"), SCALE);
        spark(&["-Xmx3g", &format!("{PROJECT}/{PROGRAM}"), jar.trim(), draft.to_str().unwrap()]);
        std::fs::remove_dir_all(draft.join("rows")).unwrap();
        std::fs::rename(draft, &folder).unwrap();
    }
    folder
}

impl Answer {
    fn is_same_row(&self, found: &[String], wanted: &[String]) -> bool {
        let is_same = |((found, wanted), kind): ((&String, &String), &String)| match (found.parse(), wanted.parse()) {
            // The last digits depend on the order of a sum.
            (Ok::<f64, _>(a), Ok::<f64, _>(b)) if kind == "double" => {
                (a - b).abs() <= 1e-9 * b.abs() || found == wanted
            }
            _ => found == wanted,
        };
        found.len() == wanted.len() && found.iter().zip(wanted).zip(&self.types).all(is_same)
    }

    /// How Howdah's answer differs, if it does.
    fn check(&self, tables: &Path, options: &[&str]) -> Result<(), String> {
        let words: Vec<_> = self.query.split(|c: char| !c.is_alphanumeric() && c != '_').collect();
        let mut statements = String::new();
        for table in std::fs::read_dir(tables).unwrap().map(|entry| entry.unwrap().path()) {
            let name = table.file_name().unwrap().to_str().unwrap();
            if words.contains(&name) {
                statements += &format!("create external table {name} stored as parquet location {table:?};");
            }
        }
        let run = |statement: &str| {
            let output = command(&(statements.replace('"', "'") + statement), options).output().unwrap();
            if !output.status.success() {
                return Err(String::from_utf8_lossy(&output.stderr).trim().to_owned());
            }
            // The reader skips empty lines, but a lone NULL is written as two quotes.
            Ok(csv::Reader::from_reader(&output.stdout[..])
                .deserialize()
                .map(Result::unwrap)
                .collect::<Vec<Vec<String>>>())
        };
        let types: Vec<_> = run(&format!("describe query {}", self.query))?.iter().map(|row| row[1].clone()).collect();
        if types != self.types {
            return Err(format!("the types are {types:?}, not {:?}", self.types));
        }
        let rows = run(&self.query)?;
        if rows.len() != self.count {
            return Err(format!("there are {} rows, not {}", rows.len(), self.count));
        }
        let mut rows = rows.iter();
        for mut group in self.groups.iter().cloned() {
            for row in rows.by_ref().take(group.len()) {
                let found = group.iter().position(|wanted| self.is_same_row(row, wanted));
                group.swap_remove(found.ok_or_else(|| format!("{row:?} is where Spark has {:?}", group[0]))?);
            }
        }
        Ok(())
    }
}

#[test]
#[ignore = "slow tier: it runs 103 queries, and the first time Spark does too"]
fn every_query_gives_the_types_and_rows_that_spark_does() {
    let (folder, chosen) = (from_spark(), std::env::var("TPCDS").ok());
    let files = files_under(folder.join("answers"));
    // Four of the 99 have two parts.
    assert_eq!(files.len(), 103);
    let (mut wrong, mut with_rows) = (Vec::new(), 0);
    for file in files {
        let name = file.file_stem().unwrap().to_str().unwrap();
        let answer: Answer = serde_json::from_slice(&std::fs::read(&file).unwrap()).unwrap();
        with_rows += usize::from(answer.count > 0);
        if chosen.as_ref().is_none_or(|chosen| chosen.split(',').any(|wanted| wanted == name)) {
            let check = |options| answer.check(&folder.join("tables"), options);
            let outcome = check(&[]).and_then(|()| check(&[AS_IF_LARGE]));
            println!("{name}: {outcome:?}");
            wrong.extend(outcome.err().map(|difference| format!("{name}: {difference}")));
        }
    }
    println!("{with_rows} answers have rows");
    assert!(with_rows > 70, "the scale is too small to show much");
    assert!(wrong.is_empty(), "{} differ:\n{}", wrong.len(), wrong.join("\n"));
}
