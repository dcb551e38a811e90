//! Shows what tasks print on their executors.

use super::terminal::Stderr;
use howdah_protocol::proto::Printed;
use itertools::Itertools;
use std::io::Write;

/// Writes each line to the stream that the task chose, after the stage, the task and the host.
pub(crate) fn show_printed(stage: usize, mut partitions: impl Iterator<Item = usize>, printed: &Printed) {
    let (tasks, others) = (partitions.join(" or "), if printed.or_other_stages { " or another stage's" } else { "" });
    let mark = format!("[stage {stage}, task {tasks}{others}, {}]", printed.host);
    let lines: String = printed.text.lines().flat_map(|line| [&*mark, " ", line, "\n"]).collect();
    // A reader that has left, as `head` does, is no reason to fail the job.
    let _ = if printed.is_stderr {
        Stderr.write_all(lines.as_bytes())
    } else {
        std::io::stdout().write_all(lines.as_bytes())
    };
}
