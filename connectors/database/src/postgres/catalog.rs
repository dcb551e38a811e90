//! What PostgreSQL can say of a table or a query before it is read.

use howdah_hadoop::{Error, Result};
use serde_json::Value;
use tokio_postgres::types::{Kind, Type};

use super::session::Session;
use crate::column::{Column, Order, Scalar};
use crate::connection::{UniqueKey, first};
use crate::dialect::Dialect::Postgres;
use crate::dialect::Sql;
use crate::relation::{Found, TableName};

/// The steps of a plan under which a range of one column selects the same rows each time, and saves work.
const PLAIN_STEPS: &[&str] = &[
    "Append",
    "Bitmap Heap Scan",
    "Bitmap Index Scan",
    "BitmapAnd",
    "BitmapOr",
    "Hash",
    "Hash Join",
    "Index Only Scan",
    "Index Scan",
    "Materialize",
    "Memoize",
    "Merge Append",
    "Merge Join",
    "Nested Loop",
    "Seq Scan",
    "Sort",
];

/// The table `$1`, and all that inherit from it or are its partitions.
pub(super) const FAMILY: &str = "WITH RECURSIVE family(id) AS (
    SELECT $1::regclass::oid UNION SELECT inhrelid FROM pg_inherits JOIN family ON inhparent = id)";

impl Session {
    pub(super) async fn about(&self, table: &TableName, query: &str) -> Result<Option<String>> {
        Ok(first(self.query(&Sql::new(query, &[&table.to_string()])).await?))
    }

    pub(super) async fn describe(&self, of: &Found) -> Result<Option<Vec<Column>>> {
        if let Found::Table(table) = of
            && self.about(table, "SELECT to_regclass($1)::text").await?.is_none()
        {
            return Ok(None);
        }
        let statement = self.client.prepare(&format!("SELECT * FROM {}", of.as_t())).await;
        Ok(Some(statement.map_err(|error| self.failed(error))?.columns().iter().map(column).collect()))
    }

    pub(super) async fn keys(&self, table: &TableName) -> Result<Vec<UniqueKey>> {
        let query = "
            SELECT indisprimary::text, json_agg(attname ORDER BY place)
            FROM pg_index, unnest(indkey::int2[]) WITH ORDINALITY part(number, place), pg_attribute
            WHERE indrelid = $1::regclass AND indisunique AND indisvalid AND indpred IS NULL AND indexprs IS NULL
              AND attrelid = indrelid AND attnum = number AND place <= indnkeyatts
            GROUP BY indexrelid, indisprimary ORDER BY indisprimary DESC, indexrelid";
        let key = |row: Vec<Option<String>>| {
            let columns = serde_json::from_str(row[1].as_deref().unwrap_or_default()).map_err(Error::invalid)?;
            Ok(UniqueKey { is_primary: row[0].as_deref() == Some("true"), columns })
        };
        self.query(&Sql::new(query, &[&table.to_string()])).await?.into_iter().map(key).collect()
    }

    pub(super) async fn plan_of(&self, query: &Sql) -> Result<Value> {
        let explain = Sql { text: format!("EXPLAIN (VERBOSE, FORMAT JSON) {}", query.text), ..query.clone() };
        let plans = first(self.query(&explain).await?).unwrap_or_default();
        let mut plans: Value = serde_json::from_str(&plans).unwrap_or_default();
        Ok(plans.pointer_mut("/0/Plan").map(Value::take).unwrap_or_default())
    }

    /// Before version 14, a range of `ctid` still read the whole table.
    pub(super) async fn pages_of(&self, table: &TableName) -> Result<Option<Vec<u64>>> {
        let query = format!(
            "{FAMILY} SELECT json_agg(pg_relation_size(id) / current_setting('block_size')::int)
             FROM family JOIN pg_class c ON c.oid = id LEFT JOIN pg_am a ON a.oid = relam WHERE relkind <> 'p'
             HAVING bool_and(amname IS NOT DISTINCT FROM 'heap') AND has_table_privilege($1::regclass, 'SELECT')
                AND current_setting('server_version_num')::int >= 140000"
        );
        self.about(table, &query).await?.map(|pages| serde_json::from_str(&pages).map_err(Error::invalid)).transpose()
    }

    /// Whether `column` is one that some table stores, and nothing on its way limits, numbers or groups the rows.
    pub(super) async fn is_stored(&self, column: &Column, of: &Found) -> Result<bool> {
        let plan =
            self.plan_of(&Sql::new(format!("SELECT {} FROM {}", Postgres.stored(column), of.as_t()), &[])).await?;
        let mut waiting = vec![&plan];
        while let Some(step) = waiting.pop() {
            let mut outputs = step["Output"].as_array().into_iter().flatten().filter_map(Value::as_str);
            let is_computed = outputs.any(|output| output.contains('(') || output.starts_with("CURRENT_"));
            if is_computed || !step["Node Type"].as_str().is_some_and(|kind| PLAIN_STEPS.contains(&kind)) {
                return Ok(false);
            }
            waiting.extend(step["Plans"].as_array().into_iter().flatten());
        }
        Ok(true)
    }
}

fn column(described: &tokio_postgres::Column) -> Column {
    let (stored, modifier) = (described.type_(), described.type_modifier());
    let ((scalar, order), element) = match stored.kind() {
        Kind::Array(element) if stored.name().starts_with('_') => {
            let (scalar, _) = scalar_of(element, modifier);
            ((scalar, Order::Unknown), Some(element.oid()))
        }
        _ => (scalar_of(stored, modifier), None),
    };
    let stored_as = format!("{}.{}", Postgres.quote(stored.schema()), Postgres.quote(stored.name()));
    Column { name: described.name().into(), scalar, element, order, stored_as }
}

fn scalar_of(stored: &Type, modifier: i32) -> (Scalar, Order) {
    let same = match *stored {
        Type::BOOL => Scalar::Boolean,
        Type::INT2 => Scalar::Int16,
        Type::INT4 => Scalar::Int32,
        Type::INT8 => Scalar::Int64,
        // As in Spark, NaN is the greatest and equals itself, and the two zeros are equal.
        Type::FLOAT4 => Scalar::Float32,
        Type::FLOAT8 => Scalar::Float64,
        Type::NUMERIC if modifier < 4 => Scalar::Decimal(38, 18),
        // The scale is the low 11 bits, with a sign.
        Type::NUMERIC => Scalar::decimal((modifier - 4) >> 16, (modifier - 4) << 21 >> 21),
        Type::DATE => Scalar::Date,
        Type::TIMESTAMPTZ => Scalar::Instant,
        Type::TIMESTAMP => Scalar::LocalTime,
        Type::BYTEA => Scalar::Bytes,
        Type::TEXT | Type::VARCHAR => return (Scalar::Text, Order::Own),
        Type::UUID => return (Scalar::Uuid, Order::Own),
        // Its padding is read, but every cast and comparison drops it.
        Type::BPCHAR => return (Scalar::Text, Order::Unknown),
        Type::JSON => return (Scalar::Text, Order::OfText),
        Type::JSONB => return (Scalar::Jsonb, Order::OfText),
        _ => return (Scalar::Printed, Order::OfText),
    };
    (same, Order::Same)
}
