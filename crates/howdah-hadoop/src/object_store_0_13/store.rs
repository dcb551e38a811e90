//! An `ObjectStore` over any [`FileSystem`].

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use futures::stream::{self, BoxStream, StreamExt, TryStreamExt};
use object_store::path::Path;
use object_store::{
    Attributes, CopyMode, CopyOptions, GetOptions, GetRange, GetResult, GetResultPayload, ListResult, MultipartUpload,
    ObjectMeta, ObjectStore, PutMode, PutMultipartOptions, PutOptions, PutPayload, PutResult,
};

use super::key_of;
use super::upload::OrderedUpload;
use crate::file_system::UNFINISHED_SUFFIX;
use crate::{Error, FilePath, FileStatus, FileSystem};

type Result<T> = object_store::Result<T>;

const CONCURRENT_DELETES: usize = 16;

/// Ranges closer than this are read as one. It is about what a seek or a new request costs.
const COALESCE_GAP: u64 = 64 << 10;

/// Folders are not objects. Deleting one removes it only if it holds no object.
#[derive(Debug)]
pub(crate) struct FileSystemStore<F: ?Sized> {
    fs: Arc<F>,
    root: FilePath,
}

impl<F: FileSystem + ?Sized> FileSystemStore<F> {
    pub(crate) fn new(fs: Arc<F>, root: FilePath) -> Self {
        Self { fs, root }
    }

    fn path(&self, key: &Path) -> FilePath {
        self.root.join(key.as_ref())
    }

    async fn file(&self, key: &Path) -> Result<FileStatus> {
        let path = self.path(key);
        let status = self.fs.status(&path).await.map_err(convert)?;
        status.filter(|status| !status.is_dir).ok_or_else(|| convert(Error::not_found(path)))
    }

    async fn read(&self, file: &FileStatus, range: Range<u64>) -> Result<BoxStream<'static, Result<Bytes>>> {
        Ok(self.fs.read(&file.file_version(), range).await.map_err(convert)?.map_err(convert).boxed())
    }

    async fn write(&self, key: &Path, overwrite: bool, mut chunks: BoxStream<'_, Result<Bytes>>) -> Result<PutResult> {
        let mut writer = self.fs.create(&self.path(key), overwrite).await.map_err(convert)?;
        while let Some(chunk) = chunks.try_next().await? {
            writer.write(chunk).await.map_err(convert)?;
        }
        writer.finish().await.map_err(convert)?;
        Ok(PutResult { e_tag: None, version: None })
    }
}

/// Turns one of our errors into the `object_store` error of the same kind, which carries it.
pub fn convert(error: Error) -> object_store::Error {
    use object_store::Error as Theirs;
    match &error {
        Error::NotFound { path } => Theirs::NotFound { path: path.clone(), source: error.into() },
        Error::AlreadyExists { path } => Theirs::AlreadyExists { path: path.clone(), source: error.into() },
        Error::Changed { path, .. } => Theirs::Precondition { path: path.clone(), source: error.into() },
        Error::Denied { path, .. } => Theirs::PermissionDenied { path: path.clone(), source: error.into() },
        // Callers look for an `io::Error` to tell a full disk from other failures.
        _ => Theirs::Generic { store: "Howdah", source: Box::new(std::io::Error::from(error)) },
    }
}

fn unsupported(what: &str) -> object_store::Error {
    object_store::Error::NotSupported { source: format!("files have no {what}").into() }
}

fn refuse_attributes(attributes: &Attributes) -> Result<()> {
    if attributes.is_empty() { Ok(()) } else { Err(unsupported("attributes")) }
}

fn meta_of(file: &FileStatus) -> Result<ObjectMeta> {
    Ok(ObjectMeta {
        location: key_of(&file.path).map_err(convert)?,
        last_modified: file.modified.into(),
        size: file.length,
        e_tag: Some(file.version.clone()),
        version: None,
    })
}

fn resolve_range(range: GetRange, file: &FileStatus) -> Result<Range<u64>> {
    range.as_range(file.length).map_err(|error| convert(Error::invalid(format!("cannot read {}: {error}", file.path))))
}

fn is_object(entry: &FileStatus) -> bool {
    !entry.is_dir && !entry.path.name().ends_with(UNFINISHED_SUFFIX)
}

/// The children of `dir` as an object store sees them: none if it is missing or a file.
async fn children<F: FileSystem + ?Sized>(fs: &F, dir: &FilePath) -> Result<Vec<FileStatus>> {
    match fs.list(dir).await {
        Ok(entries) => Ok(entries.into_iter().filter(|entry| entry.path != *dir).collect()),
        Err(error) if error.is_not_found() => Ok(Vec::new()),
        Err(error) => Err(convert(error)),
    }
}

