//! The messages of Hadoop's data transfer protocol that a read needs.

use howdah_hadoop::security::Token;
use prost::Message;

use crate::namenode::messages::Block;

/// The protocol's version, and the code of the operation.
pub(super) const READ_BLOCK: [u8; 3] = [0, 28, 81];
pub(super) const SUCCESS: i32 = 0;

#[derive(Message)]
pub(super) struct ReadBlock {
    #[prost(message, required, tag = "1")]
    pub(super) caller: Caller,
    #[prost(uint64, required, tag = "2")]
    pub(super) offset: u64,
    #[prost(uint64, required, tag = "3")]
    pub(super) length: u64,
}

#[derive(Message)]
pub(super) struct Caller {
    #[prost(message, required, tag = "1")]
    pub(super) access: Access,
    #[prost(string, required, tag = "2")]
    pub(super) name: String,
}

#[derive(Message)]
pub(super) struct Access {
    #[prost(message, required, tag = "1")]
    pub(super) block: Block,
    #[prost(message, required, tag = "2")]
    pub(super) token: Token,
}

/// With only its status, it is also what a reader says at the end.
#[derive(Message)]
pub(super) struct Answer {
    #[prost(int32, required, tag = "1")]
    pub(super) status: i32,
    #[prost(message, optional, tag = "4")]
    pub(super) checks: Option<Checks>,
    #[prost(string, optional, tag = "5")]
    pub(super) message: Option<String>,
}

#[derive(Message)]
pub(super) struct Checks {
    #[prost(message, required, tag = "1")]
    pub(super) checksum: Checksum,
}

#[derive(Clone, Copy, Message)]
pub(super) struct Checksum {
    #[prost(int32, required, tag = "1")]
    pub(super) kind: i32,
    #[prost(uint32, required, tag = "2")]
    pub(super) bytes_covered: u32,
}

#[derive(Message)]
pub(super) struct PacketHeader {
    #[prost(fixed64, required, tag = "1")]
    pub(super) offset: u64,
    #[prost(bool, required, tag = "3")]
    pub(super) is_last: bool,
    #[prost(fixed32, required, tag = "4")]
    pub(super) data_length: u32,
}
