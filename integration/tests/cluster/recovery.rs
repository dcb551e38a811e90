//! One loss at a chosen moment, and exactly what runs again after it.

use crate::support::{Rig, cluster, shuffle_files, sorted};
use futures::executor::block_on;
use howdah::{Context, ErrorKind, Rdd};
use howdah_integration::{Cluster, assert_mentions, unique};

trials![
    a_lost_executors_map_outputs_alone_are_made_again,
    a_frozen_executor_does_not_hold_the_job_up_for_good,
    deleted_and_corrupt_outputs_are_made_again_through_every_stage,
    with_shared_shuffle_every_executor_may_be_replaced,
    with_shared_shuffle_a_loss_during_the_maps_repeats_no_finished_one,
    a_partial_rerun_neither_loses_nor_doubles_dealt_or_sampled_records,
    a_stage_whose_input_keeps_vanishing_ends_after_four_attempts,
    one_loss_in_many_shuffles_does_not_use_up_a_stages_attempts,
    a_lost_scheduler_ends_the_job_and_leaves_no_output,
    a_full_disk_is_named_with_its_fix,
    shared_shuffle_files_are_in_a_folder_that_only_their_user_can_enter,
];

fn sums(context: &Context) -> Rdd<(u64, u64)> {
    context.range(0..900, 9).map(|x| (x % 30, 1)).reduce_by_key_in(4, |a, b| a + b)
}

fn expected() -> Vec<(u64, u64)> {
    (0..30).map(|key| (key, 30)).collect()
}

fn lose_an_executor_between_jobs(signal: i32) {
    let mut cluster = cluster(3);
    let rig = Rig::new(&cluster.master, &[]);
    let sums = sums(&rig.context);
    assert_eq!(sums.count().unwrap(), 30);
    cluster.executors[1].signal(signal);
    assert_eq!(sorted(sums.collect().unwrap()), expected());

    let maps = &rig.report().stages[0];
    let lost = sorted(
        maps.tasks
            .iter()
            .filter(|task| task.attempt == 0 && task.host == Cluster::host(1))
            .map(|task| task.partition)
            .collect(),
    );
    let redone = sorted(
        maps.tasks
            .iter()
            .filter(|task| task.attempt > 0 && task.status == "succeeded")
            .map(|task| task.partition)
            .collect(),
    );
    assert!(!lost.is_empty() && redone == lost, "{maps:?}");
}

fn a_lost_executors_map_outputs_alone_are_made_again() {
    lose_an_executor_between_jobs(libc::SIGKILL);
}

fn a_frozen_executor_does_not_hold_the_job_up_for_good() {
    lose_an_executor_between_jobs(libc::SIGSTOP);
}

fn corrupt(file: &std::path::Path) {
    let mut bytes = std::fs::read(file).unwrap();
    *bytes.last_mut().unwrap() ^= 1;
    std::fs::write(file, bytes).unwrap();
}

fn deleted_and_corrupt_outputs_are_made_again_through_every_stage() {
    let shared = howdah_integration::Folder::new();
    for shuffle_dir in [String::new(), shared.path("")] {
        let rig = Rig::new("local-cluster[2,1]", &[("howdah.shuffle.dir", &shuffle_dir)]);
        let files =
            || shuffle_files(if shuffle_dir.is_empty() { rig.folder.path("work") } else { shuffle_dir.clone() });
        let first = sums(&rig.context);
        first.count().unwrap();
        let early = files();
        let second = first.repartition(2);
        let answer = second.collect().unwrap();
        let late = Vec::from_iter(files().into_iter().filter(|file| !early.contains(file)));

        // More losses than a stage has attempts, so each round must find all that it can.
        early[..5].iter().for_each(|file| std::fs::remove_file(file).unwrap());
        late[..2].iter().for_each(|file| corrupt(file));
        assert_eq!(second.collect().unwrap(), answer);

        let report = rig.report();
        let redone = |stage: usize| {
            report.stages[stage].tasks.iter().filter(|task| task.attempt > 0 && task.status == "succeeded").count()
        };
        assert_eq!((redone(0), redone(2)), (5, 2), "{report:?}");
    }
}

fn with_shared_shuffle_every_executor_may_be_replaced() {
    for dir in [unique("s3a://test"), unique("hdfs://")] {
        let mut cluster = cluster(2);
        let rig = Rig::new(&cluster.master, &[("howdah.shuffle.dir", &dir)]);
        let gate = rig.gate("gate");
        let action = gate.hold(&sums(&rig.context), 0).spawn(Rdd::collect);
        gate.await_marks("held", 2);
        cluster.executors.iter_mut().for_each(|executor| executor.signal(libc::SIGKILL));
        gate.open();
        cluster.add_executors(1);
        assert_eq!(sorted(block_on(action).unwrap()), expected());

        let report = rig.report();
        assert_eq!(report.stages[0].reruns(), [0; 0]);
        assert!(report.stages[1].tasks.iter().filter(|task| task.status == "lost").count() >= 2);
    }
}

