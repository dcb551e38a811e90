//! What the metastore holds. The numbers are those of Hive's Thrift structs.
//!
//! Each object keeps the fields that it does not name in `rest`, so reading and then altering it loses nothing.

use std::collections::BTreeMap;

use thrift::protocol::TType;

use crate::value::{Field, Record, Value};

/// Keys and values, such as `TBLPROPERTIES`.
pub type Parameters = BTreeMap<String, String>;

/// A database.
#[derive(Clone, Debug, Default, PartialEq)]
#[expect(missing_docs, reason = "the names say it all")]
pub struct Database {
    pub name: String,
    pub description: String,
    /// For a new one, empty lets the server choose.
    pub location: String,
    pub parameters: Parameters,
    pub owner: String,
    pub rest: Record,
}

/// A column of a table or a partition.
#[derive(Clone, Debug, Default, PartialEq)]
#[expect(missing_docs, reason = "the names say it all")]
pub struct Column {
    pub name: String,
    /// As Hive writes it, such as `array<decimal(9,2)>`.
    pub type_name: String,
    pub comment: Option<String>,
}

/// Where the files of a table or a partition are, and what Hive reads them with.
#[derive(Clone, Debug, Default, PartialEq)]
#[expect(missing_docs, reason = "the names say it all")]
pub struct Storage {
    /// Without the partition columns.
    pub columns: Vec<Column>,
    /// For a new one, empty lets the server choose.
    pub location: String,
    pub input_format: String,
    pub output_format: String,
    pub serde: String,
    pub serde_parameters: Parameters,
    /// Zero or less if there are none.
    pub buckets: i32,
    pub bucket_columns: Vec<String>,
    pub rest: Record,
}

/// A table or a view.
#[derive(Clone, Debug, Default, PartialEq)]
#[expect(missing_docs, reason = "the names say it all")]
pub struct Table {
    pub database: String,
    pub name: String,
    pub owner: String,
    /// Such as [`Self::MANAGED`].
    pub table_type: String,
    pub storage: Storage,
    pub partition_columns: Vec<Column>,
    pub parameters: Parameters,
    /// A view's query. Hive has put the database before each table in it, and Spark has not.
    pub view_text: Option<String>,
    pub rest: Record,
}

/// A partition of a table.
#[derive(Clone, Debug, Default, PartialEq)]
#[expect(missing_docs, reason = "the names say it all")]
pub struct Partition {
    /// One for each partition column, not escaped. NULL is [`NULL_PARTITION`](crate::NULL_PARTITION).
    pub values: Vec<String>,
    pub storage: Storage,
    pub parameters: Parameters,
    pub rest: Record,
}

impl Table {
    /// The type of a table whose files are deleted with it.
    pub const MANAGED: &str = "MANAGED_TABLE";
    /// The type of a table whose files outlive it. It also needs the parameter `EXTERNAL`, set to `TRUE`.
    pub const EXTERNAL: &str = "EXTERNAL_TABLE";
    /// The type of a view.
    pub const VIEW: &str = "VIRTUAL_VIEW";

    /// Its name after its database's, as in `sales.orders`.
    pub fn full_name(&self) -> String {
        format!("{}.{}", self.database, self.name)
    }
}

impl Partition {
    pub(crate) fn record_in(&self, table: &Table) -> Record {
        self.to_record().with(2, &table.database).with(3, &table.name)
    }
}

/// What Thrift carries as a struct.
trait Object: Default {
    fn from_record(record: Record) -> Self;
    fn to_record(&self) -> Record;
}

macro_rules! object_fields {
    ($($object:ty),*) => {$(
        impl Field for $object {
            const TYPE: TType = TType::Struct;

            fn from_value(value: Value) -> Self {
                Self::from_record(Record::from_value(value))
            }

            fn to_value(&self) -> Value {
                Value::Record(self.to_record())
            }
        }
    )*};
}
object_fields!(Database, Column, Storage, Table, Partition);

impl Object for Database {
    fn from_record(mut rest: Record) -> Self {
        Self {
            name: rest.take(1),
            description: rest.take(2),
            location: rest.take(3),
            parameters: rest.take(4),
            owner: rest.take(6),
            rest,
        }
    }

    fn to_record(&self) -> Record {
        let record = self.rest.clone().with(1, &self.name).with_any_text(2, &self.description);
        record.with_any_text(3, &self.location).with(4, &self.parameters).with_any_text(6, &self.owner)
    }
}

impl Object for Column {
    fn from_record(mut record: Record) -> Self {
        Self { name: record.take(1), type_name: record.take(2), comment: record.take_optional(3) }
    }

    fn to_record(&self) -> Record {
        let record = Record::default().with(1, &self.name).with(2, &self.type_name);
        record.with_any_text(3, self.comment.as_deref().unwrap_or_default())
    }
}

impl Object for Storage {
    fn from_record(mut rest: Record) -> Self {
        let mut serde: Record = rest.take(7);
        Self {
            columns: rest.take(1),
            location: rest.take(2),
            input_format: rest.take(3),
            output_format: rest.take(4),
            serde: serde.take(2),
            serde_parameters: serde.take(3),
            buckets: rest.take(6),
            bucket_columns: rest.take(8),
            rest: rest.with(7, &serde),
        }
    }

    fn to_record(&self) -> Record {
        let mut record = self.rest.clone();
        let serde = record.take::<Record>(7).with_any_text(2, &self.serde).with(3, &self.serde_parameters);
        record
            .with(1, &self.columns)
            .with_any_text(2, &self.location)
            .with_any_text(3, &self.input_format)
            .with_any_text(4, &self.output_format)
            // Hive's own clients say "none" this way.
            .with(6, &if self.buckets > 0 { self.buckets } else { -1 })
            .with(7, &serde)
            .with(8, &self.bucket_columns)
    }
}

impl Object for Table {
    fn from_record(mut rest: Record) -> Self {
        Self {
            name: rest.take(1),
            database: rest.take(2),
            owner: rest.take(3),
            storage: rest.take(7),
            partition_columns: rest.take(8),
            parameters: rest.take(9),
            view_text: rest.take_optional(11),
            table_type: rest.take(12),
            rest,
        }
    }

    fn to_record(&self) -> Record {
        (self.rest.clone())
            .with(1, &self.name)
            .with(2, &self.database)
            .with_any_text(3, &self.owner)
            .with(7, &self.storage)
            .with(8, &self.partition_columns)
            .with(9, &self.parameters)
            .with_any_text(11, self.view_text.as_deref().unwrap_or_default())
            .with_any_text(12, &self.table_type)
    }
}

impl Object for Partition {
    fn from_record(mut rest: Record) -> Self {
        Self { values: rest.take(1), storage: rest.take(6), parameters: rest.take(7), rest }
    }

    fn to_record(&self) -> Record {
        self.rest.clone().with(1, &self.values).with(6, &self.storage).with(7, &self.parameters)
    }
}
