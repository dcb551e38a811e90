//! The bridge between async IO and the threads that run closures and actions.

use std::pin::pin;
use std::sync::{Arc, LazyLock};
use std::task::{Context, Poll, Wake, Waker};
use std::thread::{self, Thread};
use tokio::runtime::{Builder, Handle, Runtime};

/// Closures get the stack that they would have on the main thread.
pub const STACK_BYTES: usize = 8 << 20;

/// The runtime of all of Howdah's IO in this process.
///
/// It is never dropped, so a context may be dropped anywhere, inside the program's own runtime too.
pub fn runtime() -> &'static Handle {
    static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
        let mut builder = Builder::new_multi_thread();
        builder.enable_all().thread_name("howdah").thread_stack_size(STACK_BYTES);
        builder.build().expect("the system starts threads")
    });
    RUNTIME.handle()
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
