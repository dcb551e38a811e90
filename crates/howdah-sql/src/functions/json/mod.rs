//! Functions of JSON text.

mod path;
mod tree;
mod typed;

use super::fault::{Outcome, bad_call};
use super::scalar::Scalars;
use super::signature::Types;
use super::value::{Value, ok};
use crate::dialect::parse_type;
use datafusion::arrow::datatypes::DataType;
use path::Path;
use tree::Json;

pub(super) fn define(functions: &mut Scalars) {
    functions.add("get_json_object", "!string, !string -> string", |r| {
        let path = r.prepared(1, "", |path| Ok(Path::parse(path)))?;
        ok(Option::as_ref(&path).and_then(|path| path.find(&Json::parse(r.text(0), true)?)))
    });
    // One column of the generator of this name. Of a key that repeats, it takes the last value.
    functions.add("json_tuple", "!string, !string -> string", |r| {
        let Some(Json::Object(members)) = Json::parse(r.text(0), true) else { return Ok(Value::Null) };
        match members.into_iter().rfind(|(key, value)| key == r.text(1) && !matches!(value, Json::Null)) {
            Some((_, Json::Text(text))) => Ok(Value::Text(text)),
            other => ok(other.map(|(_, value)| value.to_string())),
        }
    });
    functions.add("json_array_length", "!string -> int", |r| match Json::parse(r.text(0), true) {
        Some(Json::Array(items)) => ok(items.len()),
        _ => Ok(Value::Null),
    });
    functions.add("json_object_keys", "!string -> array<string>", |r| match Json::parse(r.text(0), true) {
        Some(Json::Object(members)) => Ok(members.into_iter().map(|(key, _)| Value::Text(key)).collect()),
        _ => Ok(Value::Null),
    });
    functions
        .add("from_json", "!string, =!string -> ?", |r| typed::read(r.text(0), &r.types.result, r.zone))
        .typed(schema);
    functions.add("to_json", "struct|array<any>|map<any,any> -> string", |r| {
        ok(typed::written(r.get(0), r.kind(0), r.zone)?)
    });
}

fn schema(types: &mut Types, constants: &[Value]) -> Outcome<()> {
    types.result = parse_type(constants[1].text())?;
    if !matches!(types.result, DataType::Struct(_) | DataType::List(_) | DataType::Map(..)) {
        bad_call!("the schema must be a struct, an array or a map");
    }
    typed::check_readable(&types.result)
}
