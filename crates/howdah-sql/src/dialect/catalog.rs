//! The tables, views and parameters that a session's statements can name.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use datafusion::catalog::TableProvider;
use datafusion::common::ScalarValue;
use howdah_tables::Definition;
use howdah_tables::warehouse::{DEFAULT_DATABASE, DeclaredColumn};

use super::syntax::{DatabaseName, Existing, Name, Script, TableName, parse_table_name};
use super::value::zone::Zone;
use crate::Result;
use crate::error::refuse;

/// A table that a statement must find outside the session. Names are in lower case.
#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Wanted {
    /// The format that a query gives a path, if any, and the path.
    Path(Option<String>, String),
    /// One of the session's, whose files each statement lists.
    Session(String),
    /// A database and a table of the metastore.
    Named(String, String),
}

/// What stands for it in that statement.
pub(crate) enum Found {
    /// With the columns that the metastore has for it, if any.
    Table(Arc<dyn TableProvider>, Vec<DeclaredColumn>),
    /// With its full name.
    View(String, View),
}

#[derive(Clone)]
pub(crate) enum Entry {
    Table(Arc<dyn TableProvider>),
    /// Unless it is `opened`, each statement opens it afresh.
    Files {
        definition: Definition,
        opened: Option<Arc<dyn TableProvider>>,
    },
    View(View),
}

#[derive(Clone)]
pub(crate) struct View {
    pub(crate) script: Script,
    /// Its names for the query's columns or, if it is `stored`, the names that the query has for its columns.
    pub(crate) columns: Vec<String>,
    /// The session's zone and database when it was made.
    pub(crate) zone: Zone,
    pub(crate) database: String,
    /// The columns of a view of the metastore, which cannot see the session's tables.
    pub(crate) stored: Option<Arc<[DeclaredColumn]>>,
}

#[derive(Default)]
pub(crate) struct Catalog {
    /// By name in lower case.
    entries: BTreeMap<String, Entry>,
    parameters: HashMap<String, ScalarValue>,
    pub(crate) has_metastore: bool,
    /// The one that `USE` chose.
    pub(crate) used_database: Option<String>,
}

impl Catalog {
    pub(crate) fn new(has_metastore: bool) -> Self {
        Self { has_metastore, ..Self::default() }
    }

    pub(crate) fn current_database(&self) -> &str {
        self.used_database.as_deref().unwrap_or(DEFAULT_DATABASE)
    }

    /// The name among the session's own tables and views, if it can be one of those.
    pub(crate) fn own<'a>(&self, name: &'a Name) -> Option<&'a str> {
        let is_own = |database: &String| !self.has_metastore && database.eq_ignore_ascii_case(DEFAULT_DATABASE);
        name.database.as_ref().is_none_or(is_own).then_some(&name.table)
    }

    pub(crate) fn get(&self, name: &str) -> Option<&Entry> {
        self.entries.get(&name.to_lowercase())
    }

    pub(crate) fn names(&self) -> impl Iterator<Item = &String> {
        self.entries.keys()
    }

    /// Whether a `CREATE` of this name has anything to do.
    pub(crate) fn may_create(&self, name: &str, existing: Existing) -> Result<bool> {
        match (self.get(name), existing) {
            (Some(_), Existing::Refuse) => {
                refuse!("a table or view named {name} already exists; use CREATE OR REPLACE")
            }
            (Some(_), Existing::Keep) => Ok(false),
            _ => Ok(true),
        }
    }

    /// Makes `name` stand for `entry`, or for nothing. Returns what it stood for.
    pub(crate) fn replace(&mut self, name: &str, entry: Option<Entry>) -> Option<Entry> {
        match entry {
            Some(entry) => self.entries.insert(name.to_lowercase(), entry),
            None => self.entries.remove(&name.to_lowercase()),
        }
    }

    pub(crate) fn set_parameter(&mut self, name: &str, value: ScalarValue) {
        self.parameters.insert(name.to_owned(), value);
    }

    pub(super) fn parameter(&self, name: &str) -> Result<&ScalarValue> {
        let Some(value) = self.parameters.get(name) else {
            refuse!("the parameter :{name} has no value; give it one with --param {name}=VALUE")
        };
        Ok(value)
    }

    pub(crate) fn database(&self, name: &DatabaseName) -> Result<String> {
        match name {
            DatabaseName::Written(name) => Ok(name.clone()),
            DatabaseName::Parameter(name) => match self.parameter(name)?.try_as_str().flatten() {
                Some(text) => Ok(text.to_owned()),
                None => refuse!("IDENTIFIER(:{name}) needs a string"),
            },
        }
    }

    /// It never gives a parameter.
    pub(crate) fn without_parameter(&self, table: &TableName) -> Result<TableName> {
        let table = match table {
            TableName::Parameter(name) => {
                let Some(text) = self.parameter(name)?.try_as_str().flatten() else {
                    refuse!("IDENTIFIER(:{name}) needs a string")
                };
                let Ok(table) = parse_table_name(text) else {
                    refuse!("IDENTIFIER(:{name}) needs the name of a table, or a path with a slash")
                };
                table
            }
            table => table.clone(),
        };
        // A database may be named as a format is. As in Spark, `json.events` is then no path.
        let is_name = |path: &str| self.has_metastore && path.chars().all(|it| it.is_alphanumeric() || it == '_');
        Ok(match table {
            TableName::Path { format: database @ Some(_), path } if is_name(&path) => {
                TableName::Declared(Name { database, table: path })
            }
            table => table,
        })
    }

    /// `script`, and those of the session's views that it uses.
    pub(super) fn scripts<'a>(&'a self, script: &'a Script) -> Vec<&'a Script> {
        let (mut scripts, mut seen, mut tables) = (vec![script], BTreeSet::new(), Vec::from_iter(&script.tables));
        while let Some(table) = tables.pop() {
            if let Ok(TableName::Declared(name)) = self.without_parameter(table)
                && let Some(Entry::View(view)) = self.own(&name).and_then(|own| self.get(own))
                && seen.insert(name)
            {
                scripts.push(&view.script);
                tables.extend(&view.script.tables);
            }
        }
        scripts
    }

    /// The paths that a query reads, itself or through those views.
    pub(crate) fn paths(&self, script: &Script) -> Result<BTreeSet<Wanted>> {
        let mut paths = BTreeSet::new();
        for table in self.scripts(script).into_iter().flat_map(|script| &script.tables) {
            if let TableName::Path { format, path } = self.without_parameter(table)? {
                paths.insert(Wanted::Path(format, path));
            }
        }
        Ok(paths)
    }
}
