//! Reads a range of one version of a file, and picks up where it was when a DataNode fails.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use futures::stream::{self, BoxStream, StreamExt, TryStreamExt};
use hdfs_native::file::FileReader;
use howdah_hadoop::{ByteStream, Error, FileVersion, Result};
use parking_lot::Mutex;
use tokio::sync::OnceCell;

use crate::cluster::Cluster;
use crate::encryption::FileKey;
use crate::failure::Failure;
use crate::namenode::messages::Status;
use crate::runtime::guarded;
use crate::status::{CUT_IN_MID_RECORD, change};
use crate::transfer::Replicas;

const MAX_OPEN_FILES: usize = 256;

/// How often a file is opened afresh, with no byte gained, before its read fails.
const MAX_REOPENS: u32 = 3;

/// A read that outlasts this checks the file again at its end, in case it was cut and refilled meanwhile.
const CHECK_LASTS: Duration = Duration::from_secs(1);

type Packets = BoxStream<'static, Result<Bytes, Failure>>;

enum Reader {
    Plain(Arc<Replicas>),
    Native(Box<FileReader>),
}

#[derive(Default)]
struct OpenFile {
    reader: OnceCell<Reader>,
    key: OnceCell<FileKey>,
}

/// Opening a file fetches the locations of all its blocks, so the splits of one file share a reader.
#[derive(Default)]
pub(crate) struct OpenFiles(Mutex<HashMap<FileVersion, (Instant, Arc<OpenFile>)>>);

impl OpenFiles {
    fn entry(&self, file: &FileVersion) -> Arc<OpenFile> {
        let mut files = self.0.lock();
        if files.len() >= MAX_OPEN_FILES && !files.contains_key(file) {
            let oldest = files.values().map(|(used, _)| *used).min();
            files.retain(|_, (used, _)| Some(*used) != oldest);
        }
        let (used, open) = files.entry(file.clone()).or_insert_with(|| (Instant::now(), Arc::default()));
        *used = Instant::now();
        open.clone()
    }

    fn forget(&self, file: &FileVersion) {
        self.0.lock().remove(file);
    }
}

pub(crate) async fn stream(
    cluster: Cluster,
    open_files: Arc<OpenFiles>,
    file: FileVersion,
    range: Range<u64>,
) -> Result<ByteStream> {
    if file.version == CUT_IN_MID_RECORD {
        return Err(Error::invalid(format!(
            "{} is still open for writing, and no DataNode would say how much of its last block there is, so its \
             last record cannot be finished; wait for its writer or leave it out of the input. If the writer has died, \
             close it with: hdfs debug recoverLease -path {}",
            file.path,
            file.path.path()
        )));
    }
    let read = RangeRead { cluster, open_files, file, remaining: range, packets: None, checked: Instant::now() };
    Ok(stream::try_unfold(read, |mut read| async move { Ok(read.next().await?.map(|bytes| (bytes, read))) }).boxed())
}

struct RangeRead {
    cluster: Cluster,
    open_files: Arc<OpenFiles>,
    file: FileVersion,
    remaining: Range<u64>,
    packets: Option<Packets>,
    checked: Instant,
}

impl RangeRead {
    async fn next(&mut self) -> Result<Option<Bytes>> {
        if self.remaining.is_empty() {
            if self.checked.elapsed() > CHECK_LASTS {
                self.check_unchanged().await?;
            }
            return Ok(None);
        }
        let mut reopens = 0;
        loop {
            let failure = match self.next_packet().await {
                Ok(bytes) => return Ok(Some(bytes)),
                Err(failure) => failure,
            };
            // A reader never refreshes its locations or tokens, nor forgives a DataNode.
            self.packets = None;
            self.open_files.forget(&self.file);
            if let Failure::Worded(error) = failure {
                return Err(error);
            }
            // This also finds the active NameNode, or says why there is none.
            self.check_unchanged().await?;
            let error = self.describe(failure);
            if reopens == MAX_REOPENS || !error.is_retryable() {
                return Err(error);
            }
            tracing::debug!("trying again: {error}");
            if reopens > 0 {
                tokio::time::sleep(self.cluster.settings().rpc.pause(reopens - 1)).await;
            }
            reopens += 1;
        }
    }

