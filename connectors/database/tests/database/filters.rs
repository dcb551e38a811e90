//! The database may leave out only the rows that Howdah's own comparison would.

use std::cmp::Ordering;

use arrow::array::{Array, AsArray};
use arrow::datatypes::Float64Type;
use howdah_database::Dialect;
use howdah_tables::Comparison::*;
use howdah_tables::{Bound, Comparison, Condition};
use itertools::Itertools;

use crate::support::{Place, Read, lines};

const TEXTS: &str = "'a', 'A', 'a ', 'é', '', ''' or 1=1 --'";

/// Whether `value` passes in Spark's SQL.
fn passes(value: &dyn Array, comparison: Comparison, bound: &Bound) -> bool {
    let order = match (Bound::of(value), bound) {
        (Some(Bound::Whole(value)), Bound::Whole(bound)) => value.cmp(bound),
        (Some(Bound::Bytes(value)), Bound::Bytes(bound)) => value.cmp(bound),
        (Some(Bound::Float(value)), Bound::Float(bound)) => value.partial_cmp(bound).unwrap(),
        _ if value.as_primitive_opt::<Float64Type>().is_some() && value.is_valid(0) => Ordering::Greater,
        _ => return false,
    };
    match comparison {
        Equal => order.is_eq(),
        NotEqual => order.is_ne(),
        Less => order.is_lt(),
        LessOrEqual => order.is_le(),
        Greater => order.is_gt(),
        GreaterOrEqual => order.is_ge(),
    }
}

/// Compares a column of each type with each of its values. `is_pushed` says that some row must be left out.
fn check(place: &Place, cases: &[(&str, &str, bool)]) {
    for (name, values, is_pushed) in cases {
        let values =
            values.split(", ").chain(["null"]).enumerate().map(|(id, value)| format!("({id}, {value})")).join(",");
        place.sql(&format!("drop table if exists t; create table t (id int, c {name}); insert into t values {values}"));
        let read = |condition| {
            let read = Read { columns: Some(vec![0]), condition, ..Read::table("t") };
            place.rows(&read.with("numPartitions", 1).with("sslmode", "disable")).unwrap()
        };
        let all = place.tasks(&Read::table("t")).unwrap().concat().remove(0);
        let rows = (0..all.num_rows()).map(|row| all.slice(row, 1)).collect_vec();
        let mut bounds = rows.iter().filter_map(|row| Bound::of(row.column(1))).collect_vec();
        if matches!(bounds[0], Bound::Bytes(_)) {
            bounds.extend(["🐘".as_bytes(), b"a\xff", b"\0"].map(|text| Bound::Bytes(text.into())));
        }
        // Each bound meets equality and one other comparison, which keeps the test quick.
        let others = [Less, GreaterOrEqual, NotEqual, Greater, LessOrEqual].into_iter().cycle();
        let mut most_left_out = 0;
        for (bound, comparison) in bounds.iter().zip(others).flat_map(|(bound, other)| [(bound, Equal), (bound, other)])
        {
            let kept = read(Condition::Compare(1, comparison, bound.clone()));
            for row in rows.iter().filter(|row| passes(row.column(1), comparison, bound)) {
                let id = lines(&[row.project(&[0]).unwrap()]).remove(0);
                assert!(kept.contains(&id), "{name} {comparison:?} {bound:?} lost row {id}");
            }
            most_left_out = most_left_out.max(rows.len() - kept.len());
        }
        assert_eq!(most_left_out > 0, *is_pushed, "{name}");
        assert_eq!(read(Condition::IsNotNull(1)).len(), rows.len() - 1, "{name}");
    }
}

#[test]
fn postgres_filters_lose_no_row() {
    let place = Place::new(Dialect::Postgres);
    place.sql("create type mood as enum ('z', 'a'); create type pair as (a int, b int)");
    check(
        &place,
        &[
            ("text collate \"en-x-icu\"", TEXTS, true),
            ("char(3)", "'a', 'a!'", false),
            ("mood", "'z', 'a'", true),
            ("pair", "'(1,)', '(,)'", true),
            ("uuid", "'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11'", true),
            ("float8", "'-0', 0, 0.1, 'NaN', 'Infinity', 5e-324", true),
            ("real", "0.1, 1e30", true),
            ("numeric(38,2)", "-0.01, 123456789012345678901234567890123456.78", true),
            ("timestamptz", "'2026-01-01 00:00:00.000001+09', '1969-01-01', '0001-01-01 BC'", true),
            ("date", "'2026-01-01', '12026-01-01'", true),
            ("boolean", "true, false", true),
            ("bytea", "'\\x00', '\\xff'", true),
        ],
    );
}

#[test]
fn mysql_filters_lose_no_row() {
    check(
        &Place::new(Dialect::MySql),
        &[
            ("varchar(20)", TEXTS, true),
            ("varchar(20) character set latin1", TEXTS, true),
            ("enum('2','1')", "'1', '2'", true),
            ("uuid", "'a0eebc99-9c0b-1ef8-bb6d-6bb9bd380a11', '00eebc99-9c0b-1ff8-bb6d-6bb9bd380a11'", true),
            ("bigint", "9007199254740993, 9007199254740992, -9223372036854775808", true),
            ("bigint unsigned", "18446744073709551615, 18446744073709551614", true),
            ("decimal(38,2)", "123456789012345678901234567890123456.78, 123456789012345678901234567890123456.77", true),
            ("float(7,2)", "0.1, 2", false),
            ("year", "2026, 1999", false),
            ("timestamp(6) null", "'2026-01-01 00:00:00.000001', '2026-01-01'", true),
            ("date", "'2026-01-01', '1000-01-01'", true),
            ("varbinary(3)", "x'00', x'0000', x'ff'", true),
        ],
    );
}

#[test]
fn a_choice_is_pushed_down_only_whole() {
    let place = Place::new(Dialect::Postgres);
    place.sql("create table t (id int, padded char(1)); insert into t values (1, 'a'), (2, 'b'), (3, 'c')");
    let id = |id| Condition::Compare(0, Equal, Bound::Whole(id));
    let padded = || Condition::Compare(1, Equal, Bound::Bytes(b"b".into()));
    let count = |condition| place.rows(&Read { condition, ..Read::table("t") }).unwrap().len();
    assert_eq!(count(Condition::Any(vec![id(1), id(1 << 40), id(3)])), 2);
    assert_eq!(count(Condition::All(vec![Condition::Any(vec![id(1), padded()]), id(2), padded()])), 1);
    assert_eq!(count(Condition::Any((2..70_000).map(id).collect())), 3);
}
