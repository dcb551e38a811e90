//! The values of a window function over a spooled partition, a batch at a time.

use std::ops::Range;
use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, Float64Array, RecordBatch};
use datafusion::arrow::compute::{cast, concat_batches};
use datafusion::arrow::datatypes::DataType;
use datafusion::common::{Result, ScalarValue};
use datafusion::logical_expr::{Accumulator, WindowFrame, WindowFrameBound, WindowFrameUnits};
use datafusion::physical_expr::PhysicalExprRef;
use datafusion::physical_expr::aggregate::AggregateFunctionExpr;
use datafusion::physical_expr::expressions::Literal;
use datafusion::physical_expr::window::{PlainAggregateWindowExpr, SlidingAggregateWindowExpr, StandardWindowExpr};
use datafusion::physical_plan::WindowExpr;
use datafusion::physical_plan::windows::WindowUDFExpr;

use super::Portable;
use super::frame::{Cursor, Frames};
use crate::execution::spool::Spool;

/// Takes each batch of the partition in turn, with the number of rows before it.
pub(super) type Evaluator = Box<dyn FnMut(&RecordBatch, usize) -> Result<ArrayRef> + Send>;

pub(super) fn over(partition: &Spool, function: &Arc<dyn WindowExpr>) -> Result<Evaluator> {
    if function.get_window_frame().units != WindowFrameUnits::Groups {
        let call = Call { partition, function: &**function, data_type: function.field()?.data_type().clone() };
        let kind = function.as_any();
        if let Some(plain) = kind.downcast_ref::<PlainAggregateWindowExpr>() {
            return call.aggregate(plain.get_aggregate_expr(), plain.get_aggregate_expr().create_accumulator()?);
        }
        if let Some(sliding) = kind.downcast_ref::<SlidingAggregateWindowExpr>() {
            let aggregate = sliding.get_aggregate_expr();
            return call.aggregate(aggregate, aggregate.create_sliding_accumulator()?);
        }
        if let Some(standard) = kind.downcast_ref::<StandardWindowExpr>()
            && let Some(evaluator) = call.standard(standard)?
        {
            return Ok(evaluator);
        }
    }
    // What Spark does not have is evaluated in memory.
    let rows = concat_batches(&partition.schema, &partition.batches()?.collect::<Result<Vec<_>>>()?)?;
    let values = function.evaluate(&rows)?;
    Ok(Box::new(move |batch, first| Ok(values.slice(first, batch.num_rows()))))
}

fn named_call(function: &StandardWindowExpr) -> Option<&WindowUDFExpr> {
    function.get_standard_func_expr().as_any().downcast_ref()
}

pub(super) fn ignores_nulls(function: &StandardWindowExpr) -> bool {
    let portable = named_call(function).and_then(|call| call.fun().inner().downcast_ref::<Portable>());
    portable.is_some_and(|portable| portable.ignores_nulls)
}

fn whole_number(argument: &PhysicalExprRef) -> Option<i64> {
    argument.downcast_ref::<Literal>()?.value().cast_to(&DataType::Int64).and_then(i64::try_from).ok()
}

struct Call<'a> {
    partition: &'a Spool,
    function: &'a dyn WindowExpr,
    data_type: DataType,
}

