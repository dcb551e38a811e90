//! The one question that is put to a DataNode over Hadoop RPC.

use prost::Message;
use uuid::Uuid;

use super::connection::{Call, Connection};
use super::messages::{Block, LocatedBlock};
use crate::failure::Failure;
use crate::settings::Settings;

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
///
/// A secure one answers only a caller who logs in with a block token, which we cannot do.
pub(crate) async fn visible_length(block: &LocatedBlock, settings: &Settings) -> Option<u64> {
    if settings.kerberos.is_some() {
        return None;
    }
    let body = GetVisibleLength { block: block.block.clone() }.encode_length_delimited_to_vec();
    let call =
        Call { client_id: Uuid::new_v4(), id: 0, sent_before: 0, method: "getReplicaVisibleLength".into(), body };
    let mut have_none = 0;
    for node in &block.nodes {
        let address = format!("{}:{}", settings.datanode_host(&node.id), node.id.ipc_port);
        let asked = async {
            let answer = Connection::open(&address, PROTOCOL, call.client_id, settings).await?.call(&call).await??;
            Ok::<_, Failure>(VisibleLength::decode_length_delimited(answer)?.length)
        };
        match tokio::time::timeout(settings.socket_timeout, asked).await {
            Ok(Ok(length)) if length.cast_signed() >= 0 => return Some(length),
            Ok(Err(failure)) if failure.is_exception("ReplicaNotFoundException") => have_none += 1,
            _ => tracing::debug!("the DataNode at {address} gave no length for a block that is being written"),
        }
    }
    // The writer has been given the block, and has sent nothing yet.
    (have_none == block.nodes.len()).then_some(0)
}
