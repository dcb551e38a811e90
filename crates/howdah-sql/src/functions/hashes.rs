//! Spark's hashes of whole values, on which users' bucketing and sampling depend.

use bigdecimal::num_bigint::BigInt;
use datafusion::arrow::datatypes::{DataType, IntervalUnit, TimeUnit};
use twox_hash::XxHash64;

use super::fault::{Outcome, bad_call};
use super::scalar::{Row, Scalars};
use super::value::{Value, ok};
use crate::dialect::type_name;

type Hasher = fn(u64, &[u8]) -> u64;

pub(super) fn define(functions: &mut Scalars) {
    functions.add("hash", "any, any... -> int", |r| ok(of_row(r, murmur3)? as i32)).seeing_nulls();
    functions.add("xxhash64", "any, any... -> bigint", |r| ok(of_row(r, XxHash64::oneshot)? as i64)).seeing_nulls();
}

fn of_row(r: Row, hasher: Hasher) -> Outcome<u64> {
    r.values.iter().enumerate().try_fold(42, |seed, (index, value)| of_value(value, r.kind(index), seed, hasher))
}

/// Each hash is the seed of the next.
fn of_value(value: &Value, data_type: &DataType, seed: u64, hasher: Hasher) -> Outcome<u64> {
    let hash = |bytes: &[u8]| Ok(hasher(seed, bytes));
    // There is one zero and one NaN.
    let float = if value.float().is_nan() { f64::NAN } else { value.float() + 0.0 };
    match data_type {
        DataType::Map(..) => bad_call!("a map cannot be hashed"),
        _ if value.is_null() => Ok(seed),
        DataType::Boolean => hash(&i32::from(value.is_true()).to_le_bytes()),
        DataType::Int8
        | DataType::Int16
        | DataType::Int32
        | DataType::Date32
        | DataType::Interval(IntervalUnit::YearMonth) => hash(&(value.int() as i32).to_le_bytes()),
        DataType::Int64
        | DataType::Timestamp(TimeUnit::Microsecond, _)
        | DataType::Duration(_)
        | DataType::Decimal128(..=18, _) => hash(&(value.digits() as i64).to_le_bytes()),
        DataType::Decimal128(..) => hash(&BigInt::from(value.digits()).to_signed_bytes_be()),
        DataType::Float32 => hash(&(float as f32).to_le_bytes()),
        DataType::Float64 => hash(&float.to_le_bytes()),
        DataType::Utf8 | DataType::Binary => hash(value.bytes()),
        DataType::List(item) => {
            value.list().iter().try_fold(seed, |seed, value| of_value(value, item.data_type(), seed, hasher))
        }
        DataType::Struct(fields) => value
            .list()
            .iter()
            .zip(fields)
            .try_fold(seed, |seed, (value, field)| of_value(value, field.data_type(), seed, hasher)),
        other => bad_call!("the type {} is not supported", type_name(other)),
    }
}

/// Unlike the published Murmur3, Spark's mixes each of the last bytes as a signed word.
fn murmur3(seed: u64, bytes: &[u8]) -> u64 {
    let (words, rest) = bytes.as_chunks::<4>();
    let words = words.iter().copied().map(u32::from_le_bytes).chain(rest.iter().map(|byte| *byte as i8 as u32));
    let mixed = words.fold(seed as u32, |hash, word| {
        let word = word.wrapping_mul(0xcc9e_2d51).rotate_left(15).wrapping_mul(0x1b87_3593);
        (hash ^ word).rotate_left(13).wrapping_mul(5).wrapping_add(0xe654_6b64)
    });
    let hash = mixed ^ bytes.len() as u32;
    let hash = (hash ^ (hash >> 16)).wrapping_mul(0x85eb_ca6b);
    let hash = (hash ^ (hash >> 13)).wrapping_mul(0xc2b2_ae35);
    (hash ^ (hash >> 16)).into()
}
