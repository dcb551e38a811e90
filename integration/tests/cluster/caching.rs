//! Persisted and checkpointed RDDs.

use crate::support::{Gate, Rig, cluster};
use howdah::{Context, Rdd, StorageLevel, TaskContext};
use howdah_integration::{Folder, assert_mentions, files_under, unique};
use serde::{Deserialize, Serialize};

trials![
    a_cached_partition_is_computed_once_and_read_where_it_is,
    what_does_not_fit_in_memory_is_recomputed_or_kept_on_disk,
    a_lost_partition_is_recomputed_unless_it_has_a_second_copy,
    a_partition_whose_file_is_gone_is_recomputed,
    a_task_fetches_a_partition_that_another_executor_caches,
    a_checkpoint_cuts_the_lineage_on_every_store,
    a_checkpoint_of_version_1_opens_and_a_damaged_one_is_named,
];

/// Six partitions of ten numbers each, which mark every time that they are computed.
fn traced(context: &Context, &gate: &Gate) -> Rdd<u64> {
    context.range(0..60, 6).map_partitions(move |records| {
        gate.mark(TaskContext::get().unwrap().task_attempt_id());
        records
    })
}

fn a_cached_partition_is_computed_once_and_read_where_it_is() {
    let rig = Rig::new("local-cluster[3,1]", &[("howdah.locality.wait", "60s")]);
    let gate = rig.gate("gate");
    let cached = traced(&rig.context, &gate).cache();
    assert_eq!((cached.count().unwrap(), cached.map(|x| x * 2).sum().unwrap(), gate.marks().len()), (60, 3540.0, 6));
    cached.unpersist();
    assert_eq!((cached.count().unwrap(), gate.marks().len(), cached.storage_level()), (60, 12, None));

    let report = rig.report();
    for second in &report.stages[1].tasks {
        let first = report.stages[0].tasks.iter().find(|first| first.partition == second.partition).unwrap();
        assert_eq!((&*second.locality, &second.executor), ("PROCESS_LOCAL", &first.executor));
    }
}

fn what_does_not_fit_in_memory_is_recomputed_or_kept_on_disk() {
    for (level, computed) in
        [(StorageLevel::MEMORY_ONLY, 6 + 4), (StorageLevel::MEMORY_AND_DISK, 6), (StorageLevel::DISK_ONLY, 6)]
    {
        // The cache gets half, which is room for two partitions.
        let rig = Rig::new("local[1]", &[("howdah.executor.memory", "50k")]);
        let gate = rig.gate("gate");
        let cached = traced(&rig.context, &gate).map(|x| format!("{x:1000}")).persist(level);
        assert_eq!(cached.collect().unwrap(), cached.collect().unwrap());
        assert_eq!(gate.marks().len(), computed, "{level}");
        cached.unpersist();
        assert_eq!(files_under(rig.folder.path("work")), Vec::<std::path::PathBuf>::new());
    }
}

fn a_lost_partition_is_recomputed_unless_it_has_a_second_copy() {
    for level in [StorageLevel::MEMORY_ONLY, StorageLevel::MEMORY_AND_DISK_2] {
        let mut cluster = cluster(3);
        let rig = Rig::new(&cluster.master, &[("howdah.locality.wait", "60s")]);
        let (gate, counted) = (rig.gate("gate"), rig.context.accumulator(0u64));
        let counting = traced(&rig.context, &gate).map(move |x| {
            counted.add(1);
            (x, TaskContext::get().unwrap().host().to_owned())
        });
        let cached = counting.persist(level);
        let on_first = cached.collect().unwrap().iter().filter(|record| record.1 == "127.0.0.2").count() / 10;
        assert!(on_first > 0);

        cluster.executors[0].signal(libc::SIGKILL);
        assert_eq!(cached.keys().collect().unwrap(), Vec::from_iter(0..60));
        assert_eq!(gate.marks().len(), if level.replication() == 2 { 6 } else { 6 + on_first }, "{level}");
        assert_eq!(counted.value(), 60, "a recomputed partition counts once");
    }
}

