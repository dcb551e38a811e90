//! Reads and writes while DataNodes die, with replicas and with erasure coding.

use std::path::{Path, PathBuf};

use futures::{StreamExt, TryStreamExt};

use super::minidfs::{MiniDfs, take_turn};
use super::{MIB, assert_fails_saying, numbered};

#[tokio::test]
async fn a_read_outlives_all_replicas_but_one() {
    let mut cluster = take_turn().await;
    // A block is larger than all the buffers on its way, so its DataNode dies while sending it.
    let data = numbered(24 * MIB);
    cluster.put("/survivor", &data, 20 * MIB, 5);
    let client = cluster.client(&[]).await;
    let file = client.version("/survivor").await;

    let mut reads = Vec::new();
    for _ in 0..3 {
        let mut stream = cluster.client(&[]).await.fs.read(&file, 0..file.length).await.unwrap();
        reads.push((stream.next().await.unwrap().unwrap(), stream));
    }
    for host in ["127.0.0.2", "127.0.0.3", "127.0.0.4", "127.0.0.5"] {
        cluster.run(&["kill-datanode", host]);
    }
    for (first, rest) in reads {
        let rest: Vec<_> = rest.try_collect().await.unwrap();
        assert!([first.to_vec(), rest.concat()].concat() == data);
    }
}

#[tokio::test]
async fn a_block_with_no_live_replica_is_named_and_is_read_once_it_is_back() {
    let mut cluster = take_turn().await;
    let data = numbered(1024);
    cluster.put("/lonely", &data, 1024, 1);
    let client = cluster.client(&[]).await;
    let status = client.fs.status(&client.path("/lonely")).await.unwrap().unwrap();

    cluster.run(&["kill-datanode", &status.blocks[0].hosts[0].name]);
    let outcome = client.read(&status.file_version(), 100..200).await;
    assert!(assert_fails_saying(outcome, &["/lonely", "byte 100", "hdfs fsck"]).is_retryable());
    cluster.run(&["restore"]);
    assert!(client.read_all("/lonely").await.unwrap() == data);
}

#[tokio::test]
async fn blocks_are_read_with_their_tokens_whatever_their_checksums() {
    let settings = ["--datanodes=1", "dfs.block.access.token.enable=true", "dfs.datanode.socket.reuse.keepalive=1"];
    let mut cluster = MiniDfs::start("tokens", &settings);
    let (data, local) = (numbered(2 * MIB + 777), cluster.folder.join("upload"));
    std::fs::write(&local, &data).unwrap();
    let client = cluster.client(&[]).await;
    for (kind, covered) in [("CRC32C", 512), ("CRC32", 4096), ("NULL", 512)] {
        let (path, kind) = (format!("/{kind}"), format!("-Ddfs.checksum.type={kind}"));
        let sizes = ["-Ddfs.blocksize=1m", "-Ddfs.replication=1", &format!("-Ddfs.bytes-per-checksum={covered}")];
        cluster.run(&[&["fs", &kind][..], &sizes, &["-put", local.to_str().unwrap(), &path]].concat());
        let file = client.version(&path).await;
        // The DataNode closes idle connections at once, so some reads find theirs gone.
        for range in [0..data.len(), 1..2, 511..513, 70_000..MIB + 1, MIB - 1..MIB, data.len() - 1..data.len()] {
            assert!(client.read(&file, range.clone()).await.unwrap() == data[range], "{path}");
        }
    }
}

/// The files below `folder` that hold exactly `data`.
fn copies_of(data: &[u8], folder: &Path) -> Vec<PathBuf> {
    let search = |path: PathBuf| match path.metadata() {
        Ok(found) if found.is_dir() => copies_of(data, &path),
        Ok(found) if found.len() == data.len() as u64 && std::fs::read(&path).is_ok_and(|held| held == data) => {
            vec![path]
        }
        _ => Vec::new(),
    };
    folder.read_dir().unwrap().flat_map(|entry| search(entry.unwrap().path())).collect()
}

