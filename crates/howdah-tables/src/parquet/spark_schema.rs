//! Spark's own schema in the footer. It says which integers are intervals, and which structs are VARIANTs.

use arrow::datatypes::{DataType, FieldRef, Fields, IntervalUnit, TimeUnit};
use serde_json::{Value, json};

use crate::types::{key_and_value, list_of, map_of, type_name, with_type};

/// The footer's key for that schema.
pub(super) const KEY: &str = "org.apache.spark.sql.parquet.row.metadata";

/// `stored`, which is in Spark's types, with intervals where `spark_schema` has them.
pub(super) fn restore(stored: Fields, spark_schema: Option<&str>) -> Fields {
    match spark_schema.filter(|text| text.contains("interval")).and_then(|text| serde_json::from_str(text).ok()) {
        Some(schema) => restore_fields(&stored, &schema),
        None => stored,
    }
}

fn restore_fields(stored: &Fields, spark: &Value) -> Fields {
    let restore = |(position, field): (usize, &FieldRef)| match &spark["fields"][position] {
        own if own["name"] == **field.name() => with_type(field, restore_type(field.data_type(), &own["type"])),
        _ => field.clone(),
    };
    stored.iter().enumerate().map(restore).collect()
}

fn restore_type(stored: &DataType, spark: &Value) -> DataType {
    let is_interval = spark.as_str().is_some_and(|name| name.starts_with("interval "));
    match stored {
        DataType::Int32 if is_interval => DataType::Interval(IntervalUnit::YearMonth),
        DataType::Int64 if is_interval => DataType::Duration(TimeUnit::Microsecond),
        DataType::Struct(fields) => DataType::Struct(restore_fields(fields, spark)),
        DataType::List(item) => list_of(restore_type(item.data_type(), &spark["elementType"])),
        DataType::Map(entries, _) => {
            let (key, value) = key_and_value(entries);
            map_of(restore_type(key, &spark["keyType"]), restore_type(value, &spark["valueType"]))
        }
        other => other.clone(),
    }
}

/// Whether `spark_schema` has a VARIANT in the `column` of this name.
pub(super) fn has_variant(spark_schema: Option<&str>, column: &str) -> bool {
    fn holds(spark: &Value) -> bool {
        let inside = ["type", "elementType", "keyType", "valueType"].into_iter().filter_map(|key| spark.get(key));
        spark == "variant" || inside.chain(spark["fields"].as_array().into_iter().flatten()).any(holds)
    }
    let schema = spark_schema.filter(|text| text.contains("variant")).and_then(|text| serde_json::from_str(text).ok());
    schema.is_some_and(|schema: Value| {
        schema["fields"].as_array().into_iter().flatten().any(|field| field["name"] == column && holds(field))
    })
}

/// A type as Spark's schema writes it.
pub fn describe(data_type: &DataType) -> Value {
    let field = |field: &FieldRef| json!({"name": field.name(), "type": describe(field.data_type()), "nullable": true, "metadata": {}});
    match data_type {
        DataType::Struct(fields) => json!({"type": "struct", "fields": Vec::from_iter(fields.iter().map(field))}),
        DataType::List(item) => {
            json!({"type": "array", "elementType": describe(item.data_type()), "containsNull": true})
        }
        DataType::Map(entries, _) => {
            let (key, value) = key_and_value(entries);
            json!({"type": "map", "keyType": describe(key), "valueType": describe(value), "valueContainsNull": true})
        }
        DataType::Int8 => "byte".into(),
        DataType::Int16 => "short".into(),
        DataType::Int32 => "integer".into(),
        DataType::Int64 => "long".into(),
        other => type_name(other).to_lowercase().into(),
    }
}
