//! Lists the source and the target, and refuses a copy that cannot work.

use super::exclusion::Exclusion;
use crate::{Error, Result};
use futures::{StreamExt, stream};
use howdah_hadoop::{self as hadoop, FilePath, FileStatus, FileSystem, FileSystems, RenamingFileSystem};
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

/// How many small requests the driver keeps in flight.
pub(super) const CONCURRENT_CALLS: usize = 32;

/// A file of the source.
pub(super) struct File {
    pub(super) source: FileStatus,
    pub(super) target: FilePath,
    /// What is at `target` before the copy.
    pub(super) existing: Option<FileStatus>,
}

/// What lies in a folder. On S3, one name can be both a file and a folder.
#[derive(Default)]
pub(super) struct Listing {
    pub(super) files: BTreeMap<FilePath, FileStatus>,
    folders: BTreeSet<FilePath>,
    /// Folders that were not wanted, and so not entered.
    passed: BTreeSet<FilePath>,
    /// Files that a writer has not published, and never will if it was killed.
    pub(super) unfinished: Vec<FilePath>,
    unlisted: Vec<(FilePath, hadoop::Error)>,
}

impl Listing {
    /// Lists `root` and the folders below it, leaving out what is not `wanted`.
    async fn walk(store: &dyn FileSystem, root: &FilePath, wanted: impl Fn(&FileStatus) -> bool) -> Self {
        // A bucket lists a whole tree with one request for each thousand files.
        let is_flat = store.multipart().is_some();
        let (mut listing, mut level) = (Self::default(), vec![root.clone()]);
        listing.folders.insert(root.clone());
        while !level.is_empty() {
            let list = |dir| async move {
                let listed = if is_flat { store.list_recursive(&dir).await } else { store.list(&dir).await };
                listed.map_err(|error| (dir, error))
            };
            let mut listed = stream::iter(std::mem::take(&mut level)).map(list).buffered(CONCURRENT_CALLS);
            while let Some(entries) = listed.next().await {
                for entry in entries.map_err(|error| listing.unlisted.push(error)).unwrap_or_default() {
                    if !entry.path.parent().is_some_and(|parent| listing.folders.contains(&parent)) {
                        continue;
                    }
                    if !wanted(&entry) {
                        listing.passed.extend(entry.is_dir.then_some(entry.path));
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
}

/// Both sides of a copy, as they were before it.
pub(super) struct Trees {
    pub(super) source_store: Arc<dyn FileSystem>,
    pub(super) target_store: Arc<dyn FileSystem>,
    pub(super) files: Vec<File>,
    /// The target's missing folders that no file will bring about.
    pub(super) empty_folders: Vec<FilePath>,
    /// What killed copies left in the target.
    pub(super) unfinished: Vec<FilePath>,
    /// The target's folders whose sources could not be listed, and why.
    pub(super) unlisted: Vec<(FilePath, hadoop::Error)>,
    /// The folders that the copy writes in. The first holds the others.
    target_folders: BTreeSet<FilePath>,
    is_one_file: bool,
}

impl Trees {
    pub(super) async fn list(stores: &FileSystems, from: &str, to: &str, exclusions: &[Exclusion]) -> Result<Self> {
        let source = FilePath::parse(from, stores.configuration())?;
        let mut target = FilePath::parse(to, stores.configuration())?;
        let (source_store, target_store) = (stores.get(&source).await?, stores.get(&target).await?);
        let Some(top) = source_store.status(&source).await? else {
            let hint = if from.contains(['*', '?', '[', '{']) { "; SOURCE is literal, so use --exclude" } else { "" };
            return Err(Error::new(format_args!("the source {source} does not exist{hint}")));
        };
        let occupant = target_store.status(&target).await?;
        if occupant.as_ref().is_some_and(|it| !it.is_dir) && (top.is_dir || to.ends_with('/')) {
            return Err(in_the_way(&target, "file", "folder"));
        }
        if !top.is_dir && (to.ends_with('/') || occupant.is_some_and(|it| it.is_dir)) {
            target = target.join(source.name());
        }
        let inner_source = refuse_overlap(&*source_store, &top, &*target_store, &target).await?;

        let is_kept = |relative: &str, is_dir| !exclusions.iter().any(|it| it.covers(relative, is_dir));
        let mut found = Listing::default();
        if top.is_dir {
            let wanted = |it: &FileStatus| is_kept(it.path.relative_to(&source).unwrap_or_default(), it.is_dir);
            found = Listing::walk(&*source_store, &source, wanted).await;
        } else if is_kept(source.name(), false) {
            found.files.insert(source.clone(), top.clone());
        }
        let place = |path: &FilePath| target.join(path.relative_to(&source).unwrap_or_default());
        let file = |source: FileStatus| File { target: place(&source.path), source, existing: None };
        let mut trees = Self {
            source_store,
            target_store,
            files: found.files.into_values().map(file).collect(),
            empty_folders: Vec::new(),
            unfinished: Vec::new(),
            unlisted: found.unlisted.into_iter().map(|(dir, error)| (place(&dir), error)).collect(),
            target_folders: found.folders.iter().map(place).chain(target.parent().filter(|_| !top.is_dir)).collect(),
            is_one_file: !top.is_dir,
        };
        let paths = || trees.files.iter().map(|file| &file.target).chain(&trees.target_folders);
        if let Some(path) = inner_source.and_then(|inner| paths().find(|path| path.starts_with(&inner))) {
            return Err(Error::new(format_args!("will not write {path}, which is part of the source {source}")));
        }

        let mut there = trees.list_target().await?;
        let parents: BTreeSet<_> = paths().filter_map(FilePath::parent).collect();
        for file in &mut trees.files {
            file.existing = there.files.remove(&file.target);
            if there.passed.contains(&file.target) {
                return Err(in_the_way(&file.target, "folder", "file"));
            }
        }
        for folder in &trees.target_folders {
            if there.files.contains_key(folder) {
                return Err(in_the_way(folder, "file", "folder"));
            }
            if top.is_dir && !parents.contains(folder) && !there.folders.contains(folder) {
                trees.empty_folders.push(folder.clone());
            }
        }
        trees.unfinished = there.unfinished;
        Ok(trees)
    }

    /// What is now in the folders that the copy writes in.
    pub(super) async fn list_target(&self) -> Result<Listing> {
        let (store, mut listing) = (&*self.target_store, Listing::default());
        if self.is_one_file && store.multipart().is_some() {
            for file in &self.files {
                match store.status(&file.target).await? {
                    Some(folder) if folder.is_dir => listing.passed.extend([folder.path]),
                    found => listing.files.extend(found.map(|it| (it.path.clone(), it))),
                }
            }
        } else if let Some(root) = self.target_folders.first()
            && store.status(root).await?.is_some()
        {
            listing = Listing::walk(store, root, |it| !it.is_dir || self.target_folders.contains(&it.path)).await;
        }
        // Another copy may be writing other files in these folders.
        listing.unfinished =
            RenamingFileSystem::begun_for(listing.unfinished, self.files.iter().map(|file| &file.target));
        listing.unlisted.pop().map_or(Ok(listing), |(_, error)| Err(error.into()))
    }
}

fn in_the_way(path: &FilePath, is: &str, wanted: &str) -> Error {
    Error::new(format_args!("{path} is a {is}, and the copy needs a {wanted} there; move it, or choose another target"))
}

/// Fails if the target is the source or inside it. If the source is inside the target, returns its name there.
async fn refuse_overlap(
    source_store: &dyn FileSystem,
    source: &FileStatus,
    target_store: &dyn FileSystem,
    target: &FilePath,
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
    if to.starts_with(&from) {
        let message = format!("the target {target} is inside the source {}; copy to another place", source.path);
        return Err(Error::new(message));
    }
    Ok(from.relative_to(&to).map(|relative| target.join(relative)))
}
