//! Starts clusters and processes, and reads what stages report.

use std::path::Path;
use std::process::Stdio;

use std::time::Duration;

use bytes::Bytes;
use futures::StreamExt;
use futures::stream::BoxStream;
use howdah_integration::secret;
use howdah_locality::{Host, Preference};
use howdah_protocol::artifacts::{ArtifactStore, Upload};
use howdah_protocol::driver::{Cluster, ClusterOptions};
use howdah_protocol::limits::DEFAULT_TIMEOUT;
use howdah_protocol::net::Access;
use howdah_protocol::{Error, ExecutorInfo, Result, StageRequest, TaskEvent, TaskRequest};
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, BufReader, Lines};
use tokio::process::{Child, ChildStdout, Command};

pub(crate) const ROLE: &str = "TOY_ROLE";

pub(crate) type Events = BoxStream<'static, Result<TaskEvent>>;

/// Has executors run this program, which is then a toy worker.
pub(crate) async fn options(address: &str, access: Access) -> ClusterOptions {
    let notes = ArtifactStore::open(&std::env::temp_dir(), u64::MAX).unwrap();
    let program = Upload::open("toy", Path::new("/proc/self/exe"), Some(&notes)).await.unwrap();
    ClusterOptions::new(address.into(), access, program)
}

/// An application on servers of its own.
pub(crate) async fn start(executors: usize, cores: u32) -> (Cluster, Standalone) {
    let mut servers = Standalone::start(0).await;
    for _ in 0..executors {
        servers.add_executor(cores, &[]).await;
    }
    (servers.connect().await, servers)
}

/// A zombie has ended; it only waits for a parent that may never ask.
pub(crate) async fn until_gone(pid: &str) {
    let status = || std::fs::read_to_string(format!("/proc/{pid}/status"));
    until(|| !status().is_ok_and(|status| !status.contains("State:\tZ"))).await;
}

/// The access of every process that [`Process::start`] starts.
pub(crate) fn member() -> Access {
    Access::new(secret()).unwrap()
}

/// A client that trusts the servers of [`member`].
pub(crate) fn http() -> reqwest::Client {
    let authority = reqwest::Certificate::from_pem(member().trusted_authority().unwrap().as_bytes()).unwrap();
    let client = reqwest::Client::builder().no_proxy().tls_built_in_root_certs(false);
    client.add_root_certificate(authority).build().unwrap()
}

/// The answer of a scheduler's REST API.
pub(crate) async fn rest(address: &str, path: &str) -> String {
    http()
        .get(format!("https://{address}/api/{path}"))
        .bearer_auth(secret())
        .send()
        .await
        .unwrap()
        .text()
        .await
        .unwrap()
}

pub(crate) async fn connect(address: &str, access: Access) -> Result<Cluster> {
    Cluster::connect(options(address, access).await).await
}

/// This program in another role. Dropping it kills it.
pub(crate) struct Process {
    pub(crate) child: Child,
    output: Lines<BufReader<ChildStdout>>,
}

impl Process {
    pub(crate) fn start(role: &[&str], environment: &[(&str, &str)]) -> Self {
        let mut command = Command::new(std::env::current_exe().unwrap());
        command.env_clear().env(ROLE, role.join("\t")).env("HOWDAH_SECRET", secret()).envs(environment.iter().copied());
        let mut child = command.stdout(Stdio::piped()).process_group(0).kill_on_drop(true).spawn().unwrap();
        Self { output: BufReader::new(child.stdout.take().unwrap()).lines(), child }
    }

    pub(crate) async fn line(&mut self) -> String {
        self.output.next_line().await.unwrap().expect("the process printed nothing")
    }

    /// Returns once every thread has stopped, which is some time after the signal was sent.
    pub(crate) async fn freeze(&self) {
        self.signal(libc::SIGSTOP);
        let threads = format!("/proc/{}/task", self.child.id().unwrap());
        let is_running = |thread: std::fs::DirEntry| {
            std::fs::read_to_string(thread.path().join("status")).is_ok_and(|status| !status.contains("State:\tT"))
        };
        until(|| !std::fs::read_dir(&threads).unwrap().flatten().any(is_running)).await;
    }

    /// Signals its process group, as a terminal would.
    pub(crate) fn signal(&self, signal: i32) {
        // SAFETY: `killpg` takes no pointers, and the group is that of our own live child.
        assert_eq!(unsafe { libc::killpg(self.child.id().unwrap() as i32, signal) }, 0);
    }
}

/// A scheduler and executors of two cores, each in a process of its own.
pub(crate) struct Standalone {
    pub(crate) address: String,
    pub(crate) scheduler: Process,
    pub(crate) executors: Vec<Process>,
    pub(crate) folder: TempDir,
}

impl Standalone {
    pub(crate) async fn start(executors: usize) -> Self {
        Self::with(executors, DEFAULT_TIMEOUT, &[]).await
    }

