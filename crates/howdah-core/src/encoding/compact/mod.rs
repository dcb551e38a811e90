//! The encoding without names: values in the order that serde gives them, and lists after their lengths.
//!
//! A whole number takes 1 to 8 bytes of seven bits each, or a zero and 8 bytes. The trailing zeros of its first byte
//! tell its length, so one load reads it. With LEB128, as other compact encodings have it, a shuffle of numbers
//! mispredicts a branch for most of them.

mod read;
mod write;

use std::fmt;

pub(super) use read::Reader;
pub(super) use write::Writer;

/// Why a value cannot be written or read. It holds no text, which would slow every record and might quote one.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Unfit {
    NeedsNames,
    UnknownLength,
    CutShort,
    OutOfRange,
    Refused,
}

type Outcome<T = ()> = Result<T, Unfit>;

impl fmt::Display for Unfit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::NeedsNames => "it is read by looking at the data",
            Self::UnknownLength => "it has a list or map that does not tell its length",
            Self::CutShort => "it reads more than it wrote",
            Self::OutOfRange => "it reads another type than it wrote",
            Self::Refused => "its own code refused it",
        })
    }
}

impl std::error::Error for Unfit {}

impl serde::ser::Error for Unfit {
    fn custom<T: fmt::Display>(_: T) -> Self {
        Self::Refused
    }
}

impl serde::de::Error for Unfit {
    fn custom<T: fmt::Display>(_: T) -> Self {
        Self::Refused
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use rand::rngs::SmallRng;
    use rand::{RngExt, SeedableRng};
    use serde::{Deserialize, Serialize};
    use std::collections::BTreeMap;

    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    enum Shape {
        Empty,
        Unsigned(u8, u16, u32, u64, u128),
        Signed(i8, i16, i32, i64, i128),
        Floats { single: f32, double: f64 },
        Text(String, char, bytes::Bytes),
        Maybe(Option<Option<bool>>),
        Many(Vec<Shape>, BTreeMap<u16, ()>),
    }

    fn shape(random: &mut SmallRng) -> Shape {
        let bits = random.random::<u128>() >> random.random_range(0..128);
        let signed = if random.random() { bits as i128 } else { !bits as i128 };
        match random.random_range(0..7) {
            0 => Shape::Empty,
            1 => Shape::Unsigned(bits as _, bits as _, bits as _, bits as _, bits),
            2 => Shape::Signed(signed as _, signed as _, signed as _, signed as _, signed),
            3 => Shape::Floats { single: signed as _, double: signed as _ },
            4 => {
                let text = ["a", "é"][bits as usize % 2].repeat(random.random_range(0..200));
                Shape::Text(text.clone(), random.random(), text.into())
            }
            5 => Shape::Maybe([None, Some(None), Some(Some(true)), Some(Some(false))][bits as usize % 4]),
            _ => Shape::Many((0..bits % 4).map(|_| shape(random)).collect(), [(bits as u16, ())].into()),
        }
    }

    fn encoded(value: &impl Serialize) -> Vec<u8> {
        let mut bytes = Vec::new();
        value.serialize(&mut Writer(&mut bytes)).unwrap();
        bytes
    }

    #[test]
    fn every_kind_of_value_comes_back_and_no_part_of_one_does() {
        let random = &mut SmallRng::seed_from_u64(1);
        for _ in 0..5000 {
            let value = shape(random);
            let bytes = encoded(&value);
            let followed = [&bytes[..], &[0xff; 9][..random.random_range(0..10)]].concat();
            let mut reader = Reader(&followed);
            assert_eq!(Shape::deserialize(&mut reader), Ok(value));
            assert_eq!(reader.0.len(), followed.len() - bytes.len());
            let part = &bytes[..random.random_range(0..bytes.len())];
            assert_eq!(Shape::deserialize(&mut Reader(part)), Err(Unfit::CutShort));
        }
    }

    #[test]
    fn numbers_at_the_edge_of_each_length_come_back() {
        for number in (0..64).flat_map(|bits| [(1u64 << bits) - 1, 1 << bits]).chain([u64::MAX]) {
            let bytes = encoded(&number);
            assert_eq!(bytes.len(), ((number | 1).ilog2() as usize / 7 + 1).min(9));
            assert_eq!(u64::deserialize(&mut Reader(&bytes)), Ok(number));
        }
        assert_eq!(u16::deserialize(&mut Reader(&encoded(&70_000u32))), Err(Unfit::OutOfRange));
        assert_eq!(String::deserialize(&mut Reader(&encoded(&vec![0xffu8]))), Err(Unfit::OutOfRange));
    }

    #[test]
    fn what_damaged_bytes_give_is_an_error_or_a_value_like_any_other() {
        let random = &mut SmallRng::seed_from_u64(2);
        for _ in 0..5000 {
            let mut bytes = encoded(&shape(random));
            let at = random.random_range(0..bytes.len());
            bytes[at] = random.random();
            if let Ok(value) = Shape::deserialize(&mut Reader(&bytes)) {
                let again = encoded(&value);
                assert_eq!(encoded(&Shape::deserialize(&mut Reader(&again)).unwrap()), again);
            }
        }
    }
}
