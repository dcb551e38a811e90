//! Checks HBase, if the settings name one or a path is `hbase:TABLE`.

use super::checklist::{Checklist, Outcome, Problem, counted};
use howdah::hadoop::Error as StorageError;
use howdah::hbase::Scan;
use howdah::{Context, CustomRdd, Executor, Location, Records, Result, TaskContext};
use howdah_hbase::{Cluster, Reading, Scanner, Settings, TableName};
use serde::{Deserialize, Serialize};
use std::time::Duration;
use tokio::runtime::Handle;

/// Enough for one answer that has one key.
const MEMORY: usize = 16 << 20;

pub(super) fn examine(context: &Context, tables: &[&str], limit: Duration, list: &mut Checklist) -> Result<()> {
    let conf = context.configuration();
    let settings = if tables.is_empty() { Settings::find(conf).transpose() } else { Some(Settings::load(conf)) };
    let Some(settings) = settings else { return Ok(()) };
    list.heading("HBase")?;
    let (cluster, settings) = match settings.and_then(|settings| Ok((Cluster::new(&settings, conf)?, settings))) {
        Ok(opened) => opened,
        Err(error) => return list.fail("its settings", &problem(error)),
    };
    let reached = context.block_on(within(limit, reach(&cluster)))?;
    list.record(&settings.name(), &reached)?;
    if reached.is_err() {
        return Ok(());
    }
    if settings.is_secured() {
        list.record("a token for tasks", &context.block_on(within(limit, token(&cluster)))?)?;
    }
    for table in tables {
        list.record(&format!("read hbase:{table}"), &context.block_on(within(limit, read(&cluster, table)))?)?;
    }
    // Without executors there is nothing to ask, and an earlier check has said why.
    let executors = context.executors().unwrap_or_default();
    let visits = context.custom_rdd(Visits { executors: executors.clone(), settings, limit });
    let visited = async { Result::<_>::Ok(tokio::time::timeout(limit * 2, visits.spawn(|rdd| rdd.collect())).await) };
    match context.block_on(visited)? {
        Ok(Ok(outcomes)) => executors.iter().zip(outcomes).try_for_each(|(executor, outcome)| {
            list.record(&format!("from executor {}:{}", executor.host, executor.port), &outcome)
        }),
        Ok(Err(error)) => list.fail("from the executors", &Problem::new(error, "see the executors' output")),
        Err(_) => list.fail("from the executors", &too_slow(limit * 2)),
    }
}

async fn reach(cluster: &Cluster) -> Result<String, StorageError> {
    Ok(format!("read hbase:meta on {}", cluster.probe().await?))
}

async fn token(cluster: &Cluster) -> Result<String, StorageError> {
    let (user, expiry) = cluster.try_token().await?;
    Ok(format!("given to {user}, until {}", humantime::format_rfc3339_seconds(expiry)))
}

async fn read(cluster: &Cluster, name: &str) -> Result<String, StorageError> {
    let (table, scan) = (cluster.table(TableName::parse(name)?), Scan::new().keys_only());
    let splits = table.splits(&scan).await?;
    if let Some(first) = splits.first() {
        let reading = Reading { scan, needed: None, limit: Some(1) };
        Scanner::start(table, reading, first.clone(), MEMORY, &Handle::current()).next().await?;
    }
    Ok(counted(splits.len(), "region"))
}

async fn within(limit: Duration, check: impl Future<Output = Result<String, StorageError>>) -> Result<Outcome> {
    Ok(tokio::time::timeout(limit, check).await.map_or_else(|_| Err(too_slow(limit)), |found| found.map_err(problem)))
}

fn too_slow(limit: Duration) -> Problem {
    let fix = "check that this host can resolve and reach the region servers, or raise --timeout; \
               RUST_LOG=howdah_hbase=debug shows each failure";
    Problem::new(format_args!("no answer in {limit:?}"), fix)
}

fn problem(error: StorageError) -> Problem {
    let fix = match error {
        StorageError::Denied { .. } => "run kinit, or have the table granted to this user in HBase's shell",
        StorageError::NotFound { .. } => "check the name, which is case-sensitive, and its namespace",
        _ => "check that HBASE_CONF_DIR has the cluster's own hbase-site.xml, and that HBase is running",
    };
    Problem::new(error, fix)
}

/// A task on each executor, which logs in as any task would: with the driver's token, where HBase is secured.
#[derive(Serialize, Deserialize)]
struct Visits {
    #[serde(skip)]
    executors: Vec<Executor>,
    settings: Settings,
    limit: Duration,
}

impl CustomRdd for Visits {
    type Item = Outcome;
    type Partition = ();

    fn partitions(&self, _: &Context) -> Result<Vec<()>> {
        Ok(vec![(); self.executors.len()])
    }

    fn compute(self, _: usize, (): (), task: &TaskContext) -> Result<Records<Outcome>> {
        let cluster = Cluster::new(&self.settings, task.file_systems().configuration())?;
        Ok(Records::new([task.block_on(within(self.limit, reach(&cluster)))?]))
    }

    fn preferred_locations(&self, index: usize, (): &()) -> Vec<Location> {
        vec![Location::executor(&self.executors[index])]
    }
}
