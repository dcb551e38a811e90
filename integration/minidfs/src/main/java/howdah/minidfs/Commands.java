package howdah.minidfs;

import java.io.BufferedReader;
import java.io.File;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.EnumSet;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.commons.lang3.reflect.FieldUtils;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.BlockLocation;
import org.apache.hadoop.fs.CreateFlag;
import org.apache.hadoop.fs.FSDataOutputStream;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.FsShell;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.fs.QuotaUsage;
import org.apache.hadoop.fs.permission.FsPermission;
import org.apache.hadoop.hdfs.DFSTestUtil;
import org.apache.hadoop.hdfs.DistributedFileSystem;
import org.apache.hadoop.hdfs.MiniDFSCluster;
import org.apache.hadoop.hdfs.protocol.CacheDirectiveInfo;
import org.apache.hadoop.hdfs.protocol.CachePoolInfo;
import org.apache.hadoop.hdfs.protocol.ErasureCodingPolicy;
import org.apache.hadoop.hdfs.server.datanode.DataNode;
import org.apache.hadoop.hdfs.server.protocol.NamenodeProtocols;
import org.apache.hadoop.hdfs.tools.DFSAdmin;
import org.apache.hadoop.io.EnumSetWritable;
import org.apache.hadoop.io.LongWritable;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.mapred.InputSplit;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.mapred.RecordReader;
import org.apache.hadoop.mapred.Reporter;
import org.apache.hadoop.mapred.TextInputFormat;
import org.apache.hadoop.metrics2.lib.MetricsRegistry;
import org.apache.hadoop.metrics2.lib.MutableCounterLong;
import org.apache.hadoop.security.Credentials;
import org.apache.hadoop.security.token.Token;
import org.apache.hadoop.util.ToolRunner;

/**
 * What a test can do to a running cluster. A command is a line of words separated by tabs. Its
 * answer is one line: "ok RESULT" or "error CAUSE". docs/testing.md lists the commands.
 */
final class Commands {
  private final MiniDFSCluster cluster;
  private final Configuration client;
  private final DistributedFileSystem fs;
  private final Map<String, FSDataOutputStream> held = new HashMap<>();
  private final List<MiniDFSCluster.DataNodeProperties> killed = new ArrayList<>();
  private int active;
  private boolean frozen;

  Commands(MiniDFSCluster cluster, Configuration client) throws IOException {
    this.cluster = cluster;
    this.client = client;
    // Each run of the shell may bring settings of its own, and Hadoop's client remembers dead nodes.
    client.setBoolean("fs.hdfs.impl.disable.cache", true);
    this.fs = (DistributedFileSystem) FileSystem.newInstance(client);
  }

  void serve(BufferedReader input) throws IOException {
    for (String line = input.readLine(); line != null; line = input.readLine()) {
      String[] words = line.split("\t");
      try {
        System.out.println("ok " + run(words[0], Arrays.copyOfRange(words, 1, words.length)));
      } catch (Exception failure) {
        failure.printStackTrace();
        System.out.println("error " + failure.toString().replace('\n', ' '));
      }
    }
  }

