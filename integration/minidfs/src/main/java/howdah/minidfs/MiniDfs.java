package howdah.minidfs;

import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileUtil;
import org.apache.hadoop.hdfs.HdfsConfiguration;
import org.apache.hadoop.hdfs.MiniDFSCluster;
import org.apache.hadoop.hdfs.MiniDFSNNTopology;
import org.apache.hadoop.hdfs.server.namenode.EditLogFileOutputStream;
import org.apache.hadoop.hdfs.server.namenode.ha.ConfiguredFailoverProxyProvider;
import org.apache.hadoop.io.nativeio.NativeIO;
import org.apache.hadoop.net.StaticMapping;

/**
 * Runs Hadoop's MiniDFSCluster with DataNodes on 127.0.0.2, 127.0.0.3, ... in two racks.
 *
 * <p>Usage: {@code MiniDfs FOLDER [--daemon] [--ha] [--kerberos] [--keys] [--kms[=https]] [--datanodes=N]
 * [KEY=VALUE...]}
 *
 * <p>It makes FOLDER, writes a client's site files to FOLDER/conf and prints "ready". It then obeys
 * {@link Commands} from standard input, and deletes FOLDER when that closes. A daemon takes no
 * commands and runs until it is killed.
 */
public final class MiniDfs {
  private static final String NAMESERVICE = "minidfs";

  private final Path folder;
  private final Configuration server = new HdfsConfiguration();
  private final Map<String, String> coreSite = new TreeMap<>();
  private final Map<String, String> hdfsSite = new TreeMap<>();
  private boolean daemon;
  private boolean ha;
  private boolean kerberos;
  private boolean keys;
  private String kmsScheme;
  private int dataNodes = 3;

  private MiniDfs(String[] args) {
    folder = Path.of(args[0]).toAbsolutePath();
    if (folder.toFile().toURI().getRawPath().contains("%")) {
      throw new IllegalArgumentException(
          "a DataNode cannot use a path with a space or other escaped character, such as "
              + folder
              + "; set HOWDAH_TESTBED_DIR to another folder");
    }
    for (String arg : List.of(args).subList(1, args.length)) {
      String[] pair = arg.split("=", 2);
      if (arg.equals("--daemon")) {
        daemon = true;
      } else if (arg.equals("--ha")) {
        ha = true;
      } else if (arg.equals("--kerberos")) {
        kerberos = true;
      } else if (arg.equals("--keys")) {
        keys = true;
      } else if (pair[0].equals("--kms")) {
        kmsScheme = pair.length == 2 ? pair[1] : "http";
      } else if (pair.length == 2 && pair[0].equals("--datanodes")) {
        dataNodes = Integer.parseInt(pair[1]);
      } else if (pair.length == 2 && !arg.startsWith("-")) {
        (arg.startsWith("dfs.") ? hdfsSite : coreSite).put(pair[0], pair[1]);
      } else {
        throw new IllegalArgumentException("unknown argument " + arg);
      }
    }
  }

  public static void main(String[] args) {
    int status = 0;
    try {
      new MiniDfs(args).run();
    } catch (Throwable failure) {
      failure.printStackTrace();
      status = 1;
    }
    // The data is disposable, and an orderly shutdown takes seconds.
    Runtime.getRuntime().halt(status);
  }

