//! The keys that sign a bucket's requests: where they are fetched, how they stay fresh, and how tasks get a driver's.

mod fetch;
mod sharing;
mod signer;

pub(crate) use self::sharing::{Shared, Sharer};
pub(crate) use self::signer::Signer;
