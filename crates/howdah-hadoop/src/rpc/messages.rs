//! The messages that surround every call, cut down to the fields that we use.

use prost::Message;

pub(super) const STATUS_SUCCESS: i32 = 0;
pub(super) const STATUS_ERROR: i32 = 1;

/// Marks SASL both in a connection's greeting and on each of its frames.
pub(super) const SASL_CALL_ID: i32 = -33;

/// The states of a [`Sasl`] message.
pub(super) const SUCCESS: i32 = 0;
pub(super) const NEGOTIATE: i32 = 1;
pub(super) const INITIATE: i32 = 2;
pub(super) const CHALLENGE: i32 = 3;
pub(super) const RESPONSE: i32 = 4;
pub(super) const WRAP: i32 = 5;

#[derive(Clone, Message)]
pub(super) struct RpcRequestHeader {
    #[prost(int32, required, tag = "1")]
    pub(super) kind: i32,
    #[prost(int32, required, tag = "2")]
    pub(super) operation: i32,
    #[prost(sint32, required, tag = "3")]
    pub(super) call_id: i32,
    #[prost(bytes, required, tag = "4")]
    pub(super) client_id: Vec<u8>,
    #[prost(sint32, required, tag = "5")]
    pub(super) retry_count: i32,
}

#[derive(Clone, Message)]
pub(super) struct RpcResponseHeader {
    #[prost(uint32, required, tag = "1")]
    pub(super) call_id: u32,
    #[prost(int32, required, tag = "2")]
    pub(super) status: i32,
    #[prost(string, optional, tag = "4")]
    pub(super) exception_class: Option<String>,
    #[prost(string, optional, tag = "5")]
    pub(super) error_message: Option<String>,
}

#[derive(Clone, Message)]
pub(super) struct RequestHeader {
    #[prost(string, required, tag = "1")]
    pub(super) method: String,
    #[prost(string, required, tag = "2")]
    pub(super) protocol: String,
    #[prost(uint64, required, tag = "3")]
    pub(super) version: u64,
}

#[derive(Clone, Message)]
pub(super) struct ConnectionContext {
    #[prost(message, optional, tag = "2")]
    pub(super) user: Option<UserNames>,
    #[prost(string, required, tag = "3")]
    pub(super) protocol: String,
}

#[derive(Clone, Message)]
pub(super) struct UserNames {
    #[prost(string, required, tag = "1")]
    pub(super) effective: String,
    #[prost(string, optional, tag = "2")]
    pub(super) real: Option<String>,
}

#[derive(Clone, Message)]
pub(super) struct Sasl {
    #[prost(int32, required, tag = "2")]
    pub(super) state: i32,
    #[prost(bytes, optional, tag = "3")]
    pub(super) token: Option<Vec<u8>>,
    #[prost(message, repeated, tag = "4")]
    pub(super) methods: Vec<SaslMethod>,
}

#[derive(Clone, Message)]
pub(super) struct SaslMethod {
    #[prost(string, required, tag = "1")]
    pub(super) method: String,
    #[prost(string, required, tag = "2")]
    pub(super) mechanism: String,
    #[prost(string, optional, tag = "3")]
    pub(super) protocol: Option<String>,
    #[prost(string, optional, tag = "4")]
    pub(super) server_id: Option<String>,
    #[prost(bytes, optional, tag = "5")]
    pub(super) challenge: Option<Vec<u8>>,
}
