//! What the name of a table stands for.

use std::sync::Arc;

use datafusion::arrow::datatypes::FieldRef;
use datafusion::catalog::TableProvider;
use datafusion::common::{Column, TableReference};
use datafusion::datasource::provider_as_source;
use datafusion::logical_expr::LogicalPlanBuilder;
use howdah_tables::suggestion;
use howdah_tables::warehouse::{DeclaredColumn, NO_METASTORE};

use super::{Attribute, Binder, PARTS_OF_RELATION, Relation};
use crate::Result;
use crate::dialect::catalog::{Entry, Found, View, Wanted};
use crate::dialect::limits::MOST_NESTING;
use crate::dialect::syntax::{Alias, Name, TableName};
use crate::dialect::types::same_name;
use crate::error::refuse;

impl Binder<'_> {
    /// The table that binding stopped at, because it had not been looked up.
    pub(crate) fn missing(&self) -> Option<Wanted> {
        self.missing.take()
    }

    pub(super) fn table(&self, name: &TableName) -> Result<Relation> {
        let name = match self.catalog.without_parameter(name)? {
            TableName::Path { format, path } => return self.outside("files", Wanted::Path(format, path)),
            TableName::Declared(name) => name,
            TableName::Parameter(name) => Name::bare(name),
        };
        let alias = Alias { table: name.table.clone(), columns: Vec::new() };
        if name.database.is_none()
            && let Some(rows) = self.named_query(&name.table)?
        {
            return rows.aliased(&alias);
        }
        let around = self.open_views.borrow().last().map(|(_, view)| (view.database.clone(), view.stored.is_some()));
        let (database, is_stored) = around.unwrap_or_else(|| (self.catalog.current_database().into(), false));
        let own = self.catalog.own(&name).filter(|_| !is_stored);
        let rows = match own.and_then(|own| self.catalog.get(own)) {
            Some(Entry::Table(table)) => self.scan(&name.table, table.clone())?,
            Some(Entry::Files { opened: Some(table), .. }) => self.scan(&name.table, table.clone())?,
            Some(Entry::Files { .. }) => self.outside(&name.table, Wanted::Session(name.table.to_lowercase()))?,
            Some(Entry::View(view)) => self.view(&name.table, view)?,
            None if self.catalog.has_metastore => {
                let database = name.database.unwrap_or(database).to_lowercase();
                let wanted = Wanted::Named(database.clone(), name.table.to_lowercase());
                let mut rows = self.outside(&name.table, wanted)?.aliased(&alias)?;
                rows.attributes.iter_mut().for_each(|attribute| attribute.database = Some(database.clone()));
                return Ok(rows);
            }
            None if own.is_none() => {
                refuse!("there is no database {}: {NO_METASTORE}", name.database.unwrap_or(database))
            }
            None => match &*suggestion(&name.table, self.catalog.names()) {
                "" => refuse!("there is no table or view named {name}; a path is written in single quotes"),
                nearest => refuse!("there is no table or view named {name}{nearest}"),
            },
        };
        rows.aliased(&alias)
    }

    fn outside(&self, name: &str, wanted: Wanted) -> Result<Relation> {
        match self.found.get(&wanted).map(|found| found.as_ref().map_err(Clone::clone)).transpose()? {
            Some(Found::View(full_name, view)) => self.view(full_name, view),
            Some(Found::Table(table, declared)) => {
                let mut rows = self.scan(name, table.clone())?;
                for attribute in &mut rows.attributes {
                    let own = declared.iter().find(|column| *column.field.name() == attribute.name);
                    attribute.width = own.and_then(DeclaredColumn::width);
                }
                Ok(rows)
            }
            None => {
                self.missing.replace(Some(wanted));
                refuse!("{name} has not been looked up")
            }
        }
    }

    pub(super) fn scan(&self, name: &str, table: Arc<dyn TableProvider>) -> Result<Relation> {
        self.grow(PARTS_OF_RELATION)?;
        let name = TableReference::bare(self.numbered(name));
        let plan = LogicalPlanBuilder::scan(name, provider_as_source(table), None)?.build()?;
        let attribute = |(table, field): (Option<&TableReference>, &FieldRef)| {
            Attribute::new(field.name(), Column::new(table.cloned(), field.name()), field.data_type().clone().into())
        };
        Ok(Relation { attributes: plan.schema().iter().map(attribute).collect(), plan })
    }

    /// As in Spark, a view's names are looked up each time that it is used.
    fn view(&self, name: &str, view: &View) -> Result<Relation> {
        if self.open_views.borrow().iter().any(|(open, _)| same_name(open, name)) {
            refuse!("the view {name} is defined in terms of itself");
        }
        if self.open_views.borrow().len() >= MOST_NESTING {
            refuse!("views are nested past the limit of {MOST_NESTING} levels");
        }
        self.open_views.borrow_mut().push((name.to_owned(), view.clone()));
        let (named_queries, zone) = (self.named_queries.take(), self.zone.replace(view.zone));
        let rows = self.query(&view.script.query, None).and_then(|rows| match &view.stored {
            Some(declared) => self.as_declared(rows, &view.columns, declared),
            None => rows.aliased(&Alias { table: name.to_owned(), columns: view.columns.clone() }),
        });
        self.named_queries.replace(named_queries);
        self.zone.set(zone);
        self.open_views.borrow_mut().pop();
        rows.map_err(|error| match error {
            crate::Error::Query(cause) if view.stored.is_some() => {
                crate::Error::Query(format!("in the view {name}: {cause}"))
            }
            error => error,
        })
    }

    /// A stored view keeps the columns that it was made with, whatever has become of its tables.
    fn as_declared(&self, mut rows: Relation, outputs: &[String], declared: &[DeclaredColumn]) -> Result<Relation> {
        rows.attributes.retain(|attribute| !attribute.is_hidden);
        if outputs.is_empty() && rows.attributes.len() != declared.len() {
            refuse!("its query has {} columns, and no longer {}", rows.attributes.len(), declared.len());
        }
        let mut values = Vec::new();
        for (index, column) in declared.iter().enumerate() {
            let is_meant =
                |attribute: &Attribute| outputs.get(index).is_none_or(|name| same_name(name, &attribute.name));
            let Some(position) = rows.attributes.iter().position(is_meant) else {
                refuse!("its query no longer has the column {}", outputs.get(index).unwrap_or(column.field.name()))
            };
            let value = rows.attributes.remove(position).value();
            let value = if column.refusal.is_some() { value } else { self.convert(value, column.field.data_type())? };
            values.push((column.field.name().clone(), value));
        }
        self.with_values(rows.plan, values)
    }
}
