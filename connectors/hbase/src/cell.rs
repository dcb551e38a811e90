//! Cells and rows, kept as they travel: in HBase's `KeyValueCodec`.
//!
//! A cell is three big-endian `u32` lengths, of all that follows the first, of its key and of its value. The key is the
//! row after a `u16` length, the family after a `u8` length, the qualifier, an `i64` timestamp and a byte of type.

use std::fmt;

use bytes::{BufMut, Bytes};
use serde::{Deserialize, Serialize};

use crate::keys::printable;

const TIMESTAMP_AND_TYPE: usize = 9;

/// One version of one column of a row.
#[derive(Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Cell<'a> {
    /// The row's key.
    pub key: &'a [u8],
    /// The column's family.
    pub family: &'a [u8],
    /// The column's name within its family.
    pub qualifier: &'a [u8],
    /// The version, which is usually the milliseconds since 1970.
    pub timestamp: i64,
    /// What it holds.
    pub value: &'a [u8],
}

impl<'a> Cell<'a> {
    /// The first cell of `block`, and the bytes after it.
    #[inline]
    fn parse(block: &'a [u8]) -> Option<(Self, &'a [u8])> {
        let length = |bytes: &'a [u8]| {
            bytes.split_first_chunk().map(|(length, rest)| (u32::from_be_bytes(*length) as usize, rest))
        };
        let (whole, rest) = length(block)?;
        let (cell, after) = rest.split_at_checked(whole)?;
        let (key_length, rest) = length(cell)?;
        let (value_length, rest) = length(rest)?;
        let (full_key, rest) = rest.split_at_checked(key_length)?;
        let (row_length, rest_of_key) = full_key.split_first_chunk()?;
        let (key, rest_of_key) = rest_of_key.split_at_checked(u16::from_be_bytes(*row_length).into())?;
        let (family_length, rest_of_key) = rest_of_key.split_first()?;
        let (family, rest_of_key) = rest_of_key.split_at_checked((*family_length).into())?;
        let (qualifier, [timestamp @ .., _]) = rest_of_key.split_last_chunk::<TIMESTAMP_AND_TYPE>()?;
        let (timestamp, value) = (i64::from_be_bytes(*timestamp), rest.get(..value_length)?);
        Some((Self { key, family, qualifier, timestamp, value }, after))
    }

    /// The bytes that HBase counts against its limit on a cell.
    pub(crate) fn size(&self) -> usize {
        8 + self.key_length() + self.value.len()
    }

    fn key_length(&self) -> usize {
        2 + self.key.len() + 1 + self.family.len() + self.qualifier.len() + TIMESTAMP_AND_TYPE
    }

    /// The caller has checked that each length fits.
    pub(crate) fn encode(&self, kind: CellType, block: &mut Vec<u8>) {
        for length in [self.size(), self.key_length(), self.value.len()] {
            block.put_u32(length as u32);
        }
        block.put_u16(self.key.len() as u16);
        block.put_slice(self.key);
        block.put_u8(self.family.len() as u8);
        block.put_slice(self.family);
        block.put_slice(self.qualifier);
        block.put_i64(self.timestamp);
        block.put_u8(kind as u8);
        block.put_slice(self.value);
    }
}

impl fmt::Debug for Cell<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [key, family, qualifier, value] = [self.key, self.family, self.qualifier, self.value].map(printable);
        write!(f, "{key}/{family}:{qualifier}/{}={value}", self.timestamp)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum CellType {
    Put = 4,
    DeleteVersion = 8,
    DeleteColumn = 12,
    DeleteFamily = 14,
}

/// The cells of a [`Row`], by family, then by qualifier, and the newest version first.
#[derive(Clone)]
pub struct Cells<'a>(pub(crate) &'a [u8]);

impl<'a> Iterator for Cells<'a> {
    type Item = Cell<'a>;

    #[inline]
    fn next(&mut self) -> Option<Cell<'a>> {
        let (cell, rest) = Cell::parse(self.0)?;
        self.0 = rest;
        Some(cell)
    }
}

impl fmt::Debug for Cells<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.clone()).finish()
    }
}

/// What a scan found of one row: at least one cell.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Row(pub(crate) Bytes);

impl Row {
    /// The row's key.
    #[inline]
    pub fn key(&self) -> &[u8] {
        self.cells().next().map_or(&[], |cell| cell.key)
    }

    /// Every cell. They borrow from the row, so this copies nothing.
    #[inline]
    pub fn cells(&self) -> Cells<'_> {
        Cells(&self.0)
    }

    /// The newest value of a column. It searches the row, so to read many columns go through [`Self::cells`].
    pub fn value(&self, family: impl AsRef<[u8]>, qualifier: impl AsRef<[u8]>) -> Option<&[u8]> {
        let is_wanted = |cell: &Cell| cell.qualifier == qualifier.as_ref() && cell.family == family.as_ref();
        self.cells().find(is_wanted).map(|cell| cell.value)
    }

    /// How many bytes it took on the network.
    pub fn size(&self) -> usize {
        self.0.len()
    }

    /// A copy that does not keep the whole of a server's answer in memory, as a scanner's rows do.
    #[doc(hidden)]
    pub fn detached(&self) -> Self {
        Self(Bytes::copy_from_slice(&self.0))
    }
}

impl fmt::Debug for Row {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.cells().fmt(f)
    }
}

#[cfg(test)]
pub(crate) mod tests {
    use super::*;
    use proptest::prelude::*;

    pub(crate) fn seeded(cases: u32) -> ProptestConfig {
        let rng_seed = proptest::test_runner::RngSeed::Fixed(16);
        ProptestConfig { cases, rng_seed, failure_persistence: None, ..ProptestConfig::default() }
    }

    proptest! {
        #![proptest_config(seeded(200))]

        #[test]
        fn a_cell_comes_back_and_a_damaged_one_never_panics(parts: [Vec<u8>; 4], timestamp: i64, noise: u8) {
            let [key, family, qualifier, value] = parts.each_ref().map(Vec::as_slice);
            let (cell, mut block) = (Cell { key, family, qualifier, timestamp, value }, Vec::new());
            cell.encode(CellType::Put, &mut block);
            prop_assert_eq!(Vec::from_iter(Cells(&block)), [cell]);
            for at in 0..block.len() {
                prop_assert_eq!(Cells(&block[..at]).count(), 0);
                prop_assert!(Cells(&[&block[..at], &[noise], &block[at + 1..]].concat()).count() <= 1);
            }
        }
    }
}
