import java.io.IOException;
import java.util.stream.LongStream;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.hbase.HBaseConfiguration;
import org.apache.hadoop.hbase.KeyValue;
import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.client.Admin;
import org.apache.hadoop.hbase.client.ColumnFamilyDescriptorBuilder;
import org.apache.hadoop.hbase.client.ConnectionFactory;
import org.apache.hadoop.hbase.client.TableDescriptorBuilder;
import org.apache.hadoop.hbase.io.hfile.HFile;
import org.apache.hadoop.hbase.io.hfile.HFileContextBuilder;
import org.apache.hadoop.hbase.tool.BulkLoadHFiles;
import org.apache.hadoop.hbase.util.Bytes;

/**
 * Makes the tables that the benchmark scans, by writing HBase's own files and loading them in bulk.
 *
 * <p>Usage: {@code scripts/testbed hbase HBaseRows.java TABLE ROWS [TABLE ROWS...]}
 */
public final class HBaseRows {
  private static final int REGIONS = 12;
  private static final byte[] FAMILY = Bytes.toBytes("d");
  private static final byte[][] COLUMNS = {Bytes.toBytes("amount"), Bytes.toBytes("customer"), Bytes.toBytes("note")};

  public static void main(String[] args) throws Exception {
    Configuration conf = HBaseConfiguration.create();
    conf.setInt("dfs.replication", 1);
    Admin admin = ConnectionFactory.createConnection(conf).getAdmin();
    for (int at = 0; at < args.length; at += 2) {
      TableName name = TableName.valueOf(args[at]);
      long rows = Long.parseLong(args[at + 1]);
      byte[][] starts = LongStream.range(1, REGIONS).mapToObj(n -> key(rows * n / REGIONS)).toArray(byte[][]::new);
      var family = ColumnFamilyDescriptorBuilder.of(FAMILY);
      admin.createTable(TableDescriptorBuilder.newBuilder(name).setColumnFamily(family).build(), starts);
      Path folder = FileSystem.get(conf).makeQualified(new Path("/load-" + name));
      for (int region = 0; region < REGIONS; region++) {
        write(conf, new Path(folder, "d/" + region), rows * region / REGIONS, rows * (region + 1) / REGIONS);
      }
      BulkLoadHFiles.create(conf).bulkLoad(name, folder);
    }
    System.exit(0);
  }

  private static void write(Configuration conf, Path file, long first, long end) throws IOException {
    HFile.WriterFactory files = HFile.getWriterFactoryNoCache(conf).withPath(FileSystem.get(conf), file);
    try (HFile.Writer writer = files.withFileContext(new HFileContextBuilder().build()).create()) {
      for (long row = first; row < end; row++) {
        long mixed = row * 0x9e3779b97f4a7c15L >>> 1;
        String[] values = {Long.toString(mixed % 100_000), "customer-" + mixed % 1_000_003, Long.toHexString(mixed)};
        byte[] key = key(row);
        for (int column = 0; column < COLUMNS.length; column++) {
          writer.append(new KeyValue(key, FAMILY, COLUMNS[column], 1, Bytes.toBytes(values[column])));
        }
      }
    }
  }

  private static byte[] key(long row) {
    return Bytes.toBytes("order-" + (1_000_000_000 + row));
  }
}