fn with_shared_shuffle_a_loss_during_the_maps_repeats_no_finished_one() {
    let mut cluster = cluster(2);
    let rig = Rig::new(&cluster.master, &[("howdah.shuffle.dir", &unique("s3a://test"))]);
    let gate = rig.gate("gate");
    let action = gate.hold(&rig.context.range(0..80, 8), 6).repartition(2).spawn(Rdd::collect);
    gate.await_marks("held", 2);
    cluster.executors[0].signal(libc::SIGKILL);
    cluster.executors[0].wait();
    gate.open();
    assert_eq!(sorted(block_on(action).unwrap()), Vec::from_iter(0..80));
    assert!(matches!(rig.report().stages[0].reruns()[..], [6 | 7]));
}

fn a_partial_rerun_neither_loses_nor_doubles_dealt_or_sampled_records() {
    let job = |context: &Context| {
        let grouped = context.range(0..3000, 6).map(|x| (x % 500, x)).group_by_key().flat_map(|group| group.1);
        grouped.distinct().sample(false, 0.5, 7).repartition(9)
    };
    let answer = job(&Context::local(2)).collect().unwrap();

    let mut cluster = cluster(3);
    let rig = Rig::new(&cluster.master, &[("howdah.executor.memory", "16k")]);
    let gate = rig.gate("gate");
    // Some results are in before the loss, and the rest come from maps that ran again.
    let action = gate.hold(&job(&rig.context), 3).spawn(Rdd::collect);
    gate.await_marks("held", 3);
    cluster.executors[2].signal(libc::SIGKILL);
    cluster.executors[2].wait();
    gate.open();
    assert_eq!(block_on(action).unwrap(), answer);
    assert!(rig.report().stages[..3].iter().all(|stage| !stage.reruns().is_empty()));
}

fn a_stage_whose_input_keeps_vanishing_ends_after_four_attempts() {
    let rig = Rig::new("local[1]", &[]);
    let work = rig.context.share(rig.folder.path("work")).unwrap();
    let vandal = rig.context.range(0..1, 1).flat_map(move |_| {
        shuffle_files(&*work).iter().for_each(|file| std::fs::remove_file(file).unwrap());
        None
    });
    let doomed = vandal.union(&rig.context.range(0..10, 1).repartition(1)).coalesce(1);
    assert_mentions(doomed.count().unwrap_err(), &["failed 4 times", "howdah.stage.maxConsecutiveAttempts", "shuffle"]);
    assert_eq!(rig.report().stages[0].reruns(), [0, 0, 0]);
}

fn one_loss_in_many_shuffles_does_not_use_up_a_stages_attempts() {
    let rig = Rig::new("local[1]", &[]);
    let shuffled = (0..6).map(|_| rig.context.range(0..10, 1).repartition(1));
    let all = shuffled.reduce(|all, next| all.union(&next)).unwrap().coalesce(1);
    assert_eq!(all.count().unwrap(), 60);
    shuffle_files(rig.folder.path("work")).iter().for_each(|file| std::fs::remove_file(file).unwrap());
    assert_eq!(all.count().unwrap(), 60);
}

fn a_lost_scheduler_ends_the_job_and_leaves_no_output() {
    for signal in [libc::SIGKILL, libc::SIGSTOP] {
        let mut cluster = cluster(1);
        let rig = Rig::new(&cluster.master, &[]);
        let (gate, output) = (rig.gate("gate"), rig.folder.path("results/out"));
        let action = gate.hold(&rig.context.range(0..4, 2), 1).spawn(|rdd| rdd.save_as_text_file(output));
        gate.await_marks("held", 1);
        cluster.scheduler.signal(signal);
        let error = block_on(action).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Cluster);
        assert_mentions(error, &["scheduler", cluster.master.trim_start_matches("df://")]);
        assert_eq!(rig.folder.list("results"), [""; 0]);
    }
}

fn a_full_disk_is_named_with_its_fix() {
    let cluster = cluster(0);
    let rig = Rig::new(&cluster.master, &[]);
    // The executor gets a small disk of its own, in a mount namespace that ends with it.
    let script = r#"mkdir "$2" && mount -t tmpfs -o size=256k none "$2" && exec "$0" executor --scheduler "$1" -D "howdah.local.dir=$2""#;
    let mut command = std::process::Command::new("unshare");
    command.args(["--map-root-user", "--mount", "sh", "-c", script]).arg(howdah_integration::howdah_program());
    let mut executor = howdah_integration::Process::start(command.args([&cluster.master, &rig.folder.path("small")]));
    executor.line_with("has joined");

    let large = rig.context.range(0..200_000, 1).map(|_| rand::random::<u64>()).repartition(2);
    assert_mentions(large.count().unwrap_err(), &["space", "howdah.local.dir", "small"]);
    assert_eq!(rig.context.range(0..10, 1).repartition(2).count().unwrap(), 10);
}

fn shared_shuffle_files_are_in_a_folder_that_only_their_user_can_enter() {
    let mounted = howdah_integration::Folder::new();
    for dir in [unique("hdfs://"), format!("file://{}", mounted.path("shuffle"))] {
        let rig = Rig::new("local[1]", &[("howdah.shuffle.dir", &dir)]);
        let sums = sums(&rig.context);
        sums.count().unwrap();
        let modes = howdah_integration::hadoop(&["fs", "-stat", "%a", &format!("{dir}/howdah-shuffle/*")]);
        assert_eq!(modes, "700\n", "{dir}");
    }
}
