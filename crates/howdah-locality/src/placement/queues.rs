//! Pending tasks, filed under every executor and rack that may run them.
//!
//! A task that starts is only marked as taken. Its other entries are dropped when they reach the front of their
//! queues, so starting a task costs the same however many are pending.

use std::collections::VecDeque;
use std::ops::Range;
use std::time::{Duration, Instant};

use super::topology::{Candidates, Topology};
use crate::{Locality, Waits};

/// A task's position in the order of arrival.
pub(super) type Ticket = u32;

/// With this few tasks left, an executor weighs them instead of taking the oldest.
const TAIL: usize = 16;

/// The tasks for which one executor is a home: a place at the best level that any live executor offers them.
#[derive(Debug, Default)]
struct HomeQueue {
    /// Tasks with one home, with two, and with more.
    by_homes: [VecDeque<Ticket>; 3],
}

/// Tasks that open to an executor once it has idled for `wait`.
#[derive(Debug)]
struct Lane {
    wait: Duration,
    avoid: Vec<usize>,
    tickets: VecDeque<Ticket>,
}

#[derive(Debug, Default)]
struct WaitingQueue {
    lanes: Vec<Lane>,
}

impl WaitingQueue {
    fn push(&mut self, ticket: Ticket, wait: Duration, avoid: &[usize]) {
        match self.lanes.iter_mut().find(|lane| lane.wait == wait && lane.avoid.iter().eq(avoid)) {
            Some(lane) => lane.tickets.push_back(ticket),
            None => self.lanes.push(Lane { wait, avoid: avoid.to_vec(), tickets: VecDeque::from([ticket]) }),
        }
    }
}

#[derive(Debug, Default)]
struct ExecutorQueues {
    process: HomeQueue,
    node: HomeQueue,
    /// Tasks with input on this host's disk that are cached elsewhere.
    second_best: WaitingQueue,
    /// How many pending tasks have a home here.
    backlog: usize,
}

impl ExecutorQueues {
    fn home(&mut self, level: Locality) -> &mut HomeQueue {
        if level == Locality::ProcessLocal { &mut self.process } else { &mut self.node }
    }
}

/// The queues from which an executor takes tasks that have no home on it, in the order in which it tries them.
#[derive(Clone, Copy, Debug)]
pub(super) enum Fallback {
    SecondBest,
    Unplaced,
    Rack,
    Anywhere,
}

impl Fallback {
    pub(super) const ALL: [Self; 4] = [Self::SecondBest, Self::Unplaced, Self::Rack, Self::Anywhere];

    pub(super) fn locality(self) -> Locality {
        match self {
            Self::SecondBest => Locality::NodeLocal,
            Self::Rack => Locality::RackLocal,
            Self::Unplaced | Self::Anywhere => Locality::Any,
        }
    }
}

/// What a fallback queue has for an idle executor.
pub(super) enum Offer {
    Task(Ticket),
    NotBefore(Instant),
    Nothing,
}

#[derive(Debug)]
struct Filed {
    pushed: Instant,
    homes: Range<u32>,
}

#[derive(Debug, Default)]
pub(super) struct Queues {
    executors: Vec<ExecutorQueues>,
    racks: Vec<WaitingQueue>,
    /// Tasks with no preference that a live executor could meet.
    unplaced: WaitingQueue,
    anywhere: WaitingQueue,
    filed: Vec<Filed>,
    homes: Vec<u32>,
    taken: Vec<bool>,
}

impl Queues {
    /// How many tasks were filed, which is also the next ticket.
    pub(super) fn filed(&self) -> usize {
        self.filed.len()
    }

    pub(super) fn is_taken(&self, ticket: Ticket) -> bool {
        self.taken.get(ticket as usize) == Some(&true)
    }

    pub(super) fn homes(&self, ticket: Ticket) -> impl Iterator<Item = usize> {
        let Range { start, end } = self.filed[ticket as usize].homes;
        self.homes[start as usize..end as usize].iter().map(|&executor| executor as usize)
    }

    pub(super) fn grow_to(&mut self, topology: &Topology) {
        self.executors.resize_with(topology.executor_count(), ExecutorQueues::default);
        self.racks.resize_with(topology.rack_count(), WaitingQueue::default);
    }

