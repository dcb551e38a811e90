//! Parquet as an input format. As in Spark, a row group belongs to the split that holds its middle byte.

use super::columns::{Columns, with_spark_timestamps};
use super::fetch::Fetcher;
use super::schema::field_names;
use crate::Data;
use howdah_hadoop::input::{FileSplit, InputFormat, ReadContext};
use howdah_hadoop::{Configuration, Error, FilePath, Result};
use parquet::DecodeResult;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions};
use parquet::arrow::push_decoder::{ParquetPushDecoder, ParquetPushDecoderBuilder};
use parquet::errors::ParquetError;
use parquet::file::metadata::{ParquetMetaDataReader, RowGroupMetaData};
use serde::{Deserialize, Serialize};
use std::marker::PhantomData;
use std::sync::Arc;

/// Rows are decoded in batches of about this many bytes, and at most this many rows.
const BATCH_BYTES: i64 = 4 << 20;
const BATCH_ROWS: i64 = 2048;

#[derive(Serialize, Deserialize)]
#[serde(bound = "")]
pub(super) struct ParquetFormat<T>(PhantomData<fn() -> T>);

impl<T> ParquetFormat<T> {
    pub(super) fn new() -> Self {
        Self(PhantomData)
    }
}

impl<T: Data> InputFormat for ParquetFormat<T> {
    type Record = T;
    type Reader = Rows<T>;

    fn open(&self, split: &FileSplit, context: &ReadContext) -> Result<Rows<T>> {
        let fetcher = Fetcher::start(split.file(), context);
        Ok(Rows { split: split.clone(), fetcher, decoding: None, ready: Vec::new().into_iter() })
    }

    fn is_splittable(&self, _: &FilePath, _: &Configuration) -> Result<bool> {
        field_names::<T>().map(|_| true).map_err(Error::invalid)
    }

    fn enters_folder(&self, name: &str) -> bool {
        name.contains('=') && !name.starts_with('.')
    }
}

/// The records of one split. It holds the wanted columns of one row group, as they are stored.
pub(super) struct Rows<T> {
    split: FileSplit,
    fetcher: Fetcher,
    decoding: Option<(ParquetPushDecoder, Columns)>,
    ready: std::vec::IntoIter<T>,
}

impl<T: Data> Rows<T> {
    fn begin(&mut self) -> Result<(ParquetPushDecoder, Columns)> {
        let (split, path) = (&self.split, self.split.path());
        let failed = |error| unreadable(path, error);
        let footer = Arc::new(ParquetMetaDataReader::decode_metadata(&self.fetcher.footer()?).map_err(failed)?);
        let (mut groups, mut batch_rows) = (Vec::new(), BATCH_ROWS);
        for (index, group) in footer.row_groups().iter().enumerate() {
            let middle = middle(group, split.file().length)
                .ok_or_else(|| Error::corrupt(path, split.file().length, "its footer puts a column outside it"))?;
            if (split.start()..split.end()).contains(&middle) && group.num_rows() > 0 {
                groups.push(index);
                batch_rows = batch_rows.min(BATCH_BYTES / (group.total_byte_size() / group.num_rows()).max(1));
            }
        }

        let options = ArrowReaderOptions::new().with_skip_arrow_metadata(true);
        let plain = ArrowReaderMetadata::try_new(footer.clone(), options.clone()).map_err(failed)?;
        let schema = Arc::new(with_spark_timestamps(plain.schema(), plain.parquet_schema()));
        let columns = Columns::new::<T>(path, &schema).map_err(|reason| mismatch::<T>(path, &reason))?;
        let metadata = ArrowReaderMetadata::try_new(footer, options.with_schema(schema)).map_err(failed)?;
        let decoder = ParquetPushDecoderBuilder::new_with_metadata(metadata)
            .with_projection(ProjectionMask::roots(plain.parquet_schema(), columns.indices()))
            .with_row_groups(groups)
            .with_batch_size(batch_rows.max(1) as usize);
        Ok((decoder.build().map_err(failed)?, columns))
    }

    fn next_batch(&mut self) -> Result<Option<Vec<T>>> {
        let decoding = self.decoding.take().map_or_else(|| self.begin(), Ok)?;
        let ((decoder, columns), path) = (self.decoding.insert(decoding), self.split.path());
        loop {
            match decoder.try_decode().map_err(|error| unreadable(path, error))? {
                DecodeResult::NeedsData(ranges) => {
                    let data = self.fetcher.ranges(&ranges)?;
                    decoder.push_ranges(ranges, data).map_err(|error| unreadable(path, error))?;
                }
                DecodeResult::Data(batch) => {
                    return columns.records(&batch).map(Some).map_err(|reason| mismatch::<T>(path, &reason));
                }
                DecodeResult::Finished => return Ok(None),
            }
        }
    }
}

impl<T: Data> Iterator for Rows<T> {
    type Item = Result<T>;

    fn next(&mut self) -> Option<Result<T>> {
        while self.ready.len() == 0 {
            match self.next_batch().transpose()? {
                Ok(records) => self.ready = records.into_iter(),
                Err(error) => return Some(Err(error)),
            }
        }
        self.ready.next().map(Ok)
    }
}

/// The middle byte of `group`. `None` if a column is not within the file, since no split would then own it.
fn middle(group: &RowGroupMetaData, file_length: u64) -> Option<u64> {
    let (mut first, mut last) = (file_length - 1, 0);
    for column in group.columns() {
        let start = u64::try_from(column.dictionary_page_offset().unwrap_or(column.data_page_offset())).ok()?;
        let end = start + u64::try_from(column.compressed_size()).ok()?;
        (first, last) = (first.min(start), last.max(end));
    }
    (last < file_length).then(|| first.midpoint(last))
}

fn unreadable(path: &FilePath, error: ParquetError) -> Error {
    Error::invalid(format!("{path} is damaged, or uses a part of Parquet that is not supported: {error}"))
}

fn mismatch<T>(path: &FilePath, reason: &str) -> Error {
    Error::invalid(format!("cannot read {path} as {}: {reason}", std::any::type_name::<T>()))
}
