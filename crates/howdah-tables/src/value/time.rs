//! Dates and timestamps in text.

use arrow::datatypes::{Date32Type, TimeUnit};
use chrono::{NaiveDate, NaiveDateTime, NaiveTime, TimeDelta, Timelike};

use super::{Patterns, Zone};

/// How text becomes values.
pub(crate) struct Parsing {
    pub(crate) zone: Zone,
    pub(crate) patterns: Patterns,
    /// Whether a value may lose what its type cannot hold, as it does in Spark if the user declared that type.
    pub(crate) may_drop_digits: bool,
    /// Whether a time that the clocks repeat is the second one, as it is for Hive.
    pub(crate) takes_later: bool,
}

impl Parsing {
    pub(crate) fn new(zone: Zone) -> Self {
        Self { zone, patterns: Patterns::default(), may_drop_digits: true, takes_later: false }
    }

    /// The date that `text` is, with no time after it.
    pub(super) fn exact_date(&self, text: &str) -> Option<NaiveDate> {
        match &self.patterns.date {
            Some(pattern) => Some(pattern.parse(text)?.0.date()),
            None => split_date(text).filter(|(_, rest)| rest.is_empty()).map(|(date, _)| date),
        }
    }

    /// Days since 1970.
    pub(super) fn date(&self, text: &str) -> Option<i32> {
        let without_time =
            || Some(iso(text).filter(|_| self.may_drop_digits && self.patterns.date.is_none())?.0.date());
        self.exact_date(text).or_else(without_time).map(Date32Type::from_naive_date)
    }

    /// The time in UTC if it `is_instant`, and otherwise on the clock.
    pub(super) fn moment(&self, text: &str, is_instant: bool) -> Option<NaiveDateTime> {
        let pattern = if is_instant { &self.patterns.timestamp } else { &self.patterns.timestamp_ntz };
        let parsed = pattern.as_ref().map_or_else(|| iso(text), |pattern| pattern.parse(text));
        // Dates among timestamps are inferred as timestamps.
        let midnight = || Some((self.exact_date(text).filter(|_| !self.may_drop_digits)?.into(), None));
        let (local, offset) = parsed.or_else(midnight)?;
        if !is_instant {
            return offset.is_none().then_some(local);
        }
        let in_zone = if self.takes_later { Zone::later_offset_of_local } else { Zone::offset_of_local };
        local.checked_sub_signed(TimeDelta::seconds(offset.unwrap_or_else(|| in_zone(&self.zone, local)).into()))
    }

    /// Microseconds or nanoseconds since 1970.
    pub(super) fn timestamp(&self, text: &str, unit: TimeUnit, is_instant: bool) -> Option<i64> {
        let moment = self.moment(text, is_instant)?;
        match unit {
            TimeUnit::Nanosecond => moment.and_utc().timestamp_nanos_opt(),
            _ => (self.may_drop_digits || !has_nanoseconds(moment)).then(|| moment.and_utc().timestamp_micros()),
        }
    }
}

pub(super) fn has_nanoseconds(moment: NaiveDateTime) -> bool {
    !moment.nanosecond().is_multiple_of(1000)
}

/// The number that `text` starts with, if it has a count of digits in `lengths`, and the rest.
fn digits(text: &str, lengths: std::ops::RangeInclusive<usize>) -> Option<(u32, &str)> {
    let (number, rest) = text.split_at(text.bytes().take_while(u8::is_ascii_digit).count());
    lengths.contains(&number.len()).then(|| number.parse().ok().map(|number| (number, rest)))?
}

fn split_date(text: &str) -> Option<(NaiveDate, &str)> {
    let (year, rest) = match text.strip_prefix(['+', '-']) {
        Some(unsigned) => digits(unsigned, 4..=6)?,
        None => digits(text, 4..=4)?,
    };
    let (month, rest) = digits(rest.strip_prefix('-')?, 1..=2)?;
    let (day, rest) = digits(rest.strip_prefix('-')?, 1..=2)?;
    let year = if text.starts_with('-') { -(year as i32) } else { year as i32 };
    Some((NaiveDate::from_ymd_opt(year, month, day)?, rest))
}

/// Reads `2026-01-02`, then perhaps ` 03:04`, `:05`, `.678` and a zone. It gives the zone's offset in seconds.
fn iso(text: &str) -> Option<(NaiveDateTime, Option<i32>)> {
    let (date, rest) = split_date(text)?;
    if rest.is_empty() {
        return Some((date.into(), None));
    }
    let (hour, rest) = digits(rest.strip_prefix(['T', ' '])?, 1..=2)?;
    let (minute, rest) = digits(rest.strip_prefix(':')?, 1..=2)?;
    let (second, rest) = rest.strip_prefix(':').map_or(Some((0, rest)), |rest| digits(rest, 1..=2))?;
    let (nanosecond, rest) = match rest.strip_prefix('.') {
        Some(fraction) => digits(fraction, 1..=9)
            .map(|(number, rest)| (number * 10u32.pow((9 + rest.len() - fraction.len()) as u32), rest))?,
        None => (0, rest),
    };
    let local = date.and_time(NaiveTime::from_hms_nano_opt(hour, minute, second, nanosecond)?);
    let offset = match rest.trim_start() {
        "" => None,
        "Z" => Some(0),
        zone => Some(Zone::parse(zone).ok()?.offset_of_local(local)),
    };
    Some((local, offset))
}
