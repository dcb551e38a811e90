//! ORC. Spark 4.1 wrote `spark.orc` in Los Angeles, with zstd, from the view `wider` of the site tier.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, RecordBatch};
use arrow::datatypes::DataType::{self, *};
use arrow::datatypes::{IntervalUnit, TimeUnit};
use howdah_tables::{Bound, Comparison, Condition, Kind};

use crate::writing::{write, write_batches};
use crate::{Fixture, column, file, instant};

pub(crate) const SPARKS: &[u8] = include_bytes!("spark.orc");

fn sparks(columns: &[(&str, DataType)]) -> Fixture {
    file("a.orc", SPARKS).declare(columns).in_zone("America/Los_Angeles")
}

#[test]
fn every_type_that_spark_writes_is_read() {
    let table = sparks(&[]);
    let noted =
        [Timestamp(TimeUnit::Microsecond, None), Interval(IntervalUnit::YearMonth), Duration(TimeUnit::Microsecond)];
    assert!(table.types().ends_with(&noted));
    let first = "{'id':1,'flag':true,'tiny':1,'small':2,'whole':3,'big':4,'single':1.5,'precise':2.25e-7,'money':12.34,\
        'huge':1.0000000001,'words':'é, \\'x\\'','limited':'é, \\'x\\'','bytes':'AP8Q','day':'2026-01-02',\
        'moment':'2026-07-02T10:04:05.678901Z','items':[1,null,3],'grid':[['a','b'],['c']],\
        'pairs':{'k':{'a':1,'b':[0.5,1.0]},'l':null},\
        'nested':{'at':'2026-07-02T10:04:05.678901Z','days':['2026-01-02',null],'note':'é, \\'x\\''},\
        'local_time':'1500-03-01T01:02:03.000004','months':'1 years 2 mons','span':'PT93784.5S'}";
    assert_eq!(table.rows()[0], first);
}

#[test]
fn old_values_are_rebased_and_another_zone_sees_the_same_on_its_clock() {
    let table = sparks(&[("day", Date32), ("moment", instant())]);
    let rows = table.rows();
    assert_eq!(rows[2], "{'day':'0001-01-01','moment':'0001-01-01T07:52:58Z'}");
    assert_eq!(rows[7], "{'day':'1970-01-01','moment':'1970-01-01T04:00:00.125Z'}");
    assert_eq!(
        [&rows[8][20..], &rows[9][20..]],
        ["'moment':'2026-11-01T08:30:00Z'}", "'moment':'2026-11-01T09:30:00Z'}"]
    );
    let rows = table.in_zone("UTC").rows();
    assert_eq!(rows[3], "{'day':'9999-12-31','moment':'9999-12-31T23:59:59.999999Z'}");
    assert_eq!(rows[4], "{'day':'1582-10-04','moment':'1582-10-04T12:00:00.500Z'}");
    assert_eq!(rows[6], "{'day':'1969-12-31','moment':'1969-12-31T12:00:00.125Z'}");
}

#[test]
fn a_stripe_is_skipped_only_if_its_statistics_rule_it_out() {
    use Comparison::*;
    let is_read = |name, data_type, comparison, bound| {
        let mut table = sparks(&[(name, data_type)]);
        table.condition = Condition::Compare(0, comparison, bound);
        !table.rows().is_empty()
    };
    assert!(is_read("id", Int64, Equal, Bound::Whole(10)) && !is_read("id", Int64, Greater, Bound::Whole(10)));
    assert!(!is_read("added", Int64, NotEqual, Bound::Whole(0)));
    assert!(is_read("id", Utf8, Equal, Bound::Bytes("9".into())));
    let (text, money) = (|it: &str| Bound::Bytes(it.into()), Decimal128(12, 3));
    assert!(is_read("words", Utf8, Greater, text("é")) && !is_read("words", Utf8, Greater, text("ê")));
    assert!(is_read("money", money.clone(), Equal, Bound::Whole(12_340)));
    assert!(!is_read("money", money, Equal, Bound::Whole(12_341)));
    assert!(is_read("single", Float32, Greater, Bound::Float(1e300)), "NaN is greater");
    assert!(is_read("day", Date32, Equal, Bound::Whole(-719_162)), "the calendars differ");
}

#[test]
fn the_columns_of_old_hive_go_by_position() {
    let table =
        || write(Kind::Orc, &[("_col0", column(Int32, "1")), ("_col1", column(Utf8, "'x'"))], &[], &[]).unwrap();
    assert_eq!(table().rows(), ["{'_col0':1,'_col1':'x'}"]);
    assert_eq!(table().declare(&[("n", Int64), ("s", Utf8), ("added", Utf8)]).rows(), ["{'n':1,'s':'x'}"]);
    table().declare(&[("n", Int64)]).is_refused(&["2 columns go by position"]);
    let named = || write(Kind::Orc, &[("a", column(Int32, "1"))], &[], &[]).unwrap().declare(&[("b", Int32)]);
    assert_eq!(named().rows(), ["{}"]);
    assert_eq!(named().option("positionalEvolution", "true").rows(), ["{'b':1}"]);
}

#[test]
fn each_stripe_is_read_once_whatever_the_split_size_and_the_codec() {
    let numbers = |from: i64| Arc::new(Int64Array::from_iter_values(from..from + 5)) as ArrayRef;
    let batches = Vec::from_iter((0..4).map(|it| RecordBatch::try_from_iter([("v", numbers(5 * it))]).unwrap()));
    for codec in ["none", "snappy", "zlib", "zstd", "lz4"] {
        // With no memory, each batch is a stripe.
        let mut table = write_batches(Kind::Orc, batches.clone(), &[("compression", codec)], &[], 0).unwrap();
        for cut in [3, 17, 60, 1000] {
            assert_eq!(table.scan(cut, None).unwrap(), Vec::from_iter((0..20).map(|it| format!("{{'v':{it}}}"))));
            assert_eq!(table.scan(cut, Some(&[])).unwrap().len(), 20);
        }
        table.condition = Condition::Compare(0, Comparison::Equal, Bound::Whole(7));
        assert_eq!(table.rows(), Vec::from_iter((5..10).map(|it| format!("{{'v':{it}}}"))));
    }
}

#[test]
fn what_orc_cannot_hold_or_mean_is_refused_by_name() {
    let refusal = |values| write(Kind::Orc, &[("v", values)], &[], &[]).err().unwrap().to_string();
    assert!(refusal(column(Decimal128(5, 2), "1.5")).contains("v is of type DECIMAL(5,2)"));
    assert!(refusal(column(DataType::new_list(Int8, true), "[1]")).contains("v is of type ARRAY"));
    assert!(refusal(column(Date32, "'1582-10-10'")).contains("no 1582-10-10"));
    assert!(refusal(column(instant(), "-500000")).contains("last second before 1970"));
    let names = ["operation", "originalTransaction", "bucket", "rowId", "currentTransaction", "row"];
    write(Kind::Orc, &names.map(|name| (name, column(Int32, "1"))), &[], &[]).unwrap().is_refused(&["ACID"]);
    file("a.orc", "id,name\n1,x\n").is_refused(&["a.orc", "may not be ORC"]);
}
