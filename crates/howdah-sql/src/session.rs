//! Plans statements, and keeps the tables, views and settings that earlier ones made.

use std::collections::{HashMap, HashSet};
use std::pin::pin;
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, BooleanArray, RecordBatch, StringArray};
use datafusion::arrow::datatypes::FieldRef;
use datafusion::catalog::TableProvider;
use datafusion::common::ScalarValue;
use datafusion::logical_expr::{ExplainOption, LogicalPlanBuilder};
use datafusion::prelude::SessionContext;
use howdah_hadoop::{FilePath, FileSystems};

use super::dialect::{self, Binder, Bound, Catalog, Entry, Files, Name, Script, View, Zone, on_large_stack};
use super::error::refuse;
use super::service::{Declaration, Insertion, Opener, ServedTable};
use super::settings::{self, Settings, TIME_ZONE};
use super::table::{FileTable, Storage};
use super::{Batch, Result, Sink, Stage};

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
    /// Run the stage and write its rows. The paths are all the files of its tables, even those that it can skip.
    Copy(Stage, Sink, Vec<FilePath>),
    /// Run the stage and give its rows to a service.
    Insert(Stage, Insertion),
    /// Run the stage, drop its rows, and return what its tasks measured.
    Analyze(Stage, crate::Outline),
}

/// The state of a run of statements.
pub struct Session {
    pub(crate) context: SessionContext,
    pub(crate) storage: Storage,
    pub(crate) settings: Settings,
    pub(crate) catalog: Catalog,
    opener: Option<Opener>,
}

impl Statement {
    /// The statements of `text`, which has semicolons between them.
    pub fn parse(text: &str) -> Result<Vec<Self>> {
        Ok(dialect::parse_statements(text)?.into_iter().map(|statement| Self(Arc::new(statement))).collect())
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
        Ok(Self {
            context,
            storage: Storage { file_systems, parallelism },
            settings,
            catalog: Catalog::default(),
            opener: None,
        })
    }

    /// Says how to open the tables of databases and HBase.
    pub fn with_services(self, opener: Opener) -> Self {
        Self { opener: Some(opener), ..self }
    }

    pub(crate) fn served(&self, declaration: &Declaration) -> Result<Arc<dyn TableProvider>> {
        let Some(open) = &self.opener else { refuse!("this session has no {} tables", declaration.format) };
        Ok(Arc::new(ServedTable(open(declaration)?)))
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
            Describe(query) | DescribeTable { all: query, .. } => {
                let (names, types): (Vec<_>, Vec<_>) = self.bound(query).await?.described().unzip();
                let comments = Arc::new(StringArray::new_null(names.len()));
                return listing([("col_name", texts(names)), ("data_type", texts(types)), ("comment", comments)]);
            }
            ShowColumns(table) => {
                return listing([("col_name", texts(self.bound(table).await?.described().map(|(name, _)| name)))]);
            }
            ShowFunctions => return listing([("function", texts(dialect::function_names(&self.context.state())))]),
            Use(_) | DescribeDatabase { .. } | ShowDatabases { .. } | ShowPartitions { .. } => {
                refuse!("databases are not supported")
            }
            ShowTables { .. } => {
                let (names, count) = (texts(self.catalog.names()), self.catalog.names().count());
                let are_temporary = Arc::new(BooleanArray::from(vec![true; count]));
                return listing([
                    ("namespace", texts(vec![""; count])),
                    ("tableName", names),
                    ("isTemporary", are_temporary),
                ]);
            }
            Set { key, value: None } => {
                return listing([("key", texts([key])), ("value", texts([self.settings.get(key)?]))]);
            }
            Set { key, value: Some(value) } => self.set(key, value)?,
            SetTimeZone(None) => self.set(TIME_ZONE, &Zone::local().to_string())?,
            SetTimeZone(Some(zone)) => {
                let zone = Binder::new(&self.context.state(), &self.catalog, &HashMap::new())?.time_zone(zone)?;
                self.set(TIME_ZONE, &zone.to_string())?;
            }
            CreateView { name, existing, .. } if !self.catalog.may_create(name.in_session()?, *existing)? => {}
            CreateView { name, columns, query, .. } => {
                let view =
                    View { script: query.clone(), columns: columns.clone(), zone: Zone::parse(&self.time_zone())? };
                self.create_view(name.in_session()?, view).await?;
            }
        }
        Ok(Planned::Done)
    }

    fn set(&mut self, key: &str, value: &str) -> Result<()> {
        self.settings.set(key, value)?;
        self.context = SessionContext::new_with_state(settings::state(self.settings.config()?));
        Ok(())
    }

    /// A path in place of a table's name is a table for this statement alone, so the next sees the files afresh.
    pub(crate) async fn bound(&self, query: &Script) -> Result<Bound> {
        let mut tables = HashMap::new();
        for (format, path) in self.catalog.locations(query)? {
            let table = match format.clone() {
                None => FileTable::at(&self.storage, &path).await?,
                format => {
                    self.declared(&Files { location: path.clone(), format, ..Files::default() }, &[], true).await?
                }
            };
            tables.insert((format, path), Arc::new(table) as Arc<dyn TableProvider>);
        }
        Binder::new(&self.context.state(), &self.catalog, &tables)?.bind(query)
    }

    /// A view is tried under its name, since it may be defined in terms of itself.
    async fn create_view(&mut self, name: &str, view: View) -> Result<()> {
        let replaced = self.catalog.replace(name, Some(Entry::View(view)));
        let tried =
            self.bound(&Script::all_of(&Name::bare(name))).await.and_then(|bound| check_names(&bound, "a view"));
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

    pub(crate) async fn declared(
        &self,
        files: &Files,
        columns: &[FieldRef],
        has_spark_defaults: bool,
    ) -> Result<FileTable> {
        let Files { location, format, partitioned_by, options, .. } = files;
        let format = format.as_deref().unwrap_or_default();
        match has_spark_defaults {
            true => FileTable::using(&self.storage, format, location, options, columns, partitioned_by).await,
            false => FileTable::declared(&self.storage, format, location, options, columns, partitioned_by).await,
        }
    }
}

pub(crate) fn check_names(bound: &Bound, what: &str) -> Result<()> {
    let mut seen = HashSet::new();
    match bound.described().find(|(name, _)| !seen.insert(name.to_lowercase())) {
        Some((name, _)) => refuse!("{what} cannot have two columns named {name}; give one an alias"),
        None => Ok(()),
    }
}

fn texts(texts: impl IntoIterator<Item = impl AsRef<str>>) -> ArrayRef {
    Arc::new(texts.into_iter().map(Some).collect::<StringArray>())
}

fn listing<const N: usize>(columns: [(&str, ArrayRef); N]) -> Result<Planned> {
    Ok(Planned::Rows(vec![Batch(RecordBatch::try_from_iter(columns)?)]))
}
