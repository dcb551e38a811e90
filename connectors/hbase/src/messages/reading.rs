//! Scans and their filters.

use prost::Message;

use super::catalog::RegionSpecifier;

#[derive(Clone, PartialEq, Message)]
pub(crate) struct ScanRequest {
    #[prost(message, optional, tag = "1")]
    pub(crate) region: Option<RegionSpecifier>,
    #[prost(message, optional, tag = "2")]
    pub(crate) scan: Option<ScanSpecification>,
    #[prost(uint64, optional, tag = "3")]
    pub(crate) scanner_id: Option<u64>,
    #[prost(uint32, required, tag = "4")]
    pub(crate) rows: u32,
    #[prost(bool, required, tag = "5")]
    pub(crate) close: bool,
    #[prost(uint64, optional, tag = "6")]
    pub(crate) sequence: Option<u64>,
    #[prost(bool, required, tag = "7")]
    pub(crate) takes_parts: bool,
    #[prost(bool, required, tag = "8")]
    pub(crate) takes_heartbeats: bool,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct ScanSpecification {
    #[prost(message, repeated, tag = "1")]
    pub(crate) columns: Vec<Column>,
    #[prost(bytes, required, tag = "3")]
    pub(crate) start: Vec<u8>,
    #[prost(bytes, required, tag = "4")]
    pub(crate) stop: Vec<u8>,
    #[prost(message, optional, tag = "5")]
    pub(crate) filter: Option<Filter>,
    #[prost(message, optional, tag = "6")]
    pub(crate) times: Option<TimeRange>,
    #[prost(uint32, optional, tag = "7")]
    pub(crate) versions: Option<u32>,
    #[prost(bool, required, tag = "8")]
    pub(crate) cache_blocks: bool,
    #[prost(uint64, optional, tag = "10")]
    pub(crate) answer_size: Option<u64>,
    #[prost(bool, required, tag = "13")]
    pub(crate) loads_families_lazily: bool,
    #[prost(bool, required, tag = "15")]
    pub(crate) is_reversed: bool,
    #[prost(bool, required, tag = "21")]
    pub(crate) includes_start: bool,
    #[prost(bool, required, tag = "22")]
    pub(crate) includes_stop: bool,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct Column {
    #[prost(bytes, required, tag = "1")]
    pub(crate) family: Vec<u8>,
    #[prost(bytes, repeated, tag = "2")]
    pub(crate) qualifiers: Vec<Vec<u8>>,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct TimeRange {
    #[prost(int64, required, tag = "1")]
    pub(crate) from: i64,
    #[prost(int64, required, tag = "2")]
    pub(crate) to: i64,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct ScanResponse {
    #[prost(uint32, repeated, tag = "1")]
    pub(crate) cell_counts: Vec<u32>,
    #[prost(uint64, optional, tag = "2")]
    pub(crate) scanner_id: Option<u64>,
    #[prost(bool, optional, tag = "3")]
    pub(crate) has_more: Option<bool>,
    #[prost(bool, repeated, tag = "7")]
    pub(crate) may_be_partial: Vec<bool>,
    #[prost(bool, optional, tag = "8")]
    pub(crate) has_more_in_region: Option<bool>,
}

/// A comparator has the same fields.
#[derive(Clone, PartialEq, Message)]
pub(crate) struct Filter {
    #[prost(string, required, tag = "1")]
    pub(crate) class: String,
    #[prost(bytes, required, tag = "2")]
    pub(crate) arguments: Vec<u8>,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct FilterList {
    #[prost(int32, required, tag = "1")]
    pub(crate) operator: i32,
    #[prost(message, repeated, tag = "2")]
    pub(crate) filters: Vec<Filter>,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct KeyOnlyFilter {
    #[prost(bool, required, tag = "1")]
    pub(crate) gives_lengths: bool,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct CompareFilter {
    #[prost(int32, required, tag = "1")]
    pub(crate) operator: i32,
    #[prost(message, required, tag = "2")]
    pub(crate) comparator: Filter,
}

/// Any message whose only field is bytes or another message.
#[derive(Clone, PartialEq, Message)]
pub(crate) struct Wrapper {
    #[prost(bytes, required, tag = "1")]
    pub(crate) content: Vec<u8>,
}