impl Call<'_> {
    fn frames(&self, frame: &WindowFrame) -> Result<Frames> {
        Frames::new(self.partition, frame, self.function.order_by())
    }

    fn aggregate(&self, call: &AggregateFunctionExpr, mut accumulator: Box<dyn Accumulator>) -> Result<Evaluator> {
        let mut frames = self.frames(self.function.get_window_frame())?;
        let cursor = || Cursor::new(self.partition, call.expressions());
        let (mut entering, mut leaving, of_no_rows) = (cursor()?, cursor()?, call.default_value(&self.data_type)?);
        let (are_all_alike, mut last) = (frames.are_all_alike(), (0..0, of_no_rows.clone()));
        let mut value_of = move |row| -> Result<ScalarValue> {
            let frame = frames.of(row)?;
            if frame != last.0 {
                entering.advance(frame.end, |values| accumulator.update_batch(values))?;
                leaving.advance(frame.start, |values| accumulator.retract_batch(values))?;
                let value = if frame.is_empty() { of_no_rows.clone() } else { accumulator.evaluate()? };
                last = (frame, value);
            }
            Ok(last.1.clone())
        };
        Ok(Box::new(move |batch, first| {
            if are_all_alike {
                return value_of(first)?.to_array_of_size(batch.num_rows());
            }
            let values = (first..first + batch.num_rows()).map(&mut value_of);
            ScalarValue::iter_to_array(values.collect::<Result<Vec<_>>>()?)
        }))
    }

    fn standard(&self, function: &StandardWindowExpr) -> Result<Option<Evaluator>> {
        let Some(call) = named_call(function) else { return Ok(None) };
        let (name, arguments, rows) = (call.fun().name(), call.args(), self.partition.rows);
        let (frame, skips_nulls) = (&**self.function.get_window_frame(), ignores_nulls(function));
        let number = |index: usize| arguments.get(index).map_or(Some(1), whole_number);
        let (mut last_start, mut dense_rank) = (None, 0);
        match (name, number(0), number(1)) {
            ("row_number", ..) => self.rank(false, |row, _| (row + 1) as f64),
            ("rank", ..) => self.rank(true, |_, peers| (peers.start + 1) as f64),
            ("dense_rank", ..) => self.rank(true, move |_, peers| {
                dense_rank += usize::from(last_start.replace(peers.start) != Some(peers.start));
                dense_rank as f64
            }),
            ("percent_rank", ..) => self.rank(true, move |_, peers| peers.start as f64 / (rows - 1).max(1) as f64),
            ("cume_dist", ..) => self.rank(true, move |_, peers| peers.end as f64 / rows as f64),
            ("ntile", Some(tiles @ 1..), _) => self.rank(false, move |row, _| tile(row, rows, tiles as usize) as f64),
            ("first_value" | "first", ..) => self.pick(&arguments[0], frame, 1, skips_nulls, None),
            ("last_value" | "last", ..) => self.pick(&arguments[0], frame, -1, skips_nulls, None),
            ("nth_value", _, Some(place)) => self.pick(&arguments[0], frame, place, skips_nulls, None),
            ("lag" | "lead", _, Some(offset)) => {
                let offset = if name == "lag" { offset.saturating_neg() } else { offset };
                let (all, one) = (ScalarValue::UInt64(None), ScalarValue::UInt64(Some(1)));
                let (start, end, place) = match offset {
                    ..0 => (WindowFrameBound::Preceding(all), WindowFrameBound::Preceding(one), offset),
                    0 => (WindowFrameBound::CurrentRow, WindowFrameBound::CurrentRow, 1),
                    1.. => (WindowFrameBound::Following(one), WindowFrameBound::Following(all), offset),
                };
                let frame = WindowFrame::new_bounds(WindowFrameUnits::Rows, start, end);
                self.pick(&arguments[0], &frame, place, skips_nulls && offset != 0, arguments.get(2).cloned())
            }
            _ => return Ok(None),
        }
        .map(Some)
    }

    /// A function of a row's position and of those of its peers. A double holds any count of rows exactly.
    fn rank(
        &self,
        needs_peers: bool,
        mut rank: impl FnMut(usize, Range<usize>) -> f64 + Send + 'static,
    ) -> Result<Evaluator> {
        let units = if needs_peers { WindowFrameUnits::Range } else { WindowFrameUnits::Rows };
        let peers = WindowFrame::new_bounds(units, WindowFrameBound::CurrentRow, WindowFrameBound::CurrentRow);
        let (mut peers, data_type) = (self.frames(&peers)?, self.data_type.clone());
        Ok(Box::new(move |batch, first| {
            let ranks = (first..first + batch.num_rows()).map(|row| Ok(rank(row, peers.of(row)?)));
            Ok(cast(&Float64Array::from(ranks.collect::<Result<Vec<_>>>()?), &data_type)?)
        }))
    }

    /// The value at a `place` in the frame, counting from 1 at its start or from -1 at its end.
    fn pick(
        &self,
        value: &PhysicalExprRef,
        frame: &WindowFrame,
        place: i64,
        skips_nulls: bool,
        default: Option<PhysicalExprRef>,
    ) -> Result<Evaluator> {
        let (mut frames, data_type) = (self.frames(frame)?, self.data_type.clone());
        let cursor = || Cursor::new(self.partition, vec![value.clone()]);
        let mut values = if skips_nulls { Cursor::without_nulls(self.partition, value.clone())? } else { cursor()? };
        // For each edge, how many of the values before it are not NULL.
        let mut counts = if skips_nulls { vec![(cursor()?, 0), (cursor()?, 0)] } else { Vec::new() };
        Ok(Box::new(move |batch, first| {
            let defaults = default.as_ref().map(|default| default.evaluate(batch)?.into_array(batch.num_rows()));
            let (defaults, mut picked) = (defaults.transpose()?, Vec::new());
            for index in 0..batch.num_rows() {
                let frame = frames.of(first + index)?;
                let mut edges = [frame.start, frame.end];
                for (edge, (cursor, count)) in edges.iter_mut().zip(&mut counts) {
                    cursor.advance(*edge, |passed| {
                        *count += passed[0].len() - passed[0].logical_null_count();
                        Ok(())
                    })?;
                    *edge = *count;
                }
                let (mut candidates, skipped) = (edges[0]..edges[1], (place.unsigned_abs() as usize).wrapping_sub(1));
                let found = if place < 0 { candidates.nth_back(skipped) } else { candidates.nth(skipped) };
                let value = match (found, &defaults) {
                    (Some(row), _) => values.values(row)?.swap_remove(0),
                    (None, Some(defaults)) => ScalarValue::try_from_array(defaults, index)?,
                    (None, None) => ScalarValue::try_from(&data_type)?,
                };
                picked.push(if value.data_type() == data_type { value } else { value.cast_to(&data_type)? });
            }
            ScalarValue::iter_to_array(picked)
        }))
    }
}

/// The first tiles each take one of the rows that are left over.
fn tile(row: usize, rows: usize, tiles: usize) -> usize {
    let (size, larger_tiles) = (rows / tiles, rows % tiles);
    match row.checked_sub(larger_tiles * (size + 1)) {
        None => row / (size + 1) + 1,
        Some(rest) => larger_tiles + rest / size + 1,
    }
}
