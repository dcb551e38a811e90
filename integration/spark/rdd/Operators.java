import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import org.apache.hadoop.io.LongWritable;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.io.compress.GzipCodec;
import org.apache.hadoop.mapred.SequenceFileOutputFormat;
import org.apache.spark.HashPartitioner;
import org.apache.spark.Partitioner;
import org.apache.spark.SparkConf;
import org.apache.spark.TaskContext;
import org.apache.spark.api.java.JavaDoubleRDD;
import org.apache.spark.api.java.JavaPairRDD;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.api.java.JavaRDDLike;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.api.java.Optional;
import org.apache.spark.broadcast.Broadcast;
import org.apache.spark.storage.StorageLevel;
import org.apache.spark.util.CollectionAccumulator;
import org.apache.spark.util.LongAccumulator;
import org.apache.spark.util.StatCounter;
import scala.Tuple2;

/**
 * Spark's side of tests/cluster/spark, which has a case for each one here. The argument is the folder of its files.
 *
 * <p>It prints one JSON object of all results by name. An RDD is shown as its partitions and whether it has a
 * partitioner.
 */
public final class Operators {
  private static final Map<String, Object> results = new TreeMap<>();

  private static JavaSparkContext spark;
  private static String base;
  private static JavaRDD<String> lines;
  private static JavaPairRDD<String, Long> sales;
  private static JavaPairRDD<String, String> shops;
  private static JavaRDD<Long> amounts;

  /** Both sides can route by it alike, as they cannot by a hash. */
  private static final class ByLength extends Partitioner {
    private final int partitions;

    ByLength(int partitions) {
      this.partitions = partitions;
    }

    @Override
    public int numPartitions() {
      return partitions;
    }

    @Override
    public int getPartition(Object key) {
      return ((String) key).length() % partitions;
    }

    @Override
    public boolean equals(Object other) {
      return other instanceof ByLength alike && alike.partitions == partitions;
    }

    @Override
    public int hashCode() {
      return partitions;
    }
  }

  public static void main(String[] args) throws IOException {
    base = args[0];
    start(new SparkConf());
    sources();
    narrow();
    wide();
    sorts();
    joins();
    partitions();
    actions();
    numerics();
    saves();
    reuse();
    sharedValues();
    trees();
    samples();
    estimates();
    ranges();
    pipes();
    localCheckpoints();
    names();
    spark.close();

    start(new SparkConf().set("spark.default.parallelism", "7"));
    chosenParallelism();
    spark.close();
    System.out.println(new ObjectMapper().writeValueAsString(results));
  }

  private static void start(SparkConf conf) {
    spark = new JavaSparkContext(conf);
    lines = spark.textFile(base + "/sales");
    sales = lines.mapToPair(line -> pair(line.split(",")[0], Long.valueOf(line.split(",")[1])));
    shops = spark.textFile(base + "/shops").mapToPair(line -> pair(line.split(",")[0], line.split(",")[1]));
    amounts = sales.values();
  }

  private static <A, B> Tuple2<A, B> pair(A a, B b) {
    return new Tuple2<>(a, b);
  }

  private static <T> List<T> list(Iterator<T> items) {
    List<T> list = new ArrayList<>();
    items.forEachRemaining(list::add);
    return list;
  }

  private static <T extends Comparable<T>> List<T> sorted(Iterable<T> items) {
    List<T> list = list(items.iterator());
    list.sort(null);
    return list;
  }

  /** The value in the shape that serde gives its counterpart. */
  private static Object plain(Object value) {
    if (value instanceof JavaRDDLike<?, ?> rdd) {
      return Map.of("partitions", plain(rdd.glom().collect()), "partitioned", rdd.partitioner().isPresent());
    } else if (value instanceof Tuple2<?, ?> pair) {
      return Arrays.asList(plain(pair._1()), plain(pair._2()));
    } else if (value instanceof Optional<?> optional) {
      return plain(optional.orNull());
    } else if (value instanceof Iterable<?> items) {
      return list(items.iterator()).stream().map(Operators::plain).toList();
    } else if (value instanceof Double number && !Double.isFinite(number)) {
      return null;
    }
    return value;
  }

  private static void show(String name, Object value) {
    if (results.put(name, plain(value)) != null) {
      throw new IllegalStateException("two cases are named " + name);
    }
  }

