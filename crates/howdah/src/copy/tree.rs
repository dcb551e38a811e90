//! Lists the source and the target, and refuses a copy that cannot work.

use super::glob;
use super::listing::{Listing, below, folders_above};
use super::overlap::refuse_overlap;
use super::pattern::Fit;
use super::request::FileCopy;
use super::selection::Selection;
use super::stamp::Stamp;
use crate::{Error, Result};
use howdah_hadoop::{self as hadoop, FilePath, FileStatus, FileSystem, FileSystems, RenamingFileSystem};
use std::collections::BTreeSet;
use std::sync::Arc;

/// A file of the source.
pub(super) struct File {
    pub(super) source: FileStatus,
    /// Taken before any of it is read.
    pub(super) stamp: Option<Stamp>,
    pub(super) target: FilePath,
    /// What is at `target` before the copy.
    pub(super) existing: Option<FileStatus>,
    pub(super) existing_stamp: Option<Stamp>,
}

/// Both sides of a copy, as they were before it.
pub(super) struct Trees {
    pub(super) source_store: Arc<dyn FileSystem>,
    pub(super) target_store: Arc<dyn FileSystem>,
    pub(super) source: FilePath,
    pub(super) target: FilePath,
    pub(super) selection: Selection,
    pub(super) is_one_file: bool,
    pub(super) files: Vec<File>,
    /// The target's missing folders that no file will bring about.
    pub(super) empty_folders: Vec<FilePath>,
    /// What killed copies left in the target.
    pub(super) unfinished: Vec<FilePath>,
    /// The target's folders whose sources could not be listed, and why.
    pub(super) unlisted: Vec<(FilePath, hadoop::Error)>,
    /// What was seen of the source, but for `files`.
    pub(super) rest_of_source: Listing,
    /// What was seen of the target, but for the copies of `files`. Only a check or a mirror looks in every folder.
    pub(super) rest_of_target: Listing,
    /// The folders that the copy writes in. The first holds the others.
    target_folders: BTreeSet<FilePath>,
}

impl Trees {
    pub(super) async fn list(stores: &FileSystems, request: &FileCopy) -> Result<Self> {
        let (mut selection, to) = (Selection::new(request)?, &request.target);
        let mut target = FilePath::parse(to, stores.configuration())?;
        let (top, glob) = glob::locate(stores, &request.source).await?;
        selection.glob = glob;
        let (source_store, target_store) = (stores.get(&top.path).await?, stores.get(&target).await?);
        let occupant = target_store.status(&target).await?;
        if occupant.as_ref().is_some_and(|it| !it.is_dir) && (top.is_dir || to.ends_with('/')) {
            return Err(in_the_way(&target, "file", "folder"));
        }
        if !top.is_dir && (to.ends_with('/') || occupant.is_some_and(|it| it.is_dir)) {
            target = target.join(top.path.name());
        }
        let inner_source = refuse_overlap((&*source_store, &top), (&*target_store, &target), &selection).await?;
        if request.delete {
            refuse_to_mirror(&top, (&*target_store, &target), inner_source.is_some())?;
        }

        let mut found = list_source(&*source_store, &top, &selection, &request.source).await?;
        let source = top.path;
        let place = |path: &FilePath| target.join(below(&source, path));
        let folders = folders_to_copy(&found, &source, &selection);
        let file = |source: FileStatus| File {
            target: place(&source.path),
            source,
            stamp: None,
            existing: None,
            existing_stamp: None,
        };
        let mut trees = Self {
            source_store,
            target_store,
            selection,
            is_one_file: !top.is_dir,
            files: std::mem::take(&mut found.files).into_values().map(file).collect(),
            empty_folders: Vec::new(),
            unfinished: Vec::new(),
            unlisted: found.unlisted.drain(..).map(|(dir, error)| (place(&dir), error)).collect(),
            target_folders: folders.iter().map(place).chain(target.parent().filter(|_| !top.is_dir)).collect(),
            rest_of_source: found,
            rest_of_target: Listing::default(),
            source,
            target,
        };
        if let Some(path) = inner_source.and_then(|inner| trees.written().find(|path| path.starts_with(&inner))) {
            return Err(Error::new(format_args!(
                "will not write {path}, which is part of the source {}",
                trees.source
            )));
        }
        let there = trees.walk_target(top.is_dir && (request.check || request.delete)).await?;
        trees.pair_with(there, request.delete)?;
        trees.stamp().await;
        Ok(trees)
    }

    /// The files and folders that the target is to have.
    fn written(&self) -> impl Iterator<Item = &FilePath> {
        self.files.iter().map(|file| &file.target).chain(&self.target_folders)
    }

