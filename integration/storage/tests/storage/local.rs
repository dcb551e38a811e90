//! What only local disk has: links, pipes, names that are not text, and files changed in place.

use std::ffi::{CString, OsStr};
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, MetadataExt, PermissionsExt, symlink};
use std::path::Path;
use std::time::SystemTime;

use futures::TryStreamExt;
use howdah_hadoop::{Configuration, FilePath, FileSystems, OutputJob};

use crate::place::{Place, fails_with, random_bytes};

#[tokio::test]
async fn links_are_followed_but_not_in_circles() {
    let place = Place::local().await;
    place.put("real/a:b", "data").await;
    symlink("real", place.path("link").path()).unwrap();
    assert_eq!(place.contents().await, ["link/a:b=data", "real/a:b=data"]);

    symlink("..", place.path("real/up").path()).unwrap();
    fails_with(place.fs.list_recursive(&place.dir).await, &["/up is a link to a folder above it"]);
    place.fs.delete(&place.path("link")).await.unwrap();
    assert_eq!(place.text("real/a:b").await, "data");
}

#[tokio::test]
async fn what_cannot_be_read_is_listed_and_then_refused() {
    let place = Place::local().await;
    let dir = Path::new(place.dir.path());
    symlink("nowhere", dir.join("broken")).unwrap();
    fs::write(dir.join(OsStr::from_bytes(b"caf\xe9")), "data").unwrap();
    assert!(std::process::Command::new("mkfifo").arg(dir.join("pipe")).status().unwrap().success());

    let listed = place.fs.list(&place.dir).await.unwrap();
    assert_eq!(listed.len(), 3);
    for (entry, reason) in listed.iter().zip(["broken link", "not UTF-8", "not a regular file"]) {
        fails_with(place.read(&entry.file_version(), 0..entry.length).await, &[reason]);
    }
}

#[tokio::test]
async fn a_change_in_the_middle_of_a_read_is_noticed() {
    let place = Place::local().await;
    let path = place.put("data", random_bytes(1, 3 << 20)).await;
    let on_disk = fs::File::options().write(true).open(path.path()).unwrap();
    on_disk.set_modified(SystemTime::UNIX_EPOCH).unwrap();

    let mut chunks = place.fs.read(&place.version("data").await, 0..3 << 20).await.unwrap();
    chunks.try_next().await.unwrap();
    on_disk.write_all_at(b"new", 2 << 20).unwrap();
    fails_with(chunks.try_next().await, &["changed while it was being read"]);
}

#[tokio::test]
async fn a_link_does_not_hide_an_input_from_overwrite() {
    let place = Place::local().await;
    let input = place.put("out/input", "data").await;
    symlink("out", place.path("alias").path()).unwrap();
    for (output, input) in [("alias", input), ("out", place.path("alias/input"))] {
        fails_with(
            OutputJob::begin(&place.registry, &place.path(output), true, &[input]).await,
            &["holds the job's input"],
        );
    }
}

#[tokio::test]
async fn an_output_that_is_a_link_stays_one() {
    let place = Place::local().await;
    place.put("disk2/old", "old").await;
    symlink("disk2", place.path("out").path()).unwrap();
    place.run_job(true, &[("new", "new")]).await;
    assert_eq!(place.visible_files().await, ["disk2/new", "out/new"]);
}

#[tokio::test]
async fn an_output_may_have_the_longest_name_but_not_lie_below_a_file() {
    let place = Place::local().await;
    let name = "n".repeat(255);
    OutputJob::begin(&place.registry, &place.path(&name), false, &[]).await.unwrap().commit(vec![]).await.unwrap();
    assert_eq!(place.files().await, [format!("{name}/_SUCCESS")]);

    let below = place.put("file", "").await.join("out");
    fails_with(OutputJob::begin(&place.registry, &below, false, &[]).await, &["cannot create the output", "file/out"]);
}

#[tokio::test]
async fn an_output_set_aside_by_a_killed_driver_is_put_back() {
    let place = Place::local().await;
    place.put(".out.howdah/v1-killed/old/part-00000", "old").await;
    place.begin(true).await.unwrap().abort().await.unwrap();
    assert_eq!(place.contents().await, ["out/part-00000=old"]);
}

#[tokio::test]
async fn overwrite_refuses_the_working_directory() {
    let registry = Place::local().await.registry;
    fails_with(OutputJob::begin(&registry, &FilePath::local(".").unwrap(), true, &[]).await, &["working directory"]);
}

fn mode(path: &FilePath) -> u32 {
    fs::metadata(path.path()).unwrap().mode() & 0o7777
}

/// Lets the owner and the group do anything with what is made in `dir`, and others nothing.
fn set_default_acl(dir: &FilePath) {
    let entry = |tag: u8, may: u8| [tag, 0, may, 0, 255, 255, 255, 255];
    let acl = [&[2, 0, 0, 0][..], &entry(1, 7), &entry(4, 7), &entry(32, 0)].concat();
    let (dir, name) = (CString::new(dir.path()).unwrap(), c"system.posix_acl_default");
    // SAFETY: both strings end in NUL, and `acl` has the length that is given.
    assert_eq!(unsafe { libc::setxattr(dir.as_ptr(), name.as_ptr(), acl.as_ptr().cast(), acl.len(), 0) }, 0);
}

#[tokio::test]
async fn overwrite_keeps_the_folder_itself_and_hides_the_staged_files_as_it_would() {
    let place = Place::local().await;
    let out = place.put("out/old", "old").await.join("..");
    fs::write(Path::new(out.path()).join(OsStr::from_bytes(b"caf\xe9")), "old").unwrap();
    fs::set_permissions(out.path(), fs::Permissions::from_mode(0o2750)).unwrap();
    set_default_acl(&out);
    let inode = fs::metadata(out.path()).unwrap().ino();

    let job = place.begin(true).await.unwrap();
    let file = place.attempt(&job, "day=1/part", "new").await;
    assert_eq!(mode(&place.path(&format!(".out.howdah/v2-{}/work", job.target().job()))) & 0o777, 0o700);
    job.commit(vec![file]).await.unwrap();
    assert_eq!(place.contents().await, ["out/_SUCCESS=", "out/day=1/part=new"]);
    assert_eq!(fs::metadata(out.path()).unwrap().ino(), inode);
    assert_eq!(["", "day=1", "day=1/part"].map(|name| mode(&out.join(name))), [0o2750, 0o2770, 0o660]);
}

#[tokio::test]
async fn hadoops_umask_applies_unless_a_default_acl_decides() {
    let mut place = Place::local().await;
    let mut conf = Configuration::default();
    conf.set("fs.permissions.umask-mode", "077").unwrap();
    place.registry = FileSystems::new(conf);
    for modes in [[0o700, 0o600], [0o770, 0o660]] {
        place.run_job(false, &[("part", "new")]).await;
        assert_eq!(["out", "out/part"].map(|name| mode(&place.path(name))), modes);
        place.fs.delete(&place.path("out")).await.unwrap();
        set_default_acl(&place.dir);
    }
}

#[tokio::test]
async fn a_private_folder_is_closed_even_if_it_existed_and_is_never_a_link() {
    let place = Place::local().await;
    place.put("existing/file", "").await;
    for dir in ["a/new", "existing"].map(|name| place.path(name)) {
        place.fs.create_private_dir(&dir).await.unwrap();
        assert_eq!(mode(&dir), 0o700);
    }
    symlink("existing", place.path("link").path()).unwrap();
    fails_with(place.fs.create_private_dir(&place.path("link")).await, &["not a folder of this user's"]);
}
