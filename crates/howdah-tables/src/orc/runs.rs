//! ORC's encodings of integers, read from a slice. The library asks its decompressor for one byte at a time.

/// No run takes more bytes.
pub(super) const LONGEST_RUN: usize = 8 << 10;

#[derive(Clone, Copy)]
pub(super) struct Form {
    pub(super) is_version_2: bool,
    pub(super) is_signed: bool,
}

/// The bytes that are still to be read. Each method gives `None` if they are cut short or not valid.
pub(super) struct Runs<'a>(pub(super) &'a [u8]);

fn unzigzag(number: i64) -> i64 {
    (number as u64 >> 1) as i64 ^ -(number & 1)
}

pub(super) fn width_of(code: u8) -> usize {
    let code = usize::from(code);
    if code < 24 { code + 1 } else { [26, 28, 30, 32, 40, 48, 56, 64][code - 24] }
}

impl Form {
    fn value(self, stored: i64) -> i64 {
        if self.is_signed { unzigzag(stored) } else { stored }
    }
}

impl Runs<'_> {
    fn byte(&mut self) -> Option<u8> {
        self.0.split_off_first().copied()
    }

    #[inline]
    fn wide_varint(&mut self) -> Option<u128> {
        let length = 1 + self.0.iter().take(19).position(|byte| *byte < 0x80)?;
        Some(self.0.split_off(..length)?.iter().rev().fold(0, |number, byte| (number << 7) | u128::from(byte & 0x7f)))
    }

    /// As in Java, bits beyond 64 are dropped.
    fn varint(&mut self) -> Option<i64> {
        self.wide_varint().map(|number| number as i64)
    }

    /// The digits of one decimal.
    #[inline]
    pub(super) fn digits(&mut self) -> Option<i128> {
        // Most take under eight bytes, and a branch on each byte would be a guess.
        let word = self.0.first_chunk().map_or(u64::MAX, |word| u64::from_le_bytes(*word));
        let last_bit = (!word & 0x8080_8080_8080_8080).trailing_zeros();
        if last_bit == u64::BITS {
            return self.wide_varint().map(|number| (number >> 1) as i128 ^ -((number & 1) as i128));
        }
        self.0 = &self.0[last_bit as usize / 8 + 1..];
        let bytes = word & ((1 << last_bit) - 1);
        let pairs = (bytes & 0x007f_007f_007f_007f) | (bytes & 0x7f00_7f00_7f00_7f00) >> 1;
        let halves = (pairs & 0x0000_3fff_0000_3fff) | (pairs & 0x3fff_0000_3fff_0000) >> 2;
        Some(unzigzag(((halves & 0x0fff_ffff) | (halves >> 32) << 28) as i64).into())
    }

    /// Appends `count` numbers of `width` bits, the highest bit first. A width over 56 is whole bytes.
    fn packed(&mut self, count: usize, width: usize, out: &mut Vec<i64>) -> Option<()> {
        let bytes = self.0;
        self.0 = bytes.get((count * width).div_ceil(8)..)?;
        out.extend((0..count).map(|index| {
            let rest = &bytes[index * width / 8..];
            let padded = || std::array::from_fn(|at| rest.get(at).copied().unwrap_or(0));
            let word = u64::from_be_bytes(rest.first_chunk().copied().unwrap_or_else(padded));
            (word << (index * width % 8) >> (64 - width)) as i64
        }));
        Some(())
    }

    fn big_endian(&mut self, bytes: u8) -> Option<i64> {
        Some(self.0.split_off(..usize::from(bytes))?.iter().fold(0, |number, byte| number << 8 | i64::from(*byte)))
    }

    /// Appends a run of bytes, each as eight flags.
    pub(super) fn flags(&mut self, out: &mut Vec<bool>) -> Option<()> {
        let bits = |byte: u8| (0..8).map(move |bit| byte << bit >= 0x80);
        match self.byte()? {
            header @ 0x80.. => {
                out.extend(self.0.split_off(..256 - usize::from(header))?.iter().copied().flat_map(bits))
            }
            header => out.extend(std::iter::repeat_n(self.byte()?, usize::from(header) + 3).flat_map(bits)),
        }
        Some(())
    }

    /// Appends the next run, which has at least one number.
    pub(super) fn numbers(&mut self, form: Form, out: &mut Vec<i64>) -> Option<()> {
        let (header, start) = (self.byte()?, out.len());
        if !form.is_version_2 {
            return self.version_1(header, form, out);
        }
        if header >> 6 == 0 {
            out.resize(start + usize::from(header & 7) + 3, form.value(self.big_endian((header >> 3) + 1)?));
            return Some(());
        }
        let (code, count) = ((header >> 1) & 31, usize::from(u16::from_be_bytes([header & 1, self.byte()?])) + 1);
        match header >> 6 {
            1 => {
                self.packed(count, width_of(code), out)?;
                out[start..].iter_mut().for_each(|number| *number = form.value(*number));
                Some(())
            }
            2 => self.patched(count, width_of(code), form, out),
            _ => self.deltas(count, code, form, out),
        }
    }

    fn version_1(&mut self, header: u8, form: Form, out: &mut Vec<i64>) -> Option<()> {
        if header >= 0x80 {
            return (header..=u8::MAX).try_for_each(|_| self.varint().map(|stored| out.push(form.value(stored))));
        }
        let (step, first) = (i64::from(self.byte()? as i8), form.value(self.varint()?));
        out.extend((0..i64::from(header) + 3).map(|index| first.wrapping_add(index * step)));
        Some(())
    }

    /// Numbers above a base, and then the high bits of a few.
    fn patched(&mut self, count: usize, width: usize, form: Form, out: &mut Vec<i64>) -> Option<()> {
        let (third, fourth, start) = (self.byte()?, self.byte()?, out.len());
        let (base_bytes, patch_width) = ((third >> 5) + 1, width_of(third & 31));
        let (stored, sign) = (self.big_endian(base_bytes)?, 1i64 << (8 * base_bytes - 1));
        let base = if form.is_signed && stored & sign != 0 { -(stored ^ sign) } else { stored };
        let entry_width = (0..32).map(width_of).find(|it| *it > patch_width + usize::from(fourth >> 5))?;
        let (mut patches, mut place) = (Vec::new(), start);
        self.packed(count, width, out)?;
        self.packed((fourth & 31).into(), entry_width, &mut patches)?;
        for entry in patches.into_iter().map(i64::cast_unsigned) {
            place = place.checked_add((entry >> patch_width) as usize)?;
            *out.get_mut(place)? |= (entry & ((1 << patch_width) - 1)).checked_shl(width as u32)? as i64;
        }
        out[start..].iter_mut().for_each(|number| *number = number.wrapping_add(base));
        Some(())
    }

    fn deltas(&mut self, count: usize, code: u8, form: Form, out: &mut Vec<i64>) -> Option<()> {
        let (first, step) = (form.value(self.varint()?), unzigzag(self.varint()?));
        if code == 0 {
            out.extend((0..count as i64).map(|index| first.wrapping_add(index.wrapping_mul(step))));
            return Some(());
        }
        let (mut last, start) = (first.wrapping_add(step), out.len() + 2);
        out.extend([first, last]);
        self.packed(count.checked_sub(2)?, width_of(code), out)?;
        for size in &mut out[start..] {
            last = if step < 0 { last.wrapping_sub(*size) } else { last.wrapping_add(*size) };
            *size = last;
        }
        Some(())
    }
}

