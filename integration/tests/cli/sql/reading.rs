//! Queries over files as people really save them.

mod spark;

use super::{error, lines};
use howdah_integration::{Folder, Report, Run, assert_mentions, howdah, unique};

/// Cuts files of a few megabytes into several splits, on HDFS.
const SMALL_BLOCKS: &[&str] = &["-D", "dfs.blocksize=1048576", "-D", "dfs.replication=1"];

#[test]
fn each_output_format_prints_the_rows() {
    let query = "select * from (values (1, 'a,b'), (2, null)) as t(n, text) order by n";
    let printed = |format| howdah(&["sql", query, "--output-format", format]).succeeds();
    assert_eq!(printed("csv"), "n,text\n1,\"a,b\"\n2,\n");
    assert_eq!(printed("json"), "{\"n\":1,\"text\":\"a,b\"}\n{\"n\":2,\"text\":null}\n");
    assert_eq!(
        printed("table"),
        "+---+------+\n| n | text |\n+---+------+\n| 1 | a,b  |\n| 2 | NULL |\n+---+------+\n"
    );
    assert_eq!(lines("select 1 as n where false", &[]), ["n"]);
}

#[test]
fn awkward_names_are_read_and_hidden_ones_are_not() {
    let folder = Folder::new();
    for name in ["a b.csv", "log#1.csv", "100%.csv", "it's.csv", "ü?.CSV", "x=1.csv", "_draft.csv", ".old.csv"] {
        folder.put(name, "n\n1\n");
    }
    folder.put("empty.csv", "");
    folder.put("header.csv", "n\n");
    let (all, glob, one) = (folder.path(""), folder.path("*.csv"), folder.path("it''s.csv"));
    let query = format!("select sum(n) a from '{all}'; select sum(n) b from '{glob}'; select n from '{one}'");
    assert_eq!(lines(&query, &[]), ["a", "6", "b", "5", "n", "1"]);
}

#[test]
fn separators_headers_marks_and_encodings_give_the_same_rows() {
    let folder = Folder::new();
    let utf16: Vec<u8> = "\u{feff}n,city\r\n1,Köln\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    let mut statements = Vec::new();
    for file in [
        folder.put("mark.csv", "\u{feff}n,city\r\n1,Köln"),
        folder.put("wide.csv", utf16),
        folder.put("tabs.tsv", "n\tcity\n1\tKöln\n"),
        folder.put("lines.jsonl", "\u{feff}{\"n\": 1, \"city\": \"Köln\"}\r\n\r\n"),
    ] {
        statements.push(format!("select n + 0 as n, city from '{file}'"));
    }
    statements.push(format!(
        "create external table t (n int, city text) stored as csv location '{}' options (delimiter ';', has_header false);
         select * from t",
        folder.put("000000_0", "\u{feff}1;Köln\n")
    ));
    assert_eq!(lines(&statements.join(";"), &[]), ["n,city", "1,Köln"].repeat(5));
    let latin = folder.put("latin.csv", b"city\nK\xf6ln\n");
    assert_eq!(lines(&format!("select * from '{latin}'"), &["-D", "howdah.input.encoding=latin1"]), ["city", "Köln"]);
}

#[test]
fn csv_is_cut_along_blocks_unless_a_value_holds_a_line_break() {
    let (folder, table) = (Folder::new(), unique("hdfs://"));
    // Each inner line would pass for a row.
    let write = |name: &str, note: &str| {
        format!(
            "copy (select value as n, repeat('{note}', 100) as note from generate_series(1, 9000)) to '{table}/{name}.csv';"
        )
    };
    lines(&(write("plain", "7,x ") + &write("broken", "7,x\n")), SMALL_BLOCKS);

    let report = folder.path("report.json");
    let count = |name: &str| format!("select count(*) c, sum(n) s, min(length(note)) l from '{table}/{name}.csv'");
    let cluster = ["--master", "local-cluster[3,1]", "-D", "howdah.locality.wait=60s", "--report", &report];
    assert_eq!(lines(&count("plain"), &cluster), ["c,s,l", "9000,40504500,400"]);
    let report = Report::read(&report);
    let scans: Vec<_> = report.attempts().filter(|task| task.input_bytes > 0).collect();
    assert_eq!(scans.len(), 4);
    assert!(scans.iter().all(|task| task.locality == "NODE_LOCAL" && task.preferred_hosts == [task.host.clone()]));

    assert_eq!(lines(&count("broken"), &[]), ["c,s,l", "9000,40504500,400"]);
    let early = format!("select count(*) c from (select * from '{table}/broken.csv' where length(note) < 400 limit 1)");
    assert_eq!(lines(&early, &[]), ["c", "0"]);
}

