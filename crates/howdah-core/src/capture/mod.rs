//! Closures as they travel, and the handles that they may capture.
//!
//! A closure's bytes cannot be sent in general, since a captured number looks just like a captured reference. So a
//! closure may capture only handles, which name a value and point to nothing. A handle has an odd size and no
//! alignment, so the layout of a closure shows at build time whether it holds anything else, and the driver looks at
//! each handle before the closure is sent.

mod shared;

pub use shared::Shared;

use crate::{Result, classify};
use bytes::Bytes;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

/// A closure or function that executors can run: one that captures nothing but shared values, broadcasts and
/// accumulators.
///
/// Executors make their own copy of the closure, so it must not hold a zero-sized token that stands for a proof,
/// such as of a CPU feature.
#[diagnostic::on_unimplemented(
    message = "this closure captures a value that cannot travel to executors",
    label = "captures a value",
    note = "write `let value = context.share(value)?;` before it, and use `*value` in a `move` closure"
)]
pub trait Func: Copy + Send + Sync + 'static {}

#[diagnostic::do_not_recommend]
impl<F: Copy + Send + Sync + 'static> Func for F {}

/// What a program is told of a closure that holds anything but handles.
pub const CANNOT_TRAVEL: &str = "this closure captures a value that cannot travel to executors, or is a function \
    pointer; write `let value = context.share(value)?;` before it, and use `*value` in a `move` closure";

/// Whether `F` has the layout of some handles.
pub const fn could_travel<F>() -> bool {
    size_of::<F>() == 0 || (align_of::<F>() == 1 && size_of::<F>().is_multiple_of(HANDLE_BYTES))
}

/// What a handle names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// A [`Shared`].
    Shared = 0xa1,
    /// A broadcast.
    Broadcast,
    /// An accumulator.
    Accumulator,
}

const HANDLE_BYTES: usize = 13;

/// Names a value: its kind, the context that it belongs to, and its id there.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Handle {
    kind: u8,
    context: [u8; 4],
    id: [u8; 8],
}

const _: () = assert!(size_of::<Handle>() == HANDLE_BYTES && align_of::<Handle>() == 1);

impl Handle {
    /// The handle of these parts.
    pub fn new(kind: Kind, context: u32, id: u64) -> Self {
        Self { kind: kind as u8, context: context.to_le_bytes(), id: id.to_le_bytes() }
    }

    /// `None` for bytes that only have the size of a handle.
    pub fn kind(self) -> Option<Kind> {
        [Kind::Shared, Kind::Broadcast, Kind::Accumulator].into_iter().find(|kind| *kind as u8 == self.kind)
    }

    /// Its id within its context.
    #[inline]
    pub fn id(self) -> u64 {
        u64::from_le_bytes(self.id)
    }

    /// An error unless the context with this token made it.
    #[inline]
    pub fn check_context(self, token: u32) -> Result<()> {
        if self.context == token.to_le_bytes() {
            return Ok(());
        }
        let what = if self.kind() == Some(Kind::Broadcast) { "a broadcast" } else { "an accumulator" };
        Err(classify::invalid(format_args!(
            "{what} belongs to another Context; make it with the one that runs the job"
        )))
    }
}

/// A closure in a form that serde accepts: its handles, with the value of each that is [`Shared`].
#[derive(Clone, Copy)]
pub struct Closure<F>(pub F);

impl<F: Func> Closure<F> {
    fn handles(&self) -> &[Handle] {
        let count = if could_travel::<F>() { size_of::<F>() / HANDLE_BYTES } else { 0 };
        // SAFETY: a handle is plain bytes with no alignment, and `count` of them fit in `F`. With an alignment of 1,
        // `F` has no padding between its fields.
        unsafe { std::slice::from_raw_parts((&raw const self.0).cast(), count) }
    }

    /// Refuses a closure that holds anything but handles. `check_own` looks at those that belong to a context.
    pub fn check(&self, check_own: impl Fn(Handle) -> Result<()>) -> Result<()> {
        let other = || classify::invalid(CANNOT_TRAVEL);
        could_travel::<F>().then_some(()).ok_or_else(other)?;
        self.handles().iter().try_for_each(|handle| match handle.kind() {
            Some(Kind::Shared) => shared::encoded(*handle).map(drop).ok_or_else(other),
            Some(_) => check_own(*handle),
            None => Err(other()),
        })
    }
}

impl<F: Func> Serialize for Closure<F> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.handles().iter().map(|handle| (handle, shared::encoded(*handle))))
    }
}

impl<'de, F: Func> Deserialize<'de> for Closure<F> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let captured = Vec::<(Handle, Option<Bytes>)>::deserialize(deserializer)?;
        if !could_travel::<F>() || captured.len() * HANDLE_BYTES != size_of::<F>() {
            return Err(de::Error::custom("a closure has the wrong number of handles"));
        }
        let arrived = |(handle, encoded): (Handle, Option<Bytes>)| {
            encoded.into_iter().for_each(|encoded| shared::keep(handle, encoded));
            handle
        };
        let handles = Vec::from_iter(captured.into_iter().map(arrived));
        // SAFETY: these are the bytes of an `F` that this program made, which is `Copy` and, as `check` saw in the
        // driver, holds only handles. They mean the same in every process.
        Ok(Self(unsafe { handles.as_ptr().cast::<F>().read_unaligned() }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::encoding::{from_bytes, to_bytes};

    fn sent<F: Func>(closure: F) -> Result<F> {
        Closure(closure).check(|handle| handle.check_context(1))?;
        Ok(from_bytes::<Closure<F>>(&to_bytes(&Closure(closure))?)?.0)
    }

    #[test]
    fn a_closure_comes_back_with_its_handles_in_their_places() {
        let (low, high) = (Shared::new(&3u8).unwrap(), Shared::new(&"nine".to_owned()).unwrap());
        assert_eq!(sent(move || (*low, high.len())).unwrap()(), (3, 4));
        assert_eq!(sent(|| 7).unwrap()(), 7);
    }

    #[test]
    fn anything_but_a_handle_is_refused() {
        let (number, lookalike, foreign) = (1u64, [Kind::Shared as u8; 13], Handle::new(Kind::Broadcast, 2, 0));
        assert!(sent(move || number).is_err() && sent(move || lookalike).is_err());
        assert!(sent(move || foreign).is_err_and(|error| error.to_string().contains("another Context")));
        assert!(!could_travel::<&Handle>() && !could_travel::<fn()>() && !could_travel::<Option<Handle>>());
    }
}
