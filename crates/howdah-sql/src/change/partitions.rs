//! `ALTER TABLE ... ADD PARTITION` and `DROP PARTITION`, and `REPAIR TABLE`.

use std::collections::BTreeSet;

use futures::{StreamExt, TryStreamExt, stream};
use howdah_hadoop::OutputJob;
use howdah_hive::{Files, Partition, Table};
use howdah_tables::destination::partition_folders;
use howdah_tables::warehouse::partition_values;

use super::target::Target;
use crate::dialect::{Constant, PartitionSpec, TableName};
use crate::error::refuse;
use crate::write::registry::{fate_of_files, new_partition, tracks_partitions};
use crate::{Error, Result, Session, lookup};

const CONCURRENT_LOOKS: usize = 32;

impl Session {
    /// A partitioned table of the metastore.
    async fn partitioned(&self, name: &TableName) -> Result<(Table, Target)> {
        let lookup::Target::Named(named) = self.target(name).await? else {
            refuse!("only a table of the metastore registers partitions; any other has those that its folders show")
        };
        let table = named.stored().clone();
        if table.partition_columns.is_empty() {
            refuse!("{} is not partitioned", table.full_name());
        }
        Ok((table, self.target_of_named(*named)?))
    }

    async fn tracking(&self, name: &TableName) -> Result<(Table, Target)> {
        let (table, target) = self.partitioned(name).await?;
        if !tracks_partitions(&table) {
            refuse!("the metastore does not keep the partitions of {}; run MSCK REPAIR TABLE first", table.full_name());
        }
        Ok((table, target))
    }

    /// The canonical values of those that the table has.
    async fn registered(&self, table: &Table, target: &Target) -> Result<BTreeSet<Vec<String>>> {
        let names = self.warehouse()?.metastore().partition_names(table).await?;
        Ok(names.iter().map(|name| target.keys.all_respelt(&partition_values(name))).collect())
    }

    pub(super) async fn add_partitions(
        &self,
        name: &TableName,
        partitions: &[(PartitionSpec, Option<Constant>)],
        may_exist: bool,
    ) -> Result<()> {
        let (table, target) = self.tracking(name).await?;
        let (keys, mut taken, mut new) = (&target.keys, self.registered(&table, &target).await?, Vec::new());
        for (spec, location) in partitions {
            let values = self.binding(|binder| keys.values(spec, binder))?;
            let Some(values) = values.into_iter().collect::<Option<Vec<_>>>() else {
                refuse!("ADD PARTITION needs a value for each of {}", keys.names().join(", "))
            };
            let folder = match location.as_ref().map(|location| self.location(location)).transpose()? {
                // As in Hive, a relative location is inside the table's.
                Some(location) if location.starts_with('/') || location.contains(":/") => self.path(&location)?,
                location => target.folder.join(&location.unwrap_or_else(|| keys.folder(&values))),
            };
            match taken.insert(keys.all_respelt(&values)) {
                true => new.push(new_partition(&table, values, &folder.to_string())),
                false if may_exist => {}
                false => {
                    refuse!("{} already has the partition {}; write IF NOT EXISTS", keys.table, keys.folder(&values))
                }
            }
        }
        Ok(self.warehouse()?.metastore().add_partitions(&table, &new).await?)
    }

    pub(super) async fn drop_partitions(
        &self,
        name: &TableName,
        specs: &[PartitionSpec],
        may_be_missing: bool,
        purges: bool,
    ) -> Result<()> {
        let (table, target) = self.tracking(name).await?;
        let (keys, mut wanted) = (&target.keys, Vec::new());
        for spec in specs {
            if let Some((column, _)) = spec.iter().find(|(_, value)| value.is_none()) {
                refuse!("DROP PARTITION needs a value for {column}");
            }
            let values = self.binding(|binder| keys.values(spec, binder))?.into_iter().enumerate();
            wanted.push(Vec::from_iter(values.map(|(position, value)| Some(keys.respelt(position, &value?)))));
        }
        let found = self.partitions_of(&table, keys, &wanted).await?;
        if let Some((values, _)) = wanted.iter().zip(&found).find(|(_, found)| found.is_empty() && !may_be_missing) {
            let given =
                keys.names().into_iter().zip(values).filter_map(|(name, it)| Some(format!("{name}={}", it.as_ref()?)));
            refuse!("{} has no partition {}; write IF EXISTS", keys.table, Vec::from_iter(given).join("/"));
        }
        // A dead job's commit would otherwise bring the old files back later.
        OutputJob::settle(&self.storage.file_systems, &target.folder).await?;
        for partition in found.concat() {
            self.warehouse()?
                .metastore()
                .drop_partition(&table, &partition.values, fate_of_files(&table, purges))
                .await?;
        }
        Ok(())
    }

    pub(super) async fn repair(&self, name: &TableName, adds: bool, drops: bool) -> Result<()> {
        let ((mut table, target), file_systems) = (self.partitioned(name).await?, &self.storage.file_systems);
        let (metastore, keys) = (self.warehouse()?.metastore(), &target.keys);
        let found = partition_folders(file_systems, &target.folder, &keys.names(), |_, _| adds).await?;
        if drops {
            let all = metastore.partitions(&table, &metastore.partition_names(&table).await?).await?;
            let look = |partition: Partition| async move {
                let folder = self.path(&partition.storage.location)?;
                let is_gone = file_systems.get(&folder).await?.status(&folder).await?.is_none();
                Ok::<_, Error>(is_gone.then_some(partition.values))
            };
            let gone: Vec<_> = stream::iter(all).map(look).buffered(CONCURRENT_LOOKS).try_collect().await?;
            for values in gone.into_iter().flatten() {
                metastore.drop_partition(&table, &values, Files::Keep).await?;
            }
        }
        let (mut taken, mut new) = (self.registered(&table, &target).await?, Vec::new());
        for (values, folder) in found.into_iter().filter(|(values, _)| taken.insert(keys.all_respelt(values))) {
            for (position, value) in values.iter().enumerate() {
                keys.canonical(position, value)
                    .map_err(|error| Error::Query(format!("{folder} cannot be a partition: {error}")))?;
            }
            new.push(new_partition(&table, values, &folder.to_string()));
        }
        metastore.add_partitions(&table, &new).await?;
        if adds && !tracks_partitions(&table) {
            table.parameters.insert("spark.sql.partitionProvider".into(), "catalog".into());
            metastore.alter_table(&table).await?;
        }
        Ok(())
    }
}
