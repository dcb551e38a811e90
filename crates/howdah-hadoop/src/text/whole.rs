//! The input formats in which each file is one record.

use encoding_rs::Encoding;
use serde::{Deserialize, Serialize};

use super::settings::{self, Charset};
use super::source::Source;
use crate::codec::Codec;
use crate::input::{FileSplit, InputFormat, ReadContext, SizeLimit};
use crate::{Configuration, FilePath, Result};

/// Each file's URL and its text, decompressed if its suffix names a codec.
///
/// Line endings are kept and a byte order mark is dropped.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct WholeTextFormat;

/// Each file's URL and its bytes as stored, whatever its suffix.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct WholeBinaryFormat;

/// The one record of a file in a whole-file format.
pub struct WholeFileRecord<T> {
    /// `None` once read.
    source: Option<Source>,
    path: FilePath,
    limit: SizeLimit,
    stored_length: usize,
    convert: Box<dyn Fn(Vec<u8>) -> T + Send>,
}

impl<T> WholeFileRecord<T> {
    fn open(
        split: &FileSplit,
        context: &ReadContext,
        codec: Option<Codec>,
        convert: impl Fn(Vec<u8>) -> T + Send + 'static,
    ) -> Result<Self> {
        let (file, limit) = (split.file(), SizeLimit::from_settings(context.configuration())?);
        if codec.is_none() && file.length > limit.0 as u64 {
            return Err(limit.exceeded(&file.path, "the file, read as one record,"));
        }
        Ok(Self {
            source: Some(Source::new(context.open(&FileSplit::new(file.clone(), 0, file.length)), codec)),
            path: file.path.clone(),
            limit,
            stored_length: file.length.min(limit.0 as u64) as usize,
            convert: Box::new(convert),
        })
    }

    fn read(&self, mut source: Source) -> Result<(String, T)> {
        let mut content = Vec::with_capacity(self.stored_length);
        while let Some(chunk) = source.next_chunk()? {
            if content.len() + chunk.len() > self.limit.0 {
                return Err(self.limit.exceeded(&self.path, "the decompressed file, read as one record,"));
            }
            content.extend_from_slice(&chunk);
        }
        Ok((self.path.to_string(), (self.convert)(content)))
    }
}

impl<T> Iterator for WholeFileRecord<T> {
    type Item = Result<(String, T)>;

    fn next(&mut self) -> Option<Self::Item> {
        self.source.take().map(|source| self.read(source))
    }
}

impl InputFormat for WholeTextFormat {
    type Record = (String, String);
    type Reader = WholeFileRecord<String>;

    fn open(&self, split: &FileSplit, context: &ReadContext) -> Result<Self::Reader> {
        let encoding = settings::encoding(context.configuration())?;
        let charset = Charset { encoding, path: split.path().clone(), context: context.clone() };
        WholeFileRecord::open(split, context, Codec::of_file(split.path())?, move |content| {
            let (encoding, mark) = Encoding::for_bom(&content).unwrap_or((encoding, 0));
            Charset { encoding, ..charset.clone() }.decode(&content[mark..]).into_owned()
        })
    }

    fn is_splittable(&self, path: &FilePath, conf: &Configuration) -> Result<bool> {
        settings::encoding(conf)?;
        Codec::of_file(path).map(|_| false)
    }

    fn reads_whole_files(&self) -> bool {
        true
    }
}

impl InputFormat for WholeBinaryFormat {
    type Record = (String, Vec<u8>);
    type Reader = WholeFileRecord<Vec<u8>>;

    fn open(&self, split: &FileSplit, context: &ReadContext) -> Result<Self::Reader> {
        WholeFileRecord::open(split, context, None, |content| content)
    }

    fn reads_whole_files(&self) -> bool {
        true
    }
}
