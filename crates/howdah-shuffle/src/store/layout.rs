//! The names of shuffle files, which are the same on local disk and in shared storage.
//!
//! ```text
//! howdah-shuffle/APPLICATION/alive.howdah
//! howdah-shuffle/APPLICATION/SHUFFLE/[SPREAD/]MAP-ATTEMPT.howdah
//! ```
//!
//! Only files in these folders whose names end in `.howdah` are ever removed.

use crate::{Error, FileId, Result};

pub(super) const ROOT: &str = "howdah-shuffle";
pub(super) const SUFFIX: &str = ".howdah";
/// Its time of modification is the application's last sign of life.
pub(super) const ALIVE: &str = "alive.howdah";
pub(super) const SCRATCH: &str = "scratch";

/// S3 limits the rate of requests for each prefix.
const SPREAD_PREFIXES: u32 = 16;
const LONGEST_APPLICATION_ID: usize = 128;

/// An application id that is safe as one segment of a path.
#[derive(Clone, Copy, Debug)]
pub(super) struct Application<'a>(&'a str);

impl<'a> Application<'a> {
    pub(super) fn new(id: &'a str) -> Result<Self> {
        let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_');
        if (1..=LONGEST_APPLICATION_ID).contains(&id.len()) && id.bytes().all(is_plain) {
            return Ok(Self(id));
        }
        let shown: String = id.chars().take(LONGEST_APPLICATION_ID).collect();
        Err(Error::other(format_args!(
            "{shown:?} is not an application id: it must be 1 to {LONGEST_APPLICATION_ID} letters, digits, - and _"
        )))
    }

    pub(super) fn folder(self) -> &'a str {
        self.0
    }
}

pub(super) fn file_name(file: &FileId) -> String {
    format!("{}-{}{SUFFIX}", file.map, file.attempt)
}

pub(super) fn spread_folder(file: &FileId) -> String {
    format!("{:x}", file.map % SPREAD_PREFIXES)
}

pub(super) fn is_ours(file_name: &str) -> bool {
    file_name.ends_with(SUFFIX)
}
