//! Discards what was made from a map output that has since come out differently.
//!
//! A closure that iterates a `HashMap` or draws a random number deals its records anew when it runs again. Readers of
//! the old output and readers of the new would then lose and double records between them, so all must read the new.
//!
//! Each such change gets an id. The *basis* of an RDD is the id of the latest change anywhere in its lineage, or zero.
//! Map outputs, cached partitions and a job's results hold only for the basis that they were made on.

use super::{Driver, Edge, Node, deep};
use crate::Result;
use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

/// The basis of each RDD of one lineage, at one moment.
#[derive(Default)]
pub(super) struct Bases {
    /// How many changes the driver had seen.
    changes: u64,
    by_rdd: HashMap<u64, u64>,
}

impl Bases {
    /// Finds the bases of `root`'s lineage, and discards the map outputs and cached partitions that are out of date.
    pub(super) fn enforce(root: &Arc<Node>) -> Result<Self> {
        let mut bases = Self { changes: root.driver.changes.load(SeqCst), by_rdd: HashMap::new() };
        if bases.changes > 0 {
            bases.visit(root)?;
        }
        Ok(bases)
    }

    pub(super) fn of(&self, rdd: &Node) -> u64 {
        self.by_rdd.get(&rdd.id).copied().unwrap_or(0)
    }

    /// Whether no map output has changed since.
    pub(super) fn still_hold(&self, driver: &Driver) -> bool {
        driver.changes.load(SeqCst) == self.changes
    }

    fn visit(&mut self, node: &Arc<Node>) -> Result<u64> {
        if let Some(basis) = self.by_rdd.get(&node.id) {
            return Ok(*basis);
        }
        let mut basis = 0;
        for edge in &node.body()?.parents {
            let inherited = deep(|| self.visit(edge.source()))?;
            basis = basis.max(match edge {
                Edge::Narrow(..) => inherited,
                Edge::Shuffle(shuffle, _) => shuffle.rebase(inherited)?,
            });
        }
        node.rebase_cache(basis)?;
        self.by_rdd.insert(node.id, basis);
        Ok(basis)
    }
}
