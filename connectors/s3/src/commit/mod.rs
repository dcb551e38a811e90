//! Commit by deferred multipart upload: tasks upload to the final keys, and only the driver completes.
//!
//! ```text
//! OUTPUT/_howdah/claim.json      which job may write the output
//! OUTPUT/_howdah/JOB/ID          one record per open upload, written before its first byte
//! ```
//!
//! The records let the driver abort the uploads of a task that was killed, and no other job's.

mod claim;
mod job;

use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use howdah_hadoop::{Committer, Error, FilePath, JobCommit, OutputTarget, PendingFile, PendingWriter, Result};
use object_store::PutMode;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use self::claim::Claim;
use self::job::MultipartJob;
use crate::bucket::Bucket;
use crate::upload::{PartBuffer, Upload};

const CONTROL_FOLDER: &str = "_howdah";
const MANIFEST_VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    version: u32,
    #[serde(flatten)]
    content: T,
}

/// What is stored about an open upload.
#[derive(Serialize, Deserialize)]
struct UploadRecord {
    /// Relative to the output.
    name: String,
    upload: String,
}

/// What a finished attempt tells the driver.
#[derive(Serialize, Deserialize)]
struct Ticket {
    record: String,
    upload: String,
    receipts: Vec<String>,
}

fn encode(content: &impl Serialize) -> Result<String> {
    serde_json::to_string(&Versioned { version: MANIFEST_VERSION, content }).map_err(Error::invalid)
}

fn decode<T: DeserializeOwned>(path: &FilePath, json: &[u8]) -> Result<T> {
    match serde_json::from_slice(json) {
        Ok(Versioned { version: MANIFEST_VERSION, content }) => Ok(content),
        _ => Err(Error::invalid(format!(
            "{path} is not a version {MANIFEST_VERSION} commit manifest; if no other build of Howdah is writing there, delete it"
        ))),
    }
}

fn key(path: &FilePath) -> String {
    path.path()[1..].to_owned()
}

fn records_dir(target: &OutputTarget) -> FilePath {
    target.output().join(CONTROL_FOLDER).join(target.job())
}

#[derive(Debug)]
pub(crate) struct MultipartCommitter {
    bucket: Arc<Bucket>,
}

impl MultipartCommitter {
    pub(crate) fn new(bucket: Arc<Bucket>) -> Self {
        Self { bucket }
    }
}

#[async_trait]
impl Committer for MultipartCommitter {
    async fn begin(&self, target: &OutputTarget, overwrite: bool) -> Result<Box<dyn JobCommit>> {
        Ok(Box::new(MultipartJob::begin(self.bucket.clone(), target.clone(), overwrite).await?))
    }

    async fn create(&self, target: &OutputTarget, name: &str) -> Result<Box<dyn PendingWriter>> {
        if name.split('/').next() == Some(CONTROL_FOLDER) {
            return Err(Error::invalid(format!(
                "the name {CONTROL_FOLDER} is reserved inside the output {}",
                target.output()
            )));
        }
        // On a task of its own, so that cancelling the attempt cannot leave an upload with no record.
        let starting = tokio::spawn(AttemptWriter::start(self.bucket.clone(), target.clone(), name.to_owned()));
        let writer =
            starting.await.map_err(|error| Error::other(format!("the upload of {name} stopped: {error}")))??;
        Ok(Box::new(writer))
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
    async fn start(bucket: Arc<Bucket>, target: OutputTarget, name: String) -> Result<Self> {
        let upload = Upload::begin(bucket.clone(), target.output().join(&name), PartBuffer::default()).await?;
        let record = records_dir(&target).join(&Uuid::new_v4().simple().to_string());
        let content = encode(&UploadRecord { name: name.clone(), upload: upload.id().to_owned() })?;

        // The driver closes the claim before it lists the records. So either it sees this record, or we see that.
        let admitted = async {
            bucket.put(&record, content.into(), PutMode::Overwrite).await?;
            match Claim::new(bucket.clone(), &target).is_open_to_tasks().await? {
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
        Ok(Self { record: record.name().to_owned(), target, name, upload, length: 0 })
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
        let ticket = encode(&Ticket { record, upload: upload.id().to_owned(), receipts })?;
        upload.keep();
        Ok(PendingFile::new(&target, &name, length, ticket))
    }
}
