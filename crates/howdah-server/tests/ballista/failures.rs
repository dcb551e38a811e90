//! Processes that die, freeze, or come late.

use std::time::Duration;

use futures::StreamExt;
use howdah_protocol::driver::{Cluster, ClusterOptions};
use howdah_protocol::{Error, TaskEvent};
use howdah_server::{Executor, ExecutorOptions, Scheduler, SchedulerOptions};
use tempfile::TempDir;

use crate::harness::*;

const FOREVER: Duration = Duration::from_secs(600);
const SHORT_TIMEOUT: Duration = Duration::from_secs(2);

/// A loopback address that nothing listens on. Each test has a host of its own, so none takes another's port.
fn unused_address(host: &str) -> String {
    std::net::TcpListener::bind((host, 0)).unwrap().local_addr().unwrap().to_string()
}

pub(crate) async fn a_killed_executor_loses_only_its_running_tasks() {
    // With this timeout, only the closing of its connection can give the executor away.
    let servers = Standalone::with(2, FOREVER, &[]).await;
    let cluster = servers.connect().await;
    let (doomed, safe) = ("127.0.0.2", "127.0.0.3");
    let tasks = [("host", doomed), ("hang", doomed), ("hang", doomed), ("host", doomed), ("host", safe)];
    let victim = executor_on(&cluster, doomed);
    let kill = async {
        until_answer(&cluster, doomed, "started", "3").await;
        servers.executors[0].signal(libc::SIGKILL);
    };
    let (ends, ()) = tokio::join!(run(&cluster, placed(&tasks, FOREVER)), kill);

    let lost = Err(format!("executor {} on {doomed} was lost: its connection closed", victim.id));
    assert_eq!(ends, [Ok(doomed.into()), lost.clone(), lost, Ok(safe.into()), Ok(safe.into())]);
    cluster.executors().wait_for(|live| live.len() == 1).await.unwrap();
    assert_says(cluster.ask(&victim, "pid".into()).await, "cannot reach executor");
    assert_eq!(outcomes(&cluster, stage(["host"; 3])).await, [safe; 3]);
    assert_eq!(ask(&cluster, safe, "started").await, "5", "a task ran twice");
}

pub(crate) async fn a_frozen_executor_is_given_up_and_rejoins() {
    let servers = Standalone::with(1, SHORT_TIMEOUT, &[]).await;
    let cluster = servers.connect().await;
    let frozen = executor_on(&cluster, "127.0.0.2");
    let mut running = cluster.run_stage(stage(["hang"])).await.unwrap();
    until_answer(&cluster, "127.0.0.2", "running", "1").await;
    let child = ask(&cluster, "127.0.0.2", "child").await;
    servers.executors[0].freeze().await;

    // This one is launched into the frozen process.
    assert_says(run(&cluster, stage(["hang"])).await.remove(0), "it was silent for 2s");
    next(&mut running).await;
    assert!(matches!(next(&mut running).await, TaskEvent::Lost { task: 0, .. }));
    cluster.executors().wait_for(Vec::is_empty).await.unwrap();
    assert_says(cluster.ask(&frozen, "pid".into()).await, "it has left the cluster");

    servers.executors[0].signal(libc::SIGCONT);
    cluster.executors().wait_for(|live| live.iter().any(|executor| executor.id != frozen.id)).await.unwrap();
    until_answer(&cluster, "127.0.0.2", "running", "0").await;
    until_gone(&child).await;
    assert_eq!(ask(&cluster, "127.0.0.2", "id").await, executor_on(&cluster, "127.0.0.2").id);
    assert_eq!(outcomes(&cluster, stage(["echo back"])).await, ["back"]);
}

pub(crate) async fn a_busy_executor_is_kept() {
    let servers = Standalone::with(1, SHORT_TIMEOUT, &[]).await;
    // These block every thread of the child's runtime.
    assert_eq!(outcomes(&servers.connect().await, stage(["block 4000"; 2])).await, ["blocked"; 2]);
}

