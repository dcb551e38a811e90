//! A bucket seen as folders and files, by S3A's rules.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;
use std::time::SystemTime;

use async_trait::async_trait;
use bytes::Bytes;
use futures::stream::{self, StreamExt, TryStreamExt};
use howdah_hadoop::object_store_0_13::key_of;
use howdah_hadoop::{
    ByteStream, Committer, Error, FilePath, FileStatus, FileSystem, FileVersion, FileWriter, Multipart, OutputTarget,
    Result,
};
use object_store::ObjectStore;
use tokio_util::task::AbortOnDropHandle;

use crate::bucket::{Bucket, Depth, Listing, MAX_PARTS, key, prefix_of, same_etag};
use crate::commit::{CONTROL_FOLDER, MultipartCommitter, refuse_in_mid_commit};
use crate::store::BucketStore;
use crate::writer::ObjectWriter;

/// Each request is bounded and read to its end at once, so a slow consumer never times a connection out.
const READ_SIZE: u64 = 4 << 20;
const CONCURRENT_READS: usize = 6;

/// Ends the empty objects with which older Hadoop and EMR mark folders.
const OLD_FOLDER_MARKER: &str = "_$folder$";

#[derive(Debug)]
pub(crate) struct S3FileSystem {
    bucket: Arc<Bucket>,
    committer: MultipartCommitter,
}

impl S3FileSystem {
    pub(crate) fn new(bucket: Bucket) -> Self {
        let bucket = Arc::new(bucket);
        Self { committer: MultipartCommitter::new(bucket.clone()), bucket }
    }

    fn file_status(&self, path: FilePath, length: u64, modified: SystemTime, etag: String) -> FileStatus {
        FileStatus::file(path, length, self.bucket.settings().block_size, modified, etag)
    }

    async fn head(&self, path: &FilePath) -> Result<Option<FileStatus>> {
        if path.parent().is_none() {
            return Ok(None);
        }
        let head = self.bucket.head(path).await?;
        Ok(head.map(|head| self.file_status(path.clone(), head.length, head.modified, head.etag)))
    }

    async fn list_to_depth(&self, dir: &FilePath, depth: Depth) -> Result<Vec<FileStatus>> {
        let Listing { objects, prefixes } = self.bucket.list(dir, depth).await?;
        if objects.is_empty() && prefixes.is_empty() && dir.parent().is_some() {
            return Ok(vec![self.head(dir).await?.ok_or_else(|| Error::not_found(dir))?]);
        }
        let prefix = prefix_of(dir);
        let mut folders = BTreeSet::new();
        for key in objects.iter().map(|object| &object.key).chain(&prefixes) {
            let relative = key.strip_prefix(&prefix).unwrap_or(key);
            if relative.split_terminator('/').any(|part| matches!(part, "" | "." | "..")) {
                return Err(Error::invalid(format!(
                    "{dir} holds the key {key:?}, which no path can name because of its //, . or ..; rename it"
                )));
            }
            folders.extend(relative.match_indices('/').map(|(end, _)| &relative[..end]));
        }
        let mut entries: Vec<_> =
            folders.iter().map(|name| FileStatus::dir(dir.join(name), SystemTime::UNIX_EPOCH)).collect();
        for object in &objects {
            let relative = object.key.strip_prefix(&prefix).unwrap_or(&object.key);
            let is_marker = object.key.ends_with('/')
                || object.key.ends_with(OLD_FOLDER_MARKER)
                || (object.length == 0 && folders.contains(relative));
            if !is_marker {
                entries.push(self.file_status(dir.join(relative), object.length, object.modified, object.etag.clone()));
            }
        }
        entries.sort_by(|a, b| a.path.cmp(&b.path));
        self.refuse_unfinished_outputs(&entries).await?;
        Ok(entries)
    }

    /// A reader of an output in mid-commit would get a mix of two outputs, or part of one.
    async fn refuse_unfinished_outputs(&self, sorted: &[FileStatus]) -> Result<()> {
        for control in sorted.iter().filter(|entry| entry.is_dir && entry.path.name() == CONTROL_FOLDER) {
            let Some(output) = control.path.parent() else { continue };
            let success = output.join(OutputTarget::SUCCESS);
            if sorted.binary_search_by(|entry| entry.path.cmp(&success)).is_err() {
                refuse_in_mid_commit(&self.bucket, output).await?;
            }
        }
        Ok(())
    }
}

/// Compares ETags itself, since servers disagree on how `If-Match` is written and some ignore it.
async fn read_range(bucket: Arc<Bucket>, file: FileVersion, range: Range<u64>) -> Result<Bytes> {
    let changed = |how: &str| Err(Error::changed(&file.path, how));
    let (head, data) = match bucket.get_range(&file.path, range).await {
        Err(error) if error.is_not_found() => return changed("it was deleted"),
        outcome => outcome?,
    };
    if !file.version.is_empty() && !head.etag.is_empty() && !same_etag(&file.version, &head.etag) {
        return changed("it was rewritten");
    }
    if head.length != file.length {
        return changed(&format!("its length went from {} to {} bytes", file.length, head.length));
    }
    Ok(data)
}