/// Lists a folder at a time, so that a reader who stops early does not pay for the whole tree.
fn walk<F: FileSystem + ?Sized>(fs: Arc<F>, dir: FilePath) -> BoxStream<'static, Result<ObjectMeta>> {
    stream::try_unfold((fs, vec![dir]), |(fs, mut folders)| async move {
        let Some(folder) = folders.pop() else { return Result::Ok(None) };
        let entries = children(&*fs, &folder).await?;
        folders.extend(entries.iter().rev().filter(|entry| entry.is_dir).map(|entry| entry.path.clone()));
        let objects: Vec<_> = entries.iter().filter(|entry| is_object(entry)).map(meta_of).collect();
        Ok(Some((stream::iter(objects), (fs, folders))))
    })
    .try_flatten()
    .boxed()
}

impl<F: ?Sized> fmt::Display for FileSystemStore<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.root.fmt(f)
    }
}

#[async_trait]
impl<F: FileSystem + ?Sized> ObjectStore for FileSystemStore<F> {
    async fn put_opts(&self, key: &Path, payload: PutPayload, options: PutOptions) -> Result<PutResult> {
        refuse_attributes(&options.attributes)?;
        let overwrite = match options.mode {
            PutMode::Overwrite => true,
            PutMode::Create => false,
            PutMode::Update(_) => return Err(unsupported("conditional update")),
        };
        self.write(key, overwrite, stream::iter(payload).map(Ok).boxed()).await
    }

    async fn put_multipart_opts(&self, key: &Path, options: PutMultipartOptions) -> Result<Box<dyn MultipartUpload>> {
        refuse_attributes(&options.attributes)?;
        let path = self.path(key);
        let writer = self.fs.create(&path, true).await.map_err(convert)?;
        Ok(Box::new(OrderedUpload::new(path, writer)))
    }

    async fn get_opts(&self, key: &Path, options: GetOptions) -> Result<GetResult> {
        if options.version.is_some() {
            return Err(unsupported("earlier versions"));
        }
        let file = self.file(key).await?;
        let meta = meta_of(&file)?;
        options.check_preconditions(&meta)?;
        let range = options.range.map_or(Ok(0..file.length), |range| resolve_range(range, &file))?;
        let body = if options.head { stream::empty().boxed() } else { self.read(&file, range.clone()).await? };
        Ok(GetResult { payload: GetResultPayload::Stream(body), meta, range, attributes: Attributes::new() })
    }

    async fn get_ranges(&self, key: &Path, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        let file = &self.file(key).await?;
        let ranges: Vec<_> =
            ranges.iter().map(|range| resolve_range(range.clone().into(), file)).collect::<Result<_>>()?;
        let fetch = |range: Range<u64>| async move {
            let length = range.end - range.start;
            object_store::collect_bytes(self.read(file, range).await?, Some(length)).await
        };
        object_store::coalesce_ranges(&ranges, fetch, COALESCE_GAP).await
    }

    fn delete_stream(&self, keys: BoxStream<'static, Result<Path>>) -> BoxStream<'static, Result<Path>> {
        let (fs, root) = (self.fs.clone(), self.root.clone());
        keys.map_ok(move |key| {
            let (fs, path) = (fs.clone(), root.join(key.as_ref()));
            async move {
                if walk(fs.clone(), path.clone()).try_next().await?.is_none() {
                    fs.delete(&path).await.map_err(convert)?;
                }
                Ok(key)
            }
        })
        .try_buffered(CONCURRENT_DELETES)
        .boxed()
    }

    fn list(&self, prefix: Option<&Path>) -> BoxStream<'static, Result<ObjectMeta>> {
        walk(self.fs.clone(), self.path(prefix.unwrap_or(&Path::default())))
    }

    async fn list_with_delimiter(&self, prefix: Option<&Path>) -> Result<ListResult> {
        let entries = children(&*self.fs, &self.path(prefix.unwrap_or(&Path::default()))).await?;
        let folders = entries.iter().filter(|entry| entry.is_dir);
        Ok(ListResult {
            common_prefixes: folders.map(|folder| key_of(&folder.path).map_err(convert)).collect::<Result<_>>()?,
            objects: entries.iter().filter(|entry| is_object(entry)).map(meta_of).collect::<Result<_>>()?,
        })
    }

    async fn copy_opts(&self, from: &Path, to: &Path, options: CopyOptions) -> Result<()> {
        let file = self.file(from).await?;
        let chunks = self.read(&file, 0..file.length).await?;
        self.write(to, options.mode == CopyMode::Overwrite, chunks).await.map(drop)
    }
}
