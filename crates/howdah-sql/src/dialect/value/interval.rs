//! Intervals as text. One of years and months is a number of months; one of days and time, of microseconds.

use std::fmt;

use datafusion::arrow::datatypes::{DataType, IntervalMonthDayNano};

use super::calendar::{DAY, HOUR, MINUTE, SECOND};
use super::{fraction_micros, fraction_text, signed, take_digits, take_mark, trimmed};
use datafusion::arrow::datatypes::{IntervalUnit, TimeUnit};

pub(in crate::dialect) const YEAR_MONTH: DataType = DataType::Interval(IntervalUnit::YearMonth);
pub(in crate::dialect) const DAY_TIME: DataType = DataType::Duration(TimeUnit::Microsecond);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::dialect) enum Unit {
    Year,
    Month,
    Day,
    Hour,
    Minute,
    Second,
}

/// For each unit: its name, its size in months or microseconds, and the mark that is written before it.
const UNITS: [(Unit, &str, i64, char); 6] = [
    (Unit::Year, "year", 12, ' '),
    (Unit::Month, "month", 1, '-'),
    (Unit::Day, "day", DAY, ' '),
    (Unit::Hour, "hour", HOUR, ' '),
    (Unit::Minute, "minute", MINUTE, ':'),
    (Unit::Second, "second", SECOND, ':'),
];

impl Unit {
    /// The unit that a word such as `weeks` belongs to, and the word's size.
    pub(in crate::dialect) fn named(word: &str) -> Option<(Self, i64)> {
        let word = word.to_ascii_lowercase();
        match word.strip_suffix('s').unwrap_or(&word) {
            "week" => Some((Self::Day, 7 * DAY)),
            "millisecond" => Some((Self::Second, 1000)),
            "microsecond" => Some((Self::Second, 1)),
            word => UNITS.iter().find(|unit| unit.1 == word).map(|unit| (unit.0, unit.2)),
        }
    }

    pub(in crate::dialect) fn size(self) -> i64 {
        UNITS[self as usize].2
    }

    /// The months or microseconds in `count` of a unit of this size. Only seconds may have a fraction.
    pub(in crate::dialect) fn amount(count: &str, size: i64) -> Option<i64> {
        let (is_negative, count) = signed(count.trim());
        let mut count = count.trim_start();
        let whole = take_digits(&mut count);
        let fraction = if size == SECOND && take_mark(&mut count, '.') { take_digits(&mut count) } else { "" };
        if !count.is_empty() || whole.len() + fraction.len() == 0 || fraction.len() > 9 {
            return None;
        }
        let whole: u64 = if whole.is_empty() { 0 } else { whole.parse().ok()? };
        let amount = i128::from(whole) * i128::from(size) + i128::from(fraction_micros(fraction));
        if is_negative { -amount } else { amount }.try_into().ok()
    }
}

/// The largest and the smallest unit of an interval's type, as in `DAY TO SECOND`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::dialect) struct Units(pub(in crate::dialect) Unit, pub(in crate::dialect) Unit);

impl Units {
    /// The units of an interval of type `data`: those `known`, or else the widest.
    pub(in crate::dialect) fn of(data: &DataType, known: Option<Self>) -> Self {
        let widest = if *data == YEAR_MONTH { Self(Unit::Year, Unit::Month) } else { Self(Unit::Day, Unit::Second) };
        known.filter(|known| known.data_type() == *data).unwrap_or(widest)
    }

    /// The reverse of printing them.
    pub(in crate::dialect) fn named(words: &str) -> Option<Self> {
        let unit = |word| Unit::named(word).map(|(unit, _)| unit);
        match words.split_whitespace().collect::<Vec<_>>()[..] {
            [only] => unit(only).map(|unit| Self(unit, unit)),
            [first, to, last] if to.eq_ignore_ascii_case("to") => {
                Some(Self(unit(first)?, unit(last)?)).filter(|units| units.0 < units.1 && !units.is_mixed())
            }
            _ => None,
        }
    }

    pub(in crate::dialect) fn is_mixed(self) -> bool {
        self.0 <= Unit::Month && self.1 > Unit::Month
    }

    pub(in crate::dialect) fn data_type(self) -> DataType {
        if self.0 <= Unit::Month { YEAR_MONTH } else { DAY_TIME }
    }

    pub(in crate::dialect) fn spanning(self, other: Self) -> Self {
        Self(self.0.min(other.0), self.1.max(other.1))
    }

