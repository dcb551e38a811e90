//! Gets code from the driver to executors that run the same binary.
//!
//! Every type that is ever packed into a [`Parcel`] lists itself in a link section at compile time. The wire
//! carries a key into that list and the value's serialized fields, never an address.

use crate::{Result, classify, encoding};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use std::any::{Any, TypeId};
use std::collections::HashMap;
use std::sync::LazyLock;

/// A type that another process receives as the trait object `I`.
///
/// Its fields travel without names, so one whose type the program chooses needs [`encoding::of_program`].
pub trait Packable<I: ?Sized>: Serialize + DeserializeOwned + 'static {
    /// Erases the type.
    fn erase(self) -> Box<I>;
}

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
        let entry = ENTRIES.get(&self.key).ok_or_else(|| classify::invalid(unknown))?;
        let mistyped = |_| classify::invalid("an operator or partitioner was given records of another type");
        (entry.unpack)(&self.fields)?.downcast::<Box<I>>().map(|value| *value).map_err(mistyped)
    }
}

struct Entry {
    type_id: TypeId,
    unpack: fn(&[u8]) -> Result<Box<dyn Any>>,
}

type Describe = fn() -> Entry;

fn describe<I: ?Sized + 'static, P: Packable<I>>() -> Entry {
    Entry {
        type_id: TypeId::of::<(P, Box<I>)>(),
        unpack: |fields| Ok(Box::new(encoding::from_plain_bytes::<P>(fields)?.erase())),
    }
}

/// Rust has no generic statics, so each instance of this function adds its pointer to the section by assembly.
#[inline(never)]
fn enlist<I: ?Sized + 'static, P: Packable<I>>() -> u64 {
    // SAFETY: the directives emit one pointer of data into another section, and no instruction.
    unsafe {
        std::arch::asm!(
            ".pushsection howdah_types,\"awR\",%progbits",
            ".balign 8",
            ".8byte {describe}",
            ".popsection",
            describe = sym describe::<I, P>,
            options(nomem, nostack, preserves_flags),
        );
    }
    crate::hash::stable_hash(&describe::<I, P>().type_id)
}

/// Gives the linker a section to name even in a program that packs nothing.
#[used]
#[unsafe(link_section = "howdah_types")]
static mut PLACEHOLDER: Option<Describe> = None;

static ENTRIES: LazyLock<HashMap<u64, Entry>> = LazyLock::new(|| {
    unsafe extern "C" {
        static __start_howdah_types: [usize; 0];
        static __stop_howdah_types: [usize; 0];
    }
    let start = (&raw const __start_howdah_types).addr();
    let count = ((&raw const __stop_howdah_types).expose_provenance() - start) / size_of::<Describe>();
    // SAFETY: the linker puts the two symbols around the section, which holds only pointers from `enlist` and
    // the placeholder, and which nothing writes once the program is loaded.
    let listed =
        unsafe { std::slice::from_raw_parts(std::ptr::with_exposed_provenance::<Option<Describe>>(start), count) };
    let mut entries = HashMap::new();
    for entry in listed.iter().flatten().map(|describe| describe()) {
        let type_id = entry.type_id;
        let twin = entries.insert(crate::hash::stable_hash(&type_id), entry);
        assert!(twin.is_none_or(|twin| twin.type_id == type_id), "two operator types share a 64-bit key");
    }
    entries
});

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
    fn a_wrong_key_type_or_value_is_an_error() {
        let parcel = pack(3, |a, b| a + b);
        assert!(Parcel { key: 1, ..parcel.clone() }.unpack::<Arithmetic>().is_err());
        assert!(parcel.unpack::<dyn Fn()>().is_err());
        assert!(Parcel { fields: bytes::Bytes::new(), ..parcel }.unpack::<Arithmetic>().is_err());
    }
}
