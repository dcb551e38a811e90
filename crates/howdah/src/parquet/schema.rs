//! Finds the columns of a record type, by having it deserialize one made-up record.
//!
//! `serde_arrow` can do so too, but not for times and dates, which show themselves only by the text they accept.

use arrow_schema::{DataType, Field, Fields, TimeUnit};
use serde::de::value::{Error, StrDeserializer};
use serde::de::{self, DeserializeOwned, DeserializeSeed, Deserializer, Error as _, Visitor};
use std::sync::Arc;

/// Only a type that holds itself gets this deep.
const MAX_DEPTH: usize = 32;

/// The texts offered to a type that wants one, in turn, and the column of a type that accepts it.
fn sample(turn: usize) -> Option<(&'static str, DataType)> {
    let samples = [
        ("", DataType::Utf8),
        ("1970-01-01T00:00:00Z", DataType::Timestamp(TimeUnit::Microsecond, Some("UTC".into()))),
        ("1970-01-01T00:00:00", DataType::Timestamp(TimeUnit::Microsecond, None)),
        ("1970-01-01", DataType::Date32),
        ("0", DataType::Utf8),
        ("0.0.0.0", DataType::Utf8),
        ("00:00:00", DataType::Utf8),
        ("00000000-0000-0000-0000-000000000000", DataType::Utf8),
    ];
    samples.into_iter().nth(turn)
}

/// The columns that `T` is written as, or why there are none.
pub(crate) fn columns_of<T: DeserializeOwned>() -> Result<Fields, String> {
    field_names::<T>()?;
    let mut turns = Vec::new();
    loop {
        let mut tracer = Tracer { turns, texts: 0, try_again: false, path: Vec::new(), found: (DataType::Null, false) };
        match (T::deserialize(&mut tracer), tracer.found.0) {
            (Ok(_), DataType::Struct(fields)) => return Ok(fields),
            (Ok(_), _) => return Err(not_a_struct::<T>()),
            (Err(_), _) if tracer.try_again => turns = tracer.turns,
            (Err(error), _) => {
                let (name, path) = (std::any::type_name::<T>(), tracer.path.join("."));
                return Err(format!("the field `{path}` of {name} has no Parquet type: {error}"));
            }
        }
    }
}

/// The names that the fields of `T` answer to.
pub(crate) fn field_names<T: DeserializeOwned>() -> Result<&'static [&'static str], String> {
    let mut names: &[&str] = &[];
    let _ = T::deserialize(Names(&mut names));
    if names.is_empty() { Err(not_a_struct::<T>()) } else { Ok(names) }
}

fn not_a_struct<T>() -> String {
    format!("a table's row must be a struct with named fields and no `flatten`, not {}", std::any::type_name::<T>())
}

struct Names<'a>(&'a mut &'static [&'static str]);

impl<'de> Deserializer<'de> for Names<'_> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Error> {
        Err(Error::custom("only the names are wanted"))
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        *self.0 = fields;
        self.deserialize_any(visitor)
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf option unit unit_struct
        newtype_struct seq tuple tuple_struct map enum identifier ignored_any
    }
}

struct Tracer {
    /// Which sample each text of the record gets.
    turns: Vec<usize>,
    texts: usize,
    try_again: bool,
    /// After an error, it leads to the cause.
    path: Vec<String>,
    /// The type of the last value, and whether it can be null.
    found: (DataType, bool),
}

impl Tracer {
    /// Visits a value whose children have these names, and returns their fields.
    fn children<V>(
        &mut self,
        names: Vec<String>,
        visit: impl FnOnce(&mut Children) -> Result<V, Error>,
    ) -> Result<(V, Vec<Field>), Error> {
        if self.path.len() > MAX_DEPTH {
            self.path.truncate(1);
            return Err(Error::custom("it holds itself"));
        }
        let mut children = Children { tracer: self, names, fields: Vec::new() };
        let value = visit(&mut children)?;
        match children.fields.len() {
            count if count > 0 && count == children.names.len() => Ok((value, children.fields)),
            _ => Err(Error::custom("a struct that is empty or uses serde's `alias` cannot be written")),
        }
    }

    fn record<'de, V: Visitor<'de>>(&mut self, names: Vec<String>, visitor: V) -> Result<V::Value, Error> {
        let (value, fields) = self.children(names, |children| visitor.visit_seq(children))?;
        self.found = (DataType::Struct(fields.into()), false);
        Ok(value)
    }
}

struct Children<'a> {
    tracer: &'a mut Tracer,
    names: Vec<String>,
    fields: Vec<Field>,
}

