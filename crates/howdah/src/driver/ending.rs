//! Ends an application, and gives YARN the same account of it as the report.

use super::{Connection, Driver};
use crate::Result;
use crate::report::{History, Status};
use howdah_core::blocking::block_on;
use howdah_hadoop::Configuration;
use howdah_protocol::proto::FinalStatus;
use std::sync::Arc;

impl Driver {
    /// Has the report and YARN show the application as failed, unless it was interrupted.
    pub(crate) fn note_failure(&self, reason: &str) {
        self.history.conclude(self.stopped.is_cancelled(), Some(reason.into()));
    }

    /// Ends the application: its data goes, and so does a cluster that this process started.
    pub(crate) fn stop(&self) -> Result<()> {
        self.history.conclude(self.stopped.is_cancelled(), None);
        self.interrupt();
        // Held throughout, so that a second caller cannot end the process before the first is done.
        let mut connection = self.connection.lock();
        leave(connection.take(), &self.history, self.file_systems.configuration());
        let saved = self.history.finish();
        self.history.close_page();
        saved
    }

    /// Stops as a context that seems to have succeeded. It may have been dropped by a `main` that is returning an
    /// error, so YARN and an open page, which take only one answer, get theirs when the exit code is known.
    fn stop_before_exit(&self) -> Result<()> {
        self.interrupt();
        let (mut connection, configuration) = (self.connection.lock().take(), self.file_systems.configuration());
        let on_yarn = connection.take_if(|connection| connection.yarn().is_some_and(|link| link.takes_verdict()));
        if on_yarn.is_none() {
            leave(connection, &self.history, configuration);
        }
        let (saved, configuration) = (self.history.finish(), configuration.clone());
        match on_yarn {
            Some(_) => self.history.close_page_at_exit(move |history| leave(on_yarn, history, &configuration)),
            None if self.history.page_is_watched() => self.history.close_page_at_exit(|_| ()),
            None => self.history.close_page(),
        }
        saved
    }
}

fn leave(connection: Option<Arc<Connection>>, history: &History, configuration: &Configuration) {
    if let Some(connection) = connection {
        let (status, reason) = history.ending();
        let status = match status {
            Status::Succeeded => FinalStatus::Succeeded,
            Status::Killed => FinalStatus::Killed,
            _ => FinalStatus::Failed,
        };
        connection.yarn().into_iter().for_each(|link| link.judge(status, &reason));
        block_on(connection.close(history));
    }
    configuration.keyring().dismiss_issuers();
}

impl Drop for Driver {
    fn drop(&mut self) {
        let was_stopped = self.stopped.is_cancelled();
        self.history.conclude(was_stopped, None);
        let may_yet_fail = !was_stopped && self.history.ending().0 == Status::Succeeded;
        if let Err(error) = if may_yet_fail { self.stop_before_exit() } else { self.stop() } {
            self.history.warn(error.to_string());
        }
    }
}
