//! Operators that outgrow a task's memory must spill, and give the rows that they would have given without.

use crate::sql::{command, lines};
use howdah_integration::{Folder, Report};
use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};
use std::collections::HashSet;

const LITTLE_MEMORY: [&str; 4] = ["--master", "local[1]", "-D", "howdah.executor.memory=1m"];
const NEXT: &str = "select 1 as next_query";

/// A table whose `k` is 7 in a share `skew` of its rows. `k` and `v` have NULLs, and `pad` takes up memory.
fn table(folder: &Folder, name: &str, rows: usize, skew: f64) -> String {
    let mut random = SmallRng::seed_from_u64(rows as u64);
    let mut text = String::from("id,k,v,pad\n");
    for id in 0..rows {
        let key = if random.random_bool(skew) { 7 } else { random.random_range(0..1500) };
        let [k, v] = [key, random.random_range(0..50)].map(|n| if n % 23 == 1 { String::new() } else { n.to_string() });
        text += &format!("{id},{k},{v},p{id:0>600}\n");
    }
    format!("'{}'", folder.put(name, text))
}

/// The rows of each query, all run by one process.
#[track_caller]
fn answers(queries: &[String], options: &[&str]) -> Vec<Vec<String>> {
    let printed = lines(&queries.join(&format!("; {NEXT}; ")), options);
    printed.split(|line| line == "next_query").map(<[_]>::to_vec).collect()
}

/// Runs the queries in little memory, where each must spill and give the rows that it gives in plenty.
#[track_caller]
fn assert_spilling_changes_nothing(queries: &[String], settings: &[&str]) {
    let spilled = answers(queries, &[&LITTLE_MEMORY, settings].concat());
    for ((query, spilled), wanted) in queries.iter().zip(spilled).zip(answers(queries, &["--master", "local[1]"])) {
        let difference = spilled.iter().zip(&wanted).find(|(found, wanted)| found != wanted);
        assert_eq!((difference, spilled.len()), (None, wanted.len()), "{query}");
    }
    let folder = Folder::new();
    let report = folder.path("report.json");
    lines(&queries[0], &[&LITTLE_MEMORY, settings, &["--report", &report]].concat());
    assert!(Report::read(&report).attempts().any(|task| task.spill_bytes > 0), "{}", queries[0]);
}

fn joins(a: &str, b: &str, condition: &str) -> Vec<String> {
    let of_a = "count(*) as n, sum(a.id) as ids, max(a.pad) as pad";
    let of_both = format!("{of_a}, sum(b.id) as b_ids, sum(a.id * b.id) as pairs, min(b.pad) as b_pad");
    let join = |kind| format!("select {of_both} from {a} a {kind} join {b} b on {condition}");
    let exists = format!("exists (select 1 from {b} b where {condition})");
    let filters = [exists.clone(), format!("not {exists}"), format!("a.v = 3 or {exists}")];
    let filtered = filters.map(|filter| format!("select {of_a} from {a} a where {filter}"));
    ["inner", "left", "right", "full"].map(join).into_iter().chain(filtered).collect()
}

#[test]
fn every_kind_of_join_spills_even_with_one_huge_key() {
    let folder = Folder::new();
    let (even, skewed) = (table(&folder, "even.csv", 2000, 0.001), table(&folder, "skewed.csv", 2100, 0.6));
    // The smaller file is the side that is held.
    let held_skewed = table(&folder, "held.csv", 1900, 0.6);
    let mut queries = joins(&even, &skewed, "a.k = b.k");
    queries.extend(joins(&held_skewed, &even, "a.k = b.k and a.v < b.v and a.pad <> b.pad"));
    queries.extend(joins(&even, &held_skewed, "a.k = b.k and a.pad < b.pad"));
    queries.extend(joins(&held_skewed, &even, "a.k is not distinct from b.k"));
    for kept in ["true", "k is not null", "id < 0"] {
        let others = format!("select k from {even} where {kept}");
        queries.push(format!("select count(*) as n, max(pad) as pad from {held_skewed} where k not in ({others})"));
    }
    assert_spilling_changes_nothing(&queries, &["-D", "datafusion.optimizer.prefer_hash_join=false"]);
}

