//! `howdah cp`: copies a tree between any two stores.
//!
//! The driver lists both sides and cuts files into pieces. Tasks copy or compare the pieces beside their blocks.

mod compare;
mod copy;
mod exclusion;
mod markers;
mod piece;
mod runner;
mod tree;

use crate::args::Job;
use exclusion::Exclusion;
use howdah::{Error, Result};
use runner::Runner;
use std::fmt;
use std::io::{self, Write};
use tree::{File, Listing, Trees};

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
    bandwidth: Option<f64>,
    /// Leave out a name such as '*.{tmp,bak}' at any depth, or a path such as /logs/2025-* below SOURCE
    #[arg(long, value_name = "PATTERN")]
    exclude: Vec<Exclusion>,
    #[command(flatten)]
    job: Job,
}

/// A bare number is refused, since DistCp would mean megabytes by it and rsync kilobytes.
fn parse_rate(text: &str) -> Result<f64, &'static str> {
    let lower = text.to_ascii_lowercase();
    let lower = lower.trim_end_matches("/s").trim_end_matches('b').trim_end_matches('i');
    let rate = [('k', 1u32 << 10), ('m', 1 << 20), ('g', 1 << 30)]
        .into_iter()
        .find_map(|(unit, bytes)| Some(lower.strip_suffix(unit)?.parse::<f64>().ok()? * f64::from(bytes)));
    rate.filter(|rate| rate.is_finite() && *rate >= 1.0).ok_or("give a rate above 0 with its unit, such as 200m")
}

fn count(files: &[&File]) -> String {
    let bytes: u64 = files.iter().map(|file| file.source.length).sum();
    format!("{} file{} ({bytes} bytes)", files.len(), if files.len() == 1 { "" } else { "s" })
}

/// What has become of the files so far.
#[derive(Default)]
struct Summary<'a> {
    copied: Vec<&'a File>,
    skipped: Vec<&'a File>,
    failed: Vec<&'a File>,
}

impl<'a> Summary<'a> {
    fn fail(&mut self, file: &'a File, reason: impl fmt::Display) {
        self.failed.push(file);
        complain(format_args!("{}: {reason}", file.source.path));
    }

    fn print(&self, dry_run: bool) -> io::Result<()> {
        let mut out = io::BufWriter::new(io::stdout().lock());
        for file in self.copied.iter().filter(|_| dry_run) {
            writeln!(out, "{} -> {}", file.source.path, file.target)?;
        }
        let verb = if dry_run { "would copy" } else { "copied" };
        writeln!(
            out,
            "{verb} {}, skipped {}, failed {}",
            count(&self.copied),
            count(&self.skipped),
            count(&self.failed)
        )?;
        out.flush()
    }
}

fn complain(problem: impl fmt::Display) {
    let _ = writeln!(io::stderr(), "failed: {problem}");
}

pub(crate) fn run(args: &Args) -> Result<()> {
    let context = args.job.builder()?.build()?;
    let runner = Runner::new(&context, args.bandwidth)?;
    copy_trees(&runner, args).and(context.stop())
}

fn copy_trees(runner: &Runner, args: &Args) -> Result<()> {
    let trees = runner.wait(Trees::list(runner.context.file_systems(), &args.source, &args.target, &args.exclude))?;
    let only_checks = args.check && args.dry_run;
    let mut existing = trees.files.iter().filter(|file| file.existing.is_some());
    if let Some(first) = existing.next().filter(|_| !(args.update || args.overwrite || only_checks)) {
        let others = match existing.count() {
            0 => String::new(),
            more => format!(" (and {more} more)"),
        };
        return Err(Error::new(format_args!(
            "{} already exists{others}; pass --update to copy what differs, or --overwrite to copy everything",
            first.target
        )));
    }

    let mut summary = Summary::default();
    trees.unlisted.iter().for_each(|(_, error)| complain(error));
    let ended = choose(runner, args, &trees, &mut summary).and_then(|chosen| {
        if only_checks {
            for file in chosen {
                let state = if file.existing.is_some() { "differs from it" } else { "is missing" };
                summary.fail(file, format_args!("{} {state}", file.target));
            }
        } else if args.dry_run {
            summary.copied = chosen;
        } else {
            markers::copy_with_markers_last(runner, args, &trees, chosen, &mut summary)?;
        }
        Ok(())
    });
    // A reader that has left, as `head` does, changes nothing about how the copy went.
    let printed = summary.print(args.dry_run).or_else(|error| match error.kind() {
        io::ErrorKind::BrokenPipe => Ok(()),
        _ => Err(error),
    });
    ended?;
    match summary.failed.len() + trees.unlisted.len() {
        0 => Ok(printed?),
        failures => Err(Error::new(format_args!(
            "{failures} of the files and folders failed; mend the causes above, then run the copy with --update"
        ))),
    }
}

