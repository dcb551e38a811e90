//! Row groups are skipped by their statistics, but only by those that can be trusted.

use std::sync::Arc;

use arrow::array::{Float64Array, Int32Array};
use arrow::datatypes::DataType::*;
use howdah_tables::Comparison::{self, *};
use howdah_tables::{Bound, Condition};
use parquet::file::metadata::ParquetMetaData;
use parquet::file::properties::WriterProperties;
use parquet::file::statistics::Statistics;
use proptest::prelude::*;

use crate::{Fixture, column, file, parquet, parquet_with, seeded, with_footer};

fn rows_read(bytes: &[u8], condition: Condition) -> usize {
    Fixture { condition, ..file("a.parquet", bytes) }.rows().len()
}

fn with_statistics(bytes: Vec<u8>, statistics: Statistics) -> Vec<u8> {
    with_footer(bytes, |footer| {
        let mut group = footer.row_group(0).clone();
        group.columns_mut()[0] = group.column(0).clone().into_builder().set_statistics(statistics).build().unwrap();
        ParquetMetaData::new(footer.file_metadata().clone(), vec![group])
    })
}

#[test]
fn old_signed_statistics_are_not_trusted() {
    let is = |bound| Condition::Compare(0, Equal, bound);
    let cities = parquet(&[("v", column(Utf8, "'Lima' 'Oslo'"))]);
    assert_eq!(rows_read(&cities, is(Bound::Bytes("Rome".into()))), 0);
    let wrong = |is_old| Statistics::byte_array(Some("Lima".into()), Some("Lima".into()), None, Some(0), is_old);
    assert_eq!(rows_read(&with_statistics(cities.clone(), wrong(false)), is(Bound::Bytes("Oslo".into()))), 0);
    // The library writes such statistics only if they are said to be fit for old readers.
    let Statistics::ByteArray(old) = wrong(true) else { unreachable!() };
    let old = Statistics::ByteArray(old.with_backwards_compatible_min_max(true));
    assert_eq!(rows_read(&with_statistics(cities, old), is(Bound::Bytes("Oslo".into()))), 2);
}

#[test]
fn a_missing_null_count_is_not_zero() {
    let values = |values| parquet(&[("v", column(Int32, values))]);
    assert_eq!(rows_read(&values("1 2"), Condition::IsNull(0)), 0);
    assert_eq!(rows_read(&values("null null"), Condition::IsNotNull(0)), 0);
    let uncounted = with_statistics(values("1 null"), Statistics::int32(Some(1), Some(1), None, None, false));
    assert_eq!(rows_read(&uncounted, Condition::IsNull(0)), 2);
}

#[test]
fn nan_may_be_anywhere() {
    let bytes = parquet(&[("v", Arc::new(Float64Array::from(vec![4.0, f64::NAN])))]);
    let read = |comparison, value| rows_read(&bytes, Condition::Compare(0, comparison, Bound::Float(value)));
    assert_eq!([read(NotEqual, 4.0), read(Greater, 9.0), read(GreaterOrEqual, 9.0)], [2, 2, 2]);
    assert_eq!([read(Less, 4.0), read(Equal, 9.0)], [0, 0]);
}

#[test]
fn statistics_are_read_in_the_tables_types() {
    let read = |declared, bound| {
        let table = file("a.parquet", parquet(&[("V", column(Int32, "9 10"))])).declare(&[("v", declared)]);
        Fixture { condition: Condition::Compare(0, Equal, bound), ..table }.rows().len()
    };
    assert_eq!([read(Decimal128(12, 2), Bound::Whole(900)), read(Decimal128(12, 2), Bound::Whole(9))], [2, 0]);
    assert_eq!(read(Utf8, Bound::Bytes("9".into())), 2);
    let stale = file("v=1/a.parquet", parquet(&[("v", column(Int32, "7")), ("n", column(Int32, "7"))]));
    assert_eq!(Fixture { condition: Condition::Compare(0, Equal, Bound::Whole(1)), ..stale }.rows().len(), 1);
}

proptest! {
    #![proptest_config(seeded(100))]

    #[test]
    fn a_group_of_one_row_is_read_exactly_if_it_passes(
        values in prop::collection::vec(prop::option::of(-2..3), 1..8),
        comparison in prop::sample::select(&[Equal, NotEqual, Less, LessOrEqual, Greater, GreaterOrEqual][..]),
    ) {
        let passes = |value: i32, comparison: Comparison| match comparison {
            Equal => value == 0,
            NotEqual => value != 0,
            Less => value < 0,
            LessOrEqual => value <= 0,
            Greater => value > 0,
            GreaterOrEqual => value >= 0,
        };
        let properties = WriterProperties::builder().set_max_row_group_row_count(Some(1)).build();
        let bytes = parquet_with(&[("v", Arc::new(Int32Array::from(values.clone())))], properties);
        let expected = values.iter().flatten().filter(|value| passes(**value, comparison)).count();
        prop_assert_eq!(rows_read(&bytes, Condition::Compare(0, comparison, Bound::Whole(0))), expected);
    }
}
