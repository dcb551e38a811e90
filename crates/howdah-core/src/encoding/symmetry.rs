//! Finds the values that would not come back from an encoding without field names.
//!
//! Serde's `skip_serializing_if`, `skip_serializing`, `skip_deserializing` and skipped variants make a type write
//! other fields than it reads. Without names, the reader would then take one field for another. Serde announces only
//! the first of them, so each struct and variant is also tried on the first value in which it is met.

use super::compact::{Reader, Writer};
use crate::hash::{folded_multiply, stable_hash};
use serde::de::DeserializeOwned;
use serde::ser::{self, Serialize};
use std::fmt::Error as Doubt;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// The name of a newtype whose content encodes itself as bytes, which a walk would have it do once more.
pub const OPAQUE: &str = "howdah::Opaque";
const SLOTS: usize = 4096;
/// A shape that finds no slot is tried on every value, which is only slower.
const MOST_PROBES: usize = 16;

/// The shapes that have come back, as an open-addressed set. Zero is an empty slot.
static PROVEN: [AtomicU64; SLOTS] = [const { AtomicU64::new(0) }; SLOTS];

/// Whether `value` comes back from `compact`, which is its encoding without names.
#[inline]
pub(super) fn comes_back<T: Serialize + DeserializeOwned>(value: &T, compact: &[u8]) -> bool {
    value.serialize(Shapes::AreProven).is_ok() || prove(value, compact)
}

#[cold]
fn prove<T: Serialize + DeserializeOwned>(value: &T, compact: &[u8]) -> bool {
    let mut again = Vec::new();
    let mut is_encoded_again = || {
        let mut reader = Reader(compact);
        let decoded = T::deserialize(&mut reader);
        reader.0.is_empty() && decoded.is_ok_and(|decoded| decoded.serialize(&mut Writer(&mut again)).is_ok())
    };
    value.serialize(Shapes::SkipNothing).is_ok()
        && is_encoded_again()
        && census(&again) == census(compact)
        && value.serialize(Shapes::Record).is_ok()
}

/// How often each byte occurs. Unlike the bytes themselves, it does not depend on the order of a `HashMap`.
fn census(bytes: &[u8]) -> [usize; 256] {
    let mut counts = [0; 256];
    bytes.iter().for_each(|byte| counts[usize::from(*byte)] += 1);
    counts
}

/// A walk over the structs and variants of a value. For a type that has none, it compiles to nothing.
#[derive(Clone, Copy)]
pub(super) enum Shapes {
    AreProven,
    SkipNothing,
    Record,
}

type Outcome<T = ()> = Result<T, Doubt>;

impl Shapes {
    #[inline]
    fn meet(self, name: &str, variant: u32, fields: usize) -> Outcome<Self> {
        let shape = folded_multiply(stable_hash(name), stable_hash(&(variant, fields))) | 1;
        let mut slots = (0..MOST_PROBES).map(|probe| &PROVEN[((shape >> 32) as usize + probe) % SLOTS]);
        match self {
            Self::AreProven if !slots.any(|slot| slot.load(Relaxed) == shape) => return Err(Doubt),
            Self::Record => {
                slots.any(|slot| {
                    slot.load(Relaxed) == shape || slot.compare_exchange(0, shape, Relaxed, Relaxed).is_ok()
                });
            }
            _ => {}
        }
        Ok(self)
    }
}

macro_rules! leaves {
    ($($method:ident($($value:ty)?);)*) => {$(
        #[inline]
        fn $method(self $(, _: $value)?) -> Outcome {
            Ok(())
        }
    )*};
}

impl ser::Serializer for Shapes {
    type Ok = ();
    type Error = Doubt;
    type SerializeSeq = Self;
    type SerializeTuple = Self;
    type SerializeTupleStruct = Self;
    type SerializeTupleVariant = Self;
    type SerializeMap = Self;
    type SerializeStruct = Self;
    type SerializeStructVariant = Self;

    leaves! {
        serialize_bool(bool); serialize_char(char); serialize_f32(f32); serialize_f64(f64);
        serialize_i8(i8); serialize_i16(i16); serialize_i32(i32); serialize_i64(i64); serialize_i128(i128);
        serialize_u8(u8); serialize_u16(u16); serialize_u32(u32); serialize_u64(u64); serialize_u128(u128);
        serialize_str(&str); serialize_bytes(&[u8]); serialize_none(); serialize_unit(); serialize_unit_struct(&str);
    }

    #[inline]
    fn collect_str<T: std::fmt::Display + ?Sized>(self, _: &T) -> Outcome {
        Ok(())
    }

    #[inline]
    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Outcome {
        value.serialize(self)
    }

    #[inline]
    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, name: &str, value: &T) -> Outcome {
        if name == OPAQUE { Ok(()) } else { value.serialize(self) }
    }

    #[inline]
    fn serialize_seq(self, _: Option<usize>) -> Outcome<Self> {
        Ok(self)
    }

    #[inline]
    fn serialize_map(self, _: Option<usize>) -> Outcome<Self> {
        Ok(self)
    }

    #[inline]
    fn serialize_tuple(self, _: usize) -> Outcome<Self> {
        Ok(self)
    }

    #[inline]
    fn serialize_struct(self, name: &str, fields: usize) -> Outcome<Self> {
        self.meet(name, u32::MAX, fields)
    }

    #[inline]
    fn serialize_tuple_struct(self, name: &str, fields: usize) -> Outcome<Self> {
        self.meet(name, u32::MAX, fields)
    }

    #[inline]
    fn serialize_unit_variant(self, name: &str, index: u32, _: &str) -> Outcome {
        self.meet(name, index, 0).map(drop)
    }

    #[inline]
    fn serialize_newtype_variant<T: Serialize + ?Sized>(self, name: &str, index: u32, _: &str, value: &T) -> Outcome {
        value.serialize(self.meet(name, index, 1)?)
    }

    #[inline]
    fn serialize_tuple_variant(self, name: &str, index: u32, _: &str, fields: usize) -> Outcome<Self> {
        self.meet(name, index, fields)
    }

    #[inline]
    fn serialize_struct_variant(self, name: &str, index: u32, _: &str, fields: usize) -> Outcome<Self> {
        self.meet(name, index, fields)
    }

    fn is_human_readable(&self) -> bool {
        false
    }
}

macro_rules! parts {
    ($($compound:ident { $($method:ident($($name:ty)?)),* } $($skip:ident)?;)*) => {$(
        impl ser::$compound for Shapes {
            type Ok = ();
            type Error = Doubt;

            $(#[inline]
            fn $method<T: Serialize + ?Sized>(&mut self, $(_: $name,)? value: &T) -> Outcome {
                value.serialize(*self)
            })*

            $(#[inline]
            fn $skip(&mut self, _: &'static str) -> Outcome {
                Err(Doubt)
            })?

            #[inline]
            fn end(self) -> Outcome {
                Ok(())
            }
        }
    )*};
}

parts! {
    SerializeSeq { serialize_element() };
    SerializeMap { serialize_key(), serialize_value() };
    SerializeTuple { serialize_element() };
    SerializeTupleStruct { serialize_field() };
    SerializeTupleVariant { serialize_field() };
    SerializeStruct { serialize_field(&'static str) } skip_field;
    SerializeStructVariant { serialize_field(&'static str) } skip_field;
}
