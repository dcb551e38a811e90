//! Drives [`Placement`], and measures what it costs.

use std::hint::black_box;
use std::time::{Duration, Instant};

use howdah_locality::{ExecutorSite, Host, Placement, Preference, Waits};

use crate::workload::{HOSTS_PER_RACK, Task, Workload};
use crate::{Launch, Scheduler};

pub(crate) struct Howdah<'a> {
    workload: &'a Workload,
    sites: Vec<ExecutorSite>,
    hosts: Vec<Host>,
    start: Instant,
    placement: Placement,
    /// The time of each call of `assign`, and how many of `offered` it was given.
    calls: Vec<(Instant, usize)>,
    offered: Vec<(usize, u32)>,
}

impl<'a> Howdah<'a> {
    pub(crate) fn new(workload: &'a Workload) -> Self {
        let (hosts, sites) = (0..workload.hosts)
            .map(|host| {
                let (name, address) = (format!("dn{host}.example.com"), format!("10.0.{}.{}", host / 250, host % 250));
                let site = ExecutorSite { id: format!("executor-{host}"), names: vec![name.clone(), address.clone()] };
                (Host { name, address: Some(address), rack: Some(format!("/rack{}", host / HOSTS_PER_RACK)) }, site)
            })
            .unzip();
        let (start, placement) = (Instant::now(), Placement::new(Waits::default()));
        let mut howdah = Self { workload, sites, hosts, start, placement, calls: Vec::new(), offered: Vec::new() };
        howdah.placement = howdah.submit().0;
        howdah
    }

    /// A placement that holds every task, and the CPU time that it took to fill.
    fn submit(&self) -> (Placement, Duration) {
        let mut placement = Placement::new(Waits::default());
        let mut cost = cpu_time_of(|| placement.set_executors(&self.sites, self.start));
        let mut numbers = 0..;
        for tasks in self.workload.tasks.chunks(1_000) {
            let preferences: Vec<Preference> = tasks.iter().map(|task| self.preference(task)).collect();
            cost += cpu_time_of(|| {
                for (preference, task) in preferences.iter().zip(&mut numbers) {
                    placement.push(task, preference, self.start);
                }
            });
        }
        (placement, cost)
    }

    fn preference(&self, task: &Task) -> Preference {
        let hosts = task.replicas.iter().map(|&host| self.hosts[host].clone()).collect();
        Preference { hosts, bytes: self.workload.block_bytes, ..Preference::default() }
    }

    /// Repeats the calls of a finished run without the simulation around them, and returns their CPU time.
    pub(crate) fn replay(&self) -> Duration {
        let (mut placement, submitting) = self.submit();
        let mut offered: Vec<_> = self.offered.iter().map(|&(host, slots)| (&*self.sites[host].id, slots)).collect();
        let assigning = cpu_time_of(|| {
            let mut first = 0;
            for &(now, count) in &self.calls {
                black_box(placement.assign(&mut offered[first..first + count], usize::MAX, now));
                first += count;
            }
        });
        assert_eq!(placement.pending(), 0);
        submitting + assigning
    }
}

impl Scheduler for Howdah<'_> {
    fn offer(&mut self, free: &mut [u32], host: Option<usize>, now: Duration) -> Vec<Launch> {
        let hosts = host.map_or(0..free.len(), |host| host..host + 1);
        let hosts: Vec<usize> = hosts.filter(|&host| free[host] > 0).collect();
        self.calls.push((self.start + now, hosts.len()));
        self.offered.extend(hosts.iter().map(|&host| (host, free[host])));

        let mut slots: Vec<_> = hosts.iter().map(|&host| (&*self.sites[host].id, free[host])).collect();
        let started = self.placement.assign(&mut slots, usize::MAX, self.start + now);
        started.iter().for_each(|start| free[hosts[start.executor]] -= 1);
        started.iter().map(|start| (start.task, hosts[start.executor], start.locality)).collect()
    }

    fn deadline(&self) -> Option<Duration> {
        self.placement.next_deadline().map(|deadline| deadline - self.start)
    }
}

/// Unlike wall time, this leaves out what else the machine is doing.
fn cpu_time_of(work: impl FnOnce()) -> Duration {
    let clock = || {
        let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
        // SAFETY: the call only writes to `time`, which is valid and not shared.
        assert_eq!(unsafe { libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &mut time) }, 0);
        Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
    };
    let before = clock();
    work();
    clock() - before
}
