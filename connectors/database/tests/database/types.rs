//! Each type keeps its values in both directions, or its column is refused by name.

use arrow::datatypes::{DataType, Field};
use howdah_database::{Dialect, WriteMode};
use howdah_tables::{Bound, Comparison, Condition};
use itertools::Itertools;

use crate::support::{Place, Read, lines, refused};

/// A type, and some values: each as the database's client writes it, and as Arrow prints it.
type Case = (&'static str, &'static [(&'static str, &'static str)]);

const POSTGRES: &[Case] = &[
    ("boolean", &[("true", "true"), ("false", "false")]),
    ("smallint", &[("-32768", "-32768")]),
    ("integer", &[("2147483647", "2147483647")]),
    ("bigint", &[("-9223372036854775808", "-9223372036854775808")]),
    ("real", &[("1.1", "1.1"), ("'NaN'", "NaN"), ("'-0'", "-0.0")]),
    ("float8", &[("0.1", "0.1"), ("'-Infinity'", "-inf"), ("5e-324", "5e-324")]),
    ("numeric(9,2)", &[("-1234567.89", "-1234567.89"), ("0", "0.00"), ("10000", "10000.00")]),
    ("numeric(38,0)", &[("99999999999999999999999999999999999999", "99999999999999999999999999999999999999")]),
    ("numeric(38,37)", &[("-1e-37", "-0.0000000000000000000000000000000000001")]),
    ("numeric(3,-2)", &[("99900", "99900")]),
    ("numeric(2,5)", &[("0.00012", "0.00012")]),
    ("numeric", &[("1.5", "1.500000000000000000"), ("12000", "12000.000000000000000000")]),
    ("date", &[("'1582-10-10'", "1582-10-10"), ("'0044-03-15 BC'", "-0043-03-15")]),
    ("timestamp", &[("'2026-03-08 02:30:00.000001'", "2026-03-08T02:30:00.000001")]),
    ("timestamptz", &[("'1969-12-31 23:59:59.5+05:30'", "1969-12-31T18:29:59.500Z")]),
    ("text", &[("''", ""), ("'é \\ '' 🐘'", "é \\ ' 🐘")]),
    ("varchar(3)", &[("'a '", "a ")]),
    ("char(3)", &[("'a'", "a  ")]),
    ("bytea", &[("'\\x00ff80'", "00ff80"), ("''", "")]),
    ("uuid", &[("'A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11'", "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11")]),
    ("json", &[("'{\"b\":  1, \"a\": 1e400}'", "{\"b\":  1, \"a\": 1e400}")]),
    ("jsonb", &[("'{\"b\":1,\"a\":null}'", "{\"a\": null, \"b\": 1}")]),
    ("int[]", &[("'{1,NULL,3}'", "[1, NULL, 3]"), ("'{}'", "[]")]),
    ("text[]", &[("'{\"a,b\",\"\"}'", "[a,b, ]")]),
    ("numeric(4,1)[]", &[("'{1.5}'", "[1.5]")]),
    ("uuid[]", &[("'{00000000-0000-0000-0000-000000000001}'", "[00000000-0000-0000-0000-000000000001]")]),
    ("timestamptz[]", &[("'{2026-01-01 00:00+01}'", "[2025-12-31T23:00:00Z]")]),
    ("positive", &[("7", "7")]),
];

/// These cross the wire as text.
const POSTGRES_PRINTED: &[Case] = &[
    ("mood", &[("'sad'", "sad")]),
    ("mood[]", &[("'{sad,NULL}'", "[sad, NULL]")]),
    ("positive[]", &[("'{7}'", "[7]")]),
    ("pair", &[("'(1,)'", "(1,)"), ("'(,)'", "(,)")]),
    ("time", &[("'24:00'", "24:00:00")]),
    ("timetz", &[("'01:02:03.4+05:30'", "01:02:03.4+05:30")]),
    ("interval", &[("'1 mon -2 days 3 s'", "1 mon -2 days +00:00:03")]),
    ("inet", &[("'10.0.0.1'", "10.0.0.1"), ("'10.1.0.0/16'", "10.1.0.0/16")]),
    ("bit(3)", &[("'101'", "101")]),
    ("money", &[("'12.34'", "$12.34")]),
    ("int4range", &[("'[1,5)'", "[1,5)")]),
    ("point", &[("'(0.1,2)'", "(0.1,2)")]),
    ("xml", &[("'<a/>'", "<a/>")]),
];

