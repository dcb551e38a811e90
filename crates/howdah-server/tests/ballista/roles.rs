//! What this program does when a test starts it again. Each role prints one line when it is ready.

use std::process::ExitCode;
use std::time::Duration;

use howdah_protocol::net::Access;
use howdah_protocol::{Result, TaskEvent};
use howdah_server::{Executor, ExecutorOptions, Scheduler, SchedulerOptions};

use crate::harness::{ask, connect, next, stage};

/// `role` is a word and its arguments.
pub(crate) async fn play(role: &str) -> ExitCode {
    let played = match role.split('\t').collect::<Vec<_>>()[..] {
        ["scheduler", bind, timeout] => scheduler(bind, timeout).await,
        ["executor", scheduler, host, cores, folder] => executor(scheduler, host, cores, folder).await,
        ["driver", address] => driver(address).await,
        ["sleeper", address] => sleeper(address).await,
        _ => return ExitCode::from(3),
    };
    played.inspect_err(|error| println!("{error}")).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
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

async fn executor(scheduler: &str, host: &str, cores: &str, folder: &str) -> Result<()> {
    let options = ExecutorOptions {
        scheduler: format!("df://{scheduler}"),
        host: Some(host.into()),
        cores: cores.parse().unwrap(),
        work_dir: folder.into(),

        access: Access::from_env()?,
        ..ExecutorOptions::default()
    };
    let executor = Executor::start(options).await?;
    // Polled first, so that the signal handlers are in place when the line is read.
    tokio::join!(biased; executor.wait(), async { println!("joined") }).0
}

/// Runs one task that takes a while, and prints how it ended.
async fn sleeper(address: &str) -> Result<()> {
    let cluster = connect(address, Access::from_env()?).await?;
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

/// Fills two slots, prints the process id of its child, and waits to be killed.
async fn driver(address: &str) -> Result<()> {
    let cluster = connect(address, Access::from_env()?).await?;
    let mut events = cluster.run_stage(stage(["hang", "hang"])).await?;
    next(&mut events).await;
    next(&mut events).await;
    println!("{}", ask(&cluster, "127.0.0.2", "child").await);
    std::future::pending().await
}
