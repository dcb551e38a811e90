//! Parses `hbase.columns.mapping`.

use std::collections::HashMap;

use arrow::datatypes::{DataType, Field, FieldRef};
use howdah_tables::{Error, Result};
use serde::{Deserialize, Serialize};

use super::codec::Storage;

pub(super) const MAPPING: &str = "hbase.columns.mapping";
const DEFAULT_STORAGE: &str = "hbase.table.default.storage.type";
const KEY: &str = ":key";

/// What of an HBase row a column is.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum Place {
    Key(Storage),
    /// That of the row's newest cell.
    Timestamp,
    Cell {
        family: Vec<u8>,
        qualifier: Vec<u8>,
        storage: Storage,
    },
    Family(Family),
}

/// The cells of a family whose qualifiers begin with `prefix`, as a map.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Family {
    pub(super) name: Vec<u8>,
    pub(super) prefix: Vec<u8>,
    /// How much of each qualifier is left out of its key.
    pub(super) hidden: usize,
    pub(super) keys: Storage,
    pub(super) values: Storage,
}

/// The properties that say how the mapping is read.
pub(super) struct Rules {
    default_storage: Storage,
    has_prefixes: bool,
    hides_prefixes: bool,
}

impl Rules {
    pub(super) fn new(properties: &HashMap<String, String>) -> Result<Self> {
        let flag = |key: &str| properties.get(key).map(|value| value.eq_ignore_ascii_case("true"));
        Ok(Self {
            default_storage: match properties.get(DEFAULT_STORAGE).map(String::as_str) {
                None | Some("" | "string") => Storage::Text,
                Some("binary") => Storage::Binary,
                Some(other) => {
                    return Err(Error::Invalid(format!("{DEFAULT_STORAGE} is {other:?}, not string or binary")));
                }
            },
            has_prefixes: flag("hbase.columns.mapping.regex.matching").unwrap_or(true),
            hides_prefixes: flag("hbase.columns.mapping.prefix.hide").unwrap_or(false),
        })
    }

    /// One place for each column. If no entry is the key, the first column is.
    pub(super) fn places(&self, mapping: &str, columns: &[FieldRef]) -> Result<Vec<Place>> {
        let mut entries: Vec<_> = mapping.trim_end_matches(',').split(',').map(str::trim).collect();
        match entries.iter().filter(|entry| entry.split('#').next() == Some(KEY)).count() {
            0 => entries.insert(0, KEY),
            1 => {}
            _ => return Err(Error::Invalid(format!("{MAPPING} has {KEY} more than once"))),
        }
        if entries.len() != columns.len() {
            let (entries, columns) = (entries.len(), columns.len());
            let reason = format!("{MAPPING} has {entries} entries, counting the key, and the table {columns} columns");
            return Err(Error::Invalid(reason));
        }
        let place = |(entry, column): (&&str, &FieldRef)| {
            let name = column.name();
            self.place(entry, column)
                .map_err(|why| Error::Invalid(format!("{MAPPING} maps {name} to {entry:?}: {why}")))
        };
        let places = entries.iter().zip(columns).map(place).collect::<Result<Vec<_>>>()?;
        match places.iter().any(|place| matches!(place, Place::Cell { .. } | Place::Family(_))) {
            true => Ok(places),
            false => Err(Error::Invalid(format!("{MAPPING} needs a family or a column besides the key"))),
        }
    }

    fn place(&self, entry: &str, column: &Field) -> Result<Place, &'static str> {
        let (name, storage) = entry.split_once('#').unwrap_or((entry, ""));
        let data_type = column.data_type();
        let (family, qualifier) = match (name, name.split_once(':')) {
            (KEY, _) => return self.storage(storage, data_type).map(Place::Key),
            (":timestamp", _) if matches!(data_type, DataType::Int64 | DataType::Timestamp(..)) => {
                return Ok(Place::Timestamp);
            }
            (":timestamp", _) => return Err("that needs a BIGINT or a TIMESTAMP"),
            (_, Some((family, qualifier))) if !family.is_empty() && !qualifier.contains(':') => (family, qualifier),
            _ => return Err("write :key, :timestamp, family:qualifier, family:prefix.* or family:"),
        };
        let prefix = qualifier.strip_suffix(".*").filter(|_| self.has_prefixes);
        let Some(prefix) = prefix.or(qualifier.is_empty().then_some("")) else {
            let storage = self.storage(storage, data_type)?;
            return Ok(Place::Cell { family: family.into(), qualifier: qualifier.into(), storage });
        };
        let (key, value) = map_types(data_type).ok_or("that needs a MAP whose keys and values are not nested")?;
        let both = Some(("", "")).filter(|_| storage.is_empty()).or(storage.split_once(':'));
        let (keys, values) = both.ok_or("a map takes a storage for its keys and one for its values, such as #s:b")?;
        Ok(Place::Family(Family {
            name: family.into(),
            prefix: prefix.into(),
            hidden: if self.hides_prefixes { prefix.len() } else { 0 },
            keys: self.storage(keys, key)?,
            values: self.storage(values, value)?,
        }))
    }

    fn storage(&self, written: &str, data_type: &DataType) -> Result<Storage, &'static str> {
        use DataType::*;
        let asked = match written {
            "" | "-" => self.default_storage,
            _ if "string".starts_with(written) => Storage::Text,
            _ if "binary".starts_with(written) => Storage::Binary,
            _ => return Err("after # write s for text, b for binary, or - for the table's default"),
        };
        match data_type {
            Boolean | Int8 | Int16 | Int32 | Int64 | Float32 | Float64 | Binary => Ok(asked),
            _ if asked == Storage::Text || *data_type == Utf8 || data_type.is_nested() => Ok(Storage::Text),
            _ => Err("Hive has no binary form of that type; store it as text, with #s"),
        }
    }
}

/// The types of the keys and of the values of a map that can stand for a family.
pub(super) fn map_types(data_type: &DataType) -> Option<(&DataType, &DataType)> {
    let DataType::Map(entries, _) = data_type else { return None };
    let DataType::Struct(pair) = entries.data_type() else { return None };
    let [key, value] = &pair[..] else { return None };
    Some((key.data_type(), value.data_type())).filter(|(key, value)| !key.is_nested() && !value.is_nested())
}
