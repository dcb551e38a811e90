package howdah.hbase;

import java.io.IOException;
import java.io.OutputStream;
import java.net.InetSocketAddress;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.UUID;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.hbase.HBaseConfiguration;
import org.apache.hadoop.hbase.LocalHBaseCluster;
import org.apache.hadoop.hbase.master.HMaster;
import org.apache.hadoop.hbase.regionserver.HRegionServer;
import org.apache.hadoop.hbase.security.access.AccessController;
import org.apache.hadoop.hbase.security.token.TokenProvider;
import org.apache.hadoop.hbase.util.JVMClusterUtil.RegionServerThread;
import org.apache.hadoop.metrics2.lib.DefaultMetricsSystem;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.zookeeper.server.ServerCnxnFactory;
import org.apache.zookeeper.server.ZooKeeperServer;

/**
 * Runs ZooKeeper, a master and region servers in one process.
 *
 * <p>Usage: {@code MiniHBase FOLDER [KEYTAB]}
 *
 * <p>It writes a client's hbase-site.xml to FOLDER/conf and prints "ready". Its data is on the HDFS of
 * the class path's site files. Making the file FOLDER/kill-ADDRESS crashes that region server; the file
 * goes when another has taken its place.
 *
 * <p>With a keytab it has Kerberos, access control and one region server, and obeys {@link Commands}
 * until standard input closes.
 */
public final class MiniHBase {
  private final Path folder;
  private final Configuration server = HBaseConfiguration.create();
  private final Map<String, String> site = new TreeMap<>();
  private LocalHBaseCluster cluster;

  /** Can end as a crash does, with no flush and no word to the master. */
  public static final class KillableServer extends HRegionServer {
    public KillableServer(Configuration conf) throws IOException {
      super(conf);
    }

    @Override
    public void kill() {
      super.kill();
    }
  }

  private MiniHBase(Path folder) {
    this.folder = folder;
  }

  public static void main(String[] args) {
    int status = 0;
    try {
      new MiniHBase(Path.of(args[0]).toAbsolutePath()).run(args.length > 1 ? args[1] : null);
    } catch (Throwable failure) {
      failure.printStackTrace();
      status = 1;
    }
    // The data is disposable, and an orderly shutdown takes seconds.
    Runtime.getRuntime().halt(status);
  }

  private void run(String keytab) throws Exception {
    Files.createDirectories(folder.resolve("conf"));
    DefaultMetricsSystem.setMiniClusterMode(true);
    startZooKeeper();
    configure();
    List<String> hosts = List.of("127.0.0.2", "127.0.0.3", "127.0.0.4");
    if (keytab != null) {
      secure(keytab);
      hosts = List.of("localhost");
    }
    server.setInt("hbase.master.wait.on.regionservers.mintostart", hosts.size());
    site.forEach(server::set);
    cluster = new LocalHBaseCluster(server, 1, 0, HMaster.class, KillableServer.class);
    site.put("hbase.masters", cluster.getMaster(0).getServerName().getAddress().toString());
    for (String host : hosts) {
      addServer(host);
    }
    cluster.startup();
    writeSite();
    if (keytab != null) {
      Commands.serve(server);
      return;
    }
    System.out.println("ready");
    while (true) {
      for (String host : hosts) {
        replaceIfAsked(host);
      }
      Thread.sleep(100);
    }
  }

  private void startZooKeeper() throws Exception {
    System.setProperty("zookeeper.forceSync", "no");
    System.setProperty("zookeeper.preAllocSize", "1024");
    var data = Files.createDirectories(folder.resolve("zookeeper")).toFile();
    ServerCnxnFactory listener = ServerCnxnFactory.createFactory(new InetSocketAddress("127.0.0.1", 0), 0);
    // A tick this long allows sessions that outlast the pauses of a busy machine.
    listener.startup(new ZooKeeperServer(data, data, 6000));
    site.put("hbase.zookeeper.quorum", "127.0.0.1");
    site.put("hbase.zookeeper.property.clientPort", String.valueOf(listener.getLocalPort()));
  }

  private void configure() {
    // An earlier HBase may have left its files on the same HDFS.
    site.put("hbase.rootdir", server.get("fs.defaultFS") + "/hbase/" + UUID.randomUUID());
    server.set("hbase.tmp.dir", folder.resolve("tmp").toString());
    server.set("hbase.master.hostname", "127.0.0.1");
    for (String role : List.of("master", "regionserver")) {
      server.setInt("hbase." + role + ".port", 0);
      server.setInt("hbase." + role + ".info.port", -1);
    }
    server.setInt("hbase.master.wait.on.regionservers.interval", 300);
    server.setInt("hbase.master.start.timeout.localHBaseCluster", 300_000);
    // The default log writer reaches into private parts of the one Hadoop that it was built for.
    server.set("hbase.wal.provider", "filesystem");
    server.setInt("hbase.regionserver.handler.count", 8);
    server.setInt("hbase.regionserver.metahandler.count", 4);
    server.setInt("hbase.netty.worker.count", 2);
    server.setInt("hbase.procedure.remote.dispatcher.delay.msec", 10);
    server.setInt("hbase.lease.recovery.first.pause", 200);
    // Regions stay where they are until someone moves them.
    server.setInt("hbase.balancer.period", Integer.MAX_VALUE);
    server.setBoolean("hbase.shutdown.hook", false);
    // Three servers share one heap, and each would take these shares of all of it.
    server.setFloat("hbase.regionserver.global.memstore.size", 0.1f);
    server.setFloat("hfile.block.cache.size", 0.1f);
  }

  private void secure(String keytab) throws IOException {
    site.put("hbase.security.authentication", "kerberos");
    // Offering every level lets one cluster serve a client of each.
    site.put("hbase.rpc.protection", "authentication,integrity,privacy");
    for (String role : List.of("master", "regionserver")) {
      site.put("hbase." + role + ".kerberos.principal", "hbase/_HOST@EXAMPLE.COM");
      server.set("hbase." + role + ".keytab.file", keytab);
    }
    server.set("hbase.master.hostname", "localhost");
    server.setBoolean("hbase.security.authorization", true);
    server.setBoolean("hadoop.security.authorization", true);
    server.setStrings("hbase.coprocessor.master.classes", AccessController.class.getName());
    server.setStrings(
        "hbase.coprocessor.region.classes", AccessController.class.getName(), TokenProvider.class.getName());
    UserGroupInformation.setConfiguration(server);
    UserGroupInformation.loginUserFromKeytab("hbase/localhost@EXAMPLE.COM", keytab);
  }

  private RegionServerThread addServer(String host) throws IOException {
    Configuration conf = new Configuration(server);
    conf.set("hbase.unsafe.regionserver.hostname", host);
    return cluster.addRegionServer(conf, cluster.getRegionServers().size());
  }

  private void replaceIfAsked(String host) throws Exception {
    Path request = folder.resolve("kill-" + host);
    if (!Files.exists(request)) {
      return;
    }
    for (RegionServerThread thread : cluster.getLiveRegionServers()) {
      if (thread.getRegionServer().getServerName().getHostname().equals(host)) {
        ((KillableServer) thread.getRegionServer()).kill();
        thread.join();
      }
    }
    RegionServerThread successor = addServer(host);
    successor.start();
    successor.waitForServerOnline();
    Files.delete(request);
  }

  private void writeSite() throws IOException {
    Configuration file = new Configuration(false);
    site.forEach(file::set);
    try (OutputStream out = Files.newOutputStream(folder.resolve("conf/hbase-site.xml"))) {
      file.writeXml(out);
    }
  }
}
