//! Turns a stage into plans, and sends attempts to the scheduler.

use super::{Attempt, Pending, Request, Round};
use crate::Result;
use crate::driver::Walk;
use crate::driver::connection::{Live, Upload};
use crate::driver::stage::{Job, Stage, Target};

use bytes::Bytes;
use futures::StreamExt;
use howdah_core::encoding;
use howdah_core::wire::{RddPlan, StagePlan, TaskPlan};
use howdah_locality::{Preference, Waits, same_host};
use howdah_protocol::limits::MAX_BODY_BYTES;
use howdah_protocol::{StageRequest, TaskRequest};
use itertools::Itertools;
use std::collections::BTreeMap;
use std::sync::Arc;

/// A larger plan is fetched by the executors that need it, and does not travel through Ballista.
const INLINE_PLAN_BYTES: usize = MAX_BODY_BYTES / 8;

impl<'a> Round<'a> {
    /// `None` if a shuffle that the `missing` tasks need is not complete.
    pub(super) async fn plan(job: &'a Job<'a>, stage: &'a mut Stage, missing: &[usize]) -> Result<Option<Self>> {
        let (driver, live) = (job.driver, job.connection.live());
        let (mut walk, mut pending) = (Walk::new(driver), BTreeMap::new());
        for &partition in missing {
            pending.insert(partition, Pending { inputs: walk.visit(&stage.root, partition)?, attempts: Vec::new() });
        }
        let (mut shuffles, mut uploads) = (Vec::new(), Vec::new());
        for (id, shuffle) in &walk.shuffles {
            match shuffle.table(&job.connection, &live).await? {
                Some(table) => {
                    shuffles.push((*id, table.payload.clone()));
                    uploads.push(table);
                }
                None if walk.required.contains(id) => return Ok(None),
                None => {}
            }
        }
        let rdds = walk.rdds.iter().map(|(id, seen)| RddPlan {
            id: *id,
            operator: seen.body.operator.clone(),
            storage: seen.storage,
        });
        let replicates = walk.rdds.values().any(|seen| seen.storage.is_some_and(|(_, level)| level.replication() > 1));
        let plan = StagePlan {
            context: driver.token,
            scope: stage.scope,
            root: stage.root.id,
            rdds: rdds.collect(),
            shuffles,
            peers: if replicates { live.peers() } else { Vec::new() },
            result_limit: if matches!(stage.target, Target::Driver(_)) { job.result_limit } else { u64::MAX },
            results: driver.next_id(),
        };
        let partitions =
            if let Target::Driver(results) = &stage.target { results.len() } else { stage.root.partitions()? };
        let number = stage.numbering.begin(&driver.stages_begun);
        let parents = walk.shuffles.values().filter_map(|shuffle| shuffle.numbering.stage()).collect();
        driver.history.start_stage(number, job.number, stage.origin.to_string(), partitions, parents);
        let origins = walk.rdds.values().map(|seen| seen.node.origin).chain([stage.origin]);
        driver.history.note_operators(number, origins);
        let names = walk.rdds.values().filter_map(|seen| seen.node.name.lock().clone());
        driver.history.note_rdd_names(number, names.collect());
        let mut round = Self {
            job,
            stage,
            number,
            walk,
            plan: Bytes::new(),
            uploads,
            pending,
            attempts: Vec::new(),
            requests: Vec::new(),
            events: Default::default(),
            fetches: Default::default(),
            retries: Vec::new(),
            durations: Vec::new(),
            result_bytes: 0,
            results_id: plan.results,
            stored_results: false,
            input_lost: None,
            without_executors_since: None,
        };
        round.plan = round.pack(job.connection.upload(&plan, INLINE_PLAN_BYTES).await?)?;
        round.warn_if_far_from_blocks(&live);
        Ok(Some(round))
    }

    /// Keeps `upload` until the round ends, and returns what a task needs to load it.
    fn pack(&mut self, upload: Upload) -> Result<Bytes> {
        let packed = encoding::to_bytes(&upload.payload);
        self.uploads.push(Arc::new(upload));
        packed
    }

    fn warn_if_far_from_blocks(&self, live: &Live) {
        let inputs = self.pending.values().map(|pending| &pending.inputs).filter(|inputs| inputs.prefers_blocks);
        let hosts: Vec<_> = inputs.flat_map(|inputs| &inputs.preference.hosts).unique_by(|host| &host.name).collect();
        let beside = |host| live.executors.values().any(|executor| same_host(host, &executor.names));
        // A rerun of a few tasks says nothing about the cluster as a whole.
        let whole_stage = self.stage.root.partitions().is_ok_and(|partitions| partitions == self.pending.len());
        if let (Some(host), Some(executor)) =
            (hosts.first(), live.executors.values().map(|executor| &executor.host).min())
            && whole_stage
            && self.job.connection.yarn().is_none()
            && !hosts.iter().copied().any(beside)
        {
            self.job.driver.history.warn(format!(
                "no executor is on a DataNode that holds this input, so all of it crosses the network (blocks are on \
                 hosts such as {}, executors on {executor}); run executors on the DataNodes, with --host set to their names",
                host.name
            ));
        }
    }

    /// Starts one attempt of each partition, away from the executors where it has failed or is running.
    pub(super) async fn launch(&mut self, partitions: Vec<usize>) -> Result<()> {
        let (driver, first) = (self.job.driver, self.attempts.len());
        let credentials = self.job.connection.deliver_credentials().await?;
        let mut tasks = Vec::with_capacity(partitions.len());
        for partition in partitions {
            let Some(pending) = self.pending.get_mut(&partition) else { continue };
            let mut preference =
                if driver.settings.locality { pending.inputs.preference.clone() } else { Preference::default() };
            preference.avoid.extend(
                self.stage.failures.get(&partition).into_iter().flat_map(|failures| failures.executors.clone()),
            );
            let rivals = pending.attempts.iter().filter_map(|attempt| self.attempts[*attempt].running.as_ref());
            preference.avoid.extend(rivals.map(|running| running.executor.clone()));

            let (id, number) = (driver.next_id(), self.stage.numbering.next_attempt(partition));
            pending.attempts.push(self.attempts.len());
            self.attempts.push(Attempt {
                partition,
                id,
                number,
                request: self.requests.len(),
                running: None,
                updates: Vec::new(),
            });
            let (partitions, cached) = (pending.inputs.partitions.clone(), pending.inputs.cached.clone());
            let plan = TaskPlan { stage: self.number, partition, attempt: number, id, credentials, partitions, cached };
            let upload = self.job.connection.upload(&plan, INLINE_PLAN_BYTES).await?;
            tasks.push(TaskRequest { body: self.pack(upload.for_one_task())?, preference });
        }
        if tasks.is_empty() {
            return Ok(());
        }
        let settings = &driver.settings;
        let waits = Waits { process: settings.process_wait, node: settings.node_wait, rack: settings.rack_wait };
        let name = format!("stage {}: {}", self.number, self.stage.origin);
        let request = StageRequest { name, stage: self.plan.clone(), waits, tasks };
        let events = self.job.connection.cluster.run_stage(request).await?;
        let (events, abort) = futures::stream::abortable(events);
        self.events.push(events.map(move |event| (first, event)).boxed());
        self.requests.push(Request {
            attempts: first..self.attempts.len(),
            wanted: self.attempts.len() - first,
            abort,
        });
        Ok(())
    }
}
