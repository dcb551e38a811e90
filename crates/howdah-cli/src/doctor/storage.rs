//! The checks of storage, which the driver and each executor make.

use super::checklist::{Outcome, Problem};
use futures::TryStreamExt;
use howdah::hadoop::input::plan_splits;
use howdah::hadoop::text::TextFormat;
use howdah::hadoop::{BlockHost, Error, FilePath, FileStatus, FileSystems, Result};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeSet, VecDeque};
use std::fmt;
use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

/// How many folders are listed in search of a file to read, and of DataNodes.
const MOST_LISTINGS: usize = 32;
const SAMPLE_BYTES: u64 = 4096;

#[derive(Clone, Serialize, Deserialize)]
pub(super) enum Check {
    NameNode(FilePath),
    Read(FilePath),
    Write(FilePath),
}

impl fmt::Display for Check {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NameNode(root) => write!(f, "NameNode of {root}"),
            Self::Read(path) => write!(f, "read {path}"),
            Self::Write(folder) => write!(f, "write {folder}"),
        }
    }
}

impl Check {
    pub(super) async fn run(&self, file_systems: &FileSystems, limit: Duration) -> Outcome {
        let check = async {
            match self {
                Self::NameNode(root) => status(file_systems, root).await.map(|_| "it answers".into()),
                Self::Read(path) => read(file_systems, path).await,
                Self::Write(folder) => write(file_systems, folder).await,
            }
        };
        self.within(limit, check).await
    }

    async fn within<T>(&self, limit: Duration, work: impl Future<Output = Result<T>>) -> Result<T, Problem> {
        match tokio::time::timeout(limit, work).await {
            Ok(done) => done.map_err(|error| Problem::new(&error, self.fix(&error))),
            Err(_) => {
                let fix = format!("{}; if it is only slow, raise --timeout", self.how_to_reach());
                Err(Problem::new(format_args!("no answer in {limit:?}"), fix))
            }
        }
    }

    fn path(&self) -> &FilePath {
        let (Self::NameNode(path) | Self::Read(path) | Self::Write(path)) = self;
        path
    }

    fn fix(&self, error: &Error) -> &'static str {
        match (error, self.path().scheme()) {
            (Error::Denied { .. }, "hdfs" | "viewfs") => {
                "act as a user who has access (kinit, or HADOOP_USER_NAME), or grant it with `hdfs dfs -setfacl`"
            }
            (Error::Denied { .. }, "s3a" | "s3") => {
                "give keys that have this access, in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY or in core-site.xml"
            }
            (Error::Denied { .. }, _) => "run as a user who has access, or change the permissions",
            (Error::NotFound { .. }, "file") => "correct the path; a local one must exist on every machine",
            (Error::NotFound { .. }, _) => "correct the path, or name a folder that jobs will make with --write",
            (Error::Setting { .. }, _) => "change that setting in the site files, or with -D",
            (Error::Invalid { .. }, _) => "correct the path, or the settings of its store",
            _ => self.how_to_reach(),
        }
    }

    fn how_to_reach(&self) -> &'static str {
        match self.path().scheme() {
            "hdfs" | "viewfs" => {
                "make the NameNode and the DataNodes reachable from this machine, by the names in the site files"
            }
            "s3a" | "s3" => "make the endpoint reachable from this machine, or correct fs.s3a.endpoint",
            _ => "make sure that the disk is mounted, writable and not full",
        }
    }
}

/// What the driver learns by listing.
#[derive(Default)]
pub(super) struct Survey {
    /// Those that hold the files that were listed.
    pub(super) datanodes: BTreeSet<BlockHost>,
}

impl Survey {
    /// Runs `check`, and narrows it to one file: in a job too, only the driver lists.
    pub(super) async fn examine(
        &mut self,
        check: &Check,
        file_systems: &FileSystems,
        limit: Duration,
    ) -> (Check, Outcome) {
        let narrowed = match check {
            Check::Read(path) => match check.within(limit, self.find_file(file_systems, path)).await {
                Ok(file) => Check::Read(file.unwrap_or_else(|| path.clone())),
                Err(problem) => return (check.clone(), Err(problem)),
            },
            _ => check.clone(),
        };
        let outcome = narrowed.run(file_systems, limit).await;
        if let (Check::NameNode(root), Ok(_)) = (check, &outcome) {
            // Only to learn of DataNodes. A user need not be allowed to list the root.
            let _ = check.within(limit, self.find_file(file_systems, root)).await;
        }
        (narrowed, outcome)
    }

    /// A file with content at or below `path`, or among its matches.
    async fn find_file(&mut self, file_systems: &FileSystems, path: &FilePath) -> Result<Option<FilePath>> {
        let file_system = file_systems.get(path).await?;
        if file_system.status(path).await?.is_none() && path.path().contains(['*', '?', '[', '{']) {
            let splits = plan_splits(file_systems, &path.to_string(), &TextFormat, 1).await?;
            self.datanodes.extend(splits.iter().flat_map(|split| split.hosts()).cloned());
            return Ok(splits.iter().flat_map(|split| split.parts()).map(|part| part.path().clone()).next());
        }
        let (mut entries, mut folders, mut found) = (file_system.list(path).await?, VecDeque::new(), None);
        for listings in 1.. {
            for entry in entries {
                self.datanodes.extend(entry.blocks.into_iter().flat_map(|block| block.hosts));
                if entry.path != *path && entry.path.name().starts_with(['.', '_']) {
                    continue;
                } else if entry.is_dir {
                    folders.push_back(entry.path);
                } else if entry.length > 0 {
                    found.get_or_insert(entry.path);
                }
            }
            let Some(folder) = folders.pop_front().filter(|_| listings < MOST_LISTINGS) else { break };
            // The folders below may be other people's.
            entries = file_system.list(&folder).await.unwrap_or_default();
        }
        Ok(found)
    }
}

async fn status(file_systems: &FileSystems, path: &FilePath) -> Result<FileStatus> {
    file_systems.get(path).await?.status(path).await?.ok_or_else(|| Error::not_found(path))
}

async fn read(file_systems: &FileSystems, path: &FilePath) -> Result<String> {
    let (file_system, file) = (file_systems.get(path).await?, status(file_systems, path).await?);
    if file.is_dir {
        return file_system.list(path).await.map(|_| "listed, but found no file to read".into());
    }
    let _: Vec<_> = file_system.read(&file.file_version(), 0..SAMPLE_BYTES).await?.try_collect().await?;
    Ok(format!("read the start of {}", path.name()))
}

async fn write(file_systems: &FileSystems, folder: &FilePath) -> Result<String> {
    let (file_system, mut folder) = (file_systems.get(folder).await?, folder.clone());
    // A folder made here would be left behind, and a job would then refuse it as its output. A bucket has no folders,
    // and may grant access by prefix.
    while !matches!(folder.scheme(), "s3a" | "s3")
        && file_system.status(&folder).await?.is_none()
        && let Some(parent) = folder.parent()
    {
        folder = parent;
    }
    let file = folder.join(&format!("_howdah-doctor-{:016x}", RandomState::new().hash_one(0)));
    file_system.write_all(&file, "howdah doctor\n".into(), false).await?;
    file_system.delete(&file).await?;
    Ok(format!("made and removed a file in {folder}"))
}
