//! Walks a tree on any store.

use futures::{StreamExt, stream};
use howdah_hadoop::{Error, FilePath, FileStatus, FileSystem};
use std::collections::{BTreeMap, BTreeSet};

/// How many small requests the driver keeps in flight.
pub(super) const CONCURRENT_CALLS: usize = 32;

/// What lies in a folder. On S3, one name can be both a file and a folder.
#[derive(Default)]
pub(super) struct Listing {
    pub(super) files: BTreeMap<FilePath, FileStatus>,
    pub(super) folders: BTreeSet<FilePath>,
    /// What was not wanted. Such a folder was not entered.
    pub(super) passed: Vec<FileStatus>,
    /// Files that a writer has not published, and never will if it was killed.
    pub(super) unfinished: Vec<FilePath>,
    pub(super) unlisted: Vec<(FilePath, Error)>,
}

impl Listing {
    /// Lists `root` and the folders below it, leaving out what is not `wanted`.
    ///
    /// A bucket lists a whole tree with one request for each thousand files. That is done from where `is_whole` says
    /// that most of a folder is wanted. Both are given paths relative to `root`.
    pub(super) async fn walk(
        store: &dyn FileSystem,
        root: &FilePath,
        wanted: impl Fn(&str, &FileStatus) -> bool,
        is_whole: impl Fn(&str) -> bool,
    ) -> Self {
        let (mut listing, mut level) = (Self::default(), vec![root.clone()]);
        listing.folders.insert(root.clone());
        while !level.is_empty() {
            let list = |dir: FilePath| {
                let is_flat = store.multipart().is_some() && is_whole(below(root, &dir));
                async move {
                    let listed = if is_flat { store.list_recursive(&dir).await } else { store.list(&dir).await };
                    (is_flat, listed.map_err(|error| (dir, error)))
                }
            };
            let mut listed = stream::iter(std::mem::take(&mut level)).map(list).buffered(CONCURRENT_CALLS);
            while let Some((is_flat, entries)) = listed.next().await {
                for entry in entries.map_err(|error| listing.unlisted.push(error)).unwrap_or_default() {
                    if !entry.path.parent().is_some_and(|parent| listing.folders.contains(&parent)) {
                        continue;
                    }
                    if !wanted(below(root, &entry.path), &entry) {
                        listing.passed.push(entry);
                    } else if entry.is_dir {
                        level.extend((!is_flat).then(|| entry.path.clone()));
                        listing.folders.insert(entry.path);
                    } else if entry.is_unfinished() {
                        listing.unfinished.push(entry.path);
                    } else {
                        listing.files.insert(entry.path.clone(), entry);
                    }
                }
            }
        }
        listing
    }

    /// Every folder that was seen, whether or not it was entered.
    pub(super) fn all_folders(&self) -> BTreeSet<&FilePath> {
        self.folders.iter().chain(self.passed.iter().filter(|it| it.is_dir).map(|it| &it.path)).collect()
    }
}

/// The part of `path` that is below `root`.
pub(super) fn below<'a>(root: &FilePath, path: &'a FilePath) -> &'a str {
    path.relative_to(root).unwrap_or_default()
}

/// Every folder above any of `paths`.
pub(super) fn folders_above<'a>(paths: impl IntoIterator<Item = &'a FilePath>) -> BTreeSet<FilePath> {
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