#[tokio::test]
async fn a_corrupt_replica_is_never_returned() {
    let mut cluster = take_turn().await;
    let data = numbered(200_003);
    cluster.put("/rotting", &data, MIB, 5);
    let client = cluster.client(&[]).await;
    let mut damaged = data.to_vec();
    damaged[150_000] ^= 1;

    let replicas = copies_of(&data, &cluster.folder.join("dfs/data"));
    let (last, others) = replicas.split_last().unwrap();
    others.iter().for_each(|replica| std::fs::write(replica, &damaged).unwrap());
    assert!(!others.is_empty() && client.read_all("/rotting").await.unwrap() == data);
    std::fs::write(last, &damaged).unwrap();
    assert_fails_saying(client.read_all("/rotting").await, &["/rotting", "corrupt"]);
}

#[tokio::test]
async fn writes_outlive_a_datanode_that_dies_in_mid_block() {
    let mut cluster = take_turn().await;
    let data = numbered(2 * MIB + 1000);
    // With five replicas the dead node is in every pipeline, at any place, and is offered for every later
    // block. With three, a spare node can take its place.
    let mut writers = Vec::new();
    for replicas in ["5", "3"] {
        let client = cluster.client(&[("dfs.blocksize", "512k"), ("dfs.replication", replicas)]).await;
        for index in 0..5 {
            let path = format!("/wounded/{replicas}-{index}");
            let mut writer = client.fs.create(&client.path(&path), false).await.unwrap();
            writer.write(data.slice(..700_000)).await.unwrap();
            writers.push((path, writer));
        }
    }
    cluster.run(&["kill-datanode", "127.0.0.3"]);
    for (path, mut writer) in writers {
        writer.write(data.slice(700_000..)).await.unwrap();
        writer.finish().await.unwrap();
        assert!(cluster.get(&path) == data, "{path}");
    }
}

#[tokio::test]
async fn writes_avoid_dead_datanodes_that_the_namenode_still_offers() {
    let mut cluster = take_turn().await;
    let client = cluster.client(&[("dfs.blocksize", "1k")]).await;
    let data = numbered(5000);
    for host in ["127.0.0.2", "127.0.0.3", "127.0.0.4", "127.0.0.5"] {
        cluster.run(&["kill-datanode", host]);
    }
    client.write("/steered", &data).await.unwrap();
    assert!(cluster.get("/steered") == data);

    cluster.run(&["kill-datanode", "127.0.0.6"]);
    assert_fails_saying(client.write("/nowhere", &data).await, &["DataNodes", "127.0.0.6"]);
    assert_eq!(client.fs.status(&client.path("/nowhere")).await.unwrap(), None);
}

#[tokio::test]
async fn erasure_coded_files_are_read_and_written_with_datanodes_down() {
    let mut cluster = take_turn().await;
    cluster.run(&["erasure-code", "/striped", "RS-3-2-1024k"]);
    // Two block groups, the second ending inside its second cell.
    let data = numbered(4 * MIB + 12_345);
    cluster.put("/striped/theirs", &data, MIB, 1);
    let client = cluster.client(&[("dfs.blocksize", "1m")]).await;
    client.write("/striped/ours", &data).await.unwrap();
    let theirs = client.version("/striped/theirs").await;
    for range in [0..data.len(), MIB..MIB + 1, 3 * MIB - 5..3 * MIB + 5, data.len() - 1..data.len()] {
        assert!(client.read(&theirs, range.clone()).await.unwrap() == data[range]);
    }

    cluster.run(&["kill-datanode", "127.0.0.2"]);
    client.write("/striped/wounded", &data).await.unwrap();
    cluster.run(&["kill-datanode", "127.0.0.5"]);
    assert!(client.read_all("/striped/theirs").await.unwrap() == data);
    assert!(cluster.get("/striped/ours") == data, "Hadoop rebuilds the data from our parity");
    assert!(cluster.get("/striped/wounded") == data);

    cluster.run(&["kill-datanode", "127.0.0.6"]);
    assert_fails_saying(client.read(&theirs, 0..10).await, &["/striped/theirs", "hdfs fsck"]);
}

#[tokio::test]
async fn an_xor_coded_folder_is_read_but_never_given_wrong_parity() {
    let mut cluster = take_turn().await;
    cluster.run(&["erasure-code", "/xor", "XOR-2-1-1024k"]);
    let data = numbered(MIB + 100);
    cluster.put("/xor/theirs", &data, MIB, 1);
    let client = cluster.client(&[]).await;
    assert!(client.read_all("/xor/theirs").await.unwrap() == data);
    assert!(!assert_fails_saying(client.write("/xor/ours", &data).await, &["/xor", "Reed-Solomon"]).is_retryable());
}
