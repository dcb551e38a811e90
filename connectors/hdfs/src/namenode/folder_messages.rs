//! The messages about a folder's permissions, policies, quota and encryption zone.

use prost::Message;

use super::messages::{Permission, Request, requests};

requests! {
    "setPermission": SetPermission => (),
    "getStoragePolicy": GetStoragePolicy => StoragePolicyAnswer,
    "setStoragePolicy": SetStoragePolicy => (),
    "setErasureCodingPolicy": SetErasureCoding => (),
    "getQuotaUsage": GetQuotaUsage => QuotaAnswer,
    "getEZForPath": GetZone => ZoneAnswer,
}

#[derive(Clone, Message)]
pub(crate) struct GetZone {
    #[prost(string, required, tag = "1")]
    pub(crate) path: String,
}

#[derive(Clone, Message)]
pub(crate) struct ZoneAnswer {
    #[prost(message, required, tag = "1")]
    pub(crate) zone: Zone,
}

#[derive(Clone, Message)]
pub(crate) struct Zone {
    #[prost(string, required, tag = "2")]
    pub(crate) root: String,
}

#[derive(Clone, Message)]
pub(crate) struct SetPermission {
    #[prost(string, required, tag = "1")]
    pub(crate) path: String,
    #[prost(message, required, tag = "2")]
    pub(crate) permission: Permission,
}

#[derive(Clone, Message)]
pub(crate) struct GetStoragePolicy {
    #[prost(string, required, tag = "1")]
    pub(crate) path: String,
}

#[derive(Clone, Message)]
pub(crate) struct StoragePolicyAnswer {
    #[prost(message, required, tag = "1")]
    pub(crate) policy: StoragePolicy,
}

#[derive(Clone, Message)]
pub(crate) struct StoragePolicy {
    #[prost(string, required, tag = "2")]
    pub(crate) name: String,
}

#[derive(Clone, Message)]
pub(crate) struct SetStoragePolicy {
    #[prost(string, required, tag = "1")]
    pub(crate) path: String,
    #[prost(string, required, tag = "2")]
    pub(crate) name: String,
}

#[derive(Clone, Message)]
pub(crate) struct SetErasureCoding {
    #[prost(string, required, tag = "1")]
    pub(crate) path: String,
    #[prost(string, required, tag = "2")]
    pub(crate) name: String,
}

#[derive(Clone, Message)]
pub(crate) struct GetQuotaUsage {
    #[prost(string, required, tag = "1")]
    pub(crate) path: String,
}

#[derive(Clone, Message)]
pub(crate) struct QuotaAnswer {
    #[prost(message, required, tag = "1")]
    pub(crate) usage: QuotaUsage,
}

/// A quota that is not set is negative.
#[derive(Clone, Message)]
pub(crate) struct QuotaUsage {
    #[prost(int64, required, tag = "1")]
    pub(crate) names: i64,
    #[prost(int64, required, tag = "2")]
    pub(crate) name_quota: i64,
    #[prost(int64, required, tag = "3")]
    pub(crate) space: i64,
    #[prost(int64, required, tag = "4")]
    pub(crate) space_quota: i64,
    #[prost(message, required, tag = "5")]
    pub(crate) by_storage: StorageQuotas,
}

#[derive(Clone, Message)]
pub(crate) struct StorageQuotas {
    #[prost(message, repeated, tag = "1")]
    pub(crate) each: Vec<StorageQuota>,
}

#[derive(Clone, Message)]
pub(crate) struct StorageQuota {
    #[prost(int32, required, tag = "1")]
    pub(crate) storage: i32,
    #[prost(int64, required, tag = "2")]
    pub(crate) quota: i64,
    #[prost(int64, required, tag = "3")]
    pub(crate) space: i64,
}
