//! The bytes in which a split's records are found: as stored, decompressed, or converted to UTF-8.

use std::io::Read;

use bytes::Bytes;

use super::settings::Charset;
use crate::codec::{Bzip2Blocks, Codec, Decoder};
use crate::input::SplitReader;
use crate::{Error, Result};

const DECODED_CHUNK: usize = 256 << 10;

pub(super) enum Source {
    Plain(SplitReader),
    Bzip2(Box<Bzip2Blocks>),
    /// A failure waits here while the text before it is read.
    Compressed(Box<(Decoder<SplitReader>, Option<Error>)>),
    /// The decoder is `None` after the end.
    Converted(Box<(Source, Option<encoding_rs::Decoder>, Charset)>),
}

impl Source {
    pub(super) fn new(input: SplitReader, codec: Option<Codec>) -> Self {
        let is_whole = input.file_split().length() == input.file_split().file().length;
        match codec {
            None => Self::Plain(input),
            Some(Codec::Bzip2) if !is_whole => Self::Bzip2(Box::new(Bzip2Blocks::new(input))),
            Some(_) => Self::Compressed(Box::new((Decoder::new(codec, input), None))),
        }
    }

    /// Converts a whole file to UTF-8. A byte order mark is dropped, and tells UTF-16's byte order.
    pub(super) fn converted(self, charset: Charset) -> Self {
        Self::Converted(Box::new((self, Some(charset.encoding.new_decoder()), charset)))
    }

    /// The position of the first byte. Only in a plain file is a position a file offset.
    pub(super) fn start(&self) -> u64 {
        match self {
            Self::Plain(input) => input.file_split().start(),
            _ => 0,
        }
    }

    /// The position at which the split ends. It may be `u64::MAX` until a chunk beyond it has been returned.
    pub(super) fn end(&self) -> u64 {
        match self {
            Self::Plain(input) => input.file_split().end(),
            Self::Bzip2(blocks) => blocks.owned_length().unwrap_or(u64::MAX),
            Self::Compressed(_) | Self::Converted(_) => u64::MAX,
        }
    }

    /// The next bytes, which may be none, or `None` at the end of the file.
    pub(super) fn next_chunk(&mut self) -> Result<Option<Bytes>> {
        match self {
            Self::Plain(input) => input.next_chunk(),
            Self::Bzip2(blocks) => blocks.next_block(),
            Self::Compressed(parts) => {
                let (decoder, failure) = &mut **parts;
                failure.clone().map_or(Ok(()), Err)?;
                let mut chunk = Vec::with_capacity(DECODED_CHUNK);
                let read = decoder.by_ref().take(DECODED_CHUNK as u64).read_to_end(&mut chunk);
                *failure = read.err().map(|error| decoder.get_ref().explain(decoder.get_ref().position(), error));
                Ok((failure.is_some() || !chunk.is_empty()).then(|| chunk.into()))
            }
            Self::Converted(parts) => {
                let (source, state, charset) = &mut **parts;
                let Some(decoder) = state else { return Ok(None) };
                let chunk = source.next_chunk()?;
                let bytes = chunk.as_deref().unwrap_or_default();
                let room = decoder.max_utf8_buffer_length(bytes.len()).expect("a chunk is far smaller than memory");
                let mut text = String::with_capacity(room);
                let (_, _, is_lossy) = decoder.decode_to_string(bytes, &mut text, chunk.is_none());
                if is_lossy {
                    charset.warn();
                }
                if chunk.is_none() {
                    *state = None;
                }
                Ok(Some(text.into()))
            }
        }
    }
}
