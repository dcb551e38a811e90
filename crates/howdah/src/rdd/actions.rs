//! Actions: the calls that run a job and bring its result to the driver.

use super::exchange::Wanted;
use super::transform::{Here, Keys};
use crate::capture::in_driver;
use crate::driver::{Answer, Origin, run_job};
use crate::{Data, ErrorKind, Func, Key, Rdd, Records, Result};
use howdah_core::classify;
use howdah_core::encoding::{self, Decoder};
use itertools::Itertools;
use std::collections::HashMap;
use std::fmt;

/// Each job of a `take` reads this many times as many partitions as all before it.
const TAKE_GROWTH: usize = 4;

fn decode<T: Data>(answer: Answer) -> Result<Vec<T>> {
    let mut decoder = Decoder::new(Box::new(answer.partitions.into_iter().flatten()));
    std::iter::from_fn(|| decoder.try_next().transpose()).collect()
}

impl<T: Data> Rdd<T> {
    /// Runs `action`, and notes in the report if it fails before any job has.
    pub(crate) fn reporting<R>(&self, origin: Origin, action: impl FnOnce() -> Result<R>) -> Result<R> {
        action().inspect_err(|error| self.context().driver.history.note_failure(origin.to_string(), error))
    }

    /// Plans the lineage for an action, and lists the partitions.
    pub(super) fn all_partitions(&self, origin: Origin) -> Result<Vec<usize>> {
        self.reporting(origin, || Ok((0..self.num_partitions()?).collect()))
    }

    /// The records of `partitions`, which are in rising order.
    pub(super) fn gather(&self, origin: Origin, partitions: Vec<usize>) -> Result<Vec<T>> {
        decode(self.answer(origin, partitions)?)
    }

    fn answer(&self, origin: Origin, partitions: Vec<usize>) -> Result<Answer> {
        run_job(origin, &self.node, partitions, self.context().driver.settings.max_result_size)
    }

    pub(crate) fn collect_at(&self, origin: Origin) -> Result<Vec<T>> {
        self.gather(origin, self.all_partitions(origin)?)
    }

    /// What `summary` makes of each partition, in order.
    pub(super) fn run<C: Data, U: Data>(
        &self,
        origin: Origin,
        value: C,
        summary: impl Func + Fn(C, Records<T>, Here) -> Result<U>,
    ) -> Result<Vec<U>> {
        self.summarize(origin, value, summary).collect_at(origin)
    }

    pub(super) fn sizes(&self, origin: Origin) -> Rdd<u64> {
        self.summarize(origin, (), |(), records, _| Ok(records.count() as u64))
    }

    /// All records, in partition order. Encoded, they may take up to `howdah.driver.maxResultSize`.
    #[track_caller]
    pub fn collect(&self) -> Result<Vec<T>> {
        self.collect_at(Origin::here("collect"))
    }

    /// The number of records.
    #[track_caller]
    pub fn count(&self) -> Result<u64> {
        let origin = Origin::here("count");
        Ok(self.sizes(origin).collect_at(origin)?.into_iter().sum())
    }

    /// All records, in partition order, with no limit on their size.
    ///
    /// A job runs for each few partitions as the iterator reaches them, and their records wait on the driver's disk.
    #[track_caller]
    pub fn to_local_iterator(&self) -> LocalIterator<T> {
        LocalIterator {
            rdd: Some(self.clone()),
            origin: Origin::here("to_local_iterator"),
            next_partition: 0,
            basis: 0,
            current: None,
        }
    }

    /// Merges all records with `merge`, which must be associative. `None` if there are none.
    #[track_caller]
    pub fn reduce<F: Func + Fn(T, T) -> T>(&self, merge: F) -> Result<Option<T>> {
        refuse_captures!(F);
        self.reduce_all(Origin::here("reduce"), merge)
    }

    fn reduce_all(&self, origin: Origin, merge: impl Func + Fn(T, T) -> T) -> Result<Option<T>> {
        let partials = self.run(origin, (), move |(), records, _| Ok(records.reduce(merge)))?;
        in_driver(origin, || partials.into_iter().flatten().reduce(merge))
    }

    /// As [`Self::aggregate`], with one function for both jobs.
    #[track_caller]
    pub fn fold<F: Func + Fn(T, T) -> T>(&self, zero: T, merge: F) -> Result<T>
    where
        T: Clone,
    {
        refuse_captures!(F);
        self.aggregate_all(Origin::here("fold"), zero, merge, merge)
    }

