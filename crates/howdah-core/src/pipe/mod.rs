//! Passes a partition through another program, as Spark's `pipe` and Hadoop Streaming do.
//!
//! The task's own thread serves all three of the program's streams, whichever is ready. So neither side can wait for
//! the other for ever, however much each writes.

mod environment;
mod folder;
mod group;
mod lines;
mod reporter;
mod words;

pub use environment::Invocation;
pub use reporter::Counters;
pub use words::split_words;

use crate::blocking::block_on;
use crate::task::Task;
use crate::{Error, Result, classify};
use group::Group;
use howdah_hadoop::input::MAX_RECORD_SIZE;
use lines::LineBuffer;
use reporter::Reporter;
use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::time::Duration;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::{ChildStderr, ChildStdin, ChildStdout};

/// What a pipe holds on Linux.
const CHUNK_BYTES: usize = 64 << 10;
const DEFAULT_MAX_LINE_BYTES: u64 = 256 << 20;
/// Only a process that has left the group can hold standard error open for longer.
const LAST_WORDS: Duration = Duration::from_secs(2);

/// Appends the next line of input, without its ending, and says whether there was one.
pub type Feed = Box<dyn FnMut(&mut Vec<u8>) -> io::Result<bool>>;

/// A running program. Dropping it ends the program, and all that it has started.
pub struct Piped {
    task: Task,
    /// Only this is shown of the command, whose arguments may hold secrets.
    program: String,
    /// Dropped before `stdin`, so that the program never takes a failed input for a whole one.
    group: Group,
    /// Each of these four is `None` after its end.
    feed: Option<Feed>,
    stdin: Option<ChildStdin>,
    stdout: Option<ChildStdout>,
    stderr: Option<ChildStderr>,
    unsent: io::Cursor<Vec<u8>>,
    output: LineBuffer,
    reporter: Reporter,
    status: Option<ExitStatus>,
    max_line_bytes: u64,
    heeds_status: bool,
}

enum Event {
    Wrote(io::Result<usize>),
    Output(io::Result<usize>),
    Said(io::Result<usize>),
    Exited(io::Result<ExitStatus>),
}

impl Piped {
    /// Starts the program.
    pub fn start(invocation: &Invocation, feed: Feed, task: &Task) -> Result<Self> {
        let settings = task.file_systems().configuration();
        let (program, mut group) = (invocation.program().to_owned(), Group::start(invocation, task)?);
        Ok(Self {
            task: task.clone(),
            feed: Some(feed),
            stdin: group.program.stdin.take(),
            stdout: group.program.stdout.take(),
            stderr: group.program.stderr.take(),
            unsent: io::Cursor::default(),
            output: LineBuffer::default(),
            reporter: Reporter::new(&program, invocation.counters, task),
            status: None,
            max_line_bytes: settings.get_size(MAX_RECORD_SIZE)?.unwrap_or(DEFAULT_MAX_LINE_BYTES),
            heeds_status: settings.get_bool("stream.non.zero.exit.is.failure")?.unwrap_or(true),
            program,
            group,
        })
    }

    /// The next line of output as text. Bytes that are not UTF-8 become U+FFFD, with a warning.
    pub fn next_text(&mut self) -> Result<Option<String>> {
        Ok(self.next_bytes()?.map(|line| {
            String::from_utf8(line).unwrap_or_else(|error| {
                let program = &self.program;
                self.task
                    .input()
                    .warn(format!("{program} wrote bytes that are not UTF-8; to keep them, use pipe_bytes"));
                String::from_utf8_lossy(error.as_bytes()).into_owned()
            })
        }))
    }

    /// The next line of output. The end comes only once the program has succeeded.
    pub fn next_bytes(&mut self) -> Result<Option<Vec<u8>>> {
        // The input has run ahead of the program, so its position would name the wrong record.
        self.advance().inspect_err(|_| self.feed = None)
    }