  private static boolean fails(Runnable action) {
    try {
      action.run();
      return false;
    } catch (Exception expected) {
      return true;
    }
  }

  private static JavaRDD<Long> numbers(long count, int partitions) {
    return spark.parallelize(java.util.stream.LongStream.range(0, count).boxed().toList(), partitions);
  }

  private static void sources() {
    show("text_file", lines);
    show("text_file in 23", spark.textFile(base + "/sales", 23));
    show("text_file of a list", spark.textFile(base + "/shops," + base + "/sal*"));
    show("whole_text_files", spark.wholeTextFiles(base + "/shops"));
    show("parallelize", numbers(11, 4));
    show("parallelize thinly", numbers(2, 5));
    show("range", spark.sc().range(5, 16, 1, 3).toJavaRDD());
    show("empty_rdd", spark.emptyRDD());
  }

  private static void narrow() {
    JavaPairRDD<String, Long> placed = sales.partitionBy(new ByLength(3));
    show("map", amounts.map(x -> 3 * x));
    show("flat_map", lines.flatMap(line -> List.of(line.split(",")).iterator()));
    show("filter", amounts.filter(x -> x % 3 == 0));
    show("map_partitions", amounts.mapPartitions(part -> List.of(list(part).size()).iterator()));
    show(
        "map_partitions_with_index",
        amounts.mapPartitionsWithIndex((index, part) -> List.of(pair(index, part.next())).iterator(), false));
    show("key_by", amounts.keyBy(x -> x % 4));
    show("keys", sales.keys());
    show("values", amounts);
    show("glom", amounts.glom());
    show("union", sales.keys().union(shops.keys()));
    show("zip", sales.keys().zip(amounts));
    show("zip of unequal partitions", fails(() -> numbers(4, 2).zip(numbers(4, 3)).count()));
    show("zip_partitions", lines.zipPartitions(amounts, (a, b) -> List.of(pair(a.next(), b.next())).iterator()));
    show("zip_with_index", amounts.zipWithIndex());
    show("zip_with_unique_id", amounts.zipWithUniqueId());
    show("cartesian", numbers(5, 2).cartesian(shops.keys()));
    show("sample of none", amounts.sample(false, 0, 1));
    show("sample of all", amounts.sample(false, 1, 1));
    show("sample", numbers(10_000, 3).sample(false, 0.3, 1).count());
    show("sample with replacement", numbers(10_000, 3).sample(true, 2, 1).count());

    show("placed map", placed.mapToPair(sale -> sale));
    show("placed filter", placed.filter(sale -> sale._2() > 0));
    show("placed map_values", placed.mapValues(x -> x + 1));
    show("placed flat_map_values", placed.flatMapValues(x -> List.of(x, -x).iterator()));
    show("placed map_partitions", placed.mapPartitionsToPair(part -> part));
    show("placed map_partitions_preserving", placed.mapPartitionsToPair(part -> part, true));
    show("placed sample", placed.sample(false, 1, 1));
    show("placed union", placed.union(placed.mapValues(x -> -x)));
    show("placed union with unplaced", placed.union(sales));
  }

  private static void wide() {
    show("partition_by", sales.partitionBy(new ByLength(3)));
    show("partition_by hash", sales.partitionBy(new HashPartitioner(4)));
    show("reduce_by_key", sales.reduceByKey(Long::sum));
    show("reduce_by_key in 3", sales.reduceByKey(Long::sum, 3));
    show("reduce_by_key by length", sales.reduceByKey(new ByLength(3), Math::max));
    show("fold_by_key", sales.foldByKey(0L, Math::min));
    show(
        "aggregate_by_key",
        sales.aggregateByKey(
            pair(0L, 0L), (t, x) -> pair(t._1() + x, t._2() + 1), (a, b) -> pair(a._1() + b._1(), a._2() + b._2())));
    show(
        "combine_by_key",
        sales.<Tuple2<Long, Long>>combineByKey(
            x -> pair(x, x),
            (t, x) -> pair(Math.min(t._1(), x), Math.max(t._2(), x)),
            (a, b) -> pair(Math.min(a._1(), b._1()), Math.max(a._2(), b._2()))));
    show("group_by_key", sales.groupByKey().mapValues(Operators::sorted));
    show("group_by_key by length", sales.groupByKey(new ByLength(2)).mapValues(Operators::sorted));
    show("group_by", amounts.groupBy(x -> x % 5).mapValues(Operators::sorted));
    show("map_groups", sales.groupByKey().mapValues(values -> sorted(values).size()));
    show("distinct", amounts.distinct());
    show("distinct in 2", sales.distinct(2));
    show("distinct of placed pairs", sales.partitionBy(new ByLength(3)).distinct());
  }

