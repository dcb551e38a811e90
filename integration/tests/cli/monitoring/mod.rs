//! Seeing a job: progress bars, the job page, `howdah doctor`, logs, metrics and help.

mod browser;
mod doctor;
mod logs_and_help;
mod page;
mod progress;

use std::io::{Read, Write};
use std::net::TcpStream;

/// The whole answer to a request for `url`, status line first.
fn get(url: &str) -> String {
    let (address, path) = url.strip_prefix("http://").unwrap().split_once('/').unwrap();
    let (mut connection, mut answer) = (TcpStream::connect(address).unwrap(), String::new());
    write!(connection, "GET /{path} HTTP/1.1\r\nHost: {address}\r\nConnection: close\r\n\r\n").unwrap();
    connection.read_to_string(&mut answer).unwrap();
    answer
}
