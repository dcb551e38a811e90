//! The cases whose result is an RDD.

use super::answers::Answers;
use super::answers::Promise::{Contents, Exact, Order, Placement};
use super::{ByLength, Inputs};
use crate::support::sorted;
use howdah::Pipe;

pub(super) fn sources(spark: &mut Answers, inputs: &Inputs) {
    let (context, base) = (&inputs.rig.context, &inputs.base);
    assert!(inputs.lines.num_partitions().unwrap() > 3, "the input should have several blocks");
    spark.rdd("text_file", Exact, &inputs.lines);
    spark.rdd("text_file in 23", Exact, &context.text_file_in(23, format!("{base}/sales")));
    spark.rdd("text_file of a list", Exact, &context.text_file(format!("{base}/shops,{base}/sal*")));
    spark.rdd("whole_text_files", Exact, &context.whole_text_files(format!("{base}/shops")));
    spark.rdd("parallelize", Exact, &inputs.numbers(11, 4));
    spark.rdd("parallelize thinly", Exact, &inputs.numbers(2, 5));
    spark.rdd("range", Exact, &context.range(5..16, 3));
    spark.rdd("empty_rdd", Exact, &context.empty_rdd::<i64>());
}

pub(super) fn narrow(spark: &mut Answers, inputs @ Inputs { lines, sales, shops, amounts, .. }: &Inputs) {
    let factor = amounts.context().share(3).unwrap();
    spark.rdd("map", Exact, &amounts.map(move |x| *factor * x));
    spark.rdd("flat_map", Exact, &lines.flat_map(|line| Vec::from_iter(line.split(',').map(str::to_owned))));
    spark.rdd("filter", Exact, &amounts.filter(|x| x % 3 == 0));
    spark.rdd("map_partitions", Exact, &amounts.map_partitions(|part| [part.count()]));
    let firsts = amounts.map_partitions_with_index(|index, mut part| [(index, part.next())]);
    spark.rdd("map_partitions_with_index", Exact, &firsts);
    spark.rdd("key_by", Exact, &amounts.key_by(|x| x % 4));
    spark.rdd("keys", Exact, &sales.keys());
    spark.rdd("values", Exact, amounts);
    spark.rdd("glom", Exact, &amounts.glom());
    spark.rdd("union", Exact, &sales.keys().union(&shops.keys()));
    spark.rdd("zip", Exact, &sales.keys().zip(amounts));
    spark.value("zip of unequal partitions", Ok(inputs.numbers(4, 2).zip(&inputs.numbers(4, 3)).count().is_err()));
    spark.rdd("zip_partitions", Exact, &lines.zip_partitions(amounts, |mut a, mut b| [(a.next(), b.next())]));
    spark.rdd("zip_with_index", Exact, &amounts.zip_with_index());
    spark.rdd("zip_with_unique_id", Exact, &amounts.zip_with_unique_id());
    spark.rdd("cartesian", Exact, &inputs.numbers(5, 2).cartesian(&shops.keys()));
    spark.rdd("sample of none", Exact, &amounts.sample(false, 0.0, 1));
    spark.rdd("sample of all", Exact, &amounts.sample(false, 1.0, 1));
    // The generators differ. Each margin is about four standard deviations of the difference.
    spark.near("sample", 0.09, inputs.numbers(10_000, 3).sample(false, 0.3, 1).count());
    spark.near("sample with replacement", 0.04, inputs.numbers(10_000, 3).sample(true, 2.0, 1).count());

    let placed = sales.partition_by(ByLength(3));
    spark.rdd("placed map", Placement, &placed.map(|sale| sale));
    spark.rdd("placed filter", Placement, &placed.filter(|sale| sale.1 > 0));
    spark.rdd("placed map_values", Placement, &placed.map_values(|x| x + 1));
    spark.rdd("placed flat_map_values", Placement, &placed.flat_map_values(|x| [x, -x]));
    spark.rdd("placed map_partitions", Placement, &placed.map_partitions(|part| part));
    spark.rdd("placed map_partitions_preserving", Placement, &placed.map_partitions_preserving(|part| part));
    spark.rdd("placed sample", Placement, &placed.sample(false, 1.0, 1));
    spark.rdd("placed union", Placement, &placed.union(&placed.map_values(|x| -x)));
    spark.rdd("placed union with unplaced", Placement, &placed.union(sales));
}

