//! The error of a job that has given up on a task.
//!
//! The last failure is often only a consequence. A panic poisons a lock in a static, say, and every later attempt on
//! that executor fails for that, in other tasks too. So the error starts with the first, and adds any that differ.

use crate::Error;
use howdah_core::classify;
use std::fmt::{self, Write};

/// More would bury the first, where each partition fails on a value of its own.
const MOST_KEPT: usize = 3;

/// One failed attempt.
#[derive(Clone)]
pub(super) struct Failure {
    pub(super) stage: usize,
    pub(super) partition: usize,
    /// `None` if the error names it, or there is only one.
    pub(super) host: Option<String>,
    pub(super) error: Error,
    /// Where it was in its input.
    pub(super) reading: Option<String>,
}

pub(super) fn with_position(error: &Error, reading: Option<&str>) -> Error {
    let Some(reading) = reading else { return error.clone() };
    let separator = if error.to_string().contains('\n') { "\n" } else { "; " };
    classify::reword(error.clone(), format_args!("{error}{separator}{reading}"))
}

impl Failure {
    fn is_like(&self, other: &Self) -> bool {
        self.error.to_string() == other.error.to_string()
    }
}

/// What follows the words that say which attempt it was.
impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.host.iter().try_for_each(|host| write!(f, " on {host}"))?;
        write!(f, ": {}", with_position(&self.error, self.reading.as_deref()))
    }
}

/// A job's first few failures that differ from one another.
#[derive(Default)]
pub(super) struct EarliestFailures(Vec<Failure>);

impl EarliestFailures {
    pub(super) fn note(&mut self, failure: Failure) {
        if self.0.len() < MOST_KEPT && !self.0.iter().any(|earlier| earlier.is_like(&failure)) {
            self.0.push(failure);
        }
    }

    /// The error for a task that has failed `count` times. Its kind is that of the `last`, which ended the job.
    pub(super) fn conclude(&self, first: &Failure, last: Failure, count: u32) -> Error {
        let times = if count > 1 { format!(" {count} times") } else { String::new() };
        let mut message = format!("partition {} of stage {} failed{times}", last.partition, last.stage);
        let _ = match first.is_like(&last) {
            true => write!(message, "{first}"),
            false => write!(message, ", first{first}\nthe last attempt{last}"),
        };
        for other in self.0.iter().filter(|other| !other.is_like(first) && !other.is_like(&last)) {
            let _ = write!(message, "\nearlier, partition {} of stage {}{other}", other.partition, other.stage);
        }
        classify::reword(last.error, message)
    }
}
