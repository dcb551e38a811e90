//! Operators that depend on where a record stands. They rely on a partition coming out the same each time.

use super::transform::Keys;
use crate::driver::Origin;
use crate::{Data, Rdd, Records};
use howdah_core::classify;
use howdah_core::records::raise;

/// Numbers `records` from `next`. They must reach exactly up to `end`, or numbers would be used twice or left out.
fn numbered<T>(mut records: Records<T>, mut next: u64, end: Option<u64>) -> impl Iterator<Item = (T, u64)> {
    std::iter::from_fn(move || {
        let record = records.next();
        if end.is_some_and(|end| record.is_some() == (next == end)) {
            raise(classify::invalid(
                "a partition has another number of records than when it was counted, as after a filter that draws a \
                 random number; persist or checkpoint the RDD first",
            ));
        }
        next += u64::from(record.is_some());
        record.map(|record| (record, next - 1))
    })
}

impl<T: Data> Rdd<T> {
    /// Pairs each record with its position, from zero. A first job counts the records of each partition.
    #[track_caller]
    pub fn zip_with_index(&self) -> Rdd<(T, u64)> {
        let origin = Origin::here("zip_with_index");
        self.derive(origin, move |records| {
            let counts =
                records.sizes(origin).gather(origin, (0..records.num_partitions()?.saturating_sub(1)).collect())?;
            let mut starts = vec![0];
            counts.into_iter().for_each(|count| starts.push(starts[starts.len() - 1] + count));
            Ok(records.transform(origin, Keys::Changed, starts, |starts, records, here| {
                Ok(Records::new(numbered(records, starts[here.index], starts.get(here.index + 1).copied())))
            }))
        })
    }

    /// Pairs each record with a distinct number, with gaps but with no job: partition k of n gets k, n + k, 2n + k...
    #[track_caller]
    pub fn zip_with_unique_id(&self) -> Rdd<(T, u64)> {
        let origin = Origin::here("zip_with_unique_id");
        self.derive(origin, move |records| {
            Ok(records.transform(origin, Keys::Changed, records.num_partitions()?, |partitions, records, here| {
                Ok(Records::new(records.zip((here.index as u64..).step_by(partitions))))
            }))
        })
    }
}