pub(super) fn wide(spark: &mut Answers, Inputs { sales, amounts, .. }: &Inputs) {
    spark.rdd("partition_by", Placement, &sales.partition_by(ByLength(3)));
    spark.rdd("partition_by hash", Contents, &sales.partition_by(4));
    spark.rdd("reduce_by_key", Contents, &sales.reduce_by_key(|a, b| a + b));
    spark.rdd("reduce_by_key in 3", Contents, &sales.reduce_by_key_in(3, |a, b| a + b));
    spark.rdd("reduce_by_key by length", Placement, &sales.reduce_by_key_in(ByLength(3), i64::max));
    spark.rdd("fold_by_key", Contents, &sales.fold_by_key(0, i64::min));
    let totals = sales.aggregate_by_key((0i64, 0i64), |t, x| (t.0 + x, t.1 + 1), |a, b| (a.0 + b.0, a.1 + b.1));
    spark.rdd("aggregate_by_key", Contents, &totals);
    let spans = sales.combine_by_key(|x| (x, x), |t, x| (t.0.min(x), t.1.max(x)), |a, b| (a.0.min(b.0), a.1.max(b.1)));
    spark.rdd("combine_by_key", Contents, &spans);
    spark.rdd("group_by_key", Contents, &sales.group_by_key().map_values(sorted));
    spark.rdd("group_by_key by length", Placement, &sales.group_by_key_in(ByLength(2)).map_values(sorted));
    spark.rdd("group_by", Contents, &amounts.group_by(|x| x % 5).map_values(sorted));
    spark.rdd("map_groups", Contents, &sales.map_groups(|_, values| values.count()));
    spark.rdd("distinct", Contents, &amounts.distinct());
    spark.rdd("distinct in 2", Contents, &sales.distinct_in(2));
    spark.rdd("distinct of placed pairs", Placement, &sales.partition_by(ByLength(3)).distinct());
}

/// Spark leaves the order of equal keys open, so pairs are compared for their contents and keys for their order.
pub(super) fn sorts(spark: &mut Answers, inputs @ Inputs { lines, sales, amounts, .. }: &Inputs) {
    spark.rdd("sort_by_key", Contents, &sales.sort_by_key(true));
    spark.rdd("sort_by_key keys", Order, &sales.sort_by_key(true).keys());
    spark.rdd("sort_by_key descending", Order, &sales.sort_by_key_in(3, false).keys());
    spark.rdd("sort_by", Order, &amounts.sort_by_in(4, |x| *x, true));
    spark.rdd("sort_by descending", Order, &lines.sort_by(String::clone, false));
    spark.rdd("sort_by of few keys", Exact, &inputs.numbers(40, 2).map(|x| x % 2).sort_by_in(8, |x| *x, true));
    spark.rdd("sort_by of nothing", Exact, &inputs.numbers(0, 3).sort_by(|x| *x, true));
    let within = sales.repartition_and_sort_within_partitions(ByLength(3));
    spark.rdd("repartition_and_sort", Placement, &within);
    spark.rdd("repartition_and_sort keys", Exact, &within.keys());
}

pub(super) fn joins(spark: &mut Answers, Inputs { sales, shops, .. }: &Inputs) {
    spark.rdd("cogroup", Contents, &sales.cogroup(shops).map_values(|(a, b)| (sorted(a), sorted(b))));
    spark.rdd("join", Contents, &sales.join(shops));
    spark.rdd("join by length", Placement, &sales.join_in(ByLength(3), shops));
    spark.rdd("left_outer_join", Contents, &sales.left_outer_join(shops));
    spark.rdd("right_outer_join", Contents, &sales.right_outer_join_in(3, shops));
    spark.rdd("full_outer_join", Contents, &sales.full_outer_join(shops));
    spark.rdd("subtract", Contents, &sales.keys().subtract(&shops.keys()));
    spark.rdd("subtract from fewer partitions", Contents, &shops.keys().subtract(&sales.keys()));
    spark.rdd("subtract_by_key", Contents, &sales.subtract_by_key(shops));
    spark.rdd("subtract_by_key of placed", Placement, &sales.partition_by(ByLength(3)).subtract_by_key(shops));
    spark.rdd("intersection", Contents, &shops.keys().intersection(&sales.keys()));
}

