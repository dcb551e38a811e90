use std::time::{Duration, Instant};

use Locality::*;

use super::*;

/// A placement with times in milliseconds.
struct Stage {
    placement: Placement,
    start: Instant,
    pushed: usize,
}

impl Stage {
    fn new(waits: Waits, executors: &[&str]) -> Self {
        let mut stage = Self { placement: Placement::new(waits), start: Instant::now(), pushed: 0 };
        stage.set_executors(executors, 0);
        stage
    }

    fn at(&self, time: u64) -> Instant {
        self.start + Duration::from_millis(time)
    }

    fn set_executors(&mut self, ids: &[&str], time: u64) {
        self.placement.set_executors(&ids.iter().map(|id| site(id)).collect::<Vec<_>>(), self.at(time));
    }

    fn push(&mut self, preference: Preference, time: u64) {
        self.placement.push(self.pushed, &preference, self.at(time));
        self.pushed += 1;
    }

    /// Offers one slot of each executor.
    fn offer<'a>(&mut self, ids: &[&'a str], time: u64) -> Vec<(usize, &'a str, Locality)> {
        let mut free: Vec<_> = ids.iter().map(|&id| (id, 1)).collect();
        let started = self.placement.assign(&mut free, usize::MAX, self.at(time));
        started.iter().map(|start| (start.task, ids[start.executor], start.locality)).collect()
    }

    fn deadline(&self) -> Option<u64> {
        self.placement.next_deadline().map(|deadline| (deadline - self.start).as_millis() as u64)
    }

    /// How long a slot of `id` idles before it gets a task, and at what level.
    fn wait_of(mut self, id: &str) -> (u64, Locality) {
        let mut time = 0;
        loop {
            if let [(_, _, locality)] = self.offer(&[id], time)[..] {
                return (time, locality);
            }
            time = self.deadline().unwrap();
            assert_eq!(self.offer(&[id], time - 1), []);
        }
    }
}

fn seconds(seconds: u64) -> Waits {
    Waits::all(Duration::from_secs(seconds))
}

fn on(hosts: &[&str]) -> Preference {
    Preference { hosts: hosts.iter().map(|name| host(name)).collect(), ..Preference::default() }
}

/// One task that is cached in `a0` and stored on `a1`. The rack of `a2` is known from a task that it has run.
fn four_levels(waits: Waits, bytes: u64) -> Stage {
    let mut stage = Stage::new(waits, &["a0", "a1", "a2", "b0"]);
    stage.push(on(&["a2"]), 0);
    stage.offer(&["a2"], 0);
    stage.push(Preference { executors: vec!["a0".into()], bytes, ..on(&["a1"]) }, 0);
    stage
}

#[test]
fn waits_that_are_set_add_up_level_by_level_however_small_the_input() {
    let [process, node, rack] = [1, 20, 300].map(|seconds| Some(Duration::from_secs(seconds)));
    let waits = ["a0", "a1", "a2", "b0"].map(|id| four_levels(Waits { process, node, rack }, 1).wait_of(id));
    assert_eq!(waits, [(0, ProcessLocal), (1_000, NodeLocal), (21_000, RackLocal), (321_000, Any)]);
}

#[test]
fn default_waits_share_the_cost_of_a_remote_read() {
    for (bytes, cost) in [(1 << 20, 20), (128 << 20, 1_280), (u64::MAX, 3_000), (0, 3_000)] {
        let waits = ["a1", "a2", "b0"].map(|id| four_levels(Waits::default(), bytes).wait_of(id).0);
        assert_eq!(waits, [cost / 4, cost / 2, cost], "{bytes} bytes");
    }
}

#[test]
fn a_cheap_task_does_not_wait_behind_a_dear_one() {
    let mut stage = Stage::new(Waits::default(), &["a0", "b0"]);
    stage.push(Preference { bytes: 1 << 30, ..on(&["a0"]) }, 0);
    stage.push(Preference { bytes: 1, ..on(&["a0"]) }, 0);
    assert_eq!(stage.offer(&["b0"], 0), []);
    assert_eq!(stage.offer(&["b0"], 10), [(1, "b0", Any)]);
}

