//! What a container is started with.
//!
//! A node writes the command and the environment into a script, and shows that in the logs. So they hold only fixed
//! words and digests, and all else travels in the container's credentials.

use std::collections::HashMap;
use std::path::Path;
use std::time::SystemTime;

use futures::future::try_join_all;
use howdah_hadoop::security::{Credentials, Token, User};
use howdah_hadoop::{Configuration, FileSystems};
use howdah_protocol::Result;
use howdah_protocol::artifacts::{ArtifactStore, Upload};
use howdah_protocol::proto::{LocalFile, YarnJob};
use prost::Message;

use super::manager;
use super::messages::{LaunchContext, Node};
use super::settings::refused;
use super::staging::{self, Staging};

/// The name of the [`Handover`] among a container's secrets.
pub(super) const HANDOVER: &str = "howdah.handover";
const PROGRAM: &str = "howdah";
const FIXED_ENVIRONMENT: [(&str, &str); 3] = [
    ("RUST_LOG", "off,howdah=info"),
    // YARN limits virtual memory too, of which allocators reserve far more than they use.
    ("MALLOC_ARENA_MAX", "4"),
    ("MIMALLOC_ARENA_RESERVE", "128MiB"),
];
/// With those of `howdah.yarn.env`, the variables that containers get.
const PASSED_ON: [&str; 5] = ["HADOOP_CREDSTORE_PASSWORD", "HADOOP_PROXY_USER", "RUST_BACKTRACE", "RUST_LOG", "TZ"];

/// What one `howdah` tells the same `howdah` in a container.
#[derive(Clone, PartialEq, Message)]
#[prost(skip_debug)]
pub(super) struct Handover {
    #[prost(string, tag = 1)]
    pub(super) secret: String,
    #[prost(map = "string, string")]
    pub(super) settings: HashMap<String, String>,
    #[prost(map = "string, string")]
    pub(super) environment: HashMap<String, String>,
    /// `howdah`, the program, and its files, with their paths in the container.
    #[prost(message, repeated)]
    pub(super) files: Vec<LocalFile>,
    #[prost(message, optional)]
    pub(super) executor: Option<ExecutorPart>,
    #[prost(message, optional)]
    pub(super) driver: Option<DriverPart>,
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct ExecutorPart {
    #[prost(string, tag = 1)]
    pub(super) scheduler: String,
    #[prost(uint32)]
    pub(super) cores: u32,
}

#[derive(Clone, PartialEq, Message)]
#[prost(skip_debug)]
pub(super) struct DriverPart {
    #[prost(message, required, tag = 1)]
    pub(super) job: YarnJob,
    /// The master may have no right to ask for these.
    #[prost(message, repeated)]
    pub(super) nodes: Vec<Node>,
    #[prost(string)]
    pub(super) user: String,
    /// Those that the application was submitted with.
    #[prost(bytes)]
    pub(super) credentials: Vec<u8>,
    /// What Hadoop's site files say. The driver reads its own arguments again.
    #[prost(map = "string, string")]
    pub(super) site: HashMap<String, String>,
    /// What it has beyond an executor's. Tasks get their keys from the driver, which keeps them fresh.
    #[prost(map = "string, string")]
    pub(super) environment: HashMap<String, String>,
    /// Other site files, tokens and keys, by their name in the driver's folder of settings.
    #[prost(map = "string, bytes")]
    pub(super) private_files: HashMap<String, Vec<u8>>,
    /// The name of the application's folder among the staged files, if someone waits for its output.
    #[prost(string, optional)]
    pub(super) outbox: Option<String>,
}

/// Makes the launch contexts of one application.
pub(super) struct Launches {
    pub(super) conf: Configuration,
    pub(super) staging: Staging,
    /// `howdah`, the program, and its files, with their paths here.
    pub(super) files: Vec<LocalFile>,
    /// What every container is told.
    pub(super) handover: Handover,
    /// Those that the application is submitted with, which the ResourceManager renews.
    pub(super) credentials: Credentials,
}

impl Launches {
    /// For an application that is yet to be submitted. Returns once its files are staged, and with its user's name.
    pub(super) async fn prepare(file_systems: &FileSystems, secret: &str, job: &YarnJob) -> Result<(Self, String)> {
        let conf = file_systems.configuration();
        let user = User::new(conf).map_err(refused)?;
        let notes = conf.get_text("howdah.artifacts.dir").map_or_else(std::env::temp_dir, Into::into);
        let (own, notes) = (Path::new("/proc/self/exe"), ArtifactStore::open(&notes, u64::MAX).ok());
        let artifact = Some(Upload::open(PROGRAM, own, notes.as_ref()).await?.artifact);
        let files = [&[LocalFile { artifact, path: own.display().to_string() }], &job.files[..]].concat();
        let name = staging::short_name(&user).await;
        let staging = Staging::open(file_systems, &name).await.map_err(refused)?;
        // One after the other, since the program may be `howdah` itself.
        for file in &files {
            staging.stage(file).await.map_err(refused)?;
        }
        let in_container = |file: &LocalFile| LocalFile { path: link(file, &files[0]), ..file.clone() };
        let handover = Handover {
            secret: secret.into(),
            settings: conf.shareable_entries().into_iter().collect(),
            environment: environment(conf, &user),
            files: files.iter().map(in_container).collect(),
            executor: None,
            driver: None,
        };
        Ok((Self { conf: conf.clone(), staging, files, handover, credentials: delegate(conf).await? }, name))
    }

