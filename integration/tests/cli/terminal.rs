//! A terminal for the program to run in.

use howdah_integration::{Folder, Run, eventually, howdah_program};
use std::process::Command;

/// A tmux server of its own, whose one window runs `howdah`.
pub(crate) struct Terminal(Folder);

impl Terminal {
    pub(crate) fn run(args: &[&str]) -> Self {
        Self::run_with(&[], args)
    }

    /// Each of `variables` is written `NAME=VALUE`.
    pub(crate) fn run_with(variables: &[&str], args: &[&str]) -> Self {
        let terminal = Self(Folder::new());
        let mut tmux = terminal.tmux(&["new-session", "-d", "-x", "100", "-y", "30", "sh", "-c"]);
        // The shell must outlive a Ctrl-C, or the window would close.
        tmux.arg(r#"trap : INT; "$0" "$@"; echo "exit $?"; exec cat"#)
            .arg("env")
            .args(variables)
            .arg(howdah_program())
            .args(args)
            .succeeds();
        terminal
    }

    /// Types text, and presses keys such as `Enter` or `C-c`. A last semicolon needs a backslash.
    pub(crate) fn press(&self, keys: &[&str]) {
        self.tmux(&["send-keys"]).args(keys).succeeds();
    }

    fn tmux(&self, args: &[&str]) -> Command {
        let mut tmux = Command::new("tmux");
        tmux.args(["-u", "-f", "/dev/null", "-S", &self.0.path("socket")]).args(args).env_remove("RUST_LOG");
        howdah_integration::with_secret(&mut tmux);
        tmux
    }

    /// Every line so far, once one holds `text`.
    pub(crate) fn lines_with(&self, text: &str) -> Vec<String> {
        let mut screen = String::new();
        eventually(&format!("the terminal shows {text:?}"), || {
            screen = self.tmux(&["capture-pane", "-p", "-J", "-S", "-"]).succeeds();
            screen.contains(text)
        });
        screen.trim_end().lines().map(|line| line.trim_end().into()).collect()
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        let _ = self.tmux(&["kill-server"]).output();
    }
}
