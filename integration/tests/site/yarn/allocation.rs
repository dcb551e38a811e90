//! Executors come with tasks, and go when nothing needs them.

use super::job::context;
use super::site::{Site, processes_of};
use howdah::Context;
use howdah_integration::{Folder, assert_mentions, eventually, files_under, trials};
use std::collections::BTreeSet;
use std::time::Duration;

trials![
    executors_grow_with_tasks_and_go_once_their_shuffle_output_is_not_needed,
    a_fixed_number_stays_and_works_in_yarns_folders_within_its_memory,
];

fn ids(context: &Context) -> BTreeSet<String> {
    context.executors().unwrap().into_iter().map(|executor| executor.id).collect()
}

fn executors_grow_with_tasks_and_go_once_their_shuffle_output_is_not_needed() {
    let (_site, folder) = (Site::shared(), Folder::new());
    let context = context(&[("howdah.executor.cores", "1"), ("howdah.dynamicAllocation.executorIdleTimeout", "500ms")]);
    assert!(ids(&context).is_empty());

    // Each task waits for the other two, so it takes three executors.
    let meeting = context.share(folder.path("")).unwrap();
    let pairs = context.range(0..3, 3).map(move |number| {
        std::fs::write(format!("{}{number}", *meeting), "").unwrap();
        eventually("all tasks ran at once", || std::fs::read_dir(&*meeting).unwrap().count() == 3);
        (number % 2, number)
    });
    let sums = pairs.reduce_by_key_in(1, |a, b| a + b);
    assert_eq!(sums.count().unwrap(), 2);
    let holders = ids(&context);
    std::thread::sleep(Duration::from_secs(2));
    assert!(holders.len() == 3 && ids(&context) == holders);

    drop((sums, pairs));
    eventually("the executors were given back", || ids(&context).is_empty());
    assert_eq!(context.range(0..10, 1).count().unwrap(), 10);
}

fn a_fixed_number_stays_and_works_in_yarns_folders_within_its_memory() {
    let _site = Site::shared();
    let context = context(&[
        ("howdah.executor.instances", "2"),
        ("howdah.executor.memory", "128m"),
        ("howdah.executor.memoryOverhead", "1g"),
        ("howdah.dynamicAllocation.executorIdleTimeout", "1ms"),
        ("howdah.task.maxFailures", "1"),
    ]);
    let executors = ids(&context);
    assert_eq!(executors.len(), 2);

    let keyed = context.range(0..1000, 1).map(|number| (number, number)).reduce_by_key_in(1, |a, b| a + b);
    assert_eq!(keyed.count().unwrap(), 1000);
    let scratch = |executor: &String| files_under(format!("/proc/{}/cwd/scratch", processes_of(executor)[0].0));
    assert!(executors.iter().any(|executor| !scratch(executor).is_empty()));

    let greedy = context.range(0..1, 1).map(|_| {
        let hoard = Vec::from_iter((0..64).map(|_| {
            std::thread::sleep(Duration::from_millis(50));
            vec![1u8; 32 << 20]
        }));
        std::hint::black_box(hoard).len()
    });
    assert_mentions(greedy.collect().unwrap_err(), &["may take 896 MiB", "howdah.executor.memoryOverhead"]);
    assert_eq!(ids(&context), executors, "YARN should not have had to end a container");
}
