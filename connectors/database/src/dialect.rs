//! The SQL that differs between the databases. Names are always quoted, and values always bound.

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::column::{Column, Scalar};

/// The kind of a database.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Dialect {
    /// PostgreSQL.
    Postgres,
    /// MySQL or MariaDB.
    MySql,
}

/// A statement, and the text of each of its parameters.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Sql {
    pub(crate) text: String,
    pub(crate) values: Vec<String>,
}

impl Sql {
    pub(crate) fn new(text: impl Into<String>, values: &[&str]) -> Self {
        Self { text: text.into(), values: values.iter().map(|value| (*value).to_owned()).collect() }
    }
}

impl Dialect {
    pub(crate) fn quote(self, name: &str) -> String {
        match self {
            Self::Postgres => format!("\"{}\"", name.replace('"', "\"\"")),
            Self::MySql => format!("`{}`", name.replace('`', "``")),
        }
    }

    pub(crate) fn names<'a>(self, columns: impl IntoIterator<Item = &'a Column>) -> String {
        columns.into_iter().map(|column| self.quote(&column.name)).join(", ")
    }

    /// `column` of the relation `t`, as all statements call theirs.
    pub(crate) fn stored(self, column: &Column) -> String {
        format!("t.{}", self.quote(&column.name))
    }

    /// `column`, as it crosses the wire.
    pub(crate) fn selected(self, column: &Column) -> String {
        match (column.scalar, column.element) {
            (Scalar::Printed, Some(_)) => format!("{}::text[]", self.stored(column)),
            (Scalar::Printed, None) => self.printed(column),
            _ => self.stored(column),
        }
    }

    /// `column` as text, which [`Self::bind`] takes back.
    pub(crate) fn printed(self, column: &Column) -> String {
        let stored = self.stored(column);
        match (self, column.scalar) {
            (Self::Postgres, Scalar::Bytes) => format!("encode({stored}, 'hex')"),
            // A cast would add a mask to each address.
            (Self::Postgres, _) if column.stored_as == r#""pg_catalog"."inet""# => format!("abbrev({stored})"),
            (Self::Postgres, _) => format!("{stored}::text"),
            (Self::MySql, Scalar::Bytes) => format!("HEX({stored})"),
            (Self::MySql, _) => format!("CAST({stored} AS CHAR)"),
        }
    }

    /// The text of `column` in UTF-8, which sorts as Howdah sorts strings.
    pub(crate) fn utf8(self, column: &Column) -> String {
        match self {
            Self::Postgres => format!("convert_to({}, 'UTF8')", self.printed(column)),
            Self::MySql => format!("CAST({} AS BINARY)", self.printed(column)),
        }
    }

    /// Adds `value` to `values`, and gives the expression for it as a `scalar`. Bytes are in hexadecimal.
    pub(crate) fn bind(self, scalar: Scalar, value: String, values: &mut Vec<String>) -> String {
        values.push(value);
        let number = values.len();
        match (self, scalar) {
            (Self::Postgres, Scalar::Bytes) => format!("decode(${number}, 'hex')"),
            (Self::Postgres, Scalar::Decimal(..)) => format!("${number}::numeric"),
            (Self::Postgres, Scalar::Float32 | Scalar::Float64) => format!("${number}::float8"),
            (Self::Postgres, _) if scalar.is_integer() => format!("${number}::int8"),
            // It takes the type of the column.
            (Self::Postgres, _) => format!("${number}"),
            (Self::MySql, Scalar::Bytes) => "UNHEX(?)".into(),
            // Left as text, a number would be compared as a double.
            (Self::MySql, Scalar::Decimal(_, scale)) => format!("CAST(? AS DECIMAL(65, {}))", scale.min(30)),
            (Self::MySql, _) if scalar.is_integer() || scalar == Scalar::Boolean => "CAST(? AS SIGNED)".into(),
            (Self::MySql, _) if scalar.is_temporal() => "CAST(? AS DATETIME(6))".into(),
            (Self::MySql, _) => "?".into(),
        }
    }

    /// The type that a new table gives to a column.
    pub(crate) fn new_type(self, scalar: Scalar, is_key: bool) -> String {
        let (postgres, mysql) = match scalar {
            Scalar::Decimal(digits, scale) => return format!("decimal({digits}, {scale})"),
            Scalar::Boolean => ("boolean", "boolean"),
            Scalar::Int8 => ("smallint", "tinyint"),
            Scalar::Int16 => ("smallint", "smallint"),
            Scalar::Int32 => ("integer", "integer"),
            Scalar::Int64 => ("bigint", "bigint"),
            Scalar::Float32 => ("real", "float"),
            Scalar::Float64 => ("double precision", "double"),
            Scalar::Date => ("date", "date"),
            Scalar::Instant => ("timestamptz", "timestamp(6) null"),
            Scalar::LocalTime => ("timestamp", "datetime(6)"),
            Scalar::Bytes => ("bytea", if is_key { "varbinary(255)" } else { "longblob" }),
            _ if is_key => ("text", "varchar(255) character set utf8mb4 collate utf8mb4_bin"),
            _ => ("text", "longtext character set utf8mb4"),
        };
        if self == Self::Postgres { postgres } else { mysql }.into()
    }
}
