//! Checks that DataNodes protect blocks as well as `dfs.data.transfer.protection` demands.
//!
//! `hdfs-native` takes the strongest level that a DataNode offers, even if that is none. The offer comes before any
//! login, so it can be asked for. That costs the DataNode a line in its log, so one is asked on behalf of them all.

use howdah_hadoop::security::Protection;
use prost::Message;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use super::messages::DataNode;
use crate::failure::Failure;
use crate::settings::Settings;

const SASL_GREETING: [u8; 4] = [0xde, 0xad, 0xbe, 0xef];
const MAX_OFFER: u64 = 64 << 10;

/// As in Hadoop, a DataNode on a port that only root can open is trusted, and uses no SASL.
const FIRST_UNPRIVILEGED_PORT: u32 = 1024;

#[derive(Message)]
struct Negotiation {
    #[prost(int32, required, tag = "1")]
    status: i32,
    #[prost(string, required, tag = "2")]
    payload: String,
}

/// Asks the first of `nodes` that answers. Returns whether one did.
pub(super) async fn check(nodes: &[DataNode], least: Protection, settings: &Settings) -> Result<bool, Failure> {
    for node in nodes.iter().map(|node| &node.id) {
        if node.transfer_port < FIRST_UNPRIVILEGED_PORT {
            return Ok(true);
        }
        let address = format!("{}:{}", settings.datanode_host(node), node.transfer_port);
        let Ok(Ok(challenge)) = tokio::time::timeout(settings.socket_timeout, challenge(&address)).await else {
            continue;
        };
        // RFC 2831 lists the levels as qop="auth,auth-int,auth-conf".
        let levels = challenge.split_once("qop=\"").and_then(|(_, rest)| rest.split('"').next()).unwrap_or("auth");
        if levels.contains("auth-conf") || (least == Protection::Integrity && levels.contains("auth-int")) {
            return Ok(true);
        }
        return Err(Failure::Login(format!(
            "the DataNode at {address} protects blocks less ({levels}) than dfs.data.transfer.protection demands; \
             raise it on the cluster, or use the cluster's own value"
        )));
    }
    Ok(false)
}

async fn challenge(address: &str) -> Result<String, Failure> {
    let mut stream = TcpStream::connect(address).await?;
    stream.write_all(&[&SASL_GREETING[..], &Negotiation::default().encode_length_delimited_to_vec()].concat()).await?;
    // The DataNode answers, finds that nothing follows, and hangs up.
    stream.shutdown().await?;
    let mut answer = Vec::new();
    stream.take(MAX_OFFER).read_to_end(&mut answer).await?;
    match Negotiation::decode_length_delimited(&answer[..])? {
        Negotiation { status: 0, payload } => Ok(payload),
        _ => Err(Failure::Transfer("it declined to log in".to_owned())),
    }
}
