//! What a commit does to a folder besides adding its files.

use std::collections::BTreeSet;
use std::fmt;

use futures::future::{self, BoxFuture};

use crate::{Error, FilePath, Result};

/// The rest of a commit that merges files into a folder. The default only appends.
#[non_exhaustive]
pub struct Merge {
    /// The folders whose old contents go, relative to the output. None is inside another, and the output's own is `""`.
    pub replaced: Vec<String>,
    /// Runs once the files are in place. If it fails, or the driver dies in it, the commit is undone.
    pub register: BoxFuture<'static, Result<()>>,
}

impl Default for Merge {
    fn default() -> Self {
        Self { replaced: Vec::new(), register: Box::pin(future::ok(())) }
    }
}

impl Merge {
    /// Replaces what is in `folders`, which are relative to the output and need not exist. `""` is the output itself.
    pub fn replacing(folders: impl IntoIterator<Item = String>) -> Self {
        let all = BTreeSet::from_iter(folders);
        let is_inside_another = |folder: &str| {
            let mut above = [0].into_iter().chain(folder.match_indices('/').map(|(end, _)| end));
            !folder.is_empty() && above.any(|end| all.contains(&folder[..end]))
        };
        Self { replaced: all.iter().filter(|folder| !is_inside_another(folder)).cloned().collect(), ..Self::default() }
    }

    /// Makes `register` a step of the commit.
    #[must_use]
    pub fn registering(self, register: impl Future<Output = Result<()>> + Send + 'static) -> Self {
        Self { register: Box::pin(register), ..self }
    }

    /// Whether the output keeps its entry `name` even when all of it is replaced. Other jobs work in hidden folders.
    pub fn spares(name: &str) -> bool {
        name.starts_with('.') || (name.starts_with('_') && !name.contains('='))
    }

    pub(super) fn check(&self, output: &FilePath) -> Result<()> {
        let is_inside = |folder: &&String| {
            output.join(folder).relative_to(output) == Some(folder) && !folder.split('/').any(Self::spares)
        };
        match self.replaced.iter().filter(|folder| !folder.is_empty()).find(|folder| !is_inside(folder)) {
            Some(folder) => Err(Error::invalid(format!("{folder:?} cannot name a folder inside the output {output}"))),
            None => Ok(()),
        }
    }
}

impl fmt::Debug for Merge {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Merge").field("replaced", &self.replaced).finish_non_exhaustive()
    }
}
