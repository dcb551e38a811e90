//! What a folder imposes on its contents, and so on a job that replaces them.

use futures::stream::{self, StreamExt, TryStreamExt};
use howdah_hadoop::{Error, FilePath, Result};

use crate::cluster::Cluster;
use crate::namenode::folder_messages::{
    GetQuotaUsage, GetStoragePolicy, GetZone, QuotaUsage, SetErasureCoding, SetPermission, SetStoragePolicy,
};
use crate::namenode::messages::{ErasureCoding, Mkdirs, Permission, Status};

const CONCURRENT_LISTINGS: usize = 16;
const PRIVATE: u32 = 0o700;

/// The NameNode sends these by their id alone, which is their place here.
const BUILT_IN_ERASURE_CODING: [&str; 6] =
    ["replication", "RS-6-3-1024k", "RS-3-2-1024k", "RS-LEGACY-6-3-1024k", "XOR-2-1-1024k", "RS-10-4-1024k"];

impl Cluster {
    pub(crate) async fn make_folder(&self, dir: &FilePath, mode: u32, create_parents: bool) -> Result<()> {
        let request = Mkdirs {
            path: dir.path().to_owned(),
            masked: Permission { bits: mode & !self.settings().umask },
            create_parents,
            // A default ACL takes the place of the umask.
            unmasked: Permission { bits: mode },
        };
        self.namenodes.call(request).await.map_err(|failure| failure.about("make the folder", dir))
    }

    pub(crate) async fn make_private_folder(&self, dir: &FilePath) -> Result<()> {
        self.make_folder(dir, PRIVATE, false).await?;
        // The folder may have existed. Only its owner may do this.
        let request = SetPermission { path: dir.path().to_owned(), permission: Permission { bits: PRIVATE } };
        self.namenodes.call(request).await.map_err(|failure| failure.about("close", dir))
    }

    /// A new folder copies its parent's group and default ACL, but looks its policies up wherever it is at the time.
    pub(crate) async fn make_stand_in(&self, dir: &FilePath) -> Result<()> {
        let parent = dir.join("..");
        let (own, above) = (self.existing(&parent).await?, self.existing(&parent.join("..")).await?);
        // Where nothing is hidden, executors that run as other users keep whatever right to write they had.
        let is_open_to_all = own.permission.bits & 0o055 == 0o055 && !own.has_acl();
        self.make_folder(dir, if is_open_to_all { 0o777 } else { PRIVATE }, false).await?;

        let path = || dir.path().to_owned();
        let inherited = async {
            if own.storage_policy != above.storage_policy {
                let name = self.namenodes.call(GetStoragePolicy { path: path() }).await?.policy.name;
                self.namenodes.call(SetStoragePolicy { path: path(), name }).await?;
            }
            let name = erasure_coding_name(&own);
            if name != erasure_coding_name(&above) {
                self.namenodes.call(SetErasureCoding { path: path(), name }).await?;
            }
            Ok::<_, crate::failure::Failure>(())
        };
        inherited.await.map_err(|failure| failure.about("give the new output the policies of", &parent))
    }

    /// Looks for the roots of encryption zones and for snapshots at and below `output`.
    ///
    /// Only the superuser could ask for them directly.
    pub(crate) async fn check_tree(&self, output: &FilePath) -> Result<()> {
        let mut level = vec![(output.clone(), self.existing(output).await?)];
        while !level.is_empty() {
            level = stream::iter(level)
                .map(|(dir, status)| async move {
                    match self.checked_subfolders(output, &dir, &status).await {
                        Err(error) if error.is_not_found() => Ok(Vec::new()),
                        checked => checked,
                    }
                })
                .buffer_unordered(CONCURRENT_LISTINGS)
                .try_concat()
                .await?;
        }
        Ok(())
    }

    async fn checked_subfolders(
        &self,
        output: &FilePath,
        dir: &FilePath,
        status: &Status,
    ) -> Result<Vec<(FilePath, Status)>> {
        let obstacle = if status.is_encrypted() && self.zone_root(dir).await? == dir.path() {
            "is the root of an encryption zone, and no file can be moved into or out of one; write to a folder inside it"
        } else if status.is_snapshottable() && !self.entries(&dir.join(".snapshot"), false).await?.is_empty() {
            "has snapshots, so HDFS lets nobody move or delete it; write to a folder inside it, or delete them"
        } else {
            return Ok(self.entries(dir, false).await?.into_iter().filter(|(_, entry)| entry.is_dir()).collect());
        };
        Err(Error::invalid(format!("will not overwrite {output}: {} {obstacle}", dir.path())))
    }

    pub(crate) async fn check_quota(&self, dir: &FilePath, replacement: &FilePath) -> Result<()> {
        let limits = self.usage(dir).await?;
        if limits.name_quota < 0 && limits.space_quota < 0 && limits.by_storage.each.iter().all(|it| it.quota < 0) {
            return Ok(());
        }
        let needs = self.usage(replacement).await?;
        let by_storage = limits.by_storage.each.iter().filter_map(|limit| {
            let need = needs.by_storage.each.iter().find(|need| need.storage == limit.storage)?;
            Some((need.space, limit.quota, "bytes of one storage type"))
        });
        let totals =
            [(needs.names, limits.name_quota, "names"), (needs.space, limits.space_quota, "bytes with its replicas")];
        match totals.into_iter().chain(by_storage).find(|(need, quota, _)| (0..*need).contains(quota)) {
            Some((need, quota, unit)) => Err(Error::limit(
                dir,
                format!("the new output takes {need} {unit}, and the folder's quota is {quota}; have the quota raised"),
            )),
            None => Ok(()),
        }
    }

    async fn zone_root(&self, dir: &FilePath) -> Result<String> {
        let answer = self.namenodes.call(GetZone { path: dir.path().to_owned() }).await;
        Ok(answer.map_err(|failure| failure.about("look up the encryption zone of", dir))?.zone.root)
    }

    async fn usage(&self, dir: &FilePath) -> Result<QuotaUsage> {
        let answer = self.namenodes.call(GetQuotaUsage { path: dir.path().to_owned() }).await;
        Ok(answer.map_err(|failure| failure.about("look up the quota of", dir))?.usage)
    }

    async fn existing(&self, path: &FilePath) -> Result<Status> {
        self.file_info(path).await?.ok_or_else(|| Error::not_found(path))
    }
}

fn erasure_coding_name(folder: &Status) -> String {
    let ErasureCoding { name, id, .. } = folder.erasure_coding.clone().unwrap_or_default();
    name.or_else(|| Some((*BUILT_IN_ERASURE_CODING.get(id as usize)?).to_owned())).unwrap_or_default()
}
