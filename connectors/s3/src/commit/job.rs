//! The driver's side: claims an output, then completes the chosen uploads or aborts them all.

use std::collections::HashSet;
use std::sync::Arc;

use async_trait::async_trait;
use futures::stream::{self, StreamExt, TryStreamExt};
use howdah_hadoop::{Error, FilePath, JobCommit, OutputTarget, PendingFile, Result};
use object_store::{PutMode, PutPayload};

use super::claim::Claim;
use super::{CONTROL_FOLDER, Ticket, UploadRecord, decode, key, records_dir};
use crate::bucket::{Bucket, CONCURRENT_REQUESTS, Depth, prefix_of};

pub(super) struct MultipartJob {
    claim: Claim,
    output: Output,
}

struct Output {
    bucket: Arc<Bucket>,
    target: OutputTarget,
    overwrite: bool,
    /// The keys that a commit has begun to publish, for an abort to take back.
    published: Vec<String>,
}

/// A file that the driver chose.
struct Chosen {
    path: FilePath,
    length: u64,
    ticket: Ticket,
}

impl MultipartJob {
    pub(super) async fn begin(bucket: Arc<Bucket>, target: OutputTarget, overwrite: bool) -> Result<Self> {
        let claim = Claim::new(bucket.clone(), &target);
        let mut job = Self { claim, output: Output { bucket, target, overwrite, published: Vec::new() } };
        job.output.check_free().await?;
        job.output.check_not_a_file().await?;
        job.claim.acquire(overwrite).await?;
        // Another job may have committed between the check and the claim.
        if !overwrite && let Err(error) = job.output.check_free().await {
            job.abort().await?;
            return Err(error);
        }
        Ok(job)
    }
}

#[async_trait]
impl JobCommit for MultipartJob {
    async fn commit(&mut self, files: Vec<PendingFile>) -> Result<()> {
        self.claim.hold_during(self.output.publish(files)).await?;
        if let Err(error) = self.claim.release().await {
            tracing::warn!(
                "{} is complete, but its {CONTROL_FOLDER} folder is left to delete: {error}",
                self.output.path()
            );
        }
        Ok(())
    }

    async fn abort(&mut self) -> Result<()> {
        let output = &self.output;
        let withdrawn = self.claim.hold_during(async {
            // Uploads first: one that completed after its key was deleted would stay visible.
            let discarded = output.discard_own_uploads().await;
            if !output.published.is_empty() {
                output.bucket.delete(vec![key(&output.success())]).await?;
                output.bucket.delete(output.published.clone()).await?;
            }
            Ok(discarded)
        });
        match withdrawn.await {
            Ok(discarded) => self.claim.release().await.and(discarded),
            // The keys are now another job's. Only the uploads are still ours.
            Err(Error::OutputLost { .. }) => output.discard_own_uploads().await,
            Err(error) => Err(error),
        }
    }
}

impl Output {
    fn path(&self) -> &FilePath {
        self.target.output()
    }

    fn success(&self) -> FilePath {
        self.path().join(OutputTarget::SUCCESS)
    }

    fn control_prefix(&self) -> String {
        prefix_of(&self.path().join(CONTROL_FOLDER))
    }

    /// It lists even when overwriting: a listing's refusal names a missing bucket or a wrong key.
    async fn check_free(&self) -> Result<()> {
        let below = self.bucket.list(self.path(), Depth::Glance).await?;
        let has_data =
            !below.objects.is_empty() || below.prefixes.iter().any(|prefix| *prefix != self.control_prefix());
        if has_data && !self.overwrite { Err(Error::output_exists(self.path())) } else { Ok(()) }
    }

    async fn check_not_a_file(&self) -> Result<()> {
        match self.bucket.head(self.path()).await? {
            Some(_) => Err(Error::invalid(format!(
                "the output {} already exists and is a file, which a job never replaces; delete it or choose another path",
                self.path()
            ))),
            None => Ok(()),
        }
    }

    async fn keys_below(&self, dir: &FilePath) -> Result<Vec<String>> {
        Ok(self.bucket.list(dir, Depth::Everything).await?.objects.into_iter().map(|object| object.key).collect())
    }

