//! Stages and their events as the driver and the scheduler hold them, and as they travel.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use howdah_locality::{Host, Locality, Preference, Waits};
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::proto::{self, Printed, StageEvent, StageHead, stage_event::Kind};

/// A task's place on its executor. No other task gets it until every clone has been dropped.
#[derive(Clone)]
pub struct Slot {
    _freed: Arc<DropGuard>,
}

impl Slot {
    /// A slot, and a token that is cancelled once it is free.
    pub fn new() -> (Self, CancellationToken) {
        let freed = CancellationToken::new();
        (Self { _freed: Arc::new(freed.clone().drop_guard()) }, freed)
    }
}

/// Tasks to be launched, each at most once.
#[derive(Clone, Default)]
pub struct StageRequest {
    /// The name of the Ballista job.
    pub name: String,
    /// Sent with every task.
    pub stage: Bytes,
    /// How long tasks wait for their preferred places.
    pub waits: Waits,
    /// Events name a task by its position here.
    pub tasks: Vec<TaskRequest>,
}

/// One task of a [`StageRequest`].
#[derive(Clone, Default)]
pub struct TaskRequest {
    /// What is particular to it.
    pub body: Bytes,
    /// Where it should run.
    pub preference: Preference,
}

/// News of a task. Each task gets `Started`, any number of `Printed`, then exactly one of `Finished` and `Lost`.
#[derive(Clone, Debug)]
pub enum TaskEvent {
    /// The task was sent to an executor.
    Started {
        /// Its position in the request.
        task: usize,
        /// The executor's id.
        executor: String,
        /// The executor's host.
        host: String,
        /// How close that is to the task's data.
        locality: Locality,
    },
    /// Its process wrote to standard output or standard error.
    Printed {
        /// Its position in the request.
        task: usize,
        /// What was written.
        printed: Printed,
    },
    /// The worker returned.
    Finished {
        /// Its position in the request.
        task: usize,
        /// What the worker returned.
        outcome: Bytes,
    },
    /// No outcome will come. The task may have run in part or in full, and may still be running.
    Lost {
        /// Its position in the request.
        task: usize,
        /// What happened, worded for the user.
        reason: String,
        /// Whether its whole executor was lost.
        with_executor: bool,
    },
}

impl StageRequest {
    pub(crate) fn head(&self, application: &str) -> StageHead {
        let micros = |wait: Option<Duration>| wait.map(|wait| wait.as_micros().try_into().unwrap_or(u64::MAX));
        StageHead {
            application: application.into(),
            name: self.name.clone(),
            common: self.stage.clone(),
            tasks: self.tasks.len() as u64,
            process_wait_micros: micros(self.waits.process),
            node_wait_micros: micros(self.waits.node),
            rack_wait_micros: micros(self.waits.rack),
        }
    }

    /// The request that was sent as these.
    pub fn received(head: StageHead, tasks: Vec<proto::Task>) -> Self {
        let [process, node, rack] = [head.process_wait_micros, head.node_wait_micros, head.rack_wait_micros]
            .map(|wait| wait.map(Duration::from_micros));
        let tasks = tasks.into_iter().map(Into::into).collect();
        Self { name: head.name, stage: head.common, waits: Waits { process, node, rack }, tasks }
    }
}

impl From<TaskRequest> for proto::Task {
    fn from(TaskRequest { body, preference }: TaskRequest) -> Self {
        let Preference { executors, cached_hosts, hosts, bytes, avoid } = preference;
        let host = |Host { name, address, rack }| proto::Host { name, address, rack };
        let [cached_hosts, hosts] = [cached_hosts, hosts].map(|hosts| hosts.into_iter().map(host).collect());
        Self { body, executors, cached_hosts, hosts, input_bytes: bytes, avoid }
    }
}

impl From<proto::Task> for TaskRequest {
    fn from(proto::Task { body, executors, cached_hosts, hosts, input_bytes, avoid }: proto::Task) -> Self {
        let host = |proto::Host { name, address, rack }| Host { name, address, rack };
        let [cached_hosts, hosts] = [cached_hosts, hosts].map(|hosts| hosts.into_iter().map(host).collect());
        Self { body, preference: Preference { executors, cached_hosts, hosts, bytes: input_bytes, avoid } }
    }
}

impl From<Locality> for proto::Locality {
    fn from(locality: Locality) -> Self {
        match locality {
            Locality::ProcessLocal => Self::Process,
            Locality::NodeLocal => Self::Node,
            Locality::RackLocal => Self::Rack,
            Locality::Any => Self::Any,
        }
    }
}

impl TaskEvent {
    /// `None` for a kind of event that this release does not know.
    pub(crate) fn received(event: StageEvent) -> Option<Self> {
        let task = event.task as usize;
        Some(match event.kind? {
            Kind::Started(started) => {
                let locality = match started.locality() {
                    proto::Locality::Process => Locality::ProcessLocal,
                    proto::Locality::Node => Locality::NodeLocal,
                    proto::Locality::Rack => Locality::RackLocal,
                    proto::Locality::Any => Locality::Any,
                };
                Self::Started { task, executor: started.executor, host: started.host, locality }
            }
            Kind::Printed(printed) => Self::Printed { task, printed },
            Kind::Finished(outcome) => Self::Finished { task, outcome },
            Kind::Lost(reason) => Self::Lost { task, reason, with_executor: event.with_executor },
        })
    }
}
