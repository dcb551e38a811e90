//! The output format of SequenceFiles.

use std::io::Write;

use serde::{Deserialize, Serialize};

use super::header::{Header, SequenceCompression};
use super::{SYNC_ESCAPE, SYNC_INTERVAL, Writable};
use crate::codec::{Codec, compress_into};
use crate::output::OutputFormat;
use crate::varint;
use crate::{Error, Result};

/// A block is closed once its keys and values take this many bytes, as in Hadoop.
const BLOCK_SIZE: usize = 1_000_000;

/// Writes pairs of [`Writable`]s as a SequenceFile. Its name has no suffix, whatever its codec.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct SequenceFileOutput {
    compression: SequenceCompression,
    key_class: Option<String>,
    value_class: Option<String>,
}

impl SequenceFileOutput {
    /// Writes files with that `compression`.
    pub fn new(compression: SequenceCompression) -> Self {
        Self { compression, ..Self::default() }
    }

    /// Names the Java class of the keys, in place of their type's own.
    #[must_use]
    pub fn with_key_class(self, class: impl Into<String>) -> Self {
        Self { key_class: Some(class.into()), ..self }
    }

    /// Names the Java class of the values, in place of their type's own.
    #[must_use]
    pub fn with_value_class(self, class: impl Into<String>) -> Self {
        Self { value_class: Some(class.into()), ..self }
    }
}

impl<K: Writable, V: Writable> OutputFormat<(K, V)> for SequenceFileOutput {
    fn extension(&self) -> String {
        String::new()
    }

    fn write(&self, records: &mut dyn Iterator<Item = (K, V)>, out: &mut (dyn Write + Send)) -> Result<()> {
        let header = Header {
            key_class: class_name(self.key_class.as_deref().or(K::CLASS), "key")?,
            value_class: class_name(self.value_class.as_deref().or(V::CLASS), "value")?,
            compression: self.compression,
            sync: uuid::Uuid::new_v4().into_bytes(),
        };
        out.write_all(&header.to_bytes())?;
        let mark = [&SYNC_ESCAPE[..], &header.sync].concat();
        match self.compression {
            SequenceCompression::Block(codec) => write_blocks(records, codec, &mark, out),
            other => write_records(records, other.codec(), &mark, out),
        }
    }
}

fn class_name(class: Option<&str>, what: &str) -> Result<String> {
    class.map(str::to_owned).ok_or_else(|| {
        Error::invalid(format!("a SequenceFile must name the class of a raw {what}; call with_{what}_class"))
    })
}

/// Hadoop reads every length as a Java `int`.
fn stored_length(length: usize) -> Result<i32> {
    length
        .try_into()
        .map_err(|_| Error::invalid(format!("a SequenceFile record holds under 2 GiB, not {length} bytes")))
}

fn write_records<K: Writable, V: Writable>(
    records: &mut dyn Iterator<Item = (K, V)>,
    codec: Option<Codec>,
    mark: &[u8],
    out: &mut dyn Write,
) -> Result<()> {
    const LENGTHS: usize = 8;
    let (mut record, mut uncompressed, mut since_mark) = (Vec::new(), Vec::new(), 0);
    for (key, value) in records {
        if since_mark >= SYNC_INTERVAL {
            out.write_all(mark)?;
            since_mark = 0;
        }
        record.resize(LENGTHS, 0);
        key.write_to(&mut record);
        let key_length = stored_length(record.len() - LENGTHS)?;
        match codec {
            None => value.write_to(&mut record),
            Some(codec) => {
                uncompressed.clear();
                value.write_to(&mut uncompressed);
                stored_length(uncompressed.len())?;
                compress_into(codec, &uncompressed, &mut record)?;
            }
        }
        let length = stored_length(record.len() - LENGTHS)?;
        record[..4].copy_from_slice(&length.to_be_bytes());
        record[4..LENGTHS].copy_from_slice(&key_length.to_be_bytes());
        out.write_all(&record)?;
        since_mark += record.len() as u64;
    }
    Ok(())
}

fn write_blocks<K: Writable, V: Writable>(
    records: &mut dyn Iterator<Item = (K, V)>,
    codec: Codec,
    mark: &[u8],
    out: &mut dyn Write,
) -> Result<()> {
    let mut records = records.peekable();
    let (mut keys, mut values, mut compressed) = (Column::default(), Column::default(), Vec::new());
    while records.peek().is_some() {
        let mut count = 0;
        for (key, value) in records.by_ref() {
            keys.push(&key);
            values.push(&value);
            count += 1;
            // The count closes a block of NullWritables, which take no bytes.
            if keys.items.len() + values.items.len() >= BLOCK_SIZE || count >= BLOCK_SIZE {
                break;
            }
        }
        let mut block = mark.to_vec();
        varint::write(count as i64, &mut block);
        for buffer in [&mut keys.lengths, &mut keys.items, &mut values.lengths, &mut values.items] {
            compressed.clear();
            compress_into(codec, buffer, &mut compressed)?;
            stored_length(buffer.len().max(compressed.len()))?;
            varint::write_prefixed(&compressed, &mut block);
            buffer.clear();
        }
        out.write_all(&block)?;
    }
    Ok(())
}

/// The keys or the values of a block.
#[derive(Default)]
struct Column {
    lengths: Vec<u8>,
    items: Vec<u8>,
}

impl Column {
    fn push(&mut self, item: &impl Writable) {
        let start = self.items.len();
        item.write_to(&mut self.items);
        varint::write((self.items.len() - start) as i64, &mut self.lengths);
    }
}
