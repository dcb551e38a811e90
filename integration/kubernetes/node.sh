# Starts a Kubernetes cluster of one node, with HDFS and MinIO on that node. For check.sh to source.
# shellcheck shell=bash
# shellcheck disable=SC2154 # check.sh sets root, state and minio.

node=10.250.0.1
pods=10.251.0.0/24
services=10.252.0.0/24

start() {
  "${@:2}" </dev/null >"$state/$1.log" 2>&1 &
}

await() {
  local deadline=$((SECONDS + 300))
  until "${@:2}" >"$state/await.log" 2>&1; do
    ((SECONDS < deadline)) || { cat "$state/await.log" >&2 && fail "$1 did not happen; the logs are in $state"; }
    sleep 1
  done
}

# Keeps the kubelet and containerd from changing the machine.
isolate() {
  local setting folder type options
  mount -t tmpfs none /run
  mount -t tmpfs none /var/log
  mount -t tmpfs none /var/lib
  mount -t sysfs none /sys
  for setting in vm/{overcommit_memory,panic_on_oom} kernel/{panic,panic_on_oops,keys/root_max{keys,bytes}}; do
    cat "/proc/sys/$setting" >"/run/${setting##*/}"
    mount --bind "/run/${setting##*/}" "/proc/sys/$setting"
  done
  while read -r folder type options; do
    mount -t "$type" -o "$options" none "$folder" --mkdir
  done <"$state/cgroups"

  ip link set lo up
  ip link add node type bridge
  ip address add "$node/24" dev node
  ip link set node up
  ip route add default dev node
  echo 1 >/proc/sys/net/ipv4/ip_forward
  hostname node
  printf '127.0.0.1 localhost\n%s node\n' "$node" >"$state/hosts"
  mount --bind "$state/hosts" /etc/hosts
}

start_control_plane() {
  local token
  token=$(openssl rand -hex 16)
  echo "$token,admin,admin,system:masters" >"$state/tokens"
  openssl genrsa -out "$state/accounts.key" 2048 2>/dev/null
  start etcd etcd --data-dir "$state/etcd" --unsafe-no-fsync
  start apiserver kube-apiserver --etcd-servers http://127.0.0.1:2379 --cert-dir "$state/certificates" \
    --advertise-address "$node" --service-cluster-ip-range "$services" --token-auth-file "$state/tokens" \
    --authorization-mode RBAC --service-account-issuer https://node --service-account-key-file "$state/accounts.key" \
    --service-account-signing-key-file "$state/accounts.key"

  export KUBECONFIG=$state/kubeconfig KUBECACHEDIR=$state/kubectl
  {
    kubectl config set-cluster node --server "https://$node:6443" --certificate-authority "$state/certificates/apiserver.crt"
    kubectl config set-credentials admin --token "$token"
    kubectl config set-context node --cluster node --user admin
    kubectl config use-context node
  } >/dev/null
  await "the API server's start" kubectl get --raw /readyz
  start controllers kube-controller-manager --kubeconfig "$KUBECONFIG" --leader-elect=false
  start scheduler kube-scheduler --kubeconfig "$KUBECONFIG" --leader-elect=false
  start proxy kube-proxy --kubeconfig "$KUBECONFIG" --cluster-cidr "$pods" --masquerade-all --conntrack-max-per-core 0 \
    --conntrack-tcp-timeout-established 0 --conntrack-tcp-timeout-close-wait 0 --oom-score-adj 0
  echo ".:53 {
    bind $node
    kubernetes cluster.local {
      kubeconfig $KUBECONFIG
    }
  }" >"$state/Corefile"
  start dns coredns -conf "$state/Corefile"
}

start_kubelet() {
  mkdir -p "$state/cni"
  local file
  for file in containerd.toml kubelet.yaml cni/pods.conflist; do
    sed "s|@STATE@|$state|; s|@TOOLS@|$tools|; s|@NODE@|$node|; s|@PODS@|$pods|" \
      "$root/integration/kubernetes/${file##*/}" >"$state/$file"
  done
  start containerd containerd --config "$state/containerd.toml"
  await "containerd's start" ctr version
  ctr --namespace k8s.io images import "$state/images.tar" >/dev/null
  start kubelet kubelet --config "$state/kubelet.yaml" --kubeconfig "$KUBECONFIG" --node-ip "$node" \
    --root-dir "$state/kubelet" --cert-dir "$state/certificates"
  await "the node's start" kubectl wait node/node --for condition=Ready
}

start_storage() {
  # Java 17 fails on the cgroups that `isolate` has mounted over.
  export HADOOP_CONF_DIR=$state/conf JAVA_TOOL_OPTIONS=-XX:-UseContainerSupport
  cp -R "$root/integration/containers/conf" "$state"
  sed -i "s|//namenode:|//$node:|; s|//minio:|//$node:|; s|>/data<|>$state/hdfs<|" "$state/conf/core-site.xml"
  mkdir -p "$state/minio/results"
  start minio env MINIO_UPDATE=off MINIO_BROWSER=off MINIO_CI_CD=on MINIO_ROOT_USER=howdah-test \
    MINIO_ROOT_PASSWORD=howdah-test-secret "$minio" server --address "$node:9000" --certs-dir "$state/minio-certs" "$state/minio"
  "$root/scripts/testbed" hadoop namenode -format -nonInteractive >"$state/format.log" 2>&1
  start namenode "$root/scripts/testbed" hadoop namenode
  start datanode "$root/scripts/testbed" hadoop datanode
}
