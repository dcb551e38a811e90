//! Sets of row keys, which sort as bytes.

use std::fmt::Write;
use std::ops::{Bound, RangeBounds};

use serde::{Deserialize, Serialize};

/// HBase stores a key's length in a signed 16-bit number.
pub(crate) const LONGEST_KEY: usize = i16::MAX as usize;

/// The keys from `start` up to, and without, `end`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct KeyRange {
    /// Empty for the first key of all.
    pub start: Vec<u8>,
    /// `None` if there is no end.
    pub end: Option<Vec<u8>>,
}

impl KeyRange {
    /// The keys within `bounds`.
    pub(crate) fn within<K: AsRef<[u8]>>(bounds: impl RangeBounds<K>) -> Self {
        let start = match bounds.start_bound() {
            Bound::Included(key) => key.as_ref().to_vec(),
            Bound::Excluded(key) => successor(key.as_ref()),
            Bound::Unbounded => Vec::new(),
        };
        let end = match bounds.end_bound() {
            Bound::Included(key) => Some(successor(key.as_ref())),
            Bound::Excluded(key) => Some(key.as_ref().to_vec()),
            Bound::Unbounded => None,
        };
        Self { start, end }
    }

    /// The keys that begin with `prefix`.
    pub(crate) fn prefixed(prefix: &[u8]) -> Self {
        let raised = |last: usize| [&prefix[..last], &[prefix[last] + 1]].concat();
        Self { start: prefix.to_vec(), end: prefix.iter().rposition(|&byte| byte != u8::MAX).map(raised) }
    }

    pub(crate) fn contains(&self, key: &[u8]) -> bool {
        *self.start <= *key && self.ends_after(key)
    }

    fn ends_after(&self, key: &[u8]) -> bool {
        self.end.as_deref().is_none_or(|end| key < end)
    }

    /// The keys that both have, if any.
    pub(crate) fn overlap(&self, other: &Self) -> Option<Self> {
        let start = (&self.start).max(&other.start);
        let end = [&self.end, &other.end].into_iter().flatten().min();
        end.is_none_or(|end| start < end).then(|| Self { start: start.clone(), end: end.cloned() })
    }
}

/// Ranges that are in order, and neither empty nor touching.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct KeySet(Vec<KeyRange>);

impl KeySet {
    pub(crate) fn all() -> Self {
        Self(vec![KeyRange::default()])
    }

    pub(crate) fn ranges(&self) -> &[KeyRange] {
        &self.0
    }

    /// The keys that both have.
    #[cfg(any(feature = "tables", test))]
    pub(crate) fn intersection(&self, other: &Self) -> Self {
        Self(other.0.iter().flat_map(|range| self.clipped(range).0).collect())
    }

    pub(crate) fn clipped(&self, to: &KeyRange) -> Self {
        let first = self.0.partition_point(|range| !range.ends_after(&to.start));
        Self(self.0[first..].iter().map_while(|range| range.overlap(to)).collect())
    }
}

/// The keys that are in any of the ranges.
impl FromIterator<KeyRange> for KeySet {
    fn from_iter<I: IntoIterator<Item = KeyRange>>(ranges: I) -> Self {
        let mut ranges: Vec<_> = ranges.into_iter().filter(|range| range.ends_after(&range.start)).collect();
        ranges.sort_unstable_by(|one, other| one.start.cmp(&other.start));
        ranges.dedup_by(|later, kept| {
            let touches = kept.end.as_ref().is_none_or(|end| later.start <= *end);
            if touches {
                kept.end = kept.end.take().zip(later.end.take()).map(|(one, other)| one.max(other));
            }
            touches
        });
        Self(ranges)
    }
}

/// The least key that is greater than `key`.
pub(crate) fn successor(key: &[u8]) -> Vec<u8> {
    [key, &[0]].concat()
}

/// `bytes` as HBase's shell shows them, with `\xFF` for what is not printable ASCII.
pub fn printable(bytes: &[u8]) -> String {
    bytes.iter().fold(String::new(), |mut text, &byte| {
        match byte {
            b' '..=b'~' if byte != b'\\' => text.push(byte.into()),
            _ => _ = write!(text, "\\x{byte:02X}"),
        }
        text
    })
}

/// The start of a key, for a message.
pub(crate) fn abridged(key: &[u8]) -> String {
    key.get(..100).map_or_else(|| printable(key), |start| printable(start) + "...")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cell::tests::seeded;
    use proptest::prelude::*;

    fn any_key() -> impl Strategy<Value = Vec<u8>> {
        proptest::collection::vec(proptest::sample::select(&[0, 1, 0xff][..]), 0..3)
    }

    type Bounds = (Bound<Vec<u8>>, Bound<Vec<u8>>);

    fn any_bounds() -> impl Strategy<Value = Vec<Bounds>> {
        let bound = || {
            let (included, excluded) = (any_key().prop_map(Bound::Included), any_key().prop_map(Bound::Excluded));
            prop_oneof![4 => included, 4 => excluded, 1 => Just(Bound::Unbounded)]
        };
        proptest::collection::vec((bound(), bound()), 0..4)
    }

    proptest! {
        #![proptest_config(seeded(2000))]

        #[test]
        fn a_key_is_in_one_range_exactly_when_both_sets_want_it(one in any_bounds(), other in any_bounds(), key in any_key()) {
            let set = |bounds: &[(Bound<Vec<u8>>, _)]| bounds.iter().cloned().map(KeyRange::within::<Vec<u8>>).collect::<KeySet>();
            let is_wanted = [&one, &other].iter().all(|bounds| bounds.iter().any(|bounds| bounds.contains(&key)));
            let both = set(&one).intersection(&set(&other));
            prop_assert_eq!(both.ranges().iter().filter(|range| range.contains(&key)).count(), usize::from(is_wanted));
        }

        #[test]
        fn a_prefix_has_the_keys_that_begin_with_it(prefix in any_key(), key in any_key()) {
            prop_assert_eq!(KeyRange::prefixed(&prefix).contains(&key), key.starts_with(&prefix));
        }
    }
}
