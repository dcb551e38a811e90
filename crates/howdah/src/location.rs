//! Where a task would best run.

use howdah_hadoop::BlockHost;
use howdah_hadoop::input::InputSplit;
use howdah_locality::Host;

/// A host that a task prefers.
#[derive(Clone, Debug)]
pub struct Location {
    pub(crate) place: Place,
    pub(crate) bytes: u64,
}

#[derive(Clone, Debug)]
pub(crate) enum Place {
    Disk(Host),
    Memory(Host),
    Executor(String),
}

impl Location {
    /// The machine with this address, short name or full name.
    pub fn host(name: impl Into<String>) -> Self {
        Self { place: Place::Disk(Host::named(name)), bytes: 0 }
    }

    /// Says how much a task elsewhere would have to fetch. The less it is, the less the task waits for this host.
    #[must_use]
    pub fn holding(self, bytes: u64) -> Self {
        Self { bytes, ..self }
    }

    /// The hosts that hold `split`, on disk or in memory.
    pub fn of_split(split: &InputSplit) -> Vec<Self> {
        let host =
            |host: &BlockHost| Host { name: host.name.clone(), address: host.address.clone(), rack: host.rack.clone() };
        let places = split
            .hosts()
            .iter()
            .map(host)
            .map(Place::Disk)
            .chain(split.cached_hosts().iter().map(host).map(Place::Memory));
        places.map(|place| Self { place, bytes: split.length() }).collect()
    }
}
