//! What reading and writing share of PostgreSQL's binary format, and its numerics.

/// The signature, no flags and no extension.
pub(super) const COPY_HEADER: &[u8] = b"PGCOPY\n\xff\r\n\0\0\0\0\0\0\0\0\0";
pub(super) const COPY_TRAILER: &[u8] = &[0xff, 0xff];
/// From 1970 to 2000, where PostgreSQL's dates begin.
pub(super) const EPOCH_DAYS: i32 = 10_957;
pub(super) const EPOCH_MICROS: i64 = EPOCH_DAYS as i64 * 86_400_000_000;
pub(super) const JSONB_VERSION: u8 = 1;

const NEGATIVE: u16 = 0x4000;
const POWERS_OF_TEN: [u128; 39] = {
    let (mut powers, mut exponent) = ([1; 39], 1);
    while exponent < powers.len() {
        powers[exponent] = powers[exponent - 1] * 10;
        exponent += 1;
    }
    powers
};

/// `None` unless a decimal of this size holds the numeric exactly.
///
/// A numeric is a count of digits, the power of the first, a sign, a scale to print, and digits in base 10,000.
pub(super) fn decimal_of(numeric: &[u8], precision: u8, scale: i8) -> Option<i128> {
    let ([_, weight, sign, _, digits @ ..], []) = numeric.as_chunks() else { return None };
    let (mut exponent, mut magnitude) = (4 * i32::from(i16::from_be_bytes(*weight)) + i32::from(scale), 0u128);
    for digit in digits.iter().map(|digit| u16::from_be_bytes(*digit)) {
        let part = match exponent {
            _ if digit == 0 => 0,
            0.. => POWERS_OF_TEN.get(exponent as usize)?.checked_mul(digit.into())?,
            -3..0 => {
                let unit = POWERS_OF_TEN[-exponent as usize] as u16;
                (digit % unit == 0).then_some((digit / unit).into())?
            }
            _ => return None,
        };
        (magnitude, exponent) = (magnitude.checked_add(part)?, exponent - 4);
    }
    match u16::from_be_bytes(*sign) {
        _ if magnitude >= POWERS_OF_TEN[usize::from(precision)] => None,
        0 => Some(magnitude as i128),
        NEGATIVE => Some(-(magnitude as i128)),
        // NaN and the infinities.
        _ => None,
    }
}

pub(super) fn put_numeric(value: i128, scale: i8, out: &mut Vec<u8>) {
    // Division of 128 bits is slow, and few values need it.
    let divide = |number: u128, by: u16| match u64::try_from(number) {
        Ok(small) => (u128::from(small / u64::from(by)), (small % u64::from(by)) as u16),
        Err(_) => (number / u128::from(by), (number % u128::from(by)) as u16),
    };
    let (fraction, mut digits, mut count) = ((scale as usize).div_ceil(4), [0u16; 11], 1);
    let padding = POWERS_OF_TEN[4 * fraction - scale as usize] as u16;
    let (mut rest, last) = divide(value.unsigned_abs(), 10_000 / padding);
    digits[0] = last * padding;
    while rest > 0 {
        (rest, digits[count]) = divide(rest, 10_000);
        count += 1;
    }
    // A column with no scale of its own would print every trailing zero that it is told of.
    let printed = digits[..fraction].iter().position(|digit| *digit != 0).map_or(0, |lowest| {
        4 * (fraction - lowest) - [10, 100, 1000].iter().filter(|unit| digits[lowest] % **unit == 0).count()
    });
    let (weight, sign) = (count as i16 - 1 - fraction as i16, if value < 0 { NEGATIVE } else { 0 });
    for word in [count as u16, weight as u16, sign, printed as u16].iter().chain(digits[..count].iter().rev()) {
        out.extend_from_slice(&word.to_be_bytes());
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn a_decimal_comes_back_or_is_refused(value: i128, precision in 1..=38u8, scale in 1..=38i8) {
            let (value, mut numeric) = (value % POWERS_OF_TEN[usize::from(precision)] as i128, Vec::new());
            put_numeric(value, scale, &mut numeric);
            prop_assert_eq!(decimal_of(&numeric, precision, scale), Some(value));
            prop_assert_eq!(decimal_of(&numeric, precision, scale - 1), (value % 10 == 0).then_some(value / 10));
        }

        #[test]
        fn any_bytes_are_safe(numeric: Vec<u8>, scale in 0..=38i8) {
            prop_assert!(decimal_of(&numeric, 38, scale).is_none_or(|value| value.unsigned_abs() < POWERS_OF_TEN[38]));
        }
    }
}