#[test]
fn nothing_waits_for_a_level_that_no_live_executor_can_satisfy() {
    let dead = Preference { executors: vec!["gone".into()], cached_hosts: vec![host("z0")], ..on(&["z1"]) };
    for preference in [Preference::default(), dead.clone()] {
        let mut stage = Stage::new(seconds(60), &["a0"]);
        stage.push(preference, 0);
        assert_eq!(stage.wait_of("a0"), (0, Any));
    }
    let mut stage = Stage::new(seconds(60), &["a0"]);
    stage.push(Preference { hosts: vec![host("a0")], ..dead }, 0);
    assert_eq!(stage.wait_of("a0"), (0, NodeLocal));
}

#[test]
fn a_replica_in_the_hdfs_cache_is_process_local() {
    let mut stage = Stage::new(seconds(3), &["a0", "b0"]);
    stage.push(Preference { cached_hosts: vec![host("b0")], ..on(&["a0", "b0"]) }, 0);
    assert_eq!(stage.offer(&["a0", "b0"], 0), [(0, "b0", ProcessLocal)]);
}

#[test]
fn a_rack_learnt_later_applies_to_earlier_tasks() {
    let mut stage = Stage::new(seconds(3), &["a0", "b0"]);
    stage.push(on(&["a9"]), 0);
    assert_eq!(stage.offer(&[], 0), []);
    stage.push(on(&["a0"]), 0);
    assert_eq!(stage.offer(&["b0"], 0), []);
    assert_eq!(stage.offer(&["a0"], 0), [(1, "a0", NodeLocal)]);
    assert_eq!(stage.offer(&["a0"], 0), [(0, "a0", RackLocal)]);
}

#[test]
fn executors_that_come_and_go_change_what_tasks_wait_for() {
    let mut stage = Stage::new(seconds(60), &["a0", "b0"]);
    stage.push(on(&["a0"]), 0);
    stage.push(on(&["c0"]), 0);
    stage.set_executors(&["a0", "b0", "c0"], 0);
    assert_eq!(stage.offer(&["b0"], 0), []);
    stage.set_executors(&["b0", "c0"], 5);
    assert_eq!(stage.deadline(), Some(5));
    assert_eq!(stage.offer(&["a0", "b0", "c0"], 5), [(0, "b0", Any), (1, "c0", NodeLocal)]);
    assert_eq!((stage.placement.pending(), stage.deadline()), (0, None));
}

#[test]
fn slots_are_matched_across_replicas_where_a_greedy_choice_would_idle_one() {
    let mut stage = Stage::new(seconds(60), &["a", "b", "c", "busy"]);
    [["a", "c"], ["a", "b"], ["b", "busy"]].iter().for_each(|hosts| stage.push(on(hosts), 0));
    assert_eq!(stage.offer(&["b", "a", "c"], 0), [(0, "c", NodeLocal), (1, "a", NodeLocal), (2, "b", NodeLocal)]);
}

#[test]
fn a_host_leaves_the_tasks_that_others_can_run() {
    let mut stage = Stage::new(seconds(60), &["a", "b", "c"]);
    for hosts in [&["a", "b"][..], &["a", "c"], &["c"], &["c"], &["a", "gone"]] {
        stage.push(on(hosts), 0);
    }
    let order = [0; 3].map(|_| stage.offer(&["a"], 0)[0].0);
    assert_eq!(order, [4, 1, 0], "first the only home, then the task whose other home is busiest");
}

#[test]
fn a_busy_host_idles_the_others_only_once() {
    let mut stage = Stage::new(seconds(3), &["a0", "b0"]);
    (0..1_000).for_each(|_| stage.push(Preference { hosts: vec![Host::named("a0")], ..Preference::default() }, 0));
    for time in (0..10_000).step_by(100) {
        assert_eq!(stage.offer(&["a0", "b0"], time).len(), if time < 3_000 { 1 } else { 2 }, "at {time} ms");
    }
}

