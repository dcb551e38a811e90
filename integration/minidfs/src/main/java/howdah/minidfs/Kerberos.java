package howdah.minidfs;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.permission.FsPermission;
import org.apache.hadoop.minikdc.MiniKdc;
import org.apache.hadoop.security.UserGroupInformation;

/** Secures a cluster with Hadoop's MiniKdc, leaving krb5.conf and a keytab for each user. */
final class Kerberos {
  private static final List<String> PEOPLE = List.of("alice", "bob");
  private static final List<String> SERVICES = List.of("hdfs", "yarn", "hive", "hbase");
  private static final List<String> HOSTS =
      List.of("localhost", "127.0.0.1", "127.0.0.2", "127.0.0.3", "127.0.0.4");

  private Kerberos() {}

  static void start(
      Path folder, Configuration server, Map<String, String> coreSite, Map<String, String> hdfsSite)
      throws Exception {
    Properties settings = MiniKdc.createConf();
    settings.setProperty(MiniKdc.KDC_BIND_ADDRESS, "127.0.0.1");
    MiniKdc kdc = new MiniKdc(settings, Files.createDirectories(folder.resolve("kdc")).toFile());
    kdc.start();
    String realm = kdc.getRealm();
    Path keytab = createPrincipals(kdc, folder);
    Files.write(
        folder.resolve("krb5.conf"),
        List.of(
            "[libdefaults]",
            "default_realm = " + realm,
            "udp_preference_limit = 1",
            "dns_lookup_kdc = false",
            "dns_canonicalize_hostname = false",
            "qualify_shortname = \"\"",
            "rdns = false",
            "[realms]",
            realm + " = {",
            "kdc = 127.0.0.1:" + kdc.getPort(),
            "}"));

    coreSite.put("hadoop.security.authentication", "kerberos");
    for (String user : List.of("alice", "yarn", "hive", "hbase")) {
      coreSite.put("hadoop.proxyuser." + user + ".hosts", "*");
      coreSite.put("hadoop.proxyuser." + user + ".users", "*");
    }
    // Offering every level lets one cluster serve a client of each.
    coreSite.putIfAbsent("hadoop.rpc.protection", "authentication,integrity,privacy");
    hdfsSite.putIfAbsent("dfs.data.transfer.protection", "privacy");
    for (String role : List.of("namenode", "datanode")) {
      hdfsSite.put("dfs." + role + ".kerberos.principal", "hdfs/localhost@" + realm);
      server.set("dfs." + role + ".keytab.file", keytab.toString());
    }
    server.set("dfs.web.authentication.kerberos.principal", "HTTP/localhost@" + realm);
    server.set("dfs.encrypt.data.transfer.cipher.suites", "AES/CTR/NoPadding");
    server.setBoolean("dfs.block.access.token.enable", true);
    server.setBoolean("ignore.secure.ports.for.testing", true);
    coreSite.forEach(server::set);
    UserGroupInformation.setConfiguration(server);
  }

  /** A principal's keys can be exported once, so the services have copies of one keytab. */
  private static Path createPrincipals(MiniKdc kdc, Path folder) throws Exception {
    for (String person : PEOPLE) {
      kdc.createPrincipal(folder.resolve(person + ".keytab").toFile(), person);
    }
    List<String> principals = new ArrayList<>();
    for (String host : HOSTS) {
      SERVICES.forEach(service -> principals.add(service + "/" + host));
      principals.add("HTTP/" + host);
    }
    Path keytab = folder.resolve("kdc/services.keytab");
    kdc.createPrincipal(keytab.toFile(), principals.toArray(new String[0]));
    for (String service : SERVICES) {
      Files.copy(keytab, folder.resolve(service + ".keytab"));
    }
    return keytab;
  }

  /** The folders that a site's users and services count on. */
  static void makeFolders(FileSystem fs) throws IOException {
    makeFolder(fs, "/tmp", "hdfs", 01777);
    makeFolder(fs, "/hbase", "hbase", 0755);
    for (List<String> users : List.of(PEOPLE, SERVICES)) {
      for (String user : users) {
        makeFolder(fs, "/user/" + user, user, 0755);
      }
    }
  }

  private static void makeFolder(FileSystem fs, String name, String owner, int mode)
      throws IOException {
    org.apache.hadoop.fs.Path path = new org.apache.hadoop.fs.Path(name);
    FileSystem.mkdirs(fs, path, new FsPermission((short) mode));
    fs.setOwner(path, owner, null);
  }
}