    pub(crate) async fn with(executors: usize, timeout: Duration, environment: &[(&str, &str)]) -> Self {
        let mut scheduler =
            Process::start(&["scheduler", "127.0.0.1:0", &timeout.as_millis().to_string()], environment);
        let address = scheduler.line().await;
        let mut cluster = Self { address, scheduler, executors: Vec::new(), folder: TempDir::new().unwrap() };
        for _ in 0..executors {
            cluster.add_executor(2, environment).await;
        }
        cluster
    }

    /// The first is on 127.0.0.2, the next on 127.0.0.3, and so on.
    pub(crate) async fn add_executor(&mut self, cores: u32, environment: &[(&str, &str)]) {
        let (host, folder) = (format!("127.0.0.{}", self.executors.len() + 2), self.folder.path().to_str().unwrap());
        let mut executor = Process::start(&["executor", &self.address, &host, &cores.to_string(), folder], environment);
        assert_eq!(executor.line().await, "joined");
        self.executors.push(executor);
    }

    pub(crate) async fn connect(&self) -> Cluster {
        connect(&self.address, member()).await.unwrap()
    }
}

pub(crate) fn stage<S: Into<String>>(commands: impl IntoIterator<Item = S>) -> StageRequest {
    let task = |command: S| TaskRequest { body: Bytes::from(command.into()), ..TaskRequest::default() };
    StageRequest { name: "toy stage".into(), tasks: commands.into_iter().map(task).collect(), ..Default::default() }
}

/// Commands that each prefer a host, and wait for it for `wait`.
pub(crate) fn placed(commands: &[(&str, &str)], wait: Duration) -> StageRequest {
    let mut request = stage(commands.iter().map(|(command, _)| *command));
    for (task, (_, host)) in request.tasks.iter_mut().zip(commands) {
        task.preference = Preference { hosts: vec![Host::named(*host)], ..Preference::default() };
    }
    StageRequest { waits: howdah_locality::Waits::all(wait), ..request }
}

pub(crate) async fn next(events: &mut Events) -> TaskEvent {
    events.next().await.expect("the stage ended early").unwrap()
}

/// Each task's outcome or reason for loss. Checks that each starts once and then ends once.
pub(crate) async fn run(cluster: &Cluster, request: StageRequest) -> Vec<Result<Bytes, String>> {
    let mut started = vec![false; request.tasks.len()];
    let mut ends = vec![None; request.tasks.len()];
    let mut events = cluster.run_stage(request).await.unwrap();
    while let Some(event) = events.next().await {
        let (task, end) = match event.unwrap() {
            TaskEvent::Started { task, .. } => {
                assert!(!std::mem::replace(&mut started[task], true), "task {task} started twice");
                continue;
            }
            TaskEvent::Printed { .. } => continue,
            TaskEvent::Finished { task, outcome } => (task, Ok(outcome)),
            TaskEvent::Lost { task, reason, .. } => (task, Err(reason)),
        };
        assert!(started[task] && ends[task].replace(end).is_none(), "task {task} ended out of turn");
    }
    ends.into_iter().map(|end| end.expect("a task never ended")).collect()
}

pub(crate) async fn outcomes(cluster: &Cluster, request: StageRequest) -> Vec<String> {
    run(cluster, request).await.into_iter().map(|end| String::from_utf8(end.unwrap().into()).unwrap()).collect()
}

pub(crate) async fn final_error(mut events: Events) -> Error {
    loop {
        if let Err(error) = events.next().await.expect("the stage ended without an error") {
            assert!(events.next().await.is_none());
            return error;
        }
    }
}

pub(crate) fn executor_on(cluster: &Cluster, host: &str) -> ExecutorInfo {
    cluster.executors().borrow().iter().find(|executor| executor.host == host).expect("no such executor").clone()
}

pub(crate) async fn ask(cluster: &Cluster, host: &str, question: &'static str) -> String {
    String::from_utf8(cluster.ask(&executor_on(cluster, host), question.into()).await.unwrap().into()).unwrap()
}

pub(crate) async fn until_answer(cluster: &Cluster, host: &str, question: &'static str, wanted: &str) {
    while ask(cluster, host, question).await != wanted {
        pause().await;
    }
}

pub(crate) async fn until(condition: impl Fn() -> bool) {
    while !condition() {
        pause().await;
    }
}

async fn pause() {
    tokio::time::sleep(Duration::from_millis(10)).await;
}

pub(crate) fn is_empty(folder: &Path) -> bool {
    std::fs::read_dir(folder).unwrap().next().is_none()
}

#[track_caller]
pub(crate) fn assert_says<T>(result: Result<T, impl ToString>, expected: &str) {
    let message = result.err().unwrap_or_else(|| panic!("expected an error with {expected:?}")).to_string();
    assert!(message.contains(expected), "expected {expected:?} in {message:?}");
}