pub(super) fn partitions(spark: &mut Answers, inputs @ Inputs { lines, sales, shops, .. }: &Inputs) {
    for placed in [1, 2, 3, 40] {
        for other in [2, 19, 20, 30] {
            let joined = shops.partition_by(ByLength(placed)).join(&sales.repartition(other));
            spark.value(&format!("default partitioner of {placed} and {other}"), joined.num_partitions());
        }
    }
    let both = sales.partition_by(ByLength(2)).join(&shops.partition_by(ByLength(4)));
    spark.rdd("default of two partitioners", Placement, &both);
    let placed = sales.partition_by(ByLength(3));
    spark.rdd("default after a partitioner", Placement, &placed.reduce_by_key(|a, b| a + b));
    spark.rdd("coalesce", Exact, &inputs.numbers(50, 10).coalesce(4));
    spark.rdd("coalesce to more", Exact, &inputs.numbers(9, 3).coalesce(5));
    spark.rdd("coalesce of blocks", Contents, &lines.coalesce(2));
    spark.rdd("coalesce of placed", Contents, &placed.coalesce(1));
    spark.rdd("repartition", Contents, &lines.repartition(7));
    spark.rdd("repartition evenly", Exact, &inputs.numbers(60, 3).repartition(4).map_partitions(|part| [part.count()]));
    spark.value("repartition to none", Ok(lines.repartition(0).count().is_err()));
}

pub(super) fn chosen_parallelism(spark: &mut Answers, Inputs { sales, shops, amounts, .. }: &Inputs) {
    spark.rdd("reduce_by_key with a default", Contents, &sales.reduce_by_key(|a, b| a + b));
    spark.rdd("join with a default", Contents, &sales.join(shops));
    spark.rdd("placed join with a default", Placement, &shops.partition_by(ByLength(3)).join(sales));
    spark.rdd("distinct with a default", Contents, &amounts.distinct());
    spark.rdd("subtract with a default", Contents, &sales.subtract_by_key(shops));
    spark.rdd("sort with a default", Order, &amounts.key_by(|x| *x).sort_by_key(true).keys());
}

pub(super) fn ranges(spark: &mut Answers, inputs @ Inputs { sales, .. }: &Inputs) {
    spark.rdd("filter_by_range", Exact, &sales.filter_by_range("café12".into(), "shop16".into()));
    let placed = sales.partition_by(ByLength(3)).filter_by_range("café12".into(), "shop16".into());
    spark.rdd("placed filter_by_range", Placement, &placed);
    for ascending in [true, false] {
        let sorted = inputs.numbers(40, 2).key_by(|x| *x).sort_by_key_in(4, ascending);
        for (lower, upper) in [(12, 25), (9, 10), (-5, 99), (50, 60), (25, 12)] {
            let name = format!("filter_by_range {lower} to {upper} {ascending}");
            spark.rdd(&name, Exact, &sorted.filter_by_range(lower, upper));
        }
    }
}

pub(super) fn pipes(spark: &mut Answers, inputs @ Inputs { lines, sales, amounts, .. }: &Inputs) {
    let shell = |script: &str| Pipe::new(["sh", "-c", script]);
    spark.rdd("pipe", Exact, &lines.pipe("cut  -d , -f 2"));
    spark.rdd("pipe of each partition", Exact, &inputs.numbers(2, 4).pipe("wc -l"));
    spark.rdd("pipe that stops reading", Exact, &inputs.numbers(100_000, 2).pipe("head -n 2"));
    spark.rdd("pipe with a variable", Exact, &inputs.numbers(2, 2).pipe(shell(r#"echo "$SHOP""#).env("SHOP", "a b")));
    spark.rdd("pipe of line endings", Exact, &inputs.numbers(1, 1).pipe(shell(r"printf 'a\r\nb\rc\n\nd'")));
    let file = shell(r#"echo "$mapreduce_map_input_file $map_input_file""#);
    spark.rdd("pipe of a file", Exact, &amounts.pipe(file.clone()));
    spark.rdd("pipe after a shuffle", Exact, &lines.repartition(2).pipe(file));
    spark.rdd("placed pipe", Placement, &sales.partition_by(ByLength(3)).keys().pipe("cat"));
    spark.value("pipe that fails", Ok(inputs.numbers(1, 1).pipe(shell("cat; exit 3")).count().is_err()));
    spark.value("pipe of no program", Ok(inputs.numbers(1, 1).pipe("no-such-program").count().is_err()));
}
