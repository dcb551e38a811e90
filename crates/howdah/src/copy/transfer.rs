//! Copies the chosen files, and leaves no upload or unfinished file behind.
//!
//! A task publishes a whole file by itself. A file that goes to S3 in parts is begun and completed by the driver.

use super::ledger::Proof;
use super::listing::CONCURRENT_CALLS;
use super::piece::{Outcome, Step};
use super::runner::{Outcomes, Runner, cut, jobs};
use super::stamp::Stamp;
use super::summary::Tally;
use super::tree::{File, Trees};
use crate::Result;
use futures::{StreamExt, TryStreamExt, stream};
use howdah_hadoop::{self as hadoop, FilePath, FileSystem, Multipart};
use std::collections::BTreeMap;
use std::io::Write;

/// An upload takes this much more of a job than its parts do, which keeps the open ones to 2,000.
const UPLOAD_PIECES: usize = 100;

/// Removes what killed copies left and the `stale` files, and makes the empty folders.
pub(super) fn prepare(runner: &Runner, trees: &Trees, stale: &[FilePath]) -> Result<()> {
    let store = &*trees.target_store;
    runner.wait(delete(store, stale))?;
    runner.wait(delete(store, &trees.unfinished))?;
    let folders = stream::iter(&trees.empty_folders).map(|folder| store.create_dir(folder));
    runner.wait(async { Ok(folders.buffer_unordered(CONCURRENT_CALLS).try_collect::<()>().await?) })
}

pub(super) fn copy<'a>(
    runner: &Runner,
    trees: &Trees,
    files: Vec<&'a File>,
    replace: bool,
    tally: &mut Tally<'a>,
) -> Result<()> {
    let store = &*trees.target_store;
    let mut copier = Copier { runner, store, replace, uploads: BTreeMap::new(), is_untidy: false };
    let pieces = |file: &&File| match in_parts(store, file) {
        Some((_, size)) => UPLOAD_PIECES + (file.source.length / size) as usize,
        None => 1,
    };
    let ended = jobs(&files, pieces).try_for_each(|files| copier.run(files, tally));
    if ended.is_err() {
        // Cancelled tasks must have stopped before their files are looked for.
        let _ = runner.context.stop();
    }
    let tidied = runner.finish(async {
        if let Some(parts) = store.multipart() {
            let aborts = stream::iter(&copier.uploads).map(|(target, upload)| parts.abort(target, upload));
            aborts.buffer_unordered(CONCURRENT_CALLS).try_collect::<()>().await?;
        } else if ended.is_err() || copier.is_untidy {
            delete(store, &trees.list_target().await?.unfinished).await?;
        }
        Result::<()>::Ok(())
    });
    if let Err(error) = tidied {
        let _ = writeln!(std::io::stderr(), "warning: unfinished files are left for --update to clear: {error}");
    }
    ended
}

async fn delete(store: &dyn FileSystem, files: &[FilePath]) -> Result<()> {
    let deletions = stream::iter(files).map(|file| store.delete(file));
    Ok(deletions.buffer_unordered(CONCURRENT_CALLS).try_collect::<()>().await?)
}

/// The way to send `file` in parts, and their size, if it is large enough and the store has one.
fn in_parts<'a>(store: &'a dyn FileSystem, file: &File) -> Option<(&'a dyn Multipart, u64)> {
    let parts = store.multipart()?;
    Some((parts, parts.part_size(file.source.length))).filter(|(_, size)| file.source.length > *size)
}

struct Copier<'a> {
    runner: &'a Runner<'a>,
    store: &'a dyn FileSystem,
    replace: bool,
    /// The uploads that are open.
    uploads: BTreeMap<FilePath, String>,
    /// Whether a failed or lost attempt may have left a file.
    is_untidy: bool,
}

impl Copier<'_> {
    fn run<'a>(&mut self, files: &[&'a File], tally: &mut Tally<'a>) -> Result<()> {
        let (runner, store, replace) = (self.runner, self.store, self.replace);
        let begun = stream::iter(files)
            .take_while(|_| std::future::ready(runner.check_interrupted().is_ok()))
            .map(|&file| async move { (file, begin(store, file).await) });
        let (mut started, mut work, mut outage) = (Vec::new(), Vec::new(), None);
        for (file, upload) in runner.finish(begun.buffered(CONCURRENT_CALLS).collect::<Vec<_>>()) {
            let target = || file.target.clone();
            work.push(match upload {
                Ok(None) => cut(&file.source, file.source.length.max(1), |_| Step::Copy { target: target(), replace }),
                Ok(Some((upload, size))) => {
                    self.uploads.insert(target(), upload.clone());
                    cut(&file.source, size, |index| Step::Upload { target: target(), upload: upload.clone(), index })
                }
                Err(error) => {
                    tally.fail(file, &error);
                    outage = outage.or(matches!(error, hadoop::Error::Unreachable { .. }).then_some(error));
                    continue;
                }
            });
            started.push(file);
        }
        outage.map_or(Ok(()), Err)?;

        let failed_before = tally.failed.len();
        let retried = runner.run(work, |finished| {
            let (uploads, started) = (&self.uploads, &started);
            let published = stream::iter(finished).map(|(index, outcomes)| async move {
                let file: &File = started[index];
                (file, publish(store, file, uploads.get(&file.target), outcomes, replace).await)
            });
            for (file, published) in runner.finish(published.buffer_unordered(CONCURRENT_CALLS).collect::<Vec<_>>()) {
                match published {
                    Ok(stamp) => {
                        tally.ledger.note(file, stamp, Proof::Copied);
                        self.uploads.remove(&file.target);
                        tally.copied.push(file);
                    }
                    Err(reason) => tally.fail(file, reason),
                }
            }
        })?;
        self.is_untidy |= retried || tally.failed.len() > failed_before;
        Ok(())
    }
}

/// Begins the file's upload, if it goes in parts, and returns its id and part size.
async fn begin(store: &dyn FileSystem, file: &File) -> hadoop::Result<Option<(String, u64)>> {
    let Some((parts, size)) = in_parts(store, file) else { return Ok(None) };
    // A killed copy's uploads are billed until they are aborted. Lacking the right to list them stops nothing.
    for stale in parts.open_uploads(&file.target).await.unwrap_or_default() {
        let _ = parts.abort(&file.target, &stale).await;
    }
    Ok(Some((parts.begin(&file.target).await?, size)))
}

/// Completes the file's upload, if it has one, and returns the stamp of the copy.
async fn publish(
    store: &dyn FileSystem,
    file: &File,
    upload: Option<&String>,
    outcomes: Outcomes,
    replace: bool,
) -> Result<Option<Stamp>, String> {
    let mut receipts = Vec::new();
    for outcome in outcomes? {
        match outcome {
            Outcome::Copied(stamp) => return Ok(stamp),
            Outcome::Receipt(receipt) => receipts.push(receipt),
            _ => {}
        }
    }
    let Some((parts, upload)) = store.multipart().zip(upload) else { return Ok(None) };
    let completed = async {
        if !replace && store.status(&file.target).await?.is_some_and(|it| !it.is_dir) {
            return Err(hadoop::Error::already_exists(&file.target));
        }
        parts.complete(&file.target, upload, receipts).await
    };
    completed.await.map_err(|error| error.to_string())?;
    Ok(Stamp::of_written(store, &file.target).await)
}
