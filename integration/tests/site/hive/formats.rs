//! Tables in each format, exchanged with Spark in a zone that has summer time.

use howdah::Context;
use howdah_integration::{Run, assert_mentions, testbed, trials, unique};

use super::{builder, new_name};

trials!(sparks_tables_on_hdfs_give_sparks_rows, sparks_tables_on_s3_give_sparks_rows, spark_reads_what_is_written);

const ZONE: &str = "America/Los_Angeles";
/// The tables of `formats.sql`.
const TABLES: &str = "orc avro text sequence escaped spark_orc spark_avro orc_grown avro_grown text_grown orc_renamed \
    text_renamed orc_unnamed avro_evolved avro_unions messy open_csv delta_plain delta_mapped";

fn context() -> Context {
    builder().set("spark.sql.session.timeZone", ZONE).build().unwrap()
}

/// Runs `statements` in Spark, and then has it keep the rows of each of `tables` as Parquet below `base`.
fn in_spark<'a>(statements: &str, tables: impl Iterator<Item = &'a str>, base: &str) {
    let keep = |table| format!(";insert overwrite directory '{base}/rows/{table}' using parquet select * from {table}");
    testbed("spark-sql").env("TZ", ZONE).arg(statements.to_owned() + &String::from_iter(tables.map(keep))).succeeds();
}

/// The rows of `source`, as sorted JSON.
#[track_caller]
fn rows(context: &Context, source: &str) -> Vec<String> {
    let mut json = Vec::new();
    context.sql(format!("select * from {source}")).unwrap()[0].write_json(&mut json).unwrap();
    let mut rows = Vec::from_iter(String::from_utf8(json).unwrap().lines().map(String::from));
    assert!(!rows.is_empty(), "{source} has no rows");
    rows.sort();
    rows
}

fn sparks_tables_on_hdfs_give_sparks_rows() {
    sparks_tables_give_sparks_rows(&unique("hdfs://"));
}

fn sparks_tables_on_s3_give_sparks_rows() {
    sparks_tables_give_sparks_rows(&unique("s3a://test"));
}

