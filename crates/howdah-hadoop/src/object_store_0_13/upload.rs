//! A multipart upload over a file that can only be appended to.

use std::collections::VecDeque;
use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use object_store::{MultipartUpload, PutPayload, PutResult, UploadPart};

use super::store::convert;
use crate::{Error, FilePath, FileWriter, Result};

/// Writes parts in the order in which they were put, whatever the order in which their futures are polled.
pub(super) struct OrderedUpload(Arc<Shared>);

struct Shared {
    path: FilePath,
    queue: parking_lot::Mutex<VecDeque<Bytes>>,
    /// `None` once the upload has ended, or a write has failed or been cancelled.
    writer: tokio::sync::Mutex<Option<Box<dyn FileWriter>>>,
}

impl OrderedUpload {
    pub(super) fn new(path: FilePath, writer: Box<dyn FileWriter>) -> Self {
        Self(Arc::new(Shared { path, queue: Default::default(), writer: Some(writer).into() }))
    }
}

impl Shared {
    /// Takes the writer out of `slot` and hands it every queued part.
    async fn drain(&self, slot: &mut Option<Box<dyn FileWriter>>) -> Result<Box<dyn FileWriter>> {
        let mut writer =
            slot.take().ok_or_else(|| Error::other(format!("the upload to {} has ended or failed", self.path)))?;
        let next = || self.queue.lock().pop_front();
        while let Some(chunk) = next() {
            writer.write(chunk).await?;
        }
        Ok(writer)
    }
}

#[async_trait]
impl MultipartUpload for OrderedUpload {
    fn put_part(&mut self, data: PutPayload) -> UploadPart {
        self.0.queue.lock().extend(data);
        let shared = self.0.clone();
        Box::pin(async move {
            let mut slot = shared.writer.lock().await;
            *slot = Some(shared.drain(&mut slot).await.map_err(convert)?);
            Ok(())
        })
    }

    async fn complete(&mut self) -> object_store::Result<PutResult> {
        let writer = self.0.drain(&mut *self.0.writer.lock().await).await.map_err(convert)?;
        writer.finish().await.map_err(convert)?;
        Ok(PutResult { e_tag: None, version: None })
    }

    async fn abort(&mut self) -> object_store::Result<()> {
        match self.0.writer.lock().await.take() {
            Some(writer) => writer.abort().await.map_err(convert),
            None => Ok(()),
        }
    }
}

impl fmt::Debug for OrderedUpload {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("OrderedUpload").field(&self.0.path).finish()
    }
}
