//! Hive's text, in lines and in SequenceFiles. The site tier checks the same rules against Spark.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray};
use arrow::datatypes::DataType::{self, *};
use arrow::datatypes::Field;
use howdah_tables::{HiveCells, Kind};
use proptest::collection::{btree_map, vec};
use proptest::option;
use proptest::prelude::*;
use serde_json::json;

use crate::writing::write;
use crate::{Fixture, column, fields, file, instant, seeded};

fn map_of(value: DataType) -> DataType {
    let (key, value) = (Field::new("key", Utf8, false), Field::new("value", value, true));
    Field::new_map("", "entries", key, value, false, true).data_type().clone()
}

fn text(contents: impl AsRef<[u8]>, columns: &[(&str, DataType)]) -> Fixture {
    file("000000_0", contents).using(Kind::HiveText).declare(columns)
}

/// What each of `cells` reads as.
fn values(data_type: DataType, cells: &[&str]) -> String {
    let rows = text(cells.join("\n") + "\n", &[("v", data_type)]).in_zone("America/Los_Angeles").rows();
    Vec::from_iter(rows.iter().map(|row| row.strip_prefix("{'v':").map_or("-", |it| &it[..it.len() - 1]))).join(" ")
}

#[test]
fn a_value_that_does_not_parse_is_null() {
    assert_eq!(values(Int8, &["-128", "+7", "1.9", "128", " 1", "1e2", "", "-", "\\N"]), "-128 7 1 - - - - - -");
    assert_eq!(values(Float64, &[" 1.5f ", "-Infinity", "inf", "nan", "1,5"]), "1.5 '-Infinity' - - -");
    assert_eq!(values(Boolean, &["TRUE", "false", "1", "t"]), "true false - -");
    assert_eq!(values(Decimal128(5, 2), &["1.005", "1e2", "1000", " 2"]), "1.01 100.00 - -");
    assert_eq!(values(Date32, &["2026-1-2", "2026-02-30", "20260102"]), "'2026-01-02' '2026-03-02' -");
    assert_eq!(values(Binary, &["QUJD", "QQ", "a!"]), "'QUJD' 'QQ==' 'YSE='");
    let times = ["2026-11-01 01:30:00", "2026-01-02 3:4:5.1234567", "2026-01-02", "2026-01-02T03:04:05"];
    assert_eq!(values(instant(), &times), "'2026-11-01T09:30:00Z' '2026-01-02T11:04:05.123456Z' - -");
}

#[test]
fn each_level_of_nesting_has_its_separator() {
    let inner = fields(&[("a", Int32), ("b", DataType::new_list(Utf8, true))]);
    let columns = [("m", map_of(inner)), ("l", DataType::new_list(Int32, true)), ("s", Utf8)];
    let table = text("k\x031\x04x\x05y\x02k\x032\x02\\N\x033\x02j\x011\x02\x02z\x01\x01extra\n\x01\\N\n", &columns);
    assert_eq!(table.rows(), ["{'m':{'k':{'a':1,'b':['x','y']},'j':null},'l':[1,null,null],'s':''}", "{'m':{}}"]);
    assert_eq!(table.scan(u64::MAX, Some(&[2])).unwrap(), ["{'s':''}", "{}"]);
    let deep = (0..8).fold(Int32, |inner, _| DataType::new_list(inner, true));
    text("1", &[("v", deep.clone())]).is_refused(&["column v", "8 separators"]);
    assert_eq!(text("1", &[("v", deep)]).option("hive.serialization.extend.nesting.levels", "true").rows().len(), 1);
}

#[test]
fn properties_choose_the_delimiters_the_escape_the_null_and_the_encoding() {
    let columns = [("a", Utf8), ("b", Utf8)];
    let table = |contents: &[u8]| text(contents, &columns).option("field.delim", ",");
    assert_eq!(table(b"x\\,\\n\\\\,y\\").option("escape.delim", "\\").rows(), [r"{'a':'x,\n\\','b':'y\\'}"]);
    assert_eq!(table(b",\\N").option("serialization.null.format", "").rows(), [r"{'b':'\\N'}"]);
    assert_eq!(table(b"x,y,z").option("serialization.last.column.takes.rest", "true").rows(), ["{'a':'x','b':'y,z'}"]);
    assert_eq!(table(b"\xe9,y").option("serialization.encoding", "ISO-8859-1").rows(), ["{'a':'é','b':'y'}"]);
    assert_eq!(text(b"x\xfey", &columns).option("serialization.format", "-2").rows(), ["{'a':'x','b':'y'}"]);
    file("a", "x").using(Kind::HiveText).is_refused(&["declare them"]);
}

