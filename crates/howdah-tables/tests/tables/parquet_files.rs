//! Parquet files that differ from one another, from their table, or from the specification.

use std::sync::Arc;

use arrow::array::{ArrayRef, Date32Array, TimestampMicrosecondArray};
use arrow::datatypes::DataType::{self, *};
use arrow::datatypes::{Field, TimeUnit};
use parquet::data_type::{Int96, Int96Type};
use parquet::file::metadata::{KeyValue, ParquetMetaData};
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::parser::parse_message_type;
use proptest::prelude::*;
use proptest::sample::Index;

use crate::{Fixture, column, fields, file, instant, parquet, parquet_with, seeded, with_footer};

fn one(data_type: DataType, values: &str) -> Fixture {
    file("a.parquet", parquet(&[("v", column(data_type, values))]))
}

fn map(entries: &str, key: &str, value: DataType, is_nullable: bool) -> DataType {
    let (key, value) = (Field::new(key, Utf8, false), Field::new("val", value, is_nullable));
    Field::new_map("", entries, key, value, false, true).data_type().clone()
}

#[test]
fn files_are_merged_by_name_in_any_case_and_at_any_depth() {
    let required = |names: &[&str]| Struct(names.iter().map(|name| Field::new(*name, Int32, false)).collect());
    let list = |item| DataType::new_list(item, false);
    for (early, late, rows) in [
        ((Int32, "1"), (Int64, "3000000000"), ["1", "3000000000"]),
        ((UInt64, "18446744073709551615"), (Int8, "-1"), ["18446744073709551615", "-1"]),
        ((Decimal128(3, 2), "1.25"), (Decimal128(5, 0), "12345"), ["1.25", "12345.00"]),
        ((Null, "null"), (LargeUtf8, "'x'"), ["", "'x'"]),
        ((required(&["a"]), "{'a':1}"), (required(&["b", "A"]), "{'A':2,'b':3}"), ["{'a':1}", "{'a':2,'b':3}"]),
        ((list(required(&["a"])), "[{'a':1}]"), (list(required(&["b"])), "[{'b':2}]"), ["[{'a':1}]", "[{'b':2}]"]),
        (
            (map("key_value", "key", Int32, false), "{'k':1}"),
            (map("map", "k", Int64, true), "{'k':null}"),
            ["{'k':1}", "{'k':null}"],
        ),
    ] {
        let table = one(early.0, early.1).with("b.parquet", parquet(&[("V", column(late.0, late.1))]));
        assert_eq!(table.rows(), rows.map(|row| if row.is_empty() { "{}".into() } else { format!("{{'v':{row}}}") }));
    }
    let text = parquet(&[("v", column(fields(&[("a", Utf8)]), "{}"))]);
    one(required(&["a"]), "{'a':1}").with("b.parquet", text).is_refused(&[
        "v.a is INT in",
        "a.parquet",
        "STRING in",
        "b.parquet",
    ]);
    let twins = file("a.parquet", parquet(&[("Id", column(Int8, "1")), ("ID", column(Int8, "2"))]));
    assert_eq!(twins.rows(), ["{'Id':1,'ID':2}"]);
    twins.declare(&[("id", Int8)]).is_refused(&["Id or ID", "case"]);
}

#[test]
fn unsigned_numbers_are_widened() {
    let types = [UInt8, UInt16, UInt32, UInt64].map(|unsigned| one(unsigned, "1").types().remove(0));
    assert_eq!(types, [Int16, Int32, Int64, Decimal128(20, 0)]);
}

#[test]
fn a_declared_type_never_changes_a_value() {
    let nanoseconds = Timestamp(TimeUnit::Nanosecond, None);
    for (stored, value, declared) in [
        (Float64, "1.9", Int64),
        (Float64, "0.1", Float32),
        (Int64, "3000000000", Int32),
        (Int64, "9007199254740993", Float64),
        (Decimal128(4, 3), "1.005", Decimal128(4, 2)),
        (Int32, "2", Boolean),
        (Utf8, "'1'", Int32),
        (instant(), "1", Date32),
        (nanoseconds, "1", instant()),
        (DataType::new_list(Float64, true), "[1.5]", DataType::new_list(Int64, true)),
        (fields(&[("a", Float64)]), "{'a':1.5}", fields(&[("A", Int64)])),
    ] {
        one(stored, value).declare(&[("V", declared)]).is_refused(&["a.parquet", "column V"]);
    }
    assert_eq!(one(Int32, "7").declare(&[("V", Decimal128(12, 1)), ("absent", Utf8)]).rows(), ["{'V':7.0}"]);
}

