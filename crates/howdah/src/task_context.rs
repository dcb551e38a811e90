use crate::Error;
use howdah_core::task::Task;
use howdah_hadoop::FileSystems;
use howdah_hadoop::input::ReadContext;
use std::fmt;

/// The attempt that a closure is running in.
///
/// ```
/// use howdah::{Context, TaskContext};
/// let places = Context::local(2).range(0..4, 2).map(|_| TaskContext::get().map(|task| task.partition_id()));
/// assert_eq!(places.collect()?, [Some(0), Some(0), Some(1), Some(1)]);
/// # Ok::<(), howdah::Error>(())
/// ```
#[derive(Clone)]
pub struct TaskContext(pub(crate) Task);

/// What an attempt has done so far, in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct TaskMetrics {
    /// Read from files.
    pub input_bytes: u64,
    /// Written to finished output files.
    pub output_bytes: u64,
    /// Fetched from earlier stages.
    pub shuffle_read_bytes: u64,
    /// Stored for later stages.
    pub shuffle_write_bytes: u64,
    /// Moved to disk for want of memory.
    pub spill_bytes: u64,
}

impl TaskContext {
    /// The attempt that this thread runs. It is `None` in the driver, and on threads that a closure starts.
    pub fn get() -> Option<Self> {
        Task::current().map(Self)
    }

    /// The stage's id in the report.
    pub fn stage_id(&self) -> usize {
        self.0.plan().stage
    }

    /// The index of the partition that the task computes.
    pub fn partition_id(&self) -> usize {
        self.0.plan().partition
    }

    /// How many attempts of this partition came before, for whatever reason.
    pub fn attempt_number(&self) -> u32 {
        self.0.plan().attempt
    }

    /// A number that no other attempt of this application has.
    pub fn task_attempt_id(&self) -> u64 {
        self.0.plan().id
    }

    /// The executor's id, as in [`crate::Executor`] and the report.
    pub fn executor_id(&self) -> &str {
        &self.0.executor().id
    }

    /// The executor's host.
    pub fn host(&self) -> &str {
        &self.0.executor().host
    }

    /// Whether the result is no longer wanted. The task ends at its next record; a closure that works long on one
    /// record should look, and return early.
    pub fn is_interrupted(&self) -> bool {
        self.0.is_cancelled()
    }

    /// Calls `listener` when the attempt ends, with its error if it failed or was cancelled.
    ///
    /// Listeners run in reverse order of adding. One that panics fails the attempt, and the others still run.
    pub fn add_task_completion_listener(&self, listener: impl FnOnce(Option<&Error>) + Send + 'static) {
        self.0.listen(Box::new(listener));
    }

    /// What the attempt has done so far.
    pub fn metrics(&self) -> TaskMetrics {
        let metrics = self.0.metrics();
        TaskMetrics {
            input_bytes: metrics.input_bytes,
            output_bytes: metrics.output_bytes,
            shuffle_read_bytes: metrics.shuffle_read_bytes,
            shuffle_write_bytes: metrics.shuffle_write_bytes,
            spill_bytes: metrics.spill_bytes,
        }
    }

    /// Local disk, HDFS and S3, with the driver's settings and this executor's credentials.
    pub fn file_systems(&self) -> &FileSystems {
        self.0.file_systems()
    }

    /// Where the file of this name is, which the driver was given with `--files` or [`crate::Builder::file`].
    /// It must not be written.
    pub fn file(&self, name: &str) -> crate::Result<&std::path::Path> {
        self.0.file(name)
    }

    /// Opens files for reading, and counts their bytes as this attempt's input.
    pub fn input(&self) -> &ReadContext {
        self.0.input()
    }

    /// Waits for async work on Howdah's tokio runtime. It ends early, with an error, if the task is cancelled.
    pub fn block_on<T, E: Into<Error>>(&self, work: impl Future<Output = Result<T, E>>) -> crate::Result<T> {
        self.0.wait(work)?.map_err(Into::into)
    }
}

impl fmt::Debug for TaskContext {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "TaskContext(stage {}, partition {}, attempt {})",
            self.stage_id(),
            self.partition_id(),
            self.attempt_number()
        )
    }
}
