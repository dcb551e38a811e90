//! A new table as the metastore keeps it, with what Spark adds so as to read it back.

use std::collections::BTreeMap;
use std::slice::Iter;

use datafusion::arrow::datatypes::{DataType, FieldRef};
use howdah_hive::{Storage, Table};
use howdah_tables::parquet::describe_for_spark;
use howdah_tables::{Kind, SerDe};
use itertools::Itertools;
use serde_json::{Value, json};

use crate::Result;
use crate::dialect::{Column, Length, holds, parts, type_name};
use crate::error::refuse;

const SCHEMA: &str = "spark.sql.sources.schema";
/// The metastore holds no longer value.
const MOST_PARAMETER_CHARS: usize = 4000;
/// Where Spark's schema has a type with `CHAR` or `VARCHAR` in it.
const DECLARED_TYPE: &str = "__CHAR_VARCHAR_TYPE_STRING";

/// How a table's files are read and written.
pub(super) enum Format {
    /// By one of Spark's own sources, with its options.
    Provider(Kind, BTreeMap<String, String>),
    Hive(SerDe),
}

/// Gives `table` its columns and its format. Its name, type and location are the caller's to set.
pub(super) fn describe(table: &mut Table, stored: &[Column], keys: &[Column], format: Format) -> Result<()> {
    let all = || stored.iter().chain(keys);
    for Column { field, .. } in all() {
        let is_unfit = |data: &DataType| matches!(data, DataType::Null | DataType::Interval(_) | DataType::Duration(_));
        if holds(field.data_type(), &is_unfit) {
            let (name, kind) = (field.name(), type_name(field.data_type()));
            refuse!("the column {name} is of type {kind}, which a table of the metastore cannot have; cast it");
        }
    }
    let foreign = all().find(|column| !suits_hive(&column.field)).map(|column| column.field.name());
    let parameters = &mut table.parameters;
    let serde = match format {
        Format::Hive(serde) => match foreign {
            Some(name) => {
                refuse!("Hive has no place for the name or the type of the column {name}; write USING parquet")
            }
            None => serde,
        },
        Format::Provider(kind, mut options) => {
            let is_narrow = |data: &DataType| matches!(data, DataType::Int8 | DataType::Int16);
            if let Some(column) = stored.iter().find(|it| kind == Kind::Avro && holds(it.field.data_type(), &is_narrow))
            {
                refuse!(
                    "Spark cannot read a TINYINT or SMALLINT from Avro; use INT for the column {}",
                    column.field.name()
                );
            }
            parameters.insert("spark.sql.sources.provider".into(), kind.name().into());
            if !keys.is_empty() {
                parameters.insert("spark.sql.partitionProvider".into(), "catalog".into());
            }
            options.insert("path".into(), table.storage.location.clone());
            // Hive must not take files that only Spark can read for its own.
            let is_shared = foreign.is_none() && matches!(kind, Kind::Parquet | Kind::Orc | Kind::Avro);
            SerDe { properties: options, ..SerDe::stored_as(if is_shared { kind.name() } else { "sequencefile" })? }
        }
    };
    let fields = Vec::from_iter(all().map(column_json));
    let schema = json!({"type": "struct", "fields": fields}).to_string();
    match &schema.chars().chunks(MOST_PARAMETER_CHARS).into_iter().map(String::from_iter).collect::<Vec<_>>()[..] {
        [_] => drop(parameters.insert(SCHEMA.into(), schema)),
        pieces => add_list(parameters, "numParts", "part", pieces.iter()),
    }
    if !keys.is_empty() {
        add_list(parameters, "numPartCols", "partCol", keys.iter().map(|key| key.field.name()));
    }
    let placeholder = || howdah_hive::Column { name: "col".into(), type_name: "array<string>".into(), comment: None };
    table.partition_columns = keys.iter().map(hive_column).collect();
    table.storage = Storage {
        columns: if foreign.is_some() { vec![placeholder()] } else { stored.iter().map(hive_column).collect() },
        input_format: serde.input_format,
        output_format: serde.output_format,
        serde: serde.library,
        serde_parameters: serde.properties,
        buckets: -1,
        ..table.storage.clone()
    };
    table.storage.serde_parameters.entry("serialization.format".into()).or_insert_with(|| "1".into());
    Ok(())
}

fn add_list<'a>(
    parameters: &mut BTreeMap<String, String>,
    count: &str,
    item: &str,
    values: impl ExactSizeIterator<Item = &'a String>,
) {
    parameters.insert(format!("{SCHEMA}.{count}"), values.len().to_string());
    parameters.extend(values.enumerate().map(|(index, value)| (format!("{SCHEMA}.{item}.{index}"), value.clone())));
}

/// Hive's types have no `TIMESTAMP_NTZ`, and no way to quote a name.
fn suits_hive(field: &FieldRef) -> bool {
    let is_foreign = |data: &DataType| match data {
        DataType::Struct(fields) => fields.iter().any(|it| !it.name().chars().all(|c| c.is_alphanumeric() || c == '_')),
        other => matches!(other, DataType::Timestamp(_, None)),
    };
    !field.name().contains([',', ':', ';']) && !holds(field.data_type(), &is_foreign)
}

fn hive_column(Column { field, lengths, comment }: &Column) -> howdah_hive::Column {
    let type_name = declared_type(field.data_type(), &mut lengths.iter()).replace("timestamp_ntz", "timestamp");
    howdah_hive::Column { name: field.name().to_lowercase(), type_name, comment: comment.clone() }
}

fn declared_type(data: &DataType, lengths: &mut Iter<Length>) -> String {
    let inner = Vec::from_iter(parts(data).into_iter().map(|part| declared_type(part, lengths)));
    match data {
        DataType::Utf8 => lengths.next().unwrap_or(&Length::Any).to_string(),
        DataType::List(_) => format!("array<{}>", inner[0]),
        DataType::Map(..) => format!("map<{}>", inner.join(",")),
        DataType::Struct(fields) => {
            let mut fields = fields.iter().zip(inner).map(|(field, kind)| format!("{}:{kind}", field.name()));
            format!("struct<{}>", fields.join(","))
        }
        other => type_name(other),
    }
}

fn column_json(Column { field, lengths, comment }: &Column) -> Value {
    let kind = describe_for_spark(field.data_type());
    let mut json = json!({"name": field.name(), "type": kind, "nullable": true, "metadata": {}});
    if let Some(comment) = comment {
        json["metadata"]["comment"] = comment.as_str().into();
    }
    if lengths.iter().any(|length| *length != Length::Any) {
        json["metadata"][DECLARED_TYPE] = declared_type(field.data_type(), &mut lengths.iter()).into();
    }
    json
}
