//! Operators that read a partition of each of two RDDs.

use crate::driver::Origin;
use crate::{Context, CustomRdd, Data, Dependency, Func, Parent, Partitioning, Rdd, Records, Result, TaskContext};
use howdah_core::capture::Closure;
use howdah_core::classify;
use howdah_core::operators::Spool;
use howdah_core::records::raise;
use howdah_core::task::Task;
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use std::marker::PhantomData;

/// Which partitions of the two parents meet.
#[derive(Default)]
pub(super) enum Pairing {
    /// Those with the same index.
    #[default]
    ByIndex,
    /// Those with the same index, which hold the same keys.
    ByKey(Partitioning),
    /// Each with each.
    Product,
}

#[derive(Serialize, Deserialize)]
#[serde(bound = "F: Func")]
struct Zipped<A, B, U, F> {
    left: Parent<A>,
    right: Parent<B>,
    step: Closure<F>,
    #[serde(skip)]
    pairing: Pairing,
    output: PhantomData<fn() -> U>,
}

impl<A: Data, B: Data, U: Data, F> CustomRdd for Zipped<A, B, U, F>
where
    F: Func + Fn(Records<A>, Records<B>, &Task) -> Result<Records<U>>,
{
    type Item = U;
    type Partition = (usize, usize);

    fn partitions(&self, context: &Context) -> Result<Vec<(usize, usize)>> {
        context.check_captures(&self.step)?;
        let (left, right) = (self.left.rdd().num_partitions()?, self.right.rdd().num_partitions()?);
        match self.pairing {
            Pairing::Product => {
                crate::partitioner::check_count(left.saturating_mul(right).max(1))?;
                Ok((0..left).cartesian_product(0..right).collect())
            }
            _ if left == right => Ok((0..left).zip(0..right).collect()),
            _ => Err(classify::invalid(format_args!("cannot zip an RDD of {left} partitions with one of {right}"))),
        }
    }

    fn compute(self, _: usize, (left, right): (usize, usize), task: &TaskContext) -> Result<Records<U>> {
        self.step.0(self.left.read(left, task)?, self.right.read(right, task)?, &task.0)
    }

    fn dependencies(&self, _: usize, &(left, right): &(usize, usize)) -> Vec<Dependency> {
        vec![self.left.dependency(left), self.right.dependency(right)]
    }

    fn partitioner(&self) -> Result<Option<Partitioning>> {
        Ok(if let Pairing::ByKey(partitioning) = &self.pairing { Some(partitioning.clone()) } else { None })
    }
}

impl<T: Data> Rdd<T> {
    pub(super) fn meet<B: Data, U: Data, F>(&self, other: &Rdd<B>, origin: Origin, pairing: Pairing, step: F) -> Rdd<U>
    where
        F: Func + Fn(Records<T>, Records<B>, &Task) -> Result<Records<U>>,
    {
        let zipped = Zipped {
            left: Parent::new(self),
            right: Parent::new(other),
            step: Closure(step),
            pairing,
            output: PhantomData,
        };
        Rdd::define(self.context(), origin, zipped)
    }

    /// Pairs the records of two RDDs by position. They must have the same number of partitions, and of records in each.
    #[track_caller]
    pub fn zip<U: Data>(&self, other: &Rdd<U>) -> Rdd<(T, U)> {
        self.meet(other, Origin::here("zip"), Pairing::ByIndex, |left, right, _| {
            let uneven =
                || raise(classify::invalid("the two RDDs have different numbers of records in this partition"));
            Ok(Records::new(left.zip_longest(right).map(move |pair| pair.both().unwrap_or_else(uneven))))
        })
    }

    /// Makes each partition from the partitions with its index in two RDDs, which must have the same number of them.
    #[track_caller]
    pub fn zip_partitions<U: Data, I, F>(&self, other: &Rdd<U>, f: F) -> Rdd<I::Item>
    where
        I: IntoIterator<Item: Data, IntoIter: 'static>,
        F: Func + Fn(Records<T>, Records<U>) -> I,
    {
        refuse_captures!(F);
        self.meet(other, Origin::here("zip_partitions"), Pairing::ByIndex, move |left, right, _| {
            Ok(Records::new(f(left, right)))
        })
    }

    /// Pairs every record with every record of `other`. There is one partition for each pair of partitions.
    #[track_caller]
    pub fn cartesian<U: Data + Clone>(&self, other: &Rdd<U>) -> Rdd<(T, U)>
    where
        T: Clone,
    {
        self.meet(other, Origin::here("cartesian"), Pairing::Product, |left, mut right, task| {
            let mut rights = Spool::new(task.scratch());
            right.try_for_each(|record| rights.push(record))?;
            let rights = std::rc::Rc::new(rights);
            Ok(Records::new(left.flat_map(move |left| {
                let (rights, mut position) = (rights.clone(), rights.replay());
                std::iter::from_fn(move || rights.next(&mut position).map(|right| (left.clone(), right)))
            })))
        })
    }
}
