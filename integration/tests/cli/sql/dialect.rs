//! Spark's dialect: names, statements, refusals and long queries. Its answers are compared with Spark's in howdah-sql.

use super::{command, error, lines};
use howdah_integration::{Folder, Run, assert_mentions};
use std::fs::File;
use std::process::Command;

/// For a query that is too long to be an argument.
fn piped(folder: &Folder, query: &str) -> Command {
    folder.put("query.sql", query);
    let mut command = command("-", &[]);
    command.stdin(File::open(folder.path("query.sql")).unwrap());
    command
}

fn joined(count: usize, separator: &str, term: impl Fn(usize) -> String) -> String {
    (0..count).map(term).collect::<Vec<_>>().join(separator)
}

#[test]
fn names_match_in_any_case_and_keep_their_spelling() {
    let folder = Folder::new();
    folder.put("t.csv", "Status,user id\n404,7\n");
    let table = folder.path("t.csv");
    let query = format!("select *, STATUS, t.`USER ID`, status + 1, cast(status as string), \"text\" from '{table}' T");
    assert_eq!(
        lines(&query, &[]),
        ["Status,user id,STATUS,USER ID,(status + 1),status,text", "404,7,404,7,405,404,text"]
    );
    assert_eq!(lines("select 1 a, 2 a, count(*)", &[]), ["a,a,count(1)", "1,2,1"]);
}

#[test]
fn a_double_quoted_name_of_a_column_is_refused_with_both_spellings() {
    for query in [
        "select \"Status\" from values (1) t(status)",
        "select 1 from values (1) t(status) where \"Status\" = 1",
        "select a as Status from values (1) t(a) order by \"Status\"",
        "select (select max(1) from range(1) where \"Status\" = 1) from values (1) t(status)",
    ] {
        assert_mentions(error(query, &[]), &["`Status`", "'Status'"]);
    }
    assert_mentions(error("select 1 as \"Status\"", &[]), &["`Status`"]);
}

#[test]
fn the_time_zone_is_the_machines_until_it_is_set() {
    let hour = "select cast(timestamp '2026-03-01 23:30:00Z' as string) t";
    let query = format!(
        "{hour}; create temporary view v as {hour}; set time zone 'America/New_York'; {hour}; select * from v; \
         set spark.sql.session.timeZone=+05:30; {hour}; set time zone local; set spark.sql.session.timeZone"
    );
    let printed = command(&query, &[]).env("TZ", "Asia/Tokyo").succeeds();
    let values: Vec<_> = printed.lines().skip(1).step_by(2).collect();
    let (tokyo, setting) = ("2026-03-02 08:30:00", "spark.sql.session.timeZone,Asia/Tokyo");
    assert_eq!(values, [tokyo, "2026-03-01 18:30:00", tokyo, "2026-03-02 05:00:00", setting]);
    assert_eq!(lines(hour, &["-D", "spark.sql.session.timeZone=PST"]), ["t", "2026-03-01 15:30:00"]);
}

#[test]
fn a_view_is_looked_up_each_time_that_it_is_used() {
    let query = "create temp view a as select 1 x; create view B (y) as select * from A; \
                 create or replace temporary view a as select 2.5 x; create view if not exists a as select 3 x; \
                 select * from b; describe b; drop view b; drop view if exists b; show tables";
    assert_eq!(
        lines(query, &[]),
        ["y", "2.5", "col_name,data_type,comment", "y,\"decimal(2,1)\",", "namespace,tableName,isTemporary", ",a,true"]
    );
}

