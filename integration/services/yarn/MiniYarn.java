import howdah.minidfs.SiteFile;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.FileUtil;
import org.apache.hadoop.hdfs.DistributedFileSystem;
import org.apache.hadoop.hdfs.HdfsConfiguration;
import org.apache.hadoop.hdfs.protocol.DatanodeInfo;
import org.apache.hadoop.io.SecureIOUtils;
import org.apache.hadoop.net.StaticMapping;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.hadoop.yarn.conf.YarnConfiguration;
import org.apache.hadoop.yarn.server.MiniYARNCluster;

/**
 * Runs Hadoop's MiniYARNCluster, with a NodeManager on the address and in the rack of each DataNode of a MiniDFS.
 *
 * <p>Usage: {@code MiniYarn FOLDER MINIDFS_FOLDER [--daemon] [--ha] [KEY=VALUE...]}
 *
 * <p>It has Kerberos if the MiniDFS has. It adds yarn-site.xml to the MiniDFS's site files and prints "ready". It then
 * obeys {@link YarnCommands} from standard input, and deletes FOLDER when that closes.
 */
public final class MiniYarn {
  private static final String RM = "yarn.resourcemanager.";
  private static final String QUEUES = "yarn.scheduler.capacity.";

  private final Path folder;
  private final Path dfs;
  private final List<String> options;
  private final Map<String, String> site = new TreeMap<>();
  private final Configuration server;

  private MiniYarn(String[] args) throws IOException {
    folder = Path.of(args[0]).toAbsolutePath();
    dfs = Path.of(args[1]).toAbsolutePath();
    options = List.of(args).subList(2, args.length);
    Files.deleteIfExists(dfs.resolve("conf/yarn-site.xml"));
    System.setProperty("java.security.krb5.conf", dfs.resolve("krb5.conf").toString());
    HdfsConfiguration.init();
    server = new YarnConfiguration();
  }

  public static void main(String[] args) {
    int status = 0;
    try {
      new MiniYarn(args).run();
    } catch (Throwable failure) {
      failure.printStackTrace();
      status = 1;
    }
    ProcessHandle.current().descendants().forEach(ProcessHandle::destroyForcibly);
    Runtime.getRuntime().halt(status);
  }

