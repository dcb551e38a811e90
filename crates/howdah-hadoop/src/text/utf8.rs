//! Bytes to strings, with the same replacement characters as Java gives.

use std::borrow::Cow;

/// Borrows `bytes` if they are valid UTF-8, and otherwise copies them with U+FFFD for each bad sequence.
pub(crate) fn decode(mut bytes: &[u8]) -> Cow<'_, str> {
    // This check uses vector instructions, unlike the standard library's.
    if let Some(valid) = encoding_rs::UTF_8.decode_without_bom_handling_and_without_replacement(bytes) {
        return valid;
    }
    let mut text = String::with_capacity(bytes.len());
    while let Some(chunk) = bytes.utf8_chunks().next() {
        text.push_str(chunk.valid());
        bytes = &bytes[chunk.valid().len()..];
        // To Java an encoded surrogate is one bad sequence. To Rust each of its bytes is.
        let bad = match bytes {
            [] => break,
            [0xed, 0xa0..=0xbf, 0x80..=0xbf, ..] => 3,
            [0xed, 0xa0..=0xbf, ..] => 2,
            _ => chunk.invalid().len(),
        };
        text.push(char::REPLACEMENT_CHARACTER);
        bytes = &bytes[bad..];
    }
    Cow::Owned(text)
}
