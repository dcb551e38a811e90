//! A program's standard error: its counters are added up, and the rest is passed on.

use super::lines::LineBuffer;
use crate::accumulate::Accumulate;
use crate::capture::Handle;
use crate::task::Task;
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, VecDeque};
use std::io::Write;

/// How much of its last output an error quotes.
const QUOTED_LINES: usize = 10;
const QUOTED_CHARACTERS: usize = 300;
/// A longer line is passed on in pieces.
const MAX_LINE_BYTES: usize = 64 << 10;

/// Totals by group, and then by name.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Counters(pub BTreeMap<String, BTreeMap<String, i64>>);

impl Counters {
    fn add(&mut self, group: String, name: String, amount: i64) {
        self.0.entry(group).or_default().entry(name).or_default().merge(amount);
    }
}

impl Accumulate for Counters {
    fn merge(&mut self, other: Self) {
        for (group, counters) in other.0 {
            counters.into_iter().for_each(|(name, amount)| self.add(group.clone(), name, amount));
        }
    }
}

pub(super) struct Reporter {
    pub(super) unread: LineBuffer,
    task: Task,
    counters: Handle,
    prefix: String,
    /// For the first line that has the prefix and makes no sense.
    complaint: Option<String>,
    last_lines: VecDeque<String>,
}

impl Reporter {
    pub(super) fn new(program: &str, counters: Handle, task: &Task) -> Self {
        let prefix = task.file_systems().configuration().get_text("stream.stderr.reporter.prefix");
        let prefix = prefix.unwrap_or_else(|| "reporter:".into());
        let complaint = Some(format!(
            "{program} wrote a line that is neither {prefix}counter:GROUP,NAME,AMOUNT nor {prefix}status:TEXT, which \
             counts for nothing"
        ));
        Self { unread: LineBuffer::default(), task: task.clone(), counters, prefix, complaint, last_lines: [].into() }
    }

    /// Takes the whole lines that have arrived.
    pub(super) fn hear(&mut self) {
        let (mut counted, mut passed_on) = (Counters::default(), String::new());
        while let Some(line) = self.next_line() {
            if let Some(report) = line.strip_prefix(&self.prefix) {
                if let Some((group, name, amount)) = parse_counter(report) {
                    counted.add(group.into(), name.into(), amount);
                    continue;
                } else if report.starts_with("status:") {
                    // Scripts write these to keep Hadoop from timing them out, which nothing does here.
                    continue;
                }
                self.complaint.take().into_iter().for_each(|complaint| self.task.input().warn(complaint));
            }
            passed_on.extend([&*line, "\n"]);
            if self.last_lines.len() == QUOTED_LINES {
                self.last_lines.pop_front();
            }
            self.last_lines.push_back(line.chars().take(QUOTED_CHARACTERS).collect());
        }
        let _ = std::io::stderr().write_all(passed_on.as_bytes());
        if !counted.0.is_empty() {
            self.task.accumulate(self.counters, counted);
        }
    }

    fn next_line(&mut self) -> Option<String> {
        let text = |line: &[u8]| String::from_utf8_lossy(line).into_owned();
        self.unread.next_line().map(text).or_else(|| {
            (self.unread.unfinished_bytes() > MAX_LINE_BYTES).then(|| self.unread.finish())?;
            self.unread.next_line().map(text)
        })
    }

    /// The end of an error message.
    pub(super) fn last_words(&self) -> String {
        match self.last_lines.is_empty() {
            true => String::new(),
            false => format!("; its standard error ends:\n    {}", self.last_lines.iter().join("\n    ")),
        }
    }
}

fn parse_counter(report: &str) -> Option<(&str, &str, i64)> {
    let (group, name, amount) =
        report.strip_prefix("counter:")?.trim().trim_end_matches(',').split(',').collect_tuple()?;
    Some((group, name, amount.parse().ok()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_counter_has_a_group_a_name_and_a_whole_number() {
        assert_eq!(parse_counter("counter: My job,Bad lines,-3 "), Some(("My job", "Bad lines", -3)));
        for wrong in ["counter:a,b", "counter:a,b,c,1", "counter:a,b, 1", "counter:a,b,1.0", "counter:", "a,b,1"] {
            assert_eq!(parse_counter(wrong), None, "{wrong}");
        }
    }
}
