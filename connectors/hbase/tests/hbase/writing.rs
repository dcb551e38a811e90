use howdah_hbase::{Delete, Put};
use howdah_integration::assert_mentions;

use super::*;

#[test]
fn java_reads_the_puts_and_deletes_and_a_repeat_changes_nothing() {
    let name = java().create(&["3", "5"]);
    let table = open(&name, &[]);
    let full = |key| Put::new(key).column("a", "x", "old").version("a", "x", 5, "older").column("b", [0xff], [0]);
    write(&table, 10, ["1", "2", "3", "4", "5"].map(full)).unwrap();
    let changes: [Mutation; 8] = [
        Delete::new("1").into(),
        Delete::new("2").family("a").into(),
        Delete::new("3").column("a", "x").column("b", "absent").into(),
        Delete::new("4").version("a", "x", 10).family("b").into(),
        Delete::new("5").at(7).into(),
        Put::new("5").column("a", "x", "new").into(),
        Put::new([0xff]).column("a", "", "first").at(3).into(),
        Put::new([0xff]).column("a", "", "").at(3).into(),
    ];
    for _attempt in 0..2 {
        write(&table, 20, changes.clone()).unwrap();
        let cells = java().run("scan", &name, &[]).join("\n").replace('\t', " ");
        let expected =
            r"2 b \xFF 10 \x00|3 b \xFF 10 \x00|4 a x 5 older|5 a x 20 new|5 a x 10 old|5 b \xFF 10 \x00|\xFF a  3 ";
        assert_eq!(cells, expected.replace('|', "\n"));
    }
}

#[test]
fn the_last_put_of_a_cell_wins_across_requests_and_batches() {
    let table = open(&java().create(&["5"]), &[]);
    write(&table, 1, (0..30_000).map(|n| Put::new((n % 10).to_string()).column("a", "", n.to_string()))).unwrap();
    let expected = Vec::from_iter((0..10).map(|key| format!("{key}\ta\t\t1\t{}", 29_990 + key)));
    assert_eq!(lines(&read(&table, Scan::new().versions(5))), expected);
}

#[test]
fn a_busy_region_is_waited_for() {
    // Each batch overfills the memory store, which then takes nothing until it is flushed.
    let name = java().create(&["hbase.table.sanity.checks=false", "MEMSTORE_FLUSHSIZE=65536"]);
    let puts = || (0..60).map(|key| Put::new([key]).column("a", "", [key; 100_000]));
    let small_batches = ("hbase.client.write.buffer", "400k");
    let impatient = open(&name, &[small_batches, ("hbase.client.retries.number", "0")]);
    assert_mentions(write(&impatient, 1, puts()).unwrap_err(), &["stayed busy", "RegionTooBusyException"]);
    let table = open(&name, &[small_batches]);
    write(&table, 1, puts()).unwrap();
    assert_eq!(read(&table, Scan::new().keys_only()).len(), 60);
}

#[test]
fn a_mutation_that_cannot_be_stored_says_why() {
    let name = java().create(&[]);
    let table = open(&name, &[]);
    for (put, words) in [
        (Put::new("k").column("nope", "", ""), "NoSuchColumnFamilyException"),
        (Put::new("k"), "at least one column"),
        (Put::new("").column("a", "", ""), "0 bytes"),
        (Put::new([1; 40_000]).column("a", "", ""), "40000 bytes"),
        (Put::new("k").column("a", "", "").at(-1), "timestamp is -1"),
        (Put::new("k").column("a", "", vec![0; 11 << 20]), "hbase.client.keyvalue.maxsize"),
    ] {
        let error = write(&table, 1, [put]).unwrap_err();
        assert!(!error.is_retryable());
        assert_mentions(error, &[&name, words]);
    }
    assert!(write(&open("absent", &[]), 1, [Delete::new("k")]).unwrap_err().is_not_found());
}
