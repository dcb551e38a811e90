//! Each row is read once, by tasks of about the same size, from one snapshot.

use arrow::array::RecordBatch;
use howdah_database::{Dialect, MAX_CONNECTIONS, Relation};
use itertools::Itertools;

use crate::support::{Place, Read, block_on, both, lines, refused};

const ROWS: u32 = 24_000;

/// The rows of each task, once it is checked that together they are those of `query`.
#[track_caller]
fn sizes(place: &Place, read: &Read, query: &str) -> Vec<usize> {
    let tasks = place.tasks(read).unwrap();
    let (ours, theirs) = (lines(&tasks.concat()), place.sql(query));
    assert!(ours.iter().sorted().eq(theirs.iter().sorted()), "{} rows for the {} of {query}", ours.len(), theirs.len());
    tasks.iter().map(|batches| batches.iter().map(RecordBatch::num_rows).sum()).collect()
}

#[track_caller]
fn assert_even(sizes: &[usize]) {
    let (least, most) = sizes.iter().minmax().into_option().unwrap();
    assert!(sizes.len() == 4 && *most < least * 5 / 4, "{sizes:?}");
}

/// Nearly all of its ids are in a tiny part of their range.
fn skewed() -> [Place; 2] {
    both().map(|place| {
        let numbers = place.numbers(ROWS);
        place.sql(&format!(
            "create table t (id bigint primary key, sparse int, name varchar(40));
             insert into t select case when seq % 100 = 0 then 9000000000000000000 + seq else seq end,
               nullif(seq % 500, 7), concat(case when seq % 2 = 0 then 'a' else 'B' end, md5(concat(seq))) from {numbers}"
        ));
        place
    })
}

#[test]
fn ranges_are_even_however_the_keys_are_spread() {
    for place in skewed() {
        let all = "select * from t";
        assert_even(&sizes(&place, &Read::table("t"), all));
        for key in ["id", "sparse", "name"] {
            assert_even(&sizes(&place, &Read::table("t").with("partitionColumn", key), all));
        }
        let query = "select a.id, b.name from t a join t b on a.id = b.id where a.sparse > 50 -- a comment";
        assert_even(&sizes(&place, &Read::of(Relation::Query(query.into())), query));
        place.sql("create view v as select id, name from t");
        assert_even(&sizes(&place, &Read::table("v"), "select * from v"));
    }
}

#[test]
fn a_query_whose_rows_could_differ_between_tasks_is_one_task() {
    for place in skewed() {
        place.sql("create view few as select * from t limit 20000");
        let random = format!("select floor({} * 1000) as r from t", place.pick("random()", "rand()"));
        let numbered = "select row_number() over () as n, id from t";
        for query in
            ["select * from t limit 20000", "select * from few", "select * from t order by id desc;", numbered, &random]
        {
            assert_eq!(place.plan(&Read::of(Relation::Query(query.into()))).unwrap().ranges.len(), 1, "{query}");
        }
    }
}

#[test]
fn postgres_cuts_tables_with_no_key_and_partitioned_ones() {
    let place = Place::new(Dialect::Postgres);
    place.sql(
        "create table heap as select 1 as same from generate_series(1, 40000);
         create table parts (id int) partition by range (id);
         create table small partition of parts for values from (0) to (3000);
         create table large partition of parts default;
         insert into parts select generate_series(1, 40000)",
    );
    assert_even(&sizes(&place, &Read::table("heap"), "table heap"));
    assert_even(&sizes(&place, &Read::table("parts"), "table parts"));
    let counted = place.tasks(&Read { columns: Some(Vec::new()), ..Read::table("heap") }).unwrap();
    assert_eq!(counted.concat().iter().map(RecordBatch::num_rows).sum::<usize>(), 40_000);
}

#[test]
fn mysql_cuts_by_any_kind_of_key() {
    let place = Place::new(Dialect::MySql);
    let keys = [
        ("a int, b int, primary key (a, b)", "seq div 20000, seq", "a, b"),
        ("a binary(16) primary key", "unhex(md5(seq))", "lower(hex(a))"),
        ("a uuid primary key", "uuid()", "a"),
        ("a bigint unsigned primary key", "18446744073709551615 - seq", "a"),
        ("a date, key (a)", "if(seq < 99, null, '2000-01-01' + interval seq day)", "a"),
    ];
    for (columns, values, printed) in keys {
        place
            .sql(&format!("create or replace table t ({columns}); insert into t select {values} from seq_1_to_{ROWS}"));
        assert_even(&sizes(&place, &Read::table("t"), &format!("select {printed} from t")));
    }
    place.sql("update t set a = '0000-00-00' where a < '2040-01-01'");
    let read =
        Read::table("t").with("zeroDateTimeBehavior", "convertToNull").with("sessionVariables", "sql_mode=TRADITIONAL");
    assert!(sizes(&place, &read, "select nullif(concat(a), '0000-00-00') from t").len() > 1);
}

