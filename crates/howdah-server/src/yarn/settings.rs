//! The settings of an application on YARN.

use std::fmt::Display;
use std::time::Duration;

use howdah_hadoop::Configuration;
use howdah_protocol::yarn::EXECUTOR_CORES;
use howdah_protocol::{Error, Result};

use super::messages::Resource;

const MEMORY_PER_CORE: u64 = 512 << 20;
const USUAL_OVERHEAD: u64 = 1 << 30;
const LEAST_OVERHEAD: u64 = 384 << 20;
/// The part of the overhead that is left to the executor's own process, and to both programs' code.
const EXECUTOR_BYTES: u64 = 256 << 20;
const DRIVER_MEMORY: u64 = 3 << 30;

#[derive(Clone)]
pub(super) struct Settings {
    pub(super) name: Option<String>,
    pub(super) queue: String,
    pub(super) tags: Vec<String>,
    pub(super) least_executors: usize,
    pub(super) most_executors: usize,
    pub(super) idle_timeout: Duration,
    /// How often a node calls the ResourceManager, which is when it can be given containers.
    pub(super) heartbeat: Duration,
    pub(super) attempts: u32,
    pub(super) waits_for_end: bool,
    pub(super) may_be_unmanaged: bool,
    cores: Option<u32>,
    memory: Option<u64>,
    overhead: Option<u64>,
    driver_memory: Option<u64>,
}

/// The container of an executor.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Shape {
    pub(super) cores: u32,
    pub(super) memory: u64,
    overhead: u64,
}

/// A failure whose message is complete.
pub(super) fn refused(message: impl Display) -> Error {
    Error::Refused(message.to_string())
}

impl Settings {
    pub(super) fn read(conf: &Configuration) -> Result<Self> {
        let count = |key: &str, least: u32| {
            let parse = |text: String| {
                let count = text.parse().ok().filter(|count| (least..=1 << 20).contains(count));
                count.ok_or_else(|| refused(format!("{key} is {text:?}, but must be a whole number from {least} up")))
            };
            conf.get_text(key).map(parse).transpose()
        };
        let (size, time) = (|key| conf.get_size(key).map_err(refused), |key| conf.get_duration(key).map_err(refused));
        let fixed = count("howdah.executor.instances", 1)?;
        let least = count("howdah.dynamicAllocation.minExecutors", 0)?;
        let most = count("howdah.dynamicAllocation.maxExecutors", 1)?;
        let (least, most) = (fixed.or(least).unwrap_or(0), fixed.or(most).unwrap_or(u32::MAX));
        if least > most {
            return Err(refused(
                "howdah.dynamicAllocation.minExecutors is above howdah.dynamicAllocation.maxExecutors",
            ));
        }
        let heartbeat = time("yarn.resourcemanager.nodemanagers.heartbeat-interval-ms")?.unwrap_or_default();
        Ok(Self {
            name: conf.get_text("howdah.app.name"),
            queue: conf.get_text("howdah.yarn.queue").unwrap_or_else(|| "default".into()),
            tags: conf.get_list("howdah.yarn.tags"),
            least_executors: least as usize,
            most_executors: most as usize,
            idle_timeout: time("howdah.dynamicAllocation.executorIdleTimeout")?.unwrap_or(Duration::from_secs(60)),
            heartbeat: heartbeat.clamp(Duration::from_secs(1), Duration::from_secs(60)),
            attempts: count("howdah.yarn.maxAppAttempts", 1)?.unwrap_or(1),
            waits_for_end: conf.get_bool("howdah.yarn.submit.waitAppCompletion").map_err(refused)?.unwrap_or(true),
            may_be_unmanaged: conf.get_bool("howdah.yarn.unmanagedAM.enabled").map_err(refused)?.unwrap_or(true),
            cores: count("howdah.executor.cores", 1)?,
            memory: size("howdah.executor.memory")?,
            overhead: size("howdah.executor.memoryOverhead")?,
            driver_memory: size("howdah.driver.memory")?,
        })
    }

