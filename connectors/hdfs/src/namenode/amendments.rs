//! What the gateway changes in the messages of `hdfs-native`.
//!
//! Protobuf merges a message with whatever follows it, so appending a field sets it and leaves the rest as it was.
//!
//! It is never told that a file is encrypted. Its own KMS client has no tokens and no proxy users, so we do that part.

use bytes::Bytes;
use prost::Message;
use prost::encoding::{DecodeContext, decode_key, encode_varint, skip_field};

use super::messages::{ENDLESS, LocatedBlock, Permission};
use crate::failure::Failure;

#[derive(Message)]
struct Create {
    #[prost(string, optional, tag = "3")]
    holder: Option<String>,
    #[prost(message, optional, tag = "9")]
    unmasked: Option<Permission>,
}

/// Adds the mode that applies where a default ACL takes the place of the umask. Also returns the lease holder.
pub(super) fn create(request: &[u8]) -> Result<(String, Vec<u8>), Failure> {
    let holder = Create::decode(request)?.holder.unwrap_or_default();
    let mode = Create { holder: None, unmasked: Some(Permission { bits: 0o666 }) }.encode_to_vec();
    let mut amended = Vec::new();
    encode_varint((request.len() + mode.len()) as u64, &mut amended);
    amended.extend(request.iter().chain(&mode));
    Ok((holder, amended))
}

#[derive(Message)]
struct Created {
    #[prost(bytes = "vec", required, tag = "1")]
    status: Vec<u8>,
}

/// Leaves the encryption out of a new file's status.
pub(super) fn created(response: Bytes) -> Result<Vec<u8>, Failure> {
    const ENCRYPTION: u32 = 15;
    let status = Created::decode_length_delimited(response)?.status;
    let (mut rest, mut kept) = (&status[..], Vec::new());
    while !rest.is_empty() {
        let field = rest;
        let (tag, wire_type) = decode_key(&mut rest)?;
        skip_field(wire_type, tag, &mut rest, DecodeContext::default())?;
        if tag != ENCRYPTION {
            kept.extend(&field[..field.len() - rest.len()]);
        }
    }
    Ok(Created { status: kept }.encode_length_delimited_to_vec())
}

#[derive(Message)]
struct Answer {
    #[prost(message, optional, tag = "1")]
    locations: Option<Locations>,
}

/// Every field of Hadoop's `LocatedBlocksProto` but its encryption, with the inner messages left encoded.
#[derive(Message)]
struct Locations {
    #[prost(uint64, required, tag = "1")]
    length: u64,
    #[prost(bytes = "vec", repeated, tag = "2")]
    blocks: Vec<Vec<u8>>,
    #[prost(bool, required, tag = "3")]
    under_construction: bool,
    #[prost(bytes = "vec", optional, tag = "4")]
    last_block: Option<Vec<u8>>,
    #[prost(bool, required, tag = "5")]
    last_is_complete: bool,
    #[prost(bytes = "vec", optional, tag = "7")]
    erasure_coding: Option<Vec<u8>>,
}

#[derive(Message)]
struct Lengthened {
    #[prost(message, required, tag = "1")]
    block: BlockLength,
}

#[derive(Message)]
struct BlockLength {
    #[prost(uint64, required, tag = "4")]
    length: u64,
}

/// Lets a reader into the block that is being written, which the NameNode leaves out of the file's length.
pub(super) fn block_locations(response: Bytes) -> Result<Vec<u8>, Failure> {
    let mut answer = Answer::decode_length_delimited(response)?;
    if let Some(file) = answer.locations.as_mut().filter(|file| !file.last_is_complete && file.erasure_coding.is_none())
        && let Some(last) = &file.last_block
    {
        let start = LocatedBlock::decode(&last[..])?.offset;
        file.blocks.pop_if(|block| LocatedBlock::decode(&block[..]).is_ok_and(|block| block.offset == start));
        file.blocks.push([&last[..], &Lengthened { block: BlockLength { length: ENDLESS } }.encode_to_vec()].concat());
        file.length = start + ENDLESS;
    }
    Ok(answer.encode_length_delimited_to_vec())
}
