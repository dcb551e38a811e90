//! Finds the tables of one statement, and lists only those of their partitions that it reads.
//!
//! A table of the metastore is first bound with no files. The optimized plan then shows the filters that reach its
//! scans, and it is bound again with the partitions that pass. A table at a path has no columns until some files are
//! listed, so there the filters are guessed first, and that plan only checks the guess.

use std::collections::HashMap;
use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::catalog::TableProvider;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::datasource::source_as_provider;
use datafusion::logical_expr::{LogicalPlan, TableScan};
use howdah_tables::warehouse::{
    Contents, DEFAULT_DATABASE, NO_METASTORE, NamedTable, Partitions, StoredView, Warehouse,
};
use howdah_tables::{Defaults, Definition, Kind, Opening, Table, WideTable};

use crate::dialect::{self, Binder, Bound, Entry, Files, Found, Name, Script, TableName, View, Wanted, Zone};
use crate::error::refuse;
use crate::table::{FileTable, either, may_pass};
use crate::{Declaration, Error, Result, Session};

/// What the name of a table stands for, in a statement that does not read it.
pub(crate) enum Target {
    /// An entry of the session's catalog.
    Session(String),
    Path {
        format: Option<String>,
        path: String,
    },
    Named(Box<NamedTable>),
}

struct Lookup<'a> {
    session: &'a Session,
    script: &'a Script,
    found: HashMap<Wanted, Result<Found>>,
    /// Those that the metastore describes.
    named: HashMap<Wanted, NamedTable>,
    /// Those that have no files yet.
    unlisted: Vec<(Wanted, Partitions)>,
    /// Those that lack the partitions with these values.
    guessed: Vec<(Wanted, WideTable, RecordBatch)>,
}

impl Session {
    pub(crate) fn warehouse(&self) -> Result<&Warehouse> {
        match &self.warehouse {
            Ok(Some(warehouse)) => Ok(warehouse),
            Ok(None) => refuse!("{NO_METASTORE}"),
            Err(error) => Err(error.clone()),
        }
    }

    pub(crate) fn has_warehouse(&self) -> bool {
        self.catalog.has_metastore
    }

    /// The database and the table that a name has in the metastore.
    pub(crate) fn qualified(&self, name: &Name) -> (String, String) {
        let database = name.database.as_deref().unwrap_or(self.catalog.current_database());
        (database.to_lowercase(), name.table.to_lowercase())
    }

    pub(crate) async fn target(&self, name: &TableName) -> Result<Target> {
        let name = match self.catalog.without_parameter(name)? {
            TableName::Path { format, path } => return Ok(Target::Path { format, path }),
            TableName::Declared(name) => name,
            TableName::Parameter(name) => Name::bare(name),
        };
        match self.catalog.own(&name) {
            Some(own) if self.catalog.get(own).is_some() => return Ok(Target::Session(own.into())),
            Some(own) if !self.has_warehouse() => {
                refuse!(
                    "there is no table or view named {name}{}",
                    howdah_tables::suggestion(own, self.catalog.names())
                )
            }
            _ => {}
        }
        let (database, table) = self.qualified(&name);
        Ok(Target::Named(Box::new(self.warehouse()?.table(&database, &table).await?)))
    }

    /// A path or a name of the metastore is a table for this statement alone, so the next sees the files afresh.
    pub(crate) async fn bound(&self, script: &Script) -> Result<Bound> {
        let mut lookup = Lookup::new(self, script).await?;
        let bound = lookup.bind().await?;
        if lookup.named.is_empty() && lookup.guessed.is_empty() {
            return Ok(bound);
        }
        let mut scans = lookup.scans(&bound)?;
        // A table that is opened again may have more columns, which the query may use.
        while lookup.correct_guesses(&scans).await? {
            let bound = lookup.bind().await?;
            scans = lookup.scans(&bound)?;
        }
        lookup.list(&scans).await?;
        lookup.bind().await
    }

    /// The same, but only its columns are of use.
    pub(crate) async fn described(&self, script: &Script) -> Result<Bound> {
        Lookup::new(self, script).await?.bind().await
    }
}

