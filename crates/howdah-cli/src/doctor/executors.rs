//! Runs the checks on every executor, and matches executors with DataNodes.

use super::checklist::{Checklist, Outcome, Problem, counted};
use super::storage::Check;
use futures::future::join_all;
use futures::{StreamExt, stream};
use howdah::hadoop::BlockHost;
use howdah::{Context, CustomRdd, Error, ErrorKind, Executor, Location, Records, Result, TaskContext};
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;
use std::time::Duration;

/// Each takes a thread of the driver.
const EXECUTORS_AT_ONCE: usize = 64;
const HOW_TO_START: &str = "`howdah executor --scheduler df://HOST:PORT`";

/// One task, on one executor.
#[derive(Serialize, Deserialize)]
struct Visit {
    executor: String,
    #[serde(skip)]
    location: Option<Location>,
    checks: Vec<Check>,
    limit: Duration,
}

impl CustomRdd for Visit {
    type Item = Outcome;
    type Partition = ();

    fn partitions(&self, _: &Context) -> Result<Vec<()>> {
        Ok(vec![()])
    }

    fn compute(self, _: usize, (): (), task: &TaskContext) -> Result<Records<Outcome>> {
        if task.executor_id() != self.executor {
            return Err(Error::new("it left the cluster before it could be checked"));
        }
        let checks = self.checks.iter().map(|check| check.run(task.file_systems(), self.limit));
        Ok(Records::new(task.block_on(async { Result::<_>::Ok(join_all(checks).await) })?))
    }

    fn preferred_locations(&self, _: usize, (): &()) -> Vec<Location> {
        self.location.iter().cloned().collect()
    }
}

pub(super) fn examine(
    context: &Context,
    checks: &[Check],
    datanodes: &BTreeSet<BlockHost>,
    limit: Duration,
    list: &mut Checklist,
) -> Result<()> {
    let executors = match context.executors() {
        Err(error) if error.kind() == ErrorKind::Cancelled => return Err(error),
        Err(error) if error.kind() != ErrorKind::Cluster => {
            return list.fail("work files", &Problem::new(error, "correct howdah.local.dir or howdah.shuffle.dir"));
        }
        Err(error) => {
            let fix = "check --master, that its scheduler runs, and that the secret (HOWDAH_SECRET_FILE, or else \
                       ~/.howdah/secret) and any HOWDAH_TLS_CA match its own";
            return list.fail("the cluster", &Problem::new(error, fix));
        }
        Ok(executors) if executors.is_empty() => {
            let problem = Problem::new("no executor has joined", format!("start one with {HOW_TO_START}"));
            return list.fail("the cluster", &problem);
        }
        Ok(executors) => executors,
    };
    let visits = stream::iter(&executors).map(|executor| visit(context, executor, checks, limit));
    let visits =
        context.block_on(async { Result::<_>::Ok(visits.buffered(EXECUTORS_AT_ONCE).collect::<Vec<_>>().await) })?;
    for (executor, visit) in executors.iter().zip(visits) {
        let name = name(executor);
        match visit {
            Err(problem) => list.fail(&name, &problem)?,
            Ok(outcomes) if outcomes.iter().all(Result::is_ok) => list.pass(&format!(
                "{name}: {}, ran a task and passed {}",
                counted(executor.cores, "core"),
                counted(outcomes.len(), "check")
            ))?,
            Ok(outcomes) => {
                for (check, outcome) in checks.iter().zip(outcomes) {
                    let Err(mut problem) = outcome else { continue };
                    problem.fix.insert_str(0, "on that executor, ");
                    list.fail(&format!("{name}: {check}"), &problem)?;
                }
            }
        }
    }
    compare_hosts(&executors, datanodes, list)
}

async fn visit(
    context: &Context,
    executor: &Executor,
    checks: &[Check],
    limit: Duration,
) -> Result<Vec<Outcome>, Problem> {
    let location = Some(Location::executor(executor));
    let visit = Visit { executor: executor.id.clone(), location, checks: checks.to_vec(), limit };
    // As long again for the task to get a core.
    let patience = limit.saturating_mul(2);
    match tokio::time::timeout(patience, context.custom_rdd(visit).spawn(|rdd| rdd.collect())).await {
        Ok(ran) => ran.map_err(|error| {
            Problem::new(error, "see that executor's output, its howdah.local.dir and its howdah.artifacts.dir")
        }),
        Err(_) => Err(Problem::new(
            format_args!("it finished no task in {patience:?}"),
            "wait until other jobs leave it a core, or raise --timeout",
        )),
    }
}

fn compare_hosts(executors: &[Executor], datanodes: &BTreeSet<BlockHost>, list: &mut Checklist) -> Result<()> {
    if datanodes.is_empty() {
        return Ok(());
    }
    list.heading(&format!("Locality, by the {} holding the files listed", counted(datanodes.len(), "DataNode")))?;
    let with_rack = |datanode: &BlockHost| match &datanode.rack {
        Some(rack) => format!("{} in {rack}", datanode.name),
        None => datanode.name.clone(),
    };
    for executor in executors {
        let beside: Vec<_> = datanodes.iter().filter(|datanode| executor.is_on(datanode)).map(with_rack).collect();
        if beside.is_empty() {
            let fix = "run it on a DataNode, with --host set to that DataNode's name";
            list.warn(&format!("{} is on none of them, so it reads over the network", name(executor)), fix)?;
        } else {
            list.pass(&format!("{} shares a host with the DataNode {}", name(executor), beside.join(" and ")))?;
        }
    }
    let is_alone = |datanode: &&BlockHost| !executors.iter().any(|executor| executor.is_on(datanode));
    let alone: Vec<_> = datanodes.iter().filter(is_alone).map(|datanode| &*datanode.name).collect();
    if !alone.is_empty() {
        list.warn(
            &format!("no executor is on {}", alone.join(", ")),
            &format!("start one on each, with {HOW_TO_START}"),
        )?;
    }
    Ok(())
}

fn name(executor: &Executor) -> String {
    format!("executor {}:{}", executor.host, executor.port)
}
