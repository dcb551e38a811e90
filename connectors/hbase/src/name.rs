//! A table's name.

use std::fmt;

use howdah_hadoop::{Error, Result};
use serde::{Deserialize, Serialize};

/// `TABLE` or `NAMESPACE:TABLE`, as `hbase:meta` spells it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TableName(String);

impl TableName {
    /// Checks `text`. Names are case-sensitive.
    pub fn parse(text: &str) -> Result<Self> {
        let (namespace, table) = text.split_once(':').unwrap_or(("default", text));
        // A comma would reach into the rows of other tables in `hbase:meta`.
        let is_name = |part: &str| !part.is_empty() && part.chars().all(|c| c.is_alphanumeric() || "_-.".contains(c));
        if !is_name(namespace) || !is_name(table) {
            return Err(Error::invalid(format_args!(
                "{text:?} is not the name of an HBase table; write TABLE or NAMESPACE:TABLE, in letters, digits, \
                 '_', '-' and '.'"
            )));
        }
        if text == "hbase:meta" {
            return Err(Error::invalid("hbase:meta is HBase's own catalog, and cannot be used as a table"));
        }
        Ok(Self(if namespace == "default" { table } else { text }.to_owned()))
    }

    /// The name alone, with no `default:` before it.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

/// As a message names it.
impl fmt::Display for TableName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the HBase table {}", self.0)
    }
}
