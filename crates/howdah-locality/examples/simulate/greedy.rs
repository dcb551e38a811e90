//! The baseline: a model of Spark's delay scheduling since 3.1. A stage has one level and one timer, and each slot
//! takes the first task that it may.

use std::time::Duration;

use howdah_locality::Locality;

use crate::workload::{HOSTS_PER_RACK, Workload};
use crate::{Launch, Scheduler};

const LEVELS: [Locality; 3] = [Locality::NodeLocal, Locality::RackLocal, Locality::Any];
const WAIT: Duration = Duration::from_secs(3);
/// How often Spark offers every free slot.
const REVIVE_INTERVAL: Duration = Duration::from_secs(1);

pub(crate) struct Greedy {
    /// For each level, the tasks of each host, of each rack and of the cluster, last to start first.
    queues: [Vec<Vec<usize>>; 3],
    started: Vec<bool>,
    level: usize,
    timer: Duration,
    declined_since_reset: bool,
    next_revive: Duration,
}

/// Which of a level's queues serves `host`.
fn queue_of(level: usize, host: usize) -> usize {
    [host, host / HOSTS_PER_RACK, 0][level]
}

impl Greedy {
    pub(crate) fn new(workload: &Workload) -> Self {
        let mut queues = [0, 1, 2].map(|level| vec![Vec::new(); queue_of(level, workload.hosts) + 1]);
        for (number, task) in workload.tasks.iter().enumerate().rev() {
            for (level, queues) in queues.iter_mut().enumerate() {
                task.replicas.iter().for_each(|&host| queues[queue_of(level, host)].push(number));
            }
        }
        let (started, zero) = (vec![false; workload.tasks.len()], Duration::ZERO);
        Self { queues, started, level: 0, timer: zero, declined_since_reset: false, next_revive: zero }
    }

    fn take(&mut self, level: usize, host: usize) -> Option<usize> {
        let queue = &mut self.queues[level][queue_of(level, host)];
        std::iter::from_fn(|| queue.pop()).find(|&task| !std::mem::replace(&mut self.started[task], true))
    }
}

impl Scheduler for Greedy {
    fn offer(&mut self, free: &mut [u32], host: Option<usize>, now: Duration) -> Vec<Launch> {
        while self.level + 1 < LEVELS.len() && now - self.timer >= WAIT {
            self.level += 1;
            self.timer += WAIT;
        }
        let hosts = host.map_or(0..free.len(), |host| host..host + 1);
        let mut launches = Vec::new();
        let mut best_level = None;
        for (level, &locality) in LEVELS.iter().enumerate().take(self.level + 1) {
            loop {
                let before = launches.len();
                for host in hosts.clone() {
                    if free[host] > 0
                        && let Some(task) = self.take(level, host)
                    {
                        free[host] -= 1;
                        launches.push((task, host, locality));
                        best_level.get_or_insert(level);
                    }
                }
                if launches.len() == before {
                    break;
                }
            }
        }

        if free[hosts].iter().any(|&slots| slots > 0) {
            self.declined_since_reset = true;
        } else if let Some(level) = best_level
            && (host.is_none() || !self.declined_since_reset)
        {
            (self.level, self.timer, self.declined_since_reset) = (level, now, false);
        }
        if host.is_none() {
            self.next_revive = now + REVIVE_INTERVAL;
        }
        launches
    }

    fn deadline(&self) -> Option<Duration> {
        Some(self.next_revive)
    }
}
