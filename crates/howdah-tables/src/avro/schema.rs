//! Avro's schemas, and the types that Spark gives them.

use std::collections::HashMap;

use arrow::datatypes::{DataType, Fields, IntervalUnit, TimeUnit};
use serde_json::{Value, json};

use crate::types::{field, list_of, map_of, timestamp};

/// The property in which Spark notes a type that Avro lacks.
pub(super) const SPARK_TYPE: &str = "spark.sql.catalyst.type";
/// The property in which an expanded record keeps its full name, and then its aliases.
pub(super) const GIVEN_NAMES: &str = "givenNames";
const PRIMITIVES: [&str; 8] = ["null", "boolean", "int", "long", "float", "double", "bytes", "string"];
/// A few names that use each other can stand for any number of types.
const MOST_TYPES: usize = 200_000;
const MOST_DEPTH: usize = 64;

struct Expansion<'a> {
    prefix: char,
    /// By full name, each definition with the namespace around it.
    named: HashMap<String, (&'a Value, String)>,
    /// The records that are being expanded.
    open: Vec<String>,
    count: usize,
}

/// The record that `text` describes, with each name replaced by its type, and only the logical types that Spark knows.
///
/// Its records, enums and fixeds get new names, which start with `prefix`.
pub(super) fn expand(text: &str, prefix: char) -> Result<Value, String> {
    let schema = serde_json::from_str(text).map_err(|error| format!("its Avro schema is not JSON: {error}"))?;
    let expanded = Expansion { prefix, named: HashMap::new(), open: Vec::new(), count: 0 }.expand(&schema, "", 0);
    match expanded.map_err(|cause| format!("its Avro schema {cause}"))? {
        record if kind_of(&record) == "record" => Ok(record),
        _ => Err("its Avro schema is not a record, so it has no columns".into()),
    }
}

impl<'a> Expansion<'a> {
    fn expand(&mut self, schema: &'a Value, namespace: &str, depth: usize) -> Result<Value, String> {
        self.count += 1;
        if self.count > MOST_TYPES || depth > MOST_DEPTH {
            return Err(format!("has over {MOST_TYPES} types, or over {MOST_DEPTH} inside one another"));
        }
        let mut inner = |schema| self.expand(schema, namespace, depth + 1);
        match (schema, kind_of(schema)) {
            (Value::Array(branches), _) => branches.iter().map(inner).collect(),
            (Value::String(_), kind) if PRIMITIVES.contains(&kind) => Ok(schema.clone()),
            (Value::String(name), _) => self.look_up(name, namespace, depth),
            (_, "array") => Ok(json!({"type": "array", "items": inner(&schema["items"])?})),
            (_, "map") => Ok(json!({"type": "map", "values": inner(&schema["values"])?})),
            (_, "record" | "error" | "enum" | "fixed") => self.define(schema, namespace, depth),
            (_, kind) if PRIMITIVES.contains(&kind) => annotated(schema, json!({"type": kind})),
            (Value::Object(_), _) => inner(&schema["type"]),
            _ => Err("has a field or an item with no type".into()),
        }
    }

    fn look_up(&mut self, name: &str, namespace: &str, depth: usize) -> Result<Value, String> {
        let names = [full_name(name, namespace), name.into()];
        match names.iter().find_map(|name| self.named.get_key_value(name)) {
            Some((name, _)) if self.open.contains(name) => Err(format!("has the record {name} inside itself")),
            Some((_, (definition, around))) => self.expand(definition, &around.clone(), depth),
            None => Err(format!("does not define the type {name}")),
        }
    }

    fn define(&mut self, schema: &'a Value, around: &str, depth: usize) -> Result<Value, String> {
        let own =
            full_name(schema["name"].as_str().unwrap_or_default(), schema["namespace"].as_str().unwrap_or(around));
        self.named.insert(own.clone(), (schema, around.into()));
        let name = format!("{}{}", self.prefix, self.count);
        match kind_of(schema) {
            "enum" => return Ok(json!({"type": "enum", "name": name, "symbols": schema["symbols"]})),
            "fixed" => return annotated(schema, json!({"type": "fixed", "name": name, "size": schema["size"]})),
            _ => self.open.push(own.clone()),
        }
        let (namespace, mut fields) = (own.rsplit_once('.').map_or("", |(namespace, _)| namespace), Vec::new());
        for given in members(schema) {
            let mut field = json!({"name": given["name"], "type": self.expand(&given["type"], namespace, depth + 1)?});
            for (key, value) in ["aliases", "default"].into_iter().filter_map(|key| Some((key, given.get(key)?))) {
                field[key] = value.clone();
            }
            fields.push(field);
        }
        self.open.pop();
        let aliases = schema["aliases"].as_array().into_iter().flatten().filter_map(Value::as_str);
        let given: Vec<_> = [own.clone()].into_iter().chain(aliases.map(|alias| full_name(alias, namespace))).collect();
        Ok(json!({"type": "record", "name": name, "fields": fields, GIVEN_NAMES: given}))
    }
}

