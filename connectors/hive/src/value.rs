//! Thrift's values as a tree, so that fields which only some versions of Hive have pass through unchanged.

use std::collections::BTreeMap;

use thrift::protocol::{
    TFieldIdentifier, TInputProtocol, TListIdentifier, TMapIdentifier, TOutputProtocol, TStructIdentifier, TType,
};
use thrift::{ProtocolErrorKind, new_protocol_error};

const MOST_DEPTH: usize = 32;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Value {
    Bool(bool),
    I8(i8),
    I16(i16),
    I32(i32),
    I64(i64),
    Double(f64),
    Bytes(Vec<u8>),
    Record(Record),
    /// A list or a set, which differ only in their own type, and the type of its items.
    Items(TType, TType, Vec<Value>),
    Map(TType, TType, Vec<(Value, Value)>),
}

/// The fields of a Thrift struct, by number.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Record(BTreeMap<i16, Value>);

/// What a field can hold. One that is absent, or of another type, gives the default.
pub(crate) trait Field: Default {
    const TYPE: TType;

    fn from_value(value: Value) -> Self;
    fn to_value(&self) -> Value;
}

impl Record {
    pub(crate) fn with(mut self, number: i16, field: &impl Field) -> Self {
        self.0.insert(number, field.to_value());
        self
    }

    pub(crate) fn with_text(self, number: i16, text: &str) -> Self {
        self.with(number, &text.to_owned())
    }

    /// Leaves out an empty text, which Hive would not take for a missing one.
    pub(crate) fn with_any_text(self, number: i16, text: &str) -> Self {
        if text.is_empty() { self } else { self.with_text(number, text) }
    }

    pub(crate) fn take<T: Field>(&mut self, number: i16) -> T {
        self.take_optional(number).unwrap_or_default()
    }

    pub(crate) fn take_optional<T: Field>(&mut self, number: i16) -> Option<T> {
        self.0.remove(&number).map(T::from_value)
    }

    pub(crate) fn first_number(&self) -> Option<i16> {
        self.0.keys().next().copied()
    }

    pub(crate) fn read(input: &mut dyn TInputProtocol) -> thrift::Result<Self> {
        Self::read_at(0, input)
    }

    fn read_at(depth: usize, input: &mut dyn TInputProtocol) -> thrift::Result<Self> {
        let mut fields = BTreeMap::new();
        input.read_struct_begin()?;
        loop {
            let TFieldIdentifier { field_type, id, .. } = input.read_field_begin()?;
            if field_type == TType::Stop {
                return input.read_struct_end().map(|()| Self(fields));
            }
            fields.insert(id.unwrap_or_default(), Value::read(field_type, depth + 1, input)?);
        }
    }

    pub(crate) fn write(&self, output: &mut dyn TOutputProtocol) -> thrift::Result<()> {
        output.write_struct_begin(&TStructIdentifier::new(""))?;
        for (number, value) in &self.0 {
            output.write_field_begin(&TFieldIdentifier { name: None, field_type: value.kind(), id: Some(*number) })?;
            value.write(output)?;
        }
        output.write_field_stop()?;
        output.write_struct_end()
    }
}

impl Value {
    fn kind(&self) -> TType {
        match self {
            Self::Bool(_) => TType::Bool,
            Self::I8(_) => TType::I08,
            Self::I16(_) => TType::I16,
            Self::I32(_) => TType::I32,
            Self::I64(_) => TType::I64,
            Self::Double(_) => TType::Double,
            Self::Bytes(_) => TType::String,
            Self::Record(_) => TType::Struct,
            Self::Items(kind, ..) => *kind,
            Self::Map(..) => TType::Map,
        }
    }

    /// The binary protocol has no bytes at the end of a field or a collection, and a set's start is a list's.
    fn read(kind: TType, depth: usize, input: &mut dyn TInputProtocol) -> thrift::Result<Self> {
        if depth > MOST_DEPTH {
            return Err(new_protocol_error(ProtocolErrorKind::DepthLimit, "its values are nested too deeply"));
        }
        Ok(match kind {
            TType::Bool => Self::Bool(input.read_bool()?),
            TType::I08 => Self::I8(input.read_i8()?),
            TType::I16 => Self::I16(input.read_i16()?),
            TType::I32 => Self::I32(input.read_i32()?),
            TType::I64 => Self::I64(input.read_i64()?),
            TType::Double => Self::Double(input.read_double()?),
            TType::String => Self::Bytes(input.read_bytes()?),
            TType::Struct => Self::Record(Record::read_at(depth, input)?),
            TType::List | TType::Set => {
                let TListIdentifier { element_type, size } = input.read_list_begin()?;
                let items = (0..size).map(|_| Self::read(element_type, depth + 1, input));
                Self::Items(kind, element_type, items.collect::<thrift::Result<_>>()?)
            }
            TType::Map => {
                let TMapIdentifier { key_type, value_type, size } = input.read_map_begin()?;
                let (key, value) = (key_type.unwrap_or(TType::Stop), value_type.unwrap_or(TType::Stop));
                let entry = |_| Ok((Self::read(key, depth + 1, input)?, Self::read(value, depth + 1, input)?));
                Self::Map(key, value, (0..size).map(entry).collect::<thrift::Result<_>>()?)
            }
            other => return Err(new_protocol_error(ProtocolErrorKind::InvalidData, format!("a value is a {other}"))),
        })
    }