#[test]
fn a_join_with_no_keys_or_a_wrong_estimate_spills() {
    let folder = Folder::new();
    let (many, few) = (table(&folder, "many.csv", 1000, 0.5), table(&folder, "few.csv", 30, 0.1));
    // The planner does not know how much this makes of a small file.
    let swollen = format!("(select id, k, v, repeat(pad, 40) as pad from {few})");
    let mut queries = joins(&swollen, &many, "a.k = b.k");
    queries.extend(joins(&swollen, &many, "a.v > b.id + 20 and b.k < length(a.pad)"));
    queries.push(format!("select count(*) as n, sum(a.id * b.id) as ids, max(a.pad) as pad from {swollen} a, {few} b"));
    assert_spilling_changes_nothing(&queries, &[]);
}

#[test]
fn a_join_that_spills_keeps_the_order_that_the_planner_relied_on() {
    let folder = Folder::new();
    let (a, b) = (table(&folder, "a.csv", 1500, 0.0), table(&folder, "b.csv", 1600, 0.0));
    let sorted =
        |keys| format!("select b.id, a.pad < b.pad as less from {a} a join {b} b on a.id = b.id order by {keys}");
    let queries = ["b.id desc", "b.v, b.pad"].map(sorted);
    assert_spilling_changes_nothing(&queries, &["-D", "datafusion.execution.target_partitions=1"]);
}

#[test]
fn a_window_spills_a_partition_that_does_not_fit() {
    let folder = Folder::new();
    let table = table(&folder, "t.csv", 1500, 0.7);
    let frames = [
        "",
        "order by v",
        "order by v desc range between 3 preceding and 2 following",
        "order by v nulls last range between 1 following and unbounded following",
        "order by id rows between 5 preceding and 2 preceding",
        "order by id rows between current row and unbounded following",
    ];
    let mut calls: Vec<_> =
        frames.iter().flat_map(|frame| ["sum(id)", "count(v)", "min(v)"].map(|call| (call, *frame))).collect();
    let ranks = ["rank()", "dense_rank()", "percent_rank()", "cume_dist()", "first_value(v)", "last_value(v)"];
    calls.extend(ranks.map(|call| (call, "order by v")));
    let places = ["row_number()", "ntile(7)", "lag(v)", "lead(v, 200, -1)", "lag(v, 2) ignore nulls"];
    calls.extend(places.into_iter().chain(["lead(v) ignore nulls"]).map(|call| (call, "order by id")));
    for call in ["first_value(v) ignore nulls", "last_value(v) ignore nulls", "nth_value(v, 3)", "last_value(v)"] {
        calls.extend(frames[4..].iter().map(|frame| (call, *frame)));
    }
    let query = |calls: &[(&str, &str)]| {
        let column = |(n, (call, frame)): (usize, &(&str, &str))| format!("{call} over (partition by k {frame}) c{n}");
        let columns: Vec<_> = calls.iter().enumerate().map(column).collect();
        format!("select id, right(pad, 2) as pad, {} from {table} order by id", columns.join(", "))
    };
    assert_spilling_changes_nothing(&calls.chunks(6).map(query).collect::<Vec<_>>(), &[]);
}

#[test]
fn a_window_keeps_its_direction_and_what_it_ignores() {
    let folder = Folder::new();
    let table = folder.put("t.csv", "id,v\n1,10\n2,\n3,30\n4,\n");
    let query = format!(
        "select lag(id) over (order by id) a, lag(id) over (order by id desc) b, lag(v) ignore nulls over (order by \
         id) c, last_value(v) ignore nulls over (order by id) d, count(*) filter (where id > 2) over () e \
         from '{table}' order by id"
    );
    assert_eq!(lines(&query, &[]), ["a,b,c,d,e", ",2,,10,2", "1,3,10,10,2", "2,4,10,30,2", "3,,30,30,2"]);
}

#[test]
fn distinct_aggregates_spill() {
    let folder = Folder::new();
    let (table, report) = (table(&folder, "t.csv", 6000, 0.3), folder.path("report.json"));
    let text = std::fs::read_to_string(folder.path("t.csv")).unwrap();
    let keys: HashSet<_> =
        text.lines().skip(1).filter_map(|line| line.split(',').nth(1)?.parse::<u64>().ok()).collect();
    let query =
        format!("select count(distinct pad) a, count(distinct k) b, sum(distinct k) c, count(*) d from {table}");
    let row = format!("6000,{},{},6000", keys.len(), keys.iter().sum::<u64>());
    assert_eq!(lines(&query, &[&LITTLE_MEMORY[..], &["--report", &report]].concat()), ["a,b,c,d", &row]);
    assert!(Report::read(&report).attempts().any(|task| task.spill_bytes > 0));
}

