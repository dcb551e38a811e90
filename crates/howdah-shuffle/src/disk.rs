//! Local files, as map outputs and spills use them.

use crate::{Error, Result};
use bytes::Bytes;
use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;

/// Gathers small frames, while those of the usual size pass it without a copy.
pub(crate) const WRITE_BUFFER_BYTES: usize = 32 << 10;

pub(crate) fn create_private_folder(folder: &Path) -> io::Result<()> {
    fs::DirBuilder::new().recursive(true).mode(0o700).create(folder)
}

/// Reads exactly `range`. `path` is for messages.
pub(crate) fn read_at(mut file: &File, path: &Path, range: Range<u64>) -> Result<Bytes> {
    let length = range.end - range.start;
    let mut bytes = Vec::with_capacity(length as usize);
    file.seek(SeekFrom::Start(range.start))
        .and_then(|_| file.take(length).read_to_end(&mut bytes))
        .map_err(|cause| Error::io("read", path, cause))?;
    if (bytes.len() as u64) < length {
        return Err(Error::truncated(path.display(), range.end));
    }
    Ok(bytes.into())
}
