//! Secured metastores. GSSAPI finds its KDC through the environment, so the client is this test run again.

use std::path::Path;
use std::process::Command;
use std::time::SystemTime;

use howdah_hadoop::Error;
use howdah_hive::{Database, Metastore};

use crate::{Server, client, objects, settings_in};

const FOLDER: &str = "KERBEROS_TEST_FOLDER";
const PROTECTION: &str = "hadoop.rpc.protection";

#[tokio::test]
async fn hive_2_3() {
    check("2.3").await;
}

#[tokio::test]
async fn hive_3_1() {
    check("3.1").await;
}

#[tokio::test]
async fn hive_4_0() {
    check("4.0").await;
}

async fn check(version: &str) {
    if let Some(folder) = std::env::var_os(FOLDER) {
        return as_client(version, Path::new(&folder)).await;
    }
    let server =
        Server::start(version, &["--kerberos", "hadoop.proxyuser.alice.hosts=*", "hadoop.proxyuser.alice.users=bob"]);
    let folder = server.folder.path();
    let child = Command::new(std::env::current_exe().unwrap())
        .args(["--exact", &format!("kerberos::hive_{}", version.replace('.', "_"))])
        .env(FOLDER, folder)
        .env("KRB5_CONFIG", folder.join("krb5.conf"))
        .env("KRB5CCNAME", folder.join("no-tickets"))
        .output()
        .unwrap();
    let printed = String::from_utf8_lossy(&child.stdout);
    assert!(child.status.success() && printed.contains("1 passed"), "{printed}");
}

async fn as_client(version: &str, folder: &Path) {
    let keytab = folder.join("alice.keytab");
    let keytab = ("howdah.kerberos.keytab", keytab.to_str().unwrap());
    let connect = |more: &[(&str, &str)]| client(settings_in(folder), more);
    assert_denied(&connect(&[])).await;
    let unsecured = connect(&[("hive.metastore.sasl.enabled", "false")]).databases().await.unwrap_err();
    assert!(unsecured.to_string().contains("hive.metastore.sasl.enabled"), "{unsecured}");

    let issuer = connect(&[keytab]).token_issuer();
    let token = issuer.issue("alice").await.unwrap().unwrap();
    match issuer.renew(&token).await {
        // It compares the renewer's short name with the caller's full one, so nobody with a ticket can renew.
        Err(error) if version == "2.3" => assert!(error.to_string().contains("non-matching renewer"), "{error}"),
        renewed => assert!(renewed.unwrap() > SystemTime::now()),
    }
    let text = token.to_url_string();
    for login in [keytab, ("hadoop.tokens", &text)] {
        for level in ["authentication", "integrity", "privacy"] {
            assert_eq!(connect(&[login, (PROTECTION, level)]).databases().await.unwrap(), ["default"]);
        }
    }
    objects::check_all(&connect(&[keytab, (PROTECTION, "privacy")])).await;
    issuer.cancel(&token).await.unwrap();
    assert_denied(&connect(&[("hadoop.tokens", &text)])).await;

    let for_bob = connect(&[keytab, ("howdah.proxy.user", "bob")]);
    for_bob.create_database(&Database { name: "his".into(), ..Database::default() }).await.unwrap();
    assert_eq!(for_bob.database("his").await.unwrap().unwrap().owner, "bob");
    let for_carol = connect(&[keytab, ("howdah.proxy.user", "carol")]).databases().await.unwrap_err();
    assert!(for_carol.to_string().contains("carol"), "{for_carol}");
}

async fn assert_denied(metastore: &Metastore) {
    let error = metastore.databases().await.unwrap_err();
    assert!(matches!(error, Error::Denied { .. }), "{error}");
}
