//! The cases that run actions, or keep or share data.

use super::answers::Answers;
use super::answers::Promise::{Exact, Order, Placement};
use super::{ByLength, Inputs};
use crate::support::sorted;
use howdah::hadoop::FilePath;
use howdah::hadoop::codec::Codec;
use howdah::{Accumulator, Output, Rdd, Result, Stats, StorageLevel, TaskContext};

/// Floats are added up in another order.
const ROUNDING: f64 = 1e-12;

pub(super) fn actions(spark: &mut Answers, inputs @ Inputs { lines, sales, amounts, .. }: &Inputs) {
    spark.value("collect", sales.collect());
    spark.value("count", lines.count());
    spark.value("reduce", amounts.reduce(|a, b| a + b));
    spark.value("fold", amounts.fold(1000, |a, b| a + b));
    spark.value("aggregate", lines.aggregate(1usize, |total, line| total + line.chars().count(), |a, b| a + b));
    for count in [0, 3, 200, 100_000] {
        spark.value(&format!("take {count}"), lines.take(count));
    }
    spark.value("first", amounts.filter(|x| *x > 90).first());
    spark.value("is_empty", both(lines.is_empty(), inputs.numbers(0, 3).is_empty()));
    spark.value("top", amounts.top(9));
    spark.value("take_ordered", lines.take_ordered(9));
    spark.value("max and min", both(amounts.max(), amounts.min()));
    spark.value("count_by_key", sales.count_by_key());
    spark.value("count_by_value", amounts.count_by_value());
    spark.value("collect_as_map", sales.collect_as_map());
    spark.value("lookup", sales.lookup(&"shop7".into()));
    spark.value("lookup when placed", sales.partition_by(ByLength(3)).lookup(&"shop7".into()).map(sorted));
    spark.value("lookup of no key", sales.lookup(&"nowhere".into()));
    spark.value("to_local_iterator", lines.to_local_iterator().collect::<Result<Vec<_>>>());
    spark.value("async", futures::executor::block_on(lines.spawn(|lines| lines.count())));
}

fn both<T>(first: Result<T>, second: Result<T>) -> Result<[T; 2]> {
    Ok([first?, second?])
}

fn describe(s: Stats) -> [f64; 9] {
    let count = s.count() as f64;
    [count, s.mean(), s.sum(), s.min(), s.max(), s.variance(), s.sample_variance(), s.stdev(), s.sample_stdev()]
}

pub(super) fn numerics(spark: &mut Answers, inputs @ Inputs { amounts, .. }: &Inputs) {
    let prices = amounts.map(|x| x as f64 / 8.0);
    let none = prices.filter(|_| false);
    spark.near("sum", ROUNDING, both(prices.sum(), none.sum()));
    spark.near("mean", ROUNDING, both(prices.mean(), none.mean()));
    spark.near("stats", ROUNDING, prices.stats().map(describe));
    spark.near("stats of nothing", 0.0, none.stats().map(describe));
    spark.near("stats of one", 0.0, inputs.numbers(1, 2).stats().map(describe));
    for buckets in [1, 7, 10] {
        spark.near(&format!("histogram of {buckets}"), ROUNDING, prices.histogram(buckets));
    }
    spark.value("histogram of a constant", amounts.map(|_| 2.5f64).histogram(4));
    spark.value("histogram of nothing", Ok(none.histogram(4).is_err()));
    spark.value("histogram_in", prices.histogram_in(&[-1.0, 0.0, 0.5, 5.0, 10.0]));
}

/// Writes what Spark will read back, and write for itself. The last partition of the text is empty.
pub(super) fn save(Inputs { base, lines, sales, rig, .. }: &Inputs) -> Result<()> {
    let sparse = lines.union(&rig.context.parallelize([], 1));
    sparse.save_as_text_file(format!("{base}/howdah/text"))?;
    sparse.save_as_text_file(Output::new(format!("{base}/howdah/gzip")).codec(Codec::Gzip))?;
    sales.save_as_sequence_file(format!("{base}/howdah/sequence"))
}

pub(super) fn saves(spark: &mut Answers, Inputs { base, lines, sales, rig, .. }: &Inputs) {
    let context = &rig.context;
    let names = |folder: String| {
        let folder = FilePath::parse(&folder, context.configuration()).unwrap();
        let files = context.block_on(async { context.file_systems().get(&folder).await?.list(&folder).await });
        sorted(files.unwrap().iter().map(|file| file.path.name().to_owned()).collect())
    };
    for kind in ["text", "gzip", "sequence"] {
        assert_eq!(names(format!("{base}/howdah/{kind}")), names(format!("{base}/spark/{kind}")));
    }
    for writer in ["spark", "howdah"] {
        for kind in ["text", "gzip"] {
            let read = context.text_file(format!("{base}/{writer}/{kind}"));
            spark.rdd(&format!("{kind} of {writer}"), Exact, &read);
            assert_eq!(read.collect().unwrap(), lines.collect().unwrap(), "{kind} of {writer}");
        }
        let read = context.sequence_file::<String, i64>(format!("{base}/{writer}/sequence"));
        spark.rdd(&format!("sequence of {writer}"), Order, &read);
        assert_eq!(read.collect().unwrap(), sales.collect().unwrap(), "sequence of {writer}");
    }
    spark.value("save over a folder", Ok(lines.save_as_text_file(format!("{base}/spark/text")).is_err()));
}

