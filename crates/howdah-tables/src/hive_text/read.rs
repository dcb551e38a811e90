//! Reads the rows of a split, without those of the file's header and footer.

use std::collections::VecDeque;

use arrow::array::RecordBatch;
use arrow::datatypes::{FieldRef, SchemaRef};
use encoding_rs::Encoding;
use howdah_hadoop::input::{FileSplit, InputFormat, ReadContext};
use howdah_hadoop::sequence::{SequenceFileFormat, SequenceRecords, VInt, Writable};
use howdah_hadoop::text::LineReader;

use super::open_csv::Quoting;
use super::options::{ENCODING, ReadOptions};
use super::parse::Parser;
use super::scalar;
use crate::adapt::batch_of;
use crate::batches::{BATCH_BYTES, batches};
use crate::error::refuse;
use crate::layout::{Origin, Reading};
use crate::value::{Column, Parsing, Values, Zone};
use crate::{Batches, Kind, Result, csv};

enum Source {
    Text(Box<LineReader>),
    Sequence(Box<SequenceRecords<(Ignored, Row)>>),
}

/// The key of a record in a SequenceFile, and its value.
struct Ignored;
struct Row(Vec<u8>);

struct Rows {
    parser: Parser,
    quoting: Option<Quoting>,
    encoding: Option<&'static Encoding>,
    /// For each of the files' columns up to the last that is needed, its values if it is needed.
    columns: Vec<Option<Column>>,
    stored_count: usize,
    wanted: Vec<usize>,
    schema: SchemaRef,
    count: usize,
    bytes: usize,
    most_rows: usize,
    ready: VecDeque<RecordBatch>,
    header_lines: usize,
    /// The last lines so far, which are the footer unless more follow.
    held: VecDeque<Vec<u8>>,
    footer_lines: usize,
    value: String,
    had_open_quote: bool,
}

pub(crate) fn columns(options: &ReadOptions, declared: Vec<FieldRef>) -> Result<(Vec<FieldRef>, Origin)> {
    if declared.is_empty() {
        refuse!("{} has no names for its columns; declare them", options.kind.name());
    }
    if options.quoting.is_some() {
        csv::check_columns(&declared)?;
    }
    declared.iter().try_for_each(|field| options.syntax.check_depth(field.name(), field.data_type()))?;
    Ok((declared, Origin::Declared))
}

pub(crate) fn read(reading: &Reading, options: &ReadOptions, part: &FileSplit, input: &ReadContext) -> Result<Batches> {
    let mut source = Some(match options.kind {
        Kind::SequenceFile => Source::Sequence(Box::new(SequenceFileFormat::default().open(part, input)?)),
        _ => Source::Text(Box::new(LineReader::open(part, input)?)),
    });
    let (mut rows, path, input) = (Rows::new(reading, options, part)?, part.path().clone(), input.clone());
    Ok(batches(move || {
        while let (true, Some(lines)) = (rows.ready.is_empty(), &mut source) {
            let has_more = match lines {
                Source::Text(reader) => reader.next_bytes()?.map(|mut lines| lines.try_for_each(|it| rows.offer(it))),
                Source::Sequence(records) => records.next().transpose()?.map(|(_, row)| rows.offer(&row.0)),
            };
            if has_more.transpose()?.is_none() {
                source = None;
                rows.end_batch()?;
            }
        }
        if rows.parser.was_lossy.take() {
            input
                .warn(format!("{path} is not valid UTF-8, so its text may read as U+FFFD; set the table's {ENCODING}"));
        }
        if std::mem::take(&mut rows.had_open_quote) {
            input.warn(format!("{path} has a line that ends inside quotes; as in Spark, the rest of its row is NULL"));
        }
        Ok(rows.ready.pop_front())
    }))
}

