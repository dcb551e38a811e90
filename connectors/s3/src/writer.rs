//! Writes one file, whole or not at all.

use std::mem;
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use howdah_hadoop::{Error, FilePath, FileWriter, Result};

use crate::bucket::{Bucket, Condition, NewObject};
use crate::upload::{PartBuffer, Upload};

/// Writes a file of up to one part in a single request, and a larger one as a multipart upload.
pub(crate) struct ObjectWriter {
    bucket: Arc<Bucket>,
    path: FilePath,
    overwrite: bool,
    state: WriterState,
}

enum WriterState {
    Small(PartBuffer),
    Large(Box<Upload>),
    Failed,
}

impl ObjectWriter {
    pub(crate) fn new(bucket: Arc<Bucket>, path: FilePath, overwrite: bool) -> Self {
        Self { bucket, path, overwrite, state: WriterState::Small(PartBuffer::default()) }
    }

    fn failed(&self) -> Error {
        Error::other(format!("an earlier write to {} failed", self.path))
    }

    /// Stands in for a conditional write where there is none, with a short window for a race.
    async fn check_free(&self) -> Result<()> {
        if !self.overwrite && self.bucket.head(&self.path).await?.is_some() {
            return Err(Error::already_exists(&self.path));
        }
        Ok(())
    }
}

#[async_trait]
impl FileWriter for ObjectWriter {
    async fn write(&mut self, mut data: Bytes) -> Result<()> {
        if let WriterState::Small(buffer) = &mut self.state {
            if !buffer.fill(&mut data, self.bucket.settings().part_size) {
                return Ok(());
            }
            let buffer = mem::take(buffer);
            self.state = WriterState::Failed;
            self.state = WriterState::Large(Box::new(
                Upload::begin(self.bucket.clone(), self.path.clone(), None, buffer).await?,
            ));
        }
        match &mut self.state {
            WriterState::Large(upload) => upload.write(data).await,
            _ => Err(self.failed()),
        }
    }

    async fn finish(mut self: Box<Self>) -> Result<()> {
        match mem::replace(&mut self.state, WriterState::Failed) {
            WriterState::Small(mut buffer) => {
                if !self.bucket.settings().conditional_writes {
                    self.check_free().await?;
                }
                let condition = if self.overwrite { Condition::None } else { Condition::Absent };
                self.bucket
                    .put(&self.path, buffer.take(), NewObject { condition, ..NewObject::default() })
                    .await
                    .map(drop)
            }
            WriterState::Large(mut upload) => {
                let receipts = upload.flush().await?;
                self.check_free().await?;
                self.bucket.complete_upload(&self.path, upload.id(), &receipts, None).await?;
                upload.keep();
                Ok(())
            }
            WriterState::Failed => Err(self.failed()),
        }
    }

    async fn abort(self: Box<Self>) -> Result<()> {
        match self.state {
            WriterState::Large(upload) => upload.abort().await,
            _ => Ok(()),
        }
    }
}
