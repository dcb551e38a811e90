//! Which side of a join goes to every task.

use super::lines;
use howdah_integration::Folder;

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
