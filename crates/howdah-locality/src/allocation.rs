//! How many executors an application should have, on which hosts, and which it can give back.
//!
//! Containers come first to the hosts whose tasks have none nearby, one each. Only then do they grow with the number
//! of tasks, so that a queue with little room spends it on locality.

mod choice;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::time::{Duration, Instant};

/// For how many heartbeats of the nodes a container is asked for on its hosts alone, and then in their racks too.
const HOST_HEARTBEATS: u32 = 3;
const RACK_HEARTBEATS: u32 = 5;
/// Tasks that wait for less, while there are executors, would be done before a new executor could help.
const BACKLOG: Duration = Duration::from_secs(1);
/// How long the least number of executors waits for tasks to say where they should be.
const FIRST_TASKS_PATIENCE: Duration = Duration::from_secs(1);
/// This many containers may be on their way, or as many as there are executors: so their number at most doubles.
const FIRST_STEP: usize = 16;
/// How long tasks wait for a container that is starting on their host.
const AWAITED_START: Duration = Duration::from_secs(30);
/// A container whose executor has not joined by then is given back.
const LONGEST_START: Duration = Duration::from_secs(600);
/// How long the container of a lost executor is kept, so that its node can say why it ended.
const POST_MORTEM: Duration = Duration::from_secs(10);
/// Failures count for this long.
const FAILURE_MEMORY: Duration = Duration::from_secs(3600);
const TOLERATED_FAILURES: usize = 8;
const FAILURES_PER_HOST: usize = 2;

/// What an application may have.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// How many tasks an executor runs at once.
    pub cores: usize,
    /// The number of executors that is kept even with no task.
    pub least: usize,
    /// The number that is never passed.
    pub most: usize,
    /// How long an executor is kept with no task and nothing that is needed.
    pub idle_timeout: Duration,
    /// How often a node offers its room.
    pub heartbeat: Duration,
}

/// The application at one moment. An executor has the id of its container.
#[derive(Clone, Debug, Default)]
pub struct Demand {
    /// How many tasks have no slot.
    pub waiting: usize,
    /// How many have one.
    pub running: usize,
    /// For some of the waiting tasks, the nodes that hold its input. None is empty.
    pub wishes: Vec<Vec<String>>,
    /// The executors that have joined.
    pub live: HashSet<String>,
    /// Those that have had a task since the last update.
    pub busy: HashSet<String>,
    /// Those that hold data which is still needed.
    pub holders: HashSet<String>,
}

/// How far from its hosts a container may be.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reach {
    /// On one of them.
    Host,
    /// In the rack of one.
    Rack,
    /// Wherever there is room.
    Anywhere,
}

/// One container that is wanted.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Ask {
    /// Each would do as well as the others. Empty if it does not matter.
    pub hosts: Vec<String>,
    /// It widens while the hosts have no room.
    pub reach: Reach,
    /// Whether it is for tasks that have no container near them yet.
    is_first: bool,
}

#[derive(Debug)]
struct Container {
    host: String,
    /// The hosts that it was asked for, if it came elsewhere.
    stands_in_for: Vec<String>,
    phase: Phase,
    /// When the phase began or, for a live one, when it last had a task.
    since: Instant,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Phase {
    Starting,
    Live,
    Lost,
}

/// The containers of one application, and those that it wants.
///
/// Call [`update`](Self::update) whenever the demand changes, and a few times each second.
#[derive(Debug)]
pub struct Allocation {
    limits: Limits,
    containers: BTreeMap<String, Container>,
    asks: Vec<Ask>,
    /// Since when each host has been asked for in vain.
    asked_since: HashMap<String, Instant>,
    waiting_since: Option<Instant>,
    /// From when the least number is asked for.
    least_from: Option<Instant>,
    failures: Vec<(Instant, String)>,
    /// The most executors that there have been at once.
    peak: usize,
}

impl Allocation {
    /// An application with no container.
    pub fn new(limits: Limits) -> Self {
        Self {
            limits,
            containers: BTreeMap::new(),
            asks: Vec::new(),
            asked_since: HashMap::new(),
            waiting_since: None,
            least_from: None,
            failures: Vec::new(),
            peak: 0,
        }
    }

    /// Decides anew what to ask for, and returns the containers to give back.
    pub fn update(&mut self, demand: &Demand, now: Instant) -> Vec<String> {
        for (id, container) in &mut self.containers {
            let phase = match (demand.live.contains(id), container.phase) {
                (true, _) => Phase::Live,
                (false, Phase::Starting) => Phase::Starting,
                (false, _) => Phase::Lost,
            };
            if phase != container.phase || (phase == Phase::Live && demand.busy.contains(id)) {
                (container.phase, container.since) = (phase, now);
            }
        }
        self.peak = self.peak.max(self.count(Phase::Live));
        self.failures.retain(|(when, _)| now - *when < FAILURE_MEMORY);
        self.waiting_since = (demand.waiting > 0).then(|| self.waiting_since.unwrap_or(now));
        self.least_from =
            self.least_from.into_iter().chain(self.waiting_since).chain([now + FIRST_TASKS_PATIENCE]).min();
        let unwanted = self.take_unwanted(demand, now);
        self.choose_asks(demand, now);
        unwanted
    }

    /// The containers that are wanted beyond those that there are.
    pub fn asks(&self) -> &[Ask] {
        &self.asks
    }

    /// How many containers are starting or running.
    pub fn size(&self) -> usize {
        self.containers.len() - self.count(Phase::Lost)
    }

