//! Which table of which HBase.

use crate::{Context, Result};
use howdah_hadoop::Configuration;
use howdah_hbase::{Cluster, Settings, Table, TableName};
use serde::{Deserialize, Serialize};

/// The driver finds it in `hbase-site.xml`, and gives it to the tasks.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Address {
    pub(super) settings: Settings,
    pub(super) name: TableName,
}

impl Address {
    pub(super) fn of(context: &Context, name: &str) -> Result<Self> {
        Ok(Self { name: TableName::parse(name)?, settings: Settings::load(context.configuration())? })
    }

    /// `conf` has the user and the tokens of this process.
    pub(super) fn open(&self, conf: &Configuration) -> Result<Table> {
        Ok(Cluster::new(&self.settings, conf)?.table(self.name.clone()))
    }
}