    /// Adds the records of each partition to `zero` with `add`, then merges those results into `zero` in order.
    #[track_caller]
    pub fn aggregate<U: Data + Clone, A, M>(&self, zero: U, add: A, merge: M) -> Result<U>
    where
        A: Func + Fn(U, T) -> U,
        M: Fn(U, U) -> U,
    {
        refuse_captures!(A);
        self.aggregate_all(Origin::here("aggregate"), zero, add, merge)
    }

    pub(super) fn aggregate_all<U: Data + Clone>(
        &self,
        origin: Origin,
        zero: U,
        add: impl Func + Fn(U, T) -> U,
        merge: impl Fn(U, U) -> U,
    ) -> Result<U> {
        let partials = self.run(origin, zero.clone(), move |zero, records, _| Ok(records.fold(zero, add)))?;
        in_driver(origin, || partials.into_iter().fold(zero, merge))
    }

    /// The first `count` records. It reads one partition, then more in growing steps, and each only as far as needed.
    #[track_caller]
    pub fn take(&self, count: usize) -> Result<Vec<T>> {
        self.take_at(Origin::here("take"), count)
    }

    fn take_at(&self, origin: Origin, count: usize) -> Result<Vec<T>> {
        let (partitions, mut taken, mut scanned) = (self.all_partitions(origin)?, Vec::new(), 0);
        let mut basis = 0;
        while taken.len() < count && scanned < partitions.len() {
            let likely_enough =
                (count - taken.len()).saturating_mul(3 * scanned).checked_div(2 * taken.len()).unwrap_or(usize::MAX);
            let step = likely_enough.min(TAKE_GROWTH * scanned).clamp(1, partitions.len() - scanned);
            let heads = self.transform(origin, Keys::Changed, count - taken.len(), |lacking, records, _| {
                Ok(Records::new(records.take(lacking)))
            });
            let answer = heads.answer(origin, partitions[scanned..scanned + step].to_vec())?;
            if std::mem::replace(&mut basis, answer.basis) != answer.basis && scanned > 0 {
                (taken, scanned) = (Vec::new(), 0);
                continue;
            }
            taken.extend(decode::<T>(answer)?);
            scanned += step;
        }
        taken.truncate(count);
        Ok(taken)
    }

    /// The first record, if there is one.
    #[track_caller]
    pub fn first(&self) -> Result<Option<T>> {
        Ok(self.take_at(Origin::here("first"), 1)?.pop())
    }

    /// Whether there are no records.
    #[track_caller]
    pub fn is_empty(&self) -> Result<bool> {
        Ok(self.take_at(Origin::here("is_empty"), 1)?.is_empty())
    }

    /// The `count` records with the largest keys, largest first.
    #[track_caller]
    pub fn top_by<K: Ord, F: Func + Fn(&T) -> K>(&self, count: usize, key: F) -> Result<Vec<T>> {
        refuse_captures!(F);
        self.least(Origin::here("top_by"), count, move |a, b| key(b).cmp(&key(a)))
    }

    /// The `count` records with the smallest keys, smallest first.
    #[track_caller]
    pub fn take_ordered_by<K: Ord, F: Func + Fn(&T) -> K>(&self, count: usize, key: F) -> Result<Vec<T>> {
        refuse_captures!(F);
        self.least(Origin::here("take_ordered_by"), count, move |a, b| key(a).cmp(&key(b)))
    }

    fn least(
        &self,
        origin: Origin,
        count: usize,
        order: impl Func + Fn(&T, &T) -> std::cmp::Ordering,
    ) -> Result<Vec<T>> {
        let mut least = self
            .transform(origin, Keys::Changed, count, move |count, records, _| {
                Ok(Records::new(records.k_smallest_by(count, order)))
            })
            .collect_at(origin)?;
        in_driver(origin, || least.sort_by(order))?;
        least.truncate(count);
        Ok(least)
    }

    /// Calls `f` on each record, on the executors. A task that is tried again calls it again.
    #[track_caller]
    pub fn for_each<F: Func + Fn(T)>(&self, f: F) -> Result<()> {
        refuse_captures!(F);
        self.visit(Origin::here("for_each"), move |records| records.for_each(f))
    }

    /// Calls `f` on each partition, on the executors. A task that is tried again calls it again.
    #[track_caller]
    pub fn for_each_partition<F: Func + Fn(Records<T>)>(&self, f: F) -> Result<()> {
        refuse_captures!(F);
        self.visit(Origin::here("for_each_partition"), f)
    }

    fn visit(&self, origin: Origin, f: impl Func + Fn(Records<T>)) -> Result<()> {
        let done = self.run(origin, (), move |(), records, _| {
            f(records);
            Ok(())
        });
        done.map(drop)
    }
}

impl<T: Data + Ord> Rdd<T> {
    /// The `count` largest records, largest first.
    #[track_caller]
    pub fn top(&self, count: usize) -> Result<Vec<T>> {
        self.least(Origin::here("top"), count, |a, b| b.cmp(a))
    }

