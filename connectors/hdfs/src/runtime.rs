//! The runtime that owns every HDFS connection, and the guard around calls into `hdfs-native`.

use std::panic::AssertUnwindSafe;
use std::sync::LazyLock;
use std::time::Duration;

use futures::FutureExt;
use tokio::runtime::{Builder, Handle, Runtime};
use tokio_util::task::AbortOnDropHandle;

use crate::failure::Failure;

/// `hdfs-native` pools connections for the whole process and panics once their runtime is gone, so
/// this one is never shut down. Being apart also keeps busy callers from starving lease renewal.
pub(crate) fn handle() -> &'static Handle {
    static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
        Builder::new_multi_thread().thread_name("howdah-hdfs").enable_all().build().expect("threads can be started")
    });
    RUNTIME.handle()
}

/// Runs `work` on the HDFS runtime. Dropping the future cancels it.
pub(crate) async fn run<T: Send + 'static>(
    work: impl Future<Output = Result<T, Failure>> + Send + 'static,
) -> Result<T, Failure> {
    AbortOnDropHandle::new(handle().spawn(work)).await.map_err(|error| Failure::Transfer(error.to_string()))?
}

/// Runs `work`, which blocks, on a thread of its own.
pub(crate) async fn run_blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Failure> + Send + 'static,
) -> Result<T, Failure> {
    handle().spawn_blocking(work).await.map_err(|error| Failure::Transfer(error.to_string()))?
}

/// Awaits a call into `hdfs-native`, which can wait for ever and panics on answers it does not expect.
///
/// After a failure, whatever `work` borrowed may be half updated and must not be trusted.
pub(crate) async fn guarded<T>(
    limit: Duration,
    work: impl Future<Output = hdfs_native::Result<T>>,
) -> Result<T, Failure> {
    match tokio::time::timeout(limit, AssertUnwindSafe(work).catch_unwind()).await {
        Ok(Ok(outcome)) => Ok(outcome?),
        Ok(Err(panic)) => {
            let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
            Err(Failure::Transfer(format!("the HDFS client failed: {}", text.unwrap_or("no reason given"))))
        }
        Err(_) => Err(Failure::TimedOut(limit)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_panic_or_a_hang_becomes_an_error_that_may_be_retried() {
        let panicked = guarded::<()>(Duration::MAX, async { panic!("index out of bounds") }).await.unwrap_err();
        let hung = guarded::<()>(Duration::from_millis(1), std::future::pending()).await.unwrap_err();
        assert_eq!(panicked.to_string(), "the HDFS client failed: index out of bounds");
        assert_eq!(hung.to_string(), "no answer in 1ms");
        assert!(panicked.about("read", "f").is_retryable() && hung.about("read", "f").is_retryable());
    }
}
