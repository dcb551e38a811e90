//! The fields of HBase's protobuf messages that this client uses.
//!
//! A field that is marked `required` is always sent, and reads as its type's default when it is absent.

mod catalog;
mod reading;
mod rpc;
mod writing;

pub(crate) use catalog::*;
pub(crate) use reading::*;
pub(crate) use rpc::*;
pub(crate) use writing::*;
