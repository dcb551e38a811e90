//! Map outputs in storage that all executors share, one object per map attempt.

use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt, future};
use object_store::path::Path;
use object_store::{MultipartUpload, ObjectMeta, ObjectStore, ObjectStoreExt, PutPayload, PutPayloadMut};
use tokio::runtime::Handle;
use tokio::sync::Semaphore;
use tokio::task::JoinSet;

use super::layout::{self, Application};
use super::usage::Usage;
use crate::compression::Link;
use crate::runs::Contents;
use crate::{Error, FileId, FileRange, Result, blocking};

/// An output of at most one part is stored with one request.
const PART_BYTES: u64 = 8 << 20;
/// S3 allows 10,000.
const MOST_PARTS: u64 = 9_000;
const PARTS_IN_FLIGHT: usize = 3;
/// Smaller chunks are joined before they are sent, since a store pays for each.
const SMALLEST_CHUNK: usize = 16 << 10;
const RANGES_IN_FLIGHT: usize = 32;
/// For the whole store. A request keeps its turn while it backs off, so a throttled store is sent less.
const REQUESTS_IN_FLIGHT: usize = 128;

const RETRIES: u32 = 5;
const FIRST_BACKOFF: Duration = Duration::from_millis(50);
/// A request that took this long to fail was retried by the store's own client already.
const RETRY_WINDOW: Duration = Duration::from_secs(5);

#[derive(Clone, Debug)]
pub(super) struct Shared {
    store: Arc<dyn ObjectStore>,
    root: Path,
    turns: Arc<Semaphore>,
    pub(super) link: Arc<Link>,
}

impl Shared {
    pub(super) fn new(store: Arc<dyn ObjectStore>, prefix: Path) -> Self {
        let turns = Arc::new(Semaphore::new(REQUESTS_IN_FLIGHT));
        Self { store, root: prefix.join(layout::ROOT), turns, link: Arc::default() }
    }

    fn folder(&self, application: Application<'_>) -> Path {
        self.root.clone().join(application.folder())
    }

    fn path(&self, file: &FileId) -> Result<Path> {
        let folder = self.folder(Application::new(&file.application)?).join(file.shuffle.to_string());
        Ok(folder.join(layout::spread_folder(file)).join(layout::file_name(file)))
    }

    fn describe(&self, path: &Path) -> String {
        format!("{path} in {}", self.store)
    }

    fn failure(&self, action: &'static str, path: &Path, cause: object_store::Error) -> Error {
        Error::store(action, self.describe(path), cause)
    }

    /// Makes a request that is safe to repeat, backing off while it fails for a reason that may pass.
    async fn request<T, F>(&self, send: impl Fn() -> F) -> object_store::Result<T>
    where
        F: Future<Output = object_store::Result<T>>,
    {
        let _turn = self.turns.acquire().await;
        let start = Instant::now();
        for retry in 0..RETRIES {
            match send().await {
                Err(object_store::Error::Generic { .. }) if start.elapsed() < RETRY_WINDOW => {}
                outcome => return outcome,
            }
            // Jitter keeps requests that were throttled together from coming back together.
            let jitter = RandomState::new().hash_one(retry) as f64 / u64::MAX as f64;
            tokio::time::sleep((FIRST_BACKOFF * (1 << retry)).mul_f64(0.5 + jitter)).await;
        }
        send().await
    }

    async fn put(&self, path: &Path, payload: PutPayload) -> Result<()> {
        let stored = self.request(|| self.store.put(path, payload.clone())).await;
        stored.map(drop).map_err(|cause| self.failure("write", path, cause))
    }

    pub(super) async fn write(&self, file: &FileId, contents: Contents) -> Result<()> {
        let (bytes, start) = (contents.remaining(), Instant::now());
        self.upload(file, contents).await.inspect(|()| self.link.note_upload(bytes, start.elapsed()))
    }

    async fn upload(&self, file: &FileId, mut contents: Contents) -> Result<()> {
        let path = self.path(file)?;
        if contents.remaining() <= PART_BYTES {
            let whole = blocking(move || next_payload(&mut contents, PART_BYTES)).await?;
            return self.put(&path, whole).await;
        }

        let failure = |cause| self.failure("write", &path, cause);
        let part_bytes = PART_BYTES.max(contents.remaining().div_ceil(MOST_PARTS));
        let mut guard = AbortOnDrop { upload: None, runtime: Handle::current() };
        let upload = guard.upload.insert(self.request(|| self.store.put_multipart(&path)).await.map_err(failure)?);
        let mut parts = JoinSet::<object_store::Result<()>>::new();
        while contents.remaining() > 0 {
            let part;
            (part, contents) = blocking(move || Ok((next_payload(&mut contents, part_bytes)?, contents))).await?;
            if parts.len() == PARTS_IN_FLIGHT
                && let Some(sent) = parts.join_next().await
            {
                sent?.map_err(failure)?;
            }
            parts.spawn(upload.put_part(part));
        }
        while let Some(sent) = parts.join_next().await {
            sent?.map_err(failure)?;
        }
        upload.complete().await.map_err(failure)?;
        guard.upload = None;
        Ok(())
    }

