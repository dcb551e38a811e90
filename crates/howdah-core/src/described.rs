//! A self-describing encoding for serde types, used in checkpoints. The format is fixed for good.
//!
//! CBOR, MessagePack and JSON all write `Some(None)` and `None` alike, which would change the records of an outer
//! join. This is their data model with one more tag, for `Some`.
//!
//! A value is a tag byte and what the tag calls for. Numbers and lengths are LEB128 varints, and floats are
//! little-endian. A struct is a map by field name. A unit variant is its name, and any other variant is a map from
//! its name to its contents.

use serde::de::value::{BorrowedStrDeserializer, Error, MapAccessDeserializer};
use serde::de::{self, DeserializeSeed, Error as _, Visitor};
use serde::{Deserialize, Serialize, ser};

const UNIT: u8 = 0;
const NONE: u8 = 1;
/// Followed by the value.
const SOME: u8 = 2;
const FALSE: u8 = 3;
const TRUE: u8 = 4;
/// Followed by the number.
const NATURAL: u8 = 5;
/// Followed by the number's complement, -1 - n.
const NEGATIVE: u8 = 6;
const F32: u8 = 7;
const F64: u8 = 8;
/// Followed by a length and UTF-8.
const TEXT: u8 = 9;
/// Followed by a length and the bytes.
const BYTES: u8 = 10;
/// Followed by values and `END`.
const LIST: u8 = 11;
/// Followed by keys and values in turn, and `END`.
const MAP: u8 = 12;
const END: u8 = 13;

/// Keeps damaged input from overflowing the stack.
const MAX_DEPTH: usize = 512;

type Result<T = (), E = Error> = std::result::Result<T, E>;

/// Appends the encoding of `value` to `out`.
pub fn append<T: Serialize>(value: &T, out: &mut Vec<u8>) -> Result {
    value.serialize(Writer { out, depth: 0, ends: 0 })
}

/// Decodes one value that fills `bytes`.
pub fn from_bytes<'de, T: Deserialize<'de>>(bytes: &'de [u8]) -> Result<T> {
    let (value, rest) = take_from_bytes(bytes)?;
    if rest.is_empty() { Ok(value) } else { Err(Error::custom("bytes follow the value")) }
}

/// Decodes the first value of `bytes`, and returns what follows it too.
pub(crate) fn take_from_bytes<'de, T: Deserialize<'de>>(bytes: &'de [u8]) -> Result<(T, &'de [u8])> {
    let mut reader = Reader { rest: bytes, depth: 0 };
    Ok((T::deserialize(&mut reader)?, reader.rest))
}

fn deeper(depth: usize) -> Result<usize> {
    if depth < MAX_DEPTH { Ok(depth + 1) } else { Err(Error::custom("values are nested over 512 deep")) }
}

struct Writer<'a> {
    out: &'a mut Vec<u8>,
    depth: usize,
    /// How many lists and maps this writer has opened.
    ends: usize,
}

impl Writer<'_> {
    fn number(&mut self, tag: u8, mut number: u128) {
        self.out.push(tag);
        while number >= 0x80 {
            self.out.push(number as u8 | 0x80);
            number >>= 7;
        }
        self.out.push(number as u8);
    }

    fn tagged(self, tag: u8, bytes: &[u8]) -> Result {
        self.out.push(tag);
        self.out.extend_from_slice(bytes);
        Ok(())
    }

    fn counted(&mut self, tag: u8, bytes: &[u8]) {
        self.number(tag, bytes.len() as u128);
        self.out.extend_from_slice(bytes);
    }

    fn open(self, tag: u8) -> Result<Self> {
        self.out.push(tag);
        Ok(Self { depth: deeper(self.depth)?, ends: self.ends + 1, ..self })
    }

    fn open_variant(self, name: &str) -> Result<Self> {
        let mut map = self.open(MAP)?;
        map.counted(TEXT, name.as_bytes());
        Ok(map)
    }

    fn value<T: Serialize + ?Sized>(&mut self, value: &T) -> Result {
        value.serialize(Writer { out: self.out, depth: self.depth, ends: 0 })
    }

    fn close(self) -> Result {
        self.out.extend(std::iter::repeat_n(END, self.ends));
        Ok(())
    }
}

macro_rules! widened {
    ($($method:ident($narrow:ty) => $wide:ident,)*) => {$(
        fn $method(self, value: $narrow) -> Result {
            self.$wide(value.into())
        }
    )*};
}

