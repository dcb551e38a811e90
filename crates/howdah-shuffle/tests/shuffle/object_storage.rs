use std::collections::HashSet;
use std::io::ErrorKind;
use std::sync::Mutex;
use std::{fmt, io};

use async_trait::async_trait;
use futures::FutureExt;
use futures::stream::BoxStream;
use object_store::memory::InMemory;
use object_store::path::Path as Key;
use object_store::{
    CopyOptions, GetOptions, GetResult, ListResult, MultipartUpload, ObjectMeta, ObjectStore, PutMultipartOptions,
    PutOptions, PutPayload, PutResult, UploadPart,
};
use tokio::sync::Notify;

use super::*;

type Answer<T> = object_store::Result<T>;

/// Notes each request, and fails those it is told to.
#[derive(Debug, Default)]
struct Control {
    requests: Mutex<Vec<&'static str>>,
    /// Each fails the next request of its name.
    faults: Mutex<Vec<(&'static str, ErrorKind)>>,
    parts_hang: Mutex<bool>,
    changed: Notify,
}

impl Control {
    fn note(&self, request: &'static str) -> Answer<()> {
        self.requests.lock().unwrap().push(request);
        self.changed.notify_one();
        let mut faults = self.faults.lock().unwrap();
        let Some(fault) = faults.iter().position(|(name, _)| *name == request) else { return Ok(()) };
        Err(object_store::Error::Generic { store: "test", source: Box::new(io::Error::from(faults.remove(fault).1)) })
    }

    fn fail(&self, request: &'static str, times: usize, kind: ErrorKind) {
        self.faults.lock().unwrap().extend(vec![(request, kind); times]);
    }

    fn take_requests(&self) -> Vec<&'static str> {
        std::mem::take(&mut self.requests.lock().unwrap())
    }

    async fn until(&self, request: &str, times: usize) {
        while self.requests.lock().unwrap().iter().filter(|name| **name == request).count() < times {
            self.changed.notified().await;
        }
    }
}

#[derive(Debug)]
struct Watched<T>(T, Arc<Control>);

impl fmt::Display for Watched<InMemory> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the test store")
    }
}

#[async_trait]
impl ObjectStore for Watched<InMemory> {
    async fn put_opts(&self, key: &Key, payload: PutPayload, options: PutOptions) -> Answer<PutResult> {
        self.1.note("put")?;
        self.0.put_opts(key, payload, options).await
    }

    async fn put_multipart_opts(&self, key: &Key, options: PutMultipartOptions) -> Answer<Box<dyn MultipartUpload>> {
        self.1.note("start")?;
        Ok(Box::new(Watched(self.0.put_multipart_opts(key, options).await?, self.1.clone())))
    }

    async fn get_opts(&self, key: &Key, options: GetOptions) -> Answer<GetResult> {
        self.1.note(if options.head { "head" } else { "get" })?;
        self.0.get_opts(key, options).await
    }

    fn delete_stream(&self, keys: BoxStream<'static, Answer<Key>>) -> BoxStream<'static, Answer<Key>> {
        self.0.delete_stream(keys)
    }

    fn list(&self, prefix: Option<&Key>) -> BoxStream<'static, Answer<ObjectMeta>> {
        self.0.list(prefix)
    }

    async fn list_with_delimiter(&self, prefix: Option<&Key>) -> Answer<ListResult> {
        self.0.list_with_delimiter(prefix).await
    }

    async fn copy_opts(&self, from: &Key, to: &Key, options: CopyOptions) -> Answer<()> {
        self.0.copy_opts(from, to, options).await
    }
}

#[async_trait]
impl MultipartUpload for Watched<Box<dyn MultipartUpload>> {
    fn put_part(&mut self, data: PutPayload) -> UploadPart {
        assert!(data.content_length() <= 8 * MIB);
        let hangs = *self.1.parts_hang.lock().unwrap();
        match self.1.note("part") {
            Ok(()) if hangs => futures::future::pending().boxed(),
            Ok(()) => self.0.put_part(data),
            failure => futures::future::ready(failure).boxed(),
        }
    }

    async fn complete(&mut self) -> Answer<PutResult> {
        self.1.note("complete")?;
        self.0.complete().await
    }

