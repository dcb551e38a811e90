import static org.apache.spark.sql.functions.col;
import static org.apache.spark.sql.functions.concat_ws;
import static org.apache.spark.sql.functions.explode;
import static org.apache.spark.sql.functions.split;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.stream.Collectors;
import org.apache.spark.SparkConf;
import org.apache.spark.api.java.JavaPairRDD;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.sql.SparkSession;
import scala.Tuple2;

/** Spark's side of the benchmarks. The arguments are a job's name and then those of {@link Timed}. */
public final class SparkJobs {
  private static final int ITERATIONS = 10;
  private static final int PARTITIONS = 8;
  private static final int JOIN_PARTITIONS = 32;
  private static final int LINKS_PER_PAGE = 10;
  private static final int CLUSTERS = 10;
  private static final int DIMENSIONS = 10;

  private static JavaSparkContext spark;

  public static void main(String[] args) throws Exception {
    Timed.Job job =
        switch (args[0]) {
          case "wordcount" -> SparkJobs::wordCount;
          case "wordcount-sql" -> SparkJobs::wordCountInSql;
          case "sort" -> SparkJobs::sort;
          case "count" -> (input, output) -> Long.toString(spark.textFile(input).count());
          case "pagerank" -> (size, output) -> pageRank(Long.parseLong(size));
          case "kmeans" -> (size, output) -> kMeans(Long.parseLong(size));
          case "join" -> (size, output) -> join(Long.parseLong(size));
          case "wide-shuffle" -> (size, output) -> wideShuffle(Integer.parseInt(size));
          default -> throw new IllegalArgumentException("unknown job " + args[0]);
        };
    SparkConf conf = new SparkConf().registerKryoClasses(new Class<?>[] {double[].class, long[].class});
    // Executors on the testbed's YARN share this machine.
    conf.set("spark.executor.extraClassPath", SparkJobs.class.getProtectionDomain().getCodeSource().getLocation().getPath());
    try (JavaSparkContext context = new JavaSparkContext(conf)) {
      spark = context;
      Timed.run(job, List.of(args).subList(1, args.length));
    }
  }

  private static String wordCount(String input, String output) {
    spark
        .textFile(input)
        .flatMap(line -> Arrays.asList(line.split(" ")).iterator())
        .mapToPair(word -> new Tuple2<>(word, 1L))
        .reduceByKey(Long::sum)
        .map(pair -> pair._1() + "\t" + pair._2())
        .saveAsTextFile(output);
    return "";
  }

  private static String wordCountInSql(String input, String output) {
    SparkSession.builder()
        .getOrCreate()
        .read()
        .text(input)
        .select(explode(split(col("value"), " ")).as("word"))
        .groupBy("word")
        .count()
        .select(concat_ws("\t", col("word"), col("count")))
        .write()
        .text(output);
    return "";
  }

  private static String sort(String input, String output) {
    spark.textFile(input).mapToPair(line -> new Tuple2<>(line, false)).sortByKey().keys().saveAsTextFile(output);
    return "";
  }

  /** The same numbers as `random` in src/main.rs. */
  private static long random(long index) {
    long x = (index + 1) * 0x9e3779b97f4a7c15L;
    x = (x ^ (x >>> 30)) * 0xbf58476d1ce4e5b9L;
    x = (x ^ (x >>> 27)) * 0x94d049bb133111ebL;
    return (x ^ (x >>> 31)) >>> 1;
  }

  @SuppressWarnings("unchecked")
  private static JavaRDD<Long> range(long start, long end, int partitions) {
    return (JavaRDD<Long>) (JavaRDD<?>) spark.sc().range(start, end, 1, partitions).toJavaRDD();
  }

