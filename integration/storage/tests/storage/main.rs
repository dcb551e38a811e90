//! The file systems against the real thing. Start it with `eval "$(scripts/testbed up)"`.

mod conformance;
mod example;
mod formats;
mod hdfs;
mod local;
mod place;
mod s3;
mod view;
