use howdah_hbase::{Columns, Put};
use howdah_integration::assert_mentions;

use super::*;

const KEYS: [&str; 9] = [r"\x00", "a", r"a\x00", "a,b", "b", "m", r"m\xFF", r"\xFF", r"\xFF\xFF"];

/// Four regions, whose rows have two versions of three columns, but for `b`, which has one cell.
fn sample() -> (Table, Vec<String>) {
    static NAME: LazyLock<String> = LazyLock::new(|| {
        let name = java().create(&["a,b", "m", r"\xFF"]);
        let cells = |key| match key {
            "b" => vec!["b\tb\tz\t1\t".to_owned()],
            _ => (["a\t", "a\tx", "b\t\\xFE"].iter())
                .flat_map(|column| [10, 20].map(|time| format!("{key}\t{column}\t{time}\t{key}\\x80{time}")))
                .collect(),
        };
        java().put(&name, &KEYS.map(cells).concat());
        name
    });
    (open(&NAME, &[TINY_ANSWERS]), java().run("scan", &NAME, &[]))
}

fn keys(rows: &[Row]) -> Vec<String> {
    rows.iter().map(|row| printable(row.key())).collect()
}

#[test]
fn columns_versions_and_times_are_those_that_java_wrote() {
    let (table, all) = sample();
    let having = |wanted: fn(&[&str]) -> bool| {
        Vec::from_iter(all.iter().filter(|line| wanted(&Vec::from_iter(line.split('\t')))).cloned())
    };
    let every = || Scan::new().versions(u32::MAX);
    assert_eq!(all.len(), 49);
    assert_eq!(keys(&read(&table, every())), KEYS);
    for (scan, expected) in [
        (every(), all.clone()),
        (Scan::new(), having(|cell| cell[3] != "10")),
        (Scan::new().time_range(2..20), having(|cell| cell[3] == "10")),
        (every().column("a", "x").family("b"), having(|cell| cell[1..3] != ["a", ""])),
        (every().family("a").column("a", "x"), having(|cell| cell[1] == "a")),
        (every().column("a", ""), having(|cell| cell[2].is_empty())),
    ] {
        assert_eq!(lines(&read(&table, scan.clone())), expected, "{scan:?}");
    }
}

#[test]
fn ranges_and_prefixes_skip_other_regions_and_repeat_no_row() {
    let (table, _) = sample();
    let too_long = [b'a'; 40_000];
    for (scan, regions, expected) in [
        (Scan::new().range("a".."m"), 2, &KEYS[1..5]),
        (Scan::new().range("b"..="m"), 2, &KEYS[4..6]),
        (Scan::new().range(.."\0"), 1, &[]),
        (Scan::new().range("m".."a"), 0, &[]),
        (Scan::new().prefix("a").range("a\0".."c").rows(["a"]), 2, &KEYS[1..5]),
        (Scan::new().prefix([0xff]), 1, &KEYS[7..]),
        (Scan::new().rows(["m", "a", "nothing", ""]), 2, &["a", "m"]),
        (Scan::new().rows([""; 0]), 0, &[]),
        (Scan::new().range(..too_long), 2, &KEYS[..4]),
        (Scan::new().range(too_long..), 3, &KEYS[4..]),
    ] {
        assert_eq!(splits(&table, &scan).unwrap().len(), regions, "{expected:?}");
        assert_eq!(keys(&read(&table, scan)), expected);
    }
}

#[test]
fn leaving_cells_out_loses_no_row() {
    let (table, _) = sample();
    let firsts = read(&table, Scan::new().keys_only());
    assert_eq!(keys(&firsts), KEYS);
    assert!(firsts.iter().all(|row| row.cells().map(|cell| cell.value).eq([b""])), "{firsts:?}");

    let mut needed = Columns::default();
    needed.add(b"b", Some(b"\xfe"));
    let rows =
        read_within(&table, &Reading { needed: Some(needed), limit: Some(2), ..Reading::default() }, MEMORY).unwrap();
    assert_eq!(keys(&rows), KEYS);
    assert_eq!(rows.iter().filter_map(|row| row.value("b", b"\xfe")).filter(|value| value.ends_with(b"20")).count(), 8);
    assert!(rows.iter().all(|row| row.value("a", "x").is_none()));
}

#[test]
fn a_wide_row_is_joined_or_comes_in_parts_within_the_memory() {
    let (table, memory) = (open(&java().create(&[]), &[]), 1 << 20);
    let wide = (0..2000).fold(Put::new("wide"), |put, column| put.column("a", format!("{column:04}"), [7; 1000]));
    write(&table, 1, [Put::new("a").column("a", "", ""), wide, Put::new("z").column("b", "", "")]).unwrap();

    let joined = read(&table, Scan::new());
    assert_eq!(Vec::from_iter(joined.iter().map(|row| row.cells().count())), [1, 2000, 1]);
    let parts = read_within(&table, &whole(Scan::new().in_parts()), memory).unwrap();
    assert!(parts.iter().all(|part| part.size() < memory / 8));
    assert!(lines(&parts) == lines(&joined));
    assert_eq!(read_within(&table, &whole(Scan::new().keys_only()), memory).unwrap().len(), 3);
    assert_mentions(read_within(&table, &whole(Scan::new()), memory).unwrap_err(), &["'wide'", "Scan::in_parts"]);
}

#[test]
fn a_scan_that_cannot_work_says_why() {
    let (table, _) = sample();
    for (scan, words) in [
        (Scan::new().family("nope"), "family nope does not exist"),
        (Scan::new().versions(0), "at least 1 version"),
        (Scan::new().time_range(-1..5), "not a time range"),
    ] {
        let error = read_within(&table, &whole(scan), MEMORY).unwrap_err();
        assert!(!error.is_retryable());
        assert_mentions(error, &[words]);
    }
}
