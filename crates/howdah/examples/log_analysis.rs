//! Joins a web server's log with a table of users, and prints the traffic of each country.
//!
//! `cargo run --example log_analysis -- LOGS USERS`
//!
//! LOGS is in the Common Log Format, and USERS has lines of `name,country`.

use howdah::{Error, Result};
use serde::{Deserialize, Serialize};

#[derive(Clone, Serialize, Deserialize)]
struct Traffic {
    requests: u64,
    errors: u64,
    bytes: u64,
}

impl Traffic {
    fn merge(self, other: Self) -> Self {
        Self {
            requests: self.requests + other.requests,
            errors: self.errors + other.errors,
            bytes: self.bytes + other.bytes,
        }
    }
}

/// Reads `192.0.2.1 - ada [01/Mar/2026:10:00:00 +0000] "GET / HTTP/1.1" 200 512`.
fn parse_request(line: &str) -> Option<(String, Traffic)> {
    let fields: Vec<&str> = line.split(' ').collect();
    let [_, _, user, .., status, bytes] = fields[..] else { return None };
    let errors = u64::from(status.parse::<u16>().ok()? >= 500);
    let bytes = if bytes == "-" { 0 } else { bytes.parse().ok()? };
    Some((user.to_owned(), Traffic { requests: 1, errors, bytes }))
}

fn main() -> Result<()> {
    let context = howdah::init()?;
    let [logs, users] = context.args() else { return Err(Error::new("usage: log_analysis LOGS USERS")) };

    // A bad line in a log is counted. One in the table fails the job.
    let malformed = context.accumulator(0u64);
    let requests = context.text_file(logs).flat_map(move |line| {
        let request = parse_request(&line);
        malformed.add(u64::from(request.is_none()));
        request
    });
    let countries = context.text_file(users).try_map(|line| match line.split_once(',') {
        Some((name, country)) => Ok((name.to_owned(), country.to_owned())),
        None => Err(format!("expected name,country but found {line:?}")),
    });

    let by_country = requests
        .reduce_by_key(Traffic::merge)
        .left_outer_join(&countries)
        .map(|(_, (traffic, country))| (country.unwrap_or_else(|| "unknown".into()), traffic))
        .reduce_by_key(Traffic::merge)
        .sort_by_key(true);
    for (country, Traffic { requests, errors, bytes }) in by_country.collect()? {
        println!("{country}: {requests} requests, {errors} errors, {bytes} bytes");
    }
    println!("malformed lines: {}", malformed.value());
    Ok(())
}
