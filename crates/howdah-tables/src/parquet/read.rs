//! Reads the row groups of a split. It holds the wanted columns of one at a time, as they are stored.

use std::collections::{HashMap, VecDeque};
use std::iter::once_with;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, new_null_array};
use arrow::datatypes::{Fields, Schema, SchemaRef};
use howdah_hadoop::FileVersion;
use howdah_hadoop::input::{FileSplit, ReadContext};
use parquet::DecodeResult;
use parquet::arrow::ProjectionMask;
use parquet::arrow::push_decoder::{ParquetPushDecoder, ParquetPushDecoderBuilder};
use parquet::file::metadata::RowGroupMetaData;

use super::calendar::{Calendars, Rebase};
use super::fetch::Fetcher;
use super::footer::{Footer, decode, start_and_middle};
use super::statistics::summarize;
use crate::adapt::{adapt, batch_of};
use crate::condition::Summary;
use crate::names::{match_names, names_of};
use crate::rows::BATCH_BYTES;
use crate::scan::{batches, flatten};
use crate::{Batches, Condition, Error, Result};

/// How to read a file.
pub(super) struct Request {
    /// The columns that `condition` counts.
    pub(super) table: Fields,
    pub(super) condition: Condition,
    pub(super) batch_rows: usize,
    pub(super) calendars: Calendars,
    pub(super) zone: String,
}

struct Reader {
    file: FileVersion,
    fetcher: Fetcher,
    footer: Footer,
    rebase: Rebase,
    schema: SchemaRef,
    /// For each column of `schema`, its position in the file, and the positions that are decoded, in rising order.
    positions: Vec<Option<usize>>,
    decoded: Vec<usize>,
    batch_rows: usize,
    waiting: VecDeque<usize>,
    current: Option<Group>,
}

/// A row group that is being read. If no column is wanted, only its rows are counted.
struct Group {
    decoder: Option<ParquetPushDecoder>,
    start: u64,
    rows_left: usize,
}

impl Request {
    /// Starts fetching the footer, and leaves the rest to the first batch.
    pub(super) fn start(
        self,
        part: &FileSplit,
        input: &ReadContext,
        choose: impl FnOnce(&Fields) -> Result<Fields> + 'static,
    ) -> Batches {
        let (fetcher, part) = (Fetcher::start(part.file(), input), part.clone());
        let open = move || self.open(&part, fetcher, choose).map(|mut reader| batches(move || reader.next_batch()));
        Box::new(once_with(open).flat_map(flatten))
    }

    fn open(
        self,
        part: &FileSplit,
        mut fetcher: Fetcher,
        choose: impl FnOnce(&Fields) -> Result<Fields>,
    ) -> Result<Reader> {
        let (file, footer) = (part.file().clone(), Footer::read(&mut fetcher, part.file())?);
        let wanted = choose(footer.fields())?;
        let positions =
            match_names(&names_of(&wanted), footer.fields()).map_err(|it| Error::reading(&file.path, it))?;
        let mut decoded: Vec<_> = positions.iter().flatten().copied().collect();
        decoded.sort_unstable();

        let rebase = Rebase::new(&footer, self.calendars, &self.zone);
        let in_file = match_names(&names_of(&self.table), footer.fields());
        let may_pass = |group: &RowGroupMetaData| {
            let summarize = |column: usize| match in_file.as_ref().map(|positions| positions[column]) {
                Ok(Some(position)) => summarize(&footer, group, position, self.table[column].data_type(), &rebase),
                Ok(None) => Summary { has_only_nulls: true, ..Summary::default() },
                Err(_) => Summary::default(),
            };
            let mut known = HashMap::new();
            self.condition.may_hold(&mut |column| known.entry(column).or_insert_with(|| summarize(column)).clone())
        };
        let is_ours = |group: &RowGroupMetaData| (part.start()..part.end()).contains(&start_and_middle(group).1);
        let groups = footer.groups().iter().enumerate().filter(|(_, group)| is_ours(group) && may_pass(group));
        let waiting = decode(&file, file.length, || Ok(groups.map(|(index, _)| index).collect()))?;
        let (schema, batch_rows) = (Arc::new(Schema::new(wanted)), self.batch_rows);
        Ok(Reader { file, fetcher, footer, rebase, schema, positions, decoded, batch_rows, waiting, current: None })
    }
}

impl Reader {
    fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        loop {
            let Some(Group { decoder, start, rows_left }) = self.current.as_mut().filter(|it| it.rows_left > 0) else {
                self.current = None;
                let Some(index) = self.waiting.pop_front() else { return Ok(None) };
                self.current = Some(self.begin(index)?);
                continue;
            };
            let Some(decoder) = decoder else {
                let rows = self.batch_rows.min(*rows_left);
                *rows_left -= rows;
                return self.adapt(&[], rows).map(Some);
            };
            match decode(&self.file, *start, || decoder.try_decode())? {
                DecodeResult::NeedsData(ranges) => {
                    let data = self.fetcher.ranges(&ranges)?;
                    decode(&self.file, *start, || decoder.push_ranges(ranges, data))?;
                }
                DecodeResult::Data(batch) if batch.num_rows() <= *rows_left => {
                    *rows_left -= batch.num_rows();
                    return self.adapt(batch.columns(), batch.num_rows()).map(Some);
                }
                _ => {
                    let reason = "a row group does not have the row count that the footer gives";
                    return Err(howdah_hadoop::Error::corrupt(&self.file.path, *start, reason).into());
                }
            }
        }
    }

    fn begin(&self, index: usize) -> Result<Group> {
        let group = &self.footer.groups()[index];
        let (start, rows) = (start_and_middle(group).0, group.num_rows() as usize);
        let leaves = || self.decoded.iter().flat_map(|&column| self.footer.leaves[column].iter().copied());
        let size = |leaf| {
            group.column(leaf).unencoded_byte_array_data_bytes().unwrap_or(group.column(leaf).uncompressed_size())
        };
        let row_bytes = leaves().map(|leaf| size(leaf) as f64).sum::<f64>() / rows as f64;
        let build = || {
            ParquetPushDecoderBuilder::new_with_metadata(self.footer.metadata.clone())
                .with_projection(ProjectionMask::leaves(self.footer.about().schema_descr(), leaves()))
                .with_row_groups(vec![index])
                .with_batch_size(((BATCH_BYTES as f64 / row_bytes) as usize).clamp(1, self.batch_rows))
                .build()
        };
        let decoder = (!self.decoded.is_empty()).then(|| decode(&self.file, start, build)).transpose()?;
        Ok(Group { decoder, start, rows_left: rows })
    }

    fn adapt(&self, decoded: &[ArrayRef], rows: usize) -> Result<RecordBatch> {
        let stored = self.footer.about().schema_descr().columns();
        let columns = self.schema.fields().iter().zip(&self.positions).map(|(field, position)| {
            let Some(position) = *position else { return Ok(new_null_array(field.data_type(), rows)) };
            let values = &decoded[self.decoded.partition_point(|&earlier| earlier < position)];
            let types = self.footer.leaves[position].iter().map(|&leaf| stored[leaf].physical_type());
            self.rebase.apply(values, types).and_then(|values| adapt(&values, field.data_type())).map_err(|cause| {
                Error::reading(&self.file.path, format_args!("the column {} does not fit: {cause}", field.name()))
            })
        });
        Ok(batch_of(&self.schema, columns.collect::<Result<_>>()?, rows)?)
    }
}
