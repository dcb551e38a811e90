import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.Stream;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;

/**
 * Times queries in a warm JVM. The arguments are RUNS QUERIES OUTPUT TABLES WARM_UP_TABLES: a folder of queries, one for
 * their rows, and two files of statements that declare the tables.
 */
public final class SparkQueries {
  public static void main(String[] args) throws Exception {
    List<Path> queries;
    try (Stream<Path> files = Files.list(Path.of(args[1]))) {
      queries = files.sorted().toList();
    }
    Path output = Files.createDirectories(Path.of(args[2]));
    try (SparkSession spark = SparkSession.builder().getOrCreate()) {
      declare(spark, args[4]);
      for (Path query : queries) {
        spark.sql(Files.readString(query)).collectAsList();
      }
      declare(spark, args[3]);
      for (int run = 0; run < Integer.parseInt(args[0]); run++) {
        double total = 0;
        for (Path query : queries) {
          // Spark drops the shuffles of earlier queries only once they are collected.
          System.gc();
          long start = System.nanoTime();
          List<Row> rows = spark.sql(Files.readString(query)).collectAsList();
          double seconds = (System.nanoTime() - start) / 1e9;
          total += seconds;
          System.out.println("part " + query.getFileName() + " " + seconds);
          Files.write(output.resolve(query.getFileName()), rows.stream().map(Row::json).toList());
        }
        System.out.println("seconds " + total);
      }
    }
  }

  private static void declare(SparkSession spark, String file) throws IOException {
    for (String statement : Files.readString(Path.of(file)).split(";")) {
      spark.sql(statement);
    }
  }
}
