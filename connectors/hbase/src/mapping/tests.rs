use arrow::array::Array;
use arrow::datatypes::DataType::{self, *};
use howdah_tables::{Bound, Comparison, Condition};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

use super::*;
use crate::cell::tests::seeded;
use crate::cell::{Cell, CellType, Row};

fn mapping(text: &str, types: &[DataType]) -> Result<Mapping> {
    let columns = Vec::from_iter(types.iter().map(|data_type| Arc::new(Field::new("c", data_type.clone(), true))));
    Mapping::new(&columns, &[(MAPPING.to_owned(), text.to_owned())].into())
}

/// The value that a query sees for this key.
fn seen(mapping: &Mapping, key: &[u8]) -> Option<Bound> {
    let mut block = Vec::new();
    Cell { key, family: b"f", qualifier: b"q", timestamp: 1, value: b"" }.encode(CellType::Put, &mut block);
    Bound::of(mapping.decode(&[Row(block.into())], "UTC").unwrap().column(0) as &dyn Array)
}

fn any_key() -> impl Strategy<Value = Vec<u8>> {
    let pieces: &[&[u8]] = &[
        b"\0",
        b"0",
        b"7",
        b"-",
        b"\x7f",
        b"\x80",
        b"\xc3",
        b"\xff",
        "é".as_bytes(),
        "\u{fffd}".as_bytes(),
        "😀".as_bytes(),
    ];
    vec(select(pieces.to_vec()), 1..4).prop_map(|pieces| pieces.concat())
}

proptest! {
    #![proptest_config(seeded(3000))]

    #[test]
    fn a_key_whose_value_passes_a_filter_is_in_its_ranges(
        (entry, data_type) in select(vec![(":key", Utf8), (":key#b", Binary), (":key#b", Int8), (":key#b", Int16), (":key", Int32)]),
        keys in vec(any_key(), 6),
    ) {
        use Comparison::*;
        let mapping = mapping(&format!("{entry},f:q"), &[data_type, Utf8]).unwrap();
        let Some(bound) = seen(&mapping, &keys[0]) else { return Ok(()) };
        for key in &keys {
            let order = match (seen(&mapping, key), &bound) {
                (Some(Bound::Bytes(value)), Bound::Bytes(bound)) => value.cmp(bound),
                (Some(Bound::Whole(value)), Bound::Whole(bound)) => value.cmp(bound),
                _ => continue,
            };
            let passed = [[Less, LessOrEqual, NotEqual], [Equal, LessOrEqual, GreaterOrEqual], [Greater, GreaterOrEqual, NotEqual]];
            for comparison in passed[(order as i8 + 1) as usize] {
                let keys = mapping.keys(&Condition::Compare(0, comparison, bound.clone()));
                prop_assert!(keys.ranges().iter().any(|range| range.contains(key)), "{key:?} {comparison:?} {bound:?}");
            }
        }
    }

    #[test]
    fn no_mapping_panics(pieces in vec(select(&[":key", ":timestamp", "f", ":", ",", "#", "b", ".*", " ", "é"][..]), 0..8)) {
        let map = Field::new_map("m", "entries", Field::new("key", Int32, false), Field::new("value", Utf8, true), false, true);
        for second in [Int64, map.data_type().clone()] {
            if let Ok(mapping) = mapping(&pieces.concat(), &[Utf8, second]) {
                prop_assert_eq!(mapping.places.len(), 2);
            }
        }
    }
}

#[test]
fn a_mapping_that_cannot_work_says_why() {
    for (text, second, words) in [
        (":key,f:a,f:b", Utf8, "3 entries"),
        (":key,:key", Utf8, "more than once"),
        (":key,:timestamp", Int64, "besides the key"),
        (":key,f", Utf8, "family:qualifier"),
        (":key,f:", Utf8, "needs a MAP"),
        ("f:a#x", Int32, "after #"),
        ("f:a#b", Date32, "no binary form"),
    ] {
        let error = mapping(text, &[Utf8, second]).unwrap_err().to_string();
        assert!(error.contains(words), "{error}");
    }
}
