//! Copies a tree between any two stores.
//!
//! The driver lists both sides and cuts files into pieces. Tasks copy or compare the pieces beside their blocks.

mod compare;
mod deletion;
mod extras;
mod glob;
mod ledger;
mod listing;
mod markers;
mod overlap;
mod pace;
mod pattern;
mod piece;
mod request;
mod runner;
mod selection;
mod staging;
mod stamp;
mod summary;
mod transfer;
mod tree;
mod verified;

pub use request::{ExistingFiles, FileCopy};
pub use summary::{CopiedFile, CopyEvent, CopySummary, ExtraFile};

use crate::{Context, Error, Result};
use extras::Extras;
use howdah_core::classify;
use ledger::{Ledger, Proof};
use runner::Runner;
use std::cell::{Cell, OnceCell, RefCell};
use summary::Tally;
use tree::{File, Trees};

impl Context {
    /// Copies files as `howdah cp` does. If some fail, the others are still copied, and the error names the first.
    ///
    /// ```no_run
    /// use howdah::{ExistingFiles, FileCopy};
    /// let mirror = FileCopy::new("hdfs:///logs", "s3a://bucket/logs").existing(ExistingFiles::Update).delete(true);
    /// println!("{} files were new", howdah::init()?.copy_files(&mirror)?.copied.len());
    /// # Ok::<(), howdah::Error>(())
    /// ```
    pub fn copy_files(&self, copy: &FileCopy) -> Result<CopySummary> {
        self.copy_files_watched(copy, |_| {})
    }

    /// As [`Self::copy_files`], and tells `watch` of each failure, and of how far the copy got.
    pub fn copy_files_watched(&self, copy: &FileCopy, watch: impl FnMut(CopyEvent)) -> Result<CopySummary> {
        // Between two jobs an interruption would otherwise end the process, with uploads open.
        let _busy = self.driver.busy();
        let runner = Runner::new(self, copy.bandwidth);
        let trees = list(&runner, copy)?;
        let extras = runner.wait(Extras::find(copy, &trees))?;
        let ledger = runner.wait(Ledger::open(self.file_systems(), copy, &trees))?;

        let (watch, failures, first_failure) = (RefCell::new(watch), Cell::new(0), OnceCell::new());
        let complain = |problem: String| {
            watch.borrow_mut()(CopyEvent::Failed(&problem));
            failures.set(failures.get() + 1);
            first_failure.get_or_init(|| problem);
        };
        trees.unlisted.iter().for_each(|(_, error)| complain(error.to_string()));
        let mut tally = Tally::new(&complain, &ledger);
        tally.extra = extras.files.iter().map(|&file| (&file.path, file.length)).collect();
        let ended = copy_trees(&runner, copy, &trees, &extras, &mut tally);
        let summary = tally.summary();
        runner.finish(ledger.save(self.file_systems(), copy));
        watch.borrow_mut()(CopyEvent::Ended(&summary));
        ended?;
        let Some(first) = first_failure.get() else { return Ok(summary) };
        let about_extras = match summary.extra.len() {
            0 => String::new(),
            count if copy.delete && !(copy.check && copy.dry_run) => {
                format!(" Extra files stay in the target until all else has succeeded, and it has {count}.")
            }
            count => format!(" The target has {count} extra, which --delete removes (in a program, FileCopy::delete)."),
        };
        Err(Error::new(format_args!(
            "{} of the files and folders failed; mend the causes, then run the copy with --update (in a program, \
             ExistingFiles::Update).{about_extras} The first was {first}",
            failures.get()
        )))
    }
}

fn list(runner: &Runner, request: &FileCopy) -> Result<Trees> {
    if request.bandwidth == Some(0) {
        return Err(classify::invalid("the bandwidth of a copy must be above zero"));
    }
    let trees = runner.wait(Trees::list(runner.context.file_systems(), request))?;
    let may_exist = request.existing != ExistingFiles::Refuse || (request.check && request.dry_run);
    let mut in_the_way = trees.files.iter().filter(|file| file.existing.is_some() && !may_exist);
    let Some(first) = in_the_way.next() else { return Ok(trees) };
    let others = match in_the_way.count() {
        0 => String::new(),
        more => format!(" (and {more} more)"),
    };
    Err(Error::new(format_args!(
        "{} already exists{others}; pass --update to copy what differs, or --overwrite to copy everything (in a \
         program, FileCopy::existing)",
        first.target
    )))
}

fn copy_trees<'a>(
    runner: &Runner,
    request: &FileCopy,
    trees: &'a Trees,
    extras: &Extras<'a>,
    tally: &mut Tally<'a>,
) -> Result<()> {
    let chosen = choose(runner, request, trees, tally)?;
    if request.check && (request.dry_run || !request.delete) {
        tally
            .extra
            .keys()
            .for_each(|path| (tally.complain)(format!("{path}: it is extra; the source has no such file")));
    }
    if !request.dry_run {
        return markers::copy_with_markers_last(runner, request, trees, chosen, &extras.folders, tally);
    }
    for file in chosen {
        let state = if file.existing.is_some() { "differs from it" } else { "is missing" };
        if request.check { tally.fail(file, format_args!("{} {state}", file.target)) } else { tally.copied.push(file) }
    }
    if !request.check && markers::may_delete(request, trees, tally) {
        extras.files.iter().for_each(|&file| tally.count_as_deleted(&file.path));
        tally.deleted_folders.extend(&extras.folders);
    }
    Ok(())
}

/// Whether `proof` spares reading a file. A check trusts only a comparison, and one by itself trusts nothing.
fn is_enough(proof: Proof, request: &FileCopy) -> bool {
    !request.check || (proof == Proof::Compared && !request.dry_run)
}

/// The files to copy, in order. The rest are counted as skipped.
fn choose<'a>(runner: &Runner, request: &FileCopy, trees: &'a Trees, tally: &mut Tally<'a>) -> Result<Vec<&'a File>> {
    let (mut chosen, mut doubtful) = (Vec::new(), Vec::new());
    for file in &trees.files {
        match file
            .existing
            .as_ref()
            .filter(|existing| existing.length == file.source.length && request.existing != ExistingFiles::Overwrite)
        {
            _ if file.source.open_length.is_some() => {
                tally.fail(file, "it is still open for writing; copy it once it is closed, or --exclude it");
            }
            Some(_) if request.existing == ExistingFiles::UpdateBySize => tally.skipped.push(file),
            Some(_) if tally.ledger.proof(file).is_some_and(|proof| is_enough(proof, request)) => {
                tally.skipped.push(file)
            }
            Some(existing) => doubtful.push((file, existing)),
            None => chosen.push(file),
        }
    }
    for ((file, _), same) in doubtful.iter().zip(compare::are_same(runner, trees, &doubtful)?) {
        match same {
            Ok(true) => {
                tally.ledger.note(file, file.existing_stamp, Proof::Compared);
                tally.skipped.push(file);
            }
            Ok(false) => {
                tally.ledger.forget(file);
                chosen.push(*file);
            }
            Err(error) => tally.fail(file, error),
        }
    }
    chosen.sort_by(|a, b| a.target.cmp(&b.target));
    Ok(chosen)
}
