//! What is written reads back the same.

use std::sync::Arc;

use arrow::array::{ArrayRef, Float64Array, IntervalYearMonthArray, RecordBatch, StringArray};
use arrow::datatypes::DataType::{self, *};
use arrow::datatypes::{Field, Schema, TimeUnit};
use howdah_hadoop::{FilePath, FileSystems, OutputJob};
use howdah_tables::{Kind, Result, TableWriter, round_decimals};
use parquet::basic::Compression;
use proptest::prelude::*;

use crate::{Fixture, RUNTIME, column, footer_of, instant, seeded};

/// Writes each row as a batch of its own.
pub(crate) fn write(
    kind: Kind,
    columns: &[(&str, ArrayRef)],
    options: &[(&str, &str)],
    partitioned_by: &[&str],
) -> Result<Fixture> {
    let batch = RecordBatch::try_from_iter(columns.to_vec())?;
    let rows = (0..batch.num_rows()).map(|row| batch.slice(row, 1));
    write_batches(kind, rows.collect(), options, partitioned_by, 1 << 30)
}

pub(crate) fn write_batches(
    kind: Kind,
    batches: Vec<RecordBatch>,
    options: &[(&str, &str)],
    partitioned_by: &[&str],
    memory: usize,
) -> Result<Fixture> {
    let table = Fixture::new().at("t").in_zone("Asia/Tokyo");
    let (target, file_systems) = (FilePath::local(table.path("t"))?, FileSystems::new(Default::default()));
    let options = Vec::from_iter(options.iter().map(|(key, value)| (key.to_string(), value.to_string())));
    let partitioned_by = Vec::from_iter(partitioned_by.iter().map(ToString::to_string));
    let writer = TableWriter::new(kind, &options, &target, &batches[0].schema(), &partitioned_by, table.zone)?;
    let job = RUNTIME.block_on(OutputJob::begin(&file_systems, &target, false, &[]))?;
    let create = |name: &str| job.target().create_blocking(&file_systems, RUNTIME.handle(), "attempt", name);
    let (files, _) = writer.write(0, batches.into_iter(), memory, create)?;
    RUNTIME.block_on(job.commit(files))?;
    Ok(table)
}

fn stored(table: &Fixture, name: &str) -> Vec<u8> {
    std::fs::read(table.path(&format!("t/{name}"))).unwrap()
}

#[test]
fn nanoseconds_are_kept_and_whole_microseconds_are_written_for_spark() {
    let moments =
        |values| write(Kind::Parquet, &[("v", column(Timestamp(TimeUnit::Nanosecond, None), values))], &[], &[]);
    assert_eq!(moments("1000 2000").unwrap().types(), [Timestamp(TimeUnit::Microsecond, None)]);
    let mut rows = moments("1000 2001").unwrap().rows();
    rows.sort();
    assert_eq!(rows, ["{'v':'1970-01-01T00:00:00.000001'}", "{'v':'1970-01-01T00:00:00.000002001'}"]);
}

#[test]
fn intervals_come_back_from_parquet() {
    let months: ArrayRef = Arc::new(IntervalYearMonthArray::from(vec![14]));
    let waits = column(DataType::new_list(Duration(TimeUnit::Microsecond), true), "[1500000]");
    let table = write(Kind::Parquet, &[("m", months.clone()), ("w", waits.clone())], &[], &[]).unwrap();
    assert_eq!(table.types(), [months.data_type().clone(), waits.data_type().clone()]);
    assert_eq!(table.rows(), ["{'m':'1 years 2 mons','w':['PT1.5S']}"]);
}

#[cfg(all(feature = "avro", feature = "orc"))]
#[test]
fn extreme_and_old_values_come_back_from_the_formats_of_hive() {
    let moments = "'0001-01-01T00:00:00Z' '1969-12-31T20:00:00.125Z' '9999-12-31T14:59:59.999Z' null";
    let columns = [
        ("n", column(Int64, "-9223372036854775808 9223372036854775807 0 null")),
        ("f", Arc::new(Float64Array::from(vec![Some(f64::NAN), Some(f64::NEG_INFINITY), Some(5e-324), None]))),
        ("s", column(Utf8, "'é' '' ' ' null")),
        ("b", column(Binary, "'00ff' '' '0a' null")),
        ("d", column(Date32, "'0001-01-01' '1582-10-04' '1582-10-15' null")),
        ("t", column(instant(), moments)),
        ("l", column(Timestamp(TimeUnit::Microsecond, None), "'1500-03-01T00:00:00' 0 1 null")),
    ];
    let expected = write(Kind::Parquet, &columns, &[], &[]).unwrap().rows();
    let types = columns.clone().map(|(name, values)| (name, values.data_type().clone()));
    for name in ["orc", "avro", "textfile"] {
        let (kind, options) = howdah_tables::SerDe::stored_as(name).unwrap().format().unwrap();
        let given = Vec::from_iter(options.iter().map(|(key, value)| (&**key, &**value)));
        let mut table = write(kind, &columns, &given, &[]).unwrap().using(kind).declare(&types);
        table.definition.options = options;
        assert_eq!(table.rows(), expected, "{name}");
    }
}

