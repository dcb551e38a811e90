//! The ResourceManager, as its clients see it.

use std::time::Duration;

use howdah_hadoop::Configuration;
use howdah_hadoop::rpc::{Client, Login, Options, RpcError, ServerPrincipal};
use howdah_hadoop::security::token_service;
use howdah_protocol::proto::YarnJob;
use howdah_protocol::{Error, Result};
use prost::Message;
use tokio::time::{Instant, sleep};

use super::messages::{
    ApplicationId, Kill, LaunchContext, Many, NewApplication, Node, One, QueueInfo, QueueRights, Report, State,
    Submission,
};
use super::settings::{Settings, refused};

const PROTOCOL: &str = "org.apache.hadoop.yarn.api.ApplicationClientProtocolPB";
const PRINCIPAL: &str = "yarn.resourcemanager.principal";
const CLIENT_PORT: u16 = 8032;
const FAILOVER_PAUSE: Duration = Duration::from_secs(1);
/// Hadoop's own default.
const FAILOVER_PATIENCE: Duration = Duration::from_secs(900);
/// How many queues a message lists.
const LISTED_QUEUES: usize = 20;

/// The host and port of one `service` of each ResourceManager. The service is the part of its key before `address`.
pub(super) fn addresses(conf: &Configuration, service: &str, default_port: u16) -> Result<Vec<String>> {
    let has_several = conf.get_bool("yarn.resourcemanager.ha.enabled").map_err(refused)? == Some(true);
    let ids = conf.get_list("yarn.resourcemanager.ha.rm-ids").into_iter().map(|id| format!(".{id}"));
    let suffixes = if has_several { ids.collect() } else { vec![String::new()] };
    let address = |suffix: &String| {
        let named = |key: &str| conf.get_text(&format!("yarn.resourcemanager.{key}{suffix}"));
        let address = named(&format!("{service}address")).or_else(|| named("hostname"))?;
        Some(if address.contains(':') { address } else { format!("{address}:{default_port}") })
    };
    suffixes.iter().map(address).collect::<Option<Vec<_>>>().filter(|found| !found.is_empty()).ok_or_else(|| {
        refused(format!(
            "the settings name no ResourceManager (yarn.resourcemanager.hostname or \
             yarn.resourcemanager.{service}address, for each of yarn.resourcemanager.ha.rm-ids); set HADOOP_CONF_DIR \
             or YARN_CONF_DIR to the folder that holds yarn-site.xml"
        ))
    })
}

pub(super) fn client_addresses(conf: &Configuration) -> Result<Vec<String>> {
    addresses(conf, "", CLIENT_PORT)
}

/// How long a ResourceManager that has answered may be away.
pub(super) fn patience(conf: &Configuration) -> Result<Duration> {
    Ok(conf.get_duration("yarn.resourcemanager.connect.max-wait.ms").map_err(refused)?.unwrap_or(FAILOVER_PATIENCE))
}

pub(super) fn options(protocol: &'static str, conf: &Configuration, login: Login) -> Result<Options> {
    let mut options = Options::new(protocol, conf).map_err(refused)?;
    (options.login, options.first_pause, options.longest_pause) = (login, FAILOVER_PAUSE / 8, FAILOVER_PAUSE);
    Ok(options)
}

/// Makes a call for an application that exists, and so sits out a restart of the only ResourceManager too.
pub(super) async fn insist<R: Message + Default>(
    client: &Client,
    method: &str,
    request: &impl Message,
    patience: Duration,
) -> Result<R, RpcError> {
    let start = Instant::now();
    loop {
        match client.call(method, request).await {
            Err(error @ RpcError::Unreachable { .. }) if start.elapsed() < patience => {
                tracing::warn!("waiting for the ResourceManager: {error}");
            }
            answer => return answer,
        }
        sleep(FAILOVER_PAUSE.max(start.elapsed() / 10)).await;
    }
}

/// The principal that renews an application's tokens.
pub(super) fn renewer(conf: &Configuration) -> Result<String> {
    let first = client_addresses(conf)?.remove(0).to_lowercase();
    let host = first.rsplit_once(':').map_or(&*first, |(host, _)| host);
    Ok(conf.get_text(PRINCIPAL).unwrap_or_default().replace("_HOST", host))
}

pub(super) struct Manager {
    client: Client,
    patience: Duration,
}

impl Manager {
    pub(super) async fn new(conf: &Configuration) -> Result<Self> {
        let (addresses, mut services) = (client_addresses(conf)?, Vec::new());
        for address in &addresses {
            services.extend(token_service(address, conf).await);
        }
        // A workflow's launcher has this token in place of a ticket.
        let login = Login::UserOrToken { kind: "RM_DELEGATION_TOKEN", names: vec![services.join(",")] };
        let mut options = options(PROTOCOL, conf, login)?;
        options.server = ServerPrincipal::from_settings(conf, PRINCIPAL).map_err(refused)?;
        options.failover_attempts = (patience(conf)?.as_secs() as u32).saturating_mul(addresses.len() as u32);
        Ok(Self { client: Client::new(addresses, options), patience: patience(conf)? })
    }

    async fn call<R: Message + Default>(&self, method: &str, request: &impl Message) -> Result<R> {
        self.client.call(method, request).await.map_err(explain)
    }

    pub(super) async fn new_application(&self) -> Result<NewApplication> {
        self.call("getNewApplication", &()).await
    }

    pub(super) async fn nodes(&self) -> Result<Vec<Node>> {
        // The request's first field lists states, and a number is encoded as such a field.
        Ok(self.call::<Many<Node>>("getClusterNodes", &Node::RUNNING).await?.items)
    }

