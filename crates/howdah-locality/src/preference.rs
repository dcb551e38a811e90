//! Where a task would like to run, and how long a slot waits before it takes the task elsewhere.

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::host::{Host, same_host};

const LONGEST_DEFAULT_WAIT: Duration = Duration::from_secs(3);
/// One slot's share of a busy network, 100 MB/s.
const REMOTE_BYTES_PER_MILLISECOND: u64 = 100_000;
/// What it takes to connect and get the first byte.
const REMOTE_LATENCY_MILLISECONDS: u64 = 10;

/// Where a task runs best. The default is no preference.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Preference {
    /// Ids of the executors that cache the task's input.
    pub executors: Vec<String>,
    /// Hosts that have the input in HDFS's own cache.
    pub cached_hosts: Vec<Host>,
    /// Hosts that have the input on disk.
    pub hosts: Vec<Host>,
    /// What a remote run would have to move. Zero means unknown, and gets the longest default wait.
    pub bytes: u64,
    /// Ids of executors that run the task only if no other is alive.
    pub avoid: Vec<String>,
}

impl Preference {
    /// How close to the input an executor is, on the machine that goes by `names`. Racks are left out, since one
    /// task's hosts do not tell which rack an executor is in.
    ///
    /// ```
    /// # use howdah_locality::{Host, Locality, Preference};
    /// let preference = Preference { hosts: vec![Host::named("dn1.example.com")], ..Preference::default() };
    /// assert_eq!(preference.met_by("e1", &["dn1".into()]), Locality::NodeLocal);
    /// assert_eq!(preference.met_by("e2", &["dn2".into()]), Locality::Any);
    /// ```
    pub fn met_by(&self, executor: &str, names: &[String]) -> Locality {
        let is_among = |hosts: &[Host]| hosts.iter().any(|host| same_host(host, names));
        if self.executors.iter().any(|id| id == executor) || is_among(&self.cached_hosts) {
            Locality::ProcessLocal
        } else if is_among(&self.hosts) {
            Locality::NodeLocal
        } else {
            Locality::Any
        }
    }

    /// The time that reading the input remotely is taken to cost, up to the longest default wait.
    pub(crate) fn remote_cost(&self) -> Duration {
        if self.bytes == 0 {
            return LONGEST_DEFAULT_WAIT;
        }
        let milliseconds = REMOTE_LATENCY_MILLISECONDS + self.bytes / REMOTE_BYTES_PER_MILLISECOND;
        // Tasks queue by wait. Rounding down to three significant bits keeps those queues few.
        let dropped_bits = milliseconds.ilog2().saturating_sub(2);
        Duration::from_millis(milliseconds >> dropped_bits << dropped_bits).min(LONGEST_DEFAULT_WAIT)
    }
}

/// How close to its input a task runs, best first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Locality {
    /// In the executor that caches it, or on a host that has it in HDFS's cache.
    ProcessLocal,
    /// On a host that holds it.
    NodeLocal,
    /// In the rack of a host that holds it.
    RackLocal,
    /// Anywhere else, or the task has no preference.
    Any,
}

impl fmt::Display for Locality {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::ProcessLocal => "PROCESS_LOCAL",
            Self::NodeLocal => "NODE_LOCAL",
            Self::RackLocal => "RACK_LOCAL",
            Self::Any => "ANY",
        })
    }
}

/// How long a task is held at each level before an idle slot of the next level may take it.
///
/// A wait that is set is waited in full. Those that are not share the cost of a remote read, at most 3 s in all.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Waits {
    /// The wait for a [`Locality::ProcessLocal`] slot.
    pub process: Option<Duration>,
    /// The wait for a [`Locality::NodeLocal`] slot.
    pub node: Option<Duration>,
    /// The wait for a [`Locality::RackLocal`] slot.
    pub rack: Option<Duration>,
}

impl Waits {
    /// The same wait at every level.
    pub fn all(wait: Duration) -> Self {
        Self { process: Some(wait), node: Some(wait), rack: Some(wait) }
    }

    /// The idle time after which a task opens to level `next`, given that it opened to `level` after `opened`.
    pub(crate) fn step(&self, level: Locality, opened: Duration, next: Locality, remote_cost: Duration) -> Duration {
        let set = match level {
            Locality::ProcessLocal => self.process,
            Locality::NodeLocal => self.node,
            Locality::RackLocal | Locality::Any => self.rack,
        };
        let share = match next {
            Locality::ProcessLocal | Locality::NodeLocal => remote_cost / 4,
            Locality::RackLocal => remote_cost / 2,
            Locality::Any => remote_cost,
        };
        set.map_or(opened.max(share), |wait| opened.saturating_add(wait))
    }
}
