//! What a task does: it copies, uploads, compares or hashes its pieces, many at a time.

use super::pace::Pace;
use super::stamp::Stamp;
use crate::TaskContext;
use bytes::{Buf, Bytes, BytesMut};
use futures::{StreamExt, TryStreamExt, stream};
use howdah_hadoop::input::FileSplit;
use howdah_hadoop::{ByteStream, Error, FilePath, FileSystem, FileVersion, FileWriter, Result};
use md5::{Digest, Md5};
use serde::{Deserialize, Serialize};
use std::cell::RefCell;
use std::time::{Duration, Instant};
use tokio::sync::Semaphore;

/// Small files cost round trips rather than bytes, so a task overlaps many.
const PIECES_AT_ONCE: usize = 32;
/// The bytes that a task has under way, unless one part is larger.
const BYTES_AT_ONCE: u64 = 64 << 20;
/// The most that a piece which streams is charged against those.
const STREAM_BYTES: u64 = 32 << 20;
/// HDFS reads come in packets of 64 KiB, which are too small to write one by one.
const WRITE_BYTES: usize = 1 << 20;
const RETRY_PAUSES: [Duration; 2] = [Duration::from_millis(100), Duration::from_secs(1)];

/// Some bytes of a file, and what to do with them.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Piece {
    pub(super) bytes: FileSplit,
    pub(super) step: Step,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) enum Step {
    Copy { target: FilePath, replace: bool },
    Upload { target: FilePath, upload: String, index: usize },
    Compare { other: FileVersion },
    Hash,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) enum Outcome {
    Copied(Option<Stamp>),
    Receipt(String),
    Same(bool),
    Md5([u8; 16]),
    Failed(String),
}

/// Does all `pieces`, reading at most `rate` bytes a second. A failure spoils only its own piece, unless a whole
/// store is out of reach: then another executor may do better.
pub(super) async fn work(task: &TaskContext, pieces: &[Piece], rate: Option<f64>) -> Result<Vec<Outcome>> {
    let worker = &Worker { task, pace: rate.map(|rate| RefCell::new(Pace::new(rate, Instant::now()))) };
    let room = &Semaphore::new(BYTES_AT_ONCE as usize);
    let mut outcomes: Vec<_> = stream::iter(pieces.iter().enumerate())
        .map(|(index, piece)| async move {
            let most = if matches!(piece.step, Step::Upload { .. }) { BYTES_AT_ONCE } else { STREAM_BYTES };
            let _room = room.acquire_many(piece.bytes.length().min(most) as u32).await;
            let ended = worker.persist(piece).await;
            if let Ok(Outcome::Copied(_) | Outcome::Receipt(_)) = ended {
                task.0.note(|notes| notes.metrics.output_bytes += piece.bytes.length());
            }
            match ended {
                Err(error @ Error::Unreachable { .. }) => Err(error),
                ended => Ok((index, ended.unwrap_or_else(|error| Outcome::Failed(error.to_string())))),
            }
        })
        .buffer_unordered(PIECES_AT_ONCE)
        .try_collect()
        .await?;
    outcomes.sort_by_key(|(index, _)| *index);
    Ok(outcomes.into_iter().map(|(_, outcome)| outcome).collect())
}

struct Worker<'a> {
    task: &'a TaskContext,
    pace: Option<RefCell<Pace>>,
}

