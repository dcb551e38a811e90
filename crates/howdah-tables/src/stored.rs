//! What Parquet, ORC and Avro share: each file names its own columns, and may be cut at any byte.

use std::cell::Cell;
use std::fmt::Display;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

use arrow::array::{ArrayRef, RecordBatch, new_null_array};
use arrow::datatypes::{FieldRef, Fields, SchemaRef};
use howdah_hadoop::input::{FileSplit, InputFormat, InputSplit, ReadContext, split_files};
use howdah_hadoop::{Configuration, FilePath, FileStatus, FileVersion};
use serde::{Deserialize, Serialize};

use crate::adapt::{adapt, batch_of};
use crate::batches::unless_damaged;
use crate::error::refuse;
use crate::layout::{Density, Origin};
use crate::names::{match_names, names_of};
use crate::options::Options;
use crate::sample::spread;
use crate::types::{Conflict, merge_fields};
use crate::{Error, Result};

/// How many files give a table's columns, and how many give only its size.
const MERGED_FILES: usize = 1000;
const MEASURED_FILES: usize = 32;
const CONCURRENT_FILES: usize = 32;

/// What a file says about itself.
pub(crate) struct Description {
    /// In Spark's types.
    pub(crate) fields: Fields,
    pub(crate) rows: f64,
    /// About how much memory its rows take.
    pub(crate) bytes: f64,
}

/// The files of a table, and what is already known of its columns.
pub(crate) struct Survey<'a> {
    pub(crate) files: &'a [FileStatus],
    pub(crate) declared: Vec<FieldRef>,
    /// The columns whose stored type does not matter.
    pub(crate) in_folders: &'a [FieldRef],
    pub(crate) input: &'a ReadContext,
}

/// How many files are asked for their columns.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Merging {
    takes_all: bool,
}

impl Merging {
    pub(crate) fn new(options: &mut Options) -> Result<Self> {
        // A table keeps this for its writers. Each file names its own codec.
        options.text(&["compression"])?;
        Ok(Self { takes_all: options.flag(&["mergeSchema"])? == Some(true) })
    }

    /// Every column that any file has, unless some are declared. `start` must not wait for the file.
    pub(crate) fn columns<F: FnOnce() -> Result<Description>>(
        self,
        Survey { files, declared, in_folders, input }: Survey,
        start: impl Fn(FileVersion) -> F,
    ) -> Result<(Vec<FieldRef>, Origin, Density)> {
        let count = match (declared.is_empty(), self.takes_all) {
            (false, _) => MEASURED_FILES,
            (true, false) => MERGED_FILES,
            (true, true) => files.len(),
        };
        let (mut merged, mut seen) = (Fields::empty(), Vec::<(&FilePath, Fields)>::new());
        let (mut stored, mut rows, mut bytes) = (1.0, 0.0, 0.0);
        for chunk in Vec::from_iter(spread(files, count)).chunks(CONCURRENT_FILES) {
            let started: Vec<_> = chunk.iter().map(|file| start(file.file_version())).collect();
            for (file, describe) in chunk.iter().zip(started) {
                let Some(found) = unless_damaged(describe(), &file.path, input)? else { continue };
                (stored, rows, bytes) = (stored + file.length as f64, rows + found.rows, bytes + found.bytes);
                if !declared.is_empty() {
                    continue;
                }
                let mut fields = found.fields.to_vec();
                let positions = match_names(&names_of(in_folders), &found.fields);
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

/// Runs a step of a library that panics on some damage. A panic is the fault of the `format` file, at byte `offset`,
/// and is not printed.
pub(crate) fn guarded<T>(path: &FilePath, offset: u64, format: &str, step: impl FnOnce() -> T) -> Result<T> {
    thread_local!(static IS_GUARDED: Cell<bool> = const { Cell::new(false) });
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let previous = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            if !IS_GUARDED.get() {
                previous(info)
            }
        }));
    });
    let was_guarded = IS_GUARDED.replace(true);
    let outcome = panic::catch_unwind(AssertUnwindSafe(step));
    IS_GUARDED.set(was_guarded);
    outcome.map_err(|_| Error::corrupt(path, offset, format_args!("its bytes are not valid {format}")))
}

/// A batch of `schema`. `stored` gives the file's values for the column at a position, if it has that column.
pub(crate) fn fit(
    path: &FilePath,
    schema: &SchemaRef,
    rows: usize,
    mut stored: impl FnMut(usize) -> Option<Result<ArrayRef, String>>,
) -> Result<RecordBatch> {
    let columns = schema.fields().iter().enumerate().map(|(position, field)| {
        let Some(values) = stored(position) else { return Ok(new_null_array(field.data_type(), rows)) };
        values.and_then(|values| adapt(&values, field.data_type())).map_err(|cause| misfit(path, field.name(), cause))
    });
    Ok(batch_of(schema, columns.collect::<Result<_>>()?, rows)?)
}

pub(crate) fn misfit(path: &FilePath, column: &str, cause: impl Display) -> Error {
    Error::reading(path, format_args!("the column {column} does not fit: {cause}"))
}

/// Cuts `files` as Hadoop does, into about `min_partitions` splits or more.
pub fn splits(
    files: &[FileStatus],
    min_partitions: usize,
    conf: &Configuration,
) -> howdah_hadoop::Result<Vec<InputSplit>> {
    split_files(files, &AnyByte, min_partitions, conf)
}

/// Tells Hadoop's planner that a file may be cut anywhere, whatever its suffix. Its records are the splits.
#[derive(Serialize, Deserialize)]
struct AnyByte;

impl InputFormat for AnyByte {
    type Record = FileSplit;
    type Reader = std::iter::Once<howdah_hadoop::Result<FileSplit>>;

    fn open(&self, split: &FileSplit, _: &ReadContext) -> howdah_hadoop::Result<Self::Reader> {
        Ok(std::iter::once(Ok(split.clone())))
    }

    fn is_splittable(&self, _: &FilePath, _: &Configuration) -> howdah_hadoop::Result<bool> {
        Ok(true)
    }
}
