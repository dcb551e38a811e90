//! What the metastore is told of the files that a statement has written.

use std::collections::{BTreeMap, BTreeSet};

use howdah_hadoop::{Error, FilePath, Result};
use howdah_hive::{Files, Metastore, Partition, Storage, Table};
use howdah_tables::warehouse::{UNFINISHED, partition_name, partition_values};

/// Hive and Spark answer queries from these, and plan with them, so they must not outlive the files.
const STATISTICS: &[&str] =
    &["COLUMN_STATS_ACCURATE", "numFiles", "numRows", "rawDataSize", "totalSize", "transient_lastDdlTime"];
const SPARK_STATISTICS: &str = "spark.sql.statistics.";

pub(crate) struct Registry {
    pub(crate) metastore: Metastore,
    pub(crate) table: Table,
    pub(crate) folder: FilePath,
    /// Whether the table is yet to be made.
    pub(crate) is_new: bool,
    /// Those of `Write::existing`, each after the folder that its values name.
    pub(crate) existing: Vec<(String, Partition)>,
}

/// Whether the metastore keeps the table's partitions. For some tables, Spark finds them by their folders instead.
pub(crate) fn tracks_partitions(table: &Table) -> bool {
    let has = |key: &str| table.parameters.get(key).map(String::as_str);
    let is_hives = has("spark.sql.sources.provider").is_none_or(|provider| provider.eq_ignore_ascii_case("hive"));
    !table.partition_columns.is_empty() && (is_hives || has("spark.sql.partitionProvider") == Some("catalog"))
}

/// What dropping the table or a partition does to its files. Hive 4 keeps a managed table as an external one.
pub(crate) fn fate_of_files(table: &Table, purges: bool) -> Files {
    let is_set = |key: &str| table.parameters.get(key).is_some_and(|value| value.eq_ignore_ascii_case("true"));
    let is_managed = (table.table_type == Table::MANAGED && !is_set("EXTERNAL"))
        || (is_set("TRANSLATED_TO_EXTERNAL") && is_set("external.table.purge"));
    match (is_managed, purges) {
        (false, _) => Files::Keep,
        (true, false) => Files::Delete,
        (true, true) => Files::Purge,
    }
}

/// A partition in the table's format.
pub(crate) fn new_partition(table: &Table, values: Vec<String>, location: &str) -> Partition {
    let mut storage = Storage { location: location.into(), ..table.storage.clone() };
    storage.serde_parameters.remove("path");
    Partition { values, storage, ..Partition::default() }
}

/// Says whether there were any.
fn forget_statistics(parameters: &mut BTreeMap<String, String>, keys: &[&str]) -> bool {
    let before = parameters.len();
    parameters.retain(|key, _| !keys.contains(&key.as_str()) && !key.starts_with(SPARK_STATISTICS));
    parameters.len() < before
}

impl Registry {
    /// The step of the commit that follows the files. They may yet be taken back, so all that it says holds either way.
    pub(crate) async fn register(&self, written: &BTreeSet<String>) -> Result<()> {
        let Self { metastore, table, .. } = self;
        if self.is_new {
            if let Some(dead) = metastore.table(&table.database, &table.name).await?
                && dead.parameters.contains_key(UNFINISHED)
            {
                metastore.drop_table(&dead, Files::Keep).await?;
            }
            let mut unfinished = table.clone();
            unfinished.parameters.insert(UNFINISHED.into(), "1".into());
            metastore.create_table(&unfinished).await?;
        } else {
            let mut now = self.current().await?;
            let keys = if table.partition_columns.is_empty() { STATISTICS } else { &[] };
            if forget_statistics(&mut now.parameters, keys) {
                metastore.alter_table(&now).await?;
            }
        }
        if !tracks_partitions(table) {
            return Ok(());
        }
        let known = self.known(written);
        let new = written.iter().map(|folder| match known.get(folder) {
            // It is added again in case someone has dropped it since.
            Some(known) => new_partition(table, known.values.clone(), &known.storage.location),
            None => new_partition(table, partition_values(folder), &self.folder.join(folder).to_string()),
        });
        metastore.add_partitions(table, &Vec::from_iter(new)).await?;
        let names = Vec::from_iter(known.values().map(|known| partition_name(table, &known.values)));
        let mut changed = metastore.partitions(table, &names).await?;
        changed.retain_mut(|partition| forget_statistics(&mut partition.parameters, STATISTICS));
        metastore.alter_partitions(table, &changed).await
    }

    /// Says what holds only now that the old files are gone. `dropped` has positions among the existing partitions,
    /// and whether each still has its files.
    pub(crate) async fn finish(&self, written: &BTreeSet<String>, dropped: &[(usize, bool)]) -> crate::Result<()> {
        let Self { metastore, table, .. } = self;
        let finished = async {
            let in_tables_format = |known: &Partition| {
                let mut new = new_partition(table, known.values.clone(), &known.storage.location);
                new.parameters.clone_from(&known.parameters);
                forget_statistics(&mut new.parameters, STATISTICS);
                Some(new).filter(|new| !is_same_layout(&new.storage, &known.storage))
            };
            let changed = Vec::from_iter(self.known(written).into_values().filter_map(in_tables_format));
            metastore.alter_partitions(table, &changed).await?;
            for (position, has_files) in dropped {
                let files = if *has_files { fate_of_files(table, false) } else { Files::Keep };
                metastore.drop_partition(table, &self.existing[*position].1.values, files).await?;
            }
            if self.is_new {
                let mut made = self.current().await?;
                made.parameters.remove(UNFINISHED);
                forget_statistics(&mut made.parameters, STATISTICS);
                metastore.alter_table(&made).await?;
            }
            Ok(())
        };
        finished.await.map_err(|error: Error| {
            let name = table.full_name();
            crate::Error::Query(format!(
                "the files of {name} are in place, but the metastore is not up to date: {error}"
            ))
        })
    }

    /// The existing partitions that got rows, by their folders.
    fn known(&self, written: &BTreeSet<String>) -> BTreeMap<&String, &Partition> {
        // Of two that differ only in how a value is spelt, the first gets the rows.
        let known = self.existing.iter().rev().filter(|(folder, _)| written.contains(folder));
        known.map(|(folder, partition)| (folder, partition)).collect()
    }

    async fn current(&self) -> Result<Table> {
        let Table { database, name, .. } = &self.table;
        let gone = || Error::invalid(format!("the table {database}.{name} was dropped while the statement ran"));
        self.metastore.table(database, name).await?.ok_or_else(gone)
    }
}

fn is_same_layout(one: &Storage, other: &Storage) -> bool {
    let columns =
        |storage: &Storage| Vec::from_iter(storage.columns.iter().map(|it| (it.name.clone(), it.type_name.clone())));
    let parameters = |storage: &Storage| {
        Vec::from_iter(storage.serde_parameters.clone().into_iter().filter(|(key, _)| key != "path"))
    };
    (&one.serde, &one.input_format, columns(one), parameters(one))
        == (&other.serde, &other.input_format, columns(other), parameters(other))
}
