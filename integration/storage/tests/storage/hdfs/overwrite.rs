//! What is set on an output's folder: who may read it, where its blocks go, and how much it may hold.

use bytes::Bytes;
use howdah_hadoop::OutputJob;

use super::minidfs::take_turn;
use super::{assert_fails_saying, numbered};

#[tokio::test]
async fn overwrite_keeps_all_that_is_set_on_the_folder_and_the_new_files_inherit_it() {
    let mut cluster = take_turn().await;
    let (client, data) = (cluster.client(&[]).await, numbered(100));
    cluster.run(&["erasure-code", "/kept/out", "RS-3-2-1024k"]);
    cluster.run(&["storage-policy", "/kept/out", "WARM"]);
    cluster.run(&["fs", "-chown", "alice:auditors", "/kept/out"]);
    cluster.run(&["fs", "-chmod", "1750", "/kept/out"]);
    cluster.run(&["fs", "-setfacl", "-m", "user:bob:r-x,default:user:carol:rwx,default:other::---", "/kept/out"]);
    cluster.run(&["fs", "-setfattr", "-n", "user.steward", "-v", "dave", "/kept/out"]);
    cluster.run(&["dfsadmin", "-setQuota", "50", "/kept/out"]);
    cluster.run(&["dfsadmin", "-setSpaceQuota", "10g", "/kept/out"]);
    cluster.run(&["dfsadmin", "-allowSnapshot", "/kept/out"]);
    cluster.run(&["fs", "-mkdir", "/kept/out/day=1"]);
    cluster.run(&["fs", "-touchz", "/kept/out/day=1/part"]);
    let paths = ["/kept/out", "/kept/out/day=1", "/kept/out/day=1/part"];
    let by_hadoop = paths.map(|path| cluster.run(&["attributes", path]));
    assert!(by_hadoop[2].starts_with("rw-rw----") && by_hadoop[2].contains("coding=RS-3-2"), "{by_hadoop:?}");

    let job = OutputJob::begin(&client.all, &client.path("/kept/out"), true, &[]).await.unwrap();
    let work = cluster.run(&["attributes", &format!("/kept/.out.howdah/v2-{}/work", job.target().job())]);
    assert!(work.starts_with("rwx------") && work.contains("storage=WARM"), "{work}");
    job.abort().await.unwrap();

    client.run_job("/kept/out", true, &["day=1/part"], &data).await.unwrap();
    assert!(cluster.get(paths[2]) == data);
    assert_eq!(paths.map(|path| cluster.run(&["attributes", path])), by_hadoop);
}

#[tokio::test]
async fn a_default_acl_decides_in_place_of_the_umask() {
    let mut cluster = take_turn().await;
    let client = cluster.client(&[("fs.permissions.umask-mode", "077")]).await;
    cluster.run(&["fs", "-mkdir", "/acl"]);
    cluster.run(&["fs", "-setfacl", "-m", "default:group:team:rwx,default:other::---", "/acl"]);
    for (dir, folder, file) in [("/acl", "rwxrwx---", "rw-rw----"), ("/no-acl", "rwx------", "rw-------")] {
        client.run_job(&format!("{dir}/out"), false, &["part"], &Bytes::new()).await.unwrap();
        client.write(&format!("{dir}/copy"), &Bytes::new()).await.unwrap();
        for (name, mode) in [("out", folder), ("out/part", file), ("out/_SUCCESS", file), ("copy", file)] {
            let attributes = cluster.run(&["attributes", &format!("{dir}/{name}")]);
            assert!(attributes.starts_with(mode), "{dir}/{name}: {attributes}");
        }
    }
    for private in ["/acl/private", "/acl/out"] {
        client.fs.create_private_dir(&client.path(private)).await.unwrap();
        assert!(cluster.run(&["attributes", private]).starts_with("rwx------"));
    }
}

#[tokio::test]
async fn an_encryption_zone_or_a_snapshot_at_or_below_the_output_is_refused_and_kept() {
    let mut cluster = take_turn().await;
    let (client, data) = (cluster.client(&[]).await, Bytes::from("plain"));
    cluster.run(&["zone", "/guarded/out/deep/zone"]);
    cluster.run(&["fs", "-mkdir", "/guarded/out/deep/zone/inner", "/guarded/other", "/guarded/other/saved"]);
    cluster.run(&["dfsadmin", "-allowSnapshot", "/guarded/other/saved"]);
    cluster.run(&["fs", "-createSnapshot", "/guarded/other/saved"]);
    let before = client.tree("/guarded").await;
    for (output, reason) in [
        ("out", "encryption zone"),
        ("out/deep/zone", "encryption zone"),
        // This cluster's keys are in a file that only its NameNodes read.
        ("out/deep/zone/inner", "only through a KMS"),
        ("out/deep/zone/new", "only through a KMS"),
        ("other", "saved has snapshots"),
        ("other/saved", "saved has snapshots"),
    ] {
        let outcome = client.run_job(&format!("/guarded/{output}"), true, &["part"], &data).await;
        assert!(!assert_fails_saying(outcome, &[reason]).is_retryable());
    }
    assert_eq!(client.tree("/guarded").await, before);

    // A zone that is made while the job runs counts too.
    let job = OutputJob::begin(&client.all, &client.path("/guarded/late"), true, &[]).await.unwrap();
    cluster.run(&["zone", "/guarded/late"]);
    assert_fails_saying(job.commit(Vec::new()).await, &["encryption zone"]);
    assert!(cluster.run(&["attributes", "/guarded/late"]).contains("encrypted=true"));
}

#[tokio::test]
async fn a_quota_that_runs_out_at_any_step_leaves_the_old_output() {
    let mut cluster = take_turn().await;
    let client = cluster.client(&[("dfs.blocksize", "1k"), ("dfs.replication", "1")]).await;
    client.run_job("/full/out", false, &["old"], &numbered(2000)).await.unwrap();
    let old = client.tree("/full").await;
    let overwrite = async |length| client.run_job("/full/out", true, &["d/new"], &numbered(length)).await;

    // In a task, in the commit, and in a folder that is over its quota already.
    for (dir, quota) in [("/full", "4k"), ("/full/out", "2500"), ("/full/out", "1k")] {
        cluster.run(&["dfsadmin", "-setSpaceQuota", quota, dir]);
        assert_fails_saying(overwrite(3000).await, &["quota"]);
        assert_eq!(client.tree("/full").await, old);
        cluster.run(&["dfsadmin", "-clrSpaceQuota", dir]);
    }
    // The folder needs room for one output, not for both.
    cluster.run(&["dfsadmin", "-setSpaceQuota", "2500", "/full/out"]);
    for names in 4.. {
        cluster.run(&["dfsadmin", "-setQuota", &names.to_string(), "/full"]);
        match overwrite(1000).await {
            Ok(()) => return assert!(names > 10 && client.tree("/full/out").await == ["_SUCCESS", "d", "d/new"]),
            failed => drop(assert_fails_saying(failed, &["quota"])),
        }
        assert_eq!(client.tree("/full").await, old, "with a quota of {names} names");
    }
}