  private String run(String command, String[] args) throws Exception {
    switch (command) {
      case "fs":
        if (ToolRunner.run(new FsShell(new Configuration(client)), args) != 0) {
          throw new IOException("the shell failed; its message is on standard error");
        }
        return "";
      case "dfsadmin":
        if (ToolRunner.run(new DFSAdmin(new Configuration(client)), args) != 0) {
          throw new IOException("dfsadmin failed; its message is on standard error");
        }
        return "";
      case "zone":
        fs.mkdirs(new Path(args[0]));
        fs.createEncryptionZone(new Path(args[0]), Keys.ZONE_KEY);
        return "";
      case "write-tokens":
        Credentials tokens = new Credentials();
        fs.addDelegationTokens("hdfs", tokens);
        tokens.writeTokenStorageFile(
            new Path("file://" + args[0]), client, Credentials.SerializedFormat.valueOf(args[1]));
        return "";
      case "read-tokens":
        return tokenOwners(new File(args[0]));
      case "storage-policy":
        fs.setStoragePolicy(new Path(args[0]), args[1]);
        return "";
      case "attributes":
        return attributes(new Path(args[0]));
      case "blocks":
        return blocks(new Path(args[0]));
      case "counter":
        return Long.toString(counter(args[0]));
      case "populate":
        populate(new Path(args[0]), Integer.parseInt(args[1]));
        return "";
      case "erasure-code":
        fs.enableErasureCodingPolicy(args[1]);
        fs.mkdirs(new Path(args[0]));
        fs.setErasureCodingPolicy(new Path(args[0]), args[1]);
        return "";
      case "cache":
        cache(new Path(args[0]));
        return "";
      case "hold":
        hold(args[0], args[1]);
        return "";
      case "hadoop-lines":
        return lines(args[0]);
      case "release":
        held.remove(args[0]).close();
        return "";
      case "standby":
        cluster.transitionToStandby(active);
        return "";
      case "failover":
        cluster.transitionToStandby(active);
        activateOther();
        return "";
      case "kill-namenode":
        cluster.shutdownNameNode(active);
        activateOther();
        return "";
      case "freeze":
        cluster.getNamesystem(active).writeLock();
        frozen = true;
        return "";
      case "kill-datanode":
        killDataNode(args[0]);
        return "";
      case "restore":
        restore();
        return "";
      default:
        throw new IllegalArgumentException("unknown command " + command);
    }
  }

  /** Each token in a file as KIND=USER, in order. */
  private String tokenOwners(File file) throws IOException {
    List<String> owners = new ArrayList<>();
    for (Token<?> token : Credentials.readTokenStorageFile(file, client).getAllTokens()) {
      owners.add(token.getKind() + "=" + token.decodeIdentifier().getUser().getShortUserName());
    }
    owners.sort(null);
    return String.join(" ", owners);
  }

  /** All that is set on a file or folder, and nothing that depends on its contents. */
  private String attributes(Path path) throws IOException {
    FileStatus status = fs.getFileStatus(path);
    QuotaUsage quota = fs.getQuotaUsage(path);
    ErasureCodingPolicy coding = fs.getErasureCodingPolicy(path);
    return String.join(
        " ",
        status.getPermission().toString(),
        status.getOwner() + ":" + status.getGroup(),
        "acl=" + fs.getAclStatus(path).getEntries(),
        "quota=" + quota.getQuota() + "," + quota.getSpaceQuota(),
        "storage=" + fs.getStoragePolicy(path).getName(),
        "coding=" + (coding == null ? "none" : coding.getName()),
        "xattrs=" + fs.listXAttrs(path),
        "encrypted=" + status.isEncrypted(),
        "snapshottable=" + status.isSnapshotEnabled());
  }

  /** Each block as OFFSET,LENGTH,HOST,HOST... by Hadoop's own client, with hosts in order. */
  private String blocks(Path file) throws IOException {
    List<String> blocks = new ArrayList<>();
    for (BlockLocation block : fs.getFileBlockLocations(file, 0, Long.MAX_VALUE)) {
      String[] hosts = block.getHosts();
      Arrays.sort(hosts);
      blocks.add(block.getOffset() + "," + block.getLength() + "," + String.join(",", hosts));
    }
    return String.join(" ", blocks);
  }

  /** Reads the counter itself, since JMX serves values that are up to ten seconds old. */
  private long counter(String name) throws IllegalAccessException {
    Object metrics = FieldUtils.readField(cluster.getNameNodeRpc(active), "metrics", true);
    Object registry = FieldUtils.readField(metrics, "registry", true);
    return ((MutableCounterLong) ((MetricsRegistry) registry).get(name)).value();
  }

