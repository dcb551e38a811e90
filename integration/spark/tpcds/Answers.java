import static org.apache.spark.sql.functions.lit;
import static scala.jdk.javaapi.CollectionConverters.asJava;
import static scala.jdk.javaapi.CollectionConverters.asScala;

import com.fasterxml.jackson.databind.ObjectMapper;
import java.math.BigDecimal;
import java.math.MathContext;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.FileSystem;
import java.nio.file.FileSystems;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.catalyst.analysis.UnresolvedAlias;
import org.apache.spark.sql.catalyst.expressions.NamedExpression;
import org.apache.spark.sql.catalyst.expressions.SortOrder;
import org.apache.spark.sql.catalyst.plans.logical.GlobalLimit;
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan;
import org.apache.spark.sql.catalyst.plans.logical.Project;
import org.apache.spark.sql.catalyst.plans.logical.Sort;
import org.apache.spark.sql.catalyst.plans.logical.WithCTE;
import org.apache.spark.sql.classic.Dataset;
import org.apache.spark.sql.classic.SparkSession;
import scala.Option;

/**
 * Turns FOLDER/rows/TABLE, as dsdgen writes it, into Parquet in FOLDER/tables/TABLE, and writes each TPC-DS query with
 * its answer to FOLDER/answers/QUERY.json. Arguments: the jar of Spark SQL's tests, then FOLDER.
 */
public class Answers {
    /** How far past a LIMIT to look for rows that tie with the last. */
    private static final int MOST_TIES = 10_000;

    public static void main(String[] args) throws Exception {
        Path jar = Path.of(args[0]), folder = Path.of(args[1]);
        SparkSession spark = (SparkSession) org.apache.spark.sql.SparkSession.builder()
                .config("spark.sql.session.timeZone", "UTC")
                .config("spark.sql.shuffle.partitions", "2")
                .getOrCreate();
        for (Map.Entry<String, String> table : columnsOfTables(jar).entrySet()) {
            String name = table.getKey(), parquet = folder.resolve("tables").resolve(name).toString();
            // Parquet has no strings of a fixed length.
            Dataset<Row> rows = spark.read()
                    .schema(table.getValue().replaceAll("(VAR)?CHAR\\(\\d+\\)", "STRING"))
                    .option("delimiter", "|")
                    .option("mode", "FAILFAST")
                    .csv(folder.resolve("rows").resolve(name).toString());
            // Query 90 divides by the sales of pages of this length, of which a small scale has none.
            (name.equals("web_page") ? rows.withColumn("wp_char_count", lit(5100)) : rows).write().parquet(parquet);
            spark.read().parquet(parquet).createTempView(name);
        }
        Path answers = Files.createDirectories(folder.resolve("answers"));
        try (FileSystem files = FileSystems.newFileSystem(jar)) {
            for (Path query : Files.list(files.getPath("tpcds")).sorted().toList()) {
                Path answer = answers.resolve(query.getFileName().toString().replace(".sql", ".json"));
                new ObjectMapper().writeValue(answer.toFile(), answer(spark, Files.readString(query)));
            }
        }
        spark.stop();
    }

    @SuppressWarnings("unchecked")
    private static Map<String, String> columnsOfTables(Path jar) throws Exception {
        ClassLoader tests = new URLClassLoader(new URL[] {jar.toUri().toURL()}, Answers.class.getClassLoader());
        Class<?> schema = tests.loadClass("org.apache.spark.sql.execution.benchmark.TPCDSSchemaHelper$");
        Object columns = schema.getMethod("tableColumns").invoke(schema.getField("MODULE$").get(null));
        return asJava((scala.collection.Map<String, String>) columns);
    }

    /** The rows come in groups that ORDER BY does not tell apart. The last is whole, though LIMIT may cut it. */
    private static Map<String, Object> answer(SparkSession spark, String query) {
        Dataset<Row> result = spark.sql(query);
        LogicalPlan whole = result.queryExecution().analyzed();
        LogicalPlan plan = whole instanceof WithCTE with ? with.plan() : whole;
        int limit = Integer.MAX_VALUE, width = result.columns().length;
        if (plan instanceof GlobalLimit global) {
            limit = (Integer) global.limitExpr().eval(null);
            plan = global.child().children().head();
        }
        List<NamedExpression> columns = new ArrayList<>(asJava(whole.output()));
        if ((plan instanceof Project project ? project.child() : plan) instanceof Sort sort) {
            for (SortOrder key : asJava(sort.order())) {
                columns.add(new UnresolvedAlias(key.child(), Option.empty()));
            }
            plan = sort;
        }
        plan = new Project(asScala(columns).toList(), plan);
        plan = whole instanceof WithCTE with ? new WithCTE(plan, with.cteDefs()) : plan;
        Dataset<Row> keyed = Dataset.ofRows(spark, plan);
        List<Row> rows = (limit == Integer.MAX_VALUE ? keyed : keyed.limit(limit + MOST_TIES)).collectAsList();

        List<List<List<String>>> groups = new ArrayList<>();
        List<Object> lastKey = null;
        for (int index = 0; index < rows.size(); index++) {
            List<Object> values = asJava(rows.get(index).toSeq());
            List<Object> key = values.stream().skip(width).map(Answers::rounded).toList();
            if (!key.equals(lastKey)) {
                if (index >= limit) break;
                groups.add(new ArrayList<>());
            }
            if (index - MOST_TIES == limit - 1) throw new IllegalStateException("too many ties in " + query);
            groups.get(groups.size() - 1).add(values.stream().limit(width).map(Answers::text).toList());
            lastKey = key;
        }
        List<String> types = Arrays.stream(result.schema().fields()).map(field -> field.dataType().simpleString()).toList();
        return Map.of("query", query, "names", result.columns(), "types", types, "count", Math.min(limit, rows.size()),
                "groups", groups);
    }

    /** The last digits of a double depend on the order of a sum. */
    private static Object rounded(Object value) {
        boolean isRounded = value instanceof Double number && Double.isFinite(number);
        return isRounded ? new BigDecimal((Double) value, new MathContext(10)).doubleValue() : value;
    }

    private static String text(Object value) {
        return value == null ? "" : value instanceof BigDecimal decimal ? decimal.toPlainString() : value.toString();
    }
}
