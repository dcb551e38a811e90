//! When blocks are compressed.

use std::str::FromStr;

use lz4_flex::block::{compress_into, get_maximum_output_size};
use serde::{Deserialize, Serialize};

use crate::Error;

/// Compression pays if it saves one byte in this many.
const LEAST_SAVING: usize = 8;
/// The most blocks that are skipped between two tries.
const LONGEST_PAUSE: u32 = 64;

/// Where blocks are compressed with LZ4. Data that does not shrink is stored as it is in any case.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Compression {
    /// In shared storage, but not on local disk, where the page cache is faster than LZ4.
    #[default]
    Auto,
    /// On local disk too. It suits slow or small disks, and blocks that cross a network.
    Always,
    /// Nowhere.
    Never,
}

impl FromStr for Compression {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        match text.trim().to_ascii_lowercase().as_str() {
            "auto" => Ok(Self::Auto),
            "always" | "true" => Ok(Self::Always),
            "never" | "false" => Ok(Self::Never),
            _ => Err(Error::other(format_args!("{text:?} is not a choice of compression; use auto, always or never"))),
        }
    }
}

/// LZ4 that pauses, for longer each time, while the data does not shrink.
#[derive(Debug, Default)]
pub(crate) struct Compressor {
    pause: u32,
    to_skip: u32,
}

impl Compressor {
    /// The compressed form of `plain`, if it is worth having.
    pub(crate) fn compress(&mut self, plain: &[u8]) -> Option<Vec<u8>> {
        if self.to_skip > 0 {
            self.to_skip -= 1;
            return None;
        }
        let mut packed = vec![0; get_maximum_output_size(plain.len())];
        match compress_into(plain, &mut packed) {
            Ok(length) if length <= plain.len() - plain.len() / LEAST_SAVING => {
                self.pause = 0;
                packed.truncate(length);
                Some(packed)
            }
            _ => {
                self.to_skip = self.pause;
                self.pause = (self.pause * 2).clamp(1, LONGEST_PAUSE);
                None
            }
        }
    }
}
