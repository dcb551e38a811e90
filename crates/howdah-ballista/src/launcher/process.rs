//! Starts and kills a child process, and explains why one would not run.

use std::collections::HashMap;
use std::fs::{self, DirBuilder, File};
use std::io::{self, PipeReader};
use std::os::fd::OwnedFd;
use std::os::unix::fs::{DirBuilderExt, FileExt, symlink};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::time::Duration;

use futures::StreamExt;
use howdah_protocol::artifacts::Held;
use howdah_protocol::proto::{Artifact, Launch};
use howdah_protocol::{Error, Result, child};
use tokio::process::{Child, Command};

use super::site::Site;

/// What would let a child act as a member of the cluster.
const WITHHELD: [&str; 5] =
    ["HOWDAH_SECRET", "HOWDAH_SECRET_FILE", "HOWDAH_TLS_KEY", "HOWDAH_TLS_CERT", "HOWDAH_TLS_CA"];
/// Paths that must stay right in another working folder.
const FOLDERS: [&str; 2] = ["HADOOP_CONF_DIR", "HADOOP_HOME"];
/// Another child that is being started holds a newly written program open until it has started too.
const BUSY_ATTEMPTS: u32 = 200;
const BUSY_PAUSE: Duration = Duration::from_millis(10);
const ARCHITECTURES: [(u16, &str); 5] =
    [(0x3e, "x86_64"), (0xb7, "aarch64"), (0xf3, "riscv64gc"), (0x15, "powerpc64le"), (0x03, "i686")];

/// An application, as far as starting its child goes.
pub(super) struct Program {
    pub(super) application: String,
    pub(super) launch: Launch,
    pub(super) folder: PathBuf,
}

/// A child that leads a process group. Dropping it kills the group.
pub(super) struct Process {
    pub(super) child: Child,
    /// Until the group has been killed.
    id: Option<u32>,
    /// The path of each artifact, by name.
    pub(super) files: HashMap<String, String>,
    _artifacts: Vec<Held>,
}

/// What the kernel says of a process.
pub(super) struct Condition {
    /// The bytes that it holds and that no file backs.
    pub(super) memory: u64,
    /// Whether a signal has stopped it. A debugger does not count.
    pub(super) is_frozen: bool,
}

/// A new process, the other end of its socket, and its standard output and standard error.
pub(super) type Started = (Process, tokio::net::UnixStream, [PipeReader; 2]);

impl Program {
    pub(super) async fn start(&self, site: &Site) -> Result<Started> {
        self.launch.check()?;
        let (name, mut held, mut files) = (&self.launch.command[0], Vec::new(), HashMap::new());
        let (mut program, beside) = (PathBuf::from(name), self.folder.join("files"));
        let prepare = || Error::setup(format!("prepare {} (howdah.local.dir)", self.folder.display()));
        let _ = fs::remove_dir_all(&beside);
        DirBuilder::new().recursive(true).mode(0o700).create(&beside).map_err(prepare())?;
        for artifact in &self.launch.artifacts {
            let stored = fetch(site, artifact).await?;
            if artifact.name == *name {
                check_architecture(name, &stored.file)?;
                program.clone_from(&stored.path);
            } else {
                let link = beside.join(&artifact.name);
                symlink(&stored.path, &link).map_err(prepare())?;
                files.insert(artifact.name.clone(), link.to_string_lossy().into_owned());
            }
            held.push(stored);
        }
        let working_folder = (!files.is_empty()).then_some(&*beside);
        let mut attempts = 0;
        let (child, socket, output) = loop {
            attempts += 1;
            match self.spawn(&program, working_folder) {
                Err(error) if error.kind() == io::ErrorKind::ExecutableFileBusy && attempts < BUSY_ATTEMPTS => {
                    tokio::time::sleep(BUSY_PAUSE).await;
                }
                spawned => break spawned.map_err(|error| cannot_run(name, &program, &error))?,
            }
        };
        // When the machine runs out of memory, the kernel should take a child and not the executor.
        let _ = child.id().map(|id| fs::write(format!("/proc/{id}/oom_score_adj"), "1000"));
        Ok((Process { id: child.id(), child, files, _artifacts: held }, socket, output))
    }

