//! Reads the row groups of a split. It holds the wanted columns of one at a time, as they are stored.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::compute::filter_record_batch;
use arrow::datatypes::{Fields, Schema, SchemaRef};
use howdah_hadoop::FileVersion;
use howdah_hadoop::input::{FileSplit, ReadContext};
use parquet::DecodeResult;
use parquet::arrow::ProjectionMask;
use parquet::arrow::push_decoder::{ParquetPushDecoder, ParquetPushDecoderBuilder};
use parquet::basic::Type;
use parquet::file::metadata::RowGroupMetaData;

use super::footer::{Footer, decode, start_and_middle};
use super::statistics::summarize;
use crate::batches::{BATCH_BYTES, batches, lazily};
use crate::calendar::{Calendars, Rebase};
use crate::condition::Summary;
use crate::fetch::Fetcher;
use crate::names::{match_names, names_of};
use crate::stored::fit;
use crate::{Batches, Condition, Error, Result};

/// How to read a file.
pub(crate) struct Request {
    /// The columns that `condition` counts.
    pub(crate) table: Fields,
    pub(super) condition: Condition,
    pub(super) batch_rows: usize,
    pub(super) calendars: Calendars,
    pub(super) zone: String,
    /// The numbers of the file's rows to leave out, in rising order.
    pub(crate) deleted: Vec<u64>,
    /// The name that a field with each of these ids must have.
    pub(crate) names_by_id: HashMap<i32, String>,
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
    deleted: Vec<u64>,
    /// Row groups, each with the number of its first row.
    waiting: VecDeque<(usize, u64)>,
    current: Option<Group>,
}

/// A row group that is being read. If no column is wanted, only its rows are counted.
struct Group {
    decoder: Option<ParquetPushDecoder>,
    start: u64,
    next_row: u64,
    rows_left: usize,
}

impl Request {
    /// A request for every row.
    pub(super) fn new(batch_rows: usize, zone: &str) -> Self {
        let (table, calendars, deleted, names_by_id) = Default::default();
        Self { table, condition: Condition::ANY_ROW, batch_rows, calendars, zone: zone.into(), deleted, names_by_id }
    }

    /// Starts fetching the footer, and leaves the rest to the first batch.
    pub(crate) fn start(
        self,
        part: &FileSplit,
        input: &ReadContext,
        choose: impl FnOnce(&Fields) -> Result<Fields> + 'static,
    ) -> Batches {
        let (fetcher, part) = (Fetcher::start(part.file(), input), part.clone());
        lazily(move || self.open(&part, fetcher, choose).map(|mut reader| batches(move || reader.next_batch())))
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

        if let Some(&position) = decoded.iter().find(|&&position| footer.has_variant(position)) {
            let name = footer.fields()[position].name();
            let cause = format!("the column {name} holds the type VARIANT, which is not supported; leave it out");
            return Err(Error::reading(&file.path, cause));
        }
        if let Some(name) = footer.misnamed(&self.names_by_id) {
            let cause = format!("its table knows its column {name} only by a field id, which is not supported");
            return Err(Error::reading(&file.path, cause));
        }

        let rebase = footer.rebase(self.calendars, &self.zone);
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
        let mut rows = 0;
        let groups = footer.groups().iter().enumerate().filter_map(|(index, group)| {
            let first_row = rows;
            rows += group.num_rows() as u64;
            (is_ours(group) && may_pass(group)).then_some((index, first_row))
        });
        let waiting = decode(&file, file.length, || Ok(groups.collect()))?;
        let (schema, batch_rows, deleted) = (Arc::new(Schema::new(wanted)), self.batch_rows, self.deleted);
        Ok(Reader {
            file,
            fetcher,
            footer,
            rebase,
            schema,
            positions,
            decoded,
            batch_rows,
            deleted,
            waiting,
            current: None,
        })
    }
}

impl Reader {
    fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        loop {
            let Some(Group { decoder, start, next_row, rows_left }) =
                self.current.as_mut().filter(|it| it.rows_left > 0)
            else {
                self.current = None;
                let Some((index, first_row)) = self.waiting.pop_front() else { return Ok(None) };
                self.current = Some(self.begin(index, first_row)?);
                continue;
            };
            let decoded = decoder.as_mut().map(|it| decode(&self.file, *start, || it.try_decode())).transpose()?;
            let (columns, rows) = match (decoded, decoder) {
                (None, _) => (Vec::new(), self.batch_rows.min(*rows_left)),
                (Some(DecodeResult::NeedsData(ranges)), Some(decoder)) => {
                    let data = self.fetcher.ranges(&ranges)?;
                    decode(&self.file, *start, || decoder.push_ranges(ranges, data))?;
                    continue;
                }
                (Some(DecodeResult::Data(batch)), _) if batch.num_rows() <= *rows_left => {
                    (batch.columns().to_vec(), batch.num_rows())
                }
                _ => {
                    let reason = "a row group does not have the row count that the footer gives";
                    return Err(Error::corrupt(&self.file.path, *start, reason));
                }
            };
            let first_row = *next_row;
            (*next_row, *rows_left) = (first_row + rows as u64, *rows_left - rows);
            return self.without_deleted(self.adapt(&columns, rows)?, first_row).map(Some);
        }
    }

    fn begin(&self, index: usize, next_row: u64) -> Result<Group> {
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
        Ok(Group { decoder, start, next_row, rows_left: rows })
    }

    fn adapt(&self, decoded: &[ArrayRef], rows: usize) -> Result<RecordBatch> {
        let stored = self.footer.about().schema_descr().columns();
        fit(&self.file.path, &self.schema, rows, |column| {
            let position = self.positions[column]?;
            let values = &decoded[self.decoded.partition_point(|&earlier| earlier < position)];
            let is_int96 = self.footer.leaves[position].iter().map(|&leaf| stored[leaf].physical_type() == Type::INT96);
            Some(self.rebase.apply(values, is_int96))
        })
    }

    /// `batch`, which starts at the file's row `first`, without the rows that are deleted.
    fn without_deleted(&self, batch: RecordBatch, first: u64) -> Result<RecordBatch> {
        let position = |row: u64| self.deleted.partition_point(|&deleted| deleted < row);
        let deleted = &self.deleted[position(first)..position(first + batch.num_rows() as u64)];
        if deleted.is_empty() {
            return Ok(batch);
        }
        let mut is_kept = vec![true; batch.num_rows()];
        deleted.iter().for_each(|row| is_kept[(row - first) as usize] = false);
        Ok(filter_record_batch(&batch, &is_kept.into())?)
    }
}
