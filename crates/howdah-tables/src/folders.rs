//! Hive's partition folders, such as `year=2026/city=S%2FH`, as Spark reads and writes them.

use std::collections::HashSet;
use std::iter::successors;

use arrow::array::{ArrayRef, RecordBatch, UInt32Array};
use arrow::compute::take;
use arrow::datatypes::{DataType, Field, FieldRef};
use howdah_hadoop::{FilePath, FileStatus};
use percent_encoding::percent_decode_str;

use crate::adapt::adapt;
use crate::error::refuse;
use crate::names::is_same_name;
use crate::types::{field, spark_type};
use crate::value::{Column, Guess, Parsing, Printing, Zone};
use crate::{Error, Result};

const NULL: &str = "__HIVE_DEFAULT_PARTITION__";
const ESCAPED: &str = "\"#%'*/:=?\\{[]^";

pub(crate) fn escape(text: &str) -> String {
    let escape = |letter: char| match letter.is_ascii_control() || ESCAPED.contains(letter) {
        true => format!("%{:02X}", letter as u32),
        false => letter.to_string(),
    };
    text.chars().map(escape).collect()
}

pub(crate) fn unescape(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}

/// The name of the folder for one value of a column.
pub fn name_of(column: &str, value: &str) -> String {
    format!("{}={}", escape(column), if value.is_empty() { NULL.into() } else { escape(value) })
}

/// The folders for one row of `keys`, with a slash at the end.
pub(crate) fn folder_of(keys: &RecordBatch, row: usize, zone: &Zone) -> Result<String> {
    let printing = Printing::for_folders(zone.clone());
    let folders = keys.schema_ref().fields().iter().zip(keys.columns()).map(|(field, column)| {
        let mut value = String::new();
        printing.printer(&printing.localized(column)?)?.print(row, &mut value)?;
        Ok(name_of(field.name(), &value) + "/")
    });
    folders.collect()
}

/// The names of a file's partition columns. The folders down to one of `bases` are part of the table's address.
pub fn names(bases: &HashSet<FilePath>, file: &FilePath) -> Vec<String> {
    let below_base = successors(Some(file.clone()), FilePath::parent).take_while(|path| !bases.contains(path));
    let mut names: Vec<_> = below_base.skip(1).filter_map(|folder| Some(split(folder.name())?.0)).collect();
    names.reverse();
    names
}

pub(crate) fn split(folder: &str) -> Option<(String, &str)> {
    folder.split_once('=').filter(|(name, _)| !name.is_empty()).map(|(name, value)| (unescape(name), value))
}

/// The text in the nearest folder of this name above `file`, where `None` is NULL.
fn text(file: &FilePath, name: &str) -> Result<Option<String>> {
    match file.path().rsplit('/').skip(1).filter_map(split).find(|(found, _)| is_same_name(found, name)) {
        Some((_, value)) => Ok((value != NULL && !value.is_empty()).then(|| unescape(value))),
        None => refuse!("{file} is in no folder named {name}=VALUE"),
    }
}

/// The value of one partition column for each of `files`. `zone` is that of timestamps.
pub fn values<'a>(files: impl IntoIterator<Item = &'a FilePath>, field: &Field, zone: &str) -> Result<ArrayRef> {
    let (mut column, parsing) = (Column::new(&spark_type(field.data_type()))?, Parsing::new(Zone::parse(zone)?));
    let unfit = |cause| format!("a folder does not fit the partition column {}: {cause}", field.name());
    for file in files {
        match text(file, field.name())? {
            Some(text) => column.push_text(&text, &parsing).map_err(|cause| Error::reading(file, unfit(cause)))?,
            None => column.push_null(),
        }
    }
    adapt(&column.finish()?, field.data_type()).map_err(|cause| Error::Invalid(unfit(cause)))
}

/// `rows` copies of the one value in `value`.
pub fn repeat(value: &ArrayRef, rows: usize) -> Result<ArrayRef> {
    Ok(take(value, &UInt32Array::from(vec![0; rows]), None)?)
}

/// The partition columns of a table: those that `named` lists, or else those that its folders show.
pub(crate) fn columns(
    bases: &HashSet<FilePath>,
    files: &[FileStatus],
    declared: &[FieldRef],
    named: &[String],
) -> Result<Vec<FieldRef>> {
    let columns = if named.is_empty() { shown_by(bases, files)? } else { named.to_vec() };
    let paths = || files.iter().map(|file| &file.path);
    let column = |name: &String| match declared.iter().find(|field| is_same_name(field.name(), name)) {
        Some(field) => values(paths(), field, "UTC").map(|_| field.clone()),
        None => Ok(field(name, infer(paths(), name)?)),
    };
    columns.iter().map(column).collect()
}

fn shown_by(bases: &HashSet<FilePath>, files: &[FileStatus]) -> Result<Vec<String>> {
    let Some(first) = files.first() else { return Ok(Vec::new()) };
    let columns = names(bases, &first.path);
    for file in files {
        let own = names(bases, &file.path);
        if own.len() != columns.len() || own.iter().zip(&columns).any(|(own, name)| !is_same_name(own, name)) {
            refuse!("{} and {} are not in the same kinds of partition folder", first.path, file.path);
        }
    }
    for (index, name) in columns.iter().enumerate() {
        if columns[..index].iter().any(|earlier| is_same_name(earlier, name)) {
            refuse!("{} is in two partition folders named {name}", first.path);
        }
    }
    Ok(columns)
}

/// The narrowest type that holds every value and keeps them apart: `007` stays text, and so does `1.1` beside `1.10`.
fn infer<'a>(files: impl Iterator<Item = &'a FilePath>, name: &str) -> Result<DataType> {
    let texts = files.filter_map(|file| text(file, name).transpose()).collect::<Result<HashSet<_>>>()?;
    let parsing = Parsing::new(Zone::utc());
    let guess = texts.iter().fold(Guess::Nothing, |guess, text| guess.with(text, &parsing));
    let doubles = || texts.iter().filter_map(|text| text.parse().ok().map(f64::to_bits)).collect::<HashSet<_>>();
    Ok(match guess {
        Guess::Boolean => DataType::Utf8,
        Guess::Double if doubles().len() < texts.len() => DataType::Utf8,
        _ => guess.data_type(),
    })
}
