//! A column that grows by one value at a time. Unlike Arrow's builders, it can take back the values of a bad row.

use std::mem::take;
use std::sync::Arc;

use arrow::array::{
    ArrayRef, BinaryArray, BooleanArray, Decimal128Array, Float64Array, Int64Array, ListArray, MapArray, StringArray,
    StructArray,
};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::compute::cast;
use arrow::compute::kernels::cast_utils::Parser;
use arrow::datatypes::{DataType, Time64MicrosecondType, Time64NanosecondType, TimeUnit};

use super::number::{has_leading_zero, short_decimal};
use super::{Parsing, parse_decimal};
use crate::Result;
use crate::error::{excerpt, refuse};
use crate::types::type_name;

pub(crate) struct Column {
    pub(crate) data_type: DataType,
    pub(crate) values: Values,
    /// Whether each row has a value.
    present: Vec<bool>,
}

pub(crate) enum Values {
    /// Booleans, integers, dates and times.
    Whole(Vec<i64>),
    Float(Vec<f64>),
    Decimal(Vec<i128>),
    /// Where each row's bytes end, and the bytes.
    Bytes(Vec<usize>, Vec<u8>),
    /// Where each row's items end, and the items. Those of a map are structs of a key and a value.
    List(Vec<usize>, Box<Column>),
    Struct(Vec<Column>),
}

impl Column {
    /// An empty column of one of Spark's types.
    pub(crate) fn new(data_type: &DataType) -> Result<Self> {
        use DataType::*;
        let values = match data_type {
            Boolean | Int8 | Int16 | Int32 | Int64 | Date32 | Timestamp(..) | Time64(_) => Values::Whole(Vec::new()),
            Float32 | Float64 => Values::Float(Vec::new()),
            Decimal128(..) => Values::Decimal(Vec::new()),
            Utf8 | Binary => Values::Bytes(Vec::new(), Vec::new()),
            List(item) | Map(item, _) => Values::List(Vec::new(), Box::new(Self::new(item.data_type())?)),
            Struct(fields) => Values::Struct(fields.iter().map(|it| Self::new(it.data_type())).collect::<Result<_>>()?),
            other => refuse!("text cannot be read as {}; declare the column as STRING, and cast it", type_name(other)),
        };
        Ok(Self { data_type: data_type.clone(), values, present: Vec::new() })
    }

    pub(crate) fn len(&self) -> usize {
        self.present.len()
    }

    /// Drops the rows from `length` on, or adds NULLs up to it.
    #[inline]
    pub(crate) fn resize(&mut self, length: usize) {
        if length != self.len() {
            self.present.resize(length, false);
            self.values.resize(length);
        }
    }

    pub(crate) fn push_null(&mut self) {
        self.resize(self.len() + 1);
    }

    /// Adds the value that has been pushed to the children of a list, map or struct.
    pub(crate) fn end_nested(&mut self) {
        self.present.push(true);
        match &mut self.values {
            Values::List(ends, items) => ends.push(items.len()),
            values => values.resize(self.present.len()),
        }
    }

    /// Adds to a column of bytes, or of strings if `value` is UTF-8.
    pub(crate) fn push_bytes(&mut self, value: &[u8]) {
        if let Values::Bytes(ends, bytes) = &mut self.values {
            bytes.extend_from_slice(value);
            ends.push(bytes.len());
            self.present.push(true);
        }
    }

    /// Adds to a column of timestamps, or of another type that is stored as a whole number.
    pub(crate) fn push_whole(&mut self, value: i64) {
        if let Values::Whole(values) = &mut self.values {
            values.push(value);
            self.present.push(true);
        }
    }

    /// Adds to a column of decimals, if `text` spells one in the usual way. Says whether it did.
    #[inline]
    pub(crate) fn push_short_decimal(&mut self, text: &[u8], parsing: &Parsing) -> bool {
        let (Values::Decimal(values), &DataType::Decimal128(digits, scale)) = (&mut self.values, &self.data_type)
        else {
            return false;
        };
        let Some(units) = short_decimal(text, digits, scale).filter(|_| parsing.may_drop_digits) else { return false };
        values.push(units);
        self.present.push(true);
        true
    }

    /// Adds the value that `text` spells. If it spells none, this adds NULL and says why.
    pub(crate) fn push_text(&mut self, text: &str, parsing: &Parsing) -> Result<(), String> {
        if self.push_if_valid(text, parsing) { Ok(()) } else { Err(self.unfit(text)) }
    }

