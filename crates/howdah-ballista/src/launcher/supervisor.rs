//! Looks after one application on one executor: starts its child, passes its work on, and kills it when it must.

use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use howdah_protocol::Error;
use howdah_protocol::limits::MAX_OUTCOME_BYTES;
use howdah_protocol::net::next;
use howdah_protocol::proto::child_report::Kind as Said;
use howdah_protocol::proto::stage_event::Kind as News;
use howdah_protocol::proto::{ChildReport, Grant, Order, Version, order};
use howdah_shuffle::ShuffleStore;
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::sync::oneshot;
use tokio::time::{MissedTickBehavior, interval, sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::calls::{Calls, Command, Task};
use super::output::Output;
use super::parent::{self, Conversation};
use super::process::{self, Condition, Process, Program};
use super::site::Site;

/// How long a child may take to reach `howdah::init()`.
const START_PATIENCE: Duration = Duration::from_secs(60);
/// How long a cancelled task may keep its slot.
const CANCEL_PATIENCE: Duration = Duration::from_secs(60);
/// How long the tasks of an ended application have to clean up after themselves.
const END_PATIENCE: Duration = Duration::from_secs(2);
const INSPECTION_INTERVAL: Duration = Duration::from_millis(100);
/// How much of a child's last words a message quotes.
const LAST_WORDS_BYTES: usize = 1000;

/// Returns when the application has ended, and its child and its files are gone.
pub(super) async fn run(
    site: Arc<Site>,
    program: Program,
    mut inbox: UnboundedReceiver<Command>,
    ended: CancellationToken,
) {
    while let Some(Some(first)) = ended.run_until_cancelled(inbox.recv()).await {
        if matches!(first, Command::Cancel(_) | Command::Ask { order: order::Kind::Release(_), .. }) {
            continue;
        }
        let mut calls = Calls::new(&site);
        calls.accept(first);
        let reason = supervise(&site, &program, &mut calls, &mut inbox, &ended).await;
        if !ended.is_cancelled() {
            tracing::info!("application {}: {reason}", program.application);
            calls.fail(&reason);
            // Its map outputs stay. What it had cached or spilled is of no use to the next child.
            if let Ok(scratch) = ShuffleStore::local(program.folder.clone()).spill_dir(&program.application) {
                let _ = tokio::fs::remove_dir_all(scratch).await;
            }
        }
    }
    drop(inbox);
    let _ = tokio::fs::remove_dir_all(&program.folder).await;
    site.machine.artifacts.trim();
}

/// Runs one child to its end, and says what that was.
async fn supervise(
    site: &Arc<Site>,
    program: &Program,
    calls: &mut Calls<'_>,
    inbox: &mut UnboundedReceiver<Command>,
    ended: &CancellationToken,
) -> String {
    let host = &site.executor.host;
    let name = program.launch.command.first().map_or("", String::as_str);
    let started = ended.run_until_cancelled(program.start(site)).await;
    let (process, socket, [stdout, stderr]) = match started {
        Some(Ok(started)) => started,
        Some(Err(error)) => return format!("on {host}: {error}"),
        None => return String::new(),
    };
    let (stdout, stderr) = match Output::new(stdout).and_then(|stdout| Ok((stdout, Output::new(stderr)?))) {
        Ok(outputs) => outputs,
        Err(error) => return format!("cannot read the output of {name} on {host}: {error}"),
    };
    let (_server, begun) = parent::serve(site.clone(), program.application.clone(), socket);
    let mut child =
        Child { process, stdout, stderr, last_words: String::new(), calls, has_spoken: false, frozen_since: None };
    let conversation = child.converse(program, begun, inbox, ended).await;
    if conversation == Err(None) {
        // It may have hung up a moment before it says why.
        let _ = timeout(END_PATIENCE, child.process.child.wait()).await;
    }
    let killed_for = conversation.err().flatten();
    child.process.kill();
    let status = child.process.child.wait().await.map_or_else(|error| error.to_string(), |status| status.to_string());
    child.pass_output_on(true);
    let words = child.last_words.trim();
    let quoted = if words.is_empty() { String::new() } else { format!(", after writing: {words}") };
    match killed_for {
        Some(offence) => format!("{name} on {host} was stopped: {offence}"),
        None if child.has_spoken => format!("the process of {name} on {host} ended ({status}){quoted}"),
        None => format!("{name} did not start on {host} ({status}){quoted}; {}", process::advice(words)),
    }
}

struct Child<'a, 'b> {
    process: Process,
    stdout: Output,
    stderr: Output,
    /// The end of what it has written to standard error since a task last finished.
    last_words: String,
    calls: &'a mut Calls<'b>,
    has_spoken: bool,
    frozen_since: Option<Instant>,
}

impl Child<'_, '_> {
    /// Returns once the application has ended. Otherwise it fails, with what the child did wrong if it did not just end.
    async fn converse(
        &mut self,
        program: &Program,
        begun: oneshot::Receiver<Conversation>,
        inbox: &mut UnboundedReceiver<Command>,
        ended: &CancellationToken,
    ) -> Result<(), Option<String>> {
        let mut greeting = std::pin::pin!(greet(begun));
        let mut deadline = std::pin::pin!(sleep(START_PATIENCE));
        let (mut reports, orders) = loop {
            tokio::select! {
                greeted = &mut greeting => break greeted?,
                () = self.stdout.grown() => self.pass_output_on(false),
                () = self.stderr.grown() => self.pass_output_on(false),
                _ = self.process.child.wait() => return Err(None),
                () = &mut deadline => return Err(Some(format!("it was silent for {START_PATIENCE:?}; {}", process::advice("")))),
                () = ended.cancelled() => return Ok(()),
            }
        };
        self.has_spoken = true;
        let _ = orders.send(Order { call: 0, kind: Some(order::Kind::Grant(self.grant(program))) });

        let mut inspections = interval(INSPECTION_INTERVAL);
        inspections.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let mut is_ending = false;
        while !is_ending || !self.calls.tasks.is_empty() {
            self.calls.send(&orders);
            tokio::select! {
                Some(command) = inbox.recv(), if !is_ending => {
                    // What was printed until now is not this task's.
                    self.pass_output_on(false);
                    self.calls.accept(command);
                }
                report = next(&mut reports) => self.hear(report.map_err(|_| None)?),
                () = self.stdout.grown() => self.pass_output_on(false),
                () = self.stderr.grown() => self.pass_output_on(false),
                _ = self.process.child.wait() => return Err(None),
                _ = inspections.tick() => self.inspect().map_err(Some)?,
                () = ended.cancelled(), if !is_ending => {
                    is_ending = true;
                    deadline.set(sleep(END_PATIENCE));
                    Vec::from_iter(self.calls.tasks.keys().copied()).into_iter().for_each(|call| self.calls.cancel(call));
                }
                () = &mut deadline, if is_ending => break,
            }
        }
        Ok(())
    }

    fn grant(&self, program: &Program) -> Grant {
        let Site { machine, executor, .. } = self.calls.site;
        Grant {
            version: Some(Version::current()),
            application: program.application.clone(),
            executor: Some(executor.clone()),
            memory_bytes: machine.memory,
            folder: program.folder.to_string_lossy().into_owned(),
            files: self.process.files.clone(),
            settings: machine.settings.clone(),
        }
    }

    fn hear(&mut self, ChildReport { call, kind }: ChildReport) {
        let result = match kind {
            Some(Said::Done(bytes)) => Ok(bytes),
            Some(Said::Failed(reason)) => Err(reason),
            Some(Said::Freed(_)) => return drop(self.calls.tasks.remove(&call)),
            Some(Said::Hello(_)) | None => return,
        };
        if let Some(reply) = self.calls.questions.remove(&call) {
            return drop(reply.send(result));
        }
        self.pass_output_on(self.calls.unfinished().count() == 1);
        self.last_words.clear();
        let fits = |outcome: Bytes| match Error::check_size("the task's outcome", outcome.len(), MAX_OUTCOME_BYTES) {
            Ok(()) => Ok(outcome),
            Err(error) => Err(error.to_string()),
        };
        if let Some(task) = self.calls.tasks.get_mut(&call) {
            task.end(self.calls.site, result.and_then(fits).map_or_else(News::Lost, News::Finished));
        }
    }

    fn pass_output_on(&mut self, all: bool) {
        let (stdout, stderr) = (self.stdout.take(all), self.stderr.take(all));
        self.last_words.push_str(&stderr);
        let excess = self.last_words.ceil_char_boundary(self.last_words.len().saturating_sub(LAST_WORDS_BYTES));
        self.last_words.drain(..excess);
        self.calls.print(stdout, false);
        self.calls.print(stderr, true);
    }

    fn inspect(&mut self) -> Result<(), String> {
        let Site { machine, scheduler, .. } = self.calls.site;
        let Some(Condition { memory: used, is_frozen }) = self.process.condition() else { return Ok(()) };
        self.frozen_since = is_frozen.then(|| self.frozen_since.unwrap_or_else(Instant::now));
        let patience = scheduler.dialer.patience();
        if self.frozen_since.is_some_and(|since| since.elapsed() > patience) {
            return Err(format!("it was frozen for {patience:?}"));
        }
        let limit = machine.memory.saturating_add(machine.memory_overhead);
        if used > limit {
            return Err(format!(
                "it took {} MiB of memory, and may take {} MiB; hold less in closures, or raise \
                 howdah.executor.memoryOverhead on the executor",
                used >> 20,
                limit >> 20
            ));
        }
        let is_deaf = |task: &Task| task.cancelled.is_some_and(|since| since.elapsed() > CANCEL_PATIENCE);
        match self.calls.tasks.values().any(is_deaf) {
            true => Err(format!("a cancelled task kept its slot for {CANCEL_PATIENCE:?}")),
            false => Ok(()),
        }
    }
}

async fn greet(begun: oneshot::Receiver<Conversation>) -> Result<Conversation, Option<String>> {
    let (mut reports, orders) = begun.await.map_err(|_| None)?;
    let Some(Said::Hello(version)) = next(&mut reports).await.map_err(|_| None)?.kind else {
        return Err(Some("it did not say which version of Howdah it has".into()));
    };
    Version::check(&Version::current(), "program", &version).map_err(|error| Some(error.to_string()))?;
    Ok((reports, orders))
}
