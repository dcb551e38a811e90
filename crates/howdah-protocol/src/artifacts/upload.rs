//! A driver's file, on its way to becoming an artifact.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use futures::TryStreamExt;
use ring::digest::{Context, SHA256};

use super::digest::{hexadecimal, is_digest, read_in_parts};
use super::store::ArtifactStore;
use crate::error::{Error, Result};
use crate::proto::Artifact;

/// A smaller file is hashed again in a few milliseconds.
const WORTH_NOTING_BYTES: u64 = 8 << 20;
/// A file that changed more recently could change again without its time showing it.
const SETTLED: Duration = Duration::from_secs(2);

/// An open file and its description.
#[derive(Clone)]
pub struct Upload {
    /// What the cluster will know it as.
    pub artifact: Artifact,
    pub(crate) file: Arc<File>,
}

impl Upload {
    /// Opens `path`. It is read for its digest only if `notes` does not know it as it is now.
    pub async fn open(name: &str, path: &Path, notes: Option<&ArtifactStore>) -> Result<Self> {
        let open = async {
            // Without O_NONBLOCK, a pipe would be waited for.
            let file = Arc::new(File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path)?);
            let found = file.metadata()?;
            if !found.is_file() {
                return Err(io::Error::other("it is not a file"));
            }
            let changed = SystemTime::UNIX_EPOCH + Duration::from_secs(found.ctime().max(0) as u64);
            let is_worth_it = found.len() >= WORTH_NOTING_BYTES && changed.elapsed().is_ok_and(|age| age > SETTLED);
            let note = notes.filter(|_| is_worth_it).map(|notes| notes.note_of(&found));
            let sha256 = match note.as_ref().and_then(|note| fs::read_to_string(note).ok()) {
                Some(noted) if is_digest(&noted) => noted,
                _ => {
                    let (mut parts, mut digest) = (read_in_parts(file.clone(), found.len()), Context::new(&SHA256));
                    while let Some(part) = parts.try_next().await? {
                        digest.update(&part);
                    }
                    let digest = hexadecimal(digest);
                    let _ = note.map(|note| fs::write(note, &digest));
                    digest
                }
            };
            Ok(Self { artifact: Artifact { name: name.into(), sha256, length: found.len() }, file })
        };
        open.await.map_err(Error::setup(format!("send {} to the cluster", path.display())))
    }
}
