//! Narrows a scan to what a query needs, where that cannot change its rows.

use std::ops::Bound::{Excluded, Included, Unbounded};

use arrow::datatypes::DataType;
use howdah_tables::{Bound, Comparison, Condition};

use super::Mapping;
use super::codec::Storage;
use super::place::Place;
use crate::keys::{KeyRange, KeySet};
use crate::scan::{Columns, Scan};
use crate::scanner::Reading;

impl Mapping {
    /// Finds at least the rows that pass `condition`, with at least the cells of the columns at these positions.
    ///
    /// The table's rows are those with any mapped cell, whichever columns a query names.
    pub fn reading(&self, columns: &[usize], condition: &Condition, limit: Option<usize>) -> Reading {
        let is_map = |at: &usize| matches!(self.places[*at], Place::Family(_));
        let (all, wanted) = (self.cells(0..self.places.len()), self.cells(columns.iter().copied()));
        let mut scan = Scan::new().with_ranges(self.keys(condition).ranges().iter().cloned());
        let mut needed = None;
        scan.columns = match () {
            _ if columns.iter().any(|&at| self.places[at] == Place::Timestamp) => all,
            _ if self.needs_a_cell(condition, columns) => wanted,
            _ => {
                scan.is_keys_only = wanted.0.is_empty();
                // A filter costs the server more than a few unwanted cells would, but a family can have any number.
                let skips_a_family = (0..self.places.len()).filter(is_map).any(|at| !columns.contains(&at));
                needed = Some(wanted).filter(|_| skips_a_family);
                all
            }
        };
        Reading { scan, needed, limit }
    }

    fn cells(&self, columns: impl Iterator<Item = usize>) -> Columns {
        let mut cells = Columns::default();
        for at in columns {
            match &self.places[at] {
                Place::Cell { family, qualifier, .. } => cells.add(family, Some(qualifier)),
                Place::Family(family) => cells.add(&family.name, None),
                Place::Key(_) | Place::Timestamp => {}
            }
        }
        cells
    }

    /// Whether a row with no cell in any of `columns` fails `condition`.
    fn needs_a_cell(&self, condition: &Condition, columns: &[usize]) -> bool {
        match condition {
            Condition::All(parts) => parts.iter().any(|part| self.needs_a_cell(part, columns)),
            Condition::Any(parts) => !parts.is_empty() && parts.iter().all(|part| self.needs_a_cell(part, columns)),
            Condition::IsNotNull(at) | Condition::Compare(at, ..) => {
                columns.contains(at) && matches!(self.places[*at], Place::Cell { .. })
            }
            Condition::IsNull(_) => false,
        }
    }

    /// The keys of all rows that may pass.
    pub(super) fn keys(&self, condition: &Condition) -> KeySet {
        match condition {
            Condition::All(parts) => parts.iter().fold(KeySet::all(), |keys, part| keys.intersection(&self.keys(part))),
            Condition::Any(parts) => parts.iter().flat_map(|part| self.keys(part).ranges().to_vec()).collect(),
            Condition::Compare(at, comparison, bound) if let Place::Key(storage) = self.places[*at] => {
                let is_escaped = self.properties.iter().any(|(key, _)| key == "escape.delim");
                match (storage, self.schema.field(*at).data_type(), bound) {
                    (_, DataType::Utf8, Bound::Bytes(text)) if !is_escaped => {
                        [strings(*comparison, text)].into_iter().collect()
                    }
                    (Storage::Binary, DataType::Binary, Bound::Bytes(bytes)) => {
                        [compared(*comparison, bytes)].into_iter().collect()
                    }
                    (Storage::Binary, integer, Bound::Whole(number)) if integer.is_signed_integer() => {
                        integers(*comparison, *number, integer.primitive_width().unwrap_or(8))
                    }
                    // In text 7 may be spelled 007, and sorts after 10.
                    _ => KeySet::all(),
                }
            }
            _ => KeySet::all(),
        }
    }
}

fn compared(comparison: Comparison, key: &[u8]) -> KeyRange {
    KeyRange::within::<&[u8]>(match comparison {
        Comparison::Equal => (Included(key), Included(key)),
        Comparison::NotEqual => (Unbounded, Unbounded),
        Comparison::Less => (Unbounded, Excluded(key)),
        Comparison::LessOrEqual => (Unbounded, Included(key)),
        Comparison::Greater => (Excluded(key), Unbounded),
        Comparison::GreaterOrEqual => (Included(key), Unbounded),
    })
}

/// Bytes that are not UTF-8 read as U+FFFD, which sorts elsewhere than they do, though after all of ASCII as they do.
fn strings(comparison: Comparison, text: &[u8]) -> KeyRange {
    let ascii = &text[..text.iter().take_while(|byte| byte.is_ascii()).count()];
    let is_only_spelling = str::from_utf8(text).is_ok_and(|text| !text.contains(char::REPLACEMENT_CHARACTER));
    let KeyRange { start, end } = KeyRange::prefixed(ascii);
    match comparison {
        _ if ascii.len() == text.len() => compared(comparison, text),
        Comparison::Equal if is_only_spelling => compared(comparison, text),
        Comparison::Equal => KeyRange { start, end },
        Comparison::NotEqual => KeyRange::default(),
        Comparison::Less | Comparison::LessOrEqual => KeyRange { start: Vec::new(), end },
        Comparison::Greater | Comparison::GreaterOrEqual => KeyRange { start, end: None },
    }
}

/// Negative numbers sort after the others, and a key may go on after its number.
fn integers(comparison: Comparison, number: i128, width: usize) -> KeySet {
    let (least, most) = match comparison {
        Comparison::Equal => (number, number),
        Comparison::NotEqual => return KeySet::all(),
        Comparison::Less => (i128::MIN, number.saturating_sub(1)),
        Comparison::LessOrEqual => (i128::MIN, number),
        Comparison::Greater => (number.saturating_add(1), i128::MAX),
        Comparison::GreaterOrEqual => (number, i128::MAX),
    };
    let (half, bytes) = (1i128 << (8 * width - 1), |number: i128| number.to_be_bytes()[16 - width..].to_vec());
    let signs = [(least.max(-half), most.min(-1)), (least.max(0), most.min(half - 1))];
    let range = |(least, most)| KeyRange { start: bytes(least), end: KeyRange::prefixed(&bytes(most)).end };
    signs.into_iter().filter(|(least, most)| least <= most).map(range).collect()
}