    /// Files the next task at every level that has a candidate. A level without one adds no wait.
    pub(super) fn file(&mut self, candidates: &Candidates, waits: &Waits, remote_cost: Duration, pushed: Instant) {
        let Candidates { process, node, racks, avoid } = candidates;
        let ticket = self.filed.len() as Ticket;
        let first_home = self.homes.len() as u32;
        let mut last_opened = None;
        let mut open = |next| {
            let wait = last_opened.map_or(Duration::ZERO, |(level, wait)| waits.step(level, wait, next, remote_cost));
            last_opened = Some((next, wait));
            wait
        };

        if !process.is_empty() {
            open(Locality::ProcessLocal);
            self.file_at_homes(ticket, Locality::ProcessLocal, process);
        }
        if !node.is_empty() {
            let wait = open(Locality::NodeLocal);
            if process.is_empty() {
                self.file_at_homes(ticket, Locality::NodeLocal, node);
            } else {
                node.iter().for_each(|&executor| self.executors[executor].second_best.push(ticket, wait, &[]));
            }
        }
        if !racks.is_empty() {
            let wait = open(Locality::RackLocal);
            racks.iter().for_each(|&rack| self.racks[rack].push(ticket, wait, avoid));
        }
        let is_placed = !(process.is_empty() && node.is_empty() && racks.is_empty());
        let last = if is_placed { &mut self.anywhere } else { &mut self.unplaced };
        last.push(ticket, open(Locality::Any), avoid);

        self.filed.push(Filed { pushed, homes: first_home..self.homes.len() as u32 });
        self.taken.push(false);
    }

    fn file_at_homes(&mut self, ticket: Ticket, level: Locality, homes: &[usize]) {
        for &home in homes {
            let executor = &mut self.executors[home];
            executor.home(level).by_homes[homes.len().min(3) - 1].push_back(ticket);
            executor.backlog += 1;
            self.homes.push(home as u32);
        }
    }

    /// Takes a task whose home is `executor`: of those with the fewest other homes, the oldest.
    ///
    /// Among its last few tasks the executor picks the one whose other homes are busiest, which leaves work for
    /// those that are about to run out.
    pub(super) fn take_at_home(&mut self, executor: usize, level: Locality) -> Option<Ticket> {
        let queues = &mut self.executors[executor];
        let in_tail = queues.backlog <= TAIL;
        let taken = &self.taken;
        let lanes = &mut queues.home(level).by_homes;
        let lane = lanes.iter_mut().position(|lane| oldest_pending(lane, taken).is_some())?;
        let mut ticket = lanes[lane][0];
        if in_tail && lane > 0 {
            let mut tickets = std::mem::take(&mut lanes[lane]);
            tickets.retain(|&ticket| !taken[ticket as usize]);
            let shortest_backlog_elsewhere = |&ticket: &Ticket| {
                self.homes(ticket).filter(|&home| home != executor).map(|home| self.executors[home].backlog).min()
            };
            ticket = tickets.iter().copied().rev().max_by_key(shortest_backlog_elsewhere).unwrap_or(ticket);
            self.executors[executor].home(level).by_homes[lane] = tickets;
        }
        self.take(ticket);
        Some(ticket)
    }

    /// Takes the oldest task of a fallback queue that is open to an executor idle since `idle_since`.
    ///
    /// Executors work from old to new, so the oldest task is one whose homes are furthest behind.
    pub(super) fn take_fallback(
        &mut self,
        from: Fallback,
        executor: usize,
        rack: Option<usize>,
        idle_since: Instant,
        now: Instant,
    ) -> Offer {
        let queue = match (from, rack) {
            (Fallback::SecondBest, _) => &mut self.executors[executor].second_best,
            (Fallback::Unplaced, _) => &mut self.unplaced,
            (Fallback::Rack, Some(rack)) => &mut self.racks[rack],
            (Fallback::Rack, None) => return Offer::Nothing,
            (Fallback::Anywhere, _) => &mut self.anywhere,
        };
        let mut offer = Offer::Nothing;
        queue.lanes.retain_mut(|lane| {
            let Some(ticket) = oldest_pending(&mut lane.tickets, &self.taken) else { return false };
            if lane.avoid.contains(&executor) {
                return true;
            }
            // A wait too long for the clock never ends.
            let Some(opens) = idle_since.max(self.filed[ticket as usize].pushed).checked_add(lane.wait) else {
                return true;
            };
            let is_open = lane.wait.is_zero() || opens <= now;
            match offer {
                Offer::Task(older) if older < ticket || !is_open => {}
                _ if is_open => offer = Offer::Task(ticket),
                Offer::NotBefore(sooner) if sooner < opens => {}
                _ => offer = Offer::NotBefore(opens),
            }
            true
        });
        if let Offer::Task(ticket) = offer {
            self.take(ticket);
        }
        offer
    }

    fn take(&mut self, ticket: Ticket) {
        self.taken[ticket as usize] = true;
        let Range { start, end } = self.filed[ticket as usize].homes;
        for &home in &self.homes[start as usize..end as usize] {
            self.executors[home as usize].backlog -= 1;
        }
    }
}

fn oldest_pending(tickets: &mut VecDeque<Ticket>, taken: &[bool]) -> Option<Ticket> {
    while tickets.pop_front_if(|ticket| taken[*ticket as usize]).is_some() {}
    tickets.front().copied()
}
