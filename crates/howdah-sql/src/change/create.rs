//! `CREATE TABLE` and `CREATE DATABASE`.

use std::collections::BTreeMap;
use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, Field, TimeUnit};
use howdah_hive::{Database, Table};
use howdah_tables::destination::has_data;
use howdah_tables::warehouse::UNFINISHED;
use howdah_tables::{Kind, map_scalars, spark_type};

use super::format::{definition_of, is_hives, serde_of, write_options};
use super::metadata::{Format, describe};
use super::target::split_columns;
use crate::dialect::{
    Bound, Column, Entry, Existing, Files, Filler, HiveClauses, Matching, Name, NewDatabase, NewTable, TableName,
};
use crate::error::refuse;
use crate::service::is_served;
use crate::session::check_names;
use crate::write::registry::Registry;
use crate::{Declaration, Mode, Planned, Result, Session, Write};

/// The metastore's own limit.
const MOST_NAME_CHARS: usize = 128;

impl Session {
    pub(super) async fn create_table(&mut self, new: &NewTable, whole_csv_files: bool) -> Result<Planned> {
        let TableName::Declared(name) = self.catalog.without_parameter(&new.name)? else {
            refuse!("a path cannot be the name of a table; give it as LOCATION")
        };
        let mut files = new.files.clone();
        // As in Spark 4, a table that says nothing of its format is Spark's own Parquet.
        let says_nothing =
            HiveClauses { properties: Default::default(), ..files.hive.clone() } == HiveClauses::default();
        let is_default = files.format.is_none() && says_nothing;
        files.format = files.format.or(is_default.then(|| "parquet".into()));
        let has_spark_defaults = new.has_spark_defaults || is_default;
        match self.lasts_for_session(new, &name) {
            true => self.declare(new, self.own_name(&name)?, (files, has_spark_defaults), whole_csv_files).await,
            false => self.register(new, &name, (files, has_spark_defaults), whole_csv_files).await,
        }
    }

    fn own_name(&self, name: &Name) -> Result<String> {
        match self.catalog.own(name) {
            Some(own) => Ok(own.to_owned()),
            None => {
                self.warehouse()?;
                refuse!("{name} would last only for the session, so name it without a database")
            }
        }
    }

    /// A statement that only gives files a name means the same with a metastore as without.
    fn lasts_for_session(&self, new: &NewTable, name: &Name) -> bool {
        let only_names_files = name.database.is_none()
            && self.catalog.used_database.is_none()
            && !new.files.location.is_empty()
            && new.query.is_none()
            && !is_hives(&new.files, new.has_spark_defaults)
            && new.files.hive == HiveClauses::default();
        let has_no_serde = !new.has_spark_defaults
            && new.files.format.as_ref().is_some_and(|it| serde_of(&new.files).is_err() && Kind::named(it).is_ok());
        new.is_temporary
            || !self.has_warehouse()
            || is_served(&new.files)
            || only_names_files
            || (has_no_serde && name.database.is_none())
    }

    async fn declare(&mut self, new: &NewTable, name: String, format: (Files, bool), whole: bool) -> Result<Planned> {
        let (files, has_spark_defaults) = format;
        if !self.catalog.may_create(&name, new.existing)? {
            return Ok(Planned::Done);
        }
        if let Some(declaration) = Declaration::of(&name, &files, new.fields())? {
            if new.query.is_some() {
                refuse!("CREATE TABLE ... AS is not supported for a {} table; use INSERT", declaration.format);
            }
            let table = self.served(&declaration)?;
            self.catalog.replace(&name, Some(Entry::Table(table)));
            return Ok(Planned::Done);
        }
        if files.location.is_empty() {
            let why = if self.has_warehouse() { "lasts only for the session" } else { "has no metastore to keep it" };
            refuse!("the table {name} {why}, so it needs a LOCATION");
        }
        let mut definition = definition_of(&files, &new.fields(), has_spark_defaults)?;
        let Some(query) = &new.query else {
            let table = self.declared(definition).await?;
            self.catalog.replace(&name, Some(table));
            return Ok(Planned::Done);
        };
        let bound = self.bound(query).await?;
        definition.columns = columns_of(&bound)?.into_iter().map(|column| column.field).collect();
        let mode = self.whole(&bound, new.existing == Existing::Replace)?;
        let planned = self.write_folder(bound, &definition, &write_options(&definition), mode, whole).await?;
        self.awaited = Some((name, definition));
        Ok(planned)
    }

