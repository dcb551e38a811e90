//! Placement, sharing, cancellation and sizes.

use std::time::{Duration, Instant};

use futures::StreamExt;
use howdah_locality::Locality;
use howdah_protocol::limits::{MAX_ANSWER_BYTES, MAX_BODY_BYTES, MAX_OUTCOME_BYTES};
use howdah_protocol::{StageRequest, TaskEvent};
use tokio::time::{sleep, timeout};

use crate::harness::*;
use crate::toy::pattern;

/// Long enough for a launch that should not happen to show itself.
const A_WHILE: Duration = Duration::from_millis(300);

pub(crate) async fn tasks_run_on_the_hosts_they_prefer() {
    let (cluster, _servers) = start(3, 1).await;
    let hosts = [4, 2, 2, 3, 4, 2, 2, 2, 3].map(|last| format!("127.0.0.{last}"));
    let commands: Vec<_> = hosts.iter().map(|host| ("host", host.as_str())).collect();
    assert_eq!(outcomes(&cluster, placed(&commands, Duration::from_secs(600))).await, hosts);
    cluster.shutdown().await;
}

pub(crate) async fn a_task_leaves_a_full_host_when_its_wait_ends() {
    let (cluster, _servers) = start(2, 1).await;
    let submitted = Instant::now();
    let mut events = cluster.run_stage(placed(&[("hang", "127.0.0.2"); 2], A_WHILE)).await.unwrap();
    let mut starts = Vec::new();
    for _ in 0..2 {
        let TaskEvent::Started { host, locality, .. } = next(&mut events).await else { panic!("a task ended") };
        starts.push((host, locality));
    }
    assert_eq!(starts, [("127.0.0.2".into(), Locality::NodeLocal), ("127.0.0.3".into(), Locality::Any)]);
    assert!(submitted.elapsed() >= A_WHILE, "the wait was cut short");
    cluster.shutdown().await;
}

pub(crate) async fn tasks_wait_for_an_executor() {
    let mut servers = Standalone::start(0).await;

    let cluster = servers.connect().await;
    let mut events = cluster.run_stage(stage(["host"])).await.unwrap();
    assert!(timeout(A_WHILE, events.next()).await.is_err());

    servers.add_executor(2, &[]).await;
    next(&mut events).await;
    assert!(matches!(next(&mut events).await, TaskEvent::Finished { outcome, .. } if outcome == "127.0.0.2"));
}

pub(crate) async fn dropping_a_stage_cancels_it_and_frees_its_slots() {
    let (cluster, _servers) = start(1, 2).await;
    let hanging = cluster.run_stage(stage(["hang"; 5])).await.unwrap();
    until_answer(&cluster, "127.0.0.2", "running", "2").await;
    let waiting = cluster.run_stage(stage(["echo next"])).await.unwrap();
    drop(hanging);
    assert_eq!(waiting.count().await, 2);
    until_answer(&cluster, "127.0.0.2", "running", "0").await;
    assert_eq!(ask(&cluster, "127.0.0.2", "started").await, "3");
    cluster.shutdown().await;
}

pub(crate) async fn cancelling_at_any_moment_neither_leaks_nor_invents_slots() {
    let (cluster, _servers) = start(1, 2).await;
    for round in 0..200 {
        let events = cluster.run_stage(stage(["echo", "echo", "hang", "echo", "hang"])).await.unwrap();
        events.take(round % 7).count().await;
    }
    until_answer(&cluster, "127.0.0.2", "running", "0").await;

    let mut events = cluster.run_stage(stage(["hang"; 3])).await.unwrap();
    next(&mut events).await;
    next(&mut events).await;
    assert!(timeout(A_WHILE, events.next()).await.is_err(), "three tasks run on two cores");
    until_answer(&cluster, "127.0.0.2", "running", "2").await;
}

pub(crate) async fn a_short_job_overtakes_a_long_one() {
    let (cluster, _servers) = start(1, 1).await;
    let mut long = cluster.run_stage(stage(vec!["sleep 20"; 20_000])).await.unwrap();
    next(&mut long).await;
    let request = StageRequest { stage: "short ".into(), ..stage(["echo a", "echo b", "echo c"]) };
    assert_eq!(outcomes(&cluster, request).await, ["short a", "short b", "short c"]);
    // The two jobs took turns at the one slot, so the long one has ended a task between each two of the others.
    let started: usize = ask(&cluster, "127.0.0.2", "started").await.parse().unwrap();
    assert!(started >= 6, "only {started} tasks started");
}

