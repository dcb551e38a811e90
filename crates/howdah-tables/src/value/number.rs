//! Numbers in text.

const SHORT_DIGITS: u8 = 18;

/// Whether `text` starts as a postal code may, and no printed number does.
pub(super) fn has_leading_zero(text: &str) -> bool {
    matches!(text.strip_prefix(['+', '-']).unwrap_or(text).as_bytes(), [b'0', b'0'..=b'9', ..])
}

/// `text` as a count of units in the last of `scale` places, with a half rounded away from zero as in Spark.
///
/// `None` if it is no number, or needs more than `precision` digits.
pub(crate) fn parse_decimal(text: &str, precision: u8, scale: i8) -> Option<i128> {
    short_decimal(text.as_bytes(), precision, scale).or_else(|| any_decimal(text, precision, scale))
}

/// The usual case, which needs no rounding and fits 64 bits. `None` for any other text.
#[inline]
pub(super) fn short_decimal(text: &[u8], precision: u8, scale: i8) -> Option<i128> {
    let unsigned = text.strip_prefix(b"-").unwrap_or(text);
    let (mut units, mut point) = (0i64, None);
    for (at, &byte) in unsigned.iter().enumerate() {
        match byte {
            b'0'..=b'9' => units = units.wrapping_mul(10).wrapping_add((byte - b'0').into()),
            b'.' if point.is_none() => point = Some(at),
            _ => return None,
        }
    }
    let (whole, scale) = (point.unwrap_or(unsigned.len()), usize::try_from(scale).ok()?);
    let padding = scale.checked_sub(point.map_or(0, |at| unsigned.len() - at - 1))?;
    let fits = whole > 0 && whole + scale <= precision.min(SHORT_DIGITS).into();
    fits.then(|| units * 10i64.pow(padding as u32) * if unsigned.len() < text.len() { -1 } else { 1 }).map(i128::from)
}

fn any_decimal(text: &str, precision: u8, scale: i8) -> Option<i128> {
    let (number, exponent) = match text.split_once(['e', 'E']) {
        Some((number, exponent)) => (number, exponent.parse::<i32>().ok()?),
        None => (text, 0),
    };
    let unsigned = number.strip_prefix(['+', '-']).unwrap_or(number);
    let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
    let digits = || whole.bytes().chain(fraction.bytes());
    if digits().next().is_none() || !digits().all(|digit| digit.is_ascii_digit()) {
        return None;
    }
    let kept = whole.len() as i64 + i64::from(exponent) + i64::from(scale);
    let Ok(kept) = usize::try_from(kept) else { return Some(0) };
    let push = |units: i128, digit: u8| units.checked_mul(10)?.checked_add((digit - b'0').into());
    let mut units = digits().take(kept).try_fold(0, push)?;
    match digits().nth(kept) {
        Some(next) => units = units.checked_add((next >= b'5').into())?,
        None if units == 0 => {}
        None => {
            units = units.checked_mul(10i128.checked_pow((kept - whole.len() - fraction.len()).try_into().ok()?)?)?
        }
    }
    (units < 10i128.checked_pow(precision.into())?).then_some(if number.starts_with('-') { -units } else { units })
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::with_cases(4000) })]

        #[test]
        fn the_short_way_gives_what_the_general_one_does(
            text in r"-{0,2}[0159]{0,20}\.?[0159]{0,4}\.?",
            precision in 1..=38u8,
            scale in -1..8i8,
        ) {
            assert_eq!(parse_decimal(&text, precision, scale), any_decimal(&text, precision, scale));
        }
    }
}