/// What the metastore says of a table whose rows are in HBase or a database, if it is one.
pub(crate) fn declaration(named: &NamedTable) -> Result<Option<Declaration>> {
    let (stored, mut files) = (named.stored(), Files::default());
    files.hive.serde_properties = stored.storage.serde_parameters.clone();
    files.hive.serde_properties.remove("serialization.format");
    files.format = named.provider().map(str::to_owned);
    let mut columns = Vec::new();
    if files.format.is_none() {
        files.hive.handler = stored.parameters.get("storage_handler").cloned();
        files.hive.properties = stored.parameters.clone();
        columns = named.schema()?.fields().to_vec();
    }
    // Hive leaves its default database out of the name of an HBase table.
    let name = if stored.database == DEFAULT_DATABASE { stored.name.clone() } else { stored.full_name() };
    Declaration::of(&name, &files, columns)
}

impl<'a> Lookup<'a> {
    async fn new(session: &'a Session, script: &'a Script) -> Result<Self> {
        let (found, named, unlisted, guessed) = Default::default();
        let mut lookup = Self { session, script, found, named, unlisted, guessed };
        for wanted in session.catalog.paths(script)? {
            let found = lookup.find(&wanted).await?;
            lookup.found.insert(wanted, Ok(found));
        }
        Ok(lookup)
    }

    /// Only binding tells a table's name from that of a `WITH` query, so names are looked up as it meets them.
    async fn bind(&mut self) -> Result<Bound> {
        loop {
            let (bound, missing) = {
                let binder = self.binder()?;
                (binder.bind(self.script), binder.missing())
            };
            if let Some(wanted) = missing {
                let found = self.find(&wanted).await;
                self.found.insert(wanted, found);
            } else if bound.is_err()
                && let Some((wanted, wide, _)) = self.guessed.pop()
            {
                // The query may name a column that only other partitions have.
                self.replace(&wanted, wide.open().await?);
            } else {
                return bound;
            }
        }
    }

