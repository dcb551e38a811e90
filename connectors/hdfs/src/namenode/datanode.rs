//! The one question that is put to a DataNode over Hadoop RPC.

use std::sync::Arc;

use howdah_hadoop::FilePath;
use howdah_hadoop::rpc::{Client, Login};
use prost::Message;

use super::NameNodes;
use super::messages::{Block, GetBlockLocations, LocatedBlock};

const PROTOCOL: &str = "org.apache.hadoop.hdfs.protocol.ClientDatanodeProtocol";

#[derive(Message)]
struct GetVisibleLength {
    #[prost(message, required, tag = "1")]
    block: Block,
}

#[derive(Message)]
struct VisibleLength {
    #[prost(uint64, required, tag = "1")]
    length: u64,
}

/// How many bytes of a block that is being written can be read; `None` if no DataNode will say.
pub(crate) async fn visible_length(path: &FilePath, block: &LocatedBlock, namenodes: &Arc<NameNodes>) -> Option<u64> {
    let settings = &namenodes.settings;
    let mut options = settings.rpc.clone();
    (options.protocol, options.first_call_timeout) = (PROTOCOL, settings.socket_timeout);
    if options.user.uses_kerberos() {
        // A secure DataNode wants the block's token, which a listing leaves out.
        let request = GetBlockLocations { path: path.path().to_owned(), offset: block.offset, length: 1 };
        let found = namenodes.call(request).await.ok()?.locations?;
        let same = found.last_block.into_iter().chain(found.blocks).find(|found| found.block.id == block.block.id)?;
        options.login = Login::Token(same.token);
    }
    let request = GetVisibleLength { block: block.block.clone() };
    let mut have_none = 0;
    for node in &block.nodes {
        let address = format!("{}:{}", settings.datanode_host(&node.id), node.id.ipc_port);
        match Client::new(vec![address.clone()], options.clone()).call("getReplicaVisibleLength", &request).await {
            Ok(VisibleLength { length }) if length.cast_signed() >= 0 => return Some(length),
            Err(failure) if failure.is_exception("ReplicaNotFoundException") => have_none += 1,
            _ => tracing::debug!("the DataNode at {address} gave no length for a block that is being written"),
        }
    }
    // The writer has been given the block, and has sent nothing yet.
    (have_none == block.nodes.len()).then_some(0)
}
