//! Packs small splits together: first those that share a host, then those that share a rack, then the rest.

use std::collections::{BTreeMap, VecDeque};

use super::InputSplit;
use super::hosts::rank_hosts;
use crate::BlockHost;

/// A split travels in a task's description, which must stay small however tiny its files are.
const MAX_NAME_BYTES: usize = 128 << 10;
/// What a part takes there besides its path and version.
const PART_OVERHEAD: usize = 48;

/// Merges `splits` into ones of at most `size` bytes. Without locations, the order of records is kept.
pub(super) fn pack(splits: Vec<InputSplit>, size: u64) -> Vec<InputSplit> {
    let mut packer = Packer { splits: &splits, size, taken: vec![false; splits.len()], packs: Vec::new() };
    packer.pack_by(|host| Some(&host.name));
    packer.pack_by(|host| host.rack.as_ref());
    let mut rest: VecDeque<_> = (0..splits.len()).filter(|&index| !packer.taken[index]).collect();
    while !rest.is_empty() {
        let (members, _) = packer.gather(&mut rest);
        packer.take(members);
    }
    packer.packs.sort();
    packer.packs.iter().map(|members| merge(&Vec::from_iter(members.iter().map(|&index| &splits[index])))).collect()
}

/// Merges the splits that are whole files into ones of at most `size` bytes, but only where one host holds them all.
pub fn pack_by_host(splits: Vec<InputSplit>, size: u64) -> Vec<InputSplit> {
    let (mut packed, mut by_host) = (Vec::new(), BTreeMap::<_, Vec<_>>::new());
    for split in splits {
        match &split.parts[..] {
            [part] if part.length() == part.file().length => {
                by_host.entry(split.hosts.first().cloned()).or_default().push(split);
            }
            _ => packed.push(split),
        }
    }
    packed.extend(by_host.into_values().flat_map(|files| pack(files, size)));
    packed.sort_by_cached_key(|split| split.parts.first().map(|part| (part.path().clone(), part.start())));
    packed
}

struct Packer<'a> {
    splits: &'a [InputSplit],
    size: u64,
    taken: Vec<bool>,
    packs: Vec<Vec<usize>>,
}

impl<'a> Packer<'a> {
    /// Makes full packs of splits that are in one place. Places take turns, so that each gets a share of the work.
    fn pack_by(&mut self, place: impl Fn(&'a BlockHost) -> Option<&'a String>) {
        let mut queues = BTreeMap::<_, VecDeque<usize>>::new();
        for (index, split) in self.splits.iter().enumerate() {
            for place in split.hosts.iter().filter_map(&place) {
                let queue = queues.entry(place).or_default();
                if queue.back() != Some(&index) {
                    queue.push_back(index);
                }
            }
        }
        while !queues.is_empty() {
            queues.retain(|_, queue| {
                let (members, is_full) = self.gather(queue);
                if is_full {
                    self.take(members);
                }
                is_full
            });
        }
    }

    /// Removes from `queue` the free splits that make the next pack, and says whether they fill it.
    fn gather(&self, queue: &mut VecDeque<usize>) -> (Vec<usize>, bool) {
        let (mut members, mut bytes, mut name_bytes) = (Vec::new(), 0, 0);
        while let Some(&index) = queue.front() {
            if !self.taken[index] {
                let part = &self.splits[index].parts[0];
                let (path, version) = (part.path(), &part.file().version);
                bytes += part.length();
                name_bytes += path.authority().len() + path.path().len() + version.len() + PART_OVERHEAD;
                if !members.is_empty() && (bytes > self.size || name_bytes > MAX_NAME_BYTES) {
                    return (members, true);
                }
                members.push(index);
            }
            queue.pop_front();
        }
        (members, bytes >= self.size)
    }

    fn take(&mut self, members: Vec<usize>) {
        for &index in &members {
            self.taken[index] = true;
        }
        self.packs.push(members);
    }
}

pub(super) fn merge(members: &[&InputSplit]) -> InputSplit {
    let common = |hosts_of: fn(&InputSplit) -> &[BlockHost]| {
        // An empty file is on no host, and costs nothing anywhere.
        let mut holders = members.iter().filter(|member| member.length() > 0).map(|member| hosts_of(member));
        let mut hosts = holders.next().unwrap_or_default().to_vec();
        holders.for_each(|others| hosts.retain(|host| others.contains(host)));
        hosts
    };
    let mut hosts = common(InputSplit::hosts);
    if hosts.is_empty() {
        let replicas = members.iter().map(|member| member.hosts.len()).max().unwrap_or(0);
        hosts = rank_hosts(members.iter().map(|member| (member.hosts(), member.length())), replicas);
    }
    let parts = members.iter().flat_map(|member| member.parts.iter().cloned()).collect();
    InputSplit { parts, hosts, cached_hosts: common(InputSplit::cached_hosts) }
}
