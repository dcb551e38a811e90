//! The stored form of a block. It never outlives the build that wrote it, so it has no version.
//!
//! ```text
//! frame = length, !length, CRC-32 of the body, body        little-endian u32s
//! body  = 0, record count, records                         under 4 KiB
//!       | 1, 0, 0, 0, an Arrow IPC record batch of one row
//! ```
//!
//! Small blocks go without Arrow's metadata, which takes some 300 bytes and would double a wide shuffle. The length
//! comes twice so that damage to it is seen before anything is allocated.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use arrow_array::cast::AsArray;
use arrow_array::types::UInt32Type;
use arrow_array::{ArrayRef, LargeBinaryArray, RecordBatch, UInt32Array};
use arrow_buffer::{Buffer, OffsetBuffer};
use arrow_ipc::MetadataVersion;
use arrow_ipc::writer::{IpcWriteOptions, StreamWriter};
use arrow_schema::{ArrowError, DataType, Field, Schema, SchemaRef};
use bytes::{Buf, BufMut, Bytes, BytesMut};

use crate::compression::Compressor;
use crate::{Error, Result};

pub(crate) const HEADER_BYTES: usize = 12;
const BARE: u8 = 0;
const ARROW: [u8; 4] = [1, 0, 0, 0];
const SMALLEST_ARROW_BLOCK: usize = 4 << 10;
/// More than a frame's header, Arrow's metadata and its padding need.
const ARROW_OVERHEAD: usize = 384;
/// Leaves room for the overhead in a 32-bit length.
const LARGEST_BLOCK: usize = 4_000 << 20;
/// An IPC message starts with a marker and the length of its metadata.
const IPC_PREFIX_BYTES: usize = 8;
const LARGEST_LZ4_RATIO: usize = 255;
/// Small frames share allocations of this size.
const ARENA_BYTES: usize = 32 << 10;

/// `lz4_length` is the length of the records before compression, or zero if they are not compressed.
static SCHEMA: LazyLock<SchemaRef> = LazyLock::new(|| {
    Arc::new(Schema::new(vec![
        Field::new("count", DataType::UInt32, false),
        Field::new("lz4_length", DataType::UInt32, false),
        Field::new("records", DataType::LargeBinary, false),
    ]))
});

/// Encoded records. A block is normally about 64 KiB, but one record may make it as large as 4,000 MiB.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Block {
    /// How many records it holds.
    pub records: u32,
    /// The records, in the caller's encoding.
    pub bytes: Bytes,
}

/// Turns blocks into frames.
pub(crate) struct Framer {
    compressor: Option<Compressor>,
    arrow: Option<Box<StreamWriter<Vec<u8>>>>,
    arena: BytesMut,
    allocated: usize,
}

impl Framer {
    pub(crate) fn new(compressor: Option<Compressor>) -> Self {
        Self { compressor, arrow: None, arena: BytesMut::new(), allocated: 0 }
    }

    /// The memory behind the frames made since the last [`Self::release`].
    pub(crate) fn allocated(&self) -> usize {
        self.allocated
    }

    pub(crate) fn release(&mut self) {
        self.arena = BytesMut::new();
        self.allocated = 0;
    }

    pub(crate) fn frame(&mut self, records: u32, bytes: &[u8]) -> Result<Bytes> {
        match bytes.len() {
            ..SMALLEST_ARROW_BLOCK => Ok(self.bare_frame(records, bytes)),
            SMALLEST_ARROW_BLOCK..=LARGEST_BLOCK => self
                .arrow_frame(records, bytes)
                .map_err(|cause| Error::other(format_args!("cannot encode a shuffle block: {cause}"))),
            length => Err(Error::other(format_args!(
                "a block of {length} bytes is over the limit of {} MiB; split its largest record",
                LARGEST_BLOCK >> 20
            ))),
        }
    }

    fn bare_frame(&mut self, records: u32, bytes: &[u8]) -> Bytes {
        if self.arena.capacity() < HEADER_BYTES + 1 + size_of::<u32>() + bytes.len() {
            self.arena = BytesMut::with_capacity(ARENA_BYTES);
            self.allocated += ARENA_BYTES;
        }
        self.arena.put_bytes(0, HEADER_BYTES);
        self.arena.put_u8(BARE);
        self.arena.put_u32_le(records);
        self.arena.put_slice(bytes);
        seal(&mut self.arena);
        self.arena.split().freeze()
    }

    fn arrow_frame(&mut self, records: u32, bytes: &[u8]) -> Result<Bytes, ArrowError> {
        let (lz4_length, stored) = match self.compressor.as_mut().and_then(|lz4| lz4.compress(bytes)) {
            Some(packed) => (bytes.len() as u32, packed),
            None => (0, bytes.to_vec()),
        };
        let mut frame = Vec::with_capacity(ARROW_OVERHEAD + stored.len());
        frame.put_bytes(0, HEADER_BYTES);
        frame.put_slice(&ARROW);
        let columns: Vec<ArrayRef> = vec![
            Arc::new(UInt32Array::from(vec![records])),
            Arc::new(UInt32Array::from(vec![lz4_length])),
            Arc::new(LargeBinaryArray::try_new(OffsetBuffer::from_lengths([stored.len()]), stored.into(), None)?),
        ];

        let writer = match &mut self.arrow {
            Some(writer) => writer,
            unset => {
                let options = IpcWriteOptions::try_new(8, false, MetadataVersion::V5)?;
                unset.insert(Box::new(StreamWriter::try_new_with_options(Vec::new(), &SCHEMA, options)?))
            }
        };
        // The first time, this drops the stream's schema, which readers know.
        *writer.get_mut() = frame;
        writer.write(&RecordBatch::try_new(SCHEMA.clone(), columns)?)?;
        let mut frame = std::mem::take(writer.get_mut());
        seal(&mut frame);
        self.allocated += frame.capacity();
        Ok(frame.into())
    }
}