impl ser::Serializer for Writer<'_> {
    type Ok = ();
    type Error = Error;
    type SerializeSeq = Self;
    type SerializeTuple = Self;
    type SerializeTupleStruct = Self;
    type SerializeTupleVariant = Self;
    type SerializeMap = Self;
    type SerializeStruct = Self;
    type SerializeStructVariant = Self;

    widened! {
        serialize_i8(i8) => serialize_i128, serialize_i16(i16) => serialize_i128,
        serialize_i32(i32) => serialize_i128, serialize_i64(i64) => serialize_i128,
        serialize_u8(u8) => serialize_u128, serialize_u16(u16) => serialize_u128,
        serialize_u32(u32) => serialize_u128, serialize_u64(u64) => serialize_u128,
    }

    fn serialize_u128(mut self, value: u128) -> Result {
        self.number(NATURAL, value);
        Ok(())
    }

    fn serialize_i128(mut self, value: i128) -> Result {
        let (tag, number) = if value < 0 { (NEGATIVE, !value) } else { (NATURAL, value) };
        self.number(tag, number as u128);
        Ok(())
    }

    fn serialize_bool(self, value: bool) -> Result {
        self.tagged(if value { TRUE } else { FALSE }, &[])
    }

    fn serialize_f32(self, value: f32) -> Result {
        self.tagged(F32, &value.to_le_bytes())
    }

    fn serialize_f64(self, value: f64) -> Result {
        self.tagged(F64, &value.to_le_bytes())
    }

    fn serialize_char(self, value: char) -> Result {
        self.serialize_str(value.encode_utf8(&mut [0; 4]))
    }

    fn serialize_str(mut self, value: &str) -> Result {
        self.counted(TEXT, value.as_bytes());
        Ok(())
    }

    fn serialize_bytes(mut self, value: &[u8]) -> Result {
        self.counted(BYTES, value);
        Ok(())
    }

    fn serialize_none(self) -> Result {
        self.tagged(NONE, &[])
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Result {
        self.open(SOME)?.value(value)
    }

    fn serialize_unit(self) -> Result {
        self.tagged(UNIT, &[])
    }

    fn serialize_unit_struct(self, _: &str) -> Result {
        self.serialize_unit()
    }

    fn serialize_unit_variant(self, _: &str, _: u32, name: &str) -> Result {
        self.serialize_str(name)
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, _: &str, value: &T) -> Result {
        value.serialize(self)
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(self, _: &str, _: u32, name: &str, value: &T) -> Result {
        let mut map = self.open_variant(name)?;
        map.value(value)?;
        map.close()
    }

    fn serialize_seq(self, _: Option<usize>) -> Result<Self> {
        self.open(LIST)
    }

    fn serialize_tuple(self, _: usize) -> Result<Self> {
        self.open(LIST)
    }

    fn serialize_tuple_struct(self, _: &str, _: usize) -> Result<Self> {
        self.open(LIST)
    }

    fn serialize_tuple_variant(self, _: &str, _: u32, name: &str, _: usize) -> Result<Self> {
        self.open_variant(name)?.open(LIST)
    }

    fn serialize_map(self, _: Option<usize>) -> Result<Self> {
        self.open(MAP)
    }

    fn serialize_struct(self, _: &str, _: usize) -> Result<Self> {
        self.open(MAP)
    }

    fn serialize_struct_variant(self, _: &str, _: u32, name: &str, _: usize) -> Result<Self> {
        self.open_variant(name)?.open(MAP)
    }
}

macro_rules! compounds {
    ($($compound:ident { $($method:ident($($name:ident)?)),* })*) => {$(
        impl ser::$compound for Writer<'_> {
            type Ok = ();
            type Error = Error;

            $(fn $method<T: Serialize + ?Sized>(&mut self, $($name: &'static str,)? value: &T) -> Result {
                $(self.value($name)?;)?
                self.value(value)
            })*

            fn end(self) -> Result {
                self.close()
            }
        }
    )*};
}

compounds! {
    SerializeSeq { serialize_element() }
    SerializeTuple { serialize_element() }
    SerializeTupleStruct { serialize_field() }
    SerializeTupleVariant { serialize_field() }
    SerializeMap { serialize_key(), serialize_value() }
    SerializeStruct { serialize_field(name) }
    SerializeStructVariant { serialize_field(name) }
}

struct Reader<'de> {
    rest: &'de [u8],
    depth: usize,
}

impl<'de> Reader<'de> {
    fn take(&mut self, length: usize) -> Result<&'de [u8]> {
        self.rest.split_off(..length).ok_or_else(|| Error::custom("the value is cut short"))
    }

    fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        self.take(N)?.try_into().map_err(Error::custom)
    }

    fn next_is(&mut self, tag: u8) -> bool {
        self.rest.strip_prefix(&[tag]).map(|rest| self.rest = rest).is_some()
    }

    fn number(&mut self) -> Result<u128> {
        let mut number = 0;
        for shift in (0..128).step_by(7) {
            let [byte] = self.array()?;
            number |= u128::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Ok(number);
            }
        }
        Err(Error::custom("a number has over 128 bits"))
    }

    fn counted(&mut self) -> Result<&'de [u8]> {
        let length = self.number()?;
        self.take(length.try_into().unwrap_or(usize::MAX))
    }

    fn text(&mut self) -> Result<&'de str> {
        str::from_utf8(self.counted()?).map_err(Error::custom)
    }

    fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.depth = deeper(self.depth)?;
        let value = read(self);
        self.depth -= 1;
        value
    }

    fn until_end<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let value = self.nested(read)?;
        if self.next_is(END) { Ok(value) } else { Err(Error::custom("there are more elements than the type has")) }
    }
}

