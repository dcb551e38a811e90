//! Frames on a connection, below any security layer.
//!
//! A frame is a big-endian `u32` length, then protobuf messages that each start with their own length.

use std::io::ErrorKind;

use bytes::Bytes;
use prost::Message;
use tokio::io::{AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;

use super::error::RpcError;
use super::messages::{RpcRequestHeader, RpcResponseHeader, SASL_CALL_ID, STATUS_SUCCESS, Sasl, SaslMethod};

/// Hadoop's own limit on an answer.
const MAX_FRAME: usize = 128 << 20;

pub(super) struct Socket(pub(super) BufReader<TcpStream>);

impl Socket {
    pub(super) async fn send(&mut self, bytes: &[u8]) -> Result<(), RpcError> {
        match self.0.write_all(bytes).await {
            // A server says why it hangs up. The read that follows finds that reason, or else fails too.
            Err(error) if matches!(error.kind(), ErrorKind::BrokenPipe | ErrorKind::ConnectionReset) => Ok(()),
            sent => Ok(sent?),
        }
    }

    pub(super) async fn receive(&mut self) -> Result<Bytes, RpcError> {
        let mut frame = vec![0; frame_length(self.0.read_u32().await?)?];
        self.0.read_exact(&mut frame).await?;
        Ok(frame.into())
    }

    pub(super) async fn send_sasl(
        &mut self,
        state: i32,
        token: Option<Vec<u8>>,
        method: Option<SaslMethod>,
    ) -> Result<(), RpcError> {
        let message = Sasl { state, token, methods: Vec::from_iter(method) };
        self.send(&frame(&[], SASL_CALL_ID, -1, &message.encode_length_delimited_to_vec())).await
    }

    pub(super) async fn receive_sasl(&mut self) -> Result<Sasl, RpcError> {
        let mut frame = self.receive().await?;
        let header = RpcResponseHeader::decode_length_delimited(&mut frame)?;
        if header.status == STATUS_SUCCESS {
            Ok(Sasl::decode_length_delimited(frame)?)
        } else {
            Err(exception(&header))
        }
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

pub(super) fn frame_length(length: u32) -> Result<usize, RpcError> {
    if length.to_be_bytes() == *b"HTTP" {
        Err(RpcError::Transfer("that port speaks HTTP; a NameNode's RPC port is usually 8020 or 9000".to_owned()))
    } else if length as usize > MAX_FRAME {
        Err(RpcError::Transfer("its answer is not Hadoop RPC, or is over 128 MiB".to_owned()))
    } else {
        Ok(length as usize)
    }
}

pub(super) fn exception(header: &RpcResponseHeader) -> RpcError {
    RpcError::exception(header.exception_class(), header.error_message())
}
