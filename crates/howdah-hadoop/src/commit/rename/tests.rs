//! Fails each request of a job in turn, on local disk.

use std::fs;
use std::ops::Range;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};

use tokio::sync::Barrier;

use super::*;
use crate::file_system::LocalDisk;
use crate::{
    ByteStream, Configuration, Connector, FileStatus, FileSystem, FileSystems, FileVersion, FileWriter, OutputJob,
    RenamingFileSystem,
};

mod merge;

const DISK: LocalDisk = LocalDisk { block_size: 1, umask: 0 };
const OLD: [&str; 4] = ["_SUCCESS=", "a=old", "b=old", "d/a=old"];
const NEW: [&str; 4] = ["_SUCCESS=", "a=new", "c=new", "d/c=new"];

#[derive(Debug, Clone, Copy, PartialEq)]
enum Fault {
    Before,
    After,
    Denied,
    /// This request and all later ones are never made.
    Killed,
    /// The request waits until a second job has had its turn.
    Overtaken,
}

#[derive(Debug, Clone)]
struct Faulty {
    fault: Fault,
    at: usize,
    requests: Arc<AtomicUsize>,
    turn: Arc<Barrier>,
}

impl Faulty {
    fn new(fault: Fault, at: usize) -> Self {
        Self { fault, at, requests: Arc::default(), turn: Arc::new(Barrier::new(2)) }
    }

    fn has_landed(&self) -> bool {
        self.requests.load(Ordering::SeqCst) > self.at
    }

    fn file_systems(&self) -> FileSystems {
        let mut all = FileSystems::new(Configuration::default());
        all.register("file", Arc::new(self.clone()));
        all
    }

    async fn request<T>(&self, request: impl Future<Output = Result<T>>) -> Result<T> {
        match (self.requests.fetch_add(1, Ordering::SeqCst).cmp(&self.at), self.fault) {
            (std::cmp::Ordering::Equal, Fault::After) => request.await.and(Err(Error::other("no answer"))),
            (std::cmp::Ordering::Equal, Fault::Overtaken) => {
                self.turn.wait().await;
                self.turn.wait().await;
                request.await
            }
            (std::cmp::Ordering::Equal, Fault::Denied) => Err(Error::denied("it", "not now")),
            (std::cmp::Ordering::Equal, _) | (std::cmp::Ordering::Greater, Fault::Killed) => Err(Error::other("down")),
            _ => request.await,
        }
    }
}

#[async_trait]
impl Connector for Faulty {
    async fn connect(&self, _: &FilePath, _: &Configuration) -> Result<Arc<dyn FileSystem>> {
        Ok(Arc::new(RenamingFileSystem::new(self.clone())))
    }
}

#[async_trait]
impl Volume for Faulty {
    async fn status(&self, path: &FilePath) -> Result<Option<FileStatus>> {
        self.request(DISK.status(path)).await
    }

    async fn list(&self, dir: &FilePath) -> Result<Vec<FileStatus>> {
        self.request(DISK.list(dir)).await
    }

    async fn read(&self, file: &FileVersion, range: Range<u64>) -> Result<ByteStream> {
        DISK.read(file, range).await
    }

    async fn create_new(&self, path: &FilePath) -> Result<Box<dyn FileWriter>> {
        self.request(DISK.create_new(path)).await
    }

    async fn create_dir(&self, dir: &FilePath) -> Result<()> {
        self.request(DISK.create_dir(dir)).await
    }

    async fn create_subdir(&self, dir: &FilePath) -> Result<()> {
        self.request(DISK.create_subdir(dir)).await
    }

    async fn rename(&self, from: &FilePath, to: &FilePath, overwrite: bool) -> Result<()> {
        // One step, as `LocalDisk::move_contents` takes, and over before the next request is counted.
        let is_file = Path::new(from.path()).is_file();
        let renamed = async {
            match is_file {
                true => fs::rename(from.path(), to.path()).map_err(|error| Error::io("move", from, error)),
                false => DISK.rename(from, to, overwrite).await,
            }
        };
        self.request(renamed).await
    }

    async fn delete(&self, path: &FilePath, recursive: bool) -> Result<()> {
        self.request(DISK.delete(path, recursive)).await
    }
}

/// A folder whose output is `out`.
struct Site(tempfile::TempDir);

impl Site {
    fn with(prefix: &str, files: &[&str]) -> Self {
        let site = Self(tempfile::tempdir().unwrap());
        site.add(prefix, files);
        site
    }

