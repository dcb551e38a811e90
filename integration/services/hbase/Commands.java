package howdah.hbase;

import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.List;
import java.util.concurrent.Callable;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.hbase.Cell;
import org.apache.hadoop.hbase.CellUtil;
import org.apache.hadoop.hbase.HBaseConfiguration;
import org.apache.hadoop.hbase.HRegionLocation;
import org.apache.hadoop.hbase.NamespaceDescriptor;
import org.apache.hadoop.hbase.ServerName;
import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.client.Admin;
import org.apache.hadoop.hbase.client.ColumnFamilyDescriptorBuilder;
import org.apache.hadoop.hbase.client.Connection;
import org.apache.hadoop.hbase.client.ConnectionFactory;
import org.apache.hadoop.hbase.client.Put;
import org.apache.hadoop.hbase.client.RegionInfo;
import org.apache.hadoop.hbase.client.Result;
import org.apache.hadoop.hbase.client.Scan;
import org.apache.hadoop.hbase.client.Table;
import org.apache.hadoop.hbase.client.TableDescriptorBuilder;
import org.apache.hadoop.hbase.security.access.Permission;
import org.apache.hadoop.hbase.security.access.UserPermission;
import org.apache.hadoop.hbase.util.Bytes;

/**
 * HBase's own client, for tests. It prints "ready", reads a command from each line of standard input, and
 * ends each answer with a line "ok" or "failed: REASON". Words are separated by tabs, and bytes are written
 * as the shell's {@code \xFF}.
 */
public final class Commands {
  private final Connection connection;
  private final Admin admin;

  private Commands(Connection connection) throws IOException {
    this.connection = connection;
    this.admin = connection.getAdmin();
  }

  public static void main(String[] args) throws IOException {
    serve(HBaseConfiguration.create());
    Runtime.getRuntime().halt(0);
  }

  static void serve(Configuration conf) throws IOException {
    conf.setInt("hbase.client.pause", 30);
    conf.setInt("hbase.client.retries.number", 40);
    Commands commands = new Commands(ConnectionFactory.createConnection(conf));
    BufferedReader lines = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    System.out.println("ready");
    for (String line; (line = lines.readLine()) != null; ) {
      String[] words = line.split("\t", -1);
      try {
        commands.obey(words[0], TableName.valueOf(words[1]), Arrays.copyOfRange(words, 2, words.length));
        System.out.println("ok");
      } catch (Exception failure) {
        System.out.println("failed: " + failure.toString().replace('\n', ' '));
      }
    }
  }

  private void obey(String verb, TableName name, String[] args) throws Exception {
    switch (verb) {
      case "create" -> create(name, args);
      case "put" -> put(name, args);
      case "scan" -> scan(name);
      case "regions" -> regions(name).forEach(region -> System.out.println(region.getHostname()));
      case "move" -> move(regionAt(name, args[0]));
      case "split" -> split(name, args[0]);
      case "merge" -> merge(name, args[0], args[1]);
      case "flush" -> admin.flush(name);
      case "disable" -> admin.disableTable(name);
      case "drop" -> admin.deleteTable(name);
      case "grant" -> {
        Permission rights = Permission.newBuilder(name).withActionCodes(Bytes.toBytes(args[1])).build();
        admin.grant(new UserPermission(args[0], rights), false);
      }
      default -> throw new IllegalArgumentException("unknown command " + verb);
    }
  }

