//! Block locations, listings, and files that do not hold still.

use std::time::Duration;

use bytes::Bytes;
use howdah_hadoop::input::{ReadContext, plan_splits};
use howdah_hadoop::text::TextFormat;
use howdah_hadoop::{BlockLocation, Error};

use super::minidfs::take_turn;
use super::{MIB, assert_fails_saying, numbered};

/// In the form of the launcher's `blocks` command.
fn describe(blocks: &[BlockLocation]) -> String {
    let describe = |block: &BlockLocation| {
        let mut hosts: Vec<_> = block.hosts.iter().map(|host| host.name.as_str()).collect();
        hosts.sort();
        format!("{},{},{}", block.offset, block.length, hosts.join(","))
    };
    blocks.iter().map(describe).collect::<Vec<_>>().join(" ")
}

#[tokio::test]
async fn blocks_are_where_hadoop_says_they_are() {
    let mut cluster = take_turn().await;
    cluster.run(&["fs", "-mkdir", "/located"]);
    cluster.put("/located/file", &numbered(20_000), 1024, 1);
    let client = cluster.client(&[]).await;

    let status = client.fs.status(&client.path("/located/file")).await.unwrap().unwrap();
    assert_eq!((status.length, status.block_size, status.blocks.len()), (20_000, 1024, 20));
    assert_eq!(describe(&status.blocks), cluster.run(&["blocks", "/located/file"]));
    for host in status.blocks.iter().flat_map(|block| &block.hosts) {
        let rack = if host.name.ends_with(['2', '4', '6']) { "/rack1" } else { "/rack2" };
        assert_eq!((host.rack.as_deref(), host.address.as_deref()), (Some(rack), Some("127.0.0.1")));
    }
    assert_eq!(client.fs.list(&client.path("/located")).await.unwrap(), [status]);
}

