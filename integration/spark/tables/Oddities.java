import java.io.File;
import java.util.Properties;
import org.apache.spark.sql.DataFrameReader;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;

/**
 * Adds tables that are hard to read to FOLDER/odd. Then it reads each table there, in the format of its suffix and with
 * the options in FOLDER/options/NAME, and writes its rows as plain Parquet to FOLDER/plain/NAME. Argument: FOLDER.
 */
public class Oddities {
    public static void main(String[] args) throws Exception {
        SparkSession spark = SparkSession.builder().config("spark.sql.session.timeZone", "UTC").getOrCreate();
        String odd = "file://" + args[0] + "/odd/";
        writeLegacyCalendars(spark, odd);
        spark.conf().set("spark.sql.parquet.writeLegacyFormat", "true");
        spark.sql("select 1L id, map('k', named_struct('a', 1)) m, array(named_struct('a', 1)) l, 1.5 price,"
                        + " timestamp'9999-12-31 23:59:59' at, 'stale' day")
                .write().parquet(odd + "evolved.parquet/day=1");
        spark.conf().set("spark.sql.parquet.writeLegacyFormat", "false");
        spark.conf().set("spark.sql.parquet.outputTimestampType", "TIMESTAMP_MICROS");
        spark.sql("select 2L id, map('k', named_struct('a', 2, 'b', 'x')) m, array(named_struct('b', 'y')) l,"
                        + " timestamp'2026-01-02 03:04:05.678901' at, timestamp_ntz'2026-01-02 03:04:05' clock")
                .write().parquet(odd + "evolved.parquet/day=2");
        spark.range(0, 1000, 1, 1).write().option("compression", "none").parquet(odd + "checked.parquet");

        Dataset<Row> values = spark.range(0, 8, 1, 1).selectExpr(
                "id",
                "array('the \"big\" one', 'a\\\\b', '\\\\\\\\host,x', '5\"', 'C:\\\\', '\",\"', '', null)[int(id)] text",
                "double(array('1.5', 'NaN', 'Infinity', '-Infinity', '1e10', '1e-7', '9', null)[int(id)]) number",
                "cast(id * 1e19 as decimal(20, 0)) large",
                "date_add(date'2026-01-01', int(id)) day",
                "timestamp_millis(id * 1001) at");
        values.write().option("header", true).csv(odd + "written.csv");
        values.write().json(odd + "written.json");

        for (String name : new File(args[0] + "/odd").list()) {
            DataFrameReader reader = spark.read().format(name.substring(name.indexOf('.') + 1));
            reader.option("header", true).option("inferSchema", true).option("mergeSchema", true);
            File file = new File(args[0] + "/options/" + name);
            Properties options = new Properties();
            if (file.exists()) {
                options.load(new java.io.FileReader(file));
            }
            if (options.remove("columns") instanceof String columns) {
                reader.schema(columns);
            }
            options.forEach((key, value) -> reader.option((String) key, (String) value));
            reader.load(odd + name).write().parquet("file://" + args[0] + "/plain/" + name);
        }
        // What Howdah wrote must be readable to its last row.
        Dataset<Row> digests = spark.read().parquet("file://" + args[0] + "/lz4");
        System.out.println(digests.selectExpr("sum(length(text))").first().get(0));
        Dataset<Row> intervals = spark.read().parquet("file://" + args[0] + "/intervals");
        System.out.println(intervals.selectExpr("string(months) || ' ' || string(waits)").first().get(0));
        intervals.write().parquet("file://" + args[0] + "/spark-intervals");
        Dataset<Row> numbers = spark.read().orc("file://" + args[0] + "/orc");
        numbers.write().parquet("file://" + args[0] + "/spark-orc-as-parquet");
        numbers.write().orc("file://" + args[0] + "/spark-orc");
        spark.stop();
    }

    private static void writeLegacyCalendars(SparkSession spark, String odd) {
        String[] modes = {"spark.sql.parquet.datetimeRebaseModeInWrite", "spark.sql.parquet.int96RebaseModeInWrite"};
        for (String mode : modes) {
            spark.conf().set(mode, "LEGACY");
        }
        String[][] writers = {
            {"UTC", "INT96"}, {"America/Los_Angeles", "TIMESTAMP_MICROS"}, {"Asia/Kolkata", "TIMESTAMP_MILLIS"},
            {"Europe/Paris", "INT96"}
        };
        for (int index = 0; index < writers.length; index++) {
            spark.conf().set("spark.sql.session.timeZone", writers[index][0]);
            spark.conf().set("spark.sql.parquet.outputTimestampType", writers[index][1]);
            spark.range(index, 2000, writers.length, 1)
                    .selectExpr("id", "date_add(date'0001-01-03', int(id * 367)) day")
                    .selectExpr("*", "array(named_struct('at', timestamp(day) + make_dt_interval(0, int(id % 24)))) l")
                    .write().mode("append").parquet(odd + "legacy.parquet");
        }
        spark.conf().set("spark.sql.session.timeZone", "UTC");
        for (String mode : modes) {
            spark.conf().set(mode, "CORRECTED");
        }
    }
}
