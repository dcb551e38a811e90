//! How a program gets its context: from its command line, or from calls.

use crate::backend::{Master, Shipment, cluster_error, yarn};
use crate::driver::Driver;
use crate::report::History;
use crate::roles;
use crate::{Context, Result, spark_settings};

use bytes::Bytes;
use howdah_core::blocking::{block_on, runtime};
use howdah_core::classify;
use howdah_core::settings::Settings;
use howdah_core::worker::Connectors;
use howdah_hadoop::{Configuration, Connector, FileSystems};
use howdah_protocol::yarn::{GATEWAY_KEYS, INTERRUPTED, report_beside_driver, scheduler_beside_driver};
use std::path::PathBuf;
use std::sync::{Arc, Weak};
use tokio::signal::unix::{SignalKind, signal};

/// Flags that stand for a setting.
const SHORTHANDS: [(&str, &str); 3] = [
    ("--keytab", "howdah.kerberos.keytab"),
    ("--principal", "howdah.kerberos.principal"),
    ("--proxy-user", "howdah.proxy.user"),
];

/// Makes this program a driver, unless an executor started it to run tasks: then it never returns.
/// Call it first in `main`.
///
/// | Command line | Effect |
/// |---|---|
/// | `--master 'local[N]'`, `'local-cluster[E,C]'`, `df://HOST:PORT` or `yarn` | Where tasks run; by default in this process, on every core |
/// | `--deploy-mode client` or `cluster` | On YARN, whether the driver stays here. See [`Builder::deploy_mode`] |
/// | `--keytab FILE`, `--principal NAME`, `--proxy-user NAME` | Who the program is on a secured site |
/// | `-D key=value` | A Hadoop or `howdah.` setting |
/// | `--report FILE` | Writes every stage and attempt there |
/// | `--files A,B` | Gives those files to the tasks, which find them with [`crate::TaskContext::file`] |
///
/// Other arguments, and all after `--`, are left for [`Context::args`]. Ctrl-C cancels the running jobs, which
/// discard their output.
pub fn init() -> Result<Context> {
    Builder::default().init()
}

/// Describes a [`Context`].
///
/// ```
/// let context = howdah::Context::builder().master("local[2]").set("howdah.executor.memory", "512m").build()?;
/// assert_eq!(context.range(0..100, 4).count()?, 100);
/// # Ok::<(), howdah::Error>(())
/// ```
#[derive(Clone, Default)]
#[must_use]
pub struct Builder {
    master: Option<String>,
    deploy_mode: Option<String>,
    driver_input: Bytes,
    settings: Vec<(String, String)>,
    report: Option<PathBuf>,
    files: Vec<PathBuf>,
    servers: Option<PathBuf>,
    connectors: Vec<(String, Arc<dyn Connector>)>,
    handles_signals: bool,
    args: Vec<String>,
}

impl Context {
    /// Starts to describe a context. [`crate::init`] is the short way.
    pub fn builder() -> Builder {
        Builder::default()
    }

    /// A context that runs `cores` tasks at a time inside this process, for tests and small jobs.
    ///
    /// # Panics
    ///
    /// If `cores` is zero, or the Hadoop site files cannot be read. [`Builder::build`] returns those as errors.
    pub fn local(cores: usize) -> Self {
        Self::builder().master(format!("local[{cores}]")).build().unwrap_or_else(|error| panic!("{error}"))
    }
}

impl Builder {
    /// Where tasks run: `local[N]`, `local-cluster[E,C]`, `df://HOST:PORT` or `yarn`. The default is `local` on every core.
    ///
    /// Executors run copies of this program, so but for `local` it must begin with [`Self::init`] or [`Self::take_role`].
    pub fn master(self, master: impl Into<String>) -> Self {
        Self { master: Some(master.into()), ..self }
    }

    /// Where the driver of a program on YARN runs: here for `client`, the default, or in a container for `cluster`.
    ///
    /// With `cluster`, [`Self::build`] has YARN start this program again with the same arguments. It waits for that
    /// run, prints its output, and exits: it returns a context only there.
    pub fn deploy_mode(self, mode: impl Into<String>) -> Self {
        Self { deploy_mode: Some(mode.into()), ..self }
    }

    /// What the driver reads on standard input, if [`Self::deploy_mode`] moves it to the cluster.
    #[doc(hidden)]
    pub fn driver_input(self, text: String) -> Self {
        Self { driver_input: text.into(), ..self }
    }

    /// Sets a Hadoop or `howdah.` setting, as `-D key=value` does.
    pub fn set(mut self, key: impl Into<String>, value: impl Into<String>) -> Self {
        self.settings.push((key.into(), value.into()));
        self
    }

    /// Writes every stage and attempt to `file`, for failed jobs too: as JSON, or as the job page if its name ends
    /// in `.html`.
    pub fn report(self, file: impl Into<PathBuf>) -> Self {
        Self { report: Some(file.into()), ..self }
    }