#[test]
fn what_cannot_run_is_named_in_words() {
    for (query, words) in [
        ("select * from range(9) tablesample (1 percent)", "TABLESAMPLE"),
        ("select * from range(9) t tablesample (bucket 1 out of 2)", "TABLESAMPLE"),
        ("with recursive t as (select 1) select * from t", "WITH RECURSIVE is not supported"),
        ("update t set a = 1", "UPDATE is not supported"),
        ("select 'a' collate utf8_lcase", "COLLATE is not supported"),
        ("select 1 fetch first 1 rows only", "use LIMIT"),
        ("select cast(1 as variant)", "VARIANT is not supported"),
        ("select '${day}'", "--param"),
        ("select :day", ":day has no value"),
        ("select 'open", "line 1, column 8"),
        ("select 2147483647 + 1", "try_add"),
        ("select id / 0 from range(1)", "division by zero"),
        ("select cast('1.5' as int)", "'1.5'"),
        ("select array(1)[1]", "out of bounds"),
        ("select (select id from range(2))", "more than one row"),
        ("select (select max(b.id) from range(2) b where b.id < a.id) from range(2) a", "write it as a join"),
        ("select id, count(*) from range(2)", "id is neither in GROUP BY"),
        ("create view v as select 1; create or replace view v as select * from v", "in terms of itself"),
        ("create view v as select 1 a, 2 A", "two columns named A"),
        ("set spark.sql.ansi.enabled = false", "can only be true"),
        ("set datafusion.sql_parser.enable_ident_normalization = false", "cannot be set"),
        ("set time zone 'Mars/Olympus'", "not a time zone"),
    ] {
        assert_mentions(error(query, &[]), &[words]);
    }
}

#[test]
fn long_generated_queries_run() {
    let folder = Folder::new();
    let count = |filter: String| format!("select count(*) n from range(100) where {filter}");
    let chained = joined(200, ", ", |n| format!("t{} as (select id + 1 id from t{n})", n + 1));
    let cases = [
        (format!("select sum(n) n from ({})", joined(500, " union all ", |n| format!("select {n} n"))), 124_750),
        (count(joined(5000, " or ", |n| format!("id = {}", n * 2))), 50),
        (count(joined(5000, " and ", |n| format!("id <> {}", n * 2))), 50),
        (format!("select {} n from range(3, 4)", joined(5000, " + ", |_| "id".into())), 15_000),
        (count(format!("id in ({})", joined(5000, ", ", |n| (n * 4).to_string()))), 25),
        (
            format!("select case {} end n from range(7, 8)", joined(1000, " ", |n| format!("when id = {n} then -{n}"))),
            -7,
        ),
        (format!("select {}id{} n from range(1)", "(1 + ".repeat(300), ")".repeat(300)), 300),
        (format!("{}select 1 n{}", "select * from (".repeat(300), ")".repeat(300)), 1),
        (format!("select {}1{} n", "(select ".repeat(30), ")".repeat(30)), 1),
        (format!("with t0 as (select * from range(1)), {chained} select id n from t200"), 200),
    ];
    let (queries, answers): (Vec<_>, String) = cases.into_iter().map(|(query, n)| (query, format!("n\n{n}\n"))).unzip();
    assert_eq!(piped(&folder, &queries.join(";")).succeeds(), answers);
}

#[test]
fn a_query_past_a_limit_is_refused() {
    let folder = Folder::new();
    let doubling = joined(60, ", ", |n| format!("t{} as (select * from t{n} union all select * from t{n})", n + 1));
    for query in [
        format!("select {}1{}", "(".repeat(50_000), ")".repeat(50_000)),
        format!("select {}true", "not ".repeat(50_000)),
        format!("select 1{}", "::int".repeat(50_000)),
        format!("select cast(null as {}int{})", "array<".repeat(50_000), ">".repeat(50_000)),
        format!("{}select 1{}", "select * from (".repeat(5000), ")".repeat(5000)),
        format!("select id > 0{} from range(1)", " = true".repeat(5000)),
        format!("select 1 from {}", joined(5000, ", ", |_| "range(1)".into())),
        format!("with t0 as (select 1), {doubling} select * from t60"),
        format!("select 1 from range(1) group by cube({})", joined(70, ", ", |n| format!("id + {n}"))),
    ] {
        assert_mentions(piped(&folder, &query).fails(), &["limit of"]);
    }
}