    /// An executor's container. The defaults shrink to fit the `largest` that YARN grants; what was set does not.
    pub(super) fn executor(&self, largest: Resource) -> Result<Shape> {
        let (room, most_cores) = (bytes(largest), largest.cores.max(1) as u32);
        let cores = self.cores.unwrap_or(EXECUTOR_CORES.min(most_cores));
        if cores > most_cores {
            return Err(refused(format!(
                "an executor would have {cores} cores, and YARN allows a container {most_cores} \
                 (yarn.scheduler.maximum-allocation-vcores); lower howdah.executor.cores"
            )));
        }
        let spare = room.saturating_sub(self.overhead.unwrap_or(room / 3)).max(1 << 20);
        let memory = self.memory.unwrap_or(spare.min(MEMORY_PER_CORE * u64::from(cores)));
        let usual = USUAL_OVERHEAD.max(memory / 2).min(room.saturating_sub(memory)).max(LEAST_OVERHEAD.min(room / 3));
        let shape = Shape { cores, memory, overhead: self.overhead.unwrap_or(usual) };
        check_memory("an executor", shape.size(), largest, "howdah.executor.memory or howdah.executor.memoryOverhead")?;
        Ok(shape)
    }

    /// The container of the driver and the master.
    pub(super) fn driver(&self, largest: Resource) -> Result<Resource> {
        let size = Resource {
            mebibytes: mebibytes(self.driver_memory.unwrap_or(DRIVER_MEMORY.min(bytes(largest)))),
            cores: 1,
        };
        check_memory("the driver", size, largest, "howdah.driver.memory").map(|()| size)
    }
}

impl Shape {
    pub(super) fn size(&self) -> Resource {
        Resource { mebibytes: mebibytes(self.memory.saturating_add(self.overhead)), cores: self.cores as i32 }
    }

    /// What the executor's child may take beyond `memory`. The executor stops it there, before YARN would end both.
    pub(super) fn child_overhead(&self) -> u64 {
        self.overhead - EXECUTOR_BYTES.min(self.overhead / 2)
    }
}

fn bytes(size: Resource) -> u64 {
    (size.mebibytes.max(0) as u64).saturating_mul(1 << 20)
}

fn mebibytes(bytes: u64) -> i64 {
    bytes.div_ceil(1 << 20) as i64
}

fn check_memory(what: &str, size: Resource, largest: Resource, keys: &str) -> Result<()> {
    if size.mebibytes <= largest.mebibytes {
        return Ok(());
    }
    Err(refused(format!(
        "{what} needs a container of {} MiB, and YARN's maximum is {} MiB (yarn.scheduler.maximum-allocation-mb, or \
         the queue's own); lower {keys}",
        size.mebibytes, largest.mebibytes
    )))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn container(setting: (&str, &str), mebibytes: i64, cores: i32) -> Result<(i64, i32)> {
        let mut conf = Configuration::default();
        conf.set(setting.0, setting.1).unwrap();
        let size = Settings::read(&conf)?.executor(Resource { mebibytes, cores })?.size();
        Ok((size.mebibytes, size.cores))
    }

    #[test]
    fn defaults_shrink_to_the_largest_container_and_what_was_set_is_refused() {
        assert_eq!(container(("a", "b"), 8192, 8).unwrap(), (3072, 4));
        assert_eq!(container(("a", "b"), 1024, 2).unwrap(), (1024, 2));
        assert_eq!(container(("howdah.executor.memory", "7g"), 8192, 8).unwrap(), (8192, 4));
        for (key, value) in [
            ("howdah.executor.memory", "8g"),
            ("howdah.executor.memoryOverhead", "9g"),
            ("howdah.executor.cores", "9"),
            ("howdah.executor.instances", "0"),
        ] {
            assert!(container((key, value), 8192, 8).unwrap_err().to_string().contains(key), "{key}");
        }
    }
}
