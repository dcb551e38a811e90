//! Plans statements, and keeps the tables, views and settings that earlier ones made.

use std::collections::{HashMap, HashSet};
use std::pin::pin;
use std::sync::Arc;

use datafusion::catalog::TableProvider;
use datafusion::common::ScalarValue;
use datafusion::execution::SessionState;
use datafusion::logical_expr::{ExplainOption, LogicalPlanBuilder};
use datafusion::prelude::SessionContext;
use howdah_hadoop::FileSystems;
use howdah_hadoop::input::glob_bases;
use howdah_tables::warehouse::Warehouse;
use howdah_tables::{Definition, Opening};

use super::dialect::{self, Binder, Bound, Catalog, Entry, Name, Script, View, Zone, on_large_stack};
use super::error::refuse;
use super::service::{Declaration, Insertion, Opener, ServedTable};
use super::settings::{self, Settings, TIME_ZONE};
use super::table::{FileTable, Storage};
use super::{Batch, Result, Stage, Write};

/// One parsed statement.
#[derive(Clone)]
pub struct Statement(Arc<dialect::Statement>);

/// What is left to do for a statement.
#[allow(clippy::large_enum_variant, reason = "there is one for each statement")]
pub enum Planned {
    /// Nothing: it changed the session.
    Done,
    /// Nothing: these are its rows, of which there is at least an empty batch.
    Rows(Vec<Batch>),
    /// Run the stage and return its rows, whose columns are those of the empty batch.
    Query(Stage, Batch),
    /// Run the stage and write its rows as files.
    Write(Stage, Write),
    /// Run the stage and give its rows to a service.
    Insert(Stage, Insertion),
    /// Run the stage, drop its rows, and return what its tasks measured.
    Analyze(Stage, crate::Outline),
}

/// The state of a run of statements.
pub struct Session {
    pub(crate) context: SessionContext,
    /// That of the current statement, so that all of its plans read one time from the clock.
    pub(crate) state: SessionState,
    pub(crate) storage: Storage,
    pub(crate) settings: Settings,
    pub(crate) catalog: Catalog,
    /// A table of the session whose files are being written. It is declared anew once they are there.
    pub(crate) awaited: Option<(String, Definition)>,
    opener: Option<Opener>,
    /// Bad settings fail only the statements that need a metastore.
    pub(crate) warehouse: Result<Option<Warehouse>>,
}

impl Statement {
    /// The statements of `text`, which has semicolons between them.
    pub fn parse(text: &str) -> Result<Vec<Self>> {
        Ok(dialect::parse_statements(text)?.into_iter().map(|statement| Self(Arc::new(statement))).collect())
    }

    /// Whether it is a query, and so does nothing but give rows.
    pub fn is_query(&self) -> bool {
        matches!(*self.0, dialect::Statement::Query(_))
    }

    /// Whether `text` ends in a semicolon that is in no string or comment.
    pub fn is_complete(text: &str) -> bool {
        dialect::ends_statement(text)
    }
}

impl Session {
    /// A session for a cluster of `parallelism` cores. It takes the configuration's keys for SQL as `SET` does.
    pub fn new(file_systems: FileSystems, parallelism: usize) -> Result<Self> {
        let mut settings = Settings::default();
        settings.set(TIME_ZONE, &Zone::local().to_string())?;
        for (key, value) in file_systems.configuration().entries() {
            if settings::is_for_sql(&key) {
                settings.set(&key, &value)?;
            }
        }
        let context = SessionContext::new_with_state(settings::state(settings.config()?));
        let (state, warehouse) = (context.state(), Warehouse::configured(&file_systems).map_err(Into::into));
        let (storage, catalog) = (Storage { file_systems, parallelism }, Catalog::new(!matches!(warehouse, Ok(None))));
        Ok(Self { context, state, storage, settings, catalog, awaited: None, opener: None, warehouse })
    }

    /// Says how to open the tables of databases and HBase.
    pub fn with_services(self, opener: Opener) -> Self {
        Self { opener: Some(opener), ..self }
    }

    pub(crate) fn served(&self, declaration: &Declaration) -> Result<Arc<dyn TableProvider>> {
        let Some(open) = &self.opener else { refuse!("this session has no {} tables", declaration.format) };
        Ok(Arc::new(ServedTable(open(declaration)?)))
    }

    /// Makes `name` stand for a table of the caller's, or for nothing.
    pub fn share(&mut self, name: &str, table: Option<Arc<dyn crate::ServiceTable>>) {
        self.catalog.replace(name, table.map(|table| Entry::Table(Arc::new(ServedTable(table)))));
    }

    /// Gives a value to the marker `:name`. It acts as a literal of its type, and is never read as SQL.
    pub fn bind(&mut self, name: &str, value: ScalarValue) {
        self.catalog.set_parameter(name, value);
    }

    /// The zone in which timestamps are read and printed.
    pub fn time_zone(&self) -> String {
        self.context.copied_config().options().execution.time_zone.clone().unwrap_or_else(|| Zone::UTC.to_string())
    }

