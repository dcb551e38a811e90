//! NameNodes that fail over, die, freeze, lose an answer, or were never there.

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt};
use howdah_hadoop::{Configuration, Error, OutputJob};
use tokio::net::{TcpListener, TcpSocket};

use super::minidfs::take_turn;
use super::relay::{Fault, Relay};
use super::{Client, assert_fails_saying, numbered};

const IMPATIENT: (&str, &str) = ("ipc.client.rpc-timeout.ms", "2000");

async fn listener() -> (TcpListener, String) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap().to_string();
    (listener, address)
}

#[tokio::test]
async fn a_job_goes_on_through_a_failover_and_through_the_death_of_a_namenode() {
    let mut cluster = take_turn().await;
    let data = numbered(10_000);
    cluster.put("/failover-input", &data, 1024, 3);
    for failure in ["failover", "kill-namenode"] {
        let client = cluster.client(&[("dfs.blocksize", "2k")]).await;
        let input = client.version("/failover-input").await;
        let job = OutputJob::begin(&client.all, &client.path(&format!("/{failure}")), false, &[]).await.unwrap();
        let mut reading = client.fs.read(&input, 0..input.length).await.unwrap();
        let mut early = job.target().create(&client.all, "0", "part-00000").await.unwrap();
        for _ in 0..3 {
            early.write(reading.next().await.unwrap().unwrap()).await.unwrap();
        }

        cluster.run(&[failure]);

        while let Some(bytes) = reading.try_next().await.unwrap() {
            early.write(bytes).await.unwrap();
        }
        let mut late = job.target().create(&client.all, "1", "part-00001").await.unwrap();
        late.write(client.read(&input, 0..data.len()).await.unwrap().into()).await.unwrap();
        job.commit(vec![early.finish().await.unwrap(), late.finish().await.unwrap()]).await.unwrap();

        assert!(cluster.get(&format!("/{failure}/part-00000")) == data);
        assert!(cluster.get(&format!("/{failure}/part-00001")) == data);
        assert!(cluster.get(&format!("/{failure}/_SUCCESS")).is_empty());
    }
}

#[tokio::test]
async fn a_call_waits_while_no_namenode_is_active() {
    let mut cluster = take_turn().await;
    cluster.put("/interregnum", b"kept", 1024, 3);
    let client = cluster.client(&[]).await;
    let hasty = cluster.client(&[("dfs.client.failover.max.attempts", "2")]).await;
    cluster.run(&["standby"]);

    let waiting = tokio::spawn(async move { client.read_all("/interregnum").await });
    assert_fails_saying(hasty.read_all("/interregnum").await, &["minidfs", "standby"]);
    cluster.run(&["failover"]);
    assert_eq!(waiting.await.unwrap().unwrap(), "kept");
}

#[tokio::test]
async fn calls_to_a_frozen_namenode_time_out_and_work_again_once_it_thaws() {
    let mut cluster = take_turn().await;
    cluster.put("/frozen", b"cold", 1024, 3);
    let address = cluster.active_address();
    let client = Client::connect(cluster.configuration(), &format!("hdfs://{address}"), &[IMPATIENT]).await.unwrap();
    let file = client.version("/frozen").await;

    cluster.run(&["freeze"]);
    let (data, root) = (Bytes::from("new"), client.path("/"));
    let (list, read, write) =
        tokio::join!(client.fs.list(&root), client.read(&file, 0..4), client.write("/thawed", &data));
    for outcome in [list.map(drop), read.map(drop), write] {
        let error = assert_fails_saying(outcome, &[&address, "no answer in 2s", "ipc.client.rpc-timeout.ms"]);
        assert!(error.is_retryable());
    }

    cluster.run(&["restore"]);
    assert_eq!(client.read(&file, 0..4).await.unwrap(), b"cold");
}

#[tokio::test]
async fn a_silent_namenode_is_passed_over_for_the_active_one() {
    let cluster = take_turn().await;
    let (_silent, address) = listener().await;
    let client = cluster
        .client(&[
            IMPATIENT,
            ("dfs.ha.namenodes.minidfs", "silent,nn1"),
            ("dfs.namenode.rpc-address.minidfs.silent", &address),
        ])
        .await;
    client.write("/passed-over", &Bytes::from("heard")).await.unwrap();
    assert_eq!(client.read_all("/passed-over").await.unwrap(), "heard");
}