impl Worker<'_> {
    async fn persist(&self, piece: &Piece) -> Result<Outcome> {
        for pause in RETRY_PAUSES {
            match self.attempt(piece).await {
                Err(error @ Error::Unreachable { .. }) => return Err(error),
                // Another copy to the same name may have taken our unfinished file for a dead one's.
                Err(error) if error.is_retryable() || error.is_not_found() => tokio::time::sleep(pause).await,
                ended => return ended,
            }
        }
        self.attempt(piece).await
    }

    async fn attempt(&self, Piece { bytes, step }: &Piece) -> Result<Outcome> {
        match step {
            Step::Copy { target, replace } => {
                let store = self.task.file_systems().get(target).await?;
                self.copy(bytes, &*store, target, *replace).await?;
                Ok(Outcome::Copied(if bytes.length() == 0 { None } else { Stamp::of_written(&*store, target).await }))
            }
            Step::Upload { target, upload, index } => {
                let (mut input, mut data) = (self.open(bytes.file(), bytes).await?, Vec::new());
                while let Some(chunk) = self.next(&mut input).await? {
                    data.push(chunk);
                }
                let store = self.task.file_systems().get(target).await?;
                let parts = store.multipart().ok_or_else(|| Error::invalid(format!("{target} takes no parts")))?;
                parts.put_part(target, upload, *index, data).await.map(Outcome::Receipt)
            }
            Step::Compare { other } => self.compare(bytes, other).await.map(Outcome::Same),
            Step::Hash => {
                let (mut input, mut hash) = (self.open(bytes.file(), bytes).await?, Md5::new());
                while let Some(chunk) = self.next(&mut input).await? {
                    hash.update(&chunk);
                }
                Ok(Outcome::Md5(hash.finalize().into()))
            }
        }
    }

    async fn copy(&self, bytes: &FileSplit, store: &dyn FileSystem, target: &FilePath, replace: bool) -> Result<()> {
        let mut input = self.open(bytes.file(), bytes).await?;
        let mut writer = store.create(target, replace).await?;
        if let Err(error) = self.pour(&mut input, &mut *writer).await {
            // The driver clears away what this cannot.
            let _ = writer.abort().await;
            return Err(error);
        }
        match writer.finish().await {
            // An earlier attempt may have published the file.
            Err(error) if error.is_already_exists() => match store.status(target).await? {
                Some(it) if !it.is_dir && self.compare(bytes, &it.file_version()).await? => Ok(()),
                _ => Err(error),
            },
            finished => finished,
        }
    }

    async fn pour(&self, input: &mut ByteStream, writer: &mut dyn FileWriter) -> Result<()> {
        let mut gathered = BytesMut::new();
        while let Some(chunk) = self.next(input).await? {
            if gathered.is_empty() && chunk.len() >= WRITE_BYTES {
                writer.write(chunk).await?;
                continue;
            }
            gathered.extend_from_slice(&chunk);
            if gathered.len() >= WRITE_BYTES {
                writer.write(std::mem::take(&mut gathered).freeze()).await?;
            }
        }
        if gathered.is_empty() { Ok(()) } else { writer.write(gathered.freeze()).await }
    }

    async fn compare(&self, bytes: &FileSplit, other: &FileVersion) -> Result<bool> {
        if other.length != bytes.file().length {
            return Ok(false);
        }
        let (mut ours, mut theirs) = (self.open(bytes.file(), bytes).await?, self.open(other, bytes).await?);
        let mut ahead = Bytes::new();
        while let Some(mut chunk) = self.next(&mut ours).await? {
            while !chunk.is_empty() {
                if ahead.is_empty() {
                    let Some(more) = theirs.try_next().await? else { return Ok(false) };
                    ahead = more;
                }
                let shared = chunk.len().min(ahead.len());
                if chunk[..shared] != ahead[..shared] {
                    return Ok(false);
                }
                chunk.advance(shared);
                ahead.advance(shared);
            }
        }
        Ok(true)
    }

    async fn open(&self, file: &FileVersion, range: &FileSplit) -> Result<ByteStream> {
        self.task.file_systems().get(&file.path).await?.read(file, range.start()..range.end()).await
    }

    /// The next chunk, once the rate allows it.
    async fn next(&self, input: &mut ByteStream) -> Result<Option<Bytes>> {
        let Some(chunk) = input.try_next().await? else { return Ok(None) };
        self.task.input().count_bytes(chunk.len() as u64);
        if let Some(pace) = &self.pace {
            let turn = pace.borrow_mut().turn(chunk.len(), Instant::now());
            tokio::time::sleep_until(turn.into()).await;
        }
        Ok(Some(chunk))
    }
}
