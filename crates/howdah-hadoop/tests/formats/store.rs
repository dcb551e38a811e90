//! A file system in memory that records its calls, and shortcuts for reading from it.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, LazyLock};
use std::time::SystemTime;

use async_trait::async_trait;
use bytes::Bytes;
use futures::{StreamExt, stream};
use howdah_hadoop::input::{FileSplit, InputFormat, InputSplit, ReadContext, plan_splits};
use howdah_hadoop::{
    BlockLocation, ByteStream, Configuration, Connector, Error, FilePath, FileStatus, FileSystem, FileSystems,
    FileVersion, Result,
};
use parking_lot::Mutex;
use tokio::runtime::Runtime;

pub(crate) static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());

/// Serves `mem://store/`.
#[derive(Clone, Debug, Default)]
pub(crate) struct Store {
    files: BTreeMap<FilePath, (Bytes, Vec<BlockLocation>)>,
    conf: Configuration,
    chunk_size: Option<usize>,
    /// Reads end at this offset, with this error or with none.
    failure: Option<(u64, Option<Error>)>,
    pub(crate) calls: Arc<Calls>,
}

#[derive(Debug, Default)]
pub(crate) struct Calls {
    pub(crate) metadata: AtomicUsize,
    running: AtomicUsize,
    pub(crate) most_at_once: AtomicUsize,
    pub(crate) reads: Mutex<Vec<Range<u64>>>,
    pub(crate) bytes_served: AtomicUsize,
}

pub(crate) fn path(name: &str) -> FilePath {
    FilePath::new("mem", "store", name)
}

impl Store {
    pub(crate) fn of(name: &str, content: impl AsRef<[u8]>) -> Self {
        Self::default().file(name, content)
    }

    pub(crate) fn file(self, name: &str, content: impl AsRef<[u8]>) -> Self {
        self.located_file(name, content, Vec::new())
    }

    pub(crate) fn located_file(mut self, name: &str, content: impl AsRef<[u8]>, blocks: Vec<BlockLocation>) -> Self {
        self.files.insert(path(name), (Bytes::copy_from_slice(content.as_ref()), blocks));
        self
    }

    pub(crate) fn set(mut self, key: &str, value: &str) -> Self {
        self.conf.set(key, value).unwrap();
        self
    }

    pub(crate) fn in_chunks_of(self, size: usize) -> Self {
        Self { chunk_size: Some(size), ..self }
    }

    pub(crate) fn failing_at(self, offset: u64, error: Option<Error>) -> Self {
        Self { failure: Some((offset, error)), ..self }
    }

    pub(crate) fn file_systems(&self) -> FileSystems {
        let mut fs = FileSystems::new(self.conf.clone());
        fs.register("mem", Arc::new(self.clone()));
        fs
    }

    pub(crate) fn context(&self) -> ReadContext {
        ReadContext::new(self.file_systems(), RUNTIME.handle().clone())
    }

    /// `paths` are written from the root, as `~/a`.
    pub(crate) fn plan<F: InputFormat>(&self, paths: &str, format: F, partitions: usize) -> Result<Vec<InputSplit>> {
        let (fs, paths) = (self.file_systems(), paths.replace("~/", "mem://store/"));
        // Spawned, because a driver must be able to.
        RUNTIME.block_on(RUNTIME.spawn(async move { plan_splits(&fs, &paths, &format, partitions).await })).unwrap()
    }

    /// All files' records, and the warnings.
    pub(crate) fn read_warned<F: InputFormat + Clone>(
        &self,
        format: F,
        partitions: usize,
    ) -> Result<(Vec<F::Record>, Vec<String>)> {
        let (splits, context) = (self.plan("~/", format.clone(), partitions)?, self.context());
        let records = splits.iter().flat_map(|split| split.records(&format, &context)).collect::<Result<_>>()?;
        Ok((records, context.take_warnings()))
    }

    pub(crate) fn read<F: InputFormat + Clone>(&self, format: F, partitions: usize) -> Result<Vec<F::Record>> {
        self.read_warned(format, partitions).map(|(records, _)| records)
    }

    /// The only file, cut at `cuts`.
    pub(crate) fn cut(&self, cuts: &[usize]) -> Vec<FileSplit> {
        let file = self.describe(self.files.keys().next().unwrap()).unwrap().file_version();
        let mut edges: Vec<_> = cuts.iter().map(|&cut| cut as u64).chain([0, file.length]).collect();
        edges.sort();
        edges.windows(2).map(|edge| FileSplit::new(file.clone(), edge[0], edge[1] - edge[0])).collect()
    }

    /// The only file's records, split by split.
    pub(crate) fn read_cut<F: InputFormat>(&self, format: F, cuts: &[usize]) -> Result<Vec<Vec<F::Record>>> {
        let context = self.context();
        self.cut(cuts).iter().map(|split| format.open(split, &context)?.collect()).collect()
    }

    fn describe(&self, path: &FilePath) -> Option<FileStatus> {
        let (found, (content, blocks)) = self.files.range(path..).find(|(file, _)| file.starts_with(path))?;
        if found != path {
            return Some(FileStatus::dir(path.clone(), SystemTime::UNIX_EPOCH));
        }
        let block_size = blocks.first().map_or(32 << 20, |block| block.length);
        let status =
            FileStatus::file(path.clone(), content.len() as u64, block_size, SystemTime::UNIX_EPOCH, "1".into());
        Some(status.with_blocks(blocks.clone()))
    }

    async fn metadata_call(&self) {
        self.calls.metadata.fetch_add(1, SeqCst);
        self.calls.most_at_once.fetch_max(self.calls.running.fetch_add(1, SeqCst) + 1, SeqCst);
        tokio::task::yield_now().await;
        self.calls.running.fetch_sub(1, SeqCst);
    }
}

#[async_trait]
impl Connector for Store {
    async fn connect(&self, _: &FilePath, _: &Configuration) -> Result<Arc<dyn FileSystem>> {
        Ok(Arc::new(self.clone()))
    }
}

#[async_trait]
impl FileSystem for Store {
    async fn status(&self, path: &FilePath) -> Result<Option<FileStatus>> {
        self.metadata_call().await;
        Ok(self.describe(path))
    }

    async fn list(&self, dir: &FilePath) -> Result<Vec<FileStatus>> {
        self.metadata_call().await;
        let mut names: Vec<_> = self.files.keys().filter_map(|file| file.relative_to(dir)?.split('/').next()).collect();
        names.sort();
        names.dedup();
        Ok(names.into_iter().filter_map(|name| self.describe(&dir.join(name))).collect())
    }

    async fn read(&self, file: &FileVersion, range: Range<u64>) -> Result<ByteStream> {
        self.calls.reads.lock().push(range.clone());
        let (end, error) = self.failure.clone().filter(|(at, _)| range.contains(at)).unwrap_or((range.end, None));
        let content = self.files[&file.path].0.slice(range.start as usize..end as usize);
        let (size, calls) = (self.chunk_size.unwrap_or(1 << 20), self.calls.clone());
        let chunks = (0..content.len()).step_by(size).map(move |at| {
            let chunk = content.slice(at..content.len().min(at + size));
            calls.bytes_served.fetch_add(chunk.len(), SeqCst);
            Ok(chunk)
        });
        Ok(stream::iter(chunks.chain(error.map(Err))).boxed())
    }
}
