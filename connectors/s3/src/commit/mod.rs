//! Commit by deferred multipart upload: tasks upload to the final keys, and only the driver completes.
//!
//! ```text
//! OUTPUT/_howdah/claim.json      which job may write the output, and whether its commit is decided
//! OUTPUT/_howdah/JOB/ID          one record per open upload, written before its first byte
//! OUTPUT/_howdah/JOB/plan.json   the uploads to complete and the old files to delete
//! OUTPUT/_howdah/merge-JOB/      the same for a job that merges, with `open` while it admits tasks
//! ```
//!
//! The records let the driver abort the uploads of a task that was killed, and no other job's. The old output is
//! untouched until the claim names the plan, and from then on anyone can finish the new one.

mod claim;
mod job;
mod merge;
mod output;
mod plan;
mod recovery;
mod stored;

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use howdah_hadoop::{
    Committer, Error, FilePath, JobCommit, OutputTarget, PendingFile, PendingWriter, Recovery, Result,
};
use uuid::Uuid;

use self::claim::Claim;
use self::job::MultipartJob;
use self::merge::MergeJob;
pub(crate) use self::output::CONTROL_FOLDER;
use self::output::{Output, staging_name};
pub(crate) use self::recovery::refuse_in_mid_commit;
use self::stored::{Stored, Ticket, UploadRecord};
use crate::bucket::{Bucket, NewObject, key};
use crate::upload::{PartBuffer, Upload};

#[derive(Debug)]
pub(crate) struct MultipartCommitter {
    bucket: Arc<Bucket>,
}

impl MultipartCommitter {
    pub(crate) fn new(bucket: Arc<Bucket>) -> Self {
        Self { bucket }
    }

    fn output(&self, target: &OutputTarget) -> Output {
        Output { bucket: self.bucket.clone(), path: target.output().clone() }
    }
}

#[async_trait]
impl Committer for MultipartCommitter {
    async fn begin(&self, target: &OutputTarget, overwrite: bool) -> Result<Box<dyn JobCommit>> {
        Ok(Box::new(MultipartJob::begin(self.output(target), target.clone(), overwrite).await?))
    }

    async fn begin_merge(&self, target: &OutputTarget) -> Result<Box<dyn JobCommit>> {
        Ok(Box::new(MergeJob::begin(self.output(target), target.clone()).await?))
    }

    async fn settle(&self, folder: &FilePath) -> Result<()> {
        recovery::settle(&Output { bucket: self.bucket.clone(), path: folder.clone() }).await
    }

    async fn create(&self, target: &OutputTarget, name: &str) -> Result<Box<dyn PendingWriter>> {
        if name.split('/').next() == Some(CONTROL_FOLDER) {
            return Err(Error::invalid(format!(
                "the name {CONTROL_FOLDER} is reserved inside the output {}",
                target.output()
            )));
        }
        // On a task of its own, so that cancelling the attempt cannot leave an upload with no record.
        let starting = tokio::spawn(AttemptWriter::start(self.output(target), target.clone(), name.to_owned()));
        let writer =
            starting.await.map_err(|error| Error::other(format!("the upload of {name} stopped: {error}")))??;
        Ok(Box::new(writer))
    }

    async fn sweep(&self, path: &FilePath, older_than: Duration) -> Result<Vec<(FilePath, Recovery)>> {
        recovery::sweep(&self.bucket, path, older_than).await
    }
}

struct AttemptWriter {
    target: OutputTarget,
    name: String,
    record: String,
    upload: Upload,
    length: u64,
}

impl AttemptWriter {
    async fn start(output: Output, target: OutputTarget, name: String) -> Result<Self> {
        let (bucket, id) = (&output.bucket, Uuid::new_v4().simple().to_string());
        let upload = Upload::begin(bucket.clone(), output.path.join(&name), Some(&id), PartBuffer::default()).await?;
        let job = staging_name(&target);
        let record = output.staging_of(&job).join(&id);
        let content = UploadRecord { name: name.clone(), upload: upload.id().to_owned() }.encode()?;

        // The driver shuts tasks out before it lists the records. So either it sees this record, or we see that.
        let admitted = async {
            bucket.put(&record, content.into(), NewObject { is_bookkeeping: true, ..NewObject::default() }).await?;
            let is_open = match target.merges() {
                true => bucket.head(&output.admission_of(&job)).await?.is_some(),
                false => Claim::new(&output, &job).is_open_to_tasks().await?,
            };
            match is_open {
                true => Ok(()),
                false => Err(Error::output_lost(target.output())),
            }
        };
        if let Err(error) = admitted.await {
            // If this fails too, the record stays for the next commit to clear away.
            if upload.abort().await.is_ok() {
                let _ = bucket.delete(vec![key(&record)]).await;
            }
            return Err(error);
        }
        Ok(Self { record: id, target, name, upload, length: 0 })
    }
}

#[async_trait]
impl PendingWriter for AttemptWriter {
    async fn write(&mut self, data: Bytes) -> Result<()> {
        self.length += data.len() as u64;
        self.upload.write(data).await
    }

    async fn finish(self: Box<Self>) -> Result<PendingFile> {
        let Self { target, name, record, mut upload, length } = *self;
        let receipts = upload.flush().await?;
        let ticket = Ticket { record, upload: upload.id().to_owned(), receipts }.encode()?;
        upload.keep();
        Ok(PendingFile::new(&target, &name, length, ticket))
    }
}
