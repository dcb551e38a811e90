# MinIO with the bucket `test`, from the testbed's binary.
ARG BASE_IMAGE=debian:stable-slim
FROM ${BASE_IMAGE}

COPY minio /usr/local/bin/minio
# MinIO takes each folder that it finds as a bucket.
RUN mkdir -p /data/test
ENV MINIO_UPDATE=off MINIO_BROWSER=off MINIO_CI_CD=on
ENTRYPOINT ["minio", "server", "--address", ":9000", "/data"]
