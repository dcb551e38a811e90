//! Estimates the heap memory behind a record by walking it with serde, since records implement nothing of ours.

use serde::ser::{self, Serialize};

/// What an allocator adds to an allocation, on average.
const ALLOCATION_OVERHEAD: usize = 16;
/// The tag of an enum or an option, with its padding.
const TAG_BYTES: usize = 8;
/// A map has room for several entries as soon as it has one.
const LEAST_MAP_BYTES: usize = 128;
/// The size of a `serde_json::Value`, which serde shows only as the number or text that it holds.
const DYNAMIC_VALUE_BYTES: usize = 32;
/// The name of a newtype whose elements may be such values.
pub(crate) const DYNAMIC: &str = "howdah::SelfDescribing";

/// Whether `S` only measures, so that a value should show it what it holds rather than what it encodes to.
pub(crate) fn is_meter<S>() -> bool {
    typeid::of::<S>() == typeid::of::<&mut Meter>()
}

/// The bytes that `value` owns beyond its own size.
#[inline]
pub fn heap_size<T: Serialize>(value: &T) -> usize {
    let mut meter = Meter::default();
    if std::mem::needs_drop::<T>() {
        // A value that cannot be serialized is reported when it is encoded.
        let _ = value.serialize(&mut meter);
    }
    // What does not fit in the value itself is behind a `Box` or an `Arc`, which serde does not show.
    meter.heap + meter.inline.saturating_sub(size_of::<T>())
}

#[derive(Default)]
struct Meter {
    heap: usize,
    /// The size of the value being walked. It is added up, since serde shows an element only through a reference.
    inline: usize,
    least_element: usize,
}

type Outcome<T = ()> = Result<T, std::fmt::Error>;

impl Meter {
    #[inline]
    fn holds(&mut self, bytes: usize) -> &mut Self {
        self.inline += bytes;
        self
    }

    #[inline]
    fn allocation(&mut self, bytes: usize) -> Outcome {
        self.holds(size_of::<Vec<u8>>()).heap += bytes + ALLOCATION_OVERHEAD;
        Ok(())
    }

    /// A collection holds its elements inline, and has spare capacity.
    #[inline]
    fn element<T: Serialize + ?Sized>(&mut self, value: &T) -> Outcome {
        let outer = std::mem::take(&mut self.inline);
        value.serialize(&mut *self)?;
        self.heap += std::mem::replace(&mut self.inline, outer).max(self.least_element) * 3 / 2;
        Ok(())
    }
}

macro_rules! inline_values {
    ($($method:ident($value:ty);)*) => {$(
        #[inline]
        fn $method(self, _: $value) -> Outcome {
            self.holds(size_of::<$value>());
            Ok(())
        }
    )*};
}

macro_rules! inline_compounds {
    ($($method:ident($($argument:ty),*) + $tag:expr;)*) => {$(
        #[inline]
        fn $method(self, $(_: $argument),*) -> Outcome<Self> {
            Ok(self.holds($tag))
        }
    )*};
}

impl ser::Serializer for &mut Meter {
    type Ok = ();
    type Error = std::fmt::Error;
    type SerializeSeq = Self;
    type SerializeTuple = Self;
    type SerializeTupleStruct = Self;
    type SerializeTupleVariant = Self;
    type SerializeMap = Self;
    type SerializeStruct = Self;
    type SerializeStructVariant = Self;

    inline_values! {
        serialize_bool(bool); serialize_char(char); serialize_f32(f32); serialize_f64(f64);
        serialize_i8(i8); serialize_i16(i16); serialize_i32(i32); serialize_i64(i64); serialize_i128(i128);
        serialize_u8(u8); serialize_u16(u16); serialize_u32(u32); serialize_u64(u64); serialize_u128(u128);
    }