#[test]
fn a_format_that_is_only_read_is_refused_by_name() {
    for kind in [Kind::Delta, Kind::SequenceFile, Kind::OpenCsv, Kind::HiveJson] {
        let error = write(kind, &[("v", column(Utf8, "'x'"))], &[], &[]).err().unwrap();
        assert!(error.to_string().contains(&format!("{} can be read but not written", kind.name())));
    }
}

#[test]
fn parquet_has_the_codec_and_row_groups_that_were_asked_for() {
    let options = [("compression", "LZ4"), ("max_row_group_size", "2")];
    let table = write(Kind::Parquet, &[("v", column(Int8, "1 2 3"))], &options, &[]).unwrap();
    let footer = footer_of(&stored(&table, "part-00000.parquet"));
    assert_eq!((footer.num_row_groups(), footer.row_group(0).column(0).compression()), (2, Compression::LZ4_RAW));
}

#[test]
fn special_numbers_and_instants_come_back_from_every_format() {
    let numbers = Arc::new(Float64Array::from(vec![f64::NAN, f64::NEG_INFINITY]));
    let columns = [("v", numbers as ArrayRef), ("t", column(instant(), "1 2")), ("p", column(instant(), "0 null"))];
    for kind in [Kind::Parquet, Kind::Csv, Kind::Json] {
        let table = write(kind, &columns, &[], &["P"]).unwrap().declare(&[("v", Float64), ("t", instant())]);
        assert!(std::fs::exists(table.path("t/p=1970-01-01 09%3A00%3A00")).unwrap());
        assert_eq!(
            table.rows(),
            [
                "{'v':'NaN','t':'1970-01-01T00:00:00.000001Z','p':'1970-01-01T00:00:00Z'}",
                "{'v':'-Infinity','t':'1970-01-01T00:00:00.000002Z'}"
            ]
        );
    }
}

#[test]
fn text_is_written_as_its_options_say() {
    let columns = [("s", column(Utf8, "'' null")), ("t", column(instant(), "0 null"))];
    let options = [
        ("header", "false"),
        ("sep", ";"),
        ("nullValue", "NA"),
        ("timestampFormat", "d/M/yyyy HH:mmXXX"),
        ("timeZone", "UTC"),
    ];
    assert_eq!(
        stored(&write(Kind::Csv, &columns, &options, &[]).unwrap(), "part-00000.csv"),
        b"\"\";1/1/1970 00:00Z\nNA;NA\n"
    );
    assert_eq!(
        stored(&write(Kind::Text, &[("s", column(Utf8, "'a' null"))], &[], &[]).unwrap(), "part-00000.txt"),
        b"a\n\n"
    );
    assert!(write(Kind::Text, &columns, &[], &[]).is_err_and(|error| error.to_string().contains("one column")));
    let bad = write(Kind::Csv, &columns, &[("timestamp_format", "%Q")], &[]);
    assert!(bad.is_err_and(|error| error.to_string().contains("%Q")));
}

proptest! {
    #![proptest_config(seeded(100))]

    #[test]
    fn any_string_comes_back_from_csv(
        values in prop::collection::vec(prop::option::of("[a\"\\\\!,\r\n #]{1,6}"), 1..6),
        escape in "[\"\\\\!]",
    ) {
        let columns = [("v", Arc::new(StringArray::from(values)) as ArrayRef)];
        let csv = write(Kind::Csv, &columns, &[("escape", &escape)], &[]).unwrap();
        let csv = csv.declare(&[("v", Utf8)]).option("escape", &escape);
        prop_assert_eq!(csv.rows(), write(Kind::Parquet, &columns, &[], &[]).unwrap().rows());
    }

    #[test]
    fn a_decimal_is_rounded_half_away_from_zero(thousandths in -99_999..100_000i64, has_exponent in any::<bool>()) {
        let text = if has_exponent { format!("{thousandths}e-3") } else { format!("{:.3}", thousandths as f64 / 1000.0) };
        let batch = RecordBatch::try_from_iter([("v", Arc::new(StringArray::from(vec![text])) as ArrayRef)]).unwrap();
        let rounded = round_decimals(&batch, &Arc::new(Schema::new(vec![Field::new("v", Decimal128(5, 2), true)]))).unwrap();
        let hundredths = (thousandths + 5 * thousandths.signum()) / 10;
        prop_assert_eq!(rounded.column(0), &column(Decimal128(5, 2), &format!("{:.2}", hundredths as f64 / 100.0)));
    }
}
