//! One connection that speaks HBase's RPC, a call at a time.
//!
//! A frame is a big-endian `u32` length, a header and a message that each start with their own length, then cells.

use std::io::ErrorKind;
use std::time::Duration;

use bytes::{Buf, BufMut, Bytes, BytesMut};
use howdah_hadoop::security::{Protection, SaslClient};
use prost::Message;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::failure::Failure;
use crate::messages::{CellBlockMeta, ConnectionHeader, RequestHeader, ResponseHeader, UserInformation, VersionInfo};
use crate::settings::{AUTHENTICATION, LARGEST_MESSAGE};

const SIMPLE: u8 = 80;
const KERBEROS: u8 = 81;
const TOKEN: u8 = 82;
/// What a server with no security sends in place of the length of a challenge.
const SWITCH_TO_SIMPLE: i32 = -88;

/// A request to any server.
pub(crate) struct Call<'a, M> {
    pub(crate) method: &'static str,
    pub(crate) request: &'a M,
    pub(crate) cells: &'a [u8],
    pub(crate) timeout: Duration,
}

pub(crate) struct Connection {
    stream: TcpStream,
    /// Signs, or also encrypts, everything that follows the login.
    security: Option<SaslClient>,
    is_anonymous: bool,
    calls: u32,
}

impl Connection {
    /// With no `sasl`, the server takes the client's word for who `user` is.
    pub(crate) async fn open(
        stream: TcpStream,
        service: &str,
        user: Option<UserInformation>,
        sasl: Option<SaslClient>,
    ) -> Result<Self, Failure> {
        stream.set_nodelay(true)?;
        let method = sasl.as_ref().map_or(SIMPLE, |sasl| if sasl.mechanism() == "GSSAPI" { KERBEROS } else { TOKEN });
        let mut connection = Self { stream, security: None, is_anonymous: sasl.is_none(), calls: 0 };
        connection.write(&[b'H', b'B', b'a', b's', 0, method]).await?;
        if let Some(mut sasl) = sasl {
            connection.log_in(&mut sasl).await?;
            connection.security = (sasl.protection() != Protection::Authentication).then_some(sasl);
        }
        // A server picks the exceptions that it throws by the client's version.
        let version = VersionInfo { version: "2.0.0-howdah".into(), major: 2, minor: 0, ..VersionInfo::default() };
        let cell_codec = "org.apache.hadoop.hbase.codec.KeyValueCodec".into();
        let header = ConnectionHeader { user, service: service.into(), cell_codec, version };
        connection.send(&[&header.encode_to_vec()]).await?;
        Ok(connection)
    }

    async fn log_in(&mut self, sasl: &mut SaslClient) -> Result<(), Failure> {
        let mut challenge = Vec::new();
        loop {
            if let Some(response) = sasl.step(&challenge)? {
                self.send(&[&response]).await?;
            }
            if sasl.is_complete() {
                return Ok(());
            }
            challenge = match (self.stream.read_i32().await?, self.stream.read_i32().await?) {
                (0, SWITCH_TO_SIMPLE) => {
                    return Err(Failure::Denied(format!(
                        "{AUTHENTICATION} is kerberos, but this HBase has no security; to use it anyway, set that to \
                         simple"
                    )));
                }
                (0, length) => self.read(length.cast_unsigned()).await?,
                (_, length) => {
                    let (class, message) = (self.read(length.cast_unsigned()).await?, self.read_frame().await?);
                    let [class, message] = [&class, &message].map(|text| String::from_utf8_lossy(text));
                    return Err(Failure::exception(&class, &message, true));
                }
            };
        }
    }

    /// The answer and its cells. The outer error ends the connection; the inner one concerns this call alone.
    pub(crate) async fn call<R: Message + Default>(
        &mut self,
        call: &Call<'_, impl Message>,
    ) -> Result<Result<(R, Bytes), Failure>, Failure> {
        self.calls += 1;
        let header = RequestHeader {
            call_id: self.calls,
            method: call.method.into(),
            has_request: true,
            cells: (!call.cells.is_empty()).then_some(CellBlockMeta { length: call.cells.len() as u32 }),
            timeout_milliseconds: call.timeout.as_millis().min(i32::MAX as u128) as u32,
        };
        let messages = [header.encode_length_delimited_to_vec(), call.request.encode_length_delimited_to_vec()];
        self.send(&[&messages[0], &messages[1], call.cells]).await?;

        let mut answer = self.receive().await?;
        let header = ResponseHeader::decode_length_delimited(&mut answer)?;
        match (header.exception.map(Failure::from), header.call_id == Some(self.calls)) {
            (None, true) => Ok(Ok((R::decode_length_delimited(&mut answer)?, answer))),
            (None, false) => Err(Failure::Lost("it answered a call that was not made".into())),
            (Some(failure), true) => Ok(Err(failure)),
            (Some(Failure::Denied(text)), false) if self.is_anonymous => Err(Failure::Denied(format!(
                "{text}; if this HBase uses Kerberos, take its hbase-site.xml, which sets {AUTHENTICATION}"
            ))),
            (Some(failure), false) => Err(failure),
        }
    }

    async fn send(&mut self, parts: &[&[u8]]) -> Result<(), Failure> {
        let mut frame = framed(parts);
        if let Some(security) = &mut self.security {
            frame = framed(&[&security.wrap(&frame).map_err(rejected)?]);
        }
        self.write(&frame).await
    }

    async fn write(&mut self, bytes: &[u8]) -> Result<(), Failure> {
        match self.stream.write_all(bytes).await {
            // A server says why it hangs up. The read that follows finds that reason, or else fails too.
            Err(error) if matches!(error.kind(), ErrorKind::BrokenPipe | ErrorKind::ConnectionReset) => Ok(()),
            written => Ok(written?),
        }
    }

    async fn receive(&mut self) -> Result<Bytes, Failure> {
        // With one call in flight, the wrapped pieces add up to exactly one frame.
        let mut plain = BytesMut::new();
        loop {
            let frame = self.read_frame().await?;
            let Some(security) = &mut self.security else { return Ok(frame.into()) };
            plain.extend_from_slice(&security.unwrap(&frame).map_err(rejected)?);
            if plain.len() >= 4 && plain.len() - 4 >= checked((&plain[..]).get_u32())? {
                return Ok(plain.freeze().slice(4..));
            }
        }
    }

    async fn read_frame(&mut self) -> Result<Vec<u8>, Failure> {
        let length = self.stream.read_u32().await?;
        self.read(length).await
    }

    async fn read(&mut self, length: u32) -> Result<Vec<u8>, Failure> {
        let mut bytes = Vec::with_capacity(checked(length)?).limit(length as usize);
        while bytes.has_remaining_mut() {
            if self.stream.read_buf(&mut bytes).await? == 0 {
                return Err(std::io::Error::from(ErrorKind::UnexpectedEof).into());
            }
        }
        Ok(bytes.into_inner())
    }
}

fn framed(parts: &[&[u8]]) -> Vec<u8> {
    let length: usize = parts.iter().map(|part| part.len()).sum();
    [&[&(length as u32).to_be_bytes()[..]], parts].concat().concat()
}

fn checked(length: u32) -> Result<usize, Failure> {
    let too_long = || Failure::Lost("its answer is not HBase's RPC, or is over 1 GiB".into());
    Some(length as usize).filter(|&length| length <= LARGEST_MESSAGE).ok_or_else(too_long)
}

/// A failure to sign or to check a message, as after a ticket has expired, is cured by a new connection.
fn rejected(error: howdah_hadoop::Error) -> Failure {
    Failure::Lost(error.to_string())
}