    fn each(self) -> &'static [(Unit, &'static str, i64, char)] {
        &UNITS[self.0 as usize..=self.1 as usize]
    }

    /// Reads text such as `1 02:03`, or all of `INTERVAL '1 02:03' DAY TO MINUTE`.
    pub(in crate::dialect) fn parse(self, text: &str) -> Option<i64> {
        let text = trimmed(text);
        if let [before, inner, after] = text.split('\'').collect::<Vec<_>>()[..] {
            let before = before.to_ascii_lowercase();
            let (is_negative, rest) = signed(before.strip_prefix("interval")?.trim());
            let amount = Self::named(after).filter(|units| *units == self && rest.is_empty())?.parse(inner)?;
            return if is_negative { amount.checked_neg() } else { Some(amount) };
        }
        let (is_negative, mut text) = signed(text);
        let (mut amount, mut larger) = (0, None);
        for &(_, _, size, mark) in self.each() {
            if larger.is_some() && !take_mark(&mut text, mark) {
                return None;
            }
            let part = i128::from(take_digits(&mut text).parse::<u64>().ok()?) * i128::from(size);
            amount += Some(part).filter(|part| larger.is_none_or(|larger| *part < larger))?;
            larger = Some(i128::from(size));
        }
        if self.1 == Unit::Second && take_mark(&mut text, '.') {
            let digits = Some(take_digits(&mut text)).filter(|digits| (1..=9).contains(&digits.len()))?;
            amount += i128::from(fraction_micros(digits));
        }
        if is_negative { -amount } else { amount }.try_into().ok().filter(|_| text.is_empty())
    }

    pub(super) fn text(self, amount: i64) -> String {
        let (mut text, mut rest) = (String::from(if amount < 0 { "-" } else { "" }), amount.unsigned_abs());
        for &(unit, _, size, mark) in self.each() {
            text.extend((unit != self.0).then_some(mark));
            text += &format!("{:0width$}", rest / size as u64, width = if unit > Unit::Day { 2 } else { 1 });
            rest %= size as u64;
        }
        if self.1 == Unit::Second {
            text += &fraction_text(rest as i64);
        }
        format!("INTERVAL '{text}' {}", self.to_string().to_uppercase())
    }
}

impl fmt::Display for Units {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [first, last] = [self.0, self.1].map(|unit| UNITS[unit as usize].1);
        if first == last { f.write_str(first) } else { write!(f, "{first} to {last}") }
    }
}

/// The units and amounts of text such as `1 day 2 hours`.
pub(in crate::dialect) fn parse_parts(text: &str) -> Option<Vec<(Unit, i64)>> {
    let (mut parts, mut count) = (Vec::new(), String::new());
    for (index, word) in text.split_whitespace().enumerate() {
        match Unit::named(word) {
            Some((unit, size)) => parts.push((unit, Unit::amount(&std::mem::take(&mut count), size)?)),
            None if index == 0 && word.eq_ignore_ascii_case("interval") => {}
            None => count = format!("{count} {word}"),
        }
    }
    (count.is_empty() && !parts.is_empty()).then_some(parts)
}

/// Reads an interval of the type that `make_interval` gives, which counts months, days and time apart.
pub(super) fn parse_calendar(text: &str) -> Option<IntervalMonthDayNano> {
    let mut sum = IntervalMonthDayNano::ZERO;
    for (unit, amount) in parse_parts(text)? {
        sum = sum.checked_add(match unit {
            Unit::Year | Unit::Month => IntervalMonthDayNano::new(amount.try_into().ok()?, 0, 0),
            Unit::Day => IntervalMonthDayNano::new(0, (amount / DAY) as i32, 0),
            _ => IntervalMonthDayNano::new(0, 0, amount.checked_mul(1000)?),
        })?;
    }
    Some(sum)
}

pub(super) fn calendar_text(interval: IntervalMonthDayNano) -> String {
    let (months, micros) = (i64::from(interval.months), interval.nanoseconds / 1000);
    let counts = [months / 12, months % 12, interval.days.into(), micros / HOUR, micros % HOUR / MINUTE];
    let parts = counts.into_iter().zip(UNITS).filter(|(count, _)| *count != 0);
    let mut parts: Vec<_> = parts.map(|(count, unit)| format!("{count} {}s", unit.1)).collect();
    let (sign, rest) = (if micros < 0 { "-" } else { "" }, (micros % MINUTE).abs());
    if rest != 0 || parts.is_empty() {
        parts.push(format!("{sign}{}{} seconds", rest / SECOND, fraction_text(rest % SECOND)));
    }
    parts.join(" ")
}