fn full_name(name: &str, namespace: &str) -> String {
    if name.contains('.') || namespace.is_empty() { name.into() } else { format!("{namespace}.{name}") }
}

/// `plain`, with those properties of `given` that change its type.
fn annotated(given: &Value, mut plain: Value) -> Result<Value, String> {
    match (kind_of(given), logical_type(given)) {
        ("bytes" | "fixed", "decimal") => {
            // Hive may write these as strings.
            let number = |key: &str| given[key].as_u64().or_else(|| given[key].as_str()?.parse().ok());
            let (digits, scale) = (number("precision").unwrap_or(0), number("scale").unwrap_or(0));
            if !(1..=38).contains(&digits) || scale > digits {
                return Err(format!("has a DECIMAL({digits},{scale}); one may have from 1 to 38 digits"));
            }
            (plain["precision"], plain["scale"]) = (digits.into(), scale.into());
        }
        ("int", "date") => {}
        ("long", "timestamp-millis" | "timestamp-micros" | "local-timestamp-millis" | "local-timestamp-micros") => {}
        _ if given[SPARK_TYPE].is_string() => return Ok(json!({"type": plain["type"], SPARK_TYPE: given[SPARK_TYPE]})),
        ("fixed", _) => return Ok(plain),
        _ => return Ok(plain["type"].take()),
    }
    plain["logicalType"] = given["logicalType"].clone();
    Ok(plain)
}

/// Such as `int` or `record`. A union has none.
pub(super) fn kind_of(schema: &Value) -> &str {
    schema.as_str().or(schema["type"].as_str()).unwrap_or_default()
}

pub(super) fn logical_type(schema: &Value) -> &str {
    schema["logicalType"].as_str().unwrap_or_default()
}

/// The fields of a record.
pub(super) fn members(record: &Value) -> &[Value] {
    record["fields"].as_array().map_or(&[], Vec::as_slice)
}

pub(super) fn name_of(member: &Value) -> &str {
    member["name"].as_str().unwrap_or_default()
}

/// The branches of a union but for `null`, or any other type itself.
pub(super) fn branches(schema: &Value) -> Vec<&Value> {
    let all = schema.as_array().map_or(std::slice::from_ref(schema), Vec::as_slice);
    all.iter().filter(|branch| *branch != "null").collect()
}

/// The columns of an expanded record.
pub(super) fn fields_of(record: &Value) -> Fields {
    members(record).iter().map(|member| field(name_of(member), type_of(&member["type"]))).collect()
}

fn type_of(schema: &Value) -> DataType {
    let schema = match branches(schema)[..] {
        [] => return DataType::Null,
        [only] if !only.is_array() => only,
        ref several => return union_of(several.iter().map(|branch| type_of(branch)).collect()),
    };
    let is_interval = schema[SPARK_TYPE].as_str().is_some_and(|name| name.starts_with("interval "));
    let number = |key: &str| schema[key].as_u64().unwrap_or(0);
    match (kind_of(schema), logical_type(schema)) {
        ("record", _) => DataType::Struct(fields_of(schema)),
        ("array", _) => list_of(type_of(&schema["items"])),
        ("map", _) => map_of(DataType::Utf8, type_of(&schema["values"])),
        (_, "decimal") => DataType::Decimal128(number("precision") as u8, number("scale") as i8),
        (_, "date") => DataType::Date32,
        (_, "timestamp-millis" | "timestamp-micros") => timestamp(TimeUnit::Microsecond),
        (_, "local-timestamp-millis" | "local-timestamp-micros") => DataType::Timestamp(TimeUnit::Microsecond, None),
        ("int", _) if is_interval => DataType::Interval(IntervalUnit::YearMonth),
        ("long", _) if is_interval => DataType::Duration(TimeUnit::Microsecond),
        ("boolean", _) => DataType::Boolean,
        ("int", _) => DataType::Int32,
        ("long", _) => DataType::Int64,
        ("float", _) => DataType::Float32,
        ("double", _) => DataType::Float64,
        ("bytes" | "fixed", _) => DataType::Binary,
        _ => DataType::Utf8,
    }
}

/// As in Spark: the wider of two numbers, or else a struct in which one field has the value.
fn union_of(types: Vec<DataType>) -> DataType {
    use DataType::*;
    match types[..] {
        [Int32, Int64] | [Int64, Int32] => Int64,
        [Float32, Float64] | [Float64, Float32] => Float64,
        _ => Struct(types.into_iter().zip(0..).map(|(it, index)| field(&format!("member{index}"), it)).collect()),
    }
}
