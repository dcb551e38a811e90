//! Follows Arrow's CSV parser in and out of quotes, which it does not tell.

use datafusion::config::CsvOptions;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Place {
    RowStart,
    /// Where a quote opens a value: at its start, or right after a quote that seemed to close it.
    ValueStart,
    Unquoted,
    Quoted,
    Escaped,
    Comment,
}

pub(super) struct Quotes {
    options: CsvOptions,
    place: Place,
    row_bytes: usize,
}

impl Quotes {
    pub(super) fn new(options: &CsvOptions) -> Self {
        Self { options: options.clone(), place: Place::RowStart, row_bytes: 0 }
    }

    pub(super) fn is_open(&self) -> bool {
        matches!(self.place, Place::Quoted | Place::Escaped)
    }

    /// How much has passed of a row that has not ended.
    pub(super) fn row_bytes(&self) -> usize {
        self.row_bytes
    }

    pub(super) fn pass(&mut self, mut text: &[u8]) {
        let CsvOptions { quote, delimiter, escape, comment, terminator, .. } = self.options;
        let ends_row = |byte: u8| terminator.map_or(byte == b'\n' || byte == b'\r', |end| byte == end);
        // Without a quote, only the last row can matter.
        if !self.is_open() && comment.is_none() && !text.contains(&quote) {
            text = &text[text.iter().rposition(|byte| ends_row(*byte)).unwrap_or(0)..];
        }
        for &byte in text {
            self.place = match self.place {
                Place::Quoted if byte == quote => Place::ValueStart,
                Place::Quoted if Some(byte) == escape => Place::Escaped,
                Place::Quoted | Place::Escaped => Place::Quoted,
                Place::Comment if byte == b'\n' => Place::RowStart,
                Place::Comment => Place::Comment,
                _ if ends_row(byte) => Place::RowStart,
                Place::RowStart if Some(byte) == comment => Place::Comment,
                Place::RowStart | Place::ValueStart if byte == quote => Place::Quoted,
                _ if byte == delimiter => Place::ValueStart,
                _ => Place::Unquoted,
            };
            self.row_bytes = if self.place == Place::RowStart { 0 } else { self.row_bytes + 1 };
        }
    }
}
