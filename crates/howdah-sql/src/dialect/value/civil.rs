//! Days since 1970 as dates of the Gregorian calendar, over all of Spark's range, which is wider than chrono's.

use chrono::{Datelike, NaiveDate};

pub(in crate::dialect) const SECOND: i64 = 1_000_000;
pub(in crate::dialect) const MINUTE: i64 = 60 * SECOND;
pub(in crate::dialect) const HOUR: i64 = 60 * MINUTE;
pub(in crate::dialect) const DAY: i64 = 24 * HOUR;

/// The calendar repeats after 400 years, which have this many days.
const DAYS_OF_CYCLE: i64 = 146_097;
const DAYS_BEFORE_1970: i64 = 719_163;

pub(super) fn is_leap(year: i64) -> bool {
    year % 4 == 0 && (year % 100 != 0 || year % 400 == 0)
}

pub(super) fn checked_days(year: i64, month: i64, day: i64) -> Option<i64> {
    let date = NaiveDate::from_ymd_opt(year.rem_euclid(400) as i32, month as u32, day as u32)?;
    Some(year.div_euclid(400) * DAYS_OF_CYCLE + i64::from(date.num_days_from_ce()) - DAYS_BEFORE_1970)
}

/// The date with this day of the month, or the month's last if it is shorter.
pub(super) fn days_of(year: i64, month: i64, day: i64) -> i64 {
    (1..=day).rev().find_map(|day| checked_days(year, month, day)).unwrap_or_default()
}

/// The year, month and day.
pub(super) fn civil(days: i64) -> (i64, i64, i64) {
    let date = NaiveDate::from_num_days_from_ce_opt((days.rem_euclid(DAYS_OF_CYCLE) + DAYS_BEFORE_1970) as i32);
    let date = date.unwrap_or_default();
    (i64::from(date.year()) + days.div_euclid(DAYS_OF_CYCLE) * 400, date.month().into(), date.day().into())
}
