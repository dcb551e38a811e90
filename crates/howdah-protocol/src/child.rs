//! A program's end of the socket to the executor that started it.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::fs::FileTypeExt;
use std::os::unix::net::UnixStream;
use std::panic::AssertUnwindSafe;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use futures::FutureExt;
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};
use tokio_stream::wrappers::UnboundedReceiverStream;
use tokio_util::sync::CancellationToken;
use tonic::Status;
use tonic::transport::{Channel, Endpoint};

use crate::error::{Error, Result, root_cause};
use crate::limits::{CONNECTION_WINDOW, FRAME_BYTES, MAX_MESSAGE_BYTES, STREAM_WINDOW};
use crate::net::{concatenate, next};
use crate::proto::child_report::Kind as Said;
use crate::proto::parent_client::ParentClient;
use crate::proto::{
    BlobId, ChildReport, Empty, ExecutorInfo, Grant, PlacedTask, Question, ShuffleReply, ShuffleRequest, Version, order,
};
use crate::task::Slot;

/// Set in the environment of a child.
pub const VARIABLE: &str = "HOWDAH_CHILD";
/// A dying executor may close the socket before it lets go of its folder, and a task may add a file meanwhile.
const CLEANUP_ATTEMPTS: u32 = 20;
const CLEANUP_PAUSE: Duration = Duration::from_millis(25);
#[cfg(target_os = "linux")]
const PEER_CLOSED: libc::c_short = libc::POLLRDHUP;
#[cfg(not(target_os = "linux"))]
const PEER_CLOSED: libc::c_short = libc::POLLHUP;

/// Runs one application's tasks.
#[async_trait]
pub trait Worker: Send + Sync + 'static {
    /// Runs a task and returns its outcome, success or failure alike. Dropping the future cancels the task. Work that
    /// goes on after that, as on a thread, keeps `slot`.
    async fn run(&self, task: PlacedTask, slot: Slot) -> Bytes;

    /// Answers a request from the driver, or from the application's child on another executor.
    async fn answer(&self, request: Bytes) -> Result<Bytes, String>;

    /// Drops the cached data or blob that has this id.
    fn release(&self, id: u64);
}

/// A child's way to the rest of the cluster. It reaches only its own application's data.
#[derive(Clone)]
pub struct Parent(ParentClient<Channel>);

impl Parent {
    /// Fetches what the driver stored. Nothing is cached.
    pub async fn blob(&self, id: u64) -> Result<Bytes> {
        concatenate(self.0.clone().get_blob(BlobId { id, ..BlobId::default() }).await).await.map_err(refused)
    }

    /// Reads map outputs from another executor.
    pub async fn read_shuffle(&self, request: ShuffleRequest) -> Result<ShuffleReply> {
        Ok(self.0.clone().read_shuffle(request).await.map_err(refused)?.into_inner())
    }

    /// Has the application's child on `executor` answer `request`.
    pub async fn ask(&self, executor: ExecutorInfo, request: Bytes) -> Result<Bytes> {
        let question = Question { executor: Some(executor), request, ..Question::default() };
        Ok(self.0.clone().ask(question).await.map_err(refused)?.into_inner().data)
    }
}

fn refused(status: Status) -> Error {
    Error::Refused(root_cause(&status))
}

/// Whether an executor started this process. A program that a task starts inherits the variable, but not the socket.
pub fn is_child() -> bool {
    let stdin = || File::from(io::stdin().as_fd().try_clone_to_owned()?).metadata();
    std::env::var_os(VARIABLE).is_some() && stdin().is_ok_and(|stdin| stdin.file_type().is_socket())
}

/// Serves the executor with the worker that `start` makes. The process ends when the executor does.
pub async fn serve<W: Worker>(start: impl FnOnce(Grant, Parent) -> Result<W>) -> ! {
    // Process lists would otherwise show the program's digest.
    if let Some(name) = std::env::args_os().next() {
        let _ = std::fs::write("/proc/self/comm", name.as_encoded_bytes());
    }
    // The executor reads standard error until the socket closes, so that stays open until the error is written.
    let socket = take_socket().map_err(Error::setup("take the executor's socket"));
    let error = match &socket {
        Ok(socket) => obey(socket, start).await.unwrap_err(),
        Err(error) => Error::Refused(error.to_string()),
    };
    let _ = writeln!(io::stderr(), "{error}");
    std::process::exit(1)
}

fn take_socket() -> io::Result<UnixStream> {
    let (socket, nothing) = (io::stdin().as_fd().try_clone_to_owned()?, File::open("/dev/null")?);
    // SAFETY: both descriptors are open, and nothing else in this process has read standard input.
    if unsafe { libc::dup2(nothing.as_raw_fd(), libc::STDIN_FILENO) } < 0 {
        return Err(io::Error::last_os_error());
    }
    Ok(socket.into())
}

