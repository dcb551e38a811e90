//! Runs the tasks of a statement that writes files, and commits them as any job's output is.

use super::sql_error;
use crate::driver::Origin;
use crate::{Rdd, Result};
use howdah_core::blocking::{block_on, runtime};
use howdah_sql::{Batch, Mode, Write};

/// Returns the number of rows written. `overwrite` lets `COPY` replace its folder.
pub(super) fn write(rows: &Rdd<(usize, Batch)>, origin: Origin, write: Write, overwrite: bool) -> Result<u64> {
    let driver = &rows.context().driver;
    let _busy = driver.busy();
    let job = match write.mode() {
        Mode::Whole { overwrites, inputs } => {
            rows.begin_whole(write.folder(), overwrite || *overwrites, inputs.clone())?
        }
        _ => rows.begin_merge(write.folder())?,
    };
    let delivery = block_on(write.begin(job, &driver.file_systems));
    let written = rows.summarize(origin, delivery.sink(), |sink, rows, here| {
        let (task, attempt) = (here.task, here.task.plan().id.to_string());
        let (batches, memory) = (rows.map(|(_, batch)| batch), task.scratch().share());
        let written = sink.write((here.index, &attempt), batches, memory, task.file_systems(), runtime());
        let written = written.map_err(sql_error)?;
        task.note(|notes| notes.metrics.output_bytes += written.bytes());
        Ok(written)
    });
    // Neither step heeds an interruption, which would leave it half done.
    match written.collect_at(origin) {
        Ok(written) => block_on(delivery.commit(written)).map_err(sql_error),
        Err(error) => {
            if let Err(left) = block_on(delivery.abort()) {
                driver.history.warn(format!("cannot discard the failed job's output: {left}"));
            }
            Err(error)
        }
    }
}
