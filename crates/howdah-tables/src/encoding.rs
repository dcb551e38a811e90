//! A format with its options for writing, and the one place that calls each format's writer.

use std::io::Write;

use arrow::array::RecordBatch;
use arrow::datatypes::{FieldRef, SchemaRef};
use howdah_hadoop::codec::{Codec, Encoder};
use howdah_hadoop::{FilePath, PartWriter};
use serde::{Deserialize, Serialize};

#[cfg(feature = "avro")]
use crate::avro::{self, AvroWriter};
use crate::error::refuse;
use crate::kind::has_tabs;
use crate::options::Options;
#[cfg(feature = "orc")]
use crate::orc::{self, OrcWriter};
use crate::parquet::{self, ParquetWriter};
use crate::value::Zone;
use crate::{Kind, Result, csv, hive_text, json, text};

#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Encoding {
    Parquet(parquet::WriteOptions),
    #[cfg(feature = "orc")]
    Orc(orc::WriteOptions),
    #[cfg(feature = "avro")]
    Avro(avro::WriteOptions),
    Lines(Lines, Option<Codec>),
}

/// A format of text.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Lines {
    Csv(csv::WriteOptions),
    Json(json::WriteOptions),
    Text,
    HiveText(hive_text::WriteOptions),
}

/// A file that is being written.
pub(crate) enum Body {
    Parquet(Box<ParquetWriter<PartWriter>>),
    #[cfg(feature = "orc")]
    Orc(Box<OrcWriter<PartWriter>>),
    #[cfg(feature = "avro")]
    Avro(Box<AvroWriter<PartWriter>>),
    Lines(Box<(Lines, Encoder<PartWriter>)>),
}

impl Encoding {
    /// For files of `fields`. The name of `target` may imply tabs or a codec.
    pub(crate) fn new(
        kind: Kind,
        options: &mut Options,
        target: &FilePath,
        fields: &[FieldRef],
        zone: &Zone,
    ) -> Result<Self> {
        let implied = Codec::of_file(target)?;
        let lines = match kind {
            Kind::Parquet => return Ok(Self::Parquet(parquet::WriteOptions::new(options, implied)?)),
            #[cfg(feature = "orc")]
            Kind::Orc => return Ok(Self::Orc(orc::WriteOptions::new(options, fields, zone)?)),
            #[cfg(feature = "avro")]
            Kind::Avro => return Ok(Self::Avro(avro::WriteOptions::new(options, fields, zone)?)),
            #[cfg(not(feature = "orc"))]
            Kind::Orc => return Err(kind.needs_feature()),
            #[cfg(not(feature = "avro"))]
            Kind::Avro => return Err(kind.needs_feature()),
            Kind::Csv => Lines::Csv(csv::WriteOptions::new(options, fields, has_tabs(target), zone)?),
            Kind::Json => Lines::Json(json::WriteOptions::new(options, zone)?),
            Kind::Text => text::check_columns(fields).map(|()| Lines::Text)?,
            Kind::HiveText => Lines::HiveText(hive_text::WriteOptions::new(options, fields, zone)?),
            Kind::Delta | Kind::SequenceFile | Kind::OpenCsv | Kind::HiveJson => refuse!(
                "the format {} can be read but not written; use PARQUET, ORC, AVRO, TEXTFILE, CSV or JSON",
                kind.name()
            ),
        };
        Ok(Self::Lines(lines, options.codec()?.unwrap_or(implied)))
    }

    /// The end of a file's name, after the dot.
    pub(crate) fn extension(&self) -> String {
        match self {
            Self::Parquet(_) => "parquet".into(),
            #[cfg(feature = "orc")]
            Self::Orc(_) => "orc".into(),
            #[cfg(feature = "avro")]
            Self::Avro(_) => "avro".into(),
            Self::Lines(lines, codec) => {
                let own = match lines {
                    Lines::Csv(options) => options.extension(),
                    Lines::Json(_) => "json",
                    Lines::Text | Lines::HiveText(_) => "txt",
                };
                format!("{own}{}", codec.map_or("", Codec::extension))
            }
        }
    }

    /// Starts a file of `schema`, which holds up to `most_bytes` of its rows in memory.
    pub(crate) fn begin(&self, part: PartWriter, schema: SchemaRef, most_bytes: usize) -> Result<Body> {
        Ok(match self {
            Self::Parquet(options) => Body::Parquet(Box::new(ParquetWriter::new(part, schema, options, most_bytes)?)),
            #[cfg(feature = "orc")]
            Self::Orc(options) => Body::Orc(Box::new(OrcWriter::new(part, schema, options, most_bytes)?)),
            #[cfg(feature = "avro")]
            Self::Avro(options) => Body::Avro(Box::new(AvroWriter::new(part, options)?)),
            Self::Lines(lines, codec) => {
                let mut out = Encoder::new(*codec, part)?;
                if let Lines::Csv(options) = lines {
                    out.write_all(options.header(schema.fields())?.as_bytes())?;
                }
                Body::Lines(Box::new((lines.clone(), out)))
            }
        })
    }
}

impl Lines {
    fn bytes_of(&self, batch: &RecordBatch) -> Result<Vec<u8>> {
        let mut text = String::new();
        match self {
            Self::Csv(options) => options.write(batch, &mut text)?,
            Self::Json(options) => options.write(batch, &mut text)?,
            Self::Text => text::write(batch, &mut text),
            Self::HiveText(options) => return options.write(batch),
        }
        Ok(text.into())
    }
}

impl Body {
    pub(crate) fn append(&mut self, batch: &RecordBatch) -> Result<()> {
        match self {
            Self::Parquet(writer) => writer.write(batch),
            #[cfg(feature = "orc")]
            Self::Orc(writer) => writer.write(batch),
            #[cfg(feature = "avro")]
            Self::Avro(writer) => writer.write(batch),
            Self::Lines(file) => Ok(file.1.write_all(&file.0.bytes_of(batch)?)?),
        }
    }

    pub(crate) fn finish(self) -> Result<PartWriter> {
        match self {
            Self::Parquet(writer) => writer.finish(),
            #[cfg(feature = "orc")]
            Self::Orc(writer) => writer.finish(),
            #[cfg(feature = "avro")]
            Self::Avro(writer) => writer.finish(),
            Self::Lines(file) => Ok(file.1.finish()?),
        }
    }
}