    async fn publish(&mut self, files: Vec<PendingFile>) -> Result<()> {
        let chosen = files.iter().map(|file| {
            let path = self.path().join(file.name());
            Ok(Chosen { ticket: decode(&path, file.ticket().as_bytes())?, length: file.length(), path })
        });
        let chosen: Vec<Chosen> = chosen.collect::<Result<_>>()?;

        // The other records are those of losing attempts, and of jobs that were killed or displaced.
        let control = self.control_prefix();
        let mut records = self.keys_below(&self.path().join(CONTROL_FOLDER)).await?;
        records.retain(|record| record.strip_prefix(&control).is_some_and(|rest| rest.contains('/')));
        let winners: HashSet<_> =
            chosen.iter().map(|file| key(&records_dir(&self.target).join(&file.ticket.record))).collect();
        let losers = records.iter().filter(|record| !winners.contains(*record)).cloned().collect();
        if let Err(error) = self.abort_uploads(losers).await {
            tracing::warn!("an unused upload under {} stays open until a bucket rule expires it: {error}", self.path());
        }

        self.remove_old_output(&chosen).await?;
        self.published = chosen.iter().map(|file| key(&file.path)).chain([key(&self.success())]).collect();
        let completions: Vec<_> = chosen.iter().map(|file| self.complete(file)).collect();
        run_all(completions).await?;

        if let Err(error) = self.bucket.delete(records).await {
            tracing::warn!("the {CONTROL_FOLDER} folder in {} is left to delete: {error}", self.path());
        }
        self.bucket.put(&self.success(), PutPayload::new(), PutMode::Overwrite).await
    }

    /// Deletes the old files before any new one shows, so that the two are never seen together.
    async fn remove_old_output(&self, chosen: &[Chosen]) -> Result<()> {
        let control = self.control_prefix();
        let mut old = self.keys_below(self.path()).await?;
        old.retain(|key| !key.starts_with(&control));
        if !self.overwrite {
            // A folder marker made in the meantime does no harm.
            return if old.iter().all(|key| key.ends_with('/')) {
                Ok(())
            } else {
                Err(Error::output_exists(self.path()))
            };
        }
        if old.is_empty() {
            return Ok(());
        }
        let checks: Vec<_> =
            chosen.iter().map(|file| self.bucket.check_upload(&file.path, &file.ticket.upload)).collect();
        run_all(checks).await?;
        self.bucket.delete(vec![key(&self.success())]).await?;
        self.bucket.delete(old).await
    }

    async fn complete(&self, file: &Chosen) -> Result<()> {
        let Err(error) =
            self.bucket.complete_upload(&file.path, &file.ticket.upload, file.ticket.receipts.clone()).await
        else {
            return Ok(());
        };
        // If the answer was lost, the retry finds the upload gone. The key was free, so what is there is ours.
        match self.bucket.head(&file.path).await {
            Ok(Some(object)) if object.size == file.length => Ok(()),
            _ => Err(error),
        }
    }

    async fn discard_own_uploads(&self) -> Result<()> {
        let records = self.keys_below(&records_dir(&self.target)).await?;
        self.abort_uploads(records.clone()).await?;
        self.bucket.delete(records).await
    }

    /// Tries every record, and returns the first failure.
    async fn abort_uploads(&self, records: Vec<String>) -> Result<()> {
        let outcomes = stream::iter(records).map(|record| async move {
            let path = self.path().with_path(&record);
            let Some((json, _)) = self.bucket.get(&path).await? else { return Ok(()) };
            let UploadRecord { name, upload } = decode(&path, &json)?;
            self.bucket.abort_upload(&self.path().join(&name), &upload).await
        });
        outcomes.buffer_unordered(CONCURRENT_REQUESTS).collect::<Vec<_>>().await.into_iter().collect()
    }
}

async fn run_all(requests: Vec<impl Future<Output = Result<()>>>) -> Result<()> {
    stream::iter(requests).buffer_unordered(CONCURRENT_REQUESTS).try_collect().await
}
