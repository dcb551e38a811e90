//! How a task writes its rows: as pending files, which the driver commits.

use std::collections::BTreeMap;
use std::sync::Arc;

use datafusion::arrow::array::{Int64Array, RecordBatch};
use howdah_hadoop::{FileSystems, OutputTarget, PendingFile};
use howdah_tables::TableWriter;
use serde::{Deserialize, Serialize};
use tokio::runtime::Handle;

use crate::{Batch, Result};

/// Writes a task's rows.
#[derive(Clone, Serialize, Deserialize)]
pub struct Sink {
    pub(super) writer: TableWriter,
    /// The first is for the table's own folder.
    pub(super) targets: Vec<OutputTarget>,
    /// The partitions whose files do not go to the folder that their values name, by that folder.
    pub(super) detours: BTreeMap<String, Detour>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) enum Detour {
    /// A folder within the target at this position.
    To(usize, String),
    /// Why the partition can take no rows.
    Closed(String),
}

/// What one task wrote.
#[derive(Serialize, Deserialize)]
pub struct Written {
    /// Each after the folder that its partition's values name.
    pub(super) files: Vec<(String, PendingFile)>,
    pub(super) rows: u64,
}

impl Written {
    /// The size of its files.
    pub fn bytes(&self) -> u64 {
        self.files.iter().map(|(_, file)| file.length()).sum()
    }
}

impl Sink {
    /// The result of a statement that writes, which is the number of rows written.
    pub fn summary(rows: u64) -> Result<Batch> {
        Ok(Batch(RecordBatch::try_from_iter([("count", Arc::new(Int64Array::from(vec![rows as i64])) as _)])?))
    }

    /// Writes the rows of the task with this `index`, in `memory` bytes. It blocks, while the IO runs on `runtime`.
    pub fn write(
        &self,
        (index, attempt): (usize, &str),
        batches: impl Iterator<Item = Batch>,
        memory: usize,
        file_systems: &FileSystems,
        runtime: &Handle,
    ) -> Result<Written> {
        let mut partitions = Vec::new();
        let create = |name: &str| {
            let (partition, file) = name.rsplit_once('/').unwrap_or(("", name));
            partitions.push(partition.to_owned());
            let (target, folder) = self.place_of(partition)?;
            let name = if folder.is_empty() { file.to_owned() } else { format!("{folder}/{file}") };
            self.targets[target].create_blocking(file_systems, runtime, attempt, &name)
        };
        let (files, rows) = self.writer.write(index, batches.map(|batch| batch.0), memory, create)?;
        Ok(Written { files: partitions.into_iter().zip(files).collect(), rows })
    }

    /// The position of a partition's target, and its folder there.
    pub(super) fn place_of<'a>(&'a self, partition: &'a str) -> howdah_hadoop::Result<(usize, &'a str)> {
        match self.detours.get(partition) {
            None => Ok((0, partition)),
            Some(Detour::To(target, folder)) => Ok((*target, folder)),
            Some(Detour::Closed(reason)) => {
                Err(howdah_hadoop::Error::invalid(format!("cannot write the partition {partition}: {reason}")))
            }
        }
    }
}
