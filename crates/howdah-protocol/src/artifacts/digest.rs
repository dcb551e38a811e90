//! Names, digests and contents of artifacts.

use std::collections::HashSet;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use bytes::Bytes;
use futures::StreamExt;
use futures::stream::{self, BoxStream};

use crate::error::{Error, Result};
use crate::limits::PART_BYTES;
use crate::proto::Launch;

pub(super) fn hexadecimal(digest: ring::digest::Context) -> String {
    digest.finish().as_ref().iter().map(|byte| format!("{byte:02x}")).collect()
}

pub(super) fn is_digest(text: &str) -> bool {
    text.len() == 64 && text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
}

/// The first `length` bytes of `file`. It does not move the file's cursor, so many may read at once.
pub fn read_in_parts(file: Arc<File>, length: u64) -> BoxStream<'static, io::Result<Bytes>> {
    let read = move |offset: u64| {
        let (file, mut part) = (file.clone(), vec![0; (length - offset).min(PART_BYTES as u64) as usize]);
        let reading = tokio::task::spawn_blocking(move || file.read_exact_at(&mut part, offset).map(|()| part.into()));
        async move { reading.await? }
    };
    stream::iter((0..length).step_by(PART_BYTES)).then(read).boxed()
}

impl Launch {
    /// Refuses a launch with no command, or with artifacts that cannot lie side by side in a folder.
    pub fn check(&self) -> Result<()> {
        let refuse = |problem: String| Err(Error::Refused(problem));
        let mut names = HashSet::new();
        for artifact in &self.artifacts {
            let name = &artifact.name;
            if matches!(&**name, "" | "." | "..") || name.contains(['/', '\0']) || !is_digest(&artifact.sha256) {
                return refuse(format!("{name:?} is not a file's name with its SHA-256"));
            } else if !names.insert(name) {
                return refuse(format!("two files of the application are named {name:?}; rename one"));
            }
        }
        if self.command.is_empty() { refuse("the application has no command".into()) } else { Ok(()) }
    }
}
