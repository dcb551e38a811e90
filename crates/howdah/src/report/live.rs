//! Shows a program while it runs. Nothing appears, and no port opens, until its jobs have run for a second.

use super::progress;
use super::record::Record;
use super::server::Server;
use super::terminal::{Bars, say};
use crate::Result;
use howdah_core::classify;
use howdah_core::settings::Settings;
use parking_lot::Mutex;
use std::io::IsTerminal;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

const QUIET_MS: u64 = 1000;
const FRAME: Duration = Duration::from_millis(200);

/// Whoever locks both this and the record locks this first.
#[derive(Default)]
pub(super) struct Live {
    /// `None` if there is no terminal, or progress is turned off.
    bars: Option<Bars>,
    /// Whether the program has run long enough to be shown.
    is_long: bool,
    /// Whether the page is to be served from then on.
    page_is_due: bool,
    server: Option<Server>,
}

impl Live {
    pub(super) fn start(live: &Arc<Mutex<Self>>, record: &Arc<Record>, settings: &Settings) -> Result<()> {
        let mut this = live.lock();
        this.bars = (settings.ui_progress && std::io::stderr().is_terminal()).then(Bars::default);
        match &settings.ui_address {
            _ if !settings.ui_enabled => {}
            Some(address) => {
                let server = Server::start(address, record.clone()).map_err(|error| {
                    classify::invalid(format_args!(
                        "cannot serve the job page at {address}: {error}; set howdah.ui.address to a HOST:PORT of \
                         this machine, with port 0 for a free one"
                    ))
                })?;
                say(&format!("job page: {}", this.server.insert(server).url));
            }
            // A page whose address is told to nobody is of no use.
            None => this.page_is_due = this.bars.is_some() || tracing::enabled!(tracing::Level::INFO),
        }
        if this.bars.is_some() || this.page_is_due {
            let (live, record) = (Arc::downgrade(live), record.clone());
            // A thread of its own, because a paused terminal blocks whoever writes to it.
            std::thread::Builder::new().name("howdah-progress".into()).spawn(move || {
                while live.upgrade().is_some_and(|live| live.lock().refresh(&record)) {
                    std::thread::sleep(FRAME);
                }
            })?;
        }
        Ok(())
    }

    /// Returns whether there is more to come.
    fn refresh(&mut self, record: &Arc<Record>) -> bool {
        let (state, now) = (record.state.lock(), record.now_ms());
        if state.running_jobs > 0 && now - state.busy_since_ms >= QUIET_MS {
            let bars = progress::bars(&state.report, now);
            drop(state);
            self.is_long = true;
            if std::mem::take(&mut self.page_is_due) {
                self.serve_page(Ipv4Addr::LOCALHOST.into(), record);
            }
            if let Some(shown) = &mut self.bars {
                shown.draw(bars);
            }
        }
        self.bars.is_some() || self.page_is_due
    }

    pub(super) fn page_url(&mut self, host: IpAddr, record: &Arc<Record>) -> Option<String> {
        self.page_is_due = false;
        if self.server.is_none() {
            self.serve_page(host, record);
        }
        Some(self.server.as_ref()?.url.clone())
    }

    fn serve_page(&mut self, host: IpAddr, record: &Arc<Record>) {
        self.server = Server::start(&SocketAddr::new(host, 0).to_string(), record.clone())
            .inspect_err(|error| tracing::warn!("cannot serve the job page: {error}"))
            .ok();
        match &self.server {
            Some(server) if self.bars.is_some() => say(&format!("job page: {}", server.url)),
            Some(server) => tracing::info!("job page: {}", server.url),
            None => {}
        }
    }

    /// Takes the bars away before an action returns, since its caller may print.
    pub(super) fn clear(&mut self) {
        if let Some(bars) = &mut self.bars {
            bars.draw(Vec::new());
        }
    }

    pub(super) fn finish(&mut self, record: &Record) {
        self.clear();
        self.page_is_due = false;
        if self.bars.take().is_some() && self.is_long {
            let summary = progress::summary(&record.state.lock().report);
            say(&summary);
        }
    }

    pub(super) fn page_is_watched(&self) -> bool {
        self.server.as_ref().is_some_and(Server::is_watched)
    }

    /// Gives an open page the final report.
    pub(super) fn close_page(&mut self) {
        if let Some(server) = self.server.take() {
            server.stop();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::report::record::State;
    use std::time::Instant;

    #[test]
    fn nothing_shows_and_no_port_opens_until_jobs_have_run_for_a_second() {
        let record = Arc::new(Record { start: Instant::now() - Duration::from_secs(2), state: Mutex::default() });
        let mut live = Live { page_is_due: true, ..Live::default() };
        let mut shows = |running_jobs, busy_since_ms| {
            *record.state.lock() = State { running_jobs, busy_since_ms, ..Default::default() };
            live.refresh(&record);
            (live.is_long, live.server.is_some())
        };
        assert_eq!(shows(0, 0), (false, false), "the program is old, but runs no job");
        assert_eq!(shows(1, record.now_ms()), (false, false), "its job has just begun");
        assert_eq!(shows(1, 0), (true, true));
    }
}
