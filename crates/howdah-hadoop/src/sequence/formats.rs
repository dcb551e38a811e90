//! The input formats of SequenceFiles.

use std::marker::PhantomData;
use std::{fmt, io};

use serde::{Deserialize, Serialize};

use super::header::Header;
use super::reader::{OpenedSplit, RawReader, RawRecord};
use super::writable::TEXT;
use super::{SYNC_INTERVAL, Writable, as_text};
use crate::input::{FileSplit, InputFormat, ReadContext};
use crate::varint;
use crate::{Configuration, Error, FilePath, Result};

const MAP_FILE_DATA: &str = "data";

/// A SequenceFile's keys and values. A file whose classes are not those of `K` and `V` is an error.
#[derive(Serialize, Deserialize)]
#[serde(bound = "")]
pub struct SequenceFileFormat<K, V>(PhantomData<fn() -> (K, V)>);

/// A SequenceFile's records as `hadoop fs -text` prints them: the key, a tab and the value.
///
/// A class that is not a standard Writable is shown as its bytes in hexadecimal.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct SequenceFileAsTextFormat;

impl<K, V> Default for SequenceFileFormat<K, V> {
    fn default() -> Self {
        Self(PhantomData)
    }
}

impl<K, V> Clone for SequenceFileFormat<K, V> {
    fn clone(&self) -> Self {
        Self::default()
    }
}

impl<K, V> fmt::Debug for SequenceFileFormat<K, V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("SequenceFileFormat")
    }
}

impl<K: Writable, V: Writable> InputFormat for SequenceFileFormat<K, V> {
    type Record = (K, V);
    type Reader = SequenceRecords<(K, V)>;

    fn open(&self, split: &FileSplit, context: &ReadContext) -> Result<Self::Reader> {
        SequenceRecords::open(split, context, [K::CLASS, V::CLASS], |record| {
            Some((K::from_bytes(record.key)?, V::from_bytes(record.value)?))
        })
    }

    fn is_splittable(&self, _: &FilePath, _: &Configuration) -> Result<bool> {
        Ok(true)
    }

    fn min_split_size(&self) -> u64 {
        SYNC_INTERVAL
    }

    fn file_in_folder(&self) -> Option<&str> {
        Some(MAP_FILE_DATA)
    }
}

impl InputFormat for SequenceFileAsTextFormat {
    type Record = Vec<u8>;
    type Reader = SequenceRecords<Vec<u8>>;

    fn open(&self, split: &FileSplit, context: &ReadContext) -> Result<Self::Reader> {
        SequenceRecords::open(split, context, [None, None], |record| {
            let mut line = Vec::with_capacity(record.key.len() + record.value.len());
            as_text::append(&record.header.key_class, record.key, &mut line)?;
            line.push(b'\t');
            as_text::append(&record.header.value_class, record.value, &mut line)?;
            Some(line)
        })
    }

    fn is_splittable(&self, _: &FilePath, _: &Configuration) -> Result<bool> {
        Ok(true)
    }

    fn min_split_size(&self) -> u64 {
        SYNC_INTERVAL
    }

    fn file_in_folder(&self) -> Option<&str> {
        Some(MAP_FILE_DATA)
    }
}

/// The records of one split of a SequenceFile.
pub struct SequenceRecords<T> {
    /// Both are `None` after the end or an error.
    opened: Option<OpenedSplit>,
    reader: Option<RawReader>,
    /// The classes that the key and the value must have.
    classes: [Option<&'static str>; 2],
    /// Whether the key and the value become strings, and no warning about them was given yet.
    checks_utf8: [bool; 2],
    convert: fn(&RawRecord<'_>) -> Option<T>,
    context: ReadContext,
}

impl<T> SequenceRecords<T> {
    fn open(
        split: &FileSplit,
        context: &ReadContext,
        classes: [Option<&'static str>; 2],
        convert: fn(&RawRecord<'_>) -> Option<T>,
    ) -> Result<Self> {
        let opened = (split.length() > 0).then(|| OpenedSplit::new(split, context)).transpose()?;
        let checks_utf8 = classes.map(|class| class == Some(TEXT));
        Ok(Self { opened, reader: None, classes, checks_utf8, convert, context: context.clone() })
    }

    fn read(&mut self) -> Result<Option<T>> {
        if self.opened.is_some() {
            self.begin()?;
        }
        let Some(reader) = &mut self.reader else { return Ok(None) };
        let Some(record) = reader.next()? else { return Ok(None) };
        let is_lossy = (self.checks_utf8[0] && !is_utf8(record.key)) || (self.checks_utf8[1] && !is_utf8(record.value));
        let Some(converted) = (self.convert)(&record) else {
            let Header { key_class, value_class, .. } = &reader.header;
            return Err(reader.explain(io::Error::other(format!("a record is no {key_class} and {value_class}"))));
        };
        if is_lossy {
            self.checks_utf8 = [false; 2];
            self.context.warn(format!(
                "{} holds Text that is not valid UTF-8, which reads as U+FFFD; read it as RawWritable to keep its bytes",
                reader.path()
            ));
        }
        Ok(Some(converted))
    }

    #[cold]
    fn begin(&mut self) -> Result<()> {
        let Some(reader) = self.opened.take().map(OpenedSplit::begin).transpose()? else { return Ok(()) };
        let found = [("keys", &reader.header.key_class), ("values", &reader.header.value_class)];
        for ((what, found), wanted) in found.into_iter().zip(self.classes) {
            if let Some(wanted) = wanted.filter(|wanted| wanted != found) {
                return Err(Error::invalid(format!(
                    "the {what} of {} are {found}, not {wanted}; read them as that class's Rust type, or as RawWritable",
                    reader.path()
                )));
            }
        }
        self.reader = Some(reader);
        Ok(())
    }
}

impl<T> Iterator for SequenceRecords<T> {
    type Item = Result<T>;

    fn next(&mut self) -> Option<Result<T>> {
        let record = self.read().transpose();
        if !matches!(record, Some(Ok(_))) {
            self.reader = None;
        }
        record
    }
}

fn is_utf8(text: &[u8]) -> bool {
    text.is_ascii() || varint::strip_prefix(text).is_some_and(|text| str::from_utf8(text).is_ok())
}
