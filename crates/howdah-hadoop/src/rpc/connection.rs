//! One connection, which carries a call at a time.

use bytes::{Buf, Bytes, BytesMut};
use prost::Message;
use tokio::io::BufReader;
use tokio::net::TcpStream;
use uuid::Uuid;

use super::error::RpcError;
use super::login::log_in;
use super::messages::{
    ConnectionContext, RequestHeader, RpcResponseHeader, SASL_CALL_ID, STATUS_ERROR, STATUS_SUCCESS, UserNames, WRAP,
};
use super::options::{Login, Options};
use super::principal::Peer;
use super::socket::{Socket, exception, frame, frame_length};
use crate::security::{Protection, SaslClient};

const RPC_VERSION: u8 = 9;
const CONTEXT_CALL_ID: i32 = -3;

/// A request. Its id and its client's let a server, even the next active one, see that it has already obeyed it.
pub(super) struct Call<'a> {
    pub(super) id: i32,
    pub(super) sent_before: u32,
    pub(super) method: &'a str,
    pub(super) body: &'a [u8],
}

pub(super) struct Connection {
    socket: Socket,
    protocol: &'static str,
    client_id: Uuid,
    /// Signs, or also encrypts, everything that follows the login.
    security: Option<SaslClient>,
}

impl Connection {
    pub(super) async fn open(address: &str, client_id: Uuid, options: &Options) -> Result<Self, RpcError> {
        let Options { protocol, user, connect_timeout: limit, .. } = options;
        let stream = tokio::time::timeout(*limit, TcpStream::connect(address)).await;
        let stream = stream.map_err(|_| RpcError::Transfer(format!("no connection in {limit:?}")))??;
        stream.set_nodelay(true)?;
        let host = address.rsplit_once(':').map_or(address, |(host, _)| host).to_owned();
        let peer = Peer { host, address: stream.peer_addr()?.ip() };
        let mut socket = Socket(BufReader::new(stream));

        let uses_sasl = user.uses_kerberos() || matches!(options.login, Login::Token(_));
        socket.send(&[b'h', b'r', b'p', b'c', RPC_VERSION, 0, if uses_sasl { SASL_CALL_ID as u8 } else { 0 }]).await?;
        let login = if uses_sasl { log_in(&mut socket, options, peer).await? } else { None };
        let names = match login.as_ref().map(SaslClient::mechanism) {
            None => Some(UserNames { effective: user.name(), real: user.proxied().map(|_| user.own_name()) }),
            Some("GSSAPI") => user.proxied().map(|effective| UserNames { effective, real: None }),
            // A token names its own user.
            Some(_) => None,
        };
        let context = ConnectionContext { user: names, protocol: (*protocol).to_owned() };
        let security = login.filter(|login| login.protection() != Protection::Authentication);
        let mut connection = Self { socket, protocol, client_id, security };
        connection.send(CONTEXT_CALL_ID, -1, &context.encode_length_delimited_to_vec()).await?;
        Ok(connection)
    }

    /// The outer error ends the connection; the inner one is the server's verdict on this call alone.
    pub(super) async fn call(&mut self, call: &Call<'_>) -> Result<Result<Bytes, RpcError>, RpcError> {
        let header = RequestHeader { method: call.method.to_owned(), protocol: self.protocol.to_owned(), version: 1 };
        let body = [&header.encode_length_delimited_to_vec()[..], call.body].concat();
        self.send(call.id, call.sent_before.cast_signed(), &body).await?;

        let mut answer = self.receive().await?;
        let header = RpcResponseHeader::decode_length_delimited(&mut answer)?;
        match (header.status, header.call_id.cast_signed() == call.id) {
            (STATUS_SUCCESS, true) => Ok(Ok(answer)),
            (STATUS_SUCCESS, false) => Err(RpcError::Transfer("it answered a call that was not made".to_owned())),
            (STATUS_ERROR, true) => Ok(Err(exception(&header))),
            _ => Err(exception(&header)),
        }
    }

    async fn send(&mut self, call_id: i32, retry_count: i32, body: &[u8]) -> Result<(), RpcError> {
        let frame = frame(self.client_id.as_bytes(), call_id, retry_count, body);
        match &mut self.security {
            Some(security) => self.socket.send_sasl(WRAP, Some(security.wrap(&frame)?), None).await,
            None => self.socket.send(&frame).await,
        }
    }

    async fn receive(&mut self) -> Result<Bytes, RpcError> {
        let Some(security) = &mut self.security else { return self.socket.receive().await };
        // With one call in flight, the wrapped pieces add up to exactly one frame.
        let mut plain = BytesMut::new();
        loop {
            plain.extend_from_slice(&security.unwrap(self.socket.receive_sasl().await?.token())?);
            if plain.len() >= 4 && plain.len() - 4 >= frame_length((&plain[..]).get_u32())? {
                return Ok(plain.freeze().slice(4..));
            }
        }
    }
}
