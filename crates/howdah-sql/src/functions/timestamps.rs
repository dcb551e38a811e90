//! Functions of timestamps, zones and intervals.

use chrono::Datelike;
use datafusion::arrow::datatypes::DataType;

use super::arrays::step_count;
use super::calendar::{
    DAY, HOUR, MINUTE, SECOND, date_from, date_of, days_of, instant_near, local_micros, month_number, zone_of,
};
use super::dates::{truncated, upper};
use super::fault::{OrOverflow, Outcome, bad_call, bad_value};
use super::rounding::power_of_ten;
use super::scalar::{Row, Scalars};
use super::signature::precision_and_scale;
use super::value::{Value, ok};
use crate::dialect::{Zone, add_months};

pub(super) fn define(functions: &mut Scalars) {
    for (name, unit, below) in [("hour", HOUR, DAY), ("minute", MINUTE, HOUR), ("second", SECOND, MINUTE)] {
        functions.add(
            name,
            "timestamp|timestamp_ntz -> int",
            move |r| ok(local_micros(r, 0)?.rem_euclid(below) / unit),
        );
    }
    for (name, unit) in [("unix_seconds", SECOND), ("unix_millis", 1000), ("unix_micros", 1)] {
        functions.add(name, "!timestamp -> bigint", move |r| ok(r.int(0).div_euclid(unit)));
    }
    for (name, unit) in [("timestamp_millis", 1000), ("timestamp_micros", 1)] {
        functions.add(name, "integer -> timestamp", move |r| ok(r.int(0).checked_mul(unit).or_overflow()?));
    }
    functions.add("timestamp_seconds", "!number -> timestamp", from_seconds);
    functions.add("date_trunc", "string, timestamp -> timestamp", date_trunc);
    functions.add("months_between", "timestamp, timestamp, boolean? -> double", months_between);
    functions.add("timestampadd", "=string, bigint, timestamp|timestamp_ntz -> $2", add);
    functions.add("timestampdiff timediff", "=string, timestamp, timestamp -> bigint", difference);
    functions.add("from_utc_timestamp", "timestamp, string -> timestamp", |r| ok(named_zone(r, 1)?.to_local(r.int(0))));
    functions.add("to_utc_timestamp", "timestamp, string -> timestamp", |r| ok(named_zone(r, 1)?.to_instant(r.int(0))));
    functions.add("convert_timezone", "string, timestamp_ntz -> timestamp_ntz", |r| {
        ok(named_zone(r, 0)?.to_local(r.zone.to_instant(r.int(1))))
    });
    functions.add("convert_timezone", "string, string, timestamp_ntz -> timestamp_ntz", |r| {
        ok(named_zone(r, 1)?.to_local(named_zone(r, 0)?.to_instant(r.int(2))))
    });
    functions
        .add("make_timestamp make_timestamp_ltz", "int, int, int, int, int, decimal(16,6), string? -> timestamp", |r| {
            ok(if r.values.len() == 7 { named_zone(r, 6)? } else { r.zone }.to_instant(from_fields(r)?))
        })
        .with_try_form();
    functions
        .add("make_timestamp_ntz", "int, int, int, int, int, decimal(16,6) -> timestamp_ntz", |r| ok(from_fields(r)?))
        .with_try_form();
    functions.add("make_ym_interval", "int?, int? -> year-month", |r| ok(r.int(0) * 12 + r.int(1)));
    functions.add("make_dt_interval", "int?, int?, int?, decimal(18,6)? -> day-time", |r| {
        ok(total(&[(r.int(0), DAY), (r.int(1), HOUR), (r.int(2), MINUTE), (r.get(3).digits() as i64, 1)])?)
    });
    functions.add("make_interval", "int?, int?, int?, int?, int?, int?, decimal(18,6)? -> interval", |r| {
        let micros = total(&[(r.int(4), HOUR), (r.int(5), MINUTE), (r.get(6).digits() as i64, 1)])?;
        Ok(Value::from_iter([r.int(0) * 12 + r.int(1), r.int(2) * 7 + r.int(3), micros]))
    });
    functions.add("sequence", "!timestamp, !timestamp, !day-time|year-month? -> array<timestamp>", sequence);
    functions.add_clock("current_timestamp now", "-> timestamp", |now, _| now);
    functions.add_clock("localtimestamp", "-> timestamp_ntz", |now, zone| zone.to_local(now));
}

fn named_zone(r: Row, index: usize) -> Outcome<Zone> {
    Ok(*r.prepared(index, "", |name| Ok(Zone::parse(name)?))?)
}

fn total(counts_and_units: &[(i64, i64)]) -> Outcome<i64> {
    counts_and_units
        .iter()
        .try_fold(0i64, |sum, (count, unit)| sum.checked_add(count.checked_mul(*unit)?))
        .or_overflow()
}

