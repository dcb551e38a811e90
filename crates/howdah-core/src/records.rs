//! The stream of records between two operators, and how a failure leaves it.
//!
//! A failure unwinds, as an exception does in Spark. Were the stream simply to end, a closure that consumes it
//! could take a truncated partition for a whole one, and commit it somewhere. A closure may catch the unwinding, so
//! the failure is also noted on the way, and fails the task whatever the closure goes on to do.

use crate::{Error, ErrorKind, Result, classify};
use std::cell::{Cell, RefCell};
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Once};

/// The records of one partition, computed as they are asked for.
///
/// If the input fails or the task is cancelled, `next` unwinds, and the task fails even if that is caught.
pub struct Records<T> {
    source: Box<dyn Iterator<Item = T>>,
    origin: Option<(u64, Cancellation)>,
    /// Ends the records after a failure, or a loop that catches failures would meet the same one for ever.
    has_unwound: bool,
}

impl<T: 'static> Records<T> {
    /// Records from an iterator.
    pub fn new(records: impl IntoIterator<Item = T, IntoIter: 'static>) -> Self {
        Self { source: Box::new(records.into_iter()), origin: None, has_unwound: false }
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
        if std::mem::replace(&mut self.has_unwound, true) {
            return None;
        }
        cancellation.check();
        let record = blaming(*rdd, || self.source.next());
        self.has_unwound = false;
        record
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

/// Ends the task with `error`. Outside a task it is an ordinary panic.
#[cold]
pub fn raise(error: Error) -> ! {
    assert!(PANIC_SITE.with_borrow(Option::is_some), "{error}");
    RAISED.with_borrow_mut(|first| _ = first.get_or_insert_with(|| error.clone()));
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
    /// The first error that was raised.
    static RAISED: RefCell<Option<Error>> = const { RefCell::new(None) };
    /// Whether anything has unwound through an operator, which may have lost records on the way.
    static BROKEN: Cell<bool> = const { Cell::new(false) };
    static BLAMED: Cell<Option<u64>> = const { Cell::new(None) };
    /// `Some` while this thread is inside `catch`; then it holds the place of the last panic.
    static PANIC_SITE: RefCell<Option<String>> = const { RefCell::new(None) };
}

/// Dropped only by unwinding.
struct Tripwire(Option<u64>);

impl Drop for Tripwire {
    #[cold]
    fn drop(&mut self) {
        BROKEN.set(true);
        BLAMED.set(BLAMED.get().or(self.0));
    }
}

#[inline]
fn watching<R>(tripwire: Tripwire, work: impl FnOnce() -> R) -> R {
    let value = work();
    std::mem::forget(tripwire);
    value
}

/// Runs `work`. If it unwinds, the task fails, and the innermost such call gets the blame.
#[inline]
pub(crate) fn blaming<R>(rdd: u64, work: impl FnOnce() -> R) -> R {
    watching(Tripwire(Some(rdd)), work)
}

/// Runs `work`. If it unwinds, the task fails.
#[inline]
pub(crate) fn unbroken<R>(work: impl FnOnce() -> R) -> R {
    watching(Tripwire(None), work)
}

/// The failure that a closure has caught, if there is one. Whatever was computed since then is incomplete.
pub(crate) fn check_unbroken() -> Result<()> {
    if let Some(raised) = RAISED.with_borrow(Clone::clone) {
        return Err(raised);
    }
    if !BROKEN.get() {
        return Ok(());
    }
    Err(Error::new(format_args!(
        "a later closure caught its panic{}, after which records would be missing; catch a panic inside the closure \
         that makes it",
        PANIC_SITE.with_borrow(Clone::clone).unwrap_or_default()
    )))
}

/// Runs `work`, and turns a panic or a raised error into an error and the RDD that it came from.
pub fn catch<R>(work: impl FnOnce() -> Result<R>) -> Result<R, (Error, Option<u64>)> {
    static HOOK: Once = Once::new();
    HOOK.call_once(note_panic_sites);
    let outer = (RAISED.take(), BROKEN.take(), BLAMED.take(), PANIC_SITE.replace(Some(String::new())));
    let outcome = panic::catch_unwind(AssertUnwindSafe(|| work().and_then(|value| check_unbroken().map(|()| value))));
    BROKEN.set(outer.1);
    let (raised, blamed, site) = (RAISED.replace(outer.0), BLAMED.replace(outer.2), PANIC_SITE.replace(outer.3));
    let error = match (outcome, raised) {
        (Ok(Ok(value)), _) => return Ok(value),
        (_, Some(error)) | (Ok(Err(error)), _) => error,
        (Err(payload), None) => payload.downcast::<Error>().map(|error| *error).unwrap_or_else(|payload| {
            let text = payload.downcast_ref::<String>().map(String::as_str);
            let text = text.or(payload.downcast_ref::<&str>().copied()).unwrap_or("no message");
            Error::new(format_args!("panicked{}: {text}", site.unwrap_or_default()))
        }),
    };
    Err((error, blamed))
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
