//! `INSERT` on paths, and RDDs that are saved in partition folders or read as views.

use howdah::hadoop::codec::Codec;
use howdah::{Context, Output, Rdd, Sql, SqlSession};
use howdah_integration::{Folder, assert_mentions, files_under, unique};
use serde::{Deserialize, Serialize};

/// The rows of the last statement, sorted, as lines of CSV.
#[track_caller]
fn rows(session: &mut SqlSession, statements: impl Into<Sql>) -> Vec<String> {
    let mut text = Vec::new();
    session.run(statements).unwrap().last().unwrap().write_csv(&mut text).unwrap();
    let mut lines: Vec<_> = String::from_utf8(text).unwrap().lines().skip(1).map(String::from).collect();
    lines.sort();
    lines
}

/// A session in which `t` is a table of files.
fn declaring(columns: &str, clauses: &str, location: &str) -> SqlSession {
    let mut session = Context::local(2).sql_session();
    session.run(format!("create temporary table t ({columns}) {clauses} location '{location}'")).unwrap();
    session
}

#[test]
fn a_declared_folder_takes_appends_and_overwrites_of_partitions_on_each_store() {
    let folder = Folder::new();
    for location in [folder.path("t"), unique("hdfs://"), unique("s3a://test")] {
        let mut session =
            declaring("n int, day date, city string", "using parquet partitioned by (day, city)", &location);
        let mut after =
            |statement: &str| rows(&mut session, Sql::new(format!("{statement}; table t")).param("day", "2026-12-1"));
        after(
            "insert into t values (1, date'2026-12-01', 'S/H'), (2, date'2026-12-01', null), (3, date'2026-12-02', 'b')",
        );
        assert_eq!(
            after("insert into t partition (day = :day, city) select 4, 'S/H'"),
            ["1,2026-12-01,S/H", "2,2026-12-01,", "3,2026-12-02,b", "4,2026-12-01,S/H"]
        );
        assert_eq!(
            after("insert overwrite t partition (day = :day, city = 'S/H') select sum(n) from t"),
            ["10,2026-12-01,S/H", "2,2026-12-01,", "3,2026-12-02,b"]
        );
        assert_eq!(
            after("insert overwrite table t partition (day = :day, city) values (5, 'c')"),
            ["3,2026-12-02,b", "5,2026-12-01,c"]
        );
        let dynamic = "set spark.sql.sources.partitionOverwriteMode = DYNAMIC";
        assert_eq!(
            after(&format!("{dynamic}; insert overwrite t values (6, date'2026-12-02', 'b')")),
            ["5,2026-12-01,c", "6,2026-12-02,b"]
        );
        assert_eq!(
            after("insert overwrite t partition (day = :day, city = 'c') select 1 where false"),
            ["6,2026-12-02,b"]
        );
    }
}

#[test]
fn columns_are_matched_by_position_list_or_name_and_stored_by_ansi_rules() {
    let folder = Folder::new();
    let mut session = declaring("a int, b string, c struct<x: bigint, y: date>", "using json", &folder.path("t"));
    let script = "insert into t values (1.9, 2, struct(3, timestamp_ntz'2026-01-02 03:04:05'));
                  insert into t (b, a) select a, b from values (5, 4) as swapped(a, b);
                  with named as (select true as B) insert into t by name table named; select a, b, c.x, c.y from t";
    assert_eq!(rows(&mut session, script), [",true,,", "1,2,3,2026-01-02", "4,5,,"]);
    for (statement, words) in [
        ("insert into t values (1, 2)", "needs 3 columns"),
        ("insert into t (a) values ('1')", "cannot safely store a string"),
        ("insert into t (a) values (1), (3000000000)", "overflow"),
        ("insert into t (a, A) values (1, 2)", "given twice"),
        ("insert into t (bb) values (1)", "no column bb"),
        ("insert into t by name select named_struct('y', 1, 'x', current_date) c", "in that order"),
        ("insert into t partition (a = 1) values (1)", "not partitioned"),
        ("create view v as table t; insert into v table t", "is a view"),
        ("create temporary table u (a int)", "needs a LOCATION"),
        ("create table u (a int) clustered by (a) into 2 buckets", "does not write buckets"),
    ] {
        assert_mentions(session.run(statement).unwrap_err(), &[words]);
    }
    assert_eq!(rows(&mut session, "select count(*) from t"), ["3"]);
}

