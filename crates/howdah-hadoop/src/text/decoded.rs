//! A whole file as a stream of text.

use bytes::Bytes;
use encoding_rs::Encoding;

use super::settings::{Charset, encoding, encoding_named};
use super::source::Source;
use crate::Result;
use crate::codec::Codec;
use crate::input::{FileSplit, ReadContext};

/// A file's text, decompressed and in UTF-8, with its line endings as they are and no byte order mark.
pub struct DecodedText(Source);

impl DecodedText {
    /// Starts fetching `file`, which must be a split of a whole file, without waiting for it.
    pub fn open(file: &FileSplit, context: &ReadContext) -> Result<Self> {
        Self::open_in(file, context, encoding(context.configuration())?)
    }

    /// As [`open`](Self::open), in the encoding that `label` names rather than the job's.
    pub fn open_as(file: &FileSplit, context: &ReadContext, label: &str) -> Result<Self> {
        Self::open_in(file, context, encoding_named("the option encoding", label)?)
    }

    fn open_in(file: &FileSplit, context: &ReadContext, encoding: &'static Encoding) -> Result<Self> {
        let codec = Codec::of_file(file.path())?;
        let charset = Charset { encoding, path: file.path().clone(), context: context.clone() };
        Ok(Self(Source::new(context.open(file), codec).converted(charset)))
    }

    /// The next piece of text, which may be empty, or `None` after the last.
    pub fn next_chunk(&mut self) -> Result<Option<Bytes>> {
        self.0.next_chunk()
    }
}
