//! Makes DataFusion's accumulators of a description of one group's state.

use std::fmt::{self, Debug};

use datafusion::arrow::array::{Array, ArrayRef, BooleanArray};
use datafusion::arrow::datatypes::DataType;
use datafusion::common::{Result, ScalarValue};
use datafusion::logical_expr::{Accumulator, EmitTo, GroupsAccumulator};

use crate::functions::column::{Builder, Column, array_of};
use crate::functions::fault::Outcome;
use crate::functions::signature::Types;
use crate::functions::value::Value;

/// What is known of one call before its rows.
#[derive(Clone, Debug)]
pub(super) struct Setup {
    pub(super) name: String,
    /// Its arguments are only those that are not constant.
    pub(super) types: Types,
    pub(super) constants: Vec<Value<'static>>,
    pub(super) ignores_nulls: bool,
    pub(super) is_distinct: bool,
}

impl Setup {
    pub(super) fn scalar(&self, value: Outcome<Value>) -> Result<ScalarValue> {
        ScalarValue::try_from_array(&self.named(array_of(&self.types.result, [value]))?, 0)
    }

    pub(super) fn named<T>(&self, outcome: Outcome<T>) -> Result<T> {
        outcome.map_err(|fault| fault.in_function(&self.name))
    }
}

pub(super) trait Fold: Copy + Send + Sync + 'static {
    type State: Clone + Default + Send + Sync;
    /// Whether the state grows with the rows.
    const KEEPS_ROWS: bool = false;

    /// Corrects the types that the signature gave.
    fn correct_types(self, _: &mut Types) {}
    fn add(self, state: &mut Self::State, row: &[Value], setup: &Setup) -> Outcome<()>;
    /// Adds a column that has no NULL, more quickly than `add` would. False if it has no such way for the type.
    fn add_column(self, _: &mut [Self::State], _: &dyn Array, _: impl Iterator<Item = usize>) -> bool {
        false
    }
    /// The types of what `save` gives and `merge` takes.
    fn saved_types(self, setup: &Setup) -> Vec<DataType>;
    fn save(self, state: Self::State, saved: &mut Vec<Value<'static>>, setup: &Setup);
    fn merge(self, state: &mut Self::State, saved: &[Value], setup: &Setup) -> Outcome<()>;
    /// What `save` would give for each state, if it has a quicker way.
    fn save_columns(self, _: &[Self::State], _: &Setup) -> Option<Vec<ArrayRef>> {
        None
    }
    /// Merges whole columns, more quickly than `merge` would. False if it has no such way.
    fn merge_columns(self, _: &mut [Self::State], _: &[ArrayRef], _: &[usize]) -> bool {
        false
    }
    fn finish(self, state: &Self::State, setup: &Setup) -> Outcome<Value<'static>>;
    /// This is asked twice for each row, so it must not walk through a collection.
    fn heap_bytes(_: &Self::State) -> usize {
        0
    }
}

pub(super) struct Groups<F: Fold> {
    fold: F,
    setup: Setup,
    states: Vec<F::State>,
    heap_bytes: usize,
}

impl<F: Fold> Debug for Groups<F> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.setup.fmt(formatter)
    }
}

impl<F: Fold> Groups<F> {
    pub(super) fn new(fold: F, setup: Setup, groups: usize) -> Self {
        Self { fold, setup, states: vec![F::State::default(); groups], heap_bytes: 0 }
    }

    /// Gives each row that passes `filter` to `step`, with the state of its group.
    fn feed(
        &mut self,
        arrays: &[ArrayRef],
        groups: impl Iterator<Item = usize>,
        filter: Option<&BooleanArray>,
        step: impl Fn(F, &mut F::State, &[Value], &Setup) -> Outcome<()>,
    ) -> Result<()> {
        let columns = self.setup.named(Column::all(arrays))?;
        let mut values = vec![Value::Null; columns.len()];
        for (row, group) in groups.take(arrays[0].len()).enumerate() {
            if filter.is_some_and(|filter| filter.is_null(row) || !filter.value(row)) {
                continue;
            }
            values.iter_mut().zip(&columns).for_each(|(value, column)| *value = column.get(row));
            let state = &mut self.states[group];
            self.heap_bytes -= F::heap_bytes(state);
            let outcome = step(self.fold, state, &values, &self.setup);
            self.heap_bytes += F::heap_bytes(state);
            self.setup.named(outcome)?;
        }
        Ok(())
    }