impl Rows {
    fn new(reading: &Reading, options: &ReadOptions, part: &FileSplit) -> Result<Self> {
        let (wanted, stored) = (reading.wanted(), reading.stored());
        let needed = stored.iter().enumerate().take(wanted.iter().max().map_or(0, |last| last + 1));
        let columns =
            needed.map(|(at, field)| wanted.contains(&at).then(|| Column::new(field.data_type())).transpose());
        Ok(Self {
            parser: Parser::new(options.syntax.clone(), Parsing::new(Zone::parse(&reading.zone)?)),
            quoting: options.quoting,
            encoding: options.encoding()?,
            columns: columns.collect::<Result<_>>()?,
            stored_count: stored.len(),
            wanted,
            schema: reading.wanted_schema()?,
            count: 0,
            bytes: 0,
            most_rows: reading.batch_rows,
            ready: VecDeque::new(),
            header_lines: if part.start() == 0 { options.header_lines } else { 0 },
            held: VecDeque::new(),
            footer_lines: options.footer_lines,
            value: String::new(),
            had_open_quote: false,
        })
    }

    fn offer(&mut self, line: &[u8]) -> Result<()> {
        if self.header_lines > 0 {
            self.header_lines -= 1;
            return Ok(());
        }
        if self.footer_lines == 0 {
            return self.push(line);
        }
        self.held.push_back(line.into());
        let oldest = if self.held.len() > self.footer_lines { self.held.pop_front() } else { None };
        oldest.map_or(Ok(()), |line| self.push(&line))
    }

    fn push(&mut self, line: &[u8]) -> Result<()> {
        let decoded = self.encoding.map(|encoding| encoding.decode_without_bom_handling(line).0);
        let (line, parser) = (decoded.as_ref().map_or(line, |text| text.as_bytes()), &self.parser);
        if let Some(quoting) = self.quoting {
            self.had_open_quote |= !quoting.split(&parser.text(line), &mut self.value, |position, value| {
                match self.columns.get_mut(position) {
                    Some(Some(column)) if matches!(column.values, Values::Bytes(..)) => {
                        column.push_bytes(value.as_bytes())
                    }
                    Some(Some(column)) => _ = scalar::push(column, value.as_bytes(), &parser.parsing),
                    _ => {}
                }
            });
        } else {
            for (column, field) in self.columns.iter_mut().zip(parser.syntax.fields(line, 0, self.stored_count)) {
                if let Some(column) = column {
                    parser.push(column, field, 1);
                }
            }
        }
        (self.count, self.bytes) = (self.count + 1, self.bytes + line.len());
        self.columns.iter_mut().flatten().for_each(|column| column.resize(self.count));
        if self.count >= self.most_rows || self.bytes >= BATCH_BYTES { self.end_batch() } else { Ok(()) }
    }

    fn end_batch(&mut self) -> Result<()> {
        let finish = |column: &mut Option<Column>| column.as_mut().map(Column::finish).transpose();
        let arrays = self.columns.iter_mut().map(finish).collect::<Result<Vec<_>>>()?;
        let wanted = self.wanted.iter().filter_map(|&position| arrays[position].clone()).collect();
        self.ready.extend(Some(batch_of(&self.schema, wanted, self.count)?).filter(|batch| batch.num_rows() > 0));
        (self.count, self.bytes) = (0, 0);
        Ok(())
    }
}

impl Writable for Ignored {
    const CLASS: Option<&str> = None;

    fn from_bytes(_: &[u8]) -> Option<Self> {
        Some(Self)
    }

    fn write_to(&self, _: &mut Vec<u8>) {}
}

impl Writable for Row {
    const CLASS: Option<&str> = None;

    /// Hive takes a `Text` or a `BytesWritable`. Each starts with the length of the rest, in its own form.
    fn from_bytes(bytes: &[u8]) -> Option<Self> {
        let as_text = |prefix: usize| {
            let (length, row) = bytes.split_at_checked(prefix)?;
            (usize::try_from(VInt::from_bytes(length)?.0) == Ok(row.len())).then(|| row.to_vec())
        };
        (1..=5).find_map(as_text).or_else(|| Vec::from_bytes(bytes)).map(Self)
    }

    fn write_to(&self, out: &mut Vec<u8>) {
        self.0.write_to(out);
    }
}
