//! Writes ORC, with footers that say what Spark's do.

use std::io::Write;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::compute::concat;
use arrow::datatypes::{DataType, FieldRef, SchemaRef, TimeUnit};
use bytes::Bytes;
use orc_rust::ArrowWriterBuilder;
use orc_rust::compression::CompressionType;
use orc_rust::proto::column_encoding::Kind as Encoding;
use orc_rust::proto::{
    CalendarKind, ColumnEncoding, Footer, Metadata, Stream, StringPair, StripeFooter, StripeInformation,
    StripeStatistics,
};
use serde::{Deserialize, Serialize};

use super::encode::encode;
use super::messages::Packing;
use super::tally::{Tally, describe};
use super::time;
use super::types::SPARK_TYPE;
use crate::adapt::{batch_of, retag};
use crate::error::refuse;
use crate::legacy::to_legacy;
use crate::options::Options;
use crate::types::{change_scalars, interval_as_integer, type_name};
use crate::value::Zone;
use crate::{Error, Result};

const MAGIC: &[u8] = b"ORC";
/// Unless an option says otherwise, a stripe ends at this size in memory, or sooner if memory is short.
const STRIPE_BYTES: usize = 64 << 20;
const CODECS: [(&str, Option<CompressionType>); 6] = [
    ("snappy", Some(CompressionType::Snappy)),
    ("zlib", Some(CompressionType::Zlib)),
    ("zstd", Some(CompressionType::Zstd)),
    ("lz4", Some(CompressionType::Lz4)),
    ("none", None),
    ("uncompressed", None),
];

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct WriteOptions {
    /// A position in `CODECS`.
    codec: usize,
    stripe_bytes: usize,
    zone: Zone,
}

/// A file that is being written.
pub(crate) struct OrcWriter<W> {
    out: W,
    options: WriteOptions,
    /// The columns, in Spark's types and in those that are stored.
    schema: SchemaRef,
    given: SchemaRef,
    packing: Packing,
    footer: Footer,
    stripes: Vec<StripeInformation>,
    statistics: Metadata,
    in_file: Vec<Tally>,
    length: u64,
    /// The next stripe.
    in_stripe: Vec<Tally>,
    held: Vec<RecordBatch>,
    bytes: usize,
    most_bytes: usize,
}

impl WriteOptions {
    pub(crate) fn new(options: &mut Options, fields: &[FieldRef], zone: &Zone) -> Result<Self> {
        if let Some(field) = fields.iter().find(|field| stored_type(field.data_type()).is_none()) {
            refuse!(
                "the column {} is of type {}, which cannot be written as ORC; use Parquet or Avro, or cast it",
                field.name(),
                type_name(field.data_type())
            );
        }
        // It is for readers, and columns are written in the table's order.
        options.flag(&["positionalEvolution", "orc.force.positional.evolution"])?;
        let names = Vec::from_iter(CODECS.iter().map(|(name, _)| *name).zip(0..));
        let codec = options.choice(&["compression", "orc.compress"], &names)?.unwrap_or(0);
        Ok(Self { codec, stripe_bytes: options.number("orc.stripe.size")?.unwrap_or(STRIPE_BYTES), zone: zone.clone() })
    }
}

/// What is stored for a column of this type, if that can be written.
fn stored_type(data_type: &DataType) -> Option<DataType> {
    use DataType::*;
    match data_type {
        Boolean | Int8 | Int16 | Int32 | Int64 | Float32 | Float64 | Utf8 | Binary | Date32 => Some(data_type.clone()),
        Timestamp(_, Some(_)) => Some(Timestamp(TimeUnit::Microsecond, None)),
        Timestamp(_, None) => Some(Int64),
        other => interval_as_integer(other),
    }
}

impl<W: Write> OrcWriter<W> {
    /// Timestamps must be in microseconds.
    pub(crate) fn new(mut out: W, schema: SchemaRef, options: &WriteOptions, most_bytes: usize) -> Result<Self> {
        out.write_all(MAGIC)?;
        let given = change_scalars(schema.fields(), |it| stored_type(it).unwrap_or(DataType::Null));
        let failed = |cause| Error::Invalid(format!("cannot write ORC: {cause}"));
        let (packing, footer) = empty_file(&given, CODECS[options.codec].1).map_err(failed)?;
        Ok(Self {
            out,
            packing,
            footer,
            options: options.clone(),
            given,
            statistics: Metadata::default(),
            in_file: vec![Tally::default(); schema.fields().len()],
            in_stripe: vec![Tally::default(); schema.fields().len()],
            schema,
            stripes: Vec::new(),
            length: MAGIC.len() as u64,
            held: Vec::new(),
            bytes: 0,
            most_bytes: most_bytes.min(options.stripe_bytes),
        })
    }

