import java.io.IOException;
import java.io.OutputStream;
import java.lang.reflect.Field;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.TreeMap;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.hive.metastore.HiveMetaStore;
import org.apache.hadoop.minikdc.MiniKdc;

/**
 * Runs Hive's metastore, of any version, on a loopback port and with its data in memory.
 *
 * <p>Usage: {@code Metastore FOLDER [--daemon] [--kerberos] [KEY=VALUE...]}
 *
 * <p>FOLDER/server must be on the class path. It writes a client's hive-site.xml to FOLDER/conf and
 * prints "ready". Unless it is a daemon, it ends when standard input closes. With Kerberos it leaves
 * krb5.conf and alice.keytab in FOLDER.
 */
public final class Metastore {
  private final Path folder;
  private final Map<String, String> client = new TreeMap<>();
  private final Map<String, String> server = new TreeMap<>();

  private Metastore(Path folder) {
    this.folder = folder;
  }

  public static void main(String[] args) {
    try {
      new Metastore(Path.of(args[0]).toAbsolutePath()).run(List.of(args).subList(1, args.length));
    } catch (Throwable failure) {
      failure.printStackTrace();
    }
    Runtime.getRuntime().halt(1);
  }

  private void run(List<String> args) throws Throwable {
    listenOnLoopbackOnly();
    int port;
    try (ServerSocket free = new ServerSocket(0)) {
      port = free.getLocalPort();
    }
    configure(port);
    if (args.contains("--kerberos")) {
      startKerberos();
    }
    for (String arg : args) {
      String[] pair = arg.split("=", 2);
      if (pair.length == 2) {
        client.put(pair[0], pair[1]);
      }
    }
    server.putAll(client);
    server.remove("hive.metastore.uris");
    writeSite("conf", client);
    writeSite("server", server);
    // Hadoop's login reads only the default resources.
    Configuration.addDefaultResource("hive-site.xml");
    new Thread(() -> announce(port, args.contains("--daemon"))).start();
    HiveMetaStore.main(new String[] {"-p", Integer.toString(port)});
  }

  /** Before Hive 4 the server can only bind to "any address", so that is made to mean loopback. */
  private static void listenOnLoopbackOnly() throws ReflectiveOperationException {
    Field implementation = InetAddress.class.getDeclaredField("impl");
    implementation.setAccessible(true);
    Field any = implementation.get(null).getClass().getDeclaredField("anyLocalAddress");
    any.setAccessible(true);
    any.set(implementation.get(null), InetAddress.getLoopbackAddress());
  }

  private void configure(int port) {
    client.put("hive.metastore.uris", "thrift://127.0.0.1:" + port);
    client.put("hive.metastore.warehouse.dir", folder.resolve("warehouse").toUri().toString());
    server.put("javax.jdo.option.ConnectionURL", "jdbc:derby:memory:metastore;create=true");
    server.put("datanucleus.schema.autoCreateAll", "true");
    server.put("hive.metastore.schema.verification", "false");
    server.put("hive.metastore.server.min.threads", "4");
    server.put("hive.async.log.enabled", "false");
    // The defaults of these two name classes of Hive's query engine.
    server.put("metastore.task.threads.always", "org.apache.hadoop.hive.metastore.events.EventCleanerTask");
    server.put("metastore.expression.proxy", "org.apache.hadoop.hive.metastore.DefaultPartitionExpressionProxy");
    System.setProperty("derby.stream.error.file", folder.resolve("derby.log").toString());
  }

  private void startKerberos() throws Exception {
    Properties settings = MiniKdc.createConf();
    settings.setProperty(MiniKdc.KDC_BIND_ADDRESS, "127.0.0.1");
    MiniKdc kdc = new MiniKdc(settings, Files.createDirectories(folder.resolve("kdc")).toFile());
    kdc.start();
    Path keytab = folder.resolve("hive.keytab");
    kdc.createPrincipal(keytab.toFile(), "hive/localhost");
    kdc.createPrincipal(folder.resolve("alice.keytab").toFile(), "alice");
    Files.writeString(
        folder.resolve("krb5.conf"),
        String.format(
            "[libdefaults]%ndefault_realm = %1$s%nudp_preference_limit = 1%ndns_lookup_kdc = false%n"
                + "dns_canonicalize_hostname = false%nrdns = false%n[realms]%n%1$s = {%nkdc = 127.0.0.1:%2$d%n}%n",
            kdc.getRealm(), kdc.getPort()));
    client.put("hive.metastore.sasl.enabled", "true");
    client.put("hive.metastore.kerberos.principal", "hive/localhost@" + kdc.getRealm());
    server.put("hive.metastore.kerberos.keytab.file", keytab.toString());
    server.put("hadoop.security.authentication", "kerberos");
    // Offering every level lets one server serve a client of each.
    server.put("hadoop.rpc.protection", "authentication,integrity,privacy");
  }

  private void writeSite(String subfolder, Map<String, String> settings) throws IOException {
    Configuration site = new Configuration(false);
    settings.forEach(site::set);
    Path file = Files.createDirectories(folder.resolve(subfolder)).resolve("hive-site.xml");
    try (OutputStream out = Files.newOutputStream(file)) {
      site.writeXml(out);
    }
  }

  private static void announce(int port, boolean daemon) {
    try {
      while (!isListening(port)) {
        Thread.sleep(100);
      }
      System.out.println("ready");
      if (daemon) {
        return;
      }
      System.in.readAllBytes();
    } catch (IOException | InterruptedException failure) {
      failure.printStackTrace();
    }
    Runtime.getRuntime().halt(0);
  }

  private static boolean isListening(int port) {
    try (Socket probe = new Socket(InetAddress.getLoopbackAddress(), port)) {
      return probe.isConnected();
    } catch (IOException refused) {
      return false;
    }
  }
}
