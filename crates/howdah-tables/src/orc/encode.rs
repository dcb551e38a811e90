//! Encodes the streams of a column.
//!
//! The library's encoder of integers fails on some skewed values, and writes large ones of under 64 bits so that other
//! readers get another number.

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::compute::{cast, filter, is_not_null};
use arrow::datatypes::{DataType, Float32Type, Float64Type, Int8Type, Int64Type, TimestampMicrosecondType};
use arrow::error::ArrowError;
use orc_rust::proto::column_encoding::Kind as Encoding;
use orc_rust::proto::stream::Kind;

use super::run_writer::{write_bytes, write_flags, write_numbers};
use super::time;

/// The streams of a column, before compression.
pub(super) struct Encoded {
    pub(super) encoding: Encoding,
    pub(super) streams: Vec<(Kind, Vec<u8>)>,
}

pub(super) fn encode(column: &ArrayRef) -> Result<Encoded, ArrowError> {
    let present = is_not_null(column)?;
    let (values, mut streams) = (filter(column, &present)?, Vec::new());
    if column.null_count() > 0 {
        streams.push((Kind::Present, write_flags(present.values())));
    }
    let (encoding, data) = match values.data_type() {
        DataType::Boolean => (Encoding::Direct, write_flags(values.as_boolean().values())),
        DataType::Int8 => (Encoding::Direct, write_bytes(values.as_primitive::<Int8Type>().values().inner())),
        DataType::Float32 => {
            let floats = values.as_primitive::<Float32Type>().values();
            (Encoding::Direct, floats.iter().flat_map(|it| it.to_le_bytes()).collect())
        }
        DataType::Float64 => {
            let floats = values.as_primitive::<Float64Type>().values();
            (Encoding::Direct, floats.iter().flat_map(|it| it.to_le_bytes()).collect())
        }
        DataType::Utf8 | DataType::Binary => {
            let values = cast(&values, &DataType::Binary)?;
            let (values, offsets) = (values.as_binary::<i32>().values(), values.as_binary::<i32>().offsets());
            streams.push((Kind::Length, write_numbers(&Vec::from_iter(offsets.lengths().map(|it| it as i64)), false)));
            (Encoding::DirectV2, values[offsets[0] as usize..offsets[offsets.len() - 1] as usize].to_vec())
        }
        DataType::Timestamp(..) => {
            let moments = values.as_primitive::<TimestampMicrosecondType>().values();
            let (seconds, fractions): (Vec<_>, Vec<_>) = moments.iter().copied().map(time::stored_parts).unzip();
            streams.push((Kind::Secondary, write_numbers(&fractions, false)));
            (Encoding::DirectV2, write_numbers(&seconds, true))
        }
        _ => {
            let numbers = cast(&values, &DataType::Int64)?;
            (Encoding::DirectV2, write_numbers(numbers.as_primitive::<Int64Type>().values(), true))
        }
    };
    streams.push((Kind::Data, data));
    Ok(Encoded { encoding, streams })
}
