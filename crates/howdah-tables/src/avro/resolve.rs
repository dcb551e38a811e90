//! A table's own Avro schema. It gives the columns, their former names, and their values in files that lack them.

use arrow::datatypes::FieldRef;
use futures::TryStreamExt;
use howdah_hadoop::{FilePath, FileSystems};
use serde_json::Value;

use super::schema::{GIVEN_NAMES, expand, fields_of, kind_of, members, name_of};
use crate::error::refuse;
use crate::names::is_same_name;
use crate::{Error, Result};

const MOST_SCHEMA_BYTES: u64 = 16 << 20;

/// The text of the schema file at `url`.
pub(crate) async fn fetch_schema(file_systems: &FileSystems, url: &str) -> Result<String> {
    if url.starts_with("http://") || url.starts_with("https://") {
        refuse!("an Avro schema cannot be fetched from a web server; copy it to HDFS or S3, and set avro.schema.url");
    }
    let path = FilePath::parse(url, file_systems.configuration())?;
    let store = file_systems.get(&path).await?;
    let Some(file) = store.status(&path).await?.filter(|it| !it.is_dir && it.length <= MOST_SCHEMA_BYTES) else {
        refuse!("the Avro schema {path} is missing, or is not a file of up to 16 MiB");
    };
    let chunks: Vec<_> = store.read(&file.file_version(), 0..file.length).await?.try_collect().await?;
    Ok(String::from_utf8_lossy(&chunks.concat()).trim_start_matches('\u{feff}').into())
}

pub(super) fn table_schema(text: &str) -> Result<Value> {
    expand(text, 't').map_err(|cause| Error::Invalid(format!("the table cannot be used: {cause}")))
}

pub(crate) fn columns_of_schema(text: &str) -> Result<Vec<FieldRef>> {
    Ok(fields_of(&table_schema(text)?).to_vec())
}

/// Gives the fields in the expanded schema of a `file` the names that its `table` has for them. With `adds_defaults`,
/// it also gains the table's fields that it lacks, if their default is a value.
pub(super) fn follow(file: &mut Value, table: &Value, adds_defaults: bool) {
    if let Value::Array(branches) = file {
        return branches.iter_mut().for_each(|branch| follow(branch, table, adds_defaults));
    }
    let tables = table.as_array().map_or(std::slice::from_ref(table), Vec::as_slice);
    let [table] = Vec::from_iter(tables.iter().filter(|branch| kind_of(branch) == kind_of(file)))[..] else { return };
    match kind_of(table) {
        "array" => follow(&mut file["items"], &table["items"], adds_defaults),
        "map" => follow(&mut file["values"], &table["values"], adds_defaults),
        "record" => {
            // As in Java, the aliases of its fields hold only if it is the same record.
            let is_same = table[GIVEN_NAMES].as_array().is_some_and(|names| names.contains(&file[GIVEN_NAMES][0]));
            let Value::Array(fields) = &mut file["fields"] else { return };
            for member in members(table) {
                let aliases = member["aliases"].as_array().into_iter().flatten().filter_map(Value::as_str);
                let is_free = |alias: &&str| is_same && members(table).iter().all(|other| name_of(other) != *alias);
                let find = |name: &str| {
                    let in_any_case = || fields.iter().position(|field| is_same_name(name_of(field), name));
                    fields.iter().position(|field| name_of(field) == name).or_else(in_any_case)
                };
                match [name_of(member)].into_iter().chain(aliases.filter(is_free)).find_map(find) {
                    Some(position) => {
                        fields[position]["name"] = member["name"].clone();
                        follow(&mut fields[position]["type"], &member["type"], adds_defaults);
                    }
                    None if adds_defaults && !member["default"].is_null() => fields.push(member.clone()),
                    None => {}
                }
            }
        }
        _ => {}
    }
}
