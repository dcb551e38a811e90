//! Joins as much of the left side as fits with all of the right, over and over.
//!
//! Each pass is an inner join. A bit for each row remembers who found a partner, and settles the other kinds at the end.

use std::sync::Arc;

use datafusion::arrow::array::{AsArray, BooleanArray, BooleanBufferBuilder, RecordBatch, new_null_array};
use datafusion::arrow::compute::{filter_record_batch, not};
use datafusion::arrow::datatypes::{SchemaRef, UInt64Type};
use datafusion::common::{JoinType, Result};
use datafusion::physical_plan::joins::utils::build_join_schema;
use futures::TryStreamExt;

use super::{Join, hold, numbered};
use crate::execution::adapter::{self, Output};
use crate::execution::memory::Claim;
use crate::execution::spool::Spool;

/// Which of one side's rows a join gives with no partner beside them.
#[derive(Clone, Copy)]
enum Alone {
    Matched,
    Unmatched,
    /// All, with a column that says whether they matched.
    Marked,
}

impl Alone {
    fn of_left(kind: JoinType) -> Option<Self> {
        match kind {
            JoinType::LeftSemi => Some(Self::Matched),
            JoinType::Left | JoinType::Full | JoinType::LeftAnti => Some(Self::Unmatched),
            JoinType::LeftMark => Some(Self::Marked),
            _ => None,
        }
    }

    /// Gives these rows of `batch` as the columns of `schema` from `first` on. The other columns are NULL.
    fn rows(self, batch: &RecordBatch, matched: BooleanArray, schema: &SchemaRef, first: usize) -> Result<RecordBatch> {
        let (_, mut own, count) = match self {
            Self::Matched => filter_record_batch(batch, &matched)?.into_parts(),
            Self::Unmatched => filter_record_batch(batch, &not(&matched)?)?.into_parts(),
            Self::Marked => batch.clone().into_parts(),
        };
        if let Self::Marked = self {
            own.push(Arc::new(matched));
        }
        let column = |index: usize| match index.checked_sub(first).and_then(|index| own.get(index)) {
            Some(column) => column.clone(),
            None => new_null_array(schema.field(index).data_type(), count),
        };
        adapter::batch(schema, (0..schema.fields().len()).map(column).collect(), count)
    }
}

impl Join {
    pub(super) async fn in_blocks(
        &self,
        left: &Spool,
        right: &Spool,
        claim: &Claim,
        output: &mut Output,
    ) -> Result<()> {
        let schema = Arc::new(build_join_schema(&left.schema, &right.schema, &self.kind).0);
        let gives_pairs = matches!(self.kind, JoinType::Inner | JoinType::Left | JoinType::Right | JoinType::Full);
        let left_width = left.schema.fields().len();
        let numbers = [left_width, left_width + 1 + right.schema.fields().len()];
        let values = (0..numbers[1]).filter(|column| gives_pairs && *column != numbers[0]);
        let columns: Vec<_> = numbers.into_iter().chain(values).collect();
        let mut matched = [left.rows, right.rows].map(|rows| {
            let mut bits = BooleanBufferBuilder::new(rows);
            bits.append_n(rows, false);
            bits
        });

        let (mut rest, mut is_last) = (numbered(left.stream()?), right.rows == 0);
        while !is_last {
            let block;
            (block, is_last) = hold(&mut rest, claim).await?;
            let mut pairs = self.in_memory(JoinType::Inner, block, numbered(right.stream()?), Some(columns.clone()))?;
            while let Some(batch) = pairs.try_next().await? {
                for (bits, rows) in matched.iter_mut().zip(batch.columns()) {
                    rows.as_primitive::<UInt64Type>().values().iter().for_each(|row| bits.set_bit(*row as usize, true));
                }
                if gives_pairs {
                    output.emit(adapter::batch(&schema, batch.columns()[2..].to_vec(), batch.num_rows())?).await;
                }
            }
        }
        claim.release();

        let sides = [(left, self.kind, 0), (right, self.kind.swap(), if gives_pairs { left_width } else { 0 })];
        for ((side, kind, first), mut bits) in sides.into_iter().zip(matched) {
            let Some(alone) = Alone::of_left(kind) else { continue };
            let (mut rows, bits, mut done) = (side.stream()?, bits.finish(), 0);
            while let Some(batch) = rows.try_next().await? {
                let matched = BooleanArray::from(bits.slice(done, batch.num_rows()));
                done += batch.num_rows();
                output.emit(alone.rows(&batch, matched, &schema, first)?).await;
            }
        }
        Ok(())
    }
}
