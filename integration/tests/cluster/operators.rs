//! What operators promise beyond their records: laziness, shuffles, partitions, and clear refusals.

use crate::support::{Rig, shuffle_files, sorted};
use howdah::hadoop::codec::Codec;
use howdah::hadoop::text::TextWithPathFormat;
use howdah::{
    Context, CustomRdd, Dependency, ErrorKind, Location, Output, Parent, Partitioner, Records, Result, SelfDescribing,
    TaskContext,
};
use howdah_integration::{Cluster, assert_mentions, eventually};
use serde::{Deserialize, Serialize};
use std::sync::{Arc, Barrier};

trials![
    nothing_is_touched_until_an_action_runs,
    alike_partitions_are_not_shuffled_and_a_later_job_reuses_a_shuffle,
    shuffle_files_go_with_the_last_rdd_that_needs_them,
    take_and_lookup_read_only_what_they_need,
    a_programs_own_partitioner_and_rdd_run_on_a_cluster,
    a_partitioner_keeps_its_broadcast,
    ranges_are_even_despite_skewed_input_and_fewer_for_few_keys,
    coalesce_groups_by_host_and_repartition_deals_evenly,
    wrong_arguments_are_clear_errors,
    large_results_and_plans_arrive_whole,
    a_lineage_of_ten_thousand_steps_fits_the_stack,
    jobs_run_side_by_side_and_from_async_code,
    more_actions_than_the_runtime_has_threads_all_finish,
    records_that_need_field_names_say_so,
    files_come_back_as_they_were_saved,
    the_lineage_prints_with_its_call_sites,
];

fn nothing_is_touched_until_an_action_runs() {
    let rig = Rig::new("local[2]", &[]);
    let lines = rig.context.text_file(rig.folder.path("later"));
    let lengths = lines.map(|line| (line.len(), 1)).reduce_by_key(|a, b| a + b).sort_by_key(false).zip_with_index();
    assert_mentions(lengths.count().unwrap_err(), &["later"]);
    rig.folder.put("later", "a\nbb\nc\n");
    assert_eq!(lengths.collect().unwrap(), [((2, 1), 0), ((1, 2), 1)]);
}

fn alike_partitions_are_not_shuffled_and_a_later_job_reuses_a_shuffle() {
    let rig = Rig::new("local[2]", &[]);
    let sums = rig.context.range(0..100, 4).map(|x| (x % 10, x)).reduce_by_key_in(3, |a, b| a + b);
    let kept = sums.filter(|pair| pair.0 < 5).map_values(|sum| sum + 1).flat_map_values(|sum| [sum, sum]);
    let all = kept.partition_by(3).group_by_key().join(&sums).union(&sums.map_values(|sum| (vec![], sum)));
    assert_eq!(all.partitioner().unwrap(), sums.partitioner().unwrap());
    assert_eq!((all.count().unwrap(), sums.count().unwrap()), (15, 10));
    assert_eq!(sums.map(|pair| pair).partitioner().unwrap(), None);
    assert_eq!(Vec::from_iter(rig.report().stages.iter().map(|stage| stage.tasks.len())), [4, 3, 3]);
}

fn shuffle_files_go_with_the_last_rdd_that_needs_them() {
    let shared = howdah_integration::Folder::new();
    for shuffle_dir in [String::new(), shared.path("")] {
        let rig = Rig::new("local-cluster[2,1]", &[("howdah.shuffle.dir", &shuffle_dir)]);
        let files =
            || shuffle_files(if shuffle_dir.is_empty() { rig.folder.path("work") } else { shuffle_dir.clone() }).len();
        let (first, second) =
            (rig.context.range(0..100, 4).repartition(2).map(|x| x + 1), rig.context.range(0..100, 3).repartition(2));
        assert_eq!((first.count().unwrap(), second.count().unwrap(), files()), (100, 100, 7));
        drop(first);
        eventually("the first shuffle is removed", || files() == 3);
        rig.context.stop().unwrap();
        assert_eq!(files(), 0);
        assert_eq!(second.count().unwrap_err().kind(), ErrorKind::Cancelled);
    }
}

fn take_and_lookup_read_only_what_they_need() {
    let rig = Rig::new("local[2]", &[]);
    assert_eq!(rig.context.range(0..u64::MAX, 1000).take(3).unwrap(), [0, 1, 2]);
    assert_eq!(rig.context.range(0..1000, 100).filter(|x| *x >= 25).first().unwrap(), Some(25));
    assert_eq!(rig.context.range(0..20, 2).map(|x| (x % 10, x)).partition_by(8).lookup(&3).unwrap(), [3, 13]);
    assert_eq!(Vec::from_iter(rig.report().stages.iter().map(|stage| stage.tasks.len())), [1, 1, 4, 2, 1]);
}