fn written_by_spark(version: &str, keys: &[(&str, &str)]) -> WriterProperties {
    let pairs = keys.iter().copied().chain([("version", version)]);
    let pairs = pairs.map(|(key, value)| KeyValue::new(format!("org.apache.spark.{key}"), value.to_owned()));
    WriterProperties::builder().set_key_value_metadata(Some(pairs.collect())).build()
}

fn int96(julian_day: u32, properties: WriterProperties) -> Vec<u8> {
    let schema = Arc::new(parse_message_type("message m { required int96 v; }").unwrap());
    let mut file = SerializedFileWriter::new(Vec::new(), schema, Arc::new(properties)).unwrap();
    let mut group = file.next_row_group().unwrap();
    let mut values = group.next_column().unwrap().unwrap();
    values.typed::<Int96Type>().write_batch(&[Int96::from(vec![0, 0, julian_day])], None, None).unwrap();
    values.close().unwrap();
    group.close().unwrap();
    file.into_inner().unwrap()
}

#[test]
fn int96_is_an_instant_and_merges_with_other_units() {
    let table = one(Timestamp(TimeUnit::Millisecond, Some("+01:00".into())), "1");
    let table = table.with("b.parquet", int96(5_373_484, WriterProperties::default())).in_zone("Asia/Tokyo");
    assert_eq!(table.types(), [instant()]);
    assert_eq!(table.rows(), ["{'v':'1970-01-01T00:00:00.001Z'}", "{'v':'9999-12-31T00:00:00Z'}"]);
}

#[test]
fn the_legacy_calendar_is_known_by_the_footer() {
    // The Julian 0001-01-01, 1000-02-29 and 1582-10-04, and the day after that.
    let days: ArrayRef = Arc::new(Date32Array::from(vec![-719_164, -354_221, -141_428, -141_427]));
    let dates = |properties| file("a.parquet", parquet_with(&[("v", days.clone())], properties));
    let moved = ["0001-01-01", "1000-03-01", "1582-10-04", "1582-10-15"].map(|day| format!("{{'v':'{day}'}}"));
    assert_eq!(dates(written_by_spark("2.4.8", &[])).rows(), moved);
    assert_eq!(dates(written_by_spark("4.0.0", &[("legacyDateTime", "")])).rows(), moved);
    assert_eq!(dates(WriterProperties::default()).option("datetimeRebaseMode", "legacy").rows(), moved);
    assert_eq!(dates(written_by_spark("10.0.0", &[])).rows()[2], "{'v':'1582-10-14'}");
    dates(WriterProperties::default()).option("datetimeRebaseMode", "EXCEPTION").is_refused(&["Julian"]);

    let year_one = |version| file("a.parquet", int96(1_721_424, written_by_spark(version, &[]))).rows().remove(0);
    assert_eq!(
        [year_one("3.0.3"), year_one("3.1.0")],
        ["{'v':'0001-01-01T00:00:00Z'}", "{'v':'0000-12-30T00:00:00Z'}"]
    );
    // Midnight in Los Angeles, whose clocks were 7:52:58 behind.
    let midnight = TimestampMicrosecondArray::from(vec![(-719_164 * 24 + 8) * 3_600_000_000]).with_timezone("UTC");
    let properties = written_by_spark("3.2.0", &[("legacyDateTime", ""), ("timeZone", "America/Los_Angeles")]);
    let table = file("a.parquet", parquet_with(&[("v", Arc::new(midnight))], properties));
    assert_eq!(table.rows(), ["{'v':'0001-01-01T07:52:58Z'}"]);
}