const MYSQL: &[Case] = &[
    ("boolean", &[("true", "true"), ("false", "false")]),
    ("tinyint", &[("-128", "-128")]),
    ("tinyint unsigned", &[("255", "255")]),
    ("smallint unsigned", &[("65535", "65535")]),
    ("mediumint unsigned", &[("16777215", "16777215")]),
    ("mediumint", &[("-8388608", "-8388608")]),
    ("int unsigned", &[("4294967295", "4294967295")]),
    ("bigint", &[("-9223372036854775808", "-9223372036854775808")]),
    ("bigint unsigned", &[("18446744073709551615", "18446744073709551615"), ("0", "0")]),
    ("float", &[("1.2345678", "1.2345678")]),
    ("double", &[("0.1", "0.1"), ("1.7976931348623157e308", "1.7976931348623157e308")]),
    ("decimal(9,2)", &[("-1234567.89", "-1234567.89"), ("0", "0.00"), ("-0.5", "-0.50"), ("100", "100.00")]),
    ("decimal(4,4) unsigned", &[("0.9999", "0.9999")]),
    ("decimal(38,0)", &[("99999999999999999999999999999999999999", "99999999999999999999999999999999999999")]),
    ("decimal(65,30)", &[("1.5", "1.500000000000000000")]),
    ("date", &[("'1582-10-10'", "1582-10-10"), ("'9999-12-31'", "9999-12-31")]),
    ("datetime(6)", &[("'2026-03-08 02:30:00.000001'", "2026-03-08T02:30:00.000001")]),
    ("timestamp(3) null", &[("'2026-01-01 05:30:00.5'", "2026-01-01T00:00:00.500Z")]),
    ("time(1)", &[("'-838:59:59.0'", "-838:59:59.0")]),
    ("year", &[("2155", "2155"), ("0", "0")]),
    ("text", &[("''", ""), ("'é \\\\ '' 🐘'", "é \\ ' 🐘")]),
    ("varchar(3) character set latin1", &[("'é€ '", "é€ ")]),
    ("varchar(3) collate utf8mb4_bin", &[("'A'", "A")]),
    ("blob", &[("x'00ff80'", "00ff80"), ("''", "")]),
    ("binary(2)", &[("x'ff'", "ff00")]),
    ("bit(1)", &[("1", "true"), ("0", "false")]),
    ("bit(12)", &[("2049", "0801")]),
    ("enum('2','1')", &[("'1'", "1")]),
    ("set('a','b')", &[("'b,a'", "a,b")]),
    ("json", &[("'{\"b\":  1}'", "{\"b\":  1}")]),
    ("uuid", &[("'A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11'", "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11")]),
    ("inet6", &[("'::1'", "::1")]),
    ("point", &[("point(0,0)", "00000000010100000000000000000000000000000000000000")]),
];