    pub(super) async fn read(&self, ranges: Vec<FileRange>) -> Result<Vec<Bytes>> {
        // Unordered, so that one slow request does not hold back those behind it.
        let reads = ranges.into_iter().enumerate().map(|(index, range)| self.read_range(index, range));
        let reads = stream::iter(reads.collect::<Vec<_>>()).buffer_unordered(RANGES_IN_FLIGHT);
        let mut chunks: Vec<(usize, Bytes)> = reads.try_collect().await?;
        chunks.sort_unstable_by_key(|(index, _)| *index);
        Ok(chunks.into_iter().map(|(_, chunk)| chunk).collect())
    }

    async fn read_range(&self, index: usize, FileRange { file, range }: FileRange) -> Result<(usize, Bytes)> {
        let path = self.path(&file)?;
        let truncated = || Error::truncated(self.describe(&path), range.end);
        let read = self.request(|| async {
            match self.store.get_range(&path, range.clone()).await {
                // Stores have no error of their own for a range that starts past the end.
                Err(cause @ object_store::Error::Generic { .. }) => match self.store.head(&path).await {
                    Ok(object) if object.size < range.end => Ok(Bytes::new()),
                    _ => Err(cause),
                },
                outcome => outcome,
            }
        });
        match read.await {
            Ok(bytes) if bytes.len() as u64 == range.end - range.start => Ok((index, bytes)),
            Ok(_) => Err(truncated()),
            Err(object_store::Error::NotFound { .. }) => Err(Error::missing(self.describe(&path))),
            Err(cause) => Err(self.failure("read", &path, cause)),
        }
    }

    pub(super) async fn keep_alive(&self, application: Application<'_>) -> Result<()> {
        self.put(&self.folder(application).join(layout::ALIVE), PutPayload::from_static(b"\n")).await
    }

    pub(super) async fn applications(&self) -> Result<Vec<String>> {
        let listing = self.request(|| self.store.list_with_delimiter(Some(&self.root))).await;
        let folders = listing.map_err(|cause| self.failure("list", &self.root, cause))?.common_prefixes;
        Ok(folders.iter().filter_map(|folder| folder.filename().map(String::from)).collect())
    }

    pub(super) async fn usage(&self, application: Application<'_>) -> Result<Usage> {
        let folder = self.folder(application);
        let add = |mut usage: Usage, object: ObjectMeta| {
            usage.add(object.size, object.last_modified.into());
            future::ok(usage)
        };
        let usage = self.request(|| self.our_objects(&folder).try_fold(Usage::default(), add)).await;
        usage.map_err(|cause| self.failure("list", &folder, cause))
    }

    pub(super) async fn remove(&self, application: Application<'_>, shuffle: Option<u64>) -> Result<()> {
        let folder = shuffle.iter().fold(self.folder(application), |folder, shuffle| folder.join(shuffle.to_string()));
        let removed = self.request(|| async {
            let paths: Vec<Path> = self.our_objects(&folder).map_ok(|object| object.location).try_collect().await?;
            if paths.is_empty() {
                return Ok(());
            }
            let mut deletions = self.store.delete_stream(stream::iter(paths).map(Ok).boxed());
            while let Some(deletion) = deletions.next().await {
                match deletion {
                    Ok(_) | Err(object_store::Error::NotFound { .. }) => {}
                    Err(cause) => return Err(cause),
                }
            }
            // HDFS and mounted file systems have real folders, which go only if they hold no object.
            self.store.delete(&folder).await.ok();
            Ok(())
        });
        removed.await.map_err(|cause| self.failure("remove", &folder, cause))
    }

    fn our_objects(&self, folder: &Path) -> BoxStream<'static, object_store::Result<ObjectMeta>> {
        let is_ours = |object: &ObjectMeta| future::ready(object.location.filename().is_some_and(layout::is_ours));
        self.store.list(Some(folder)).try_filter(is_ours).boxed()
    }
}

fn next_payload(contents: &mut Contents, length: u64) -> Result<PutPayload> {
    let mut payload = PutPayloadMut::new().with_block_size(2 * SMALLEST_CHUNK);
    for chunk in contents.next_part(length)? {
        if chunk.len() < SMALLEST_CHUNK { payload.extend_from_slice(&chunk) } else { payload.push(chunk) }
    }
    Ok(payload.freeze())
}

/// Aborts an upload that fails or is cancelled, since S3 would keep its parts and charge for them.
struct AbortOnDrop {
    upload: Option<Box<dyn MultipartUpload>>,
    runtime: Handle,
}

impl Drop for AbortOnDrop {
    fn drop(&mut self) {
        if let Some(mut upload) = self.upload.take() {
            self.runtime.spawn(async move { upload.abort().await });
        }
    }
}