#[test]
fn distinct_aggregates_keep_filters_rollups_and_empty_input() {
    let folder = Folder::new();
    let table = folder.put("t.csv", "g,x,y\na,1,1.5\na,1,2.5\na,2,2.5\nb,,2.5\nb,3,\n,3,0.5\n");
    let calls = "count(distinct x) a, count(distinct x) filter (where y < 2) b, count(distinct x, y) c, count(*) d, \
                 max(y) e";
    let rollup = format!("select g, grouping(g) as total, {calls} from '{table}' group by rollup(g) order by 2, 6");
    let rows = ["g,total,a,b,c,d,e", ",0,1,1,1,1,0.5", "b,0,1,0,0,2,2.5", "a,0,2,1,3,3,2.5", ",1,3,2,4,6,2.5"];
    assert_eq!(lines(&rollup, &[]), rows);
    assert_eq!(lines(&format!("select {calls} from '{table}' where x > 9"), &[]), ["a,b,c,d,e", "0,0,0,0,"]);
    let filtered = format!("select count(distinct x) filter (where y < 1) n from '{table}' group by g order by n");
    assert_eq!(lines(&filtered, &[]), ["n", "0", "0", "1"]);
}

#[test]
fn a_sort_spills_even_under_a_large_limit() {
    let folder = Folder::new();
    let table = table(&folder, "t.csv", 12_000, 0.0);
    let sorted = |limit| format!("select id from {table} order by v, pad desc {limit}");
    assert_spilling_changes_nothing(&["limit 11000", ""].map(sorted), &[]);
}

/// What `query` prints, and the most memory in MiB that its process had.
fn rows_and_peak(query: &str, options: &[&str]) -> (String, usize) {
    let mut process = command(query, options).stdout(std::process::Stdio::piped()).spawn().unwrap();
    let mut peak = 0;
    while process.try_wait().unwrap().is_none() {
        let status = std::fs::read_to_string(format!("/proc/{}/status", process.id())).unwrap_or_default();
        let kib =
            status.lines().find_map(|line| line.strip_prefix("RssAnon:")?.trim_end_matches("kB").trim().parse().ok());
        peak = peak.max(kib.unwrap_or(0) / 1024);
        std::thread::sleep(std::time::Duration::from_millis(10));
    }
    (String::from_utf8(process.wait_with_output().unwrap().stdout).unwrap(), peak)
}

#[test]
#[ignore = "slow tier: it has six million rows"]
fn six_million_rows_take_little_more_than_128_mib() {
    let folder = Folder::new();
    let (table, numbers) = (folder.path("t"), "generate_series(1, 6000000)");
    let columns = "value as id, concat('key-', value) as k, case when value % 10 = 0 then value else 1 end as skewed";
    lines(&format!("copy (select {columns} from {numbers}) to '{table}'"), &[]);
    let join = |on| format!("select count(a.k) n, count(b.k) m from '{table}' a join '{table}' b on {on}");
    let totals = format!("select k, sum(id) over (partition by skewed) as total from '{table}'");
    for (query, row) in [
        (format!("select count(distinct k) n, count(*) m from '{table}'"), "6000000,6000000"),
        (format!("select count(distinct k) n, count(distinct id) m from '{table}'"), "6000000,6000000"),
        (join("a.k = b.k"), "6000000,6000000"),
        (join("a.skewed = b.id"), "6000000,6000000"),
        (join("a.id = b.skewed"), "6000000,6000000"),
        (format!("select count(k) n, max(total) m from ({totals})"), "6000000,16200000000000"),
    ] {
        let (rows, peak) = rows_and_peak(&query, &["--master", "local[2]", "-D", "howdah.executor.memory=128m"]);
        println!("{peak} MiB: {query}");
        assert_eq!(rows, format!("n,m\n{row}\n"), "{query}");
        assert!(peak < 256, "{query} took {peak} MiB");
    }
}
