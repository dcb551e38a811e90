//! A cluster secured by Hadoop's MiniKdc.
//!
//! GSSAPI takes its settings from the environment, so each client is this test run again as a child process.

use std::path::{Path, PathBuf};
use std::process::Command;

use howdah_hadoop::{Configuration, Error, OutputJob};

use super::minidfs::MiniDfs;
use super::{Client, assert_fails_saying, numbered, secured};

const ROLE: &str = "KERBEROS_TEST_ROLE";

#[tokio::test]
async fn kerberos_gives_locations_reads_and_writes_at_every_protection() {
    match std::env::var(ROLE).as_deref() {
        Ok("alice") => return as_alice().await,
        Ok("private") => return where_everything_is_encrypted().await,
        Ok("wary") => return demanding_more_than_is_offered().await,
        Ok(_) => return with_no_ticket().await,
        Err(_) => {}
    }
    let mut cluster = MiniDfs::start("kerberos", &["--kerberos", "--kms=https", "--datanodes=2", "dfs.replication=2"]);
    cluster.run(&["fs", "-mkdir", "/alice", "/private"]);
    cluster.run(&["fs", "-chown", "alice", "/alice"]);
    cluster.run(&["fs", "-chmod", "700", "/private"]);
    cluster.put("/input", &numbered(5000), 1024, 2);
    // A page of this listing is larger than one SASL message may be.
    cluster.run(&["populate", "/many", "1200"]);

    cluster.run(&["hold", "/open", "flushed"]);
    cluster.run(&["hold", "/open", "again"]);
    secured::prepare(&mut cluster);

    for role in ["alice", "nobody"] {
        run_child(role, &cluster.folder);
    }
    secured::check(&mut cluster);
    for protection in ["authentication", "integrity", "privacy"] {
        assert!(cluster.get(&format!("/alice/{protection}/part-00000")) == numbered(5000));
    }
}

#[test]
#[ignore = "slow tier: a second secure cluster"]
fn blocks_never_travel_with_less_protection_than_the_client_demands() {
    let mut cluster =
        MiniDfs::start("weak", &["--kerberos", "--datanodes=1", "dfs.data.transfer.protection=integrity"]);
    cluster.put("/input", b"secret", 1024, 1);
    cluster.run(&["fs", "-chmod", "777", "/"]);
    std::fs::copy(cluster.folder.join("alice.keytab"), cluster.folder.join("wary.keytab")).unwrap();
    run_child("wary", &cluster.folder);
}

#[test]
#[ignore = "slow tier: another secure cluster"]
fn a_cluster_may_demand_rpc_privacy_and_encrypted_transfer() {
    let demands = ["hadoop.rpc.protection=privacy", "dfs.encrypt.data.transfer=true", "dfs.data.transfer.protection="];
    let mut cluster = MiniDfs::start("private", &[&["--kerberos", "--kms", "--datanodes=2"], &demands[..]].concat());
    secured::prepare(&mut cluster);
    std::fs::copy(cluster.folder.join("alice.keytab"), cluster.folder.join("private.keytab")).unwrap();
    run_child("private", &cluster.folder);
    secured::check(&mut cluster);
}

async fn where_everything_is_encrypted() {
    assert_fails_saying(
        connect(&[("hadoop.rpc.protection", "integrity")]).await,
        &["hadoop.rpc.protection", "Privacy"],
    );
    secured::as_alice(&cluster_folder(), &["privacy"]).await;
}

fn cluster_folder() -> PathBuf {
    Path::new(&std::env::var("KRB5_CONFIG").unwrap()).parent().unwrap().to_owned()
}

async fn demanding_more_than_is_offered() {
    const KEY: &str = "dfs.data.transfer.protection";
    let client = connect(&[(KEY, "privacy")]).await.unwrap();
    assert_fails_saying(client.read_all("/input").await, &[KEY, "auth-int"]);
    assert_fails_saying(client.write("/output", &numbered(10)).await, &[KEY, "auth-int"]);
    assert_eq!(connect(&[]).await.unwrap().read_all("/input").await.unwrap(), "secret");
}

