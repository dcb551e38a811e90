//! RDDs read and write Parquet, and exchange it with real Spark.

use crate::support::Rig;
use chrono::{DateTime, NaiveDate, Utc};
use howdah::hadoop::codec::Codec;
use howdah::{Context, Data, Output};
use howdah_integration::{Folder, Run, assert_mentions, unique};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::fs;
use std::process::Command;

trials!(
    spark_reads_each_codec_and_we_read_its_partitioned_table,
    every_row_group_is_read_once_beside_its_block_and_only_in_the_wanted_columns,
    columns_are_matched_by_name_and_folders_fill_the_rest,
    what_cannot_be_read_or_written_is_named,
    rdds_and_sql_read_the_same_rows_and_refuse_the_same_tables,
    decimals_are_rounded_as_spark_rounds_them,
);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename = "Decimal(20,2)")]
struct Price(String);

/// The row of `spark/parquet/Exchange.java`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Rich {
    id: i64,
    note: Option<String>,
    at: DateTime<Utc>,
    day: NaiveDate,
    price: Price,
    grid: Vec<Vec<Option<i32>>>,
    scores: BTreeMap<String, f64>,
    pair: (bool, Vec<u8>),
    region: Option<String>,
    shard: i32,
}

fn rich(id: i64) -> Rich {
    let micros = if id == 0 { 253_402_300_799_000_000 } else { 1_700_000_000_000_000 + id };
    Rich {
        id,
        note: (id % 2 == 1).then(|| format!("é{id}")),
        at: DateTime::from_timestamp_micros(micros).unwrap(),
        day: NaiveDate::from_ymd_opt(2026, 1, 1 + id as u32).unwrap(),
        price: Price(format!("{:.2}", id as f64 * 1.25 - 2.0)),
        grid: vec![vec![Some(id as i32), None], vec![]],
        scores: [("k".into(), id as f64 * 0.5)].into(),
        pair: (id > 2, vec![0, 255]),
        region: (id < 3).then(|| "a/b=c".into()),
        shard: id as i32 % 2,
    }
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Row {
    id: i64,
    text: Option<String>,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Id {
    id: i64,
}

fn spark_reads_each_codec_and_we_read_its_partitioned_table() {
    let (context, folder, rows) = (Context::local(2), Folder::new(), Vec::from_iter((0..6).map(rich)));
    let codecs = ["snappy", "gzip", "zstd", "lz4"];
    for name in codecs {
        let output = Output::new(folder.path(name)).codec(name.parse::<Codec>().unwrap());
        context.parallelize(rows.clone(), 1).save_as_parquet_file(output).unwrap();
        assert_eq!(context.parquet_file::<Rich>(folder.path(name)).collect().unwrap(), rows);
    }
    assert_eq!(folder.list("gzip"), ["_SUCCESS", "part-00000.gz.parquet"]);

    let root = env!("CARGO_MANIFEST_DIR");
    let mut spark = Command::new(format!("{root}/../scripts/spark"));
    spark.args([format!("{root}/spark/parquet/Exchange.java"), format!("file://{}", folder.path(""))]);
    spark.args(codecs).succeeds();
    let mut read = context.parquet_file::<Rich>(folder.path("spark")).collect().unwrap();
    read.sort_by_key(|row| row.id);
    assert_eq!(read, rows);

    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    struct Old {
        day: NaiveDate,
        at: DateTime<Utc>,
    }
    let old = Old { day: "0001-01-01".parse().unwrap(), at: "1500-06-15T01:02:03Z".parse().unwrap() };
    assert_eq!(both_ways::<Old>(&context, &folder.path("legacy")), [old]);
}

/// The rows of `table`, which an RDD and SQL must agree on.
#[track_caller]
fn both_ways<T: Data + PartialEq + std::fmt::Debug>(context: &Context, table: &str) -> Vec<T> {
    let rows = context.parquet_file::<T>(table).collect().unwrap();
    assert_eq!(context.sql(format!("select * from '{table}'")).unwrap()[0].to_vec::<T>().unwrap(), rows);
    rows
}

fn rdds_and_sql_read_the_same_rows_and_refuse_the_same_tables() {
    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
    struct Item {
        sku: i32,
        note: Option<String>,
    }
    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
    struct Order {
        items: Vec<Item>,
        day: i32,
    }
    #[derive(Serialize, Deserialize)]
    #[serde(rename_all = "UPPERCASE")]
    struct LoudItem {
        sku: i16,
    }
    #[derive(Serialize, Deserialize)]
    #[serde(rename_all = "UPPERCASE")]
    struct LoudOrder {
        items: Vec<LoudItem>,
    }
    let (context, folder) = (Context::local(2), Folder::new());
    let stale = Order { items: vec![Item { sku: 1, note: Some("new".into()) }], day: 0 };
    context.parallelize([stale.clone()], 1).save_as_parquet_file(folder.path("t/day=1")).unwrap();
    let loud = context.parallelize([LoudOrder { items: vec![LoudItem { sku: 2 }] }], 1);
    loud.save_as_parquet_file(folder.path("t/day=2/late")).unwrap();
    folder.put("t/day=2/more.parquet._COPYING_", "PAR1");
    let expected = [Order { day: 1, ..stale.clone() }, Order { items: vec![Item { sku: 2, note: None }], day: 2 }];
    assert_eq!(both_ways::<Order>(&context, &folder.path("t")), expected);
    assert_eq!(both_ways::<Order>(&context, &folder.path("t/day=1")), [stale]);

    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    struct Hour {
        hour: DateTime<Utc>,
    }
    loud.save_as_parquet_file(folder.path("hours/hour=2026-01-02 09%3A00%3A00")).unwrap();
    let tokyo = Rig::new("local[1]", &[("spark.sql.session.timeZone", "Asia/Tokyo")]);
    assert_eq!(
        both_ways::<Hour>(&tokyo.context, &folder.path("hours")),
        [Hour { hour: "2026-01-02T00:00:00Z".parse().unwrap() }]
    );

    folder.put("t/_delta_log/0.json", "{}");
    for table in ["t", "t/day=1/*.parquet"].map(|table| folder.path(table)) {
        assert_mentions(context.parquet_file::<Order>(&table).collect().unwrap_err(), &["Delta"]);
        assert_mentions(context.sql(format!("select * from '{table}'")).unwrap_err(), &["Delta"]);
    }
}

fn decimals_are_rounded_as_spark_rounds_them() {
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    struct Bill {
        prices: Vec<Option<Price>>,
        tip: Option<(Price, bool)>,
    }
    let (context, folder) = (Context::local(2), Folder::new());
    let bill =
        |prices: &[&str]| Bill { prices: prices.iter().map(|it| Some(Price(it.to_string()))).collect(), tip: None };
    context.parallelize([bill(&["1.005", "-1.005", "0.994"])], 1).save_as_parquet_file(folder.path("t")).unwrap();
    assert_eq!(both_ways::<Bill>(&context, &folder.path("t")), [bill(&["1.01", "-1.01", "0.99"])]);
    for unfit in ["1e18", "one", ""] {
        let saved = context.parallelize([bill(&[unfit])], 1).save_as_parquet_file(folder.path("u"));
        assert_mentions(saved.unwrap_err(), &["prices", "DECIMAL(20,2)"]);
    }
}

fn every_row_group_is_read_once_beside_its_block_and_only_in_the_wanted_columns() {
    let (hdfs, s3) = (unique("hdfs://"), unique("s3a://test"));
    let settings = [
        ("dfs.blocksize", "1m"),
        ("dfs.replication", "1"),
        ("parquet.block.size", "400k"),
        ("howdah.locality.wait", "60s"),
    ];
    let rig = Rig::new("local-cluster[3,1]", &settings);
    let rows = rig.context.range(0..3000, 1).map(|id| {
        let noise = (0..64).map(|at| format!("{:016x}", (id * 64 + at).wrapping_mul(0x9e37_79b9_7f4a_7c15)));
        Row { id: id as i64, text: Some(noise.collect()) }
    });
    rows.save_as_parquet_file(&hdfs).unwrap();
    rig.context.parquet_file::<Row>(&hdfs).save_as_parquet_file(&s3).unwrap();
    assert!(rig.context.parquet_file::<Row>(&s3).collect().unwrap() == rows.collect().unwrap());
    let again = rig.context.parquet_file::<Row>(&s3).save_as_parquet_file(Output::new(&s3).overwrite(true));
    assert_mentions(again.unwrap_err(), &["holds the job's input"]);

    for partitions in [23, 7, 1] {
        let ids = rig.context.parquet_file_in::<Id>(partitions, &hdfs).map(|row| row.id).glom().collect().unwrap();
        assert!(ids.iter().filter(|ids| !ids.is_empty()).count() >= 3);
        assert_eq!(ids.concat(), Vec::from_iter(0..3000));
    }
    let report = rig.report();
    let tasks = &report.stages.last().unwrap().tasks;
    assert!(tasks.iter().all(|task| task.locality == "NODE_LOCAL"), "{tasks:?}");
    assert!((1..400_000).contains(&tasks.iter().map(|task| task.input_bytes).sum::<u64>()), "{tasks:?}");
}

fn columns_are_matched_by_name_and_folders_fill_the_rest() {
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    struct Wide {
        #[serde(rename = "ID")]
        id: i32,
        added: Option<bool>,
        #[serde(rename = "_year")]
        year: u16,
    }
    #[derive(Serialize, Deserialize)]
    struct Year {
        _year: u16,
    }
    let (context, folder) = (Context::local(2), Folder::new());
    for year in [2025, 2026] {
        // One of the two part files has no row.
        let rows = context.parallelize([Row { id: year - 2000, text: None }], 2);
        rows.save_as_parquet_file(folder.path(&format!("table/_year={year}"))).unwrap();
    }
    folder.put("table/_temporary/junk", "junk");
    let read = context.parquet_file::<Wide>(folder.path("tab*")).collect().unwrap();
    assert_eq!(read, [Wide { id: 25, added: None, year: 2025 }, Wide { id: 26, added: None, year: 2026 }]);
    let years = context.parquet_file::<Year>(folder.path("table")).map(|row| row._year);
    assert_eq!(years.collect().unwrap(), [2025, 2026]);
}

fn what_cannot_be_read_or_written_is_named() {
    #[derive(Debug, Serialize, Deserialize)]
    struct Strict {
        text: String,
    }
    #[derive(Debug, Serialize, Deserialize)]
    struct Mistyped {
        id: String,
    }
    #[derive(Debug, Serialize, Deserialize)]
    struct Lacking {
        id: i64,
        cents: i128,
    }
    let (context, folder) = (Context::local(2), Folder::new());
    let (table, part) = (folder.path("table"), "part-00000.snappy.parquet");
    let rows = context.parallelize([Row { id: 1, text: None }], 1);
    rows.save_as_parquet_file(&table).unwrap();
    assert_mentions(context.parquet_file::<Strict>(&table).collect().unwrap_err(), &[part, "\"text\"", "Option"]);
    assert_mentions(context.parquet_file::<Mistyped>(&table).collect().unwrap_err(), &[part, "\"id\"", "Int64"]);
    assert_mentions(context.parquet_file::<Lacking>(&table).collect().unwrap_err(), &[part, "cents", "id, text"]);
    assert_mentions(context.parquet_file::<(i64, String)>(&table).collect().unwrap_err(), &["named fields"]);

    let whole = fs::read(folder.path(&format!("table/{part}"))).unwrap();
    let broken = [&b"id"[..], &whole[..whole.len() - 1], &whole[whole.len() - 20..], &whole[30..]];
    for (index, bytes) in broken.into_iter().enumerate() {
        let file = folder.put(&format!("broken-{index}"), bytes);
        let message = context.parquet_file::<Row>(&file).collect().unwrap_err().to_string();
        assert!(message.contains(&file) && !message.contains("panicked"), "{message}");
    }

    let out = folder.path("out");
    let wide = context.parallelize([Lacking { id: 1, cents: 1 }], 1);
    assert_mentions(wide.save_as_parquet_file(&out).unwrap_err(), &["`cents`", "Lacking"]);
    assert_mentions(rows.save_as_parquet_file(Output::new(&out).codec(Codec::Bzip2)).unwrap_err(), &["snappy"]);
    assert!(!fs::exists(out).unwrap());
}