    async fn abort(&mut self) -> Answer<()> {
        self.1.note("abort")?;
        self.0.abort().await
    }
}

fn watched_store() -> (ShuffleStore, Arc<Control>, Arc<dyn ObjectStore>) {
    let control = Arc::new(Control::default());
    let objects = Arc::new(Watched(InMemory::new(), control.clone()));
    (ShuffleStore::shared(objects.clone(), "tmp".into()).with_compression(Compression::Never), control, objects)
}

#[tokio::test]
async fn an_output_takes_the_fewest_requests_for_its_size() {
    let (store, control, _) = watched_store();
    let cases: [(usize, &[&str]); 3] = [(0, &[]), (7, &["put"]), (17, &["start", "part", "part", "part", "complete"])];
    for (blocks, requests) in cases {
        write(&store, file_id(0), &vec![repetition(MIB); blocks]).await.unwrap();
        assert_eq!(control.take_requests(), requests);
    }
}

#[tokio::test]
async fn neighbouring_partitions_share_a_read() {
    let (store, control, _) = watched_store();
    let mut writer = MapWriter::new(store.clone(), file_id(0), 6, "never-used".into());
    [0, 1, 3, 4, 5].into_iter().for_each(|partition| writer.push(partition, partition as u32, b"record").unwrap());
    let output = writer.finish().await.unwrap();
    let blocks = read(&store, [0, 1, 2, 3, 5].map(|partition| output.file_range(partition)).into(), 1 << 20).await;
    assert!(blocks.unwrap().iter().map(|block| block.records).eq([0, 1, 3, 5]));
    assert_eq!(control.take_requests(), ["put", "get", "get"]);
}

#[tokio::test]
async fn each_map_makes_one_object_and_they_spread_over_prefixes() {
    let (store, _, objects) = watched_store();
    for map in 0..64 {
        write(&store, file_id(map), &[repetition(1)]).await.unwrap();
    }
    let keys: Vec<Key> =
        objects.list(Some(&"tmp".into())).map_ok(|object| object.location).try_collect().await.unwrap();
    assert_eq!(keys.len(), 64);
    assert_eq!(keys.iter().map(Key::parent).collect::<HashSet<_>>().len(), 16);
}

#[tokio::test]
async fn throttled_requests_are_repeated_but_not_for_ever() {
    let (store, control, _) = watched_store();
    control.fail("put", 2, ErrorKind::ResourceBusy);
    control.fail("get", 2, ErrorKind::ResourceBusy);
    let range = write(&store, file_id(0), &[repetition(1)]).await.unwrap().file_range(0);
    assert_eq!(read(&store, vec![range.clone()], 1 << 20).await.unwrap(), [repetition(1)]);

    control.fail("get", 100, ErrorKind::ResourceBusy);
    let error = read(&store, vec![range], 1 << 20).await.unwrap_err().error;
    assert!(!error.is_data_lost());
    assert!(error.to_string().contains("0-0.howdah in the test store"), "{error}");
}

#[tokio::test]
async fn a_failed_upload_is_aborted_and_a_full_disk_is_told_apart() {
    for (request, kind) in [("part", ErrorKind::StorageFull), ("complete", ErrorKind::ConnectionReset)] {
        let (store, control, objects) = watched_store();
        control.fail(request, 1, kind);
        let error = write(&store, file_id(0), &[repetition(9 * MIB)]).await.unwrap_err();
        assert_eq!(error.is_disk_full(), kind == ErrorKind::StorageFull, "{error}");
        control.until("abort", 1).await;
        assert_eq!(objects.list(None).count().await, 0);
    }
}

#[tokio::test]
async fn a_stalled_upload_stops_sending_and_is_aborted_when_cancelled() {
    let (store, control, _) = watched_store();
    *control.parts_hang.lock().unwrap() = true;
    let task = tokio::spawn(async move { write(&store, file_id(0), &vec![repetition(MIB); 48]).await });
    control.until("part", 3).await;
    task.abort();
    control.until("abort", 1).await;
    assert_eq!(control.take_requests(), ["start", "part", "part", "part", "abort"]);
}