impl<'de> de::SeqAccess<'de> for Children<'_> {
    type Error = Error;

    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, Error> {
        let Some(name) = self.names.get(self.fields.len()) else { return Ok(None) };
        self.tracer.path.push(name.clone());
        let value = seed.deserialize(&mut *self.tracer)?;
        self.tracer.path.pop();
        self.fields.push(Field::new(name, self.tracer.found.0.clone(), self.tracer.found.1));
        Ok(Some(value))
    }
}

impl<'de> de::MapAccess<'de> for Children<'_> {
    type Error = Error;

    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, Error> {
        de::SeqAccess::next_element_seed(self, seed)
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Error> {
        de::SeqAccess::next_element_seed(self, seed)?.ok_or_else(|| Error::custom("it wants a value with no key"))
    }
}

macro_rules! leaves {
    ($($method:ident: $data_type:ident, $visit:ident($value:expr);)*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
            self.found = (DataType::$data_type, false);
            visitor.$visit($value)
        }
    )*};
}

impl<'de> Deserializer<'de> for &mut Tracer {
    type Error = Error;

    leaves! {
        deserialize_bool: Boolean, visit_bool(true);
        deserialize_i8: Int8, visit_i8(1);
        deserialize_i16: Int16, visit_i16(1);
        deserialize_i32: Int32, visit_i32(1);
        deserialize_i64: Int64, visit_i64(1);
        deserialize_u8: UInt8, visit_u8(1);
        deserialize_u16: UInt16, visit_u16(1);
        deserialize_u32: UInt32, visit_u32(1);
        deserialize_u64: UInt64, visit_u64(1);
        deserialize_f32: Float32, visit_f32(1.0);
        deserialize_f64: Float64, visit_f64(1.0);
        deserialize_bytes: Binary, visit_bytes(&[]);
        deserialize_byte_buf: Binary, visit_byte_buf(Vec::new());
    }

    serde::forward_to_deserialize_any! { i128 u128 char unit unit_struct identifier ignored_any }

    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Error> {
        Err(Error::custom("use a number of up to 64 bits, a bool, a string, bytes, a time, a list, a map or a struct"))
    }

    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        let index = self.texts;
        self.texts += 1;
        self.turns.resize(self.turns.len().max(self.texts), 0);
        let (text, data_type) = sample(self.turns[index]).ok_or_else(|| Error::custom("make it a String"))?;
        self.found = (data_type, false);
        visitor.visit_str(text).inspect_err(|_: &Error| {
            self.turns[index] += 1;
            self.try_again = true;
        })
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        self.deserialize_str(visitor)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        let value = visitor.visit_some(&mut *self)?;
        self.found.1 = true;
        Ok(value)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, name: &'static str, visitor: V) -> Result<V::Value, Error> {
        let value = visitor.visit_newtype_struct(&mut *self)?;
        if let Some(digits) = name.strip_prefix("Decimal(") {
            let parsed = digits.trim_end_matches(')').split_once(',').and_then(|(precision, scale)| {
                let (precision, scale) = (precision.trim().parse::<u8>().ok()?, scale.trim().parse::<u8>().ok()?);
                ((1..=38).contains(&precision) && scale <= precision)
                    .then_some(DataType::Decimal128(precision, scale as i8))
            });
            self.found.0 =
                parsed.ok_or_else(|| Error::custom("write Decimal(PRECISION,SCALE), with up to 38 digits"))?;
        }
        Ok(value)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        let (value, mut fields) = self.children(vec!["element".into()], |children| visitor.visit_seq(children))?;
        let element = fields.remove(0);
        let is_bytes = *element.data_type() == DataType::UInt8 && !element.is_nullable();
        self.found = (if is_bytes { DataType::Binary } else { DataType::List(Arc::new(element)) }, false);
        Ok(value)
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        let (value, fields) =
            self.children(vec!["key".into(), "value".into()], |children| visitor.visit_map(children))?;
        if fields[0].is_nullable() {
            return Err(Error::custom("the key of a map cannot be an Option"));
        }
        self.found = (DataType::Map(Arc::new(Field::new_struct("key_value", fields, false)), false), false);
        Ok(value)
    }

    fn deserialize_tuple<V: Visitor<'de>>(self, length: usize, visitor: V) -> Result<V::Value, Error> {
        self.record((1..=length).map(|place| format!("_{place}")).collect(), visitor)
    }

    fn deserialize_tuple_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        length: usize,
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.deserialize_tuple(length, visitor)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.record(fields.iter().map(|name| (*name).to_owned()).collect(), visitor)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.found = (DataType::Utf8, false);
        let first = StrDeserializer::<Error>::new(variants.first().copied().unwrap_or_default());
        visitor.visit_enum(first).map_err(|_| Error::custom("the variants of an enum must hold no data"))
    }
}
