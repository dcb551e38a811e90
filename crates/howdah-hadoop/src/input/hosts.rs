//! Chooses the hosts that a split prefers.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use crate::BlockHost;

/// The first `count` hosts, when racks are ordered by the bytes they hold and so are the hosts within each.
///
/// Each share is some bytes and the hosts that have a copy of them.
pub(super) fn rank_hosts<'a>(shares: impl Iterator<Item = (&'a [BlockHost], u64)>, count: usize) -> Vec<BlockHost> {
    let mut host_bytes = BTreeMap::<&BlockHost, u64>::new();
    let mut rack_bytes = BTreeMap::<&Option<String>, u64>::new();
    for (hosts, bytes) in shares {
        for (index, host) in hosts.iter().enumerate() {
            *host_bytes.entry(host).or_default() += bytes;
            if hosts[..index].iter().all(|earlier| earlier.rack != host.rack) {
                *rack_bytes.entry(&host.rack).or_default() += bytes;
            }
        }
    }
    let mut hosts = Vec::from_iter(host_bytes);
    hosts.sort_by_key(|&(host, bytes)| (Reverse(rack_bytes[&host.rack]), &host.rack, Reverse(bytes)));
    hosts.into_iter().take(count).map(|(host, _)| host.clone()).collect()
}
