//! Simulates one stage on 100 and on 1,000 hosts, under Howdah's placement and under greedy delay scheduling.
//!
//! Prints the tables of `docs/scheduling.md`, which gives the command and describes the model.

mod greedy;
mod howdah;
mod workload;

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::time::Duration;

use howdah_locality::Locality;

use crate::greedy::Greedy;
use crate::howdah::Howdah;
use crate::workload::{Layout, SLOTS_PER_HOST, Workload};

/// A task, its host and how local it is there.
type Launch = (usize, usize, Locality);

trait Scheduler {
    /// Fills the free slots of `host`, or of every host, and subtracts them from `free`.
    fn offer(&mut self, free: &mut [u32], host: Option<usize>, now: Duration) -> Vec<Launch>;

    /// When it wants every host offered again.
    fn deadline(&self) -> Option<Duration>;
}

#[derive(Default)]
struct Outcome {
    node_local: usize,
    rack_local: usize,
    makespan: Duration,
}

/// The event loop: offers a host when one of its tasks ends, and all hosts at the start and at each deadline.
fn run(workload: &Workload, scheduler: &mut dyn Scheduler) -> Outcome {
    let mut free = vec![SLOTS_PER_HOST; workload.hosts];
    let mut ends = BinaryHeap::new();
    let mut outcome = Outcome::default();
    let mut started = 0;
    let (mut now, mut host) = (Duration::ZERO, None);
    loop {
        for (task, host, label) in scheduler.offer(&mut free, host, now) {
            // A label understates when no block has told the scheduler the host's rack.
            let locality = workload.locality(task, host);
            assert!(locality <= label);
            let end = now + workload.duration(task, locality);
            ends.push(Reverse((end, host)));
            started += 1;
            outcome.node_local += usize::from(locality == Locality::NodeLocal);
            outcome.rack_local += usize::from(locality == Locality::RackLocal);
            outcome.makespan = outcome.makespan.max(end);
        }
        if started == workload.tasks.len() {
            return outcome;
        }
        (now, host) = match (ends.peek(), scheduler.deadline()) {
            (Some(&Reverse((end, host))), deadline) if deadline.is_none_or(|deadline| end < deadline) => {
                ends.pop();
                free[host] += 1;
                (end, Some(host))
            }
            (_, deadline) => (deadline.expect("tasks are pending, but nothing will happen"), None),
        };
    }
}

fn main() {
    let mut costs = Vec::new();
    println!("| Blocks | Hosts | Scheduler | NODE_LOCAL | RACK_LOCAL | Makespan |\n|---|--:|---|--:|--:|--:|");
    for layout in [Layout::Even, Layout::Skewed, Layout::OneHost] {
        for hosts in [100, 1_000] {
            let workload = Workload::new(layout, hosts);
            let print = |scheduler: &str, outcome: Outcome| {
                let percent = |count: usize| 100.0 * count as f64 / workload.tasks.len() as f64;
                let (node, rack) = (percent(outcome.node_local), percent(outcome.rack_local));
                let makespan = outcome.makespan.as_secs_f64();
                println!("| {layout} | {hosts} | {scheduler} | {node:.2}% | {rack:.2}% | {makespan:.1} s |");
            };
            let mut howdah = Howdah::new(&workload);
            print("Howdah", run(&workload, &mut howdah));
            print("greedy", run(&workload, &mut Greedy::new(&workload)));
            let cost = (0..3).map(|_| howdah.replay()).min().unwrap_or_default();
            costs.push((layout, cost.as_secs_f64() * 1e6 / workload.tasks.len() as f64));
        }
    }
    println!("\n| Blocks | 100 hosts, 100,000 tasks | 1,000 hosts, 1,000,000 tasks |\n|---|--:|--:|");
    for sizes in costs.chunks(2) {
        println!("| {} | {:.2} µs | {:.2} µs |", sizes[0].0, sizes[0].1, sizes[1].1);
    }
}
