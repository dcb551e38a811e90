//! What a terminal shows, as tmux draws it.

use super::get;
use howdah_integration::{Cluster, Folder, Process, Run, assert_mentions, eventually, howdah, howdah_program};
use std::process::Command;

/// A tmux server of its own, whose one window runs `howdah`.
struct Terminal(Folder);

impl Terminal {
    fn run(args: &[&str]) -> Self {
        let terminal = Self(Folder::new());
        let mut tmux = terminal.tmux(&["new-session", "-d", "-x", "100", "-y", "30", "sh", "-c"]);
        tmux.arg(r#""$0" "$@"; echo "exit $?"; exec cat"#).arg(howdah_program()).args(args).succeeds();
        terminal
    }

    fn tmux(&self, args: &[&str]) -> Command {
        let mut tmux = Command::new("tmux");
        tmux.args(["-u", "-f", "/dev/null", "-S", &self.0.path("socket")]).args(args).env_remove("RUST_LOG");
        howdah_integration::with_secret(&mut tmux);
        tmux
    }

    /// Every line so far, once one holds `text`.
    fn lines_with(&self, text: &str) -> Vec<String> {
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

#[test]
fn only_a_terminal_gets_bars_and_they_give_way_to_one_line() {
    let folder = Folder::new();
    // The name would clear the screen, and the bad byte draws a warning that holds the name.
    folder.put("dirty/\x1b[2J.txt", b"one \xff\ntwo\n");
    let clean = folder.put("clean.txt", "one\ntwo\n");
    // No job can end until the test starts an executor.
    let mut cluster = Cluster::start(&howdah_program(), 0, &[]);
    let master = cluster.master.clone();
    let waiting = ["--master", &master, "-Dhowdah.executor.wait=10m"];
    let in_terminal = |args: &[&str]| Terminal::run(&[args, &waiting].concat());
    let mut piped = Process::start(howdah(&["count", &clean]).args(waiting).env_remove("RUST_LOG"));
    let turned_off = in_terminal(&["count", &clean, "-Dhowdah.ui.showConsoleProgress=false"]);
    let cat = in_terminal(&["cat", &clean]);
    let shown = in_terminal(&["wordcount", &folder.path("dirty"), &folder.path("out")]);

    let lines = shown.lines_with("0/2 tasks");
    let url = lines[0].strip_prefix("job page: ").unwrap();
    assert!(url.starts_with("http://127.0.0.1:"), "{url}");
    assert_mentions(get(&format!("{url}report.json")), &["200 OK", r#""status":"running""#]);
    assert_mentions(&lines[1], &["stage 0 [", "waiting for a core", "at jobs.rs:"]);

    cluster.add_executors(1);
    let lines = shown.lines_with("exit");
    let starts = ["job page: ", "warning: ", "done in ", "exit 0"];
    let is_whole = |(line, start): (&String, &str)| line.starts_with(start) && !line.contains(" tasks ");
    assert!(lines.len() == starts.len() && lines.iter().zip(starts).all(is_whole), "{lines:#?}");
    assert_mentions(&lines[2], &["(100% locally), shuffled ", ", wrote "]);

    assert_eq!(turned_off.lines_with("exit"), ["2", "exit 0"]);
    assert_eq!(cat.lines_with("exit"), ["one", "two", "exit 0"]);
    assert!(piped.wait().success());
    assert_eq!(piped.stderr(), "");
}