#[test]
fn hive_folders_become_columns_and_are_pruned() {
    let folder = Folder::new();
    for (path, text) in [
        ("t/year=2025/zip=01234", "n\n1\n"),
        ("t/year=2026/zip=a%2Fb", "n\n2\n"),
        ("t/year=2026/zip=__HIVE_DEFAULT_PARTITION__", "n\n4\n"),
        ("t/_temporary/year=2026/zip=1", "n\n8\n"),
    ] {
        std::fs::create_dir_all(folder.path(path)).unwrap();
        folder.put(&format!("{path}/part.csv"), text);
    }
    let (table, report) = (folder.path("t"), folder.path("report.json"));
    let query = format!("select n, year + 1 as next, zip from '{table}' order by n; select * from '{table}/year=2025'");
    assert_eq!(lines(&query, &[]), ["n,next,zip", "1,2026,01234", "2,2027,a/b", "4,2027,", "n,zip", "1,01234"]);
    assert_eq!(lines(&format!("select n from '{table}' where year < 2026"), &["--report", &report]), ["n", "1"]);
    assert_eq!(Report::read(&report).attempts().map(|task| task.input_bytes).sum::<u64>(), 4);
    assert_eq!(lines(&format!("select count(*) c from '{table}' where year = 1"), &[]), ["c", "0"]);
}

#[test]
fn every_folder_below_the_literal_path_can_be_a_column() {
    let folder = Folder::new();
    for year in 2024..=2026 {
        folder.put(&format!("env=prod/t/year={year}/t/part.csv"), "n\n1\n");
    }
    for table in ["t/year=202[45]", "t/{year=2024,year=2025}", "*/year=202[45]/t/*.csv"] {
        let query = format!("select * from '{}/{table}' order by year", folder.path("env=prod"));
        assert_eq!(lines(&query, &[]), ["n,year", "1,2024", "1,2025"], "{table}");
    }
}

#[test]
fn a_filter_skips_row_groups_and_loses_no_row() {
    let folder = Folder::new();
    let (table, report) = (folder.path("t"), folder.path("report.json"));
    let rows = "select cast(value as int) as n, 'k' || cast(value + 100000 as string) as k, md5(cast(value as string)) as noise, \
                case when value = 7 then null else cast(value as double) end as x from generate_series(1, 40000)";
    lines(&format!("copy ({rows}) to '{table}' options (max_row_group_size '1000')"), &[]);
    let read = |filter: &str| {
        let count =
            lines(&format!("select count(noise) from '{table}' where {filter}"), &["--report", &report]).remove(1);
        (count, Report::read(&report).attempts().map(|task| task.input_bytes).sum::<u64>())
    };
    let (_, all) = read("n % 2 = 0");
    for (filter, expected) in [
        ("n = 5 or 39999 < n", "2"),
        ("n between 10 and 19 and n <> 11", "9"),
        ("n in (1, 2, 3, 4, 5000)", "5"),
        ("k like 'k10001%'", "10"),
        ("x is null", "1"),
        ("x = 3", "1"),
    ] {
        let (count, bytes) = read(filter);
        assert!(count == expected && bytes < all / 3, "{filter}: {count} rows from {bytes} of {all} bytes");
    }
}

