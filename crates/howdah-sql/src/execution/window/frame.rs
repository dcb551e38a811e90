//! The frames of a spooled partition's rows. Both edges only move forward, so each needs one pass.

use std::ops::Range;

use datafusion::arrow::array::{Array, ArrayRef};
use datafusion::arrow::compute::{SortOptions, filter_record_batch, is_not_null};
use datafusion::common::utils::{compare_rows, get_row_at_idx};
use datafusion::common::{Result, ScalarValue, internal_err};
use datafusion::logical_expr::{WindowFrame, WindowFrameBound, WindowFrameUnits};
use datafusion::physical_expr::{PhysicalExprRef, PhysicalSortExpr};
use datafusion::physical_expr_common::utils::evaluate_expressions_to_arrays;

use crate::execution::spool::{Batches, Spool};

/// Moves forward over the values of some expressions.
pub(super) struct Cursor {
    batches: Batches,
    expressions: Vec<PhysicalExprRef>,
    /// The values of the rows in `loaded`.
    columns: Vec<ArrayRef>,
    loaded: Range<usize>,
    /// Where `advance` stopped.
    position: usize,
}

impl Cursor {
    pub(super) fn new(partition: &Spool, expressions: Vec<PhysicalExprRef>) -> Result<Self> {
        Ok(Self { batches: partition.batches()?, expressions, columns: Vec::new(), loaded: 0..0, position: 0 })
    }

    /// A cursor that neither sees nor counts the rows where `value` is NULL.
    pub(super) fn without_nulls(partition: &Spool, value: PhysicalExprRef) -> Result<Self> {
        let cursor = Self::new(partition, vec![value.clone()])?;
        let batches = Box::new(cursor.batches.map(move |batch| {
            let batch = batch?;
            Ok(filter_record_batch(&batch, &is_not_null(&value.evaluate(&batch)?.into_array(batch.num_rows())?)?)?)
        }));
        Ok(Self { batches, ..cursor })
    }

    /// The position of `row` in `columns`.
    fn load(&mut self, row: usize) -> Result<usize> {
        while row >= self.loaded.end {
            let Some(batch) = self.batches.next().transpose()? else {
                return internal_err!("a window's frame ends after its partition");
            };
            self.columns = evaluate_expressions_to_arrays(&self.expressions, &batch)?;
            self.loaded = self.loaded.end..self.loaded.end + batch.num_rows();
        }
        Ok(row - self.loaded.start)
    }

    pub(super) fn values(&mut self, row: usize) -> Result<Vec<ScalarValue>> {
        let index = self.load(row)?;
        get_row_at_idx(&self.columns, index)
    }

    /// Shows `visit` the rows before `end` that it has not yet seen.
    pub(super) fn advance(&mut self, end: usize, mut visit: impl FnMut(&[ArrayRef]) -> Result<()>) -> Result<()> {
        while self.position < end {
            let first = self.load(self.position)?;
            let count = end.min(self.loaded.end) - self.position;
            visit(&self.columns.iter().map(|column| column.slice(first, count)).collect::<Vec<_>>())?;
            self.position += count;
        }
        Ok(())
    }
}

/// Gives the frames of rows, which must be asked for in order.
pub(super) struct Frames {
    start: Edge,
    end: Edge,
    rows: usize,
    /// The current row's sort keys, if an edge needs them.
    keys: Option<Cursor>,
    order: Vec<SortOptions>,
}

enum Edge {
    Fixed(usize),
    /// This many rows after the current one.
    Offset(i128),
    /// The first row whose keys have reached the current row's, once those are moved by the bound.
    Key {
        bound: WindowFrameBound,
        is_end: bool,
        keys: Cursor,
        position: usize,
    },
}

impl Frames {
    /// `frame` must be of rows or of a range.
    pub(super) fn new(partition: &Spool, frame: &WindowFrame, order: &[PhysicalSortExpr]) -> Result<Self> {
        let keys = || Cursor::new(partition, order.iter().map(|key| key.expr.clone()).collect());
        let edge = |bound: &WindowFrameBound, is_end: bool| -> Result<Edge> {
            let offset = |rows: i128| Ok(Edge::Offset(rows + i128::from(is_end)));
            match bound {
                _ if bound.is_unbounded() => Ok(Edge::Fixed(if is_end { partition.rows } else { 0 })),
                _ if frame.units == WindowFrameUnits::Range => {
                    Ok(Edge::Key { bound: bound.clone(), is_end, keys: keys()?, position: 0 })
                }
                WindowFrameBound::Preceding(rows) => offset(-i128::from(u64::try_from(rows.clone())?)),
                WindowFrameBound::CurrentRow => offset(0),
                WindowFrameBound::Following(rows) => offset(u64::try_from(rows.clone())?.into()),
            }
        };
        let (start, end) = (edge(&frame.start_bound, false)?, edge(&frame.end_bound, true)?);
        let keys = [&start, &end].iter().any(|edge| matches!(edge, Edge::Key { .. })).then(keys).transpose()?;
        Ok(Self { start, end, rows: partition.rows, keys, order: order.iter().map(|key| key.options).collect() })
    }

    pub(super) fn are_all_alike(&self) -> bool {
        matches!((&self.start, &self.end), (Edge::Fixed(_), Edge::Fixed(_)))
    }

    pub(super) fn of(&mut self, row: usize) -> Result<Range<usize>> {
        let own = self.keys.as_mut().map(|keys| keys.values(row)).transpose()?.unwrap_or_default();
        let start = self.start.of(row, &own, &self.order, self.rows)?;
        Ok(start..self.end.of(row, &own, &self.order, self.rows)?.max(start))
    }
}

impl Edge {
    fn of(&mut self, row: usize, own: &[ScalarValue], order: &[SortOptions], rows: usize) -> Result<usize> {
        match self {
            Self::Fixed(position) => Ok(*position),
            Self::Offset(offset) => Ok((row as i128 + *offset).clamp(0, rows as i128) as usize),
            Self::Key { bound, is_end, keys, position } => {
                let target = moved(own, bound, order);
                while *position < rows {
                    let found = keys.values(*position)?;
                    let is_before = match &target {
                        Some(target) => {
                            let side = compare_rows(&found, target, order)?;
                            side.is_lt() || (*is_end && side.is_eq())
                        }
                        // The bound lies past all values of the type, but not past NULL.
                        None if found[0].is_null() => order[0].nulls_first,
                        None => matches!(bound, WindowFrameBound::Following(_)),
                    };
                    if !is_before {
                        break;
                    }
                    *position += 1;
                }
                Ok(*position)
            }
        }
    }
}

/// The keys at `bound` from a row with the keys `own`, unless they overflow.
fn moved(own: &[ScalarValue], bound: &WindowFrameBound, order: &[SortOptions]) -> Option<Vec<ScalarValue>> {
    let (distance, is_ahead) = match bound {
        WindowFrameBound::Preceding(distance) if !own[0].is_null() => (distance, false),
        WindowFrameBound::Following(distance) if !own[0].is_null() => (distance, true),
        _ => return Some(own.to_vec()),
    };
    let key = if is_ahead == order[0].descending { own[0].sub_checked(distance) } else { own[0].add_checked(distance) };
    Some(vec![key.ok()?])
}
