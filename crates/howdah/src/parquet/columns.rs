//! Matches a file's columns, and the names of its folders, to the fields of a record type.

use super::schema::{columns_of, field_names};
use crate::Data;
use arrow_array::{RecordBatch, StringArray};
use arrow_cast::{CastOptions, cast_with_options};
use arrow_schema::{DataType, Field, FieldRef, Schema, TimeUnit};
use howdah_hadoop::FilePath;
use itertools::Itertools;
use parquet::basic::Type;
use parquet::schema::types::SchemaDescriptor;
use percent_encoding::percent_decode_str;
use std::sync::Arc;

/// How Hive and Spark name the folder of rows whose value is null.
const NULL_FOLDER: &str = "__HIVE_DEFAULT_PARTITION__";

/// Where the fields of a record come from in one file.
pub(super) struct Columns {
    /// The index of each column to read, in rising order, and its field's name.
    stored: Vec<(usize, &'static str)>,
    from_folders: Vec<(FieldRef, Option<String>)>,
    all_names: String,
}

impl Columns {
    pub(super) fn new<T: Data>(path: &FilePath, schema: &Schema) -> Result<Self, String> {
        let mut lacking = field_names::<T>()?.to_vec();
        let names: Vec<&str> = schema.fields().iter().map(|field| field.name().as_str()).collect();
        let mut stored = Vec::new();
        // Hive writes names in lower case, and Spark pays no heed to case.
        for is_match in [<str as PartialEq>::eq as fn(&str, &str) -> bool, str::eq_ignore_ascii_case] {
            for (index, name) in names.iter().enumerate() {
                let is_free = stored.iter().all(|(taken, _)| *taken != index);
                if let Some(at) = lacking.iter().position(|field| is_free && is_match(field, name)) {
                    stored.push((index, lacking.remove(at)));
                }
            }
        }
        stored.sort_unstable();

        let decode = |text| percent_decode_str(text).decode_utf8_lossy();
        let mut from_folders = Vec::new();
        for (name, value) in path.path().rsplit('/').skip(1).filter_map(|folder| folder.split_once('=')) {
            let Some(at) = lacking.iter().position(|field| field.eq_ignore_ascii_case(&decode(name))) else { continue };
            let name = lacking.remove(at);
            let traced = columns_of::<T>().ok().and_then(|fields| Some(fields.find(name)?.1.data_type().clone()));
            let field = Arc::new(Field::new(name, traced.unwrap_or(DataType::Utf8), true));
            from_folders.push((field, (value != NULL_FOLDER).then(|| decode(value).into_owned())));
        }
        let all_names = names.iter().join(", ");
        if stored.is_empty() && from_folders.is_empty() {
            return Err(format!("it has none of the columns {}; it has {all_names}", lacking.join(", ")));
        }
        Ok(Self { stored, from_folders, all_names })
    }

    pub(super) fn indices(&self) -> impl Iterator<Item = usize> {
        self.stored.iter().map(|(index, _)| *index)
    }

    /// The records in `batch`, which holds the columns at [`Self::indices`].
    pub(super) fn records<T: Data>(&self, batch: &RecordBatch) -> Result<Vec<T>, String> {
        let rename = |(field, (_, name)): (&FieldRef, &(usize, &str))| Arc::new(Field::clone(field).with_name(*name));
        let mut fields: Vec<FieldRef> = batch.schema_ref().fields().iter().zip(&self.stored).map(rename).collect();
        let mut arrays = batch.columns().to_vec();
        for (field, value) in &self.from_folders {
            let texts = StringArray::from(vec![value.as_deref(); batch.num_rows()]);
            let values =
                cast_with_options(&texts, field.data_type(), &CastOptions { safe: false, ..Default::default() });
            arrays.push(
                values.map_err(|error| format!("its folder does not fit the field `{}`: {error}", field.name()))?,
            );
            fields.push(field.clone());
        }
        serde_arrow::from_arrow(&fields, &arrays).map_err(|error| match reason(&error) {
            reason if reason.contains("missing field") => {
                format!("{reason}; make it an Option, or name one of the columns {}", self.all_names)
            }
            reason => format!("{reason}; give the field the column's type, in an Option if it can be null"),
        })
    }
}

/// What went wrong, with the column and its type.
pub(super) fn reason(error: &serde_arrow::Error) -> String {
    error.to_string().trim_start_matches("Error: ").replace("field: \"$.", "column: \"")
}

/// `schema` with its INT96 columns, which are Spark's timestamps, as microseconds in UTC. As nanoseconds, years such
/// as 9999 would overflow.
pub(super) fn with_spark_timestamps(schema: &Schema, stored: &SchemaDescriptor) -> Schema {
    fn convert(field: &FieldRef, leaves: &mut impl Iterator<Item = Type>) -> FieldRef {
        let data_type = match field.data_type() {
            DataType::Struct(fields) => DataType::Struct(fields.iter().map(|field| convert(field, leaves)).collect()),
            DataType::List(element) => DataType::List(convert(element, leaves)),
            DataType::Map(entries, sorted) => DataType::Map(convert(entries, leaves), *sorted),
            other => match leaves.next() {
                Some(Type::INT96) => DataType::Timestamp(TimeUnit::Microsecond, Some("UTC".into())),
                _ => other.clone(),
            },
        };
        Arc::new(Field::clone(field).with_data_type(data_type))
    }
    let mut leaves = stored.columns().iter().map(|column| column.physical_type());
    Schema::new(schema.fields().iter().map(|field| convert(field, &mut leaves)).collect_vec())
}
