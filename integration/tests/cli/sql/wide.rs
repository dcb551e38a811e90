//! A table at a path with so many partitions that a query lists only its own.

use howdah_integration::{Folder, assert_mentions};

use super::{error, lines};

/// Days 0 to 119, each with shop 1, and what `more` adds.
fn table(more: &[(&str, &str)]) -> Folder {
    let folder = Folder::new();
    for day in 0..120 {
        folder.put(&format!("t/day={day}/shop=1/a.json"), format!(r#"{{"n":{day}}}"#));
    }
    more.iter().for_each(|(name, contents)| drop(folder.put(&format!("t/{name}"), contents)));
    folder
}

fn ask(folder: &Folder, query: &str) -> Vec<String> {
    lines(&query.replace("{}", &format!("'{}'", folder.path("t"))), &["--param", "day=7"])
}

#[test]
fn other_partitions_are_not_listed_but_have_a_say_in_the_types() {
    // Whoever lists the first of these folders refuses the table.
    let folder = table(&[("day=9/shop=1/_spark_metadata/0", "x"), ("day=3000000000/shop=x/a.json", r#"{"n":0}"#)]);
    let queries = "select n, typeof(day) d, typeof(shop) s from {} t where t.day = :day;
        create temp view v using json options (path {}); select count(*) c from v where day between 10 and 19 or day = 500;
        select count(*) c from {} where day = 500";
    assert_eq!(ask(&folder, queries).join(" ").replace("  ", " "), "n,d,s 7,bigint,string c 10 c 0");
    assert_mentions(error(&format!("select * from '{}' where day < 10", folder.path("t")), &[]), &["streaming"]);
}

#[test]
fn a_query_that_needs_other_partitions_gets_them() {
    let folder = table(&[("day=9/shop=2/a.json", r#"{"n":1000,"late":true}"#)]);
    let queries = "select count(*) c from {} where day = 7 union all select count(*) from {} order by 1;
        select n, late from {} where day = 7;
        select sum(n) s from (select n, day + 2 as day from {}) where day = 11";
    assert_eq!(ask(&folder, queries).join(" ").replace("  ", " "), "c 1 121 n,late 7, s 1009");
}
