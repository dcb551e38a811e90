//! Reads one node from ZooKeeper. HBase lets anyone read those that clients need, so there is no login.
//!
//! A frame is a `u32` length, then big-endian numbers, and byte strings that each follow an `i32` length.

use std::time::Duration;

use bytes::{Buf, BufMut, Bytes};
use prost::Message;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::failure::{Failure, within};
use crate::messages::decode_stored;

const GET_DATA: i32 = 4;
const CLOSE_SESSION: i32 = -11;
const NO_NODE: i32 = -101;
const NO_AUTHORITY: i32 = -102;
const SESSION_NEEDS_SASL: i32 = -124;
const SESSION_MILLISECONDS: i32 = 10_000;
/// ZooKeeper's own limit on a node.
const LARGEST_FRAME: u32 = 1 << 20;

/// The message that HBase keeps at `path`, or `None` if there is no such node.
pub(crate) async fn read<M: Message + Default>(
    address: &str,
    path: &str,
    timeout: Duration,
) -> Result<Option<M>, Failure> {
    let data = within(timeout, get_data(address, path)).await?;
    data.map(|data| without_writer(&data).and_then(decode_stored).ok_or_else(|| Failure::malformed(path))).transpose()
}

async fn get_data(address: &str, path: &str) -> Result<Option<Bytes>, Failure> {
    let mut stream = TcpStream::connect(address).await?;
    stream.set_nodelay(true)?;
    // The version, the last transaction seen, the timeout, and no earlier session or its password.
    let session: [&[u8]; 6] =
        [&[0; 4], &[0; 8], &SESSION_MILLISECONDS.to_be_bytes(), &[0; 8], &16i32.to_be_bytes(), &[0; 16]];
    send(&mut stream, &session).await?;
    receive(&mut stream).await?;

    let (length, no_watch) = ((path.len() as u32).to_be_bytes(), [0]);
    send(&mut stream, &[&1i32.to_be_bytes(), &GET_DATA.to_be_bytes(), &length, path.as_bytes(), &no_watch]).await?;
    let answer = receive(&mut stream).await?;
    // A session that is left open would only time out.
    if send(&mut stream, &[&2i32.to_be_bytes(), &CLOSE_SESSION.to_be_bytes()]).await.is_ok() {
        _ = receive(&mut stream).await;
    }
    node_data(answer, path)
}

fn node_data(mut answer: Bytes, path: &str) -> Result<Option<Bytes>, Failure> {
    const CALL_AND_TRANSACTION: usize = 12;
    let malformed = || Failure::malformed("answer");
    answer.advance(answer.len().min(CALL_AND_TRANSACTION));
    match answer.try_get_i32().map_err(|_| malformed())? {
        0 => {
            let length = answer.try_get_u32().ok().filter(|&length| length as usize <= answer.len());
            Ok(Some(answer.slice(..length.ok_or_else(malformed)? as usize)))
        }
        NO_NODE => Ok(None),
        NO_AUTHORITY | SESSION_NEEDS_SASL => Err(Failure::Denied(format!(
            "ZooKeeper wants a login to read {path}; set hbase.client.registry.impl=RpcConnectionRegistry and \
             hbase.masters, to ask the masters instead"
        ))),
        code => Err(Failure::Lost(format!("it answered with error {code}"))),
    }
}

/// HBase starts a node with the name of the process that wrote it.
fn without_writer(data: &[u8]) -> Option<&[u8]> {
    let Some(marked) = data.strip_prefix(&[0xff]) else { return Some(data) };
    let (length, rest) = marked.split_first_chunk()?;
    rest.get(u32::from_be_bytes(*length) as usize..)
}

async fn send(stream: &mut TcpStream, parts: &[&[u8]]) -> Result<(), Failure> {
    let (body, mut frame) = (parts.concat(), Vec::new());
    frame.put_u32(body.len() as u32);
    frame.extend(body);
    Ok(stream.write_all(&frame).await?)
}

async fn receive(stream: &mut TcpStream) -> Result<Bytes, Failure> {
    let length = stream.read_u32().await?;
    if length > LARGEST_FRAME {
        return Err(Failure::Lost("that port does not speak ZooKeeper's protocol".into()));
    }
    let mut frame = vec![0; length as usize];
    stream.read_exact(&mut frame).await?;
    Ok(frame.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_answer_gives_its_node_and_a_damaged_one_never_panics() {
        let node = [&[0xff, 0, 0, 0, 2][..], b"me", b"PBUF"].concat();
        let answer = [&[0; 16][..], &[0, 0, 0, node.len() as u8], &node].concat();
        let content = |answer: Vec<u8>| Some(without_writer(&node_data(answer.into(), "/").ok()??)?.to_vec());
        assert_eq!(content(answer.clone()).unwrap(), b"PBUF");
        for at in 0..answer.len() {
            assert_eq!(content(answer[..at].to_vec()), None);
            (0..=u8::MAX).for_each(|byte| _ = content([&answer[..at], &[byte], &answer[at + 1..]].concat()));
        }
    }
}
