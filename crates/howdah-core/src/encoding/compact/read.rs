use super::{Outcome, Unfit};
use crate::encoding::as_text;
use serde::de::{self, DeserializeSeed, IntoDeserializer, Visitor};

/// Takes values from the front of some bytes.
pub(in crate::encoding) struct Reader<'de>(pub(in crate::encoding) &'de [u8]);

impl<'de> Reader<'de> {
    #[inline]
    fn array<const N: usize>(&mut self) -> Outcome<[u8; N]> {
        let (first, rest) = self.0.split_first_chunk().ok_or(Unfit::CutShort)?;
        self.0 = rest;
        Ok(*first)
    }

    #[inline]
    fn number(&mut self) -> Outcome<u64> {
        let word = self.0.first_chunk().map_or_else(|| padded(self.0), |word| u64::from_le_bytes(*word));
        let length = word.trailing_zeros() + 1;
        if length > 8 {
            return self.array().map(|[_, whole @ ..]: [u8; 9]| u64::from_le_bytes(whole));
        }
        self.0 = self.0.get(length as usize..).ok_or(Unfit::CutShort)?;
        Ok(word << (64 - 8 * length) >> (64 - 7 * length))
    }

    #[inline]
    fn signed(&mut self) -> Outcome<i64> {
        self.number().map(|folded| (folded >> 1) as i64 ^ -((folded & 1) as i64))
    }

    #[inline]
    fn wide(&mut self) -> Outcome<u128> {
        Ok(u128::from(self.number()?) | u128::from(self.number()?) << 64)
    }

    #[inline]
    fn flag(&mut self) -> Outcome<bool> {
        match self.array()? {
            [flag @ (0 | 1)] => Ok(flag == 1),
            _ => Err(Unfit::OutOfRange),
        }
    }

    #[inline]
    fn bytes(&mut self) -> Outcome<&'de [u8]> {
        let length = narrow(self.number()?)?;
        self.0.split_off(..length).ok_or(Unfit::CutShort)
    }

    #[inline]
    fn text(&mut self) -> Outcome<&'de str> {
        as_text(self.bytes()?).ok_or(Unfit::OutOfRange)
    }
}

/// The last few bytes as a word.
#[cold]
fn padded(bytes: &[u8]) -> u64 {
    bytes.iter().rev().fold(0, |word, byte| word << 8 | u64::from(*byte))
}

#[inline]
fn narrow<T: TryFrom<W>, W>(wide: W) -> Outcome<T> {
    wide.try_into().map_err(|_| Unfit::OutOfRange)
}

macro_rules! methods {
    ($reader:ident, $visitor:ident; $($($method:ident($($name:tt: $type:ty),*))|+ => $body:expr;)*) => {$($(
        #[inline]
        #[allow(unused_variables, reason = "not every body reads or visits")]
        fn $method<V: Visitor<'de>>(self, $($name: $type,)* $visitor: V) -> Outcome<V::Value> {
            let $reader = self;
            $body
        }
    )+)*};
}

type Names = &'static [&'static str];

