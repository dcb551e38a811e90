//! Dates as days and timestamps as microseconds since 1970: their text, and adding months.

use std::ops::RangeInclusive;

pub(in crate::dialect) use super::civil::{DAY, HOUR, MINUTE, SECOND};
use super::civil::{checked_days, civil, days_of};
use super::zone::Zone;
use super::{fraction_micros, fraction_text, signed, take_digits, take_mark, trimmed};

pub(crate) fn add_months(days: i32, months: i32) -> Option<i32> {
    let (year, month, day) = civil(days.into());
    let months = year * 12 + month - 1 + i64::from(months);
    days_of(months.div_euclid(12), months.rem_euclid(12) + 1, day).try_into().ok()
}

pub(super) fn date_text(days: i64) -> String {
    let (year, month, day) = civil(days);
    match year {
        0..=9999 => format!("{year:04}-{month:02}-{day:02}"),
        _ => format!("{year:+05}-{month:02}-{day:02}"),
    }
}

pub(super) fn timestamp_text(micros: i64, zone: Zone) -> String {
    let time = micros.rem_euclid(DAY) + i64::from(zone.offset_seconds(micros)) * SECOND;
    let (date, time) = (date_text(micros.div_euclid(DAY) + time.div_euclid(DAY)), time.rem_euclid(DAY));
    let fraction = fraction_text(time % SECOND);
    format!("{date} {:02}:{:02}:{:02}{fraction}", time / HOUR, time / MINUTE % 60, time / SECOND % 60)
}

fn take_number(text: &mut &str, length: RangeInclusive<usize>) -> Option<i64> {
    Some(take_digits(text)).filter(|digits| length.contains(&digits.len()))?.parse().ok()
}

/// A year, a year and a month, or a whole date. Only the last may have something after it, which is returned.
fn take_date(text: &str, year_digits: usize) -> Option<(i64, Option<&str>)> {
    let (is_negative, mut text) = signed(text);
    let year = take_number(&mut text, 4..=year_digits)?;
    let mut month_and_day = [1, 1];
    let mut given = 0;
    while given < 2 && take_mark(&mut text, '-') {
        month_and_day[given] = take_number(&mut text, 1..=2)?;
        given += 1;
    }
    let days = checked_days(if is_negative { -year } else { year }, month_and_day[0], month_and_day[1])?;
    match text {
        "" => Some((days, None)),
        _ => Some((days, Some(text.strip_prefix([' ', 'T']).filter(|_| given == 2)?))),
    }
}

/// A time of day, which may end in a zone if it has seconds.
fn time_of_day(mut text: &str) -> Option<(i64, Option<Zone>)> {
    let mut micros = 0;
    for (unit, limit) in [(HOUR, 24), (MINUTE, 60), (SECOND, 60)] {
        if unit != HOUR && !take_mark(&mut text, ':') {
            return text.is_empty().then_some((micros, None));
        }
        micros += take_number(&mut text, 1..=2).filter(|number| *number < limit)? * unit;
    }
    if take_mark(&mut text, '.') {
        micros += fraction_micros(take_digits(&mut text));
    }
    Some((micros, if text.is_empty() { None } else { Some(Zone::named(text.trim())?) }))
}

fn at_time(days: i64, time: i64) -> Option<i64> {
    (i128::from(days) * i128::from(DAY) + i128::from(time)).try_into().ok()
}

/// As `CAST(text AS DATE)`.
pub(crate) fn parse_date(text: &str) -> Option<i32> {
    take_date(trimmed(text), 7)?.0.try_into().ok()
}

/// What the clocks show, and the zone if the text names one.
pub(in crate::dialect) fn parse_local(text: &str) -> Option<(i64, Option<Zone>)> {
    let (days, rest) = take_date(trimmed(text), 6)?;
    let (time, zone) = rest.map_or(Some((0, None)), time_of_day)?;
    Some((at_time(days, time)?, zone))
}

/// As `CAST(text AS TIMESTAMP)`. A time with no date is today's.
pub(crate) fn parse_timestamp(text: &str, zone: Zone) -> Option<i64> {
    let (local, named) = parse_local(text).or_else(|| {
        let (time, named) = time_of_day(text.strip_prefix('T').or(text.contains(':').then_some(text)).map(trimmed)?)?;
        let now = named.unwrap_or(zone).to_local(chrono::Utc::now().timestamp_micros());
        Some((at_time(now.div_euclid(DAY), time)?, named))
    })?;
    Some(named.unwrap_or(zone).to_instant(local))
}
