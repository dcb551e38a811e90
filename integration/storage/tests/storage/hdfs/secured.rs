//! What a user does on a secured cluster: encryption zones, proxy users and delegation tokens.
//!
//! [`super::kerberos`] starts the clusters, and runs [`as_alice`] in a process that can reach their KDC.

use std::path::Path;
use std::time::SystemTime;

use howdah_hadoop::security::{Credentials, Delegation, User};
use howdah_hadoop::{Configuration, Error};

use super::minidfs::MiniDfs;
use super::{Client, assert_fails_saying, numbered};

const LENGTH: usize = 5000;

fn make_zone(cluster: &mut MiniDfs) {
    cluster.run(&["zone", "/zone"]);
    cluster.run(&["fs", "-chmod", "777", "/zone"]);
    cluster.put("/zone/input", &numbered(LENGTH), 1024, 1);
    cluster.run(&["hold", "/zone/open", "flushed"]);
}

pub(super) fn prepare(cluster: &mut MiniDfs) {
    make_zone(cluster);
    for format in ["WRITABLE", "PROTOBUF"] {
        cluster.run(&["write-tokens", cluster.folder.join(format).to_str().unwrap(), format]);
    }
}

/// Hadoop's own client reads what [`as_alice`] wrote.
pub(super) fn check(cluster: &mut MiniDfs) {
    for file in ["/zone/out/new", "/zone/by-token"] {
        assert!(cluster.get(file) == numbered(LENGTH));
    }
    let owners = cluster.run(&["read-tokens", cluster.folder.join("ours").to_str().unwrap()]);
    assert_eq!(owners, "HDFS_DELEGATION_TOKEN=carol kms-dt=carol");
}

async fn connect(conf: &Configuration, settings: &[(&str, &str)]) -> Client {
    Client::connect(conf.clone(), "hdfs:///", &[settings, &[("dfs.blocksize", "2k")]].concat()).await.unwrap()
}

/// Settings that log in from the keytab of `user`, whatever the environment says.
fn logged_in(folder: &Path, user: &str, acts_for: &str) -> Configuration {
    let mut conf = Configuration::load().unwrap();
    conf.set("howdah.kerberos.keytab", folder.join(format!("{user}.keytab")).to_str().unwrap()).unwrap();
    conf.set("howdah.proxy.user", acts_for).unwrap();
    conf
}

pub(super) async fn as_alice(folder: &Path, protections: &[&str]) {
    files_in_a_zone_are_read_and_written(&connect(&Configuration::load().unwrap(), &[]).await).await;
    for (user, acts_for) in [("bob", ""), ("alice", "bob")] {
        let denied = connect(&logged_in(folder, user, acts_for), &[]).await.read_all("/zone/input").await;
        assert!(matches!(assert_fails_saying(denied, &["/zone/input", "KMS", "bob"]), Error::Denied { .. }));
    }
    let unallowed = Client::connect(logged_in(folder, "bob", "alice"), "hdfs:///", &[]).await;
    assert_fails_saying(unallowed, &["bob", "not allowed to impersonate alice"]);
    tasks_act_for_the_drivers_user_until_it_ends(folder, protections).await;

    // Those are the superuser's tokens. Alice's ticket is at hand too, but as in Hadoop a token comes first.
    for format in ["WRITABLE", "PROTOBUF"] {
        let file = folder.join(format);
        let client = connect(&Configuration::load().unwrap(), &[("hadoop.token.files", file.to_str().unwrap())]).await;
        client.write("/zone/whose", &numbered(1)).await.unwrap();
        assert_eq!(owner(&client, "/zone/whose").await, "hdfs");
    }
}

#[tokio::test]
#[ignore = "slow tier: another cluster with a KMS"]
async fn a_zone_needs_no_kerberos() {
    let mut cluster = MiniDfs::start("zone", &["--kms", "--datanodes=1"]);
    make_zone(&mut cluster);
    files_in_a_zone_are_read_and_written(&connect(&cluster.configuration(), &[]).await).await;
    assert!(cluster.get("/zone/out/new") == numbered(LENGTH));
}

async fn owner(client: &Client, path: &str) -> String {
    client.fs.status(&client.path(path)).await.unwrap().unwrap().owner.unwrap()
}

async fn files_in_a_zone_are_read_and_written(client: &Client) {
    let (data, input) = (numbered(LENGTH), client.version("/zone/input").await);
    for range in [0..LENGTH, 1..2, 15..17, 1023..3001, 4999..LENGTH] {
        assert!(client.read(&input, range.clone()).await.unwrap() == data[range]);
    }
    assert_eq!(client.read_all("/zone/open").await.unwrap(), "flushed\n");
    client.run_job("/zone/out", false, &["old", "deep/old"], &numbered(10)).await.unwrap();
    client.run_job("/zone/out", true, &["new"], &data).await.unwrap();
    assert_eq!(client.tree("/zone/out").await, ["_SUCCESS", "new"]);
}

async fn tasks_act_for_the_drivers_user_until_it_ends(folder: &Path, protections: &[&str]) {
    let (driver, task) = (logged_in(folder, "alice", "carol"), Configuration::load().unwrap());
    task.keyring().adopt(Credentials::default());
    assert_fails_saying(Client::connect(task.clone(), "hdfs:///", &[]).await, &["what their driver has used"]);

    connect(&driver, &[]).await;
    let mut delegation = Delegation::new(User::new(&driver).unwrap());
    let credentials = delegation.update(SystemTime::now()).await;
    // Only a renewal tells that a token lasts a day.
    assert_eq!(delegation.outcomes().filter(|(_, life)| life.as_ref().unwrap().as_secs() > 86_000).count(), 2);
    std::fs::write(folder.join("ours"), credentials.to_bytes()).unwrap();
    task.keyring().adopt(credentials);
    let mut clients = Vec::new();
    for protection in protections {
        let client = connect(&task, &[("hadoop.rpc.protection", protection)]).await;
        client.write("/zone/by-token", &client.read_all("/zone/input").await.unwrap()).await.unwrap();
        assert_eq!(owner(&client, "/zone/by-token").await, "carol");
        clients.push(client);
    }
    delegation.cancel().await;
    assert_fails_saying(Client::connect(task, "hdfs:///", &[]).await, &["expired or was cancelled"]);
    // Its connection to the NameNode outlives the token, but the KMS is asked anew.
    assert!(matches!(clients[0].read_all("/zone/out/new").await, Err(Error::Denied { .. })));
}
