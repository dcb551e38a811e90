//! Reads values from Arrow's arrays, and builds arrays of them.

use datafusion::arrow::array::{
    Array, ArrayData, ArrayRef, AsArray, BinaryArray, BooleanArray, NullBufferBuilder, StringArray, make_array,
    new_null_array,
};
use datafusion::arrow::buffer::{BooleanBuffer, Buffer, NullBuffer, ScalarBuffer};
use datafusion::arrow::datatypes::{ArrowNativeType, DataType, IntervalMonthDayNano, IntervalUnit};

use super::fault::{Fault, OrOverflow, Outcome, bad_call};
use super::value::Value;
use crate::dialect::type_name;

/// An array whose type has been looked at once, so that reading a row costs little.
pub(super) struct Column<'a> {
    nulls: Option<NullBuffer>,
    cells: Cells<'a>,
}

enum Cells<'a> {
    Null,
    Bool(&'a BooleanArray),
    I8(ScalarBuffer<i8>),
    I16(ScalarBuffer<i16>),
    I32(ScalarBuffer<i32>),
    I64(ScalarBuffer<i64>),
    F32(ScalarBuffer<f32>),
    F64(ScalarBuffer<f64>),
    Decimal(ScalarBuffer<i128>),
    Interval(ScalarBuffer<IntervalMonthDayNano>),
    Text(&'a StringArray),
    Bytes(&'a BinaryArray),
    List(&'a [i32], Box<Column<'a>>),
    Map(&'a [i32], Box<[Column<'a>; 2]>),
    Struct(Vec<Column<'a>>),
}

fn numbers<T: ArrowNativeType>(array: &ArrayRef) -> ScalarBuffer<T> {
    let data = array.to_data();
    ScalarBuffer::new(data.buffers()[0].clone(), data.offset(), data.len())
}

impl<'a> Column<'a> {
    pub(super) fn new(array: &'a ArrayRef) -> Outcome<Self> {
        let cells = match array.data_type() {
            DataType::Null => Cells::Null,
            DataType::Boolean => Cells::Bool(array.as_boolean()),
            DataType::Int8 => Cells::I8(numbers(array)),
            DataType::Int16 => Cells::I16(numbers(array)),
            DataType::Int32 | DataType::Date32 | DataType::Interval(IntervalUnit::YearMonth) => {
                Cells::I32(numbers(array))
            }
            DataType::Int64 | DataType::Timestamp(..) | DataType::Duration(_) => Cells::I64(numbers(array)),
            DataType::Float32 => Cells::F32(numbers(array)),
            DataType::Float64 => Cells::F64(numbers(array)),
            DataType::Decimal128(..) => Cells::Decimal(numbers(array)),
            DataType::Interval(IntervalUnit::MonthDayNano) => Cells::Interval(numbers(array)),
            DataType::Utf8 => Cells::Text(array.as_string()),
            DataType::Binary => Cells::Bytes(array.as_binary()),
            DataType::List(_) => {
                let list = array.as_list::<i32>();
                Cells::List(list.value_offsets(), Box::new(Self::new(list.values())?))
            }
            DataType::Map(..) => {
                let map = array.as_map();
                Cells::Map(map.value_offsets(), Box::new([Self::new(map.keys())?, Self::new(map.values())?]))
            }
            DataType::Struct(_) => Cells::Struct(Self::all(array.as_struct().columns())?),
            other => bad_call!("the type {} is not supported; cast it", type_name(other)),
        };
        Ok(Self { nulls: array.nulls().cloned(), cells })
    }

    pub(super) fn all(arrays: &'a [ArrayRef]) -> Outcome<Vec<Self>> {
        arrays.iter().map(Self::new).collect()
    }

    #[inline]
    pub(super) fn get(&self, row: usize) -> Value<'a> {
        match &self.cells {
            _ if self.nulls.as_ref().is_some_and(|nulls| nulls.is_null(row)) => Value::Null,
            Cells::Bool(cells) => cells.value(row).into(),
            Cells::I8(cells) => Value::Int(cells[row].into()),
            Cells::I16(cells) => Value::Int(cells[row].into()),
            Cells::I32(cells) => cells[row].into(),
            Cells::I64(cells) => cells[row].into(),
            Cells::F32(cells) => Value::Float(cells[row].into()),
            Cells::F64(cells) => cells[row].into(),
            Cells::Decimal(cells) => cells[row].into(),
            Cells::Text(cells) => StringArray::value(cells, row).into(),
            Cells::Bytes(cells) => BinaryArray::value(cells, row).into(),
            _ => self.nested(row),
        }
    }

    fn nested(&self, row: usize) -> Value<'a> {
        let range = |offsets: &[i32]| offsets[row] as usize..offsets[row + 1] as usize;
        match &self.cells {
            Cells::Interval(cells) => {
                let IntervalMonthDayNano { months, days, nanoseconds } = cells[row];
                [months.into(), days.into(), nanoseconds / 1000].into_iter().collect()
            }
            Cells::List(offsets, items) => range(offsets).map(|item| items.get(item)).collect(),
            Cells::Map(offsets, parts) => {
                Value::Map(range(offsets).map(|entry| (parts[0].get(entry), parts[1].get(entry))).collect())
            }
            Cells::Struct(fields) => fields.iter().map(|field| field.get(row)).collect(),
            _ => Value::Null,
        }
    }
}

