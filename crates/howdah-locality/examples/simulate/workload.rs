//! The simulated cluster, its blocks, and how long their tasks take.

use std::fmt;
use std::time::Duration;

use howdah_locality::Locality;
use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};

pub(crate) const SLOTS_PER_HOST: u32 = 4;
pub(crate) const HOSTS_PER_RACK: usize = 10;
const TASKS_PER_HOST: usize = 1_000;
const CROSS_RACK_BYTES_PER_SECOND: f64 = 100e6;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Layout {
    /// As HDFS places blocks: one replica anywhere, and two in one other rack.
    Even,
    /// The same, but half of the blocks are confined to a fifth of the racks, as after a cluster has grown.
    Skewed,
    /// Short tasks whose only replica is on the first host.
    OneHost,
}

impl fmt::Display for Layout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Even => "even",
            Self::Skewed => "skewed",
            Self::OneHost => "one host",
        })
    }
}

pub(crate) struct Task {
    pub(crate) replicas: Vec<usize>,
    local_duration: Duration,
}

pub(crate) struct Workload {
    pub(crate) hosts: usize,
    pub(crate) block_bytes: u64,
    pub(crate) tasks: Vec<Task>,
}

impl Workload {
    pub(crate) fn new(layout: Layout, hosts: usize) -> Self {
        let random = &mut SmallRng::seed_from_u64(1);
        let (block_bytes, mean_seconds) = if layout == Layout::OneHost { (8 << 20, 0.125) } else { (128 << 20, 2.0) };
        let racks = hosts / HOSTS_PER_RACK;
        let tasks = (0..hosts * TASKS_PER_HOST).map(|_| Task {
            replicas: match layout {
                Layout::OneHost => vec![0],
                Layout::Skewed if random.random() => place_block(random, racks / 5),
                Layout::Even | Layout::Skewed => place_block(random, racks),
            },
            local_duration: Duration::from_secs_f64(mean_seconds * random.random_range(0.5..1.5)),
        });
        Self { hosts, block_bytes, tasks: tasks.collect() }
    }

    pub(crate) fn locality(&self, task: usize, host: usize) -> Locality {
        let replicas = &self.tasks[task].replicas;
        if replicas.contains(&host) {
            Locality::NodeLocal
        } else if replicas.iter().any(|replica| replica / HOSTS_PER_RACK == host / HOSTS_PER_RACK) {
            Locality::RackLocal
        } else {
            Locality::Any
        }
    }

    pub(crate) fn duration(&self, task: usize, locality: Locality) -> Duration {
        let transfer = Duration::from_secs_f64(self.block_bytes as f64 / CROSS_RACK_BYTES_PER_SECOND);
        self.tasks[task].local_duration
            + match locality {
                Locality::ProcessLocal | Locality::NodeLocal => Duration::ZERO,
                Locality::RackLocal => transfer / 2,
                Locality::Any => transfer,
            }
    }
}

fn place_block(random: &mut SmallRng, racks: usize) -> Vec<usize> {
    let mut two_of = |count: usize| {
        let first = random.random_range(0..count);
        (first, (first + random.random_range(1..count)) % count)
    };
    let ((near, far), (first, _), (second, third)) = (two_of(racks), two_of(HOSTS_PER_RACK), two_of(HOSTS_PER_RACK));
    vec![near * HOSTS_PER_RACK + first, far * HOSTS_PER_RACK + second, far * HOSTS_PER_RACK + third]
}
