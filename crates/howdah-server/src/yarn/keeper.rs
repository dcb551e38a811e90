//! Keeps the executors that a scheduler's tasks need.
//!
//! Three loops share one [`Allocation`]. Only the second waits for the ResourceManager, so tasks go on while it is away.

use std::collections::HashMap;
use std::convert::Infallible;
use std::time::{Duration, Instant};

use futures::StreamExt;
use howdah_ballista::parts::Load;
use howdah_locality::Host;
use howdah_locality::allocation::{Allocation, Demand, Limits};
use howdah_protocol::{Error, Result};
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::time::timeout;
use tokio_stream::wrappers::UnboundedReceiverStream;

use super::launch::{ExecutorPart, Handover, Launches};
use super::manager::one_line;
use super::master::Master;
use super::messages::{Allocated, ContainerId, Grant, Node, Resource};
use super::nodes::Nodes;
use super::session::{NodeManager, Session, Wish};
use super::settings::{Settings, Shape, refused};

const EXECUTOR_ARGUMENTS: &str = "executor 1><LOG_DIR>/stdout 2><LOG_DIR>/stderr";
/// How often the allocation is decided anew, if no stage or executor has changed.
const STEERING_INTERVAL: Duration = Duration::from_millis(200);
/// A grant is heard of only by asking, so heartbeats are quick just after a request, and slow down as it ages.
const QUICKEST_HEARTBEAT: Duration = Duration::from_millis(15);
const SLOWEST_HEARTBEAT: Duration = Duration::from_secs(1);
/// After this many heartbeats of the nodes with no container, the user is told that the queue is full, or else that
/// no node has room.
const FULL_HEARTBEATS: u32 = 2;
const BARREN_HEARTBEATS: u32 = 10;

/// Serves a registered application until that is no longer possible.
pub(super) async fn keep_executors(
    master: &Master,
    session: &mut Session,
    launches: &Launches,
    (settings, shape): (&Settings, Shape),
    nodes: Vec<Node>,
) -> Error {
    let limits = Limits {
        cores: shape.cores as usize,
        least: settings.least_executors,
        most: settings.most_executors,
        idle_timeout: settings.idle_timeout,
        heartbeat: settings.heartbeat,
    };
    let mut state = State {
        allocation: Allocation::new(limits),
        nodes: Nodes::default(),
        containers: HashMap::new(),
        released: Vec::new(),
        progress: 0.0,
        last_failure: String::new(),
    };
    state.nodes.update(nodes);
    let keeper = Keeper { master, settings, shape, state: Mutex::new(state), has_news: Notify::new() };
    let (grants, granted) = unbounded_channel();
    master.link.news.send_modify(|news| news.is_running = true);
    tokio::select! {
        error = keeper.steer() => error,
        Err(error) = keeper.beat(session, grants) => error,
        () = keeper.start_executors(launches, granted) => unreachable!("the heartbeat holds the other end"),
    }
}

struct Keeper<'a> {
    master: &'a Master,
    settings: &'a Settings,
    shape: Shape,
    state: Mutex<State>,
    /// There is something that the ResourceManager should hear at once.
    has_news: Notify,
}

struct State {
    allocation: Allocation,
    nodes: Nodes,
    /// Those of the allocation, by their name there.
    containers: HashMap<String, ContainerId>,
    released: Vec<ContainerId>,
    progress: f32,
    last_failure: String,
}

