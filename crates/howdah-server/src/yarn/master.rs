//! A scheduler that is to be an application's master.

use std::net::SocketAddr;
use std::sync::Arc;

use howdah_ballista::ballista_55::Plugin;
use howdah_ballista::parts::Fleet;
use howdah_hadoop::Configuration;
use howdah_protocol::limits::DEFAULT_TIMEOUT;
use howdah_protocol::net::{Access, authority};
use howdah_protocol::proto::LocalFile;
use howdah_protocol::{Error, Result};

use super::launch::digest;
use super::link::Link;
use super::settings::refused;
use crate::{Scheduler, SchedulerOptions};

pub(super) struct Master {
    pub(super) link: Arc<Link>,
    pub(super) fleet: Fleet,
    scheduler: Scheduler,
}

impl Master {
    /// Opens a port on `host`. The program's `files` need not be uploaded to it.
    pub(super) async fn start(host: &str, secret: &str, conf: &Configuration, files: &[LocalFile]) -> Result<Self> {
        let options = SchedulerOptions {
            bind: authority(host, 0),
            access: Access::new(secret)?,
            executor_timeout: conf.get_duration("howdah.network.timeout").map_err(refused)?.unwrap_or(DEFAULT_TIMEOUT),
            plugin: plugin(conf, files)?,
        };
        let link = Arc::new(Link::default());
        let (scheduler, hub) = Scheduler::start_with(options, link.routes()).await?;
        Ok(Self { link, fleet: Fleet::new(hub), scheduler })
    }

    pub(super) fn address(&self) -> SocketAddr {
        self.scheduler.address()
    }

    /// Fails the running and later jobs with `error`.
    pub(super) fn give_up(&self, error: &Error) {
        self.fleet.close(&error.to_string());
        self.link.news.send_modify(|news| news.failure = Some(error.to_string()));
    }
}

pub(super) fn plugin(conf: &Configuration, files: &[LocalFile]) -> Result<Plugin> {
    let files = files.iter().map(|file| (digest(file).to_owned(), file.path.clone().into()));
    Ok(Plugin::new(conf.clone())?.providing(files.collect()))
}
