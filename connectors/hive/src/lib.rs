//! The Hive metastore for Howdah, with no JVM.
