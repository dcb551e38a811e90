//! Follows narrow dependencies from the partitions of a stage, to find what its tasks read and where they should run.

use super::connection::Live;
use super::{Body, Driver, Edge, Node, Shuffle};
use crate::location::Place;
use crate::{Result, StorageLevel};
use bytes::Bytes;
use howdah_core::wire::{PartitionId, Peer};
use howdah_hadoop::input::InputSplit;
use howdah_locality::{Host, Preference};
use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

/// An RDD as it was when a walk first met it. Another thread may checkpoint or persist it at any time.
pub(super) struct Seen {
    pub(super) node: Arc<Node>,
    pub(super) body: Arc<Body>,
    pub(super) storage: Option<(u64, StorageLevel)>,
}

/// What one task reads.
#[derive(Default)]
pub(crate) struct Inputs {
    pub(super) partitions: Vec<(PartitionId, Bytes)>,
    pub(super) cached: Vec<(PartitionId, Peer)>,
    pub(crate) preference: Preference,
    /// Whether the preference is for the hosts of a file's blocks.
    pub(super) prefers_blocks: bool,
    /// The first file range that it reads, for people.
    pub(super) file: Option<String>,
}

/// What the tasks of one stage read, together.
pub(crate) struct Walk {
    live: Option<Live>,
    shuffle_is_local: bool,
    pub(super) rdds: BTreeMap<u64, Seen>,
    pub(super) shuffles: BTreeMap<u64, Arc<Shuffle>>,
    /// The shuffles that are not hidden behind cached partitions.
    pub(super) required: BTreeSet<u64>,
}

impl Walk {
    pub(crate) fn new(driver: &Driver) -> Self {
        Self {
            live: driver.connected().map(|connection| connection.live()),
            shuffle_is_local: driver.settings.shuffle_dir.is_none(),
            rdds: BTreeMap::new(),
            shuffles: BTreeMap::new(),
            required: BTreeSet::new(),
        }
    }

    /// Walks from one partition, depth first. As in Spark, the first preference that it meets is the task's.
    ///
    /// It goes on past cached partitions, so that a task which finds one evicted can compute it again.
    pub(crate) fn visit(&mut self, root: &Arc<Node>, index: usize) -> Result<Inputs> {
        let mut inputs = Inputs::default();
        let mut visited = HashMap::new();
        let mut waiting = vec![(Edge::Narrow(root.clone(), index), true)];
        while let Some((edge, needed)) = waiting.pop() {
            let undecided = needed && inputs.preference == Preference::default();
            let (node, index) = match edge {
                Edge::Narrow(node, index) => (node, index),
                Edge::Shuffle(shuffle, reducer) => {
                    if undecided && self.shuffle_is_local {
                        inputs.preference = reducer_preference(&shuffle, reducer);
                    }
                    self.required.extend(needed.then_some(shuffle.id));
                    self.shuffles.insert(shuffle.id, shuffle);
                    continue;
                }
            };
            let partition = PartitionId { rdd: node.id, index };
            let first_visit = match visited.get(&partition) {
                Some(&was_needed) if was_needed || !needed => continue,
                earlier => earlier.is_none(),
            };
            visited.insert(partition, needed);
            let (body, kept_as) = self.see(&node)?;
            let holders = self.holders(&node, kept_as, index);
            if undecided && !holders.is_empty() {
                inputs.preference = cache_preference(&holders);
            } else if undecided {
                inputs.preference = own_preference(&body, index);
                inputs.prefers_blocks = body.layout.split(index).is_some() && !inputs.preference.hosts.is_empty();
            }
            let needed = needed && holders.is_empty();
            if needed && inputs.file.is_none() {
                inputs.file = body.layout.split(index).and_then(describe);
            }
            if first_visit {
                let description = body.layout.description(index)?;
                inputs.partitions.extend((!description.is_empty()).then_some((partition, description)));
                let kept = PartitionId { rdd: kept_as.unwrap_or(node.id), index };
                inputs.cached.extend(holders.into_iter().map(|holder| (kept, holder)));
            }
            waiting.extend(body.layout.edges(index).into_iter().rev().map(|edge| (edge, needed)));
        }
        Ok(inputs)
    }

    /// The RDD's body, and the id of its cached partitions.
    fn see(&mut self, node: &Arc<Node>) -> Result<(Arc<Body>, Option<u64>)> {
        let seen = match self.rdds.entry(node.id) {
            Entry::Occupied(seen) => seen.into_mut(),
            Entry::Vacant(unseen) => {
                let storage = node.persisted.lock().as_ref().map(|persisted| (persisted.id, persisted.level));
                unseen.insert(Seen { node: node.clone(), body: node.body()?, storage })
            }
        };
        Ok((seen.body.clone(), seen.storage.map(|storage| storage.0)))
    }

    fn holders(&self, node: &Node, kept_as: Option<u64>, index: usize) -> Vec<Peer> {
        let persisted = node.persisted.lock();
        let persisted = persisted.iter().filter(|persisted| Some(persisted.id) == kept_as);
        let holders = persisted.filter_map(|persisted| persisted.holders.get(&index)).flatten();
        holders
            .filter(|holder| self.live.as_ref().is_some_and(|live| live.executors.contains_key(&holder.id)))
            .cloned()
            .collect()
    }
}

fn cache_preference(holders: &[Peer]) -> Preference {
    Preference {
        executors: holders.iter().map(|holder| holder.id.clone()).collect(),
        hosts: holders.iter().map(|holder| Host::named(&holder.host)).collect(),
        ..Preference::default()
    }
}

fn reducer_preference(shuffle: &Shuffle, reducer: usize) -> Preference {
    match shuffle.preferred_hosts(reducer) {
        (hosts, _) if hosts.is_empty() => Preference::default(),
        (hosts, bytes) => {
            Preference { hosts: hosts.into_iter().map(Host::named).collect(), bytes, ..Preference::default() }
        }
    }
}

fn own_preference(body: &Body, index: usize) -> Preference {
    let mut preference = Preference::default();
    for location in body.layout.locations(index) {
        match location.place {
            Place::Disk(host) => preference.hosts.push(host),
            Place::Memory(host) => preference.cached_hosts.push(host),
            Place::Executor(id) => preference.executors.push(id),
        }
        preference.bytes = preference.bytes.max(location.bytes);
    }
    preference
}

fn describe(split: &InputSplit) -> Option<String> {
    let (first, rest) = split.parts().split_first()?;
    let more = if rest.is_empty() { String::new() } else { format!(" and {} more", rest.len()) };
    Some(format!("{}:{}+{}{more}", first.path(), first.start(), first.length()))
}
