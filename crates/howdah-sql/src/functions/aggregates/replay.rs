//! Keeps rows, and folds them only when a result is wanted: for `DISTINCT`, and for frames that slide.

use std::collections::{BTreeSet, VecDeque};
use std::fmt::{self, Debug};

use datafusion::arrow::array::ArrayRef;
use datafusion::arrow::datatypes::{DataType, Field};
use datafusion::common::{Result, ScalarValue, internal_err};
use datafusion::logical_expr::Accumulator;

use super::fold::{Fold, Setup};
use crate::dialect::list_of;
use crate::functions::column::Column;
use crate::functions::fault::Outcome;
use crate::functions::signature::Types;
use crate::functions::value::Value;

fn replayed<'a, F: Fold>(
    fold: F,
    mut rows: impl Iterator<Item = &'a Value<'static>>,
    setup: &Setup,
) -> Outcome<Value<'static>> {
    let mut state = F::State::default();
    rows.try_for_each(|row| fold.add(&mut state, row.list(), setup))?;
    fold.finish(&state, setup)
}

/// The type of rows that are kept as lists of values.
pub(super) fn rows_type(setup: &Setup) -> DataType {
    let field = |(index, argument): (usize, &DataType)| Field::new(index.to_string(), argument.clone(), true);
    list_of(DataType::Struct(setup.types.arguments.iter().enumerate().map(field).collect()))
}

#[derive(Clone, Copy)]
pub(super) struct Distinct<F>(pub(super) F);

impl<F: Fold> Fold for Distinct<F> {
    /// The rows, and their bytes.
    type State = (BTreeSet<Value<'static>>, usize);
    const KEEPS_ROWS: bool = true;

    fn correct_types(self, types: &mut Types) {
        self.0.correct_types(types);
    }

    fn add(self, (rows, bytes): &mut Self::State, row: &[Value], _: &Setup) -> Outcome<()> {
        let row = Value::from_iter(
            row.iter().map(|value| if let Value::Float(x) = value { (x + 0.0).into() } else { value.owned() }),
        );
        let size = row.total_bytes();
        *bytes += if rows.insert(row) { size } else { 0 };
        Ok(())
    }

    fn saved_types(self, setup: &Setup) -> Vec<DataType> {
        vec![rows_type(setup)]
    }

    fn save(self, state: Self::State, saved: &mut Vec<Value<'static>>, _: &Setup) {
        saved.push(state.0.into_iter().collect());
    }

    fn merge(self, state: &mut Self::State, saved: &[Value], setup: &Setup) -> Outcome<()> {
        saved[0].list().iter().try_for_each(|row| self.add(state, row.list(), setup))
    }

    fn finish(self, state: &Self::State, setup: &Setup) -> Outcome<Value<'static>> {
        replayed(self.0, state.0.iter(), setup)
    }

    fn heap_bytes(state: &Self::State) -> usize {
        state.1
    }
}

/// A frame of up to this many rows is folded afresh for each row, as Spark does it, so doubles round as they do there.
const MOST_REPLAYED: usize = 100;

/// No row is taken out of a state, since that would not undo a NaN or a rounding. A long frame is instead the merger
/// of two states: one of its older rows, of which there is one ready for each start, and one of its newer rows.
pub(super) struct Sliding<F: Fold> {
    fold: F,
    setup: Setup,
    rows: VecDeque<Value<'static>>,
    /// The state of the last of the older rows, of the last two, and so on.
    older: Vec<F::State>,
    /// The state of the rows after those, and how many are in it.
    newer: (F::State, usize),
}

impl<F: Fold> Sliding<F> {
    pub(super) fn new(fold: F, setup: Setup) -> Self {
        Self { fold, setup, rows: VecDeque::new(), older: Vec::new(), newer: Default::default() }
    }

    fn merged(&self, mut first: F::State, second: F::State) -> Outcome<F::State> {
        let mut saved = Vec::new();
        self.fold.save(second, &mut saved, &self.setup);
        self.fold.merge(&mut first, &saved, &self.setup)?;
        Ok(first)
    }

    fn result(&mut self) -> Outcome<Value<'static>> {
        if F::KEEPS_ROWS || self.rows.len() <= MOST_REPLAYED {
            return replayed(self.fold, self.rows.iter(), &self.setup);
        }
        if self.older.is_empty() {
            self.newer = Default::default();
            for row in self.rows.iter().rev() {
                let mut state = F::State::default();
                self.fold.add(&mut state, row.list(), &self.setup)?;
                self.older.push(self.merged(state, self.older.last().cloned().unwrap_or_default())?);
            }
        }
        for row in self.rows.range(self.older.len() + self.newer.1..) {
            self.fold.add(&mut self.newer.0, row.list(), &self.setup)?;
            self.newer.1 += 1;
        }
        let all = self.merged(self.older.last().cloned().unwrap_or_default(), self.newer.0.clone())?;
        self.fold.finish(&all, &self.setup)
    }
}

impl<F: Fold> Debug for Sliding<F> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.setup.fmt(formatter)
    }
}

impl<F: Fold> Accumulator for Sliding<F> {
    fn update_batch(&mut self, arrays: &[ArrayRef]) -> Result<()> {
        let columns = self.setup.named(Column::all(&arrays[..self.setup.types.arguments.len()]))?;
        self.rows.extend(
            (0..arrays[0].len()).map(|row| Value::from_iter(columns.iter().map(|column| column.get(row).owned()))),
        );
        Ok(())
    }

    fn retract_batch(&mut self, arrays: &[ArrayRef]) -> Result<()> {
        self.rows.drain(..arrays[0].len().min(self.rows.len()));
        self.older.truncate(self.older.len().saturating_sub(arrays[0].len()));
        Ok(())
    }

    fn supports_retract_batch(&self) -> bool {
        true
    }

    fn evaluate(&mut self) -> Result<ScalarValue> {
        let result = self.result();
        self.setup.scalar(result)
    }

    fn size(&self) -> usize {
        self.rows.len() * self.rows.front().map_or(0, Value::total_bytes)
            + self.older.capacity() * size_of::<F::State>()
    }

    fn state(&mut self) -> Result<Vec<ScalarValue>> {
        internal_err!("a window's frame is not saved")
    }

    fn merge_batch(&mut self, _: &[ArrayRef]) -> Result<()> {
        internal_err!("a window's frame is not merged")
    }
}
