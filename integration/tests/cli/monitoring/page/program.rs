//! A user's program with a process of its own: this test program, started again for the test that wants it.

use crate::monitoring::browser::Browser;
use howdah::{Context, Result};
use howdah_integration::{Folder, Process, eventually};
use std::path::Path;
use std::process::Command;

const FOLDER: &str = "HOWDAH_TEST_PROGRAM_FOLDER";
const CASE: &str = "HOWDAH_TEST_PROGRAM_CASE";

/// In the process that [`Program::start`] made, runs `main` with its case and exits as Rust does. Elsewhere it returns.
pub(super) fn be_program(main: fn(Context, &str) -> Result<()>) {
    let (Ok(folder), Ok(case)) = (std::env::var(FOLDER), std::env::var(CASE)) else { return };
    let builder = Context::builder().master("local[1]").report(format!("{folder}job.html"));
    let context = builder.set("howdah.ui.address", "127.0.0.1:0").handle_signals().build().unwrap();
    let ended = main(context, &case).inspect_err(|error| eprintln!("Error: {error:?}"));
    std::process::exit(ended.is_err().into());
}

/// The URL of a file in the program's folder.
pub(super) fn file(name: &str) -> String {
    format!("file://{}{name}", std::env::var(FOLDER).unwrap())
}

/// Waits until the test has opened this gate.
pub(super) fn wait_at(gate: &str) {
    eventually("the gate opened", || Path::new(&std::env::var(FOLDER).unwrap()).join(gate).exists());
}

pub(super) struct Program {
    pub(super) process: Process,
    pub(super) folder: Folder,
}

impl Program {
    /// The test that calls this must begin with [`be_program`].
    pub(super) fn start(case: &str) -> Self {
        let (folder, test) = (Folder::new(), std::thread::current());
        let mut command = Command::new(std::env::current_exe().unwrap());
        // The harness names a test's thread after it.
        command.args(["--exact", test.name().unwrap(), "--nocapture"]).env(FOLDER, folder.path("")).env(CASE, case);
        Self { process: Process::start(&mut command), folder }
    }

    pub(super) fn open_gate(&self, gate: &str) {
        self.folder.put(gate, "");
    }

    pub(super) fn open_live_page(&mut self, browser: &mut Browser) {
        browser.open(&self.process.line_with("job page: ").replace("job page: ", ""));
        browser.wait_for("#status", "running");
    }

    /// Waits for the program to end, and returns its exit code.
    pub(super) fn open_saved_page(&mut self, browser: &mut Browser) -> Option<i32> {
        let code = self.process.wait().code();
        browser.open(&format!("file://{}", self.folder.path("job.html")));
        code
    }
}
