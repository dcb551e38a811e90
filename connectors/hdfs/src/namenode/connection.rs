//! One connection that speaks Hadoop RPC, a call at a time.
//!
//! A frame is a big-endian `u32` length, then protobuf messages that each start with their own length.

use std::io::ErrorKind;

use bytes::{Buf, Bytes, BytesMut};
use prost::Message;
use tokio::io::{AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use uuid::Uuid;

use super::messages::{ConnectionContext, RequestHeader, RpcRequestHeader, RpcResponseHeader, User};
use super::principal::Peer;
use super::sasl::{self, Login, SecurityLayer};
use crate::failure::Failure;
use crate::settings::Settings;

const RPC_VERSION: u8 = 9;
const CONTEXT_CALL_ID: i32 = -3;
pub(super) const STATUS_SUCCESS: i32 = 0;
pub(super) const STATUS_ERROR: i32 = 1;

/// Hadoop's own limit on an answer.
const MAX_FRAME: usize = 128 << 20;

/// A request. Its two ids let a NameNode, even the next active one, see that it has already obeyed it.
pub(super) struct Call {
    pub(super) client_id: Uuid,
    pub(super) id: i32,
    pub(super) sent_before: u32,
    pub(super) method: String,
    pub(super) body: Vec<u8>,
}

pub(super) struct Connection {
    socket: Socket,
    protocol: &'static str,
    security: Option<SecurityLayer>,
}

impl Connection {
    pub(super) async fn open(
        address: &str,
        protocol: &'static str,
        client_id: Uuid,
        settings: &Settings,
    ) -> Result<Self, Failure> {
        let limit = settings.connect_timeout;
        let stream = tokio::time::timeout(limit, TcpStream::connect(address)).await;
        let stream = stream.map_err(|_| Failure::Transfer(format!("no connection in {limit:?}")))??;
        stream.set_nodelay(true)?;
        let host = address.rsplit_once(':').map_or(address, |(host, _)| host).to_owned();
        let peer = Peer { host, address: stream.peer_addr()?.ip() };
        let mut socket = Socket(BufReader::new(stream));

        let authentication = if settings.kerberos.is_some() { sasl::CALL_ID as u8 } else { 0 };
        socket.send(&[b'h', b'r', b'p', b'c', RPC_VERSION, 0, authentication]).await?;
        let login = match &settings.kerberos {
            Some(kerberos) => sasl::log_in(&mut socket, kerberos, peer).await?,
            None => Login::Simple,
        };
        let variable = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
        let (own_name, security) = match login {
            Login::Simple => (variable("HADOOP_USER_NAME").or_else(|| whoami::username().ok()), None),
            Login::Kerberos(security) => (None, security),
        };
        let user = match variable("HADOOP_PROXY_USER") {
            Some(effective) => Some(User { effective, real: own_name }),
            None => own_name.map(|effective| User { effective, real: None }),
        };
        let context = ConnectionContext { user, protocol: protocol.to_owned() };
        let mut connection = Self { socket, protocol, security };
        connection
            .send(&frame(client_id.as_bytes(), CONTEXT_CALL_ID, -1, &context.encode_length_delimited_to_vec()))
            .await?;
        Ok(connection)
    }

    /// The outer error ends the connection; the inner one is the NameNode's verdict on this call alone.
    pub(super) async fn call(&mut self, call: &Call) -> Result<Result<Bytes, Failure>, Failure> {
        let header = RequestHeader { method: call.method.clone(), protocol: self.protocol.to_owned(), version: 1 };
        let body = [&header.encode_length_delimited_to_vec()[..], &call.body].concat();
        self.send(&frame(call.client_id.as_bytes(), call.id, call.sent_before.cast_signed(), &body)).await?;

        let mut answer = self.receive().await?;
        let header = RpcResponseHeader::decode_length_delimited(&mut answer)?;
        match (header.status, header.call_id.cast_signed() == call.id) {
            (STATUS_SUCCESS, true) => Ok(Ok(answer)),
            (STATUS_SUCCESS, false) => Err(Failure::Transfer("it answered a call that was not made".to_owned())),
            (STATUS_ERROR, true) => Ok(Err(exception(&header))),
            _ => Err(exception(&header)),
        }
    }

    async fn send(&mut self, frame: &[u8]) -> Result<(), Failure> {
        match &mut self.security {
            Some(security) => security.send(&mut self.socket, frame).await,
            None => self.socket.send(frame).await,
        }
    }

    async fn receive(&mut self) -> Result<Bytes, Failure> {
        let Some(security) = &mut self.security else { return self.socket.receive().await };
        // With one call in flight, the wrapped pieces add up to exactly one frame.
        let mut plain = BytesMut::new();
        loop {
            plain.extend_from_slice(&security.receive(&mut self.socket).await?);
            if plain.len() >= 4 && plain.len() - 4 >= frame_length((&plain[..]).get_u32())? {
                return Ok(plain.freeze().slice(4..));
            }
        }
    }
}

/// The connection below any security layer.
pub(super) struct Socket(BufReader<TcpStream>);

impl Socket {
    pub(super) async fn send(&mut self, bytes: &[u8]) -> Result<(), Failure> {
        match self.0.write_all(bytes).await {
            // A NameNode says why it hangs up. The read that follows finds that reason, or else fails too.
            Err(error) if matches!(error.kind(), ErrorKind::BrokenPipe | ErrorKind::ConnectionReset) => Ok(()),
            sent => Ok(sent?),
        }
    }

    async fn receive(&mut self) -> Result<Bytes, Failure> {
        let mut frame = vec![0; frame_length(self.0.read_u32().await?)?];
        self.0.read_exact(&mut frame).await?;
        Ok(frame.into())
    }

    /// The body of the next frame, which must report success.
    pub(super) async fn receive_body(&mut self) -> Result<Bytes, Failure> {
        let mut frame = self.receive().await?;
        let header = RpcResponseHeader::decode_length_delimited(&mut frame)?;
        if header.status == STATUS_SUCCESS { Ok(frame) } else { Err(exception(&header)) }
    }
}

pub(super) fn frame(client_id: &[u8], call_id: i32, retry_count: i32, body: &[u8]) -> Vec<u8> {
    const KIND_PROTOBUF: i32 = 2;
    let header =
        RpcRequestHeader { kind: KIND_PROTOBUF, operation: 0, call_id, client_id: client_id.to_vec(), retry_count };
    length_prefixed(&header, body)
}

pub(super) fn length_prefixed(header: &impl Message, body: &[u8]) -> Vec<u8> {
    let header = header.encode_length_delimited_to_vec();
    [&((header.len() + body.len()) as u32).to_be_bytes()[..], &header, body].concat()
}

fn frame_length(length: u32) -> Result<usize, Failure> {
    if length.to_be_bytes() == *b"HTTP" {
        Err(Failure::Transfer("that port speaks HTTP; the RPC port is usually 8020 or 9000".to_owned()))
    } else if length as usize > MAX_FRAME {
        Err(Failure::Transfer("its answer is not Hadoop RPC, or is over 128 MiB".to_owned()))
    } else {
        Ok(length as usize)
    }
}

fn exception(header: &RpcResponseHeader) -> Failure {
    Failure::exception(header.exception_class(), header.error_message())
}
