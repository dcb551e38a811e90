//! Spark's results by name, and the ways in which one of Howdah's must equal them.

use howdah::{Data, Rdd, Result};
use howdah_integration::Run;
use serde::Serialize;
use serde_json::{Map, Value, json};
use std::process::Command;

/// What is promised of an RDD's records, besides its number of partitions and whether it has a partitioner.
#[derive(Clone, Copy)]
pub(super) enum Promise {
    /// Which partition each is in, and their order there.
    Exact,
    /// Which partition each is in. Spark does not fix the order after a shuffle.
    Placement,
    /// Their order. The cuts between partitions come from a sample.
    Order,
    /// Only which there are. A hash or chance places them.
    Contents,
}

pub(super) struct Answers {
    unchecked: Map<String, Value>,
    differences: Vec<String>,
}

impl Answers {
    /// Runs `Operators.java` on the files in `base`.
    pub(super) fn of_spark(base: &str) -> Self {
        let root = env!("CARGO_MANIFEST_DIR");
        let mut spark = Command::new(format!("{root}/../scripts/spark"));
        // The second number lets a failed task be tried again.
        spark.args(["-Dspark.master=local[2,2]", &format!("{root}/spark/rdd/Operators.java"), base]);
        Self { unchecked: serde_json::from_str(&spark.succeeds()).unwrap(), differences: Vec::new() }
    }

    fn compare(&mut self, name: &str, ours: Result<Value>, agree: impl FnOnce(&Value, &Value) -> bool) {
        let theirs = self.unchecked.remove(name).unwrap_or_else(|| panic!("Spark has no case named {name}"));
        match ours {
            Ok(ours) if agree(&ours, &theirs) => {}
            Ok(ours) => {
                self.differences.push(format!("{name}\n  Howdah: {}\n  Spark:  {}", brief(&ours), brief(&theirs)))
            }
            Err(error) => self.differences.push(format!("{name} failed: {error}")),
        }
    }

    pub(super) fn rdd<T: Data>(&mut self, name: &str, promise: Promise, rdd: &Rdd<T>) {
        let shown = || Ok(json!({"partitions": rdd.glom().collect()?, "partitioned": rdd.partitioner()?.is_some()}));
        self.compare(name, shown(), |ours, theirs| promised(ours, promise) == promised(theirs, promise));
    }

    pub(super) fn value(&mut self, name: &str, value: Result<impl Serialize>) {
        self.compare(name, value.map(|value| json!(value)), |ours, theirs| ours == theirs);
    }

    /// Numbers may differ by `tolerance` times their size.
    pub(super) fn near(&mut self, name: &str, tolerance: f64, value: Result<impl Serialize>) {
        self.compare(name, value.map(|value| json!(value)), |ours, theirs| is_near(ours, theirs, tolerance));
    }

    pub(super) fn assert_all_agree(self) {
        assert!(self.differences.is_empty(), "Howdah and Spark differ:\n{}", self.differences.join("\n"));
        assert!(self.unchecked.is_empty(), "never compared: {:?}", Vec::from_iter(self.unchecked.keys()));
    }
}

fn promised(rdd: &Value, promise: Promise) -> (bool, usize, Vec<Vec<String>>) {
    let records = |partition: &Value| partition.as_array().unwrap().iter().map(Value::to_string).collect();
    let mut partitions: Vec<Vec<String>> = rdd["partitions"].as_array().unwrap().iter().map(records).collect();
    let count = partitions.len();
    if matches!(promise, Promise::Order | Promise::Contents) {
        partitions = vec![partitions.concat()];
    }
    if matches!(promise, Promise::Placement | Promise::Contents) {
        partitions.iter_mut().for_each(|records| records.sort());
    }
    (rdd["partitioned"].as_bool().unwrap(), count, partitions)
}

fn is_near(ours: &Value, theirs: &Value, tolerance: f64) -> bool {
    match (ours, theirs, ours.as_f64().zip(theirs.as_f64())) {
        (Value::Array(a), Value::Array(b), _) => {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| is_near(a, b, tolerance))
        }
        (_, _, Some((a, b))) => (a - b).abs() <= tolerance * b.abs(),
        _ => ours == theirs,
    }
}

fn brief(value: &Value) -> String {
    let size = |partition: &Value| partition.as_array().map_or(0, Vec::len);
    let sizes = value["partitions"].as_array().map(|partitions| Vec::from_iter(partitions.iter().map(size)));
    format!("{}{:.300}", sizes.map(|sizes| format!("sizes {sizes:?} ")).unwrap_or_default(), value.to_string())
}
