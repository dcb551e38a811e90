//! Reads what a child prints.

use std::io::{self, PipeReader, Read};

use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe::Receiver;

/// What a pipe holds. A longer line is passed on in pieces.
const PIPE_BYTES: usize = 64 << 10;

/// A child's standard output or standard error.
pub(super) struct Output {
    pipe: Receiver,
    /// The same pipe, for reading without asking tokio, which may not have heard yet of what is in it.
    direct: PipeReader,
    /// Read, and not yet taken.
    unread: Vec<u8>,
    is_closed: bool,
}

impl Output {
    pub(super) fn new(pipe: PipeReader) -> io::Result<Self> {
        let direct = pipe.try_clone()?;
        Ok(Self { pipe: Receiver::from_owned_fd(pipe.into())?, direct, unread: Vec::new(), is_closed: false })
    }

    /// Completes once more has been read.
    pub(super) async fn grown(&mut self) {
        if self.is_closed {
            return std::future::pending().await;
        }
        self.is_closed = !self.pipe.read_buf(&mut self.unread).await.is_ok_and(|bytes| bytes > 0);
    }

    /// The whole lines that the child has written by now, and with `all` an unfinished one too.
    pub(super) fn take(&mut self, all: bool) -> String {
        // It stops when the pipe is empty, since that does not block.
        let _ = (&self.direct).take(PIPE_BYTES as u64).read_to_end(&mut self.unread);
        let whole = self.unread.iter().rposition(|byte| *byte == b'\n').map_or(0, |last| last + 1);
        let end = if all || self.unread.len() - whole >= PIPE_BYTES { self.unread.len() } else { whole };
        String::from_utf8_lossy(self.unread.drain(..end).as_slice()).into_owned()
    }
}
