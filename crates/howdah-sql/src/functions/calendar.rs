//! Converts between the numbers that dates and times are kept as, and the calendar.

use chrono::{DateTime, Datelike, NaiveDate, NaiveDateTime};
use datafusion::arrow::datatypes::DataType;

use super::fault::{Fault, Outcome};
use super::scalar::Row;
use crate::dialect::Zone;

/// These are in microseconds.
pub(super) const SECOND: i64 = 1_000_000;
pub(super) const MINUTE: i64 = 60 * SECOND;
pub(super) const HOUR: i64 = 60 * MINUTE;
pub(super) const DAY: i64 = 24 * HOUR;

pub(super) const MONTHS: [&str; 12] = [
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
];
pub(super) const WEEKDAYS: [&str; 7] = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"];

fn too_far() -> Fault {
    Fault::Call("years before -262143 or after 262142 are not supported".into())
}

pub(super) fn date_of(days: i64) -> Outcome<NaiveDate> {
    days.try_into().ok().and_then(NaiveDate::from_epoch_days).ok_or_else(too_far)
}

pub(super) fn days_of(date: NaiveDate) -> i64 {
    date.to_epoch_days().into()
}

pub(super) fn time_of(local_micros: i64) -> Outcome<NaiveDateTime> {
    DateTime::from_timestamp_micros(local_micros).map(|time| time.naive_utc()).ok_or_else(too_far)
}

pub(super) fn date_from(year: i64, month: i64, day: i64) -> Outcome<NaiveDate> {
    let date = || NaiveDate::from_ymd_opt(year.try_into().ok()?, month.try_into().ok()?, day.try_into().ok()?);
    if year.abs() > 262_142 {
        return Err(too_far());
    }
    date().ok_or_else(|| Fault::Value(format!("there is no date {year}-{month}-{day}")))
}

/// The months since the year 0.
pub(super) fn month_number(date: impl Datelike) -> i64 {
    i64::from(date.year()) * 12 + i64::from(date.month0())
}

/// The zone in which an argument is read: only a TIMESTAMP has the session's.
pub(super) fn zone_of(r: Row, index: usize) -> Zone {
    if matches!(r.kind(index), DataType::Timestamp(_, Some(_))) { r.zone } else { Zone::UTC }
}

/// What the clock on the wall shows for a date or timestamp, in microseconds.
pub(super) fn local_micros(r: Row, index: usize) -> Outcome<i64> {
    match r.kind(index) {
        DataType::Date32 => r.int(index).checked_mul(DAY).ok_or_else(too_far),
        _ => Ok(zone_of(r, index).to_local(r.int(index))),
    }
}

/// The instant of a local time. If the clock shows that twice, it is the one with the offset of `near`.
pub(super) fn instant_near(local_micros: i64, near: i64, zone: Zone) -> i64 {
    let offset = zone.offset_seconds(near);
    let instant = local_micros.saturating_sub(i64::from(offset) * SECOND);
    if zone.offset_seconds(instant) == offset { instant } else { zone.to_instant(local_micros) }
}
