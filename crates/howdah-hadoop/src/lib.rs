//! Hadoop's rules for settings, paths, splits, records, codecs and commits, with no JVM.