#[async_trait]
impl FileSystem for S3FileSystem {
    async fn status(&self, path: &FilePath) -> Result<Option<FileStatus>> {
        // An empty object may be a folder marker. A refused HEAD has no body, so let the listing say why.
        let head = self.head(path).await;
        match &head {
            Ok(Some(file)) if file.length > 0 => return head,
            Err(error) if error.is_retryable() => return head,
            _ => {}
        }
        let below = match self.bucket.list(path, Depth::Glance).await {
            Err(Error::Denied { .. }) if matches!(head, Ok(Some(_))) => return head,
            listing => listing?,
        };
        if below.objects.is_empty() && below.prefixes.is_empty() && path.parent().is_some() {
            return head;
        }
        Ok(Some(FileStatus::dir(path.clone(), SystemTime::UNIX_EPOCH)))
    }

    async fn list(&self, dir: &FilePath) -> Result<Vec<FileStatus>> {
        self.list_to_depth(dir, Depth::Children).await
    }

    async fn list_recursive(&self, dir: &FilePath) -> Result<Vec<FileStatus>> {
        self.list_to_depth(dir, Depth::Everything).await
    }

    async fn read(&self, file: &FileVersion, range: Range<u64>) -> Result<ByteStream> {
        let (bucket, file) = (self.bucket.clone(), file.clone());
        let end = range.end.min(file.length);
        let path = file.path.clone();
        let pieces = stream::iter((range.start..end).step_by(READ_SIZE as usize))
            .map(move |start| {
                let piece = read_range(bucket.clone(), file.clone(), start..end.min(start + READ_SIZE));
                AbortOnDropHandle::new(tokio::spawn(piece))
            })
            .buffered(CONCURRENT_READS)
            .map(move |piece| piece.map_err(|error| Error::other(format!("the read of {path} stopped: {error}")))?)
            .boxed();
        // Ending at the first error keeps a careless caller from reading on past a gap.
        Ok(stream::try_unfold(pieces, |mut pieces| async { Ok(pieces.try_next().await?.map(|piece| (piece, pieces))) })
            .boxed())
    }

    async fn create(&self, path: &FilePath, overwrite: bool) -> Result<Box<dyn FileWriter>> {
        key_of(path)?;
        Ok(Box::new(ObjectWriter::new(self.bucket.clone(), path.clone(), overwrite)))
    }

    async fn create_dir(&self, dir: &FilePath) -> Result<()> {
        if dir.parent().is_some() { self.bucket.put_folder_marker(dir).await } else { Ok(()) }
    }

    async fn delete(&self, path: &FilePath) -> Result<()> {
        if path.parent().is_none() {
            return Err(Error::invalid(format!("will not delete {path}, the root of its bucket")));
        }
        self.bucket.delete(vec![key(path)]).await?;
        let below = self.bucket.list(path, Depth::Everything).await?;
        self.bucket.delete(below.objects.into_iter().map(|object| object.key).collect()).await
    }

    async fn resolve(&self, path: &FilePath) -> Result<FilePath> {
        Ok(FilePath::new("s3a", path.authority(), path.path()))
    }

    fn committer(&self) -> Option<&dyn Committer> {
        Some(&self.committer)
    }

    fn multipart(&self) -> Option<&dyn Multipart> {
        Some(self)
    }

    fn object_store_0_13(self: Arc<Self>, _root: &FilePath) -> Arc<dyn ObjectStore> {
        Arc::new(BucketStore { bucket: self.bucket.clone(), files: self })
    }
}

#[async_trait]
impl Multipart for S3FileSystem {
    fn part_size(&self, length: u64) -> u64 {
        self.bucket.settings().part_size.max(length.div_ceil(MAX_PARTS as u64))
    }

    async fn begin(&self, path: &FilePath) -> Result<String> {
        self.bucket.begin_upload(path, None).await
    }

    async fn put_part(&self, path: &FilePath, upload: &str, index: usize, data: Vec<Bytes>) -> Result<String> {
        self.bucket.put_part(path, upload, index, data.into_iter().collect()).await
    }

    async fn complete(&self, path: &FilePath, upload: &str, receipts: Vec<String>) -> Result<()> {
        self.bucket.complete_upload(path, upload, &receipts, None).await
    }

    async fn abort(&self, path: &FilePath, upload: &str) -> Result<()> {
        self.bucket.abort_upload(path, upload).await
    }

    async fn open_uploads(&self, path: &FilePath) -> Result<Vec<String>> {
        self.bucket.open_uploads(path).await
    }
}
