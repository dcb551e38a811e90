//! Runs the example that uses the connectors alone.

#[path = "../../examples/splits.rs"]
#[expect(dead_code, reason = "its main is for users")]
mod splits;

use crate::place::Place;

#[test]
fn the_example_lists_splits_with_their_hosts_and_reads_the_first() {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let place = runtime.block_on(Place::hdfs());
    let file = runtime.block_on(place.put("lines.txt", "one\ntwo\nsix\nten\n"));

    let mut printed = Vec::new();
    splits::describe(&file.to_string(), &mut printed).unwrap();
    let printed = String::from_utf8(printed).unwrap();
    let lines: Vec<&str> = printed.lines().collect();

    assert!(lines[0].starts_with(&format!("{file} 0..8 on [\"127.0.0.")), "{printed}");
    assert!(lines[1].starts_with(&format!("{file} 8..16 on [\"127.0.0.")), "{printed}");
    assert_eq!(lines[2..], ["one", "two", "six"]);
    runtime.block_on(place.remove());
}
