//! Tables that are hard to read give the rows that real Spark reads from them.

use super::{error, lines};
use howdah_integration::{Folder, Run, assert_mentions, howdah};
use std::process::Command;

/// The name of a table, its one file, its columns if they are declared, and its options.
type Case = (&'static str, &'static str, &'static str, &'static [(&'static str, &'static str)]);

const BAD_CSV: &str = "id,n,s\n1,1,a\n2,x,b\n3,3\n4,4,d,e\n\n5,5,\"e\n6,,\"\"\n7,7,\"g\"h\n";
const BAD_JSON: &str = r#"{"id":1,"n":1,"s":{"a":1,"b":2}}
{"id":2,"n":"2"}
{"id":3,"n":1.5,"s":{"a":"x","b":2}}
{"id":
[{"id":5},{"id":6}]
{'id':7,'n':null}
"#;
const CASES: &[Case] = &[
    ("dropped.csv", BAD_CSV, "id int, n int, s string", &[("mode", "DROPMALFORMED")]),
    ("kept.csv", BAD_CSV, "id int, n int, s string, _corrupt_record string", &[("mode", "PERMISSIVE")]),
    ("dropped.json", BAD_JSON, "id int, n int, s struct<a int, b int>", &[("mode", "DROPMALFORMED")]),
    ("kept.json", BAD_JSON, "id int, n int, s struct<a int, b int>, _corrupt_record string", &[("mode", "PERMISSIVE")]),
    ("nulls.csv", "id,a,b,,B\n1,NA,\"\",,\"NA\"\n2,1,x,y,z\n", "", &[("nullValue", "NA")]),
    ("lines.csv", "id;a\n1;\"x\n\\\"y\\\"\"\n2;z\n", "", &[("sep", ";"), ("multiLine", "true")]),
    ("rounded.csv", "id,d\n1,1.005\n2,-1.005\n3,1e1\n", "id int, d decimal(4,2)", &[]),
    (
        "zoned.csv",
        "id,day,at\n1,31/12/2026,2026-03-08 02:30:00\n2,01/02/1999,2026-11-01 01:30:00\n",
        "",
        &[("dateFormat", "dd/MM/yyyy"), ("timeZone", "America/New_York")],
    ),
    (
        "mixed.json",
        r#"{"id":1,"a":{"x": 1},"b":1,"c":[1],"d":18446744073709551557,"e":{},"f":[],"g":1.10}
{"id":2,"a":"text","b":NaN,"c":[2.5,null],"d":7,"g":true,"late":{"z":1,"y":[{"k":null}]}}"#,
        "",
        &[],
    ),
    ("array.json", "[\n {\"id\": 1},\n {\"id\": 2, \"a\": \"x\"}\n]\n", "", &[("multiLine", "true")]),
];

/// Long columns whose numbers reach the ends of their types, are skewed, or have gaps.
const NUMBERS: &str = "select id, id div 7 * -3 steps, cast(id % 30000 as smallint) small, xxhash64(id) wide,
    cast(-2147483648 + id as int) least, cast(id div 5 % 200 - 100 as tinyint) tiny, id % 1000 < 400 flag,
    if(id % 97 = 0, xxhash64(id) div 9, id % 50 - 20) outliers, date_add(date '2020-01-01', cast(id % 900 as int)) day,
    if(id % 5 > 0 and id div 3000 % 3 > 0, cast(xxhash64(id) % 1000000 as int), null) gaps, id / 8 eighths,
    timestamp_micros(if(id % 14 = 0, -id * 123456789 - 2000000, 1790000000000000 + id * id * 100)) seen,
    if(id % 11 > 0, repeat('é', cast(id % 4 as int)), null) text
    from (select a * 200 + b id from (select explode(sequence(0L, 199L)) a), (select explode(sequence(0L, 199L)) b))";

#[test]
fn odd_tables_give_sparks_rows() {
    let folder = Folder::new();
    for (name, text, columns, options) in CASES {
        folder.put(&format!("odd/{name}/part"), text);
        let declared = Some(("columns", *columns)).filter(|_| !columns.is_empty());
        let settings = options.iter().copied().chain(declared).map(|(key, value)| format!("{key}={value}\n"));
        folder.put(&format!("options/{name}"), String::from_iter(settings));
    }
    let digests = "select md5(string(value)) as text from generate_series(1, 20000)";
    lines(&format!("copy ({digests}) to '{}' options (compression 'lz4')", folder.path("lz4")), &[]);

    let intervals =
        "select interval '1-2' year to month as months, array(interval '3 04:05:06' day to second) as waits";
    lines(&format!("copy ({intervals}) to '{}'", folder.path("intervals")), &[]);

    lines(&format!("insert overwrite directory '{}' using orc {NUMBERS}", folder.path("orc")), &[]);

    let root = concat!(env!("CARGO_MANIFEST_DIR"), "/..");
    let mut spark = Command::new(format!("{root}/scripts/spark"));
    spark.arg(format!("{root}/integration/spark/tables/Oddities.java")).arg(folder.path(""));
    assert_eq!(spark.succeeds(), "640000\nINTERVAL '1-2' YEAR TO MONTH [INTERVAL '3 04:05:06' DAY TO SECOND]\n");
    let same =
        format!("select count(*) from ({intervals} intersect select * from '{}')", folder.path("spark-intervals"));
    assert_eq!(lines(&same, &[])[1], "1");

    let numbers = lines(&format!("{NUMBERS} order by id"), &[]);
    for (name, format) in [("orc", "orc"), ("spark-orc-as-parquet", "parquet"), ("spark-orc", "orc")] {
        let view = format!("create temporary view stored using {format} options (path '{}')", folder.path(name));
        let read = lines(&format!("{view}; select * from stored order by id"), &[]);
        assert_eq!(read.len(), numbers.len());
        read.iter().zip(&numbers).for_each(|(read, written)| assert_eq!(read, written, "{name}"));
    }

    let rows = |query: String| howdah(&["sql", &query, "--output-format", "json"]).succeeds();
    for name in folder.list("odd") {
        let (_, _, columns, options) = CASES.iter().find(|case| case.0 == name).unwrap_or(&("", "", "", &[]));
        let (format, location) = (name.split_once('.').unwrap().1, folder.path(&format!("odd/{name}")));
        let columns = if columns.is_empty() { String::new() } else { format!("({columns})") };
        let options = Vec::from_iter(options.iter().map(|(key, value)| format!("{key} '{value}'"))).join(", ");
        let options = if options.is_empty() { options } else { format!("options ({options})") };
        let ours = rows(format!(
            "create external table t {columns} stored as {format} location '{location}' {options};
             select * from t order by id"
        ));
        let sparks = rows(format!("select * from '{}' order by id", folder.path(&format!("plain/{name}"))));
        assert!(!ours.is_empty() && ours.lines().count() == sparks.lines().count(), "{name}:\n{ours}\n{sparks}");
        ours.lines().zip(sparks.lines()).for_each(|(ours, sparks)| assert_eq!(ours, sparks, "{name}"));
    }

    // Spark gives each page a checksum.
    let part = folder.list("odd/checked.parquet").into_iter().find(|name| name.starts_with("part")).unwrap();
    let mut bytes = std::fs::read(folder.path(&format!("odd/checked.parquet/{part}"))).unwrap();
    bytes[1000] ^= 1;
    let damaged = folder.put("damaged.parquet", bytes);
    assert_mentions(error(&format!("select sum(id) from '{damaged}'"), &[]), &["damaged.parquet", "checksum"]);
}
