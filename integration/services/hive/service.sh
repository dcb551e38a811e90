# A Hive metastore whose warehouse is on the testbed's HDFS, and Spark SQL on it. scripts/testbed sources this.
# shellcheck shell=bash disable=SC2154

hive_project=$root/integration/services/hive
# The client inside Spark makes a call that Hive 4.0.1 no longer has.
hive_version=3.1

# Sets `hive_jars` and `hive_launcher` for a version.
choose_hive() {
  grep -qF "<id>$1</id>" "$hive_project/pom.xml" || fail "there is no metastore of version '$1'; use 2.3, 3.1 or 4.0"
  hive_jars=$cache/hive/jars-$1-$(digest "$hive_project/pom.xml")
  hive_launcher=$hive_jars-$(digest "$hive_project/Metastore.java")
}

fetch_hive() {
  local version=${1-$hive_version}
  choose_hive "$version"
  if [[ ! -d $hive_jars ]]; then
    say "fetching Hive $version from Maven Central"
    rm -rf "$hive_jars.new"
    MAVEN_OPTS="-XX:TieredStopAtLevel=1 ${MAVEN_OPTS-}" \
      mvn --batch-mode --quiet -Dstyle.color=never --file "$hive_project/pom.xml" "-P$version" \
      dependency:copy-dependencies -DincludeScope=runtime -DoutputDirectory="$hive_jars.new" >&2 ||
      fail "Maven could not fetch Hive"
    mv "$hive_jars.new" "$hive_jars"
  fi
  if [[ ! -d $hive_launcher ]]; then
    javac -J-XX:TieredStopAtLevel=1 -proc:none -cp "$jars/lib/*:$hive_jars/*" -d "$hive_launcher.new" \
      "$hive_project/Metastore.java" >&2
    mv "$hive_launcher.new" "$hive_launcher"
  fi
}

# Sets the array `metastore` to the command that starts a version in a folder, with more of a class path.
choose_metastore() {
  choose_hive "$1"
  choose_java
  mkdir -p "$2/server"
  metastore=("${java[@]}" --add-opens=java.base/java.net=ALL-UNNAMED
    -cp "$jars/lib/*:$hive_jars/*:$hive_launcher:$launcher:$2/server${3:+:$3}" Metastore "$2")
}

start_hive() {
  local hdfs
  hdfs=$(grep -oE -m1 'hdfs://[0-9.:]+' "$state/hdfs/conf/core-site.xml")
  choose_metastore $hive_version "$state/hive" "$state/hdfs/conf"
  start hive "${metastore[@]}" --daemon "hive.metastore.warehouse.dir=$hdfs/user/hive/warehouse"
  await hive '^ready$'
  printf 'export HIVE_CONF_DIR=%q\n' "$state/hive/conf"
}

# scripts/testbed metastore VERSION FOLDER [--kerberos] [KEY=VALUE...] runs a separate one until its input closes.
command_metastore() {
  (($# >= 2)) || fail "give a version and a folder, as in: scripts/testbed metastore 3.1 /tmp/metastore"
  locked "$cache" fetch_hadoop
  locked "$cache/hive" fetch_hive "$1"
  choose_metastore "$1" "$(realpath -m "$2")"
  exec "${metastore[@]}" "${@:3}"
}

# Takes a JVM option and the statements.
run_spark_sql() {
  local scratch=$state/hive/spark
  mkdir -p "$scratch"
  # Derby cannot filter partitions of dates or numbers if one is NULL, and then Spark must do it.
  HADOOP_CONF_DIR=$state/hdfs/conf:$state/hive/conf "$root/scripts/spark" --warehouse "$1" -Xlog:disable \
    -Djava.io.tmpdir="$scratch" -Dspark.sql.shuffle.partitions=2 -Dspark.databricks.delta.snapshotPartitions=1 \
    -Dspark.sql.hive.metastorePartitionPruningFallbackOnException=true \
    -Dspark.sql.extensions=io.delta.sql.DeltaSparkSessionExtension \
    -Dspark.sql.catalog.spark_catalog=org.apache.spark.sql.delta.catalog.DeltaCatalog \
    -Dspark.hadoop.hive.exec.dynamic.partition.mode=nonstrict -Dspark.hadoop.hive.exec.scratchdir="$scratch" \
    "$hive_project/spark/SparkSql.java" "$2"
}

# Saves the classes that Spark loads, which shortens each later start.
archive_spark() {
  [[ ! -e $1 ]] || return 0
  say "preparing Spark SQL, which takes a minute or two the first time"
  run_spark_sql -XX:ArchiveClassesAtExit="$1.new" - <"$hive_project/spark/warm-up.sql" >/dev/null ||
    say "Spark's classes could not be archived, so it will start more slowly"
  touch "$1.new"
  mv "$1.new" "$1"
}

command_spark-sql() {
  (($# == 1)) || fail "give the statements as one argument, or - for standard input"
  is_running hive || fail "the testbed has no metastore; start one with: eval \"\$(scripts/testbed up --with hive)\""
  local archive
  archive=$cache/hive/spark-$(digest "$root/integration/spark/pom.xml" "$hive_project"/spark/*.java).jsa
  locked "$cache/hive" archive_spark "$archive"
  run_spark_sql -XX:SharedArchiveFile="$archive" "$1"
}