#[test]
fn a_folder_that_spells_a_value_otherwise_is_still_the_partition_that_is_replaced() {
    let folder = Folder::new();
    folder.put("t/month=01/old.csv", "1\n");
    folder.put("t/month=02/old.csv", "2\n");
    let mut session = declaring("n int, month int", "using csv partitioned by (month)", &folder.path("t"));
    assert_eq!(rows(&mut session, "insert overwrite t partition (month = 1) values (3); table t"), ["2,2", "3,1"]);
    assert_eq!(folder.list("t"), ["_SUCCESS", "month=01", "month=02"]);
    for (value, words) in [("''", "is empty"), ("'x'", "partition column month")] {
        assert_mentions(
            session.run(format!("insert overwrite t partition (month = {value}) values (3)")).unwrap_err(),
            &[words],
        );
    }
}

#[test]
fn copy_appends_and_replaces_partitions_only_in_a_folder_that_is_laid_out_alike() {
    let (folder, mut session) = (Folder::new(), Context::local(2).sql_session());
    let table = folder.path("t");
    let copy = |rows: &str, by: &str, mode: &str| {
        format!("copy (from values {rows} as t(n, k)) to '{table}' {by} options (mode '{mode}'); table '{table}'")
    };
    let by_k = "partitioned by (k)";
    session.run(copy("(1, 'a'), (2, 'b')", by_k, "append")).unwrap();
    assert_eq!(rows(&mut session, copy("(3, 'a')", by_k, "append")), ["1,a", "2,b", "3,a"]);
    assert_eq!(rows(&mut session, copy("(4, 'a')", by_k, "overwrite_partitions")), ["2,b", "4,a"]);
    assert_eq!(
        rows(&mut session, format!("insert into '{table}' values (5, 'c'); table '{table}'")),
        ["2,b", "4,a", "5,c"]
    );

    let before = files_under(&table);
    for by in ["", "partitioned by (n)"] {
        assert_mentions(session.run(copy("(1, 'a')", by, "append")).unwrap_err(), &["cannot add files", "k=a"]);
    }
    let failing = format!("insert overwrite '{table}' select 1 div (50000 - id), 'a' from range(60000)");
    assert_mentions(session.run(failing).unwrap_err(), &["by zero"]);
    assert_eq!(files_under(&table), before);
    folder.put("t/_delta_log/00000000000000000000.json", "{}");
    assert_mentions(session.run(copy("(1, 'a')", by_k, "append")).unwrap_err(), &["Delta"]);
}

