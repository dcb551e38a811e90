//! A worker whose tasks and questions are one-line commands.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use howdah_protocol::child::{Parent, Worker};
use howdah_protocol::limits::MAX_OUTCOME_BYTES;
use howdah_protocol::proto::{Grant, PlacedTask};
use howdah_protocol::{ExecutorInfo, Result, Slot};
use parking_lot::Mutex;

pub(crate) struct Toy {
    /// Each running task holds a clone.
    running: Arc<()>,
    started: Mutex<usize>,
    executor: ExecutorInfo,
    parent: Parent,
}

impl Toy {
    pub(crate) fn start(grant: Grant, parent: Parent) -> Result<Self> {
        Ok(Self { running: Arc::default(), started: Mutex::default(), executor: grant.executor.unwrap(), parent })
    }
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
    async fn run(&self, task: PlacedTask, _: Slot) -> Bytes {
        let _running = self.running.clone();
        *self.started.lock() += 1;
        let outcome = match command(&task.body) {
            ("echo", text) => format!("{}{text}", str::from_utf8(&task.common).unwrap()),
            ("host", _) => self.executor.host.clone(),
            ("hang", _) => std::future::pending().await,
            ("sleep", millis) => {
                tokio::time::sleep(Duration::from_millis(millis.parse().unwrap())).await;
                "slept".into()
            }
            ("block", millis) => {
                std::thread::sleep(Duration::from_millis(millis.parse().unwrap()));
                "blocked".into()
            }
            ("blob", id) => match self.parent.blob(id.parse().unwrap()).await {
                Ok(blob) => format!("{} {}", blob.len(), blob == pattern(blob.len())),
                Err(error) => error.to_string(),
            },
            ("peer", address) => {
                let (host, port) = address.split_once(':').unwrap();
                let peer = ExecutorInfo { host: host.into(), port: port.parse().unwrap(), ..self.executor.clone() };
                return self.parent.ask(peer, "pid".into()).await.unwrap();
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
            ("pid", _) => std::os::unix::process::parent_id().to_string(),
            ("child", _) => std::process::id().to_string(),
            ("id", _) => self.executor.id.clone(),
            ("running", _) => (Arc::strong_count(&self.running) - 1).to_string(),
            ("started", _) => self.started.lock().to_string(),
            ("bytes", length) => return Ok(pattern(length.parse().unwrap())),
            (other, _) => return Err(format!("no answer to {other}")),
        };
        Ok(answer.into())
    }

    fn release(&self, _: u64) {}
}