#[test]
fn the_wait_counts_from_when_the_slot_and_the_task_are_both_there() {
    let mut stage = Stage::new(
        Waits { node: Some(Duration::from_secs(1)), rack: Some(Duration::ZERO), process: None },
        &["a", "b"],
    );
    stage.push(on(&["a"]), 0);
    assert_eq!((stage.offer(&["b"], 5_000), stage.deadline()), (vec![], Some(6_000)));
    stage.push(on(&["a"]), 5_500);
    assert_eq!(stage.offer(&["b"], 6_000), [(0, "b", Any)]);
    assert_eq!((stage.offer(&["b"], 6_000), stage.deadline()), (vec![], Some(6_500)));
}

#[test]
fn a_deadline_outlasts_other_offers_but_not_its_own_time() {
    let mut stage = Stage::new(Waits::default(), &["a", "b"]);
    (0..3).for_each(|_| stage.push(on(&["a"]), 0));
    stage.offer(&["b"], 0);
    stage.offer(&["a"], 100);
    assert_eq!(stage.deadline(), Some(3_000));
    stage.offer(&[], 3_000);
    assert_eq!(stage.deadline(), None);
}

#[test]
fn a_wait_too_long_for_the_clock_never_ends() {
    let mut stage = Stage::new(Waits::all(Duration::MAX), &["a", "b"]);
    stage.push(on(&["a"]), 0);
    assert_eq!((stage.offer(&["b"], 0), stage.deadline()), (vec![], None));
}

#[test]
fn an_avoided_executor_is_the_last_resort() {
    let retry = Preference { avoid: vec!["a".into(), "gone".into()], ..on(&["a"]) };
    let mut stage = Stage::new(seconds(60), &["a", "b"]);
    (0..2).for_each(|_| stage.push(retry.clone(), 0));
    stage.push(Preference::default(), 0);
    assert_eq!(stage.offer(&["a", "b"], 0), [(0, "b", Any), (2, "a", Any)]);
    assert_eq!(stage.offer(&["a"], 900_000), []);
    stage.set_executors(&["a"], 900_000);
    assert_eq!(stage.offer(&["a"], 900_000), [(1, "a", NodeLocal)]);
}

#[test]
fn tasks_without_a_preference_start_in_order_and_spread() {
    for limit in [1, 6] {
        let mut stage = Stage::new(seconds(60), &["a", "b", "c"]);
        (0..10).for_each(|_| stage.push(Preference::default(), 0));
        let mut free = [("a", 16), ("b", 4), ("c", 4)];
        let started = (0..6 / limit).flat_map(|_| stage.placement.assign(&mut free, limit, stage.start));
        assert!(started.map(|start| start.task).eq(0..6));
        assert_eq!(free, [("a", 14), ("b", 2), ("c", 2)]);
    }
}

#[test]
fn every_executor_on_a_host_is_local_under_any_of_its_names() {
    let now = Instant::now();
    let mut placement = Placement::new(seconds(60));
    let names = |names: &[&str]| names.iter().map(|&name| name.into()).collect();
    let sites = [("e0", &["dn1", "dn1.west.example"][..]), ("e1", &["DN1.east.example"]), ("e2", &["10.0.0.1"])];
    placement.set_executors(&sites.map(|(id, all)| ExecutorSite { id: id.into(), names: names(all) }), now);
    let hosts = vec![Host { address: Some("10.0.0.1".into()), ..Host::named("dn1.east.example") }];
    (0..3).for_each(|task| placement.push(task, &Preference { hosts: hosts.clone(), ..Preference::default() }, now));
    let mut free = [("e0", 1), ("e1", 1), ("e2", 1)];
    placement.assign(&mut free, usize::MAX, now);
    assert_eq!(free, [("e0", 1), ("e1", 0), ("e2", 0)]);
}
