//! `_SUCCESS` tells readers that its folder is complete, so it is the first file to go and the last to arrive.

use super::request::FileCopy;
use super::runner::Runner;
use super::summary::Tally;
use super::transfer;
use super::tree::{File, Trees};
use super::verified::copy_and_check;
use crate::Result;
use howdah_hadoop::{FilePath, OutputTarget};
use std::collections::{BTreeMap, BTreeSet};

/// Copies the `chosen` files, and then each `_SUCCESS` that has no failure beside or below it.
pub(super) fn copy_with_markers_last<'a>(
    runner: &Runner,
    request: &FileCopy,
    trees: &'a Trees,
    chosen: Vec<&'a File>,
    tally: &mut Tally<'a>,
) -> Result<()> {
    // A path inside each folder that could not be listed stands for its files.
    let unlisted: Vec<_> = trees.unlisted.iter().map(|(folder, _)| folder.join("*")).collect();
    let targets = |files: &[&File]| -> BTreeSet<FilePath> { files.iter().map(|file| file.target.clone()).collect() };
    let incomplete = |tally: &Tally| folders_above(targets(&tally.failed).iter().chain(&unlisted));

    let (to_copy, failed) = (targets(&chosen), targets(&tally.failed));
    let mut levels = by_depth(trees, &folders_above(to_copy.iter().chain(&failed).chain(&unlisted)));
    levels.iter_mut().for_each(|level| level.retain(|marker| !failed.contains(&marker.target)));
    let stale = levels.iter().flatten().filter(|marker| marker.existing.is_some()).map(|marker| marker.target.clone());
    transfer::prepare(runner, trees, &Vec::from_iter(stale))?;
    let rewritten = targets(&levels.concat());
    tally.skipped.retain(|file| !rewritten.contains(&file.target));

    copy_and_check(runner, request, trees, chosen.into_iter().filter(|file| !is_marker(file)).collect(), tally)?;
    for mut level in levels {
        let incomplete = incomplete(tally);
        for marker in level.extract_if(.., |marker| incomplete.contains(&marker.target.join(".."))) {
            tally.fail(marker, "it is held back, because something beside or below it failed");
        }
        copy_and_check(runner, request, trees, level, tally)?;
    }
    // These were only taken away for a while, and are what they were.
    tally.skipped.extend(tally.copied.extract_if(.., |file| !to_copy.contains(&file.target)));
    Ok(())
}

fn is_marker(file: &File) -> bool {
    file.target.name() == OutputTarget::SUCCESS
}

/// Every folder above any of `paths`.
fn folders_above<'a>(paths: impl IntoIterator<Item = &'a FilePath>) -> BTreeSet<FilePath> {
    let mut folders = BTreeSet::new();
    for path in paths {
        let mut next = path.parent();
        while let Some(folder) = next.filter(|folder| !folders.contains(folder)) {
            next = folder.parent();
            folders.insert(folder);
        }
    }
    folders
}

/// The source's markers in `folders`, the deepest first, since each vouches for those below it too.
fn by_depth<'a>(trees: &'a Trees, folders: &BTreeSet<FilePath>) -> Vec<Vec<&'a File>> {
    let mut levels = BTreeMap::<_, Vec<_>>::new();
    for file in trees.files.iter().filter(|file| is_marker(file) && folders.contains(&file.target.join(".."))) {
        levels.entry(file.target.path().matches('/').count()).or_default().push(file);
    }
    levels.into_values().rev().collect()
}
