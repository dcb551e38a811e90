//! Numbers in text.

/// Whether `text` starts as a postal code may, and no printed number does.
pub(super) fn has_leading_zero(text: &str) -> bool {
    matches!(text.strip_prefix(['+', '-']).unwrap_or(text).as_bytes(), [b'0', b'0'..=b'9', ..])
}

/// `text` as a count of units in the last of `scale` places, with a half rounded away from zero as in Spark.
///
/// `None` if it is no number, or needs more than `precision` digits.
pub(crate) fn parse_decimal(text: &str, precision: u8, scale: i8) -> Option<i128> {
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