fn from_seconds(r: Row<'_>) -> Outcome<Value<'_>> {
    if let Value::Float(seconds) = r.get(0) {
        return ok(seconds.is_finite().then_some((seconds * 1e6) as i64));
    }
    let (digits, scale) = (r.get(0).digits(), i64::from(precision_and_scale(r.kind(0)).1));
    let micros = match power_of_ten(scale - 6) {
        Some(unit) if digits % unit != 0 => bad_value!("the seconds have more than six decimal places"),
        Some(unit) => Some(digits / unit),
        None => power_of_ten(6 - scale).and_then(|unit| digits.checked_mul(unit)),
    };
    ok(micros.and_then(|micros| i64::try_from(micros).ok()).or_overflow()?)
}

fn from_fields(r: Row) -> Outcome<i64> {
    let (days, micros) = (days_of(date_from(r.int(0), r.int(1), r.int(2))?), r.get(5).digits() as i64);
    if !(0..24).contains(&r.int(3)) || !(0..60).contains(&r.int(4)) || !(0..=MINUTE).contains(&micros) {
        bad_value!("there is no time {}:{}:{}", r.int(3), r.int(4), micros as f64 / 1e6);
    }
    total(&[(days, DAY), (r.int(3), HOUR), (r.int(4), MINUTE), (micros, 1)])
}

fn date_trunc(r: Row<'_>) -> Outcome<Value<'_>> {
    let (unit, local) = (r.prepared(0, "", upper)?, local_micros(r, 1)?);
    let length = match unit.as_str() {
        "MICROSECOND" => 1,
        "MILLISECOND" => 1000,
        "SECOND" => SECOND,
        "MINUTE" => MINUTE,
        "HOUR" => HOUR,
        "DAY" | "DD" => DAY,
        longer => return ok(truncated(local.div_euclid(DAY), longer)?.map(|days| r.zone.to_instant(days * DAY))),
    };
    ok(instant_near(local.checked_sub(local.rem_euclid(length)).or_overflow()?, r.int(1), r.zone))
}

/// What is left over whole months counts in months of 31 days.
fn months_between(r: Row<'_>) -> Outcome<Value<'_>> {
    let parts = |index| -> Outcome<_> {
        let date = date_of(local_micros(r, index)?.div_euclid(DAY))?;
        Ok((date, (r.int(index) - r.zone.to_instant(days_of(date) * DAY)) / SECOND))
    };
    let ((end, end_seconds), (start, start_seconds)) = (parts(0)?, parts(1)?);
    let months = (month_number(end) - month_number(start)) as f64;
    if end.day() == start.day() || [end, start].iter().all(|date| date.day() == u32::from(date.num_days_in_month())) {
        return ok(months);
    }
    let seconds = (i64::from(end.day()) - i64::from(start.day())) * 86_400 + end_seconds - start_seconds;
    let months = months + seconds as f64 / (31.0 * 86_400.0);
    ok(if r.values.get(2).is_none_or(Value::is_true) { (months * 1e8 + 0.5).floor() / 1e8 } else { months })
}

#[derive(Clone, Copy)]
enum Unit {
    Micros(i64),
    Months(i64),
}

fn unit(r: Row) -> Outcome<Unit> {
    let named = |name: &str| {
        Ok(match name.to_uppercase().as_str() {
            "MICROSECOND" => Unit::Micros(1),
            "MILLISECOND" => Unit::Micros(1000),
            "SECOND" => Unit::Micros(SECOND),
            "MINUTE" => Unit::Micros(MINUTE),
            "HOUR" => Unit::Micros(HOUR),
            "DAY" | "DAYOFYEAR" => Unit::Micros(DAY),
            "WEEK" => Unit::Micros(7 * DAY),
            "MONTH" => Unit::Months(1),
            "QUARTER" => Unit::Months(3),
            "YEAR" => Unit::Months(12),
            _ => bad_call!("there is no unit {name}"),
        })
    };
    Ok(*r.prepared(0, "", named)?)
}

fn add(r: Row<'_>) -> Outcome<Value<'_>> {
    ok(moved(r.int(2), r.int(1), unit(r)?, zone_of(r, 2))?)
}

/// Whole days and months move the calendar, so they keep the time of day when the clocks change.
fn moved(instant: i64, count: i64, unit: Unit, zone: Zone) -> Outcome<i64> {
    let local = zone.to_local(instant);
    let (days, micros) = match unit {
        Unit::Micros(unit) => total(&[(count, unit)]).map(|micros| (micros / DAY, micros % DAY))?,
        Unit::Months(unit) => {
            let (day, months) = (local.div_euclid(DAY), i32::try_from(total(&[(count, unit)])?).ok().or_overflow()?);
            (i64::from(add_months(day as i32, months).or_overflow()?) - day, 0)
        }
    };
    instant_near(total(&[(local, 1), (days, DAY)])?, instant, zone).checked_add(micros).or_overflow()
}

fn sequence(r: Row<'_>) -> Outcome<Value<'_>> {
    let (start, stop) = (r.int(0), r.int(1));
    let step = r.int_or(2, if start <= stop { DAY } else { -DAY });
    // The count is only a bound: no month is shorter than 28 days, and a change of the clocks can make room for more.
    let (shortest, at): (_, &dyn Fn(i64) -> Outcome<i64>) = match r.kind(2) {
        DataType::Interval(_) => {
            (total(&[(step, 28 * DAY)])?, &|index| moved(start, index, Unit::Months(step), zone_of(r, 0)))
        }
        _ => (step, &|index| {
            let on_day = moved(start, index * (step / DAY), Unit::Micros(DAY), zone_of(r, 0))?;
            total(&[(on_day, 1), (index, step % DAY)])
        }),
    };
    let bound = step_count(start, stop, shortest)? + i64::from(step != 0);
    let is_between = |time: &i64| (start.min(stop)..=start.max(stop)).contains(time);
    (0..bound).map(at).take_while(|time| time.as_ref().map_or(true, is_between)).collect()
}

/// The whole units between two times on the wall's clock.
fn difference(r: Row<'_>) -> Outcome<Value<'_>> {
    let (start, end) = (local_micros(r, 1)?, local_micros(r, 2)?);
    match unit(r)? {
        Unit::Micros(unit) => ok(end.checked_sub(start).or_overflow()? / unit),
        Unit::Months(unit) => {
            let first = start.div_euclid(DAY);
            let last = first + end.checked_sub(start).or_overflow()? / DAY;
            let place = |days| date_of(days).map(|date| month_number(date) * 32 + i64::from(date.day()));
            ok((place(last)? - place(first)?) / 32 / unit)
        }
    }
}
