//! A `howdah` process that a NodeManager has started.

use std::collections::HashMap;
use std::fs::{self, DirBuilder};
use std::io::Write;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, io};

use howdah_hadoop::Configuration;
use howdah_hadoop::security::{Credentials, Token};
use howdah_protocol::net::Access;
use howdah_protocol::{Error, Result};
use prost::Message;

use super::launch::{HANDOVER, Handover};
use super::master::plugin;
use super::settings::refused;
use crate::{Executor, ExecutorOptions};

/// The names of a driver's private files.
pub(super) const KEYTAB: &str = "keytab";
pub(super) const KRB5_CONF: &str = "krb5.conf";
pub(super) const TOKENS: &str = "tokens";
pub(super) const SECRET: &str = "secret";

const TOKEN_FILE: &str = "HADOOP_TOKEN_FILE_LOCATION";
/// The node's own. An application has only the settings of its gateway.
const DROPPED: [&str; 10] = [
    "HADOOP_CONF_DIR",
    "HADOOP_HOME",
    "HBASE_CONF_DIR",
    "HBASE_HOME",
    "HIVE_CONF_DIR",
    "SPARK_CONF_DIR",
    "SPARK_HOME",
    "YARN_CONF_DIR",
    TOKEN_FILE,
    "RUST_LOG",
];

/// What YARN and the application's master gave this process.
pub struct Container {
    id: String,
    pub(super) host: String,
    pub(super) handover: Handover,
    pub(super) conf: Configuration,
    /// The folder of site files and keys, if it runs the driver.
    pub(super) private: PathBuf,
    pub(super) master_token: Option<Token>,
    scratch: PathBuf,
}

impl Container {
    /// Reads the container's credentials, and gives this process the application's environment.
    ///
    /// # Safety
    ///
    /// It changes the environment, so no other thread may be running.
    pub unsafe fn enter() -> Result<Self> {
        let variable =
            |name| env::var(name).map_err(|_| refused(format!("only YARN runs this command: {name} is not set")));
        let (id, host, disks) = (variable("CONTAINER_ID")?, variable("NM_HOST")?, variable("LOCAL_DIRS")?);
        let token_file = variable(TOKEN_FILE)?;
        // Some nodes leave it to the folders above to keep others out.
        let _ = fs::set_permissions(&token_file, PermissionsExt::from_mode(0o600));
        let credentials = fs::read(&token_file).map_err(Error::setup("read the container's credentials"))?;
        let credentials = Credentials::parse(&credentials).map_err(refused)?;
        let handover = credentials.secret(HANDOVER).ok_or_else(|| refused("Howdah did not start this container"))?;
        let mut handover = Handover::decode(handover).map_err(refused)?;
        let here = env::current_dir().map_err(Error::setup("find the container's folder"))?;
        handover.files.iter_mut().for_each(|file| file.path = here.join(&file.path).display().to_string());

        // Each of the node's disks has a folder for this container, which goes with it. Containers take turns.
        let disks: Vec<_> = disks.split(',').collect();
        let scratch = Path::new(disks[number_in(&id, 0) as usize % disks.len()]).join(&id).join("scratch");
        let (private, mut environment) = (here.join("conf"), handover.environment.clone());
        // What is particular to this container.
        let mut settings = HashMap::new();
        environment.insert("TMPDIR".into(), scratch.display().to_string());
        settings.extend(
            ["howdah.local.dir", "howdah.artifacts.dir"].map(|key| (key.into(), scratch.display().to_string())),
        );
        let prepare = || Error::setup("write in the container's folder");
        DirBuilder::new().recursive(true).mode(0o700).create(&scratch).map_err(prepare())?;
        if let Some(driver) = &handover.driver {
            environment.extend(driver.environment.clone());
            let files =
                driver.private_files.clone().into_iter().chain([(SECRET.into(), handover.secret.clone().into())]);
            unpack(&private, (files.collect(), &driver.site), &mut settings, &mut environment).map_err(prepare())?;
        }
        // SAFETY: the caller has no other thread.
        unsafe {
            DROPPED.iter().for_each(|name| env::remove_var(name));
            environment.iter().for_each(|(name, value)| env::set_var(name, value));
        }
        let mut conf = Configuration::load().map_err(refused)?;
        handover.settings.iter().chain(&settings).try_for_each(|(key, value)| conf.set(key, value)).map_err(refused)?;
        let master_token = credentials.tokens().find(|token| token.kind == "YARN_AM_RM_TOKEN").cloned();
        Ok(Self { id, host, handover, conf, private, master_token, scratch })
    }

