//! Tells whether one side of a copy lies inside the other.

use super::pattern::Fit;
use super::selection::Selection;
use crate::{Error, Result};
use howdah_hadoop::{FilePath, FileStatus, FileSystem};

/// Fails if the target is the source or inside it. If the source is inside the target, returns its name there.
pub(super) async fn refuse_overlap(
    (source_store, source): (&dyn FileSystem, &FileStatus),
    (target_store, target): (&dyn FileSystem, &FilePath),
    selection: &Selection,
) -> Result<Option<FilePath>> {
    let (mut from, to) = (source_store.resolve(&source.path).await?, target_store.resolve(target).await?);
    // One cluster may go by a nameservice, a host name and an address. Only the source itself can tell.
    let namesake = to.with_path(from.path());
    if from.scheme() == "hdfs"
        && to.scheme() == "hdfs"
        && (to.starts_with(&namesake) || namesake.starts_with(&to))
        && let Some(other) = target_store.status(&namesake).await?
        && (other.modified, &other.version) == (source.modified, &source.version)
    {
        from = namesake;
    }
    // The target may lie beside what a glob matches.
    if to.relative_to(&from).is_some_and(|relative| selection.glob_fit(relative, true) != Fit::Outside) {
        let message = format!("the target {target} is inside the source {}; copy to another place", source.path);
        return Err(Error::new(message));
    }
    Ok(from.relative_to(&to).map(|relative| target.join(relative)))
}
