//! Old dates in the calendar of Spark 2 and Hive, which is the Julian one until 1582. Arrow's is Gregorian throughout.
//!
//! A stored number is turned into the one that has the same year, month, day and time on the clock.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray};
use arrow::datatypes::{DataType, Date32Type, Int64Type, TimeUnit};
use chrono::{DateTime, Days, NaiveDate};
use parquet::basic::Type;
use serde::{Deserialize, Serialize};

use super::footer::Footer;
use crate::Result;
use crate::adapt::{reshape, retag};
use crate::options::Options;
use crate::value::Zone;

const DAY_SECONDS: i64 = 86_400;
/// 1582-10-15, and 1900-01-01, before which Java's old classes knew no zone's history.
const FIRST_GREGORIAN_DAY: i64 = -141_427;
const FIRST_ZONED_SECOND: i64 = -2_208_988_800;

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
pub(super) struct Calendars(Calendar, Calendar);

/// Moves the values of one file to Arrow's calendar.
pub(super) struct Rebase {
    calendars: Calendars,
    /// That of the writer.
    zone: String,
}

impl Calendars {
    /// Those of the files that Spark did not sign.
    pub(super) fn new(options: &mut Options) -> Result<Self> {
        let modes =
            [("CORRECTED", Calendar::Gregorian), ("LEGACY", Calendar::Legacy), ("EXCEPTION", Calendar::Unknown)];
        let mut take = |name| options.choice(&[name], &modes).map(Option::unwrap_or_default);
        Ok(Self(take("datetimeRebaseMode")?, take("int96RebaseMode")?))
    }
}

impl Rebase {
    /// As in Spark, a file that names no zone is taken to be from the session's.
    pub(super) fn new(footer: &Footer, unsigned: Calendars, session_zone: &str) -> Self {
        let calendars = footer.value_of("org.apache.spark.version").map_or(unsigned, |version| {
            let version: Vec<u32> = version.split('.').map_while(|number| number.parse().ok()).collect();
            let calendar = |since: [u32; 2], key| match version[..] < since[..] || footer.value_of(key).is_some() {
                true => Calendar::Legacy,
                false => Calendar::Gregorian,
            };
            Calendars(
                calendar([3, 0], "org.apache.spark.legacyDateTime"),
                calendar([3, 1], "org.apache.spark.legacyINT96"),
            )
        });
        Self { calendars, zone: footer.value_of("org.apache.spark.timeZone").unwrap_or(session_zone).into() }
    }

    /// `column` in Arrow's calendar. `stored` has the type of each scalar column in it.
    pub(super) fn apply(&self, column: &ArrayRef, mut stored: impl Iterator<Item = Type>) -> Result<ArrayRef, String> {
        let Calendars(usual, int96) = self.calendars;
        if usual == Calendar::Gregorian && int96 == Calendar::Gregorian {
            return Ok(column.clone());
        }
        reshape(column, column.data_type(), &mut |values, _| {
            self.scalars(values, if stored.next() == Some(Type::INT96) { int96 } else { usual })
        })
    }

    fn scalars(&self, values: &ArrayRef, calendar: Calendar) -> Result<ArrayRef, String> {
        let check = || match calendar {
            Calendar::Unknown => Err("it has a value that differs between the Julian and the Gregorian calendar; set \
                                      the options datetimeRebaseMode and int96RebaseMode to LEGACY or CORRECTED"
                .to_owned()),
            _ => Ok(()),
        };
        let too_old = || "it has a value that is too old to move from the Julian calendar".to_owned();
        let per_second = match values.data_type() {
            _ if calendar == Calendar::Gregorian => return Ok(values.clone()),
            DataType::Date32 => {
                let days =
                    values.as_primitive::<Date32Type>().try_unary::<_, Date32Type, _>(|day| match i64::from(day) {
                        FIRST_GREGORIAN_DAY.. => Ok(day),
                        day => check().and(same_date(day).map(Date32Type::from_naive_date).ok_or_else(too_old)),
                    });
                return Ok(Arc::new(days?));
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
            let moved = same_time(second, zone.as_ref()?).ok_or_else(too_old)?;
            Ok(moved * per_second + number.rem_euclid(per_second))
        })?;
        retag(&(Arc::new(moved) as ArrayRef), values.data_type().clone())
    }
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

/// Before 1900 the old classes gave a zone today's standard offset, where the new ones give its local mean time.
fn same_time(second: i64, zone: &Zone) -> Option<i64> {
    const JANUARY_AND_JULY_2030: [i64; 2] = [1_893_456_000, 1_909_094_400];
    let seasons = JANUARY_AND_JULY_2030.into_iter().filter_map(|second| DateTime::from_timestamp(second, 0));
    let clock = second + i64::from(seasons.map(|instant| zone.offset_at(instant.naive_utc())).min()?);
    let midnight = same_date(clock.div_euclid(DAY_SECONDS))?.and_hms_opt(0, 0, 0)?.and_utc().timestamp();
    let local = DateTime::from_timestamp(midnight + clock.rem_euclid(DAY_SECONDS), 0)?;
    Some(local.timestamp() - i64::from(zone.offset_of_local(local.naive_utc())))
}
