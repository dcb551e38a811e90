//! The bridge between async IO and the threads that run closures and actions.

use std::pin::pin;
use std::sync::{Arc, LazyLock};
use std::task::{Context, Poll, Wake, Waker};
use std::thread::{self, Thread};
use tokio::runtime::{Builder, Handle, Runtime};
use tokio::task::JoinHandle;

/// Closures get the stack that they would have on the main thread.
pub const STACK_BYTES: usize = 8 << 20;
/// In effect no limit. Some work holds a thread while it waits for other work, so a full pool could hang. Slots bound the
/// tasks, and threads start only when needed.
const BLOCKING_THREADS: usize = 1 << 20;

/// The runtime of all of Howdah's IO in this process.
///
/// It is never dropped, so a context may be dropped anywhere, inside the program's own runtime too.
pub fn runtime() -> &'static Handle {
    static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
        raise_open_file_limit();
        let mut builder = Builder::new_multi_thread();
        builder.enable_all().thread_name("howdah").thread_stack_size(STACK_BYTES);
        builder.max_blocking_threads(BLOCKING_THREADS);
        builder.build().expect("the system starts threads")
    });
    RUNTIME.handle()
}

/// Runs a task on a thread that does no IO for others.
///
/// An allocator keeps some memory for each thread, so tasks must not wander over the many threads of the IO pool.
pub(crate) fn spawn_task<T: Send + 'static>(task: impl FnOnce() -> T + Send + 'static) -> JoinHandle<T> {
    static POOL: LazyLock<Runtime> = LazyLock::new(|| {
        let mut builder = Builder::new_current_thread();
        builder.thread_name("howdah-task").thread_stack_size(STACK_BYTES).max_blocking_threads(BLOCKING_THREADS);
        builder.build().expect("a runtime with no driver needs nothing of the system")
    });
    POOL.spawn_blocking(|| {
        let _inside = runtime().enter();
        let outcome = task();
        crate::allocator::after_task();
        outcome
    })
}

/// Takes all that the system allows, as a JVM does. The usual 1,024 is too few for a large cluster or many slots.
fn raise_open_file_limit() {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: both calls take a pointer to one `rlimit`, which outlives them.
    unsafe {
        if libc::getrlimit(libc::RLIMIT_NOFILE, &mut limit) == 0 {
            limit.rlim_cur = limit.rlim_max;
            libc::setrlimit(libc::RLIMIT_NOFILE, &limit);
        }
    }
}

struct Unpark(Thread);

impl Wake for Unpark {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}

/// Waits for `future`. Unlike the `block_on` of tokio or futures, it may be called from within async code.
pub fn block_on<T>(future: impl Future<Output = T>) -> T {
    let _inside = runtime().enter();
    // The caller's own tokio task cannot yield while we block it, so its budget would never be refilled.
    let mut future = pin!(tokio::task::unconstrained(future));
    let waker = Waker::from(Arc::new(Unpark(thread::current())));
    loop {
        match future.as_mut().poll(&mut Context::from_waker(&waker)) {
            Poll::Ready(value) => return value,
            Poll::Pending => thread::park(),
        }
    }
}
