//! HDFS for Howdah: an object store, block locations and commit by rename.
