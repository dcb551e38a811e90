//! One user's folder on HDFS, from which nodes fetch programs. Each file is sent once, and named by its digest.

use std::fs::File;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use futures::TryStreamExt;
use futures::future::try_join_all;
use howdah_hadoop::security::User;
use howdah_hadoop::{Error, FilePath, FileStatus, FileSystem, FileSystems, Result};
use howdah_protocol::artifacts::{Upload, read_in_parts};
use howdah_protocol::proto::{Artifact, LocalFile};

use super::messages::{LocalResource, Url};

const KEY: &str = "howdah.yarn.stagingDir";
/// The number is the version of what is kept inside. The user's name follows.
const FOLDER: &str = ".howdah-yarn-1-";
/// What is older goes when something new comes. An application that still needs it sends it again.
const KEPT: Duration = Duration::from_secs(30 * 24 * 3600);

#[derive(Clone)]
pub(super) struct Staging {
    pub(super) file_system: Arc<dyn FileSystem>,
    pub(super) folder: FilePath,
    /// The user, as the file system names it.
    owner: Option<String>,
    /// Whether others could put another folder in its place.
    pub(super) is_exposed: bool,
}

impl Staging {
    /// Makes the folder, or closes it to everyone else.
    pub(super) async fn open(file_systems: &FileSystems, user: &str) -> Result<Self> {
        let conf = file_systems.configuration();
        let home = conf.get_text("dfs.user.home.dir.prefix").unwrap_or_else(|| "/user".into());
        let no_default = || Error::setting(KEY, "it is not set, and neither is fs.defaultFS");
        let default = || FilePath::parse(&conf.get_text("fs.defaultFS").ok_or_else(no_default)?, conf);
        let parent = match conf.get_text(KEY) {
            Some(path) if path.starts_with('/') => default()?.with_path(&path),
            Some(url) => FilePath::parse(&url, conf)?,
            None => default()?.with_path(&format!("{home}/{user}")),
        };
        let folder = parent.join(&format!("{FOLDER}{user}"));
        let open = async {
            let file_system = file_systems.get(&folder).await?;
            file_system.create_private_dir(&folder).await?;
            let path: Vec<_> = std::iter::successors(Some(folder.clone()), FilePath::parent).collect();
            let path = try_join_all(path.iter().map(|dir| file_system.status(dir))).await?;
            let is_open = |dir: &FileStatus| dir.permission.is_none_or(|mode| mode & 0o022 != 0 && mode & 0o1000 == 0);
            let (owner, is_exposed) =
                (path[0].as_ref().and_then(|it| it.owner.clone()), path.iter().flatten().any(is_open));
            let staging = Self { file_system, folder: folder.clone(), owner, is_exposed };
            if staging.owner.as_ref().is_some_and(|owner| owner != user) {
                staging.check_owner().await?;
            }
            Ok(staging)
        };
        open.await.map_err(|error: Error| {
            Error::invalid(format!("cannot stage the program in {folder}: {error}; set {KEY} to a folder of your own"))
        })
    }

    /// A superuser can close anyone's folder, and the NameNode may know a principal by another name. A new file tells.
    async fn check_owner(&self) -> Result<()> {
        let probe = self.folder.join(&format!("probe-{}", uuid::Uuid::new_v4().simple()));
        self.file_system.write_all(&probe, Default::default(), false).await?;
        let owner = self.file_system.status(&probe).await?.and_then(|found| found.owner);
        self.file_system.delete(&probe).await?;
        match owner == self.owner {
            true => Ok(()),
            false => Err(Error::invalid(format!("it belongs to {}", self.owner.as_deref().unwrap_or_default()))),
        }
    }

    /// Sends the file, unless this user has sent it before.
    pub(super) async fn stage(&self, LocalFile { artifact, path }: &LocalFile) -> Result<LocalResource> {
        let artifact = artifact.clone().unwrap_or_default();
        let target = self.folder.join(&artifact.sha256);
        let is_ours =
            |found: &FileStatus| !found.is_dir && found.owner == self.owner && found.length == artifact.length;
        let mut found = self.file_system.status(&target).await?;
        if !found.as_ref().is_some_and(is_ours) {
            if found.is_some() {
                self.file_system.delete(&target).await?;
            }
            self.remove_old_files().await?;
            self.send(&artifact, Path::new(path), &target).await?;
            found = self.file_system.status(&target).await?;
        }
        let found = found.filter(is_ours).ok_or_else(|| Error::changed(&target, "someone else replaced it"))?;
        let modified = found.modified.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
        let (url, modified_millis) = (url(&target), modified.as_millis() as u64);
        Ok(LocalResource { url, length: found.length, modified_millis, ..LocalResource::default() })
    }

    async fn send(&self, artifact: &Artifact, path: &Path, target: &FilePath) -> Result<()> {
        tracing::info!("staging {} ({} bytes) as {target}", artifact.name, artifact.length);
        let unreadable = |error| Error::io("read", path.display(), error);
        let mut parts = read_in_parts(File::open(path).map_err(unreadable)?.into(), artifact.length);
        let mut writer = self.file_system.create(target, false).await?;
        while let Some(part) = parts.try_next().await.map_err(unreadable)? {
            writer.write(part).await?;
        }
        // Later applications will trust its name.
        if Upload::open(&artifact.name, path, None).await.map_err(Error::invalid)?.artifact != *artifact {
            writer.abort().await?;
            return Err(Error::changed(path.display(), "it has another digest now"));
        }
        // Another application may have sent it meanwhile.
        writer.finish().await.or_else(|error| if error.is_already_exists() { Ok(()) } else { Err(error) })
    }

    async fn remove_old_files(&self) -> Result<()> {
        let mut entries = self.file_system.list(&self.folder).await?;
        entries.retain(|entry| entry.modified.elapsed().is_ok_and(|age| age > KEPT));
        try_join_all(entries.iter().map(|entry| self.file_system.delete(&entry.path))).await.map(drop)
    }
}

/// The short name of whom this process acts as.
pub(super) async fn short_name(user: &User) -> String {
    if !user.uses_kerberos() || user.proxied().is_some() {
        return user.name();
    }
    // A process that has only tokens has no principal.
    let principal = user.principal().await.unwrap_or_else(|_| user.name());
    principal.split(['/', '@']).next().unwrap_or_default().to_owned()
}

fn url(path: &FilePath) -> Url {
    let with_port = path.authority().rsplit_once(':').and_then(|(host, port)| Some((host, port.parse().ok()?)));
    let (host, port) = with_port.unwrap_or((path.authority(), -1));
    let host = Some(host.to_owned()).filter(|host| !host.is_empty());
    Url { scheme: path.scheme().into(), host, port, path: path.path().into() }
}
