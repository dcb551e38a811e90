//! Writes ORC's runs. Integers are in version 2, as steps of one size or else packed.

use arrow::buffer::BooleanBuffer;

use super::runs::width_of;

const MOST_NUMBERS: usize = 512;
/// Fewer numbers with one step do not pay for ending a packed run.
const FEWEST_STEPPED: usize = 8;
const MOST_BYTES: usize = 128;
const FEWEST_REPEATED_BYTES: usize = 3;
const PACKED: u8 = 1;
const STEPPED: u8 = 3;

/// Cuts `values` into runs of at most `most`. `regular` says how many at the start of a slice make a short run, if any.
fn runs<T>(
    mut values: &[T],
    most: usize,
    regular: impl Fn(&[T]) -> Option<usize>,
) -> impl Iterator<Item = (&[T], bool)> {
    std::iter::from_fn(move || {
        let next = Some(&values[..values.len().min(most)]).filter(|next| !next.is_empty())?;
        let length = regular(next);
        let irregular = || (1..next.len()).find(|at| regular(&next[*at..]).is_some()).unwrap_or(next.len());
        Some((values.split_off(..length.unwrap_or_else(irregular))?, length.is_some()))
    })
}

pub(super) fn write_bytes(bytes: &[u8]) -> Vec<u8> {
    let repeated =
        |bytes: &[u8]| bytes.chunk_by(u8::eq).next().map(<[u8]>::len).filter(|it| *it >= FEWEST_REPEATED_BYTES);
    let mut out = Vec::new();
    for (run, is_repeated) in runs(bytes, MOST_BYTES, repeated) {
        out.push(if is_repeated { run.len() - FEWEST_REPEATED_BYTES } else { 256 - run.len() } as u8);
        out.extend(if is_repeated { &run[..1] } else { run });
    }
    out
}

pub(super) fn write_flags(flags: &BooleanBuffer) -> Vec<u8> {
    write_bytes(&Vec::from_iter(flags.sliced()[..flags.len().div_ceil(8)].iter().map(|byte| byte.reverse_bits())))
}

fn zigzag(number: i64) -> u64 {
    (number << 1 ^ number >> 63) as u64
}

fn write_varint(mut number: u64, out: &mut Vec<u8>) {
    while number >= 0x80 {
        out.push(number as u8 | 0x80);
        number >>= 7;
    }
    out.push(number as u8);
}

fn stepped(numbers: &[i64]) -> Option<usize> {
    let step = numbers.get(1)?.checked_sub(numbers[0])?;
    let steps = numbers.windows(2).take_while(|pair| pair[1].checked_sub(pair[0]) == Some(step)).count();
    Some(steps + 1).filter(|length| *length >= FEWEST_STEPPED)
}

pub(super) fn write_numbers(numbers: &[i64], is_signed: bool) -> Vec<u8> {
    let (stored, mut out) = (|number: &i64| if is_signed { zigzag(*number) } else { *number as u64 }, Vec::new());
    for (run, is_stepped) in runs(numbers, MOST_NUMBERS, stepped) {
        let header =
            |form: u8, code: u8| (u16::from(form << 6 | code << 1) << 8 | (run.len() as u16 - 1)).to_be_bytes();
        if is_stepped {
            out.extend(header(STEPPED, 0));
            write_varint(stored(&run[0]), &mut out);
            write_varint(zigzag(run[1] - run[0]), &mut out);
            continue;
        }
        let bits = u64::BITS - run.iter().map(stored).fold(0, |all, number| all | number).leading_zeros();
        let code = (0..31).find(|code| width_of(*code) >= bits as usize).unwrap_or(31);
        out.extend(header(PACKED, code));
        let (width, mut held, mut held_bits) = (width_of(code), 0u128, 0);
        for number in run.iter().map(stored) {
            (held, held_bits) = (held << width | u128::from(number), held_bits + width);
            while held_bits >= 8 {
                held_bits -= 8;
                out.push((held >> held_bits) as u8);
            }
        }
        out.extend((held_bits > 0).then(|| (held << (8 - held_bits)) as u8));
    }
    out
}

#[cfg(test)]
mod tests {
    use super::super::runs::{Form, Runs};
    use super::*;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    /// The first two are examples of the ORC specification. In the last, the high bit must not spread.
    #[test]
    fn runs_have_the_bytes_that_the_format_gives_them() {
        let packed = [0x5e, 0x03, 0x5c, 0xa1, 0xab, 0x1e, 0xde, 0xad, 0xbe, 0xef];
        assert_eq!(write_numbers(&[23713, 43806, 57005, 48879], false), packed);
        assert_eq!(write_bytes(&[&[0; 100][..], &[0x44, 0x45]].concat()), [0x61, 0x00, 0xfe, 0x44, 0x45]);
        assert_eq!(write_numbers(&[i32::MIN.into(); 8], true), [0xc0, 0x07, 0xff, 0xff, 0xff, 0xff, 0x0f, 0x00]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn numbers_and_flags_come_back(pieces in prop::collection::vec((any::<i64>(), 0..64u32, -2..3i64, 0..9usize), 0..60)) {
            let piece = |(first, shift, step, size): (i64, u32, i64, usize)| {
                (0..[1, 1, 1, 1, 2, 3, 7, 8, 1100][size]).map(move |index| (first >> shift).wrapping_add(index * step))
            };
            let numbers = Vec::from_iter(pieces.into_iter().flat_map(piece));
            let flags = BooleanBuffer::from_iter(numbers.iter().map(|number| number % 3 == 0));
            let (stored, stored_flags) = (write_numbers(&numbers, true), write_flags(&flags));
            let (mut runs, mut read) = (Runs(&stored), Vec::new());
            while runs.numbers(Form { is_version_2: true, is_signed: true }, &mut read).is_some() {}
            assert_eq!(read, numbers);
            let (mut runs, mut read) = (Runs(&stored_flags), Vec::new());
            while runs.flags(&mut read).is_some() {}
            assert!(flags.iter().eq(read[..numbers.len()].iter().copied()));
        }
    }
}