  private static void sorts() {
    show("sort_by_key", sales.sortByKey());
    show("sort_by_key keys", sales.sortByKey().keys());
    show("sort_by_key descending", sales.sortByKey(false, 3).keys());
    show("sort_by", amounts.sortBy(x -> x, true, 4));
    show("sort_by descending", lines.sortBy(line -> line, false, lines.getNumPartitions()));
    show("sort_by of few keys", numbers(40, 2).map(x -> x % 2).sortBy(x -> x, true, 8));
    show("sort_by of nothing", numbers(0, 3).sortBy(x -> x, true, 3));
    show("repartition_and_sort", sales.repartitionAndSortWithinPartitions(new ByLength(3)));
    show("repartition_and_sort keys", sales.repartitionAndSortWithinPartitions(new ByLength(3)).keys());
  }

  private static void joins() {
    show("cogroup", sales.cogroup(shops).mapValues(sides -> pair(sorted(sides._1()), sorted(sides._2()))));
    show("join", sales.join(shops));
    show("join by length", sales.join(shops, new ByLength(3)));
    show("left_outer_join", sales.leftOuterJoin(shops));
    show("right_outer_join", sales.rightOuterJoin(shops, 3));
    show("full_outer_join", sales.fullOuterJoin(shops));
    show("subtract", sales.keys().subtract(shops.keys()));
    show("subtract from fewer partitions", shops.keys().subtract(sales.keys()));
    show("subtract_by_key", sales.subtractByKey(shops));
    show("subtract_by_key of placed", sales.partitionBy(new ByLength(3)).subtractByKey(shops));
    show("intersection", shops.keys().intersection(sales.keys()));
  }

  private static void partitions() {
    for (int placed : new int[] {1, 2, 3, 40}) {
      for (int other : new int[] {2, 19, 20, 30}) {
        show(
            "default partitioner of " + placed + " and " + other,
            shops.partitionBy(new ByLength(placed)).join(sales.repartition(other)).getNumPartitions());
      }
    }
    show("default of two partitioners", sales.partitionBy(new ByLength(2)).join(shops.partitionBy(new ByLength(4))));
    show("default after a partitioner", sales.partitionBy(new ByLength(3)).reduceByKey(Long::sum));
    show("coalesce", numbers(50, 10).coalesce(4));
    show("coalesce to more", numbers(9, 3).coalesce(5));
    show("coalesce of blocks", lines.coalesce(2));
    show("coalesce of placed", sales.partitionBy(new ByLength(3)).coalesce(1));
    show("repartition", lines.repartition(7));
    show("repartition evenly", numbers(60, 3).repartition(4).glom().map(List::size));
    show("repartition to none", fails(() -> lines.repartition(0).count()));
  }

  private static void chosenParallelism() {
    show("reduce_by_key with a default", sales.reduceByKey(Long::sum));
    show("join with a default", sales.join(shops));
    show("placed join with a default", shops.partitionBy(new ByLength(3)).join(sales));
    show("distinct with a default", amounts.distinct());
    show("subtract with a default", sales.subtractByKey(shops));
    show("sort with a default", amounts.keyBy(x -> x).sortByKey().keys());
  }

  private static void actions() {
    show("collect", sales.collect());
    show("count", lines.count());
    show("reduce", amounts.reduce(Long::sum));
    // A zero that is not neutral shows how often it is used.
    show("fold", amounts.fold(1000L, Long::sum));
    show("aggregate", lines.aggregate(1, (total, line) -> total + line.length(), Integer::sum));
    for (int count : new int[] {0, 3, 200, 100_000}) {
      show("take " + count, lines.take(count));
    }
    show("first", amounts.filter(x -> x > 90).first());
    show("is_empty", List.of(lines.isEmpty(), numbers(0, 3).isEmpty()));
    show("top", amounts.top(9));
    show("take_ordered", lines.takeOrdered(9));
    show("max and min", List.of(amounts.max(Comparator.naturalOrder()), amounts.min(Comparator.naturalOrder())));
    show("count_by_key", new TreeMap<>(sales.countByKey()));
    show("count_by_value", new TreeMap<>(amounts.countByValue()));
    show("collect_as_map", new TreeMap<>(sales.collectAsMap()));
    show("lookup", sales.lookup("shop7"));
    show("lookup when placed", sorted(sales.partitionBy(new ByLength(3)).lookup("shop7")));
    show("lookup of no key", sales.lookup("nowhere"));
    show("to_local_iterator", list(lines.toLocalIterator()));
    try {
      show("async", lines.countAsync().get());
    } catch (Exception error) {
      throw new IllegalStateException(error);
    }
  }

