//! What this program does when a test starts it again. Each role prints one line when it is ready.

use std::env;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use howdah_ballista::{
    Access, Cluster, ClusterOptions, Executor, ExecutorOptions, Result, Scheduler, SchedulerOptions, TaskEvent,
    spawned_executor,
};

use crate::harness::{BUILD, next, stage};
use crate::toy::Toy;

pub(crate) const ROLE: &str = "TOY_ROLE";

#[expect(clippy::large_enum_variant, reason = "a process has one")]
pub(crate) enum Role {
    Spawned(Result<(ExecutorOptions, Bytes)>),
    /// A word and its arguments.
    Told(String),
}

impl Role {
    pub(crate) fn of_this_process() -> Option<Self> {
        let told = env::var(ROLE).ok().filter(|role| !role.is_empty());
        told.map(Self::Told).or_else(|| spawned_executor().map(Self::Spawned))
    }

    pub(crate) async fn play(self) -> ExitCode {
        let played = match self {
            Self::Spawned(options) => {
                async { Executor::start(options?.0, Arc::new(Toy::default())).await?.wait().await }.await
            }
            Self::Told(role) => match role.split('\t').collect::<Vec<_>>()[..] {
                ["scheduler", bind, timeout] => scheduler(bind, timeout).await,
                ["executor", scheduler, host, build, folder] => executor(scheduler, host, build, folder).await,
                ["driver", master, folder] => driver(master, folder).await,
                ["sleeper", master, folder] => sleeper(master, folder).await,
                _ => return ExitCode::from(3),
            },
        };
        played.map_or_else(
            |error| {
                println!("{error}");
                ExitCode::FAILURE
            },
            |()| ExitCode::SUCCESS,
        )
    }
}

async fn scheduler(bind: &str, timeout_millis: &str) -> Result<()> {
    let executor_timeout = Duration::from_millis(timeout_millis.parse().unwrap());
    let options = SchedulerOptions {
        bind: bind.into(),
        access: Access::from_env()?,
        executor_timeout,
        ..SchedulerOptions::default()
    };
    let scheduler = Scheduler::start(options).await?;
    println!("{}", scheduler.address());
    scheduler.wait().await
}

async fn executor(scheduler: &str, host: &str, build: &str, folder: &str) -> Result<()> {
    let options = ExecutorOptions {
        scheduler: format!("df://{scheduler}"),
        host: Some(host.into()),
        cores: 2,
        work_dir: folder.into(),
        build: build.into(),
        access: Access::from_env()?,
        ..ExecutorOptions::default()
    };
    let executor = Executor::start(options, Arc::new(Toy::default())).await?;
    // Polled first, so that the signal handlers are in place when the line is read.
    tokio::join!(biased; executor.wait(), async { println!("joined") }).0
}

async fn attach(master: &str, folder: &str) -> Result<Cluster> {
    Cluster::connect(ClusterOptions {
        master: master.parse()?,
        build: BUILD.into(),
        access: if master.starts_with("df://") { Access::from_env()? } else { Access::default() },
        work_dir: folder.into(),
        executor_environment: vec![(ROLE.into(), String::new())],
        ..ClusterOptions::default()
    })
    .await
}

/// Runs one task that takes a while, and prints how it ended.
async fn sleeper(master: &str, folder: &str) -> Result<()> {
    let cluster = attach(master, folder).await?;
    let before = cluster.executors().borrow().clone();
    let mut events = cluster.run_stage(stage(["sleep 3000"])).await?;
    next(&mut events).await;
    println!("started");
    match next(&mut events).await {
        TaskEvent::Finished { .. } => {
            println!("slept, with the same executors: {}", *cluster.executors().borrow() == before)
        }
        other => println!("{other:?}"),
    }
    cluster.shutdown().await;
    Ok(())
}

/// Fills two slots, prints its application and its executors' process ids, and waits to be killed.
async fn driver(master: &str, folder: &str) -> Result<()> {
    let _ignores_ctrl_c = tokio::signal::unix::signal(tokio::signal::unix::SignalKind::interrupt()).unwrap();
    let cluster = attach(master, folder).await?;
    let mut events = cluster.run_stage(stage(["hang", "hang"])).await?;
    next(&mut events).await;
    next(&mut events).await;
    let mut line = cluster.application().to_owned();
    let executors = cluster.executors().borrow().clone();
    for executor in &executors {
        line += &format!(" {}", str::from_utf8(&cluster.ask(executor, "pid".into()).await?).unwrap());
    }
    println!("{line}");
    std::future::pending().await
}