  private void run() throws Exception {
    int managers = options.contains("--ha") ? 2 : 1;
    configureManagers(managers);
    configureQueues();
    configureNodes();
    if ("kerberos".equals(server.get("hadoop.security.authentication"))) {
      logIn();
    }
    options.stream().map(option -> option.split("=", 2)).filter(pair -> pair.length == 2)
        .forEach(pair -> site.put(pair[0], pair[1]));
    site.forEach(server::set);
    SiteFile.write(dfs.resolve("conf/yarn-site.xml"), site);

    DatanodeInfo[] dataNodes = ((DistributedFileSystem) FileSystem.get(server)).getDataNodeStats();
    MiniYARNCluster cluster = new MiniYARNCluster("nodes", managers, dataNodes.length, 1, 1);
    cluster.init(server);
    for (int i = 0; i < dataNodes.length; i++) {
      String host = dataNodes[i].getHostName();
      StaticMapping.addNodeToRack(host, dataNodes[i].getNetworkLocation());
      // The cluster has just set this to localhost. It is read when the node starts.
      cluster.getNodeManager(i).getConfig().set(YarnConfiguration.NM_ADDRESS, host + ":0");
      // In one JVM, a node's pages would take the place of the ResourceManager's.
      cluster.getNodeManager(i).disableWebServer();
    }
    cluster.start();
    if (!cluster.waitForNodeManagersToConnect(120_000)) {
      throw new IOException("the NodeManagers did not connect");
    }
    System.out.println("ready");
    if (options.contains("--daemon")) {
      Thread.currentThread().join();
    }
    new YarnCommands(cluster, dataNodes.length)
        .serve(new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8)));
    FileUtil.fullyDelete(folder.toFile());
  }

  private void configureManagers(int count) throws IOException {
    // Only with ports that are known beforehand do NodeManagers use RPC, and so follow a failover.
    server.setBoolean(YarnConfiguration.YARN_MINICLUSTER_FIXED_PORTS, true);
    server.setBoolean(YarnConfiguration.YARN_MINICLUSTER_USE_RPC, true);
    List<ServerSocket> taken = new ArrayList<>();
    for (String suffix : count == 1 ? List.of("") : List.of(".rm1", ".rm2")) {
      for (String service : List.of("", "scheduler.", "resource-tracker.", "admin.", "webapp.")) {
        ServerSocket socket = new ServerSocket(0, 1, InetAddress.getLoopbackAddress());
        taken.add(socket);
        site.put(RM + service + "address" + suffix, "localhost:" + socket.getLocalPort());
      }
    }
    for (ServerSocket socket : taken) {
      socket.close();
    }
    for (String service : List.of("client", "scheduler.client", "resource-tracker.client", "amlauncher")) {
      server.setInt(RM + service + ".thread-count", 4);
    }
    if (count > 1) {
      site.put(RM + "ha.enabled", "true");
      site.put(RM + "ha.rm-ids", "rm1,rm2");
      site.put(RM + "ha.automatic-failover.enabled", "false");
      site.put(RM + "cluster-id", "miniyarn");
      site.put(RM + "connect.retry-interval.ms", "200");
      server.setBoolean(RM + "recovery.enabled", true);
      server.set(RM + "fs.state-store.uri", folder.resolve("state").toUri().toString());
      server.setInt(RM + "work-preserving-recovery.scheduling-wait-ms", 1000);
    }
  }

  /** The queue `full` is too small for any container. A ResourceManager reads the file whenever it takes over. */
  private void configureQueues() throws IOException {
    Map<String, String> queues = new TreeMap<>();
    queues.put(QUEUES + "root.queues", "default,etl,full");
    queues.put(QUEUES + "maximum-am-resource-percent", "1");
    Map.of("default", "70", "etl", "29", "full", "1").forEach((queue, share) -> {
      queues.put(QUEUES + "root." + queue + ".capacity", share);
      queues.put(QUEUES + "root." + queue + ".user-limit-factor", "100");
    });
    queues.put(QUEUES + "root.full.maximum-capacity", "1");
    SiteFile.write(folder.resolve("capacity-scheduler.xml"), queues);
  }

  private void configureNodes() {
    server.setInt(YarnConfiguration.YARN_MINICLUSTER_NM_PMEM_MB, 8192);
    server.setBoolean(YarnConfiguration.YARN_MINICLUSTER_CONTROL_RESOURCE_MONITORING, true);
    // As on most sites, since a JVM fails this check.
    server.setBoolean(YarnConfiguration.NM_VMEM_CHECK_ENABLED, false);
    server.setBoolean(YarnConfiguration.NM_DISK_HEALTH_CHECK_ENABLE, false);
    server.setInt(YarnConfiguration.NM_CONTAINER_MGR_THREAD_COUNT, 4);
    server.setClass("net.topology.node.switch.mapping.impl", StaticMapping.class, Object.class);
    site.put(YarnConfiguration.LOG_AGGREGATION_ENABLED, "true");
    site.put(YarnConfiguration.NM_REMOTE_APP_LOG_DIR, "/yarn-logs");
  }

  /** Every server is the MiniDFS's own principal. */
  private void logIn() throws Exception {
    String principal = server.get("dfs.namenode.kerberos.principal");
    site.put(YarnConfiguration.RM_PRINCIPAL, principal);
    site.put(YarnConfiguration.NM_PRINCIPAL, principal);
    server.set(YarnConfiguration.RM_KEYTAB, dfs.resolve("hdfs.keytab").toString());
    // Without Hadoop's native library, a secured node refuses to load this class, and to read logs.
    UserGroupInformation.setConfiguration(new Configuration(false));
    Class.forName(SecureIOUtils.class.getName());
    site.put(YarnConfiguration.LOG_AGGREGATION_ENABLED, "false");
    UserGroupInformation.setConfiguration(server);
    UserGroupInformation.loginUserFromKeytab(principal, server.get(YarnConfiguration.RM_KEYTAB));
  }
}
