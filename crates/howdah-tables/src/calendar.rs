//! Old dates in the calendar of Spark 2 and Hive, which is the Julian one until 1582. Arrow's is Gregorian throughout.
//!
//! A stored number is turned into the one that has the same year, month, day and time on the clock.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray};
use arrow::datatypes::{DataType, Date32Type, Int64Type, TimeUnit};
use chrono::{DateTime, Days, NaiveDate, NaiveDateTime};
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::adapt::{reshape, retag};
use crate::options::Options;
use crate::value::Zone;

pub(crate) const TOO_OLD: &str = "it has a value that is too old to move between the Julian and the Gregorian calendar";
pub(crate) const DAY_SECONDS: i64 = 86_400;
/// 1582-10-15, and 1900-01-01, before which Java's old classes knew no zone's history.
pub(crate) const FIRST_GREGORIAN_DAY: i64 = -141_427;
pub(crate) const FIRST_ZONED_SECOND: i64 = -2_208_988_800;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
enum Calendar {
    #[default]
    Gregorian,
    Legacy,
    /// An old value is an error.
    Unknown,
}

/// The calendar of dates and INT64 timestamps, and that of INT96.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Calendars(Calendar, Calendar);

/// Moves the values of one file to Arrow's calendar.
pub(crate) struct Rebase {
    calendars: Calendars,
    /// That of the writer.
    zone: String,
}

impl Calendars {
    /// Those of the files that Spark did not sign.
    pub(crate) fn new(options: &mut Options) -> Result<Self> {
        Ok(Self(Calendar::option(options, "datetimeRebaseMode")?, Calendar::option(options, "int96RebaseMode")?))
    }

    #[cfg(feature = "avro")]
    pub(crate) fn without_int96(options: &mut Options) -> Result<Self> {
        Ok(Self(Calendar::option(options, "datetimeRebaseMode")?, Calendar::Gregorian))
    }
}

impl Calendar {
    fn option(options: &mut Options, name: &'static str) -> Result<Self> {
        let modes = [("CORRECTED", Self::Gregorian), ("LEGACY", Self::Legacy), ("EXCEPTION", Self::Unknown)];
        options.choice(&[name], &modes).map(Option::unwrap_or_default)
    }
}

impl Rebase {
    /// `value_of` gives the file's metadata. As in Spark, a file that names no zone is taken to be from the session's.
    pub(crate) fn new<'a>(value_of: impl Fn(&str) -> Option<&'a str>, unsigned: Calendars, session_zone: &str) -> Self {
        let calendars = value_of("org.apache.spark.version").map_or(unsigned, |version| {
            let version: Vec<u32> = version.split('.').map_while(|number| number.parse().ok()).collect();
            let calendar = |since: [u32; 2], key| match version[..] < since[..] || value_of(key).is_some() {
                true => Calendar::Legacy,
                false => Calendar::Gregorian,
            };
            Calendars(
                calendar([3, 0], "org.apache.spark.legacyDateTime"),
                calendar([3, 1], "org.apache.spark.legacyINT96"),
            )
        });
        Self { calendars, zone: value_of("org.apache.spark.timeZone").unwrap_or(session_zone).into() }
    }

    /// `column` in Arrow's calendar. `is_int96` has an answer for each scalar column in it, or none.
    pub(crate) fn apply(
        &self,
        column: &ArrayRef,
        mut is_int96: impl Iterator<Item = bool>,
    ) -> Result<ArrayRef, String> {
        let Calendars(usual, int96) = self.calendars;
        if usual == Calendar::Gregorian && int96 == Calendar::Gregorian {
            return Ok(column.clone());
        }
        reshape(column, column.data_type(), &mut |values, _| {
            self.scalars(values, if is_int96.next() == Some(true) { int96 } else { usual })
        })
    }

    fn scalars(&self, values: &ArrayRef, calendar: Calendar) -> Result<ArrayRef, String> {
        let check = || match calendar {
            Calendar::Unknown => Err("it has a value that differs between the Julian and the Gregorian calendar; set \
                                      the options datetimeRebaseMode and int96RebaseMode to LEGACY or CORRECTED"
                .to_owned()),
            _ => Ok(()),
        };
        let per_second = match values.data_type() {
            _ if calendar == Calendar::Gregorian => return Ok(values.clone()),
            DataType::Date32 => {
                let moved = gregorian_dates(values)?;
                return if Arc::ptr_eq(&moved, values) { Ok(moved) } else { check().map(|()| moved) };
            }
            DataType::Timestamp(TimeUnit::Millisecond, Some(_)) => 1_000,
            DataType::Timestamp(TimeUnit::Microsecond, Some(_)) => 1_000_000,
            _ => return Ok(values.clone()),
        };
        let zone =
            Zone::parse(&self.zone).map_err(|error| format!("its calendar depends on its writer's zone: {error}"));
        let numbers = retag(values, DataType::Int64)?;
        let moved = numbers.as_primitive::<Int64Type>().try_unary::<_, Int64Type, String>(|number| {
            let second = number.div_euclid(per_second);
            if second >= FIRST_ZONED_SECOND {
                return Ok(number);
            }
            check()?;
            let moved = same_time(second, zone.as_ref()?).ok_or(TOO_OLD)?;
            Ok(moved * per_second + number.rem_euclid(per_second))
        })?;
        retag(&(Arc::new(moved) as ArrayRef), values.data_type().clone())
    }
}

