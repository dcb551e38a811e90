//! A worker whose tasks and questions are one-line commands.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use howdah_ballista::{ExecutorInfo, Link, MAX_OUTCOME_BYTES, Slot, TaskLaunch, Worker};
use parking_lot::Mutex;

#[derive(Default)]
pub(crate) struct Toy {
    /// Each running task holds a clone.
    running: Arc<()>,
    started: Mutex<usize>,
    ended: Mutex<Vec<String>>,
    id: Mutex<String>,
}

/// Bytes that show any reordering or loss.
pub(crate) fn pattern(length: usize) -> Bytes {
    let period: Vec<u8> = (0..251).collect();
    Bytes::from(period.repeat(length.div_ceil(251))).slice(..length)
}

fn command(line: &[u8]) -> (&str, &str) {
    let line = str::from_utf8(line).unwrap();
    line.split_once(' ').unwrap_or((line, ""))
}

#[async_trait]
impl Worker for Toy {
    fn joined(&self, link: Link) {
        self.id.lock().clone_from(&link.executor().id);
    }

    async fn run(&self, task: TaskLaunch, link: Link, _: Slot) -> Bytes {
        let _running = self.running.clone();
        *self.started.lock() += 1;
        let outcome = match command(&task.task) {
            ("echo", text) => format!("{}{text}", str::from_utf8(&task.stage).unwrap()),
            ("host", _) => link.executor().host.clone(),
            ("hang", _) => std::future::pending().await,
            ("sleep", millis) => {
                tokio::time::sleep(Duration::from_millis(millis.parse().unwrap())).await;
                "slept".into()
            }
            ("block", millis) => {
                std::thread::sleep(Duration::from_millis(millis.parse().unwrap()));
                "blocked".into()
            }
            ("blob", id) => match link.blob(&task.application, id.parse().unwrap()).await {
                Ok(blob) => format!("{} {}", blob.len(), blob == pattern(blob.len())),
                Err(error) => error.to_string(),
            },
            ("peer", address) => {
                let (host, port) = address.split_once(':').unwrap();
                let peer = ExecutorInfo { host: host.into(), port: port.parse().unwrap(), ..link.executor().clone() };
                return link.ask(&peer, "pid".into()).await.unwrap();
            }
            ("huge", _) => return pattern(MAX_OUTCOME_BYTES + 1),
            ("largest", _) => return pattern(MAX_OUTCOME_BYTES),
            // Unwinds without printing a panic message.
            _ => std::panic::resume_unwind(Box::new("unknown command")),
        };
        outcome.into()
    }

    async fn answer(&self, request: Bytes) -> Result<Bytes, String> {
        let answer = match command(&request) {
            ("pid", _) => std::process::id().to_string(),
            ("id", _) => self.id.lock().clone(),
            ("running", _) => (Arc::strong_count(&self.running) - 1).to_string(),
            ("started", _) => self.started.lock().to_string(),
            ("ended", _) => self.ended.lock().join(","),
            ("bytes", length) => return Ok(pattern(length.parse().unwrap())),
            (other, _) => return Err(format!("no answer to {other}")),
        };
        Ok(answer.into())
    }

    async fn end_application(&self, application: &str) {
        self.ended.lock().push(application.to_owned());
    }
}
