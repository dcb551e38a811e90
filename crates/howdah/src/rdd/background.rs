//! Actions as futures.

use crate::driver::CALLER;
use crate::{Data, Error, Rdd, Result};
use howdah_core::blocking::STACK_BYTES;
use std::pin::Pin;
use std::task::{self, Poll};
use tokio::sync::oneshot;
use tokio_util::sync::{CancellationToken, DropGuard};

/// An action that is already running. Await it on any async runtime; dropping it cancels its jobs.
#[derive(Debug)]
#[must_use = "dropping an action cancels it"]
pub struct Action<R> {
    ended: oneshot::Receiver<Result<R>>,
    /// Why the system gave it no thread.
    unstarted: Option<Error>,
    _cancel: DropGuard,
}

impl<R> Future for Action<R> {
    type Output = Result<R>;

    fn poll(mut self: Pin<&mut Self>, context: &mut task::Context<'_>) -> Poll<Result<R>> {
        let ended = task::ready!(Pin::new(&mut self.ended).poll(context));
        Poll::Ready(
            ended.unwrap_or_else(|_| Err(self.unstarted.take().unwrap_or_else(|| Error::new("the action panicked")))),
        )
    }
}

impl<T: Data> Rdd<T> {
    /// Starts `action` on a thread of its own, and returns it as a future. The closure runs in the driver, so it may
    /// capture. Its jobs take this thread's job group and description.
    ///
    /// A plain action may be called from async code too, but holds up its thread until the job ends.
    ///
    /// ```
    /// # futures::executor::block_on(async {
    /// let numbers = howdah::Context::local(2).range(0..100, 4);
    /// let (count, top) = (numbers.spawn(|rdd| rdd.count()), numbers.spawn(|rdd| rdd.top(1)));
    /// assert_eq!((count.await?, top.await?), (100, vec![99]));
    /// # Ok::<(), howdah::Error>(()) }).unwrap();
    /// ```
    pub fn spawn<R: Send + 'static>(&self, action: impl FnOnce(&Self) -> Result<R> + Send + 'static) -> Action<R> {
        let (rdd, cancel) = (self.clone(), CancellationToken::new());
        let _cancel = cancel.clone().drop_guard();
        let (result, ended) = oneshot::channel();
        // Not a thread of the runtime's pool: actions that filled it would wait for tasks that need it too.
        let thread = std::thread::Builder::new().name("howdah-action".into()).stack_size(STACK_BYTES);
        let caller = CALLER.with_borrow(|caller| caller.with_cancel(cancel));
        let started = thread.spawn(move || {
            CALLER.set(caller);
            let outcome = action(&rdd);
            drop(rdd);
            drop(result.send(outcome));
        });
        Action { ended, unstarted: started.err().map(Error::new), _cancel }
    }
}
