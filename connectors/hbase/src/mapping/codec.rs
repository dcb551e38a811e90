//! Turns the bytes of cells into an array, and back.

use std::sync::Arc;

use arrow::array::{ArrayRef, ArrowPrimitiveType, AsArray, BinaryArray, BooleanArray, PrimitiveArray};
use arrow::datatypes::{DataType, Float32Type, Float64Type, Int8Type, Int16Type, Int32Type, Int64Type};
use howdah_tables::{Error, HiveCells, Result, relabel};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum Storage {
    /// As a field of a Hive text file.
    Text,
    /// As HBase's `Bytes.toBytes` writes it: big-endian.
    Binary,
}

/// Matches the types that have a binary form of fixed width, as `$number`, and else gives `$other`.
macro_rules! with_number {
    ($data_type:expr, $number:ident => $body:expr, $other:expr) => {
        with_number!(@ $data_type, $number, $body, $other,
            Int8 Int8Type, Int16 Int16Type, Int32 Int32Type, Int64 Int64Type, Float32 Float32Type, Float64 Float64Type)
    };
    (@ $data_type:expr, $number:ident, $body:expr, $other:expr, $($variant:ident $arrow:ident),*) => {
        match $data_type {
            $(DataType::$variant => {
                type $number = $arrow;
                $body
            })*
            _ => $other,
        }
    };
}

pub(super) struct Codec<'a> {
    pub(super) properties: &'a [(String, String)],
    pub(super) zone: &'a str,
}

impl Codec<'_> {
    /// As in Hive, bytes that spell no value are NULL, and those after a binary number are ignored.
    pub(super) fn decode<'a>(
        &self,
        cells: impl Iterator<Item = Option<&'a [u8]>>,
        data_type: &DataType,
        storage: Storage,
    ) -> Result<ArrayRef> {
        Ok(match (storage, data_type) {
            (Storage::Text, _) => {
                let mut column = HiveCells::new(data_type, self.properties, self.zone)?;
                cells.for_each(|cell| column.push(cell));
                relabel(&column.finish()?, data_type).map_err(Error::Invalid)?
            }
            (_, DataType::Boolean) => Arc::new(BooleanArray::from_iter(cells.map(|cell| Some(*cell?.first()? != 0)))),
            _ => with_number!(
                data_type,
                Number => {
                    let number = |cell: &[u8]| Some(<Number as ArrowPrimitiveType>::Native::from_be_bytes(*cell.first_chunk()?));
                    Arc::new(PrimitiveArray::<Number>::from_iter(cells.map(|cell| number(cell?))))
                },
                Arc::new(BinaryArray::from_iter(cells))
            ),
        })
    }

    pub(super) fn encode(&self, array: &ArrayRef, storage: Storage) -> Result<BinaryArray> {
        Ok(match (storage, array.data_type()) {
            (Storage::Text, data_type) => HiveCells::new(data_type, self.properties, self.zone)?.print(array)?,
            (_, DataType::Boolean) => array.as_boolean().iter().map(|value| value.map(|it| [u8::from(it)])).collect(),
            (_, data_type) => with_number!(
                data_type,
                Number => array.as_primitive::<Number>().iter().map(|value| value.map(|it| it.to_be_bytes())).collect(),
                array.as_binary().clone()
            ),
        })
    }
}
