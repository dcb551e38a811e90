//! The tasks and questions that a child has been given.

use std::collections::BTreeMap;
use std::io::Write;
use std::time::Instant;

use bytes::Bytes;
use howdah_protocol::Slot;
use howdah_protocol::proto::stage_event::Kind as News;
use howdah_protocol::proto::{Empty, Order, PlacedTask, Printed, order};
use tokio::sync::mpsc::UnboundedSender;
use tokio::sync::{OwnedSemaphorePermit, oneshot};

use super::site::{Site, TaskName};

/// What each task may print to its driver. The rest stays on the executor.
const PRINTED_BYTES: usize = 8 << 20;

/// Keeps a slot taken.
type Place = (OwnedSemaphorePermit, Option<Slot>);

pub(super) enum Command {
    /// `told` hears once the driver has been told how the task ended.
    Run {
        call: u64,
        task: PlacedTask,
        place: Place,
        told: oneshot::Sender<()>,
    },
    Cancel(u64),
    Ask {
        call: u64,
        order: order::Kind,
        reply: oneshot::Sender<Result<Bytes, String>>,
    },
}

/// What one child has been given and has not finished.
pub(super) struct Calls<'a> {
    pub(super) site: &'a Site,
    pub(super) tasks: BTreeMap<u64, Task>,
    pub(super) questions: BTreeMap<u64, oneshot::Sender<Result<Bytes, String>>>,
    unsent: Vec<Order>,
}

pub(super) struct Task {
    name: TaskName,
    /// Until its driver has been told how it ended.
    told: Option<oneshot::Sender<()>>,
    pub(super) cancelled: Option<Instant>,
    printed: usize,
    _place: Place,
}

impl Task {
    pub(super) fn end(&mut self, site: &Site, news: News) {
        if let Some(told) = self.told.take() {
            site.tell(self.name, news);
            let _ = told.send(());
        }
    }
}

impl<'a> Calls<'a> {
    pub(super) fn new(site: &'a Site) -> Self {
        Self { site, tasks: BTreeMap::new(), questions: BTreeMap::new(), unsent: Vec::new() }
    }

    pub(super) fn accept(&mut self, command: Command) {
        match command {
            Command::Run { call, task, place, told } => {
                let name = TaskName::of(&task);
                self.tasks.insert(call, Task { name, told: Some(told), cancelled: None, printed: 0, _place: place });
                self.unsent.push(Order { call, kind: Some(order::Kind::Run(task)) });
            }
            Command::Cancel(call) => self.cancel(call),
            Command::Ask { call, order, reply } => {
                self.questions.insert(call, reply);
                self.unsent.push(Order { call, kind: Some(order) });
            }
        }
    }

    pub(super) fn cancel(&mut self, call: u64) {
        if let Some(task) = self.tasks.get_mut(&call) {
            task.told = None;
            task.cancelled.get_or_insert_with(Instant::now);
            self.unsent.push(Order { call, kind: Some(order::Kind::Cancel(Empty {})) });
        }
    }

    pub(super) fn send(&mut self, orders: &UnboundedSender<Order>) {
        self.unsent.drain(..).for_each(|order| drop(orders.send(order)));
    }

    pub(super) fn unfinished(&self) -> impl Iterator<Item = (u64, TaskName)> {
        self.tasks.iter().filter(|(_, task)| task.told.is_some()).map(|(call, task)| (*call, task.name))
    }

    /// A process has one standard output for all of its threads, so the text is that of any task that runs.
    pub(super) fn print(&mut self, mut text: String, is_stderr: bool) {
        if text.is_empty() {
            return;
        }
        let running: Vec<_> = self.unfinished().collect();
        let Some(task) = running.first().and_then(|(call, _)| self.tasks.get_mut(call)) else {
            return drop(std::io::stderr().write_all(text.as_bytes()));
        };
        let before = task.printed;
        task.printed += text.len();
        if task.printed > PRINTED_BYTES {
            let _ = std::io::stderr().write_all(text.as_bytes());
            if before > PRINTED_BYTES {
                return;
            }
            text = format!("(past {} MiB, what this task prints goes to its executor's log)\n", PRINTED_BYTES >> 20);
        }
        let others = running[1..].iter().map(|(_, other)| other);
        let or_tasks: Vec<_> = others.filter(|other| other.stage == task.name.stage).map(|other| other.index).collect();
        let (or_other_stages, host) = (or_tasks.len() + 1 < running.len(), self.site.executor.host.clone());
        self.site.tell(task.name, News::Printed(Printed { text, is_stderr, host, or_tasks, or_other_stages }));
    }

    pub(super) fn fail(mut self, reason: &str) {
        self.tasks.values_mut().for_each(|task| task.end(self.site, News::Lost(reason.into())));
        self.questions.into_values().for_each(|reply| drop(reply.send(Err(reason.into()))));
    }
}
