//! `COPY ... TO`.

use super::{error, lines};
use howdah_integration::{Folder, Run, assert_mentions, files_under, unique};
use std::process::Command;

const ROWS: &str = "select id, name, cast(price as decimal(9, 2)) as price, cast(day as date) as day, \
     cast(day || 'T01:02:03.000004' as timestamp) as moment, array('a', name) as tags, city, year from (values \
     (1, 'Zoë', 1.5, '2026-01-02', 'S/H: 100%=x', 2025), (2, 'b', 20.25, '1999-12-31', 'New York', 2026), \
     (3, 'c', 0, '2001-02-03', null, 2026)) as t(id, name, price, day, city, year)";

#[test]
fn each_format_comes_back_from_each_store() {
    let folder = Folder::new();
    let rows = "select value as n, value % 3 as part, 'a\"\n,' || value as text from generate_series(1, 100)";
    let (mut script, mut expected) = (String::new(), Vec::new());
    for (base, name) in [(unique("s3a://test"), "t"), (unique("hdfs://"), "t.csv.gz"), (folder.path("x"), "t.json")] {
        script += &format!(
            "copy ({rows}) to '{base}/{name}' partitioned by (part);
             select count(*) same from ({rows} intersect select n, part, text from '{base}/{name}');"
        );
        expected.extend(["count", "100", "same", "100"]);
    }
    assert_eq!(lines(&script, &[]), expected);
    assert_eq!(folder.list("x/t.json"), ["_SUCCESS", "part=0", "part=1", "part=2"]);
}

#[test]
fn an_empty_result_keeps_its_columns() {
    let folder = Folder::new();
    let table = folder.path("t");
    let script = format!("copy (select 1 as a, 'x' as b where false) to '{table}'; select * from '{table}'");
    assert_eq!(lines(&script, &[]), ["count", "0", "a,b"]);
}

#[test]
fn output_is_replaced_only_when_asked_and_only_by_a_whole_result() {
    let folder = Folder::new();
    let table = folder.path("t");
    let copy = |rows: &str| format!("copy ({rows}) to '{table}' stored as csv");
    let failing = copy("select 1 / (50000 - value) as n from generate_series(1, 60000)");
    assert_mentions(error(&failing, &[]), &["by zero"]);
    assert_eq!(files_under(folder.path("")), Vec::<std::path::PathBuf>::new());

    lines(&copy("select 1 as n"), &[]);
    assert_mentions(error(&copy("select 2 as n"), &[]), &[&table, "overwrite"]);
    assert_mentions(error(&copy(&format!("select * from '{table}'")), &["--overwrite"]), &["holds the job's input"]);
    let none_of_it = copy(&format!("select * from '{table}' where false"));
    assert_mentions(error(&none_of_it, &["--overwrite"]), &["holds the job's input"]);
    error(&failing, &["--overwrite"]);
    assert_eq!(folder.parts("t"), b"n\n1\n");
    lines(&copy("select 2 as n"), &["--overwrite"]);
    assert_eq!(folder.parts("t"), b"n\n2\n");
}

#[test]
fn options_take_effect_or_are_refused() {
    let folder = Folder::new();
    let (tabs, escaped) = (folder.path("t.tsv"), folder.path("e.csv"));
    let script = format!(
        "copy (select 1 as a, 'x,y' as b) to '{tabs}'; select b, a from '{tabs}';
         copy (select 'x\"y' as a) to '{escaped}' options (escape '!')"
    );
    assert_eq!(lines(&script, &[])[2..4], ["b,a", "\"x,y\",1"]);
    assert_eq!(folder.parts("e.csv"), b"a\n\"x!\"y\"\n");
    for (option, advice) in [
        ("compression 'brotli(3)'", "snappy"),
        ("compression 'zstd('", "snappy"),
        ("max_row_group_size 0", "above 0"),
        ("statistics_enabled 'false'", "none, chunk or page"),
    ] {
        assert_mentions(error(&format!("copy (select 1) to '{tabs}2' options ({option})"), &[]), &[advice]);
    }
}

#[test]
fn spark_reads_our_partitioned_parquet_and_we_read_its() {
    let (base, codecs) = (unique("hdfs://"), ["zstd", "snappy", "gzip", "lz4", "lz4_raw", "uncompressed"]);
    let write = |codec| {
        format!("copy ({ROWS}) to '{base}/howdah-{codec}' partitioned by (city, year) options (compression '{codec}');")
    };
    lines(&codecs.map(write).concat(), &[]);

    let root = concat!(env!("CARGO_MANIFEST_DIR"), "/..");
    let mut spark = Command::new(format!("{root}/scripts/spark"));
    let printed = spark.arg(format!("{root}/integration/spark/tables/Tables.java")).arg(&base).args(codecs).succeeds();
    let seen_by_spark = |codec| {
        format!(
            "{codec}|1|Zoë|1.50|2026-01-02|2026-01-02 01:02:03.000004|Zoë|S/H: 100%=x|2025\n\
             {codec}|2|b|20.25|1999-12-31|1999-12-31 01:02:03.000004|b|New York|2026\n\
             {codec}|3|c|0.00|2001-02-03|2001-02-03 01:02:03.000004|c|2026\n"
        )
    };
    assert_eq!(printed, codecs.map(seen_by_spark).concat());

    let show =
        |table: &str| format!("select id, name, price, day, moment, tags[1] tag, city, year from {table} order by id;");
    let theirs = lines(&codecs.map(|codec| show(&format!("'{base}/spark-{codec}'"))).concat(), &[]);
    assert_eq!(theirs, lines(&show(&format!("({ROWS})")).repeat(codecs.len()), &[]));
}