    pub(crate) fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        let zone = &self.options.zone;
        let mut columns = Vec::new();
        for ((column, field), tally) in batch.columns().iter().zip(self.given.fields()).zip(&mut self.in_stripe) {
            let given = to_legacy(column, zone).and_then(|column| {
                let stored = match field.data_type() {
                    DataType::Timestamp(..) => Arc::new(time::as_if_in_utc(&column, zone)?) as ArrayRef,
                    other if other == column.data_type() => column.clone(),
                    other => retag(&column, other.clone())?,
                };
                tally.add(&Tally::of(if stored.data_type().is_integer() { &stored } else { &column })?);
                Ok(stored)
            });
            let given = given.map_err(|cause| Error::unwritable(field.name(), cause))?;
            self.bytes += given.to_data().get_slice_memory_size()?;
            columns.push(given);
        }
        self.held.push(batch_of(&self.given, columns, batch.num_rows())?);
        if self.bytes >= self.most_bytes {
            self.end_stripe()?;
        }
        Ok(())
    }

    pub(crate) fn finish(mut self) -> Result<W> {
        self.end_stripe()?;
        let mut footer = self.footer;
        for (own, field) in footer.types[1..].iter_mut().zip(self.schema.fields()) {
            if stored_type(field.data_type()).is_some_and(|given| given.is_integer() && given != *field.data_type()) {
                let name = type_name(field.data_type()).to_lowercase();
                own.attributes.push(StringPair { key: Some(SPARK_TYPE.into()), value: Some(name) });
            }
        }
        footer.statistics = describe(&self.in_file, &self.given, &self.options.zone);
        footer.set_calendar(CalendarKind::JulianGregorian);
        footer.number_of_rows = Some(self.stripes.iter().map(StripeInformation::number_of_rows).sum());
        (footer.stripes, footer.content_length) = (self.stripes, Some(self.length));
        self.out.write_all(&self.packing.tail(&self.statistics, &footer))?;
        Ok(self.out)
    }

    /// Writes the rows that are held, if there are any.
    fn end_stripe(&mut self) -> Result<()> {
        let (held, offset) = (std::mem::take(&mut self.held), self.length);
        let rows: usize = held.iter().map(RecordBatch::num_rows).sum();
        if rows == 0 {
            return Ok(());
        }
        let encoded_as = |kind: Encoding| ColumnEncoding { kind: Some(kind.into()), ..ColumnEncoding::default() };
        let (columns, writer_timezone) = (vec![encoded_as(Encoding::Direct)], Some(self.options.zone.java_name()));
        let mut footer = StripeFooter { columns, writer_timezone, ..StripeFooter::default() };
        for index in 0..self.given.fields().len() {
            let encoded = encode(&concat(&Vec::from_iter(held.iter().map(|batch| &**batch.column(index))))?)?;
            footer.columns.push(encoded_as(encoded.encoding));
            for (kind, stream) in encoded.streams {
                let stored = self.packing.compress(stream)?;
                self.out.write_all(&stored)?;
                self.length += stored.len() as u64;
                let (column, length) = (Some(index as u32 + 1), Some(stored.len() as u64));
                footer.streams.push(Stream { kind: Some(kind.into()), column, length });
            }
        }
        let footer = self.packing.pack(&footer);
        self.out.write_all(&footer)?;
        self.stripes.push(StripeInformation {
            offset: Some(offset),
            index_length: Some(0),
            data_length: Some(self.length - offset),
            footer_length: Some(footer.len() as u64),
            number_of_rows: Some(rows as u64),
            ..StripeInformation::default()
        });
        (self.length, self.bytes) = (self.length + footer.len() as u64, 0);
        let col_stats = describe(&self.in_stripe, &self.given, &self.options.zone);
        self.statistics.stripe_stats.push(StripeStatistics { col_stats });
        self.in_file.iter_mut().zip(&mut self.in_stripe).for_each(|(all, own)| all.add(&std::mem::take(own)));
        Ok(())
    }
}

/// The end of the library's file of no rows, which has the types and the codec.
fn empty_file(schema: &SchemaRef, codec: Option<CompressionType>) -> Result<(Packing, Footer), String> {
    let mut file = Vec::new();
    let builder = codec
        .into_iter()
        .fold(ArrowWriterBuilder::new(&mut file, schema.clone()), |it, codec| it.with_compression(codec));
    builder.try_build().and_then(|writer| writer.close()).map_err(|error| error.to_string())?;
    let (packing, taken) = Packing::new(&file)?;
    let end = file.len() - taken as usize;
    let footer = packing.unpack(Bytes::from(file).slice(end - packing.postscript.footer_length() as usize..end))?;
    Ok((packing, footer))
}
