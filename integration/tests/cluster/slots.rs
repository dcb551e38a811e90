//! Many slots, cancelled tasks, and what tasks cost and inherit.

use crate::support::{Rig, cluster};
use howdah::TaskContext;
use howdah_integration::{Process, eventually, with_secret};
use std::process::Command;
use std::time::Duration;

trials![
    more_tasks_run_at_once_than_tokio_has_blocking_threads_by_default,
    a_cancelled_task_keeps_its_slot_until_it_stops,
    large_plans_cost_no_call_for_each_task_and_executor,
    no_secret_is_in_the_environment_of_a_local_cluster_executor,
];

fn more_tasks_run_at_once_than_tokio_has_blocking_threads_by_default() {
    let rig = Rig::new("local[600]", &[]);
    let gate = rig.gate("gate");
    let held = rig.context.range(0..700, 700).map(move |number| {
        gate.mark(format_args!("running-{number}"));
        // Blocks without polling, which this many threads would do slowly.
        gate.lock().lock_shared().unwrap();
        (number % 7, 1)
    });
    let lock = gate.lock();
    lock.lock().unwrap();
    let counts = held.reduce_by_key(|a, b| a + b).values().spawn(|rdd| rdd.collect());
    gate.await_marks("running-", 600);
    drop(lock);
    assert_eq!(futures::executor::block_on(counts).unwrap(), [100; 7]);
}

fn a_cancelled_task_keeps_its_slot_until_it_stops() {
    let rig = Rig::new("local-cluster[2,1]", &[]);
    let gate = rig.gate("gate");
    let lock = gate.lock();
    lock.lock().unwrap();
    let deaf = rig.context.range(0..1, 1).map(move |_| {
        let task = TaskContext::get().unwrap();
        gate.mark(format_args!("held-{}", task.host()));
        eventually("the task was cancelled", || task.is_interrupted());
        gate.mark("cancelled");
        gate.lock().lock_shared().unwrap();
    });
    let job = deaf.spawn(|rdd| rdd.count());
    let taken = gate.await_marks("held-", 1).remove(0);
    drop(job);
    gate.await_marks("cancelled", 1);

    let hosts = rig.context.range(0..6, 6).map(|_| {
        std::thread::sleep(Duration::from_millis(20));
        TaskContext::get().unwrap().host().to_owned()
    });
    let used = hosts.collect().unwrap();
    assert!(!used.contains(&taken), "{taken} is taken, but tasks ran on {used:?}");
    drop(lock);
    eventually("the slot is used again", || hosts.collect().unwrap().contains(&taken));
}

fn large_plans_cost_no_call_for_each_task_and_executor() {
    const TASKS: usize = 40;
    let cluster = cluster(0);
    let rig = Rig::new(&cluster.master, &[]);
    let mut command = Command::new(howdah_integration::howdah_program());
    command.args(["executor", "--scheduler", &cluster.master, "--cores", "1"]);
    command.arg(format!("-Dhowdah.local.dir={}", rig.folder.path("disk"))).env("RUST_LOG", "howdah_ballista=debug");
    let mut executor = Process::start(with_secret(&mut command));
    executor.line_with("has joined");

    let large = rig.context.parallelize(vec!["x".repeat(300_000); TASKS], TASKS).cache();
    assert_eq!(large.map(|text| text.len()).collect().unwrap().iter().sum::<usize>(), 300_000 * TASKS);
    // This one request follows any that the job sent.
    large.unpersist();
    executor.line_with("answering a request");
    executor.signal(libc::SIGTERM);
    executor.wait();
    let requests = executor.stderr().matches("answering a request").count();
    assert!(requests < TASKS / 4, "{requests} requests for {TASKS} tasks");
}

fn no_secret_is_in_the_environment_of_a_local_cluster_executor() {
    // More than a pipe holds.
    let key = "hunter2".repeat(20_000);
    let rig = Rig::new("local-cluster[1,1]", &[("fs.s3a.secret.key", &key)]);
    let seen = rig.context.range(0..1, 1).map(|_| {
        let key = TaskContext::get().unwrap().file_systems().configuration().get("fs.s3a.secret.key");
        (key, std::env::vars().collect::<Vec<_>>())
    });
    let (received, environment) = seen.collect().unwrap().remove(0);
    assert!(received == Some(key));
    for (name, value) in environment {
        let is_cluster_secret = name.starts_with("HOWDAH") && name.ends_with("SECRET");
        assert!(!is_cluster_secret && !value.contains("hunter2"), "{name}");
    }
}
