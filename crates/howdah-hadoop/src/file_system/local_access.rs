//! Who may read new files and folders on local disk.

use std::ffi::CStr;
use std::fs::{self, DirBuilder, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::Path;

pub(crate) fn user_id() -> u32 {
    // SAFETY: `geteuid` takes nothing and cannot fail.
    unsafe { libc::geteuid() }
}

#[cfg(target_os = "linux")]
fn has_attribute(path: &Path, name: &CStr) -> bool {
    std::ffi::CString::new(path.as_os_str().as_encoded_bytes()).is_ok_and(|path| {
        // SAFETY: both strings end in NUL, and a size of 0 asks only for the value's length.
        unsafe { libc::getxattr(path.as_ptr(), name.as_ptr(), std::ptr::null_mut(), 0) > 0 }
    })
}

#[cfg(not(target_os = "linux"))]
fn has_attribute(_path: &Path, _name: &CStr) -> bool {
    false
}

/// The mode to make `path` with: `full` less Hadoop's `umask`, unless a default ACL decides.
///
/// The kernel takes the process's own umask away as well.
pub(super) fn mode_for(path: &Path, full: u32, umask: u32) -> u32 {
    let nearest = || path.ancestors().skip(1).find(|folder| folder.exists());
    let is_masked = umask != 0 && !nearest().is_some_and(|folder| has_attribute(folder, c"system.posix_acl_default"));
    if is_masked { full & !umask } else { full }
}

pub(super) fn is_open_to_all(dir: &Path) -> io::Result<bool> {
    let has_acl = [c"system.posix_acl_access", c"system.nfs4_acl"].iter().any(|name| has_attribute(dir, name));
    Ok(fs::metadata(dir)?.mode() & 0o055 == 0o055 && !has_acl)
}

pub(super) fn create_private_dir(dir: &Path) -> io::Result<()> {
    match DirBuilder::new().mode(0o700).create(dir) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
        created => return created,
    }
    let found = fs::symlink_metadata(dir)?;
    if !found.is_dir() || found.uid() != user_id() {
        return Err(io::Error::new(ErrorKind::PermissionDenied, "it exists, and is not a folder of this user's"));
    }
    if found.mode() & 0o077 == 0 { Ok(()) } else { fs::set_permissions(dir, Permissions::from_mode(0o700)) }
}
