//! The schema that rows are written with.

use arrow::datatypes::{DataType, FieldRef};
use serde_json::{Value, json};

use super::schema::{SPARK_TYPE, branches, fields_of, members, name_of};
use crate::Result;
use crate::error::refuse;
use crate::names::{match_names, names_of};
use crate::types::{interval_as_integer, key_and_value, type_name};

/// The schema of a record of `fields`, with timestamps in `unit`. `records` counts those inside it, to name them.
pub(super) fn record(fields: &[FieldRef], name: &str, unit: &str, records: &mut usize) -> Result<Value> {
    let member = |field: &FieldRef| {
        let (name, is_part) = (field.name(), |letter: char| letter.is_ascii_alphanumeric() || letter == '_');
        if !name.starts_with(|first: char| !first.is_ascii_digit()) || !name.chars().all(is_part) {
            refuse!("Avro has no name such as {name:?}; give it an alias of letters, digits and underscores");
        }
        Ok(json!({"name": name, "type": nullable(field.data_type(), name, unit, records)?, "default": null}))
    };
    Ok(json!({"type": "record", "name": name, "fields": fields.iter().map(member).collect::<Result<Value>>()?}))
}

fn nullable(data_type: &DataType, name: &str, unit: &str, records: &mut usize) -> Result<Value> {
    use DataType::*;
    let schema = match data_type {
        Boolean => json!("boolean"),
        Int8 | Int16 | Int32 => json!("int"),
        Int64 => json!("long"),
        Float32 => json!("float"),
        Float64 => json!("double"),
        Utf8 => json!("string"),
        Binary => json!("bytes"),
        Date32 => json!({"type": "int", "logicalType": "date"}),
        Timestamp(_, Some(_)) => json!({"type": "long", "logicalType": format!("timestamp-{unit}")}),
        Timestamp(_, None) => json!({"type": "long", "logicalType": "local-timestamp-micros"}),
        Decimal128(digits, scale @ 0..) => {
            json!({"type": "bytes", "logicalType": "decimal", "precision": digits, "scale": scale})
        }
        List(item) => json!({"type": "array", "items": nullable(item.data_type(), name, unit, records)?}),
        Map(entries, _) => match key_and_value(entries) {
            (Utf8, value) => json!({"type": "map", "values": nullable(value, name, unit, records)?}),
            (key, _) => refuse!("{name} is a map with keys of type {}, but Avro's are strings", type_name(key)),
        },
        Struct(fields) => {
            *records += 1;
            record(fields, &format!("record_{}", *records - 1), unit, records)?
        }
        other => match interval_as_integer(other) {
            Some(Int32) => json!({"type": "int", SPARK_TYPE: type_name(other).to_lowercase()}),
            Some(_) => json!({"type": "long", SPARK_TYPE: type_name(other).to_lowercase()}),
            None => refuse!("{name} is of type {}, which cannot be written as Avro; cast it", type_name(other)),
        },
    };
    Ok(json!(["null", schema]))
}

/// Gives each string in `schema`, from left to right, the next of `types`, such as `varchar(4)`. Hive cannot read such
/// a column from a file that does not state its length.
pub(super) fn state_lengths<'a>(schema: &mut Value, types: &mut impl Iterator<Item = &'a str>) {
    let inside: Vec<&mut Value> = match schema {
        Value::String(name) if name == "string" => {
            let limited = types.next().and_then(|name| name.trim().strip_suffix(')')?.split_once('('));
            if let Some((kind, Ok(length))) = limited.map(|(kind, length)| (kind, length.parse::<u32>())) {
                *schema = json!({"type": "string", "logicalType": kind, "maxLength": length});
            }
            return;
        }
        Value::Array(all) => all.iter_mut().collect(),
        Value::Object(members) => {
            if members.contains_key("values") {
                // A map's keys have no schema.
                types.next();
            }
            let holds_types = |key: &str| matches!(key, "type" | "fields" | "items" | "values");
            members.iter_mut().filter(|(key, _)| holds_types(key)).map(|(_, value)| value).collect()
        }
        _ => return,
    };
    inside.into_iter().for_each(|schema| state_lengths(schema, types));
}

/// Refuses a table's own `schema` if rows of `fields` cannot be written with it.
pub(super) fn check_fit(fields: &[FieldRef], schema: &Value) -> Result<()> {
    fn has_choice(schema: &Value) -> bool {
        match (schema.as_array(), &branches(schema)[..]) {
            (Some(all), [only]) if all.len() == 2 => has_choice(only),
            (Some(_), _) => true,
            (None, _) => {
                let inside = members(schema).iter().map(|member| &member["type"]);
                inside.chain(schema.get("items")).chain(schema.get("values")).any(has_choice)
            }
        }
    }
    fn lacks(wanted: &DataType, offered: &DataType) -> bool {
        match (wanted, offered) {
            (DataType::Struct(wanted), DataType::Struct(offered)) => {
                let positions = match_names(&names_of(wanted), offered).unwrap_or_default();
                let is_lacking = |(field, found): (&FieldRef, Option<usize>)| {
                    found.is_none_or(|position| lacks(field.data_type(), offered[position].data_type()))
                };
                wanted.iter().zip(positions).any(is_lacking)
            }
            (DataType::List(wanted), DataType::List(offered)) => lacks(wanted.data_type(), offered.data_type()),
            (DataType::Map(wanted, _), DataType::Map(offered, _)) => {
                lacks(key_and_value(wanted).1, key_and_value(offered).1)
            }
            _ => false,
        }
    }
    if let Some(member) = members(schema).iter().find(|member| has_choice(&member["type"])) {
        refuse!("{} has a union that is not of null and one type, which cannot be written", name_of(member));
    }
    let (given, own) = (DataType::Struct(fields.into()), DataType::Struct(fields_of(schema)));
    if lacks(&given, &own) || lacks(&own, &given) {
        refuse!("the columns {:?} and their fields are not those of the Avro schema", names_of(fields));
    }
    Ok(())
}