    fn binder(&self) -> Result<Binder<'_>> {
        Binder::new(&self.session.state, &self.session.catalog, &self.found)
    }

    async fn find(&mut self, wanted: &Wanted) -> Result<Found> {
        let table = match wanted {
            Wanted::Path(format, path) => self.open(wanted, path_definition(format.as_deref(), path)?).await?,
            Wanted::Session(name) => match self.session.catalog.get(name) {
                Some(Entry::Files { definition, .. }) => self.open(wanted, definition.clone()).await?,
                _ => refuse!("there is no table named {name}"),
            },
            Wanted::Named(database, name) => return self.find_named(wanted, database, name).await,
        };
        Ok(Found::Table(self.provider(table), Vec::new()))
    }

    async fn find_named(&mut self, wanted: &Wanted, database: &str, name: &str) -> Result<Found> {
        let named = self.session.warehouse()?.table(database, name).await?;
        if let Some(declaration) = declaration(&named)? {
            return Ok(Found::Table(self.session.served(&declaration)?, Vec::new()));
        }
        let table = match named.contents().await? {
            Contents::View(view) => return self.view(&named, view),
            Contents::Path(definition) => self.open(wanted, definition).await?,
            Contents::Partitions(partitions) => {
                let empty = partitions.open(&[]).await?;
                self.unlisted.push((wanted.clone(), partitions));
                empty
            }
        };
        let found = Found::Table(self.provider(table), named.columns()?.to_vec());
        self.named.insert(wanted.clone(), named);
        Ok(found)
    }

    fn view(&self, named: &NamedTable, StoredView { text, database, outputs, zone }: StoredView) -> Result<Found> {
        let name = named.stored().full_name();
        let parsed =
            dialect::parse_statements(&text).map_err(|cause| Error::Query(format!("in the view {name}: {cause}")));
        let Ok([dialect::Statement::Query(script)]) = <[_; 1]>::try_from(parsed?) else {
            refuse!("the view {name} is not one query")
        };
        let (zone, stored) = (Zone::parse(&zone.unwrap_or(self.session.time_zone()))?, Some(named.columns()?.into()));
        Ok(Found::View(name, View { script, columns: outputs, zone, database, stored }))
    }

    async fn open(&mut self, wanted: &Wanted, definition: Definition) -> Result<Table> {
        let wide = match Opening::begin(&self.session.storage.file_systems, definition).await? {
            Opening::Done(table) => return Ok(table),
            Opening::Wide(wide) => wide,
        };
        let choose = |values: &RecordBatch| {
            let tests = self.binder().map(|binder| binder.tests_of(self.script, values.schema_ref()));
            let each = tests.into_iter().flatten().map(|test| may_pass(&self.session.state, &[test], values));
            each.reduce(either).unwrap_or_else(|| vec![true; values.num_rows()])
        };
        let (table, lacking) = wide.open_where(&self.session.time_zone(), choose).await?;
        self.guessed.extend(lacking.map(|values| (wanted.clone(), wide, values)));
        Ok(table)
    }

    /// The scans of each table, with the filters and the projection that the optimizer gives them.
    fn scans(&self, bound: &Bound) -> Result<Vec<(Wanted, TableScan)>> {
        let mut scans = Vec::new();
        self.session.state.optimize(&bound.plan)?.apply_with_subqueries(|node| {
            if let LogicalPlan::TableScan(scan) = node {
                let scanned = source_as_provider(&scan.source)?;
                let is_scanned =
                    |found: &Result<_>| matches!(found, Ok(Found::Table(table, _)) if Arc::ptr_eq(table, &scanned));
                let table = self.found.iter().find(|(_, found)| is_scanned(found));
                scans.extend(table.map(|(wanted, _)| (wanted.clone(), scan.clone())));
            }
            Ok(TreeNodeRecursion::Continue)
        })?;
        Ok(scans)
    }

    /// Whether some scan of `table` needs each of the partitions with these `values`.
    fn needed(&self, table: &Wanted, scans: &[(Wanted, TableScan)], values: &RecordBatch) -> Vec<bool> {
        let own = scans.iter().filter(|(wanted, _)| wanted == table);
        own.map(|(_, scan)| may_pass(&self.session.state, &scan.filters, values))
            .fold(vec![false; values.num_rows()], either)
    }

    /// Lists all of each table that lacks a partition which the query needs, and says whether there was one.
    async fn correct_guesses(&mut self, scans: &[(Wanted, TableScan)]) -> Result<bool> {
        let before = self.guessed.len();
        for (wanted, wide, lacking) in std::mem::take(&mut self.guessed) {
            match self.needed(&wanted, scans, &lacking).contains(&true) {
                true => self.replace(&wanted, wide.open().await?),
                false => self.guessed.push((wanted, wide, lacking)),
            }
        }
        Ok(self.guessed.len() < before)
    }

    async fn list(&mut self, scans: &[(Wanted, TableScan)]) -> Result<()> {
        for (table, scan) in scans.iter().filter_map(|(wanted, scan)| Some((self.named.get(wanted)?, scan))) {
            scan.projected_schema.fields().iter().try_for_each(|field| table.check_column(field.name()))?;
        }
        for (wanted, partitions) in std::mem::take(&mut self.unlisted) {
            let needed = self.needed(&wanted, scans, &partitions.values(&self.session.time_zone())?);
            self.replace(&wanted, partitions.open(&needed).await?);
        }
        Ok(())
    }

    fn replace(&mut self, wanted: &Wanted, table: Table) {
        let provider = self.provider(table);
        if let Some(Ok(Found::Table(old, _))) = self.found.get_mut(wanted) {
            *old = provider;
        }
    }

    fn provider(&self, table: Table) -> Arc<dyn TableProvider> {
        Arc::new(FileTable::new(&self.session.storage, table))
    }
}

/// The table that a path stands for. One that follows its format has Spark's defaults.
pub(crate) fn path_definition(format: Option<&str>, path: &str) -> Result<Definition> {
    let kind = format.map(Kind::named).transpose()?;
    let defaults = if kind.is_some() { Defaults::Spark } else { Defaults::Howdah };
    Ok(Definition { location: path.into(), kind, defaults, ..Definition::default() })
}
