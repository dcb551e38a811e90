import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.PrintWriter;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.Expression;
import org.apache.spark.sql.catalyst.optimizer.ComputeCurrentTime;
import org.apache.spark.sql.catalyst.optimizer.ReplaceExpressions;
import org.apache.spark.sql.catalyst.optimizer.RewriteWithExpression;
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan;
import org.apache.spark.sql.catalyst.plans.logical.OneRowRelation;
import org.apache.spark.sql.catalyst.plans.logical.Project;
import org.apache.spark.sql.catalyst.util.ArrayData;
import org.apache.spark.sql.catalyst.util.MapData;
import org.apache.spark.sql.classic.SparkSession;
import org.apache.spark.sql.execution.QueryExecution;
import org.apache.spark.sql.types.ArrayType;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.Decimal;
import org.apache.spark.sql.types.MapType;
import org.apache.spark.sql.types.StructType;

/**
 * Answers queries, for comparison with Howdah's answers.
 *
 * <p>Each line of the first file is a JSON array of a time zone and a query. Each line of the second
 * becomes a JSON object with the "types" and the "rows", or with an "error".
 */
public class Answers {
  public static void main(String[] args) throws Exception {
    SparkSession spark =
        SparkSession.builder()
            .config("spark.sql.shuffle.partitions", "1")
            .config("spark.sql.leafNodeDefaultParallelism", "1")
            .config("spark.sql.adaptive.enabled", "false")
            // Compiling a query costs more than running it on a few rows.
            .config("spark.sql.codegen.wholeStage", "false")
            .config("spark.sql.codegen.factoryMode", "NO_CODEGEN")
            .config("spark.sql.warehouse.dir", args[1] + ".warehouse")
            .getOrCreate();
    spark.sparkContext().setLogLevel("OFF");
    ObjectMapper json = new ObjectMapper();
    try (PrintWriter out = new PrintWriter(Files.newBufferedWriter(Path.of(args[1])))) {
      for (String line : Files.readAllLines(Path.of(args[0]))) {
        String[] question = json.readValue(line, String[].class);
        spark.conf().set("spark.sql.session.timeZone", question[0]);
        Object answer;
        try {
          answer = answer(spark.sql(question[1]).queryExecution());
        } catch (Exception | AssertionError | OutOfMemoryError error) {
          answer = Map.of("error", error.toString().lines().findFirst().orElse(""));
        }
        // Half a surrogate pair becomes a question mark, as it does in Spark's own strings.
        out.println(new String(json.writeValueAsString(answer).getBytes("UTF-8"), "UTF-8"));
      }
    }
    spark.stop();
  }

  private static Object answer(QueryExecution query) {
    StructType schema = query.analyzed().schema();
    List<Object> rows = new ArrayList<>();
    LogicalPlan plan = RewriteWithExpression.apply(ComputeCurrentTime.apply(ReplaceExpressions.apply(query.analyzed())));
    if (plan instanceof Project project && project.child() instanceof OneRowRelation && schema.size() == 1) {
      Expression expression = (Expression) project.projectList().head();
      rows.add(java.util.Collections.singletonList(plain(expression.eval(null), expression.dataType())));
    } else {
      for (InternalRow row : query.executedPlan().executeCollect()) {
        rows.add(plain(row, schema));
      }
    }
    List<String> types = java.util.Arrays.stream(schema.fields()).map(field -> field.dataType().catalogString()).toList();
    return Map.of("types", types, "rows", rows);
  }

  /** Dates, times and intervals are the numbers that Spark keeps; a decimal is its digits. */
  private static Object plain(Object value, DataType type) {
    if (value == null || value instanceof Boolean) {
      return value;
    }
    List<Object> parts = new ArrayList<>();
    if (type instanceof ArrayType array) {
      ArrayData data = (ArrayData) value;
      for (int i = 0; i < data.numElements(); i++) {
        parts.add(data.isNullAt(i) ? null : plain(data.get(i, array.elementType()), array.elementType()));
      }
    } else if (type instanceof MapType map) {
      parts.add(plain(((MapData) value).keyArray(), new ArrayType(map.keyType(), true)));
      parts.add(plain(((MapData) value).valueArray(), new ArrayType(map.valueType(), true)));
    } else if (type instanceof StructType struct) {
      InternalRow row = (InternalRow) value;
      for (int i = 0; i < struct.size(); i++) {
        DataType field = struct.fields()[i].dataType();
        parts.add(row.isNullAt(i) ? null : plain(row.get(i, field), field));
      }
    } else if (value instanceof Float || value instanceof Double) {
      return Map.of("float", Double.toString(((Number) value).doubleValue()));
    } else if (value instanceof Decimal decimal) {
      int scale = ((org.apache.spark.sql.types.DecimalType) type).scale();
      return decimal.toJavaBigDecimal().setScale(scale, java.math.RoundingMode.HALF_UP).unscaledValue().toString();
    } else {
      return value instanceof byte[] bytes ? HexFormat.of().formatHex(bytes) : value.toString();
    }
    return parts;
  }
}