#[test]
fn the_header_and_the_footer_of_each_file_are_left_out() {
    let table =
        || text("h\n1\n2\nf\n", &[("v", Utf8)]).with("000001_0", "h\n3\r\nf").option("skip.header.line.count", "1");
    for cut in 1..9 {
        assert_eq!(table().scan(cut, None).unwrap().concat().replace(['{', '}', 'v', ':', '\''], ""), "12f3f");
    }
    let table = table().option("skip.footer.line.count", "1").setting("howdah.input.packSize", "1");
    assert_eq!(table.rows(), ["{'v':'1'}", "{'v':'2'}", "{'v':'3'}"]);
    let mut long = text("1\n".repeat(100), &[("v", Int8)]);
    let count = |table: &Fixture| {
        let opened = table.open().unwrap();
        let mut files = opened.files().to_vec();
        files[0].block_size = 50;
        opened.splits(&files, 1, false, &table.settings).unwrap().len()
    };
    assert_eq!(count(&long), 4);
    long = long.option("skip.footer.line.count", "1");
    assert_eq!(count(&long), 1);
}

/// A SequenceFile of `Text` values, with a sync marker before each but the first.
pub(crate) fn sequence_file(rows: &[&str]) -> Vec<u8> {
    let classes = b"SEQ\x06\x22org.apache.hadoop.io.BytesWritable\x19org.apache.hadoop.io.Text\0\0\0\0\0\0";
    let sync = b"0123456789abcdef";
    let record = |row: &&str| {
        [&[0, 0, 0, 5 + row.len() as u8, 0, 0, 0, 4, 0, 0, 0, 0, row.len() as u8], row.as_bytes()].concat()
    };
    [&classes[..], sync, &Vec::from_iter(rows.iter().map(record)).join(&[&[0xff; 4], &sync[..]].concat()[..])].concat()
}

#[test]
fn a_row_in_a_sequence_file_may_hold_a_line_break_and_is_read_once() {
    let table = file("000000_0", sequence_file(&["1\x01a\nb", "2", "3\x01c"])).using(Kind::SequenceFile);
    let table = table.declare(&[("n", Int32), ("s", Utf8)]);
    for cut in [7, 50, 100, 1000] {
        assert_eq!(table.scan(cut, None).unwrap(), [r"{'n':1,'s':'a\nb'}", "{'n':2}", "{'n':3,'s':'c'}"]);
    }
}

