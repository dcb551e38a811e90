//! Runs a job, and loads the one attempt of each partition that the driver took.

use crate::driver::{Origin, run_job};
use crate::{Data, Rdd, Result};
use arrow_array::RecordBatch;
use howdah_core::blocking::block_on;
use howdah_core::encoding::Decoder;
use howdah_database::Write;

/// Returns the number of rows. `as_batches` runs in the driver, while the database takes the batch before.
pub(super) fn load<T: Data, B: Iterator<Item = Result<RecordBatch>> + Send>(
    rows: &Rdd<T>,
    origin: Origin,
    write: &Write,
    as_batches: impl FnOnce(Box<dyn Iterator<Item = Result<T>> + Send>) -> Result<B>,
) -> Result<u64> {
    let driver = &rows.context().driver;
    let _busy = driver.busy();
    // Large results wait on the driver's disk, so there is no limit on their size.
    let answer = run_job(origin, &rows.node, (0..rows.num_partitions()?).collect(), u64::MAX)?;
    let mut decoder = Decoder::new(Box::new(answer.partitions.into_iter().flatten()));
    let batches = as_batches(Box::new(std::iter::from_fn(move || decoder.try_next().transpose())))?;
    let loaded = driver.wait(write.load(batches.map(|batch| batch.map_err(howdah_hadoop::Error::invalid))))?;
    // An interruption now would leave the outcome unknown.
    Ok(block_on(loaded.commit())?)
}
