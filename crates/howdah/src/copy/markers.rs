//! The order of a copy's steps. `_SUCCESS` tells readers that its folder is complete, so it is the first file to go
//! and the last to arrive.

use super::deletion::{delete_files, delete_folders};
use super::listing::folders_above;
use super::request::FileCopy;
use super::runner::Runner;
use super::summary::Tally;
use super::transfer;
use super::tree::{File, Trees};
use super::verified::copy_and_check;
use crate::Result;
use howdah_hadoop::{FilePath, OutputTarget};
use std::collections::{BTreeMap, BTreeSet};

/// Copies the `chosen` files, deletes the extra ones if asked to, and then copies each `_SUCCESS` that has no failure
/// or extra file beside or below it.
pub(super) fn copy_with_markers_last<'a>(
    runner: &Runner,
    request: &FileCopy,
    trees: &'a Trees,
    chosen: Vec<&'a File>,
    extra_folders: &[&'a FilePath],
    tally: &mut Tally<'a>,
) -> Result<()> {
    // A path inside each folder that could not be listed stands for its files.
    let unlisted: Vec<_> = trees.unlisted.iter().map(|(folder, _)| folder.join("*")).collect();
    let targets = |files: &[&File]| -> BTreeSet<FilePath> { files.iter().map(|file| file.target.clone()).collect() };
    let incomplete = |tally: &Tally| {
        folders_above(targets(&tally.failed).iter().chain(&unlisted).chain(tally.extra.keys().copied()))
    };

    let (to_copy, failed) = (targets(&chosen), targets(&tally.failed));
    let to_delete = tally.extra.keys().copied().filter(|_| may_delete(request, trees, tally));
    let mut levels = by_depth(trees, &folders_above(to_copy.iter().chain(&failed).chain(&unlisted).chain(to_delete)));
    levels.iter_mut().for_each(|level| level.retain(|marker| !failed.contains(&marker.target)));
    let stale = levels.iter().flatten().filter(|marker| marker.existing.is_some()).map(|marker| &marker.target);
    let written_in = folders_above(&to_copy);
    let is_in_the_way = |path: &&FilePath| request.delete && is_marker(path) && written_in.contains(&path.join(".."));
    let extra_markers: Vec<_> = tally.extra.keys().copied().filter(is_in_the_way).collect();
    transfer::prepare(runner, trees, &Vec::from_iter(stale.chain(extra_markers.iter().copied()).cloned()))?;
    extra_markers.into_iter().for_each(|marker| tally.count_as_deleted(marker));
    let rewritten = targets(&levels.concat());
    tally.skipped.retain(|file| !rewritten.contains(&file.target));

    copy_and_check(runner, request, trees, chosen.into_iter().filter(|it| !is_marker(&it.target)).collect(), tally)?;
    let store = &*trees.target_store;
    if may_delete(request, trees, tally) && delete_files(runner, store, is_marker, tally)? {
        delete_files(runner, store, |_| true, tally)?;
        delete_folders(runner, store, extra_folders, tally)?;
    }
    for mut level in levels {
        let incomplete = incomplete(tally);
        for marker in level.extract_if(.., |marker| incomplete.contains(&marker.target.join(".."))) {
            tally.fail(marker, "it is held back, because something beside or below it failed or is extra");
        }
        copy_and_check(runner, request, trees, level, tally)?;
    }
    // These were only taken away for a while, and are what they were.
    tally.skipped.extend(tally.copied.extract_if(.., |file| !to_copy.contains(&file.target)));
    Ok(())
}

/// After any failure, an extra file may hold the only copy of rows that the source has under another name.
pub(super) fn may_delete(request: &FileCopy, trees: &Trees, tally: &Tally) -> bool {
    request.delete && trees.unlisted.is_empty() && tally.failed.is_empty()
}

fn is_marker(path: &FilePath) -> bool {
    path.name() == OutputTarget::SUCCESS
}

/// The source's markers in `folders`, the deepest first, since each vouches for those below it too.
fn by_depth<'a>(trees: &'a Trees, folders: &BTreeSet<FilePath>) -> Vec<Vec<&'a File>> {
    let mut levels = BTreeMap::<_, Vec<_>>::new();
    for file in trees.files.iter().filter(|file| is_marker(&file.target) && folders.contains(&file.target.join(".."))) {
        levels.entry(file.target.path().matches('/').count()).or_default().push(file);
    }
    levels.into_values().rev().collect()
}