  private static List<Object> describe(StatCounter s) {
    return List.of(
        s.count(), s.mean(), s.sum(), s.min(), s.max(), s.variance(), s.sampleVariance(), s.stdev(), s.sampleStdev());
  }

  private static void numerics() {
    JavaDoubleRDD prices = amounts.mapToDouble(x -> x / 8.0);
    JavaDoubleRDD none = prices.filter(x -> false);
    show("sum", List.of(prices.sum(), none.sum()));
    show("mean", List.of(prices.mean(), none.mean()));
    show("stats", describe(prices.stats()));
    show("stats of nothing", describe(none.stats()));
    show("stats of one", describe(numbers(1, 2).mapToDouble(x -> x).stats()));
    for (int buckets : new int[] {1, 7, 10}) {
      show("histogram of " + buckets, prices.histogram(buckets));
    }
    show("histogram of a constant", amounts.mapToDouble(x -> 2.5).histogram(4));
    show("histogram of nothing", fails(() -> none.histogram(4)));
    show("histogram_in", prices.histogram(new double[] {-1, 0, 0.5, 5, 10}));
  }

  private static JavaPairRDD<String, Long> sequenceFile(String path) {
    return spark
        .sequenceFile(path, Text.class, LongWritable.class)
        .mapToPair(sale -> pair(sale._1().toString(), sale._2().get()));
  }

  private static void saves() {
    JavaRDD<String> sparse = lines.union(spark.parallelize(List.of(), 1));
    sparse.saveAsTextFile(base + "/spark/text");
    sparse.saveAsTextFile(base + "/spark/gzip", GzipCodec.class);
    sales
        .mapToPair(sale -> pair(new Text(sale._1()), new LongWritable(sale._2())))
        .saveAsHadoopFile(base + "/spark/sequence", Text.class, LongWritable.class, SequenceFileOutputFormat.class);
    for (String writer : List.of("spark", "howdah")) {
      String folder = base + "/" + writer;
      show("text of " + writer, spark.textFile(folder + "/text"));
      show("gzip of " + writer, spark.textFile(folder + "/gzip"));
      show("sequence of " + writer, sequenceFile(folder + "/sequence"));
    }
    show("save over a folder", fails(() -> lines.saveAsTextFile(base + "/spark/text")));
  }

  private static JavaRDD<Long> counted(LongAccumulator computed) {
    return amounts.map(
        x -> {
          computed.add(1);
          return x;
        });
  }

  private static void reuse() {
    for (String level : List.of("MEMORY_ONLY", "MEMORY_AND_DISK", "DISK_ONLY", "MEMORY_ONLY_2")) {
      LongAccumulator computed = spark.sc().longAccumulator();
      JavaRDD<Long> kept = counted(computed).persist(StorageLevel.fromString(level));
      kept.count();
      show("persist " + level, kept);
      show("computed with " + level, computed.value());
      kept.unpersist(true).count();
      show("computed after unpersist of " + level, computed.value());
    }

    LongAccumulator mapped = spark.sc().longAccumulator();
    JavaRDD<Long> distinct = counted(mapped).distinct();
    show("a shuffle is reused", List.of(distinct.count(), distinct.count(), mapped.value()));

    spark.setCheckpointDir(base + "/spark/checkpoints");
    LongAccumulator computed = spark.sc().longAccumulator();
    JavaRDD<Long> stored = counted(computed);
    JavaPairRDD<String, Long> placed = sales.partitionBy(new ByLength(3));
    stored.checkpoint();
    placed.checkpoint();
    stored.count();
    placed.count();
    long before = computed.value();
    show("checkpoint", stored);
    show("computed after a checkpoint", computed.value() - before);
    show("checkpoint of placed", placed);
  }

