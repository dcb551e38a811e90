//! Tables whose partitions a catalog names, and Hive's names for formats.

use std::sync::Arc;

use arrow::datatypes::DataType::{self, *};
use arrow::datatypes::{Field, FieldRef};
use howdah_hadoop::input::ReadContext;
use howdah_hadoop::{FilePath, FileSystems};
use howdah_tables::{Defaults, Kind, Partition, SerDe, Subfolders, Table, list_files, write_json_lines};

use crate::{Fixture, RUNTIME, column, file, parquet};

fn columns(columns: &[(&str, DataType)]) -> Vec<FieldRef> {
    columns.iter().map(|(name, data_type)| Arc::new(Field::new(*name, data_type.clone(), true))).collect()
}

fn serde(stored_as: &str, properties: &[(&str, &str)]) -> SerDe {
    let properties = properties.iter().map(|&(key, value)| (key.into(), value.into())).collect();
    SerDe { properties, ..SerDe::stored_as(stored_as).unwrap() }
}

fn partition(files: &Fixture, folder: &str, serde: &SerDe, own: &[(&str, DataType)], value: Option<&str>) -> Partition {
    let (location, file_systems) = (files.path(folder), FileSystems::new(Default::default()));
    let (kind, options) = serde.format().unwrap();
    Partition {
        files: RUNTIME.block_on(list_files(&file_systems, &location, Subfolders::All)).unwrap(),
        location: FilePath::local(location).unwrap(),
        kind,
        options,
        defaults: Defaults::Spark,
        columns: columns(own),
        values: vec![value.map(String::from)],
    }
}

#[test]
fn each_partition_has_its_own_folder_format_columns_and_value() {
    let files = file("p=9/000000_0", "1,2.50,dropped\nx,y\n")
        .with("p=9/inside/a", parquet(&[("added", column(Int8, "5")), ("N", column(Int32, "4"))]))
        .with("shared/a", "3\x01s\x016");
    let (commas, text) = (serde("textfile", &[("field.delim", ","), ("comment", "any")]), serde("textfile", &[]));
    let old = [("was", Int32), ("s", Float64)];
    let mut partitions = vec![
        partition(&files, "p=9/000000_0", &commas, &old, Some("1")),
        partition(&files, "p=9/inside", &serde("parquet", &[("parquet.compression", "SNAPPY")]), &old, None),
        partition(&files, "shared", &text, &[], Some("3")),
        partition(&files, "shared", &text, &[], Some("4")),
    ];
    partitions.push(Partition { files: Vec::new(), ..partitions[2].clone() });
    let (file_systems, stored) = (FileSystems::new(Default::default()), [("n", Utf8), ("s", Utf8), ("added", Int64)]);
    let (stored, keys) = (columns(&stored), columns(&[("p", Int32)]));
    let table = RUNTIME.block_on(Table::of_partitions(&file_systems, "t", &stored, &keys, partitions)).unwrap();
    assert_eq!(table.partition_values("UTC").unwrap().column(0), &column(Int32, "1 null 3 4"));

    let (scan, input) = (table.scan(vec![3, 0, 1, 2], "UTC"), ReadContext::new(file_systems, RUNTIME.handle().clone()));
    let mut lines = Vec::new();
    for split in table.splits(table.files(), 4, false, &files.settings).unwrap() {
        for batch in scan.narrowed_to(&split).read(&split, input.clone()) {
            write_json_lines(&batch.unwrap(), "UTC", false, &mut lines).unwrap();
        }
    }
    let mut rows = Vec::from_iter(str::from_utf8(&lines).unwrap().lines().map(|line| line.replace('"', "'")));
    rows.sort();
    let expected = [
        "{'n':'4','added':5}",
        "{'p':1,'n':'1','s':'2.50'}",
        "{'p':1,'s':'y'}",
        "{'p':3,'n':'3','s':'s','added':6}",
        "{'p':4,'n':'3','s':'s','added':6}",
    ];
    assert_eq!(rows, expected);
}

#[test]
fn serdes_that_are_not_known_are_refused_by_name() {
    for name in ["TEXTFILE", "SEQUENCEFILE", "ORC", "PARQUET", "AVRO", "JSONFILE"] {
        assert_eq!(serde(name, &[]).format().unwrap().0, Kind::named(name).unwrap());
    }
    assert!(SerDe::stored_as("RCFILE").unwrap_err().to_string().contains("RCFILE is not supported"));
    let refusal = |serde: SerDe| serde.format().unwrap_err().to_string();
    let with_input = |name, class: &str| SerDe { input_format: class.into(), ..serde(name, &[]) };
    assert!(refusal(with_input("parquet", "org.apache.hudi.hadoop.HoodieParquetInputFormat")).contains("Hudi tables"));
    assert!(refusal(with_input("textfile", "a.SymlinkTextInputFormat")).contains("a.SymlinkTextInputFormat is not"));
    assert!(
        refusal(SerDe { library: "a.RegexSerDe".into(), ..serde("textfile", &[]) }).contains("a.RegexSerDe is not")
    );
    assert!(refusal(serde("textfile", &[("timestamp.formats", "millis")])).contains("timestamp.formats"));
    assert!(refusal(serde("jsonfile", &[("skip.header.line.count", "1")])).contains("skip.header.line.count"));
}

#[cfg(feature = "avro")]
#[test]
fn a_tables_avro_schema_is_fetched_once_and_holds_for_its_partitions() {
    let schema = r#"{"type":"record","name":"r","fields":[{"name":"n","type":"long"}]}"#;
    let (files, file_systems) = (file("t.avsc", schema), FileSystems::new(Default::default()));
    let mut table = serde("avro", &[("avro.schema.url", &files.path("t.avsc"))]);
    assert_eq!(RUNTIME.block_on(table.resolve(&file_systems)).unwrap(), Some(columns(&[("n", Int64)])));
    let (_, options) = serde("avro", &[("avro.schema.literal", "stale")]).within(&table).format().unwrap();
    assert!(options.contains(&("avroSchema".into(), schema.into())));
    let mut lost = serde("avro", &[("avro.schema.url", &files.path("lost.avsc"))]);
    assert!(RUNTIME.block_on(lost.resolve(&file_systems)).unwrap_err().to_string().contains("lost.avsc is missing"));
}
