//! Delta, from logs that are written here. The site tier reads Spark's, with their checkpoints.

use arrow::datatypes::DataType::*;
use howdah_tables::{Bound, Comparison, Condition, Kind};
use parquet::file::properties::WriterProperties;
use serde_json::{Value, json};

use crate::{Fixture, column, fields, parquet_with};

fn member(name: &str, data_type: Value, id: u8) -> Value {
    let metadata = json!({"delta.columnMapping.id": id, "delta.columnMapping.physicalName": format!("col-{id}")});
    json!({"name": name, "type": data_type, "nullable": true, "metadata": metadata})
}

/// A vector that is kept in the log: a Roaring bitmap in Z85.
fn deletion_vector(rows: [u16; 2]) -> Value {
    const DIGITS: &[u8] = b"0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#";
    let words = [1_681_511_377, 1, 0, 0, 12_346, 1, 1 << 16, 16, u32::from(rows[0]) | u32::from(rows[1]) << 16];
    let digits =
        |word: u32| (0..5).rev().map(move |place| DIGITS[(word.swap_bytes() / 85u32.pow(place) % 85) as usize]);
    let text: String = words.into_iter().flat_map(digits).map(char::from).collect();
    json!({"storageType": "i", "pathOrInlineDv": text, "sizeInBytes": 36, "cardinality": 2})
}

fn add(path: &str, day: Value, deleted: Value) -> Value {
    json!({"add": {"path": path, "partitionValues": {"col-1": day}, "size": 1, "modificationTime": 0,
        "dataChange": true, "deletionVector": deleted}})
}

/// Its second commit removes one file and two rows of another. A fourth file was never committed.
fn table(features: &[&str]) -> Fixture {
    let inner = json!({"type": "struct", "fields": [member("inner", json!("string"), 4)]});
    let columns = [member("day", json!("date"), 1), member("n", json!("long"), 2), member("s", inner, 3)];
    let features = [&["deletionVectors", "columnMapping"], features].concat();
    let first = [
        json!({"protocol": {"minReaderVersion": 3, "minWriterVersion": 7, "readerFeatures": features, "writerFeatures": features}}),
        json!({"metaData": {"id": "t", "format": {"provider": "parquet", "options": {}}, "partitionColumns": ["day"],
            "schemaString": json!({"type": "struct", "fields": columns}).to_string(),
            "configuration": {"delta.columnMapping.mode": "name", "delta.columnMapping.maxColumnId": "4"}}}),
        add("x%20y/a%25.parquet", json!("2026-01-02"), Value::Null),
        add("removed.parquet", Value::Null, Value::Null),
    ];
    let remove = |path: &str| json!({"remove": {"path": path, "dataChange": true}});
    let second = [
        remove("removed.parquet"),
        remove("x%20y/a%25.parquet"),
        add("x%20y/a%25.parquet", json!("2026-01-02"), deletion_vector([0, 3])),
        add("b.parquet", Value::Null, Value::Null),
    ];
    let log = |actions: &[Value]| actions.iter().map(|action| format!("{action}\n")).collect::<String>();
    let pairs = || WriterProperties::builder().set_max_row_group_row_count(Some(2)).build();
    let numbers = |values| parquet_with(&[("col-2", column(Int32, values))], pairs());
    let nested = column(fields(&[("col-4", Utf8)]), "{'col-4':'x'}");
    Fixture::new()
        .with("t/_delta_log/00000000000000000000.json", log(&first))
        .with("t/_delta_log/00000000000000000001.json", log(&second))
        .with("t/x y/a%.parquet", numbers("10 11 12 13 14"))
        .with("t/b.parquet", parquet_with(&[("col-3", nested)], pairs()))
        .with("t/removed.parquet", numbers("20"))
        .with("t/uncommitted.parquet", numbers("30"))
        .at("t")
}

#[test]
fn the_current_version_is_read_without_its_deleted_rows_and_by_its_current_names() {
    let mut table = table(&[]);
    let kept = |n| format!("{{'day':'2026-01-02','n':{n}}}");
    for cut in [40, 100, u64::MAX] {
        assert_eq!(table.scan(cut, None).unwrap(), ["{'s':{'inner':'x'}}".into(), kept(11), kept(12), kept(14)]);
        assert_eq!(table.scan(cut, Some(&[])).unwrap().len(), 4);
    }
    let days = table.open().unwrap().partition_values("UTC").unwrap();
    assert_eq!(days.column(0), &column(Date32, "null '2026-01-02'"));
    table.condition = Condition::Compare(1, Comparison::Equal, Bound::Whole(13));
    assert_eq!(table.rows(), [kept(12)], "rows keep their numbers when row groups are skipped");
}

#[test]
fn what_cannot_be_read_as_delta_is_named() {
    table(&["timeMachine"]).is_refused(&["Delta table", "timeMachine"]);
    table(&[]).using(Kind::Parquet).is_refused(&["Delta table", "delta.`"]);
    table(&[]).at("t/x y").using(Kind::Delta).is_refused(&["not a Delta table"]);
    table(&[]).option("versionAsOf", "0").is_refused(&["versionasof is not an option"]);
    table(&[]).with("t/_delta_log/00000000000000000002.json", "{\"add\":").is_refused(&["Delta table"]);
    let vacuumed = table(&[]);
    std::fs::remove_file(vacuumed.path("t/b.parquet")).unwrap();
    vacuumed.is_refused(&["b.parquet is missing"]);
}
