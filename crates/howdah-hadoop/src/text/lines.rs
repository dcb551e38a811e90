//! Lines lent out of the read buffer, a batch at a time.

use std::borrow::Cow;

use encoding_rs::{Encoding, UTF_8};

use super::scanner::Scanner;
use super::settings::{Charset, LineSettings};
use super::source::Source;
use crate::codec::Codec;
use crate::input::{FileSplit, ReadContext};
use crate::{Error, Result};

/// Reads a split's lines with no allocation or copy per line.
///
/// Each call lends a batch of up to 128 KiB of lines, or one longer line. Only a line that lies across two read
/// buffers is copied.
///
/// ```
/// # use howdah_hadoop::{Result, input::{FileSplit, ReadContext}, text::LineReader};
/// fn count_errors(split: &FileSplit, context: &ReadContext) -> Result<usize> {
///     let mut reader = LineReader::open(split, context)?;
///     let mut errors = 0;
///     while let Some(lines) = reader.next_strs()? {
///         errors += lines.filter(|line| line.starts_with("ERROR")).count();
///     }
///     Ok(errors)
/// }
/// ```
pub struct LineReader {
    scanner: Scanner,
    /// How the scanner's bytes are encoded.
    charset: Charset,
    at_file_start: bool,
    /// The length of the byte order mark that the batch starts with.
    mark: usize,
    /// The batch as text, if its bytes could not be borrowed.
    decoded: String,
}

impl LineReader {
    /// Starts fetching `split`, without waiting for it.
    pub fn open(split: &FileSplit, context: &ReadContext) -> Result<Self> {
        let settings = LineSettings::new(context.configuration())?;
        let (path, codec) = (split.path(), Codec::of_file(split.path())?);
        if split.length() < split.file().length && !settings.can_split(codec) {
            return Err(Error::invalid(format!("{path} cannot be read in parts with its codec or encoding")));
        }
        let mut charset = Charset { encoding: settings.encoding, path: path.clone(), context: context.clone() };
        let mut source = Source::new(context.open(split), codec);
        if settings.decodes_first {
            source = source.converted(charset.clone());
            charset.encoding = UTF_8;
        }
        let scanner = Scanner::new(source, settings, split, context);
        Ok(Self { scanner, charset, at_file_start: split.start() == 0, mark: 0, decoded: String::new() })
    }

    /// The next lines, without their endings, or `None` after the last.
    ///
    /// The bytes are as stored and are not validated, unless `howdah.input.encoding` is set: they are then UTF-8.
    #[inline]
    pub fn next_bytes(&mut self) -> Result<Option<impl Iterator<Item = &[u8]>>> {
        if !self.advance()? {
            return Ok(None);
        }
        let mut batch = &self.scanner.batch()[self.mark..];
        if self.charset.encoding != UTF_8 {
            batch = lend(self.charset.decode(batch), &mut self.decoded).as_bytes();
        }
        Ok(Some(self.scanner.settings.delimiter.spans(batch).map(move |span| &batch[span])))
    }

    /// The next lines as strings, or `None` after the last.
    ///
    /// Bytes that are not valid in the encoding become U+FFFD, and the context gets a warning.
    #[inline]
    pub fn next_strs(&mut self) -> Result<Option<impl Iterator<Item = &str>>> {
        if !self.advance()? {
            return Ok(None);
        }
        let text = lend(self.charset.decode(&self.scanner.batch()[self.mark..]), &mut self.decoded);
        Ok(Some(self.scanner.settings.delimiter.spans(text.as_bytes()).map(move |span| &text[span])))
    }

    /// Counts the remaining lines without decoding them.
    pub fn count(mut self) -> Result<u64> {
        let mut lines = 0;
        while self.advance()? {
            lines += self.scanner.settings.delimiter.count(&self.scanner.batch()[self.mark..]) as u64;
        }
        Ok(lines)
    }

    /// The offsets of the lines that were returned last. The first line's counts the byte order mark as its own.
    pub(super) fn offsets(&self) -> impl Iterator<Item = u64> {
        let spans = self.scanner.settings.delimiter.spans(&self.scanner.batch()[self.mark..]);
        spans
            .map(|span| self.scanner.batch_position() + if span.start == 0 { 0 } else { span.start + self.mark } as u64)
    }

    pub(super) fn path(&self) -> String {
        self.charset.path.to_string()
    }

    fn advance(&mut self) -> Result<bool> {
        self.mark = 0;
        if !self.scanner.advance()? {
            return Ok(false);
        }
        if std::mem::take(&mut self.at_file_start) && self.scanner.batch_position() == 0 {
            match Encoding::for_bom(self.scanner.batch()) {
                Some((encoding, length)) if encoding == UTF_8 => self.mark = length,
                // Even the number of lines is wrong if UTF-16 is read as bytes.
                Some(_) => self.charset.warn(),
                None => {}
            }
        }
        Ok(true)
    }
}

fn lend<'a>(text: Cow<'a, str>, keeper: &'a mut String) -> &'a str {
    match text {
        Cow::Borrowed(text) => text,
        Cow::Owned(text) => {
            *keeper = text;
            keeper
        }
    }
}