    /// Which attempt of its application this belongs to, from 1.
    pub(super) fn attempt(&self) -> u32 {
        number_in(&self.id, 1)
    }

    /// Runs tasks until the scheduler dismisses this executor or ends.
    pub async fn run_executor(self) -> Result<()> {
        let part = self.handover.executor.unwrap_or_default();
        let options = ExecutorOptions {
            id: Some(self.id.clone()),
            scheduler: part.scheduler.clone(),
            host: Some(self.host.clone()),
            cores: part.cores,
            work_dir: self.scratch,
            access: Access::new(&self.handover.secret)?,
            // The master replaces an executor that it has lost.
            rejoin_timeout: Duration::ZERO,
            plugin: plugin(&self.conf, &self.handover.files)?,
            ..ExecutorOptions::default()
        };
        let executor = Executor::start(options).await.map_err(advise_on_gateway)?;
        tracing::info!(
            "executor {} on {} has joined {}, with {} cores",
            self.id,
            self.host,
            part.scheduler,
            part.cores
        );
        match executor.wait().await {
            Ok(()) => tracing::info!("the executor was told to stop"),
            Err(error) => tracing::info!("the executor ends: {error}"),
        }
        Ok(())
    }
}

pub(super) fn advise_on_gateway(error: Error) -> Error {
    match error {
        Error::SchedulerUnreachable { address, cause } => refused(format!(
            "cannot reach the application's master at {address}: {cause}; if nodes cannot dial the gateway there, set \
             howdah.driver.host, or use --deploy-mode cluster"
        )),
        other => other,
    }
}

/// One of the numbers in a container's id, counted from the last.
fn number_in(id: &str, position: usize) -> u32 {
    id.rsplit('_').nth(position).and_then(|number| number.parse().ok()).unwrap_or(0)
}

/// Makes `folder` what a gateway has, and points the settings and the environment at it.
fn unpack(
    folder: &Path,
    (files, site): (HashMap<String, Vec<u8>>, &HashMap<String, String>),
    settings: &mut HashMap<String, String>,
    environment: &mut HashMap<String, String>,
) -> io::Result<()> {
    DirBuilder::new().mode(0o700).create(folder)?;
    let text = |path: &Path| path.display().to_string();
    for (name, contents) in files {
        let path = folder.join(&name);
        write_private(&path, &contents)?;
        match &*name {
            KEYTAB => settings.insert("howdah.kerberos.keytab".into(), text(&path)),
            KRB5_CONF => environment.insert("KRB5_CONFIG".into(), text(&path)),
            TOKENS => environment.insert(TOKEN_FILE.into(), text(&path)),
            _ => None,
        };
    }
    environment.insert("HADOOP_CONF_DIR".into(), text(folder));
    write_private(&folder.join("core-site.xml"), site_file(site.iter().chain(&*settings)).as_bytes())
}

fn write_private(path: &Path, contents: &[u8]) -> io::Result<()> {
    fs::File::options().write(true).create_new(true).mode(0o600).open(path)?.write_all(contents)
}

fn site_file<'a>(settings: impl Iterator<Item = (&'a String, &'a String)>) -> String {
    let escape =
        |text: &str| text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('\r', "&#13;");
    let properties = settings.map(|(key, value)| {
        format!("<property><name>{}</name><value>{}</value></property>\n", escape(key), escape(value))
    });
    format!("<configuration>\n{}</configuration>\n", String::from_iter(properties))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn settings_reach_a_driver_as_they_were() {
        let folder = tempfile::tempdir().unwrap();
        let values = ["</value> &amp; ]]>", " a\r\n\tb ", "é'\""];
        let settings = HashMap::from(values.map(|value| (format!("key<{}", value.len()), value.to_owned())));
        fs::write(folder.path().join("core-site.xml"), site_file(settings.iter())).unwrap();
        assert_eq!(HashMap::from_iter(Configuration::load_dir(folder.path()).unwrap().entries()), settings);
    }
}
