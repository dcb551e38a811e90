//! Gets code from the driver to executors that run the same binary.
//!
//! Every type that is ever packed into a [`Parcel`] is in a list. The wire carries a key into that list and the
//! value's serialized fields, never an address.

mod entry;
#[cfg(target_os = "linux")]
mod linked;
#[cfg(any(test, not(target_os = "linux")))]
mod packed;

use crate::{Result, classify, encoding};
pub use entry::Packable;
#[cfg(target_os = "linux")]
use linked::{enlist, find};
#[cfg(not(target_os = "linux"))]
use packed::{enlist, find};
use serde::{Deserialize, Serialize};

/// A value and the key of its type. Equal parcels hold equal values of one type.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Parcel {
    key: u64,
    fields: bytes::Bytes,
}

impl Parcel {
    /// Serializes `value`.
    pub fn pack<I: ?Sized + 'static, P: Packable<I>>(value: &P) -> Result<Self> {
        Ok(Self { key: enlist::<I, P>(), fields: encoding::to_plain_bytes(value)? })
    }

    /// Rebuilds the value.
    pub fn unpack<I: ?Sized + 'static>(&self) -> Result<Box<I>> {
        let unknown = "this program lacks an operator of the job";
        let entry = find(self.key).ok_or_else(|| classify::invalid(unknown))?;
        let mistyped = |_| classify::invalid("an operator or partitioner was given records of another type");
        (entry.unpack)(&self.fields)?.downcast::<Box<I>>().map(|value| *value).map_err(mistyped)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::capture::{Closure, Func};

    type Arithmetic = dyn Fn(u32) -> u32;

    impl<F: Func + Fn(u32, u32) -> u32> Packable<Arithmetic> for (u32, Closure<F>) {
        fn erase(self) -> Box<Arithmetic> {
            Box::new(move |x| self.1.0(self.0, x))
        }
    }

    fn pack(value: u32, f: impl Func + Fn(u32, u32) -> u32) -> Parcel {
        Parcel::pack::<Arithmetic, _>(&(value, Closure(f))).unwrap()
    }

    #[test]
    fn each_closure_comes_back_with_its_value() {
        assert_eq!(pack(3, |a, b| a + b).unpack::<Arithmetic>().unwrap()(4), 7);
        assert_eq!(pack(3, |a, b| a * b).unpack::<Arithmetic>().unwrap()(4), 12);
    }

    #[test]
    fn without_a_link_section_a_type_is_known_once_it_is_packed() {
        fn enlist_like<P: Packable<Arithmetic>>(_: &P) -> u64 {
            packed::enlist::<Arithmetic, P>()
        }
        let value = (3, Closure(|a: u32, b: u32| a + b));
        let parcel = Parcel::pack::<Arithmetic, _>(&value).unwrap();
        assert!(packed::find(parcel.key).is_none());
        assert_eq!(enlist_like(&value), parcel.key);
        let unpacked = (packed::find(parcel.key).unwrap().unpack)(&parcel.fields).unwrap();
        assert_eq!(unpacked.downcast::<Box<Arithmetic>>().unwrap()(4), 7);
    }

    #[test]
    fn a_wrong_key_type_or_value_is_an_error() {
        let parcel = pack(3, |a, b| a + b);
        assert!(Parcel { key: 1, ..parcel.clone() }.unpack::<Arithmetic>().is_err());
        assert!(parcel.unpack::<dyn Fn()>().is_err());
        assert!(Parcel { fields: bytes::Bytes::new(), ..parcel }.unpack::<Arithmetic>().is_err());
    }
}
