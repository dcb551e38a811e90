//! What a copy is asked to do.

/// A copy of a folder or a file between any two stores, which [`crate::Context::copy_files`] runs. It is `howdah cp`.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct FileCopy {
    pub(super) source: String,
    pub(super) target: String,
    pub(super) existing: ExistingFiles,
    pub(super) check: bool,
    pub(super) dry_run: bool,
    pub(super) bandwidth: Option<u64>,
    pub(super) include: Vec<String>,
    pub(super) exclude: Vec<String>,
    pub(super) delete: bool,
    pub(super) allow_empty_source: bool,
    pub(super) state_dir: Option<String>,
}

/// What a copy does about the files that its target has already.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum ExistingFiles {
    /// Fails before it copies anything.
    #[default]
    Refuse,
    /// Replaces those whose content differs. This resumes an interrupted copy.
    Update,
    /// Replaces those whose length differs, and reads none.
    UpdateBySize,
    /// Replaces them all.
    Overwrite,
}

impl FileCopy {
    /// `target` gets the contents of the folder `source`. For one file, `target` is its new name, or a folder.
    ///
    /// `source` may be a glob. Each match then keeps its path below the folder that comes before the first wildcard.
    pub fn new(source: impl Into<String>, target: impl Into<String>) -> Self {
        Self { source: source.into(), target: target.into(), ..Self::default() }
    }

    /// Chooses what happens to files that exist.
    pub fn existing(self, existing: ExistingFiles) -> Self {
        Self { existing, ..self }
    }

    /// Deletes what only the target has, once everything else has arrived. What the patterns leave out stays, and so
    /// do the staging folders of jobs.
    pub fn delete(self, delete: bool) -> Self {
        Self { delete, ..self }
    }

    /// Lets [`Self::delete`] go ahead though the source has no data files, which is otherwise refused.
    pub fn allow_empty_source(self, allow_empty_source: bool) -> Self {
        Self { allow_empty_source, ..self }
    }

    /// Compares each copy with its source afterwards, and fails for each file that only the target has. In a dry run,
    /// fails unless the target already matches.
    pub fn check(self, check: bool) -> Self {
        Self { check, ..self }
    }

    /// Only finds what would be copied and deleted.
    pub fn dry_run(self, dry_run: bool) -> Self {
        Self { dry_run, ..self }
    }

    /// Limits the whole job to this many bytes per second.
    pub fn bandwidth(self, bytes_per_second: impl Into<Option<u64>>) -> Self {
        Self { bandwidth: bytes_per_second.into(), ..self }
    }

    /// The folder, on any store, that remembers which files were equal, so that an update need not read them again.
    /// It is `~/.howdah/copies` by default.
    pub fn state_dir(self, folder: impl Into<String>) -> Self {
        Self { state_dir: Some(folder.into()), ..self }
    }

    /// Copies only what matches this pattern or another included one, and no excluded one. See [`Self::exclude`].
    pub fn include(mut self, pattern: impl Into<String>) -> Self {
        self.include.push(pattern.into());
        self
    }

    /// Leaves out a name such as `*.{tmp,bak}` at any depth, or a path such as `/logs/2025-*` below the source.
    pub fn exclude(mut self, pattern: impl Into<String>) -> Self {
        self.exclude.push(pattern.into());
        self
    }
}
