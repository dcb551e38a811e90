//! `SHOW`, `DESCRIBE` and `USE`, with Spark's columns.

mod describe;
mod rows;

use std::collections::HashMap;
use std::sync::Arc;

use datafusion::arrow::array::BooleanArray;
use howdah_tables::warehouse::{DEFAULT_DATABASE, NO_METASTORE, NamedTable, partition_name, partition_values};
use regex::RegexBuilder;

use self::rows::{listing, texts};
use crate::dialect::{self, Binder, DatabaseName, PartitionSpec, Script, TableName};
use crate::error::refuse;
use crate::lookup::Target;
use crate::{Error, Planned, Result, Session};

impl Session {
    /// The database's name as the metastore spells it, if there is such a database.
    pub(crate) async fn existing_database(&self, name: &DatabaseName) -> Result<String> {
        let name = self.catalog.database(name)?;
        match self.has_warehouse() {
            true => Ok(self.warehouse()?.database(&name).await?.name),
            false if name.eq_ignore_ascii_case(DEFAULT_DATABASE) => Ok(DEFAULT_DATABASE.into()),
            false => refuse!("there is no database {name}: {NO_METASTORE}"),
        }
    }

    pub(crate) async fn show_databases(&self, like: Option<&str>) -> Result<Planned> {
        let names = match self.has_warehouse() {
            true => self.warehouse()?.metastore().databases().await?,
            false => vec![DEFAULT_DATABASE.into()],
        };
        listing([("namespace", texts(matching(names, like)?))])
    }

    pub(crate) async fn show_tables(
        &self,
        database: Option<&DatabaseName>,
        like: Option<&str>,
        only_views: bool,
    ) -> Result<Planned> {
        let current = DatabaseName::Written(self.catalog.current_database().into());
        let database = self.existing_database(database.unwrap_or(&current)).await?;
        let stored = match self.has_warehouse() {
            true if only_views => self.warehouse()?.metastore().views(&database).await?,
            true => self.warehouse()?.metastore().tables(&database).await?,
            false => Vec::new(),
        };
        let (stored, own) = (matching(stored, like)?, matching(self.catalog.names().cloned().collect(), like)?);
        let are_temporary = [vec![false; stored.len()], vec![true; own.len()]].concat();
        listing([
            ("namespace", texts(are_temporary.iter().map(|is_temporary| if *is_temporary { "" } else { &database }))),
            (if only_views { "viewName" } else { "tableName" }, texts(stored.iter().chain(&own))),
            ("isTemporary", Arc::new(BooleanArray::from(are_temporary))),
        ])
    }

    pub(crate) async fn show_partitions(&self, table: &TableName, partition: &PartitionSpec) -> Result<Planned> {
        let Target::Named(table) = self.target(table).await? else {
            refuse!("SHOW PARTITIONS needs a table of the metastore; select distinct values of the partition columns")
        };
        let names = self.partitions_in(&table, partition).await?;
        // The metastore has the columns in lower case, and Spark shows them as they were declared.
        let (mut declared, columns) = (table.stored().clone(), table.columns()?);
        for (key, column) in declared.partition_columns.iter_mut().rev().zip(columns.iter().rev()) {
            key.name.clone_from(column.field.name());
        }
        listing([("partition", texts(names.iter().map(|name| partition_name(&declared, &partition_values(name)))))])
    }

    pub(crate) async fn show_columns(&self, table: &Script) -> Result<Planned> {
        listing([("col_name", texts(self.described(table).await?.described().map(|(name, _)| name)))])
    }

    pub(crate) fn show_functions(&self) -> Result<Planned> {
        listing([("function", texts(dialect::function_names(&self.state)))])
    }

    pub(crate) fn show_setting(&self, key: &str) -> Result<Planned> {
        listing([("key", texts([key])), ("value", texts([self.settings.get(key)?]))])
    }

    /// The names of the partitions that have the values of `partition`, which may leave columns out.
    async fn partitions_in(&self, table: &NamedTable, partition: &PartitionSpec) -> Result<Vec<String>> {
        let (stored, mut wanted) = (table.stored(), Vec::new());
        table.check()?;
        if stored.partition_columns.is_empty() {
            refuse!("the metastore keeps no partitions for {}", stored.full_name());
        }
        for (name, value) in partition {
            let keys = &stored.partition_columns;
            let Some(position) = keys.iter().position(|key| key.name.eq_ignore_ascii_case(name)) else {
                let nearest = howdah_tables::suggestion(name, keys.iter().map(|key| &key.name));
                refuse!("{} has no partition column {name}{nearest}", stored.full_name())
            };
            let Some(value) = value else { refuse!("the partition column {name} needs a value") };
            let text = Binder::new(&self.state, &self.catalog, &HashMap::new())?.text_of(value)?;
            wanted.push((position, text.unwrap_or(howdah_hive::NULL_PARTITION.into())));
        }
        let mut names = self.warehouse()?.metastore().partition_names(stored).await?;
        names.retain(|name| {
            let values = partition_values(name);
            wanted.iter().all(|(position, text)| {
                let is_number = stored.partition_columns[*position].type_name.ends_with("int");
                let number = |text: &str| text.parse::<i64>().ok().filter(|_| is_number);
                let is_equal = |own: &String| own == text || number(own).is_some_and(|own| Some(own) == number(text));
                values.get(*position).is_some_and(is_equal)
            })
        });
        Ok(names)
    }
}

/// As in Spark, a pattern has `*` for any text and `|` between choices, and pays no heed to case.
fn matching(mut names: Vec<String>, pattern: Option<&str>) -> Result<Vec<String>> {
    let Some(pattern) = pattern else { return Ok(names) };
    let choices = regex::escape(pattern.trim()).replace(r"\*", ".*").replace(r"\|", "|");
    let regex = RegexBuilder::new(&format!("^(?:{choices})$")).case_insensitive(true).build();
    let regex = regex.map_err(|_| Error::Query("the pattern after LIKE is too long".into()))?;
    names.retain(|name| regex.is_match(name));
    Ok(names)
}
