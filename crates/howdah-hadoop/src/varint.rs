//! Hadoop's variable-length integers.
//!
//! -112 to 127 take one byte. Otherwise the first byte gives the sign and how many big-endian bytes follow.

use std::io::{self, Read};

#[inline]
pub(crate) fn read(input: &mut impl Read) -> io::Result<i64> {
    let mut first = [0];
    input.read_exact(&mut first)?;
    let (is_negative, length) = match first[0] as i8 {
        small @ -112.. => return Ok(small.into()),
        first @ -120.. => (false, (-112 - first) as usize),
        first => (true, (-120 - first) as usize),
    };
    let mut bytes = [0; 8];
    input.read_exact(&mut bytes[8 - length..])?;
    let value = i64::from_be_bytes(bytes);
    Ok(if is_negative { !value } else { value })
}

#[inline]
pub(crate) fn write(value: i64, out: &mut Vec<u8>) {
    if (-112..=127).contains(&value) {
        return out.push(value as u8);
    }
    let (base, magnitude) = if value < 0 { (-120, !value) } else { (-112, value) };
    let skipped = magnitude.leading_zeros() as usize / 8;
    out.push((base - (8 - skipped as i32)) as u8);
    out.extend_from_slice(&magnitude.to_be_bytes()[skipped..]);
}

/// Writes `bytes` after their length, as `Text` is stored.
#[inline]
pub(crate) fn write_prefixed(bytes: &[u8], out: &mut Vec<u8>) {
    write(bytes.len() as i64, out);
    out.extend_from_slice(bytes);
}

/// The bytes after a length, if there are exactly that many.
#[inline]
pub(crate) fn strip_prefix(mut bytes: &[u8]) -> Option<&[u8]> {
    (read(&mut bytes).ok()? == bytes.len() as i64).then_some(bytes)
}