  private static void sharedValues() {
    Broadcast<Map<String, String>> cities = spark.broadcast(new TreeMap<>(shops.collectAsMap()));
    show("broadcast", sales.map(sale -> cities.value().getOrDefault(sale._1(), "unknown")));

    LongAccumulator total = spark.sc().longAccumulator();
    amounts.foreach(x -> total.add(x));
    show("for_each", total.value());

    CollectionAccumulator<Integer> sizes = spark.sc().collectionAccumulator();
    amounts.foreachPartition(part -> sizes.add(list(part).size()));
    show("for_each_partition", sorted(sizes.value()));

    LongAccumulator twice = spark.sc().longAccumulator();
    JavaRDD<Long> uncached = counted(twice);
    show("an accumulator in two actions", List.of(uncached.count(), uncached.count(), twice.value()));

    LongAccumulator retried = spark.sc().longAccumulator();
    counted(retried)
        .foreachPartition(
            part -> {
              list(part);
              if (TaskContext.get().partitionId() == 1 && TaskContext.get().attemptNumber() == 0) {
                throw new UncheckedIOException(new IOException("the first attempt fails"));
              }
            });
    show("an accumulator in a retried task", retried.value());
  }

  private static void trees() {
    for (int partitions : new int[] {1, 5, 9, 27}) {
      for (int depth : new int[] {1, 2, 3}) {
        // A zero that is not neutral is used once for each partition of each level, and so shows the tree's shape.
        show(
            "tree_aggregate of " + partitions + " in " + depth,
            numbers(20, partitions).treeAggregate(1000L, Long::sum, Long::sum, depth));
      }
    }
    show("tree_aggregate of nothing", spark.<Long>emptyRDD().treeAggregate(1000L, Long::sum, Long::sum));
    show("tree_reduce", amounts.treeReduce(Long::sum));
    show("tree_reduce thinly", numbers(3, 12).treeReduce(Long::sum, 3));
    show("tree_reduce of nothing", fails(() -> numbers(0, 7).treeReduce(Long::sum)));
    show("tree_reduce in no level", fails(() -> amounts.treeReduce(Long::sum, 0)));
  }

  /** How many there are, how many of them differ, and whether they are in order. */
  private static List<Object> shape(List<Long> sample) {
    return List.of(sample.size(), sample.stream().distinct().count(), sample.equals(sorted(sample)));
  }

  private static List<Long> countsByKey(JavaPairRDD<Long, Long> pairs) {
    return List.copyOf(new TreeMap<>(pairs.countByKey()).values());
  }

  private static void samples() {
    for (int count : new int[] {0, 30, 100, 500}) {
      show("take_sample of " + count, shape(numbers(100, 3).takeSample(false, count, 1)));
    }
    show("take_sample with replacement", shape(numbers(10, 3).takeSample(true, 500, 1)));
    show("take_sample of nothing", numbers(0, 3).takeSample(true, 5, 1));
    show(
        "take_sample mean",
        numbers(10_000, 3).takeSample(false, 4000, 1).stream().mapToLong(x -> x).average().orElseThrow());

    JavaRDD<Long>[] parts = numbers(20_000, 3).randomSplit(new double[] {3, 0, 2}, 1);
    show("random_split sizes", List.of(parts[0].count(), parts[1].count(), parts[2].count()));
    JavaRDD<Long>[] halves = amounts.randomSplit(new double[] {1, 1}, 1);
    show("random_split together", halves[0].union(halves[1]));
    show("random_split into one", amounts.randomSplit(new double[] {0.1}, 1)[0]);
    JavaPairRDD<String, Long> placed = sales.partitionBy(new ByLength(3));
    show("placed random_split", placed.rdd().randomSplit(new double[] {1}, 1)[0].toJavaRDD());
    show("random_split by no weight", fails(() -> amounts.randomSplit(new double[] {0, 0}, 1)[0].count()));
    show("random_split by a negative weight", fails(() -> amounts.randomSplit(new double[] {2, -1}, 1)[0].count()));

    JavaPairRDD<Long, Long> keyed = numbers(30_000, 3).keyBy(x -> x % 3);
    show("sample_by_key", countsByKey(keyed.sampleByKey(false, Map.of(0L, 0.3, 1L, 0.0, 2L, 1.5), 1)));
    show("sample_by_key with replacement", countsByKey(keyed.sampleByKey(true, Map.of(0L, 0.5, 1L, 1.0, 2L, 2.0), 1)));
    show("sample_by_key with a key left out", fails(() -> keyed.sampleByKey(false, Map.of(0L, 0.3), 1).count()));
    Map<String, Double> allOrNone = new TreeMap<>();
    sales.keys().collect().forEach(shop -> allOrNone.put(shop, shop.startsWith("shop") ? 1.0 : 0.0));
    show("placed sample_by_key", placed.sampleByKey(false, allOrNone, 1));
  }

