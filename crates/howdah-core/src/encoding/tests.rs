use super::*;
use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};
use std::collections::HashMap;
use std::fmt::Debug;

fn blocks_of<T: Data>(records: &[T]) -> Vec<Block> {
    let mut blocks = Vec::new();
    encode::<T>(records, &mut |records, bytes| {
        blocks.push(crate::blocks::copy_block(records, bytes));
        Ok(())
    })
    .unwrap();
    blocks
}

fn through_blocks<T: Data>(records: &[T]) -> Result<Vec<T>> {
    let mut decoder = Decoder::new(Box::new(blocks_of(records).into_iter().map(Ok)));
    std::iter::from_fn(|| decoder.try_next().transpose()).collect()
}

#[track_caller]
fn assert_come_back<T: Data + Debug + PartialEq>(records: &[T]) {
    assert_eq!(through_blocks(records).unwrap(), records);
    for record in records.iter().take(50) {
        assert_eq!(&from_bytes::<T>(&to_bytes(record).unwrap()).unwrap(), record);
    }
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Posting {
    #[serde(skip_serializing_if = "Option::is_none")]
    debit: Option<u8>,
    #[serde(skip_serializing_if = "Option::is_none")]
    credit: Option<u8>,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
enum Line {
    Posted(Vec<Posting>),
    Noted {
        #[serde(default, skip_serializing_if = "String::is_empty")]
        note: String,
        page: u8,
    },
}

#[test]
fn fields_that_are_skipped_at_times_come_back() {
    let random = &mut SmallRng::seed_from_u64(1);
    for share_present in [0.0, 0.5, 0.9999, 1.0] {
        let mut amount = || random.random_bool(share_present).then(|| random.random_range(0..3));
        let mut line = |index| match index % 3 {
            0 => Line::Noted { note: amount().map_or_else(String::new, |_| "n".into()), page: 1 },
            postings => Line::Posted((0..postings).map(|_| Posting { debit: amount(), credit: amount() }).collect()),
        };
        assert_come_back(&Vec::from_iter((0..30_000).map(|index| (line(index), index))));
    }
}

#[test]
fn a_field_that_is_only_read_or_only_written_shifts_no_other() {
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    struct Unwritten {
        #[serde(default, skip_serializing)]
        hidden: u8,
        kept: Option<u8>,
    }
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    struct Unread {
        #[serde(skip_deserializing)]
        derived: u8,
        kept: u8,
    }
    assert_come_back(&[Some(0), Some(1), None].map(|kept| Unwritten { hidden: 0, kept }));
    assert_come_back(&[0, 1, 2].map(|kept| Unread { derived: 0, kept }));
}

#[test]
fn a_skipped_variant_shifts_no_other() {
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    enum State {
        New,
        #[serde(skip)]
        #[expect(dead_code)]
        Transient,
        Paid,
        Refunded,
    }
    assert_come_back(&[State::New, State::Paid, State::Refunded, State::New]);
}

#[test]
fn an_ordinary_struct_stays_free_of_names_whatever_the_order_of_its_maps() {
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    struct Counts {
        by_page: HashMap<u8, u8>,
    }
    let counts = [Counts { by_page: (0..100).map(|page| (page, 1)).collect() }];
    assert_come_back(&counts);
    assert_eq!(blocks_of(&counts)[0].bytes.len(), HEADER_BYTES + 201);
}

#[test]
fn a_type_that_cannot_be_read_without_names_is_told_how_to_get_them() {
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    #[serde(untagged)]
    enum Loose {
        Number(u8),
    }
    let error = through_blocks(&[Loose::Number(1)]).unwrap_err();
    assert!(error.to_string().contains("SelfDescribing"), "{error}");
    assert_come_back(&[SelfDescribing(Loose::Number(1))]);
}
