# A NameNode, a DataNode or Hadoop's shell, from the testbed's jars.
ARG BASE_IMAGE=debian:stable-slim
FROM ${BASE_IMAGE}

# Slim images lack the folder that Java's packages link their manual pages into.
RUN mkdir -p /usr/share/man/man1 \
    && apt-get update \
    && apt-get install --yes --no-install-recommends default-jre-headless \
    && rm -rf /var/lib/apt/lists/*

COPY lib /opt/hadoop/lib
COPY classes /opt/hadoop/classes
COPY hadoop /usr/local/bin/hadoop
ENTRYPOINT ["hadoop"]