#[derive(Serialize, Deserialize)]
struct Remainder(usize);

impl Partitioner for Remainder {
    type Key = u64;

    fn num_partitions(&self) -> usize {
        3
    }

    fn get_partition(&self, key: &u64) -> usize {
        *key as usize % self.0
    }
}

/// One partition on each of the listed executors' hosts, which says where it ran.
#[derive(Serialize, Deserialize)]
struct OnHosts(Vec<usize>);

impl CustomRdd for OnHosts {
    type Item = String;
    type Partition = String;

    fn partitions(&self, _: &Context) -> Result<Vec<String>> {
        Ok(self.0.iter().copied().map(Cluster::host).collect())
    }

    fn compute(self, _: usize, host: String, task: &TaskContext) -> Result<Records<String>> {
        Ok(Records::new([format!("{host} on {}", task.host())]))
    }

    fn preferred_locations(&self, _: usize, host: &String) -> Vec<Location> {
        vec![Location::host(host)]
    }
}

/// The parent's partitions, last first.
#[derive(Serialize, Deserialize)]
struct Mirrored(Parent<String>);

impl CustomRdd for Mirrored {
    type Item = String;
    type Partition = usize;

    fn partitions(&self, _: &Context) -> Result<Vec<usize>> {
        Ok((0..self.0.rdd().num_partitions()?).rev().collect())
    }

    fn compute(self, _: usize, source: usize, task: &TaskContext) -> Result<Records<String>> {
        self.0.read(source, task)
    }

    fn dependencies(&self, _: usize, source: &usize) -> Vec<Dependency> {
        vec![self.0.dependency(*source)]
    }
}

fn at_home(executors: &[usize]) -> Vec<String> {
    executors.iter().map(|index| format!("{0} on {0}", Cluster::host(*index))).collect()
}

fn a_programs_own_partitioner_and_rdd_run_on_a_cluster() {
    let Rig { context, .. } = &Rig::new("local-cluster[3,1]", &[("howdah.locality.wait", "60s")]);
    let pairs = context.range(0..7, 2).map(|x| (6 - x, ()));
    assert_eq!(
        pairs.repartition_and_sort_within_partitions(Remainder(3)).keys().glom().collect().unwrap(),
        [vec![0, 3, 6], vec![1, 4], vec![2, 5]]
    );
    assert_mentions(pairs.partition_by(Remainder(5)).count().unwrap_err(), &["partitioner chose partition", "only 3"]);

    let mirrored = context.custom_rdd(Mirrored(Parent::new(&context.custom_rdd(OnHosts(vec![2, 2, 0, 1])))));
    assert_eq!(mirrored.filter(|_| true).collect().unwrap(), at_home(&[1, 0, 2, 2]));

    // A reducer runs where its input is.
    let reducers = context.custom_rdd(OnHosts(vec![1, 1])).flat_map(|_| 0..100).repartition(3);
    let hosts = reducers.map(|_| TaskContext::get().unwrap().host().to_owned()).count_by_value().unwrap();
    assert_eq!(Vec::from_iter(hosts), [(Cluster::host(1), 200)]);
}

#[derive(Serialize, Deserialize)]
struct ByTable(howdah::Broadcast<Vec<usize>>);

impl Partitioner for ByTable {
    type Key = u64;

    fn num_partitions(&self) -> usize {
        2
    }

    fn get_partition(&self, key: &u64) -> usize {
        self.0.value()[*key as usize]
    }
}

fn a_partitioner_keeps_its_broadcast() {
    let Rig { context, .. } = &Rig::new("local-cluster[2,1]", &[]);
    let table = ByTable(context.broadcast(vec![1, 0, 1]).unwrap());
    let placed = context.range(0..3, 2).map(|x| (x, x * 10)).partition_by(table);
    assert_eq!(placed.keys().glom().collect().unwrap(), [vec![1], vec![0, 2]]);
    assert_eq!(placed.lookup(&2).unwrap(), [20]);
}

