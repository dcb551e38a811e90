//! The same answer when YARN loses a container, a node or its ResourceManager.

use super::job::{Job, put_input};
use super::site::{Site, kill, processes_of};
use howdah_integration::{assert_mentions, trials};

trials![
    a_job_survives_preemption_failovers_and_dead_nodes,
    a_job_survives_the_container_that_stands_in_for_its_master,
    containers_that_keep_failing_end_the_application,
];

/// With this, a loss that counted against its task would fail the job.
const NO_RETRY: &str = "-Dhowdah.task.maxFailures=1";

fn a_job_survives_preemption_failovers_and_dead_nodes() {
    let mut site = Site::with_failover();
    let input = put_input(&mut site);
    let modes = ["--deploy-mode=client", "--deploy-mode=cluster"];
    for mode in modes {
        let mut job = Job::start(&site, &input, |job| job.args([mode, NO_RETRY, "-Dhowdah.executor.instances=3"]));
        let first = job.executors(3);
        site.tell(&["preempt", &first[0].0]);
        job.executors(4);
        site.tell(&["failover"]);
        // Only the new ResourceManager can replace this one.
        kill(&first[1].0, "howdah yarn executor");
        let all = job.executors(5);
        assert!(all.iter().any(|(executor, _)| !executor.starts_with(&first[0].0[.."container_e00".len()])), "{all:?}");
        assert!(job.finish().attempts().any(|attempt| attempt.status == "lost"));
        assert_eq!(site.tell(&["status", &job.id]), "SUCCEEDED");
    }
    for (mode, nodes) in modes.into_iter().zip([3, 2]) {
        let instances = format!("-Dhowdah.executor.instances={nodes}");
        // The last node must hold the driver and two executors.
        let small = "-Dhowdah.executor.memory=1g";
        let mut job = Job::start(&site, &input, |job| job.args([mode, NO_RETRY, &instances, small]));
        let node_of = |id: &str, words: &str| {
            let (process, _) = processes_of(id).into_iter().find(|(_, command)| command.contains(words))?;
            Some(std::fs::read_link(format!("/proc/{process}/cwd")).ok()?.parent()?.to_owned())
        };
        let executors = job.executors(nodes);
        let drivers = node_of(&job.id, "howdah yarn driver");
        let (_, host) = executors.iter().find(|(id, _)| node_of(id, "howdah yarn executor") != drivers).unwrap();
        site.tell(&["kill-nodemanager", host]);
        job.executors(nodes + 1);
        assert!(job.finish().attempts().any(|attempt| attempt.status == "lost" && attempt.host == *host));
        assert_eq!(site.tell(&["status", &job.id]), "SUCCEEDED");
    }
}

fn a_job_survives_the_container_that_stands_in_for_its_master() {
    let mut site = Site::shared();
    let input = put_input(&mut site);
    let options = [NO_RETRY, "-Dhowdah.executor.instances=1", "-Dhowdah.yarn.unmanagedAM.enabled=false"];
    let mut job = Job::start(&site, &input, |job| job.args(options));
    job.executors(1);
    kill(&job.id, "howdah yarn courier");
    job.executors(2);
    assert!(job.finish().attempts().any(|attempt| attempt.status == "lost"));
    assert_eq!(site.final_status(&job.id), "SUCCEEDED");

    let mut job = Job::start(&site, &input, |job| job.args(options));
    job.executors(1);
    job.process.signal(libc::SIGKILL);
    assert_eq!(site.final_status(&job.id), "FAILED");
}

fn containers_that_keep_failing_end_the_application() {
    let mut site = Site::shared();
    let input = put_input(&mut site);
    let mut job = Job::start(&site, &input, |job| job.arg("-Dhowdah.executor.instances=1"));
    for count in 1..=8 {
        kill(&job.executors(count)[count - 1].0, "howdah yarn executor");
    }
    assert!(!job.process.wait().success());
    assert_mentions(job.process.stderr(), &["8 containers have failed", "ended (137)"]);
    assert_eq!(site.final_status(&job.id), "FAILED");
}
