//! The server's end of a connection without security, for passing on the calls of a library that cannot log in.

use bytes::Bytes;
use prost::Message;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::tcp::OwnedReadHalf;
use tokio::net::tcp::OwnedWriteHalf;

use super::error::RpcError;
use super::messages::{
    ConnectionContext, RequestHeader, RpcRequestHeader, RpcResponseHeader, SASL_CALL_ID, STATUS_ERROR, STATUS_SUCCESS,
    SUCCESS, Sasl,
};
use super::socket::length_prefixed;

/// A request holds at most a few paths and a pipeline of DataNodes.
const MAX_REQUEST: u32 = 1 << 20;

/// Reads the start of a connection, and returns the user name that the caller gives. SASL is waved through.
pub async fn greet(reader: &mut OwnedReadHalf, writer: &mut OwnedWriteHalf) -> Result<Option<String>, RpcError> {
    reader.read_exact(&mut [0; 7]).await?;
    let (call_id, mut body) = receive(reader).await?;
    if call_id == SASL_CALL_ID {
        let done = Sasl { state: SUCCESS, token: None, methods: Vec::new() };
        writer.write_all(&answer(call_id, Ok(done.encode_length_delimited_to_vec()))).await?;
        (_, body) = receive(reader).await?;
    }
    Ok(ConnectionContext::decode_length_delimited(body)?.user.map(|user| user.effective))
}

/// The next call's id, method and request.
pub async fn next_call(reader: &mut OwnedReadHalf) -> Result<(i32, String, Bytes), RpcError> {
    let (call_id, mut request) = receive(reader).await?;
    Ok((call_id, RequestHeader::decode_length_delimited(&mut request)?.method, request))
}

async fn receive(reader: &mut OwnedReadHalf) -> Result<(i32, Bytes), RpcError> {
    let length = reader.read_u32().await?;
    if length > MAX_REQUEST {
        return Err(RpcError::Transfer("the request is too long".to_owned()));
    }
    let mut frame = vec![0; length as usize];
    reader.read_exact(&mut frame).await?;
    let mut frame = Bytes::from(frame);
    Ok((RpcRequestHeader::decode_length_delimited(&mut frame)?.call_id, frame))
}

/// The frame that answers a call, with its response or else an exception's class and message.
pub fn answer(call_id: i32, outcome: Result<Vec<u8>, (String, String)>) -> Vec<u8> {
    let mut header =
        RpcResponseHeader { call_id: call_id.cast_unsigned(), status: STATUS_SUCCESS, ..Default::default() };
    let body = outcome.unwrap_or_else(|(class, message)| {
        (header.status, header.exception_class, header.error_message) = (STATUS_ERROR, Some(class), Some(message));
        Vec::new()
    });
    length_prefixed(&header, &body)
}
