//! Actions as futures.

use crate::driver::CALLER;
use crate::{Data, Error, Rdd, Result};
use howdah_core::blocking::runtime;
use std::pin::Pin;
use std::task::{self, Poll};
use tokio::task::JoinHandle;
use tokio_util::sync::{CancellationToken, DropGuard};

/// An action that is already running. Await it on any async runtime; dropping it cancels its jobs.
#[derive(Debug)]
#[must_use = "dropping an action cancels it"]
pub struct Action<R> {
    running: JoinHandle<Result<R>>,
    _cancel: DropGuard,
}

impl<R> Future for Action<R> {
    type Output = Result<R>;

    fn poll(mut self: Pin<&mut Self>, context: &mut task::Context<'_>) -> Poll<Result<R>> {
        Pin::new(&mut self.running).poll(context).map(|ended| ended.map_err(Error::new)?)
    }
}

impl<T: Data> Rdd<T> {
    /// Starts `action` on a thread of its own, and returns it as a future. The closure runs in the driver, so it may
    /// capture.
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
        let running = runtime().spawn_blocking(move || {
            let _listening = Listening(CALLER.replace(cancel));
            action(&rdd)
        });
        Action { running, _cancel }
    }
}

/// Gives a pooled thread its earlier token back.
struct Listening(CancellationToken);

impl Drop for Listening {
    fn drop(&mut self) {
        CALLER.set(self.0.clone());
    }
}
