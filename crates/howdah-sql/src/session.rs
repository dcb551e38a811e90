//! Plans statements, and keeps the tables, views and settings that earlier ones made.

use std::sync::Arc;

use async_trait::async_trait;
use datafusion::catalog::{self, TableProvider, TableProviderFactory};
use datafusion::common::TableReference;
use datafusion::logical_expr::{self, CreateExternalTable, DdlStatement, LogicalPlan};
use datafusion::prelude::SessionContext;
use datafusion::sql::parser::{self, DFParser};
use howdah_hadoop::{FilePath, FileSystems};
use howdah_tables::Kind;

use super::error::refuse;
use super::physical::for_each_table;
use super::settings::{self, Settings};
use super::table::{FileTable, Storage};
use super::{Batch, Result, Sink, Stage};

/// One parsed statement.
#[derive(Clone)]
pub struct Statement(parser::Statement);

/// What is left to do for a statement.
pub enum Planned {
    /// Nothing: it changed the session.
    Done,
    /// Nothing: these are its rows, of which there is at least an empty batch.
    Rows(Vec<Batch>),
    /// Run the stage and return its rows, whose columns are those of the empty batch.
    Query(Stage, Batch),
    /// Run the stage and write its rows. The paths are all the files of its tables, even those that it can skip.
    Copy(Stage, Sink, Vec<FilePath>),
    /// Run the stage, drop its rows, and return what its tasks measured.
    Analyze(Stage, crate::Outline),
}

/// The state of a run of statements.
pub struct Session {
    pub(crate) context: SessionContext,
    pub(crate) storage: Storage,
    pub(crate) settings: Settings,
}

impl Statement {
    /// The statements of `text`, which has semicolons between them.
    pub fn parse(text: &str) -> Result<Vec<Self>> {
        Ok(DFParser::parse_sql(text.trim_start_matches('\u{feff}'))?.into_iter().map(Self).collect())
    }
}

impl Session {
    /// A session for a cluster of `parallelism` cores. It takes the configuration's `datafusion.` keys as `SET` does.
    pub fn new(file_systems: FileSystems, parallelism: usize) -> Result<Self> {
        let mut settings = Settings::default();
        for (key, value) in file_systems.configuration().entries() {
            if key.starts_with("datafusion.") || key.starts_with("ballista.") {
                settings.set(&key, &value)?;
            }
        }
        let storage = Storage { file_systems, parallelism };
        let mut state = settings::state(settings.config()?);
        let factory: Arc<dyn TableProviderFactory> = Arc::new(storage.clone());
        *state.table_factories_mut() =
            ["PARQUET", "CSV", "JSON", "NDJSON", "TEXT"].map(|name| (name.to_owned(), factory.clone())).into();
        Ok(Self { context: SessionContext::new_with_state(state), storage, settings })
    }

    /// Plans a statement. With `whole_csv_files`, no CSV file is cut into splits.
    pub async fn plan(&mut self, statement: &Statement, whole_csv_files: bool) -> Result<Planned> {
        let plan = self.logical_plan(statement.0.clone()).await?;
        match &plan {
            LogicalPlan::Statement(logical_expr::Statement::SetVariable(set)) => {
                self.settings.set(&set.variable, &set.value)?;
            }
            LogicalPlan::Ddl(
                DdlStatement::CreateExternalTable(_)
                | DdlStatement::CreateView(_)
                | DdlStatement::DropTable(_)
                | DdlStatement::DropView(_),
            ) => {}
            LogicalPlan::Ddl(_) | LogicalPlan::Dml(_) | LogicalPlan::Statement(_) => refuse!(
                "this kind of statement is not supported; use SELECT, COPY ... TO, CREATE EXTERNAL TABLE, CREATE \
                 VIEW, DROP, SET, DESCRIBE, SHOW or EXPLAIN"
            ),
            LogicalPlan::Copy(copy) => {
                let rows = self.physical_plan(&copy.input, whole_csv_files).await?;
                let (format, configuration) = (copy.file_type.get_ext(), self.storage.file_systems.configuration());
                let zone = self.context.state().config_options().execution.time_zone.clone();
                let zone = zone.as_deref().unwrap_or("UTC");
                let (target, by) = (&copy.output_url, &copy.partition_by);
                let sink = Sink::new(target, Some(&format), &copy.options, by, rows.schema(), configuration, zone)?;
                let mut inputs = Vec::new();
                for_each_table(&copy.input, |table| inputs.extend(table.paths().cloned()))?;
                return Ok(Planned::Copy(self.stage(sink.prepare(rows))?, sink, inputs));
            }
            _ => return self.query(&plan, whole_csv_files).await,
        }
        self.context.execute_logical_plan(plan).await?;
        Ok(Planned::Done)
    }

    /// A path in place of a table's name is a table for this statement alone, so the next sees the files afresh.
    async fn logical_plan(&self, mut statement: parser::Statement) -> Result<LogicalPlan> {
        if let parser::Statement::CopyTo(copy) = &mut statement {
            let target = FilePath::parse(&copy.target, self.storage.file_systems.configuration())?;
            let kind = Kind::of_path(&target)?.unwrap_or(Kind::Parquet);
            copy.stored_as.get_or_insert_with(|| kind.name().into());
        }
        let (state, text, mut paths) = (self.context.state(), statement.to_string(), Vec::new());
        // The name of a new table is no path, and its LOCATION may be spelt the same.
        let names = match statement {
            parser::Statement::CreateExternalTable(_) => Vec::new(),
            _ => state.resolve_table_references(&statement)?,
        };
        for name in names {
            let TableReference::Bare { table } = &name else { continue };
            let is_path = table.contains('/') || text.contains(&format!("'{}'", table.replace('\'', "''")));
            if !is_path || self.context.table_exist(name.clone())? {
                continue;
            }
            self.context.register_table(name.clone(), Arc::new(FileTable::at(&self.storage, table).await?))?;
            paths.push(name);
        }
        let plan = state.statement_to_plan(statement).await;
        paths.into_iter().try_for_each(|name| self.context.deregister_table(name).map(drop))?;
        Ok(plan?)
    }
}

#[async_trait]
impl TableProviderFactory for Storage {
    async fn create(
        &self,
        _: &dyn catalog::Session,
        command: &CreateExternalTable,
    ) -> datafusion::common::Result<Arc<dyn TableProvider>> {
        let promises = !command.order_exprs.is_empty() || !command.constraints.is_empty();
        if promises || command.unbounded || !command.column_defaults.is_empty() {
            refuse!("an external table takes no UNBOUNDED, WITH ORDER, key or DEFAULT");
        }
        let (location, columns) = (command.locations.join(","), command.schema.inner().fields());
        let (format, by) = (&command.file_type, &command.table_partition_cols);
        Ok(Arc::new(FileTable::declared(self, format, &location, &command.options, columns, by).await?))
    }
}
