//! What statements say, apart from their queries.

use std::collections::{BTreeMap, HashMap};
use std::fmt;

use datafusion::arrow::datatypes::FieldRef;

use super::{Constant, Script, TableName};

#[allow(clippy::large_enum_variant, reason = "there is one for each statement")]
pub(crate) enum Statement {
    Query(Script),
    Explain {
        query: Script,
        is_analyzed: bool,
        is_verbose: bool,
    },
    Describe(Script),
    /// `all` is the query for all of `table`.
    DescribeTable {
        table: TableName,
        all: Script,
        partition: PartitionSpec,
        is_extended: bool,
    },
    DescribeDatabase {
        name: DatabaseName,
        is_extended: bool,
    },
    ShowColumns(Script),
    ShowDatabases {
        like: Option<String>,
    },
    ShowTables {
        database: Option<DatabaseName>,
        like: Option<String>,
        only_views: bool,
    },
    ShowPartitions {
        table: TableName,
        partition: PartitionSpec,
    },
    ShowFunctions,
    Use(DatabaseName),
    CreateView {
        name: Name,
        existing: Existing,
        columns: Vec<String>,
        query: Script,
    },
    Set {
        key: String,
        value: Option<String>,
    },
    /// No zone stands for the machine's.
    SetTimeZone(Option<Constant>),
    Change(Change),
}

/// A statement that can change files or the metastore.
pub(crate) enum Change {
    Copy {
        query: Script,
        files: Files,
    },
    Insert(Insert),
    /// `INSERT OVERWRITE DIRECTORY`. `has_spark_defaults` is for `USING`.
    InsertDirectory {
        query: Script,
        folder: Option<Constant>,
        files: Files,
        has_spark_defaults: bool,
    },
    CreateTable(NewTable),
    Drop {
        name: TableName,
        may_be_missing: bool,
        is_view: bool,
        purges: bool,
    },
    CreateDatabase(NewDatabase),
    DropDatabase {
        name: DatabaseName,
        may_be_missing: bool,
        cascades: bool,
    },
    /// Each partition may have a location.
    AddPartitions {
        table: TableName,
        may_exist: bool,
        partitions: Vec<(PartitionSpec, Option<Constant>)>,
    },
    DropPartitions {
        table: TableName,
        may_be_missing: bool,
        partitions: Vec<PartitionSpec>,
        purges: bool,
    },
    Repair {
        table: TableName,
        adds: bool,
        drops: bool,
    },
}

/// The name of a table or a view, as it is written.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Name {
    pub(crate) database: Option<String>,
    pub(crate) table: String,
}

#[derive(Clone)]
pub(crate) enum DatabaseName {
    Written(String),
    /// `IDENTIFIER(:name)`.
    Parameter(String),
}

/// The columns of `PARTITION (day = '2026-12-01', hour)`, of which the dynamic ones have no value.
pub(crate) type PartitionSpec = Vec<(String, Option<Constant>)>;

/// What to do if a name is taken.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Existing {
    Refuse,
    Keep,
    Replace,
}

pub(crate) struct Insert {
    pub(crate) table: TableName,
    pub(crate) overwrites: bool,
    pub(crate) partition: PartitionSpec,
    /// `IF NOT EXISTS`, after the partition.
    pub(crate) keeps_existing: bool,
    pub(crate) matching: Matching,
    pub(crate) query: Script,
}

/// Which of a table's columns those of a query go to.
pub(crate) enum Matching {
    Position,
    Listed(Vec<String>),
    Name,
}

pub(crate) struct NewDatabase {
    pub(crate) name: DatabaseName,
    pub(crate) may_exist: bool,
    pub(crate) location: Option<Constant>,
    pub(crate) comment: Option<String>,
    pub(crate) properties: BTreeMap<String, String>,
}

pub(crate) struct NewTable {
    pub(crate) name: TableName,
    pub(crate) existing: Existing,
    pub(crate) is_temporary: bool,
    pub(crate) is_external: bool,
    /// With those of `PARTITIONED BY` that have types.
    pub(crate) columns: Vec<Column>,
    pub(crate) files: Files,
    /// For `USING`, as opposed to `STORED AS`.
    pub(crate) has_spark_defaults: bool,
    pub(crate) query: Option<Script>,
}

#[derive(Clone)]
pub(crate) struct Column {
    pub(crate) field: FieldRef,
    /// One for each string in its type, from left to right. None at all if no length is limited.
    pub(crate) lengths: Vec<Length>,
    pub(crate) comment: Option<String>,
}

/// How many characters a string has.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Length {
    Any,
    Char(u32),
    Varchar(u32),
}

/// The clauses that say where rows are kept and how they are laid out.
#[derive(Clone, Default)]
pub(crate) struct Files {
    /// Empty if there is none.
    pub(crate) location: String,
    /// The word after `STORED AS` or `USING`.
    pub(crate) format: Option<String>,
    pub(crate) partitioned_by: Vec<String>,
    pub(crate) options: HashMap<String, String>,
    pub(crate) comment: Option<String>,
    pub(crate) hive: HiveClauses,
}

#[derive(Clone, Default, PartialEq)]
pub(crate) struct HiveClauses {
    /// The class after `STORED BY`.
    pub(crate) handler: Option<String>,
    /// The classes of `STORED AS INPUTFORMAT ... OUTPUTFORMAT ...`.
    pub(crate) formats: Option<(String, String)>,
    /// The class after `ROW FORMAT SERDE`.
    pub(crate) serde: Option<String>,
    /// `ROW FORMAT DELIMITED`, whose characters are among `serde_properties` under Hive's keys.
    pub(crate) is_delimited: bool,
    pub(crate) serde_properties: BTreeMap<String, String>,
    /// `TBLPROPERTIES`.
    pub(crate) properties: BTreeMap<String, String>,
}

impl Name {
    pub(crate) fn bare(table: impl Into<String>) -> Self {
        Self { database: None, table: table.into() }
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.database {
            Some(database) => write!(f, "{database}.{}", self.table),
            None => f.write_str(&self.table),
        }
    }
}

impl fmt::Display for Length {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Any => f.write_str("string"),
            Self::Char(size) => write!(f, "char({size})"),
            Self::Varchar(size) => write!(f, "varchar({size})"),
        }
    }
}

impl Files {
    /// Removes an option, whose name may be in any case, and returns its value.
    pub(crate) fn take_option(&mut self, name: &str) -> Option<String> {
        let key = self.options.keys().find(|key| key.eq_ignore_ascii_case(name))?.clone();
        self.options.remove(&key)
    }
}

impl Column {
    pub(crate) fn plain(field: &FieldRef) -> Self {
        Self { field: field.clone(), lengths: Vec::new(), comment: None }
    }
}

impl NewTable {
    pub(crate) fn fields(&self) -> Vec<FieldRef> {
        self.columns.iter().map(|column| column.field.clone()).collect()
    }
}
