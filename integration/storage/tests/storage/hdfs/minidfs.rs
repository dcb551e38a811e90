//! Starts a MiniDFS and gives it commands.

use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::ops::{Deref, DerefMut};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::LazyLock;

use howdah_hadoop::Configuration;
use tokio::sync::{Mutex, MutexGuard};

use super::Client;

/// The cluster ends, and deletes its folder, when its standard input closes.
pub(super) struct MiniDfs {
    process: Child,
    answers: BufReader<ChildStdout>,
    log: PathBuf,
    pub(super) folder: PathBuf,
}

impl MiniDfs {
    pub(super) fn start(name: &str, arguments: &[&str]) -> Self {
        let folder = std::env::temp_dir().join(format!("howdah-minidfs-{}", uuid::Uuid::new_v4()));
        let log = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("minidfs-{name}.log"));
        let mut process = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../../scripts/testbed"))
            .arg("minidfs")
            .arg(&folder)
            .args(arguments)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(File::create(&log).unwrap())
            .spawn()
            .unwrap();
        let answers = BufReader::new(process.stdout.take().unwrap());
        let mut cluster = Self { process, answers, log, folder };
        cluster.await_line("ready");
        cluster
    }

    /// Runs a command that must succeed, and returns its result.
    pub(super) fn run(&mut self, words: &[&str]) -> String {
        writeln!(self.process.stdin.as_mut().unwrap(), "{}", words.join("\t")).unwrap();
        self.await_line("ok ")
    }

    fn await_line(&mut self, start: &str) -> String {
        // Hadoop's shell prints on the same stream.
        for line in (&mut self.answers).lines().map(Result::unwrap) {
            assert!(!line.starts_with("error "), "MiniDFS: {line}; see {}", self.log.display());
            if let Some(rest) = line.strip_prefix(start) {
                return rest.to_owned();
            }
        }
        panic!("MiniDFS ended:\n{}", std::fs::read_to_string(&self.log).unwrap());
    }

    pub(super) fn configuration(&self) -> Configuration {
        Configuration::load_dir(&self.folder.join("conf")).unwrap()
    }

    pub(super) async fn client(&self, settings: &[(&str, &str)]) -> Client {
        Client::connect(self.configuration(), "hdfs:///", settings).await.unwrap()
    }

    /// Writes a file with Hadoop's own client.
    pub(super) fn put(&mut self, path: &str, data: &[u8], block_size: usize, replicas: usize) {
        let local = self.folder.join("upload");
        std::fs::write(&local, data).unwrap();
        let (block_size, replicas) = (format!("dfs.blocksize={block_size}"), format!("dfs.replication={replicas}"));
        self.run(&["fs", "-D", &block_size, "-D", &replicas, "-put", "-f", local.to_str().unwrap(), path]);
    }

    /// Reads a file with Hadoop's own client.
    pub(super) fn get(&mut self, path: &str) -> Vec<u8> {
        let local = self.folder.join("download");
        self.run(&["fs", "-get", "-f", path, local.to_str().unwrap()]);
        std::fs::read(local).unwrap()
    }

    /// The address of the first NameNode, which is the active one when a test begins.
    pub(super) fn active_address(&self) -> String {
        self.configuration().get("dfs.namenode.rpc-address.minidfs.nn1").unwrap()
    }
}

impl Drop for MiniDfs {
    fn drop(&mut self) {
        // Waiting closes its standard input first.
        self.process.wait().unwrap();
    }
}

/// One test's turn at a cluster of two NameNodes and five DataNodes, which it leaves as it found it.
pub(super) struct Turn(MutexGuard<'static, MiniDfs>);

pub(super) async fn take_turn() -> Turn {
    static CLUSTER: LazyLock<Mutex<MiniDfs>> = LazyLock::new(|| {
        let quick = [
            "dfs.heartbeat.interval=1",
            "dfs.cachereport.intervalMsec=200",
            "dfs.namenode.path.based.cache.refresh.interval.ms=200",
            "dfs.client.failover.sleep.base.millis=50",
            "dfs.client.block.write.locateFollowingBlock.initial.delay.ms=20",
        ];
        Mutex::new(MiniDfs::start("ha", &[&["--ha", "--keys", "--datanodes=5"], &quick[..]].concat()))
    });
    Turn(CLUSTER.lock().await)
}

impl Deref for Turn {
    type Target = MiniDfs;

    fn deref(&self) -> &MiniDfs {
        &self.0
    }
}

impl DerefMut for Turn {
    fn deref_mut(&mut self) -> &mut MiniDfs {
        &mut self.0
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        self.run(&["restore"]);
    }
}
