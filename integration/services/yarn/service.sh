# shellcheck shell=bash disable=SC2154
# MiniYARNCluster, with a NodeManager beside each DataNode. scripts/testbed sources this, and sets the variables.

yarn_project=$root/integration/services/yarn
yarn_jars=$cache/yarn/jars-$(digest "$project/pom.xml" "$yarn_project/pom.xml")
yarn_launcher=$yarn_jars/launcher-$(digest "$yarn_project"/*.java)

fetch_yarn() {
  local jar
  if [[ ! -d $yarn_jars ]]; then
    need mvn "install Maven and a JDK, for example with: apt-get install maven default-jdk-headless"
    say "fetching YARN from Maven Central"
    rm -rf "$yarn_jars.new"
    MAVEN_OPTS="-XX:TieredStopAtLevel=1 ${MAVEN_OPTS-}" \
      mvn --batch-mode --quiet -Dstyle.color=never --file "$yarn_project/pom.xml" dependency:copy-dependencies \
      -DoutputDirectory="$yarn_jars.new/lib" >&2 || fail "Maven could not fetch YARN"
    for jar in "$jars"/lib/*; do rm -f "$yarn_jars.new/lib/${jar##*/}"; done
    mkdir "$yarn_jars.new/test"
    mv "$yarn_jars.new"/lib/*-tests.jar "$yarn_jars.new/test"
    mv "$yarn_jars.new" "$yarn_jars"
  fi
  if [[ ! -d $yarn_launcher ]]; then
    rm -rf "$yarn_launcher.new"
    javac -J-XX:TieredStopAtLevel=1 -proc:none \
      -cp "$launcher:$jars/lib/*:$jars/test/*:$yarn_jars/lib/*:$yarn_jars/test/*" \
      -d "$yarn_launcher.new" "$yarn_project"/*.java >&2
    mv "$yarn_launcher.new" "$yarn_launcher"
  fi
}

# Sets the array `miniyarn` to the command that starts YARN in the folder $1, beside the MiniDFS in the folder $2.
choose_miniyarn() {
  choose_java
  mkdir -p "$1"
  # With these names alone, Java asks no name server, and each NodeManager keeps its address as its name.
  echo "127.0.0.1 localhost $HOSTNAME" >"$1/hosts"
  # Containers must get their keys from their application, as on a real site.
  miniyarn=(env -i PATH="$PATH" JAVA_HOME="$(dirname "$(dirname "$(realpath "$(command -v java)")")")"
    HADOOP_CONF_DIR="$2/conf" "${java[@]}" -Djdk.net.hosts.file="$1/hosts" -Dtest.build.data="$1"
    -cp "$1:$yarn_launcher:$launcher:$2/conf:$jars/lib/*:$yarn_jars/lib/*:$jars/test/*:$yarn_jars/test/*"
    MiniYarn "$1" "$2")
}

start_yarn() {
  choose_miniyarn "$state/yarn" "$state/hdfs"
  start yarn "${miniyarn[@]}" --daemon
  await yarn '^ready$'
}

# Each container leads a session of its own, so it is known only by its folder.
stop_yarn() {
  local process
  [[ -d $state/yarn ]] || return 0
  stop yarn
  for process in /proc/[0-9]*; do
    if [[ $(readlink "$process/cwd") == "$state"/yarn/*/container_* ]]; then
      kill -KILL "${process#/proc/}" 2>/dev/null || true
    fi
  done
  rm -f "$state/hdfs/conf/yarn-site.xml"
}

# `scripts/testbed miniyarn FOLDER MINIDFS_FOLDER ...` runs a separate YARN that takes commands on standard input.
command_miniyarn() {
  locked "$cache" fetch_hadoop
  locked "$cache/yarn" fetch_yarn
  choose_miniyarn "${1:?name a folder for YARN}" "${2:?name the folder of a MiniDFS}"
  exec "${miniyarn[@]}" "${@:3}"
}

# `scripts/testbed hadoop yarn COMMAND ...`
run_yarn_tool() {
  local class cli=org.apache.hadoop.yarn.client.cli arguments=("${@:2}")
  case ${1-} in
    app | application | applicationattempt | container) class=ApplicationCLI arguments=("$@") ;;
    cluster) class=ClusterCLI ;;
    logs) class=LogsCLI ;;
    node) class=NodeCLI ;;
    queue) class=QueueCLI ;;
    rmadmin) class=RMAdminCLI ;;
    *) fail "unknown YARN command '${1-}'; use application, applicationattempt, container, cluster, logs, node, queue or rmadmin" ;;
  esac
  [[ -f $state/yarn.exports ]] || fail "the testbed has no YARN; run: eval \"\$(scripts/testbed up --with yarn)\""
  HADOOP_CLASSPATH="$yarn_jars/lib/*${HADOOP_CLASSPATH:+:$HADOOP_CLASSPATH}" \
    run_tool -XX:SharedArchiveFile="$jars/shell.jsa" "$cli.$class" "${arguments[@]}"
}
