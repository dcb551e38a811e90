//! A program in a process group of its own, so that all it starts can be ended with it.

use super::environment::Invocation;
use super::folder::WorkingFolder;
use crate::blocking::{block_on, runtime};
use crate::task::Task;
use crate::{Error, ErrorKind, Result, classify};
use std::io;
use std::process::Stdio;
use std::time::Duration;
use tokio::process::{Child, Command};

const SHELL: &str = "/bin/sh";
/// Its input closes when this process ends, even by SIGKILL. It outlasts a script that signals its own group.
const GUARD: &str = "trap '' HUP INT TERM; read -r _; kill -s KILL 0";
/// A process that another thread is starting may hold a fresh copy open for a moment.
const BUSY_ATTEMPTS: u32 = 100;
const BUSY_PAUSE: Duration = Duration::from_millis(10);

pub(super) struct Group {
    pub(super) program: Child,
    /// Leads the group. Until it is waited for, no other group can get its id.
    guard: Child,
    _folder: WorkingFolder,
}

impl Group {
    pub(super) fn start(invocation: &Invocation, task: &Task) -> Result<Self> {
        let (name, _inside) = (invocation.program(), runtime().enter());
        let folder = WorkingFolder::new(name, task).map_err(|error| {
            let message = format!("cannot make a working folder for {name} (howdah.local.dir): {error}");
            classify::transient(ErrorKind::Storage, message)
        })?;
        let mut guard = Command::new(SHELL);
        guard.args(["-c", GUARD]).env_clear().stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        let guard = guard.process_group(0).spawn();
        let guard =
            guard.map_err(|error| Error::new(format_args!("cannot start {SHELL}, which pipe needs: {error}")))?;

        let (group, path) = (guard.id().expect("it has not been waited for") as i32, folder.find(name));
        let spawn = |command: &mut Command| {
            invocation.apply(command, folder.path(), task);
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).process_group(group).spawn()
        };
        let mut attempts = 0;
        let program = loop {
            match spawn(&mut Command::new(&path)) {
                Err(error) if error.kind() == io::ErrorKind::ExecutableFileBusy && attempts < BUSY_ATTEMPTS => {
                    attempts += 1;
                    std::thread::sleep(BUSY_PAUSE);
                }
                // Java, too, takes a script with no `#!` line for the shell's.
                Err(error) if error.raw_os_error() == Some(libc::ENOEXEC) => {
                    break spawn(Command::new(SHELL).arg(&path));
                }
                spawned => break spawned,
            }
        };
        let program = program.map_err(|error| {
            let fix = match (error.kind(), path.is_absolute() && path.is_file()) {
                (io::ErrorKind::NotFound, true) => "; the program on its #! line is missing, or that line ends in CRLF",
                (io::ErrorKind::NotFound, false) => "; send it with --files, or install it on every executor",
                (io::ErrorKind::PermissionDenied, _) => "; it is not executable, or on a disk mounted noexec",
                _ => "",
            };
            Error::new(format_args!("cannot run {name}: {error}{fix}"))
        })?;
        Ok(Self { program, guard, _folder: folder })
    }

    /// Ends every process of the group.
    pub(super) fn kill(&mut self) {
        // The program may have made a group of its own, as `timeout` does.
        for leader in [self.guard.id(), self.program.id()].into_iter().flatten() {
            // SAFETY: `killpg` takes no pointers, and the id is that of our own child, which has not been reaped.
            unsafe { libc::killpg(leader as i32, libc::SIGKILL) };
        }
        let _ = self.program.start_kill();
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        self.kill();
        let _ = block_on(async { (self.program.wait().await, self.guard.wait().await) });
    }
}
