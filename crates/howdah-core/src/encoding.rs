//! Records as bytes, for data that never outlives one build: shuffles, the cache, spills and results.

use crate::records::OrRaise;
use crate::{Error, Result, classify, footprint};
use bytes::Bytes;
use howdah_shuffle::Block;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use std::marker::PhantomData;

/// A type that can be a record, or a value that travels to executors: any serde type.
///
/// The encoding is compact and carries no field names. Wrap a type that needs them in [`SelfDescribing`].
pub trait Data: Serialize + DeserializeOwned + Send + Sync + 'static {}

impl<T: Serialize + DeserializeOwned + Send + Sync + 'static> Data for T {}

/// Encodes `T` with its field names and types, which is larger and slower.
///
/// It is needed for `serde_json::Value`, and for types that use serde's `flatten`, `untagged`, `tag` or
/// `skip_serializing_if`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SelfDescribing<T>(pub T);

impl<T: Serialize> Serialize for SelfDescribing<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if footprint::is_meter::<S>() {
            return serializer.serialize_newtype_struct(footprint::DYNAMIC, &self.0);
        }
        let mut described = Vec::new();
        crate::described::append(&self.0, &mut described).map_err(serde::ser::Error::custom)?;
        serializer.serialize_bytes(&described)
    }
}

impl<'de, T: DeserializeOwned> Deserialize<'de> for SelfDescribing<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let described = Bytes::deserialize(deserializer)?;
        crate::described::from_bytes(&described).map(Self).map_err(serde::de::Error::custom)
    }
}

#[cold]
fn unsupported<T: ?Sized>(cause: impl std::fmt::Display) -> Error {
    classify::invalid(format_args!(
        "a value of type {} does not survive encoding ({cause}); wrap it in howdah::SelfDescribing if it holds a \
         serde_json::Value or uses serde's flatten, untagged, tag or skip_serializing_if",
        std::any::type_name::<T>()
    ))
}

struct Append<'a>(&'a mut Vec<u8>);

impl postcard::ser_flavors::Flavor for Append<'_> {
    type Output = ();

    #[inline]
    fn try_push(&mut self, byte: u8) -> postcard::Result<()> {
        self.0.push(byte);
        Ok(())
    }

    #[inline]
    fn try_extend(&mut self, bytes: &[u8]) -> postcard::Result<()> {
        self.0.extend_from_slice(bytes);
        Ok(())
    }

    fn finalize(self) -> postcard::Result<()> {
        Ok(())
    }
}

#[inline]
fn append<T: Serialize + ?Sized>(value: &T, out: &mut Vec<u8>) -> Result<()> {
    postcard::serialize_with_flavor(value, Append(out)).map_err(unsupported::<T>)
}

/// Encodes one value.
pub fn to_bytes<T: Serialize + ?Sized>(value: &T) -> Result<Bytes> {
    let mut out = Vec::new();
    append(value, &mut out)?;
    Ok(out.into())
}

/// Decodes one value that fills `bytes`.
pub fn from_bytes<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    match postcard::take_from_bytes(bytes).map_err(unsupported::<T>)? {
        (value, []) => Ok(value),
        _ => Err(unsupported::<T>("bytes were left over")),
    }
}

const BLOCK_BYTES: usize = 64 << 10;
/// Ends blocks of records that take no bytes.
const BLOCK_RECORDS: u32 = 1 << 20;

/// A block that is being filled.
#[derive(Default)]
pub(crate) struct BlockBuffer {
    records: u32,
    bytes: Vec<u8>,
}

impl BlockBuffer {
    /// Adds a record, and says whether the block is now full.
    #[inline]
    pub(crate) fn push<T: Serialize>(&mut self, record: &T) -> Result<bool> {
        append(record, &mut self.bytes)?;
        self.records += 1;
        Ok(self.bytes.len() >= BLOCK_BYTES || self.records == BLOCK_RECORDS)
    }

    #[inline]
    pub(crate) fn capacity(&self) -> usize {
        self.bytes.capacity()
    }

    /// Hands the records, if there are any, to `sink`, and starts the next block.
    pub(crate) fn flush<E: Into<Error>>(&mut self, sink: impl FnOnce(u32, &[u8]) -> Result<(), E>) -> Result<()> {
        if self.records > 0 {
            sink(self.records, &self.bytes).map_err(Into::into)?;
        }
        self.records = 0;
        self.bytes.clear();
        self.bytes.shrink_to(4 * BLOCK_BYTES);
        Ok(())
    }
}

/// Takes encoded blocks: how many records, and their bytes.
pub type BlockSink<'a> = &'a mut dyn FnMut(u32, &[u8]) -> Result<()>;

/// Encodes `records` into blocks.
pub fn encode<T: Serialize>(records: impl IntoIterator<Item = T>, sink: BlockSink) -> Result<()> {
    let mut buffer = BlockBuffer::default();
    for record in records {
        if buffer.push(&record)? {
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
    record: PhantomData<fn() -> T>,
}

impl<T: DeserializeOwned> Decoder<T> {
    /// Decodes `blocks`, one record at a time.
    pub fn new(blocks: Blocks) -> Self {
        Self { blocks, bytes: Bytes::new(), position: 0, remaining: 0, record: PhantomData }
    }

    /// The next record.
    #[inline]
    pub fn try_next(&mut self) -> Result<Option<T>> {
        if self.remaining == 0 && !self.next_block()? {
            return Ok(None);
        }
        let (record, rest) = postcard::take_from_bytes(&self.bytes[self.position..]).map_err(unsupported::<T>)?;
        self.position = self.bytes.len() - rest.len();
        self.remaining -= 1;
        Ok(Some(record))
    }

    #[cold]
    fn next_block(&mut self) -> Result<bool> {
        while self.remaining == 0 {
            if self.position != self.bytes.len() {
                return Err(unsupported::<T>("bytes were left over"));
            }
            let Some(block) = self.blocks.next().transpose()? else { return Ok(false) };
            (self.bytes, self.position, self.remaining) = (block.bytes, 0, block.records);
        }
        Ok(true)
    }
}

impl<T: DeserializeOwned> Iterator for Decoder<T> {
    type Item = T;

    #[inline]
    fn next(&mut self) -> Option<T> {
        self.try_next().or_raise()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    struct Sparse {
        #[serde(default, skip_serializing_if = "Option::is_none")]
        note: Option<String>,
    }

    #[test]
    fn a_type_that_needs_field_names_is_told_how_to_get_them() {
        let error = from_bytes::<Sparse>(&to_bytes(&Sparse { note: None }).unwrap()).unwrap_err();
        assert!(error.to_string().contains("SelfDescribing"), "{error}");

        let wrapped = SelfDescribing(Sparse { note: None });
        assert_eq!(from_bytes::<SelfDescribing<Sparse>>(&to_bytes(&wrapped).unwrap()).unwrap(), wrapped);
    }
}