  private void run() throws Exception {
    Files.createDirectories(Files.createDirectory(folder).resolve("conf"));
    configure();
    MiniDFSCluster cluster = start();
    if (kerberos) {
      Kerberos.makeFolders(cluster.getFileSystem(0));
    }
    SiteFile.write(folder.resolve("conf/core-site.xml"), coreSite);
    SiteFile.write(folder.resolve("conf/hdfs-site.xml"), hdfsSite);
    System.out.println("ready");
    if (daemon) {
      Thread.currentThread().join();
    }
    Configuration client = new HdfsConfiguration();
    coreSite.forEach(client::set);
    hdfsSite.forEach(client::set);
    server.getPropsWithPrefix("ssl.").forEach((key, value) -> client.set("ssl." + key, value));
    new Commands(cluster, client)
        .serve(new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8)));
    FileUtil.fullyDelete(folder.toFile());
  }

  private void configure() throws Exception {
    // The NameNode sees every DataNode connect from 127.0.0.1, so only names tell them apart.
    hdfsSite.put("dfs.client.use.datanode.hostname", "true");
    server.setBoolean("dfs.datanode.use.datanode.hostname", true);
    server.setBoolean("dfs.namenode.datanode.registration.ip-hostname-check", false);

    server.setInt("dfs.namenode.fs-limits.min-block-size", 512);
    server.setBoolean("dfs.namenode.redundancy.considerLoad", false);
    server.setInt("dfs.datanode.scan.period.hours", -1);
    EditLogFileOutputStream.setShouldSkipFsyncForTesting(true);

    // Centralized caching, without Hadoop's native library or the right to lock memory.
    NativeIO.POSIX.setCacheManipulator(new NativeIO.POSIX.NoMlockCacheManipulator());
    server.setLong("dfs.datanode.max.locked.memory", 64 << 20);

    if (kerberos) {
      Kerberos.start(folder, server, coreSite, hdfsSite);
    }
    coreSite.forEach(server::set);
    hdfsSite.forEach(server::set);
    if (keys || kmsScheme != null) {
      Keys.create(folder, server);
    }
    if (kmsScheme != null) {
      Keys.serve(folder, kmsScheme, server, coreSite);
    }
  }

  private MiniDFSCluster start() throws IOException {
    MiniDFSCluster.Builder builder =
        new MiniDFSCluster.Builder(server, folder.resolve("dfs").toFile())
            .numDataNodes(dataNodes)
            .storagesPerDatanode(1);
    if (ha) {
      builder.nnTopology(MiniDFSNNTopology.simpleHATopology());
    }
    MiniDFSCluster cluster = new ClusterOfHosts(builder);
    if (ha) {
      cluster.transitionToActive(0);
      describeNameservice(cluster);
    } else {
      coreSite.put("fs.defaultFS", "hdfs://127.0.0.1:" + cluster.getNameNodePort());
      hdfsSite.put("dfs.namenode.http-address", "127.0.0.1:" + httpPort(cluster, 0));
    }
    cluster.waitActive();
    cluster.triggerHeartbeats();
    return cluster;
  }

  /** Gives each DataNode an address. The builder's own host names all resolve to 127.0.0.1. */
  private static final class ClusterOfHosts extends MiniDFSCluster {
    ClusterOfHosts(Builder builder) throws IOException {
      super(builder);
    }

    @Override
    protected void setupDatanodeAddress(
        Configuration conf, boolean hostsFile, boolean keepAddresses, int httpPort, int ipcPort) {
      int index = getDataNodes().size();
      String host = "127.0.0." + (index + 2);
      conf.set("dfs.datanode.hostname", host);
      for (String key : List.of("address", "http.address", "ipc.address")) {
        conf.set("dfs.datanode." + key, host + ":0");
      }
      StaticMapping.addNodeToRack(host, "/rack" + (index % 2 + 1));
    }
  }

  private void describeNameservice(MiniDFSCluster cluster) {
    List<String> names = new ArrayList<>();
    for (int i = 0; i < cluster.getNumNameNodes(); i++) {
      String name = "nn" + (i + 1);
      String suffix = NAMESERVICE + "." + name;
      names.add(name);
      hdfsSite.put("dfs.namenode.rpc-address." + suffix, "127.0.0.1:" + cluster.getNameNodePort(i));
      hdfsSite.put("dfs.namenode.http-address." + suffix, "127.0.0.1:" + httpPort(cluster, i));
    }
    coreSite.put("fs.defaultFS", "hdfs://" + NAMESERVICE);
    hdfsSite.put("dfs.nameservices", NAMESERVICE);
    hdfsSite.put("dfs.ha.namenodes." + NAMESERVICE, String.join(",", names));
    hdfsSite.put(
        "dfs.client.failover.proxy.provider." + NAMESERVICE,
        ConfiguredFailoverProxyProvider.class.getName());
  }

  private static int httpPort(MiniDFSCluster cluster, int nameNode) {
    return cluster.getNameNode(nameNode).getHttpAddress().getPort();
  }
}