    inline_compounds! {
        serialize_tuple(usize) + 0;
        serialize_tuple_struct(&'static str, usize) + 0;
        serialize_struct(&'static str, usize) + 0;
        serialize_tuple_variant(&'static str, u32, &'static str, usize) + TAG_BYTES;
        serialize_struct_variant(&'static str, u32, &'static str, usize) + TAG_BYTES;
    }

    fn serialize_unit(self) -> Outcome {
        Ok(())
    }

    fn serialize_unit_struct(self, _: &str) -> Outcome {
        Ok(())
    }

    fn serialize_none(self) -> Outcome {
        self.serialize_some(&())
    }

    fn serialize_unit_variant(self, _: &str, _: u32, _: &str) -> Outcome {
        self.serialize_some(&())
    }

    #[inline]
    fn serialize_str(self, text: &str) -> Outcome {
        self.allocation(text.len())
    }

    #[inline]
    fn serialize_bytes(self, bytes: &[u8]) -> Outcome {
        self.allocation(bytes.len())
    }

    #[inline]
    fn serialize_seq(self, _: Option<usize>) -> Outcome<Self> {
        self.allocation(0).map(|()| self)
    }

    fn serialize_map(self, length: Option<usize>) -> Outcome<Self> {
        self.heap += if length == Some(0) { 0 } else { LEAST_MAP_BYTES };
        self.serialize_seq(length)
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Outcome {
        value.serialize(self.holds(TAG_BYTES))
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, name: &str, value: &T) -> Outcome {
        let outer = self.least_element;
        self.least_element = if name == DYNAMIC { DYNAMIC_VALUE_BYTES } else { outer };
        value.serialize(&mut *self)?;
        self.least_element = outer;
        Ok(())
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(self, _: &str, _: u32, _: &str, value: &T) -> Outcome {
        self.serialize_some(value)
    }

    fn is_human_readable(&self) -> bool {
        false
    }
}

macro_rules! parts {
    ($($compound:ident { $($method:ident($($name:ty)?) => $measure:path),* })*) => {$(
        impl ser::$compound for &mut Meter {
            type Ok = ();
            type Error = std::fmt::Error;

            $(#[inline]
            fn $method<T: Serialize + ?Sized>(&mut self, $(_: $name,)? value: &T) -> Outcome {
                $measure(self, value)
            })*

            #[inline]
            fn end(self) -> Outcome {
                Ok(())
            }
        }
    )*};
}

#[inline]
fn field<T: Serialize + ?Sized>(meter: &mut Meter, value: &T) -> Outcome {
    value.serialize(meter)
}

parts! {
    SerializeSeq { serialize_element() => Meter::element }
    SerializeMap { serialize_key() => Meter::element, serialize_value() => Meter::element }
    SerializeTuple { serialize_element() => field }
    SerializeTupleStruct { serialize_field() => field }
    SerializeTupleVariant { serialize_field() => field }
    SerializeStruct { serialize_field(&'static str) => field }
    SerializeStructVariant { serialize_field(&'static str) => field }
}

/// Bounds the heap size of a table whose values change in place, without walking it after every change.
#[derive(Default)]
pub(crate) struct Growth {
    measured: usize,
    added: usize,
}

impl Growth {
    /// Notes a value that was put into the table or merged into one there.
    #[inline]
    pub(crate) fn add<T: Serialize>(&mut self, value: &T) {
        self.added += 2 * size_of::<T>().max(4) + heap_size(value);
    }

    /// The bound. Walks the table with `measure` only once the additions amount to half of it, so the walks
    /// cost a constant per addition.
    #[inline]
    pub(crate) fn bound(&mut self, entries: usize, measure: impl FnOnce() -> usize) -> usize {
        if self.added > self.measured / 2 + 8 * entries {
            *self = Self { measured: measure(), added: 0 };
        }
        self.measured + self.added
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_counts_what_is_held_rather_than_what_is_encoded() {
        assert_eq!(heap_size(&(1u64, 2.0)), 0);
        assert_eq!(heap_size(&(7u8, "x".repeat(100))), 116);
        assert!(heap_size(&vec![0u64; 1000]) >= 8000);
        assert!(heap_size(&crate::encoding::SelfDescribing(vec![0u64; 1000])) >= 32_000);
        assert!(heap_size(&vec![String::from("a"); 1000]) >= 40_000);
    }

    #[test]
    fn elements_count_by_their_own_size() {
        let within =
            |estimate: usize, real: usize| assert!((real..2 * real).contains(&estimate), "{estimate} for {real}");
        within(heap_size(&vec![0u8; 1000]), 1000);
        within(heap_size(&vec![[0f64; 10]; 1000]), 80_000);
        within(heap_size(&vec![vec![Some(1u64); 10]; 100]), 100 * (24 + 160));
        within(
            heap_size(&std::collections::HashMap::<u64, [u64; 7]>::from_iter((0..100).map(|key| (key, [0; 7])))),
            6400,
        );
        within(heap_size(&Box::new([[0u64; 32]; 32])) + size_of::<usize>(), 8192);
    }
}
