//! A write changes its table wholly or not at all.

use std::sync::Arc;

use arrow::array::{ArrayRef, Float64Array, Int64Array, RecordBatch, StringArray, TimestampMicrosecondArray};
use howdah_database::Dialect;
use howdah_database::WriteMode::{Append, Overwrite, Upsert};
use howdah_hadoop::Error;

use crate::support::{Place, Read, block_on, both, refused};

const BEFORE: [&str; 2] = ["1\tone\t7", "2\ttwo\t7"];

fn named(rows: &[(i64, &str)]) -> RecordBatch {
    let ids: ArrayRef = Arc::new(Int64Array::from_iter_values(rows.iter().map(|row| row.0)));
    let names: ArrayRef = Arc::new(StringArray::from_iter_values(rows.iter().map(|row| row.1)));
    RecordBatch::try_from_iter([("NAME", names), ("id", ids)]).unwrap()
}

fn tables() -> [Place; 2] {
    both().map(|place| {
        place.sql(
            "create table t (id int primary key, name varchar(5) unique, other int default 9);
             insert into t values (1, 'one', 7), (2, 'two', 7)",
        );
        place
    })
}

fn contents(place: &Place) -> Vec<String> {
    place.sql("select * from t order by id")
}

#[test]
fn each_mode_does_what_it_says() {
    for place in tables() {
        place.write("t", Append, &[], &[named(&[(3, "three")])]).unwrap();
        place.write("t", Upsert, &[], &[named(&[(2, "deux")]), named(&[(4, "four")])]).unwrap();
        assert_eq!(contents(&place), ["1\tone\t7", "2\tdeux\t7", "3\tthree\t9", "4\tfour\t9"]);
        place.write("t", Upsert, &[("keyColumns", "name".into())], &[named(&[(9, "one")])]).unwrap();
        assert_eq!(contents(&place)[3], "9\tone\t7");
        place.write("t", Overwrite, &[], &[named(&[(0, "zero")])]).unwrap();
        assert_eq!(contents(&place), ["0\tzero\t9"]);
        assert_eq!(place.write("t", Overwrite, &[], &[named(&[])]).unwrap(), 0);
        assert_eq!(contents(&place), [""; 0]);
    }
}

#[test]
fn a_write_that_fails_late_leaves_the_table_as_it_was() {
    for place in tables() {
        let lax =
            if place.dialect == Dialect::MySql { vec![("sessionVariables", "sql_mode=''".into())] } else { vec![] };
        for mode in [Append, Overwrite, Upsert] {
            let write = |last| place.write("t", mode, &lax, &[named(&[(5, "five")]), named(&[last])]);
            refused(write((6, "far too long")), &["too long", "name"]);
            refused(write((1 << 40, "big")), &["the column id cannot keep"]);
            assert!(write((5, "again")).is_err());
            // It shares another unique key than the one that an upsert goes by.
            assert!(write((6, "five")).is_err());

            let first = named(&[(5, "five")]);
            let database = place.database(&[]).unwrap();
            let write = block_on(database.prepare_write("t", first.schema().fields().clone(), mode)).unwrap();
            refused(block_on(write.load([Ok(first.clone()), Err(Error::other("lost"))].into_iter())), &["lost"]);
            let uncommitted = block_on(write.load([Ok(first)].into_iter())).unwrap();
            assert_eq!(contents(&place), BEFORE);
            drop(uncommitted);
        }
        assert!(place.write("t", Upsert, &[], &[named(&[(6, "two")])]).is_err());
        assert!(place.write("fresh", Append, &[("keyColumns", "id".into())], &[named(&[(1, "a"), (1, "b")])]).is_err());
        assert_eq!(contents(&place), BEFORE);
        let listing =
            format!("select table_name from information_schema.tables where table_schema = '{}'", place.schema);
        assert_eq!(place.sql(&listing), ["t"]);
    }
}