impl<'de> de::Deserializer<'de> for &mut Reader<'de> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match self.array::<1>()?[0] {
            UNIT => visitor.visit_unit(),
            NONE => visitor.visit_none(),
            SOME => self.nested(|reader| visitor.visit_some(reader)),
            tag @ (FALSE | TRUE) => visitor.visit_bool(tag == TRUE),
            NATURAL => match self.number()? {
                number if number <= u64::MAX.into() => visitor.visit_u64(number as u64),
                number => visitor.visit_u128(number),
            },
            NEGATIVE => match !(self.number()? as i128) {
                number if number >= i64::MIN.into() => visitor.visit_i64(number as i64),
                number => visitor.visit_i128(number),
            },
            F32 => visitor.visit_f32(f32::from_le_bytes(self.array()?)),
            F64 => visitor.visit_f64(f64::from_le_bytes(self.array()?)),
            TEXT => visitor.visit_borrowed_str(self.text()?),
            BYTES => visitor.visit_borrowed_bytes(self.counted()?),
            LIST => self.until_end(|reader| visitor.visit_seq(reader)),
            MAP => self.until_end(|reader| visitor.visit_map(reader)),
            tag => Err(Error::custom(format_args!("{tag} is not the tag of a value"))),
        }
    }

    /// A field that has become optional since it was written is `Some`.
    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match self.rest.first() {
            Some(&(NONE | SOME)) => self.deserialize_any(visitor),
            _ => self.nested(|reader| visitor.visit_some(reader)),
        }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &str, visitor: V) -> Result<V::Value> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_enum<V: Visitor<'de>>(self, _: &str, _: &[&str], visitor: V) -> Result<V::Value> {
        if self.next_is(TEXT) {
            visitor.visit_enum(BorrowedStrDeserializer::new(self.text()?))
        } else if self.next_is(MAP) {
            self.until_end(|reader| visitor.visit_enum(MapAccessDeserializer::new(reader)))
        } else {
            self.deserialize_any(visitor)
        }
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf unit unit_struct seq tuple
        tuple_struct map struct identifier ignored_any
    }
}

impl<'de> de::SeqAccess<'de> for Reader<'de> {
    type Error = Error;

    fn next_element_seed<T: DeserializeSeed<'de>>(&mut self, seed: T) -> Result<Option<T::Value>> {
        if self.rest.first() == Some(&END) { Ok(None) } else { seed.deserialize(self).map(Some) }
    }
}

impl<'de> de::MapAccess<'de> for Reader<'de> {
    type Error = Error;

    fn next_key_seed<K: DeserializeSeed<'de>>(&mut self, seed: K) -> Result<Option<K::Value>> {
        de::SeqAccess::next_element_seed(self, seed)
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value> {
        seed.deserialize(self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::collections::BTreeMap;

    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    enum Shape {
        Dot,
        Circle(f32),
        Line(i8, i128),
        Box { side: u128 },
    }

    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    #[serde(untagged)]
    enum Loose {
        Number(f64),
        Text(String),
    }

    type Everything = (Vec<Shape>, Vec<Option<Option<()>>>, BTreeMap<(char, bool), Loose>, bytes::Bytes);

    fn everything() -> Everything {
        (
            vec![Shape::Dot, Shape::Circle(0.1), Shape::Line(-128, i128::MIN), Shape::Box { side: u128::MAX }],
            vec![None, Some(None), Some(Some(()))],
            BTreeMap::from([(('é', true), Loose::Number(-0.5)), (('a', false), Loose::Text("x".into()))]),
            bytes::Bytes::from_static(&[0, 255]),
        )
    }

    fn encoded<T: Serialize>(value: &T) -> Vec<u8> {
        let mut out = Vec::new();
        append(value, &mut out).unwrap();
        out
    }

    #[test]
    fn every_kind_of_value_comes_back() {
        assert_eq!(from_bytes::<Everything>(&encoded(&everything())).unwrap(), everything());
    }

    #[test]
    fn the_bytes_never_change() {
        let value = (Some(-2), 300u16, Shape::Circle(1.0), None::<u8>, (), true, 2.0f64);
        let expected =
            b"\x0b\x02\x06\x01\x05\xac\x02\x0c\x09\x06Circle\x07\0\0\x80\x3f\x0d\x01\0\x04\x08\0\0\0\0\0\0\0\x40\x0d";
        assert_eq!(encoded(&value), expected);
    }

    #[test]
    fn damage_never_panics() {
        let bytes = encoded(&everything());
        for position in 0..bytes.len() {
            assert!(from_bytes::<Everything>(&bytes[..position]).is_err());
            for byte in (0..16).chain([0x7f, 0xff]) {
                let mut damaged = bytes.clone();
                damaged[position] = byte;
                let _ = from_bytes::<Everything>(&damaged);
            }
        }
        assert!(from_bytes::<de::IgnoredAny>(&[LIST; 100_000]).is_err());
    }
}