/// Builds an array of one type. A value that is too large for that type is an error.
pub(super) struct Builder {
    data_type: DataType,
    nulls: NullBufferBuilder,
    bytes: Vec<u8>,
    offsets: Vec<i32>,
    children: Vec<Builder>,
}

impl Builder {
    pub(super) fn new(data_type: &DataType) -> Self {
        let children = match data_type {
            DataType::List(item) | DataType::Map(item, _) => vec![Self::new(item.data_type())],
            DataType::Struct(fields) => fields.iter().map(|field| Self::new(field.data_type())).collect(),
            _ => Vec::new(),
        };
        Self {
            data_type: data_type.clone(),
            nulls: NullBufferBuilder::new(0),
            bytes: vec![],
            offsets: vec![0],
            children,
        }
    }

    pub(super) fn push(&mut self, value: &Value) -> Outcome<()> {
        fn narrow<T: TryFrom<i64>>(value: &Value) -> Outcome<T> {
            T::try_from(value.int()).ok().or_overflow()
        }
        match &self.data_type {
            DataType::Null => {}
            DataType::Boolean => self.bytes.push(value.is_true().into()),
            DataType::Int8 => self.put(narrow::<i8>(value)?.to_ne_bytes()),
            DataType::Int16 => self.put(narrow::<i16>(value)?.to_ne_bytes()),
            DataType::Int32 | DataType::Date32 | DataType::Interval(IntervalUnit::YearMonth) => {
                self.put(narrow::<i32>(value)?.to_ne_bytes())
            }
            DataType::Int64 | DataType::Timestamp(..) | DataType::Duration(_) => self.put(value.int().to_ne_bytes()),
            DataType::Float32 => self.put((value.float() as f32).to_ne_bytes()),
            DataType::Float64 => self.put(value.float().to_ne_bytes()),
            DataType::Decimal128(precision, _) => self.put(within(value.digits(), *precision)?.to_ne_bytes()),
            DataType::Interval(IntervalUnit::MonthDayNano) => {
                let part = |index: usize| value.list().get(index).unwrap_or(&Value::Null);
                self.put(narrow::<i32>(part(0))?.to_ne_bytes());
                self.put(narrow::<i32>(part(1))?.to_ne_bytes());
                self.put(part(2).int().checked_mul(1000).or_overflow()?.to_ne_bytes());
            }
            DataType::Utf8 | DataType::Binary => {
                self.bytes.extend_from_slice(value.bytes());
                self.end_at(self.bytes.len())?;
            }
            DataType::List(_) => {
                value.list().iter().try_for_each(|item| self.children[0].push(item))?;
                self.end_at(self.children[0].nulls.len())?;
            }
            DataType::Map(..) => {
                let entries = &mut self.children[0];
                for (key, value) in value.entries() {
                    entries.children[0].push(key)?;
                    entries.children[1].push(value)?;
                    entries.nulls.append_non_null();
                }
                self.end_at(self.children[0].nulls.len())?;
            }
            DataType::Struct(_) => {
                for (index, field) in self.children.iter_mut().enumerate() {
                    field.push(value.list().get(index).unwrap_or(&Value::Null))?;
                }
            }
            other => bad_call!("the type {} is not supported; cast it", type_name(other)),
        }
        self.nulls.append(!value.is_null());
        Ok(())
    }

    fn put<const N: usize>(&mut self, bytes: [u8; N]) {
        self.bytes.extend_from_slice(&bytes);
    }

    fn end_at(&mut self, offset: usize) -> Outcome<()> {
        let Ok(offset) = i32::try_from(offset) else {
            bad_call!("the results of one batch of rows pass 2 GiB; SET datafusion.execution.batch_size lower")
        };
        self.offsets.push(offset);
        Ok(())
    }

    pub(super) fn finish(mut self) -> Outcome<ArrayRef> {
        let rows = self.nulls.len();
        let buffers = match self.data_type {
            DataType::Null => return Ok(new_null_array(&DataType::Null, rows)),
            DataType::Boolean => vec![BooleanBuffer::collect_bool(rows, |row| self.bytes[row] != 0).into_inner()],
            DataType::Utf8 | DataType::Binary => vec![Buffer::from_vec(self.offsets), Buffer::from_vec(self.bytes)],
            DataType::List(_) | DataType::Map(..) => vec![Buffer::from_vec(self.offsets)],
            DataType::Struct(_) => vec![],
            _ => vec![Buffer::from_slice_ref(&self.bytes)],
        };
        let children = self.children.into_iter().map(|child| Ok(child.finish()?.to_data()));
        let data = ArrayData::builder(self.data_type).len(rows).nulls(self.nulls.finish()).buffers(buffers);
        Ok(make_array(data.child_data(children.collect::<Outcome<_>>()?).build()?))
    }
}

pub(super) fn array_of<'a>(
    data_type: &DataType,
    values: impl IntoIterator<Item = Outcome<Value<'a>>>,
) -> Outcome<ArrayRef> {
    let mut builder = Builder::new(data_type);
    values.into_iter().try_for_each(|value| builder.push(&value?))?;
    builder.finish()
}

/// The digits of a decimal, if there are no more than `precision`.
pub(super) fn within(digits: i128, precision: u8) -> Outcome<i128> {
    use datafusion::arrow::datatypes::{Decimal128Type, DecimalType};
    if Decimal128Type::is_valid_decimal_precision(digits, precision) { Ok(digits) } else { Err(Fault::overflow()) }
}
