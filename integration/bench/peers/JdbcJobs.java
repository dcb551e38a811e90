import java.util.List;
import java.util.Map;
import org.apache.spark.sql.SparkSession;

/** Spark's JDBC source, tuned. The arguments are a job's name and then those of {@link Timed}. */
public final class JdbcJobs {
  private static final int CORES = Integer.getInteger("bench.cores");
  private static final Map<String, String> OPTIONS =
      Map.of(
          "url", System.getenv("POSTGRES_URL"),
          "driver", "org.postgresql.Driver",
          "fetchsize", "10000",
          "batchsize", "10000",
          "reWriteBatchedInserts", "true",
          // Results then come in binary from the first query on.
          "prepareThreshold", "-1");

  public static void main(String[] args) throws Exception {
    try (SparkSession spark =
        SparkSession.builder().config("spark.sql.parquet.outputTimestampType", "TIMESTAMP_MICROS").getOrCreate()) {
      Timed.Job job =
          args[0].equals("export") ? (table, output) -> export(spark, table, output) : (input, output) -> load(spark, input);
      Timed.run(job, List.of(args).subList(1, args.length));
    }
  }

  /** The table's name ends in its greatest id. */
  private static String export(SparkSession spark, String table, String output) {
    spark
        .read()
        .format("jdbc")
        .options(OPTIONS)
        .option("dbtable", table)
        .option("partitionColumn", "id")
        .option("lowerBound", 1)
        .option("upperBound", table.substring(table.indexOf('_') + 1))
        .option("numPartitions", CORES)
        .load()
        .write()
        .parquet(output);
    return "";
  }

  /** The input is a folder and a table, with a space between them. Spark cuts the folder into a task for each core. */
  private static String load(SparkSession spark, String input) {
    int space = input.lastIndexOf(' ');
    spark
        .read()
        .parquet(input.substring(0, space))
        .write()
        .format("jdbc")
        .options(OPTIONS)
        .option("dbtable", input.substring(space + 1))
        .mode("append")
        .save();
    return "";
  }
}