#[test]
fn open_csv_has_its_own_rules_for_quotes() {
    let lines = [r#"a,"b,c""#, r#""d ""e"" \" f",g\h"#, ",", "", r#"one, "two",three"#, r#"n,"open"#];
    let table = file("a", lines.join("\n")).using(Kind::OpenCsv).declare(&[("a", Utf8), ("b", Utf8)]);
    let expected = [
        "{'a':'a','b':'b,c'}",
        r"{'a':'d \'e\' \' f','b':'gh'}",
        "{'a':'','b':''}",
        "{}",
        "{'a':'one','b':'two'}",
        "{'a':'n'}",
    ];
    assert_eq!(table.rows(), expected);
    let table = file("a", "'1';'x;y'").using(Kind::OpenCsv).declare(&[("a", Int32), ("b", Utf8)]);
    assert_eq!(table.option("separatorChar", ";").option("quoteChar", "'").rows(), ["{'a':1,'b':'x;y'}"]);
}

#[test]
fn hives_json_knows_a_column_in_any_case_or_by_position() {
    let table = file("a", "{\"N\":1,\"_col1\":\"2026-11-01 01:30:00\",\"more\":[]}\n{}").using(Kind::HiveJson);
    let table = table.declare(&[("n", Int32), ("t", instant())]).in_zone("America/Los_Angeles");
    assert_eq!(table.rows(), ["{'n':1,'t':'2026-11-01T09:30:00Z'}", "{}"]);
}

#[test]
fn a_value_that_would_break_its_row_is_not_written() {
    let refusal = |data_type, values, options: &[(&str, &str)]| {
        write(Kind::HiveText, &[("v", column(data_type, values))], options, &[]).err().unwrap().to_string()
    };
    assert!(refusal(Utf8, r"'a\nb'", &[]).contains(r#"column v: its value "a\nb" holds '\n'"#));
    assert!(refusal(DataType::new_list(Utf8, true), "['a,b']", &[("collection.delim", ",")]).contains("ESCAPED BY"));
    assert!(refusal(Float64, "1.5", &[("field.delim", "."), ("escape.delim", "\\")]).contains("holds '.'"));
    assert!(refusal(Int32, "1", &[("skip.header.line.count", "1")]).contains("skip.header.line.count"));
    assert!(refusal(Duration(arrow::datatypes::TimeUnit::Microsecond), "1", &[]).contains("INTERVAL DAY TO SECOND"));
}

#[test]
fn cells_are_fields_with_no_row_around_them() {
    let (list, properties) = (DataType::new_list(Utf8, true), [("collection.delim".into(), ",".into())]);
    let mut cells = HiveCells::new(&list, &properties, "UTC").unwrap();
    [Some(&b"a\n\x01,b"[..]), None].into_iter().for_each(|cell| cells.push(cell));
    let array = cells.finish().unwrap();
    assert_eq!(&array, &column(list, r"['a\n\u0001','b'] null"));
    let printed: ArrayRef = Arc::new(cells.print(&array).unwrap());
    assert_eq!(Vec::from_iter(printed.as_binary::<i32>()), [Some(&b"a\n\x01,b"[..]), None]);
}

proptest! {
    #![proptest_config(seeded(12))]

    #[test]
    fn what_is_written_is_read_back_at_every_split_size(
        rows in vec((option::of(any::<i32>()), option::of("[aé,:|\\\\N\n\r]{0,5}"), btree_map("[ab,:]{1,2}", vec("[x:\\\\\u{4}]{1,2}", 1..3), 0..3)), 1..4),
    ) {
        let json = |value: &dyn Fn(usize) -> serde_json::Value| (0..rows.len()).map(|row| format!("{} ", value(row))).collect::<String>();
        let types = [("n", Int32), ("s", Utf8), ("m", map_of(DataType::new_list(Utf8, true)))];
        let texts = [json(&|row| json!(rows[row].0)), json(&|row| json!(rows[row].1)), json(&|row| json!(rows[row].2))];
        let columns = Vec::from_iter(types.iter().zip(&texts).map(|((name, it), text)| (*name, column(it.clone(), text))));
        let options = [("field.delim", "|"), ("collection.delim", ","), ("mapkey.delim", ":"), ("escape.delim", "\\")];
        let table = write(Kind::HiveText, &columns, &options, &[]).unwrap().using(Kind::HiveText).declare(&types);
        let table = options.iter().fold(table, |table, (key, value)| table.option(key, value));
        let expected = write(Kind::Parquet, &columns, &[], &[]).unwrap().rows();
        for cut in 1..=table.open().unwrap().files()[0].length {
            prop_assert_eq!(&table.scan(cut, None).unwrap(), &expected, "cut every {} bytes", cut);
        }
    }

    #[test]
    fn any_bytes_are_a_row_for_each_line_at_every_split_size(
        lines in vec(vec(prop::sample::select(b"\x01\x02\x03\x04\\N1-.: \xff\",".to_vec()), 0..12), 1..5),
        kind in prop::sample::select(vec![Kind::HiveText, Kind::OpenCsv]),
    ) {
        let nested = map_of(fields(&[("a", DataType::new_list(Float32, true)), ("b", Binary)]));
        let table = match kind {
            Kind::OpenCsv => text([lines.join(&b'\n'), vec![b'\n']].concat(), &[("s", Utf8), ("t", instant())]).using(kind),
            _ => text([lines.join(&b'\n'), vec![b'\n']].concat(), &[("m", nested), ("s", Utf8), ("t", instant())]).option("escape.delim", "\\"),
        };
        let whole = table.rows();
        prop_assert_eq!(whole.len(), lines.len());
        for cut in 1..=lines.concat().len() + lines.len() {
            prop_assert_eq!(&table.scan(cut as u64, None).unwrap(), &whole);
        }
    }
}
