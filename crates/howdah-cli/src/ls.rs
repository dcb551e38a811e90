//! `howdah ls`.

use crate::args::Job;
use crate::names::shown;
use howdah::hadoop::FileStatus;
use howdah::{Context, Error, Result};
use serde_json::json;
use std::fmt::Write as _;
use std::io::{self, Write};
use std::time::SystemTime;

const EXAMPLES: &str = "\
Examples:
  howdah ls hdfs:///warehouse/sales
  howdah ls 's3a://bucket/sales/day=2026-*' --recursive --json";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// Folders, files or quoted globs: hdfs://, s3a://, file:// or local
    #[arg(value_name = "PATH", default_value = ".")]
    paths: Vec<String>,
    #[command(flatten)]
    view: View,
    #[command(flatten)]
    job: Job,
}

#[derive(clap::Args)]
struct View {
    /// List everything below each folder
    #[arg(long, short = 'R', short_alias = 'r')]
    recursive: bool,
    /// List a folder itself, and not what it holds
    #[arg(long, short, conflicts_with = "recursive")]
    directory: bool,
    /// Print a JSON object on each line
    #[arg(long)]
    json: bool,
}

/// A path that cannot be listed does not stop the others.
pub(crate) fn run(Args { paths, view, job }: Args, out: &mut impl Write) -> Result<()> {
    job.printing().run(|context| {
        let mut problems = Vec::new();
        for path in &paths {
            for found in or_note(context.glob(path), &mut problems) {
                for entry in or_note(view.entries(context, found), &mut problems) {
                    view.print(&entry, out)?;
                }
            }
        }
        out.flush()?;
        if problems.is_empty() { Ok(()) } else { Err(Error::new(problems.join("\n"))) }
    })
}

fn or_note(listed: Result<Vec<FileStatus>>, problems: &mut Vec<String>) -> Vec<FileStatus> {
    listed.map_err(|error| problems.push(error.to_string())).unwrap_or_default()
}

impl View {
    fn entries(&self, context: &Context, found: FileStatus) -> Result<Vec<FileStatus>> {
        if self.directory || !found.is_dir {
            return Ok(vec![found]);
        }
        context.block_on(async {
            let store = context.file_systems().get(&found.path).await?;
            if self.recursive { store.list_recursive(&found.path).await } else { store.list(&found.path).await }
        })
    }

    fn print(&self, entry: &FileStatus, out: &mut impl Write) -> io::Result<()> {
        let length = (!entry.is_dir).then(|| entry.open_length.unwrap_or(entry.length));
        let (path, modified) = (&entry.path, utc(entry.modified));
        if self.json {
            let kind = if entry.is_dir { "folder" } else { "file" };
            let object = json!({"path": path.to_string(), "type": kind, "length": length, "modified": modified});
            return writeln!(out, "{object}");
        }
        let length = length.map_or("-".to_owned(), |length| length.to_string());
        let slash = if entry.is_dir && path.parent().is_some() { "/" } else { "" };
        writeln!(out, "{length:>13}  {:<20}  {}{slash}", modified.as_deref().unwrap_or("-"), shown(path))
    }
}

/// `None` outside the years 1970 to 9999, and for the start of 1970, which a bucket's folder has for want of a time.
fn utc(time: SystemTime) -> Option<String> {
    let mut text = String::new();
    (time > SystemTime::UNIX_EPOCH && write!(text, "{}", humantime::format_rfc3339_seconds(time)).is_ok())
        .then_some(text)
}
