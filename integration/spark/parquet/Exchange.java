import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;

/**
 * Writes a partitioned table to BASE/spark, and checks that BASE/CODEC holds the same rows for each codec named. It also
 * writes a row in the legacy calendar to BASE/legacy.
 */
public class Exchange {
  public static void main(String[] args) {
    SparkSession spark = SparkSession.builder().config("spark.sql.session.timeZone", "UTC").getOrCreate();
    Dataset<Row> rows = spark.range(0, 6, 1, 1).selectExpr(
        "id",
        "if(id % 2 = 0, null, concat('é', id)) as note",
        "if(id = 0, timestamp'9999-12-31 23:59:59', timestamp_micros(1700000000000000 + id)) as at",
        "date_add(date'2026-01-01', cast(id as int)) as day",
        "cast(id * 1.25 - 2 as decimal(20, 2)) as price",
        "array(array(cast(id as int), null), array()) as grid",
        "map('k', id * 0.5d) as scores",
        "named_struct('_1', id > 2, '_2', x'00ff') as pair",
        "if(id < 3, 'a/b=c', null) as region",
        "cast(id % 2 as int) as shard");
    rows.write().partitionBy("region", "shard").parquet(args[0] + "/spark");
    for (int index = 1; index < args.length; index++) {
      Dataset<Row> read = spark.read().parquet(args[0] + "/" + args[index]);
      if (!read.schema().simpleString().equals(rows.schema().simpleString())) {
        throw new AssertionError(read.schema().simpleString() + " is not " + rows.schema().simpleString());
      }
      if (!text(read).equals(text(rows))) {
        throw new AssertionError(args[index] + " holds " + text(read) + ", not " + text(rows));
      }
    }
    spark.conf().set("spark.sql.parquet.datetimeRebaseModeInWrite", "LEGACY");
    spark.conf().set("spark.sql.parquet.int96RebaseModeInWrite", "LEGACY");
    spark.sql("select date'0001-01-01' day, timestamp'1500-06-15 01:02:03' at").write().parquet(args[0] + "/legacy");
    spark.stop();
  }

  private static String text(Dataset<Row> rows) {
    return rows.selectExpr("to_json(struct(*))").collectAsList().toString();
  }
}
