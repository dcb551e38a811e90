//! What is asked of a cluster's NameNodes, and of its DataNodes apart from blocks.

mod amendments;
mod client;
pub(crate) mod datanode;
pub(crate) mod folder_messages;
mod gateway;
pub(crate) mod messages;
pub(crate) mod security_messages;
mod tokens;
mod transfer_protection;

pub(crate) use self::client::NameNodes;
pub(crate) use self::gateway::Gateway;
pub(crate) use self::tokens::NameNodeTokens;
