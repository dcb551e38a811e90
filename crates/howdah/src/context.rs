use crate::Result;
use crate::backend::{Master, yarn};
use crate::driver::{Driver, Labels};
use howdah_core::{folder, shuffle};
use howdah_hadoop::{Configuration, FileSystems};
use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

/// A program's connection to its cluster, and the source of its RDDs.
///
/// Clones share everything, and any thread may run jobs. The cluster is started or reached by the first job. When
/// the last clone and the last RDD are dropped, the program's shuffle files and cached partitions are removed.
pub struct Context {
    pub(crate) driver: Arc<Driver>,
    /// Whether it is the one that the builder gave. A view holds an RDD, and that holds the driver, so the views must go
    /// with some context or the driver would never be dropped.
    keeps_views: bool,
}

/// What [`Context::sweep`] removed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Swept {
    /// How many dead programs had left files.
    pub programs: usize,
    /// How many files.
    pub files: u64,
    /// Their total size.
    pub bytes: u64,
}

impl Context {
    pub(crate) fn first(driver: Arc<Driver>) -> Self {
        Self { driver, keeps_views: true }
    }

    pub(crate) fn of(driver: Arc<Driver>) -> Self {
        Self { driver, keeps_views: false }
    }

    /// The program's own arguments: those that [`crate::init`] did not take, without the program's name.
    pub fn args(&self) -> &[String] {
        &self.driver.args
    }

    /// The Hadoop site files, with this context's settings laid over them.
    pub fn configuration(&self) -> &Configuration {
        self.driver.file_systems.configuration()
    }

    /// Local disk, HDFS and S3 as jobs see them. Their calls are async; [`Self::block_on`] runs one.
    pub fn file_systems(&self) -> &FileSystems {
        &self.driver.file_systems
    }

    /// Waits for async work, such as listing files, on Howdah's runtime. It ends early if the jobs are cancelled.
    pub fn block_on<T, E: Into<crate::Error>>(&self, work: impl Future<Output = Result<T, E>>) -> Result<T> {
        self.driver.wait(work)
    }

    /// `howdah.default.parallelism`, or else the cluster's cores. On YARN that is at least one executor's.
    pub fn default_parallelism(&self) -> Result<usize> {
        Ok(match (self.driver.settings.default_parallelism, &self.driver.master) {
            (Some(chosen), _) => chosen,
            (_, Master::Local { cores }) => *cores as usize,
            (_, Master::LocalCluster { executors, cores }) => (*executors as usize * *cores as usize).max(2),
            (_, Master::Yarn) => {
                let live = self.driver.connected().map_or(0, |connection| connection.live().cores());
                live.max(yarn::assured_cores(self.configuration())).max(2)
            }
            _ => self.driver.connect()?.live().cores().max(2),
        })
    }

    /// The least number of splits that files are cut into unless told otherwise: as in Spark, the default
    /// parallelism or 2, whichever is less.
    pub fn default_min_partitions(&self) -> usize {
        match (self.driver.settings.default_parallelism, &self.driver.master) {
            (Some(1), _) | (None, Master::Local { cores: 1 }) => 1,
            _ => 2,
        }
    }

    /// Cancels the jobs that are running now. Later jobs run as usual.
    pub fn cancel_all_jobs(&self) {
        self.driver.cancel_jobs();
    }

    /// Puts the jobs that this thread starts from now on in `group`, and describes them. The report and the job page
    /// show both. [`crate::Rdd::spawn`] passes them on; a thread that the program starts has neither.
    pub fn set_job_group(&self, group: impl Into<String>, description: impl Into<String>) {
        Labels { group: Some(group.into()), description: Some(description.into()) }.set(self.driver.token);
    }

    /// Describes the jobs that this thread starts from now on. Their group stays.
    pub fn set_job_description(&self, description: impl Into<String>) {
        let token = self.driver.token;
        Labels { description: Some(description.into()), ..Labels::current(token) }.set(token);
    }

    /// Leaves this thread's later jobs with no group and no description.
    pub fn clear_job_group(&self) {
        Labels::default().set(self.driver.token);
    }

    /// Cancels the jobs of `group` that are running now, on any thread. Later jobs of the group run as usual.
    pub fn cancel_job_group(&self, group: impl AsRef<str>) {
        self.driver.groups.cancel(group.as_ref());
    }

    /// What the scripts of [`crate::Rdd::pipe`] have counted so far, by group and then by name. As with an
    /// accumulator, each partition of a stage counts once.
    pub fn counters(&self) -> BTreeMap<String, BTreeMap<String, i64>> {
        self.driver.counters.totals().unwrap_or_default()
    }

    /// Removes the shuffle files of programs that have shown no sign of life for `older_than`, from this machine's
    /// disk and from `howdah.shuffle.dir`. A running program gives one every minute. What killed executors left on
    /// this machine goes too.
    pub fn sweep(&self, older_than: Duration) -> Result<Swept> {
        let (settings, mut total) = (&self.driver.settings, Swept::default());
        let shared = self.driver.wait(shuffle::shared_store(settings, self.file_systems()))?;
        for store in shared.into_iter().chain([folder::local_store(&settings.local_dir)?]) {
            let swept = self.driver.wait(store.sweep(older_than, SystemTime::now()))?;
            total.programs += swept.applications.len();
            total.files += swept.files;
            total.bytes += swept.bytes;
        }
        for sizes in howdah_protocol::folder::sweep(&settings.local_dir) {
            total.programs += usize::from(!sizes.is_empty());
            total.files += sizes.len() as u64;
            total.bytes += sizes.iter().sum::<u64>();
        }
        Ok(total)
    }

    /// Ends the application now: cancels its jobs, removes its data and writes its report. Later jobs fail.
    ///
    /// Dropping the context and its RDDs does the same. Call this before `std::process::exit`, which drops nothing.
    pub fn stop(&self) -> Result<()> {
        self.driver.stop()
    }

    /// Ends the application as [`Self::stop`] does, for a program that has failed for a reason of its own.
    ///
    /// The report and YARN then show it as failed, with `reason`.
    pub fn stop_as_failed(&self, reason: impl fmt::Display) -> Result<()> {
        self.driver.note_failure(&reason.to_string());
        self.driver.stop()
    }
}

impl Clone for Context {
    fn clone(&self) -> Self {
        Self::of(self.driver.clone())
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        if self.keeps_views {
            let _views = self.driver.views.lock().take();
        }
    }
}

impl fmt::Debug for Context {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Context({})", self.driver.master)
    }
}
