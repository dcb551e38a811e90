//! Parquet files. As in Spark, a row group belongs to the split that holds its middle byte.

mod calendar;
mod fetch;
mod footer;
mod foreign;
mod intervals;
mod read;
mod statistics;
mod write;

use arrow::datatypes::{FieldRef, Fields};
use howdah_hadoop::input::{FileSplit, InputFormat, InputSplit, ReadContext, split_files};
use howdah_hadoop::{Configuration, FilePath, FileStatus};
use serde::{Deserialize, Serialize};

use self::calendar::Calendars;
use self::fetch::Fetcher;
use self::footer::Footer;
use self::read::Request;
pub use self::write::{ParquetWriter, WriteOptions};
use crate::error::refuse;
use crate::names::{match_names, names_of};
use crate::options::Options;
use crate::sample::spread;
use crate::scan::{unless_damaged, until_damage};
use crate::table::Origin;
use crate::types::{Conflict, merge_fields, spark_fields};
use crate::{Batches, Condition, Density, Error, Result, Scan};

/// How many footers give a table's columns, and how many give only its size.
const MERGED_FOOTERS: usize = 1000;
const MEASURED_FOOTERS: usize = 32;
const CONCURRENT_FOOTERS: usize = 32;
/// Rows that become records take more room than columns do, so their batches are smaller.
const RECORD_BATCH_ROWS: usize = 2048;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct ReadOptions {
    merges_all: bool,
    calendars: Calendars,
}

impl ReadOptions {
    pub(crate) fn new(options: &mut Options) -> Result<Self> {
        Ok(Self { merges_all: options.flag(&["mergeSchema"])? == Some(true), calendars: Calendars::new(options)? })
    }
}

/// Cuts `files` as Hadoop does, into about `min_partitions` splits or more.
pub fn splits(
    files: &[FileStatus],
    min_partitions: usize,
    conf: &Configuration,
) -> howdah_hadoop::Result<Vec<InputSplit>> {
    split_files(files, &AnyByte, min_partitions, conf)
}

/// The rows of `part`, for a reader that has no table but matches each file by itself.
///
/// `choose` gets the file's columns in their own types, and returns those to read. `zone` is the session's.
/// Fetching starts at once.
pub fn read_columns(
    part: &FileSplit,
    input: &ReadContext,
    zone: &str,
    choose: impl FnOnce(&Fields) -> Result<Fields> + 'static,
) -> Batches {
    let request = Request {
        table: Fields::empty(),
        condition: Condition::ANY_ROW,
        batch_rows: RECORD_BATCH_ROWS,
        calendars: Calendars::default(),
        zone: zone.into(),
    };
    until_damage(request.start(part, input, choose), part.path(), input)
}

pub(crate) fn read(scan: &Scan, options: &ReadOptions, part: &FileSplit, input: &ReadContext) -> Result<Batches> {
    let wanted = scan.wanted_schema()?.fields().clone();
    let request = Request {
        table: scan.table.columns.fields().clone(),
        condition: scan.condition.without(&scan.table.from_folders),
        batch_rows: scan.batch_rows,
        calendars: options.calendars,
        zone: scan.zone.clone(),
    };
    Ok(request.start(part, input, |_| Ok(wanted)))
}

/// Every column that any file has, unless some are declared. `in_folders` are those whose stored type does not matter.
pub(crate) fn columns(
    options: &ReadOptions,
    files: &[FileStatus],
    declared: Vec<FieldRef>,
    in_folders: &[FieldRef],
    input: &ReadContext,
) -> Result<(Vec<FieldRef>, Origin, Density)> {
    let count = match (declared.is_empty(), options.merges_all) {
        (false, _) => MEASURED_FOOTERS,
        (true, false) => MERGED_FOOTERS,
        (true, true) => files.len(),
    };
    let (mut merged, mut seen) = (Fields::empty(), Vec::<(&FilePath, Fields)>::new());
    let (mut stored, mut rows, mut bytes) = (1.0, 0.0, 0.0);
    for chunk in Vec::from_iter(spread(files, count)).chunks(CONCURRENT_FOOTERS) {
        let fetchers: Vec<_> = chunk.iter().map(|file| Fetcher::start(&file.file_version(), input)).collect();
        for (file, mut fetcher) in chunk.iter().zip(fetchers) {
            let footer = Footer::read(&mut fetcher, &file.file_version());
            let Some(footer) = unless_damaged(footer, &file.path, input)? else { continue };
            (stored, rows, bytes) = (stored + file.length as f64, rows + footer.rows(), bytes + footer.bytes());
            if !declared.is_empty() {
                continue;
            }
            let mut fields =
                intervals::restore(spark_fields(footer.fields()), footer.value_of(intervals::SPARK_SCHEMA)).to_vec();
            let positions = match_names(&names_of(in_folders), footer.fields());
            for (column, position) in in_folders.iter().zip(positions.unwrap_or_default()) {
                position.into_iter().for_each(|position| fields[position] = column.clone());
            }
            let fields = Fields::from(fields);
            if seen.iter().all(|(_, earlier)| *earlier != fields) {
                merged =
                    merge_fields(&merged, &fields).or_else(|it| refuse_conflict(it, &seen, &file.path, &fields))?;
                seen.push((&file.path, fields));
            }
        }
    }
    let density = Density { rows: rows / stored, bytes: bytes / stored };
    Ok(if declared.is_empty() {
        (merged.to_vec(), Origin::Inferred, density)
    } else {
        (declared, Origin::Declared, density)
    })
}

fn refuse_conflict(
    conflict: Conflict,
    seen: &[(&FilePath, Fields)],
    path: &FilePath,
    fields: &Fields,
) -> Result<Fields> {
    let earlier = seen.iter().find_map(|(earlier, its)| Some((earlier.to_string(), merge_fields(its, fields).err()?)));
    match earlier.unwrap_or(("earlier files".into(), conflict)) {
        (earlier, Conflict::Types(names, one, other)) => refuse!(
            "the column {} is {one} in {earlier}, but {other} in {path}; declare the table's columns to give the type \
             to read it as",
            names.join(".")
        ),
        (_, Conflict::Names(cause)) => Err(Error::reading(path, cause)),
    }
}

/// Tells Hadoop's planner that a file may be cut anywhere, whatever its suffix.
#[derive(Serialize, Deserialize)]
struct AnyByte;

impl InputFormat for AnyByte {
    type Record = arrow::array::RecordBatch;
    type Reader = Box<dyn Iterator<Item = howdah_hadoop::Result<Self::Record>>>;

    fn open(&self, split: &FileSplit, input: &ReadContext) -> howdah_hadoop::Result<Self::Reader> {
        Ok(Box::new(read_columns(split, input, "UTC", |all| Ok(all.clone())).map(|batch| Ok(batch?))))
    }

    fn is_splittable(&self, _: &FilePath, _: &Configuration) -> howdah_hadoop::Result<bool> {
        Ok(true)
    }
}