#[test]
fn a_directory_or_a_new_table_of_the_session_gets_the_rows_of_a_query() {
    let (folder, mut session) = (Folder::new(), Context::local(1).sql_session());
    let out = folder.path("out");
    for (clauses, bytes) in [
        ("", &b"1\x01\\N\n"[..]),
        ("row format delimited fields terminated by '|' null defined as '-'", b"1|-\n"),
        ("using csv", b"1,\n"),
    ] {
        let statement = format!("insert overwrite directory :out {clauses} select 1 a, string(null) b");
        session.run(Sql::new(statement).param("out", &*out)).unwrap();
        assert_eq!(folder.parts("out"), bytes);
    }
    let made = format!("create temporary table t using csv partitioned by (k) location '{}' as", folder.path("t"));
    assert_mentions(session.run(format!("{made} select 1 div id n, 'a' k from range(2)")).unwrap_err(), &["by zero"]);
    assert_eq!(
        rows(&mut session, format!("{made} select 1 n, 'a' k; insert into t values (2, 'b'); table t")),
        ["1,a", "2,b"]
    );
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Sale {
    id: u64,
    shop: String,
    day: i32,
}

fn sales(context: &Context, ids: std::ops::Range<u64>, days: u64) -> Rdd<Sale> {
    context.parallelize(ids.map(|id| Sale { id, shop: format!("shop {}", id % 2), day: (id % days) as i32 }), 2)
}

#[test]
fn an_rdd_is_saved_in_partition_folders_in_each_format() {
    type Save = fn(&Rdd<Sale>, Output) -> howdah::Result<()>;
    let formats: [(&str, Save); 6] = [
        ("using parquet", |rdd, output| rdd.save_as_parquet_file(output)),
        ("using orc", |rdd, output| rdd.save_as_orc_file(output)),
        ("using avro", |rdd, output| rdd.save_as_avro_file(output)),
        ("using json", |rdd, output| rdd.save_as_json_file(output.codec(Codec::Gzip))),
        ("stored as csv options (sep ';')", |rdd, output| rdd.save_as_csv_file(output.option("sep", ";"))),
        ("stored as textfile", |rdd, output| rdd.save_as_hive_text_file(output)),
    ];
    for (clauses, save) in formats {
        let (folder, context) = (Folder::new(), Context::local(2));
        let output = Output::new(folder.path("t")).partition_by(["day"]);
        save(&sales(&context, 0..3000, 3), output.clone()).unwrap();
        assert_eq!(files_under(folder.path("t")).len(), 2 * 3 + 1, "a task writes one file in each folder");
        assert_mentions(save(&sales(&context, 0..1, 1), output.clone()).unwrap_err(), &["already exists"]);
        save(&sales(&context, 0..4, 2), output.clone().overwrite_partitions(true)).unwrap();
        save(&sales(&context, 10..11, 1), output.append(true)).unwrap();
        let mut session = declaring("id bigint, shop string, day int", clauses, &folder.path("t"));
        let summary = rows(&mut session, "select day, count(*), max(id), max(shop) from t group by day");
        assert_eq!(summary, ["0,3,10,shop 0", "1,2,3,shop 1", "2,1000,2999,shop 1"], "{clauses}");
    }
}

#[test]
fn lines_and_unsigned_numbers_survive_an_append() {
    let (folder, context) = (Folder::new(), Context::local(2));
    let output = |name: &str| Output::new(folder.path(name)).append(true);
    let large = sales(&context, u64::MAX - 2..u64::MAX, 2);
    for _ in 0..2 {
        context
            .parallelize(["a", "b"].map(String::from), 2)
            .save_as_text_file(output("lines").codec(Codec::Gzip))
            .unwrap();
        large.save_as_parquet_file(output("sales").partition_by(["day"])).unwrap();
    }
    assert_eq!(context.text_file(folder.path("lines")).count().unwrap(), 4);
    let mut read = context.parquet_file::<Sale>(folder.path("sales")).collect().unwrap();
    read.sort();
    assert_eq!(read, large.flat_map(|sale| [sale.clone(), sale]).collect().unwrap());
    let lines = context.parallelize([1], 1).save_as_text_file(output("lines").partition_by(["day"]));
    assert_mentions(lines.unwrap_err(), &["format with columns"]);
    let whole = large.save_as_json_file(Output::new(folder.path("sales")).overwrite_partitions(true));
    assert_mentions(whole.unwrap_err(), &["needs Output::partition_by"]);
}

#[test]
fn rows_pass_between_rdds_and_sql_without_the_driver() {
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    struct Basket {
        day: i32,
        ids: Vec<i64>,
        note: Option<String>,
    }
    let folder = Folder::new();
    let report = folder.path("report.json");
    let context = Context::builder().master("local[2]").set("howdah.driver.maxResultSize", "20k").report(&report);
    let context = context.build().unwrap();
    let mut session = context.sql_session();
    sales(&context, 0..30_000, 3).create_temp_view("Sales").unwrap();
    let doubled: Rdd<Sale> = context.sql_rdd("select day, id * 2 as ID, shop, 1 as unused from sales").unwrap();
    doubled.filter(|sale| sale.day == 1).create_temp_view("doubled").unwrap();
    assert_eq!(rows(&mut session, "select count(*), max(id) from doubled join sales using (id)"), ["5000,29996"]);
    assert_eq!(rows(&mut session, "select count(*) from doubled"), ["10000"]);

    let query = "select day, sort_array(collect_list(id)) ids, string(null) note from sales where id < :n group by 1 order by 1 desc";
    let baskets = session.rdd::<Basket>(Sql::new(query).param("n", 4)).unwrap();
    assert_eq!(
        baskets.collect().unwrap()[1..],
        [(1, vec![1]), (0, vec![0, 3])].map(|(day, ids)| Basket { day, ids, note: None })
    );
    assert_mentions(baskets.create_temp_view("sales").unwrap_err(), &["already exists"]);
    baskets.create_or_replace_temp_view("sales").unwrap();
    assert_eq!(rows(&mut session, "select ids[0] + size(ids) from sales"), ["2", "2", "3"]);
    assert!(context.drop_temp_view("sales"));
    assert_mentions(session.run("table sales").unwrap_err(), &["no table or view named", "sales"]);
    assert_mentions(session.run("insert into doubled table doubled").unwrap_err(), &["cannot be written"]);
    assert_mentions(
        context.sql_rdd::<Sale>("select 1 as id, 'a' as shp").and_then(|it| it.collect()).unwrap_err(),
        &["shop"],
    );
    assert_mentions(context.sql_rdd::<Sale>("drop view doubled").unwrap_err(), &["must be a query"]);

    drop((context, session, doubled, baskets));
    assert!(std::path::Path::new(&report).exists(), "a view does not keep its context alive");
}
