//! Each fault strikes at a known place in a scan or a write, since a scanner is only one answer ahead of its reader.

use howdah_hbase::Put;
use howdah_integration::assert_mentions;

use super::*;

const ROWS: usize = 300;

fn puts() -> impl Iterator<Item = Put> {
    let put = |row| {
        let put = Put::new(format!("{row:03}")).column("b", "", "last");
        (0..4).fold(put, |put, column| put.column("a", [column], format!("{row}-{column}")))
    };
    (0..ROWS).map(put)
}

/// Something happens to the region of `row`, on a table whose regions first meet at 150.
fn strike(name: &str, row: usize) {
    let key = format!("{row:03}");
    match row {
        20 | 260 => drop(java().run("move", name, &[&key])),
        50 => drop(java().run("split", name, &["100"])),
        70 => drop(java().run("split", name, &["200"])),
        210 => JavaHBase::kill_server(java().run("regions", name, &[]).last().unwrap()),
        _ => {}
    }
}

#[test]
fn scans_are_exact_through_moves_splits_and_a_killed_server() {
    let name = java().create(&["150"]);
    let table = open(&name, &[TINY_ANSWERS]);
    write(&table, 1, puts()).unwrap();
    let expected = java().run("scan", &name, &[]);
    let planned = splits(&table, &Scan::new()).unwrap();
    let rows = |scan| {
        let (table, reading) = (open(&name, &[TINY_ANSWERS]), whole(scan));
        planned.iter().flat_map(move |split| answers(&table, &reading, split, MEMORY)).flat_map(Result::unwrap)
    };
    let (mut in_parts, mut joined, mut parts) = (rows(Scan::new().in_parts()), Vec::new(), Vec::new());
    for (index, row) in rows(Scan::new()).enumerate() {
        while parts.last().is_none_or(|part: &Row| part.key() < row.key()) {
            parts.push(in_parts.next().unwrap());
        }
        joined.push(row);
        strike(&name, index);
    }
    parts.extend(in_parts);
    assert_eq!((joined.len(), expected.len()), (ROWS, 5 * ROWS));
    assert!(parts.len() > ROWS, "no row came in parts");
    assert!(lines(&joined) == expected && lines(&parts) == expected);
}

#[test]
fn a_split_keeps_to_its_own_keys_after_its_region_is_merged() {
    let name = java().create(&["150"]);
    let table = open(&name, &[TINY_ANSWERS]);
    write(&table, 1, puts()).unwrap();
    let planned = splits(&table, &Scan::new()).unwrap();
    let mut readers = Vec::from_iter(planned.iter().map(|split| answers(&table, &Reading::default(), split, MEMORY)));
    let firsts = Vec::from_iter(readers.iter_mut().map(|reader| reader.next().unwrap()));
    java().run("merge", &name, &["000", "150"]);
    let rows = firsts.into_iter().zip(readers).flat_map(|(first, rest)| [first].into_iter().chain(rest));
    assert!(lines(&Vec::from_iter(rows.flat_map(Result::unwrap))) == java().run("scan", &name, &[]));
    assert_eq!(splits(&table, &Scan::new()).unwrap().len(), 1);
}

#[test]
fn a_write_is_whole_through_moves_splits_and_a_killed_server() {
    let name = java().create(&["150"]);
    let table = open(&name, &[("hbase.client.write.buffer", "1k")]);
    write(&table, 1, puts().enumerate().map(|(row, put)| (strike(&name, row), put).1)).unwrap();
    assert_eq!(java().run("scan", &name, &[]).len(), 5 * ROWS);
}

#[test]
fn a_scan_follows_the_catalog_when_its_server_is_killed() {
    let name = java().create(&["100", "200"]);
    let cluster = cluster(&[]);
    let table = cluster.table(TableName::parse(&name).unwrap());
    write(&table, 1, puts()).unwrap();
    JavaHBase::kill_server(RUNTIME.block_on(cluster.probe()).unwrap().split_once(':').unwrap().0);
    assert_eq!(read(&table, Scan::new()).len(), ROWS);
}

#[test]
fn a_table_that_is_disabled_fails_its_scan() {
    let name = java().create(&[]);
    let table = open(&name, &[TINY_ANSWERS]);
    write(&table, 1, puts()).unwrap();
    let mut reader = answers(&table, &Reading::default(), &splits(&table, &Scan::new()).unwrap()[0], MEMORY);
    reader.next().unwrap().unwrap();
    java().run("disable", &name, &[]);
    assert_mentions(reader.find_map(Result::err).unwrap(), &[&name, "is disabled"]);
}
