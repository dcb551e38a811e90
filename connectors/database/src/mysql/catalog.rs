//! What MySQL can say of a table or a query before it is read.

use howdah_hadoop::Result;
use itertools::Itertools;
use mysql_async::consts::{ColumnFlags, ColumnType};
use mysql_async::prelude::Queryable;

use super::session::{Session, text};
use crate::column::{Column, Order, Scalar};
use crate::connection::{Texts, UniqueKey};
use crate::dialect::Sql;
use crate::relation::{Found, TableName};

const NO_SUCH_TABLE: u16 = 1146;
const BINARY_CHARACTER_SET: u16 = 63;

/// A table's schema, for [`Session::about`].
pub(super) const SCHEMA: &str = "COALESCE(NULLIF(?, ''), DATABASE())";

impl Session {
    /// Runs a query whose parameters are the schema and the name of `table`.
    pub(super) async fn about(&mut self, table: &TableName, query: &str) -> Result<Texts> {
        self.query(&Sql::new(query, &[table.schema.as_deref().unwrap_or_default(), &table.table])).await
    }

    pub(super) async fn describe(&mut self, of: &Found) -> Result<Option<Vec<Column>>> {
        let has_booleans = self.server.mysql.tiny_integers_are_booleans;
        let (connection, failed) = self.parts();
        // Only a result's description is sure to be that of the table as it now is.
        let result = match connection.exec_iter(format!("SELECT * FROM {} LIMIT 0", of.as_t()), ()).await {
            Err(mysql_async::Error::Server(it)) if it.code == NO_SUCH_TABLE && matches!(of, Found::Table(_)) => {
                return Ok(None);
            }
            result => result.map_err(failed)?,
        };
        let columns = result.columns_ref().iter().map(|described| column(described, has_booleans)).collect();
        result.drop_result().await.map_err(failed)?;
        Ok(Some(columns))
    }

    pub(super) async fn keys(&mut self, table: &TableName) -> Result<Vec<UniqueKey>> {
        let query = format!(
            "SELECT INDEX_NAME, IF(SUB_PART IS NULL, COLUMN_NAME, NULL) FROM information_schema.STATISTICS
             WHERE TABLE_SCHEMA = {SCHEMA} AND TABLE_NAME = ? AND NON_UNIQUE = 0 ORDER BY INDEX_NAME, SEQ_IN_INDEX"
        );
        let parts = self.about(table, &query).await?;
        let key = |parts: &[Vec<Option<String>>]| {
            let columns = parts.iter().map(|part| part[1].clone()).collect::<Option<_>>()?;
            Some(UniqueKey { is_primary: parts[0][0].as_deref() == Some("PRIMARY"), columns })
        };
        Ok(parts.chunk_by(|one, other| one[0] == other[0]).filter_map(key).collect())
    }

    /// The value of `field` for each step of the plan.
    pub(super) async fn plan_of(&mut self, query: &Sql, field: &str) -> Result<Vec<String>> {
        let steps = self.rows(&Sql { text: format!("EXPLAIN {}", query.text), ..query.clone() }).await?;
        Ok(steps.iter().filter_map(|step| text(&step.get(field)?)).collect())
    }

    /// The columns that some table stores and indexes, best first, if nothing limits, numbers or groups the rows.
    pub(super) async fn indexed_columns(&mut self, of: &Found) -> Result<Vec<String>> {
        let all = Sql::new(format!("SELECT * FROM {}", of.as_t()), &[]);
        // One who may read a view may still not explain it.
        let steps = self.plan_of(&all, "select_type").await.unwrap_or_default();
        if steps.is_empty() || steps.iter().any(|kind| kind != "SIMPLE") {
            return Ok(Vec::new());
        }
        let (connection, failed) = self.parts();
        let described = connection.prep(all.text).await.map_err(failed)?.columns();
        let kinds = [ColumnFlags::PRI_KEY_FLAG, ColumnFlags::UNIQUE_KEY_FLAG, ColumnFlags::MULTIPLE_KEY_FLAG];
        let keys = kinds.iter().cartesian_product(described.iter()).filter(|(kind, it)| it.flags().contains(**kind));
        Ok(keys.map(|(_, column)| column.name_str().into_owned()).collect())
    }
}

fn column(described: &mysql_async::Column, has_booleans: bool) -> Column {
    use ColumnType::*;
    let (flags, length) = (described.flags(), described.column_length());
    let is_signed = !flags.contains(ColumnFlags::UNSIGNED_FLAG);
    let integer = |signed, unsigned| (if is_signed { signed } else { unsigned }, Order::Same);
    let (scalar, order) = match described.column_type() {
        MYSQL_TYPE_TINY if length == 1 && is_signed && has_booleans => (Scalar::Boolean, Order::Same),
        MYSQL_TYPE_TINY => integer(Scalar::Int8, Scalar::Int16),
        MYSQL_TYPE_SHORT => integer(Scalar::Int16, Scalar::Int32),
        MYSQL_TYPE_INT24 => (Scalar::Int32, Order::Same),
        MYSQL_TYPE_LONG => integer(Scalar::Int32, Scalar::Int64),
        MYSQL_TYPE_LONGLONG => integer(Scalar::Int64, Scalar::Decimal(20, 0)),
        // It would take 26 for 2026.
        MYSQL_TYPE_YEAR => (Scalar::Int16, Order::Unknown),
        // One with a stated scale is compared only to that scale.
        MYSQL_TYPE_FLOAT => (Scalar::Float32, Order::Unknown),
        MYSQL_TYPE_DOUBLE => (Scalar::Float64, Order::Unknown),
        MYSQL_TYPE_DECIMAL | MYSQL_TYPE_NEWDECIMAL => {
            // The length counts the point and the sign.
            let scale = i32::from(described.decimals());
            (Scalar::decimal(length as i32 - scale.min(1) - i32::from(is_signed), scale), Order::Same)
        }
        MYSQL_TYPE_DATE | MYSQL_TYPE_NEWDATE => (Scalar::Date, Order::Same),
        MYSQL_TYPE_TIMESTAMP => (Scalar::Instant, Order::Same),
        MYSQL_TYPE_DATETIME => (Scalar::LocalTime, Order::Same),
        MYSQL_TYPE_BIT if length == 1 => (Scalar::Boolean, Order::Unknown),
        MYSQL_TYPE_BIT | MYSQL_TYPE_GEOMETRY | MYSQL_TYPE_VECTOR => (Scalar::Bytes, Order::Unknown),
        MYSQL_TYPE_TIME | MYSQL_TYPE_NULL | MYSQL_TYPE_JSON => (Scalar::Printed, Order::OfText),
        _ if described.character_set() == BINARY_CHARACTER_SET => (Scalar::Bytes, Order::Same),
        // These sort by number, and compare as text.
        _ if flags.intersects(ColumnFlags::ENUM_FLAG | ColumnFlags::SET_FLAG) => (Scalar::Text, Order::OfText),
        _ => (Scalar::Text, Order::Own),
    };
    Column { name: described.name_str().into_owned(), scalar, element: None, order, stored_as: String::new() }
}
