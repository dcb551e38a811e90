//! Tests of Howdah against real HDFS, S3, Spark and executor processes.
