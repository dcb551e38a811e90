//! Runs the same jobs on real Spark and on executor processes, over files in HDFS, and compares the results.
//!
//! Each case has a namesake in `spark/rdd/Operators.java`. One test holds them all, so that one JVM serves.

mod actions;
mod answers;
mod chance;
mod listing;
mod operators;

use crate::support::Rig;
use answers::Answers;
use howdah::hadoop::FilePath;
use howdah::{Context, Partitioner, Rdd};
use howdah_integration::unique;
use listing::the_manual_lists_every_public_method_of_spark;
use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};
use serde::{Deserialize, Serialize};

trials!(every_operator_gives_what_spark_gives, the_manual_lists_every_public_method_of_spark);

fn every_operator_gives_what_spark_gives() {
    let base = unique("hdfs://");
    write_inputs(&base);
    let inputs = Inputs::new(&base, ("howdah.checkpoint.dir", &format!("{base}/howdah/checkpoints")));
    actions::save(&inputs).unwrap();

    let mut spark = Answers::of_spark(&base);
    let families = [
        operators::sources,
        operators::narrow,
        operators::wide,
        operators::sorts,
        operators::joins,
        operators::partitions,
        actions::actions,
        actions::numerics,
        actions::saves,
        actions::reuse,
        actions::shared_values,
        actions::trees,
        chance::samples,
        chance::estimates,
        operators::ranges,
        operators::pipes,
        actions::local_checkpoints,
        actions::names,
    ];
    families.iter().for_each(|family| family(&mut spark, &inputs));
    operators::chosen_parallelism(&mut spark, &Inputs::new(&base, ("howdah.default.parallelism", "7")));
    spark.assert_all_agree();
}

/// Sales of several blocks. Some shops have no sale, some sales no shop, and some shops two cities.
fn write_inputs(base: &str) {
    let mut random = SmallRng::seed_from_u64(4);
    let shop = |index: usize| format!("{}{index}", ["café", "shop", "a-market-"][index % 3]);
    let sale = |_| format!("{},{}\n", shop(random.random_range(0..25)), random.random_range(-20..100));
    let sales: String = (0..400).map(sale).collect();
    let shops: String =
        (5..30).chain(10..13).enumerate().map(|(city, at)| format!("{},city{city}\n", shop(at))).collect();

    let context = Context::builder().set("dfs.blocksize", "1024").set("dfs.replication", "1").build().unwrap();
    for (name, text) in [("sales", sales), ("shops", shops)] {
        let path = FilePath::parse(&format!("{base}/{name}"), context.configuration()).unwrap();
        let write = async { context.file_systems().get(&path).await?.write_all(&path, text.into(), false).await };
        context.block_on(write).unwrap();
    }
}

struct Inputs {
    base: String,
    lines: Rdd<String>,
    sales: Rdd<(String, i64)>,
    shops: Rdd<(String, String)>,
    amounts: Rdd<i64>,
    rig: Rig,
}

impl Inputs {
    fn new(base: &str, setting: (&str, &str)) -> Self {
        let rig = Rig::new("local-cluster[2,1]", &[setting, ("howdah.locality.wait.node", "0")]);
        let fields = |line: String| line.split_once(',').map(|(key, rest)| (key.to_owned(), rest.to_owned())).unwrap();
        let lines = rig.context.text_file(format!("{base}/sales"));
        let sales = lines.map(fields).map_values(|amount| howdah::attempt(|| Ok(amount.parse::<i64>()?)));
        let shops = rig.context.text_file(format!("{base}/shops")).map(fields);
        Self { base: base.into(), amounts: sales.values(), lines, sales, shops, rig }
    }

    fn numbers(&self, count: i64, partitions: usize) -> Rdd<i64> {
        self.rig.context.parallelize(0..count, partitions)
    }
}

/// Both sides can route by it alike, as they cannot by a hash.
#[derive(Serialize, Deserialize)]
struct ByLength(usize);

impl Partitioner for ByLength {
    type Key = String;

    fn num_partitions(&self) -> usize {
        self.0
    }

    fn get_partition(&self, key: &String) -> usize {
        key.chars().count() % self.0
    }
}
