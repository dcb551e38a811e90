//! Parquet files. As in Spark, a row group belongs to the split that holds its middle byte.

mod footer;
mod foreign;
mod read;
pub(crate) mod spark_schema;
mod statistics;
mod write;

use arrow::datatypes::{FieldRef, Fields};
use howdah_hadoop::input::{FileSplit, ReadContext};
use serde::{Deserialize, Serialize};

use self::footer::Footer;
pub(crate) use self::read::Request;
pub use self::spark_schema::describe as describe_for_spark;
pub use self::write::{ParquetWriter, WriteOptions};
use crate::batches::until_damage;
use crate::calendar::Calendars;
use crate::fetch::Fetcher;
use crate::layout::{Origin, Reading};
use crate::options::Options;
pub use crate::stored::splits;
use crate::stored::{Description, Merging, Survey};
use crate::types::spark_fields;
use crate::{Batches, Density, Result};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct ReadOptions {
    merging: Merging,
    calendars: Calendars,
}

impl ReadOptions {
    pub(crate) fn new(options: &mut Options) -> Result<Self> {
        Ok(Self { merging: Merging::new(options)?, calendars: Calendars::new(options)? })
    }

    pub(crate) fn request(&self, reading: &Reading) -> Request {
        Request {
            table: reading.table.columns.fields().clone(),
            condition: reading.stored_condition(),
            calendars: self.calendars,
            ..Request::new(reading.batch_rows, &reading.zone)
        }
    }
}

/// The rows of `part`, for a reader that has no table but matches each file by itself.
///
/// `choose` gets the file's columns in their own types, and returns those to read. `zone` is the session's.
/// Fetching starts at once.
pub fn read_columns(
    part: &FileSplit,
    input: &ReadContext,
    zone: &str,
    batch_rows: usize,
    choose: impl FnOnce(&Fields) -> Result<Fields> + 'static,
) -> Batches {
    until_damage(Request::new(batch_rows, zone).start(part, input, choose), part.path(), input)
}

pub(crate) fn read(reading: &Reading, options: &ReadOptions, part: &FileSplit, input: &ReadContext) -> Result<Batches> {
    let wanted = reading.wanted_schema()?.fields().clone();
    Ok(options.request(reading).start(part, input, |_| Ok(wanted)))
}

pub(crate) fn columns(options: &ReadOptions, survey: Survey) -> Result<(Vec<FieldRef>, Origin, Density)> {
    let input = survey.input;
    options.merging.columns(survey, |file| {
        let mut fetcher = Fetcher::start(&file, input);
        move || {
            let footer = Footer::read(&mut fetcher, &file)?;
            let fields = spark_schema::restore(spark_fields(footer.fields()), footer.value_of(spark_schema::KEY));
            Ok(Description { fields, rows: footer.rows(), bytes: footer.bytes() })
        }
    })
}
