//! Turns the names in preferences into the numbers of live executors and racks.

use std::collections::HashMap;

use crate::host::NameIndex;
use crate::{ExecutorSite, Host, Preference};

/// One entry of a preference, numbered so that it outlives changes of membership.
#[derive(Clone, Copy, Debug)]
pub(super) enum Place {
    Executor(u32),
    CachedHost(u32),
    Host(u32),
    Avoid(u32),
}

/// The live executors and racks where one task can run. Each list is sorted and has no repeats.
#[derive(Debug, Default)]
pub(super) struct Candidates {
    pub(super) process: Vec<usize>,
    pub(super) node: Vec<usize>,
    pub(super) racks: Vec<usize>,
    pub(super) avoid: Vec<usize>,
}

#[derive(Debug)]
struct KnownHost {
    executors: Vec<usize>,
    rack: Option<usize>,
}

#[derive(Debug, Default)]
struct KnownExecutor {
    live: bool,
    rack: Option<usize>,
}

/// Every executor, host and rack heard of so far. A number is never given out twice.
#[derive(Debug, Default)]
pub(super) struct Topology {
    executor_numbers: HashMap<String, usize>,
    host_numbers: HashMap<Host, usize>,
    rack_numbers: HashMap<String, usize>,
    executors: Vec<KnownExecutor>,
    hosts: Vec<KnownHost>,
    live_in_rack: Vec<usize>,
    /// The live executors, in the order of `live_names`.
    live: Vec<usize>,
    live_names: NameIndex,
    changed: bool,
}

impl Topology {
    pub(super) fn executor_count(&self) -> usize {
        self.executors.len()
    }

    pub(super) fn rack_count(&self) -> usize {
        self.live_in_rack.len()
    }

    pub(super) fn live_executor(&self, id: &str) -> Option<usize> {
        self.executor_numbers.get(id).copied().filter(|&executor| self.executors[executor].live)
    }

    pub(super) fn rack_of(&self, executor: usize) -> Option<usize> {
        self.executors[executor].rack
    }

    /// Whether earlier answers of [`Self::resolve`] have gone stale since the last call.
    pub(super) fn take_changed(&mut self) -> bool {
        std::mem::take(&mut self.changed)
    }

    pub(super) fn set_live(&mut self, sites: &[ExecutorSite]) {
        self.executors.fill_with(KnownExecutor::default);
        self.live_in_rack.fill(0);
        self.live.clear();
        self.live_names = NameIndex::default();
        for site in sites {
            let executor = self.number_executor(&site.id);
            if !std::mem::replace(&mut self.executors[executor].live, true) {
                self.live.push(executor);
                self.live_names.add(&site.names);
            }
        }
        for (host, &number) in &self.host_numbers {
            self.hosts[number].executors = self.executors_on(host);
        }
        (0..self.hosts.len()).for_each(|host| self.learn_rack(host));
        self.changed = true;
    }

    /// Appends the entries of `preference` to `places`.
    pub(super) fn number(&mut self, preference: &Preference, places: &mut Vec<Place>) {
        places.extend(preference.executors.iter().map(|id| Place::Executor(self.number_executor(id) as u32)));
        places.extend(preference.cached_hosts.iter().map(|host| Place::CachedHost(self.number_host(host) as u32)));
        places.extend(preference.hosts.iter().map(|host| Place::Host(self.number_host(host) as u32)));
        places.extend(preference.avoid.iter().map(|id| Place::Avoid(self.number_executor(id) as u32)));
    }

    pub(super) fn resolve(&self, places: &[Place], candidates: &mut Candidates) {
        let Candidates { process, node, racks, avoid } = candidates;
        [&mut *process, node, racks, avoid].into_iter().for_each(Vec::clear);
        for &place in places {
            match place {
                Place::Executor(executor) => process.push(executor as usize),
                Place::Avoid(executor) => avoid.push(executor as usize),
                Place::CachedHost(host) | Place::Host(host) => {
                    let host = &self.hosts[host as usize];
                    let level = if matches!(place, Place::Host(_)) { &mut *node } else { &mut *process };
                    level.extend(&host.executors);
                    racks.extend(host.rack);
                }
            }
        }
        for list in [&mut *process, node, racks, avoid] {
            list.sort_unstable();
            list.dedup();
        }

        avoid.retain(|&executor| self.executors[executor].live);
        if avoid.len() == self.live.len() {
            avoid.clear();
        }
        process.retain(|executor| self.executors[*executor].live && !avoid.contains(executor));
        node.retain(|executor| !avoid.contains(executor));
        racks.retain(|&rack| {
            self.live_in_rack[rack] > avoid.iter().filter(|&&executor| self.rack_of(executor) == Some(rack)).count()
        });
    }

    fn number_executor(&mut self, id: &str) -> usize {
        if let Some(&known) = self.executor_numbers.get(id) {
            return known;
        }
        self.executor_numbers.insert(id.to_owned(), self.executors.len());
        self.executors.push(KnownExecutor::default());
        self.executors.len() - 1
    }

    fn number_host(&mut self, host: &Host) -> usize {
        if let Some(&known) = self.host_numbers.get(host) {
            return known;
        }
        let number = self.hosts.len();
        let rack = host.rack.as_ref().filter(|rack| !rack.is_empty()).map(|rack| {
            let next = self.rack_numbers.len();
            *self.rack_numbers.entry(rack.clone()).or_insert(next)
        });
        self.live_in_rack.resize(self.rack_numbers.len(), 0);
        self.host_numbers.insert(host.clone(), number);
        self.hosts.push(KnownHost { executors: self.executors_on(host), rack });
        self.learn_rack(number);
        number
    }

    fn executors_on(&self, host: &Host) -> Vec<usize> {
        self.live_names.find(host).into_iter().map(|machine| self.live[machine]).collect()
    }

    /// Executors do not know their racks, but the storage system reports one with each host.
    fn learn_rack(&mut self, host: usize) {
        let KnownHost { executors, rack: Some(rack) } = &self.hosts[host] else { return };
        for &executor in executors {
            if self.executors[executor].rack.is_none() {
                self.executors[executor].rack = Some(*rack);
                self.live_in_rack[*rack] += 1;
                self.changed = true;
            }
        }
    }
}
