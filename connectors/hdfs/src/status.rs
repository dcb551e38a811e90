//! Turns the NameNode's description of a file into Howdah's.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use howdah_hadoop::{BlockHost, BlockLocation, FilePath, FileStatus, FileVersion};

use crate::namenode::NameNodes;
use crate::namenode::datanode::visible_length;
use crate::namenode::messages::{DataNode, LocatedBlock, Status};

/// The version of an open file whose last listed record cannot be finished.
pub(crate) const CUT_IN_MID_RECORD: &str = "open-for-writing";

/// The id tells a file from its replacement, and the time tells it from itself before an append or truncation.
pub(crate) fn version(status: &Status) -> String {
    format!("{}-{}", status.file_id, status.modified_ms)
}

/// The version of a file that a writer held, and that had `length` bytes at least.
fn open_version(status: &Status) -> String {
    format!("open-{}-{}", status.file_id, status.length)
}

/// How `file` has changed, if it has. One that was open may have grown since, and been closed.
pub(crate) fn change(file: &FileVersion, now: &Status) -> Option<String> {
    let open = file.version.strip_prefix("open-").and_then(|rest| rest.split_once('-'));
    match open {
        Some((id, _)) if id != now.file_id.to_string() => Some("it was replaced".to_owned()),
        Some((_, length)) => {
            length.parse().is_ok_and(|length: u64| now.length < length).then(|| "it was cut".to_owned())
        }
        None if now.length != file.length => Some(format!("it had {} bytes and has {}", file.length, now.length)),
        None => (version(now) != file.version).then(|| "it was written again".to_owned()),
    }
}

pub(crate) async fn file_status(path: FilePath, status: Status, namenodes: &Arc<NameNodes>) -> FileStatus {
    let (owner, permission) = (status.owner.clone(), status.permission.bits as u16 & 0o1777);
    let mut described = contents(path, status, namenodes).await;
    (described.owner, described.permission) = (Some(owner), Some(permission));
    described
}

async fn contents(path: FilePath, mut status: Status, namenodes: &Arc<NameNodes>) -> FileStatus {
    let modified = SystemTime::UNIX_EPOCH + Duration::from_millis(status.modified_ms);
    if status.is_dir() {
        return FileStatus::dir(path, modified);
    }
    let locations = status.locations.take().unwrap_or_default();
    let blocks = locations.blocks.iter().map(block_location).collect();
    let mut file =
        FileStatus::file(path, status.length, status.block_size, modified, version(&status)).with_blocks(blocks);
    if !locations.under_construction {
        return file;
    }
    // The NameNode's length is that of the full blocks and of the last one's first flush. Spark splits that much.
    (file.version, file.open_length) = (open_version(&status), Some(status.length));
    let is_growing = status.length > 0 && !locations.last_is_complete && status.erasure_coding.is_none();
    if let Some(last) = locations.last_block.filter(|_| is_growing) {
        match visible_length(&file.path, &last, namenodes).await {
            Some(visible) => file.open_length = Some(status.length.max(last.offset + visible)),
            // A flush ends with a record, but a block ends anywhere.
            None if last.block.length == 0 => file.version = CUT_IN_MID_RECORD.to_owned(),
            None => {}
        }
    }
    file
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
