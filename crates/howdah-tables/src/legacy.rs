//! Moves old values to the calendar of Hive, for the formats whose readers expect it.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, TimestampMicrosecondArray};
use arrow::datatypes::{DataType, Date32Type, TimeUnit, TimestampMicrosecondType};
use chrono::{DateTime, Datelike, NaiveDate, Timelike};

use crate::adapt::reshape;
use crate::calendar::{DAY_SECONDS, FIRST_GREGORIAN_DAY, FIRST_ZONED_SECOND, TOO_OLD, legacy_offset, move_old_dates};
use crate::value::Zone;

const MICROSECONDS: i64 = 1_000_000;

/// `column`, with the numbers that show the same in the legacy calendar and in `zone`.
pub(crate) fn to_legacy(column: &ArrayRef, zone: &Zone) -> Result<ArrayRef, String> {
    reshape(column, column.data_type(), &mut |values, data_type| match data_type {
        DataType::Date32 => {
            move_old_dates(values, |day| Ok(legacy_day(Date32Type::to_naive_date_opt(day).ok_or(TOO_OLD)?)? as i32))
        }
        DataType::Timestamp(TimeUnit::Microsecond, Some(_)) => {
            let moved: TimestampMicrosecondArray =
                values.as_primitive::<TimestampMicrosecondType>().try_unary(|instant| legacy_instant(instant, zone))?;
            Ok(Arc::new(moved.with_data_type(data_type.clone())))
        }
        _ => Ok(values.clone()),
    })
}

fn legacy_day(date: NaiveDate) -> Result<i64, String> {
    let day = i64::from(Date32Type::from_naive_date(date));
    if day >= FIRST_GREGORIAN_DAY {
        return Ok(day);
    }
    // From 1 March of the Julian year 0, every fourth year ends with a leap day.
    let (year, month) = (i64::from(date.year()) - i64::from(date.month() < 3), i64::from(date.month() + 9) % 12);
    match 365 * year + year.div_euclid(4) + (153 * month + 2) / 5 + i64::from(date.day0()) - 719_470 {
        FIRST_GREGORIAN_DAY.. => Err(format!("Hive's calendar has no {date}: it goes from 4 to 15 October 1582")),
        day => Ok(day),
    }
}

fn legacy_instant(instant: i64, zone: &Zone) -> Result<i64, String> {
    let second = instant.div_euclid(MICROSECONDS);
    if second >= FIRST_ZONED_SECOND {
        return Ok(instant);
    }
    let time = |second| DateTime::from_timestamp(second, 0).map(|time| time.naive_utc()).ok_or(TOO_OLD);
    let local = time(second + i64::from(zone.offset_at(time(second)?)))?;
    let clock = legacy_day(local.date())? * DAY_SECONDS + i64::from(local.num_seconds_from_midnight());
    Ok((clock - legacy_offset(second, zone).ok_or(TOO_OLD)?) * MICROSECONDS + instant.rem_euclid(MICROSECONDS))
}
