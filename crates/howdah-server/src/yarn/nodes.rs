//! The cluster's nodes, and requests for containers in their terms.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use howdah_locality::allocation::{Ask, Reach};
use howdah_locality::{Host, same_host};

use super::messages::{Node, Priority, Resource, Row};

const ANY: &str = "*";

/// How many containers are wanted at each priority and place.
pub(super) type Table = BTreeMap<(Reach, String), u32>;

#[derive(Default)]
pub(super) struct Nodes {
    /// By the host of each running node.
    racks: HashMap<String, String>,
    /// The node on each storage host that has been asked about.
    matches: HashMap<Host, Option<String>>,
}

impl Nodes {
    pub(super) fn update(&mut self, changed: Vec<Node>) {
        for Node { id, rack, state } in changed {
            self.matches.clear();
            match state {
                Node::RUNNING => self.racks.insert(id.host, rack),
                _ => self.racks.remove(&id.host),
            };
        }
    }

    pub(super) fn count(&self) -> usize {
        self.racks.len()
    }

    /// YARN's name for `host`, if it runs a node there.
    pub(super) fn find<'a>(&'a mut self, host: &'a Host) -> Option<&'a str> {
        if self.racks.contains_key(&host.name) {
            return Some(&host.name);
        }
        if !self.matches.contains_key(host) {
            let found = self.racks.keys().find(|node| same_host(host, std::slice::from_ref(node)));
            self.matches.insert(host.clone(), found.cloned());
        }
        self.matches[host].as_deref()
    }

    /// YARN wants each container counted at its hosts, at their racks, and in all.
    pub(super) fn table(&self, asks: &[Ask]) -> Table {
        let mut table = Table::new();
        for Ask { hosts, reach, .. } in asks {
            let racks: BTreeSet<_> = hosts.iter().filter_map(|host| self.racks.get(host)).collect();
            for place in hosts.iter().chain(racks).map(String::as_str).chain([ANY]) {
                *table.entry((*reach, place.into())).or_default() += 1;
            }
        }
        table
    }
}

/// What makes the ResourceManager's table `wanted`, when it was last `sent` another.
///
/// Rows of one priority must agree on how far they reach, so each reach has its own.
pub(super) fn rows(wanted: &Table, sent: &Table, size: Resource) -> Vec<Row> {
    let row = |key: &(Reach, String)| {
        let (reach, place) = key.clone();
        let width = match &*place {
            ANY => Reach::Anywhere,
            rack if rack.starts_with('/') => Reach::Rack,
            _ => Reach::Host,
        };
        let (priority, count) = (Priority { rank: reach as i32 + 1 }, wanted.get(key).copied().unwrap_or(0));
        Row { priority, place, size, count, is_open: width <= reach }
    };
    wanted.keys().chain(sent.keys().filter(|key| !wanted.contains_key(key))).map(row).collect()
}