/// The amounts, and how many of them have been computed.
fn counted(inputs: &Inputs) -> (Rdd<i64>, Accumulator<u64>) {
    let computed = inputs.rig.context.accumulator(0u64);
    let amounts = inputs.amounts.map(move |x| {
        computed.add(1);
        x
    });
    (amounts, computed)
}

fn count_twice(rdd: &Rdd<i64>, computed: &Accumulator<u64>) -> Result<[u64; 3]> {
    Ok([rdd.count()?, rdd.count()?, computed.value()])
}

pub(super) fn reuse(spark: &mut Answers, inputs: &Inputs) {
    use StorageLevel as Level;
    for level in [Level::MEMORY_ONLY, Level::MEMORY_AND_DISK, Level::DISK_ONLY, Level::MEMORY_ONLY_2] {
        let (amounts, computed) = counted(inputs);
        let kept = amounts.persist(level);
        kept.count().unwrap();
        spark.rdd(&format!("persist {level}"), Exact, &kept);
        spark.value(&format!("computed with {level}"), Ok(computed.value()));
        kept.unpersist();
        spark.value(&format!("computed after unpersist of {level}"), kept.count().map(|_| computed.value()));
    }

    let (amounts, mapped) = counted(inputs);
    spark.value("a shuffle is reused", count_twice(&amounts.distinct(), &mapped));

    let (stored, computed) = counted(inputs);
    let placed = inputs.sales.partition_by(ByLength(3));
    stored.checkpoint().unwrap();
    placed.checkpoint().unwrap();
    let before = computed.value();
    spark.rdd("checkpoint", Exact, &stored);
    spark.value("computed after a checkpoint", Ok(computed.value() - before));
    spark.rdd("checkpoint of placed", Placement, &placed);
}

pub(super) fn shared_values(spark: &mut Answers, inputs @ Inputs { sales, shops, amounts, rig, .. }: &Inputs) {
    let cities = rig.context.broadcast(shops.collect_as_map().unwrap()).unwrap();
    let located = sales.map(move |sale| cities.value().get(&sale.0).cloned());
    spark.rdd("broadcast", Exact, &located.map(|city| city.unwrap_or_else(|| "unknown".into())));

    let total = rig.context.accumulator(0i64);
    spark.value("for_each", amounts.for_each(move |x| total.add(x)).map(|()| total.value()));

    let sizes = rig.context.accumulator(Vec::<usize>::new());
    let done = amounts.for_each_partition(move |part| sizes.add(vec![part.count()]));
    spark.value("for_each_partition", done.map(|()| sorted(sizes.value())));

    let (uncached, twice) = counted(inputs);
    spark.value("an accumulator in two actions", count_twice(&uncached, &twice));

    let (amounts, retried) = counted(inputs);
    let done = amounts.for_each_partition(|part| {
        part.for_each(drop);
        let task = TaskContext::get().unwrap();
        let fails = (task.partition_id(), task.attempt_number()) == (1, 0);
        howdah::attempt(|| if fails { Err("the first attempt fails".into()) } else { Ok(()) })
    });
    spark.value("an accumulator in a retried task", done.map(|()| retried.value()));
}

pub(super) fn trees(spark: &mut Answers, inputs @ Inputs { amounts, rig, .. }: &Inputs) {
    let add = |a: i64, b: i64| a + b;
    for partitions in [1, 5, 9, 27] {
        for depth in [1, 2, 3] {
            let total = inputs.numbers(20, partitions).tree_aggregate(1000, add, add, depth);
            spark.value(&format!("tree_aggregate of {partitions} in {depth}"), total);
        }
    }
    spark.value("tree_aggregate of nothing", rig.context.empty_rdd().tree_aggregate(1000, add, add, 2));
    spark.value("tree_reduce", amounts.tree_reduce(add, 2));
    spark.value("tree_reduce thinly", inputs.numbers(3, 12).tree_reduce(add, 3));
    spark.value("tree_reduce of nothing", inputs.numbers(0, 7).tree_reduce(add, 2).map(|total| total.is_none()));
    spark.value("tree_reduce in no level", Ok(amounts.tree_reduce(add, 0).is_err()));
}

pub(super) fn local_checkpoints(spark: &mut Answers, inputs: &Inputs) {
    let (kept, computed) = counted(inputs);
    let placed = inputs.sales.partition_by(ByLength(3));
    kept.local_checkpoint().unwrap();
    placed.local_checkpoint().unwrap();
    spark.rdd("local_checkpoint", Exact, &kept);
    spark.value("computed with a local_checkpoint", Ok(computed.value()));
    spark.rdd("local_checkpoint of placed", Placement, &placed);
    spark.value("lineage after a local_checkpoint", kept.to_debug_string().map(|text| text.contains("text_file")));
}

pub(super) fn names(spark: &mut Answers, Inputs { amounts, .. }: &Inputs) {
    let named = amounts.map(|x| x).set_name("amounts");
    let shown = named.to_debug_string().map(|text| text.contains("amounts"));
    spark.value("name", shown.map(|shown| (named.name(), named.map(|x| x).name(), shown)));
}
