package howdah.minidfs;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.minikdc.MiniKdc;
import org.apache.hadoop.security.UserGroupInformation;

/** Secures a cluster with Hadoop's MiniKdc, leaving krb5.conf and alice.keytab for clients. */
final class Kerberos {
  private Kerberos() {}

  static void start(
      Path folder, Configuration server, Map<String, String> coreSite, Map<String, String> hdfsSite)
      throws Exception {
    Properties settings = MiniKdc.createConf();
    settings.setProperty(MiniKdc.KDC_BIND_ADDRESS, "127.0.0.1");
    MiniKdc kdc = new MiniKdc(settings, Files.createDirectories(folder.resolve("kdc")).toFile());
    kdc.start();
    String realm = kdc.getRealm();
    Path keytab = folder.resolve("hdfs.keytab");
    kdc.createPrincipal(keytab.toFile(), "hdfs/localhost", "HTTP/localhost");
    kdc.createPrincipal(folder.resolve("alice.keytab").toFile(), "alice");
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
}