    /// `None` if there is no such queue.
    pub(super) async fn queue(&self, name: &str) -> Result<Option<QueueInfo>> {
        Ok(self.call::<Many<QueueInfo>>("getQueueInfo", &name.to_owned()).await?.items.pop())
    }

    /// The queues that this user may submit to, parents included.
    pub(super) async fn open_queues(&self) -> Result<Vec<String>> {
        let queues = self.call::<Many<QueueRights>>("getQueueUserAcls", &()).await?.items;
        Ok(queues.into_iter().filter(|queue| !queue.rights.is_empty()).map(|queue| queue.queue).collect())
    }

    /// What follows a refusal that another queue may cure.
    pub(super) async fn queue_advice(&self) -> String {
        let mut queues = self.open_queues().await.unwrap_or_default();
        queues.retain(|queue| queue != "root");
        queues.sort();
        queues.truncate(LISTED_QUEUES);
        match queues.is_empty() {
            true => "no queue is open to you, so ask for one and name it in howdah.yarn.queue".into(),
            false => format!("howdah.yarn.queue names the queue, and you may use: {}", queues.join(", ")),
        }
    }

    /// Returns once a queue has accepted it.
    pub(super) async fn submit(&self, submission: Submission) -> Result<Report> {
        let (id, queue, request) = (submission.id, submission.queue.clone(), One { item: submission });
        let refusal = match self.client.call::<()>("submitApplication", &request).await {
            Err(error @ RpcError::Exception { .. }) => error.to_string(),
            sent => {
                sent.map_err(explain)?;
                let report = self.wait_until(id, |report| report.state() >= State::Accepted).await?;
                // One that has run already may have failed for any reason.
                if report.state() != State::Failed || report.has_run() {
                    eprintln!("YARN application {id}, in the queue {}", report.queue);
                    return Ok(report);
                }
                one_line(&report.diagnostics)
            }
        };
        Err(refused(format!(
            "YARN refused the application for the queue {queue}: {refusal}; {}",
            self.queue_advice().await
        )))
    }

    pub(super) async fn report(&self, id: ApplicationId) -> Result<Report> {
        let answer =
            insist::<One<Report>>(&self.client, "getApplicationReport", &One { item: id }, self.patience).await;
        Ok(answer.map_err(explain)?.item)
    }

    /// The first report that `is_wanted`, or that of the application's end. It asks often at first.
    pub(super) async fn wait_until(&self, id: ApplicationId, is_wanted: impl Fn(&Report) -> bool) -> Result<Report> {
        let start = Instant::now();
        loop {
            let report = self.report(id).await?;
            if is_wanted(&report) || report.state() >= State::Finished {
                return Ok(report);
            }
            sleep((start.elapsed() / 20).clamp(Duration::from_millis(3), Duration::from_secs(1))).await;
        }
    }

    /// A warning, if the application still waits for the container of its master.
    pub(super) async fn why_no_master(&self, id: ApplicationId) -> Option<String> {
        let report = self.report(id).await.ok()?;
        (report.state() == State::Accepted && !report.has_container()).then(|| {
            format!(
                "the queue {} is full, so the application waits for its first container ({}); choose another queue \
                 with howdah.yarn.queue",
                report.queue,
                one_line(&report.diagnostics)
            )
        })
    }

    pub(super) async fn kill(&self, id: ApplicationId, reason: &str) -> Result<()> {
        self.call::<()>("forceKillApplication", &Kill { id, reason: reason.into() }).await?;
        self.wait_until(id, |_| false).await.map(drop)
    }
}

impl Submission {
    /// One whose master YARN starts from `master`, unless that has no command.
    pub(super) fn new(id: ApplicationId, job: &YarnJob, settings: &Settings, master: LaunchContext) -> Self {
        Self {
            id,
            name: settings.name.clone().unwrap_or_else(|| job.name.clone()),
            queue: settings.queue.clone(),
            is_unmanaged: master.command.is_empty(),
            master,
            attempts: settings.attempts,
            master_size: None,
            kind: "HOWDAH".into(),
            tags: settings.tags.clone(),
        }
    }
}

fn explain(error: RpcError) -> Error {
    refused(match error {
        RpcError::Exception { .. } => format!("the ResourceManager refused: {error}"),
        RpcError::Login(_) => format!("cannot log in to the ResourceManager: {error}"),
        _ => format!("cannot reach the ResourceManager ({error}); check that it runs where yarn-site.xml says"),
    })
}

/// YARN's diagnostics, without stack traces and line ends.
pub(super) fn one_line(diagnostics: &str) -> String {
    const LONGEST: usize = 1500;
    let lines = diagnostics.lines().filter(|line| !line.starts_with('\t'));
    let mut text = lines.flat_map(str::split_whitespace).collect::<Vec<_>>().join(" ");
    text.truncate(text.floor_char_boundary(LONGEST));
    text.trim_end_matches('.').replace(char::is_control, "\u{fffd}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn addresses_come_from_their_own_keys_or_from_the_host_names() {
        let mut conf = Configuration::default();
        assert!(client_addresses(&conf).unwrap_err().to_string().contains("yarn-site.xml"));
        let mut set = |key: &str, value| conf.set(&format!("yarn.resourcemanager.{key}"), value).unwrap();
        set("ha.enabled", "true");
        set("ha.rm-ids", "a, b");
        set("hostname.a", "One");
        set("hostname.b", "two");
        set("scheduler.address.b", "other:1");
        set("principal", "rm/_HOST@REALM");
        assert_eq!(client_addresses(&conf).unwrap(), ["One:8032", "two:8032"]);
        assert_eq!(addresses(&conf, "scheduler.", 8030).unwrap(), ["One:8030", "other:1"]);
        assert_eq!(renewer(&conf).unwrap(), "rm/one@REALM");
    }
}