  private static void estimates() {
    JavaRDD<Long> repeated = numbers(60_000, 4).map(x -> x % 20_000);
    show("count_approx_distinct", repeated.countApproxDistinct(0.05));
    show("count_approx_distinct closely", repeated.countApproxDistinct(0.005));
    show("count_approx_distinct of few", sales.keys().countApproxDistinct(0.005));
    show("count_approx_distinct of nothing", numbers(0, 2).countApproxDistinct(0.05));
    show("count_approx_distinct exactly", fails(() -> repeated.countApproxDistinct(0)));
    show(
        "count_approx_distinct_by_key",
        new TreeMap<>(repeated.keyBy(x -> x < 5000).countApproxDistinctByKey(0.01).collectAsMap()).values());
    show("count_approx_distinct_by_key of few", sales.mapValues(x -> x % 2).countApproxDistinctByKey(0.01));
    show(
        "count_approx_distinct_by_key by length",
        sales.mapValues(x -> x % 2).countApproxDistinctByKey(0.01, new ByLength(3)));
  }

  private static void ranges() {
    show("filter_by_range", sales.filterByRange("café12", "shop16"));
    show("placed filter_by_range", sales.partitionBy(new ByLength(3)).filterByRange("café12", "shop16"));
    // So few keys are all in the sample, and both sides cut them alike.
    for (boolean ascending : new boolean[] {true, false}) {
      JavaPairRDD<Long, Long> sorted = numbers(40, 2).keyBy(x -> x).sortByKey(ascending, 4);
      for (long[] range : new long[][] {{12, 25}, {9, 10}, {-5, 99}, {50, 60}, {25, 12}}) {
        show("filter_by_range " + range[0] + " to " + range[1] + " " + ascending, sorted.filterByRange(range[0], range[1]));
      }
    }
  }

  private static List<String> shell(String script) {
    return List.of("sh", "-c", script);
  }

  private static void pipes() {
    show("pipe", lines.pipe("cut  -d , -f 2"));
    show("pipe of each partition", numbers(2, 4).pipe("wc -l"));
    show("pipe that stops reading", numbers(100_000, 2).pipe("head -n 2"));
    show("pipe with a variable", numbers(2, 2).pipe(shell("echo \"$SHOP\""), Map.of("SHOP", "a b")));
    show("pipe of line endings", numbers(1, 1).pipe(shell("printf 'a\\r\\nb\\rc\\n\\nd'")));
    List<String> file = shell("echo \"$mapreduce_map_input_file $map_input_file\"");
    show("pipe of a file", amounts.pipe(file));
    show("pipe after a shuffle", lines.repartition(2).pipe(file));
    show("placed pipe", sales.partitionBy(new ByLength(3)).keys().pipe("cat"));
    show("pipe that fails", fails(() -> numbers(1, 1).pipe(shell("cat; exit 3")).count()));
    show("pipe of no program", fails(() -> numbers(1, 1).pipe("no-such-program").count()));
  }

  private static void localCheckpoints() {
    LongAccumulator computed = spark.sc().longAccumulator();
    JavaRDD<Long> kept = counted(computed);
    JavaPairRDD<String, Long> placed = sales.partitionBy(new ByLength(3));
    kept.rdd().localCheckpoint().count();
    placed.rdd().localCheckpoint().count();
    show("local_checkpoint", kept);
    show("computed with a local_checkpoint", computed.value());
    show("local_checkpoint of placed", placed);
    show("lineage after a local_checkpoint", kept.toDebugString().contains("textFile"));
  }

  private static void names() {
    JavaRDD<Long> named = amounts.map(x -> x).setName("amounts");
    show("name", Arrays.asList(named.name(), named.map(x -> x).name(), named.toDebugString().contains("amounts")));
  }
}