  /** Makes part-00000 and so on. Only every hundredth has a block, since blocks are slow to make. */
  private void populate(Path directory, int count) throws Exception {
    fs.mkdirs(directory);
    for (int i = 0; i < count; i++) {
      Path file = new Path(directory, String.format("part-%05d", i));
      if (i % 100 == 0) {
        DFSTestUtil.writeFile(fs, file, "record\n");
      } else {
        createEmpty(file.toString());
      }
    }
  }

  /** Calls the NameNode directly, which is many times quicker than a client is. */
  private void createEmpty(String file) throws IOException {
    NamenodeProtocols nameNode = cluster.getNameNodeRpc(active);
    EnumSetWritable<CreateFlag> flags = new EnumSetWritable<>(EnumSet.of(CreateFlag.CREATE));
    FsPermission mode = FsPermission.getFileDefault();
    long id =
        nameNode
            .create(file, mode, "populate", flags, false, (short) 1, 1 << 20, null, null, null)
            .getFileId();
    nameNode.complete(file, "populate", null, id);
  }

  private void cache(Path file) throws IOException {
    String pool = "pool" + System.nanoTime();
    fs.addCachePool(new CachePoolInfo(pool));
    fs.addCacheDirective(new CacheDirectiveInfo.Builder().setPath(file).setPool(pool).build());
  }

  /** Adds a line to a file and makes it visible to readers, but leaves the file open. */
  private void hold(String file, String line) throws IOException {
    if (!held.containsKey(file)) {
      Path path = new Path(file);
      held.put(file, fs.exists(path) ? fs.append(path) : fs.create(path));
    }
    held.get(file).write((line + "\n").getBytes(StandardCharsets.UTF_8));
    held.get(file).hflush();
  }

  /** The lines that Spark's textFile reads: those of Hadoop's splits, less the empty splits. */
  private String lines(String input) throws IOException {
    JobConf job = new JobConf(client);
    TextInputFormat.setInputPaths(job, input);
    TextInputFormat format = new TextInputFormat();
    format.configure(job);
    List<String> lines = new ArrayList<>();
    for (InputSplit split : format.getSplits(job, 1)) {
      try (RecordReader<LongWritable, Text> reader =
          format.getRecordReader(split, job, Reporter.NULL)) {
        Text line = reader.createValue();
        while (split.getLength() > 0 && reader.next(reader.createKey(), line)) {
          lines.add(line.toString());
        }
      }
    }
    return String.join(" ", lines);
  }

  /** The NameNode is not told, so it goes on offering the node, as it does after a crash. */
  private void killDataNode(String host) {
    List<DataNode> nodes = cluster.getDataNodes();
    for (int i = 0; i < nodes.size(); i++) {
      if (nodes.get(i).getDatanodeId().getHostName().equals(host)) {
        killed.add(cluster.stopDataNode(i));
        return;
      }
    }
    throw new IllegalArgumentException("no DataNode runs on " + host);
  }

  private void activateOther() throws IOException {
    active = 1 - active;
    cluster.transitionToActive(active);
  }

  /** Thaws or restarts whatever was stopped, and makes the first NameNode the active one. */
  private void restore() throws Exception {
    if (frozen) {
      cluster.getNamesystem(active).writeUnlock();
      frozen = false;
    }
    if (!killed.isEmpty()) {
      for (MiniDFSCluster.DataNodeProperties node : killed) {
        cluster.restartDataNode(node, true);
      }
      killed.clear();
      awaitDataNodes();
    }
    if (cluster.getNumNameNodes() > 1 && cluster.getNameNode(1 - active) == null) {
      cluster.restartNameNode(1 - active, false);
      awaitDataNodes();
    }
    if (active != 0) {
      cluster.transitionToStandby(active);
      activateOther();
    }
  }

  private void awaitDataNodes() throws Exception {
    cluster.waitActive();
    for (DataNode node : cluster.getDataNodes()) {
      cluster.waitDatanodeFullyStarted(node, 60_000);
    }
    cluster.triggerHeartbeats();
    cluster.triggerBlockReports();
    cluster.waitClusterUp();
  }
}
