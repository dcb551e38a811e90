//! Which containers an application asks for, takes and gives back.

use std::collections::{BTreeSet, HashSet};
use std::time::{Duration, Instant};

use howdah_locality::allocation::{Allocation, Demand, Limits, Reach};
use proptest::collection::{btree_set, vec};

use super::*;

const SECOND: Duration = Duration::from_secs(1);
const LIMITS: Limits =
    Limits { cores: 4, least: 0, most: usize::MAX, idle_timeout: Duration::from_secs(60), heartbeat: SECOND };

/// One waiting task for each word, whose letters are its hosts. `-` has none.
fn tasks(words: &str) -> Demand {
    let wishes = words.split(' ').filter(|word| *word != "-").map(|word| word.chars().map(String::from).collect());
    Demand { waiting: words.split(' ').count(), wishes: wishes.collect(), ..Demand::default() }
}

fn ids(names: &[&str]) -> HashSet<String> {
    names.iter().map(|name| name.to_string()).collect()
}

fn asked(allocation: &Allocation) -> Vec<(String, Reach)> {
    allocation.asks().iter().map(|ask| (ask.hosts.concat(), ask.reach)).collect()
}

#[test]
fn a_tiny_job_asks_for_one_container_on_any_host_of_its_block() {
    let now = Instant::now();
    let mut allocation = Allocation::new(LIMITS);
    allocation.update(&tasks("abc abc"), now);
    assert_eq!(asked(&allocation), [("abc".into(), Reach::Host)]);
    assert!(!allocation.grant("1", "d", now) && allocation.grant("2", "b", now) && !allocation.grant("3", "a", now));
    allocation.update(&tasks("abc abc"), now + 10 * SECOND);
    assert_eq!((asked(&allocation), allocation.expected_hosts(now)), (vec![], HashSet::from(["b"])));
}

#[test]
fn a_full_host_gives_way_to_its_rack_and_then_to_any_and_is_not_asked_for_again() {
    let start = Instant::now();
    let mut allocation = Allocation::new(LIMITS);
    for (seconds, reach) in [(0, Reach::Host), (2, Reach::Host), (3, Reach::Rack), (5, Reach::Anywhere)] {
        allocation.update(&tasks("a"), start + seconds * SECOND);
        assert_eq!(asked(&allocation), [("a".into(), reach)]);
        assert_eq!(allocation.expected_hosts(start + seconds * SECOND).contains("a"), reach == Reach::Host);
    }
    assert!(allocation.grant("1", "b", start + 5 * SECOND));
    allocation.update(&tasks("a"), start + 6 * SECOND);
    assert_eq!(asked(&allocation), []);
}

#[test]
fn executors_grow_with_a_backlog_where_its_tasks_are() {
    let (start, demand) = (Instant::now(), tasks("a a a a a a a a a a a a b b b b"));
    let mut allocation = Allocation::new(LIMITS);
    allocation.update(&demand, start);
    assert_eq!(asked(&allocation), [("a".into(), Reach::Host), ("b".into(), Reach::Host)]);
    assert!(allocation.grant("1", "a", start) && allocation.grant("2", "b", start));
    let demand = Demand { live: ids(&["1", "2"]), ..demand };
    allocation.update(&demand, start + SECOND / 2);
    assert_eq!(asked(&allocation), []);
    allocation.update(&demand, start + SECOND);
    assert_eq!(asked(&allocation), [("a".into(), Reach::Host), ("a".into(), Reach::Host)]);
    allocation.update(&Demand::default(), start + 2 * SECOND);
    assert_eq!(asked(&allocation), []);
}

#[test]
fn an_idle_executor_is_given_back_once_nothing_needs_its_data() {
    let start = Instant::now();
    let mut allocation = Allocation::new(LIMITS);
    allocation.update(&tasks("a b"), start);
    assert!(allocation.grant("1", "a", start) && allocation.grant("2", "b", start));
    let mut idle = Demand { live: ids(&["1", "2"]), holders: ids(&["2"]), ..Demand::default() };
    assert!(allocation.update(&idle, start).is_empty() && allocation.update(&idle, start + 59 * SECOND).is_empty());
    assert_eq!(allocation.update(&idle, start + 60 * SECOND), ["1"]);
    idle.holders.clear();
    assert_eq!(allocation.update(&idle, start + 61 * SECOND), ["2"]);
}

