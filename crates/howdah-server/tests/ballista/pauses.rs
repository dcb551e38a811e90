//! Processes that stop for a while and go on, and jobs that wait for an executor.

use std::time::Duration;

use ballista::prelude::{SessionConfigExt, SessionContextExt};
use datafusion::execution::SessionStateBuilder;
use datafusion::prelude::{SessionConfig, SessionContext};
use futures::StreamExt;
use howdah_ballista::ballista_55::{Plugin, configure_client};
use howdah_hadoop::Configuration;
use howdah_protocol::TaskEvent;
use howdah_protocol::limits::DEFAULT_TIMEOUT;
use howdah_server::{Scheduler, SchedulerOptions};
use tempfile::TempDir;
use tokio::time::{sleep, timeout};

use crate::harness::*;

/// Longer than the timeouts of 10 or 12 seconds that libraries tend to have.
const PAUSE: Duration = Duration::from_secs(15);

async fn pause(process: &Process, meanwhile: impl Future<Output = ()>) {
    process.freeze().await;
    tokio::join!(meanwhile, async {
        sleep(PAUSE).await;
        process.signal(libc::SIGCONT);
    });
}

pub(crate) async fn a_paused_executor_scheduler_or_driver_loses_nothing() {
    tokio::join!(paused_executor(), paused_scheduler(), paused_driver());
}

async fn paused_executor() {
    let servers = Standalone::start(2).await;
    let cluster = servers.connect().await;
    let (before, pid) = (cluster.executors().borrow().clone(), servers.executors[0].child.id().unwrap().to_string());
    assert_eq!(ask(&cluster, "127.0.0.2", "pid").await, pid);
    pause(&servers.executors[0], async {
        // A launch, a request on an open connection, and one on a new connection.
        let peer = format!("peer {}", crate::access::address_of(&before[0]));
        let tasks = placed(&[("host", "127.0.0.2"), (&peer, "127.0.0.3")], DEFAULT_TIMEOUT);
        let (outcomes, answer) = tokio::join!(outcomes(&cluster, tasks), ask(&cluster, "127.0.0.2", "pid"));
        assert_eq!((outcomes, &answer), (vec!["127.0.0.2".into(), pid.clone()], &pid));
    })
    .await;
    assert_eq!(*cluster.executors().borrow(), before);
}

async fn paused_scheduler() {
    let servers = Standalone::start(1).await;
    let cluster = servers.connect().await;
    let before = cluster.executors().borrow().clone();
    let mut events = cluster.run_stage(stage(["sleep 3000"])).await.unwrap();
    next(&mut events).await;
    pause(&servers.scheduler, async {
        let (event, newcomer) = tokio::join!(next(&mut events), servers.connect());
        assert!(matches!(event, TaskEvent::Finished { .. }));
        assert_eq!(*newcomer.executors().borrow(), before);
    })
    .await;
    assert_eq!(outcomes(&cluster, stage(["echo on"])).await, ["on"]);
}

async fn paused_driver() {
    let servers = Standalone::start(1).await;
    let mut driver = Process::start(&["sleeper", &servers.address], &[]);
    assert_eq!(driver.line().await, "started");
    pause(&driver, async {}).await;
    assert_eq!(driver.line().await, "slept, with the same executors: true");
    assert!(driver.child.wait().await.unwrap().success());
}

pub(crate) async fn a_stage_waits_for_an_executor_longer_than_ballista_would() {
    let mut servers = Standalone::start(1).await;
    let cluster = servers.connect().await;
    let mut events = cluster.run_stage(stage(["hang", "hang", "host"])).await.unwrap();
    until_answer(&cluster, "127.0.0.2", "running", "2").await;
    servers.executors[0].signal(libc::SIGKILL);
    assert_eq!(events.by_ref().take(4).count().await, 4);
    assert!(timeout(Duration::from_secs(190), events.next()).await.is_err());
    servers.add_executor(2, &[]).await;
    next(&mut events).await;
    assert!(matches!(next(&mut events).await, TaskEvent::Finished { outcome, .. } if outcome == "127.0.0.3"));
}

pub(crate) async fn a_stock_clients_job_ends_when_no_executor_comes_back() {
    let (mut configuration, folder) = (Configuration::default(), TempDir::new().unwrap());
    configuration.set("howdah.executor.wait", "100ms").unwrap();
    let (bind, plugin) = ("127.0.0.1:0".into(), Plugin::new(configuration).unwrap());
    let options = SchedulerOptions { bind, access: member(), plugin, ..SchedulerOptions::default() };
    let scheduler = Scheduler::start(options).await.unwrap();
    let address = scheduler.address().to_string();
    let mut executor = Process::start(&["executor", &address, "127.0.0.2", "2", folder.path().to_str().unwrap()], &[]);
    assert_eq!(executor.line().await, "joined");
    executor.freeze().await;

    let config = configure_client(SessionConfig::new_with_ballista(), &member()).unwrap();
    let state = SessionStateBuilder::new().with_default_features().with_config(config).build();
    let context = SessionContext::remote_with_state(&format!("df://{address}"), state).await.unwrap();
    let kill = async {
        while !rest(&address, "jobs").await.contains(r#""status":"Running""#) {}
        executor.signal(libc::SIGKILL);
    };
    let (rows, ()) = tokio::join!(context.sql("select 1").await.unwrap().collect(), kill);
    assert_says(rows, "Cancelled");
}
