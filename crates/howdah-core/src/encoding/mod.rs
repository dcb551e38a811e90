//! Records as bytes, for data that never outlives one build: shuffles, the cache, spills and results.
//!
//! The encoding is compact, with no field names. A value that needs them is written with them instead.

mod compact;
mod symmetry;

pub use self::symmetry::OPAQUE;

use self::compact::{Reader, Writer};
use crate::records::{OrRaise, raise};
use crate::{Error, Result, classify, described, footprint};
use bytes::Bytes;
use howdah_shuffle::Block;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use std::borrow::Borrow;
use std::marker::PhantomData;

/// A type that can be a record, or a value that travels to executors: any serde type.
///
/// The encoding is compact. Wrap a type that is read by looking at the data in [`SelfDescribing`].
pub trait Data: Serialize + DeserializeOwned + Send + Sync + 'static {}

impl<T: Serialize + DeserializeOwned + Send + Sync + 'static> Data for T {}

/// Encodes `T` with its field names and types, which is larger and slower.
///
/// It is needed for `serde_json::Value`, and for types that use serde's `flatten`, `untagged` or `tag`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SelfDescribing<T>(pub T);

impl<T: Serialize> Serialize for SelfDescribing<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if typeid::of::<S>() == typeid::of::<symmetry::Shapes>() {
            return serializer.serialize_unit();
        }
        if footprint::is_meter::<S>() {
            return serializer.serialize_newtype_struct(footprint::DYNAMIC, &self.0);
        }
        let mut described = Vec::new();
        described::append(&self.0, &mut described).map_err(serde::ser::Error::custom)?;
        serializer.serialize_bytes(&described)
    }
}

impl<'de, T: DeserializeOwned> Deserialize<'de> for SelfDescribing<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let described = Bytes::deserialize(deserializer)?;
        described::from_bytes(&described).map(Self).map_err(serde::de::Error::custom)
    }
}

/// Most text is ASCII, and that test is several times quicker than the general one.
#[inline]
pub(crate) fn as_text(bytes: &[u8]) -> Option<&str> {
    // SAFETY: ASCII is UTF-8.
    if bytes.is_ascii() { Some(unsafe { str::from_utf8_unchecked(bytes) }) } else { str::from_utf8(bytes).ok() }
}

#[cold]
fn unsupported<T: ?Sized>(cause: impl std::fmt::Display) -> Error {
    classify::invalid(format_args!(
        "a value of type {} does not survive encoding ({cause}); wrap it in howdah::SelfDescribing if it holds a \
         serde_json::Value or uses serde's flatten, untagged or tag",
        std::any::type_name::<T>()
    ))
}

/// Appends `value` without names and returns true, or else, if it would not come back so, appends nothing.
#[inline]
fn append_compact<T: Serialize + DeserializeOwned>(value: &T, out: &mut Vec<u8>) -> Result<bool> {
    let start = out.len();
    value.serialize(&mut Writer(out)).map_err(unsupported::<T>)?;
    let comes_back = symmetry::comes_back(value, &out[start..]);
    if !comes_back {
        out.truncate(start);
    }
    Ok(comes_back)
}

#[cold]
fn append_named<T: Serialize>(value: &T, out: &mut Vec<u8>) -> Result<()> {
    described::append(value, out).map_err(unsupported::<T>)
}

#[inline]
fn take<T: DeserializeOwned>(bytes: &[u8], named: bool) -> Result<(T, &[u8])> {
    let mut reader = Reader(bytes);
    if named { take_named(bytes) } else { Ok((T::deserialize(&mut reader).map_err(unsupported::<T>)?, reader.0)) }
}

#[cold]
fn take_named<T: DeserializeOwned>(bytes: &[u8]) -> Result<(T, &[u8])> {
    described::take_from_bytes(bytes).map_err(|cause| {
        let name = std::any::type_name::<T>();
        classify::invalid(format_args!(
            "a value of type {name} does not survive encoding ({cause}); a field that is skipped when it is written \
             needs #[serde(default)]"
        ))
    })
}

/// Encodes one value, after a byte that says whether it has names. A value such as `()` takes no bytes at all.
pub fn to_bytes<T: Serialize + DeserializeOwned>(value: &T) -> Result<Bytes> {
    let mut out = vec![0];
    if !append_compact(value, &mut out)? {
        out[0] = 1;
        append_named(value, &mut out)?;
    }
    Ok(if out.len() == 1 { Bytes::new() } else { out.into() })
}

/// Decodes one value that fills `bytes`.
pub fn from_bytes<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    let (named, value) = bytes.split_first().unwrap_or((&0, &[]));
    match take(value, *named != 0)? {
        (value, []) => Ok(value),
        _ => Err(unsupported::<T>("bytes were left over")),
    }
}

/// Encodes one of our own values, which needs no names. For the many operator types, that is far less to compile.
pub(crate) fn to_plain_bytes<T: Serialize>(value: &T) -> Result<Bytes> {
    postcard::to_stdvec(value).map(Bytes::from).map_err(unsupported::<T>)
}

pub(crate) fn from_plain_bytes<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    postcard::from_bytes(bytes).map_err(unsupported::<T>)
}

/// For `#[serde(with)]` on the field of an operator that holds a value of the program's, which may need names.
pub mod of_program {
    use super::*;

