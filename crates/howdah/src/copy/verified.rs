//! Copies some files, and makes sure that they have arrived.

use super::ledger::Proof;
use super::listing::Listing;
use super::request::{ExistingFiles, FileCopy};
use super::runner::Runner;
use super::stamp::Stamp;
use super::summary::Tally;
use super::tree::{File, Trees};
use super::{compare, transfer};
use crate::Result;

pub(super) fn copy_and_check<'a>(
    runner: &Runner,
    request: &FileCopy,
    trees: &Trees,
    files: Vec<&'a File>,
    tally: &mut Tally<'a>,
) -> Result<()> {
    let Some(is_local) = files.first().map(|file| file.target.scheme() == "file") else { return Ok(()) };
    let mut round = Tally::new(tally.complain, tally.ledger);
    let ended =
        transfer::copy(runner, trees, files, request.existing != ExistingFiles::Refuse, &mut round).and_then(|()| {
            if request.check {
                check(runner, trees, &mut round)?;
            } else if is_local {
                fail_missing(&runner.wait(trees.list_target())?, &mut round);
            }
            Ok(())
        });
    round.failed.iter().for_each(|file| tally.ledger.forget(file));
    tally.copied.append(&mut round.copied);
    tally.failed.append(&mut round.failed);
    ended
}

/// Counts the copies that are not in `listing` as failed. An executor may have written to a disk of its own.
fn fail_missing(listing: &Listing, tally: &mut Tally) {
    for file in tally.copied.extract_if(.., |file| !listing.files.contains_key(&file.target)).collect::<Vec<_>>() {
        let hint =
            if file.target.scheme() == "file" { "; a local folder must be shared by every executor" } else { "" };
        tally.fail(file, format_args!("{} is not there after the copy{hint}", file.target));
    }
}

/// Counts the copies that do not match their sources as failed.
fn check(runner: &Runner, trees: &Trees, tally: &mut Tally) -> Result<()> {
    let now = runner.wait(trees.list_target())?;
    fail_missing(&now, tally);
    let pairs: Vec<_> = tally.copied.iter().map(|&file| (file, &now.files[&file.target])).collect();
    let stamps = runner.finish(Stamp::of_all(&*trees.target_store, pairs.iter().map(|&(_, copy)| Some(copy))));
    let verdicts = compare::are_same(runner, trees, &pairs)?;
    tally.copied.clear();
    for (((file, _), stamp), same) in pairs.into_iter().zip(stamps).zip(verdicts) {
        match same {
            Ok(true) => {
                tally.ledger.note(file, stamp, Proof::Compared);
                tally.copied.push(file);
            }
            Ok(false) => tally.fail(file, format_args!("{} differs from it after the copy", file.target)),
            Err(error) => tally.fail(file, error),
        }
    }
    Ok(())
}
