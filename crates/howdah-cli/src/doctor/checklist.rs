//! Prints findings as they come, and counts the failures.

use howdah::{Error, Result};
use serde::{Deserialize, Serialize};
use std::fmt::Display;
use std::io::Write;

#[derive(Serialize, Deserialize)]
pub(super) struct Problem {
    cause: String,
    pub(super) fix: String,
}

impl Problem {
    pub(super) fn new(cause: impl Display, fix: impl Into<String>) -> Self {
        Self { cause: cause.to_string(), fix: fix.into() }
    }
}

/// What a check found.
pub(super) type Outcome = Result<String, Problem>;

pub(super) struct Checklist<'a> {
    out: &'a mut dyn Write,
    failures: usize,
}

impl<'a> Checklist<'a> {
    pub(super) fn new(out: &'a mut dyn Write) -> Self {
        Self { out, failures: 0 }
    }

    pub(super) fn heading(&mut self, heading: &str) -> Result<()> {
        writeln!(self.out, "{heading}")?;
        Ok(self.out.flush()?)
    }

    pub(super) fn pass(&mut self, finding: &str) -> Result<()> {
        self.line("ok", finding)
    }

    pub(super) fn warn(&mut self, finding: &str, fix: &str) -> Result<()> {
        self.line("warn", finding)?;
        self.line("", &format!("fix: {fix}"))
    }

    pub(super) fn fail(&mut self, subject: &str, problem: &Problem) -> Result<()> {
        self.failures += 1;
        self.line("FAIL", subject)?;
        self.line("", &problem.cause)?;
        self.line("", &format!("fix: {}", problem.fix))
    }

    pub(super) fn record(&mut self, subject: &str, outcome: &Outcome) -> Result<()> {
        match outcome {
            Ok(finding) => self.pass(&format!("{subject}: {finding}")),
            Err(problem) => self.fail(subject, problem),
        }
    }

    pub(super) fn conclude(mut self) -> Result<()> {
        match self.failures {
            0 => self.heading("No check failed."),
            failures => Err(Error::new(format_args!("{} failed", counted(failures, "check")))),
        }
    }

    /// A file's name may hold control characters, which must not reach the terminal.
    fn line(&mut self, mark: &str, text: &str) -> Result<()> {
        self.heading(&format!("  {mark:4}  {}", text.replace(char::is_control, "\u{fffd}")))
    }
}

pub(super) fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
