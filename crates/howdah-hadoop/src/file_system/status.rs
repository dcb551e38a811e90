//! What a listing says about a file.

use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use crate::FilePath;

/// A machine that holds a copy of a block.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct BlockHost {
    /// The host name, as the NameNode reports it.
    pub name: String,
    /// The IP address, without a port.
    pub address: Option<String>,
    /// The rack, such as `/rack1`.
    pub rack: Option<String>,
}

/// Where one block of a file is stored.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct BlockLocation {
    /// The block's first byte in the file.
    pub offset: u64,
    /// The block's length in bytes.
    pub length: u64,
    /// The machines that hold it on disk.
    pub hosts: Vec<BlockHost>,
    /// Those of `hosts` that also hold it in memory.
    pub cached_hosts: Vec<BlockHost>,
}

/// A file or folder as it was when listed.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct FileStatus {
    /// Where it is.
    pub path: FilePath,
    /// Whether it is a folder.
    pub is_dir: bool,
    /// A file's length in bytes; 0 for a folder.
    pub length: u64,
    /// The size at which the file is cut into splits.
    pub block_size: u64,
    /// When it was last written.
    pub modified: SystemTime,
    /// Text that changes whenever the content does, such as an ETag.
    pub version: String,
    /// The file's blocks in order; empty if the store has no locality.
    pub blocks: Vec<BlockLocation>,
    /// For a file that is open for writing, the bytes that can be read. As in Hadoop, splits cover only `length` of
    /// them, and the last split reads on to finish its record.
    pub open_length: Option<u64>,
    /// The name of its owner, on HDFS.
    pub owner: Option<String>,
    /// Its mode, with the sticky bit, on HDFS.
    pub permission: Option<u16>,
}

impl FileStatus {
    /// A file with no block locations.
    pub fn file(path: FilePath, length: u64, block_size: u64, modified: SystemTime, version: String) -> Self {
        Self {
            path,
            is_dir: false,
            length,
            block_size,
            modified,
            version,
            blocks: Vec::new(),
            open_length: None,
            owner: None,
            permission: None,
        }
    }

    /// A folder.
    pub fn dir(path: FilePath, modified: SystemTime) -> Self {
        Self { is_dir: true, ..Self::file(path, 0, 0, modified, String::new()) }
    }

    /// Adds block locations.
    #[must_use]
    pub fn with_blocks(self, blocks: Vec<BlockLocation>) -> Self {
        Self { blocks, ..self }
    }

    /// Whether this is the hidden file in which [`create`](crate::FileSystem::create) gathers another's bytes.
    pub fn is_unfinished(&self) -> bool {
        !self.is_dir && self.path.name().starts_with('.') && self.path.name().ends_with(super::UNFINISHED_SUFFIX)
    }

    /// What a reader needs to open exactly this content.
    pub fn file_version(&self) -> FileVersion {
        FileVersion::new(self.path.clone(), self.open_length.unwrap_or(self.length), self.version.clone())
    }
}

/// One state of a file. Reading it fails once the file has changed.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct FileVersion {
    /// Where the file is.
    pub path: FilePath,
    /// Its length in bytes.
    pub length: u64,
    /// See [`FileStatus::version`].
    pub version: String,
}

impl FileVersion {
    /// Names the content that `path` had at `version`.
    pub fn new(path: FilePath, length: u64, version: String) -> Self {
        Self { path, length, version }
    }
}
