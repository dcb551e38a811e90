//! The distribution policy, and when it wants a round of offers.

use std::collections::{HashMap, HashSet};
use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock, Weak};
use std::time::{Duration, Instant};

use async_trait::async_trait;
use ballista_core::JobId;

use ballista_core::serde::protobuf::AvailableVcores;
use ballista_core::serde::scheduler::TaskKey;
use ballista_scheduler::cluster::{BoundTask, ClusterState, DistributionPolicy};
use ballista_scheduler::state::SchedulerState;
use ballista_scheduler::state::task_manager::JobInfoCache;
use datafusion_proto::protobuf::{LogicalPlanNode, PhysicalPlanNode};
use howdah_locality::{ExecutorSite, Waits};
use parking_lot::Mutex;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::sync::{Notify, watch};
use tokio::time::{Interval, MissedTickBehavior, interval, sleep_until};

use super::round::{Job, Round, SqlStages};
use super::slots::Slots;

/// How often slots are recounted and offered even though nothing has happened.
const AUDIT_INTERVAL: Duration = Duration::from_secs(1);
/// Keeps a deadline that has already passed from spinning the event loop.
const SHORTEST_SLEEP: Duration = Duration::from_millis(2);

/// Places RDD tasks and SQL scans by delay scheduling, and shares slots between jobs.
pub struct Policy {
    pub(crate) cluster: Arc<dyn ClusterState>,
    /// Weak, since it holds this policy.
    pub(super) scheduler: OnceLock<Weak<SchedulerState<LogicalPlanNode, PhysicalPlanNode>>>,
    turns: Mutex<Turns>,
    alarm: watch::Sender<Option<Instant>>,
    woken: Notify,
    audit_due: AtomicBool,
    /// Knows only the executors of our own scheduler.
    pub(crate) slots: Slots,
}

pub(super) struct Clock {
    alarm: watch::Receiver<Option<Instant>>,
    audits: Interval,
}

#[derive(Default)]
struct Turns {
    round: u64,
    last_served: HashMap<JobId, u64>,
    sql: SqlStages,
    sql_listener: Option<UnboundedSender<JobId>>,
}

impl Policy {
    pub(crate) fn new(cluster: Arc<dyn ClusterState>, sql_waits: Waits) -> Self {
        let turns = Turns { sql: SqlStages { waits: sql_waits, ..SqlStages::default() }, ..Turns::default() };
        let (alarm, audit_due) = (watch::Sender::new(None), AtomicBool::new(false));
        Self {
            cluster,
            scheduler: OnceLock::new(),
            turns: Mutex::new(turns),
            alarm,
            woken: Notify::new(),
            audit_due,
            slots: Slots::default(),
        }
    }

    /// The id of each SQL job, before its first task is launched.
    pub(crate) fn started_sql_jobs(&self) -> UnboundedReceiver<JobId> {
        let (listener, started) = unbounded_channel();
        self.turns.lock().sql_listener = Some(listener);
        started
    }

    /// Asks for a round of offers, after a change that Ballista does not follow with one.
    pub(crate) fn wake(&self) {
        self.woken.notify_one();
    }

    /// Notes that a task is on its way to an executor that will say when it has really ended.
    pub fn take_slot(&self, executor: &str, task: TaskKey) {
        self.slots.take(executor, task);
    }

    /// Notes that a task has really ended.
    pub(crate) async fn free_slot(&self, executor: &str, task: &TaskKey) {
        if self.slots.free(executor, task) {
            let _ = self.cluster.unbind_tasks(vec![(executor.to_owned(), 1)]).await;
            self.audit_due.store(true, Ordering::Relaxed);
            self.wake();
        }
    }

    pub(super) fn clock(&self) -> Clock {
        let mut audits = interval(AUDIT_INTERVAL);
        audits.set_missed_tick_behavior(MissedTickBehavior::Delay);
        Clock { alarm: self.alarm.subscribe(), audits }
    }

    /// Completes when a locality wait runs out, an audit is due, or [`Self::wake`] is called.
    pub(super) async fn round_due(&self, Clock { alarm, audits }: &mut Clock) {
        loop {
            let due = *alarm.borrow_and_update();
            tokio::select! {
                _ = alarm.changed() => continue,
                () = sleep_until(due.unwrap_or_else(Instant::now).into()), if due.is_some() => {
                    self.alarm.send_replace(None);
                }
                () = self.woken.notified() => {}
                _ = audits.tick() => self.audit_due.store(true, Ordering::Relaxed),
            }
            return;
        }
    }

