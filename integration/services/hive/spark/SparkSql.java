import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.execution.HiveResult;
import org.apache.spark.sql.execution.SparkPlan;
import scala.jdk.javaapi.CollectionConverters;

/**
 * Runs statements on the metastore and prints their rows as Spark's own spark-sql does, with tabs
 * between values. It stops at the first that fails. The argument "-" stands for standard input.
 */
public final class SparkSql {
  /** A semicolon, or something in which one does not count. */
  private static final Pattern TOKEN =
      Pattern.compile(
          ";|\\b[rR]'[^']*+'|'(?:[^'\\\\]++|\\\\.)*+'|\"(?:[^\"\\\\]++|\\\\.)*+\"|`[^`]*+`|--[^\\n]*+|/\\*.*?\\*/",
          Pattern.DOTALL);

  private static final Pattern BLANK = Pattern.compile("(?:\\s++|--[^\\n]*+|/\\*.*?\\*/)*+", Pattern.DOTALL);

  private SparkSql() {}

  public static void main(String[] args) throws Exception {
    String text = args[0].equals("-") ? new String(System.in.readAllBytes(), StandardCharsets.UTF_8) : args[0];
    SparkSession spark = SparkSession.builder().enableHiveSupport().getOrCreate();
    for (String statement : statements(text)) {
      try {
        SparkPlan plan = spark.sql(statement).queryExecution().executedPlan();
        CollectionConverters.asJava(HiveResult.hiveResultString(plan)).forEach(System.out::println);
      } catch (Throwable failure) {
        System.err.println("spark-sql: " + statement.strip());
        for (Throwable cause = failure; cause != null; cause = cause.getCause()) {
          System.err.println(cause);
        }
        System.exit(1);
      }
    }
    System.exit(0);
  }

  private static List<String> statements(String text) {
    List<String> statements = new ArrayList<>();
    int start = 0;
    for (Matcher token = TOKEN.matcher(text); token.find(); ) {
      if (token.group().equals(";")) {
        statements.add(text.substring(start, token.start()));
        start = token.end();
      }
    }
    statements.add(text.substring(start));
    statements.removeIf(statement -> BLANK.matcher(statement).matches());
    return statements;
  }
}