pub(crate) async fn a_failing_worker_loses_only_its_own_task() {
    let (cluster, _servers) = start(1, 2).await;
    let mut ends = run(&cluster, stage(["sleep 100", "panic", "huge", "largest"])).await.into_iter();
    assert_eq!(ends.next().unwrap().unwrap(), "slept");
    assert_says(ends.next().unwrap(), "the worker panicked");
    assert_says(ends.next().unwrap(), "outcome has 4194305 bytes, and the limit is 4194304");
    assert!(ends.next().unwrap().unwrap() == pattern(MAX_OUTCOME_BYTES));
    sleep(A_WHILE).await;
    assert_eq!(ask(&cluster, "127.0.0.2", "started").await, "4");
}

pub(crate) async fn every_one_of_many_tasks_runs_once() {
    let (cluster, _servers) = start(2, 2).await;
    assert_eq!(run(&cluster, stage([""; 0])).await, []);
    let numbers: Vec<_> = (0..1000).map(|number| number.to_string()).collect();
    assert_eq!(outcomes(&cluster, stage(numbers.iter().map(|number| format!("echo {number}")))).await, numbers);
    cluster.shutdown().await;
}

pub(crate) async fn a_stage_of_200_000_tasks_starts() {
    let (cluster, _servers) = start(1, 2).await;
    // Together these are past the 16 MiB that Ballista allows a plan.
    let events = cluster.run_stage(stage(vec![format!("echo {}", "x".repeat(100)); 200_000])).await.unwrap();
    let finished = events.filter(|event| std::future::ready(matches!(event, Ok(TaskEvent::Finished { .. }))));
    assert_eq!(finished.take(100).count().await, 100);
}

pub(crate) async fn big_blobs_and_answers_arrive_whole() {
    let (cluster, _servers) = start(1, 1).await;
    cluster.put_blob(1, pattern(100_000_001)).await.unwrap();
    cluster.put_blob(2, pattern(0)).await.unwrap();
    assert_eq!(outcomes(&cluster, stage(["blob 1", "blob 2"])).await, ["100000001 true", "0 true"]);
    cluster.remove_blob(1).await.unwrap();
    assert!(outcomes(&cluster, stage(["blob 1"])).await[0].contains("has been removed"));

    let executor = executor_on(&cluster, "127.0.0.2");
    let answer = cluster.ask(&executor, format!("bytes {MAX_ANSWER_BYTES}").into()).await.unwrap();
    assert!(answer == pattern(MAX_ANSWER_BYTES));
    assert_says(cluster.ask(&executor, "riddle".into()).await, "no answer to riddle");
    cluster.shutdown().await;
}

pub(crate) async fn many_stages_run_at_once() {
    // Each holds an HTTP/2 stream, of which a server allows 200 by default.
    let (cluster, _servers) = start(1, 250).await;
    let _stages = futures::future::try_join_all((0..250).map(|_| cluster.run_stage(stage(["hang"])))).await.unwrap();
    until_answer(&cluster, "127.0.0.2", "running", "250").await;
    cluster.put_blob(1, pattern(1)).await.unwrap();
}

pub(crate) async fn oversized_requests_are_refused() {
    let (cluster, _servers) = start(1, 64).await;
    let largest = format!("echo {}", "x".repeat(MAX_BODY_BYTES - 5));
    assert_says(cluster.run_stage(stage([format!("{largest}x")])).await, "a task's description has 262145 bytes");
    let executor = executor_on(&cluster, "127.0.0.2");
    let too_much = format!("bytes {}", MAX_ANSWER_BYTES + 1);
    assert_says(cluster.ask(&executor, too_much.into()).await, "the limit is 67108864");

    // One launch call carries all of these: 32 MiB.
    let request = StageRequest { stage: "s".repeat(MAX_BODY_BYTES).into(), ..stage(vec![largest; 64]) };
    assert!(run(&cluster, request).await.into_iter().all(|end| end.unwrap().len() == 2 * MAX_BODY_BYTES - 5));
}

pub(crate) async fn drivers_share_slots_however_many_stages_each_runs() {
    let mut servers = Standalone::start(0).await;
    let (greedy, modest) = (servers.connect().await, servers.connect().await);
    let _many = futures::future::try_join_all((0..7).map(|_| greedy.run_stage(stage(["hang"; 8])))).await.unwrap();
    let _one = modest.run_stage(stage(["hang"; 8])).await.unwrap();
    while rest(&servers.address, "jobs").await.matches(r#""status":"Running""#).count() < 8 {}
    servers.add_executor(8, &[]).await;
    for driver in [&greedy, &modest] {
        driver.executors().wait_for(|live| !live.is_empty()).await.unwrap();
        until_answer(driver, "127.0.0.2", "running", "4").await;
    }
}
