package howdah.minidfs;

import java.io.OutputStream;
import java.lang.ProcessBuilder.Redirect;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.KeyStore;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.crypto.key.KeyProvider;
import org.apache.hadoop.crypto.key.KeyProviderFactory;
import org.apache.hadoop.crypto.key.kms.server.MiniKMS;

/** The key of every encryption zone, in a file or behind Hadoop's KMS. */
final class Keys {
  static final String ZONE_KEY = "key";
  private static final String PASSWORD = "unused";

  private Keys() {}

  /** Gives the NameNodes a key provider that only they can use. */
  static void create(Path folder, Configuration server) throws Exception {
    server.set(KeyProviderFactory.KEY_PROVIDER_PATH, "jceks://file" + folder.resolve("keys.jceks"));
    KeyProvider provider = KeyProviderFactory.getProviders(server).get(0);
    provider.createKey(ZONE_KEY, KeyProvider.options(server));
    provider.flush();
  }

  /** Puts a KMS before that provider. Clients learn of it from the NameNode. Bob may not use it. */
  static void serve(Path folder, String scheme, Configuration server, Map<String, String> coreSite)
      throws Exception {
    Map<String, String> site = new TreeMap<>(coreSite);
    site.put("hadoop.kms.key.provider.uri", server.get(KeyProviderFactory.KEY_PROVIDER_PATH));
    site.put("hadoop.kms.authentication.type", server.get("hadoop.security.authentication"));
    site.put("hadoop.kms.authentication.kerberos.keytab", folder.resolve("hdfs.keytab").toString());
    site.put("hadoop.kms.authentication.kerberos.principal", "HTTP/localhost");
    site.put("hadoop.kms.authentication.kerberos.name.rules", "DEFAULT");
    coreSite.forEach(
        (key, value) -> site.put(key.replace("hadoop.proxyuser.", "hadoop.kms.proxyuser."), value));
    Map<String, String> acls = new TreeMap<>(Map.of("hadoop.kms.blacklist.DECRYPT_EEK", "bob"));
    for (String operation : List.of("MANAGEMENT", "GENERATE_EEK", "DECRYPT_EEK", "READ")) {
      acls.put("default.key.acl." + operation, "*");
    }
    Path conf = Files.createDirectory(folder.resolve("kms"));
    SiteFile.write(conf.resolve("core-site.xml"), coreSite);
    SiteFile.write(conf.resolve("kms-site.xml"), site);
    SiteFile.write(conf.resolve("kms-acls.xml"), acls);
    MiniKMS.Builder builder = new MiniKMS.Builder().setKmsConfDir(conf.toFile());
    if (scheme.equals("https")) {
      builder.setSslConf(certify(folder, server).toFile(), PASSWORD);
    }
    MiniKMS kms = builder.build();
    kms.start();
    int port = kms.getKMSUrl().getPort();
    server.set(KeyProviderFactory.KEY_PROVIDER_PATH, "kms://" + scheme + "@localhost:" + port + "/kms");
  }

  /** Returns a store with the KMS's key. Clients get its certificate by way of ssl-client.xml. */
  private static Path certify(Path folder, Configuration server) throws Exception {
    Path own = folder.resolve("kms/own.jks");
    List<String> keytool = new ArrayList<>(List.of("keytool", "-keystore", own.toString()));
    String options =
        "-J-XX:TieredStopAtLevel=1 -genkeypair -alias kms -keyalg EC -dname CN=localhost"
            + " -ext san=dns:localhost -storetype jks -storepass %s -keypass %<s";
    keytool.addAll(List.of(String.format(options, PASSWORD).split(" ")));
    new ProcessBuilder(keytool).redirectError(Redirect.INHERIT).start().waitFor();

    KeyStore trusted = KeyStore.getInstance("jks");
    trusted.load(null, null);
    trusted.setCertificateEntry(
        "kms", KeyStore.getInstance(own.toFile(), PASSWORD.toCharArray()).getCertificate("kms"));
    Path file = folder.resolve("trusted.jks");
    try (OutputStream out = Files.newOutputStream(file)) {
      trusted.store(out, PASSWORD.toCharArray());
    }
    Map<String, String> site = Map.of("ssl.client.truststore.location", file.toString());
    SiteFile.write(folder.resolve("conf/ssl-client.xml"), site);
    site.forEach(server::set);
    return own;
  }
}
