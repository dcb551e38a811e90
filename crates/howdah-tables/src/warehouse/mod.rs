//! The tables of a Hive metastore, as Spark reads them.

mod columns;
mod contents;
mod files;
mod filter;
mod named;
mod records;
mod types;
mod view;

use howdah_hadoop::FileSystems;
use howdah_hive::{Database, Metastore};

pub use columns::DeclaredColumn;
pub use contents::{Contents, Partitions, partition_name, partition_values};
pub use named::{FileFormat, NamedTable, UNFINISHED};
pub use view::StoredView;

use crate::error::refuse;
use crate::{Result, suggestion};

/// The database of a name that gives none, until a statement chooses another.
pub const DEFAULT_DATABASE: &str = "default";

/// What to tell a user who needs a metastore and has none.
pub const NO_METASTORE: &str =
    "no Hive metastore is set; set HIVE_CONF_DIR to the folder of hive-site.xml, or give -D hive.metastore.uris";

/// A metastore, with the stores that hold its tables' files.
#[derive(Clone, Debug)]
pub struct Warehouse {
    metastore: Metastore,
    file_systems: FileSystems,
}

impl Warehouse {
    /// That of the metastore which the settings name, if any. It is not reached yet.
    pub fn configured(file_systems: &FileSystems) -> Result<Option<Self>> {
        let metastore = Metastore::configured(file_systems.configuration())?;
        Ok(metastore.map(|metastore| Self { metastore, file_systems: file_systems.clone() }))
    }

    /// Its metastore.
    pub fn metastore(&self) -> &Metastore {
        &self.metastore
    }

    /// The database of this name. If there is none, the error suggests the nearest.
    pub async fn database(&self, name: &str) -> Result<Database> {
        match self.metastore.database(name).await? {
            Some(database) => Ok(database),
            None => refuse!("there is no database {name}{}", suggestion(name, &self.metastore.databases().await?)),
        }
    }

    /// What `stored` stands for, whether or not the metastore has it yet.
    pub async fn described(&self, stored: howdah_hive::Table) -> NamedTable {
        NamedTable::new(stored, self.metastore.clone(), self.file_systems.clone()).await
    }

    /// The table or view of this name, if there is one.
    pub async fn find(&self, database: &str, name: &str) -> Result<Option<NamedTable>> {
        let Some(stored) = self.metastore.table(database, name).await? else { return Ok(None) };
        Ok(Some(self.described(stored).await))
    }

    /// The same, but if there is none the error suggests the nearest.
    pub async fn table(&self, database: &str, name: &str) -> Result<NamedTable> {
        if let Some(table) = self.find(database, name).await? {
            return Ok(table);
        }
        let database = self.database(database).await?.name;
        let nearest = suggestion(name, &self.metastore.tables(&database).await?);
        refuse!("there is no table or view named {database}.{name}{nearest}")
    }
}
