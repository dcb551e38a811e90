//! Reads the stripes of a split. It holds the wanted columns of one at a time, as they are stored.

use std::collections::VecDeque;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, RecordBatch, StringArray};
use arrow::datatypes::{DataType, FieldRef, Schema, SchemaRef};
use howdah_hadoop::FilePath;
use howdah_hadoop::input::{FileSplit, ReadContext};
use orc_rust::array_decoder::NaiveStripeDecoder;
use orc_rust::proto::r#type::Kind;
use serde::{Deserialize, Serialize};

use super::numbers::Numbers;
use super::statistics::summarize;
use super::stripe::Fetched;
use super::tail::{Tail, bytes_of, decode, end_of};
use super::types::Column;
use super::{stripe, time};
use crate::adapt::{reshape, retag};
use crate::batches::{BATCH_BYTES, batches, lazily};
use crate::calendar::gregorian_dates;
use crate::condition::Summary;
use crate::fetch::Fetcher;
use crate::layout::{Origin, Reading};
use crate::names::{match_names, names_of};
use crate::options::Options;
use crate::stored::{Description, Merging, Survey, fit};
use crate::types::field;
use crate::value::Zone;
use crate::{Batches, Density, Error, Result};

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct ReadOptions {
    merging: Merging,
    is_by_position: bool,
}

struct Reader {
    path: FilePath,
    fetcher: Fetcher,
    tail: Tail,
    schema: SchemaRef,
    /// For each column of `schema`, its position in the file, and the positions that are decoded, in rising order.
    positions: Vec<Option<usize>>,
    decoded: Vec<usize>,
    zone: Zone,
    /// A `CHAR` keeps its padding only in a table that declares its columns.
    trims: bool,
    batch_rows: usize,
    waiting: VecDeque<usize>,
    current: Option<OpenStripe>,
}

/// If no column is wanted, only its rows are counted.
struct OpenStripe {
    /// For each column that is decoded, its decoder, unless it is the next of those that `rest` gives.
    numbers: Vec<Option<Numbers>>,
    rest: Option<NaiveStripeDecoder>,
    batch_rows: usize,
    writer_zone: Option<String>,
    start: u64,
    rows_left: usize,
}

impl OpenStripe {
    /// The number of rows, and the columns that are decoded.
    fn next_batch(&mut self) -> Result<(usize, Vec<ArrayRef>), String> {
        let rows = self.batch_rows.min(self.rows_left);
        self.rows_left -= rows;
        let rest = self.rest.as_mut().and_then(Iterator::next).transpose().map_err(|error| error.to_string())?;
        let mut rest = rest.filter(|batch| batch.num_rows() == rows).into_iter().flat_map(|it| it.into_parts().1);
        let column = |numbers: &mut Option<Numbers>| match numbers {
            Some(numbers) => numbers.next_batch(rows),
            None => rest.next().ok_or_else(|| "a stripe has fewer rows than the footer gives".into()),
        };
        Ok((rows, self.numbers.iter_mut().map(column).collect::<Result<_, _>>()?))
    }
}

impl ReadOptions {
    pub(crate) fn new(options: &mut Options) -> Result<Self> {
        // A table keeps these for its writers.
        options.text(&["orc.compress"])?;
        options.text(&["orc.stripe.size"])?;
        let is_by_position = options.flag(&["positionalEvolution", "orc.force.positional.evolution"])? == Some(true);
        Ok(Self { merging: Merging::new(options)?, is_by_position })
    }
}

pub(crate) fn columns(options: &ReadOptions, survey: Survey) -> Result<(Vec<FieldRef>, Origin, Density)> {
    let input = survey.input;
    options.merging.columns(survey, |file| {
        let mut fetcher = Fetcher::start(&file, input);
        move || {
            let tail = Tail::read(&mut fetcher, &file)?;
            let (rows, bytes) = (tail.footer.number_of_rows() as f64, bytes_of(tail.footer.statistics.iter()));
            Ok(Description { fields: tail.fields(), rows, bytes: bytes.max(rows * tail.columns.len() as f64 * 8.0) })
        }
    })
}

pub(crate) fn read(reading: &Reading, options: &ReadOptions, part: &FileSplit, input: &ReadContext) -> Result<Batches> {
    let (fetcher, reading, options, part) =
        (Fetcher::start(part.file(), input), reading.clone(), *options, part.clone());
    Ok(lazily(move || Reader::open(&reading, options, &part, fetcher).map(|mut it| batches(move || it.next_batch()))))
}

/// The position in the file of each of the table's `stored` columns. Hive before 2.0 named them `_col0` and so on.
fn match_columns(stored: &[FieldRef], tail: &Tail, is_forced: bool) -> Result<Vec<Option<usize>>, String> {
    let (found, names) = (tail.fields(), names_of(stored));
    let is_unnamed = found.iter().all(|field| field.name().starts_with("_col") && !names.contains(&&**field.name()));
    if !is_forced && !is_unnamed {
        return match_names(&names, &found);
    }
    match found.len() > stored.len() {
        true => Err(format!("its {} columns go by position, but its table has only {}", found.len(), stored.len())),
        false => Ok((0..stored.len()).map(|position| (position < found.len()).then_some(position)).collect()),
    }
}

