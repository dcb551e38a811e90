//! The messages of Hadoop's client protocol, cut down to the fields that we use.
//!
//! `required` here means "always sent", as Hadoop's parser insists; a field that is absent from an
//! answer reads as zero.

use howdah_hadoop::security::Token;
use prost::Message;

/// Longer than any block. Readers stay within the length that a listing found.
pub(crate) const ENDLESS: u64 = 1 << 40;

/// A call of Hadoop's `ClientProtocol` that is safe to send again: it is idempotent, or the
/// NameNode remembers its outcome by call id.
pub(crate) trait Request: Message {
    const METHOD: &str;
    type Response: Message + Default;
}

macro_rules! requests {
    ($($method:literal: $request:ty => $response:ty,)*) => {$(
        impl Request for $request {
            const METHOD: &str = $method;
            type Response = $response;
        }
    )*};
}
pub(super) use requests;

requests! {
    "getFileInfo": GetFileInfo => FileInfo,
    "getListing": GetListing => Listing,
    "getBlockLocations": GetBlockLocations => BlockLocations,
    "getServerDefaults": GetServerDefaults => ServerDefaults,
    "addBlock": AddBlock => AddedBlock,
    "abandonBlock": AbandonBlock => (),
    "mkdirs": Mkdirs => (),
    "rename2": Rename => (),
    "delete": Delete => (),
}

impl Status {
    pub(crate) fn is_dir(&self) -> bool {
        self.kind == 1
    }

    pub(crate) fn has_acl(&self) -> bool {
        self.flags & 1 != 0
    }

    /// Whether it is the root of an encryption zone, or lies in one.
    pub(crate) fn is_encrypted(&self) -> bool {
        self.flags & 2 != 0
    }

    pub(crate) fn is_snapshottable(&self) -> bool {
        self.flags & 8 != 0
    }
}

#[derive(Clone, Message)]
pub(crate) struct GetFileInfo {
    #[prost(string, required, tag = "1")]
    pub(crate) path: String,
}

#[derive(Clone, Message)]
pub(crate) struct FileInfo {
    #[prost(message, optional, tag = "1")]
    pub(crate) status: Option<Status>,
}

#[derive(Clone, Message)]
pub(crate) struct GetListing {
    #[prost(string, required, tag = "1")]
    pub(crate) path: String,
    #[prost(bytes, required, tag = "2")]
    pub(crate) start_after: Vec<u8>,
    #[prost(bool, required, tag = "3")]
    pub(crate) need_location: bool,
}

#[derive(Clone, Message)]
pub(crate) struct Listing {
    #[prost(message, optional, tag = "1")]
    pub(crate) page: Option<Page>,
}

#[derive(Clone, Message)]
pub(crate) struct Page {
    #[prost(message, repeated, tag = "1")]
    pub(crate) entries: Vec<Status>,
    #[prost(uint32, required, tag = "2")]
    pub(crate) remaining: u32,
}

#[derive(Clone, Message)]
pub(crate) struct Status {
    #[prost(int32, required, tag = "1")]
    pub(crate) kind: i32,
    #[prost(bytes, required, tag = "2")]
    pub(crate) name: Vec<u8>,
    #[prost(uint64, required, tag = "3")]
    pub(crate) length: u64,
    #[prost(message, required, tag = "4")]
    pub(crate) permission: Permission,
    #[prost(string, required, tag = "5")]
    pub(crate) owner: String,
    #[prost(uint64, required, tag = "7")]
    pub(crate) modified_ms: u64,
    #[prost(uint64, required, tag = "11")]
    pub(crate) block_size: u64,
    #[prost(message, optional, tag = "12")]
    pub(crate) locations: Option<Locations>,
    #[prost(uint64, required, tag = "13")]
    pub(crate) file_id: u64,
    #[prost(message, optional, tag = "15")]
    pub(crate) encryption: Option<Encryption>,
    #[prost(uint32, required, tag = "16")]
    pub(crate) storage_policy: u32,
    #[prost(message, optional, tag = "17")]
    pub(crate) erasure_coding: Option<ErasureCoding>,
    #[prost(uint32, required, tag = "18")]
    pub(crate) flags: u32,
}

/// A file's own key, which its zone's key has encrypted.
#[derive(Clone, Message)]
pub(crate) struct Encryption {
    #[prost(int32, required, tag = "1")]
    pub(crate) suite: i32,
    #[prost(bytes, required, tag = "3")]
    pub(crate) key: Vec<u8>,
    #[prost(bytes, required, tag = "4")]
    pub(crate) iv: Vec<u8>,
    #[prost(string, required, tag = "5")]
    pub(crate) zone_key: String,
    #[prost(string, required, tag = "6")]
    pub(crate) zone_key_version: String,
}

#[derive(Clone, Message)]
pub(crate) struct ErasureCoding {
    #[prost(string, optional, tag = "1")]
    pub(crate) name: Option<String>,
    #[prost(message, optional, tag = "2")]
    pub(crate) schema: Option<ErasureSchema>,
    #[prost(uint32, required, tag = "4")]
    pub(crate) id: u32,
}

#[derive(Clone, Message)]
pub(crate) struct ErasureSchema {
    #[prost(string, required, tag = "1")]
    pub(crate) codec: String,
}

