//! Gives Arrow's parsers the text of a split.

use std::io::{self, BufRead, Read};

use bytes::{Buf, Bytes};
use howdah_hadoop::input::{FileSplit, ReadContext};
use howdah_hadoop::text::LineReader;
use howdah_hadoop::{FileStatus, Result};

/// How many rows of a file give its columns' types, unless `schema_infer_max_rec` says otherwise.
pub(super) const SAMPLE_ROWS: usize = 1000;

pub(super) fn all_of(file: &FileStatus) -> FileSplit {
    FileSplit::new(file.file_version(), 0, file.length)
}

/// Reads the pieces that `next` gives, until it gives `None`.
pub(super) struct Text {
    next: Box<dyn FnMut() -> Result<Option<Bytes>>>,
    piece: Option<Bytes>,
}

impl Text {
    pub(super) fn new(next: impl FnMut() -> Result<Option<Bytes>> + 'static) -> Self {
        Self { next: Box::new(next), piece: Some(Bytes::new()) }
    }

    /// The lines that belong to `part`, each of which `check` sees first.
    pub(super) fn lines(
        part: &FileSplit,
        input: &ReadContext,
        mut check: impl FnMut(&[u8]) -> Result<()> + 'static,
    ) -> Result<Self> {
        let mut reader = LineReader::open(part, input)?;
        Ok(Self::new(move || {
            let Some(lines) = reader.next_strs()? else { return Ok(None) };
            let mut text = Vec::new();
            for line in lines {
                let start = text.len();
                text.extend_from_slice(line.as_bytes());
                text.push(b'\n');
                check(&text[start..])?;
            }
            Ok(Some(text.into()))
        }))
    }
}

impl BufRead for Text {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        while self.piece.as_ref().is_some_and(Bytes::is_empty) {
            self.piece = (self.next)()?;
        }
        Ok(self.piece.as_deref().unwrap_or_default())
    }

    fn consume(&mut self, bytes: usize) {
        self.piece.iter_mut().for_each(|piece| piece.advance(bytes));
    }
}

impl Read for Text {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        let length = self.fill_buf()?.read(into)?;
        self.consume(length);
        Ok(length)
    }
}
