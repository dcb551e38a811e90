//! Remembers from one copy to the next which files were equal to their copies, so that an update need not read them.
//!
//! Its file is a header and one digest for each pair, made of both stamps. A change on either side gives another
//! digest, and so does damage to the file. Losing a ledger therefore costs only reading.

use super::listing::below;
use super::pattern::Fit;
use super::request::{ExistingFiles, FileCopy};
use super::stamp::Stamp;
use super::tree::{File, Trees};
use crate::{Error, Result};
use howdah_hadoop::{FilePath, FileSystems};
use md5::{Digest, Md5};
use std::cell::RefCell;
use std::collections::{BTreeMap, HashSet};
use std::io::Write;
use std::time::Duration;

const HEADER: &[u8] = b"howdah copy ledger 1\n";
const SUFFIX: &str = ".howdah-ledger";
/// Below the home folder.
const DEFAULT_FOLDER: &str = ".howdah/copies";
/// Each copy of a new daily folder leaves a ledger that is never used again.
const KEPT_UNUSED: Duration = Duration::from_secs(90 * 24 * 60 * 60);

/// Why a file and its copy are known to be equal.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Proof {
    Copied = 1,
    Compared = 2,
}

struct Entry {
    digest: [u8; 16],
    copy: Stamp,
    proof: Proof,
}

impl Entry {
    fn new(file: &File, copy: Option<Stamp>, proof: Proof) -> Option<Self> {
        let (source, copy) = (file.stamp?, copy?);
        let digest = Md5::digest([&source.digest[..], &copy.digest, &[proof as u8]].concat()).into();
        Some(Self { digest, copy, proof })
    }
}

pub(super) struct Ledger {
    /// `None` if there is nowhere to keep it.
    path: Option<FilePath>,
    was_stored: bool,
    /// By the path of the copy.
    entries: RefCell<BTreeMap<FilePath, Entry>>,
}

impl Ledger {
    /// Reads the entries that still hold.
    pub(super) async fn open(stores: &FileSystems, request: &FileCopy, trees: &Trees) -> Result<Self> {
        let path = locate(stores, request, trees)?;
        let stored = match &path {
            Some(path) => stores.get(path).await?.read_all(path).await.unwrap_or_default(),
            None => Default::default(),
        };
        let digests: HashSet<_> = stored.strip_prefix(HEADER).unwrap_or_default().as_chunks::<16>().0.iter().collect();
        let known = trees.files.iter().filter_map(|file| {
            let entries = [Proof::Compared, Proof::Copied].map(|proof| Entry::new(file, file.existing_stamp, proof));
            Some((file.target.clone(), entries.into_iter().flatten().find(|entry| digests.contains(&entry.digest))?))
        });
        Ok(Self { path, was_stored: !stored.is_empty(), entries: RefCell::new(known.collect()) })
    }

    pub(super) fn proof(&self, file: &File) -> Option<Proof> {
        self.entries.borrow().get(&file.target).map(|entry| entry.proof)
    }

    /// Notes that `file` equals the copy that has the stamp `copy`.
    pub(super) fn note(&self, file: &File, copy: Option<Stamp>, proof: Proof) {
        match Entry::new(file, copy, proof) {
            Some(entry) => drop(self.entries.borrow_mut().insert(file.target.clone(), entry)),
            None => self.forget(file),
        }
    }

    pub(super) fn forget(&self, file: &File) {
        self.entries.borrow_mut().remove(&file.target);
    }

    /// A failure here fails no copy.
    pub(super) async fn save(self, stores: &FileSystems, request: &FileCopy) {
        let entries = self.entries.into_inner();
        let Some(path) = self.path.filter(|_| self.was_stored || !entries.is_empty()) else { return };
        Stamp::settle(entries.values().map(|entry| &entry.copy)).await;
        let bytes = HEADER.iter().copied().chain(entries.values().flat_map(|entry| entry.digest)).collect();
        if let Err(error) = replace(stores, &path, bytes).await
            && (request.state_dir.is_some() || request.existing == ExistingFiles::Update)
        {
            let warning = "the next --update will read these files again, unless it has another --state-dir";
            let _ = writeln!(std::io::stderr(), "warning: {warning}: {error}");
        }
    }
}

fn locate(stores: &FileSystems, request: &FileCopy, trees: &Trees) -> Result<Option<FilePath>> {
    let folder = match &request.state_dir {
        Some(folder) => Some(FilePath::parse(folder, stores.configuration())?),
        None => std::env::home_dir().and_then(|home| FilePath::local(home.join(DEFAULT_FOLDER)).ok()),
    };
    let Some(folder) = folder else { return Ok(None) };
    // A glob is in the text of the source, and not in its folder.
    let glob = trees.selection.glob.as_ref().map_or("", |_| &request.source);
    let (source, target) = (trees.source.to_string(), trees.target.to_string());
    let key = [&*source, glob, &*target, &*request.include.join("\0"), &*request.exclude.join("\0")].join("\n");
    let path = folder.join(&format!("{:032x}{SUFFIX}", u128::from_be_bytes(Md5::digest(key).into())));
    let holds_it =
        |root: &&FilePath| path.starts_with(root) && trees.selection.fit(below(root, &path), false) == Fit::Within;
    match [&trees.source, &trees.target].into_iter().find(holds_it) {
        Some(root) if request.state_dir.is_some() => {
            Err(Error::new(format_args!("the --state-dir {folder} is inside {root}; choose a folder outside the copy")))
        }
        root => Ok(root.is_none().then_some(path)),
    }
}

async fn replace(stores: &FileSystems, path: &FilePath, bytes: bytes::Bytes) -> howdah_hadoop::Result<()> {
    let store = stores.get(path).await?;
    store.write_all(path, bytes, true).await?;
    for other in store.list(&path.join("..")).await.unwrap_or_default() {
        let is_unused = other.modified.elapsed().is_ok_and(|age| age > KEPT_UNUSED);
        if is_unused && !other.is_dir && other.path.name().ends_with(SUFFIX) {
            let _ = store.delete(&other.path).await;
        }
    }
    Ok(())
}
