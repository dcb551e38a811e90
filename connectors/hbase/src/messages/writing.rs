//! Mutations, and calls to coprocessors.

use bytes::Bytes;
use prost::Message;

use super::catalog::RegionSpecifier;
use super::rpc::NameBytesPair;

#[derive(Clone, PartialEq, Message)]
pub(crate) struct MultiRequest {
    #[prost(message, repeated, tag = "1")]
    pub(crate) regions: Vec<RegionAction>,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct RegionAction {
    #[prost(message, required, tag = "1")]
    pub(crate) region: RegionSpecifier,
    #[prost(message, repeated, tag = "3")]
    pub(crate) actions: Vec<Action>,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct Action {
    #[prost(uint32, required, tag = "1")]
    pub(crate) index: u32,
    #[prost(message, required, tag = "2")]
    pub(crate) mutation: MutationHeader,
}

/// Its cells follow the request.
#[derive(Clone, PartialEq, Message)]
pub(crate) struct MutationHeader {
    #[prost(bytes = "bytes", required, tag = "1")]
    pub(crate) key: Bytes,
    #[prost(int32, required, tag = "2")]
    pub(crate) kind: i32,
    #[prost(int64, required, tag = "4")]
    pub(crate) timestamp: i64,
    #[prost(int32, required, tag = "8")]
    pub(crate) cell_count: i32,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct MultiResponse {
    #[prost(message, repeated, tag = "1")]
    pub(crate) regions: Vec<RegionActionResult>,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct RegionActionResult {
    #[prost(message, repeated, tag = "1")]
    pub(crate) actions: Vec<ActionResult>,
    #[prost(message, optional, tag = "2")]
    pub(crate) exception: Option<NameBytesPair>,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct ActionResult {
    #[prost(message, optional, tag = "3")]
    pub(crate) exception: Option<NameBytesPair>,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct CoprocessorRequest {
    #[prost(message, required, tag = "1")]
    pub(crate) region: RegionSpecifier,
    #[prost(message, required, tag = "2")]
    pub(crate) call: CoprocessorCall,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct CoprocessorCall {
    #[prost(bytes, required, tag = "1")]
    pub(crate) row: Vec<u8>,
    #[prost(string, required, tag = "2")]
    pub(crate) service: String,
    #[prost(string, required, tag = "3")]
    pub(crate) method: String,
    #[prost(bytes, required, tag = "4")]
    pub(crate) request: Vec<u8>,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct CoprocessorResponse {
    #[prost(message, required, tag = "2")]
    pub(crate) answer: NameBytesPair,
}
