//! Connections, calls and tokens.

use prost::Message;

#[derive(Clone, PartialEq, Message)]
pub(crate) struct ConnectionHeader {
    #[prost(message, optional, tag = "1")]
    pub(crate) user: Option<UserInformation>,
    #[prost(string, required, tag = "2")]
    pub(crate) service: String,
    #[prost(string, required, tag = "3")]
    pub(crate) cell_codec: String,
    #[prost(message, required, tag = "5")]
    pub(crate) version: VersionInfo,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct UserInformation {
    #[prost(string, required, tag = "1")]
    pub(crate) effective: String,
    #[prost(string, optional, tag = "2")]
    pub(crate) real: Option<String>,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct VersionInfo {
    #[prost(string, required, tag = "1")]
    pub(crate) version: String,
    #[prost(string, required, tag = "2")]
    pub(crate) url: String,
    #[prost(string, required, tag = "3")]
    pub(crate) revision: String,
    #[prost(string, required, tag = "4")]
    pub(crate) user: String,
    #[prost(string, required, tag = "5")]
    pub(crate) date: String,
    #[prost(string, required, tag = "6")]
    pub(crate) checksum: String,
    #[prost(uint32, required, tag = "7")]
    pub(crate) major: u32,
    #[prost(uint32, required, tag = "8")]
    pub(crate) minor: u32,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct RequestHeader {
    #[prost(uint32, required, tag = "1")]
    pub(crate) call_id: u32,
    #[prost(string, required, tag = "3")]
    pub(crate) method: String,
    #[prost(bool, required, tag = "4")]
    pub(crate) has_request: bool,
    #[prost(message, optional, tag = "5")]
    pub(crate) cells: Option<CellBlockMeta>,
    #[prost(uint32, required, tag = "7")]
    pub(crate) timeout_milliseconds: u32,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct CellBlockMeta {
    #[prost(uint32, required, tag = "1")]
    pub(crate) length: u32,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct ResponseHeader {
    #[prost(uint32, optional, tag = "1")]
    pub(crate) call_id: Option<u32>,
    #[prost(message, optional, tag = "2")]
    pub(crate) exception: Option<ExceptionResponse>,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct ExceptionResponse {
    #[prost(string, required, tag = "1")]
    pub(crate) class: String,
    #[prost(string, required, tag = "2")]
    pub(crate) stack_trace: String,
    #[prost(bool, required, tag = "5")]
    pub(crate) do_not_retry: bool,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct NameBytesPair {
    #[prost(string, required, tag = "1")]
    pub(crate) name: String,
    #[prost(bytes, required, tag = "2")]
    pub(crate) value: Vec<u8>,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct AuthenticationToken {
    #[prost(bytes, required, tag = "1")]
    pub(crate) identifier: Vec<u8>,
    #[prost(bytes, required, tag = "2")]
    pub(crate) password: Vec<u8>,
    #[prost(string, required, tag = "3")]
    pub(crate) cluster_id: String,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct TokenResponse {
    #[prost(message, required, tag = "1")]
    pub(crate) token: AuthenticationToken,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct TokenIdentifier {
    #[prost(string, required, tag = "2")]
    pub(crate) user: String,
    #[prost(uint64, required, tag = "5")]
    pub(crate) expiry_milliseconds: u64,
}