fn seal(frame: &mut [u8]) {
    let (mut header, body) = frame.split_at_mut(HEADER_BYTES);
    header.put_u32_le(body.len() as u32);
    header.put_u32_le(!(body.len() as u32));
    header.put_u32_le(crc32fast::hash(body));
}

/// Why stored bytes are not a block.
pub(crate) type Damage = &'static str;

/// A whole frame whose checksum has not been checked.
#[derive(Debug)]
pub(crate) struct RawFrame {
    checksum: u32,
    body: Bytes,
}

impl RawFrame {
    pub(crate) fn stored_bytes(&self) -> u64 {
        (HEADER_BYTES + self.body.len()) as u64
    }

    pub(crate) fn decode(self) -> Result<Block, Damage> {
        let Self { checksum, mut body } = self;
        if crc32fast::hash(&body) != checksum {
            return Err("a block does not match its checksum");
        }
        let block = if body.starts_with(&ARROW) {
            decode_arrow(body.slice(ARROW.len()..))
        } else if body.try_get_u8() == Ok(BARE) {
            body.try_get_u32_le().ok().map(|records| Block { records, bytes: body })
        } else {
            None
        };
        block.ok_or("a block cannot be decoded")
    }
}

fn decode_arrow(stored: Bytes) -> Option<Block> {
    let message = arrow_ipc::root_as_message(stored.get(IPC_PREFIX_BYTES..)?).ok()?;
    let body = stored.slice(stored.len().checked_sub(message.bodyLength().try_into().ok()?)?..);
    let batch = arrow_ipc::reader::read_record_batch(
        &Buffer::from(body),
        message.header_as_record_batch()?,
        SCHEMA.clone(),
        &HashMap::new(),
        None,
        &message.version(),
    )
    .ok()?;
    let number = |column| batch.column(column).as_primitive::<UInt32Type>().values().first().copied();
    let values = batch.column(2).as_binary::<i64>().values();
    let bytes = match number(1)? as usize {
        0 => Bytes::from_owner(ArrowBytes(values.clone())),
        length if length / LARGEST_LZ4_RATIO > values.len() => return None,
        length => lz4_flex::block::decompress(values, length).ok().filter(|plain| plain.len() == length)?.into(),
    };
    Some(Block { records: number(0)?, bytes })
}

/// Lets a block share the memory that Arrow's reader shares with the frame.
struct ArrowBytes(Buffer);

impl AsRef<[u8]> for ArrowBytes {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

/// Cuts a run of frames, which arrives in chunks of any size, into frames. Only those that span chunks are copied.
#[derive(Debug, Default)]
pub(crate) struct Deframer {
    /// Bytes of the run that were not fed yet.
    outstanding: u64,
    chunk: Bytes,
    /// The start of a header or a body that an earlier chunk cut short.
    partial: Vec<u8>,
    /// The length and checksum of the body that comes next.
    header: Option<(usize, u32)>,
}

impl Deframer {
    pub(crate) fn new(length: u64) -> Self {
        Self { outstanding: length, ..Self::default() }
    }

    pub(crate) fn outstanding(&self) -> u64 {
        self.outstanding
    }

    /// How many more bytes complete the current header or body.
    pub(crate) fn wanted(&self) -> usize {
        self.header.map_or(HEADER_BYTES, |(length, _)| length) - self.partial.len()
    }

    /// Adds the next chunk, once [`Self::next`] has used up the one before.
    pub(crate) fn feed(&mut self, chunk: Bytes) {
        self.outstanding -= chunk.len() as u64;
        self.chunk = chunk;
    }

    /// The next frame, or `None` if the run is over or another chunk is needed.
    pub(crate) fn next(&mut self) -> Result<Option<RawFrame>, Damage> {
        let (length, checksum) = match self.header {
            Some(header) => header,
            None if self.chunk.is_empty() => return Ok(None),
            None => {
                let Some(mut header) = self.take(HEADER_BYTES)? else { return Ok(None) };
                let (length, inverse, checksum) = (header.get_u32_le(), header.get_u32_le(), header.get_u32_le());
                if length != !inverse {
                    return Err("a block's length is garbled");
                }
                *self.header.insert((length as usize, checksum))
            }
        };
        let Some(body) = self.take(length)? else { return Ok(None) };
        self.header = None;
        Ok(Some(RawFrame { checksum, body }))
    }

    fn take(&mut self, length: usize) -> Result<Option<Bytes>, Damage> {
        if self.partial.is_empty() && self.chunk.len() >= length {
            return Ok(Some(self.chunk.split_to(length)));
        }
        let wanted = length - self.partial.len();
        if wanted as u64 > self.chunk.len() as u64 + self.outstanding {
            return Err("its last block is cut short");
        }
        if !self.chunk.is_empty() {
            self.partial.reserve_exact(wanted);
            self.partial.put(self.chunk.split_to(wanted.min(self.chunk.len())));
        }
        Ok((self.partial.len() == length).then(|| std::mem::take(&mut self.partial).into()))
    }
}
