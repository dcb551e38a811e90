//! What Spark's casts and operators do to values, while a query runs.

pub(super) mod arithmetic;
pub(super) mod calendar;
pub(super) mod cast;
mod civil;
pub(super) mod decimal;
pub(super) mod interval;
pub(super) mod kernel;
mod length;
mod nested;
mod number;
pub(super) mod text;
pub(super) mod zone;

/// Without the spaces and control characters that Spark ignores around a number or a date.
fn trimmed(text: &str) -> &str {
    text.trim_matches(|c: char| c == ' ' || c.is_ascii_control())
}

/// Whether `text` starts with a minus, and what follows its sign.
fn signed(text: &str) -> (bool, &str) {
    (text.starts_with('-'), text.strip_prefix(['-', '+']).unwrap_or(text))
}

/// The digits that `text` starts with, which it loses.
fn take_digits<'a>(text: &mut &'a str) -> &'a str {
    let (digits, rest) = text.split_at(text.bytes().take_while(u8::is_ascii_digit).count());
    *text = rest;
    digits
}

/// Whether `text` starts with `mark`, which it loses.
fn take_mark(text: &mut &str, mark: char) -> bool {
    text.strip_prefix(mark).map(|rest| *text = rest).is_some()
}

/// The digits after a second's point, as microseconds. Finer ones are dropped.
fn fraction_micros(digits: &str) -> i64 {
    digits.bytes().chain(std::iter::repeat(b'0')).take(6).fold(0, |micros, digit| micros * 10 + i64::from(digit - b'0'))
}

/// The point and digits of a fraction of a second, if there is one.
fn fraction_text(micros: i64) -> String {
    format!(".{micros:06}").trim_end_matches('0').trim_end_matches('.').to_owned()
}