#[derive(Clone, Message)]
pub(crate) struct GetBlockLocations {
    #[prost(string, required, tag = "1")]
    pub(crate) path: String,
    #[prost(uint64, required, tag = "2")]
    pub(crate) offset: u64,
    #[prost(uint64, required, tag = "3")]
    pub(crate) length: u64,
}

#[derive(Clone, Message)]
pub(crate) struct BlockLocations {
    #[prost(message, optional, tag = "1")]
    pub(crate) locations: Option<Locations>,
}

#[derive(Clone, Message)]
pub(crate) struct Locations {
    #[prost(message, repeated, tag = "2")]
    pub(crate) blocks: Vec<LocatedBlock>,
    #[prost(bool, required, tag = "3")]
    pub(crate) under_construction: bool,
    #[prost(message, optional, tag = "4")]
    pub(crate) last_block: Option<LocatedBlock>,
    #[prost(bool, required, tag = "5")]
    pub(crate) last_is_complete: bool,
    #[prost(message, optional, tag = "7")]
    pub(crate) erasure_coding: Option<ErasureCoding>,
}

#[derive(Clone, Message)]
pub(crate) struct GetServerDefaults {}

#[derive(Clone, Message)]
pub(crate) struct ServerDefaults {
    #[prost(message, required, tag = "1")]
    pub(crate) defaults: Defaults,
}

#[derive(Clone, Message)]
pub(crate) struct Defaults {
    /// Whether `dfs.encrypt.data.transfer` is set.
    #[prost(bool, tag = "6")]
    pub(crate) encrypts: bool,
}

#[derive(Clone, Message)]
pub(crate) struct LocatedBlock {
    #[prost(message, required, tag = "1")]
    pub(crate) block: Block,
    #[prost(uint64, required, tag = "2")]
    pub(crate) offset: u64,
    #[prost(message, repeated, tag = "3")]
    pub(crate) nodes: Vec<DataNode>,
    #[prost(message, required, tag = "5")]
    pub(crate) token: Token,
    #[prost(bool, repeated, tag = "6")]
    pub(crate) cached: Vec<bool>,
}

#[derive(Clone, Message)]
pub(crate) struct Block {
    #[prost(string, required, tag = "1")]
    pub(crate) pool: String,
    #[prost(uint64, required, tag = "2")]
    pub(crate) id: u64,
    #[prost(uint64, required, tag = "3")]
    pub(crate) generation: u64,
    #[prost(uint64, required, tag = "4")]
    pub(crate) length: u64,
}

#[derive(Clone, Message)]
pub(crate) struct DataNode {
    #[prost(message, required, tag = "1")]
    pub(crate) id: DataNodeId,
    #[prost(string, optional, tag = "8")]
    pub(crate) rack: Option<String>,
}

#[derive(Clone, Message)]
pub(crate) struct DataNodeId {
    #[prost(string, required, tag = "1")]
    pub(crate) address: String,
    #[prost(string, required, tag = "2")]
    pub(crate) host: String,
    #[prost(string, required, tag = "3")]
    pub(crate) uuid: String,
    #[prost(uint32, required, tag = "4")]
    pub(crate) transfer_port: u32,
    #[prost(uint32, required, tag = "5")]
    pub(crate) info_port: u32,
    #[prost(uint32, required, tag = "6")]
    pub(crate) ipc_port: u32,
}

#[derive(Clone, Message)]
pub(crate) struct AddBlock {
    #[prost(string, required, tag = "1")]
    pub(crate) path: String,
    #[prost(string, required, tag = "2")]
    pub(crate) holder: String,
    #[prost(message, optional, tag = "3")]
    pub(crate) previous: Option<Block>,
    #[prost(message, repeated, tag = "4")]
    pub(crate) excluded: Vec<DataNode>,
    #[prost(uint64, required, tag = "5")]
    pub(crate) file_id: u64,
}

#[derive(Clone, Message)]
pub(crate) struct AddedBlock {
    #[prost(message, required, tag = "1")]
    pub(crate) located: LocatedBlock,
}

#[derive(Clone, Message)]
pub(crate) struct AbandonBlock {
    #[prost(message, required, tag = "1")]
    pub(crate) block: Block,
    #[prost(string, required, tag = "2")]
    pub(crate) path: String,
    #[prost(string, required, tag = "3")]
    pub(crate) holder: String,
    #[prost(uint64, required, tag = "4")]
    pub(crate) file_id: u64,
}

#[derive(Clone, Message)]
pub(crate) struct Mkdirs {
    #[prost(string, required, tag = "1")]
    pub(crate) path: String,
    #[prost(message, required, tag = "2")]
    pub(crate) masked: Permission,
    #[prost(bool, required, tag = "3")]
    pub(crate) create_parents: bool,
    #[prost(message, required, tag = "4")]
    pub(crate) unmasked: Permission,
}

#[derive(Clone, Message)]
pub(crate) struct Permission {
    #[prost(uint32, required, tag = "1")]
    pub(crate) bits: u32,
}

#[derive(Clone, Message)]
pub(crate) struct Rename {
    #[prost(string, required, tag = "1")]
    pub(crate) from: String,
    #[prost(string, required, tag = "2")]
    pub(crate) to: String,
    #[prost(bool, required, tag = "3")]
    pub(crate) overwrite: bool,
}

#[derive(Clone, Message)]
pub(crate) struct Delete {
    #[prost(string, required, tag = "1")]
    pub(crate) path: String,
    #[prost(bool, required, tag = "2")]
    pub(crate) recursive: bool,
}
