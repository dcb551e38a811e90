//! One round of offers: hands the free slots to jobs, and records each binding where Ballista looks for it.

use std::collections::{BTreeMap, HashMap};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Instant;

use ballista_core::JobId;
use ballista_core::execution_plans::{RangeShuffleReaderExec, ShuffleReaderExec};
use ballista_core::serde::protobuf::AvailableVcores;
use ballista_core::serde::scheduler::TaskKey;
use ballista_scheduler::cluster::BoundTask;
use ballista_scheduler::state::execution_graph::{ExecutionGraphBox, TaskDescription, create_task_info};
use ballista_scheduler::state::execution_stage::RunningStage;
use datafusion::physical_plan::{ExecutionPlan, ExecutionPlanProperties};
use howdah_locality::{ExecutorSite, Waits};
use tokio::sync::RwLockWriteGuard;

use super::blocks;
use super::plan::RddExec;
use super::queue::Queue;
use super::stage::Stage;

/// A running job, locked for the round.
pub(super) struct Job<'a> {
    pub(super) id: &'a JobId,
    pub(super) graph: RwLockWriteGuard<'a, ExecutionGraphBox>,
    /// The round in which it last got a slot.
    pub(super) last_served: u64,
    kind: Kind,
    running: usize,
}

enum Kind {
    Rdd(Arc<Stage>),
    /// An RDD stage that its driver no longer wants.
    Abandoned,
    Sql,
}

impl<'a> Job<'a> {
    pub(super) fn new(id: &'a JobId, graph: RwLockWriteGuard<'a, ExecutionGraphBox>) -> Self {
        let (kind, running) = match graph.physical_plan().downcast_ref::<RddExec>().map(RddExec::stage) {
            Some(Some(stage)) => (Kind::Rdd(stage.clone()), stage.running()),
            Some(None) => (Kind::Abandoned, 0),
            None => (Kind::Sql, graph.running_tasks().len()),
        };
        Self { id, graph, last_served: 0, kind, running }
    }

    /// Whom its slots count against: its application, or for a SQL job itself.
    fn tenant(&self) -> &str {
        match &self.kind {
            Kind::Rdd(stage) => stage.application(),
            Kind::Abandoned | Kind::Sql => self.id.as_str(),
        }
    }

    pub(super) fn is_sql(&self) -> bool {
        matches!(self.kind, Kind::Sql)
    }
}

/// An application in a round.
#[derive(Default)]
struct Tenant<'r, 'a> {
    running: usize,
    last_served: u64,
    /// Its jobs that may take more slots.
    hungry: Vec<&'r mut Job<'a>>,
}

/// What placing the tasks of Ballista's SQL jobs takes, from one round to the next.
#[derive(Default)]
pub(super) struct SqlStages {
    pub(super) waits: Waits,
    pub(super) executors: Vec<ExecutorSite>,
    /// By job, stage and attempt of the stage.
    pub(super) queues: HashMap<(JobId, usize, usize), Queue>,
}

pub(super) struct Round<'a> {
    budgets: Vec<&'a mut AvailableVcores>,
    sql: &'a mut SqlStages,
    number: u64,
    now: Instant,
    pub(super) bound: Vec<BoundTask>,
    /// The first moment at which a waiting task may accept a slot that is still free.
    pub(super) ask_again: Option<Instant>,
}

impl<'a> Round<'a> {
    pub(super) fn new(
        budgets: Vec<&'a mut AvailableVcores>,
        sql: &'a mut SqlStages,
        number: u64,
        now: Instant,
    ) -> Self {
        Self { budgets, sql, number, now, bound: Vec::new(), ask_again: None }
    }

