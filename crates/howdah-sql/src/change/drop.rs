//! `DROP TABLE`, `DROP VIEW` and `DROP DATABASE`.

use howdah_hive::Table;

use crate::dialect::{DatabaseName, TableName};
use crate::error::refuse;
use crate::write::registry::fate_of_files;
use crate::{Result, Session};

impl Session {
    pub(super) async fn drop_table(
        &mut self,
        name: &TableName,
        may_be_missing: bool,
        is_view: bool,
        purges: bool,
    ) -> Result<()> {
        let TableName::Declared(name) = self.catalog.without_parameter(name)? else {
            refuse!("a path cannot be dropped; delete its files instead")
        };
        let own = self.catalog.own(&name);
        if own.is_some_and(|own| self.catalog.replace(own, None).is_some()) || (may_be_missing && !self.has_warehouse())
        {
            return Ok(());
        }
        if own.is_some() && !self.has_warehouse() {
            refuse!("there is no table or view named {name}");
        }
        let (warehouse, (database, name)) = (self.warehouse()?, self.qualified(&name));
        let table = match warehouse.metastore().table(&database, &name).await? {
            Some(table) => table,
            None if may_be_missing => return Ok(()),
            None => warehouse.table(&database, &name).await?.stored().clone(),
        };
        match (is_view, table.table_type == Table::VIEW) {
            (true, false) => refuse!("{} is a table, not a view; use DROP TABLE", table.full_name()),
            (false, true) => refuse!("{} is a view, not a table; use DROP VIEW", table.full_name()),
            _ => Ok(warehouse.metastore().drop_table(&table, fate_of_files(&table, purges)).await?),
        }
    }

    pub(super) async fn drop_database(&self, name: &DatabaseName, may_be_missing: bool, cascades: bool) -> Result<()> {
        let (warehouse, name) = (self.warehouse()?, self.catalog.database(name)?.to_lowercase());
        let metastore = warehouse.metastore();
        if name == "default" {
            refuse!("the database default cannot be dropped");
        }
        if may_be_missing && metastore.database(&name).await?.is_none() {
            return Ok(());
        }
        let (database, names) = (warehouse.database(&name).await?, metastore.tables(&name).await?);
        if let Some(first) = names.first().filter(|_| !cascades) {
            refuse!("the database {name} has tables, such as {first}; drop them first, or write CASCADE");
        }
        for table in names {
            if let Some(table) = metastore.table(&name, &table).await? {
                metastore.drop_table(&table, fate_of_files(&table, false)).await?;
            }
        }
        // The metastore would delete all of the folder, where external tables may have their files.
        let folder = self.path(&database.location)?;
        let is_empty = match self.storage.file_systems.get(&folder).await {
            Ok(store) => store.list(&folder).await.is_ok_and(|entries| entries.is_empty()),
            Err(_) => false,
        };
        Ok(metastore.drop_database(&name, is_empty, false).await?)
    }
}