    /// Sets each executor's free slots from the tasks that really run on it. Ballista's own count drifts: it
    /// refunds twice when a launch races with a cancellation, and not at all when a stage is rolled back.
    async fn audit(&self, budgets: &mut [&mut AvailableVcores], jobs: &[Job<'_>]) {
        let executors = self.cluster.registered_executor_metadata().await;
        let mut running: HashMap<String, HashSet<TaskKey>> = HashMap::new();
        for task in jobs.iter().flat_map(|job| job.graph.running_tasks()) {
            let key = TaskKey { job_id: task.job_id, stage_id: task.stage_id, task_id: task.task_id };
            running.entry(task.executor_id).or_default().insert(key);
        }
        let mut free = HashMap::new();
        for executor in executors {
            let running = running.remove(&executor.id).unwrap_or_default();
            let taken = running.len() as u32 + self.slots.hold_back(&executor.id, &running);
            free.insert(executor.id, executor.specification.vcores.saturating_sub(taken));
        }
        for budget in budgets {
            budget.vcores = free.remove(&budget.executor_id).unwrap_or(0);
        }
        // An executor that Ballista thinks is full is not offered. One slot brings it into the next audit.
        let missing: Vec<_> = free.into_iter().filter(|(_, slots)| *slots > 0).map(|(id, _)| (id, 1)).collect();
        if !missing.is_empty() {
            self.audit_due.store(true, Ordering::Relaxed);
            let cluster = self.cluster.clone();
            // The refund takes the lock that is held during a round.
            tokio::spawn(async move { cluster.unbind_tasks(missing).await });
        }
    }

    fn has_new_job(&self, jobs: &[Job<'_>]) -> bool {
        let turns = self.turns.lock();
        jobs.iter().any(|job| !turns.last_served.contains_key(job.id))
    }
}

#[async_trait]
impl DistributionPolicy for Policy {
    fn name(&self) -> &str {
        "howdah-locality"
    }

    async fn bind_tasks(
        &self,
        mut budgets: Vec<&mut AvailableVcores>,
        running: Arc<HashMap<JobId, JobInfoCache>>,
    ) -> datafusion::common::Result<Vec<BoundTask>> {
        // That list was made before this round's turn came, and a round of another thread may have served a newer job.
        let scheduler = self.scheduler.get().and_then(Weak::upgrade);
        let running = scheduler.map_or(running, |scheduler| scheduler.task_manager.get_running_job_cache());
        let mut jobs = Vec::with_capacity(running.len());
        for (id, job) in running.iter() {
            jobs.push(Job::new(id, job.execution_graph.write().await));
        }
        if self.audit_due.swap(false, Ordering::Relaxed) || self.has_new_job(&jobs) || self.slots.contradict(&budgets) {
            self.audit(&mut budgets, &jobs).await;
        }
        // Ballista lists executors in the order of a hash map; this makes placement repeatable.
        budgets.sort_by(|a, b| a.executor_id.cmp(&b.executor_id));

        let mut executors = Vec::new();
        if jobs.iter().any(Job::is_sql) {
            let registered = self.cluster.registered_executor_metadata().await.into_iter();
            executors.extend(registered.map(|it| ExecutorSite { id: it.id, names: vec![it.host] }));
            executors.sort_by(|a, b| a.id.cmp(&b.id));
        }

        let turns = &mut *self.turns.lock();
        turns.round += 1;
        turns.sql.executors = executors;
        turns.sql.queues.retain(|(job, ..), _| running.contains_key(job));
        for job in &mut jobs {
            if let Some(listener) = &turns.sql_listener
                && job.is_sql()
                && !turns.last_served.contains_key(job.id)
            {
                let _ = listener.send(job.id.clone());
            }
            job.last_served = turns.last_served.get(job.id).copied().unwrap_or(0);
        }
        let now = Instant::now();
        let mut round = Round::new(budgets, &mut turns.sql, turns.round, now);
        round.share(&mut jobs);
        turns.last_served = jobs.iter().map(|job| (job.id.clone(), job.last_served)).collect();

        let due = round.ask_again.map(|due| due.max(now + SHORTEST_SLEEP));
        self.alarm.send_if_modified(|alarm| std::mem::replace(alarm, due) != due);
        Ok(round.bound)
    }
}

impl fmt::Debug for Policy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