    /// Serves the application with the fewest running tasks first, and among equals the one that has waited longest.
    /// Its jobs take turns in the same way, so running many at once wins it no more slots.
    pub(super) fn share(&mut self, jobs: &mut [Job<'_>]) {
        let mut tenants = BTreeMap::<String, Tenant>::new();
        for job in jobs {
            let tenant = tenants.entry(job.tenant().to_owned()).or_default();
            tenant.running += job.running;
            tenant.last_served = tenant.last_served.max(job.last_served);
            tenant.hungry.push(job);
        }
        let mut tenants = Vec::from_iter(tenants.into_values());
        while !tenants.is_empty() && self.free() > 0 {
            tenants.sort_by_key(|tenant| (tenant.running, tenant.last_served));
            // As many as bring it level with the next.
            let lead = tenants.get(1).map_or(usize::MAX, |next| (next.running - tenants[0].running).max(1));
            let tenant = &mut tenants[0];
            tenant.hungry.sort_by_key(|job| (job.running, job.last_served, job.id));
            let share = self.free().min(lead).div_ceil(tenant.hungry.len());
            let served = self.serve(tenant.hungry[0], share);
            tenant.running += served;
            if served > 0 {
                tenant.last_served = self.number;
            }
            if served < share {
                tenant.hungry.remove(0);
            }
            tenants.retain(|tenant| !tenant.hungry.is_empty());
        }
    }

    fn free(&self) -> usize {
        self.budgets.iter().map(|budget| budget.vcores as usize).sum()
    }

    /// Returns how many tasks were bound.
    fn serve(&mut self, job: &mut Job<'_>, limit: usize) -> usize {
        let before = self.bound.len();
        match &job.kind {
            Kind::Rdd(stage) => {
                // A panic would end Ballista's only event loop, and with it every other driver's jobs.
                if catch_unwind(AssertUnwindSafe(|| self.bind_rdd(&mut job.graph, stage, limit))).is_err() {
                    stage.fail("the scheduler failed while placing tasks; its log has the details".into());
                }
            }
            Kind::Abandoned => {}
            Kind::Sql => self.bind_sql(&mut job.graph, limit),
        }
        let count = self.bound.len() - before;
        if count > 0 {
            job.running += count;
            job.last_served = self.number;
        }
        count
    }

    fn bind_rdd(&mut self, graph: &mut ExecutionGraphBox, stage: &Stage, limit: usize) {
        let owner = Owner::of(graph);
        let Some(running) = graph.fetch_running_stage(&[]) else { return };
        let free: Vec<_> = self.budgets.iter().map(|budget| (budget.executor_id.as_str(), budget.vcores)).collect();
        let offered = stage.offer(&free, limit, self.now);
        self.ask_again = self.ask_again.into_iter().chain(offered.ask_again).min();
        for (executor, task) in offered.started {
            self.bind(&owner, running, executor, vec![task.index as usize], RddExec::of_task(task));
        }
        // Ballista's queue cannot be searched cheaply, so only its length is kept true. That also discards the
        // tasks which Ballista put back for a retry.
        running.pending.next_slice(running.pending.remaining().saturating_sub(stage.waiting()));
    }

    /// Ballista cuts its own scans and shuffle readers down to a task's partitions, so these plans go whole.
    fn bind_sql(&mut self, graph: &mut ExecutionGraphBox, limit: usize) {
        let owner = Owner::of(graph);
        let (goal, mut offered) = (self.bound.len() + limit, Vec::new());
        while self.bound.len() < goal {
            let (Some(emptiest), Some(running)) = (self.emptiest(), graph.fetch_running_stage(&offered)) else {
                return;
            };
            offered.push(running.stage_id);
            let plan = running.plan.clone();
            if plan.children().into_iter().any(merges_partitions) && running.pending.remaining() > 1 {
                let partitions = running.pending.next_slice(usize::MAX);
                self.bind(&owner, running, emptiest, partitions, plan);
                continue;
            }
            let SqlStages { waits, executors, queues } = &mut *self.sql;
            let stage = (owner.job.clone(), running.stage_id, running.stage_attempt_num);
            let queue = queues.entry(stage).or_insert_with(|| Queue::new(*waits));
            let mut free: Vec<_> = self.budgets.iter().map(|it| (it.executor_id.as_str(), it.vcores)).collect();
            let assigned = queue.assign(running, executors, &mut free, goal - self.bound.len(), self.now);
            let declined = free.iter().any(|(_, slots)| *slots > 0);
            self.ask_again = self.ask_again.into_iter().chain(queue.next_deadline().filter(|_| declined)).min();
            for assignment in assigned {
                self.bind(&owner, running, assignment.executor, vec![assignment.task], blocks::unpin(&plan));
            }
        }
    }

    fn emptiest(&self) -> Option<usize> {
        let slots = self.budgets.iter().map(|budget| budget.vcores).enumerate();
        slots.filter(|(_, free)| *free > 0).max_by_key(|(_, free)| *free).map(|(position, _)| position)
    }

    fn bind(
        &mut self,
        owner: &Owner,
        stage: &mut RunningStage,
        executor: usize,
        partitions: Vec<usize>,
        plan: Arc<dyn ExecutionPlan>,
    ) {
        let budget = &mut self.budgets[executor];
        budget.vcores = budget.vcores.saturating_sub(1);
        let key = TaskKey { job_id: owner.job.clone(), stage_id: stage.stage_id, task_id: stage.task_infos.len() };
        let mut record = create_task_info(budget.executor_id.clone(), key.task_id);
        record.global_input_partition_ids.clone_from(&partitions);
        record.vcores_consumed = 1;
        stage.task_infos.push(record);
        let failures = partitions.iter().filter_map(|&partition| stage.task_failure_numbers.get(partition));
        let task = TaskDescription {
            session_id: owner.session.clone(),
            key,
            stage_attempt_num: stage.stage_attempt_num,
            task_attempt: failures.copied().max().unwrap_or(0),
            global_input_partition_ids: partitions,
            vcores_consumed: 1,
            plan,
            session_config: stage.session_config.clone(),
        };
        self.bound.push((budget.executor_id.clone(), task));
    }
}

/// What a task needs from its graph, copied out because borrowing a stage locks the graph.
struct Owner {
    job: JobId,
    session: String,
}

impl Owner {
    fn of(graph: &ExecutionGraphBox) -> Self {
        Self { job: graph.job_id().clone(), session: graph.session_id().to_owned() }
    }
}

/// Whether a stage's input funnels into one partition, so that one task must read all of it. This must agree with
/// the private rule of Ballista's own binders.
fn merges_partitions(mut node: &Arc<dyn ExecutionPlan>) -> bool {
    while !node.is::<ShuffleReaderExec>() && !node.is::<RangeShuffleReaderExec>() {
        if node.output_partitioning().partition_count() == 1 {
            return true;
        }
        let [only_child] = node.children()[..] else { break };
        node = only_child;
    }
    false
}
