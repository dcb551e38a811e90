//! Uploads, the cache that holds them, programs that cannot run, and versions.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use futures::stream;
use howdah_protocol::artifacts::{ArtifactStore, Upload};
use howdah_protocol::driver::{Cluster, ClusterOptions};
use howdah_protocol::limits::DEFAULT_TIMEOUT;
use howdah_protocol::net::{Dialer, SchedulerLink};
use howdah_protocol::proto::{Artifact, AttachRequest, Version};
use tempfile::TempDir;

use crate::harness::*;

async fn upload(folder: &Path, name: &str, contents: &[u8]) -> Upload {
    fs::write(folder.join(name), contents).unwrap();
    Upload::open(name, &folder.join(name), None).await.unwrap()
}

pub(crate) async fn a_program_that_cannot_run_is_told_how_to_build_one_that_can() {
    let (cache, folder) = (TempDir::new().unwrap(), TempDir::new().unwrap());
    let servers = Standalone::with(1, DEFAULT_TIMEOUT, &[("TMPDIR", cache.path().to_str().unwrap())]).await;
    let sound = fs::read("/bin/true").unwrap();
    let changed = |from: &[u8], to: &[u8]| {
        let (mut bytes, at) = (sound.clone(), sound.windows(from.len()).position(|window| window == from).unwrap());
        bytes[at..at + to.len()].copy_from_slice(to);
        bytes
    };
    let mut foreign = sound.clone();
    foreign[18] = 0xf3;
    for (program, words) in [
        (foreign, ["job is built for riscv64gc", "cargo zigbuild --release --target"]),
        (changed(b"GLIBC_2.", b"GLIBC_9."), ["newer glibc", "cargo zigbuild"]),
        (changed(b"libc.so", b"libq.so"), ["libq.so", "install that library"]),
        (changed(b"/ld-linux", b"/no-linux"), ["loader is missing", "cargo zigbuild"]),
        (sound.clone(), ["job did not start on 127.0.0.2", "howdah::init()"]),
    ] {
        let options =
            ClusterOptions::new(servers.address.clone(), member(), upload(folder.path(), "job", &program).await);
        let end = run(&Cluster::connect(options).await.unwrap(), stage(["echo"])).await.remove(0);
        words.iter().for_each(|word| assert_says(end.clone(), word));
    }
}

pub(crate) async fn an_upload_must_be_what_it_is_said_to_be() {
    let (servers, folder) = (Standalone::start(0).await, TempDir::new().unwrap());
    let file = upload(folder.path(), "job", b"hello").await;
    assert_eq!(file.artifact.sha256, "2cf24dba5fb0a30e26e83b2ac5b9e29e1b161e5c1fa7425e73043362938b9824");
    let sound = file.artifact.clone();
    for (artifact, refusal) in [
        (Artifact { sha256: "0".repeat(64), ..sound.clone() }, "does not have the SHA-256"),
        (Artifact { sha256: "../job".into(), ..sound.clone() }, "is not a file's name"),
        (Artifact { name: "../job".into(), ..sound.clone() }, "is not a file's name"),
        (Artifact { length: 1 << 40, ..sound }, "howdah.artifacts.maxSize"),
    ] {
        let mut file = file.clone();
        file.artifact = artifact;
        assert_says(Cluster::connect(ClusterOptions::new(servers.address.clone(), member(), file)).await, refusal);
    }
}

pub(crate) async fn the_cache_keeps_to_its_size_and_distrusts_what_was_written_to() {
    let folder = TempDir::new().unwrap();
    let store = ArtifactStore::open(folder.path(), 250).unwrap();
    let put = async |byte: u8| {
        let artifact = upload(folder.path(), "file", &[byte; 100]).await.artifact;
        (store.receive(&artifact, stream::iter([Ok(vec![byte; 100].into())])).await.unwrap(), artifact)
    };
    let (in_use, first) = put(1).await;
    let second = put(2).await.1;
    let third = put(3).await.1;
    // Another test's process holds this one's locks between its fork and its exec.
    until(|| {
        store.trim();
        fs::read_dir(in_use.path.parent().unwrap()).unwrap().count() == 2
    })
    .await;
    assert_eq!([&first, &second, &third].map(|artifact| store.hold(artifact).is_some()), [true, false, true]);

    fs::set_permissions(&in_use.path, PermissionsExt::from_mode(0o600)).unwrap();
    fs::write(&in_use.path, [9; 100]).unwrap();
    assert!(store.hold(&first).is_none());
    assert_eq!(fs::read(put(1).await.0.path).unwrap(), [1; 100]);

    fs::set_permissions(in_use.path.parent().unwrap(), PermissionsExt::from_mode(0o777)).unwrap();
    assert_says(ArtifactStore::open(folder.path(), 250), "is not this user's alone");
}

pub(crate) async fn another_version_of_the_protocol_is_named() {
    let servers = Standalone::start(0).await;
    let dialer = Dialer::new(&member(), DEFAULT_TIMEOUT).unwrap();
    let scheduler = SchedulerLink::connect(&dialer, &servers.address, "program").await.unwrap();
    let version = Some(Version { protocol: 999, release: "9.9.9".into() });
    let refusal = scheduler.client().attach(AttachRequest { version, ..AttachRequest::default() }).await;
    let own = Version::current().release;
    let expected = format!("has Howdah 9.9.9 (protocol 999); rebuild the program with Howdah {own}");
    assert_says(refusal.map_err(|status| scheduler.unreachable(status)), &expected);
}
