//! Finds what only the target has, and refuses to delete it where that looks like an accident.

use super::listing::{CONCURRENT_CALLS, below, folders_above};
use super::pattern::Fit;
use super::request::FileCopy;
use super::staging::{folder_being_written, is_staging};
use super::tree::{Trees, is_link};
use crate::{Error, Result};
use futures::{StreamExt, TryStreamExt, stream};
use howdah_hadoop::{FilePath, FileStatus};
use std::collections::{BTreeMap, BTreeSet};

/// What the copy would have taken from the source, had it been there.
#[derive(Default)]
pub(super) struct Extras<'a> {
    /// A link to a folder counts as a file, since what it leads to is not the target's.
    pub(super) files: Vec<&'a FileStatus>,
    /// Those that hold nothing else.
    pub(super) folders: Vec<&'a FilePath>,
}

impl<'a> Extras<'a> {
    pub(super) async fn find(request: &FileCopy, trees: &'a Trees) -> Result<Self> {
        if trees.is_one_file || !(request.check || request.delete) {
            return Ok(Self::default());
        }
        let extras = Self::of(trees);
        if request.delete && trees.unlisted.is_empty() && !(extras.files.is_empty() && extras.folders.is_empty()) {
            if !request.allow_empty_source {
                extras.refuse_empty_source(trees)?;
            }
            extras.refuse_busy_source(trees)?;
            extras.refuse_namesakes(trees)?;
            extras.refuse_links(trees).await?;
        }
        Ok(extras)
    }

    fn of(trees: &'a Trees) -> Self {
        let there = &trees.rest_of_target;
        let is_selected =
            |path: &FilePath, is_dir| trees.selection.fit(below(&trees.target, path), is_dir) == Fit::Within;
        let could_be_extra = |path: &FilePath| {
            let relative = below(&trees.target, path);
            !relative.split('/').any(is_staging)
                && !trees.rest_of_source.folders.contains(&trees.source.join(relative))
                && !trees.unlisted.iter().any(|(folder, _)| path.starts_with(folder))
        };
        let is_extra = |it: &&FileStatus| {
            (!it.is_dir || is_link(&it.path)) && is_selected(&it.path, it.is_dir) && could_be_extra(&it.path)
        };
        let (files, kept): (Vec<_>, Vec<_>) = there.files.values().chain(&there.passed).partition(is_extra);

        let emptied = folders_above(files.iter().map(|file| &file.path));
        let may_go =
            |folder: &&FilePath| could_be_extra(folder) && (is_selected(folder, true) || emptied.contains(folder));
        let (mut folders, kept_folders): (Vec<_>, Vec<_>) = there.folders.iter().partition(may_go);
        let needed = folders_above(kept.iter().map(|it| &it.path).chain(kept_folders).chain(&there.unfinished));
        folders.retain(|folder| !needed.contains(folder));
        Self { files, folders }
    }

    /// A source with no more than a `_SUCCESS` or a checksum file is empty too.
    fn refuse_empty_source(&self, trees: &Trees) -> Result<()> {
        let is_data = |path: &FilePath| !below(&trees.target, path).split('/').any(is_hidden);
        let has_data = trees.files.iter().any(|file| is_data(&file.target));
        let loses = |file: &&FileStatus| trees.files.is_empty() || is_data(&file.path);
        if has_data || !self.files.iter().any(loses) {
            return Ok(());
        }
        Err(Error::new(format_args!(
            "the source {} has no data files to copy, so --delete would remove {} from {}; if that is meant, pass \
             --allow-empty-source (in a program, FileCopy::allow_empty_source)",
            trees.source,
            if self.files.len() == 1 { "1 file".to_owned() } else { format!("{} files", self.files.len()) },
            trees.target
        )))
    }

    /// A job that replaces a folder takes the old files away before the new ones are all there.
    fn refuse_busy_source(&self, trees: &Trees) -> Result<()> {
        let losing = folders_above(self.files.iter().map(|file| &file.path));
        for entry in &trees.rest_of_source.passed {
            if let Some(folder) = folder_being_written(&entry.path)
                && losing.contains(&trees.target.join(below(&trees.source, &folder)))
                && !trees.selection.excludes(below(&trees.source, &entry.path), entry.is_dir)
            {
                return Err(Error::new(format_args!(
                    "will not --delete while a job may be writing {folder}, which {} suggests; wait for the job or, if \
                     it is dead, remove that (`howdah sweep` does for Howdah's jobs) or --exclude it",
                    entry.path
                )));
            }
        }
        Ok(())
    }

    /// Deleting a bucket's file takes the folder of the same name with it.
    fn refuse_namesakes(&self, trees: &Trees) -> Result<()> {
        let folders = trees.rest_of_target.all_folders();
        match self.files.iter().find(|file| !file.is_dir && folders.contains(&file.path)) {
            Some(file) => Err(Error::new(format_args!(
                "will not --delete {}, which is both a file and a folder; remove the file with an S3 client",
                file.path
            ))),
            None => Ok(()),
        }
    }

    /// Through a link or a mount point, a name in the target can stand for a file elsewhere, even one of the source.
    async fn refuse_links(&self, trees: &Trees) -> Result<()> {
        let (store, root) = (&trees.target_store, trees.target_store.resolve(&trees.target).await?);
        let mut real_folders = BTreeMap::new();
        let mut doomed = BTreeSet::new();
        for path in self.files.iter().map(|file| &file.path).chain(self.folders.iter().copied()) {
            let folder = path.join("..");
            if !real_folders.contains_key(&folder) {
                real_folders.insert(folder.clone(), store.resolve(&folder).await?);
            }
            let real = real_folders[&folder].join(path.name());
            if real.scheme() == "file" && real != root.join(below(&trees.target, path)) {
                return Err(Error::new(format_args!(
                    "will not --delete {path}, which a link makes {real}; remove the link, or --exclude it"
                )));
            }
            doomed.insert(real);
        }
        let sources = stream::iter(&trees.files).map(|file| trees.source_store.resolve(&file.source.path));
        let mut sources = sources.buffered(CONCURRENT_CALLS);
        while let Some(real) = sources.try_next().await? {
            if doomed.contains(&real) {
                return Err(Error::new(format_args!(
                    "will not --delete {real}, which a link makes part of the source {}; choose another target",
                    trees.source
                )));
            }
        }
        Ok(())
    }
}

/// By Spark's rule, under which `_day=1` is a partition.
fn is_hidden(name: &str) -> bool {
    name.starts_with('.') || (name.starts_with('_') && !name.contains('='))
}
