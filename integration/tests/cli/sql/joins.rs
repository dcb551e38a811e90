//! Which side of a join goes to every task, and which rows are dropped before they reach it.

use super::lines;
use howdah_integration::Folder;
use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};

#[test]
fn a_large_table_is_not_broadcast_for_having_been_joined_with_a_small_one() {
    let folder = Folder::new();
    let table = |name: &str, rows: usize| {
        let text: String = (0..rows).map(|row| format!("{row},{}\n", row % 5)).collect();
        let path = folder.put(&format!("{name}.csv"), text);
        format!("create temporary view {name} (id int, kind int) using csv options (path '{path}', header 'false');")
    };
    let tables = [table("kinds", 5), table("sales", 40_000), table("customers", 10_000)].concat();
    let query =
        "select count(*) from sales join kinds on sales.kind = kinds.id join customers on sales.id = customers.id";
    let limit = ["-Ddatafusion.optimizer.hash_join_single_partition_threshold=4096", "--master", "local[2]"];

    assert_eq!(lines(&format!("{tables} {query}"), &limit)[1], "10000");
    let plan = lines(&format!("{tables} explain analyze {query}"), &limit).join("\n");
    let modes = ["HashJoinExec: mode=CollectLeft", "HashJoinExec: mode=Partitioned"];
    assert_eq!(modes.map(|mode| plan.matches(mode).count()), [1, 1], "{plan}");
}

/// Keys repeat, some are NULL, and many have no match. Each table is in two files.
fn random_tables(folder: &Folder) -> String {
    let random = &mut SmallRng::seed_from_u64(1);
    let mut table = |name: &str, rows: usize| {
        for part in 0..2 {
            let mut key =
                || if random.random_bool(0.05) { String::new() } else { random.random_range(0..300).to_string() };
            let text: String = (0..rows / 2).map(|row| format!("{},{},{}\n", key(), key(), row % 10)).collect();
            folder.put(&format!("{name}/{part}.csv"), text);
        }
        let options = format!("path '{}', header 'false'", folder.path(name));
        format!("create temporary view {name} (k int, s string, v int) using csv options ({options});")
    };
    let few = "create temporary view few as select * from small where v = 1;";
    [table("small", 200), table("medium", 1500), table("large", 4000), few.into()].concat()
}

#[test]
fn filtering_a_side_by_the_keys_of_the_other_changes_no_answer() {
    let folder = Folder::new();
    let tables = random_tables(&folder);
    let mut sides = [
        "select * from large",
        "select k, max(s) s, sum(v) v from large group by k",
        "select cast(count(*) as int) k, max(s) s, 0 v from large group by k",
        "select k, max(s) s, sum(v) v from large group by rollup(k)",
        "select * from large order by k desc, s, v limit 2000",
        "select k, s, rank() over (order by k) v from large",
        "select k + 1 k, s, v from large",
    ]
    .map(String::from)
    .to_vec();
    for kind in ["inner", "left", "right", "full"] {
        for columns in ["a.k, a.s, b.v", "b.k, b.s, a.v", "a.k, b.s, b.v"] {
            sides.push(format!("select {columns} from medium a {kind} join large b on a.s = b.s"));
        }
    }
    sides.extend(["semi", "anti"].map(|kind| format!("select * from large a {kind} join few b on a.s = b.s")));
    let digest = |rows: String| format!("select count(*), sum(crc32(to_json(struct(*)))) from ({rows});");
    let joined = |side: &str, kind: &str, on: &str| {
        let columns = if ["semi", "anti"].contains(&kind) { "l.*" } else { "l.*, r.k k2, r.s s2, r.v v2" };
        digest(format!("select {columns} from few l {kind} join ({side}) r on {on}"))
    };
    let mut queries = Vec::from_iter(sides.iter().map(|side| joined(side, "inner", "l.k = r.k")));
    for kind in ["inner", "left", "right", "full", "semi", "anti"] {
        for on in ["l.k <=> r.k", "l.k = r.k and l.s <=> r.s", "l.s = r.s and l.k < r.k"] {
            queries.push(joined(&sides[0], kind, on));
            // Its rows are fewer but wider, so it is not the side that is held.
            let wide = format!(
                "select *{} from medium where v = 1",
                String::from_iter((0..60).map(|n| format!(", v + {n} c{n}")))
            );
            queries.push(digest(format!(
                "select * from ({wide}) l {kind} join (select k k2, s s2 from large) r on {}",
                on.replace("r.k", "k2").replace("r.s", "s2")
            )));
        }
    }
    queries.push(digest("select * from few where k not in (select k from large where v < 9)".into()));
    queries.push(digest("select * from large where k not in (select k from few)".into()));

    let script = tables.clone() + &queries.concat();
    let unfiltered = lines(&script, &["--master", "local[2]"]);
    assert!(unfiltered.len() >= 2 * queries.len());
    for threshold in [1, 2000] {
        let limit = format!("-Ddatafusion.optimizer.hash_join_single_partition_threshold={threshold}");
        let options = [&limit, "--master", "local[2]"];
        assert_eq!(lines(&script, &options), unfiltered, "{threshold}");
        let plan = lines(&format!("{tables} explain analyze {}", queries[1]), &options);
        let filter = plan.iter().find(|line| line.contains("KeyFilter: k")).expect("the plan has a filter");
        let rows: usize = filter.split(',').nth(3).unwrap().parse().unwrap();
        assert!((100..600).contains(&rows), "{filter}");
    }
}
