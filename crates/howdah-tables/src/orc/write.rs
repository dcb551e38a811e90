//! Writes ORC. The library encodes each stripe as a file of its own, whose footers are replaced to say what Spark's do.

use std::io::Write;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::datatypes::{DataType, FieldRef, SchemaRef, TimeUnit};
use bytes::Bytes;
use orc_rust::ArrowWriterBuilder;
use orc_rust::compression::CompressionType;
use orc_rust::proto::{CalendarKind, Footer, Metadata, StringPair, StripeFooter, StripeInformation, StripeStatistics};
use serde::{Deserialize, Serialize};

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
    /// The columns, in Spark's types and in those that the library is given.
    schema: SchemaRef,
    given: SchemaRef,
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
        if let Some(field) = fields.iter().find(|field| library_type(field.data_type()).is_none()) {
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

/// What the library is given for a column of this type, if it can write that.
fn library_type(data_type: &DataType) -> Option<DataType> {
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
        Ok(Self {
            out,
            options: options.clone(),
            given: change_scalars(schema.fields(), |it| library_type(it).unwrap_or(DataType::Null)),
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
                    DataType::Timestamp(..) => Arc::new(time::for_library(&column, zone)?) as ArrayRef,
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
        let (packing, mut footer) = self.end_stripe()?;
        for (own, field) in footer.types[1..].iter_mut().zip(self.schema.fields()) {
            if library_type(field.data_type()).is_some_and(|given| given.is_integer() && given != *field.data_type()) {
                let name = type_name(field.data_type()).to_lowercase();
                own.attributes.push(StringPair { key: Some(SPARK_TYPE.into()), value: Some(name) });
            }
        }
        footer.statistics = describe(&self.in_file, &self.given, &self.options.zone);
        footer.set_calendar(CalendarKind::JulianGregorian);
        footer.number_of_rows = Some(self.stripes.iter().map(StripeInformation::number_of_rows).sum());
        (footer.stripes, footer.content_length) = (self.stripes, Some(self.length));
        self.out.write_all(&packing.tail(&self.statistics, &footer))?;
        Ok(self.out)
    }

    /// Writes the rows that are held, if there are any. Returns the end of the file that the library made of them.
    fn end_stripe(&mut self) -> Result<(Packing, Footer)> {
        let failed = |cause: String| Error::Invalid(format!("cannot write ORC: {cause}"));
        let file = self.encode().map_err(|error| failed(error.to_string()))?;
        let (packing, taken) = Packing::new(&file).map_err(failed)?;
        let before = |end: u64, length: u64| file.slice((end - length) as usize..end as usize);
        let stored = before(file.len() as u64 - taken, packing.postscript.footer_length());
        let footer: Footer = packing.unpack(stored).map_err(failed)?;
        for stripe in &footer.stripes {
            let data_end = stripe.offset() + stripe.data_length();
            let stored = before(data_end + stripe.footer_length(), stripe.footer_length());
            let own: StripeFooter = packing.unpack(stored).map_err(failed)?;
            let own = packing.pack(&StripeFooter { writer_timezone: Some(self.options.zone.java_name()), ..own });
            self.out.write_all(&before(data_end, stripe.data_length()))?;
            self.out.write_all(&own)?;
            let (offset, footer_length) = (Some(self.length), Some(own.len() as u64));
            self.stripes.push(StripeInformation { offset, footer_length, ..stripe.clone() });
            self.length += stripe.data_length() + own.len() as u64;
            let col_stats = describe(&self.in_stripe, &self.given, &self.options.zone);
            self.statistics.stripe_stats.push(StripeStatistics { col_stats });
            self.in_file.iter_mut().zip(&mut self.in_stripe).for_each(|(all, own)| all.add(&std::mem::take(own)));
        }
        Ok((packing, footer))
    }

    fn encode(&mut self) -> orc_rust::error::Result<Bytes> {
        let mut file = Vec::new();
        let mut builder = ArrowWriterBuilder::new(&mut file, self.given.clone()).with_stripe_byte_size(usize::MAX);
        if let Some(codec) = CODECS[self.options.codec].1 {
            builder = builder.with_compression(codec);
        }
        let mut writer = builder.try_build()?;
        self.bytes = 0;
        self.held.drain(..).try_for_each(|batch| writer.write(&batch))?;
        writer.close()?;
        Ok(file.into())
    }
}