    fn add(&self, prefix: &str, files: &[&str]) {
        for (name, text) in files.iter().map(|file| file.split_once('=').unwrap()) {
            let path = self.0.path().join(prefix).join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
    }

    fn path(&self, name: &str) -> FilePath {
        FilePath::local(self.0.path().canonicalize().unwrap()).unwrap().join(name)
    }

    fn names(&self, dir: &str) -> Vec<String> {
        let entries = fs::read_dir(self.path(dir).path()).into_iter().flatten();
        let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    /// Each file below `dir` as `name=content`.
    fn files(&self, dir: &str) -> Vec<String> {
        let files = |name: String| match fs::read_to_string(self.path(dir).join(&name).path()) {
            Ok(text) => vec![format!("{name}={text}")],
            Err(_) => self.files(&format!("{dir}/{name}")).iter().map(|file| format!("{name}/{file}")).collect(),
        };
        self.names(dir).into_iter().flat_map(files).collect()
    }

    async fn run(&self, all: &FileSystems, output: &str, overwrite: bool) -> Result<()> {
        let job = OutputJob::begin(all, &self.path(output), overwrite, &[]).await?;
        match write(&job, all, &NEW[1..]).await {
            Ok(files) => job.commit(files).await,
            Err(error) => job.abort().await.and(Err(error)),
        }
    }

    async fn sweep(&self, path: &str, older_than: Duration) -> Result<Vec<Recovery>> {
        let swept = OutputJob::sweep(&healthy(), &self.path(path), older_than).await?;
        Ok(swept.into_iter().map(|(_, recovery)| recovery).collect())
    }

    /// A site whose driver was killed with half of the new files in the output's folder.
    async fn killed_in_the_exchange(output: &str) -> Self {
        for at in 0.. {
            let (site, faulty) = (Self::with(output, &OLD), Faulty::new(Fault::Killed, at));
            assert!(site.run(&faulty.file_systems(), output, true).await.is_err());
            if site.files("").iter().any(|file| file.ends_with("filling/a=new")) {
                return site;
            }
        }
        unreachable!()
    }
}

/// Writes files that are given as `name=content`.
async fn write(job: &OutputJob, all: &FileSystems, files: &[&str]) -> Result<Vec<PendingFile>> {
    let mut pending = Vec::new();
    for (name, text) in files.iter().map(|file| file.split_once('=').unwrap()) {
        let mut writer = job.target().create(all, "0", name).await?;
        writer.write(text.to_owned().into()).await?;
        pending.push(writer.finish().await?);
    }
    Ok(pending)
}

fn healthy() -> FileSystems {
    FileSystems::new(Configuration::default())
}

#[tokio::test]
async fn after_any_failed_request_one_whole_output_remains_or_is_swept_back() {
    for (fault, old) in [Fault::Before, Fault::After, Fault::Denied, Fault::Killed]
        .into_iter()
        .flat_map(|fault| [(fault, &OLD[..]), (fault, &[])])
    {
        for at in 0.. {
            let (site, faulty) = (Site::with("out", old), Faulty::new(fault, at));
            let outcome = site.run(&faulty.file_systems(), "out", !old.is_empty()).await;
            let (seen, case) = (site.files("out"), format!("{fault:?} at {at}: {outcome:?}"));
            let wanted = if outcome.is_ok() { &NEW[..] } else { old };
            assert!(
                seen == wanted || (fault == Fault::Killed && outcome.is_err() && seen.is_empty()),
                "{case}: {seen:?}"
            );

            site.sweep("out", Duration::ZERO).await.unwrap();
            assert_eq!(site.files("out"), wanted, "{case}");
            assert!([site.names(""), site.names("out")].concat().iter().all(|name| !name.starts_with('.')), "{case}");
            if !faulty.has_landed() {
                assert!(outcome.is_ok() && at > 15, "{case}");
                break;
            }
        }
    }
}

#[tokio::test]
async fn a_sweep_or_a_takeover_may_itself_fail_at_any_request() {
    for (fault, is_sweep) in
        [Fault::After, Fault::Denied, Fault::Killed].into_iter().flat_map(|it| [(it, true), (it, false)])
    {
        for at in 0.. {
            let (site, faulty) = (Site::with(".out.howdah/v2-dead/replaced", &OLD), Faulty::new(fault, at));
            site.add(".out.howdah/v2-dead/filling", &NEW[..2]);
            site.add(".out.howdah/v2-dead/work/ready", &NEW[2..]);
            let outcome = match is_sweep {
                true => OutputJob::sweep(&faulty.file_systems(), &site.path("out"), Duration::ZERO).await.map(drop),
                false => site.run(&faulty.file_systems(), "out", true).await,
            };
            let (seen, case) = (site.files("out"), format!("{fault:?} at {at}: {outcome:?}"));
            assert!(seen.is_empty() || seen == OLD || seen == NEW, "{case}: {seen:?}");
            site.sweep("", Duration::ZERO).await.unwrap();
            assert!(site.files("out") == OLD || site.files("out") == NEW, "{case}");
            assert_eq!(site.names(""), ["out"], "{case}");
            if !faulty.has_landed() {
                assert_eq!(site.files("out"), if is_sweep { OLD } else { NEW });
                break;
            }
        }
    }
}

#[tokio::test]
async fn a_second_job_may_run_between_any_two_requests_of_the_first() {
    for (old, overwrites) in [(&OLD[..], true), (&OLD[..], false), (&[], true), (&[], false)] {
        for at in 0.. {
            let (site, faulty) = (Site::with("out", old), Faulty::new(Fault::Overtaken, at));
            let (all, mut second) = (faulty.file_systems(), None);
            let first = tokio::select! {
                first = site.run(&all, "out", !old.is_empty()) => first,
                never = async {
                    faulty.turn.wait().await;
                    let begun = OutputJob::begin(&healthy(), &site.path("out"), overwrites, &[]).await;
                    second = Some(async { begun?.commit(Vec::new()).await }.await);
                    faulty.turn.wait().await;
                    std::future::pending().await
                } => never,
            };
            let Some(second) = second else { break };
            let (seen, case) = (site.files(""), format!("at {at}, {overwrites}: {first:?} and {second:?}"));
            let is_firsts = first.is_ok() && seen == NEW.map(|file| format!("out/{file}"));
            assert!(is_firsts || (second.is_ok() && seen == ["out/_SUCCESS="]), "{case}: {seen:?}");
            assert!(if overwrites { second.is_ok() } else { first.is_ok() != second.is_ok() }, "{case}");
            assert_eq!(site.names(""), ["out"], "{case}");
        }
    }
}

#[tokio::test]
async fn a_sweep_spares_a_young_job_but_not_one_that_died_with_the_output_out_of_sight() {
    let (hour, long_name) = (Duration::from_secs(3600), "n".repeat(255));
    let site = Site::killed_in_the_exchange(&long_name).await;
    let running = OutputJob::begin(&healthy(), &site.path("z/out"), false, &[]).await.unwrap();
    assert_eq!(site.sweep("", hour).await.unwrap(), [Recovery::Restored, Recovery::Busy]);
    assert_eq!(site.files(&long_name), OLD);
    running.commit(Vec::new()).await.unwrap();
}

#[tokio::test]
async fn what_was_set_aside_gives_way_only_to_a_complete_output() {
    let site = Site::killed_in_the_exchange("out").await;
    site.add("out", &["half=written"]);
    assert!(site.sweep("out", Duration::ZERO).await.unwrap_err().to_string().contains("has taken its place"));
    fs::remove_file(site.path("out/half").path()).unwrap();
    assert_eq!(site.sweep("out", Duration::ZERO).await.unwrap(), [Recovery::Restored]);
    assert_eq!(site.files("out"), OLD);

    let site = Site::killed_in_the_exchange("out").await;
    site.add("out", &["_SUCCESS=", "later=whole"]);
    assert_eq!(site.sweep("out", Duration::ZERO).await.unwrap(), [Recovery::Cleared]);
    assert_eq!(site.files(""), ["out/_SUCCESS=", "out/later=whole"]);
}

#[tokio::test]
async fn the_staging_folders_of_version_1_are_swept_and_restored() {
    const JOB: &str = "v1-0123456789abcdef0123456789abcdef";
    let site = Site::with(&format!(".between-renames.howdah/{JOB}/old"), &OLD);
    site.add(&format!(".between-renames.howdah/{JOB}/ready"), &NEW);
    site.add(&format!(".running.howdah/{JOB}/attempts"), &["1=half"]);
    site.add(&format!(".published-then-deleted.howdah/{JOB}"), &["ended/1=lost", "old/a=half deleted"]);
    site.add(&format!(".published.howdah/{JOB}/old"), &OLD);
    site.add("published", &NEW);
    fs::create_dir_all(site.path(&format!(".{JOB}.howdah/{JOB}/ready")).path()).unwrap();
    site.sweep("", Duration::ZERO).await.unwrap();
    assert_eq!(site.names(""), ["between-renames", "published"]);
    assert_eq!([site.files("between-renames"), site.files("published")], [OLD, NEW]);

    for (kept, reason) in [
        (format!(".{JOB}.howdah/{JOB}/taken-0/v1-other/old"), "move it back"),
        (".out.howdah/v3-later/old".to_owned(), "did not write"),
    ] {
        let site = Site::with(&kept, &OLD);
        assert!(site.sweep("", Duration::ZERO).await.unwrap_err().to_string().contains(reason));
        assert_eq!(site.files(&kept), OLD);
    }
}