impl<'de> de::Deserializer<'de> for &mut Reader<'de> {
    type Error = Unfit;

    methods! { reader, visitor;
        deserialize_any() | deserialize_identifier() | deserialize_ignored_any() => Err(Unfit::NeedsNames);
        deserialize_bool() => visitor.visit_bool(reader.flag()?);
        deserialize_u8() => visitor.visit_u8(u8::from_le_bytes(reader.array()?));
        deserialize_i8() => visitor.visit_i8(i8::from_le_bytes(reader.array()?));
        deserialize_u16() => visitor.visit_u16(narrow(reader.number()?)?);
        deserialize_u32() => visitor.visit_u32(narrow(reader.number()?)?);
        deserialize_u64() => visitor.visit_u64(reader.number()?);
        deserialize_u128() => visitor.visit_u128(reader.wide()?);
        deserialize_i16() => visitor.visit_i16(narrow(reader.signed()?)?);
        deserialize_i32() => visitor.visit_i32(narrow(reader.signed()?)?);
        deserialize_i64() => visitor.visit_i64(reader.signed()?);
        deserialize_i128() => visitor.visit_i128(reader.wide().map(|it| (it >> 1) as i128 ^ -((it & 1) as i128))?);
        deserialize_f32() => visitor.visit_f32(f32::from_le_bytes(reader.array()?));
        deserialize_f64() => visitor.visit_f64(f64::from_le_bytes(reader.array()?));
        deserialize_char() => visitor.visit_char(narrow(narrow::<u32, _>(reader.number()?)?)?);
        deserialize_str() | deserialize_string() => visitor.visit_borrowed_str(reader.text()?);
        deserialize_bytes() | deserialize_byte_buf() => visitor.visit_borrowed_bytes(reader.bytes()?);
        deserialize_option() => if reader.flag()? { visitor.visit_some(reader) } else { visitor.visit_none() };
        deserialize_unit() | deserialize_unit_struct(_: &'static str) => visitor.visit_unit();
        deserialize_newtype_struct(_: &'static str) => visitor.visit_newtype_struct(reader);
        deserialize_seq() => visitor.visit_seq(Parts { left: narrow(reader.number()?)?, reader });
        deserialize_map() => visitor.visit_map(Parts { left: narrow(reader.number()?)?, reader });
        deserialize_tuple(left: usize) => visitor.visit_seq(Parts { left, reader });
        deserialize_tuple_struct(_: &'static str, left: usize) => visitor.visit_seq(Parts { left, reader });
        deserialize_struct(_: &'static str, fields: Names) => visitor.visit_seq(Parts { left: fields.len(), reader });
        deserialize_enum(_: &'static str, _: Names) => visitor.visit_enum(reader);
    }

    fn is_human_readable(&self) -> bool {
        false
    }
}

/// The elements, fields or entries of one value.
struct Parts<'a, 'de> {
    left: usize,
    reader: &'a mut Reader<'de>,
}

impl<'de> de::SeqAccess<'de> for Parts<'_, 'de> {
    type Error = Unfit;

    #[inline]
    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Outcome<Option<S::Value>> {
        let Some(left) = self.left.checked_sub(1) else { return Ok(None) };
        self.left = left;
        seed.deserialize(&mut *self.reader).map(Some)
    }

    #[inline]
    fn size_hint(&self) -> Option<usize> {
        Some(self.left.min(self.reader.0.len()))
    }
}

impl<'de> de::MapAccess<'de> for Parts<'_, 'de> {
    type Error = Unfit;

    #[inline]
    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Outcome<Option<S::Value>> {
        de::SeqAccess::next_element_seed(self, seed)
    }

    #[inline]
    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Outcome<S::Value> {
        seed.deserialize(&mut *self.reader)
    }

    #[inline]
    fn size_hint(&self) -> Option<usize> {
        de::SeqAccess::size_hint(self)
    }
}

impl<'de> de::EnumAccess<'de> for &mut Reader<'de> {
    type Error = Unfit;
    type Variant = Self;

    #[inline]
    fn variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Outcome<(S::Value, Self)> {
        let index: u32 = narrow(self.number()?)?;
        Ok((seed.deserialize(IntoDeserializer::<Unfit>::into_deserializer(index))?, self))
    }
}

impl<'de> de::VariantAccess<'de> for &mut Reader<'de> {
    type Error = Unfit;

    #[inline]
    fn unit_variant(self) -> Outcome {
        Ok(())
    }

    #[inline]
    fn newtype_variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Outcome<S::Value> {
        seed.deserialize(self)
    }

    methods! { reader, visitor;
        tuple_variant(left: usize) => visitor.visit_seq(Parts { left, reader });
    }

    #[inline]
    fn struct_variant<V: Visitor<'de>>(self, fields: Names, visitor: V) -> Outcome<V::Value> {
        self.tuple_variant(fields.len(), visitor)
    }
}
