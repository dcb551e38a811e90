//! Hive's partition folders, such as `year=2026/city=S%2FH`, as Spark reads and writes them.

use std::collections::HashSet;
use std::iter::successors;
use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, RecordBatch, StringArray};
use datafusion::arrow::compute::{CastOptions, cast_with_options};
use datafusion::arrow::datatypes::{DataType, Field, FieldRef};
use datafusion::arrow::util::display::array_value_to_string;
use howdah_hadoop::{FilePath, FileStatus};
use percent_encoding::percent_decode_str;

use crate::Result;
use crate::error::refuse;

const NULL: &str = "__HIVE_DEFAULT_PARTITION__";
const ESCAPED: &str = "\"#%'*/:=?\\{[]^";

fn escape(text: &str) -> String {
    let escape = |letter: char| match letter.is_ascii_control() || ESCAPED.contains(letter) {
        true => format!("%{:02X}", letter as u32),
        false => letter.to_string(),
    };
    text.chars().map(escape).collect()
}

fn unescape(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}

/// The folders for one row of `keys`, with a slash at the end.
pub(crate) fn folder_of(keys: &RecordBatch, row: usize) -> Result<String> {
    let folders = keys.schema_ref().fields().iter().zip(keys.columns()).map(|(field, column)| {
        let value = array_value_to_string(column, row)?;
        Ok(format!("{}={}/", escape(field.name()), if value.is_empty() { NULL.into() } else { escape(&value) }))
    });
    folders.collect()
}

/// The folders above a file, innermost first.
fn folders(path: &FilePath) -> impl Iterator<Item = &str> {
    path.path().rsplit('/').skip(1)
}

/// The names of a file's partition columns. The folders down to one of `bases` are part of the table's address.
fn names(bases: &HashSet<&str>, file: &FilePath) -> Vec<String> {
    let below_base = successors(Some(file.clone()), FilePath::parent).take_while(|path| !bases.contains(path.path()));
    let column = |folder: FilePath| folder.name().split_once('=').map(|(name, _)| unescape(name));
    let mut names: Vec<_> = below_base.skip(1).filter_map(column).collect();
    names.reverse();
    names
}

/// The value of one partition column for each of `paths`.
pub(super) fn values<'a>(paths: impl Iterator<Item = &'a FilePath>, field: &Field) -> Result<ArrayRef> {
    let mut texts = Vec::new();
    for path in paths {
        let mut pairs = folders(path).filter_map(|folder| folder.split_once('='));
        let Some((_, value)) = pairs.find(|(name, _)| unescape(name) == *field.name()) else {
            refuse!("{path} is in no folder named {}=VALUE", field.name())
        };
        texts.push((value != NULL && !value.is_empty()).then(|| unescape(value)));
    }
    let strict = CastOptions { safe: false, ..Default::default() };
    match cast_with_options(&StringArray::from(texts), field.data_type(), &strict) {
        Ok(values) => Ok(values),
        Err(error) => refuse!("a folder of the partition column {} has a wrong value: {error}", field.name()),
    }
}

/// The partition columns of a table: those that `named` lists, or else those that its folders show.
pub(super) fn columns(
    bases: &[FilePath],
    files: &[FileStatus],
    declared: &[FieldRef],
    named: &[String],
) -> Result<Vec<FieldRef>> {
    let mut columns = named.to_vec();
    if let (Some(first), []) = (files.first(), named) {
        let bases = &bases.iter().map(FilePath::path).collect();
        columns = names(bases, &first.path);
        if let Some(other) = files.iter().find(|file| names(bases, &file.path) != columns) {
            refuse!("{} and {} are not in the same kinds of partition folder", first.path, other.path);
        }
    }
    let paths = || files.iter().map(|file| &file.path);
    let column = |name: &String| match declared.iter().find(|field| field.name() == name) {
        Some(field) => values(paths(), field).map(|_| field.clone()),
        None => {
            let field = Field::new(name, DataType::Utf8, true);
            let texts = values(paths(), &field)?;
            Ok(Arc::new(field.with_data_type(narrowest_type(&texts))))
        }
    };
    columns.iter().map(column).collect()
}

/// A number or a date, if that gives the very same text back: `007` stays text.
fn narrowest_type(texts: &ArrayRef) -> DataType {
    let survives = |data_type: &DataType| {
        let cast = |values: &ArrayRef, to| cast_with_options(values, to, &CastOptions::default());
        cast(texts, data_type).and_then(|values| cast(&values, &DataType::Utf8)).is_ok_and(|back| back == texts.clone())
    };
    let has_values = texts.null_count() < texts.len();
    [DataType::Int64, DataType::Date32].into_iter().filter(|_| has_values).find(survives).unwrap_or(DataType::Utf8)
}
