use std::time::{Duration, Instant};

use proptest::collection::vec;
use proptest::sample::subsequence;

use super::*;

const NAMES: [&str; 6] = ["a0", "a1", "a2", "b0", "b1", "c0"];

fn names(most: usize) -> impl Strategy<Value = Vec<&'static str>> {
    subsequence(&NAMES[..], 0..=most)
}

fn any_preference() -> impl Strategy<Value = Preference> {
    (names(1), names(1), names(3), 0..1u64 << 29, names(2)).prop_map(|(executors, cached, hosts, bytes, avoid)| {
        let ids = |names: Vec<&str>| names.into_iter().map(String::from).collect();
        let on = |names: Vec<&str>| names.into_iter().map(host).collect();
        Preference { executors: ids(executors), cached_hosts: on(cached), hosts: on(hosts), bytes, avoid: ids(avoid) }
    })
}

/// The level of a task on executor `id`, worked out the slow way.
fn level(tasks: &[Preference], task: usize, id: &str) -> Locality {
    let Preference { executors, cached_hosts, hosts, .. } = &tasks[task];
    let here = host(id);
    let rack_is_known = tasks.iter().any(|task| task.hosts.contains(&here) || task.cached_hosts.contains(&here));
    if executors.iter().any(|executor| executor == id) || cached_hosts.contains(&here) {
        Locality::ProcessLocal
    } else if hosts.contains(&here) {
        Locality::NodeLocal
    } else if rack_is_known && hosts.iter().chain(cached_hosts).any(|host| host.rack == here.rack) {
        Locality::RackLocal
    } else {
        Locality::Any
    }
}

fn allowed<'a>(task: &Preference, live: &[&'a str]) -> Vec<&'a str> {
    let others: Vec<_> = live.iter().copied().filter(|id| !task.avoid.iter().any(|avoided| avoided == id)).collect();
    if others.is_empty() { live.to_vec() } else { others }
}

/// The most tasks that can start on their own hosts, by trying everything.
fn most_local(tasks: &[Vec<&str>], free: &mut [(&str, u32)]) -> usize {
    let Some((hosts, rest)) = tasks.split_first() else { return 0 };
    let mut most = most_local(rest, free);
    for index in 0..free.len() {
        if free[index].1 > 0 && hosts.contains(&free[index].0) {
            free[index].1 -= 1;
            most = most.max(1 + most_local(rest, free));
            free[index].1 += 1;
        }
    }
    most
}

proptest! {
    #![proptest_config(seeded(400))]

    #[test]
    fn one_call_starts_as_many_local_tasks_as_is_possible(
        tasks in vec(subsequence(&NAMES[..], 1..=3), 1..9),
        slots in vec(0..3u32, NAMES.len()),
        limit in 1..12usize,
    ) {
        let now = Instant::now();
        let mut placement = Placement::new(Waits::default());
        placement.set_executors(&NAMES.map(site), now);
        for (task, hosts) in tasks.iter().enumerate() {
            placement.push(task, &Preference { hosts: hosts.iter().map(|name| host(name)).collect(), ..Preference::default() }, now);
        }
        let mut free: Vec<_> = NAMES.into_iter().zip(slots).collect();
        let expected = most_local(&tasks, &mut free).min(limit);
        let started = placement.assign(&mut free, limit, now);
        prop_assert_eq!(started.len(), expected);
        prop_assert!(started.iter().all(|start| tasks[start.task].contains(&NAMES[start.executor])));
    }

    /// Runs a stage to its end on executors of one slot, woken only by task ends, deadlines and one change of
    /// membership.
    #[test]
    fn every_task_starts_once_where_it_may_and_no_slot_idles_too_long(
        tasks in vec(any_preference(), 1..30),
        durations in vec(1..4_000u64, 30),
        memberships in vec(subsequence(&NAMES[..], 1..=6), 2),
        change_after in 0..5_000u64,
        wait_for_ever: bool,
    ) {
        let mut now = Instant::now();
        let waits = if wait_for_ever { Waits::all(Duration::from_secs(3_600)) } else { Waits::default() };
        let mut placement = Placement::new(waits);
        let mut live = &memberships[0];
        let mut change = Some(now + Duration::from_millis(change_after));
        placement.set_executors(&live.iter().map(|id| site(id)).collect::<Vec<_>>(), now);
        tasks.iter().enumerate().for_each(|(task, preference)| placement.push(task, preference, now));
        let mut pending: Vec<usize> = (0..tasks.len()).collect();
        let mut free_since = [now; NAMES.len()];

        while !pending.is_empty() {
            if change.take_if(|change| *change <= now).is_some() {
                live = &memberships[1];
                placement.set_executors(&live.iter().map(|id| site(id)).collect::<Vec<_>>(), now);
                free_since = free_since.map(|since| since.max(now));
            }
            let mut free: Vec<_> = NAMES.into_iter().zip(free_since.map(|since| u32::from(since <= now))).collect();
            for Assignment { task, executor, locality } in placement.assign(&mut free, usize::MAX, now) {
                let allowed = allowed(&tasks[task], live);
                prop_assert!(pending.contains(&task) && free_since[executor] <= now);
                prop_assert!(allowed.contains(&NAMES[executor]));
                prop_assert_eq!(locality, level(&tasks, task, NAMES[executor]));
                if wait_for_ever {
                    prop_assert_eq!(Some(locality), allowed.iter().map(|id| level(&tasks, task, id)).min());
                }
                pending.retain(|&other| other != task);
                free_since[executor] = now + Duration::from_millis(durations[task]);
            }
            prop_assert_eq!(placement.pending(), pending.len());

            let next = free_since.into_iter().filter(|&since| since > now).chain(placement.next_deadline()).chain(change).min();
            for &task in &pending {
                prop_assert!(next.is_some_and(|next| next > now), "the stage hangs or spins");
                let bytes = tasks[task].bytes;
                let cost = Duration::from_millis(if bytes == 0 { 3_000 } else { (10 + bytes / 100_000).min(3_000) });
                for (id, since) in NAMES.into_iter().zip(free_since) {
                    if !wait_for_ever && since <= now && allowed(&tasks[task], live).contains(&id) {
                        prop_assert!(next <= Some(since + cost), "{id} idles beside task {task}");
                    }
                }
            }
            now = next.unwrap_or(now);
        }
    }
}