#[test]
fn a_lost_executor_is_replaced_at_once_and_only_failures_end_the_application() {
    let (now, fixed) = (Instant::now() + SECOND, Limits { least: 1, most: 1, ..LIMITS });
    let mut allocation = Allocation::new(fixed);
    allocation.update(&Demand::default(), now - SECOND);
    assert_eq!(asked(&allocation), [], "it waits a moment to hear where the tasks are");
    for round in 0..28 {
        assert_eq!(allocation.too_many_failures(), None);
        let id = round.to_string();
        allocation.update(&Demand::default(), now);
        assert!(allocation.grant(&id, "a", now));
        allocation.update(&Demand { live: ids(&[&id]), ..Demand::default() }, now);
        allocation.update(&Demand::default(), now);
        assert_eq!(asked(&allocation), [(String::new(), Reach::Anywhere)]);
        assert_eq!(allocation.end(&id, round >= 20, now).as_deref(), Some("a"));
    }
    assert_eq!(allocation.too_many_failures(), Some(8));
    assert_eq!(
        (allocation.shunned_hosts(3), allocation.shunned_hosts(1)),
        (BTreeSet::from(["a".into()]), BTreeSet::new())
    );
}

fn wishes(tasks: std::ops::Range<usize>) -> impl Strategy<Value = Vec<Vec<String>>> {
    vec(btree_set("[a-f]", 1..4).prop_map(Vec::from_iter), tasks)
}

proptest! {
    #![proptest_config(seeded(256))]

    #[test]
    fn whichever_of_its_hosts_each_ask_gets_every_task_has_an_executor_beside_it(wishes in wishes(8..40), pick: usize) {
        let (now, demand) = (Instant::now(), Demand { waiting: wishes.len(), wishes, ..Demand::default() });
        let mut allocation = Allocation::new(LIMITS);
        allocation.update(&demand, now);
        let hosts: Vec<_> = allocation.asks().iter().map(|ask| ask.hosts[pick % ask.hosts.len()].clone()).collect();
        prop_assert!(hosts.iter().all(|host| allocation.grant(host, host, now)));
        prop_assert!(demand.wishes.iter().all(|wish| wish.iter().any(|host| hosts.contains(host))));
    }

    #[test]
    fn limits_hold_and_no_needed_executor_goes_whatever_happens(
        (least, most) in (0..4usize, 1..8usize).prop_map(|(least, most)| (least.min(most), most)),
        steps in vec((wishes(0..6), 0..40usize, 0..90u32, any::<[u16; 4]>()), 1..40),
    ) {
        let mut now = Instant::now();
        let mut allocation = Allocation::new(Limits { least, most, ..LIMITS });
        allocation.update(&Demand::default(), now);
        let (mut containers, mut granted) = (BTreeSet::<String>::new(), 0);
        for (wishes, others, seconds, [busy, holders, lost, grants]) in steps {
            now += SECOND * (1 + seconds);
            let some = |mask: u16| -> HashSet<String> {
                containers.iter().enumerate().filter(|(index, _)| mask >> index & 1 == 1).map(|(_, id)| id.clone()).collect()
            };
            let (busy, holders, lost) = (some(busy & lost), some(holders), some(lost & grants & holders));
            for id in lost {
                containers.remove(&id);
                prop_assert!(allocation.end(&id, false, now).is_some());
            }
            let waiting = if others % 2 == 0 { 0 } else { wishes.len() + others };
            let (wishes, live) = (if waiting == 0 { vec![] } else { wishes }, containers.iter().cloned().collect());
            let demand = Demand { waiting, running: busy.len(), wishes, live, busy, holders };
            for id in allocation.update(&demand, now) {
                prop_assert!(!demand.busy.contains(&id) && !demand.holders.contains(&id) && demand.waiting == 0);
                prop_assert!(containers.remove(&id) && containers.len() >= least);
            }
            let total = allocation.size() + allocation.asks().len();
            let awaits_hosts = allocation.asks().iter().any(|ask| ask.reach == Reach::Host);
            prop_assert!(allocation.size() == containers.len() && total <= most);
            prop_assert!((total >= least || awaits_hosts) && (total > 0 || demand.waiting == 0));
            for host in ["a", "b", "c", "x"].iter().take(usize::from(grants % 5)) {
                granted += 1;
                containers.extend(allocation.grant(&granted.to_string(), host, now).then(|| granted.to_string()));
            }
        }
    }
}