    /// Sends a local file to every executor, as `--files` does. Tasks find it by its name, with
    /// [`crate::TaskContext::file`].
    pub fn file(mut self, path: impl Into<PathBuf>) -> Self {
        self.files.push(path.into());
        self
    }

    /// The `howdah` program that `local-cluster` and `yarn` start, in place of `HOWDAH_PROGRAM` or the one on `PATH`.
    pub fn howdah_program(self, path: impl Into<PathBuf>) -> Self {
        Self { servers: Some(path.into()), ..self }
    }

    /// Serves URLs of this scheme with `connector`, in the driver and in the copies of it that take their role from
    /// this builder.
    pub fn connector(mut self, scheme: impl Into<String>, connector: impl Connector) -> Self {
        self.connectors.push((scheme.into(), Arc::new(connector)));
        self
    }

    /// Makes SIGINT and SIGTERM cancel the running jobs, whose actions then clean up and return an error. With no
    /// job running, or on a second signal, the process exits. [`Self::init`] turns this on.
    pub fn handle_signals(self) -> Self {
        Self { handles_signals: true, ..self }
    }

    /// Does what [`init`] does. The command line overrides what this builder was told.
    pub fn init(self) -> Result<Context> {
        self.take_role()?;
        let not_text = |arg| classify::invalid(format_args!("the argument {arg:?} is not UTF-8"));
        let args = std::env::args_os().skip(1).map(|arg| arg.into_string().map_err(not_text));
        self.read_args(args.collect::<Result<_>>()?)?.handle_signals().build()
    }

    /// If an executor started this process, runs its tasks and then exits. Otherwise returns.
    ///
    /// It is for programs that parse their own command line, which call it first in `main`. In every role it sends
    /// logs to standard error as `RUST_LOG` asks, unless a `tracing` subscriber is already installed.
    pub fn take_role(&self) -> Result<()> {
        roles::take(self.connectors());
        Ok(())
    }

    /// Checks the settings and makes the context. No cluster is started or reached yet.
    pub fn build(mut self) -> Result<Context> {
        let (master, mut configuration) = (self.parse_master()?, self.configuration()?);
        // A cluster that is started for this application, on other machines, has no secrets but the driver's.
        if master == Master::Yarn && configuration.get_bool(Configuration::SHARE_SECRETS)?.is_none() {
            configuration.set(Configuration::SHARE_SECRETS, "true")?;
        }
        let stays_behind = |key: &str| configuration.shareable_entries().iter().all(|entry| entry.0 != key);
        if matches!(master, Master::Remote { .. })
            && !configuration.shares_secrets()
            && let Some(key) = (self.settings.iter().map(|(key, _)| spark_settings::in_hadoop(key)))
                .find(|key| Configuration::is_secret(key) && stays_behind(key))
        {
            return Err(classify::invalid(format_args!(
                "{key} is a secret, and secrets are not sent to {master}; put it in a site file or the environment \
                 of the driver and of each executor, or set howdah.secrets.share=true"
            )));
        }
        let advice = self.settings.iter().filter_map(|(key, value)| spark_settings::advice(key, value).transpose());
        let advice = advice.collect::<Result<Vec<_>>>()?;
        if master == Master::Yarn && scheduler_beside_driver().is_some() {
            // The files are in the working folder, and the master sends the report back.
            self.files.iter_mut().for_each(|file| *file = file.file_name().unwrap_or_default().into());
            self.report = self.report.and(report_beside_driver());
        } else if self.is_cluster_mode(&master)? {
            std::process::exit(self.submit(&configuration)?);
        }
        let connectors = self.connectors();
        let file_systems: FileSystems = connectors(configuration);
        let (shipment, history) = (Shipment::new(&self.files, self.servers)?, History::new(self.report)?);
        let driver = Arc::new(Driver::new(master, shipment, file_systems, connectors, history, self.args)?);
        advice.into_iter().for_each(|advice| driver.history.warn(advice));
        if self.handles_signals {
            watch_signals(Arc::downgrade(&driver)).map_err(cluster_error)?;
        }
        Ok(Context::first(driver))
    }

    /// The Hadoop site files, with this builder's settings laid over them.
    pub fn configuration(&self) -> Result<Configuration> {
        let mut configuration = Configuration::load()?;
        if self.parse_master().is_ok_and(|master| master == Master::Yarn) {
            yarn::add_site_file(&mut configuration)?;
        }
        let has_left_gateway = scheduler_beside_driver().is_some();
        let settings = self.settings.iter().map(|(key, value)| (spark_settings::in_hadoop(key), value));
        let mut settings = settings.filter(|(key, _)| !(has_left_gateway && GATEWAY_KEYS.contains(key)));
        settings.try_for_each(|(key, value)| configuration.set(key, value))?;
        Ok(configuration)
    }

    fn parse_master(&self) -> Result<Master> {
        Ok(self.master.as_deref().map(str::parse).transpose().map_err(classify::invalid)?.unwrap_or_default())
    }