fn three_rows() -> Vec<u8> {
    let properties = WriterProperties::builder().set_dictionary_enabled(false).set_max_row_group_row_count(Some(2));
    parquet_with(
        &[("v", column(Int64, "1 2 3")), ("l", column(DataType::new_list(Utf8, true), "['a'] [] null"))],
        properties.build(),
    )
}

#[test]
fn mistakes_in_a_footer_hide_no_row() {
    let no_dictionary = with_footer(three_rows(), |footer| {
        let mut groups = footer.row_groups().to_vec();
        for column in groups.iter_mut().flat_map(|group| group.columns_mut()) {
            *column = column.clone().into_builder().set_dictionary_page_offset(Some(0)).build().unwrap();
        }
        ParquetMetaData::new(footer.file_metadata().clone(), groups)
    });
    // The total, 3, is between the end of the schema and the list of two row groups.
    let mut no_total = three_rows();
    let total = no_total.windows(4).position(|bytes| bytes == [0x16, 6, 0x19, 0x2c]).unwrap();
    no_total[total + 1] = 0;
    assert_eq!(crate::footer_of(&no_total).file_metadata().num_rows(), 0);
    // A 15th field that is a list, where Parquet has a number.
    let mut foreign = with_footer(three_rows(), |footer| {
        let mut groups = footer.row_groups().to_vec();
        let column = groups[0].column(0).clone().into_builder().set_bloom_filter_length(Some(0x0eee_eeee));
        groups[0].columns_mut()[0] = column.build().unwrap();
        ParquetMetaData::new(footer.file_metadata().clone(), groups)
    });
    let number = foreign.windows(5).position(|bytes| bytes == [0xdc, 0xbb, 0xf7, 0xee, 0x01]).unwrap();
    foreign[number - 1] += 9 - 5;
    foreign[number..number + 5].copy_from_slice(&[0x1c, 0x18, 1, b'x', 0]);
    for bytes in [no_dictionary, no_total, foreign] {
        let table = file("a.parquet", bytes);
        for cut in [50, 200, u64::MAX] {
            assert_eq!(table.scan(cut, Some(&[0])).unwrap(), ["{'v':1}", "{'v':2}", "{'v':3}"]);
            assert_eq!(table.scan(cut, Some(&[])).unwrap().len(), 3);
        }
    }
}

#[test]
fn damaged_files_are_skipped_only_when_asked() {
    let table = file("a.parquet", &three_rows()[..100]).with("b.parquet", three_rows());
    table.is_refused(&["a.parquet", "footer"]);
    assert_eq!(table.setting("howdah.files.ignoreCorruptFiles", "true").rows().len(), 3);
    let table = file("a.csv.gz", "this is not gzip").with("b.csv", "n\n1");
    table.is_refused(&["a.csv.gz", "gzip"]);
    assert_eq!(table.setting("howdah.files.ignoreCorruptFiles", "true").rows(), ["{'n':1}"]);
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn any_damage_gives_rows_or_names_the_file(at in any::<Index>(), byte in any::<u8>()) {
        let mut bytes = three_rows();
        *at.get_mut(&mut bytes) = byte;
        if let Err(error) = file("a.parquet", bytes).scan(u64::MAX, None) {
            prop_assert!(error.to_string().contains("a.parquet"), "{error}");
        }
    }
}

#[test]
fn a_variant_is_refused_by_name_and_its_neighbours_are_read() {
    let variant = column(fields(&[("value", Binary), ("metadata", Binary)]), "{'value':'00','metadata':'010000'}");
    let schema = r#"{"type":"struct","fields":[{"name":"id","type":"integer"},{"name":"v","type":"variant"}]}"#;
    let noted = KeyValue::new("org.apache.spark.sql.parquet.row.metadata".into(), schema.to_owned());
    let properties = WriterProperties::builder().set_key_value_metadata(Some(vec![noted])).build();
    let table = file("a.parquet", parquet_with(&[("id", column(Int32, "1")), ("v", variant)], properties));
    table.is_refused(&["a.parquet", "column v", "VARIANT"]);
    assert_eq!(table.scan(u64::MAX, Some(&[0])).unwrap(), ["{'id':1}"]);
}