/// Dates in the legacy calendar, moved to Arrow's. It is the same array if none is old.
pub(crate) fn gregorian_dates(dates: &ArrayRef) -> Result<ArrayRef, String> {
    move_old_dates(dates, |day| same_date(day.into()).map(Date32Type::from_naive_date).ok_or(TOO_OLD.into()))
}

pub(crate) fn move_old_dates(
    dates: &ArrayRef,
    change: impl Fn(i32) -> Result<i32, String>,
) -> Result<ArrayRef, String> {
    let (days, is_old) = (dates.as_primitive::<Date32Type>(), |day: i32| i64::from(day) < FIRST_GREGORIAN_DAY);
    if !days.iter().flatten().any(is_old) {
        return Ok(dates.clone());
    }
    Ok(Arc::new(days.try_unary::<_, Date32Type, _>(|day| if is_old(day) { change(day) } else { Ok(day) })?))
}

/// The Gregorian date with the numbers that `day` has in the legacy calendar. A 29 February that it lacks is 1 March.
fn same_date(day: i64) -> Option<NaiveDate> {
    if day >= FIRST_GREGORIAN_DAY {
        return Date32Type::to_naive_date_opt(day.try_into().ok()?);
    }
    // From 1 March of the Julian year 0, every fourth year ends with a leap day.
    let days = day + 719_470;
    let (cycle, in_cycle) = (days.div_euclid(1461), days.rem_euclid(1461));
    let year = (in_cycle / 365).min(3);
    let in_year = in_cycle - 365 * year;
    let month = (5 * in_year + 2) / 153;
    let first =
        NaiveDate::from_ymd_opt((4 * cycle + year + month / 10).try_into().ok()?, (month as u32 + 2) % 12 + 1, 1)?;
    first.checked_add_days(Days::new((in_year - (153 * month + 2) / 5) as u64))
}

/// The offset of `zone` at an instant, by Java's old classes. Before 1900 they give today's standard offset, where the
/// new ones give the local mean time.
pub(crate) fn legacy_offset(second: i64, zone: &Zone) -> Option<i64> {
    const JANUARY_AND_JULY_2030: [i64; 2] = [1_893_456_000, 1_909_094_400];
    let at = |second| Some(i64::from(zone.offset_at(DateTime::from_timestamp(second, 0)?.naive_utc())));
    if second < FIRST_ZONED_SECOND { JANUARY_AND_JULY_2030.into_iter().filter_map(at).min() } else { at(second) }
}

/// What the old classes show on the clock and the calendar of `zone` at an instant.
pub(crate) fn legacy_clock(second: i64, zone: &Zone) -> Option<NaiveDateTime> {
    let clock = second.checked_add(legacy_offset(second, zone)?)?;
    let midnight = same_date(clock.div_euclid(DAY_SECONDS))?.and_hms_opt(0, 0, 0)?.and_utc().timestamp();
    Some(DateTime::from_timestamp(midnight + clock.rem_euclid(DAY_SECONDS), 0)?.naive_utc())
}

fn same_time(second: i64, zone: &Zone) -> Option<i64> {
    let local = legacy_clock(second, zone)?;
    Some(local.and_utc().timestamp() - i64::from(zone.offset_of_local(local)))
}
