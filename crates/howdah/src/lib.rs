//! Spark-style RDD programs on HDFS and S3, with no JVM.