async fn connect(socket: &UnixStream) -> io::Result<ParentClient<Channel>> {
    socket.set_nonblocking(true)?;
    let mut only = Some(TokioIo::new(tokio::net::UnixStream::from_std(socket.try_clone()?)?));
    let dial = tower::service_fn(move |_| std::future::ready(only.take().ok_or("the executor has gone")));
    let endpoint = Endpoint::from_static("http://executor.invalid")
        .initial_stream_window_size(STREAM_WINDOW)
        .initial_connection_window_size(CONNECTION_WINDOW)
        .max_frame_size(FRAME_BYTES);
    let channel = endpoint.connect_with_connector(dial).await.map_err(io::Error::other)?;
    Ok(ParentClient::new(channel).max_decoding_message_size(MAX_MESSAGE_BYTES))
}

async fn obey<W: Worker>(
    socket: &UnixStream,
    start: impl FnOnce(Grant, Parent) -> Result<W>,
) -> Result<std::convert::Infallible> {
    let mut client = connect(socket).await.map_err(Error::setup("reach the executor"))?;
    let (reports, outbox) = unbounded_channel();
    let reports = Reports(reports);
    reports.send(0, Said::Hello(Version::current()));
    let mut orders = client.serve(UnboundedReceiverStream::new(outbox)).await.map_err(refused)?.into_inner();
    let Some(order::Kind::Grant(grant)) = next(&mut orders).await.map_err(refused)?.kind else {
        return Err(Error::Refused("the executor granted nothing".into()));
    };
    Version::check(&grant.version.clone().unwrap_or_default(), "program", &Version::current())?;
    end_with_executor(socket, grant.folder.clone().into()).map_err(Error::setup("start a thread"))?;
    let worker = Arc::new(start(grant, Parent(client))?);

    let running = Arc::new(Mutex::new(HashMap::<u64, CancellationToken>::new()));
    while let Ok(order) = next(&mut orders).await {
        let (call, worker, reports, running) = (order.call, worker.clone(), reports.clone(), running.clone());
        match order.kind {
            Some(order::Kind::Run(task)) => {
                let cancelled = running.lock().entry(call).or_default().clone();
                tokio::spawn(async move {
                    let (slot, freed) = Slot::new();
                    let work = worker.run(task, slot).map(Ok);
                    if let Some(said) = cancelled.run_until_cancelled(guarded(work)).await {
                        let _ = tokio::task::spawn_blocking(|| io::stdout().flush()).await;
                        reports.send(call, said);
                    }
                    freed.cancelled().await;
                    running.lock().remove(&call);
                    reports.send(call, Said::Freed(Empty {}));
                });
            }
            Some(order::Kind::Cancel(_)) => running.lock().get(&call).into_iter().for_each(|task| task.cancel()),
            Some(order::Kind::Ask(request)) => {
                tokio::spawn(async move { reports.send(call, guarded(worker.answer(request)).await) });
            }
            Some(order::Kind::Release(id)) => {
                worker.release(id);
                reports.send(call, Said::Done(Bytes::new()));
            }
            Some(order::Kind::Grant(_)) | None => {}
        }
    }
    // The watching thread cleans up and ends the process.
    let _ = socket.shutdown(std::net::Shutdown::Both);
    std::future::pending().await
}

async fn guarded(work: impl Future<Output = Result<Bytes, String>>) -> Said {
    let done = AssertUnwindSafe(work).catch_unwind().await.unwrap_or_else(|_| Err("the worker panicked".into()));
    done.map_or_else(Said::Failed, Said::Done)
}

#[derive(Clone)]
struct Reports(UnboundedSender<ChildReport>);

impl Reports {
    fn send(&self, call: u64, said: Said) {
        let _ = self.0.send(ChildReport { call, kind: Some(said) });
    }
}

/// Does what a killed executor cannot: removes its files, and ends this process and those that its tasks started.
/// It has a thread of its own, since tasks may hold up all others.
fn end_with_executor(socket: &UnixStream, folder: PathBuf) -> io::Result<()> {
    let socket = socket.try_clone()?;
    let watch = move || {
        let mut closed = libc::pollfd { fd: socket.as_raw_fd(), events: PEER_CLOSED, revents: 0 };
        // SAFETY: the pointer is to one `pollfd`, whose descriptor this thread keeps open.
        while unsafe { libc::poll(&mut closed, 1, -1) } <= 0 {}
        let executors = folder.parent().unwrap_or(Path::new(""));
        for _ in 0..CLEANUP_ATTEMPTS {
            crate::folder::remove_if_abandoned(executors);
            if !executors.exists() {
                break;
            }
            std::thread::sleep(CLEANUP_PAUSE);
        }
        // SAFETY: neither call takes a pointer. The executor made this process the leader of a group of its own.
        unsafe {
            libc::killpg(std::process::id() as i32, libc::SIGKILL);
            libc::_exit(1)
        }
    };
    std::thread::Builder::new().name("howdah-parent".into()).spawn(watch).map(drop)
}