#[test]
fn an_unclosed_quote_is_named_in_every_dialect() {
    let folder = Folder::new();
    let count = |text: &str, option: &str| {
        let file = folder.put("t.csv", text);
        format!("create external table t stored as csv location '{file}' options ({option}); select count(*) c from t")
    };
    for (option, good, bad) in [
        ("has_header true", "a,b\n1,\"x\"\"\"\n2,y\"\n", "a,b\n1,\"x\n2,y\n"),
        ("escape '!'", "a,b\n1,\"x!\"\"\n2,y\n", "a,b\n1,\"x!\"\n2,y\n"),
        ("comment '#'", "a,b\n#,\"\n1,x\n2,y\n", "a,b\n1,\"x\n2,y\n"),
        ("terminator '|'", "a,b|1,x\n\"|2,y|", "a,b|1,\"x|2,y|"),
    ] {
        assert_eq!(lines(&count(good, option), &[]), ["c", "2"], "{option}");
        assert_mentions(error(&count(bad, option), &[]), &["t.csv", "quote"]);
    }
    let endless = count(&format!("a,b\n1,\"{}", "x,y\n".repeat(1000)), "has_header true");
    assert_mentions(error(&endless, &["-D", "howdah.input.maxRecordSize=1k"]), &["t.csv", "quote", "maxRecordSize"]);
}

#[test]
fn a_declared_column_matches_in_any_case() {
    let folder = Folder::new();
    for format in ["parquet", "json"] {
        let table = folder.path(format);
        let script = format!(
            "copy (select 7 as `userId`) to '{table}' stored as {format};
             create external table t (userid bigint) stored as {format} location '{table}'; select * from t"
        );
        assert_eq!(lines(&script, &[])[2..], ["userid", "7"]);
    }
}

#[test]
fn sparks_syntax_has_sparks_defaults() {
    let folder = Folder::new();
    let (file, out) = (folder.put("data", "n;at\n1;2026-01-02 09:00:00\nbad\n"), folder.path("out.txt"));
    let script = format!(
        "set time zone 'Asia/Tokyo'; select * from csv.`{file}` limit 1;
         create temporary view v using csv options (path '{file}', header true, sep ';', inferSchema true, mode 'DROPMALFORMED');
         select typeof(n) t, unix_seconds(at) s from v;
         copy (select upper(value) from text.`{file}`) to '{out}'; select max(value) m from '{out}'"
    );
    assert_eq!(lines(&script, &[]), ["_c0", "n;at", "t,s", "int,1767312000", "count", "3", "m", "N;AT"]);
}

#[test]
fn deep_json_and_nanoseconds_pass_through_copy() {
    let folder = Folder::new();
    let deep = format!("{}1{}\n", "{\"a\":".repeat(128), "}".repeat(128));
    let (json, csv) = (folder.put("deep.json", &deep), folder.put("fine.csv", "t\n2026-01-02 03:04:05.123456789Z"));
    let (a, b, c) = (folder.path("a"), folder.path("b"), folder.path("c"));
    let script = format!(
        "set time zone 'UTC'; copy (select * from '{json}') to '{a}'; copy (select * from '{a}') to '{a}.json';
         copy (select * from '{csv}') to '{b}'; copy (select * from '{b}') to '{b}.csv';
         copy (select cast(t as timestamp) t from '{b}') to '{c}.csv'"
    );
    lines(&script, &[]);
    assert_eq!(folder.parts("a.json"), deep.as_bytes());
    assert_eq!(folder.parts("b.csv"), b"t\n2026-01-02T03:04:05.123456789Z\n");
    assert_eq!(folder.parts("c.csv"), b"t\n2026-01-02T03:04:05.123456Z\n");
}

#[test]
fn bad_files_are_named() {
    let folder = Folder::new();
    let select = |path: String| error(&format!("select * from '{path}'"), &[]);
    assert_mentions(select(folder.path("missing.csv")), &["missing.csv", "does not exist"]);
    assert_mentions(select(folder.put("bad.parquet", "this is not Parquet")), &["bad.parquet", "footer"]);
    assert_mentions(select(folder.put("data.bin", "1")), &["data.bin", "STORED AS"]);
    assert_mentions(select(folder.put("array.json", "[1, 2]")), &["array.json", "one object"]);
    assert_mentions(
        select(folder.put("late.csv", format!("n\n{}2,oops\n", "1\n".repeat(2000)))),
        &["line 2002", "oops"],
    );

    for index in 0..20 {
        folder.put(&format!("s{index:02}.csv"), if index == 1 { "b,a\n1,2\n" } else { "a,b\n1,2\n" });
    }
    assert_mentions(select(folder.path("s*.csv")), &["s01.csv", "header"]);
    let (numbers, texts) = (folder.path("p1"), folder.path("p2"));
    lines(&format!("copy (select 1 as x) to '{numbers}'; copy (select 'a' as x) to '{texts}'"), &[]);
    assert_mentions(select(folder.path("p?")), &["column x", "p1/part-00000.parquet", "p2/part-00000.parquet"]);
}