    async fn register(&self, new: &NewTable, name: &Name, format: (Files, bool), whole: bool) -> Result<Planned> {
        let (mut files, has_spark_defaults) = format;
        let (warehouse, (database, name)) = (self.warehouse()?, self.qualified(name));
        let (name, database) = (valid_name("table", &name)?, warehouse.database(&database).await?);
        if new.existing == Existing::Replace {
            refuse!(
                "CREATE OR REPLACE is not supported for a table of the metastore; use INSERT OVERWRITE, or drop it"
            );
        }
        let metastore = warehouse.metastore();
        let unfinished = match metastore.table(&database.name, &name).await? {
            Some(table) if !table.parameters.contains_key(UNFINISHED) => match new.existing {
                Existing::Keep => return Ok(Planned::Done),
                _ => refuse!("the table {} already exists; drop it first, or write IF NOT EXISTS", table.full_name()),
            },
            table => table,
        };
        let is_external = !files.location.is_empty();
        if new.is_external && !is_external {
            refuse!("CREATE EXTERNAL TABLE needs a LOCATION");
        }
        let folder = if is_external { self.path(&files.location)? } else { self.path(&database.location)?.join(&name) };
        files.location = folder.to_string();
        let query = match &new.query {
            Some(query) => Some(self.bound(query).await?),
            None => None,
        };
        let columns = match &query {
            Some(query) => columns_of(query)?,
            None if new.columns.is_empty() && is_external => self.inferred(&mut files, has_spark_defaults).await?,
            None => new.columns.clone(),
        };
        let (stored, keys) = split_columns(&columns, &files.partitioned_by)?;
        let mut table = Table { database: database.name, name, ..Table::default() };
        table.table_type = if is_external { Table::EXTERNAL } else { Table::MANAGED }.into();
        (table.storage.location, table.parameters) = (files.location.clone(), properties(&files, is_external)?);
        describe(&mut table, &stored, &keys, format_of(&files, has_spark_defaults)?)?;
        let target = self.target_of_named(warehouse.described(table.clone()).await)?;
        let writer = query.as_ref().map(|_| self.writer(&target)).transpose()?;

        // Whatever is there would become the table's, and go when it is dropped or written.
        let is_ours =
            unfinished.as_ref().is_some_and(|table| self.path(&table.storage.location).is_ok_and(|it| it == folder));
        let must_be_empty = (query.is_some() || !is_external) && !(is_ours && query.is_some());
        if must_be_empty && has_data(&self.storage.file_systems, &folder).await? {
            refuse!(
                "{folder} is not empty, so {} cannot be made there; delete it or choose a LOCATION",
                table.full_name()
            );
        }
        let Some((query, writer)) = query.zip(writer) else {
            if let Some(unfinished) = &unfinished {
                metastore.drop_table(unfinished, howdah_hive::Files::Keep).await?;
            }
            return Ok(metastore.create_table(&table).await.map(|()| Planned::Done)?);
        };
        let position = |own: &Column| columns.iter().position(|column| column.field.name() == own.field.name());
        let fillers = target.columns.iter().map(|own| position(own).map_or(Filler::Null, Filler::Query)).collect();
        let rows = self.stored(query, &target.columns, fillers, &target.key_positions, &Matching::Position)?;
        let mut write = Write::new(writer, folder.clone(), Mode::Overwrite(String::new()));
        let (metastore, existing) = (metastore.clone(), Vec::new());
        write.registry = Some(Arc::new(Registry { metastore, table, folder, is_new: true, existing }));
        self.write(&rows, 0, write, whole).await
    }

    /// The columns that the files have. Those of their folders are added to `files`.
    async fn inferred(&self, files: &mut Files, has_spark_defaults: bool) -> Result<Vec<Column>> {
        let mut definition = definition_of(files, &[], has_spark_defaults)?;
        self.infer(&mut definition).await?;
        files.partitioned_by = definition.partitioned_by;
        Ok(definition.columns.iter().map(Column::plain).collect())
    }

    pub(super) async fn create_database(&self, new: &NewDatabase) -> Result<()> {
        let (metastore, name) =
            (self.warehouse()?.metastore(), valid_name("database", &self.catalog.database(&new.name)?)?);
        let location = match &new.location {
            Some(location) => self.path(&self.location(location)?)?.to_string(),
            None => String::new(),
        };
        let (description, parameters) = (new.comment.clone().unwrap_or_default(), new.properties.clone());
        match metastore
            .create_database(&Database { name, description, location, parameters, ..Database::default() })
            .await
        {
            Err(error) if error.is_already_exists() && new.may_exist => Ok(()),
            outcome => Ok(outcome?),
        }
    }
}

fn valid_name(kind: &str, name: &str) -> Result<String> {
    if !(1..=MOST_NAME_CHARS).contains(&name.len()) || !name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') {
        refuse!("{name:?} cannot name a {kind}: use up to {MOST_NAME_CHARS} letters, digits and underscores");
    }
    Ok(name.to_lowercase())
}

/// Those of a table that holds the query's rows.
fn columns_of(query: &Bound) -> Result<Vec<Column>> {
    check_names(query, "a table")?;
    let column = |field: &Arc<Field>| {
        let data = map_scalars(&spark_type(field.data_type()), &mut |scalar| match scalar {
            DataType::Timestamp(_, zone) => DataType::Timestamp(TimeUnit::Microsecond, zone.clone()),
            other => other.clone(),
        });
        Column::plain(&Arc::new(Field::new(field.name(), data, true)))
    };
    Ok(query.plan.schema().fields().iter().map(column).collect())
}

fn properties(files: &Files, is_external: bool) -> Result<BTreeMap<String, String>> {
    let mut properties = files.hive.properties.clone();
    let is_reserved =
        |key: &&String| key.starts_with("spark.sql.") || key.eq_ignore_ascii_case("external") || *key == UNFINISHED;
    if let Some(key) = properties.keys().find(is_reserved) {
        refuse!("the table property {key} is reserved");
    }
    properties.extend(files.comment.clone().map(|comment| ("comment".into(), comment)));
    properties.extend(is_external.then(|| ("EXTERNAL".into(), "TRUE".into())));
    Ok(properties)
}

fn format_of(files: &Files, has_spark_defaults: bool) -> Result<Format> {
    let format = files.format.as_deref().unwrap_or_default();
    match (has_spark_defaults, Kind::named(format)) {
        (true, Ok(Kind::Delta)) => refuse!("a Delta table cannot be made; read it by its path"),
        (true, kind) => Ok(Format::Provider(kind?, files.options.clone().into_iter().collect())),
        (false, Ok(Kind::Csv | Kind::Json | Kind::Text)) => {
            refuse!("Hive has no format {format}; write USING {format}, whose options and defaults are Spark's")
        }
        (false, _) => serde_of(files).map(Format::Hive),
    }
}
