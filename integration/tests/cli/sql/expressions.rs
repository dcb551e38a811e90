//! Functions over files and many tasks. Single expressions are compared with Spark in `howdah-sql`'s own test.

use super::{error, lines};

const PARTITIONS: [&str; 2] = ["-D", "datafusion.execution.target_partitions=5"];

#[test]
fn a_sessionizing_query_finds_each_session() {
    // Each of 50 users has 40 events a minute apart, with an hour more before every tenth.
    let event = |user: u32, index: u32| {
        let minutes = index + index / 10 * 60;
        format!("u{user},2026-03-01T{:02}:{:02}:00Z\n", minutes / 60, minutes % 60)
    };
    let folder = tempfile::TempDir::with_prefix("events").unwrap();
    for part in 0..4 {
        let events = (0..50).flat_map(|user| (part..40).step_by(4).map(move |index| event(user, index)));
        std::fs::write(folder.path().join(format!("{part}.csv")), format!("name,ts\n{}", String::from_iter(events)))
            .unwrap();
    }
    let query = format!(
        "with gaps as (select name, ts, unix_timestamp(ts) - cast(lag(ts) over (partition by name order by ts) as bigint) gap from '{}'),
         numbered as (select *, count_if(gap is null or gap > 1800) over (partition by name order by ts) session from gaps),
         sessions as (select timestampdiff(minute, min(ts), max(ts)) minutes, size(collect_set(ts)) events from numbered group by name, session)
         select count(*) n, avg(minutes) minutes, median(events) events, stddev(events) spread from sessions",
        folder.path().display()
    );
    assert_eq!(lines(&query, &PARTITIONS), ["n,minutes,events,spread", "200,9.0,10.0,0.0"]);
}

#[test]
fn all_tasks_see_one_current_time() {
    let query =
        "select count(distinct t) n from (select max(unix_micros(now()) + id - id) t from range(100) group by id)";
    assert_eq!(lines(query, &PARTITIONS), ["n", "1"]);
}

#[test]
fn what_is_not_supported_is_named() {
    for (expression, cause) in [
        ("rand()", "rand is not supported, since a task that runs again"),
        ("uuid()", "uuid is not supported"),
        ("date_format(now(), 'yyyy z')", "z is not supported"),
        ("date_format(now(), 'YYYY')", "week-based letter Y"),
        (r"'a' rlike '\\Ga'", r"\G is not known"),
        ("from_json('{}', 'a int', map('mode', 'FAILFAST'))", "it takes (string, string)"),
        ("sequence(1, 2000000000)", "more than 10000000 elements"),
        ("repeat('ab', 2000000000)", "longer than 2 GiB"),
    ] {
        let message = error(&format!("select {expression}"), &[]);
        assert!(message.contains(cause), "{expression}: {message}");
    }
}

#[test]
fn deep_json_and_deep_patterns_do_not_overflow_the_stack() {
    let nested = |depth| format!("length(get_json_object(concat(repeat('[', {depth}), repeat(']', {depth})), '$'))");
    assert_eq!(lines(&format!("select {} a, {} b", nested(900), nested(100_000)), &[])[1].replace("NULL", ""), "1800,");
    for call in
        ["'a' rlike repeat('(', 100000)", "'a' rlike repeat('[', 100000)", "date_format(now(), repeat('[', 100000))"]
    {
        let message = error(&format!("select {call}"), &[]);
        assert!(message.contains("regular expression") || message.contains("in the pattern"), "{message:.200}");
    }
}