    async fn next_packet(&mut self) -> Result<Bytes, Failure> {
        let packets = match &mut self.packets {
            Some(packets) => packets,
            None => {
                let packets = self.open().await?;
                self.packets.insert(packets)
            }
        };
        let bytes = packets.try_next().await?;
        let bytes = bytes.ok_or_else(|| Failure::Transfer("the NameNode lists no block there".to_owned()))?;
        self.remaining.start += bytes.len() as u64;
        Ok(bytes)
    }

    async fn open(&mut self) -> Result<Packets, Failure> {
        let entry = self.open_files.entry(&self.file);
        let reader = entry.reader.get_or_try_init(|| Reader::open(&self.cluster, self.file.path.path())).await?;
        // Checking after the file is opened proves that the reader is of the right version.
        let status = self.check_unchanged().await.map_err(Failure::Worded)?;
        if reader.file_length() < self.remaining.end {
            return Err(Failure::Worded(Error::changed(&self.file.path, "it was shorter when it was opened")));
        }
        let (kms, path) = (&self.cluster.kms, &self.file.path);
        let key = match &status.encryption {
            Some(encryption) => {
                let key = entry.key.get_or_try_init(|| kms.file_key(encryption, path));
                Some(key.await.map_err(Failure::Worded)?)
            }
            None => None,
        };
        let packets = reader.read(self.remaining.clone(), self.cluster.settings().transfer_timeout()).await?;
        Ok(match key.map(|key| key.cipher_at(self.remaining.start)) {
            Some(mut cipher) => packets.map_ok(move |packet| cipher.apply(packet)).boxed(),
            None => packets,
        })
    }

    async fn check_unchanged(&mut self) -> Result<Status> {
        let file = &self.file;
        let now = self.cluster.file_info(&file.path).await?;
        let now = now.ok_or_else(|| Error::changed(&file.path, "it was deleted or moved"))?;
        if let Some(reason) = change(file, &now) {
            return Err(Error::changed(&file.path, reason));
        }
        self.checked = Instant::now();
        Ok(now)
    }

    fn describe(&self, failure: Failure) -> Error {
        let path = &self.file.path;
        match failure {
            Failure::Transfer(_) | Failure::TimedOut(_) => Error::other(format!(
                "cannot read the block at byte {} of {path}: {failure}; check it with 'hdfs fsck {}', and that this \
                 machine reaches the DataNodes (see dfs.client.use.datanode.hostname)",
                self.remaining.start,
                path.path()
            )),
            _ => failure.about("read", path),
        }
    }
}

impl Reader {
    async fn open(cluster: &Cluster, path: &str) -> Result<Self, Failure> {
        if let Some(replicas) = cluster.datanodes.locate(path).await? {
            return Ok(Self::Plain(replicas));
        }
        let opening = cluster.native().await?.client.read(path);
        Ok(Self::Native(Box::new(guarded(cluster.settings().rpc.call_timeout, opening).await?)))
    }

    fn file_length(&self) -> u64 {
        match self {
            Self::Plain(replicas) => replicas.file_length(),
            Self::Native(reader) => reader.file_length() as u64,
        }
    }

    async fn read(&self, range: Range<u64>, limit: Duration) -> Result<Packets, Failure> {
        let reader = match self {
            Self::Plain(replicas) => return Ok(replicas.read(range)),
            Self::Native(reader) => reader,
        };
        let (start, length) = (range.start as usize, (range.end - range.start) as usize);
        let packets = guarded(limit, async { Ok(reader.read_range_stream(start, length).filter(is_not_empty)) });
        let packets = stream::try_unfold(packets.await?.boxed(), move |mut packets| async move {
            Ok(guarded(limit, packets.try_next()).await?.map(|bytes| (bytes, packets)))
        });
        Ok(packets.boxed())
    }
}

/// Erasure-coded reads that start on a cell's edge begin with an empty piece.
fn is_not_empty(packet: &hdfs_native::Result<Bytes>) -> std::future::Ready<bool> {
    std::future::ready(!packet.as_ref().is_ok_and(Bytes::is_empty))
}
