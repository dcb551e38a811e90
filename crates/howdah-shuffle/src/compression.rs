//! When blocks are compressed.

use std::str::FromStr;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use lz4_flex::block::{compress_into, get_maximum_output_size};
use serde::{Deserialize, Serialize};

use crate::Error;

/// Compression pays if it saves one byte in this many.
const LEAST_SAVING: usize = 8;
/// The most blocks that are skipped between two tries.
const LONGEST_PAUSE: u32 = 64;
/// The time of a smaller upload shows the latency of the link, and not its speed.
const LEAST_TIMED_BYTES: u64 = 4 << 20;

/// Where blocks are compressed with LZ4. Data that does not shrink is stored as it is in any case.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Compression {
    /// In shared storage while uploads are slower than LZ4, and not on local disk, where the page cache is faster.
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

/// The speed of the latest large upload to shared storage, in bytes a second. Zero if there has been none.
#[derive(Debug, Default)]
pub(crate) struct Link(AtomicU64);

impl Link {
    pub(crate) fn note_upload(&self, bytes: u64, time: Duration) {
        if bytes >= LEAST_TIMED_BYTES {
            self.0.store((bytes as f64 / time.as_secs_f64()) as u64, Relaxed);
        }
    }

    fn carries(&self, bytes: usize, within: Duration) -> bool {
        self.0.load(Relaxed) as f64 * within.as_secs_f64() > bytes as f64
    }
}

/// LZ4 that pauses, for longer each time, while the data does not shrink or the link is the quicker.
#[derive(Debug, Default)]
pub(crate) struct Compressor {
    link: Arc<Link>,
    pause: u32,
    to_skip: u32,
}

impl Compressor {
    pub(crate) fn racing(link: Arc<Link>) -> Self {
        Self { link, ..Self::default() }
    }

    /// The compressed form of `plain`, if it is worth having.
    pub(crate) fn compress(&mut self, plain: &[u8]) -> Option<Vec<u8>> {
        if self.to_skip > 0 {
            self.to_skip -= 1;
            return None;
        }
        let (start, mut packed) = (Instant::now(), vec![0; get_maximum_output_size(plain.len())]);
        let longest = plain.len() - plain.len() / LEAST_SAVING;
        let length = compress_into(plain, &mut packed).ok().filter(|length| *length <= longest);
        if length.is_some_and(|length| !self.link.carries(plain.len() - length, start.elapsed())) {
            self.pause = 0;
        } else {
            self.to_skip = self.pause;
            self.pause = (self.pause * 2).clamp(1, LONGEST_PAUSE);
        }
        packed.truncate(length?);
        Some(packed)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How many of 200 blocks of zeros are compressed, after an upload of these bytes in this time.
    fn compressed_after(bytes: u64, time: Duration) -> usize {
        let mut compressor = Compressor::default();
        compressor.link.note_upload(bytes, time);
        (0..200).filter_map(|_| compressor.compress(&[0; 4096])).count()
    }

    #[test]
    fn it_stands_aside_only_for_a_link_that_is_known_to_be_quicker() {
        assert_eq!(compressed_after(1 << 50, Duration::from_nanos(1)), 9);
        assert_eq!(compressed_after(LEAST_TIMED_BYTES, Duration::from_secs(1 << 20)), 200);
        assert_eq!(compressed_after(LEAST_TIMED_BYTES - 1, Duration::from_nanos(1)), 200);
    }
}