impl Reader {
    fn open(reading: &Reading, options: ReadOptions, part: &FileSplit, mut fetcher: Fetcher) -> Result<Self> {
        let (path, tail, stored) = (part.path().clone(), Tail::read(&mut fetcher, part.file())?, reading.stored());
        let in_file = match_columns(stored, &tail, options.is_by_position).map_err(|it| Error::reading(&path, it))?;
        let positions: Vec<_> = reading.wanted().into_iter().map(|column| in_file[column]).collect();
        let decoded = Vec::from_iter((0..tail.columns.len()).filter(|position| positions.contains(&Some(*position))));
        for Column { name, ids, .. } in decoded.iter().map(|&position| &tail.columns[position]) {
            if tail.footer.types[ids.clone()].iter().any(|it| it.kind() == Kind::Union) {
                let cause = format!("the column {name} holds the type UNIONTYPE, which is not supported; leave it out");
                return Err(Error::reading(&path, cause));
            }
        }
        let condition = reading.stored_condition();
        let is_wanted = |&index: &usize| {
            let stripe = &tail.footer.stripes[index];
            (part.start()..part.end()).contains(&stripe.offset().midpoint(end_of(stripe)))
                && condition.may_hold(&mut |column| match in_file[column] {
                    Some(position) => summarize(&tail, index, &tail.columns[position], stored[column].data_type()),
                    None => Summary { has_only_nulls: true, ..Summary::default() },
                })
        };
        Ok(Self {
            waiting: (0..tail.footer.stripes.len()).filter(is_wanted).collect(),
            schema: reading.wanted_schema()?,
            zone: Zone::parse(&reading.zone)?,
            trims: reading.table.origin != Origin::Declared,
            batch_rows: reading.batch_rows,
            current: None,
            path,
            fetcher,
            tail,
            positions,
            decoded,
        })
    }

    fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        let stripe = loop {
            if let Some(stripe) = self.current.as_mut().filter(|stripe| stripe.rows_left > 0) {
                break stripe;
            }
            self.current = None;
            let Some(index) = self.waiting.pop_front() else { return Ok(None) };
            self.current = Some(self.begin(index)?);
        };
        let (rows, columns) = decode(&self.path, stripe.start, || stripe.next_batch())?;
        let writer_zone = stripe.writer_zone.clone();
        let adapted = fit(&self.path, &self.schema, rows, |column| {
            let position = self.positions[column]?;
            let values = &columns[self.decoded.partition_point(|&earlier| earlier < position)];
            let wanted = self.schema.field(column).data_type();
            Some(self.convert(values, &self.tail.columns[position], wanted, writer_zone.as_deref()))
        });
        adapted.map(Some)
    }

    fn begin(&self, index: usize) -> Result<OpenStripe> {
        let about = &self.tail.footer.stripes[index];
        let (start, rows_left) = (about.offset(), about.number_of_rows() as usize);
        let columns: Vec<_> = self.decoded.iter().map(|&position| &self.tail.columns[position]).collect();
        if columns.is_empty() {
            let (numbers, batch_rows) = (Vec::new(), self.batch_rows);
            return Ok(OpenStripe { numbers, rest: None, batch_rows, writer_zone: None, start, rows_left });
        }
        let Fetched { numbers, rest, writer_zone } =
            stripe::fetch(&self.fetcher, &self.path, &self.tail, about, &columns)?;
        let ids = columns.iter().flat_map(|column| column.ids.clone());
        let row_bytes = bytes_of(ids.filter_map(|id| self.tail.statistics(index, id))).abs() / rows_left as f64;
        let batch_rows = ((BATCH_BYTES as f64 / row_bytes) as usize).clamp(1, self.batch_rows);
        let others = columns.iter().zip(&numbers).filter(|(_, numbers)| numbers.is_none());
        let fields = Vec::from_iter(others.map(|(it, _)| field(&it.name, it.decoded.clone())));
        let rest = decode(&self.path, start, || {
            let decoder = |fields| NaiveStripeDecoder::new(rest, Arc::new(Schema::new(fields)), batch_rows);
            Some(fields).filter(|fields| !fields.is_empty()).map(decoder).transpose().map_err(|it| it.to_string())
        })?;
        Ok(OpenStripe { numbers, rest, batch_rows, writer_zone, start, rows_left })
    }

    /// The `decoded` values of `column`, in Spark's type for it.
    fn convert(
        &self,
        decoded: &ArrayRef,
        column: &Column,
        wanted: &DataType,
        writer_zone: Option<&str>,
    ) -> Result<ArrayRef, String> {
        let scalars = self.tail.footer.types[column.ids.clone()].iter().filter(|it| it.subtypes.is_empty());
        let (mut kinds, is_legacy, utc) = (scalars.map(|it| it.kind()), self.tail.is_legacy(), Zone::utc());
        reshape(decoded, &column.data_type, &mut |values, to| match kinds.next() {
            Some(Kind::Timestamp) => {
                let writer = writer_zone.map_or(Ok(self.zone.clone()), Zone::parse);
                let writer = writer.map_err(|error| format!("it depends on its writer's zone: {error}"))?;
                // A column with no zone is to show the same on the clock.
                let reader = if matches!(wanted, DataType::Timestamp(_, None)) { &utc } else { &self.zone };
                Ok(Arc::new(time::instants(values, &writer, reader, is_legacy)?))
            }
            Some(Kind::TimestampInstant) => Ok(Arc::new(time::instants(values, &utc, &utc, is_legacy)?)),
            Some(Kind::Date) if is_legacy => gregorian_dates(values),
            Some(Kind::Char) if self.trims => {
                let texts = values.as_string::<i32>().iter().map(|text| Some(text?.trim_end_matches(' ')));
                Ok(Arc::new(texts.collect::<StringArray>()))
            }
            _ if values.data_type() == to => Ok(values.clone()),
            _ => retag(values, to.clone()),
        })
    }
}
