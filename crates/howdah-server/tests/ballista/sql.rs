//! What Ballista brings with it still works: its client, SQL jobs and the REST API.

use std::time::Duration;

use ballista::prelude::{SessionConfigExt, SessionContextExt};
use datafusion::assert_batches_eq;
use datafusion::execution::SessionStateBuilder;
use datafusion::prelude::{CsvReadOptions, SessionConfig, SessionContext};
use howdah_ballista::ballista_55::configure_client;
use serde_json::Value;
use tempfile::TempDir;

use crate::access::{certificates, tls_environment};
use crate::harness::*;

pub(crate) async fn a_stock_client_runs_sql_with_a_shuffle() {
    let (keys, data) = (TempDir::new().unwrap(), TempDir::new().unwrap());
    let tls = certificates(keys.path());
    let servers = Standalone::with(2, Duration::from_secs(10), &tls_environment(&tls)).await;
    for file in 0..4 {
        let rows: String = (1..=100).map(|number| format!("{},{number}\n", ["even", "odd"][number % 2])).collect();
        std::fs::write(data.path().join(format!("{file}.csv")), format!("kind,number\n{rows}")).unwrap();
    }

    let config = configure_client(SessionConfig::new_with_ballista(), &member().with_tls(tls)).unwrap();
    let config = config.with_target_partitions(4);
    let state = SessionStateBuilder::new().with_default_features().with_config(config).build();
    let context = SessionContext::remote_with_state(&format!("df://{}", servers.address), state).await.unwrap();
    context.register_csv("numbers", data.path().to_str().unwrap(), CsvReadOptions::new()).await.unwrap();
    let query = "select upper(kind) as kind, sum(number) as total from numbers group by kind order by 1";
    let rows = context.sql(query).await.unwrap().collect().await.unwrap();
    let expected = [
        "+------+-------+",
        "| kind | total |",
        "+------+-------+",
        "| EVEN | 10200 |",
        "| ODD  | 10000 |",
        "+------+-------+",
    ];
    assert_batches_eq!(expected, &rows);
}

/// Ballista rolls the second stage back, and forgets to refund the slots of the tasks that it cancels.
pub(crate) async fn a_query_survives_a_killed_executor() {
    let (servers, data) = (Standalone::start(2).await, TempDir::new().unwrap());
    for file in 0..4 {
        let rows: String = (0..64).map(|key| format!("{key}\n")).collect();
        std::fs::write(data.path().join(format!("{file}.csv")), format!("key\n{rows}")).unwrap();
    }
    let config =
        SessionConfig::new_with_ballista().with_target_partitions(4).with_ballista_adaptive_query_planner(false);
    let config = configure_client(config, &member()).unwrap();
    let state = SessionStateBuilder::new().with_default_features().with_config(config).build();
    let context = SessionContext::remote_with_state(&format!("df://{}", servers.address), state).await.unwrap();
    context.register_csv("keys", data.path().to_str().unwrap(), CsvReadOptions::new()).await.unwrap();
    // Hashing keeps the second stage running until the executor is killed.
    let query = "select sum(length(md5(repeat('x', n * 100000)))) as digits \
                 from (select count(*) as n from keys group by key)";
    let kill = async {
        loop {
            let Some(job) = get_json(&servers, "jobs").await[0]["job_id"].as_str().map(str::to_owned) else { continue };
            let stages = get_json(&servers, &format!("job/{job}/stages")).await;
            let is_second = |stage: &&Value| stage["stage_id"] == "2";
            let second = stages["stages"].as_array().and_then(|stages| stages.iter().find(is_second));
            if second.is_some_and(|stage| stage["stage_status"] != "Unresolved") {
                break servers.executors[0].signal(libc::SIGKILL);
            }
        }
    };
    let (rows, ()) = tokio::join!(context.sql(query).await.unwrap().collect(), kill);
    assert_batches_eq!(["+--------+", "| digits |", "+--------+", "| 2048   |", "+--------+"], &rows.unwrap());
}

async fn get_json(servers: &Standalone, path: &str) -> Value {
    serde_json::from_str(&rest(&servers.address, path).await).unwrap()
}

pub(crate) async fn the_rest_api_shows_and_cancels_stages() {
    let servers = Standalone::start(1).await;
    let cluster = servers.connect().await;
    let get = async |path: &str| rest(&servers.address, path).await;
    let mut events = cluster.run_stage(stage(["hang"; 3])).await.unwrap();
    next(&mut events).await;

    let jobs = get_json(&servers, "jobs").await;
    assert_eq!(jobs[0]["job_name"], "toy stage");
    let job = format!("job/{}", jobs[0]["job_id"].as_str().unwrap());
    assert!(get(&format!("{job}/stages")).await.contains("RddExec: tasks=3"));
    assert!(get("executors").await.contains("127.0.0.2"));
    assert!(get("metrics").await.contains("job_submitted_total 1"));

    let cancel = http().patch(format!("https://{}/api/{job}", servers.address));
    cancel.bearer_auth(howdah_integration::secret()).send().await.unwrap().error_for_status().unwrap();
    assert_says(Err::<(), _>(final_error(events).await), "the scheduler ended stage `toy stage`: Cancelled");
    assert_eq!(outcomes(&cluster, stage(["echo a", "echo b"])).await, ["a", "b"]);
    while !get("metrics").await.contains("job_completed_total 1") {
        tokio::task::yield_now().await;
    }
}
