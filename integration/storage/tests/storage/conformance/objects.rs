//! Each store through the `object_store` interface, as shuffle and SQL use it.

use futures::TryStreamExt;
use howdah_hadoop::object_store_0_13::{key_of, locate};
use object_store::{Error, GetOptions, GetRange, ObjectStoreExt, PutMode};

use super::AWKWARD_NAMES;
use crate::place::{Place, random_bytes};

on_every_store!(objects_are_put_read_copied_and_deleted, listings_hold_literal_keys, parts_keep_their_order);

async fn objects_are_put_read_copied_and_deleted(place: &Place) {
    let (store, key) = locate(&place.registry, &place.path("a/b")).await.unwrap();
    assert!(matches!(store.get(&key).await, Err(Error::NotFound { .. })));
    store.put(&key, "0123456789".into()).await.unwrap();
    assert!(matches!(store.put_opts(&key, "x".into(), PutMode::Create.into()).await, Err(Error::AlreadyExists { .. })));
    assert!(matches!(store.head(&key.parent().unwrap()).await, Err(Error::NotFound { .. })));

    assert_eq!(store.get_range(&key, 8..99).await.unwrap(), "89");
    assert_eq!(store.get_ranges(&key, &[7..9, 0..1, 2..8]).await.unwrap(), ["78", "0", "234567"]);
    let tail = store.get_opts(&key, GetOptions::new().with_range(Some(GetRange::Suffix(3)))).await.unwrap();
    assert_eq!((tail.meta.size, tail.range.clone()), (10, 7..10));
    assert_eq!(tail.bytes().await.unwrap(), "789");
    assert!(store.get_range(&key, 10..11).await.is_err());

    let unchanged = GetOptions::new().with_if_match(store.head(&key).await.unwrap().e_tag);
    store.get_opts(&key, unchanged.clone()).await.unwrap();
    store.put(&key, "new".into()).await.unwrap();
    assert!(matches!(store.get_opts(&key, unchanged).await, Err(Error::Precondition { .. })));

    store.rename(&key, &key_of(&place.path("c/d")).unwrap()).await.unwrap();
    store.delete(&key).await.unwrap();
    store.delete(&key_of(&place.path("c")).unwrap()).await.unwrap();
    assert_eq!(place.contents().await, ["c/d=new"]);

    store.delete(&key.parent().unwrap()).await.unwrap();
    assert_eq!(place.fs.status(&place.path("a")).await.unwrap(), None);
}

async fn listings_hold_literal_keys(place: &Place) {
    let (store, dir) = locate(&place.registry, &place.dir).await.unwrap();
    assert_eq!(store.list(Some(&dir)).try_collect::<Vec<_>>().await.unwrap(), []);
    let mut wanted = Vec::new();
    for name in AWKWARD_NAMES {
        wanted.push(key_of(&place.put(&format!("sub/{name}"), name).await).unwrap());
    }
    let top = key_of(&place.put("top", "").await).unwrap();
    wanted.push(top.clone());
    wanted.sort();

    let mut listed: Vec<_> = store.list(Some(&dir)).map_ok(|object| object.location).try_collect().await.unwrap();
    listed.sort();
    assert_eq!(listed, wanted);
    assert_eq!(store.get(&listed[0]).await.unwrap().bytes().await.unwrap(), listed[0].filename().unwrap());

    let children = store.list_with_delimiter(Some(&dir)).await.unwrap();
    assert_eq!(children.common_prefixes, [dir.join("sub")]);
    assert_eq!(children.objects.into_iter().map(|object| object.location).collect::<Vec<_>>(), [top]);
}

async fn parts_keep_their_order(place: &Place) {
    let (store, key) = locate(&place.registry, &place.path("big")).await.unwrap();
    let parts = [random_bytes(5, 5 << 20), random_bytes(6, 1000)];
    let mut upload = store.put_multipart(&key).await.unwrap();
    let [first, second] = parts.clone().map(|part| upload.put_part(part.into()));
    second.await.unwrap();
    first.await.unwrap();
    assert_eq!(store.list(key.parent().as_ref()).try_collect::<Vec<_>>().await.unwrap(), []);
    upload.complete().await.unwrap();
    assert!(store.get(&key).await.unwrap().bytes().await.unwrap() == parts.concat());

    let mut abandoned = store.put_multipart(&key_of(&place.path("abandoned")).unwrap()).await.unwrap();
    abandoned.put_part("x".into()).await.unwrap();
    abandoned.abort().await.unwrap();
    assert_eq!(place.files().await, ["big"]);
}