#[test]
fn bad_statements_and_settings_are_refused() {
    assert_mentions(error("select 1;\nselec 2", &[]), &["line 2", "selec"]);
    assert_mentions(error("select 1;\nselect nope from (select 1 as a)", &[]), &["statement 2", "line 2", "nope"]);
    assert_mentions(error("create temporary table t as select 1", &[]), &["needs a LOCATION"]);
    assert_mentions(error("set datafusion.runtime.memory_limit = '1G'", &[]), &["memory_limit", "cannot be set"]);
    assert_mentions(error("select 1", &["-D", "ballista.job.name=x"]), &["ballista.job.name"]);
    let secret =
        error("create external table t stored as csv location 'x' options ('aws.secret_access_key' 'hunter2')", &[]);
    assert!(secret.contains("aws.secret_access_key") && !secret.contains("hunter2"), "{secret}");
}

/// DataFusion runs these with state that all partitions share.
#[test]
fn joins_windows_and_limits_see_every_partition() {
    let folder = Folder::new();
    for file in 0..3 {
        let rows: String = (file * 100..file * 100 + 100).map(|n| format!("{n},{}\n", n % 2)).collect();
        folder.put(&format!("big{file}.csv"), format!("n,odd\n{rows}"));
    }
    let views = format!(
        "create view big as select * from '{}'; create view small as select * from '{}';",
        folder.path("big*.csv"),
        folder.put("small.csv", "k\n5\n150\n999\n")
    );
    let cases = [
        ("select count(*) from small left join big on k = n", "3"),
        ("select count(*) from small full join big on k = n", "301"),
        ("select count(*) from small left join big on k < n - 290", "6"),
        ("select count(*) from small full join big on k < n - 290", "302"),
        ("select sum(k) from small where k not in (select n from big)", "999"),
        ("select count(*) from big where n not in (select k from small)", "298"),
        ("select sum(k) from small where exists (select 1 from big where n = k)", "155"),
        ("select count(*) from small, big", "900"),
        ("select count(*) from big where n > (select avg(n) from big)", "150"),
        ("select count(*) from (select n from big limit 120)", "120"),
        ("select sum(n) from (select n from big order by n desc limit 2 offset 1)", "595"),
        ("select count(*) from (select n from big union all select k from small union all select 1)", "304"),
        ("select count(*) from (select n from big union select k from small)", "301"),
        ("select count(*) from (select n from big group by n union all select n from big group by n)", "600"),
        ("select max(r) from (select row_number() over (partition by odd order by n) r from big where odd = 1)", "150"),
        ("select max(r) from (select sum(n) over (order by n) r from big)", "44850"),
    ];
    let script = cases.map(|case| case.0).join(";");
    for join in ["true", "false"] {
        let prefer = format!("datafusion.optimizer.prefer_hash_join={join}");
        let printed = lines(&(views.clone() + &script), &["--master", "local[3]", "-D", &prefer]);
        let answers = cases.iter().zip(printed.iter().skip(1).step_by(2)).map(|(case, answer)| (case.0, &**answer));
        assert_eq!(answers.collect::<Vec<_>>(), cases);
    }
}

#[test]
fn the_session_can_be_inspected() {
    let folder = Folder::new();
    let file = folder.put("t.csv", "n\n1\n");
    let query = format!("describe '{file}'; explain select * from '{file}'; create view v as select 1; show tables");
    assert_mentions(lines(&query, &[]).join("\n"), &["n,bigint", "splits=1", ",v,"]);
}
