//! Where a cluster's secret comes from: a variable, a named file, or the file that is made for each user.

use std::fs::{DirBuilder, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::{env, fmt};

use tempfile::NamedTempFile;
use uuid::Uuid;

use crate::error::{Error, Result};

/// In the user's home folder.
const OWN_FILE: &str = ".howdah/secret";
/// It must fit in a header.
const MAX_BYTES: usize = 4096;
const NAME_ANOTHER: &str = "or name a secret in HOWDAH_SECRET_FILE";

/// One word of visible ASCII. It prints as where it came from.
pub(super) struct Secret {
    text: String,
    origin: String,
}

impl Secret {
    /// Drops the line end or byte order mark that an editor may have added.
    pub(super) fn new(text: &str, origin: impl fmt::Display) -> Result<Self> {
        let text = text.trim_start_matches('\u{feff}').trim();
        if !(1..=MAX_BYTES).contains(&text.len()) || !text.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(Error::Settings(format!(
                "the secret in {origin} must be one word of visible ASCII, of at most {MAX_BYTES} characters; \
                 make one with `openssl rand -hex 32`"
            )));
        }
        Ok(Self { text: text.into(), origin: origin.to_string() })
    }

    pub(super) fn random() -> Self {
        Self { text: format!("{}{}", Uuid::new_v4().simple(), Uuid::new_v4().simple()), origin: "this process".into() }
    }

    pub(super) fn from_env() -> Result<Self> {
        match (variable("HOWDAH_SECRET"), variable("HOWDAH_SECRET_FILE")) {
            (Some(_), Some(_)) => {
                Err(Error::Settings("both HOWDAH_SECRET and HOWDAH_SECRET_FILE are set; keep one".into()))
            }
            (Some(secret), None) => Self::new(&secret.to_string_lossy(), "HOWDAH_SECRET"),
            // Its owner and mode are the site's choice: containers and systemd mount secrets as root's files.
            (None, Some(file)) => Self::read(File::open(&file), &file),
            (None, None) => Self::of_this_user(),
        }
    }

    fn of_this_user() -> Result<Self> {
        let home = env::home_dir().filter(|home| home.is_absolute());
        let no_home = || Error::Settings(format!("there is no home folder for a secret; set HOME, {NAME_ANOTHER}"));
        let file = home.ok_or_else(no_home)?.join(OWN_FILE);
        let unusable = |problem: String| Error::Settings(format!("{problem}, {NAME_ANOTHER}"));
        let path = file.display();
        // Without O_NONBLOCK, a pipe in its place would be waited for.
        let open = || File::options().read(true).custom_flags(libc::O_NONBLOCK).open(&file);
        let opened = match open() {
            Err(error) if error.kind() == io::ErrorKind::NotFound => create(&file).and_then(|()| open()),
            opened => opened,
        };
        let (found, opened) = opened
            .and_then(|opened| Ok((opened.metadata()?, opened)))
            .map_err(|error| unusable(format!("cannot keep a secret in {path}: {error}; correct that")))?;
        if found.uid() != crate::machine::user_id() {
            Err(unusable(format!("{path} belongs to another user; remove it to have a new secret made")))
        } else if !found.is_file() {
            Err(unusable(format!("{path} is not a file; remove it to have a new secret made")))
        } else if found.mode() & 0o077 != 0 {
            Err(unusable(format!(
                "other users have access to the secret in {path}; remove it to have a new one made, `chmod 600` it"
            )))
        } else {
            Self::read(Ok(opened), &file)
        }
    }

    fn read(opened: io::Result<File>, file: &Path) -> Result<Self> {
        let mut bytes = Vec::new();
        opened
            .and_then(|opened| opened.take(2 * MAX_BYTES as u64).read_to_end(&mut bytes))
            .map_err(Error::setup(format!("read the secret in {}", file.display())))?;
        Self::new(&String::from_utf8_lossy(&bytes), file.display())
    }

    pub(super) fn reveal(&self) -> &str {
        &self.text
    }

    #[cfg(feature = "server")]
    pub(super) fn is(&self, offered: &str) -> bool {
        use subtle::ConstantTimeEq;
        offered.as_bytes().ct_eq(self.text.as_bytes()).into()
    }
}

impl fmt::Display for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the secret in {}", self.origin)
    }
}

/// An empty variable counts as unset.
pub(super) fn variable(name: &str) -> Option<PathBuf> {
    env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

/// The file appears whole or not at all, and of several processes that start at once the first one's stays.
fn create(file: &Path) -> io::Result<()> {
    let folder = file.parent().unwrap_or(file);
    DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    let mut draft = NamedTempFile::new_in(folder)?;
    writeln!(draft, "{}", Secret::random().text)?;
    draft.as_file().sync_all()?;
    match draft.persist_noclobber(file) {
        Err(failure) if failure.error.kind() != io::ErrorKind::AlreadyExists => Err(failure.error),
        _ => Ok(()),
    }
}
