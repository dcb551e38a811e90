//! The connections to one cluster, and the look-ups that everything else starts from.

use std::sync::Arc;

use howdah_hadoop::{Configuration, Error, FilePath, Result};
use tokio::sync::OnceCell;

use crate::encryption::Kms;
use crate::failure::{Detail, Failure};
use crate::namenode::messages::{GetFileInfo, GetListing, Page, Status};
use crate::namenode::{NameNodeTokens, NameNodes};
use crate::native::NativeClient;
use crate::settings::Settings;
use crate::transfer::DataNodes;

/// Clones share their connections.
#[derive(Clone)]
pub(crate) struct Cluster {
    pub(crate) namenodes: Arc<NameNodes>,
    pub(crate) datanodes: Arc<DataNodes>,
    native: Arc<OnceCell<NativeClient>>,
    pub(crate) kms: Arc<Kms>,
}

impl Cluster {
    /// Finds the active NameNode, so that a wrong address or a missing ticket shows at once.
    pub(crate) async fn connect(root: &FilePath, conf: &Configuration) -> Result<Self> {
        let namenodes = NameNodes::new(Settings::new(root.authority(), conf)?, conf).await?;
        let (kms, datanodes) = (Arc::new(Kms::new(namenodes.clone(), conf)), DataNodes::new(namenodes.clone()));
        let cluster = Self { kms, datanodes, namenodes, native: Arc::default() };
        cluster.file_info(root).await?;
        if cluster.settings().rpc.user.uses_kerberos() {
            conf.keyring().enlist(Arc::new(NameNodeTokens(cluster.namenodes.clone())));
            conf.keyring().enlist(cluster.kms.clone());
        }
        Ok(cluster)
    }

    pub(crate) fn settings(&self) -> &Settings {
        &self.namenodes.settings
    }

    /// Describes `path` without its blocks.
    pub(crate) async fn file_info(&self, path: &FilePath) -> Result<Option<Status>> {
        let answer = self.namenodes.call(GetFileInfo { path: path.path().to_owned() }).await;
        Ok(if_present(answer, "look up", path)?.and_then(|info| info.status))
    }

    /// The client that writes blocks and reads some, which is made on first use.
    pub(crate) async fn native(&self) -> Result<&NativeClient, Failure> {
        self.native.get_or_try_init(|| NativeClient::new(self.namenodes.clone())).await
    }

    /// The entries of `dir` that follow `start_after`. A file is its own, nameless, entry.
    pub(crate) async fn page(&self, dir: &FilePath, start_after: Vec<u8>, need_location: bool) -> Result<Option<Page>> {
        let request = GetListing { path: dir.path().to_owned(), start_after, need_location };
        Ok(if_present(self.namenodes.call(request).await, "list", dir)?.and_then(|listing| listing.page))
    }

    pub(crate) async fn entries(&self, dir: &FilePath, need_location: bool) -> Result<Vec<(FilePath, Status)>> {
        let mut found = Vec::new();
        let mut start_after = Some(Vec::new());
        while let Some(name) = start_after {
            let page = self.page(dir, name, need_location).await?.ok_or_else(|| Error::not_found(dir))?;
            start_after = page.entries.last().filter(|_| page.remaining > 0).map(|last| last.name.clone());
            for entry in page.entries {
                let Ok(name) = str::from_utf8(&entry.name) else {
                    let name = entry.name.escape_ascii();
                    return Err(Error::invalid(format!("the name '{name}' in {dir} is not UTF-8; rename that file")));
                };
                found.push((dir.join(name), entry));
            }
        }
        Ok(found)
    }
}

pub(crate) fn if_present<T>(answer: Result<T, Failure>, action: &str, path: &FilePath) -> Result<Option<T>> {
    match answer {
        Ok(answer) => Ok(Some(answer)),
        Err(failure) if failure.detail() == Some(Detail::BelowAFile) => Ok(None),
        Err(failure) if failure.is_exception("FileNotFoundException") => Ok(None),
        Err(failure) => Err(failure.about(action, path)),
    }
}