#[test]
fn sparks_bounds_keep_null_keys_and_rows_beyond_them() {
    for place in both() {
        place.sql(&format!(
            "create table t (n int, day date, moment {});
             insert into t values (null, null, null), (-5, '1999-01-01', '1999-01-01'), (3, '2026-01-02', '2026-01-01 02:59'),
               (4, '2026-01-03', '2026-01-01 03:00'), (99, '2030-01-01', '2030-01-01')",
            place.pick("timestamptz", "timestamp null")
        ));
        let read = |column, lower: &str, upper: &str, count: u32| {
            let read = Read { columns: Some(vec![0]), ..Read::table("t") }.with("partitionColumn", column);
            read.with("lowerBound", lower).with("upperBound", upper).with("numPartitions", count)
        };
        let sizes = |read| sizes(&place, &read, "select n from t");
        assert_eq!(sizes(read("N", "0", "10", 3)), [3, 1, 1]);
        assert_eq!(sizes(read("n", "3", "5", 100)), [3, 2]);
        assert_eq!(sizes(read("n", "-9223372036854775808", "9223372036854775807", 2)), [2, 3]);
        assert_eq!(sizes(read("day", "2026-01-01", "2026-01-05", 2)), [3, 2]);
        assert_eq!(sizes(read("moment", "2026-01-01 00:00:00", "2026-01-02 00:00:00", 2)), [3, 2]);
        refused(place.plan(&read("n", "0", "1 or 1=1", 2)), &["lowerBound and upperBound must be"]);
        refused(place.plan(&read("n", "2", "1", 2)), &["lowerBound must not be above"]);
        refused(place.plan(&read("m", "1", "2", 2)), &["has no column m; it has n, day, moment"]);
    }
}

#[test]
fn a_setting_caps_the_connections() {
    let [mut place, _] = skewed();
    let read = Read::table("t").with("numPartitions", 40);
    assert_eq!(place.plan(&read).unwrap().ranges.len(), 40);
    place.configuration.set(MAX_CONNECTIONS, "3").unwrap();
    assert_eq!(sizes(&place, &read, "table t").len(), 2);
    place.configuration.set(MAX_CONNECTIONS, "1").unwrap();
    refused(place.plan(&read), &[MAX_CONNECTIONS, "2 or more"]);
}

#[test]
fn every_postgres_task_and_retry_sees_the_snapshot_of_the_plan() {
    let [place, _] = skewed();
    for read in [Read::table("t"), Read::table("t").with("partitionColumn", "id")] {
        let (before, mut plan) = (place.sql("table t"), place.plan(&read).unwrap());
        let mut rows = Vec::new();
        for range in &plan.ranges {
            place.sql(
                "update t set id = -id - 1, sparse = sparse + 1 where id % 3 = 0; delete from t where id % 97 = 1",
            );
            let first = place.task(&plan.scan, range).unwrap();
            place.sql("update t set name = 'changed' where sparse = 9");
            assert!(place.task(&plan.scan, range).unwrap() == first);
            rows.extend(lines(&first));
        }
        assert!(rows.iter().sorted().eq(before.iter().sorted()));

        plan.snapshot = None;
        // This waits until the driver's connection has gone.
        place.sql("begin; lock t; commit");
        refused(place.task(&plan.scan, &plan.ranges[0]), &["holds the snapshot"]);
        place.sql("update t set id = -id - 1 where id < 0");
    }
}

#[test]
fn an_endless_result_streams_and_ends_with_its_reader() {
    for place in both() {
        let endless = place.pick(
            "select generate_series(1, 1e15::int8) as n",
            "select concat(seq) as n from seq_1_to_1000000000000000",
        );
        place.sql("create table one (id int); insert into one values (1)");
        let plan =
            place.plan(&Read::of(Relation::Query(format!("{endless}{} one", place.pick(" from", ","))))).unwrap();
        let (scan, range, input) = (plan.scan.clone(), plan.ranges[0].clone(), place.input());
        let mut reader = block_on(scan.read(range, input.clone())).unwrap();
        assert_eq!(block_on(reader.next_batch()).unwrap().unwrap().num_rows(), 1000);
        place.sql("select 1");
        assert!(input.bytes_read() < 100_000, "it read {} bytes ahead", input.bytes_read());
        drop((reader, plan));
        place.sql(&format!("set {}; drop table one", place.pick("lock_timeout = '60s'", "lock_wait_timeout = 60")));
    }
}