    fn add(
        &mut self,
        arrays: &[ArrayRef],
        mut groups: impl Iterator<Item = usize>,
        filter: Option<&BooleanArray>,
    ) -> Result<()> {
        let arguments = &arrays[..self.setup.types.arguments.len()];
        if let ([column], None) = (arguments, filter)
            && column.null_count() == 0
            && self.fold.add_column(&mut self.states, column, &mut groups)
        {
            return Ok(());
        }
        self.feed(arguments, groups, filter, F::add)
    }

    fn take(&mut self, emit_to: EmitTo) -> Vec<F::State> {
        let states = emit_to.take_needed(&mut self.states);
        self.heap_bytes -= states.iter().map(F::heap_bytes).sum::<usize>();
        states
    }

    fn saved(&self, states: Vec<F::State>) -> Result<Vec<ArrayRef>> {
        if let Some(columns) = self.fold.save_columns(&states, &self.setup) {
            return Ok(columns);
        }
        let (mut builders, mut saved) =
            (Vec::from_iter(self.fold.saved_types(&self.setup).iter().map(Builder::new)), Vec::new());
        for state in states {
            self.fold.save(state, &mut saved, &self.setup);
            self.setup.named(
                builders.iter_mut().zip(saved.drain(..)).try_for_each(|(builder, value)| builder.push(&value)),
            )?;
        }
        self.setup.named(builders.into_iter().map(Builder::finish).collect())
    }

    fn bytes(&self) -> usize {
        size_of::<Self>() + self.states.capacity() * size_of::<F::State>() + self.heap_bytes
    }
}

impl<F: Fold> GroupsAccumulator for Groups<F> {
    fn update_batch(
        &mut self,
        arrays: &[ArrayRef],
        groups: &[usize],
        filter: Option<&BooleanArray>,
        count: usize,
    ) -> Result<()> {
        self.states.resize_with(count, Default::default);
        self.add(arrays, groups.iter().copied(), filter)
    }

    fn merge_batch(&mut self, arrays: &[ArrayRef], groups: &[usize], count: usize) -> Result<()> {
        self.states.resize_with(count, Default::default);
        if self.fold.merge_columns(&mut self.states, arrays, groups) {
            return Ok(());
        }
        self.feed(arrays, groups.iter().copied(), None, F::merge)
    }

    fn evaluate(&mut self, emit_to: EmitTo) -> Result<ArrayRef> {
        let results = self.take(emit_to).into_iter().map(|state| self.fold.finish(&state, &self.setup));
        self.setup.named(array_of(&self.setup.types.result, results))
    }

    fn state(&mut self, emit_to: EmitTo) -> Result<Vec<ArrayRef>> {
        let states = self.take(emit_to);
        self.saved(states)
    }

    fn convert_to_state(&self, arrays: &[ArrayRef], filter: Option<&BooleanArray>) -> Result<Vec<ArrayRef>> {
        let mut alone = Self::new(self.fold, self.setup.clone(), arrays[0].len());
        alone.add(arrays, 0.., filter)?;
        self.saved(alone.states)
    }

    fn size(&self) -> usize {
        self.bytes()
    }
}

impl<F: Fold> Accumulator for Groups<F> {
    fn update_batch(&mut self, arrays: &[ArrayRef]) -> Result<()> {
        self.add(arrays, std::iter::repeat(0), None)
    }

    fn merge_batch(&mut self, arrays: &[ArrayRef]) -> Result<()> {
        self.feed(arrays, std::iter::repeat(0), None, F::merge)
    }

    fn evaluate(&mut self) -> Result<ScalarValue> {
        self.setup.scalar(self.fold.finish(&self.states[0], &self.setup))
    }

    fn state(&mut self) -> Result<Vec<ScalarValue>> {
        self.saved(self.states.clone())?.iter().map(|array| ScalarValue::try_from_array(array, 0)).collect()
    }

    fn size(&self) -> usize {
        self.bytes()
    }
}