    fn advance(&mut self) -> Result<Option<Vec<u8>>> {
        loop {
            if let Some(line) = self.output.next_line() {
                return Ok(Some(line.to_vec()));
            }
            if self.output.unfinished_bytes() as u64 > self.max_line_bytes {
                return Err(classify::invalid(format_args!(
                    "{} wrote a line of over {} bytes; to take it, raise {MAX_RECORD_SIZE}",
                    self.program, self.max_line_bytes
                )));
            }
            match self.status {
                Some(status) if self.is_failure(status) || self.stdout.is_none() => return self.end(status),
                _ => self.exchange()?,
            }
        }
    }

    /// Waits for one thing to happen.
    fn exchange(&mut self) -> Result<()> {
        self.refill()?;
        let Self { stdin, stdout, stderr, unsent, output, reporter, group, status, task, .. } = self;
        let write = async {
            let Some(stdin) = stdin else { return std::future::pending().await };
            stdin.write_buf(unsent).await
        };
        let event = task.wait(async {
            tokio::select! {
                wrote = write => Event::Wrote(wrote),
                read = read_into(stdout, output) => Event::Output(read),
                read = read_into(stderr, &mut reporter.unread) => Event::Said(read),
                exited = group.program.wait(), if status.is_none() => Event::Exited(exited),
            }
        })?;
        match event {
            // As in Spark, a program may stop reading, as `head` does. Its status says whether that is a failure.
            Event::Wrote(Err(error)) if error.kind() == io::ErrorKind::BrokenPipe => self.stop_feeding(),
            Event::Wrote(Ok(_)) | Event::Output(Ok(1..)) => {}
            Event::Output(Ok(0)) => {
                self.stdout = None;
                self.output.finish();
            }
            Event::Said(Ok(0)) => self.stderr = None,
            Event::Said(Ok(_)) => self.reporter.hear(),
            Event::Exited(Ok(status)) => self.status = Some(status),
            Event::Wrote(Err(error))
            | Event::Output(Err(error))
            | Event::Said(Err(error))
            | Event::Exited(Err(error)) => {
                return Err(Error::new(format_args!("cannot talk to {}: {error}", self.program)));
            }
        }
        Ok(())
    }

    /// Leaves something to send, or else closes the program's input.
    fn refill(&mut self) -> Result<()> {
        if self.stdin.is_none() || self.unsent.position() < self.unsent.get_ref().len() as u64 {
            return Ok(());
        }
        self.unsent.set_position(0);
        let chunk = self.unsent.get_mut();
        chunk.clear();
        while let Some(feed) = self.feed.as_mut().filter(|_| chunk.len() < CHUNK_BYTES) {
            match feed(chunk)? {
                true => chunk.push(b'\n'),
                false => self.feed = None,
            }
        }
        if chunk.is_empty() {
            self.stop_feeding();
        }
        Ok(())
    }

    fn stop_feeding(&mut self) {
        (self.feed, self.stdin) = (None, None);
    }

    fn is_failure(&self, status: ExitStatus) -> bool {
        status.code().is_none_or(|code| code != 0 && self.heeds_status)
    }

    fn end(&mut self, status: ExitStatus) -> Result<Option<Vec<u8>>> {
        self.group.kill();
        let (mut stderr, reporter) = (self.stderr.take(), &mut self.reporter);
        let drain = async {
            while stderr.is_some() && matches!(read_into(&mut stderr, &mut reporter.unread).await, Ok(1..)) {
                reporter.hear();
            }
        };
        let _ = block_on(async { tokio::time::timeout(LAST_WORDS, drain).await });
        self.reporter.unread.finish();
        self.reporter.hear();
        if !self.is_failure(status) {
            return Ok(None);
        }
        let ending = match status.code() {
            Some(code) => format!("exited with status {code}"),
            None => format!("was killed by signal {}", status.signal().unwrap_or_default()),
        };
        Err(Error::new(format_args!("{} {ending}{}", self.program, self.reporter.last_words())))
    }
}

/// Reads once. A stream that has ended is never ready.
async fn read_into(stream: &mut Option<impl AsyncRead + Unpin>, lines: &mut LineBuffer) -> io::Result<usize> {
    let Some(stream) = stream else { return std::future::pending().await };
    stream.read_buf(lines.room(CHUNK_BYTES)).await
}
