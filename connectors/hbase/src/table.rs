//! A cluster, its tables, and where their regions are.

use std::collections::BTreeMap;
use std::ops::Bound;
use std::sync::Arc;
use std::time::SystemTime;

use howdah_hadoop::{Configuration, Error, Result};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::failure::{Failure, Retries};
use crate::keys::{KeyRange, KeySet};
use crate::meta::{Meta, Region};
use crate::name::TableName;
use crate::scan::Scan;
use crate::servers::{Login, Servers, host};
use crate::settings::Settings;
use crate::token::{self, Issuer};

/// One HBase, and the connections to it. Clones share them.
#[derive(Clone)]
pub struct Cluster {
    meta: Arc<Meta>,
    issuer: Option<Arc<Issuer>>,
}

impl Cluster {
    /// Reaches nothing yet. `conf` says who the user is. In a driver, its keyring will get a token for the tasks.
    pub fn new(settings: &Settings, conf: &Configuration) -> Result<Self> {
        let issuer = settings.is_secured().then(|| Issuer::new(settings, conf).map(Arc::new)).transpose()?;
        if let Some(issuer) = &issuer {
            conf.keyring().enlist(issuer.clone());
        }
        Ok(Self { meta: Arc::new(Meta::new(Servers::new(settings, conf, Login::TokenIfGiven)?)), issuer })
    }

    /// A table, which may not exist.
    pub fn table(&self, name: TableName) -> Table {
        Table { meta: self.meta.clone(), name, regions: Arc::default() }
    }

    /// Reads from `hbase:meta`, and gives the address of its server.
    pub async fn probe(&self) -> Result<String> {
        let settings = &self.meta.servers.settings;
        Retries::new(settings, settings.name()).run(|| self.meta.probe()).await
    }

    /// Gets a token as for tasks, and gives its user and when it expires.
    pub async fn try_token(&self) -> Result<(String, SystemTime)> {
        let issuer = self.issuer.as_ref().ok_or_else(|| Error::invalid("only a secured HBase gives tokens"))?;
        token::describe(&issuer.new_token().await?)
    }
}

/// A table, and what is known of its regions. Clones share that.
#[derive(Clone)]
pub struct Table {
    meta: Arc<Meta>,
    pub(crate) name: TableName,
    /// By their first keys. Any may be out of date, which its server will say.
    regions: Arc<Mutex<BTreeMap<Vec<u8>, Arc<Region>>>>,
}

/// The keys of a scan that were in one region when it was planned.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Split {
    pub(crate) region: Region,
    pub(crate) keys: KeySet,
}

impl Split {
    /// The host of the region's server, if it had one.
    pub fn host(&self) -> Option<&str> {
        self.region.server.as_deref().map(host)
    }

    /// The region's name.
    pub fn region_name(&self) -> &[u8] {
        &self.region.name
    }

    /// All the region's keys.
    pub fn region_keys(&self) -> &KeyRange {
        &self.region.keys
    }
}

impl Table {
    /// A split for each region that has any of the scan's keys, in key order.
    pub async fn splits(&self, scan: &Scan) -> Result<Vec<Split>> {
        scan.check()?;
        let (regions, wanted) = (self.retries().run(|| self.meta.regions(&self.name)).await?, scan.keys());
        let splits = regions.into_iter().map(|region| Split { keys: wanted.clipped(&region.keys), region });
        Ok(splits.filter(|split| !split.keys.ranges().is_empty()).collect())
    }

    /// Fails if the table is missing or disabled.
    pub async fn check(&self) -> Result<()> {
        self.retries().run(|| self.meta.locate(&self.name, &[])).await.map(drop)
    }

    pub(crate) fn servers(&self) -> &Servers {
        &self.meta.servers
    }

    pub(crate) fn retries(&self) -> Retries {
        Retries::new(&self.servers().settings, &self.name)
    }

    /// The region that has `key`, as far as is known.
    pub(crate) async fn locate(&self, key: &[u8]) -> Result<Arc<Region>, Failure> {
        let up_to_key = (Bound::Unbounded, Bound::Included(key));
        let nearest = self.regions.lock().range::<[u8], _>(up_to_key).next_back().map(|(_, region)| region.clone());
        if let Some(region) = nearest.filter(|region| region.keys.contains(key)) {
            return Ok(region);
        }
        let found: Vec<_> = self.meta.locate(&self.name, key).await?.into_iter().map(Arc::new).collect();
        found.iter().rev().for_each(|region| self.remember(region.clone()));
        found[0].server()?;
        Ok(found[0].clone())
    }

    /// Takes it in place of those that start among its keys.
    pub(crate) fn remember(&self, region: Arc<Region>) {
        let (mut regions, keys) = (self.regions.lock(), &region.keys);
        let end = keys.end.clone().map_or(Bound::Unbounded, Bound::Excluded);
        regions.extract_if((Bound::Included(keys.start.clone()), end), |_, _| true).for_each(drop);
        if region.server.is_some() {
            regions.insert(keys.start.clone(), region);
        }
    }

    /// Takes note of a call to `region` that failed.
    pub(crate) fn doubt(&self, region: &Region, failure: &Failure) {
        if matches!(failure, Failure::Lost(_)) {
            self.regions.lock().remove(&region.keys.start);
        }
    }
}