    /// The hosts that will soon have an executor, so that their tasks should not run elsewhere.
    pub fn expected_hosts(&self, now: Instant) -> HashSet<&str> {
        let is_awaited = |it: &&Container| it.phase == Phase::Starting && now - it.since < AWAITED_START;
        let starting = self.containers.values().filter(is_awaited).map(|container| &container.host);
        let is_likely = |ask: &&Ask| ask.is_first && ask.reach == Reach::Host;
        starting.chain(self.asks.iter().filter(is_likely).flat_map(|ask| &ask.hosts)).map(String::as_str).collect()
    }

    /// Takes a new container, unless it is no longer wanted.
    pub fn grant(&mut self, id: &str, host: &str, now: Instant) -> bool {
        let on_host = self.asks.iter().position(|ask| ask.hosts.iter().any(|wanted| wanted == host));
        let Some(position) = on_host.or_else(|| self.asks.iter().position(|ask| ask.reach > Reach::Host)) else {
            return false;
        };
        let mut hosts = self.asks.remove(position).hosts;
        if on_host.is_some() {
            hosts.drain(..).for_each(|host| _ = self.asked_since.remove(&host));
        }
        let container = Container { host: host.into(), stands_in_for: hosts, phase: Phase::Starting, since: now };
        self.containers.insert(id.into(), container);
        true
    }

    /// Forgets a container that has ended. Returns its host, unless it had been given back.
    ///
    /// It `has_failed` unless the cluster took it away, or it ended in good order.
    pub fn end(&mut self, id: &str, has_failed: bool, now: Instant) -> Option<String> {
        let host = self.containers.remove(id)?.host;
        self.failures.extend(has_failed.then(|| (now, host.clone())));
        Some(host)
    }

    /// How many containers have failed lately, if that is too many to go on.
    pub fn too_many_failures(&self) -> Option<usize> {
        Some(self.failures.len()).filter(|count| *count >= TOLERATED_FAILURES.max(2 * self.peak))
    }

    /// The hosts where containers keep failing, unless that is most of the cluster's `nodes`.
    pub fn shunned_hosts(&self, nodes: usize) -> BTreeSet<String> {
        let failures_on = |host: &String| self.failures.iter().filter(|failure| failure.1 == *host).count();
        let hosts = self.failures.iter().map(|failure| &failure.1);
        let shunned: BTreeSet<_> = hosts.filter(|host| failures_on(host) >= FAILURES_PER_HOST).cloned().collect();
        if shunned.len() * 2 > nodes { BTreeSet::new() } else { shunned }
    }

    fn count(&self, phase: Phase) -> usize {
        self.containers.values().filter(|container| container.phase == phase).count()
    }

    fn take_unwanted(&mut self, demand: &Demand, now: Instant) -> Vec<String> {
        let mut spare = if demand.waiting > 0 { 0 } else { self.count(Phase::Live).saturating_sub(self.limits.least) };
        let mut unwanted = Vec::new();
        for (id, Container { phase, since, .. }) in &self.containers {
            let is_in_use = demand.busy.contains(id) || demand.holders.contains(id);
            let is_unwanted = match phase {
                Phase::Starting => now - *since >= LONGEST_START,
                Phase::Live => spare > 0 && !is_in_use && now - *since >= self.limits.idle_timeout,
                Phase::Lost => now - *since >= POST_MORTEM,
            };
            if is_unwanted {
                spare -= usize::from(*phase == Phase::Live);
                unwanted.push((id.clone(), *phase == Phase::Starting));
            }
        }
        unwanted.iter().for_each(|(id, has_failed)| drop(self.end(id, *has_failed, now)));
        unwanted.into_iter().map(|(id, _)| id).collect()
    }

    fn choose_asks(&mut self, demand: &Demand, now: Instant) {
        let Limits { cores, least, most, heartbeat, .. } = self.limits;
        let (size, live) = (self.size(), self.count(Phase::Live));
        let (needed, ceiling) =
            ((demand.waiting + demand.running).div_ceil(cores), most.min(live + live.max(FIRST_STEP)));
        let held = || self.containers.values().filter(|container| container.phase != Phase::Lost);
        let ask = |hosts: Vec<String>, is_first| {
            let since = hosts.iter().filter_map(|host| self.asked_since.get(host)).min();
            let reach = match since.map_or(Duration::ZERO, |since| now - *since) {
                age if hosts.is_empty() || age >= heartbeat * RACK_HEARTBEATS => Reach::Anywhere,
                age if age >= heartbeat * HOST_HEARTBEATS => Reach::Rack,
                _ => Reach::Host,
            };
            Ask { hosts, reach, is_first }
        };

        // Locality may double the number, since a host with one task takes a whole container.
        let room = ceiling.min(2 * needed + 2).saturating_sub(size);
        let served = held().flat_map(|it| it.stands_in_for.iter().chain([&it.host])).map(String::as_str).collect();
        let mut asks: Vec<_> = choice::cover(&demand.wishes, &served, room).map(|hosts| ask(hosts, true)).collect();
        if asks.iter().all(|ask| ask.reach > Reach::Host) {
            let has_backlog = self.waiting_since.is_some_and(|since| live == 0 || now - since >= BACKLOG);
            let for_tasks = if has_backlog { needed.min(ceiling) } else { 0 };
            let goal = for_tasks.max(if self.least_from.is_some_and(|from| now >= from) { least } else { 0 });
            let taken = held().map(|it| &it.host).chain(asks.iter().filter_map(|ask| ask.hosts.first()));
            let more = choice::spread(demand, taken, goal.saturating_sub(size + asks.len()));
            asks.extend(more.into_iter().map(|host| ask(Vec::from_iter(host), false)));
        }
        let since = |host: &String| (host.clone(), self.asked_since.get(host).copied().unwrap_or(now));
        self.asked_since = asks.iter().flat_map(|ask| &ask.hosts).map(since).collect();
        self.asks = asks;
    }
}
