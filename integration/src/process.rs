use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

/// Turns a hang into a failure. It is far longer than anything should take, even on a busy machine.
const PATIENCE: Duration = Duration::from_secs(180);

/// The `howdah` program that `HOWDAH_PROGRAM` names, or else the one that was built with the running test.
pub fn howdah_program() -> PathBuf {
    let built = || std::env::current_exe().unwrap().ancestors().nth(2).unwrap().join("howdah");
    let program = std::env::var_os("HOWDAH_PROGRAM").map_or_else(built, PathBuf::from);
    assert!(program.exists(), "{} is missing; run: cargo build --workspace", program.display());
    program
}

/// A command that runs the `howdah` program.
pub fn howdah(args: &[&str]) -> Command {
    let mut command = Command::new(howdah_program());
    crate::with_secret(&mut command).args(args).stdin(Stdio::null());
    command
}

/// Runs a command to its end.
pub trait Run {
    /// Its standard output. It must succeed.
    fn succeeds(&mut self) -> String;
    /// Its standard error. It must fail without a panic.
    fn fails(&mut self) -> String;
}

impl Run for Command {
    #[track_caller]
    fn succeeds(&mut self) -> String {
        let output = self.output().unwrap();
        assert!(output.status.success(), "{self:?} failed: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8_lossy(&output.stdout).into_owned()
    }

    #[track_caller]
    fn fails(&mut self) -> String {
        let output = self.output().unwrap();
        let message = String::from_utf8_lossy(&output.stderr).into_owned();
        assert!(!output.status.success() && !message.contains("panicked"), "{self:?} should fail cleanly: {message}");
        message
    }
}

/// Asserts that `message` holds each of `words`.
#[track_caller]
pub fn assert_mentions(message: impl std::fmt::Display, words: &[&str]) {
    let message = message.to_string();
    assert!(words.iter().all(|word| message.contains(word)), "wanted {words:?} in: {message}");
}

/// Waits until `holds` is true.
#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < PATIENCE, "it never came true that {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// A process in the background, killed on drop.
pub struct Process {
    child: Child,
    stderr: Arc<Mutex<String>>,
}

impl Process {
    /// Starts `command`, and keeps what it writes to standard error.
    pub fn start(command: &mut Command) -> Self {
        let mut child = command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
        let (pipe, stderr) = (BufReader::new(child.stderr.take().unwrap()), Arc::new(Mutex::new(String::new())));
        let kept = stderr.clone();
        std::thread::spawn(move || {
            pipe.lines().map_while(Result::ok).for_each(|line| *kept.lock().unwrap() += &(line + "\n"))
        });
        Self { child, stderr }
    }

    /// Its process id.
    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// What it has written to standard error so far.
    pub fn stderr(&self) -> String {
        self.stderr.lock().unwrap().clone()
    }

    /// Waits for a line of standard error that holds `text`, and returns it.
    #[track_caller]
    pub fn line_with(&mut self, text: &str) -> String {
        let mut found = None;
        eventually(&format!("the process printed {text:?}"), || {
            let ended = Arc::strong_count(&self.stderr) == 1;
            found = self.stderr().lines().find(|line| line.contains(text)).map(str::to_owned);
            assert!(found.is_some() || !ended, "it ended without printing {text:?}: {}", self.stderr());
            found.is_some()
        });
        found.unwrap()
    }

    /// Whether it has not ended.
    pub fn is_running(&mut self) -> bool {
        self.child.try_wait().unwrap().is_none()
    }

    /// Sends a signal, such as `libc::SIGSTOP`, unless the process has ended.
    pub fn signal(&mut self, signal: i32) {
        if self.is_running() {
            // SAFETY: `kill` touches no memory, and the id is that of our own child, which has not been reaped.
            unsafe { libc::kill(self.child.id() as i32, signal) };
        }
    }

    /// Waits for it to end, and for the last of its standard error.
    #[track_caller]
    pub fn wait(&mut self) -> ExitStatus {
        eventually("the process ended", || {
            self.child.try_wait().unwrap().is_some() && Arc::strong_count(&self.stderr) == 1
        });
        self.child.wait().unwrap()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// The state and the parent of a process that exists.
fn state_and_parent(process: u32) -> Option<(char, u32)> {
    let stat = std::fs::read_to_string(format!("/proc/{process}/stat")).ok()?;
    let mut fields = stat.rsplit_once(") ")?.1.split(' ');
    Some((fields.next()?.chars().next()?, fields.next()?.parse().ok()?))
}

/// Whether a process still runs. A zombie has ended; it only waits for a parent that may never ask.
pub fn is_alive(process: u32) -> bool {
    state_and_parent(process).is_some_and(|(state, _)| state != 'Z')
}

/// The live processes that `parent` started.
pub fn children_of(parent: u32) -> Vec<u32> {
    let processes =
        std::fs::read_dir("/proc").unwrap().flatten().filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    processes
        .filter(|process| state_and_parent(*process).is_some_and(|found| found.0 != 'Z' && found.1 == parent))
        .collect()
}
