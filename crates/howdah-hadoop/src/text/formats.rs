//! The input formats whose records are lines.

use serde::{Deserialize, Serialize};

use super::LineReader;
use super::settings::LineSettings;
use crate::codec::Codec;
use crate::input::{FileSplit, InputFormat, ReadContext};
use crate::{Configuration, FilePath, Result};

/// Lines as strings. Bytes that are not valid in the encoding become U+FFFD, with a warning.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct TextFormat;

/// Lines as bytes, not validated. They are converted to UTF-8 only if `howdah.input.encoding` is set.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct TextBytesFormat;

/// Lines as strings, each after the offset of its first byte.
///
/// In a compressed file, that is the offset in the decompressed bytes. So this format does not split bzip2.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct TextWithOffsetFormat;

/// Lines as strings, each after the URL of its file.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct TextWithPathFormat;

/// The records of one split in a line format.
pub struct LineRecords<T> {
    /// `None` after the end or an error.
    lines: Option<LineReader>,
    next_batch: NextBatch<T>,
    batch: std::vec::IntoIter<T>,
}

type NextBatch<T> = fn(&mut LineReader) -> Result<Option<Vec<T>>>;

impl<T> LineRecords<T> {
    fn open(split: &FileSplit, context: &ReadContext, next_batch: NextBatch<T>) -> Result<Self> {
        Ok(Self { lines: Some(LineReader::open(split, context)?), next_batch, batch: Default::default() })
    }
}

impl<T> Iterator for LineRecords<T> {
    type Item = Result<T>;

    #[inline]
    fn next(&mut self) -> Option<Result<T>> {
        loop {
            if let Some(record) = self.batch.next() {
                return Some(Ok(record));
            }
            match (self.next_batch)(self.lines.as_mut()?) {
                Ok(Some(batch)) => self.batch = batch.into_iter(),
                end => {
                    self.lines = None;
                    return end.err().map(Err);
                }
            }
        }
    }
}

fn can_split(path: &FilePath, conf: &Configuration) -> Result<bool> {
    Ok(LineSettings::new(conf)?.can_split(Codec::of_file(path)?))
}

fn next_strings(reader: &mut LineReader) -> Result<Option<Vec<String>>> {
    Ok(reader.next_strs()?.map(|lines| lines.map(str::to_owned).collect()))
}

impl InputFormat for TextFormat {
    type Record = String;
    type Reader = LineRecords<String>;

    fn open(&self, split: &FileSplit, context: &ReadContext) -> Result<Self::Reader> {
        LineRecords::open(split, context, next_strings)
    }

    fn is_splittable(&self, path: &FilePath, conf: &Configuration) -> Result<bool> {
        can_split(path, conf)
    }
}

impl InputFormat for TextBytesFormat {
    type Record = Vec<u8>;
    type Reader = LineRecords<Vec<u8>>;

    fn open(&self, split: &FileSplit, context: &ReadContext) -> Result<Self::Reader> {
        LineRecords::open(split, context, |reader| {
            Ok(reader.next_bytes()?.map(|lines| lines.map(<[u8]>::to_vec).collect()))
        })
    }

    fn is_splittable(&self, path: &FilePath, conf: &Configuration) -> Result<bool> {
        can_split(path, conf)
    }
}

impl InputFormat for TextWithOffsetFormat {
    type Record = (u64, String);
    type Reader = LineRecords<(u64, String)>;

    fn open(&self, split: &FileSplit, context: &ReadContext) -> Result<Self::Reader> {
        LineRecords::open(split, context, |reader| {
            Ok(next_strings(reader)?.map(|lines| reader.offsets().zip(lines).collect()))
        })
    }

    fn is_splittable(&self, path: &FilePath, conf: &Configuration) -> Result<bool> {
        Ok(can_split(path, conf)? && Codec::of_file(path)?.is_none())
    }
}

impl InputFormat for TextWithPathFormat {
    type Record = (String, String);
    type Reader = LineRecords<(String, String)>;

    fn open(&self, split: &FileSplit, context: &ReadContext) -> Result<Self::Reader> {
        LineRecords::open(split, context, |reader| {
            let path = reader.path();
            Ok(reader.next_strs()?.map(|lines| lines.map(|line| (path.clone(), line.to_owned())).collect()))
        })
    }

    fn is_splittable(&self, path: &FilePath, conf: &Configuration) -> Result<bool> {
        can_split(path, conf)
    }
}