fn ranges_are_even_despite_skewed_input_and_fewer_for_few_keys() {
    let context = Context::local(2);
    let skewed = context.range(0..20_000, 1).union(&context.range(20_000..20_100, 30)).sort_by_in(8, |x| *x, true);
    let sizes = skewed.map_partitions(|records| [records.count()]).collect().unwrap();
    assert!(sizes.len() == 8 && sizes.iter().all(|size| (800..5000).contains(size)), "{sizes:?}");
    assert!(context.range(0..100, 10).sort_by(|x| x % 2, true).num_partitions().unwrap() <= 3);
}

fn coalesce_groups_by_host_and_repartition_deals_evenly() {
    let rig = Rig::new("local-cluster[3,1]", &[("howdah.locality.wait", "60s")]);
    let merged = rig.context.custom_rdd(OnHosts((0..30).map(|index| index / 10).collect())).coalesce(3);
    assert_eq!(sorted(merged.glom().collect().unwrap()), [at_home(&[0; 10]), at_home(&[1; 10]), at_home(&[2; 10])]);

    let sizes =
        rig.context.range(0..1000, 2).repartition(7).map_partitions(|records| [records.count()]).collect().unwrap();
    assert!(sizes.len() == 7 && sizes.iter().all(|size| (142..=144).contains(size)), "{sizes:?}");
}

fn wrong_arguments_are_clear_errors() {
    let rig = Rig::new("local[2]", &[("howdah.driver.maxResultSize", "100k")]);
    let (context, numbers) = (&rig.context, rig.context.range(0..10, 2));
    let zero = [
        ("parallelize", context.parallelize([1], 0)),
        ("repartition", numbers.repartition(0)),
        ("coalesce", numbers.coalesce(0)),
        ("sort_by", numbers.sort_by_in(0, |x| *x, true)),
        ("reduce_by_key", numbers.map(|x| (x, x)).reduce_by_key_in(0, |a, b| a + b).keys()),
    ];
    for (name, rdd) in zero {
        assert_mentions(rdd.map(|x| x).count().unwrap_err(), &[&format!("{name} at operators.rs"), "partitions is 0"]);
    }
    assert_mentions(numbers.zip(&context.range(0..10, 3)).count().unwrap_err(), &["zip at", "2 partitions"]);
    assert_mentions(
        numbers.zip(&context.range(0..11, 2)).count().unwrap_err(),
        &["zip at", "different numbers of records"],
    );
    assert_mentions(numbers.sample(false, f64::NAN, 1).count().unwrap_err(), &["sample at", "fraction"]);
    assert_mentions(numbers.union(&Context::local(1).range(0..1, 1)).count().unwrap_err(), &["another Context"]);
    assert_mentions(numbers.checkpoint().unwrap_err(), &["howdah.checkpoint.dir"]);
    // One endless partition, and many that are each within the limit.
    for rdd in [context.range(0..u64::MAX, 1), context.range(0..100_000, 10)] {
        assert_mentions(rdd.collect().unwrap_err(), &["howdah.driver.maxResultSize", "to_local_iterator"]);
    }
    assert_eq!(context.empty_rdd::<(u8, u8)>().sort_by_key(true).group_by_key().count().unwrap(), 0);
}

fn large_results_and_plans_arrive_whole() {
    let shared = howdah_integration::Folder::new();
    for shuffle_dir in [String::new(), shared.path("")] {
        let rig = Rig::new("local-cluster[2,1]", &[("howdah.shuffle.dir", &shuffle_dir)]);
        let records = Vec::from_iter((0..4).map(|index| index.to_string().repeat(6 << 20)));
        let tail = rig.context.share("!".repeat(1 << 20)).unwrap();
        let moved = rig.context.parallelize(records.clone(), 2).map(move |record| record + &tail).repartition(1);
        assert!(
            moved.collect().unwrap().into_iter().eq(records.into_iter().map(|record| record + &"!".repeat(1 << 20)))
        );
    }
}

fn a_lineage_of_ten_thousand_steps_fits_the_stack() {
    let run = || {
        let mut rdd = Context::local(2).range(0..4, 2);
        for step in 0..10_000 {
            rdd = if step % 100 == 99 { rdd.map(|x| x + 1).coalesce(2) } else { rdd.map(|x| x + 1) };
        }
        assert_eq!(rdd.collect().unwrap(), [10_000, 10_001, 10_002, 10_003]);
        assert!(rdd.to_debug_string().unwrap().contains("range at"));

        let shuffled = (0..10_000).fold(rdd.context().range(0..4, 1), |rdd, _| rdd.repartition(1));
        assert_eq!(shuffled.num_partitions().unwrap(), 1);
    };
    std::thread::Builder::new().stack_size(256 << 10).spawn(run).unwrap().join().unwrap();
}

