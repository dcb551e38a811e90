//! `howdah sql`.

mod copying;
mod dialect;
mod expressions;
mod failures;
mod inserting;
mod joins;
mod large;
mod program;
mod reading;
mod tpcds;
mod wide;

use howdah_integration::{Run, howdah};
use std::process::Command;

fn command(query: &str, options: &[&str]) -> Command {
    let mut command = howdah(&["sql", query, "--output-format", "csv"]);
    command.args(options);
    command
}

/// The lines that the statements print as CSV, headers included.
#[track_caller]
fn lines(query: &str, options: &[&str]) -> Vec<String> {
    command(query, options).succeeds().lines().map(str::to_owned).collect()
}

#[track_caller]
fn error(query: &str, options: &[&str]) -> String {
    command(query, options).fails()
}
