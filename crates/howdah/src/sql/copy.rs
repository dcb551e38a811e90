//! Writes the rows of `COPY`, and commits them as any job's output is.

use super::sql_error;
use crate::driver::Origin;
use crate::{Output, Rdd, Result};
use howdah_core::blocking::{block_on, runtime};
use howdah_hadoop::FilePath;
use howdah_sql::{Batch, Sink};

pub(super) fn copy(
    rows: &Rdd<(usize, Batch)>,
    origin: Origin,
    sink: Sink,
    inputs: Vec<FilePath>,
    overwrite: bool,
) -> Result<Batch> {
    let driver = &rows.context().driver;
    let _busy = driver.busy();
    let job = rows.begin_output(&Output::new(sink.folder()).overwrite(overwrite), inputs)?;
    let written = rows.summarize(origin, (job.target(), sink), |(target, sink), rows, here| {
        let (task, attempt) = (here.task, here.task.plan().id.to_string());
        let create = |name: &str| target.create_blocking(task.file_systems(), runtime(), &attempt, name);
        let batches = rows.map(|(_, batch)| batch);
        let (files, count) = sink.write(here.index, batches, task.scratch().share(), create).map_err(sql_error)?;
        task.note(|notes| notes.metrics.output_bytes += files.iter().map(|file| file.length()).sum::<u64>());
        Ok((files, count))
    });
    // Neither step heeds an interruption, which would leave it half done.
    match written.collect_at(origin) {
        Ok(written) => {
            let count = written.iter().map(|(_, count)| count).sum();
            block_on(job.commit(written.into_iter().flat_map(|(files, _)| files).collect()))?;
            Sink::summary(count).map_err(sql_error)
        }
        Err(error) => {
            if let Err(left) = block_on(job.abort()) {
                driver.history.warn(format!("cannot discard the failed job's output: {left}"));
            }
            Err(error)
        }
    }
}
