//! Divides both sides of a join by the hash of their keys.

use datafusion::arrow::array::UInt32Array;
use datafusion::arrow::compute::take_record_batch;
use datafusion::common::Result;
use datafusion::common::hash_utils::{QualityRandomState, create_hashes};
use datafusion::physical_expr::PhysicalExprRef;
use datafusion::physical_expr_common::utils::evaluate_expressions_to_arrays;
use futures::TryStreamExt;

use super::{Join, cost};
use crate::execution::adapter::{Output, Rows, forward};
use crate::execution::memory::Claim;
use crate::execution::spool::{Spool, SpoolWriter};

const BUCKETS: usize = 16;
/// A bucket's rows are written once there are this many bytes of them.
const MOST_HELD_BYTES: usize = 256 << 10;

/// The rows of both sides whose keys hash alike.
struct Bucket {
    left: Spool,
    right: Spool,
    /// How many hashes have agreed so far.
    depth: u64,
    /// False if the last hash left nearly all of the left rows together, which shows that they share a key.
    may_divide: bool,
}

impl Join {
    pub(super) async fn in_buckets(&self, left: Rows, right: Rows, claim: &Claim, output: &mut Output) -> Result<()> {
        let mut pending = self.divide(left, right, 1, claim).await?;
        while let Some(Bucket { left, right, depth, may_divide }) = pending.pop() {
            if claim.covers(cost(left.bytes, left.rows)) {
                forward(self.in_memory(self.kind, left.stream()?, right.stream()?, None)?, output).await?;
            } else if may_divide {
                pending.extend(self.divide(left.stream()?, right.stream()?, depth + 1, claim).await?);
            } else {
                self.in_blocks(&left, &right, claim, output).await?;
            }
        }
        Ok(())
    }

    async fn divide(&self, left: Rows, right: Rows, depth: u64, claim: &Claim) -> Result<Vec<Bucket>> {
        let (left_keys, right_keys): (Vec<_>, Vec<_>) = self.keys.iter().cloned().unzip();
        let held_bytes = MOST_HELD_BYTES.min(claim.allowance() / BUCKETS);
        claim.covers(held_bytes * BUCKETS);
        let left = self.scatter(left, &left_keys, depth, held_bytes).await?;
        let right = self.scatter(right, &right_keys, depth, held_bytes).await?;
        let total: usize = left.iter().map(|spool| spool.rows).sum();
        let bucket =
            |(left, right): (Spool, Spool)| Bucket { may_divide: left.rows < total / 4 * 3, left, right, depth };
        Ok(left.into_iter().zip(right).filter(|(left, right)| left.rows + right.rows > 0).map(bucket).collect())
    }

    async fn scatter(
        &self,
        mut rows: Rows,
        keys: &[PhysicalExprRef],
        seed: u64,
        held_bytes: usize,
    ) -> Result<Vec<Spool>> {
        let mut spools: Vec<_> = (0..BUCKETS).map(|_| SpoolWriter::new(rows.schema(), &self.workspace)).collect();
        // The shuffle and the hash table each have a seed of their own.
        let hasher = QualityRandomState::with_seed(seed);
        while let Some(batch) = rows.try_next().await? {
            let (mut hashes, mut members) = (vec![0; batch.num_rows()], vec![Vec::new(); BUCKETS]);
            create_hashes(evaluate_expressions_to_arrays(keys, &batch)?, &hasher, &mut hashes)?;
            for (hash, row) in hashes.into_iter().zip(0u32..) {
                members[(hash >> 32) as usize % BUCKETS].push(row);
            }
            for (spool, members) in spools.iter_mut().zip(members) {
                spool.push(take_record_batch(&batch, &UInt32Array::from(members))?, |bytes| bytes < held_bytes)?;
            }
        }
        spools.into_iter().map(|mut spool| spool.spill().and_then(|()| spool.finish())).collect()
    }
}