fn a_partition_whose_file_is_gone_is_recomputed() {
    let rig = Rig::new("local[1]", &[]);
    let gate = rig.gate("gate");
    let cached = traced(&rig.context, &gate).persist(StorageLevel::DISK_ONLY);
    cached.count().unwrap();
    files_under(rig.folder.path("work")).iter().for_each(|file| std::fs::remove_file(file).unwrap());
    assert_eq!((cached.collect().unwrap(), gate.marks().len()), (Vec::from_iter(0..60), 12));
}

fn a_task_fetches_a_partition_that_another_executor_caches() {
    let rig = Rig::new("local-cluster[2,1]", &[]);
    let gate = rig.gate("gate");
    let cached = traced(&rig.context, &gate).map(|x| x.to_string().repeat(300_000)).persist(StorageLevel::DISK_ONLY);
    let lengths = cached.map(|text| text.len());
    assert_eq!(lengths.collect().unwrap(), lengths.coalesce(1).collect().unwrap());
    assert_eq!(gate.marks().len(), 6);
}

fn a_checkpoint_cuts_the_lineage_on_every_store() {
    let local = Folder::new();
    for dir in [local.path("checkpoints"), unique("hdfs://"), unique("s3a://test")] {
        let rig = Rig::new("local-cluster[2,1]", &[("howdah.checkpoint.dir", &dir)]);
        let input = rig.folder.put("in", "a\nbb\nccc\n");
        let optional = rig.context.parallelize([(1, None), (2, Some(()))], 1);
        let joined = rig.context.text_file(&input).key_by(String::len).left_outer_join_in(12, &optional);
        let (child, records, partitioner) =
            (joined.map(|record| record), joined.collect().unwrap(), joined.partitioner().unwrap());
        assert!(records.contains(&(1, ("a".into(), Some(None)))));

        joined.checkpoint().unwrap();
        std::fs::remove_file(input).unwrap();
        assert_eq!((child.collect().unwrap(), joined.partitioner().unwrap()), (records.clone(), partitioner));
        assert_eq!(child.to_debug_string().unwrap().lines().count(), 2);
        assert_eq!(
            Context::local(1)
                .checkpoint_file::<(usize, (String, Option<Option<()>>))>(joined.checkpoint_folder().unwrap())
                .collect()
                .unwrap(),
            records
        );
    }
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Visit {
    page: String,
    /// Added since the checkpoint was written.
    seconds: Option<u32>,
}

fn a_checkpoint_of_version_1_opens_and_a_damaged_one_is_named() {
    // An uncompressed Zstandard frame around the header and one record, `{"page": "/a", "dropped": true}`.
    let part = |header: &str| {
        let body =
            [header.as_bytes(), &22u64.to_le_bytes(), b"\x0c\x09\x04page\x09\x02/a\x09\x07dropped\x04\x0d"].concat();
        [b"\x28\xb5\x2f\xfd\x20", &[body.len() as u8][..], &(body.len() << 3 | 1).to_le_bytes()[..3], &body].concat()
    };
    let (folder, context, whole) = (Folder::new(), Context::local(1), part("howdah checkpoint 1: partition 0 of 1\n"));
    let read = |bytes: &[u8]| {
        folder.put("stored/part-00000.checkpoint", bytes);
        context.checkpoint_file::<Visit>(folder.path("stored")).collect()
    };
    assert_mentions(read(&whole).unwrap_err(), &["stored", "not a whole checkpoint"]);
    folder.put("stored/_SUCCESS", "");
    assert_eq!(read(&whole).unwrap(), [Visit { page: "/a".into(), seconds: None }]);
    assert_mentions(context.checkpoint_file::<u8>(folder.path("stored")).count().unwrap_err(), &["part-00000", "u8"]);

    assert_mentions(read(&part("howdah checkpoint 1: partition 0 of 2\n")).unwrap_err(), &["part-00000", "missing"]);
    assert_mentions(
        read(&part("howdah checkpoint 2: partition 0 of 1\n")).unwrap_err(),
        &["part-00000", "later release"],
    );
    for length in [0, 20, whole.len() - 30, whole.len() - 1] {
        assert_mentions(read(&whole[..length]).unwrap_err(), &["part-00000"]);
    }
}
