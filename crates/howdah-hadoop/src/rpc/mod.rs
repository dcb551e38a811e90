//! A client of any service that speaks Hadoop RPC with protobuf, such as a NameNode or a ResourceManager.

mod client;
mod connection;
mod error;
mod login;
mod messages;
mod options;
mod principal;
pub mod serving;
mod socket;

pub use self::client::Client;
pub use self::error::RpcError;
pub use self::options::{Login, Options};
pub use self::principal::ServerPrincipal;