#[tokio::test]
async fn a_replica_in_a_datanodes_memory_is_told_from_the_others() {
    let mut cluster = take_turn().await;
    cluster.put("/cached", b"hot", MIB, 3);
    cluster.run(&["cache", "/cached"]);
    let client = cluster.client(&[]).await;
    for _ in 0..600 {
        let block = client.fs.status(&client.path("/cached")).await.unwrap().unwrap().blocks.remove(0);
        if let [cached] = &block.cached_hosts[..] {
            assert!(block.hosts.len() > 1 && block.hosts.contains(cached), "{block:?}");
            return;
        }
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
    panic!("no cached replica was ever reported");
}

#[tokio::test]
async fn planning_ten_thousand_files_takes_a_call_per_page() {
    let mut cluster = take_turn().await;
    cluster.run(&["populate", "/many", "10000"]);
    let client = cluster.client(&[]).await;
    let mut counters =
        || ["GetListingOps", "FileInfoOps", "GetBlockLocations"].map(|name| cluster.run(&["counter", name]));

    for input in ["hdfs:///many", "hdfs:///many/part-*"] {
        let before = counters().map(|count| count.parse::<u64>().unwrap());
        let splits = plan_splits(&client.all, input, &TextFormat, 1).await.unwrap();
        let after = counters().map(|count| count.parse::<u64>().unwrap());
        let [listings, lookups, locations] = [0, 1, 2].map(|index| after[index] - before[index]);
        assert!(listings == 10 && lookups <= 2 && locations == 0, "{input}: {listings}, {lookups}, {locations}");
        assert_eq!(splits.len(), 100, "one file in a hundred is not empty");
        assert!(splits.iter().all(|split| !split.hosts().is_empty()));
    }
    let names =
        client.fs.list(&client.path("/many")).await.unwrap().into_iter().map(|file| file.path.name().to_owned());
    assert!(names.eq((0..10_000).map(|index| format!("part-{index:05}"))));
}

#[tokio::test]
async fn the_splits_of_a_file_open_it_once() {
    let mut cluster = take_turn().await;
    let data = numbered(10_000);
    cluster.put("/shared", &data, 1024, 1);
    let client = cluster.client(&[]).await;
    let file = client.version("/shared").await;

    let before: u64 = cluster.run(&["counter", "GetBlockLocations"]).parse().unwrap();
    let reads = (0..10).map(|split| client.read(&file, split * 1000..split * 1000 + 1000));
    assert!(futures::future::try_join_all(reads).await.unwrap().concat() == data);
    assert_eq!(cluster.run(&["counter", "GetBlockLocations"]), (before + 1).to_string());
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_file_open_for_writing_gives_the_lines_that_hadoop_reads() {
    let mut cluster = take_turn().await;
    cluster.run(&["fs", "-mkdir", "/growing"]);
    cluster.put("/growing/appended", b"a1\n", 1024, 3);
    // Its first block ends in the middle of the first line that is added.
    cluster.put("/growing/blocks", &[b"b".repeat(1021), b"\n".into()].concat(), 1024, 3);
    cluster.put("/growing/closed", b"c1\n", 1024, 3);
    let open = ["/growing/appended", "/growing/blocks", "/growing/new"];
    let client = cluster.client(&[]).await;
    let context = ReadContext::new(client.all.clone(), tokio::runtime::Handle::current());

    for line in ["first", "second", "third", "closing"] {
        open.iter().for_each(|file| drop(cluster.run(&["hold", file, line])));
        let splits = plan_splits(&client.all, "hdfs:///growing", &TextFormat, 1).await.unwrap();
        let wanted = cluster.run(&["hadoop-lines", "/growing"]);
        if line == "closing" {
            open.iter().for_each(|file| drop([cluster.run(&["hold", file, "late"]), cluster.run(&["release", file])]));
        }
        let context = context.clone();
        let read = move || splits.iter().flat_map(|split| split.records(&TextFormat, &context)).collect();
        let lines: howdah_hadoop::Result<Vec<String>> = tokio::task::spawn_blocking(read).await.unwrap();
        assert_eq!(lines.unwrap().join(" "), wanted);
        assert!(wanted.contains("c1 first"), "{wanted}");
    }
}

#[tokio::test]
async fn a_file_that_changes_after_it_was_listed_says_so() {
    let mut cluster = take_turn().await;
    let client = cluster.client(&[]).await;
    for change in ["replace", "append", "truncate", "delete"] {
        let path = format!("/changing-{change}");
        cluster.put(&path, &[b'a'; 2048], 1024, 3);
        let file = client.version(&path).await;
        // The file is now held open by the connector, which must not hide the change.
        assert_eq!(client.read(&file, 0..3).await.unwrap(), b"aaa");
        match change {
            "replace" => cluster.put(&path, &[b'b'; 2048], 1024, 3),
            "append" => drop([cluster.run(&["hold", &path, "more"]), cluster.run(&["release", &path])]),
            "truncate" => drop(cluster.run(&["fs", "-truncate", "1024", &path])),
            _ => drop(cluster.run(&["fs", "-rm", &path])),
        }
        for client in [&client, &cluster.client(&[]).await] {
            let error = assert_fails_saying(client.read(&file, 0..2048).await, &[&path]);
            assert!(matches!(error, Error::Changed { .. }), "{change}: {error}");
        }
    }
}

#[tokio::test]
async fn a_new_file_takes_the_clients_block_size_and_replication() {
    let mut cluster = take_turn().await;
    let client = cluster.client(&[("dfs.blocksize", "4k"), ("dfs.replication", "1")]).await;
    for length in [0, 1, 4095, 4096, 4097, 3 * 4096] {
        let data = numbered(length);
        client.write("/sized", &data).await.unwrap();
        assert!(cluster.get("/sized") == data, "{length} bytes");
        let blocks = client.fs.status(&client.path("/sized")).await.unwrap().unwrap().blocks;
        assert_eq!(blocks.iter().map(|block| block.hosts.len()).collect::<Vec<_>>(), vec![1; length.div_ceil(4096)]);
    }
}

#[tokio::test]
async fn a_name_that_hdfs_forbids_is_explained() {
    let cluster = take_turn().await;
    let outcome = cluster.client(&[]).await.write("/at-12:30/file", &Bytes::new()).await;
    assert!(!assert_fails_saying(outcome, &["/at-12:30", "colon"]).is_retryable());
}
