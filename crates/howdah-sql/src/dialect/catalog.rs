//! The tables, views and parameters that a session's statements can name.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use datafusion::catalog::TableProvider;
use datafusion::common::ScalarValue;

use super::syntax::{DatabaseName, Existing, Name, Script, TableName, parse_table_name};
use super::value::zone::Zone;
use crate::Result;
use crate::error::refuse;

/// The format that a query gives a path, if any, and the path.
pub(crate) type Location = (Option<String>, String);

#[derive(Clone)]
pub(crate) enum Entry {
    Table(Arc<dyn TableProvider>),
    View(View),
}

#[derive(Clone)]
pub(crate) struct View {
    pub(crate) script: Script,
    pub(crate) columns: Vec<String>,
    /// The session's zone when it was made.
    pub(crate) zone: Zone,
}

#[derive(Default)]
pub(crate) struct Catalog {
    /// By name in lower case.
    entries: BTreeMap<String, Entry>,
    parameters: HashMap<String, ScalarValue>,
}

impl Catalog {
    pub(super) fn get(&self, name: &str) -> Option<&Entry> {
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

    pub(crate) fn without_parameter(&self, table: &TableName) -> Result<TableName> {
        let TableName::Parameter(name) = table else { return Ok(table.clone()) };
        let Some(text) = self.parameter(name)?.try_as_str().flatten() else {
            refuse!("IDENTIFIER(:{name}) needs a string")
        };
        parse_table_name(text)
            .or_else(|_| refuse!("IDENTIFIER(:{name}) needs the name of a table, or a path with a slash"))
    }

    /// The paths that a query reads, itself or through views.
    pub(crate) fn locations(&self, script: &Script) -> Result<BTreeSet<Location>> {
        let (mut locations, mut seen, mut tables) = (BTreeSet::new(), BTreeSet::new(), Vec::from_iter(&script.tables));
        while let Some(table) = tables.pop() {
            match self.without_parameter(table)? {
                TableName::Path { format, path } => drop(locations.insert((format, path))),
                TableName::Declared(Name { table: name, .. }) | TableName::Parameter(name) => {
                    if let Some(Entry::View(view)) = self.get(&name)
                        && seen.insert(name)
                    {
                        tables.extend(&view.script.tables);
                    }
                }
            }
        }
        Ok(locations)
    }
}