#[test]
fn a_table_is_overwritten_while_it_is_read() {
    for place in tables() {
        let plan = place.plan(&Read::table("t")).unwrap();
        let rows = place.task(&plan.scan, &plan.ranges[0]).unwrap();
        place.write("t", Overwrite, &[], &[rows[0].slice(1, 1)]).unwrap();
        assert_eq!(contents(&place), BEFORE[1..]);
    }
}

#[test]
fn what_cannot_be_written_safely_is_refused_first() {
    let rows = [named(&[(3, "three")])];
    let one = |name, array: ArrayRef| [RecordBatch::try_from_iter([(name, array)]).unwrap()];
    for place in tables() {
        place.sql(&format!(
            "create table child (id int, at {}, foreign key (id) references t (id) on delete cascade)",
            place.pick("timestamp", "datetime")
        ));
        refused(place.write("t", Overwrite, &[], &rows), &["rows of child", "foreign key"]);
        refused(place.write("child", Append, &[], &rows), &["no column NAME"]);
        let (float, instant) =
            (Float64Array::from(vec![1.5]), TimestampMicrosecondArray::from(vec![0]).with_timezone("UTC"));
        refused(place.write("t", Append, &[], &one("id", Arc::new(float))), &["the column id is INT", "DOUBLE"]);
        refused(place.write("child", Append, &[], &one("at", Arc::new(instant))), &["the column at is TIMESTAMP_NTZ"]);
        refused(place.write("child", Upsert, &[], &[rows[0].project(&[1]).unwrap()]), &["needs a primary key"]);
        refused(place.write("t", Upsert, &[], &[rows[0].project(&[0]).unwrap()]), &["matches rows by id"]);
        refused(place.write("t", Append, &[("readOnly", "true".into())], &rows), &["readOnly"]);
    }
    let place = Place::new(Dialect::MySql);
    place.sql("create table t (id int, name text) engine = MyISAM");
    refused(place.write("t", Append, &[], &rows), &["MyISAM", "InnoDB"]);
}

#[test]
fn names_stay_names() {
    let (table, column) = ("Odd \"t\"; drop table `t` --", "a'b\"c`d :e ? $1");
    let rows = [RecordBatch::try_from_iter([(column, Arc::new(Int64Array::from(vec![1, 2])) as ArrayRef)]).unwrap()];
    for place in tables() {
        let (key, table) =
            ([("keyColumns", column.to_owned())], format!("{}.\"{}\"", place.schema, table.replace('"', "\"\"")));
        for mode in [Upsert, Upsert, Overwrite] {
            place.write(&table, mode, &key, &rows).unwrap();
        }
        let read = Read::table(&table).with("partitionColumn", column).with("numPartitions", 2);
        assert_eq!(place.rows(&read).unwrap(), ["1", "2"]);
        refused(place.rows(&Read::table("t; drop table t")), &["does not exist"]);
        assert_eq!(contents(&place), BEFORE);
    }
}

#[test]
fn many_rows_and_large_values_arrive() {
    let large = "x".repeat(3 << 20);
    let rows: Vec<_> = (0..5001).map(|id| (id, if id % 2000 == 0 { &*large } else { "y" })).collect();
    for place in both() {
        place.write("t", Append, &[], &[named(&rows)]).unwrap();
        let name = place.pick("\"NAME\"", "name");
        assert_eq!(place.sql(&format!("select sum(id), sum(length({name})) from t")), ["12502500\t9442182"]);
    }
}

#[test]
fn postgres_takes_rows_through_a_view_and_keeps_given_identities() {
    let place = Place::new(Dialect::Postgres);
    place.sql("create table t (id int generated always as identity, name text); create view v as table t");
    place.write("t", Append, &[], &[named(&[(7, "a")])]).unwrap();
    place.write("v", Append, &[], &[named(&[(8, "b")])]).unwrap();
    assert_eq!(contents(&place), ["7\ta", "8\tb"]);
}
