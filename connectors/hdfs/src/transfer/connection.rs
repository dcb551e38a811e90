//! Connections to DataNodes, which are kept for a moment between reads.

use std::time::{Duration, Instant};

use bytes::{Buf, Bytes, BytesMut};
use parking_lot::Mutex;
use prost::Message;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::failure::Failure;

/// A DataNode closes an idle connection after four seconds.
const LONGEST_IDLE: Duration = Duration::from_secs(3);
const MOST_IDLE: usize = 16;
/// Hadoop allows a packet 16 MiB.
const LARGEST_PIECE: usize = 17 << 20;
/// A call to the kernel may also take this much of what follows: a packet's header, or several packets.
const LEAST_READ_AHEAD: u64 = 64;
const MOST_READ_AHEAD: u64 = 448 << 10;

pub(super) struct Connections {
    patience: Duration,
    /// They belong to no runtime, since the next reader may be on another.
    idle: Mutex<Vec<(String, Instant, std::net::TcpStream)>>,
}

pub(super) struct Connection {
    address: String,
    stream: TcpStream,
    received: BytesMut,
    read_ahead: usize,
    patience: Duration,
}

async fn within<T>(patience: Duration, work: impl Future<Output = std::io::Result<T>>) -> Result<T, Failure> {
    Ok(tokio::time::timeout(patience, work).await.map_err(|_| Failure::TimedOut(patience))??)
}

impl Connections {
    pub(super) fn new(patience: Duration) -> Self {
        Self { patience, idle: Mutex::default() }
    }

    pub(super) async fn open(&self, address: &str) -> Result<Connection, Failure> {
        let stream = within(self.patience, TcpStream::connect(address)).await?;
        stream.set_nodelay(true)?;
        Ok(self.wrap(address, stream))
    }

    pub(super) fn reuse(&self, address: &str) -> Option<Connection> {
        let mut idle = self.idle.lock();
        idle.retain(|(_, since, _)| since.elapsed() < LONGEST_IDLE);
        let newest = idle.iter().rposition(|(own, ..)| own == address)?;
        Some(self.wrap(address, TcpStream::from_std(idle.remove(newest).2).ok()?))
    }

    pub(super) fn keep(&self, Connection { address, stream, .. }: Connection) {
        let Ok(stream) = stream.into_std() else { return };
        let mut idle = self.idle.lock();
        if idle.len() == MOST_IDLE {
            idle.remove(0);
        }
        idle.push((address, Instant::now(), stream));
    }

    fn wrap(&self, address: &str, stream: TcpStream) -> Connection {
        let (received, read_ahead) = (BytesMut::new(), LEAST_READ_AHEAD as usize);
        Connection { address: address.to_owned(), stream, received, read_ahead, patience: self.patience }
    }
}

impl Connection {
    /// What is received shares its buffer, so a small read must not have a large one.
    pub(super) fn expect(&mut self, bytes: u64) {
        self.read_ahead = bytes.clamp(LEAST_READ_AHEAD, MOST_READ_AHEAD) as usize;
    }

    pub(super) async fn send(&mut self, bytes: &[u8]) -> Result<(), Failure> {
        within(self.patience, self.stream.write_all(bytes)).await
    }

    pub(super) async fn receive(&mut self, length: usize) -> Result<Bytes, Failure> {
        if length > LARGEST_PIECE {
            return Err(Failure::Transfer(format!("it announced {length} bytes in one piece")));
        }
        if let Some(missing @ 1..) = length.checked_sub(self.received.len()) {
            self.received.reserve(missing + self.read_ahead);
        }
        while self.received.len() < length {
            if within(self.patience, self.stream.read_buf(&mut self.received)).await? == 0 {
                return Err(Failure::Transfer("it closed the connection".to_owned()));
            }
        }
        Ok(self.received.split_to(length).freeze())
    }

    /// A message that comes after its length.
    pub(super) async fn receive_message<M: Message + Default>(&mut self) -> Result<M, Failure> {
        let mut length = Vec::new();
        while length.len() < 5 && length.last().is_none_or(|byte| *byte >= 0x80) {
            length.push(self.receive(1).await?.get_u8());
        }
        Ok(M::decode(self.receive(prost::decode_length_delimiter(&length[..])?).await?)?)
    }
}
