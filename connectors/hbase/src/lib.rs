//! HBase for Howdah, over its native RPC, with no JVM.
