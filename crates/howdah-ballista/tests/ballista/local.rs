//! The clusters that a driver starts for itself.

use std::time::Duration;

use futures::future::join_all;
use howdah_ballista::{Cluster, Master, Worker};
use tempfile::TempDir;

use crate::harness::*;
use crate::roles::ROLE;

/// A zombie has ended; it only waits for a parent that may never ask.
fn is_alive(pid: &str) -> bool {
    std::fs::read_to_string(format!("/proc/{pid}/status")).is_ok_and(|status| !status.contains("State:\tZ"))
}

pub(crate) async fn masters_parse_and_print() {
    for text in ["local[3]", "local-cluster[3,1]", "df://scheduler.example:50050", "df://[::1]:1"] {
        assert_eq!(text.parse::<Master>().unwrap().to_string(), text);
    }
    for text in ["local", "local[*]"] {
        assert_eq!(text.parse::<Master>().unwrap(), Master::default());
    }
    assert_eq!("local-cluster[2, 4]".parse::<Master>().unwrap(), Master::LocalCluster { executors: 2, cores: 4 });
    for (text, fix) in [
        ("local[0]", "cores must be from 1 to 4096"),
        ("local[-1]", "cores must be from 1 to 4096"),
        ("local-cluster[254,1]", "executors must be from 1 to 253"),
        ("local-cluster[2,1,1024]", "local-cluster[EXECUTORS,CORES]"),
        ("spark://host:7077", "df://HOST:PORT"),
        ("df://host", "df://HOST:PORT"),
        ("df://host:70000", "df://HOST:PORT"),
        ("", "local[CORES]"),
    ] {
        assert_says(text.parse::<Master>(), fix);
    }
}

pub(crate) async fn several_local_clusters_share_a_process() {
    join_all((0..4).map(async |number| {
        let folder = TempDir::new().unwrap();
        let options = options("local[2]", folder.path());
        let cluster = Cluster::connect(options.clone()).await.unwrap();
        assert_eq!(outcomes(&cluster, stage([format!("echo {number}")])).await, [number.to_string()]);

        cluster.shutdown().await;
        let worker: &dyn Worker = options.local_worker.as_deref().unwrap();
        assert_eq!(worker.answer("ended".into()).await.unwrap(), cluster.application());
        assert!(is_empty(folder.path()));
    }))
    .await;
}

pub(crate) async fn shutdown_ends_the_executors_and_removes_their_folders() {
    let (cluster, folder) = start("local-cluster[2,1]").await;
    let pids = [ask(&cluster, "127.0.0.2", "pid").await, ask(&cluster, "127.0.0.3", "pid").await];
    let name = |pid: &str| std::fs::read_to_string(format!("/proc/{pid}/comm")).unwrap();
    assert_eq!(name(&pids[0]), name("self"));
    let _busy = cluster.run_stage(stage(["block 600000"])).await.unwrap();
    assert!(pids.iter().all(|pid| is_alive(pid)) && !is_empty(folder.path()));

    cluster.shutdown().await;
    assert!(!pids.iter().any(|pid| is_alive(pid)) && is_empty(folder.path()));
}

pub(crate) async fn executors_outlive_ctrl_c_but_not_their_driver() {
    let folder = TempDir::new().unwrap();
    let mut driver = Process::start(&["driver", "local-cluster[2,1]", folder.path().to_str().unwrap()], &[]);
    let line = driver.line().await;
    let pids: Vec<_> = line.split(' ').skip(1).collect();
    assert_eq!(pids.len(), 2);

    driver.signal(libc::SIGINT);
    tokio::time::sleep(Duration::from_millis(300)).await;
    assert!(pids.iter().all(|pid| is_alive(pid)));

    driver.signal(libc::SIGKILL);
    until(|| !pids.iter().any(|pid| is_alive(pid))).await;
    assert!(is_empty(folder.path()));
}

async fn start_with_role(role: &str) -> howdah_ballista::Result<Cluster> {
    let folder = TempDir::new().unwrap();
    let mut options = options("local-cluster[1,1]", folder.path());
    options.executor_environment.push((ROLE.into(), role.into()));
    let cluster = Cluster::connect(options).await;
    assert!(is_empty(folder.path()));
    cluster
}

pub(crate) async fn an_executor_that_exits_early_is_reported() {
    assert_says(start_with_role("exit").await, "on 127.0.0.2 ended before it registered (exit status: 3)");
}

pub(crate) async fn a_program_that_ignores_its_role_spawns_nothing() {
    let folder = TempDir::new().unwrap();
    let as_a_driver = format!("driver\tlocal-cluster[1,1]\t{}", folder.path().display());
    assert_says(start_with_role(&as_a_driver).await, "at the top of `main`");
    assert!(is_empty(folder.path()));
}
