//! Lets a task's own thread write a pending file while the IO runs behind it.

use std::{fmt, io, mem};

use bytes::Bytes;
use tokio::runtime::Handle;
use tokio::sync::{mpsc, oneshot};

use crate::{Error, FilePath, PendingFile, PendingWriter, Result};

const CHUNK_SIZE: usize = 1 << 20;
const QUEUED_CHUNKS: usize = 2;

/// A buffered [`io::Write`] to a pending file. Dropping it discards the file.
///
/// Its calls block, so it must not be used on an async runtime's worker.
pub struct PartWriter {
    path: FilePath,
    buffer: Vec<u8>,
    /// `None` asks for the file to be finished. A channel that just closes discards it.
    chunks: mpsc::Sender<Option<Bytes>>,
    outcome: Option<oneshot::Receiver<Result<PendingFile>>>,
    failure: Option<Error>,
}

impl PartWriter {
    pub(super) fn start(
        runtime: &Handle,
        path: FilePath,
        create: impl Future<Output = Result<Box<dyn PendingWriter>>> + Send + 'static,
    ) -> Self {
        let (chunks, mut queue) = mpsc::channel(QUEUED_CHUNKS);
        let (report, outcome) = oneshot::channel();
        runtime.spawn(async move {
            let write = async {
                let mut writer = create.await?;
                loop {
                    match queue.recv().await {
                        Some(Some(chunk)) => writer.write(chunk).await?,
                        Some(None) => return writer.finish().await,
                        None => return Err(Error::other("the writer was dropped")),
                    }
                }
            };
            // Nobody listens once the writer is dropped.
            let _ = report.send(write.await);
        });
        Self { path, buffer: Vec::new(), chunks, outcome: Some(outcome), failure: None }
    }

    /// Waits until the store has the whole file, and returns what the driver needs to commit it.
    pub fn finish(mut self) -> Result<PendingFile> {
        self.send_buffer()?;
        // If the upload has stopped, its outcome says why.
        let _ = self.chunks.blocking_send(None);
        self.wait_for_outcome()
    }

    fn send_buffer(&mut self) -> Result<()> {
        let chunk = Bytes::from(mem::take(&mut self.buffer));
        if !chunk.is_empty() && self.chunks.blocking_send(Some(chunk)).is_err() {
            self.wait_for_outcome()?;
        }
        Ok(())
    }

    fn wait_for_outcome(&mut self) -> Result<PendingFile> {
        match self.outcome.take().map(oneshot::Receiver::blocking_recv) {
            Some(Ok(Ok(file))) => return Ok(file),
            Some(Ok(Err(error))) => self.failure = Some(error),
            Some(Err(_)) | None => {}
        }
        Err(self.failure.clone().unwrap_or_else(|| Error::other(format!("the write of {} was stopped", self.path))))
    }

    #[cold]
    fn write_past_buffer(&mut self, data: &[u8]) -> io::Result<usize> {
        if self.buffer.len() == self.buffer.capacity() {
            self.send_buffer()?;
            self.buffer.reserve_exact(CHUNK_SIZE);
        }
        let taken = data.len().min(self.buffer.capacity() - self.buffer.len());
        self.buffer.extend_from_slice(&data[..taken]);
        Ok(taken)
    }
}

impl io::Write for PartWriter {
    #[inline]
    fn write(&mut self, data: &[u8]) -> io::Result<usize> {
        if data.len() > self.buffer.capacity() - self.buffer.len() {
            return self.write_past_buffer(data);
        }
        self.buffer.extend_from_slice(data);
        Ok(data.len())
    }

    /// Does nothing: no reader can see a pending file, so there is nobody to hurry for.
    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl fmt::Debug for PartWriter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PartWriter").field("path", &self.path).finish_non_exhaustive()
    }
}
