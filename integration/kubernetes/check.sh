#!/usr/bin/env bash
# Follows docs/deployment.md on a Kubernetes cluster of its own. `scripts/containers kubernetes` runs it, as the first
# process of new namespaces: so its network has no way out, and every server ends when it does.
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
state=$1 tools=$2 minio=$3
PATH=$tools/conda/bin:$tools/debian/usr/bin:$PATH:/usr/sbin

say() { echo "kubernetes: $*" >&2; }
fail() { say "$@" && exit 1; }

# shellcheck source=integration/kubernetes/node.sh
source "$root/integration/kubernetes/node.sh"

hadoop_fs() {
  AWS_EC2_METADATA_DISABLED=true java -XX:TieredStopAtLevel=1 -cp "$HADOOP_CONF_DIR:$("$root/scripts/testbed" classpath)" \
    org.apache.hadoop.fs.FsShell "$@"
}

# Three things differ from deploy/: the image's name, the CPU that an executor asks for, and the job's report.
manifest() {
  sed -e 's|registry.example/howdah:1|localhost/howdah-test-program:1|; s|cpu: "4"|cpu: 500m|' \
    -e 's|^\( *\)- wordcount|&\n\1- --report=/dev/stdout|' "$root/deploy/kubernetes/$1.yaml"
}

job_has_ended() {
  [[ $(kubectl get job/howdah-driver -o 'jsonpath={.status.succeeded}{.status.failed}') ]]
}

run_job() {
  manifest driver | kubectl create -f -
  await "the job's end" job_has_ended
  kubectl logs job/howdah-driver >"$state/driver.log"
  kubectl wait job/howdah-driver --for condition=Complete --timeout 30s || fail "the job failed: $(<"$state/driver.log")"
  hadoop_fs -cat 's3a://results/counts/part-*' | sort | cmp - "$state/expected" || fail "the counts are wrong"
  grep -q NODE_LOCAL "$state/driver.log" || fail "the input was not read beside its blocks"
  kubectl delete job/howdah-driver
  hadoop_fs -rm -r -skipTrash s3a://results/counts
}

isolate
start_storage
start_control_plane
start_kubelet

tr -s '[:space:]' '\n' <"$root/LICENSE" | grep . | sort | uniq -c | awk '{ print $2 "\t" $1 }' | sort >"$state/expected"
await "the input's upload" hadoop_fs -D dfs.replication=1 -put -f "$root/LICENSE" /words.txt

openssl rand -hex 32 >"$state/howdah.secret"
kubectl create secret generic howdah --from-file=secret="$state/howdah.secret"
kubectl create configmap hadoop-conf --from-file="$HADOOP_CONF_DIR"
manifest scheduler | kubectl apply -f -
manifest executors | kubectl apply -f -
run_job

say "replacing the scheduler's pod"
kubectl delete pod --selector app.kubernetes.io/name=howdah-scheduler
run_job

say "replacing the executor's pod"
kubectl delete pod --selector app.kubernetes.io/name=howdah-executor
run_job

kubectl get pods --output wide
kubectl delete deployment,daemonset --all --cascade=foreground
# Where containerd kept its containers.
rmdir /sys/fs/cgroup/{,*/}k8s.io 2>/dev/null || true
say "all checks passed"
