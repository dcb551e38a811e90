//! Adds up a stream of the lengths of lists. The library makes room for that many items before it reads any, so a
//! damaged length would end the process.

struct Stream<'a>(&'a [u8]);

/// The sum of the sizes of the run-length encoded numbers in `bytes`, or `None` if they are cut short.
pub(super) fn total(bytes: &[u8], is_version_2: bool) -> Option<u128> {
    let (mut stream, mut total) = (Stream(bytes), 0);
    while let Some(header) = stream.byte() {
        total += if is_version_2 { stream.run_2(header)? } else { stream.run_1(header)? };
    }
    Some(total)
}

impl<'a> Stream<'a> {
    fn byte(&mut self) -> Option<u8> {
        self.0.split_off_first().copied()
    }

    fn varint(&mut self) -> Option<i128> {
        let length = 1 + self.0.iter().take(10).position(|byte| *byte < 0x80)?;
        Some(self.0.split_off(..length)?.iter().rev().fold(0, |number, byte| (number << 7) | i128::from(byte & 0x7f)))
    }

    /// `count` numbers of `width` bits, the highest bit first.
    fn packed(&mut self, count: usize, width: usize) -> Option<impl Iterator<Item = i128> + use<'a>> {
        let (mut bytes, mut held, mut bits) = (self.0.split_off(..(count * width).div_ceil(8))?.iter(), 0i128, 0);
        Some((0..count).map(move |_| {
            while bits < width {
                (held, bits) = ((held << 8) | bytes.next().copied().map_or(0, i128::from), bits + 8);
            }
            bits -= width;
            let number = held >> bits;
            held -= number << bits;
            number
        }))
    }

    fn run_1(&mut self, header: u8) -> Option<u128> {
        if header >= 0x80 {
            return (header..=u8::MAX).map(|_| self.varint().map(i128::unsigned_abs)).sum();
        }
        let (step, first) = (i128::from(self.byte()? as i8), self.varint()?);
        Some(sizes((0..i128::from(header) + 3).map(|index| first + index * step)))
    }

    fn run_2(&mut self, header: u8) -> Option<u128> {
        let form = header >> 6;
        if form == 0 {
            let repeated = sizes(self.packed(1, 8 * usize::from((header >> 3) + 1))?);
            return Some(repeated * u128::from((header & 7) + 3));
        }
        let (code, count) = ((header >> 1) & 31, usize::from(u16::from_be_bytes([header & 1, self.byte()?])) + 1);
        match form {
            1 => self.packed(count, width_of(code)).map(sizes),
            2 => self.patched(count, width_of(code)),
            _ => self.deltas(count, code),
        }
    }

    /// Numbers above a base, and then the high bits of a few.
    fn patched(&mut self, count: usize, width: usize) -> Option<u128> {
        let (third, fourth) = (self.byte()?, self.byte()?);
        let (base_width, patch_width) = (8 * usize::from((third >> 5) + 1), width_of(third & 31));
        let base = sizes(self.packed(1, base_width)?) & ((1 << (base_width - 1)) - 1);
        let low = sizes(self.packed(count, width)?);
        let entry_width = (0..32).map(width_of).find(|it| *it > patch_width + usize::from(fourth >> 5))?;
        let high = sizes(self.packed((fourth & 31).into(), entry_width)?.map(|it| it & ((1 << patch_width) - 1)));
        Some(base * count as u128 + low + (high.min(u32::MAX.into()) << width))
    }

    fn deltas(&mut self, count: usize, code: u8) -> Option<u128> {
        let (first, zigzag) = (self.varint()?, self.varint()?);
        let step = (zigzag >> 1) ^ -(zigzag & 1);
        if code == 0 {
            return Some(sizes((0..count as i128).map(|index| first + index * step)));
        }
        let rest = self.packed(count.checked_sub(2)?, width_of(code))?.scan(first + step, |number, size| {
            *number += if step < 0 { -size } else { size };
            Some(*number)
        });
        Some(sizes([first, first + step].into_iter().chain(rest)))
    }
}

fn sizes(numbers: impl Iterator<Item = i128>) -> u128 {
    numbers.map(i128::unsigned_abs).sum()
}

fn width_of(code: u8) -> usize {
    let code = usize::from(code);
    if code < 24 { code + 1 } else { [26, 28, 30, 32, 40, 48, 56, 64][code - 24] }
}

#[cfg(test)]
mod tests {
    use super::total;

    /// The runs are the examples of the ORC specification.
    #[test]
    fn each_kind_of_run_is_added_up() {
        assert_eq!(total(&[0x61, 0x00, 0x07, 0x61, 0xff, 0x64, 0xfb, 2, 3, 6, 7, 11], false), Some(700 + 5050 + 29));
        assert_eq!(total(&[0x0a, 0x27, 0x10], true), Some(50_000));
        let direct = [0x5e, 0x03, 0x5c, 0xa1, 0xab, 0x1e, 0xde, 0xad, 0xbe, 0xef];
        assert_eq!(total(&direct, true), Some(23713 + 43806 + 57005 + 48879));
        let patched = [
            0x8e, 0x09, 0x2b, 0x21, 0x07, 0xd0, 0x1e, 0x00, 0x14, 0x70, 0x28, 0x32, 0x3c, 0x46, 0x50, 0x5a, 0xfc, 0xe8,
        ];
        assert_eq!(total(&patched, true), Some(2030 + 2000 + 2020 + 1_000_000 + 6 * 2065));
        assert_eq!(total(&[0xc6, 0x09, 0x02, 0x02, 0x22, 0x42, 0x42, 0x46], true), Some(129));
        assert_eq!(total(&direct[..9], true), None);
    }
}
