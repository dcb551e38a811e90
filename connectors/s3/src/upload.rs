//! Sends a stream of bytes as the parts of a multipart upload, in bounded memory.

use std::collections::VecDeque;
use std::mem;
use std::sync::Arc;

use bytes::Bytes;
use howdah_hadoop::{Error, FilePath, Result};
use object_store::PutPayload;
use tokio::runtime::Handle;
use tokio_util::task::AbortOnDropHandle;

use crate::bucket::Bucket;
use crate::settings::MAX_PART_SIZE;

/// The bytes that one writer keeps in flight, unless a single part is larger.
const IN_FLIGHT: u64 = 32 << 20;

/// Parts double in size every thousand, so small files take little memory and the largest still fit.
fn part_size(first: u64, index: usize) -> u64 {
    (first << (index / 1000)).min(MAX_PART_SIZE)
}

/// Gathers written bytes until they make a part.
#[derive(Default)]
pub(crate) struct PartBuffer {
    pieces: Vec<Bytes>,
    length: u64,
}

impl PartBuffer {
    /// Moves bytes from the front of `data` until it holds `size`, and says whether any are left over.
    pub(crate) fn fill(&mut self, data: &mut Bytes, size: u64) -> bool {
        let piece = data.split_to((size - self.length).min(data.len() as u64) as usize);
        self.length += piece.len() as u64;
        self.pieces.extend(Some(piece).filter(|piece| !piece.is_empty()));
        !data.is_empty()
    }

    pub(crate) fn take(&mut self) -> PutPayload {
        mem::take(self).pieces.into_iter().collect()
    }
}

/// An open upload. Dropping it aborts it, unless it has been kept.
pub(crate) struct Upload {
    bucket: Arc<Bucket>,
    path: FilePath,
    id: String,
    buffer: PartBuffer,
    in_flight: VecDeque<AbortOnDropHandle<Result<String>>>,
    receipts: Vec<String>,
    /// Stays set after a write that failed or was cancelled, so that a file with a gap is never finished.
    is_broken: bool,
    abort_on_drop: Option<Handle>,
}

impl Upload {
    /// Starts an upload whose first bytes are those in `buffer`. The object will have `mark`.
    pub(crate) async fn begin(
        bucket: Arc<Bucket>,
        path: FilePath,
        mark: Option<&str>,
        buffer: PartBuffer,
    ) -> Result<Self> {
        let id = bucket.begin_upload(&path, mark).await?;
        let abort_on_drop = Some(Handle::current());
        Ok(Self {
            bucket,
            path,
            id,
            buffer,
            in_flight: VecDeque::new(),
            receipts: Vec::new(),
            is_broken: false,
            abort_on_drop,
        })
    }

    pub(crate) fn id(&self) -> &str {
        &self.id
    }

    pub(crate) async fn write(&mut self, mut data: Bytes) -> Result<()> {
        self.start_step()?;
        while self.buffer.fill(&mut data, self.next_part_size()) {
            self.send_part().await?;
        }
        self.is_broken = false;
        Ok(())
    }

    /// Sends the last part, which is empty in an empty file, and returns every part's receipt.
    pub(crate) async fn flush(&mut self) -> Result<Vec<String>> {
        self.start_step()?;
        self.send_part().await?;
        self.wait_until_in_flight(0).await?;
        Ok(mem::take(&mut self.receipts))
    }

    /// Leaves the upload open, or complete, when this is dropped.
    pub(crate) fn keep(&mut self) {
        self.abort_on_drop = None;
    }

    pub(crate) async fn abort(mut self) -> Result<()> {
        self.in_flight.clear();
        self.bucket.abort_upload(&self.path, &self.id).await?;
        self.keep();
        Ok(())
    }

    fn start_step(&mut self) -> Result<()> {
        match mem::replace(&mut self.is_broken, true) {
            true => Err(Error::other(format!("an earlier write to {} failed", self.path))),
            false => Ok(()),
        }
    }

    fn next_index(&self) -> usize {
        self.receipts.len() + self.in_flight.len()
    }

    fn next_part_size(&self) -> u64 {
        part_size(self.bucket.settings().part_size, self.next_index())
    }

    async fn send_part(&mut self) -> Result<()> {
        self.wait_until_in_flight((IN_FLIGHT / self.next_part_size()).saturating_sub(1) as usize).await?;
        let (bucket, path, id) = (self.bucket.clone(), self.path.clone(), self.id.clone());
        let (index, data) = (self.next_index(), self.buffer.take());
        let sending = tokio::spawn(async move { bucket.put_part(&path, &id, index, data).await });
        self.in_flight.push_back(AbortOnDropHandle::new(sending));
        Ok(())
    }

    async fn wait_until_in_flight(&mut self, parts: usize) -> Result<()> {
        while self.in_flight.len() > parts
            && let Some(oldest) = self.in_flight.pop_front()
        {
            let stopped = |error| Error::other(format!("the upload of {} stopped: {error}", self.path));
            self.receipts.push(oldest.await.map_err(stopped)??);
        }
        Ok(())
    }
}

impl Drop for Upload {
    fn drop(&mut self) {
        if let Some(runtime) = self.abort_on_drop.take() {
            self.in_flight.clear();
            let (bucket, path, id) = (self.bucket.clone(), self.path.clone(), mem::take(&mut self.id));
            runtime.spawn(async move { bucket.abort_upload(&path, &id).await });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::bucket::MAX_PARTS;

    #[test]
    fn parts_stay_small_for_gigabytes_and_still_reach_five_tebibytes() {
        let sizes: Vec<u64> = (0..MAX_PARTS).map(|index| part_size(8 << 20, index)).collect();
        assert_eq!(sizes[999], 8 << 20);
        assert!(sizes.iter().sum::<u64>() > 5 << 40);
        assert_eq!(part_size(MAX_PART_SIZE, MAX_PARTS), MAX_PART_SIZE);
    }
}