/// Each case is a column. Rows beyond its values, of which there is at least one, are NULL.
fn round_trip(place: &Place, cases: &[Case]) {
    let count = 1 + cases.iter().map(|(_, values)| values.len()).max().unwrap();
    let row = |at: usize, side: fn(&(&'static str, &'static str)) -> &'static str, between| {
        format!("{at}{between}{}", cases.iter().map(|(_, values)| values.get(at).map_or("NULL", side)).join(between))
    };
    let columns = cases.iter().enumerate().map(|(at, (name, _))| format!("c{at} {name}")).join(", ");
    let values = (0..count).map(|at| format!("({})", row(at, |value| value.0, ", "))).join(", ");
    let zone = place.pick("", "set time_zone = '+05:30';");
    place.sql(&format!(
        "drop table if exists theirs, ours; create table theirs (id int primary key, {columns});
         create table ours (id int primary key, {columns}); {zone} insert into theirs values {values}"
    ));
    // No session's zone may matter.
    let read = match place.dialect {
        Dialect::Postgres => Read::table("theirs").with("options", "-c timezone=Asia/Kathmandu"),
        Dialect::MySql => Read::table("theirs").with("sessionVariables", "time_zone='-08:00'"),
    };
    let batches = place.tasks(&read).unwrap().concat();
    let expected = (0..count).map(|at| row(at, |value| value.1, "\t")).collect_vec();
    assert_eq!(lines(&batches), expected);
    let options = read.options.clone();
    let with_parameter = Read { condition: Condition::Compare(0, Comparison::Less, Bound::Whole(99)), ..read };
    assert_eq!(place.rows(&with_parameter).unwrap(), expected);

    for mode in [WriteMode::Append, WriteMode::Upsert, WriteMode::Overwrite] {
        assert_eq!(place.write("ours", mode, &options, &batches).unwrap(), count as u64);
        assert_eq!(place.sql("select * from ours order by id"), place.sql("select * from theirs order by id"));
    }
    place.sql("drop table ours");
    place.write("ours", WriteMode::Append, &options, &batches).unwrap();
    assert_eq!(place.rows(&Read::table("ours")).unwrap(), expected, "in a table that Howdah made");
}

#[test]
fn postgres_types_keep_their_values() {
    let place = Place::new(Dialect::Postgres);
    place.sql(
        "create type mood as enum ('sad'); create type pair as (a int, b int);
         create domain positive as int check (value > 0)",
    );
    round_trip(&place, POSTGRES);
    round_trip(&place, POSTGRES_PRINTED);
}

#[test]
fn mysql_types_keep_their_values() {
    round_trip(&Place::new(Dialect::MySql), MYSQL);
}

#[test]
fn a_value_that_does_not_fit_is_refused_by_name_and_can_be_copied_as_text() {
    let postgres = [
        ("numeric", "NaN"),
        ("numeric", "0.1234567890123456789"),
        ("numeric", "100000000000000000000"),
        ("date", "infinity"),
        ("timestamp", "-infinity"),
        ("timestamptz", "infinity"),
        ("int[]", "{{1},{2}}"),
        ("int[]", "[0:1]={1,2}"),
    ];
    let mysql = [
        ("date", "0000-00-00"),
        ("date", "2026-00-10"),
        ("datetime", "0000-00-00 00:00:00"),
        ("decimal(65,0)", "100000000000000000000000000000000000000"),
        ("decimal(50,20)", "0.00000000000000000001"),
    ];
    for (dialect, cases) in [(Dialect::Postgres, &postgres[..]), (Dialect::MySql, &mysql)] {
        let place = Place::new(dialect);
        for (name, value) in cases {
            place
                .sql(&format!("drop table if exists t; create table t (odd {name}); insert into t values ('{value}')"));
            refused(place.rows(&Read::table("t")), &["the column odd holds", "STRING"]);
            let as_text = Read { declared: vec![Field::new("ODD", DataType::Utf8, true).into()], ..Read::table("t") };
            place.write("t", WriteMode::Append, &[], &place.tasks(&as_text).unwrap().concat()).unwrap();
            assert_eq!(place.sql("select * from t"), [*value; 2]);
        }
    }
}

#[test]
fn the_url_says_what_zero_dates_and_tiny_integers_are() {
    let place = Place::new(Dialect::MySql);
    place.sql("create table t (flag tinyint(1), day date not null); insert into t values (2, '0000-00-00')");
    refused(place.rows(&Read::table("t")), &["the column flag holds 2"]);
    let read = || Read::table("t").with("tinyInt1isBit", false);
    refused(place.rows(&read()), &["the column day", "zeroDateTimeBehavior"]);
    let read = Read { condition: Condition::IsNull(1), ..read().with("zeroDateTimeBehavior", "CONVERT_TO_NULL") };
    assert_eq!(place.rows(&read).unwrap(), ["2\tNULL"]);
}