  /** Takes the keys at which regions meet, and attributes as KEY=VALUE. The families are a and b. */
  private void create(TableName name, String[] args) throws IOException {
    if (!List.of(admin.listNamespaces()).contains(name.getNamespaceAsString())) {
      admin.createNamespace(NamespaceDescriptor.create(name.getNamespaceAsString()).build());
    }
    TableDescriptorBuilder table = TableDescriptorBuilder.newBuilder(name);
    for (String family : List.of("a", "b")) {
      table.setColumnFamily(ColumnFamilyDescriptorBuilder.newBuilder(Bytes.toBytes(family)).setMaxVersions(5).build());
    }
    List<byte[]> keys = new ArrayList<>();
    for (String arg : args) {
      String[] pair = arg.split("=", 2);
      if (pair.length == 2) {
        table.setValue(pair[0], pair[1]);
      } else {
        keys.add(Bytes.toBytesBinary(arg));
      }
    }
    admin.createTableAsync(table.build(), keys.isEmpty() ? null : keys.toArray(new byte[0][]));
    until(() -> admin.tableExists(name) && admin.isTableAvailable(name));
  }

  /** Takes five words for each cell: row, family, qualifier, timestamp and value. */
  private void put(TableName name, String[] args) throws IOException {
    List<Put> puts = new ArrayList<>();
    for (int at = 0; at < args.length; at += 5) {
      puts.add(
          new Put(Bytes.toBytesBinary(args[at]))
              .addColumn(
                  Bytes.toBytesBinary(args[at + 1]),
                  Bytes.toBytesBinary(args[at + 2]),
                  Long.parseLong(args[at + 3]),
                  Bytes.toBytesBinary(args[at + 4])));
    }
    try (Table table = connection.getTable(name)) {
      table.put(puts);
    }
  }

  /** Prints every version of every cell, in the words that put takes. */
  private void scan(TableName name) throws IOException {
    StringBuilder text = new StringBuilder();
    try (Table table = connection.getTable(name)) {
      for (Result row : table.getScanner(new Scan().readAllVersions())) {
        for (Cell cell : row.rawCells()) {
          text.append(
              String.join(
                  "\t",
                  Bytes.toStringBinary(CellUtil.cloneRow(cell)),
                  Bytes.toStringBinary(CellUtil.cloneFamily(cell)),
                  Bytes.toStringBinary(CellUtil.cloneQualifier(cell)),
                  String.valueOf(cell.getTimestamp()),
                  Bytes.toStringBinary(CellUtil.cloneValue(cell)) + "\n"));
        }
      }
    }
    System.out.print(text);
  }

  private List<HRegionLocation> regions(TableName name) throws IOException {
    List<HRegionLocation> regions = new ArrayList<>(connection.getRegionLocator(name).getAllRegionLocations());
    regions.sort(Comparator.comparing(HRegionLocation::getRegion, RegionInfo.COMPARATOR));
    return regions;
  }

  private HRegionLocation regionAt(TableName name, String row) throws IOException {
    return connection.getRegionLocator(name).getRegionLocation(Bytes.toBytesBinary(row), true);
  }

  private void move(HRegionLocation region) throws IOException {
    ServerName other =
        admin.getRegionServers().stream().filter(server -> !server.equals(region.getServerName())).findAny().get();
    admin.move(region.getRegion().getEncodedNameAsBytes(), other);
  }

  private void split(TableName name, String row) {
    until(() -> admin.splitRegionAsync(encodedName(name, row), Bytes.toBytesBinary(row)).get() == null);
  }

  private void merge(TableName name, String first, String second) {
    until(
        () -> {
          byte[][] regions = {encodedName(name, first), encodedName(name, second)};
          return admin.mergeRegionsAsync(regions, false).get() == null;
        });
  }

  private byte[] encodedName(TableName name, String row) throws IOException {
    return regionAt(name, row).getRegion().getEncodedNameAsBytes();
  }

  /** A region refuses to split or merge while it is opening. */
  private static void until(Callable<Boolean> succeeds) {
    Exception last = null;
    for (long end = System.nanoTime() + 120_000_000_000L; System.nanoTime() < end; ) {
      try {
        Thread.sleep(100);
        if (succeeds.call()) {
          return;
        }
      } catch (Exception failure) {
        last = failure;
      }
    }
    throw new IllegalStateException("it never succeeded: " + last);
  }
}
