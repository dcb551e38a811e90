//! Text files, as lines or whole.
//!
//! LF, CR and CRLF each end a line, unless `textinputformat.record.delimiter` names another ending. A byte order mark
//! at the start of a file is dropped. Compressed files are recognized by their suffix.
//!
//! [`LineReader`] lends lines out of the read buffer. The formats give owned records.

mod decoded;
mod delimiter;
mod formats;
mod lines;
mod scanner;
mod settings;
mod source;
pub(crate) mod utf8;
mod whole;

pub use self::decoded::DecodedText;
pub use self::formats::{LineRecords, TextBytesFormat, TextFormat, TextWithOffsetFormat, TextWithPathFormat};
pub use self::lines::LineReader;
pub use self::whole::{WholeBinaryFormat, WholeFileRecord, WholeTextFormat};
