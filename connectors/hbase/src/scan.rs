//! What to read of a table.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::{Range, RangeBounds};

use howdah_hadoop::{Error, Result};
use serde::{Deserialize, Serialize, Serializer};

use crate::keys::{KeyRange, KeySet};

/// Whole families and single columns.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Columns(pub(crate) BTreeMap<Vec<u8>, Option<BTreeSet<Vec<u8>>>>);

impl Columns {
    /// Adds one column, or with no `qualifier` a whole family.
    pub fn add(&mut self, family: &[u8], qualifier: Option<&[u8]>) {
        match (self.0.entry(family.to_vec()).or_insert_with(|| Some(BTreeSet::new())), qualifier) {
            (Some(qualifiers), Some(qualifier)) => _ = qualifiers.insert(qualifier.to_vec()),
            (qualifiers, _) => *qualifiers = None,
        }
    }
}

/// Which rows, columns and versions to read. At first it is the newest version of everything.
///
/// Ranges, prefixes and rows add up, and a row that several of them name is read once. So do families and columns.
/// A row with none of the wanted cells is left out.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[must_use]
pub struct Scan {
    ranges: Option<Vec<KeyRange>>,
    pub(crate) columns: Columns,
    pub(crate) versions: Option<u32>,
    pub(crate) times: Option<Range<i64>>,
    pub(crate) is_keys_only: bool,
    pub(crate) is_in_parts: bool,
}

impl Scan {
    /// The whole table.
    pub fn new() -> Self {
        Self::default()
    }

    /// Reads the rows whose keys are in `keys`, such as `"a".."c"` or `"m"..`. Keys compare as unsigned bytes.
    pub fn range<K: AsRef<[u8]>>(self, keys: impl RangeBounds<K>) -> Self {
        self.with_ranges([KeyRange::within(keys)])
    }

    /// Reads the rows whose keys begin with `prefix`.
    pub fn prefix(self, prefix: impl AsRef<[u8]>) -> Self {
        self.with_ranges([KeyRange::prefixed(prefix.as_ref())])
    }

    /// Reads the rows with these keys, which may be none.
    pub fn rows<K: AsRef<[u8]>>(self, keys: impl IntoIterator<Item = K>) -> Self {
        self.with_ranges(keys.into_iter().map(|key| KeyRange::within(key.as_ref()..=key.as_ref())))
    }

    pub(crate) fn with_ranges(mut self, ranges: impl IntoIterator<Item = KeyRange>) -> Self {
        self.ranges.get_or_insert_default().extend(ranges);
        self
    }

    /// Reads every column of a family.
    pub fn family(mut self, family: impl AsRef<[u8]>) -> Self {
        self.columns.add(family.as_ref(), None);
        self
    }

    /// Reads one column.
    pub fn column(mut self, family: impl AsRef<[u8]>, qualifier: impl AsRef<[u8]>) -> Self {
        self.columns.add(family.as_ref(), Some(qualifier.as_ref()));
        self
    }

    /// Reads up to this many versions of each column. `u32::MAX` reads all that the table keeps.
    pub fn versions(self, versions: u32) -> Self {
        Self { versions: Some(versions), ..self }
    }

    /// Reads only the versions whose timestamps are in `times`.
    pub fn time_range(self, times: Range<i64>) -> Self {
        Self { times: Some(times), ..self }
    }

    /// Reads only the first wanted cell of each row, with an empty value. This is the quick way to count rows.
    pub fn keys_only(self) -> Self {
        Self { is_keys_only: true, ..self }
    }

    /// Lets a wide row come as several rows with the same key, one after another, so that it need not fit in memory.
    ///
    /// Each cell still comes once. The parts of a row that is being written may show it at different moments.
    pub fn in_parts(self) -> Self {
        Self { is_in_parts: true, ..self }
    }

    pub(crate) fn keys(&self) -> KeySet {
        self.ranges.as_ref().map_or_else(KeySet::all, |ranges| ranges.iter().cloned().collect())
    }

    /// A task has the ranges of its own split, and all of them may be many.
    pub(crate) fn serialize_for_tasks<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Self { ranges: None, columns: self.columns.clone(), times: self.times.clone(), ..*self }.serialize(serializer)
    }

    pub(crate) fn check(&self) -> Result<()> {
        match &self.times {
            _ if self.versions == Some(0) => Err(Error::invalid("a scan needs at least 1 version of each column")),
            Some(times) if times.start < 0 || times.end < times.start => Err(Error::invalid(format_args!(
                "{times:?} is not a time range; it must start at 0 or later, and not end before it starts"
            ))),
            _ => Ok(()),
        }
    }
}
