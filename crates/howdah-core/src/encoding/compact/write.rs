use super::{Outcome, Unfit};
use serde::ser::{self, Serialize};

/// Appends values to a buffer.
pub(in crate::encoding) struct Writer<'a>(pub(in crate::encoding) &'a mut Vec<u8>);

impl Writer<'_> {
    #[inline]
    fn put(&mut self, bytes: &[u8]) -> Outcome {
        self.0.extend_from_slice(bytes);
        Ok(())
    }

    #[inline]
    fn number(&mut self, value: u64) -> Outcome {
        if value >> 56 != 0 {
            self.0.push(0);
            return self.put(&value.to_le_bytes());
        }
        let further = (value | 1).ilog2() / 7;
        let end = self.0.len() + further as usize + 1;
        self.0.extend_from_slice(&((value << 1 | 1) << further).to_le_bytes());
        self.0.truncate(end);
        Ok(())
    }

    #[inline]
    fn opening(&mut self, number: u64) -> Outcome<&mut Self> {
        self.number(number).map(|()| self)
    }
}

macro_rules! scalars {
    ($($method:ident($value:ident: $type:ty) => $write:ident($written:expr);)*) => {$(
        #[inline]
        fn $method(self, $value: $type) -> Outcome {
            self.$write($written)
        }
    )*};
}

impl ser::Serializer for &mut Writer<'_> {
    type Ok = ();
    type Error = Unfit;
    type SerializeSeq = Self;
    type SerializeTuple = Self;
    type SerializeTupleStruct = Self;
    type SerializeTupleVariant = Self;
    type SerializeMap = Self;
    type SerializeStruct = Self;
    type SerializeStructVariant = Self;

    scalars! {
        serialize_bool(value: bool) => put(&[value.into()]);
        serialize_u8(value: u8) => put(&[value]);
        serialize_i8(value: i8) => put(&[value as u8]);
        serialize_u16(value: u16) => number(value.into());
        serialize_u32(value: u32) => number(value.into());
        serialize_u64(value: u64) => number(value);
        serialize_char(value: char) => number(value.into());
        serialize_i16(value: i16) => serialize_i64(value.into());
        serialize_i32(value: i32) => serialize_i64(value.into());
        serialize_i64(value: i64) => number((value << 1 ^ value >> 63) as u64);
        serialize_i128(value: i128) => serialize_u128((value << 1 ^ value >> 127) as u128);
        serialize_f32(value: f32) => put(&value.to_le_bytes());
        serialize_f64(value: f64) => put(&value.to_le_bytes());
        serialize_str(value: &str) => serialize_bytes(value.as_bytes());
    }

    #[inline]
    fn serialize_u128(self, value: u128) -> Outcome {
        self.opening(value as u64)?.number((value >> 64) as u64)
    }

    #[inline]
    fn serialize_bytes(self, bytes: &[u8]) -> Outcome {
        self.opening(bytes.len() as u64)?.put(bytes)
    }

    #[inline]
    fn serialize_none(self) -> Outcome {
        self.put(&[0])
    }

    #[inline]
    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Outcome {
        self.0.push(1);
        value.serialize(self)
    }

    #[inline]
    fn serialize_unit(self) -> Outcome {
        Ok(())
    }

    #[inline]
    fn serialize_unit_struct(self, _: &str) -> Outcome {
        Ok(())
    }

    #[inline]
    fn serialize_unit_variant(self, _: &str, index: u32, _: &str) -> Outcome {
        self.number(index.into())
    }

    #[inline]
    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, _: &str, value: &T) -> Outcome {
        value.serialize(self)
    }

    #[inline]
    fn serialize_newtype_variant<T: Serialize + ?Sized>(self, _: &str, index: u32, _: &str, value: &T) -> Outcome {
        value.serialize(self.opening(index.into())?)
    }

    #[inline]
    fn serialize_seq(self, length: Option<usize>) -> Outcome<Self> {
        self.opening(length.ok_or(Unfit::UnknownLength)? as u64)
    }

    #[inline]
    fn serialize_map(self, length: Option<usize>) -> Outcome<Self> {
        self.serialize_seq(length)
    }

    #[inline]
    fn serialize_tuple(self, _: usize) -> Outcome<Self> {
        Ok(self)
    }

    #[inline]
    fn serialize_tuple_struct(self, _: &str, _: usize) -> Outcome<Self> {
        Ok(self)
    }

    #[inline]
    fn serialize_struct(self, _: &str, _: usize) -> Outcome<Self> {
        Ok(self)
    }

    #[inline]
    fn serialize_tuple_variant(self, _: &str, index: u32, _: &str, _: usize) -> Outcome<Self> {
        self.opening(index.into())
    }

    #[inline]
    fn serialize_struct_variant(self, _: &str, index: u32, _: &str, _: usize) -> Outcome<Self> {
        self.opening(index.into())
    }

    fn is_human_readable(&self) -> bool {
        false
    }
}

macro_rules! parts {
    ($($compound:ident { $($method:ident($($name:ty)?)),* })*) => {$(
        impl ser::$compound for &mut Writer<'_> {
            type Ok = ();
            type Error = Unfit;

            $(#[inline]
            fn $method<T: Serialize + ?Sized>(&mut self, $(_: $name,)? value: &T) -> Outcome {
                value.serialize(&mut **self)
            })*

            #[inline]
            fn end(self) -> Outcome {
                Ok(())
            }
        }
    )*};
}

parts! {
    SerializeSeq { serialize_element() }
    SerializeMap { serialize_key(), serialize_value() }
    SerializeTuple { serialize_element() }
    SerializeTupleStruct { serialize_field() }
    SerializeTupleVariant { serialize_field() }
    SerializeStruct { serialize_field(&'static str) }
    SerializeStructVariant { serialize_field(&'static str) }
}
