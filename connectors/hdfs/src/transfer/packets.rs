//! One read from one DataNode: the request, and the checked bytes of its packets.
//!
//! ```text
//! packet = u32: 4 + the length of checksums and data, u16: the header's length, header, checksums, data
//! ```

use std::ops::Range;
use std::sync::Arc;

use bytes::{Buf, Bytes};
use prost::Message;

use super::connection::{Connection, Connections};
use super::messages::{Access, Answer, Caller, Checksum, PacketHeader, READ_BLOCK, ReadBlock, SUCCESS};
use crate::failure::Failure;
use crate::namenode::messages::LocatedBlock;

const UNCHECKED: i32 = 0;
const CRC32: i32 = 1;
const CRC32C: i32 = 2;

pub(super) struct Packets {
    connections: Arc<Connections>,
    /// `None` after the last bytes.
    connection: Option<Connection>,
    checksum: Checksum,
    /// Offsets in the block.
    remaining: Range<u64>,
}

fn garbled() -> Failure {
    Failure::Transfer("it sent a packet that makes no sense".to_owned())
}

impl Packets {
    pub(super) async fn request(
        connections: &Arc<Connections>,
        address: &str,
        block: &LocatedBlock,
        range: Range<u64>,
    ) -> Result<Self, Failure> {
        let access = Access { block: block.block.clone(), token: block.token.clone() };
        let (caller, length) = (Caller { access, name: "howdah".to_owned() }, range.end - range.start);
        let request = ReadBlock { caller, offset: range.start, length }.encode_length_delimited_to_vec();
        let request = &[&READ_BLOCK[..], &request].concat();
        let ask = |mut connection: Connection| async move {
            connection.send(request).await?;
            Ok::<_, Failure>((connection.receive_message::<Answer>().await?, connection))
        };
        let reused = match connections.reuse(address) {
            Some(connection) => Some(ask(connection).await),
            None => None,
        };
        let (answer, connection) = match reused {
            // The DataNode may have closed it meanwhile.
            None | Some(Err(Failure::Transfer(_))) => ask(connections.open(address).await?).await?,
            Some(outcome) => outcome?,
        };
        match answer {
            Answer { status: SUCCESS, checks: Some(checks), .. } => Ok(Self {
                connections: connections.clone(),
                connection: Some(connection),
                checksum: checks.checksum,
                remaining: range,
            }),
            Answer { status, message, .. } => {
                Err(Failure::Transfer(message.unwrap_or_else(|| format!("it refused, with the status {status}"))))
            }
        }
    }

    pub(super) fn is_done(&self) -> bool {
        self.connection.is_none()
    }

    /// At least one byte, unless the read is done.
    pub(super) async fn next(&mut self) -> Result<Bytes, Failure> {
        let Some(connection) = &mut self.connection else { return Ok(Bytes::new()) };
        connection.expect(self.remaining.end - self.remaining.start);
        let (header, payload) = receive_packet(connection).await?;
        let data = wanted_data(&header, payload, self.checksum, &self.remaining)?;
        self.remaining.start += data.len() as u64;
        connection.expect(0);
        // The bytes are good, whatever becomes of the connection.
        if let Some(mut connection) = self.connection.take_if(|_| self.remaining.is_empty())
            && receive_packet(&mut connection).await.is_ok_and(|(header, _)| header.is_last)
            && connection.send(&Answer::default().encode_length_delimited_to_vec()).await.is_ok()
        {
            self.connections.keep(connection);
        }
        Ok(data)
    }
}

async fn receive_packet(connection: &mut Connection) -> Result<(PacketHeader, Bytes), Failure> {
    let mut lengths = connection.receive(6).await?;
    let payload_length = lengths.get_u32().checked_sub(4).ok_or_else(garbled)?;
    let header = PacketHeader::decode(connection.receive(lengths.get_u16().into()).await?)?;
    Ok((header, connection.receive(payload_length as usize).await?))
}

/// A DataNode sends all the bytes that a checksum covers, so the first and the last packet have more than is wanted.
fn wanted_data(
    header: &PacketHeader,
    mut payload: Bytes,
    checksum: Checksum,
    wanted: &Range<u64>,
) -> Result<Bytes, Failure> {
    let sums = payload.split_to(payload.len().checked_sub(header.data_length as usize).ok_or_else(garbled)?);
    let skipped = wanted.start.checked_sub(header.offset).filter(|skipped| *skipped < payload.len() as u64);
    let skipped = skipped.ok_or_else(garbled)? as usize;
    let is_intact = match checksum.kind {
        UNCHECKED => true,
        CRC32 => matches(&payload, &sums, checksum, crc32fast::hash),
        CRC32C => matches(&payload, &sums, checksum, crc32c::crc32c),
        other => return Err(Failure::Transfer(format!("it uses the unknown checksum {other}"))),
    };
    if !is_intact {
        return Err(Failure::Transfer("its copy is corrupt, by its checksums".to_owned()));
    }
    payload.advance(skipped);
    payload.truncate((wanted.end - wanted.start).try_into().unwrap_or(usize::MAX));
    Ok(payload)
}

fn matches(data: &[u8], sums: &[u8], checksum: Checksum, crc: impl Fn(&[u8]) -> u32) -> bool {
    let stored = sums.as_chunks().0.iter().map(|sum| u32::from_be_bytes(*sum));
    checksum.bytes_covered > 0 && data.chunks(checksum.bytes_covered as usize).map(crc).eq(stored)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `123456789` twice, at offset 100, after the published check value of each CRC.
    fn packet(kind: i32) -> (PacketHeader, Vec<u8>, Checksum) {
        let sum: u32 = if kind == CRC32 { 0xcbf4_3926 } else { 0xe306_9283 };
        let sums = if kind == UNCHECKED { Vec::new() } else { sum.to_be_bytes().repeat(2) };
        let header = PacketHeader { offset: 100, is_last: false, data_length: 18 };
        (header, [sums, b"123456789".repeat(2)].concat(), Checksum { kind, bytes_covered: 9 })
    }

    #[test]
    fn a_packet_is_cut_to_the_wanted_range() {
        for kind in [UNCHECKED, CRC32, CRC32C] {
            let (header, payload, checksum) = packet(kind);
            let read = |range| wanted_data(&header, payload.clone().into(), checksum, &range).ok();
            assert_eq!(read(107..111).unwrap(), "8912");
            assert_eq!(read(116..u64::MAX).unwrap(), "89");
            assert_eq!((read(99..111), read(118..200)), (None, None));
        }
    }

    #[test]
    fn no_changed_bit_and_no_wrong_length_passes() {
        for kind in [CRC32, CRC32C] {
            let (header, payload, checksum) = packet(kind);
            for bit in 0..8 * payload.len() {
                let mut changed = payload.clone();
                changed[bit / 8] ^= 1 << (bit % 8);
                assert!(wanted_data(&header, changed.into(), checksum, &(100..101)).is_err(), "bit {bit}");
            }
            for (data_length, bytes_covered) in (0..40).flat_map(|data| (0..40).map(move |covered| (data, covered))) {
                let (header, checksum) = (PacketHeader { data_length, ..header }, Checksum { kind, bytes_covered });
                let read = wanted_data(&header, payload.clone().into(), checksum, &(100..101));
                assert_eq!(read.is_ok(), (data_length, bytes_covered) == (18, 9));
            }
        }
    }
}
