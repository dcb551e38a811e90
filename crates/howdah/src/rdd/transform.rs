//! The RDD behind every operator that works on one partition at a time.

use crate::driver::Origin;
use crate::{Context, CustomRdd, Data, Dependency, Func, Parent, Partitioning, Rdd, Records, Result, TaskContext};
use howdah_core::capture::Closure;
use howdah_core::task::Task;
use serde::{Deserialize, Serialize};
use std::marker::PhantomData;

/// What an operator does to keys, and so to the partitioner.
#[derive(Clone, Copy, Default)]
pub(crate) enum Keys {
    Kept,
    #[default]
    Changed,
}

/// The partition that a step works on.
pub(crate) struct Here<'a> {
    pub(crate) index: usize,
    pub(crate) task: &'a Task,
}

#[derive(Serialize, Deserialize)]
#[serde(bound = "C: Data, F: Func")]
struct Transform<T, U, C, F> {
    parent: Parent<T>,
    #[serde(with = "howdah_core::encoding::of_program")]
    value: C,
    step: Closure<F>,
    #[serde(skip)]
    keys: Keys,
    output: PhantomData<fn() -> U>,
}

impl<T: Data, U: Data, C: Data, F> CustomRdd for Transform<T, U, C, F>
where
    F: Func + Fn(C, Records<T>, Here) -> Result<Records<U>>,
{
    type Item = U;
    type Partition = ();

    fn partitions(&self, context: &Context) -> Result<Vec<()>> {
        context.check_captures(&self.step)?;
        Ok(vec![(); self.parent.rdd().num_partitions()?])
    }

    fn compute(self, index: usize, (): (), task: &TaskContext) -> Result<Records<U>> {
        self.step.0(self.value, self.parent.read(index, task)?, Here { index, task: &task.0 })
    }

    fn dependencies(&self, index: usize, (): &()) -> Vec<Dependency> {
        vec![self.parent.dependency(index)]
    }

    fn partitioner(&self) -> Result<Option<Partitioning>> {
        match self.keys {
            Keys::Kept => self.parent.rdd().partitioner(),
            Keys::Changed => Ok(None),
        }
    }
}

impl<T: Data> Rdd<T> {
    /// Passes each partition through `step`, which may capture only the program's closures.
    pub(crate) fn transform<U: Data, C: Data, F>(&self, origin: Origin, keys: Keys, value: C, step: F) -> Rdd<U>
    where
        F: Func + Fn(C, Records<T>, Here) -> Result<Records<U>>,
    {
        let transform = Transform { parent: Parent::new(self), value, step: Closure(step), keys, output: PhantomData };
        Rdd::define(self.context(), origin, transform)
    }

    /// [`Self::transform`] for a step that needs only the records.
    pub(crate) fn adapt<I, F>(&self, origin: Origin, keys: Keys, step: F) -> Rdd<I::Item>
    where
        I: IntoIterator<Item: Data, IntoIter: 'static>,
        F: Func + Fn(Records<T>) -> I,
    {
        self.transform(origin, keys, (), move |(), records, _| Ok(Records::new(step(records))))
    }

    /// Makes one record of each partition.
    pub(crate) fn summarize<U: Data, C: Data, F>(&self, origin: Origin, value: C, summary: F) -> Rdd<U>
    where
        F: Func + Fn(C, Records<T>, Here) -> Result<U>,
    {
        self.transform(origin, Keys::Changed, value, move |value, records, here| {
            Ok(Records::new([summary(value, records, here)?]))
        })
    }
}