    /// Adds the value that `text` spells, or else NULL. Says whether it spells one.
    #[inline]
    pub(crate) fn push_if_valid(&mut self, text: &str, parsing: &Parsing) -> bool {
        let trimmed = text.trim_ascii();
        let pushed = match (&mut self.values, &self.data_type) {
            (Values::Bytes(..), _) => {
                self.push_bytes(text.as_bytes());
                return true;
            }
            (_, number) if !parsing.may_drop_digits && number.is_numeric() && has_leading_zero(trimmed) => None,
            (Values::Whole(values), data_type) => whole(trimmed, data_type, parsing).map(|value| values.push(value)),
            (Values::Float(values), DataType::Float32) => trimmed.parse::<f32>().ok().map(|it| values.push(it.into())),
            (Values::Float(values), _) => trimmed.parse().ok().map(|value| values.push(value)),
            (Values::Decimal(values), &DataType::Decimal128(digits, scale)) => {
                parse_decimal(trimmed, digits, scale).map(|value| values.push(value))
            }
            _ => None,
        };
        match pushed {
            Some(()) => self.present.push(true),
            None => self.push_null(),
        }
        pushed.is_some()
    }

    /// Adds NULL in place of `text`, and says that it did not fit.
    pub(crate) fn push_unfit(&mut self, text: &str) -> String {
        self.push_null();
        self.unfit(text)
    }

    fn unfit(&self, text: &str) -> String {
        format!("{} is not of type {}", excerpt(text), type_name(&self.data_type))
    }

    /// Takes all rows.
    pub(crate) fn finish(&mut self) -> Result<ArrayRef> {
        let (length, data_type) = (self.len(), &self.data_type);
        let nulls = Some(NullBuffer::from(take(&mut self.present))).filter(|nulls| nulls.null_count() > 0);
        Ok(match (&mut self.values, data_type) {
            (Values::Whole(values), DataType::Boolean) => {
                Arc::new(BooleanArray::new(take(values).iter().map(|value| *value != 0).collect(), nulls))
            }
            (Values::Whole(values), _) => cast(&Int64Array::new(take(values).into(), nulls), data_type)?,
            (Values::Float(values), _) => cast(&Float64Array::new(take(values).into(), nulls), data_type)?,
            (Values::Decimal(values), _) => {
                Arc::new(Decimal128Array::new(take(values).into(), nulls).with_data_type(data_type.clone()))
            }
            (Values::Bytes(ends, bytes), DataType::Utf8) => {
                Arc::new(StringArray::try_new(offsets(ends)?, take(bytes).into(), nulls)?)
            }
            (Values::Bytes(ends, bytes), _) => {
                Arc::new(BinaryArray::try_new(offsets(ends)?, take(bytes).into(), nulls)?)
            }
            (Values::List(ends, items), DataType::Map(entries, sorted)) => {
                let pairs = StructArray::from(items.finish()?.to_data());
                Arc::new(MapArray::try_new(entries.clone(), offsets(ends)?, pairs, nulls, *sorted)?)
            }
            (Values::List(ends, items), DataType::List(item)) => {
                Arc::new(ListArray::try_new(item.clone(), offsets(ends)?, items.finish()?, nulls)?)
            }
            (Values::Struct(children), DataType::Struct(fields)) => {
                let children = children.iter_mut().map(Self::finish).collect::<Result<_>>()?;
                Arc::new(StructArray::try_new_with_length(fields.clone(), children, nulls, length)?)
            }
            (Values::List(..) | Values::Struct(_), _) => unreachable!("`new` pairs values with their type"),
        })
    }
}

impl Values {
    fn resize(&mut self, length: usize) {
        let resize_ends = |ends: &mut Vec<usize>| {
            ends.resize(length, ends.last().copied().unwrap_or(0));
            ends.last().copied().unwrap_or(0)
        };
        match self {
            Self::Whole(values) => values.resize(length, 0),
            Self::Float(values) => values.resize(length, 0.0),
            Self::Decimal(values) => values.resize(length, 0),
            Self::Bytes(ends, bytes) => bytes.truncate(resize_ends(ends)),
            Self::List(ends, items) => items.resize(resize_ends(ends)),
            Self::Struct(children) => children.iter_mut().for_each(|child| child.resize(length)),
        }
    }
}

fn offsets(ends: &mut Vec<usize>) -> Result<OffsetBuffer<i32>> {
    if ends.last().is_some_and(|&end| i32::try_from(end).is_err()) {
        refuse!("a value takes 2 GiB or more, which no column can hold");
    }
    Ok(OffsetBuffer::new([0].into_iter().chain(ends.drain(..).map(|end| end as i32)).collect()))
}

fn whole(text: &str, data_type: &DataType, parsing: &Parsing) -> Option<i64> {
    match data_type {
        DataType::Boolean if text.eq_ignore_ascii_case("true") => Some(1),
        DataType::Boolean => text.eq_ignore_ascii_case("false").then_some(0),
        DataType::Int8 => text.parse::<i8>().ok().map(i64::from),
        DataType::Int16 => text.parse::<i16>().ok().map(i64::from),
        DataType::Int32 => text.parse::<i32>().ok().map(i64::from),
        DataType::Date32 => parsing.date(text).map(i64::from),
        DataType::Timestamp(unit, zone) => parsing.timestamp(text, *unit, zone.is_some()),
        DataType::Time64(TimeUnit::Microsecond) => Time64MicrosecondType::parse(text),
        DataType::Time64(_) => Time64NanosecondType::parse(text),
        _ => text.parse().ok(),
    }
}
