//! An output folder, with the bookkeeping that jobs keep in it.

use std::collections::BTreeMap;
use std::sync::Arc;

use howdah_hadoop::{Error, FilePath, OutputTarget, Result};

use super::stored::{Stored, UploadRecord};
use crate::bucket::{Bucket, Depth, key, prefix_of, run_all};

pub(crate) const CONTROL_FOLDER: &str = "_howdah";
const PLAN: &str = "plan.json";
const ADMISSION: &str = "open";
const MERGE_PREFIX: &str = "merge-";

/// The name that a job has in the claim and in the control folder.
pub(super) fn staging_name(target: &OutputTarget) -> String {
    format!("{}{}", if target.merges() { MERGE_PREFIX } else { "" }, target.job())
}

pub(super) fn is_merge(job: &str) -> bool {
    job.starts_with(MERGE_PREFIX)
}

#[derive(Clone)]
pub(super) struct Output {
    pub bucket: Arc<Bucket>,
    pub path: FilePath,
}

/// What one listing of an output found.
pub(super) struct Contents {
    /// The ETag of each object outside the control folder, by its exact key relative to the output.
    pub data: BTreeMap<String, String>,
    /// The keys of the upload records and plans of every job.
    pub staging: Vec<String>,
}

impl Output {
    pub(super) fn success(&self) -> FilePath {
        self.path.join(OutputTarget::SUCCESS)
    }

    pub(super) fn control(&self) -> FilePath {
        self.path.join(CONTROL_FOLDER)
    }

    pub(super) fn staging_of(&self, job: &str) -> FilePath {
        self.control().join(job)
    }

    pub(super) fn plan_of(&self, job: &str) -> FilePath {
        self.staging_of(job).join(PLAN)
    }

    /// The object that is there for as long as the merging `job` admits tasks.
    pub(super) fn admission_of(&self, job: &str) -> FilePath {
        self.staging_of(job).join(ADMISSION)
    }

    pub(super) async fn check_not_a_file(&self) -> Result<()> {
        let Self { bucket, path } = self;
        match bucket.head(path).await? {
            Some(_) => Err(Error::invalid(format!(
                "the output {path} already exists and is a file, which a job never replaces; delete it or choose another path"
            ))),
            None => Ok(()),
        }
    }

    pub(super) async fn contents(&self) -> Result<Contents> {
        let (prefix, control) = (prefix_of(&self.path), prefix_of(&self.control()));
        let mut contents = Contents { data: BTreeMap::new(), staging: Vec::new() };
        for object in self.bucket.list(&self.path, Depth::Everything).await?.objects {
            match object.key.strip_prefix(&control) {
                Some(inside) if inside.contains('/') => contents.staging.push(object.key),
                Some(_) => {}
                None => contents.data.extend(object.key.strip_prefix(&prefix).map(|name| (name.into(), object.etag))),
            }
        }
        Ok(contents)
    }

    /// Deletes the objects with these exact keys, which are relative to the output.
    pub(super) async fn delete(&self, names: &[&str]) -> Result<()> {
        let prefix = prefix_of(&self.path);
        self.bucket.delete(names.iter().map(|name| format!("{prefix}{name}")).collect()).await
    }

    /// Aborts every upload of `job`, and deletes its records.
    pub(super) async fn discard_job(&self, job: &str) -> Result<()> {
        self.discard(self.staged_by(job).await?, Vec::new()).await
    }

    /// The keys in the staging folder of `job`.
    pub(super) async fn staged_by(&self, job: &str) -> Result<Vec<String>> {
        let listing = self.bucket.list(&self.staging_of(job), Depth::Everything).await?;
        Ok(listing.objects.into_iter().map(|object| object.key).collect())
    }

    /// Aborts the uploads that `staging` records, and deletes those keys and the ones in `spent`.
    pub(super) async fn discard(&self, staging: Vec<String>, mut spent: Vec<String>) -> Result<()> {
        let aborted = run_all(staging.iter().map(|key| self.abort_recorded(key)).collect()).await;
        // If one may still be open, the records stay for a sweep.
        if aborted.is_ok() {
            spent.extend(staging);
        }
        self.bucket.delete(spent).await.and(aborted.map(drop))
    }

    async fn abort_recorded(&self, record: &str) -> Result<()> {
        let path = self.path.with_path(record);
        if [PLAN, ADMISSION].contains(&path.name()) || key(&path) != record {
            return Ok(());
        }
        let Some((_, json)) = self.bucket.get(&path).await? else { return Ok(()) };
        let UploadRecord { name, upload } = UploadRecord::decode(&path, &json)?;
        self.abort_upload(&name, &upload).await
    }

    /// Lacking the right to abort is no error: the upload is unseen, and nobody else will complete it.
    pub(super) async fn abort_upload(&self, name: &str, upload: &str) -> Result<()> {
        match self.bucket.abort_upload(&self.path.join(name), upload).await {
            Err(error @ Error::Denied { .. }) => {
                tracing::warn!("an unused upload stays open until a bucket rule expires it: {error}");
                Ok(())
            }
            outcome => outcome,
        }
    }
}