#[tokio::test]
async fn a_rename_whose_answer_is_lost_happens_once() {
    let mut cluster = take_turn().await;
    let relay = Relay::start(listener().await.0, cluster.active_address());
    let client = Client::connect(cluster.configuration(), &format!("hdfs://{}", relay.address), &[]).await.unwrap();
    relay.plan(|_, method| (method == "rename2").then_some(Fault::HangUpAfter), 1);
    client.fs.write_all(&client.path("/renamed-once"), Bytes::from("once"), false).await.unwrap();
    assert!(relay.faults_landed() == 1);
    assert_eq!(cluster.get("/renamed-once"), b"once");
}

#[tokio::test]
async fn a_namenode_that_asks_for_another_try_gets_one_on_every_call_of_a_job() {
    let mut cluster = take_turn().await;
    let relay = Relay::start(listener().await.0, cluster.active_address());
    let quick = [("dfs.client.failover.sleep.base.millis", "1")];
    let client = Client::connect(cluster.configuration(), &format!("hdfs://{}", relay.address), &quick).await.unwrap();
    for asked in ["getServerDefaults", "create", "addBlock", "complete", "getBlockLocations"] {
        let busy = Fault::ThrowBefore("org.apache.hadoop.ipc.RetriableException");
        relay.plan(move |_, method| (method == asked).then_some(busy), 6);
        client.run_job("/retriable", true, &["part"], &Bytes::from(asked)).await.unwrap();
        assert_eq!(client.read_all("/retriable/part").await.unwrap(), asked);
        assert_eq!((relay.faults_landed(), cluster.get("/retriable/part")), (6, asked.into()));
    }
}

#[tokio::test]
async fn a_nameservice_with_the_default_port_is_the_nameservice() {
    let mut cluster = take_turn().await;
    cluster.put("/with-port", b"found", 1024, 3);
    let client = Client::connect(cluster.configuration(), "hdfs://minidfs:8020/", &[]).await.unwrap();
    assert_eq!(client.read_all("/with-port").await.unwrap(), "found");
}

#[tokio::test]
async fn a_host_without_a_port_is_reached_on_8020() {
    let cluster = take_turn().await;
    // An address of this process's own, so that two runs can share a machine.
    let [_, _, high, low] = std::process::id().to_be_bytes();
    let host = format!("127.80.{high}.{low}");
    let _relay = Relay::start(TcpListener::bind((host.as_str(), 8020)).await.unwrap(), cluster.active_address());
    let client = Client::connect(cluster.configuration(), &format!("hdfs://{host}/"), &[]).await.unwrap();
    client.write("/default-port", &Bytes::from("found")).await.unwrap();
    assert_eq!(client.read_all("/default-port").await.unwrap(), "found");
}

#[tokio::test]
async fn a_wrong_address_is_named_with_its_fix_and_is_not_tried_again() {
    // A port that is bound but not listening refuses connections, and nobody else can take it.
    let sockets = [(); 2].map(|()| TcpSocket::new_v4().unwrap());
    let [closed, also_closed] = sockets.each_ref().map(|socket| {
        socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
        socket.local_addr().unwrap().to_string()
    });
    // A second try would come after this pause, so the test would never end.
    let settings = [
        ("dfs.client.failover.sleep.base.millis", "1d"),
        ("dfs.client.failover.sleep.max.millis", "1d"),
        ("dfs.ha.namenodes.gone", "a,b"),
        ("dfs.namenode.rpc-address.gone.a", &closed),
        ("dfs.namenode.rpc-address.gone.b", &also_closed),
    ];
    let outcome = Client::connect(Configuration::default(), &format!("hdfs://{closed}/"), &settings).await;
    let error = assert_fails_saying(outcome, &[&format!("the NameNode at {closed}"), "refused", "fs.defaultFS"]);
    assert!(matches!(error, Error::Unreachable { .. }));
    let outcome = Client::connect(Configuration::default(), "hdfs://gone/", &settings).await;
    assert_fails_saying(outcome, &[&closed, &also_closed, "dfs.namenode.rpc-address.gone"]);
}

#[tokio::test]
async fn the_web_port_and_a_cluster_without_kerberos_are_recognised() {
    let cluster = take_turn().await;
    let web = cluster.configuration().get("dfs.namenode.http-address.minidfs.nn1").unwrap();
    let outcome = Client::connect(Configuration::default(), &format!("hdfs://{web}/"), &[]).await;
    assert_fails_saying(outcome, &[&web, "speaks HTTP"]);

    let (kerberos, fallback) =
        (("hadoop.security.authentication", "kerberos"), "ipc.client.fallback-to-simple-auth-allowed");
    assert_fails_saying(Client::connect(cluster.configuration(), "hdfs:///", &[kerberos]).await, &[fallback]);
    let client = cluster.client(&[kerberos, (fallback, "true")]).await;
    assert!(client.fs.status(&client.root).await.unwrap().unwrap().is_dir);
}