fn copy_and_check<'a>(
    runner: &Runner,
    args: &Args,
    trees: &Trees,
    files: Vec<&'a File>,
    summary: &mut Summary<'a>,
) -> Result<()> {
    let Some(is_local) = files.first().map(|file| file.target.scheme() == "file") else { return Ok(()) };
    let mut round = Summary::default();
    let ended = copy::copy(runner, trees, files, args.update || args.overwrite, &mut round).and_then(|()| {
        if args.check {
            check(runner, trees, &mut round)?;
        } else if is_local {
            fail_missing(&runner.wait(trees.list_target())?, &mut round);
        }
        Ok(())
    });
    summary.copied.append(&mut round.copied);
    summary.failed.append(&mut round.failed);
    ended
}

/// The files to copy, in order. The rest are counted as skipped.
fn choose<'a>(runner: &Runner, args: &Args, trees: &'a Trees, summary: &mut Summary<'a>) -> Result<Vec<&'a File>> {
    let (mut chosen, mut doubtful) = (Vec::new(), Vec::new());
    for file in &trees.files {
        match file.existing.as_ref().filter(|existing| existing.length == file.source.length && !args.overwrite) {
            _ if file.source.open_length.is_some() => {
                summary.fail(file, "it is still open for writing; copy it once it is closed, or --exclude it");
            }
            Some(_) if args.size_only => summary.skipped.push(file),
            Some(existing) => doubtful.push((file, existing)),
            None => chosen.push(file),
        }
    }
    for ((file, _), same) in doubtful.iter().zip(compare::are_same(runner, trees, &doubtful)?) {
        match same {
            Ok(true) => summary.skipped.push(file),
            Ok(false) => chosen.push(*file),
            Err(error) => summary.fail(file, error),
        }
    }
    chosen.sort_by(|a, b| a.target.cmp(&b.target));
    Ok(chosen)
}

/// Counts the copies that are not in `listing` as failed. An executor may have written to a disk of its own.
fn fail_missing(listing: &Listing, summary: &mut Summary) {
    for file in summary.copied.extract_if(.., |file| !listing.files.contains_key(&file.target)).collect::<Vec<_>>() {
        let hint =
            if file.target.scheme() == "file" { "; a local folder must be shared by every executor" } else { "" };
        summary.fail(file, format_args!("{} is not there after the copy{hint}", file.target));
    }
}

/// Counts the copies that do not match their sources as failed.
fn check(runner: &Runner, trees: &Trees, summary: &mut Summary) -> Result<()> {
    let now = runner.wait(trees.list_target())?;
    fail_missing(&now, summary);
    let pairs: Vec<_> = summary.copied.iter().map(|&file| (file, &now.files[&file.target])).collect();
    let verdicts = compare::are_same(runner, trees, &pairs)?;
    summary.copied.clear();
    for ((file, _), same) in pairs.into_iter().zip(verdicts) {
        match same {
            Ok(true) => summary.copied.push(file),
            Ok(false) => summary.fail(file, format_args!("{} differs from it after the copy", file.target)),
            Err(error) => summary.fail(file, error),
        }
    }
    Ok(())
}