    fn pair_with(&mut self, mut there: Listing, deletes: bool) -> Result<()> {
        let folders = there.all_folders();
        if let Some(file) = self.files.iter().find(|file| folders.contains(&file.target)) {
            return Err(in_the_way(&file.target, "folder", "file"));
        }
        for file in &mut self.files {
            file.existing = there.files.remove(&file.target);
        }
        let parents: BTreeSet<_> = self.written().filter_map(FilePath::parent).collect();
        // A bucket's folder may exist only through the files that are about to go.
        let emptied = folders_above(there.files.keys().chain(&there.folders).filter(|_| deletes));
        for folder in &self.target_folders {
            if there.files.contains_key(folder) {
                return Err(in_the_way(folder, "file", "folder"));
            }
            let is_missing = !there.folders.contains(folder) || emptied.contains(folder);
            if !self.is_one_file && !parents.contains(folder) && is_missing {
                self.empty_folders.push(folder.clone());
            }
        }
        self.unfinished = self.own(there.unfinished.clone());
        self.rest_of_target = there;
        Ok(())
    }

    async fn stamp(&mut self) {
        let (sources, copies) = futures::join!(
            Stamp::of_all(&*self.source_store, self.files.iter().map(|file| Some(&file.source))),
            Stamp::of_all(&*self.target_store, self.files.iter().map(|file| file.existing.as_ref())),
        );
        for (file, stamps) in self.files.iter_mut().zip(sources.into_iter().zip(copies)) {
            (file.stamp, file.existing_stamp) = stamps;
        }
    }

    /// What is now in the folders that the copy writes in.
    pub(super) async fn list_target(&self) -> Result<Listing> {
        let listing = self.walk_target(false).await?;
        Ok(Listing { unfinished: self.own(listing.unfinished), ..listing })
    }

    /// Another copy may be writing other files in the same folders.
    fn own(&self, unfinished: Vec<FilePath>) -> Vec<FilePath> {
        RenamingFileSystem::begun_for(unfinished, self.files.iter().map(|file| &file.target))
    }

    async fn walk_target(&self, seeks_extras: bool) -> Result<Listing> {
        let (store, mut listing) = (&*self.target_store, Listing::default());
        if self.is_one_file && store.multipart().is_some() {
            for file in &self.files {
                match store.status(&file.target).await? {
                    Some(folder) if folder.is_dir => listing.passed.push(folder),
                    found => listing.files.extend(found.map(|it| (it.path.clone(), it))),
                }
            }
        } else if let Some(root) = self.target_folders.first()
            && store.status(root).await?.is_some()
        {
            let wanted = |relative: &str, it: &FileStatus| {
                !it.is_dir
                    || self.target_folders.contains(&it.path)
                    || (seeks_extras && self.selection.fit(relative, true) != Fit::Outside && !is_link(&it.path))
            };
            let is_whole = |relative: &str| self.selection.glob_fit(relative, true) == Fit::Within;
            listing = Listing::walk(store, root, wanted, is_whole).await;
        }
        listing.unlisted.pop().map_or(Ok(listing), |(_, error)| Err(error.into()))
    }
}

pub(super) fn is_link(path: &FilePath) -> bool {
    path.scheme() == "file" && std::path::Path::new(path.path()).is_symlink()
}

async fn list_source(store: &dyn FileSystem, top: &FileStatus, selection: &Selection, text: &str) -> Result<Listing> {
    if !top.is_dir {
        let file = (selection.fit(top.path.name(), false) == Fit::Within).then(|| (top.path.clone(), top.clone()));
        return Ok(Listing { files: file.into_iter().collect(), ..Listing::default() });
    }
    let is_matched = |relative: &str, is_dir| selection.glob_fit(relative, is_dir) == Fit::Within;
    let wanted = |relative: &str, it: &FileStatus| selection.fit(relative, it.is_dir) != Fit::Outside;
    let found = Listing::walk(store, &top.path, wanted, |relative| is_matched(relative, true)).await;
    let others = found.files.values().chain(&found.passed).map(|it| (&it.path, it.is_dir));
    let mut seen = found.folders.iter().map(|folder| (folder, true)).chain(others);
    if found.unlisted.is_empty() && !seen.any(|(path, is_dir)| is_matched(below(&top.path, path), is_dir)) {
        return Err(glob::no_match(text));
    }
    Ok(found)
}

/// The source's folders that are selected, or hold something that is. The others were only searched.
fn folders_to_copy(found: &Listing, source: &FilePath, selection: &Selection) -> BTreeSet<FilePath> {
    let is_selected =
        |folder: &&FilePath| *folder == source || selection.fit(below(source, folder), true) == Fit::Within;
    let mut folders: BTreeSet<_> = found.folders.iter().filter(is_selected).cloned().collect();
    let above = folders_above(found.files.keys().chain(&folders));
    folders.extend(above.into_iter().filter(|folder| found.folders.contains(folder)));
    folders
}

fn refuse_to_mirror(source: &FileStatus, (store, target): (&dyn FileSystem, &FilePath), is_inside: bool) -> Result<()> {
    let reason = if !source.is_dir {
        format!("the source {} is one file; name a folder or a glob", source.path)
    } else if is_inside {
        format!("it holds the source {}; choose another target", source.path)
    } else if target.parent().is_none() && store.multipart().is_none() {
        "it is the root of its file system; name a folder in it".to_owned()
    } else {
        return Ok(());
    };
    Err(Error::new(format_args!("will not --delete in {target}: {reason}")))
}

fn in_the_way(path: &FilePath, is: &str, wanted: &str) -> Error {
    Error::new(format_args!("{path} is a {is}, and the copy needs a {wanted} there; move it, or choose another target"))
}
