//! The HBase RDD: one partition for each region, which prefers that region's server.

use super::address::Address;
use crate::driver::Origin;
use crate::{Context, CustomRdd, Data, Location, Rdd, Records, Result, TaskContext};
use howdah_core::blocking::runtime;
use howdah_core::records::OrRaise;
use howdah_hbase::{Reading, Row, Scan, Scanner, Split};
use serde::{Deserialize, Serialize};

/// Makes records of the rows in each of a server's answers.
pub(super) trait Decode: Data {
    type Record: Data;

    fn decode(&self, rows: Vec<Row>) -> Result<impl Iterator<Item = Self::Record> + use<Self>>;
}

#[derive(Serialize, Deserialize)]
#[serde(bound = "D: Data")]
pub(super) struct Regions<D> {
    pub(super) address: Address,
    pub(super) reading: Reading,
    pub(super) decoder: D,
}

impl<D: Decode> CustomRdd for Regions<D> {
    type Item = D::Record;
    type Partition = Split;

    fn partitions(&self, context: &Context) -> Result<Vec<Split>> {
        context.block_on(self.address.open(context.configuration())?.splits(&self.reading.scan))
    }

    fn compute(self, _: usize, split: Split, task: &TaskContext) -> Result<Records<D::Record>> {
        let (table, task) = (self.address.open(task.file_systems().configuration())?, task.clone());
        let mut scanner = Some(Scanner::start(table, self.reading, split, task.0.scratch().share(), runtime()));
        let answers = std::iter::from_fn(move || {
            let Some(rows) = task.block_on(scanner.as_mut()?.next()).or_raise() else {
                scanner = None;
                return None;
            };
            task.input().count_bytes(rows.iter().map(|row| row.size() as u64).sum());
            Some(self.decoder.decode(rows).or_raise())
        });
        Ok(Records::new(answers.flatten()))
    }

    fn preferred_locations(&self, _: usize, split: &Split) -> Vec<Location> {
        split.host().map(Location::host).into_iter().collect()
    }
}

/// A program may keep one row in thousands, so each gets memory of its own.
#[derive(Serialize, Deserialize)]
struct OwnRows;

impl Decode for OwnRows {
    type Record = Row;

    fn decode(&self, rows: Vec<Row>) -> Result<impl Iterator<Item = Row> + use<>> {
        Ok(rows.into_iter().map(|row| row.detached()))
    }
}

impl Context {
    /// The rows that `scan` finds in an HBase table, in key order. `name` is `TABLE` or `NAMESPACE:TABLE`.
    ///
    /// Each region that the scan touches is a partition, and prefers that region's server. No row is lost or repeated
    /// when regions move, split or merge. Each row is read at one moment, but the table is not.
    #[track_caller]
    pub fn hbase_table(&self, name: impl AsRef<str>, scan: Scan) -> Rdd<Row> {
        let (origin, context, name) = (Origin::here("hbase_table"), self.clone(), name.as_ref().to_owned());
        Rdd::deferred(self, origin, move || {
            let (address, reading) = (Address::of(&context, &name)?, Reading { scan: scan.clone(), ..<_>::default() });
            Ok(Rdd::define(&context, origin, Regions { address, reading, decoder: OwnRows }))
        })
    }
}
