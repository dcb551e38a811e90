//! Hears how the process ends. `main` drops its context before it returns, so only the exit code shows an `Err`.

use super::file::ReportFile;
use super::terminal::say;
use parking_lot::Mutex;
use std::cell::RefCell;
use std::sync::{Arc, LazyLock, Once};
use std::time::{Duration, Instant};
use std::{panic, thread};

/// A program that still runs this long after it dropped its context has gone on to other work.
const GRACE: Duration = Duration::from_secs(5);

/// It is given the exit code, unless the program has gone on.
type Farewell = Box<dyn FnOnce(Option<i32>) + Send>;

/// Those of the contexts that are alive, and of the last one to end.
static REPORTS: Mutex<Vec<Arc<ReportFile>>> = Mutex::new(Vec::new());
/// Held while the farewell runs, so that the process does not exit in the middle of it.
static POSTPONED: Mutex<Option<(Instant, Farewell)>> = Mutex::new(None);
static HEARS_EXIT: LazyLock<bool> = LazyLock::new(listen);

thread_local! {
    static LAST_PANIC: RefCell<String> = const { RefCell::new(String::new()) };
}

/// Has the exit code reach `report`, and no longer those of contexts that have ended.
pub(super) fn watch(report: &Arc<ReportFile>) {
    if *HEARS_EXIT {
        let mut reports = REPORTS.lock();
        reports.retain(|other| !other.is_finished() && !Arc::ptr_eq(other, report));
        reports.push(report.clone());
    }
}

/// Runs `farewell` when the process exits, or when it is clear that the program has gone on.
pub(super) fn postpone(farewell: impl FnOnce(Option<i32>) + Send + 'static) {
    let mut postponed = POSTPONED.lock();
    run(postponed.replace((Instant::now(), Box::new(farewell))), None);
    let give_up = || {
        thread::sleep(GRACE);
        let mut postponed = POSTPONED.lock();
        run(postponed.take_if(|(since, _)| since.elapsed() >= GRACE), None);
    };
    if !*HEARS_EXIT || thread::Builder::new().name("howdah-farewell".into()).spawn(give_up).is_err() {
        run(postponed.take(), None);
    }
}

/// Runs what was postponed, for a program that goes on with a new context. That may need the old one's port.
pub(super) fn go_on() {
    let mut postponed = POSTPONED.lock();
    run(postponed.take(), None);
}

fn run(postponed: Option<(Instant, Farewell)>, code: Option<i32>) {
    if let Some((_, farewell)) = postponed {
        farewell(code);
    }
}

#[cfg(all(target_os = "linux", target_env = "gnu"))]
fn listen() -> bool {
    use std::ffi::{c_int, c_void};

    unsafe extern "C" {
        fn on_exit(function: extern "C" fn(c_int, *mut c_void), argument: *mut c_void) -> c_int;
    }

    extern "C" fn exiting(status: c_int, _: *mut c_void) {
        // The exiting thread has lost its thread-locals, and may not unwind.
        let _ = thread::Builder::new().spawn(move || note_exit(status & 0xff)).map(thread::JoinHandle::join);
    }

    // SAFETY: this is glibc's signature, and `exiting` ignores the pointer.
    unsafe { on_exit(exiting, std::ptr::null_mut()) == 0 }
}

/// Other C libraries do not tell their exit handlers the code.
#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
fn listen() -> bool {
    false
}

#[cfg_attr(not(all(target_os = "linux", target_env = "gnu")), expect(dead_code))]
fn note_exit(code: i32) {
    let reports = std::mem::take(&mut *REPORTS.lock());
    reports
        .iter()
        .filter_map(|report| report.note_exit(code).err())
        .for_each(|error| say(&format!("warning: {error}")));
    let mut postponed = POSTPONED.lock();
    run(postponed.take(), Some(code));
}

/// From now on, [`current_panic`] has each panic's place and message.
pub(super) fn note_panics() {
    static HOOK: Once = Once::new();
    // A thread that is panicking may not change the hook.
    if !thread::panicking() {
        HOOK.call_once(|| {
            let previous = panic::take_hook();
            panic::set_hook(Box::new(move |info| {
                let place = info.location().map(|place| format!(" at {}:{}", place.file(), place.line()));
                let message = info.payload_as_str().map(|message| format!(": {message}"));
                let _ = LAST_PANIC.try_with(|last| last.replace(place.into_iter().chain(message).collect()));
                previous(info);
            }));
        });
    }
}

/// What to say if this thread is unwinding.
pub(super) fn current_panic() -> Option<String> {
    let details = || LAST_PANIC.try_with(|last| last.borrow().clone()).unwrap_or_default();
    thread::panicking().then(|| format!("the driver panicked{}", details()))
}
