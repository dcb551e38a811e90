//! The working folder of one run of a program, which holds the files of `--files`.

use crate::task::Task;
use std::fs::{self, DirBuilder, Permissions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};

/// A copy can be made executable, and Python looks for a script's modules beside the target of a link. Larger files
/// are data, and are linked.
const MAX_COPIED_BYTES: u64 = 1 << 20;

/// Removed on drop.
pub(super) struct WorkingFolder(PathBuf);

impl WorkingFolder {
    pub(super) fn new(program: &str, task: &Task) -> io::Result<Self> {
        static MADE: AtomicU64 = AtomicU64::new(0);
        let name = format!("pipe-{}-{}", task.plan().id, MADE.fetch_add(1, Ordering::Relaxed));
        let folder = Self(std::path::absolute(task.scratch().dir().join(name))?);
        DirBuilder::new().recursive(true).mode(0o700).create(&folder.0)?;
        for (name, source) in &task.application().files {
            let (found, target) = (fs::metadata(source)?, folder.0.join(name));
            let must_become_executable =
                name == program.trim_start_matches("./") && found.permissions().mode() & 0o100 == 0;
            if found.len() <= MAX_COPIED_BYTES || must_become_executable {
                fs::copy(source, &target)?;
                fs::set_permissions(&target, Permissions::from_mode(0o500))?;
            } else {
                symlink(std::path::absolute(source)?, target)?;
            }
        }
        Ok(folder)
    }

    pub(super) fn path(&self) -> &Path {
        &self.0
    }

    /// As in Hadoop, a file here is chosen before one on `PATH`.
    pub(super) fn find(&self, program: &str) -> PathBuf {
        let here = self.0.join(program);
        if program.contains('/') || here.is_file() { here } else { program.into() }
    }
}

impl Drop for WorkingFolder {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.0);
    }
}