fn sparks_tables_give_sparks_rows(base: &str) {
    let (context, database) = (context(), new_name());
    in_spark(&include_str!("formats.sql").replace("$DB", &database).replace("$BASE", base), TABLES.split(' '), base);
    let expected = |table: &str| rows(&context, &format!("'{base}/rows/{table}'"));
    for table in TABLES.split(' ') {
        assert_eq!(rows(&context, &format!("{database}.{table}")), expected(table), "{table}");
    }
    for table in ["orc", "spark_orc", "spark_avro", "avro_unions", "delta_mapped"] {
        let format = if table == "orc" { "orc." } else { "" };
        assert_eq!(rows(&context, &format!("{format}`{base}/{table}`")), expected(table), "{table} by path");
    }
    for filter in ["day < date'1582-10-05'", "moment > timestamp'9999-12-31 23:00:00'", "single > 1e39", "words = ''"] {
        let filtered = |source: String| rows(&context, &format!("{source} where {filter}"));
        assert_eq!(filtered(format!("{database}.orc")), filtered(format!("'{base}/rows/orc'")), "{filter}");
    }
    assert_mentions(context.sql(format!("select * from '{base}/variant'")).unwrap_err(), &["loose", "VARIANT"]);
    assert_eq!(rows(&context, &format!("(select id from '{base}/variant')")), [r#"{"id":1}"#]);
}

fn spark_reads_what_is_written() {
    const FLAT: &str =
        "id int, flag boolean, big bigint, single float, words string, bytes binary, day date, moment timestamp";
    const NESTED: &str = "money decimal(38, 10), items array<int>, pairs map<string, struct<a: int, b: array<date>>>";
    let values = r#"values
        (1, true, -9223372036854775808, 'NaN', 'é, "x" \\', x'00ff', '0001-01-01', '0001-01-01 00:00:00', '-1.5',
          array(1, null), map('k', named_struct('a', 1, 'b', array(date'1500-02-28')))),
        (2, null, null, null, null, null, null, null, null, null, null),
        (3, false, 9223372036854775807, '-Infinity', '', x'', '9999-12-31', '9999-12-31 23:59:59.999', '0', array(), map()),
        (4, true, 0, '1e-45', ' ', x'0a', '1582-10-04', '1880-06-01 00:00:00.25', '1e27', array(0), null),
        (5, true, 0, '0', 'x', null, '1970-01-01', '1969-12-31 12:00:00.125', null, null, null),
        (6, true, 0, '0', 'x', null, '1970-01-01', '1969-12-31 20:00:00.125', null, null, null),
        (7, true, 0, '0', 'x', null, '2026-11-01', '2026-11-01 09:30:00Z', null, null, null)
        t(id, flag, big, single, words, bytes, day, moment, money, items, pairs)"#;
    let flat = "id, flag, big, float(single) single, words, bytes, date(day) day, timestamp(moment) moment";
    let nested = format!("{flat}, cast(money as decimal(38, 10)) money, items, pairs");
    let spark_only =
        format!("{flat}, timestamp_ntz '1500-03-01 01:02:03.000004' local_time, interval '1-2' year to month months");
    let all = format!("({FLAT}, {NESTED})");
    let delimited = format!(r"{all} row format delimited fields terminated by ',' escaped by '\\'");
    // The name, what to write and how, and what Spark is told about the files.
    let tables = [
        ("orc", flat, "orc options (compression zlib)", format!("({FLAT}) stored as orc")),
        ("spark_orc", &spark_only, "orc", "using orc".into()),
        (
            "avro",
            &nested,
            "avro options (datetimeRebaseMode LEGACY, timestampUnit millis)",
            format!("{all} stored as avro"),
        ),
        ("spark_avro", &format!("{spark_only}, items, pairs"), "avro", "using avro".into()),
        ("text", &nested, "textfile options (compression gzip)", format!("{all} stored as textfile")),
        ("escaped", &nested, r"textfile options ('field.delim' ',', 'escape.delim' '\\')", delimited),
    ];
    let (context, database, base) = (context(), new_name(), unique("hdfs://"));
    let mut statements = format!("create database {database} location '{base}'; use {database}");
    for (name, columns, format, declared) in &tables {
        context.sql(format!("copy (select {columns} from {values}) to '{base}/{name}' stored as {format}")).unwrap();
        statements += &format!(";create external table {name} {declared} location '{base}/{name}'");
    }
    // Hive's own reader needs a file's statistics, and both skip rows by them.
    let filters = [
        "flag",
        "big = 0",
        "single > 1",
        "words = 'x'",
        "day < date'1000-01-01'",
        "moment > timestamp'9999-12-31 23:59:59'",
    ];
    let ids = |source: &str| filters.map(|it| format!("select id from {source} where {it}")).join(" union all ");
    for (name, is_sparks) in [("hives_ids", false), ("sparks_ids", true)] {
        statements += &format!(";set spark.sql.hive.convertMetastoreOrc={is_sparks}");
        statements += &format!(";create table {name} using parquet as {}", ids("orc"));
    }
    in_spark(&statements, tables.iter().map(|(name, ..)| *name), &base);
    let expected = rows(&context, &format!("({})", ids(&format!("(select {flat} from {values})"))));
    for source in
        [format!("'{base}/hives_ids'"), format!("'{base}/sparks_ids'"), format!("({})", ids(&format!("'{base}/orc'")))]
    {
        assert_eq!(rows(&context, &source), expected, "{source}");
    }
    for (name, columns, ..) in tables {
        let written = rows(&context, &format!("(select {columns} from {values})"));
        assert_eq!(rows(&context, &format!("'{base}/rows/{name}'")), written, "{name}");
    }
}
