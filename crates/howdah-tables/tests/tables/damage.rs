//! A damaged file gives rows or an error that names it. It never panics, hangs or ends the process.

use arrow::datatypes::DataType::Utf8;
use howdah_tables::Kind;
use proptest::prelude::*;
use proptest::sample::Index;

use crate::{Fixture, avro, file, hive_text, orc, seeded};

fn table(kind: Kind, change: impl FnOnce(&mut Vec<u8>)) -> Fixture {
    let mut bytes = match kind {
        Kind::Orc => orc::SPARKS.to_vec(),
        Kind::Avro => avro::with_unions(),
        _ => hive_text::sequence_file(&["a", "b"]),
    };
    change(&mut bytes);
    let table = file("damaged", bytes).using(kind);
    if kind == Kind::SequenceFile { table.declare(&[("v", Utf8)]) } else { table }
}

#[test]
fn a_file_that_is_cut_short_is_an_error_or_is_skipped_if_the_job_asks() {
    for kind in [Kind::Orc, Kind::Avro, Kind::SequenceFile] {
        let table = table(kind, |bytes| _ = bytes.pop()).declare(&[("v", Utf8)]);
        table.is_refused(&["damaged"]);
        assert!(table.setting("howdah.files.ignoreCorruptFiles", "true").rows().len() < 2);
    }
}

proptest! {
    #![proptest_config(seeded(400))]

    #[test]
    fn any_damage_gives_rows_or_an_error_that_names_the_file(
        kind in prop::sample::select(vec![Kind::Orc, Kind::Orc, Kind::Avro, Kind::SequenceFile]),
        at in any::<Index>(),
        noise in prop::collection::vec(prop_oneof![any::<u8>(), Just(0x7f), Just(0xff)], 1..10),
    ) {
        let table = table(kind, |bytes| {
            let start = at.index(bytes.len());
            bytes[start..].iter_mut().zip(noise).for_each(|(byte, noise)| *byte = noise);
        });

        if let Err(error) = table.batches(u64::MAX, None) {
            prop_assert!(error.to_string().contains(table.path("").trim_end_matches('/')), "{}", error);
        }
    }
}
