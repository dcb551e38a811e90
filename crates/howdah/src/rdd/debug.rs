//! The lineage as text.

use crate::driver::Edge;
use crate::{Data, Rdd, Result};
use std::collections::HashSet;
use std::fmt::Write;

impl<T: Data> Rdd<T> {
    /// The lineage, newest call first, indented at each shuffle. A number in brackets is a count of partitions.
    ///
    /// ```text
    /// (2) reduce_by_key at main.rs:7
    ///  +-(8) reduce_by_key at main.rs:7
    ///     |  map at main.rs:6 [MEMORY_ONLY]
    ///     |  text_file at main.rs:5
    /// ```
    ///
    /// It costs what [`Self::num_partitions`] does.
    pub fn to_debug_string(&self) -> Result<String> {
        let (mut text, mut shown) = (String::new(), HashSet::new());
        // Each entry: an RDD, how many shuffles lie before it, whether it ends a stage, and the call that reads it.
        let mut waiting = vec![(self.node.clone(), 0, true, String::new())];
        while let Some((node, depth, ends_stage, reader)) = waiting.pop() {
            let (body, call) = (node.body()?, node.origin.to_string());
            let repeated = !shown.insert(node.id) && !body.parents.is_empty();
            let notes = [
                node.name.lock().as_ref().map(|name| format!("{name:?}")),
                node.storage_level().map(|level| level.to_string()),
                node.checkpoint.lock().as_ref().map(|folder| format!("checkpoint in {folder}")),
                repeated.then(|| "as above".into()),
            ];
            let notes: String = notes.into_iter().flatten().map(|note| format!(" [{note}]")).collect();
            let margin = match (ends_stage, depth) {
                (true, 0) => format!("({}) ", body.layout.partitions()),
                (true, _) => format!("{} +-({}) ", "   ".repeat(depth - 1), body.layout.partitions()),
                (false, _) => format!("{} |  ", "   ".repeat(depth)),
            };
            // One call may make several RDDs, which would read as a stutter.
            if ends_stage || call != reader || !notes.is_empty() {
                let _ = writeln!(text, "{margin}{call}{notes}");
            }
            for edge in body.parents.iter().rev().filter(|_| !repeated) {
                let shuffled = matches!(edge, Edge::Shuffle(..));
                waiting.push((edge.source().clone(), depth + usize::from(shuffled), shuffled, call.clone()));
            }
        }
        Ok(text)
    }
}
