//! JSON.

use arrow::datatypes::DataType::{self, *};
use arrow::datatypes::Field;
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::{Fixture, fields, file, instant, seeded};

fn json(text: &str) -> Fixture {
    file("t.json", text.replace('\'', "\""))
}

#[test]
fn types_are_merged_as_spark_merges_them() {
    for (one, other, data_type, read) in [
        ("7", "18446744073709551557", Decimal128(20, 0), "18446744073709551557"),
        ("7", "NaN", Float64, "'NaN'"),
        ("'none'", "{'a': 1.50}", Utf8, r"'{\'a\': 1.50}'"),
        ("true", "1.10", Utf8, "'1.10'"),
        ("null", "[]", DataType::new_list(Utf8, true), "[]"),
        ("[1]", "[2.5,null]", DataType::new_list(Float64, true), "[2.5,null]"),
        ("{'b':1,'e':{}}", "{'a':'x','B':2}", fields(&[("a", Utf8), ("b", Int64)]), "{'a':'x','b':2}"),
        ("{'e':1}", "{'E':'x','e':2}", fields(&[("E", Utf8), ("e", Int64)]), "{'E':'x','e':2}"),
    ] {
        let table = json(&format!("{{'v':{one}}}\n{{'v':{other}}}"));
        assert_eq!((table.types(), table.rows().pop().unwrap()), (vec![data_type], format!("{{'v':{read}}}")));
    }
}

#[test]
fn a_late_field_is_read_or_named() {
    let text = "{'a':1,'s':{'x':1}}\n".repeat(3000) + "{'late':2}";
    assert_eq!(json(&text).rows().pop().unwrap(), "{'late':2}");
    let sampled = |text: &str| json(text).option("schema_infer_max_rec", "1");
    sampled(&text).is_refused(&["t.json", "late", "samplingRatio"]);
    assert_eq!(sampled(&text).scan(u64::MAX, Some(&[0])).unwrap().len(), 3001);
    sampled("{'s':[{'x':1}]}\n{'s':[{'inner':1}]}").is_refused(&["inner"]);
    sampled("{'a':[9]}\n{'a':[9.99]}").is_refused(&["9.99", "line 2"]);
}

#[test]
fn arrays_and_objects_over_several_lines_are_rows() {
    for text in [
        "[{'n':1},{'n':2}]",
        "[\n {'n': 1},\n {'n': 2}\n]\n",
        "[{'n':1},\n{'n':2}]",
        "{\n'n':1\n}\n{'n':\n2}",
        "\u{feff}{'n':1}\r\n \r\n[]\n{'n':2}",
    ] {
        assert_eq!(json(text).rows(), ["{'n':1}", "{'n':2}"], "{text}");
        assert_eq!(json(text).declare(&[("N", Int8)]).rows(), ["{'N':1}", "{'N':2}"], "{text}");
    }
    json("[\n{'n':1}]").option("multiLine", "false").is_refused(&["line 1", "array", "multiLine"]);
    json("[\n{'n':1},\n{'n':2}").is_refused(&["ends inside"]);
    json("[1,2]").is_refused(&["one object"]);
}

#[test]
fn bad_rows_fail_unless_a_mode_says_otherwise() {
    let text = "{'n':1}\n{'n':\n{'n':'x','s':{'a':1,'b':[1,'y']}}\n{'n':4} {'n':5}\n{'n':6}";
    let columns = [("n", Int64), ("s", fields(&[("a", Int64), ("b", DataType::new_list(Int64, true))])), ("bad", Utf8)];
    let table = |mode| json(text).declare(&columns).option("mode", mode).option("columnNameOfCorruptRecord", "bad");
    table("FAILFAST").is_refused(&["t.json", "line 2"]);
    assert_eq!(table("DROPMALFORMED").rows(), ["{'n':1}", "{'n':4}", "{'n':6}"]);
    let rows = table("PERMISSIVE").scan(5, Some(&[0, 1])).unwrap();
    assert_eq!(rows, ["{'n':1}", "{}", "{'s':{'a':1}}", "{'n':4}", "{}", "{'n':6}"]);
    assert_eq!(json("{'n':1}\noops").option("mode", "PERMISSIVE").rows(), ["{'n':1}", "{'_corrupt_record':'oops'}"]);
}

#[test]
fn declared_types_are_read_as_spark_writes_them() {
    let (key, value) = (Field::new("k", Int32, false), Field::new("v", Float32, true));
    let map = Field::new_map("", "pairs", key, value, false, true).data_type().clone();
    let table = json("{'m':{'7':'-Infinity','8':0.1},'b':'AP8=','t':86400,'d':1.005,'d':2.005}");
    assert_eq!(
        table.declare(&[("m", map), ("b", Binary), ("t", instant()), ("d", Decimal128(3, 2))]).rows(),
        ["{'m':{'7':'-Infinity','8':0.1},'b':'AP8=','t':'1970-01-02T00:00:00Z','d':2.01}"]
    );
    assert_eq!(file("t.json", r"{'a':'\ud83d\udc18\ud83d\n'}").rows(), ["{'a':'🐘\u{fffd}\\n'}"]);
}

#[test]
fn nesting_is_read_up_to_its_limit() {
    let nested = |depth| "{'a':".repeat(depth) + "1" + &"}".repeat(depth);
    assert_eq!(json(&nested(128)).rows(), [nested(128)]);
    json(&nested(129)).is_refused(&["t.json", "limit of 128"]);
    json(&"[".repeat(1_000_000)).is_refused(&["limit of 128"]);
}

fn any_value() -> impl Strategy<Value = Value> {
    let scalar = prop_oneof![
        any::<bool>().prop_map(Value::from),
        any::<f64>().prop_map(Value::from),
        ".{0,4}".prop_map(Value::from)
    ];
    scalar.prop_recursive(3, 12, 3, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..3).prop_map(Value::from),
            prop::collection::btree_map(".{0,2}", inner, 0..3).prop_map(Value::from_iter),
        ]
    })
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn any_value_reads_as_its_text(value in any_value()) {
        let text = value.as_str().map_or_else(|| value.to_string(), String::from);
        let expected = if value.is_null() { json!({}) } else { json!({"v": text}) };
        let table = file("t.json", json!({"v": value}).to_string()).declare(&[("v", Utf8)]);
        prop_assert_eq!(table.rows(), [expected.to_string().replace('"', "'")]);
    }

    #[test]
    fn a_line_is_taken_exactly_if_it_is_json(text in r#"([\[\]{},:" 01.e\\é-]|"a"|null|u00e9){1,7}"#) {
        let line = format!("{{\"v\":{text}}}");
        let rows = file("t.json", &line).declare(&[("v", Utf8)]).scan(u64::MAX, None);
        prop_assert_eq!(rows.is_ok(), serde_json::from_str::<serde::de::IgnoredAny>(&line).is_ok());
    }
}
