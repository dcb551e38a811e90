# HDFS, MinIO and a Howdah cluster on a network with no way out. `scripts/containers up` builds the images,
# fills HOWDAH_CONTAINERS_DIR and starts this.
#
# host1 to host3 run the DataNodes. Whatever else runs "on" a host shares that container's network, and so its address.

x-site-files: &site-files ./conf:/etc/hadoop/conf:ro,z

x-environment: &environment
  HADOOP_CONF_DIR: /etc/hadoop/conf
  HOWDAH_SECRET_FILE: /run/secrets/howdah-secret

x-hdfs: &hdfs
  image: localhost/howdah-test-hdfs
  environment:
    HADOOP_CONF_DIR: /etc/hadoop/conf
    AWS_EC2_METADATA_DISABLED: "true"
  volumes:
    - *site-files
    - ${HOWDAH_CONTAINERS_DIR:?}/share:/share:ro,z

x-howdah: &howdah
  image: localhost/howdah-test-program
  environment: *environment
  secrets: [howdah-secret]
  volumes: [*site-files]

# Equal hosts. Three that compete for fewer cores run at unequal speeds, and the fastest takes the others' tasks.
x-executor: &executor
  <<: *howdah
  cpus: 0.5

x-sshd: &sshd
  image: localhost/howdah-test-login
  init: true
  secrets: [ssh-public-key]
  volumes: [*site-files]

services:
  namenode: { <<: *hdfs, hostname: namenode, command: [namenode] }
  host1: { <<: *hdfs, hostname: host1, command: [datanode] }
  host2: { <<: *hdfs, hostname: host2, command: [datanode] }
  host3: { <<: *hdfs, hostname: host3, command: [datanode] }

  minio:
    image: localhost/howdah-test-minio
    environment:
      MINIO_ROOT_USER: howdah-test
      MINIO_ROOT_PASSWORD: howdah-test-secret

  scheduler:
    <<: *howdah
    # The last test kills a host, which closes no connection.
    command: scheduler --bind 0.0.0.0:50050 --executor-timeout 20

  executor1:
    <<: *executor
    network_mode: service:host1
    command: executor --scheduler df://scheduler:50050 --host host1 --cores 1
  executor2:
    <<: *executor
    network_mode: service:host2
    command: executor --scheduler df://scheduler:50050 --host host2 --cores 1
  executor3:
    <<: *executor
    network_mode: service:host3
    command: executor --scheduler df://scheduler:50050 --host host3 --cores 1

  # For deploy/executors to reach the hosts by.
  sshd1: { <<: *sshd, network_mode: "service:host1" }
  sshd2: { <<: *sshd, network_mode: "service:host2" }
  sshd3: { <<: *sshd, network_mode: "service:host3" }

  # Where drivers run: a machine of its own, which holds no blocks.
  client:
    image: localhost/howdah-test-login
    init: true
    command: sleep infinity
    environment:
      <<: *environment
      PATH: /share:/deploy:/usr/bin:/bin
    secrets: [howdah-secret]
    volumes:
      - *site-files
      - ${HOWDAH_CONTAINERS_DIR:?}/share:/share:ro,z
      - ../../deploy:/deploy:ro,z

networks:
  default:
    internal: true

secrets:
  howdah-secret:
    file: ${HOWDAH_CONTAINERS_DIR:?}/secret
  ssh-public-key:
    file: ${HOWDAH_CONTAINERS_DIR:?}/share/ssh-key.pub