impl Keeper<'_> {
    async fn steer(&self) -> Error {
        let mut fleet = self.master.fleet.clone();
        // A program may run for long before its first job says where executors should be.
        self.master.link.attended.cancelled().await;
        loop {
            if let Err(error) = self.decide(&fleet.load(), Instant::now()) {
                return error;
            }
            let _ = timeout(STEERING_INTERVAL, fleet.changed()).await;
        }
    }

    fn decide(&self, load: &Load, now: Instant) -> Result<()> {
        let State { allocation, nodes, containers, released, progress, last_failure } = &mut *self.state.lock();
        let Master { fleet, link, .. } = self.master;
        let shunned = allocation.shunned_hosts(nodes.count());
        let mut node_of = |host: &Host| nodes.find(host).filter(|node| !shunned.contains(*node)).map(str::to_owned);
        let wishes = load.wishes.iter().map(|hosts| Vec::from_iter(hosts.iter().filter_map(&mut node_of)));
        let demand = Demand {
            waiting: load.waiting,
            running: load.running,
            wishes: wishes.filter(|hosts| !hosts.is_empty()).collect(),
            live: load.live.clone(),
            busy: load.busy.clone(),
            holders: link.holders(),
        };
        let before = allocation.asks().to_vec();
        for id in allocation.update(&demand, now) {
            tracing::info!("giving {id} back");
            released.extend(containers.remove(&id));
        }
        // A node that has lost touch with YARN may still run its containers.
        for executor in load.live.iter().filter(|executor| !containers.contains_key(*executor)) {
            fleet.dismiss(executor, "the application no longer has its container");
        }
        if allocation.asks() != before || !released.is_empty() {
            self.has_news.notify_one();
        }
        let expected = allocation.expected_hosts(now);
        fleet.expect(load, |host| nodes.find(host).is_some_and(|node| expected.contains(node)));
        *progress = load.ended as f32 / (load.ended + load.running + load.waiting).max(1) as f32;
        match allocation.too_many_failures() {
            Some(count) => Err(refused(format!("{count} containers have failed within an hour; last, {last_failure}"))),
            None => Ok(()),
        }
    }

    async fn beat(&self, session: &mut Session, grants: UnboundedSender<(Grant, NodeManager)>) -> Result<Infallible> {
        let (mut asked_at, mut barren_since) = (Instant::now(), None);
        loop {
            let answer = session.allocate(self.wish()).await?;
            let (now, headroom) = (Instant::now(), answer.headroom);
            for grant in self.hear(answer, now) {
                let node = session.node_of(&grant)?;
                let _ = grants.send((grant, node));
            }
            let (is_asking, size) = self.state.lock().sizes();
            barren_since = (is_asking && size == 0).then(|| barren_since.unwrap_or(now));
            self.explain_wait(barren_since.map_or(Duration::ZERO, |since| now - since), headroom);
            let pause = if is_asking { (now - asked_at) / 50 } else { SLOWEST_HEARTBEAT };
            if timeout(pause.clamp(QUICKEST_HEARTBEAT, SLOWEST_HEARTBEAT), self.has_news.notified()).await.is_ok() {
                asked_at = Instant::now();
            }
        }
    }

    fn wish(&self) -> Wish {
        let State { allocation, nodes, released, progress, .. } = &mut *self.state.lock();
        Wish {
            table: nodes.table(allocation.asks()),
            size: self.shape.size(),
            released: std::mem::take(released),
            shunned: allocation.shunned_hosts(nodes.count()),
            progress: *progress,
            page: self.master.link.page(),
        }
    }

    /// Returns the containers to start.
    fn hear(&self, Allocated { mut granted, ended, changed_nodes, .. }: Allocated, now: Instant) -> Vec<Grant> {
        for ending in ended {
            let (status, diagnostics) = (ending.status, one_line(&ending.diagnostics));
            let advice = if ending.took_too_much_memory() { "; raise howdah.executor.memoryOverhead" } else { "" };
            self.note_end(ending.id, !ending.was_taken_away(), &format!("ended ({status}): {diagnostics}{advice}"));
        }
        let State { allocation, nodes, containers, released, .. } = &mut *self.state.lock();
        nodes.update(changed_nodes);
        let unwanted = granted.extract_if(.., |it| !allocation.grant(&it.id.to_string(), &it.node.host, now));
        released.extend(unwanted.map(|grant| grant.id));
        containers.extend(granted.iter().map(|grant| (grant.id.to_string(), grant.id)));
        granted
    }

    fn note_end(&self, id: ContainerId, has_failed: bool, how: &str) {
        let (mut state, id) = (self.state.lock(), id.to_string());
        state.containers.remove(&id);
        if let Some(host) = state.allocation.end(&id, has_failed, Instant::now()) {
            let story = format!("{id} on {host} {how}");
            if has_failed {
                state.last_failure.clone_from(&story);
            }
            self.master.link.warn(story);
        }
    }

    fn explain_wait(&self, waited: Duration, headroom: Resource) {
        let (Settings { queue, heartbeat, .. }, Resource { mebibytes, cores }) = (self.settings, self.shape.size());
        let problem = match headroom.mebibytes < mebibytes {
            true if waited >= *heartbeat * FULL_HEARTBEATS => format!("the queue {queue} is full"),
            false if waited >= *heartbeat * BARREN_HEARTBEATS => format!("no node of the queue {queue} has room"),
            _ => return,
        };
        self.master.link.warn(format!(
            "{problem}, so the application waits for its first container of {mebibytes} MiB and {cores} cores; choose \
             another queue with howdah.yarn.queue, or lower howdah.executor.memory"
        ));
    }

    async fn start_executors(&self, launches: &Launches, granted: UnboundedReceiver<(Grant, NodeManager)>) {
        let executor = ExecutorPart { scheduler: self.master.address().to_string(), cores: self.shape.cores };
        let mut handover = Handover { executor: Some(executor), ..launches.handover.clone() };
        handover.settings.insert("howdah.executor.memory".into(), self.shape.memory.to_string());
        handover.settings.insert("howdah.executor.memoryOverhead".into(), self.shape.child_overhead().to_string());
        // Those that come together share one look at the staged files, and any new tokens.
        let batches = UnboundedReceiverStream::new(granted).ready_chunks(1024);
        let start_all = async |batch: Vec<(Grant, NodeManager)>| {
            let context = launches.context(EXECUTOR_ARGUMENTS, &handover).await.map_err(|error| error.to_string());
            let start = async |(grant, node): (Grant, NodeManager)| {
                tracing::info!("starting {} on {}", grant.id, grant.node.host);
                let started = match context.clone() {
                    Ok(context) => node.start(context, grant.token).await.map_err(|error| error.to_string()),
                    Err(error) => Err(error),
                };
                if let Err(error) = started {
                    self.note_end(grant.id, true, &format!("could not be started: {}", one_line(&error)));
                    self.state.lock().released.push(grant.id);
                }
            };
            futures::future::join_all(batch.into_iter().map(start)).await;
        };
        batches.for_each_concurrent(None, start_all).await;
    }
}

impl State {
    /// Whether any container is asked for, and how many there are.
    fn sizes(&self) -> (bool, usize) {
        (!self.allocation.asks().is_empty(), self.allocation.size())
    }
}
