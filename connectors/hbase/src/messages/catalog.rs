//! Servers, regions and tables.

use prost::Message;

#[derive(Clone, PartialEq, Message)]
pub(crate) struct ServerName {
    #[prost(string, required, tag = "1")]
    pub(crate) host: String,
    #[prost(uint32, required, tag = "2")]
    pub(crate) port: u32,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct MetaRegionServer {
    #[prost(message, required, tag = "1")]
    pub(crate) server: ServerName,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct ClusterId {
    #[prost(string, required, tag = "1")]
    pub(crate) id: String,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct MetaLocations {
    #[prost(message, repeated, tag = "1")]
    pub(crate) locations: Vec<RegionLocation>,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct RegionLocation {
    #[prost(message, required, tag = "1")]
    pub(crate) region: RegionInfo,
    #[prost(message, optional, tag = "2")]
    pub(crate) server: Option<ServerName>,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct RegionInfo {
    #[prost(bytes, required, tag = "3")]
    pub(crate) start_key: Vec<u8>,
    #[prost(bytes, required, tag = "4")]
    pub(crate) end_key: Vec<u8>,
    #[prost(bool, required, tag = "5")]
    pub(crate) is_offline: bool,
    #[prost(bool, required, tag = "6")]
    pub(crate) is_split: bool,
    #[prost(int32, required, tag = "7")]
    pub(crate) replica: i32,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct TableState {
    #[prost(int32, required, tag = "1")]
    pub(crate) state: i32,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct RegionSpecifier {
    #[prost(int32, required, tag = "1")]
    pub(crate) kind: i32,
    #[prost(bytes, required, tag = "2")]
    pub(crate) name: Vec<u8>,
}

impl ServerName {
    pub(crate) fn address(&self) -> String {
        format!("{}:{}", self.host, self.port)
    }
}

impl RegionSpecifier {
    pub(crate) fn named(name: &[u8]) -> Self {
        const FULL_NAME: i32 = 1;
        Self { kind: FULL_NAME, name: name.to_vec() }
    }
}

/// Decodes a message as HBase stores it in a cell or in ZooKeeper.
pub(crate) fn decode_stored<M: Message + Default>(stored: &[u8]) -> Option<M> {
    M::decode(stored.strip_prefix(b"PBUF")?).ok()
}
