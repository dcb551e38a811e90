//! Turns the NameNode's description of a file into Howdah's.

use std::time::{Duration, SystemTime};

use howdah_hadoop::{BlockHost, BlockLocation, FilePath, FileStatus};

use crate::namenode::messages::{DataNode, LocatedBlock, Status};

/// The version of a file that a writer holds. It cannot be read.
pub(crate) const OPEN_FOR_WRITING: &str = "open-for-writing";

/// The id tells a file from its replacement, and the time tells it from itself before an append or truncation.
pub(crate) fn version(status: &Status) -> String {
    format!("{}-{}", status.file_id, status.modified_ms)
}

pub(crate) fn file_status(path: FilePath, mut status: Status) -> FileStatus {
    let modified = SystemTime::UNIX_EPOCH + Duration::from_millis(status.modified_ms);
    if status.is_dir() {
        return FileStatus::dir(path, modified);
    }
    let locations = status.locations.take().unwrap_or_default();
    let (length, version) = if locations.under_construction && locations.last_block.is_some() {
        // The NameNode leaves out the block being written, and may call a file with records empty.
        // Nobody reads an empty file, so a byte is claimed: the read is what says why it cannot be done.
        (status.length.max(1), OPEN_FOR_WRITING.to_owned())
    } else {
        (status.length, version(&status))
    };
    let blocks = locations.blocks.iter().map(block_location).collect();
    FileStatus::file(path, length, status.block_size, modified, version).with_blocks(blocks)
}

fn block_location(block: &LocatedBlock) -> BlockLocation {
    let cached = block.nodes.iter().zip(&block.cached).filter(|(_, cached)| **cached);
    BlockLocation {
        offset: block.offset,
        length: block.block.length,
        hosts: block.nodes.iter().map(block_host).collect(),
        cached_hosts: cached.map(|(node, _)| block_host(node)).collect(),
    }
}

fn block_host(node: &DataNode) -> BlockHost {
    BlockHost { name: node.id.host.clone(), address: Some(node.id.address.clone()), rack: node.rack.clone() }
}