    #[doc(hidden)]
    pub fn serialize<T: Data, S: Serializer>(value: &T, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(&to_bytes(value).map_err(serde::ser::Error::custom)?)
    }

    #[doc(hidden)]
    pub fn deserialize<'de, T: Data, D: Deserializer<'de>>(deserializer: D) -> Result<T, D::Error> {
        from_bytes(&Bytes::deserialize(deserializer)?).map_err(serde::de::Error::custom)
    }
}

/// A block starts with a little-endian count of its last records, which have names.
pub(crate) const HEADER_BYTES: usize = size_of::<u32>();
const BLOCK_BYTES: usize = 64 << 10;
/// Ends blocks of records that take no bytes.
const BLOCK_RECORDS: u32 = 1 << 20;

/// A block that is being filled.
#[derive(Default)]
pub(crate) struct BlockBuffer {
    records: u32,
    named: u32,
    bytes: Vec<u8>,
}

impl BlockBuffer {
    #[inline]
    pub(crate) fn push<T: Data>(&mut self, record: &T) -> Result<()> {
        if self.records == 0 {
            self.bytes.resize(HEADER_BYTES, 0);
        }
        if self.named > 0 || !append_compact(record, &mut self.bytes)? {
            append_named(record, &mut self.bytes)?;
            self.named += 1;
        }
        self.records += 1;
        Ok(())
    }

    #[inline]
    pub(crate) fn is_full(&self) -> bool {
        self.bytes.len() >= BLOCK_BYTES || self.records == BLOCK_RECORDS
    }

    #[inline]
    pub(crate) fn capacity(&self) -> usize {
        self.bytes.capacity()
    }

    /// Hands the records, if there are any, to `sink`, and starts the next block.
    pub(crate) fn flush<E: Into<Error>>(&mut self, sink: impl FnOnce(u32, &[u8]) -> Result<(), E>) -> Result<()> {
        if self.records > 0 {
            self.bytes[..HEADER_BYTES].copy_from_slice(&self.named.to_le_bytes());
            sink(self.records, &self.bytes).map_err(Into::into)?;
        }
        (self.records, self.named) = (0, 0);
        self.bytes.clear();
        self.bytes.shrink_to(4 * BLOCK_BYTES);
        Ok(())
    }
}

/// Takes encoded blocks: how many records, and their bytes.
pub type BlockSink<'a> = &'a mut dyn FnMut(u32, &[u8]) -> Result<()>;

/// Encodes `records` into blocks.
pub fn encode<T: Data>(records: impl IntoIterator<Item: Borrow<T>>, sink: BlockSink) -> Result<()> {
    let mut buffer = BlockBuffer::default();
    for record in records {
        buffer.push(record.borrow())?;
        if buffer.is_full() {
            buffer.flush(&mut *sink)?;
        }
    }
    buffer.flush(sink)
}

/// A sequence of blocks that may fail.
pub type Blocks = Box<dyn Iterator<Item = Result<Block>> + Send>;

/// Decodes blocks into records. As an iterator it ends the task on an error.
pub struct Decoder<T> {
    blocks: Blocks,
    bytes: Bytes,
    position: usize,
    remaining: u32,
    named: u32,
    record: PhantomData<fn() -> T>,
}

impl<T: DeserializeOwned> Decoder<T> {
    /// Decodes `blocks`, one record at a time.
    pub fn new(blocks: Blocks) -> Self {
        Self { blocks, bytes: Bytes::new(), position: 0, remaining: 0, named: 0, record: PhantomData }
    }

    /// The next record.
    pub fn try_next(&mut self) -> Result<Option<T>> {
        if self.remaining == 0 && !self.next_block()? {
            return Ok(None);
        }
        let (record, rest) = take(&self.bytes[self.position..], self.remaining <= self.named)?;
        self.position = self.bytes.len() - rest.len();
        self.remaining -= 1;
        Ok(Some(record))
    }

    /// The first record of a block, or one with names.
    #[inline(never)]
    fn next_rarely(&mut self) -> Option<T> {
        self.try_next().or_raise()
    }

    #[cold]
    fn next_block(&mut self) -> Result<bool> {
        while self.remaining == 0 {
            if self.position != self.bytes.len() {
                return Err(unsupported::<T>("bytes were left over"));
            }
            let Some(block) = self.blocks.next().transpose()? else { return Ok(false) };
            let header = block.bytes.first_chunk().ok_or_else(|| unsupported::<T>("a block has no header"))?;
            self.named = u32::from_le_bytes(*header);
            (self.bytes, self.position, self.remaining) = (block.bytes, HEADER_BYTES, block.records);
        }
        Ok(true)
    }
}

impl<T: DeserializeOwned> Iterator for Decoder<T> {
    type Item = T;

    #[inline]
    fn next(&mut self) -> Option<T> {
        if self.remaining <= self.named {
            return self.next_rarely();
        }
        // Through `try_next`, each record would be copied in and out of a `Result`.
        let mut reader = Reader(&self.bytes[self.position..]);
        let record = T::deserialize(&mut reader).unwrap_or_else(|cause| raise(unsupported::<T>(cause)));
        (self.position, self.remaining) = (self.bytes.len() - reader.0.len(), self.remaining - 1);
        Some(record)
    }
}

#[cfg(test)]
mod tests;
