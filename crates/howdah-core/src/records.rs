//! The stream of records between two operators, and how a failure leaves it.
//!
//! A failure unwinds, as an exception does in Spark. Were the stream simply to end, a closure that consumes it
//! could take a truncated partition for a whole one, and commit it somewhere.

use crate::{Error, ErrorKind, Result, classify};
use std::cell::{Cell, RefCell};
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Once};

/// The records of one partition, computed as they are asked for.
///
/// If the input fails or the task is cancelled, `next` unwinds. It never ends early.
pub struct Records<T> {
    source: Box<dyn Iterator<Item = T>>,
    origin: Option<(u64, Cancellation)>,
}

impl<T: 'static> Records<T> {
    /// Records from an iterator.
    pub fn new(records: impl IntoIterator<Item = T, IntoIter: 'static>) -> Self {
        Self { source: Box::new(records.into_iter()), origin: None }
    }

    /// Records from an iterator that can fail. The first error fails the task.
    pub fn try_new<E: Into<Error>>(records: impl IntoIterator<Item = Result<T, E>, IntoIter: 'static>) -> Self {
        Self::new(records.into_iter().map(|record| record.or_raise()))
    }
}

impl<T> Iterator for Records<T> {
    type Item = T;

    #[inline]
    fn next(&mut self) -> Option<T> {
        let Some((rdd, cancellation)) = &self.origin else { return self.source.next() };
        cancellation.check();
        blaming(*rdd, || self.source.next())
    }
}

impl<T> std::fmt::Debug for Records<T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Records").finish_non_exhaustive()
    }
}

/// Marks `records` as those of one RDD, which failures will name, and makes them stop on cancellation.
pub(crate) fn attribute<T>(records: Records<T>, rdd: u64, cancellation: Cancellation) -> Records<T> {
    Records { origin: Some((rdd, cancellation)), ..records }
}

/// A flag that is cheap enough to test for every record.
#[derive(Clone, Default)]
pub(crate) struct Cancellation(Arc<AtomicBool>);

impl Cancellation {
    pub(crate) fn set(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    #[inline]
    pub(crate) fn is_set(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }

    #[inline]
    pub(crate) fn check(&self) {
        if self.is_set() {
            raise(cancelled());
        }
    }
}

#[cold]
pub(crate) fn cancelled() -> Error {
    classify::permanent(ErrorKind::Cancelled, "the task was cancelled")
}

/// Ends the task with `error`.
#[cold]
pub fn raise(error: Error) -> ! {
    panic::resume_unwind(Box::new(error))
}

/// Ends the task on an error, where no `Result` can be returned.
pub trait OrRaise<T> {
    /// The value, or [`raise`].
    fn or_raise(self) -> T;
}

impl<T, E: Into<Error>> OrRaise<T> for Result<T, E> {
    #[inline]
    fn or_raise(self) -> T {
        self.unwrap_or_else(|error| raise(error.into()))
    }
}

thread_local! {
    static BLAMED: Cell<Option<u64>> = const { Cell::new(None) };
    /// `Some` while this thread is inside `catch`; then it holds the place of the last panic.
    static PANIC_SITE: RefCell<Option<String>> = const { RefCell::new(None) };
}

struct Blame(u64);

impl Drop for Blame {
    #[cold]
    fn drop(&mut self) {
        BLAMED.set(BLAMED.get().or(Some(self.0)));
    }
}

/// Runs `work`. If it unwinds, the innermost such call gets the blame.
#[inline]
pub(crate) fn blaming<R>(rdd: u64, work: impl FnOnce() -> R) -> R {
    let blame = Blame(rdd);
    let value = work();
    std::mem::forget(blame);
    value
}

/// Runs `work`, and turns a panic or a raised error into an error and the RDD that it came from.
pub(crate) fn catch<R>(work: impl FnOnce() -> Result<R>) -> Result<R, (Error, Option<u64>)> {
    static HOOK: Once = Once::new();
    HOOK.call_once(note_panic_sites);
    BLAMED.set(None);
    PANIC_SITE.set(Some(String::new()));
    let outcome = panic::catch_unwind(AssertUnwindSafe(work));
    let site = PANIC_SITE.take().unwrap_or_default();
    let error = match outcome {
        Ok(Ok(value)) => return Ok(value),
        Ok(Err(error)) => error,
        Err(payload) => payload.downcast::<Error>().map(|error| *error).unwrap_or_else(|payload| {
            let text = payload.downcast_ref::<String>().map(String::as_str);
            let text = text.or(payload.downcast_ref::<&str>().copied()).unwrap_or("no message");
            Error::new(format_args!("panicked{site}: {text}"))
        }),
    };
    Err((error, BLAMED.take()))
}

/// The driver reports a task's panic, so the executor prints it only to show a backtrace.
fn note_panic_sites() {
    let previous = panic::take_hook();
    panic::set_hook(Box::new(move |info| {
        let note = |site: &RefCell<Option<String>>| {
            let place = info.location().map(|place| format!(" at {}:{}", place.file(), place.line()));
            site.borrow_mut().as_mut().map(|site| *site = place.unwrap_or_default())
        };
        let in_task = matches!(PANIC_SITE.try_with(note), Ok(Some(())));
        if !in_task || std::env::var_os("RUST_BACKTRACE").is_some_and(|level| level != "0") {
            previous(info);
        }
    }));
}