fn run_child(role: &str, folder: &Path) {
    let (_, module) = module_path!().split_once("::").unwrap();
    let child = Command::new(std::env::current_exe().unwrap())
        .arg(format!("{module}::"))
        .env(ROLE, role)
        .env("HADOOP_CONF_DIR", folder.join("conf"))
        .env("KRB5_CONFIG", folder.join("krb5.conf"))
        .env("KRB5CCNAME", folder.join(format!("{role}.tickets")))
        .env("KRB5_CLIENT_KTNAME", folder.join(format!("{role}.keytab")))
        .output()
        .unwrap();
    let report = String::from_utf8_lossy(&child.stdout);
    assert!(report.contains("ok. 1 passed"), "as {role}: {report}{}", String::from_utf8_lossy(&child.stderr));
}

async fn connect(settings: &[(&str, &str)]) -> howdah_hadoop::Result<Client> {
    Client::connect(Configuration::load()?, "hdfs:///", settings).await
}

async fn as_alice() {
    the_namenodes_principal_is_checked().await;
    secured::as_alice(&cluster_folder(), &["authentication", "integrity", "privacy"]).await;
    let distrustful =
        connect(&[("ssl.client.truststore.location", ""), ("dfs.client.failover.sleep.base.millis", "1")]);
    assert_fails_saying(distrustful.await.unwrap().read_all("/zone/input").await, &["KMS", "certificate"]);
    for protection in ["authentication", "integrity", "privacy"] {
        let client = connect(&[("hadoop.rpc.protection", protection), ("dfs.blocksize", "2k")]).await.unwrap();
        // The NameNode knows only of the first flush. A DataNode tells the rest to the holder of the block's token.
        let open = client.fs.status(&client.path("/open")).await.unwrap().unwrap();
        assert_eq!((open.length, open.open_length), (8, Some(14)));
        let input = client.fs.status(&client.path("/input")).await.unwrap().unwrap();
        assert_eq!(input.blocks.len(), 5);
        assert!(input.blocks.iter().all(|block| block.hosts.iter().any(|host| host.name == "127.0.0.2")));
        assert_eq!(client.fs.list(&client.path("/many")).await.unwrap().len(), 1200);

        let job =
            OutputJob::begin(&client.all, &client.path(&format!("/alice/{protection}")), false, &[]).await.unwrap();
        let mut part = job.target().create(&client.all, "0", "part-00000").await.unwrap();
        part.write(client.read_all("/input").await.unwrap()).await.unwrap();
        job.commit(vec![part.finish().await.unwrap()]).await.unwrap();

        let error = assert_fails_saying(client.fs.list(&client.path("/private")).await, &["/private", "user=alice"]);
        assert!(matches!(error, Error::Denied { .. }));
    }
}

async fn the_namenodes_principal_is_checked() {
    const PRINCIPAL: &str = "dfs.namenode.kerberos.principal";
    const PATTERN: &str = "dfs.namenode.kerberos.principal.pattern";
    for (key, value) in [
        (PRINCIPAL, "nn/localhost@EXAMPLE.COM"),
        (PRINCIPAL, "hdfs/elsewhere@EXAMPLE.COM"),
        (PRINCIPAL, "hdfs/localhost@OTHER.COM"),
        (PRINCIPAL, "nn/_HOST@EXAMPLE.COM"),
        (PATTERN, "hdfs/*@OTHER.COM"),
    ] {
        let error = assert_fails_saying(connect(&[(key, value)]).await, &[key, "hdfs/localhost@EXAMPLE.COM"]);
        assert!(!error.is_retryable());
    }
    connect(&[(PRINCIPAL, "hdfs/_HOST@EXAMPLE.COM")]).await.unwrap();
    connect(&[(PRINCIPAL, "nn/elsewhere@OTHER.COM"), (PATTERN, "{nn,hdfs}/*@EXAMPLE.COM")]).await.unwrap();
}

async fn with_no_ticket() {
    assert!(!assert_fails_saying(connect(&[]).await, &["Kerberos", "kinit"]).is_retryable());
    let outcome = connect(&[("hadoop.security.authentication", "simple")]).await;
    assert_fails_saying(outcome, &["needs Kerberos", "hadoop.security.authentication"]);
}
