//! A bucket as an `object_store` store, whose requests follow the same settings and retries as all others.

use std::fmt;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use async_trait::async_trait;
use futures::stream::{self, BoxStream, StreamExt, TryStreamExt};
use howdah_hadoop::object_store_0_13::convert;
use howdah_hadoop::{Error, FilePath, FileStatus, FileSystem};
use object_store::path::Path;
use object_store::{
    Attributes, CopyMode, CopyOptions, GetOptions, GetRange, GetResult, GetResultPayload, ListResult, MultipartUpload,
    ObjectMeta, ObjectStore, ObjectStoreExt, PutMode, PutMultipartOptions, PutOptions, PutPayload, PutResult, Result,
    UploadPart,
};

use crate::bucket::{Bucket, Condition, Depth, Head, NewObject};

/// A range of up to this size takes one request. Anything else is streamed in pieces.
const ONE_READ: u64 = 16 << 20;

const KEYS_PER_DELETION: usize = 10_000;

#[derive(Debug)]
pub(crate) struct BucketStore {
    pub bucket: Arc<Bucket>,
    /// The same bucket as files.
    pub files: Arc<dyn FileSystem>,
}

impl BucketStore {
    fn path(&self, key: &Path) -> FilePath {
        self.bucket.root().join(key.as_ref())
    }
}

fn refuse_if(is_asked_for: bool, what: &str) -> Result<()> {
    match is_asked_for {
        true => Err(object_store::Error::NotSupported { source: format!("Howdah's S3 store has no {what}").into() }),
        false => Ok(()),
    }
}

fn meta_of(key: &Path, head: &Head) -> ObjectMeta {
    let (last_modified, e_tag) = (head.modified.into(), Some(head.etag.clone()));
    ObjectMeta { location: key.clone(), last_modified, size: head.length, e_tag, version: None }
}

async fn list(bucket: Arc<Bucket>, dir: FilePath, depth: Depth) -> Result<ListResult> {
    let listing = bucket.list(&dir, depth).await.map_err(convert)?;
    let objects = listing.objects.into_iter().filter(|object| !object.key.ends_with('/')).map(|object| {
        let (location, last_modified) = (Path::parse(&object.key)?, object.modified.into());
        Ok(ObjectMeta { location, last_modified, size: object.length, e_tag: Some(object.etag), version: None })
    });
    Ok(ListResult {
        objects: objects.collect::<Result<_>>()?,
        common_prefixes: listing.prefixes.iter().map(Path::parse).collect::<Result<_, _>>()?,
    })
}

impl fmt::Display for BucketStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.bucket.root().fmt(f)
    }
}

#[async_trait]
impl ObjectStore for BucketStore {
    async fn put_opts(&self, key: &Path, payload: PutPayload, options: PutOptions) -> Result<PutResult> {
        refuse_if(!options.attributes.is_empty(), "attributes")?;
        let condition = match &options.mode {
            PutMode::Overwrite => Condition::None,
            PutMode::Create => Condition::Absent,
            PutMode::Update(version) => Condition::HasEtag(version.e_tag.as_deref().unwrap_or_default()),
        };
        let path = self.path(key);
        match self.bucket.put(&path, payload, NewObject { condition, ..NewObject::default() }).await {
            Ok(etag) => Ok(PutResult { e_tag: Some(etag), version: None }),
            Err(error) if error.is_already_exists() && options.mode != PutMode::Create => {
                Err(convert(Error::changed(path, "it was rewritten")))
            }
            Err(error) => Err(convert(error)),
        }
    }

    async fn put_multipart_opts(&self, key: &Path, options: PutMultipartOptions) -> Result<Box<dyn MultipartUpload>> {
        refuse_if(!options.attributes.is_empty(), "attributes")?;
        let (bucket, path) = (self.bucket.clone(), self.path(key));
        let id = bucket.begin_upload(&path, None).await.map_err(convert)?;
        Ok(Box::new(PartsUpload { bucket, path, id, receipts: Vec::new() }))
    }