    /// The `count` smallest records, smallest first.
    #[track_caller]
    pub fn take_ordered(&self, count: usize) -> Result<Vec<T>> {
        self.least(Origin::here("take_ordered"), count, T::cmp)
    }

    /// The largest record, if there is one. For floats, see [`Self::stats`].
    #[track_caller]
    pub fn max(&self) -> Result<Option<T>> {
        self.reduce_all(Origin::here("max"), T::max)
    }

    /// The smallest record, if there is one.
    #[track_caller]
    pub fn min(&self) -> Result<Option<T>> {
        self.reduce_all(Origin::here("min"), T::min)
    }
}

impl<T: Key> Rdd<T> {
    /// How often each distinct record occurs.
    #[track_caller]
    pub fn count_by_value(&self) -> Result<HashMap<T, u64>> {
        let origin = Origin::here("count_by_value");
        self.as_keys(origin).count_keys(origin)
    }
}

impl<K: Key, V: Data> Rdd<(K, V)> {
    /// How many pairs each key has.
    #[track_caller]
    pub fn count_by_key(&self) -> Result<HashMap<K, u64>> {
        self.count_keys(Origin::here("count_by_key"))
    }

    fn count_keys(&self, origin: Origin) -> Result<HashMap<K, u64>> {
        let ones = self.adapt(origin, Keys::Kept, |pairs| pairs.map(|(key, _)| (key, 1u64)));
        Ok(ones.reduce_at(origin, Wanted::DEFAULT, |a, b| a + b).collect_at(origin)?.into_iter().collect())
    }

    /// All pairs as a map. A key that occurs more than once keeps its last value.
    #[track_caller]
    pub fn collect_as_map(&self) -> Result<HashMap<K, V>> {
        Ok(self.collect_at(Origin::here("collect_as_map"))?.into_iter().collect())
    }

    /// The values of `key`. With a partitioner, only that key's partition is read.
    #[track_caller]
    pub fn lookup(&self, key: &K) -> Result<Vec<V>> {
        let origin = Origin::here("lookup");
        let mut partitions = self.all_partitions(origin)?;
        if let Some(partitioning) = self.partitioner()? {
            let home = partitioning.route::<K>()?(key);
            partitions.retain(|partition| *partition == home);
        }
        let values = self.transform(origin, Keys::Changed, encoding::to_bytes(key)?, |key, pairs, _| {
            let key: K = encoding::from_bytes(&key)?;
            Ok(Records::new(pairs.filter(move |pair| pair.0 == key).map(|pair| pair.1)))
        });
        values.gather(origin, partitions)
    }
}

/// The records of an RDD, fetched as they are needed. It ends after an error.
pub struct LocalIterator<T> {
    /// `None` after the end, or an error.
    rdd: Option<Rdd<T>>,
    origin: Origin,
    next_partition: usize,
    /// That of the records given so far.
    basis: u64,
    current: Option<Decoder<T>>,
}

impl<T: Data> LocalIterator<T> {
    fn try_next(&mut self) -> Result<Option<T>> {
        while let Some(rdd) = &self.rdd {
            if let Some(record) = self.current.as_mut().map(Decoder::try_next).transpose()?.flatten() {
                return Ok(Some(record));
            }
            let (first, partitions) = (self.next_partition, rdd.reporting(self.origin, || rdd.num_partitions())?);
            if first == partitions {
                break;
            }
            // The first job is short, for a caller who wants only the start. Later ones use the whole cluster.
            self.next_partition = partitions.min(first + first.clamp(1, rdd.context().default_parallelism()?));
            let answer = run_job(self.origin, &rdd.node, (first..self.next_partition).collect(), u64::MAX)?;
            if std::mem::replace(&mut self.basis, answer.basis) != answer.basis && first > 0 {
                let message = "a lost part of a shuffle came out differently when it was computed again, so the rest \
                               would not fit the records given so far; checkpoint the RDD first";
                let error = classify::within(self.origin, classify::permanent(ErrorKind::Program, message));
                return rdd.reporting(self.origin, || Err(error));
            }
            self.current = Some(Decoder::new(Box::new(answer.partitions.into_iter().flatten())));
        }
        Ok(None)
    }
}

impl<T: Data> Iterator for LocalIterator<T> {
    type Item = Result<T>;

    fn next(&mut self) -> Option<Result<T>> {
        let next = self.try_next().transpose();
        if !matches!(next, Some(Ok(_))) {
            (self.current, self.rdd) = (None, None);
        }
        next
    }
}

impl<T> fmt::Debug for LocalIterator<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "LocalIterator({})", self.origin)
    }
}
