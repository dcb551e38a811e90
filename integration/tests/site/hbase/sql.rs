use super::{java, numbered};
use howdah_hive::{Column, Metastore, Storage, Table};
use howdah_integration::{Folder, Report, Run, assert_mentions, howdah, service_variable, trials};
use std::process::Command;

trials!(
    java_reads_every_type_that_was_inserted_and_the_reverse,
    a_row_is_there_whichever_columns_are_selected,
    key_filters_skip_regions_and_keep_their_rows,
    a_table_of_the_metastore_is_read_and_written_by_name,
    what_cannot_be_done_is_refused,
);

fn declared(table: &str, columns: &str, mapping: &str) -> String {
    format!(
        "create external table t ({columns}) stored by 'org.apache.hadoop.hive.hbase.HBaseStorageHandler' \
         with serdeproperties ('hbase.columns.mapping' = '{mapping}') tblproperties ('hbase.table.name' = '{table}');"
    )
}

fn sql(declaration: &str, statements: &str) -> Command {
    let script = format!("set time zone 'Asia/Tokyo'; {declaration} {statements}");
    howdah(&["sql", &script, "--output-format", "json"])
}

#[track_caller]
fn rows(declaration: &str, statements: &str) -> Vec<String> {
    sql(declaration, statements).succeeds().lines().map(str::to_owned).collect()
}

