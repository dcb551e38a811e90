//! Puts and deletes. HBase cannot stage them, so tasks write to the table itself, and make their retries harmless.

use super::address::Address;
use crate::driver::Origin;
use crate::{Data, Rdd, Records, Result};
use howdah_core::blocking::runtime;
use howdah_core::task::Task;
use howdah_hbase::{Mutation, Writer};
use parking_lot::Mutex;
use std::time::{SystemTime, UNIX_EPOCH};

/// Turns records into mutations.
pub(super) trait Encode<T>: Data {
    fn encode(&self, record: T) -> Result<impl IntoIterator<Item = Mutation>>;
}

impl<T: Into<Mutation>> Encode<T> for () {
    fn encode(&self, record: T) -> Result<impl IntoIterator<Item = Mutation>> {
        Ok([record.into()])
    }
}

impl<T: Data> Rdd<T> {
    /// Sends each [`Put`](super::Put), [`Delete`](super::Delete) or [`Mutation`] to an HBase table that exists. A
    /// [`Row`](super::Row) is put as it was read.
    ///
    /// **This is not atomic.** Readers see rows as they arrive, and a job that fails leaves some of them. All
    /// attempts use one timestamp, the driver's time at this call, so a task that runs again changes nothing. For the
    /// same reason a delete also hides what this job puts there, in either order.
    #[track_caller]
    pub fn save_to_hbase(&self, name: impl AsRef<str>) -> Result<()>
    where
        T: Into<Mutation>,
    {
        let origin = Origin::here("save_to_hbase");
        save(self, origin, Address::of(self.context(), name.as_ref())?, ()).map(drop)
    }
}

/// Runs the job, and gives the number of mutations.
pub(super) fn save<T: Data, E: Encode<T>>(rdd: &Rdd<T>, origin: Origin, address: Address, encoder: E) -> Result<u64> {
    let context = rdd.context();
    context.block_on(address.open(context.configuration())?.check())?;
    let job = (address, job_timestamp(), encoder);
    let counts = rdd.summarize(origin, job, |job, records, here| write_partition(job, records, here.task));
    Ok(counts.collect_at(origin)?.iter().sum())
}

fn write_partition<T, E: Encode<T>>(job: (Address, i64, E), records: Records<T>, task: &Task) -> Result<u64> {
    let (address, timestamp, encoder) = job;
    let table = address.open(task.file_systems().configuration())?;
    let (mut writer, mut count, mut bytes) = (Writer::new(table, timestamp, task.scratch().share(), runtime()), 0, 0);
    for record in records {
        for mutation in encoder.encode(record)? {
            (count, bytes) = (count + 1, bytes + writer.add(&mutation)? as u64);
            if writer.is_full() {
                task.wait(writer.send())??;
            }
        }
    }
    task.wait(writer.finish())??;
    task.note(|notes| notes.metrics.output_bytes += bytes);
    Ok(count)
}

/// Later than any before it, even if the clock steps back, so that one job's deletes never hide the next one's puts.
fn job_timestamp() -> i64 {
    static LAST: Mutex<i64> = Mutex::new(0);
    let now = SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_millis() as i64);
    let mut last = LAST.lock();
    *last = now.max(*last + 1);
    *last
}
