//! What a sweep must know of an application.

use std::time::SystemTime;

/// What one application has in the store.
#[derive(Debug, Default)]
pub(super) struct Usage {
    pub(super) files: u64,
    pub(super) bytes: u64,
    pub(super) newest: Option<SystemTime>,
}

impl Usage {
    pub(super) fn add(&mut self, bytes: u64, modified: SystemTime) {
        self.files += 1;
        self.bytes += bytes;
        self.newest = self.newest.max(Some(modified));
    }
}
