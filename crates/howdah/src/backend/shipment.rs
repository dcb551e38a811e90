//! What a driver sends to a cluster: itself, and the files of `--files`.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use howdah_core::settings::Settings;
use howdah_core::{Result, classify};
use howdah_protocol::artifacts::{ArtifactStore, Upload};

#[derive(Clone, Default)]
pub(crate) struct Shipment {
    /// By name.
    pub(super) files: HashMap<String, PathBuf>,
    /// The `howdah` program, if it is not to be searched for.
    pub(super) servers: Option<PathBuf>,
}

impl Shipment {
    /// Refuses at once what no executor could be given.
    pub(crate) fn new(paths: &[PathBuf], servers: Option<PathBuf>) -> Result<Self> {
        let mut files = HashMap::new();
        for path in paths {
            let refuse = |problem: &dyn std::fmt::Display| {
                classify::invalid(format_args!("--files cannot take {}: {problem}", path.display()))
            };
            let local = path.strip_prefix("file:").map_or_else(|_| path.clone(), |rest| Path::new("/").join(rest));
            if local.to_string_lossy().contains("://") {
                return Err(refuse(&"it takes local files; tasks can read that one where it is"));
            }
            let whole = local.canonicalize().map_err(|error| refuse(&error))?;
            let name = local.file_name().and_then(|name| name.to_str()).filter(|_| whole.is_file());
            let name = name.ok_or_else(|| refuse(&"it is not a file with a name in UTF-8"))?;
            if let Some(other) = files.insert(name.to_owned(), whole.clone()).filter(|other| *other != whole) {
                return Err(refuse(&format_args!("{} has the same name; rename one", other.display())));
            }
        }
        Ok(Self { files, servers })
    }

    /// The program, and then the files.
    pub(super) async fn uploads(&self, settings: &Settings) -> howdah_protocol::Result<(Upload, Vec<Upload>)> {
        // Only for its notes of digests, which a driver can do without.
        let notes = ArtifactStore::open(&settings.artifact_dir, u64::MAX).ok();
        let notes = notes.as_ref();
        let called = PathBuf::from(std::env::args_os().next().unwrap_or_default());
        let name = called.file_name().and_then(|name| name.to_str()).unwrap_or("program");
        // This leads to the running program even after a rebuild has replaced its file.
        let program = Upload::open(name, Path::new("/proc/self/exe"), notes).await?;
        let mut files = Vec::new();
        for (name, path) in &self.files {
            files.push(Upload::open(name, path, notes).await?);
        }
        Ok((program, files))
    }
}
