//! The client against real metastores of each version, which the tests start themselves.

mod failover;
mod kerberos;
mod objects;

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};

use howdah_hadoop::Configuration;
use howdah_hive::Metastore;
use tempfile::TempDir;

/// A metastore that runs until this is dropped.
struct Server {
    process: Child,
    folder: TempDir,
}

impl Server {
    fn start(version: &str, args: &[&str]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let log = folder.path().join("log");
        let mut process = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../../scripts/testbed"))
            .args(["metastore", version])
            .arg(folder.path())
            .args(args)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(std::fs::File::create(&log).unwrap())
            .spawn()
            .unwrap();
        let mut lines = BufReader::new(process.stdout.take().unwrap()).lines().map_while(Result::ok);
        assert!(lines.any(|line| line == "ready"), "{}", std::fs::read_to_string(log).unwrap());
        std::thread::spawn(move || lines.count());
        Self { process, folder }
    }

    fn settings(&self) -> Configuration {
        settings_in(self.folder.path())
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        drop(self.process.stdin.take());
        self.process.wait().unwrap();
    }
}

fn settings_in(folder: &Path) -> Configuration {
    let mut settings = Configuration::default();
    settings.add_site_file(&folder.join("conf/hive-site.xml")).unwrap();
    settings
}

fn client(mut settings: Configuration, more: &[(&str, &str)]) -> Metastore {
    more.iter().for_each(|(key, value)| settings.set(key, value).unwrap());
    Metastore::configured(&settings).unwrap().unwrap()
}

async fn check_version(version: &str) {
    let server = Server::start(version, &[]);
    objects::check_all(&client(server.settings(), &[])).await;
    failover::check(&server).await;
}

#[tokio::test]
async fn hive_2_3() {
    check_version("2.3").await;
}

#[tokio::test]
async fn hive_3_1() {
    check_version("3.1").await;
}

#[tokio::test]
async fn hive_4_0() {
    check_version("4.0").await;
}