    async fn get_opts(&self, key: &Path, options: GetOptions) -> Result<GetResult> {
        refuse_if(options.version.is_some(), "earlier versions")?;
        let path = self.path(key);
        let (head, data) = match &options.range {
            Some(GetRange::Bounded(range @ Range { start, end })) if start < end && end - start <= ONE_READ => {
                match self.bucket.get_range(&path, range.clone()).await {
                    Ok((head, data)) => (Some(head), Some(data)),
                    // The range starts past the end, which is reported below.
                    Err(Error::Changed { .. }) => (self.bucket.head(&path).await.map_err(convert)?, None),
                    Err(error) => return Err(convert(error)),
                }
            }
            _ => (self.bucket.head(&path).await.map_err(convert)?, None),
        };
        let head = head.ok_or_else(|| convert(Error::not_found(&path)))?;
        let meta = meta_of(key, &head);
        options.check_preconditions(&meta)?;
        let range = options.range.map_or(Ok(0..head.length), |range| range.as_range(head.length));
        let range = range.map_err(|error| convert(Error::invalid(format!("cannot read {path}: {error}"))))?;
        let body = if data.is_some() || options.head {
            stream::iter(data).map(Ok).boxed()
        } else {
            let file = FileStatus::file(path, head.length, head.length, head.modified, head.etag).file_version();
            self.files.read(&file, range.clone()).await.map_err(convert)?.map_err(convert).boxed()
        };
        Ok(GetResult { payload: GetResultPayload::Stream(body), meta, range, attributes: Attributes::new() })
    }

    fn delete_stream(&self, keys: BoxStream<'static, Result<Path>>) -> BoxStream<'static, Result<Path>> {
        let bucket = self.bucket.clone();
        let delete = move |keys: Vec<Result<Path>>| {
            let bucket = bucket.clone();
            async move {
                bucket.delete(keys.iter().flatten().map(Path::to_string).collect()).await.map_err(convert)?;
                Result::<_>::Ok(stream::iter(keys))
            }
        };
        keys.chunks(KEYS_PER_DELETION).then(delete).try_flatten().boxed()
    }

    fn list(&self, prefix: Option<&Path>) -> BoxStream<'static, Result<ObjectMeta>> {
        let listing = list(self.bucket.clone(), self.path(prefix.unwrap_or(&Path::default())), Depth::Everything);
        stream::once(listing).map_ok(|listing| stream::iter(listing.objects).map(Ok)).try_flatten().boxed()
    }

    async fn list_with_delimiter(&self, prefix: Option<&Path>) -> Result<ListResult> {
        list(self.bucket.clone(), self.path(prefix.unwrap_or(&Path::default())), Depth::Children).await
    }

    async fn copy_opts(&self, from: &Path, to: &Path, options: CopyOptions) -> Result<()> {
        let mut chunks = self.get(from).await?.into_stream();
        let mut writer =
            self.files.create(&self.path(to), options.mode == CopyMode::Overwrite).await.map_err(convert)?;
        while let Some(chunk) = chunks.try_next().await? {
            writer.write(chunk).await.map_err(convert)?;
        }
        writer.finish().await.map_err(convert)
    }
}

/// An upload whose parts are the caller's own.
#[derive(Debug)]
struct PartsUpload {
    bucket: Arc<Bucket>,
    path: FilePath,
    id: String,
    receipts: Vec<Arc<OnceLock<String>>>,
}

#[async_trait]
impl MultipartUpload for PartsUpload {
    fn put_part(&mut self, data: PutPayload) -> UploadPart {
        let (bucket, path, id) = (self.bucket.clone(), self.path.clone(), self.id.clone());
        let (index, slot) = (self.receipts.len(), Arc::new(OnceLock::new()));
        self.receipts.push(slot.clone());
        Box::pin(async move {
            let receipt = bucket.put_part(&path, &id, index, data).await.map_err(convert)?;
            slot.get_or_init(|| receipt);
            Ok(())
        })
    }

    async fn complete(&mut self) -> Result<PutResult> {
        let receipts: Option<Vec<_>> = self.receipts.iter().map(|slot| slot.get().cloned()).collect();
        let receipts =
            receipts.ok_or_else(|| convert(Error::other(format!("a part of {} was not sent", self.path))))?;
        self.bucket.complete_upload(&self.path, &self.id, &receipts, None).await.map_err(convert)?;
        Ok(PutResult { e_tag: None, version: None })
    }

    async fn abort(&mut self) -> Result<()> {
        self.bucket.abort_upload(&self.path, &self.id).await.map_err(convert)
    }
}
