//! The start of a SequenceFile: its classes, its compression and its sync value.

use std::io::{self, Read};

use serde::{Deserialize, Serialize};

use crate::codec::Codec;
use crate::input::SplitReader;
use crate::varint;
use crate::{Error, Result};

const MAGIC: &[u8; 3] = b"SEQ";
const VERSION: u8 = 6;
/// The JVM allows no longer name.
const MAX_CLASS_NAME: u64 = 65_535;

pub(super) struct Header {
    pub(super) key_class: String,
    pub(super) value_class: String,
    pub(super) compression: SequenceCompression,
    pub(super) sync: [u8; 16],
}

impl Header {
    pub(super) fn read(input: &mut SplitReader) -> Result<Self> {
        Self::parse(input).map_err(|error| input.explain(input.position(), error))
    }

    fn parse(input: &mut SplitReader) -> io::Result<Self> {
        let path = input.file_split().path().clone();
        let refuse = |reason: String| io::Error::from(Error::invalid(format!("cannot read {path}: {reason}")));
        let [magic @ .., version] = read_array::<4>(input)?;
        if magic != *MAGIC {
            return Err(io::Error::other("it is not a SequenceFile, which starts with SEQ; read it in another format"));
        }
        if version != VERSION {
            return Err(refuse(format!("it is a SequenceFile of version {version}, and only {VERSION} is supported")));
        }
        let (key_class, value_class) = (read_class(input)?, read_class(input)?);
        let compression = match read_array(input)? {
            [0, 0] => SequenceCompression::None,
            [1, in_blocks @ (0 | 1)] => {
                let class = read_class(input)?;
                let codec = Codec::of_class(&class).ok_or_else(|| {
                    refuse(format!("its codec {class:?} is not supported; rewrite it with one of Hadoop's own"))
                })?;
                if in_blocks == 1 { SequenceCompression::Block(codec) } else { SequenceCompression::Record(codec) }
            }
            _ => return Err(io::Error::other("the header's compression flags are not valid")),
        };
        let metadata_pairs = u32::from_be_bytes(read_array(input)?);
        for _ in 0..2 * u64::from(metadata_pairs) {
            let length = varint::read(input)? as u64;
            if length > input.file_split().file().length - input.position() {
                return Err(io::Error::other("the header's metadata runs past the end of the file"));
            }
            io::copy(&mut input.take(length), &mut io::sink())?;
        }
        Ok(Self { key_class, value_class, compression, sync: read_array(input)? })
    }

    pub(super) fn to_bytes(&self) -> Vec<u8> {
        let mut out = [&MAGIC[..], &[VERSION]].concat();
        varint::write_prefixed(self.key_class.as_bytes(), &mut out);
        varint::write_prefixed(self.value_class.as_bytes(), &mut out);
        let codec = self.compression.codec();
        out.extend([u8::from(codec.is_some()), u8::from(matches!(self.compression, SequenceCompression::Block(_)))]);
        if let Some(codec) = codec {
            varint::write_prefixed(codec.class().as_bytes(), &mut out);
        }
        let metadata_pairs = 0u32;
        out.extend(metadata_pairs.to_be_bytes());
        out.extend(self.sync);
        out
    }
}

#[inline]
pub(super) fn read_array<const N: usize>(input: &mut impl Read) -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    input.read_exact(&mut bytes).map(|()| bytes)
}

fn read_class(input: &mut impl Read) -> io::Result<String> {
    let length = varint::read(input)? as u64;
    if length > MAX_CLASS_NAME {
        return Err(io::Error::other("a class name in the header has an impossible length"));
    }
    let mut name = vec![0; length as usize];
    input.read_exact(&mut name)?;
    Ok(String::from_utf8_lossy(&name).into_owned())
}

/// What a SequenceFile compresses.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum SequenceCompression {
    /// Nothing.
    #[default]
    None,
    /// Each value alone. This suits only large values.
    Record(Codec),
    /// About 1 MB of keys and values at a time.
    Block(Codec),
}

impl SequenceCompression {
    pub(super) fn codec(self) -> Option<Codec> {
        match self {
            Self::None => None,
            Self::Record(codec) | Self::Block(codec) => Some(codec),
        }
    }
}
