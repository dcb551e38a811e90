//! A table's columns. The metastore has Hive's, and Spark keeps its own among the table's parameters.

use arrow::datatypes::{DataType, FieldRef};
use howdah_hive::{Column, Parameters, Table};
use serde_json::Value;

use super::types;
use crate::Result;
use crate::error::refuse;
use crate::names::is_same_name;
use crate::padding::Widths;
use crate::parquet::spark_schema;
use crate::types::field;

const SCHEMA: &str = "spark.sql.sources.schema";

/// A column as its table declares it.
#[derive(Clone, Debug)]
pub struct DeclaredColumn {
    /// Its name, and the type that it is read as.
    pub field: FieldRef,
    /// Its type as `DESCRIBE` shows it, such as `varchar(20)`.
    pub type_name: String,
    /// What its table's maker says about it.
    pub comment: Option<String>,
    /// Whether an `INSERT` that leaves it out must give it something other than NULL.
    pub has_default: bool,
    /// Why it cannot be read, though the table's other columns can.
    pub refusal: Option<String>,
    pub(super) widths: Widths,
}

impl DeclaredColumn {
    fn new(name: &str, type_name: String, comment: Option<&str>) -> Self {
        let parsed = types::parse(&type_name);
        let refusal = parsed.is_none().then(|| format!("its type, {type_name}, is not supported"));
        let (data_type, widths) = parsed.unwrap_or((DataType::Utf8, Widths::new()));
        let comment = comment.map(str::to_owned);
        Self { field: field(name, data_type), type_name, comment, has_default: false, refusal, widths }
    }

    pub(super) fn of_hive(column: &Column) -> Self {
        Self::new(&column.name, column.type_name.clone(), column.comment.as_deref())
    }

    pub(super) fn of_field(field: &FieldRef) -> Self {
        let spark = serde_json::json!({"name": field.name(), "type": spark_schema::describe(field.data_type())});
        Self { field: field.clone(), refusal: None, ..Self::of_spark(&spark) }
    }

    fn of_spark(field: &Value) -> Self {
        let (name, metadata) = (field["name"].as_str().unwrap_or_default(), &field["metadata"]);
        let default = |key: &str| metadata[key].as_str().filter(|value| !is_null(value));
        let column = Self::new(name, types::text_of_field(field), metadata["comment"].as_str());
        let in_old_files = |value| format!("files that lack it stand for its DEFAULT, {value}, which is not supported");
        let refusal = column.refusal.or(default("EXISTS_DEFAULT").map(in_old_files));
        Self { has_default: default("CURRENT_DEFAULT").is_some(), refusal, ..column }
    }

    /// Its width, if it is a `CHAR`.
    pub fn width(&self) -> Option<usize> {
        *self.widths.first().filter(|_| *self.field.data_type() == DataType::Utf8)?
    }

    fn is_like(&self, other: &Self) -> bool {
        is_same_name(self.field.name(), other.field.name()) && is_same_name(&self.type_name, &other.type_name)
    }
}

fn is_null(sql: &str) -> bool {
    sql.eq_ignore_ascii_case("null") || sql.to_ascii_lowercase().starts_with("cast(null as ")
}

/// All columns, with the partition columns last, and the number of those.
///
/// Spark's have their case and types that Hive lacks. In a table of Hive's, they are stale once Hive has altered it.
pub(super) fn declared(table: &Table, is_sparks: bool) -> Result<(Vec<DeclaredColumn>, usize)> {
    let of_hive = table.storage.columns.iter().chain(&table.partition_columns).map(DeclaredColumn::of_hive).collect();
    let of_hive: (Vec<_>, _) = (of_hive, table.partition_columns.len());
    Ok(match of_spark(table)? {
        // Spark leaves Hive no columns where Hive's types cannot hold them.
        Some(own) if is_sparks || table.storage.columns.is_empty() => own,
        Some(own) if own.0.len() == of_hive.0.len() && own.0.iter().zip(&of_hive.0).all(|(a, b)| a.is_like(b)) => {
            (own.0, of_hive.1)
        }
        None if is_sparks => (Vec::new(), 0),
        _ => of_hive,
    })
}

fn of_spark(table: &Table) -> Result<Option<(Vec<DeclaredColumn>, usize)>> {
    let (parameters, name) = (&table.parameters, table.full_name());
    let pieces = || numbered(parameters, &format!("{SCHEMA}.part")).collect::<String>();
    let text = parameters.get(SCHEMA).cloned().unwrap_or_else(pieces);
    if text.is_empty() {
        return Ok(None);
    }
    let Some(Value::Array(fields)) =
        serde_json::from_str(&text).ok().and_then(|mut it: Value| Some(it.get_mut("fields")?.take()))
    else {
        refuse!("the parameter {SCHEMA} of {name} is damaged")
    };
    let (mut columns, mut keys) = (Vec::from_iter(fields.iter().map(DeclaredColumn::of_spark)), Vec::new());
    for key in numbered(parameters, &format!("{SCHEMA}.partCol")) {
        match columns.iter().position(|column| is_same_name(column.field.name(), key)) {
            Some(position) => keys.push(columns.remove(position)),
            None => refuse!("the parameter {SCHEMA} of {name} lacks its partition column {key}"),
        }
    }
    let count = keys.len();
    Ok(Some(([columns, keys].concat(), count)))
}

/// The values of `prefix.0`, `prefix.1` and so on.
pub(super) fn numbered<'a>(parameters: &'a Parameters, prefix: &str) -> impl Iterator<Item = &'a str> {
    (0..).map_while(move |number| parameters.get(&format!("{prefix}.{number}")).map(String::as_str))
}
