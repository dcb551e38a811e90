//! The protobuf messages that describe a file, and the compression around them.

use std::io::{self, Read};

use bytes::Bytes;
use flate2::bufread::DeflateEncoder;
use orc_prost::Message;
use orc_rust::compression::{Compression, Decompressor};
use orc_rust::proto::r#type::Kind;
use orc_rust::proto::{CompressionKind, Footer, Metadata, PostScript, Type};
use orc_rust::reader::metadata::{FileMetadata, read_metadata};

/// A chunk's header has 23 bits for its length.
const MOST_CHUNK_BYTES: u64 = (1 << 23) - 1;
const USUAL_CHUNK_BYTES: u64 = 256 << 10;

/// The last message of a file, which says how all else is compressed.
#[derive(Clone)]
pub(super) struct Packing {
    pub(super) postscript: PostScript,
    compression: Option<Compression>,
}

/// A stream, which goes to the library a chunk at a time, since that copies all that it is given.
#[derive(Default)]
pub(super) struct Chunks {
    stored: Bytes,
    compression: Option<Compression>,
}

impl Chunks {
    /// False if there is no more. It panics on some damage.
    pub(super) fn append_next(&mut self, out: &mut Vec<u8>) -> Result<bool, String> {
        let length = match (self.compression, &self.stored[..]) {
            (_, []) => return Ok(false),
            (Some(_), &[a, b, c, ..]) => 3 + u32::from_le_bytes([a, b, c, 0]) as usize / 2,
            _ => USUAL_CHUNK_BYTES as usize,
        };
        let chunk = self.stored.split_to(length.min(self.stored.len()));
        Decompressor::new(chunk, self.compression, Vec::new()).read_to_end(out).map_err(|error| error.to_string())?;
        Ok(true)
    }
}

fn framed(chunk: &[u8], is_original: bool) -> Vec<u8> {
    [&(2 * chunk.len() as u32 + u32::from(is_original)).to_le_bytes()[..3], chunk].concat()
}

impl Packing {
    /// Reads the postscript at the end of `tail`, and says how many bytes it takes.
    pub(super) fn new(tail: &[u8]) -> Result<(Self, u64), String> {
        let postscript = tail.split_last().and_then(|(&length, rest)| {
            Some((PostScript::decode(rest.get(rest.len().checked_sub(length.into())?..)?).ok()?, length))
        });
        let is_orc = |it: &PostScript| it.footer_length.is_some() && it.magic.as_deref().is_none_or(|it| it == "ORC");
        let Some((postscript, length)) = postscript.filter(|(postscript, _)| is_orc(postscript)) else {
            return Err("it has no footer, and may not be ORC at all".into());
        };
        if CompressionKind::try_from(postscript.compression.unwrap_or_default()).is_err() {
            return Err("its codec is none of zlib, Snappy, LZO, LZ4 and zstd".into());
        }
        let mut packing = Self { postscript, compression: None };
        if packing.is_compressed() && !(1..=MOST_CHUNK_BYTES).contains(&packing.chunk_bytes()) {
            return Err("its chunks have an impossible size".into());
        }
        let root = Type { kind: Some(Kind::Struct.into()), ..Type::default() };
        packing.compression = packing.metadata(vec![root])?.compression();
        Ok((packing, u64::from(length) + 1))
    }

    /// What `orc-rust` must know to decode the stripes of a file with these `types`.
    pub(super) fn metadata(&self, types: Vec<Type>) -> Result<FileMetadata, String> {
        let mut tail = Bytes::from(self.tail(&Metadata::default(), &Footer { types, ..Footer::default() }));
        read_metadata(&mut tail).map_err(|error| error.to_string())
    }

    /// The end of a file with these `statistics` of its stripes, and this `footer`.
    pub(super) fn tail(&self, statistics: &Metadata, footer: &Footer) -> Vec<u8> {
        let parts = [self.pack(statistics), self.pack(footer)];
        let ([metadata_length, footer_length], mut tail) =
            (parts.each_ref().map(|it| Some(it.len() as u64)), parts.concat());
        let postscript = PostScript { footer_length, metadata_length, ..self.postscript.clone() }.encode_to_vec();
        tail.extend(&postscript);
        tail.push(postscript.len() as u8);
        tail
    }

    /// `message`, in chunks that are marked as not compressed.
    pub(super) fn pack(&self, message: &impl Message) -> Vec<u8> {
        let bytes = message.encode_to_vec();
        if !self.is_compressed() {
            return bytes;
        }
        bytes.chunks(self.chunk_bytes() as usize).flat_map(|chunk| framed(chunk, true)).collect()
    }

    pub(super) fn compress(&self, stream: Vec<u8>) -> io::Result<Vec<u8>> {
        let mut out = Vec::new();
        for chunk in stream.chunks(self.chunk_bytes() as usize) {
            let mut packed = Vec::new();
            match self.postscript.compression() {
                CompressionKind::None => return Ok(stream),
                CompressionKind::Zlib => _ = DeflateEncoder::new(chunk, Default::default()).read_to_end(&mut packed)?,
                CompressionKind::Snappy => packed = snap::raw::Encoder::new().compress_vec(chunk)?,
                CompressionKind::Lz4 => packed = lz4_flex::block::compress(chunk),
                CompressionKind::Zstd => packed = zstd::bulk::compress(chunk, zstd::DEFAULT_COMPRESSION_LEVEL)?,
                other => return Err(io::Error::other(format!("ORC cannot be written with {other:?}"))),
            }
            out.extend(if packed.len() < chunk.len() { framed(&packed, false) } else { framed(chunk, true) });
        }
        Ok(out)
    }

    pub(super) fn open(&self, stored: Bytes) -> Chunks {
        Chunks { stored, compression: self.compression }
    }

    /// It panics on some damage.
    pub(super) fn decompress(&self, stored: Bytes) -> Result<Vec<u8>, String> {
        let (mut chunks, mut bytes) = (self.open(stored), Vec::new());
        while chunks.append_next(&mut bytes)? {}
        Ok(bytes)
    }

    /// It panics on some damage.
    pub(super) fn unpack<M: Message + Default>(&self, stored: Bytes) -> Result<M, String> {
        M::decode(&self.decompress(stored)?[..]).map_err(|error| error.to_string())
    }

    fn is_compressed(&self) -> bool {
        self.postscript.compression() != CompressionKind::None
    }

    fn chunk_bytes(&self) -> u64 {
        self.postscript.compression_block_size.unwrap_or(USUAL_CHUNK_BYTES)
    }
}