/// The sum of a stream of lengths, or `None` if it is not valid.
pub(super) fn total(bytes: &[u8], is_version_2: bool) -> Option<u128> {
    let (mut runs, mut run, mut total) = (Runs(bytes), Vec::new(), 0);
    while !runs.0.is_empty() {
        runs.numbers(Form { is_version_2, is_signed: false }, &mut run)?;
        total += run.drain(..).map(|length| u128::from(length as u64)).sum::<u128>();
    }
    Some(total)
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    fn run(bytes: &[u8], is_version_2: bool, is_signed: bool) -> Option<Vec<i64>> {
        let mut out = Vec::new();
        Runs(bytes).numbers(Form { is_version_2, is_signed }, &mut out).map(|()| out)
    }

    /// The runs are the examples of the ORC specification.
    #[test]
    fn each_kind_of_run_is_read() {
        assert_eq!(total(&[0x61, 0x00, 0x07, 0x61, 0xff, 0x64, 0xfb, 2, 3, 6, 7, 11], false), Some(700 + 5050 + 29));
        assert_eq!(run(&[0x0a, 0x27, 0x10], true, false).unwrap(), [10_000; 5]);
        let direct = [0x5e, 0x03, 0x5c, 0xa1, 0xab, 0x1e, 0xde, 0xad, 0xbe, 0xef];
        assert_eq!(run(&direct, true, false).unwrap(), [23713, 43806, 57005, 48879]);
        assert_eq!(run(&direct, true, true).unwrap(), [-11857, 21903, -28503, -24440]);
        assert_eq!(total(&direct[..9], true), None);
        let mut patched = [
            0x8e, 0x09, 0x2b, 0x21, 0x07, 0xd0, 0x1e, 0x00, 0x14, 0x70, 0x28, 0x32, 0x3c, 0x46, 0x50, 0x5a, 0xfc, 0xe8,
        ];
        let values = [2030, 2000, 2020, 1_000_000, 2040, 2050, 2060, 2070, 2080, 2090];
        assert_eq!(run(&patched, true, false).unwrap(), values);
        patched[4] |= 0x80;
        assert_eq!(run(&patched, true, true).unwrap(), values.map(|value| value - 4000));
        let deltas = [0xc6, 0x09, 0x02, 0x02, 0x22, 0x42, 0x42, 0x46];
        assert_eq!(run(&deltas, true, false).unwrap(), [2, 3, 5, 7, 11, 13, 17, 19, 23, 29]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::with_cases(2000) })]

        #[test]
        fn digits_of_any_size_come_back(number: i128, shift in 0..128u32, following in 0..9usize) {
            let number = number >> shift;
            let (mut rest, mut bytes) = ((number << 1 ^ number >> 127) as u128, Vec::new());
            while rest >= 0x80 {
                bytes.push(rest as u8 | 0x80);
                rest >>= 7;
            }
            bytes.extend([rest as u8].into_iter().chain(vec![0x7f; following]));
            let mut runs = Runs(&bytes);
            assert_eq!((runs.digits(), runs.0.len()), (Some(number), following));
        }

        #[test]
        fn any_bytes_are_refused_or_give_a_run(bytes in prop::collection::vec(any::<u8>(), 0..600), form: (bool, bool)) {
            assert!(run(&bytes, form.0, form.1).is_none_or(|numbers| (1..=512).contains(&numbers.len())));
        }
    }
}