fn jobs_run_side_by_side_and_from_async_code() {
    let rig = Rig::new("local[3]", &[]);
    let (gate, shared) = (rig.gate("gate"), rig.context.range(0..100, 4).repartition(1));
    tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(async {
        let (held, counted) = (gate.hold(&shared, 0).spawn(|rdd| rdd.count()), shared.spawn(|rdd| rdd.count()));
        gate.await_marks("held", 1);
        assert_eq!((counted.await.unwrap(), shared.max().unwrap()), (100, Some(99)));
        gate.open();
        assert_eq!(held.await.unwrap(), 100);
        assert_eq!(Context::local(1).range(0..300, 300).count().unwrap(), 300);
    });
    assert_eq!(rig.report().stages[0].tasks.len(), 4, "the jobs should share one run of the maps");
}

fn more_actions_than_the_runtime_has_threads_all_finish() {
    const ACTIONS: usize = 520;
    let (numbers, all_started) = (Context::local(2).range(0..10, 1), Arc::new(Barrier::new(ACTIONS)));
    let actions = std::iter::repeat_n(all_started, ACTIONS).map(|all_started| {
        numbers.spawn(move |rdd| {
            all_started.wait();
            rdd.count()
        })
    });
    assert_eq!(futures::executor::block_on(futures::future::try_join_all(actions)).unwrap(), [10; ACTIONS]);
}

fn records_that_need_field_names_say_so() {
    let values = Context::local(2).range(0..3, 2).map(|x| serde_json::json!({"x": [x, null]}));
    assert_mentions(values.repartition(1).count().unwrap_err(), &["serde_json::value::Value", "SelfDescribing"]);
    assert_eq!(values.map(SelfDescribing).repartition(1).collect().unwrap()[2].0, serde_json::json!({"x": [2, null]}));
}

fn files_come_back_as_they_were_saved() {
    let Rig { context, folder } = &Rig::new("local-cluster[2,1]", &[]);
    let pairs = vec![("one".to_owned(), 1i64), ("two".to_owned(), -2)];
    context
        .parallelize(pairs.clone(), 3)
        .save_as_sequence_file(Output::new(folder.path("seq")).codec(Codec::Snappy))
        .unwrap();
    assert_eq!(context.sequence_file::<String, i64>(folder.path("seq")).collect().unwrap(), pairs);
    assert_mentions(context.sequence_file::<i32, i64>(folder.path("seq")).count().unwrap_err(), &["part-0000", "Text"]);

    context.range(1..4, 2).save_as_text_file(folder.path("text")).unwrap();
    let url = |part| format!("file://{}/part-0000{part}", folder.path("text"));
    let named = context.hadoop_file(folder.path("text"), TextWithPathFormat).collect().unwrap();
    assert_eq!(named, [(url(0), "1".into()), (url(1), "2".into()), (url(1), "3".into())]);
    assert_eq!(
        sorted(context.whole_text_files(folder.path("text")).collect().unwrap()),
        [(url(0), "1\n".into()), (url(1), "2\n3\n".into())]
    );
    assert_eq!(context.binary_files(url(0)).values().collect().unwrap(), [b"1\n"]);
    let times = context.share(2).unwrap();
    let doubled = context.lines(folder.path("text")).flat_map(move |line, out| out.push(line.repeat(*times)));
    assert_eq!(doubled.collect().unwrap(), ["11", "22", "33"]);
}

fn the_lineage_prints_with_its_call_sites() {
    let line = line!();
    let pairs = Context::local(2).range(0..10, 4).map(|x| (x, x)).cache();
    let sums = pairs.reduce_by_key_in(2, |a, b| a + b);
    let joined = sums.join(&pairs);
    let expected = "\
(2) join at operators.rs:3
 |  reduce_by_key at operators.rs:2
 +-(4) reduce_by_key at operators.rs:2
    |  map at operators.rs:1 [MEMORY_ONLY]
    |  range at operators.rs:1
 +-(4) join at operators.rs:3
    |  map at operators.rs:1 [MEMORY_ONLY] [as above]
";
    let shown = joined.to_debug_string().unwrap();
    assert_eq!(
        (1..=3).fold(shown, |text, offset| text.replace(&format!(":{}", line + offset), &format!(":{offset}"))),
        expected
    );
}
