//! What a round does when an attempt starts, succeeds, fails or is lost.

use super::{Fetched, Round, Running};
use crate::backend::Master;
use crate::driver::failures::{Failure, with_position};
use crate::driver::stage::{Failures, Target};
use crate::report::{Status, TaskStart, show_printed};
use crate::{Error, ErrorKind, Result};
use futures::FutureExt;
use howdah_core::encoding::{self, Blocks, Decoder};
use howdah_core::wire::{LostInput, MapResult, Notes, Outcome, Peer, Returned, result_too_large};
use howdah_core::{classify, shuffle};
use howdah_locality::Locality;
use howdah_protocol::TaskEvent;
use std::time::{Duration, Instant};

/// The pause before a task's second attempt. It doubles for each one after that.
const FIRST_BACKOFF: Duration = Duration::from_millis(100);
const LONGEST_BACKOFF: Duration = Duration::from_secs(10);

impl Round<'_> {
    pub(super) async fn hear(&mut self, first: usize, event: TaskEvent) -> Result<()> {
        match event {
            TaskEvent::Started { task, executor, host, locality } => {
                self.started(first + task, executor, host, locality);
                Ok(())
            }
            TaskEvent::Printed { task, printed } => {
                let tasks = [task].into_iter().chain(printed.or_tasks.iter().map(|task| *task as usize));
                let attempts = tasks.filter_map(|task| self.attempts.get(first + task));
                show_printed(self.number, attempts.map(|attempt| attempt.partition), &printed);
                Ok(())
            }
            TaskEvent::Finished { task, outcome } => self.finished(first + task, encoding::from_bytes(&outcome)?).await,
            TaskEvent::Lost { task, reason, with_executor } => {
                let error = classify::transient(ErrorKind::Cluster, reason);
                let Some(running) = self.end(first + task, Status::Lost, &Notes::default(), Some(&error)) else {
                    return Ok(());
                };
                // The master counts failed containers, and so ends a job whose tasks keep destroying them.
                if with_executor && self.job.driver.master == Master::Yarn {
                    self.run_again(first + task);
                    return Ok(());
                }
                self.failed(first + task, running.executor, None, error, None)
            }
        }
    }

    fn started(&mut self, attempt: usize, executor: String, host: String, locality: Locality) {
        let attempt = &mut self.attempts[attempt];
        let inputs = self.pending.get(&attempt.partition).map(|pending| &pending.inputs);
        let preferred = inputs.into_iter().flat_map(|inputs| &inputs.preference.hosts);
        // The scheduler judges by the preference that it was given, and with locality off that is none.
        let by_chance = inputs.filter(|_| !self.job.driver.settings.locality).and_then(|inputs| {
            let site = self.job.connection.executors().into_iter().find(|site| site.id == executor)?;
            Some(inputs.preference.met_by(&site.id, &site.names))
        });
        let start = TaskStart {
            partition: attempt.partition,
            attempt: attempt.number,
            executor: executor.clone(),
            host: host.clone(),
            preferred_hosts: preferred.map(|host| host.name.clone()).collect(),
            locality: by_chance.unwrap_or(locality),
            input: inputs.and_then(|inputs| inputs.file.clone()),
        };
        self.stage.numbering.note_start(attempt.partition);
        let row = self.job.driver.history.start_task(self.number, start);
        attempt.running = Some(Running { executor, host, since: Instant::now(), row });
    }

    fn end(&mut self, attempt: usize, status: Status, notes: &Notes, error: Option<&Error>) -> Option<Running> {
        let running = self.attempts[attempt].running.take()?;
        self.job.driver.history.end_task(self.number, running.row, status, notes.metrics, error);
        Some(running)
    }

    async fn finished(&mut self, attempt: usize, (result, notes): Outcome) -> Result<()> {
        let culprit = notes.failed_in.and_then(|rdd| self.walk.rdds.get(&rdd)).map(|seen| seen.node.origin);
        let result = result.map_err(|error| classify::within(culprit.unwrap_or(self.stage.origin), error));
        let status = if result.is_ok() { Status::Succeeded } else { Status::Failed };
        let shown = result.as_ref().err().map(|error| with_position(error, notes.reading.as_deref()));
        let Some(running) = self.end(attempt, status, &notes, shown.as_ref()) else { return Ok(()) };
        notes.warnings.into_iter().for_each(|warning| self.job.driver.history.warn(warning));
        notes.skipped_files.into_iter().for_each(|(path, error)| self.job.driver.history.skip_file(path, error));
        for (partition, executor, holds) in notes.cached {
            if holds {
                self.note_holder(partition.rdd, &executor);
            }
            // The cache's id follows the RDD's own.
            let mut earlier = self.walk.rdds.range(..partition.rdd).rev().map(|(_, seen)| seen);
            if let Some(seen) = earlier.find(|seen| seen.storage.is_some_and(|storage| storage.0 == partition.rdd)) {
                seen.node.note_cached(partition, executor, holds);
            }
        }
        match result {
            Ok((returned, executor)) => {
                self.durations.push(running.since.elapsed());
                self.attempts[attempt].updates = notes.updates;
                self.succeeded(attempt, returned, executor).await
            }
            Err(error) if notes.lost.is_empty() => {
                self.failed(attempt, running.executor, Some(running.host), error, notes.reading)
            }
            Err(error) => {
                self.lose_input(attempt, notes.lost, error);
                Ok(())
            }
        }
    }

    async fn succeeded(&mut self, attempt: usize, returned: Returned, executor: Peer) -> Result<()> {
        let stored = matches!(returned, Returned::Stored(..));
        self.stored_results |= stored;
        if self.job.connection.shared.is_none() {
            let shuffle = matches!(self.stage.target, Target::Shuffle(_)).then_some(self.stage.scope);
            shuffle.into_iter().chain(stored.then_some(self.results_id)).for_each(|id| self.note_holder(id, &executor));
        }
        if !self.pending.contains_key(&self.attempts[attempt].partition) {
            return Ok(());
        }
        self.result_bytes += returned.bytes();
        if matches!(self.stage.target, Target::Driver(_)) && self.result_bytes > self.job.result_limit {
            return Err(classify::within(self.stage.origin, result_too_large(self.job.result_limit)));
        }
        let connection = self.job.connection.clone();
        let fetch = async move {
            let (shared, peer) = (connection.shared.clone(), executor.clone());
            let blocks = shuffle::fetch_result(returned, shared, connection.clone(), peer, &connection.disk).await;
            (attempt, executor, blocks)
        };
        if stored {
            self.fetches.push(fetch.boxed());
            return Ok(());
        }
        self.fetched(fetch.await)
    }

    pub(super) fn fetched(&mut self, (attempt, executor, blocks): Fetched) -> Result<()> {
        match blocks {
            Ok(blocks) => self.accept(attempt, executor, blocks),
            Err(error) => {
                self.failed(attempt, executor.id, None, classify::within("cannot fetch the result", error), None)
            }
        }
    }

    /// Takes the records of the first attempt to deliver them.
    fn accept(&mut self, attempt: usize, executor: Peer, blocks: Blocks) -> Result<()> {
        let (partition, updates) =
            (self.attempts[attempt].partition, std::mem::take(&mut self.attempts[attempt].updates));
        if !self.pending.contains_key(&partition) {
            return Ok(());
        }
        let counts = match &mut self.stage.target {
            Target::Driver(results) => results.insert(partition, Some(blocks)).is_some(),
            Target::Shuffle(shuffle) => {
                let result = Decoder::<MapResult>::new(blocks).try_next()?;
                let result = result.ok_or_else(|| Error::new("a map task returned nothing"))?;
                shuffle.register(partition, executor, result, self.stage.basis)?
            }
        };
        if counts {
            self.job.driver.accumulators.merge(updates)?;
        }
        self.stage.failures.remove(&partition);
        self.settle(partition);
        Ok(())
    }

    fn note_holder(&self, id: u64, executor: &Peer) {
        self.job.connection.yarn().into_iter().for_each(|link| link.note_holder(id, &executor.id));
    }

    /// Gives an attempt up. If its task is still wanted, returns its partition and whether it has another attempt.
    fn withdraw(&mut self, attempt: usize) -> Option<(usize, bool)> {
        let partition = self.attempts[attempt].partition;
        let pending = self.pending.get_mut(&partition)?;
        pending.attempts.retain(|other| *other != attempt);
        let has_rival = !pending.attempts.is_empty();
        self.unwant(attempt);
        Some((partition, has_rival))
    }

    /// For an attempt whose loss does not count against its task.
    fn run_again(&mut self, attempt: usize) {
        if let Some((partition, false)) = self.withdraw(attempt) {
            self.retries.push((Instant::now(), partition));
        }
    }

    /// `host` is given unless `error` names it.
    fn failed(
        &mut self,
        attempt: usize,
        executor: String,
        host: Option<String>,
        error: Error,
        reading: Option<String>,
    ) -> Result<()> {
        let Some((partition, has_rival)) = self.withdraw(attempt) else { return Ok(()) };
        let host = host.filter(|_| !matches!(self.job.driver.master, Master::Local { .. }));
        let failure = Failure { stage: self.number, partition, host, error, reading };
        let none_yet = || Failures { first: failure.clone(), count: 0, executors: Vec::new() };
        let failures = self.stage.failures.entry(partition).or_insert_with(none_yet);
        failures.count += 1;
        failures.executors.push(executor);
        let (count, mut earliest) = (failures.count, self.job.failures.lock());
        if !classify::is_retryable(&failure.error) || count >= self.job.driver.settings.task_attempts {
            return Err(earliest.conclude(&failures.first, failure, count));
        }
        tracing::info!("partition {partition} of stage {} is tried again: {}", self.number, failure.error);
        earliest.note(failure);
        if !has_rival {
            let pause = FIRST_BACKOFF.saturating_mul(2u32.saturating_pow(count - 1)).min(LONGEST_BACKOFF);
            self.retries.push((Instant::now() + pause, partition));
        }
        Ok(())
    }

    /// Sets a task aside until its input is made again. That is no fault of the task, so it does not count against it.
    fn lose_input(&mut self, attempt: usize, lost: Vec<LostInput>, error: Error) {
        let (partition, id) = (self.attempts[attempt].partition, self.attempts[attempt].id);
        if !self.pending.contains_key(&partition) {
            return;
        }
        self.settle(partition);
        let mut damaged = None;
        for input in lost {
            match input {
                LostInput::MapOutput(file) => {
                    damaged = Some(file.shuffle);
                    self.walk.shuffles.get(&file.shuffle).into_iter().for_each(|shuffle| shuffle.forget(&file))
                }
                LostInput::Shuffle => {}
                // Each of the other tasks would wait for that executor too.
                LostInput::Executor(executor) => {
                    self.job.connection.note_silent(executor, id);
                    self.pending.clear();
                }
            }
        }
        self.input_lost = Some((error, damaged));
    }
}
