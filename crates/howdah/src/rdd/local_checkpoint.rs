//! A checkpoint in the executors' caches.

use crate::driver::Origin;
use crate::{Context, CustomRdd, Data, ErrorKind, Partitioning, Rdd, Records, Result, StorageLevel, TaskContext};
use howdah_core::classify;
use serde::{Deserialize, Serialize};

/// Stands where the lineage was. A task computes it only if no executor has the cached partition.
#[derive(Serialize, Deserialize)]
struct Lost {
    partitions: usize,
    #[serde(skip)]
    partitioning: Option<Partitioning>,
}

impl CustomRdd for Lost {
    type Item = ();
    type Partition = ();

    fn partitions(&self, _: &Context) -> Result<Vec<()>> {
        Ok(vec![(); self.partitions])
    }

    fn compute(self, index: usize, (): (), _: &TaskContext) -> Result<Records<()>> {
        // Another attempt may run on the executor that did not answer this one.
        Err(classify::transient(
            ErrorKind::Cluster,
            format_args!(
                "partition {index} of a local checkpoint is lost with the executor that kept it, and cannot be computed \
                 again; use checkpoint, or persist on two executors first"
            ),
        ))
    }

    fn partitioner(&self) -> Result<Option<Partitioning>> {
        Ok(self.partitioning.clone())
    }
}

/// A partition that memory alone could drop would be gone for good.
fn with_disk(level: Option<StorageLevel>) -> StorageLevel {
    match level {
        None | Some(StorageLevel::MEMORY_ONLY) => StorageLevel::MEMORY_AND_DISK,
        Some(StorageLevel::MEMORY_ONLY_2) => StorageLevel::MEMORY_AND_DISK_2,
        Some(level) => level,
    }
}

impl<T: Data> Rdd<T> {
    /// Computes the records now, keeps them on the executors, and cuts the lineage. Order and partitioner stay.
    ///
    /// It is quicker than [`Self::checkpoint`], but a job that needs a partition fails once its executor is lost. The
    /// records take the place of any persisted ones, at that level with disk added, so one that ends in `_2` survives
    /// a loss. They are freed when this RDD and all made from it are dropped.
    #[track_caller]
    pub fn local_checkpoint(&self) -> Result<()> {
        let origin = Origin::here("local_checkpoint");
        if self.checkpoint_folder().is_some() {
            return Ok(());
        }
        // The program has no handle on this one, so no `unpersist` can drop the only copy.
        let kept = self.unchanged(origin).persist(with_disk(self.storage_level()));
        // A persisted partition is stored whole before its first record is given.
        let partitions = kept.run(origin, (), |(), _, _| Ok(()))?.len();
        let lost = Rdd::define(self.context(), origin, Lost { partitions, partitioning: self.partitioner()? });
        kept.node.replace(lost.node.body()?);
        self.node.replace(kept.unchanged(origin).node.body()?);
        self.unpersist();
        Ok(())
    }
}