    /// Plans a statement. With `whole_csv_files`, no CSV file is cut into splits.
    pub async fn plan(&mut self, statement: &Statement, whole_csv_files: bool) -> Result<Planned> {
        (self.state, self.awaited) = (self.context.state(), None);
        let mut planning = pin!(self.planned(&statement.0, whole_csv_files));
        std::future::poll_fn(|context| on_large_stack(|| planning.as_mut().poll(context))).await
    }

    async fn planned(&mut self, statement: &dialect::Statement, whole_csv_files: bool) -> Result<Planned> {
        use dialect::Statement::*;
        match statement {
            Query(query) => return self.rows(self.bound(query).await?, whole_csv_files).await,
            Change(change) => return self.change(change, whole_csv_files).await,
            Explain { query, is_analyzed, is_verbose } => {
                let format = self.context.copied_config().options().explain.format.clone();
                let option = ExplainOption::default().with_analyze(*is_analyzed).with_verbose(*is_verbose);
                let option = if *is_analyzed || *is_verbose { option } else { option.with_format(format) };
                let plan = LogicalPlanBuilder::from(self.bound(query).await?.plan).explain_option_format(option)?;
                return self.query(&plan.build()?, whole_csv_files).await;
            }
            Describe(query) => return self.describe_query(query).await,
            DescribeTable { table, all, partition, is_extended } => {
                return self.describe_table(table, all, partition, *is_extended).await;
            }
            DescribeDatabase { name, is_extended } => return self.describe_database(name, *is_extended).await,
            ShowColumns(table) => return self.show_columns(table).await,
            ShowFunctions => return self.show_functions(),
            ShowDatabases { like } => return self.show_databases(like.as_deref()).await,
            ShowTables { database, like, only_views } => {
                return self.show_tables(database.as_ref(), like.as_deref(), *only_views).await;
            }
            ShowPartitions { table, partition } => return self.show_partitions(table, partition).await,
            Use(name) => self.catalog.used_database = Some(self.existing_database(name).await?),
            Set { key, value: None } => return self.show_setting(key),
            Set { key, value: Some(value) } => self.set(key, value)?,
            SetTimeZone(None) => self.set(TIME_ZONE, &Zone::local().to_string())?,
            SetTimeZone(Some(zone)) => {
                let zone = Binder::new(&self.state, &self.catalog, &HashMap::new())?.time_zone(zone)?;
                self.set(TIME_ZONE, &zone.to_string())?;
            }
            CreateView { name, existing, columns, query } => {
                let Some(name) = self.catalog.own(name) else {
                    refuse!("a view lasts for its session, and cannot be kept as {name}; name it without a database")
                };
                if self.catalog.may_create(name, *existing)? {
                    let (zone, database) = (Zone::parse(&self.time_zone())?, self.catalog.current_database().into());
                    let view = View { script: query.clone(), columns: columns.clone(), zone, database, stored: None };
                    self.create_view(name, view).await?;
                }
            }
        }
        Ok(Planned::Done)
    }

    fn set(&mut self, key: &str, value: &str) -> Result<()> {
        self.settings.set(key, value)?;
        self.context = SessionContext::new_with_state(settings::state(self.settings.config()?));
        Ok(())
    }

    /// A view is tried under its name, since it may be defined in terms of itself.
    async fn create_view(&mut self, name: &str, view: View) -> Result<()> {
        let replaced = self.catalog.replace(name, Some(Entry::View(view)));
        let tried =
            self.described(&Script::all_of(&Name::bare(name))).await.and_then(|bound| check_names(&bound, "a view"));
        tried.inspect_err(|_| drop(self.catalog.replace(name, replaced)))
    }

    async fn rows(&self, bound: Bound, whole_csv_files: bool) -> Result<Planned> {
        Ok(match self.query(&bound.plan, whole_csv_files).await? {
            Planned::Query(stage, columns) => {
                Planned::Query(stage, Batch::empty(Arc::new(bound.named(columns.0.schema_ref()))))
            }
            other => other,
        })
    }

    /// A table of the session's own.
    pub(crate) async fn declared(&self, definition: Definition) -> Result<Entry> {
        let file_systems = &self.storage.file_systems;
        // An INSERT may yet make the folder.
        if let [folder] = &glob_bases(file_systems.configuration(), &definition.location)?[..]
            && !definition.columns.is_empty()
            && file_systems.get(folder).await?.status(folder).await?.is_none()
        {
            return Ok(Entry::Files { definition, opened: None });
        }
        let opened = match Opening::begin(file_systems, definition.clone()).await? {
            Opening::Done(table) => Some(Arc::new(FileTable::new(&self.storage, table)) as _),
            Opening::Wide(_) => None,
        };
        Ok(Entry::Files { definition, opened })
    }
}

pub(crate) fn check_names(bound: &Bound, what: &str) -> Result<()> {
    let mut seen = HashSet::new();
    match bound.described().find(|(name, _)| !seen.insert(name.to_lowercase())) {
        Some((name, _)) => refuse!("{what} cannot have two columns named {name}; give one an alias"),
        None => Ok(()),
    }
}
