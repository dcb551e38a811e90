//! ORC's timestamps are times on a clock: seconds from the start of 2015 in the writer's zone, and nanoseconds. A
//! reader in another zone gets the instant at which its own clock shows the same.

use arrow::array::{ArrayRef, AsArray, TimestampMicrosecondArray};
use arrow::datatypes::{Decimal128Type, TimestampMicrosecondType};
use chrono::{DateTime, NaiveDate};

use crate::calendar::{FIRST_ZONED_SECOND, legacy_clock, legacy_offset};
use crate::value::Zone;

const MICROSECONDS: i64 = 1_000_000;
const NANOSECONDS: i128 = 1_000_000_000;
const START_OF_2015: i64 = 1_420_070_400;
const OUT_OF_RANGE: &str = "it has a timestamp that is out of range";

/// Java cuts milliseconds to seconds towards zero, so before 1970 a time with any is stored a second late.
fn lateness(second: i64, microsecond: i64) -> i64 {
    (second < 0 && microsecond >= 1000).into()
}

fn offset_in_2015(zone: &Zone) -> i64 {
    zone.offset_of_local(NaiveDate::from_ymd_opt(2015, 1, 1).expect("it is a date").into()).into()
}

/// The instants for a `reader`. `decoded` are nanoseconds, which the library gave as if the `writer` were in UTC.
pub(super) fn instants(
    decoded: &ArrayRef,
    writer: &Zone,
    reader: &Zone,
    is_legacy: bool,
) -> Result<TimestampMicrosecondArray, String> {
    let (base, is_same_zone) = (offset_in_2015(writer), writer.name() == reader.name());
    let convert = |nanoseconds: i128| {
        let microsecond = (nanoseconds.rem_euclid(NANOSECONDS) / 1000) as i64;
        let second = i64::try_from(nanoseconds.div_euclid(NANOSECONDS)).ok()?;
        let stored = (second + lateness(second, microsecond)).checked_sub(base)?;
        let mut second = stored.checked_sub(lateness(stored, microsecond))?;
        if !is_same_zone || second < FIRST_ZONED_SECOND {
            let clock = match is_legacy {
                true => legacy_clock(second, writer)?,
                false => DateTime::from_timestamp(second.checked_add(legacy_offset(second, writer)?)?, 0)?.naive_utc(),
            };
            second = clock.and_utc().timestamp() - i64::from(reader.offset_of_local(clock));
        }
        second.checked_mul(MICROSECONDS)?.checked_add(microsecond)
    };
    let instants = decoded.as_primitive::<Decimal128Type>().try_unary(|it| convert(it).ok_or(OUT_OF_RANGE))?;
    Ok(TimestampMicrosecondArray::with_timezone(instants, "UTC"))
}

/// The two numbers that store a moment: its second, and its nanoseconds with a count of the zeros cut from their end.
pub(super) fn stored_parts(moment: i64) -> (i64, i64) {
    let (second, microsecond) = (moment.div_euclid(MICROSECONDS), moment.rem_euclid(MICROSECONDS));
    let (mut digits, mut zeros) = (microsecond, 3);
    while digits > 0 && digits % 10 == 0 {
        (digits, zeros) = (digits / 10, zeros + 1);
    }
    (second + lateness(second, microsecond) - START_OF_2015, if digits == 0 { 0 } else { digits << 3 | (zeros - 1) })
}

/// The moments that are stored, as if in UTC, as a `writer` in that zone stores `instants`.
pub(super) fn as_if_in_utc(instants: &ArrayRef, writer: &Zone) -> Result<TimestampMicrosecondArray, String> {
    let base = offset_in_2015(writer);
    let convert = |instant: i64| {
        let (second, microsecond) = (instant.div_euclid(MICROSECONDS), instant.rem_euclid(MICROSECONDS));
        let stored = second + lateness(second, microsecond) + base;
        let given = stored - lateness(stored - 1, microsecond);
        if microsecond >= 1000 && (second == -1 || given == -1) {
            return Err("ORC cannot hold a fraction of the last second before 1970");
        }
        given.checked_mul(MICROSECONDS).and_then(|it| it.checked_add(microsecond)).ok_or(OUT_OF_RANGE)
    };
    Ok(instants.as_primitive::<TimestampMicrosecondType>().try_unary(convert)?)
}
