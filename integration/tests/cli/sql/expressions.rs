//! Functions and expressions, compared with Spark.
