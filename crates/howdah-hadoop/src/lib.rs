//! Hadoop's rules for settings, paths, splits, records, codecs and commits, and its RPC and security, with no JVM.

pub mod codec;
mod commit;
mod configuration;
mod credentials;
mod error;
mod file_system;
pub mod input;
pub mod object_store_0_13;
pub mod output;
mod path;
pub mod rpc;
pub mod security;
pub mod sequence;
pub mod text;
mod varint;

pub use commit::{
    Committer, JobCommit, Merge, NotedOutput, OutputJob, OutputTarget, PartWriter, PendingFile, PendingWriter, Recovery,
};
pub use configuration::Configuration;
pub use error::{Error, Result};
pub use file_system::{
    BlockHost, BlockLocation, ByteStream, Connector, FileStatus, FileSystem, FileSystems, FileVersion, FileWriter,
    Multipart, RenamingFileSystem, ViewConnector, Volume, umask,
};
pub use path::FilePath;
