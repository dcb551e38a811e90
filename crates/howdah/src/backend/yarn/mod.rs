//! A driver's side of YARN. The `howdah` program speaks YARN's protocols, as the application's master or submitter.

mod link;
mod start;

use std::path::PathBuf;

use howdah_hadoop::Configuration;
use howdah_protocol::yarn::EXECUTOR_CORES;

pub(crate) use link::Link;
pub(super) use start::find_master;
pub(crate) use start::submit;

/// Adds `yarn-site.xml`, from the first of the usual folders that has one.
pub(crate) fn add_site_file(configuration: &mut Configuration) -> howdah_hadoop::Result<()> {
    let variable = |name| std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let home = variable("HADOOP_HOME").map(|home| home.join("etc/hadoop"));
    let mut folders = [variable("YARN_CONF_DIR"), variable("HADOOP_CONF_DIR"), home].into_iter().flatten();
    let Some(folder) = folders.find(|folder| folder.join("yarn-site.xml").is_file()) else { return Ok(()) };
    // A site that sets only YARN_CONF_DIR keeps all of its files there.
    let others = configuration.entries().is_empty().then_some(["core-site.xml", "hdfs-site.xml"]);
    let files = others.into_iter().flatten().chain(["yarn-site.xml"]).map(|name| folder.join(name));
    files.filter(|file| file.is_file()).try_for_each(|file| configuration.add_site_file(&file))
}

/// How many executors the application keeps even with no task. The master refuses a value that is no number.
pub(crate) fn least_executors(configuration: &Configuration) -> usize {
    let keys = ["howdah.executor.instances", "howdah.dynamicAllocation.minExecutors"];
    keys.iter().find_map(|key| configuration.get(key)?.parse().ok()).unwrap_or(0)
}

/// The cores that a job can count on before any executor has started.
pub(crate) fn assured_cores(configuration: &Configuration) -> usize {
    let cores = configuration.get("howdah.executor.cores").and_then(|cores| cores.parse().ok());
    least_executors(configuration).max(1).saturating_mul(cores.unwrap_or(EXECUTOR_CORES as usize))
}