    /// Starts `howdah yarn` with these `arguments`, which the shell reads.
    pub(super) async fn context(&self, arguments: &str, handover: &Handover) -> Result<LaunchContext> {
        let staged = try_join_all(self.files.iter().map(|file| self.staging.stage(file))).await.map_err(refused)?;
        let mut command = Vec::new();
        let mut resources = HashMap::new();
        for (file, resource) in self.files.iter().zip(staged) {
            let link = link(file, &self.files[0]);
            if self.staging.is_exposed {
                command.push(format!("echo '{}  {link}' | sha256sum --check --quiet >&2 &&", digest(file)));
            }
            resources.insert(link, resource);
        }
        command.push(format!("exec ./{PROGRAM} yarn {arguments}"));

        let is_stale = self.credentials.tokens().any(is_near_its_end);
        let mut credentials = if is_stale { delegate(&self.conf).await? } else { self.credentials.clone() };
        credentials.set_secret(HANDOVER, handover.encode_to_vec());
        let environment = FIXED_ENVIRONMENT.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect();
        Ok(LaunchContext { resources, credentials: credentials.to_bytes(), environment, command })
    }
}

async fn delegate(conf: &Configuration) -> Result<Credentials> {
    User::new(conf).map_err(refused)?.delegate(&manager::renewer(conf)?).await.map_err(refused)
}

/// Whether half of the longest life that renewals can give it has passed.
fn is_near_its_end(token: &Token) -> bool {
    token.longest_life().is_some_and(|(issued, life)| SystemTime::now() > issued + life / 2)
}

pub(super) fn digest(file: &LocalFile) -> &str {
    file.artifact.as_ref().map_or("", |artifact| &artifact.sha256)
}

/// A node makes only one link to each file, however many are asked for.
fn link(file: &LocalFile, howdah: &LocalFile) -> String {
    if digest(file) == digest(howdah) { PROGRAM.into() } else { format!("files/{}", digest(file)) }
}

fn environment(conf: &Configuration, user: &User) -> HashMap<String, String> {
    let named = conf.get_list("howdah.yarn.env");
    let mut environment = variables(|name| PASSED_ON.contains(&name) || named.iter().any(|named| named == name));
    environment.insert("HADOOP_USER_NAME".into(), user.own_name());
    environment
}

/// Some of this process's environment.
pub(super) fn variables(is_wanted: impl Fn(&str) -> bool) -> HashMap<String, String> {
    let all =
        std::env::vars_os().filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)));
    all.filter(|(name, _)| is_wanted(name)).collect()
}