    fn is_cluster_mode(&self, master: &Master) -> Result<bool> {
        match (self.deploy_mode.as_deref(), master) {
            (None | Some("client"), _) => Ok(false),
            (Some("cluster"), Master::Yarn) => Ok(true),
            (Some("cluster"), _) => Err(classify::invalid("--deploy-mode cluster needs --master yarn")),
            (Some(other), _) => {
                Err(classify::invalid(format_args!("--deploy-mode is client or cluster, not {other:?}")))
            }
        }
    }

    /// Runs this program in the cluster, and returns the exit code for this process.
    fn submit(self, configuration: &Configuration) -> Result<i32> {
        roles::check_would_serve()?;
        let (settings, shipment) = (Settings::read(configuration)?, Shipment::new(&self.files, self.servers)?);
        // It shows a wrong path now, and leaves no earlier run's report in place.
        History::new(self.report.clone())?;
        let submitted = yarn::submit(&shipment, (&settings, configuration), self.report.as_deref(), self.driver_input);
        block_on(submitted).map_err(cluster_error)
    }

    fn connectors(&self) -> Connectors {
        let own = self.connectors.clone();
        Arc::new(move |configuration| {
            let mut file_systems = FileSystems::new(configuration);
            howdah_hdfs::register(&mut file_systems);
            howdah_s3::register(&mut file_systems);
            own.iter().for_each(|(scheme, connector)| file_systems.register(scheme, connector.clone()));
            file_systems
        })
    }

    /// Adds a setting written `key=value`.
    fn define(self, definition: &str) -> Result<Self> {
        // The text is not repeated: it may be a secret whose key was left out.
        let (key, value) = definition.split_once('=').ok_or_else(|| classify::invalid("-D takes key=value"))?;
        Ok(self.set(key, value))
    }

    /// Takes our flags from among arguments that are otherwise the program's own, and so unknown to us.
    fn read_args(mut self, args: Vec<String>) -> Result<Self> {
        let mut args = args.into_iter();
        while let Some(arg) = args.next() {
            let (flag, attached) = match arg.strip_prefix("-D") {
                Some(definition) => ("-D", Some(definition).filter(|text| !text.is_empty())),
                None => arg.split_once('=').map_or((&*arg, None), |(flag, value)| (flag, Some(value))),
            };
            let missing = || classify::invalid(format_args!("{flag} needs a value"));
            let mut value = || attached.map(str::to_owned).or_else(|| args.next()).ok_or_else(missing);
            match flag {
                "--master" => self = self.master(value()?),
                "--deploy-mode" => self = self.deploy_mode(value()?),
                "--report" => self = self.report(value()?),
                "--files" => self.files.extend(value()?.split(',').filter(|path| !path.is_empty()).map(PathBuf::from)),
                "-D" => self = self.define(&value()?)?,
                "--" => self.args.extend(args.by_ref()),
                _ => match SHORTHANDS.iter().find(|(known, _)| *known == flag) {
                    Some((_, key)) => self = self.set(*key, value()?),
                    None => self.args.push(arg),
                },
            }
        }
        Ok(self)
    }
}

impl std::fmt::Debug for Builder {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Builder").field("master", &self.master).finish_non_exhaustive()
    }
}

fn watch_signals(driver: Weak<Driver>) -> std::io::Result<()> {
    let _inside = runtime().enter();
    let (mut interrupts, mut terminations) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    runtime().spawn(async move {
        tokio::select! { _ = interrupts.recv() => {}, _ = terminations.recv() => {} }
        runtime().spawn_blocking(move || match driver.upgrade() {
            Some(driver) if driver.interrupt() => {}
            idle => {
                idle.map(|driver| driver.stop());
                std::process::exit(INTERRUPTED);
            }
        });
        tokio::select! { _ = interrupts.recv() => {}, _ = terminations.recv() => {} }
        std::process::exit(INTERRUPTED);
    });
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(line: &str) -> Result<Builder> {
        Builder::default().read_args(line.split(' ').map(str::to_owned).collect())
    }

    #[test]
    fn our_flags_are_taken_from_among_the_programs() {
        let builder = read("in --master=local[3] -D a=b=c --k=1 -Dd= --report r.json out -- --master x").unwrap();
        assert_eq!(builder.args, ["in", "--k=1", "out", "--master", "x"]);
        assert_eq!(builder.settings, [("a".into(), "b=c".into()), ("d".into(), String::new())]);
        assert_eq!((builder.master.as_deref(), builder.report), (Some("local[3]"), Some("r.json".into())));
        assert!(read("--master").is_err() && read("-D novalue").is_err());
    }

    #[test]
    fn a_secret_is_refused_for_a_shared_scheduler_and_not_repeated() {
        let error =
            read("--master df://127.0.0.1:1 -D fs.s3a.secret.key=hunter2").unwrap().build().unwrap_err().to_string();
        assert!(error.contains("fs.s3a.secret.key") && !error.contains("hunter2"), "{error}");
    }
}