  private static String pageRank(long pages) {
    JavaPairRDD<Long, long[]> links =
        range(0, pages * LINKS_PER_PAGE, PARTITIONS)
            .mapToPair(link -> new Tuple2<>(link % pages, random(link) % pages))
            .groupByKey()
            .mapValues(SparkJobs::unbox)
            .cache();
    JavaPairRDD<Long, Double> ranks = links.mapValues(targets -> 1.0);
    for (int iteration = 0; iteration < ITERATIONS; iteration++) {
      ranks =
          links
              .join(ranks)
              .values()
              .flatMapToPair(page -> shares(page._1(), page._2()).iterator())
              .reduceByKey(Double::sum)
              .mapValues(sum -> 0.15 + 0.85 * sum);
    }
    double answer = ranks.mapToDouble(page -> page._1() % 1000 * page._2()).sum();
    links.unpersist(true);
    return Double.toString(answer);
  }

  private static long[] unbox(Iterable<Long> numbers) {
    List<Long> list = new ArrayList<>();
    numbers.forEach(list::add);
    return list.stream().mapToLong(Long::longValue).toArray();
  }

  private static List<Tuple2<Long, Double>> shares(long[] targets, double rank) {
    List<Tuple2<Long, Double>> shares = new ArrayList<>(targets.length);
    for (long target : targets) {
      shares.add(new Tuple2<>(target, rank / targets.length));
    }
    return shares;
  }

  private static double[] point(long index) {
    double[] point = new double[DIMENSIONS];
    for (int axis = 0; axis < DIMENSIONS; axis++) {
      point[axis] = random(index % CLUSTERS * DIMENSIONS + axis) % 1000 + random(index * DIMENSIONS + axis) % 1000;
    }
    return point;
  }

  private static int nearest(double[][] centres, double[] point) {
    int best = 0;
    double least = Double.POSITIVE_INFINITY;
    for (int index = 0; index < centres.length; index++) {
      double distance = 0;
      for (int axis = 0; axis < DIMENSIONS; axis++) {
        double difference = centres[index][axis] - point[axis];
        distance += difference * difference;
      }
      if (distance < least) {
        best = index;
        least = distance;
      }
    }
    return best;
  }

  private static double[] add(double[] a, double[] b) {
    double[] sum = new double[DIMENSIONS];
    for (int axis = 0; axis < DIMENSIONS; axis++) {
      sum[axis] = a[axis] + b[axis];
    }
    return sum;
  }

  private static String kMeans(long count) {
    JavaRDD<double[]> points = range(0, count, PARTITIONS).map(SparkJobs::point).cache();
    double[][] centres = new double[CLUSTERS][];
    Arrays.setAll(centres, SparkJobs::point);
    for (int iteration = 0; iteration < ITERATIONS; iteration++) {
      double[][] current = centres.clone();
      points
          .mapToPair(point -> new Tuple2<>(nearest(current, point), new Tuple2<>(point, 1L)))
          .reduceByKey((a, b) -> new Tuple2<>(add(a._1(), b._1()), a._2() + b._2()))
          .collectAsMap()
          .forEach((index, total) -> centres[index] = Arrays.stream(total._1()).map(x -> x / total._2()).toArray());
    }
    points.unpersist(true);
    return Arrays.stream(centres).map(c -> Double.toString(Arrays.stream(c).sum())).collect(Collectors.joining(" "));
  }

  private static String wideShuffle(int partitions) {
    return range(0, (long) partitions * partitions, partitions).repartition(partitions).fold(0L, Long::sum).toString();
  }

  private static JavaPairRDD<Long, Long> side(long first, long rows) {
    return range(first, first + rows, JOIN_PARTITIONS).mapToPair(row -> new Tuple2<>(random(row) % rows, row));
  }

  private static String join(long rows) {
    Tuple2<Long, Long> total =
        side(0, rows)
            .join(side(rows, rows))
            .map(match -> new Tuple2<>(1L, match._2()._1() ^ match._2()._2()))
            .fold(new Tuple2<>(0L, 0L), (a, b) -> new Tuple2<>(a._1() + b._1(), a._2() + b._2()));
    return total._1() + " " + total._2();
  }
}
