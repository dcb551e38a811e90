# Holds a pod's namespaces.
ARG BASE_IMAGE
FROM ${BASE_IMAGE}
ENTRYPOINT ["sleep", "infinity"]
