//! Groups partitions by host, for `coalesce` without a shuffle.

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap, HashMap};

use crate::Host;
use crate::host::NameIndex;

/// For the sake of locality, group sizes may differ by one parent in this many: Spark's balance slack of 0.10.
const PARENTS_PER_SLACK: usize = 10;

/// The weight of one parent, which its hosts share. It divides evenly among up to 16 of them.
const PARENT_WEIGHT: u64 = 720_720;

/// The parents that become one partition.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Group {
    /// Indices of the parents, ascending. Never empty.
    pub parents: Vec<usize>,
    /// Where the partition should run. `None` if none of its parents has a host.
    pub host: Option<Host>,
}

/// Splits `parents`, each given by its hosts, into `target` groups, or one per parent if that is fewer.
///
/// Parents that have no hosts at all are cut into even runs, which keeps their order. Otherwise each host gets groups
/// in proportion to the parents it holds, and a parent joins a group on one of its hosts. Sizes differ by at most a
/// tenth of the number of parents, or by one. The same input always gives the same groups. A `target` of zero counts
/// as one.
pub fn coalesce(parents: &[Vec<Host>], target: usize) -> Vec<Group> {
    let count = target.max(1).min(parents.len());
    if parents.iter().all(Vec::is_empty) {
        let start = |group: usize| group * parents.len() / count;
        return (0..count)
            .map(|group| Group { parents: (start(group)..start(group + 1)).collect(), host: None })
            .collect();
    }

    let (hosts, holders) = number_hosts(parents);
    let allotted = allot_groups(&holders, hosts.len(), count);
    let mut members = vec![Vec::new(); count];
    let homeless = join_local_groups(&holders, &allotted, &mut members);
    balance(&mut members, homeless, (parents.len() / PARENTS_PER_SLACK).max(1));

    let mut owners = vec![0; count];
    for (host, groups) in allotted.iter().enumerate() {
        groups.iter().for_each(|&group| owners[group] = host);
    }
    let mut groups: Vec<Group> = std::iter::zip(members, owners)
        .map(|(mut parents, owner)| {
            parents.sort_unstable();
            Group { host: best_host(&parents, &holders, owner).map(|host| hosts[host].clone()), parents }
        })
        .collect();
    groups.sort_unstable_by_key(|group| group.parents[0]);
    groups
}

/// The distinct hosts, and for each parent the numbers of those that hold it.
fn number_hosts(parents: &[Vec<Host>]) -> (Vec<&Host>, Vec<Vec<usize>>) {
    let mut hosts = Vec::new();
    let mut names = NameIndex::default();
    let mut numbers = HashMap::new();
    let mut holders = Vec::with_capacity(parents.len());
    for parent in parents {
        let mut held_by = Vec::with_capacity(parent.len());
        for host in parent {
            held_by.push(*numbers.entry(host).or_insert_with(|| {
                names.find(host).first().copied().unwrap_or_else(|| {
                    hosts.push(host);
                    names.add(std::slice::from_ref(&host.name))
                })
            }));
        }
        held_by.sort_unstable();
        held_by.dedup();
        holders.push(held_by);
    }
    (hosts, holders)
}

/// The groups of each host, by Sainte-Laguë's method. One more entry stands for the parents that have no host.
fn allot_groups(holders: &[Vec<usize>], hosts: usize, count: usize) -> Vec<Vec<usize>> {
    let mut weights = vec![0; hosts + 1];
    for held_by in holders {
        if held_by.is_empty() {
            weights[hosts] += PARENT_WEIGHT;
        }
        held_by.iter().for_each(|&host| weights[host] += PARENT_WEIGHT / held_by.len() as u64);
    }
    let mut claims: BinaryHeap<_> = weights.iter().enumerate().map(|(host, &weight)| (weight, Reverse(host))).collect();
    let mut allotted = vec![Vec::new(); hosts + 1];
    for group in 0..count {
        let Some((_, Reverse(host))) = claims.pop() else { break };
        allotted[host].push(group);
        claims.push((weights[host] / (2 * allotted[host].len() as u64 + 1), Reverse(host)));
    }
    allotted
}

/// Puts each parent in the smallest group on its hosts, and returns those whose hosts have no group.
fn join_local_groups(holders: &[Vec<usize>], allotted: &[Vec<usize>], members: &mut [Vec<usize>]) -> Vec<usize> {
    let choices = |parent: usize| holders[parent].iter().copied().filter(|&host| !allotted[host].is_empty());
    // Parents with a choice go last, where they can even out the rest.
    let mut order: Vec<usize> = (0..holders.len()).collect();
    order.sort_by_cached_key(|&parent| choices(parent).count());

    // A host fills its groups in turn, so the next one is always its smallest.
    let mut joined = vec![0; allotted.len()];
    let mut homeless = Vec::new();
    for parent in order {
        match choices(parent).min_by_key(|&host| joined[host] / allotted[host].len()) {
            Some(host) => {
                members[allotted[host][joined[host] % allotted[host].len()]].push(parent);
                joined[host] += 1;
            }
            None => homeless.push(parent),
        }
    }
    homeless
}

/// Gives the smallest group the homeless parents, and then those of the largest while it is empty or too far behind.
fn balance(members: &mut [Vec<usize>], mut homeless: Vec<usize>, slack: usize) {
    let mut by_size: BTreeSet<(usize, usize)> = members.iter().map(Vec::len).zip(0..).collect();
    while let (Some(&(least, smallest)), Some(&(most, largest))) = (by_size.first(), by_size.last()) {
        let parent = match homeless.pop() {
            None if least > 0 && most - least <= slack => return,
            None => {
                by_size.pop_last();
                by_size.insert((most - 1, largest));
                members[largest].pop()
            }
            homeless => homeless,
        };
        by_size.remove(&(least, smallest));
        by_size.insert((least + 1, smallest));
        members[smallest].extend(parent);
    }
}

/// The host that holds most of `parents`. Ties go to `owner`, which keeps the groups spread as they were allotted.
fn best_host(parents: &[usize], holders: &[Vec<usize>], owner: usize) -> Option<usize> {
    let mut held = HashMap::<usize, usize>::new();
    parents.iter().flat_map(|&parent| &holders[parent]).for_each(|&host| *held.entry(host).or_default() += 1);
    held.into_iter().max_by_key(|&(host, count)| (count, host == owner, Reverse(host))).map(|(host, _)| host)
}
