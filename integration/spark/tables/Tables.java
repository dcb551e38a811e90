import java.io.PrintStream;
import java.nio.charset.StandardCharsets;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;

/**
 * Reads the partitioned table in FOLDER/howdah-CODEC for each codec, prints its rows, and writes them to
 * FOLDER/spark-CODEC. Arguments: FOLDER, then the codecs.
 */
public class Tables {
    public static void main(String[] args) {
        System.setOut(new PrintStream(System.out, true, StandardCharsets.UTF_8));
        SparkSession spark = SparkSession.builder().config("spark.sql.session.timeZone", "UTC").getOrCreate();
        for (int index = 1; index < args.length; index++) {
            String codec = args[index];
            Dataset<Row> table = spark.read().parquet(args[0] + "/howdah-" + codec);
            Dataset<Row> text = table.selectExpr("concat_ws('|', id, name, price, day, moment, tags[1], city, year)");
            text.collectAsList().stream()
                    .map(row -> row.getString(0))
                    .sorted()
                    .forEach(row -> System.out.println(codec + "|" + row));
            // A timestamp with a zone is what Spark stores as INT96.
            table.withColumn("moment", table.col("moment").cast("timestamp"))
                    .write()
                    .partitionBy("city", "year")
                    .option("compression", codec)
                    .parquet(args[0] + "/spark-" + codec);
        }
        spark.stop();
    }
}
