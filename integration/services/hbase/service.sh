# HBase on the testbed's HDFS, with a region server on each DataNode's address. scripts/testbed sources this.
# shellcheck shell=bash disable=SC2154

hbase_project=$root/integration/services/hbase
hbase_jars=$cache/hbase/jars-$(digest "$hbase_project/pom.xml")
hbase_classes=$hbase_jars/classes-$(digest "$hbase_project"/*.java)
hbase_classpath="$jars/lib/*:$hbase_jars/lib/*:$hbase_classes:$launcher"

fetch_hbase() {
  if [[ ! -d $hbase_jars ]]; then
    say "fetching HBase from Maven Central"
    rm -rf "$hbase_jars.new"
    MAVEN_OPTS="-XX:TieredStopAtLevel=1 ${MAVEN_OPTS-}" \
      mvn --batch-mode --quiet -Dstyle.color=never --file "$hbase_project/pom.xml" dependency:copy-dependencies \
      -DincludeScope=runtime -DoutputDirectory="$hbase_jars.new/lib" >&2 || fail "Maven could not fetch HBase"
    mv "$hbase_jars.new" "$hbase_jars"
  fi
  if [[ ! -d $hbase_classes ]]; then
    rm -rf "$hbase_classes.new"
    javac -J-XX:TieredStopAtLevel=1 -proc:none -encoding UTF-8 -cp "$jars/lib/*:$hbase_jars/lib/*" \
      -d "$hbase_classes.new" "$hbase_project"/*.java >&2
    mv "$hbase_classes.new" "$hbase_classes"
  fi
}

# Sets the array `java` to the command that starts a JVM in which HBase can run.
choose_hbase_java() {
  locked "$cache" fetch_hadoop
  locked "$cache/hbase" fetch_hbase
  choose_java
  local package
  for package in java.{lang.reflect,io,nio,util,util.concurrent} jdk.internal.{misc,ref} sun.nio.ch; do
    java+=("--add-opens=java.base/$package=ALL-UNNAMED")
  done
  java+=(-Dorg.apache.hbase.thirdparty.io.netty.tryReflectionSetAccessible=true
    -Dlog4j.configuration="file:$launcher/log4j.properties")
}

start_hbase() {
  choose_hbase_java
  start hbase "${java[@]}" -cp "$hbase_classpath:$state/hdfs/conf" howdah.hbase.MiniHBase "$state/hbase"
  await hbase '^ready$'
  printf 'export HBASE_CONF_DIR=%q\n' "$state/hbase/conf"
}

# scripts/testbed hbase CLASS [ARGUMENT...]
command_hbase() {
  (($#)) || fail "name a Java class to run with HBase's jars"
  [[ -f $state/hbase.exports ]] || fail "HBase is not up; start it with: eval \"\$(scripts/testbed up --with hbase)\""
  choose_hbase_java
  exec "${java[@]}" -Dlog.level=ERROR \
    -cp "$hbase_classpath:$state/hbase/conf:$state/hdfs/conf${HADOOP_CLASSPATH:+:$HADOOP_CLASSPATH}" "$@"
}

# scripts/testbed hbase-classpath: HBase's jars, without Hadoop's.
command_hbase-classpath() {
  choose_hbase_java
  echo "$hbase_jars/lib/*"
}

# scripts/testbed secured-hbase FOLDER: a separate HBase on the `secure` service. It takes commands on standard input.
command_secured-hbase() {
  choose_hbase_java
  locked "$state" ensure_secure
  local site=$state/secure/site
  exec "${java[@]}" -Dlog.level=ERROR -Djava.security.krb5.conf="$site/krb5.conf" -cp "$hbase_classpath:$site/conf" \
    howdah.hbase.MiniHBase "${1:?name a folder for the cluster}" "$site/hbase.keytab"
}
