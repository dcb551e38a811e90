//! Which files a table has, and the columns in the names of its folders.

use arrow::datatypes::DataType::*;
use howdah_tables::Kind;

use crate::{column, file, instant, parquet};

#[test]
fn a_folder_gives_its_column_even_if_some_files_store_it() {
    let rewritten = parquet(&[("DAY", column(Utf8, "'stale'")), ("n", column(Int64, "2"))]);
    let table = file("day=1/a.parquet", parquet(&[("n", column(Int64, "1"))])).with("day=2/a.parquet", rewritten);
    let table = table.with("Day=3/a.parquet", parquet(&[("n", column(Int64, "3")), ("day", column(Boolean, "true"))]));
    assert_eq!(table.rows(), ["{'n':3,'Day':3}", "{'n':1,'Day':1}", "{'n':2,'Day':2}"]);
    assert_eq!(table.declare(&[("day", Utf8), ("n", Int64)]).rows()[2], "{'n':2,'day':'2'}");
    let table = file("day=1/a.json", r#"{"n":1}"#).with("day=2/a.json", r#"{"n":2,"day":"stale"}"#);
    assert_eq!(table.rows(), ["{'day':1,'n':1}", "{'day':2,'n':2}"]);
    assert_eq!(file("day=1/a.csv", "day,n\nstale,5").rows(), ["{'day':1,'n':5}"]);
}

#[test]
fn a_partition_column_has_the_type_that_keeps_its_values() {
    for (one, other, data_type) in [
        ("1", "__HIVE_DEFAULT_PARTITION__", Int32),
        ("1", "3000000000", Int64),
        ("1", "18446744073709551617", Decimal128(20, 0)),
        ("1", "1.5", Float64),
        ("1.1", "1.10", Utf8),
        ("12", "01", Utf8),
        ("true", "false", Utf8),
        ("2026-01-02", "0001-01-01", Date32),
        ("2026-01-02", "2026-01-02 03%3A04%3A05", instant()),
    ] {
        let table = file(&format!("p={one}/a.txt"), "x").with(&format!("p={other}/a.txt"), "y");
        assert_eq!(table.types()[1], data_type, "{one} {other}");
    }
    file("p=x/a.txt", "x").declare(&[("p", Int32)]).is_refused(&["p=x", "INT"]);
    file("p=1/a.txt", "x").with("q=1/a.txt", "y").is_refused(&["p=1", "q=1"]);
    let table = file("p=1/q=a%2Fb/a.txt", "x").at("p=1");
    assert_eq!(table.rows(), ["{'value':'x','q':'a/b'}"]);
    let base = table.path("");
    assert_eq!(table.option("basePath", &base).rows(), ["{'value':'x','p':1,'q':'a/b'}"]);
}

#[test]
fn unfinished_and_hidden_files_are_left_out() {
    let table = file("a.txt", "x").with("b.txt._COPYING_", "y").with("_temporary/c.txt", "z").with(".d.txt", "z");
    assert_eq!(table.rows(), ["{'value':'x'}"]);
    assert_eq!(table.at("*").rows(), ["{'value':'x'}"]);
    assert_eq!(
        file("a.txt", "x").with("b.csv", "y").using(Kind::Text).option("pathGlobFilter", "*.txt").rows(),
        ["{'value':'x'}"]
    );
}

#[test]
fn a_table_with_a_log_is_refused_by_any_path_into_it() {
    for (marker, kind) in [
        ("_delta_log/0.json", "Delta"),
        (".hoodie/hoodie.properties", "Hudi"),
        ("_spark_metadata/0", "streaming"),
        ("metadata/v1.metadata.json", "Iceberg"),
        ("metadata/00001-72c5.gz.metadata.json", "Iceberg"),
    ] {
        for path in ["", "t", "t/data", "t/data/p=1/a.txt", "t/data/*/*.txt", "*/data/p=1", "{t,u}/d*"] {
            let table = file(&format!("t/{marker}"), "{}").with("t/data/p=1/a.txt", "x").using(Kind::Text);
            table.at(path).is_refused(&[kind, "/t holds"]);
        }
    }
    for folder in
        ["base_0000002", "base_0000002_v0000011", "delta_0000001_0000001_0000", "delete_delta_0000003_0000003"]
    {
        for path in ["", "p=1/*", "*/*/a.txt"] {
            file(&format!("p=1/{folder}/a.txt"), "x").at(path).is_refused(&["ACID", folder]);
        }
    }
    for folder in ["metadata", "base_2026", "delta_20260101_20260131"] {
        assert_eq!(file(&format!("{folder}/a.txt"), "x").rows().len(), 1);
    }
    assert_eq!(file("_delta_log/0.json", r#"{"add":1}"#).at("_delta_log/*.json").rows(), ["{'add':1}"]);
}
