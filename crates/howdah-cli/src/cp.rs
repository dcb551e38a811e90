//! `howdah cp`.

use crate::args::Job;
use crate::names::shown;
use howdah::{CopiedFile, CopyEvent, CopySummary, ExistingFiles, ExtraFile, FileCopy, Result};
use std::io::{self, Write};

const EXAMPLES: &str = "\
Examples:
  howdah cp hdfs:///logs s3a://bucket/logs --master df://scheduler:50050
  howdah cp hdfs:///logs s3a://bucket/logs --update --exclude '*.tmp' --bandwidth 200m
  howdah cp 'hdfs:///sales/day=2026-*' s3a://bucket/sales --update --delete --dry-run";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// A folder, one file or a quoted glob: hdfs://, s3a://, file:// or local
    source: String,
    /// The folder that gets the contents of SOURCE, or what a glob matches. For one file, its new name, or a folder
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
    /// Delete what only TARGET has, once everything else has arrived. What the patterns leave out stays
    #[arg(long)]
    delete: bool,
    /// With --delete, go ahead though SOURCE has no data files
    #[arg(long, requires = "delete")]
    allow_empty_source: bool,
    /// Compare each copy with its source, and fail for extra files. With --dry-run, fail unless TARGET already matches
    #[arg(long)]
    check: bool,
    /// List what would be copied and deleted, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Bytes per second for the whole job, such as 500k, 200m or 1g
    #[arg(long, value_name = "RATE", value_parser = parse_rate)]
    bandwidth: Option<u64>,
    /// Copy only what matches this or another --include, and no --exclude
    #[arg(long, value_name = "PATTERN")]
    include: Vec<String>,
    /// Leave out a name such as '*.{tmp,bak}' at any depth, or a path such as /logs/2025-* below SOURCE
    #[arg(long, value_name = "PATTERN")]
    exclude: Vec<String>,
    /// Where to remember which files were equal, so that --update need not read them [default: ~/.howdah/copies]
    #[arg(long, value_name = "FOLDER")]
    state_dir: Option<String>,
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
    let copy = args.include.iter().fold(copy, FileCopy::include).delete(args.delete);
    let copy = args.state_dir.iter().fold(copy, FileCopy::state_dir).allow_empty_source(args.allow_empty_source);
    let mut printed = Ok(());
    let watch = |event: CopyEvent| match event {
        CopyEvent::Failed(problem) => drop(writeln!(io::stderr(), "failed: {problem}")),
        CopyEvent::Ended(summary) => printed = print(summary, args),
        _ => {}
    };
    args.job.run(|context| context.copy_files_watched(&copy, watch).map(drop))?;
    // A reader that has left, as `head` does, changes nothing about how the copy went.
    Ok(printed.or_else(|error| if error.kind() == io::ErrorKind::BrokenPipe { Ok(()) } else { Err(error) })?)
}

fn print(summary: &CopySummary, args: &Args) -> io::Result<()> {
    let mut out = io::BufWriter::new(io::stdout().lock());
    if args.dry_run {
        summary.copied.iter().try_for_each(|it| writeln!(out, "{} -> {}", shown(&it.source), shown(&it.target)))?;
        summary.deleted.iter().try_for_each(|file| writeln!(out, "delete {}", shown(&file.path)))?;
        summary.deleted_folders.iter().try_for_each(|folder| writeln!(out, "delete {}/", shown(folder)))?;
    }
    let (copy, delete) = if args.dry_run { ("would copy", "would delete") } else { ("copied", "deleted") };
    let [copied, skipped, failed] =
        [&summary.copied, &summary.skipped, &summary.failed].map(|files| count(files, |it: &CopiedFile| it.length));
    let [deleted, extra] = [&summary.deleted, &summary.extra].map(|files| count(files, |it: &ExtraFile| it.length));
    write!(out, "{copy} {copied}, skipped {skipped}, failed {failed}")?;
    if args.delete && !(args.check && args.dry_run) {
        write!(out, ", {delete} {deleted}")?;
    }
    if !summary.extra.is_empty() {
        write!(out, ", extra {extra}")?;
    }
    writeln!(out)?;
    out.flush()
}

fn count<T>(files: &[T], length: impl Fn(&T) -> u64) -> String {
    let bytes: u64 = files.iter().map(length).sum();
    format!("{} file{} ({bytes} bytes)", files.len(), if files.len() == 1 { "" } else { "s" })
}