pub(crate) async fn a_frozen_scheduler_ends_streams_with_an_error() {
    let servers = Standalone::with(1, SHORT_TIMEOUT, &[]).await;
    let cluster = servers.connect().await;
    let mut events = cluster.run_stage(stage(["hang"])).await.unwrap();
    next(&mut events).await;
    let child = ask(&cluster, "127.0.0.2", "child").await;
    let impatient = ClusterOptions { timeout: SHORT_TIMEOUT, ..options(&servers.address, member()).await };
    servers.scheduler.freeze().await;

    let (error, newcomer) = tokio::join!(final_error(events), Cluster::connect(impatient));
    assert_says(Err::<(), _>(error), &format!("lost the scheduler at {}", servers.address));
    assert_says(newcomer, "cannot reach the scheduler");
    assert!(cluster.executors().wait_for(|_| false).await.is_err());
    until_gone(&child).await;
}

pub(crate) async fn a_killed_driver_frees_its_slots_and_ends_its_application() {
    let servers = Standalone::start(1).await;
    let mut driver = Process::start(&["driver", &servers.address], &[]);
    let (child, cluster) = (driver.line().await, servers.connect().await);

    driver.signal(libc::SIGKILL);
    assert_eq!(outcomes(&cluster, stage(["echo free"])).await, ["free"]);
    until_gone(&child).await;
}

pub(crate) async fn executors_wait_for_their_scheduler_and_rejoin_a_new_one() {
    let (address, folder) = (unused_address("127.0.0.11"), TempDir::new().unwrap());
    let mut executor = Process::start(&["executor", &address, "127.0.0.2", "2", folder.path().to_str().unwrap()], &[]);
    until(|| !is_empty(folder.path())).await;
    let mut scheduler = Process::start(&["scheduler", &address, "10000"], &[]);
    assert_eq!(executor.line().await, "joined");
    let old = connect(&address, member()).await.unwrap();
    let mut events = old.run_stage(stage(["hang"])).await.unwrap();
    next(&mut events).await;

    let child = ask(&old, "127.0.0.2", "child").await;
    scheduler.child.kill().await.unwrap();
    assert!(matches!(final_error(events).await, Error::SchedulerLost { .. }));
    let mut scheduler = Process::start(&["scheduler", &address, "10000"], &[]);
    scheduler.line().await;
    let new = connect(&address, member()).await.unwrap();
    assert_eq!(outcomes(&new, stage(["host"; 3])).await, ["127.0.0.2"; 3]);
    new.executors().wait_for(|live| !live.is_empty()).await.unwrap();
    until_gone(&child).await;
    assert_says(old.run_stage(stage(["host"])).await, "it has restarted");
}

pub(crate) async fn an_executor_gives_up_a_scheduler_that_stays_away() {
    let options = SchedulerOptions { bind: "127.0.0.12:0".into(), access: member(), ..SchedulerOptions::default() };
    let (scheduler, folder) = (Scheduler::start(options).await.unwrap(), TempDir::new().unwrap());
    let options = ExecutorOptions {
        scheduler: scheduler.address().to_string(),
        work_dir: folder.path().into(),
        access: member(),
        rejoin_timeout: Duration::from_millis(200),
        ..ExecutorOptions::default()
    };
    let executor = Executor::start(options).await.unwrap();
    drop(scheduler);
    assert_says(executor.wait().await, "cannot reach the scheduler at 127.0.0.12");
    assert!(is_empty(folder.path()));
}

pub(crate) async fn a_missing_scheduler_is_named() {
    let address = unused_address("127.0.0.13");
    let expected = format!("cannot reach the scheduler at {address}: Connection refused");
    assert_says(connect(&address, member()).await, &expected);
}

pub(crate) async fn sigterm_stops_an_executor_cleanly() {
    let mut servers = Standalone::start(1).await;
    let cluster = servers.connect().await;
    let events = cluster.run_stage(stage(["hang"])).await.unwrap();
    until_answer(&cluster, "127.0.0.2", "running", "1").await;
    servers.executors[0].signal(libc::SIGTERM);

    assert!(servers.executors[0].child.wait().await.unwrap().success());
    assert!(matches!(
        events.collect::<Vec<_>>().await[..],
        [Ok(TaskEvent::Started { .. }), Ok(TaskEvent::Lost { .. })]
    ));
    assert!(is_empty(servers.folder.path()));
}
