//! Joins two partitions that were partitioned alike. Either side of one key may be larger than memory.

use super::{Groups, Replay, Spool};
use crate::Result;
use crate::encoding::Data;
use crate::memory::Scratch;
use crate::records::OrRaise;
use serde::{Deserialize, Serialize};
use std::hash::Hash;

/// A value from one of two inputs.
#[derive(Serialize, Deserialize)]
pub enum Side<V, W> {
    /// From the first.
    Left(V),
    /// From the second.
    Right(W),
}

/// Groups both inputs together. Each key's values from the right come before those from the left.
pub fn cogroup<K: Data + Hash + Eq, V: Data, W: Data>(
    left: impl Iterator<Item = (K, V)>,
    right: impl Iterator<Item = (K, W)>,
    scratch: &Scratch,
) -> Result<Groups<K, Side<V, W>>> {
    let right = right.map(|(key, value)| (key, Side::Right(value)));
    Groups::new(right.chain(left.map(|(key, value)| (key, Side::Left(value)))), scratch)
}

/// A record of a full outer join.
pub type Joined<K, V, W> = (K, Option<V>, Option<W>);

/// The full outer join. The other joins drop the records that they do not want.
pub fn outer_join<K: Data + Hash + Eq + Clone, V: Data + Clone, W: Data + Clone>(
    mut groups: Groups<K, Side<V, W>>,
    scratch: &Scratch,
) -> impl Iterator<Item = Joined<K, V, W>> + use<K, V, W> {
    let mut rights = Spool::new(scratch);
    let mut current: Option<K> = None;
    let mut any_left = false;
    let mut pairing: Option<(Option<V>, Replay<W>)> = None;
    std::iter::from_fn(move || {
        loop {
            let Some(key) = &current else {
                (current, any_left) = (Some(groups.next_key()?), false);
                rights.clear();
                continue;
            };
            if let Some((left, position)) = &mut pairing {
                if let Some(right) = rights.next(position) {
                    return Some((key.clone(), left.clone(), Some(right)));
                }
                (pairing, any_left) = (None, true);
            }
            match groups.next_value(key) {
                Some(Side::Right(right)) => rights.push(right).or_raise(),
                Some(Side::Left(left)) if rights.is_empty() => return Some((key.clone(), Some(left), None)),
                Some(Side::Left(left)) => pairing = Some((Some(left), rights.replay())),
                None if !any_left && !rights.is_empty() => pairing = Some((None, rights.replay())),
                None => current = None,
            }
        }
    })
}

/// The pairs from the left whose key the right does not have.
pub fn unmatched<K: Data + Hash + Eq + Clone, V: Data>(
    mut groups: Groups<K, Side<V, ()>>,
) -> impl Iterator<Item = (K, V)> {
    let mut current: Option<K> = None;
    let mut matched = false;
    std::iter::from_fn(move || {
        loop {
            let Some(key) = &current else {
                (current, matched) = (Some(groups.next_key()?), false);
                continue;
            };
            match groups.next_value(key) {
                Some(Side::Left(value)) if !matched => return Some((key.clone(), value)),
                Some(_) => matched = true,
                None => current = None,
            }
        }
    })
}
