import java.util.List;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.hbase.Cell;
import org.apache.hadoop.hbase.HBaseConfiguration;
import org.apache.hadoop.hbase.client.Result;
import org.apache.hadoop.hbase.client.Scan;
import org.apache.hadoop.hbase.io.ImmutableBytesWritable;
import org.apache.hadoop.hbase.mapreduce.TableInputFormat;
import org.apache.hadoop.hbase.mapreduce.TableMapReduceUtil;
import org.apache.spark.SparkConf;
import org.apache.spark.api.java.JavaSparkContext;

/** Spark's scan of an HBase table. The arguments are those of {@link Timed}, whose inputs are tables. */
public final class HBaseScan {
  public static void main(String[] args) throws Exception {
    // A region whose size is not known has a split of length zero, which Spark would leave out.
    SparkConf conf = new SparkConf().set("spark.hadoopRDD.ignoreEmptySplits", "false");
    try (JavaSparkContext spark = new JavaSparkContext(conf)) {
      Timed.run((table, output) -> scan(spark, table), List.of(args));
    }
  }

  private static String scan(JavaSparkContext spark, String table) throws Exception {
    // What HBase's manual advises for a pass over a table. Answers are limited by their size alone.
    Scan scan = new Scan().setCacheBlocks(false).setCaching(Integer.MAX_VALUE).setReadType(Scan.ReadType.STREAM);
    Configuration conf = HBaseConfiguration.create();
    conf.set(TableInputFormat.INPUT_TABLE, table);
    conf.set(TableInputFormat.SCAN, TableMapReduceUtil.convertScanToString(scan));
    conf.setBoolean("hbase.regionsizecalculator.enable", false);
    long[] totals =
        spark
            .newAPIHadoopRDD(conf, TableInputFormat.class, ImmutableBytesWritable.class, Result.class)
            .aggregate(new long[3], (total, row) -> add(total, row._2()), HBaseScan::merge);
    return totals[0] + " " + totals[1] + " " + totals[2];
  }

  private static long[] add(long[] total, Result row) {
    total[0]++;
    for (Cell cell : row.rawCells()) {
      total[1] += cell.getValueLength();
      total[2] += cell.getValueArray()[cell.getValueOffset() + cell.getValueLength() - 1] & 0xff;
    }
    return total;
  }

  private static long[] merge(long[] a, long[] b) {
    return new long[] {a[0] + b[0], a[1] + b[1], a[2] + b[2]};
  }
}
