//! A file's header, and the blocks of rows after it.

use std::collections::HashMap;
use std::io::{self, BufRead, Read};

use howdah_hadoop::FileVersion;
use howdah_hadoop::input::{FileSplit, ReadContext, SplitReader};

use super::codec::{Codec, NAMES};
use crate::{Error, Result};

const MAGIC: [u8; 4] = *b"Obj\x01";
const SCHEMA_KEY: &str = "avro.schema";
const CODEC_KEY: &str = "avro.codec";
/// Enough for most headers. A longer one takes more requests.
const HEADER_BYTES: u64 = 16 << 10;

pub(super) type Sync = [u8; 16];

pub(super) struct Header {
    metadata: HashMap<String, String>,
    codec: Codec,
    sync: Sync,
}

/// The blocks of one split.
pub(super) struct Blocks {
    pub(super) header: Header,
    reader: SplitReader,
    /// Whether the reader is just past a sync marker that starts in the split.
    is_at_ours: bool,
    input: ReadContext,
}

impl Header {
    /// Starts fetching that of `file`, without waiting for it.
    pub(super) fn start(file: &FileVersion, input: &ReadContext) -> SplitReader {
        input.open_exactly(&FileSplit::new(file.clone(), 0, HEADER_BYTES))
    }

    pub(super) fn read(reader: &mut SplitReader) -> Result<Self> {
        let (metadata, sync) = parse_header(reader).map_err(|error| reader.explain(reader.position(), error))?;
        let name = metadata.get(CODEC_KEY).map_or("null", String::as_str);
        let Some(&(_, codec)) = NAMES.iter().find(|(known, _)| *known == name) else {
            return Err(Error::reading(reader.file_split().path(), format!("its codec {name:?} is not supported")));
        };
        Ok(Self { metadata, codec, sync })
    }

    pub(super) fn value_of(&self, key: &str) -> Option<&str> {
        self.metadata.get(key).map(String::as_str)
    }

    pub(super) fn schema(&self) -> &str {
        self.value_of(SCHEMA_KEY).unwrap_or_default()
    }

    pub(super) fn is_compressed(&self) -> bool {
        self.codec != Codec::Null
    }
}

fn parse_header(reader: &mut SplitReader) -> io::Result<(HashMap<String, String>, Sync)> {
    if read_array(reader)? != MAGIC {
        return Err(io::Error::other("it is not an Avro file, which starts with Obj; read it in another format"));
    }
    let mut metadata = HashMap::new();
    loop {
        let count = read_long(reader)?;
        if count == 0 {
            return Ok((metadata, read_array(reader)?));
        }
        if count < 0 {
            read_long(reader)?;
        }
        for _ in 0..count.unsigned_abs() {
            let mut text = || read_bytes(reader).map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
            metadata.insert(text()?, text()?);
        }
    }
}

impl Blocks {
    /// Starts fetching `part`, and returns what waits for its first block.
    pub(super) fn start(part: &FileSplit, input: &ReadContext) -> impl FnOnce() -> Result<Self> + use<> {
        let top = (part.start() > 0).then(|| Header::start(part.file(), input));
        let (mut reader, input) = (input.open(part), input.clone());
        move || {
            let (header, is_found) = match top {
                None => (Header::read(&mut reader)?, true),
                Some(mut top) => {
                    let header = Header::read(&mut top)?;
                    let is_found = pass_sync(&mut reader, &header.sync)?;
                    (header, is_found)
                }
            };
            Ok(Self { header, is_at_ours: is_found && is_past_own_sync(&reader), reader, input })
        }
    }

    pub(super) fn position(&self) -> u64 {
        self.reader.position()
    }

    /// Appends the rows of the next block to `out` and counts them, if there is a block.
    pub(super) fn next(&mut self, out: &mut Vec<u8>) -> Result<Option<usize>> {
        let start = self.position();
        if !self.is_at_ours || start == self.reader.file_split().file().length {
            return Ok(None);
        }
        let rows = self.read_block(out).map_err(|error| self.reader.explain(start, error))?;
        self.is_at_ours = is_past_own_sync(&self.reader);
        Ok(Some(rows))
    }

    fn read_block(&mut self, out: &mut Vec<u8>) -> io::Result<usize> {
        let (rows, stored, before) = (read_long(&mut self.reader)?, read_bytes(&mut self.reader)?, out.len());
        if read_array(&mut self.reader)? != self.header.sync {
            return Err(io::Error::other("a block does not end with the file's sync marker"));
        }
        let check = |bytes| Ok(self.input.check_record_size(self.reader.file_split().path(), "a block", bytes)?);
        self.header.codec.decompress(&stored, out, check)?;
        let rows = usize::try_from(rows).ok().filter(|rows| *rows <= out.len() - before);
        rows.ok_or_else(|| io::Error::other("a block has fewer bytes than rows"))
    }
}

fn is_past_own_sync(reader: &SplitReader) -> bool {
    reader.position() < reader.file_split().end() + size_of::<Sync>() as u64
}

/// Moves past the first `sync`, and says whether there is one. It gives up once it has left the split.
fn pass_sync(reader: &mut SplitReader, sync: &Sync) -> io::Result<bool> {
    let mut window = Vec::new();
    while is_past_own_sync(reader) {
        let (carried, chunk) = (window.len(), reader.fill_buf()?);
        let length = chunk.len().min(HEADER_BYTES as usize);
        window.extend_from_slice(&chunk[..length]);
        let end = memchr::memmem::find(&window, sync).map(|start| start + sync.len() - carried);
        reader.consume(end.unwrap_or(length));
        if end.is_some() || length == 0 {
            return Ok(end.is_some());
        }
        window.drain(..window.len().saturating_sub(sync.len() - 1));
    }
    Ok(false)
}

fn read_array<const N: usize>(reader: &mut SplitReader) -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    reader.read_exact(&mut bytes).map(|()| bytes)
}

fn read_long(reader: &mut SplitReader) -> io::Result<i64> {
    let mut zigzag = 0u64;
    for shift in (0..u64::BITS).step_by(7) {
        let [byte] = read_array(reader)?;
        zigzag |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Ok((zigzag >> 1) as i64 ^ -((zigzag & 1) as i64));
        }
    }
    Err(io::Error::other("a number has too many bytes"))
}

fn read_bytes(reader: &mut SplitReader) -> io::Result<Vec<u8>> {
    let length = read_long(reader)? as u64;
    if length > (reader.file_split().file().length - reader.position()).min(i32::MAX as u64) {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    let mut bytes = vec![0; length as usize];
    reader.read_exact(&mut bytes).map(|()| bytes)
}

fn write_length(length: usize, out: &mut Vec<u8>) {
    let mut zigzag = (length as u64) << 1;
    while zigzag >= 0x80 {
        out.push(zigzag as u8 | 0x80);
        zigzag >>= 7;
    }
    out.push(zigzag as u8);
}

pub(super) fn header_bytes(schema: &str, codec: Codec, sync: &Sync) -> Vec<u8> {
    let mut out = MAGIC.to_vec();
    write_length(2, &mut out);
    for text in [SCHEMA_KEY, schema, CODEC_KEY, codec.name()] {
        write_length(text.len(), &mut out);
        out.extend(text.as_bytes());
    }
    write_length(0, &mut out);
    out.extend(sync);
    out
}

/// What comes before the bytes of a block. Its sync marker comes after them.
pub(super) fn block_start(rows: usize, bytes: usize) -> Vec<u8> {
    let mut out = Vec::new();
    write_length(rows, &mut out);
    write_length(bytes, &mut out);
    out
}
