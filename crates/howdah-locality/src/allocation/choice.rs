//! Which hosts to ask for.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap, HashSet};

use super::Demand;

/// Few containers, at most `limit`, that bring an executor to every task which has none of its hosts in `served`.
/// Each is given as the hosts that would serve the same tasks.
pub(super) fn cover<'a>(
    wishes: &'a [Vec<String>],
    served: &HashSet<&str>,
    limit: usize,
) -> impl Iterator<Item = Vec<String>> + use<'a> {
    let is_unserved = |hosts: &&Vec<String>| !hosts.iter().any(|host| served.contains(host.as_str()));
    let mut unserved: Vec<_> = wishes.iter().filter(is_unserved).collect();
    let next = move || {
        let (best, _) = tasks_by_host(unserved.iter().copied()).into_iter().min_by_key(|(_, tasks)| Reverse(*tasks))?;
        let tasks: Vec<_> = unserved.extract_if(.., |hosts| hosts.contains(best)).collect();
        Some(tasks[0].iter().filter(|host| tasks.iter().all(|hosts| hosts.contains(host))).cloned().collect())
    };
    std::iter::from_fn(next).take(limit)
}

/// Hosts for `count` more containers, in proportion to their tasks and counting those that are `taken`. `None` is for
/// the tasks that prefer no host.
pub(super) fn spread<'a>(
    demand: &'a Demand,
    taken: impl Iterator<Item = &'a String>,
    count: usize,
) -> Vec<Option<String>> {
    if count == 0 {
        return Vec::new();
    }
    let mut containers = HashMap::<Option<&String>, usize>::new();
    taken.for_each(|host| *containers.entry(Some(host)).or_default() += 1);
    let by_host = tasks_by_host(demand.wishes.iter()).into_iter().map(|(host, tasks)| (Some(host), tasks));
    let weights: Vec<_> = by_host.chain([(None, demand.waiting.saturating_sub(demand.wishes.len()))]).collect();
    let next = |_| {
        let share =
            |(host, tasks): &&(Option<&String>, usize)| *tasks as f64 / (containers.get(host).unwrap_or(&0) + 1) as f64;
        let host = weights.iter().max_by(|a, b| share(a).total_cmp(&share(b))).and_then(|best| best.0);
        *containers.entry(host).or_default() += 1;
        host.cloned()
    };
    (0..count).map(next).collect()
}

fn tasks_by_host<'a>(wishes: impl Iterator<Item = &'a Vec<String>>) -> BTreeMap<&'a String, usize> {
    let mut tasks = BTreeMap::new();
    wishes.flatten().for_each(|host| *tasks.entry(host).or_default() += 1);
    tasks
}
