//! What a terminal shows, as tmux draws it.

use super::get;
use crate::terminal::Terminal;
use howdah_integration::{Cluster, Folder, Process, assert_mentions, howdah, howdah_program};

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