    fn write(&self, output: &mut dyn TOutputProtocol) -> thrift::Result<()> {
        match self {
            Self::Bool(value) => output.write_bool(*value),
            Self::I8(value) => output.write_i8(*value),
            Self::I16(value) => output.write_i16(*value),
            Self::I32(value) => output.write_i32(*value),
            Self::I64(value) => output.write_i64(*value),
            Self::Double(value) => output.write_double(*value),
            Self::Bytes(value) => output.write_bytes(value),
            Self::Record(record) => record.write(output),
            Self::Items(_, kind, items) => {
                output.write_list_begin(&TListIdentifier::new(*kind, items.len() as i32))?;
                items.iter().try_for_each(|item| item.write(output))
            }
            Self::Map(key, value, entries) => {
                output.write_map_begin(&TMapIdentifier::new(*key, *value, entries.len() as i32))?;
                entries.iter().try_for_each(|(key, value)| key.write(output).and_then(|()| value.write(output)))
            }
        }
    }
}

macro_rules! plain_fields {
    ($($rust:ty: $variant:ident as $kind:ident),*) => {$(
        impl Field for $rust {
            const TYPE: TType = TType::$kind;

            fn from_value(value: Value) -> Self {
                if let Value::$variant(value) = value { value } else { Self::default() }
            }

            fn to_value(&self) -> Value {
                Value::$variant(self.to_owned())
            }
        }
    )*};
}
plain_fields!(bool: Bool as Bool, i16: I16 as I16, i32: I32 as I32, i64: I64 as I64, Record: Record as Struct);

impl Field for String {
    const TYPE: TType = TType::String;

    fn from_value(value: Value) -> Self {
        if let Value::Bytes(bytes) = value { Self::from_utf8_lossy(&bytes).into_owned() } else { Self::new() }
    }

    fn to_value(&self) -> Value {
        Value::Bytes(self.clone().into_bytes())
    }
}

impl<T: Field> Field for Vec<T> {
    const TYPE: TType = TType::List;

    fn from_value(value: Value) -> Self {
        if let Value::Items(.., items) = value { items.into_iter().map(T::from_value).collect() } else { Self::new() }
    }

    fn to_value(&self) -> Value {
        Value::Items(TType::List, T::TYPE, self.iter().map(T::to_value).collect())
    }
}

impl Field for BTreeMap<String, String> {
    const TYPE: TType = TType::Map;

    fn from_value(value: Value) -> Self {
        let Value::Map(.., entries) = value else { return Self::new() };
        entries.into_iter().map(|(key, value)| (String::from_value(key), String::from_value(value))).collect()
    }

    fn to_value(&self) -> Value {
        let entries = self.iter().map(|(key, value)| (key.to_value(), value.to_value()));
        Value::Map(TType::String, TType::String, entries.collect())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use thrift::protocol::{TBinaryInputProtocol, TBinaryOutputProtocol};

    use super::*;

    fn decode(bytes: &[u8]) -> thrift::Result<Record> {
        Record::read(&mut TBinaryInputProtocol::new(bytes, true))
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_record_comes_back_whole_or_not_at_all(
            names: Vec<String>, map: BTreeMap<String, String>, number: i64, cut: prop::sample::Index,
        ) {
            let inner = Record::default().with(1, &names).with(-3, &number);
            let record = Record::default().with(2, &vec![inner]).with(9, &map).with(10, &true);
            let mut bytes = Vec::new();
            record.write(&mut TBinaryOutputProtocol::new(&mut bytes, true)).unwrap();
            prop_assert_eq!(decode(&bytes).unwrap(), record);
            prop_assert!(decode(&bytes[..cut.index(bytes.len())]).is_err());
        }
    }

    #[test]
    fn endless_nesting_is_refused() {
        let lists_of_lists = [&[15, 0, 1][..], &[15, 0, 0, 0, 1].repeat(100_000)].concat();
        assert!(matches!(decode(&lists_of_lists), Err(thrift::Error::Protocol(_))));
    }
}
