//! Sorts pairs whose keys are text or bytes.
//!
//! Comparing two such keys costs two cache misses. So a few bytes of each key are copied into a number, the numbers
//! are sorted, and only keys that tie are read again.

use super::prefetch;
use std::any::Any;
use std::ops::Range;

pub(super) const MOST_PAIRS: usize = u32::MAX as usize;
const DIGIT_BYTES: usize = 11;
/// Keys that agree for this long are compared whole, so that long equal keys are not read once for each digit.
const DEEPEST: usize = 8 * DIGIT_BYTES;
const LOOKAHEAD: usize = 16;
const CACHE_LINE: usize = 64;

/// The bytes of a text or byte key, which sorts as they do.
#[inline]
pub fn key_bytes<K: 'static>(key: &K) -> Option<&[u8]> {
    let key: &dyn Any = key;
    (key.downcast_ref::<String>().map(String::as_bytes))
        .or_else(|| key.downcast_ref::<Vec<u8>>().map(Vec::as_slice))
        .or_else(|| key.downcast_ref::<bytes::Bytes>().map(|bytes| &bytes[..]))
}

/// The start of a key, padded with zeros. It never falls as keys rise.
#[inline]
pub fn first_bytes<const N: usize>(key: &[u8]) -> [u8; N] {
    key.first_chunk().copied().unwrap_or_else(|| std::array::from_fn(|index| key.get(index).copied().unwrap_or(0)))
}

/// From the top: a digit of a key padded with zeros, a byte for the digit's length, and the index of the pair.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Tag(u128);

impl Tag {
    #[inline]
    fn new(rest_of_key: &[u8], ascending: bool, index: usize) -> Self {
        let digit = u128::from_be_bytes(first_bytes(rest_of_key)) >> 40;
        let order = digit << 8 | rest_of_key.len().min(DIGIT_BYTES) as u128;
        Self((if ascending { order } else { !order }) << 32 | index as u128)
    }

    #[inline]
    fn index(self) -> usize {
        self.0 as u32 as usize
    }

    #[inline]
    fn key_may_go_on(self, ascending: bool) -> bool {
        let length = (self.0 >> 32) as u8;
        usize::from(if ascending { length } else { !length }) == DIGIT_BYTES
    }

    #[inline]
    fn ties_with(&self, other: &Self) -> bool {
        self.0 >> 32 == other.0 >> 32
    }
}

struct Pairs<K, V>(Vec<Option<(K, V)>>);

impl<K: 'static, V> Pairs<K, V> {
    #[inline]
    fn key(&self, index: usize) -> &[u8] {
        self.0[index].as_ref().and_then(|pair| key_bytes(&pair.0)).unwrap_or_default()
    }

    /// Starts to load pairs that are about to be read, and the keys of those that should be here by now.
    #[inline]
    fn look_ahead(&self, depth: usize, upcoming: impl Fn(usize) -> Option<Tag>) {
        if let Some(tag) = upcoming(2 * LOOKAHEAD) {
            prefetch(&self.0[tag.index()]);
        }
        if let Some(tag) = upcoming(LOOKAHEAD) {
            let key = self.key(tag.index()).as_ptr().wrapping_add(depth);
            prefetch(key);
            prefetch(key.wrapping_add(CACHE_LINE));
        }
    }

    fn order(&self, ascending: bool) -> Vec<Tag> {
        let mut tags: Vec<_> = (0..self.0.len()).map(|index| Tag::new(self.key(index), ascending, index)).collect();
        let mut ties = sort_each(std::iter::once(0..tags.len()), &mut tags, ascending);
        for depth in (DIGIT_BYTES..DEEPEST).step_by(DIGIT_BYTES) {
            let places: Vec<u32> = ties.iter().cloned().flatten().map(|place| place as u32).collect();
            let mut done = 0;
            ties.retain(|tie| {
                let (first, mut are_equal) = (self.key(tags[tie.start].index()), true);
                for place in tie.clone() {
                    self.look_ahead(depth, |ahead| places.get(done + ahead).map(|place| tags[*place as usize]));
                    let index = tags[place].index();
                    let rest = &self.key(index)[depth..];
                    are_equal = are_equal && (place == tie.start || *rest == first[depth..]);
                    (tags[place], done) = (Tag::new(rest, ascending, index), done + 1);
                }
                // Equal keys are in their order already, and need not be read again for each further digit.
                !are_equal
            });
            ties = sort_each(ties, &mut tags, ascending);
        }
        let rest = |tag: &Tag| &self.key(tag.index())[DEEPEST..];
        for tie in ties {
            tags[tie].sort_by(|a, b| if ascending { rest(a).cmp(rest(b)) } else { rest(b).cmp(rest(a)) });
        }
        tags
    }
}

/// Sorts each of `ranges`, and returns the ranges within them that the next digit must decide.
fn sort_each(ranges: impl IntoIterator<Item = Range<usize>>, tags: &mut [Tag], ascending: bool) -> Vec<Range<usize>> {
    let mut ties = Vec::new();
    for range in ranges {
        let mut start = range.start;
        tags[range.clone()].sort_unstable();
        for tie in tags[range].chunk_by(Tag::ties_with) {
            if tie.len() > 1 && tie[0].key_may_go_on(ascending) {
                ties.push(start..start + tie.len());
            }
            start += tie.len();
        }
    }
    ties
}

/// The pairs by key. Those with equal keys keep their order.
pub(super) fn sorted<K: 'static, V>(pairs: Vec<(K, V)>, ascending: bool) -> impl Iterator<Item = (K, V)> {
    let mut pairs = Pairs(pairs.into_iter().map(Some).collect());
    let tags = pairs.order(ascending);
    (0..tags.len()).filter_map(move |done| {
        pairs.look_ahead(0, |ahead| tags.get(done + ahead).copied());
        pairs.0[tags[done].index()].take()
    })
}
