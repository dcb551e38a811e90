//! A stable external sort.

use super::by_bytes::{self, key_bytes};
use super::runs::{Runs, holding};
use crate::Result;
use crate::encoding::Data;
use crate::footprint::heap_size;
use crate::memory::Scratch;
use crate::records::Records;
use itertools::Either;
use std::cmp::Ordering;

/// Sorts pairs by key. Pairs with equal keys keep their order.
pub fn sort_by_key<K: Data + Ord, V: Data>(
    pairs: Records<(K, V)>,
    ascending: bool,
    scratch: &Scratch,
) -> Result<Records<(K, V)>> {
    let (mut buffer, mut bytes) = (Vec::new(), 0);
    let (mut reservation, mut runs) = (scratch.reserve(), Runs::new(scratch));
    for pair in pairs {
        // The second share is for the buffer's growth, and then for the sort's own working space.
        bytes += 2 * size_of::<(K, V)>() + heap_size(&pair);
        buffer.push(pair);
        if !reservation.covers(bytes) || buffer.len() == by_bytes::MOST_PAIRS {
            runs.spill(sorted(std::mem::take(&mut buffer), ascending))?;
            bytes = 0;
        }
    }
    if runs.is_empty() {
        return Ok(Records::new(holding(reservation, sorted(buffer, ascending))));
    }
    runs.spill(sorted(buffer, ascending))?;
    Ok(Records::new(runs.merge(by_key(ascending))?))
}

fn by_key<K: Ord, V>(ascending: bool) -> impl Fn(&(K, V), &(K, V)) -> Ordering + Copy {
    move |a, b| if ascending { a.0.cmp(&b.0) } else { b.0.cmp(&a.0) }
}

fn sorted<K: Data + Ord, V: Data>(mut pairs: Vec<(K, V)>, ascending: bool) -> impl Iterator<Item = (K, V)> {
    if pairs.first().is_some_and(|pair| key_bytes(&pair.0).is_some()) {
        return Either::Left(by_bytes::sorted(pairs, ascending));
    }
    pairs.sort_by(by_key(ascending));
    Either::Right(pairs.into_iter())
}