    fn spawn(
        &self,
        program: &Path,
        working_folder: Option<&Path>,
    ) -> io::Result<(Child, tokio::net::UnixStream, [PipeReader; 2])> {
        let ((ours, theirs), stdout, stderr) = (UnixStream::pair()?, io::pipe()?, io::pipe()?);
        ours.set_nonblocking(true)?;
        let ours = tokio::net::UnixStream::from_std(ours)?;
        let mut command = Command::new(program);
        command.arg0(&self.launch.command[0]).args(&self.launch.command[1..]).env(child::VARIABLE, "1");
        for name in WITHHELD {
            command.env_remove(name);
        }
        if let Some(folder) = working_folder {
            let absolute = |name| Some((name, std::path::absolute(std::env::var_os(name)?).ok()?));
            command.current_dir(folder).envs(FOLDERS.into_iter().filter_map(absolute));
        }
        let child = command.stdin(OwnedFd::from(theirs)).stdout(stdout.1).stderr(stderr.1).process_group(0).spawn()?;
        Ok((child, ours, [stdout.0, stderr.0]))
    }
}

async fn fetch(site: &Site, artifact: &Artifact) -> Result<Held> {
    if let Some(held) = site.machine.artifacts.hold(artifact) {
        return Ok(held);
    }
    tracing::info!("fetching {} ({} bytes)", artifact.name, artifact.length);
    let scheduler = site.scheduler.clone();
    let parts = scheduler.client().get_artifact(artifact.clone()).await.map_err(|status| scheduler.lost(status))?;
    let parts = parts.into_inner().map(move |part| part.map(|part| part.data).map_err(|cut| scheduler.lost(cut)));
    site.machine.artifacts.receive(artifact, parts.boxed()).await
}

/// The machine that an ELF file is for.
fn architecture(file: &File) -> Option<u16> {
    let mut head = [0; 20];
    file.read_exact_at(&mut head, 0).ok()?;
    head.starts_with(b"\x7fELF").then(|| u16::from_le_bytes([head[18], head[19]]))
}

fn check_architecture(name: &str, program: &File) -> Result<()> {
    let own = File::open("/proc/self/exe").ok().and_then(|own| architecture(&own));
    let Some((found, _)) = architecture(program).zip(own).filter(|(found, own)| found != own) else { return Ok(()) };
    let found = ARCHITECTURES.iter().find(|known| known.0 == found).map_or("another architecture", |known| known.1);
    Err(Error::Refused(format!(
        "{name} is built for {found}, and this executor is {0}; build it on such a machine, or with `cargo zigbuild \
         --release --target {0}-unknown-linux-gnu`, and run it from one",
        std::env::consts::ARCH
    )))
}

fn portable_build() -> String {
    format!(
        "build it with `cargo zigbuild --release --target {}-unknown-linux-gnu.2.17`, \
         after `pip install cargo-zigbuild ziglang`",
        std::env::consts::ARCH
    )
}

fn cannot_run(name: &str, program: &Path, error: &io::Error) -> Error {
    let fix = match error.kind() {
        io::ErrorKind::PermissionDenied => "set howdah.artifacts.dir to a folder that is not mounted noexec".into(),
        io::ErrorKind::NotFound if program.is_absolute() => format!("its loader is missing; {}", portable_build()),
        _ => "see that the executor can run it".into(),
    };
    Error::Refused(format!("cannot run {name}: {error}; {fix}"))
}

/// What to do about a child that wrote `stderr` and ended before it spoke. The loader gives its reasons only as text.
pub(super) fn advice(stderr: &str) -> String {
    if stderr.contains("version `GLIBC") {
        format!("it needs a newer glibc than this executor has; {}", portable_build())
    } else if stderr.contains("error while loading shared libraries") {
        format!("install that library on the executors, or {}", portable_build())
    } else {
        "its `main` must begin with `howdah::init()` or `Builder::take_role`".into()
    }
}

impl Process {
    pub(super) fn condition(&self) -> Option<Condition> {
        let status = fs::read_to_string(format!("/proc/{}/status", self.id?)).ok()?;
        let field = |name| status.lines().find_map(|line| Some(line.strip_prefix(name)?.trim()));
        let bytes =
            |name| field(name).and_then(|size| size.strip_suffix(" kB")?.parse::<u64>().ok()).unwrap_or(0) << 10;
        Some(Condition { memory: bytes("RssAnon:") + bytes("VmSwap:"), is_frozen: field("State:")?.starts_with('T') })
    }

    /// Kills it and whatever its tasks started.
    pub(super) fn kill(&mut self) {
        if let Some(id) = self.id.take() {
            // SAFETY: `killpg` takes no pointers, and the group is that of our own child.
            unsafe { libc::killpg(id as i32, libc::SIGKILL) };
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}
