//! Delay scheduling for one stage.

mod queues;
mod round;
mod topology;

use std::cmp::Reverse;
use std::ops::Range;
use std::time::{Duration, Instant};

use self::queues::{Fallback, Offer, Queues, Ticket};
use self::round::{Bidder, Round};
use self::topology::{Candidates, Place, Topology};
use crate::{ExecutorSite, Locality, Preference, Waits};

/// A task to start now.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Assignment {
    /// The number given to [`Placement::push`].
    pub task: usize,
    /// An index into the list given to [`Placement::assign`].
    pub executor: usize,
    /// How close to its input the task runs there.
    pub locality: Locality,
}

#[derive(Debug)]
struct Task {
    number: usize,
    places: Range<u32>,
    remote_cost: Duration,
    pushed: Instant,
}

#[derive(Clone, Debug, Default)]
struct Activity {
    started: usize,
    /// When the executor first had a free slot and no task of its own to put there.
    idle_since: Option<Instant>,
}

/// One stage's pending tasks, and the choice of which runs where.
///
/// Free slots first get the tasks that are as local there as they can be anywhere. An executor that has none left
/// starts a clock, and takes a less local task once the clock passes that task's wait. Only a task of its own resets
/// the clock. So each executor waits once, and a busy host cannot keep the others idle.
///
/// Call [`assign`](Self::assign) after pushing tasks or changing the executors, whenever a slot frees, and at
/// [`next_deadline`](Self::next_deadline).
///
/// ```
/// # use std::time::{Duration, Instant};
/// # use howdah_locality::*;
/// let (start, wait) = (Instant::now(), Duration::from_secs(3));
/// let mut stage = Placement::new(Waits::all(wait));
/// stage.set_executors(&["a", "b"].map(|id| ExecutorSite { id: id.into(), names: vec![id.into()] }), start);
/// stage.push(0, &Preference { hosts: vec![Host::named("a")], ..Preference::default() }, start);
///
/// assert_eq!(stage.assign(&mut [("b", 1)], usize::MAX, start), []);
/// assert_eq!(stage.next_deadline(), Some(start + wait));
/// assert_eq!(stage.assign(&mut [("b", 1)], usize::MAX, start + wait)[0].locality, Locality::Any);
/// ```
#[derive(Debug)]
pub struct Placement {
    waits: Waits,
    topology: Topology,
    /// Indexed by ticket.
    tasks: Vec<Task>,
    places: Vec<Place>,
    queues: Queues,
    /// Indexed by executor.
    activity: Vec<Activity>,
    pending: usize,
    deadline: Option<Instant>,
}

impl Placement {
    /// A stage with no tasks and no executors.
    pub fn new(waits: Waits) -> Self {
        Self {
            waits,
            topology: Topology::default(),
            tasks: Vec::new(),
            places: Vec::new(),
            queues: Queues::default(),
            activity: Vec::new(),
            pending: 0,
            deadline: None,
        }
    }

    /// Says which executors are alive, busy ones included. Only these get tasks, and tasks wait only for these.
    ///
    /// The next [`assign`](Self::assign) files every pending task again, so call this only when membership changes.
    pub fn set_executors(&mut self, live: &[ExecutorSite], now: Instant) {
        self.topology.set_live(live);
        // Tasks that waited for an executor now gone can start at once.
        self.deadline = self.deadline.map(|_| now);
    }

    /// Adds a task. Other things being equal, tasks start in the order in which they were pushed.
    pub fn push(&mut self, task: usize, preference: &Preference, now: Instant) {
        let first_place = self.places.len() as u32;
        self.topology.number(preference, &mut self.places);
        let places = first_place..self.places.len() as u32;
        self.tasks.push(Task { number: task, places, remote_cost: preference.remote_cost(), pushed: now });
        self.pending += 1;
    }

    /// Starts at most `limit` tasks in the `free` slots, given by executor id, and subtracts the slots it uses.
    ///
    /// The result is in the order of pushing. The cost depends on the length of `free` and the tasks started, not on
    /// the size of the stage. After a task ends it is enough to offer its executor, provided that the deadline has
    /// not come and the last call stopped short of its limit.
    pub fn assign(&mut self, free: &mut [(&str, u32)], limit: usize, now: Instant) -> Vec<Assignment> {
        self.deadline = self.deadline.filter(|&deadline| deadline > now);
        let limit = limit.min(self.pending);
        if limit == 0 {
            return Vec::new();
        }
        self.file_tasks();

        let mut round = Round { bidders: self.bidders(free), picks: Vec::new(), limit };
        round.match_homes(Locality::ProcessLocal, &mut self.queues);
        round.match_homes(Locality::NodeLocal, &mut self.queues);
        for pick in &round.picks {
            self.activity[round.bidders[pick.bidder].executor].idle_since = None;
        }
        for fallback in Fallback::ALL {
            round.deal(fallback.locality(), |executor| self.take_fallback(fallback, executor, now));
        }

        self.pending -= round.picks.len();
        if self.pending == 0 {
            self.deadline = None;
        }
        round.picks.sort_unstable_by_key(|pick| pick.ticket);
        let assignments = round.picks.iter().map(|pick| {
            let Bidder { executor, offer, .. } = round.bidders[pick.bidder];
            self.activity[executor].started += 1;
            free[offer].1 -= 1;
            Assignment { task: self.tasks[pick.ticket as usize].number, executor: offer, locality: pick.locality }
        });
        assignments.collect()
    }

    /// When to offer all free slots again, because one that was declined may then get a task.
    pub fn next_deadline(&self) -> Option<Instant> {
        self.deadline
    }

    /// How many tasks have not started.
    pub fn pending(&self) -> usize {
        self.pending
    }

    /// Filing is put off until here, so that a burst of pushes or of new executors is paid for once.
    fn file_tasks(&mut self) {
        if self.topology.take_changed() {
            let stale = std::mem::take(&mut self.queues);
            let mut tickets = 0..;
            self.tasks.retain(|_| tickets.next().is_some_and(|ticket| !stale.is_taken(ticket)));
        }
        self.queues.grow_to(&self.topology);
        self.activity.resize_with(self.topology.executor_count(), Activity::default);
        let mut candidates = Candidates::default();
        for task in &self.tasks[self.queues.filed()..] {
            self.topology.resolve(&self.places[task.places.start as usize..task.places.end as usize], &mut candidates);
            self.queues.file(&candidates, &self.waits, task.remote_cost, task.pushed);
        }
    }

    /// The live executors with a free slot, those that have done least for this stage first.
    fn bidders(&self, free: &[(&str, u32)]) -> Vec<Bidder> {
        let mut bidders: Vec<Bidder> = free
            .iter()
            .enumerate()
            .filter(|(_, (_, slots))| *slots > 0)
            .filter_map(|(offer, &(id, slots))| {
                Some(Bidder { executor: self.topology.live_executor(id)?, offer, slots })
            })
            .collect();
        bidders.sort_by_key(|bidder| (self.activity[bidder.executor].started, Reverse(bidder.slots)));
        bidders
    }

    fn take_fallback(&mut self, from: Fallback, executor: usize, now: Instant) -> Option<Ticket> {
        let idle_since = *self.activity[executor].idle_since.get_or_insert(now);
        match self.queues.take_fallback(from, executor, self.topology.rack_of(executor), idle_since, now) {
            Offer::Task(ticket) => Some(ticket),
            Offer::NotBefore(opens) => {
                self.deadline = Some(self.deadline.map_or(opens, |deadline| deadline.min(opens)));
                None
            }
            Offer::Nothing => None,
        }
    }
}
