//! Spoils each call of a job in turn, on its way to the testbed's NameNode or back.

use std::time::Duration;

use bytes::Bytes;
use howdah_hadoop::{Merge, OutputJob};
use tokio::net::TcpListener;

use super::Client;
use super::relay::{Fault, Relay};
use crate::place::Place;

const FAILURE: &str = "java.io.IOException";
const OLD: [&str; 5] = ["_SUCCESS", "both", "d", "d/old", "old"];
const NEW: [&str; 5] = ["_SUCCESS", "both", "d", "d/new", "new"];

/// With `is_killed`, no later call gets through either.
async fn spoil_each_call(fault: Fault, is_killed: bool, has_old_output: bool) {
    let place = Place::hdfs().await;
    let relay = Relay::start(TcpListener::bind("127.0.0.1:0").await.unwrap(), place.dir.authority().to_owned());
    let connect = async |address: &str| {
        let (conf, quick) = (place.registry.configuration().clone(), [("dfs.client.failover.sleep.base.millis", "1")]);
        Client::connect(conf, &format!("hdfs://{address}"), &quick).await.unwrap()
    };
    let (direct, relayed) = (connect(place.dir.authority()).await, connect(&relay.address).await);
    let (dir, nothing) = (place.dir.path(), Bytes::new());
    let (out, old) = (format!("{dir}/out"), if has_old_output { &OLD[..] } else { &[] });

    for at in 0.. {
        if direct.tree(&out).await != old {
            place.remove().await;
            if has_old_output {
                direct.run_job(&out, false, &["both", "d/old", "old"], &nothing).await.unwrap();
            }
        }
        relay.plan(move |call, _| (call >= at).then_some(fault), if is_killed { usize::MAX } else { 1 });
        let outcome = relayed.run_job(&out, has_old_output, &["both", "d/new", "new"], &nothing).await;
        let (seen, case) = (direct.tree(&out).await, format!("{fault:?} at {at}: {outcome:?}"));
        let wanted = if outcome.is_ok() { &NEW[..] } else { old };
        let is_set_aside = is_killed && outcome.is_err() && seen.is_empty();
        assert!(seen.iter().filter(|name| !name.starts_with('.')).eq(wanted) || is_set_aside, "{case}: {seen:?}");
        assert!(outcome.is_ok() || matches!(fault, Fault::ThrowBefore(_) | Fault::ThrowAfter(_)), "{case}");

        OutputJob::sweep(&direct.all, &direct.path(&out), Duration::ZERO).await.unwrap();
        let whole = wanted.iter().map(|name| format!("out/{name}"));
        let whole: Vec<_> = (!wanted.is_empty()).then(|| "out".to_owned()).into_iter().chain(whole).collect();
        assert_eq!(direct.tree(dir).await, whole, "{case}");
        if relay.faults_landed() == 0 {
            assert!(outcome.is_ok() && at > 20, "{case}");
            return place.remove().await;
        }
    }
}

#[tokio::test]
async fn a_driver_killed_at_any_call_leaves_what_a_sweep_makes_whole() {
    spoil_each_call(Fault::ThrowBefore(FAILURE), true, true).await;
}

#[tokio::test]
async fn an_error_after_any_call_leaves_one_whole_output() {
    spoil_each_call(Fault::ThrowAfter(FAILURE), false, true).await;
}

#[tokio::test]
#[ignore = "slow tier: some 400 jobs"]
async fn every_other_fault_at_any_call_leaves_one_whole_output() {
    for fault in [Fault::HangUpBefore, Fault::HangUpAfter, Fault::ThrowBefore(FAILURE)] {
        spoil_each_call(fault, false, true).await;
        spoil_each_call(fault, false, false).await;
    }
    spoil_each_call(Fault::ThrowAfter(FAILURE), false, false).await;
    spoil_each_call(Fault::ThrowBefore(FAILURE), true, false).await;
}

#[tokio::test]
async fn a_merge_killed_at_any_call_leaves_the_old_partitions_or_the_new() {
    let place = Place::hdfs().await;
    let relay = Relay::start(TcpListener::bind("127.0.0.1:0").await.unwrap(), place.dir.authority().to_owned());
    let (conf, quick) = (place.registry.configuration().clone(), [("dfs.client.failover.sleep.base.millis", "1")]);
    let relayed = Client::connect(conf, &format!("hdfs://{}", relay.address), &quick).await.unwrap();
    let (old, out) = (["_SUCCESS=", "d=1/a=", "d=2/a="], relayed.path(place.path("out").path()));
    for at in 0.. {
        if at == 0 || place.merged().await != old {
            place.remove().await;
            place.run_job(false, &[("d=1/a", ""), ("d=2/a", "")]).await;
        }
        relay.plan(|_, _| None, 0);
        let (job, mut files) = (OutputJob::begin_merge(&relayed.all, &out).await.unwrap(), Vec::new());
        for name in ["d=1/b", "d=3/b"] {
            files.push(job.target().create(&relayed.all, "0", name).await.unwrap().finish().await.unwrap());
        }
        relay.plan(move |call, _| (call >= at).then_some(Fault::ThrowBefore(FAILURE)), usize::MAX);
        let outcome = job.merge(files, Merge::replacing(["d=1".to_owned()])).await;
        OutputJob::sweep(&place.registry, &place.dir, Duration::ZERO).await.unwrap();
        let wanted = if outcome.is_ok() { &["_SUCCESS=", "d=1/b=", "d=2/a=", "d=3/b="][..] } else { &old };
        assert_eq!(place.merged().await, wanted, "at {at}: {outcome:?}");
        if relay.faults_landed() == 0 {
            assert!(outcome.is_ok() && at > 15, "at {at}: {outcome:?}");
            return place.remove().await;
        }
    }
}
