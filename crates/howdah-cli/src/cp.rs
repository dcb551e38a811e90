//! `howdah cp`.

use crate::args::Job;
use howdah::{CopiedFile, CopyEvent, CopySummary, ExistingFiles, FileCopy, Result};
use std::io::{self, Write};

const EXAMPLES: &str = "\
Examples:
  howdah cp hdfs:///logs s3a://bucket/logs --master df://scheduler:50050
  howdah cp hdfs:///logs s3a://bucket/logs --update --exclude '*.tmp' --bandwidth 200m";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// A folder or one file, taken literally: hdfs://, s3a://, file:// or local
    source: String,
    /// The folder that gets the contents of SOURCE. For one file, its new name, or a folder
    target: String,
    /// Copy only the files that are missing or whose content differs. This resumes an interrupted copy
    #[arg(long, conflicts_with = "overwrite")]
    update: bool,
    /// With --update, take files of equal length as unchanged without reading them
    #[arg(long, requires = "update")]
    size_only: bool,
    /// Copy every file, replacing any that exists
    #[arg(long)]
    overwrite: bool,
    /// Compare each copy with its source afterwards. With --dry-run, fail unless TARGET already matches
    #[arg(long)]
    check: bool,
    /// List what would be copied, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Bytes per second for the whole job, such as 500k, 200m or 1g
    #[arg(long, value_name = "RATE", value_parser = parse_rate)]
    bandwidth: Option<u64>,
    /// Leave out a name such as '*.{tmp,bak}' at any depth, or a path such as /logs/2025-* below SOURCE
    #[arg(long, value_name = "PATTERN")]
    exclude: Vec<String>,
    #[command(flatten)]
    job: Job,
}

/// A bare number is refused, since DistCp would mean megabytes by it and rsync kilobytes.
fn parse_rate(text: &str) -> Result<u64, &'static str> {
    let lower = text.to_ascii_lowercase();
    let lower = lower.trim_end_matches("/s").trim_end_matches('b').trim_end_matches('i');
    let rate = [('k', 1u32 << 10), ('m', 1 << 20), ('g', 1 << 30)]
        .into_iter()
        .find_map(|(unit, bytes)| Some(lower.strip_suffix(unit)?.parse::<f64>().ok()? * f64::from(bytes)));
    rate.filter(|rate| rate.is_finite() && *rate >= 1.0)
        .map(|rate| rate as u64)
        .ok_or("give a rate above 0 with its unit, such as 200m")
}

pub(crate) fn run(args: &Args) -> Result<()> {
    let existing = match args {
        Args { overwrite: true, .. } => ExistingFiles::Overwrite,
        Args { size_only: true, .. } => ExistingFiles::UpdateBySize,
        Args { update: true, .. } => ExistingFiles::Update,
        _ => ExistingFiles::Refuse,
    };
    let copy = FileCopy::new(&args.source, &args.target).existing(existing).bandwidth(args.bandwidth);
    let copy = args.exclude.iter().fold(copy, FileCopy::exclude).check(args.check).dry_run(args.dry_run);
    let mut printed = Ok(());
    let watch = |event: CopyEvent| match event {
        CopyEvent::Failed(problem) => drop(writeln!(io::stderr(), "failed: {problem}")),
        CopyEvent::Ended(summary) => printed = print(summary, args.dry_run),
        _ => {}
    };
    args.job.run(|context| context.copy_files_watched(&copy, watch).map(drop))?;
    // A reader that has left, as `head` does, changes nothing about how the copy went.
    Ok(printed.or_else(|error| if error.kind() == io::ErrorKind::BrokenPipe { Ok(()) } else { Err(error) })?)
}

fn print(summary: &CopySummary, dry_run: bool) -> io::Result<()> {
    let mut out = io::BufWriter::new(io::stdout().lock());
    for file in summary.copied.iter().filter(|_| dry_run) {
        writeln!(out, "{} -> {}", file.source, file.target)?;
    }
    let verb = if dry_run { "would copy" } else { "copied" };
    let [copied, skipped, failed] = [&summary.copied, &summary.skipped, &summary.failed].map(|files| count(files));
    writeln!(out, "{verb} {copied}, skipped {skipped}, failed {failed}")?;
    out.flush()
}

fn count(files: &[CopiedFile]) -> String {
    let bytes: u64 = files.iter().map(|file| file.length).sum();
    format!("{} file{} ({bytes} bytes)", files.len(), if files.len() == 1 { "" } else { "s" })
}
