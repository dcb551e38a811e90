//! The settings of text input, and what they mean for splitting.

use std::borrow::Cow;

use encoding_rs::{Encoding, UTF_8};

use super::delimiter::Delimiter;
use super::utf8;
use crate::codec::Codec;
use crate::input::{ENCODING, ReadContext, SizeLimit};
use crate::{Configuration, Error, FilePath, Result};

const DELIMITER: &str = "textinputformat.record.delimiter";
pub(super) const SKIP_LENGTH: &str = "mapreduce.input.linerecordreader.line.maxlength";

pub(super) struct LineSettings {
    pub(super) delimiter: Delimiter,
    pub(super) encoding: &'static Encoding,
    /// Whether the file must become UTF-8 before its delimiters can be found.
    pub(super) decodes_first: bool,
    pub(super) limit: SizeLimit,
    /// Lines of this many bytes or more, with their ending, are left out.
    pub(super) skip_length: usize,
}

impl LineSettings {
    pub(super) fn new(conf: &Configuration) -> Result<Self> {
        let delimiter = conf.get_raw(DELIMITER).unwrap_or_default();
        // Bad bytes become U+FFFD, and would then pass for delimiters.
        if delimiter.contains(char::REPLACEMENT_CHARACTER) {
            return Err(Error::setting(DELIMITER, "it holds U+FFFD; write the setting in UTF-8"));
        }
        let encoding = encoding(conf)?;
        // In GBK, Big5, Shift_JIS and the like, any byte from `0` up can be the second of a character.
        let is_whole_character = |byte: u8| byte < b'0' || (byte.is_ascii() && encoding.is_single_byte());
        let found_in_stored_bytes = encoding.is_ascii_compatible() && delimiter.bytes().all(is_whole_character);
        let skip_length = match conf.get_size(SKIP_LENGTH)? {
            Some(0) => return Err(Error::setting(SKIP_LENGTH, "0 would leave out every line; unset it")),
            length => length.and_then(|length| usize::try_from(length).ok()).unwrap_or(usize::MAX),
        };
        Ok(Self {
            delimiter: Delimiter::new(delimiter.as_bytes()),
            encoding,
            decodes_first: encoding != UTF_8 && !found_in_stored_bytes,
            limit: SizeLimit::from_settings(conf)?,
            skip_length,
        })
    }

    pub(super) fn can_split(&self, codec: Option<Codec>) -> bool {
        !self.decodes_first && matches!(codec, None | Some(Codec::Bzip2))
    }
}

pub(super) fn encoding(conf: &Configuration) -> Result<&'static Encoding> {
    let Some(label) = conf.get(ENCODING).filter(|label| !label.is_empty()) else { return Ok(UTF_8) };
    encoding_named(ENCODING, &label)
}

/// `key` is what gave the label.
pub(super) fn encoding_named(key: &str, label: &str) -> Result<&'static Encoding> {
    Encoding::for_label_no_replacement(label.as_bytes()).ok_or_else(|| {
        Error::setting(key, format!("{label:?} is not known; use a name such as utf-8, gbk, latin1 or utf-16"))
    })
}

/// Turns one file's bytes into text, and warns if they are not in the encoding.
#[derive(Clone)]
pub(super) struct Charset {
    pub(super) encoding: &'static Encoding,
    pub(super) path: FilePath,
    pub(super) context: ReadContext,
}

impl Charset {
    pub(super) fn decode<'a>(&self, bytes: &'a [u8]) -> Cow<'a, str> {
        let (text, is_lossy) = if self.encoding == UTF_8 {
            let text = utf8::decode(bytes);
            let is_lossy = matches!(text, Cow::Owned(_));
            (text, is_lossy)
        } else {
            self.encoding.decode_without_bom_handling(bytes)
        };
        if is_lossy {
            self.warn();
        }
        text
    }

    pub(super) fn warn(&self) {
        self.context.warn(format!(
            "{} is not valid {}, so its text may read as U+FFFD; set {ENCODING} to its encoding, such as gbk, latin1 \
             or utf-16",
            self.path,
            self.encoding.name()
        ));
    }
}
