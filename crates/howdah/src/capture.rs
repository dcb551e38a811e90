//! What closures may capture, and how they fail.

use crate::{Context, Data, Error, Func, Result, Shared};
use howdah_core::capture::{CANNOT_TRAVEL, Closure, Kind, could_travel};
use howdah_core::records;

/// Fails the build if `F` holds anything but handles.
pub(crate) struct Travels<F>(std::marker::PhantomData<F>);

impl<F> Travels<F> {
    pub(crate) const CHECKED: () = assert!(could_travel::<F>(), "{}", CANNOT_TRAVEL);
}

impl Context {
    /// Makes `value` something that closures can capture. Encoded, it may take up to 4 MiB.
    ///
    /// It travels with each stage that uses it, and stays in memory until the program ends. So
    /// [broadcast](Self::broadcast) a large value, or one that a long loop makes anew in each round.
    ///
    /// ```
    /// let context = howdah::Context::local(2);
    /// let shortest = context.share(4)?;
    /// let words = context.parallelize(["elephant", "ox"].map(String::from), 2);
    /// assert_eq!(words.filter(move |word| word.len() >= *shortest).collect()?, ["elephant"]);
    /// # Ok::<(), howdah::Error>(())
    /// ```
    pub fn share<T: Data>(&self, value: T) -> Result<Shared<T>> {
        Shared::new(&value)
    }

    /// Refuses a closure that this context's tasks could not run.
    pub(crate) fn check_captures(&self, closure: &Closure<impl Func>) -> Result<()> {
        closure.check(|handle| {
            handle.check_context(self.driver.token)?;
            if handle.kind() == Some(Kind::Broadcast) {
                crate::driver::broadcasts::find(handle).map(drop)
            } else {
                Ok(())
            }
        })
    }
}

/// Lets the closure of any operator use `?`. An error fails the task, which is tried again as after a panic.
///
/// ```
/// let numbers = howdah::Context::local(2).parallelize(["1", "x"].map(String::from), 2);
/// let large = numbers.filter(|text| howdah::attempt(|| Ok(text.parse::<u64>()? > 9)));
/// assert!(large.count().unwrap_err().to_string().contains("invalid digit"));
/// ```
///
/// # Panics
///
/// On an error outside an operator's closure, or on a thread that the closure has started.
#[inline]
pub fn attempt<T>(work: impl FnOnce() -> Result<T, Box<dyn std::error::Error>>) -> T {
    work().unwrap_or_else(|error| records::raise(error.downcast().map_or_else(Error::new, |ours| *ours)))
}

/// Runs the driver's share of an action, which calls the program's closures too.
pub(crate) fn in_driver<T>(origin: crate::driver::Origin, work: impl FnOnce() -> T) -> Result<T> {
    records::catch(|| Ok(work())).map_err(|(error, _)| howdah_core::classify::within(origin, error))
}