fn java_reads_every_type_that_was_inserted_and_the_reverse() {
    // The type, its storage, a value, and the bytes that Hive stores for it.
    let cases = [
        ("boolean", "", "true", "true"),
        ("boolean", "#b", "true", r"\x01"),
        ("tinyint", "#b", "-2y", r"\xFE"),
        ("smallint", "#b", "258s", r"\x01\x02"),
        ("int", "", "-7", "-7"),
        ("int", "#b", "-7", r"\xFF\xFF\xFF\xF9"),
        ("bigint", "#binary", "4294967296", r"\x00\x00\x00\x01\x00\x00\x00\x00"),
        ("float", "#b", "1.5f", r"?\xC0\x00\x00"),
        ("double", "", "1e20d", "1.0E20"),
        ("double", "#b", "-2d", r"\xC0\x00\x00\x00\x00\x00\x00\x00"),
        ("decimal(9,2)", "", "12.25", "12.25"),
        ("string", "#b", "'é\\n'", r"\xC3\xA9\x0A"),
        ("string", "", "''", ""),
        ("binary", "", "x'00ff'", "AP8="),
        ("binary", "#b", "x'00ff'", r"\x00\xFF"),
        ("date", "", "date'2026-03-01'", "2026-03-01"),
        ("timestamp", "", "timestamp'2026-03-01 04:05:06.5'", "2026-03-01 04:05:06.5"),
        ("array<int>", "", "array(1, 2)", r"1\x022"),
        ("struct<x:int,y:string>", "", "named_struct('x', 1, 'y', 'z')", r"1\x02z"),
    ];
    let each = |part: &dyn Fn(usize, (&str, &str, &str, &str)) -> String| {
        Vec::from_iter(cases.into_iter().enumerate().map(|(at, case)| part(at + 10, case)))
    };
    let table = java().create(&[]);
    let columns = each(&|at, case| format!("c{at} {}", case.0)).join(", ");
    let mapping = each(&|at, case| format!("a:{at}{}", case.1)).join(",");
    let declaration = declared(
        &table,
        &format!("k string, {columns}, m map<string,int>, ts bigint"),
        &format!(":key,{mapping},b:#s:b,:timestamp"),
    );
    let cells = |key: &str| {
        let family = format!("{key}\tb\tx\t5\t\\x00\\x00\\x00\\x09");
        [each(&|at, case| format!("{key}\ta\t{at}\t5\t{}", case.3)), vec![family]].concat()
    };
    let values = each(&|_, case| case.2.to_owned()).join(", ");
    rows(&declaration, &format!("insert into t select 'ours', {values}, map('x', 9, 'y', null), 5"));
    assert_eq!(java().run("scan", &table, &[]), cells("ours"));

    java().put(&table, &cells("theirs"));
    let are_equal = each(&|at, case| format!("c{at} = {}", case.2)).join(" and ");
    let query = format!("select k, m, ts from t where {are_equal} order by k");
    let expected = ["ours", "theirs"].map(|key| format!(r#"{{"k":"{key}","m":{{"x":9}},"ts":5}}"#));
    assert_eq!(rows(&declaration, &query), expected);
}

fn a_row_is_there_whichever_columns_are_selected() {
    let table = java().create(&["2"]);
    let cells = [
        "1\ta\tn\t1\t10",
        "2\ta\ts\t1\tx",
        "3\tb\tp1\t1\ty",
        "3\tb\tq\t1\tz",
        "4\ta\tn\t1\tten",
        "5\ta\tunmapped\t1\t0",
    ];
    java().put(&table, &cells);
    let declaration = declared(&table, "k int, n int, s string, m map<string,string>", "a:n,a:s,b:p.*");
    let queries = "select count(*) as c from t; select count(*) as c, count(n) as n from t; \
                   select sum(k) as s from t where n is null; select k from t where n > 5; \
                   select k, m from t where size(m) > 0; select count(*) as two from (select * from t limit 2)";
    let expected =
        [r#"{"c":4}"#, r#"{"c":4,"n":1}"#, r#"{"s":9}"#, r#"{"k":1}"#, r#"{"k":3,"m":{"p1":"y"}}"#, r#"{"two":2}"#];
    assert_eq!(rows(&declaration, queries), expected);
}

fn key_filters_skip_regions_and_keep_their_rows() {
    let (table, folder) = (java().create(&["010", "020", "030"]), Folder::new());
    java().put(&table, &numbered(40));
    let report = folder.path("report.json");
    for (key_type, filter, regions, sum) in [
        ("string", "k >= '018' and k < '020'", 1, 37),
        ("string", "k in ('001', '035', 'x')", 2, 36),
        ("string", "k like '02%'", 1, 245),
        ("string", "k = '001' or n = 39", 4, 40),
        ("int", "k between 18 and 19", 4, 37),
    ] {
        let declaration = declared(&table, &format!("k {key_type}, n int"), ":key,a:n");
        let total = sql(&declaration, &format!("select sum(n) as s from t where {filter}"))
            .args(["--report", &report])
            .succeeds();
        let tasks = Report::read(&report)
            .attempts()
            .filter(|task| !task.preferred_hosts.is_empty() && task.input_bytes > 0)
            .count();
        assert_eq!((total.trim(), tasks), (&*format!(r#"{{"s":{sum}}}"#), regions), "{filter}");
    }
    let declaration = declared(&java().create(&[]), "k bigint, n int", ":key#b,a:n");
    let signed = "insert into t select id, 1 from range(-50, 50); select count(*) as c from t where k > -4 and k <= 2";
    assert_eq!(rows(&declaration, signed).last().unwrap(), r#"{"c":6}"#);
}

/// Spark cannot make such a table, so it is stored here as Hive stores it: with a handler, and no input format.
fn a_table_of_the_metastore_is_read_and_written_by_name() {
    service_variable("hive", "HIVE_CONF_DIR");
    let name = java().create(&["002"]);
    java().put(&name, &numbered(4));
    let column = |name: &str, type_name: &str| Column { name: name.into(), type_name: type_name.into(), comment: None };
    let storage = Storage {
        columns: vec![column("k", "string"), column("n", "int")],
        serde: "org.apache.hadoop.hive.hbase.HBaseSerDe".into(),
        serde_parameters: [("hbase.columns.mapping".into(), ":key,a:n".into())].into(),
        ..Storage::default()
    };
    let parameters = [("EXTERNAL", "TRUE"), ("storage_handler", "org.apache.hadoop.hive.hbase.HBaseStorageHandler")];
    let parameters = parameters.map(|(key, value)| (key.into(), value.into())).into();
    let (database, table_type) = ("default".into(), Table::EXTERNAL.into());
    let table = Table { database, name: name.clone(), table_type, storage, parameters, ..Table::default() };
    let context = howdah::Context::local(1);
    let metastore = Metastore::configured(context.configuration()).unwrap().unwrap();
    context.block_on(metastore.create_table(&table)).unwrap();

    let statements =
        format!("insert into {name} values ('009', 40); select sum(n) as s from default.{name} where k > '001'");
    assert_eq!(rows("", &statements).last().unwrap(), r#"{"s":45}"#);
}

fn what_cannot_be_done_is_refused() {
    let table = java().create(&[]);
    let declaration = declared(&table, "k string, n int", ":key,a:n");
    for (statement, words) in [
        ("insert overwrite table t values ('a', 1)", "INSERT OVERWRITE cannot"),
        ("insert into t values (null, 1)", "cannot be NULL"),
        ("insert into t values ('a', null)", "row 'a' is NULL"),
    ] {
        assert_mentions(sql(&declaration, statement).fails(), &[words]);
    }
    assert_mentions(sql(&declared("absent", "k string, n int", "a:n"), "").fails(), &["absent does not exist"]);
    assert_mentions(sql(&declared(&table, "k string, n int", "c:n"), "select k from t").fails(), &["family c"]);
    assert_eq!(java().run("scan", &table, &[]), [""; 0]);
}
