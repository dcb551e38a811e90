//! Functions of dates, and the parts of dates, timestamps and intervals.

use chrono::{Datelike, Days, NaiveDate};
use datafusion::arrow::datatypes::DataType;

use super::calendar::{DAY, HOUR, MINUTE, MONTHS, WEEKDAYS, date_from, date_of, days_of, local_micros};
use super::fault::{OrOverflow, Outcome, bad_call, bad_value};
use super::scalar::{Row, Scalars};
use super::value::{Value, ok};
use crate::dialect::add_months;

type OfDate = fn(NaiveDate) -> i64;

/// The functions for a part of a date, what `extract` calls it, and its value.
const DATE_PARTS: [(&str, &str, OfDate); 10] = [
    ("year", "YEAR Y YEARS YR YRS", |date| date.year().into()),
    ("", "YEAROFWEEK", |date| date.iso_week().year().into()),
    ("quarter", "QUARTER QTR", |date| date.quarter().into()),
    ("month", "MONTH MON MONS MONTHS", |date| date.month().into()),
    ("weekofyear", "WEEK W WEEKS", |date| date.iso_week().week().into()),
    ("day dayofmonth", "DAY D DAYS", |date| date.day().into()),
    ("dayofweek", "DAYOFWEEK DOW", |date| date.weekday().number_from_sunday().into()),
    ("", "DAYOFWEEK_ISO DOW_ISO", |date| date.weekday().number_from_monday().into()),
    ("weekday", "", |date| date.weekday().num_days_from_monday().into()),
    ("dayofyear", "DOY", |date| date.ordinal().into()),
];

pub(super) fn define(functions: &mut Scalars) {
    for (names, _, part) in DATE_PARTS.into_iter().filter(|(names, ..)| !names.is_empty()) {
        functions.add(names, "date -> int", move |r| ok(part(date_of(r.int(0))?)));
    }
    functions
        .add("date_part datepart extract", "=string, date|timestamp|timestamp_ntz|year-month|day-time -> int", extract)
        .typed(|types, constants| {
            if constants[0].is_null() {
                types.result = DataType::Float64;
                return Ok(());
            }
            let is_interval = matches!(types.arguments[1], DataType::Interval(_) | DataType::Duration(_));
            types.result = match (Part::named(constants[0].text(), &types.arguments[1])?, is_interval) {
                (Part::Seconds, _) => DataType::Decimal128(8, 6),
                (Part::Count { below: ..=60, .. }, true) => DataType::Int8,
                _ => DataType::Int32,
            };
            Ok(())
        });
    functions.add("dayname", "date -> string", |r| ok(&WEEKDAYS[weekday(r.int(0)) as usize][..3]));
    functions.add("monthname", "date -> string", |r| ok(&MONTHS[date_of(r.int(0))?.month0() as usize][..3]));
    for (names, sign) in [("date_add dateadd", 1), ("date_sub", -1)] {
        functions
            .add(names, "date, !int|smallint|tinyint|string -> date", move |r| ok(r.int(0) + sign * r.int(1)))
            .typed(|types, _| {
                types.arguments[1] = DataType::Int32;
                Ok(())
            });
    }
    functions.add("datediff date_diff", "date, date -> int", |r| ok(r.int(0) - r.int(1)));
    functions
        .add("add_months", "date, int -> date", |r| ok(add_months(r.int(0) as i32, r.int(1) as i32).or_overflow()?));
    functions.add("last_day", "date -> date", |r| {
        let date = date_of(r.int(0))?;
        ok(r.int(0) + i64::from(date.num_days_in_month()) - i64::from(date.day()))
    });
    functions.add("next_day", "date, string -> date", |r| {
        let is_named =
            |day: &&str| [&day[..2], &day[..3], *day].iter().any(|name| name.eq_ignore_ascii_case(r.text(1)));
        let Some(wanted) = WEEKDAYS.iter().position(is_named) else {
            bad_value!("'{}' is no day of the week", r.text(1))
        };
        ok(r.int(0) + 1 + (wanted as i64 - weekday(r.int(0) + 1)).rem_euclid(7))
    });
    functions.add("trunc", "date, string -> date", |r| ok(truncated(r.int(0), &r.prepared(1, "", upper)?)?));
    functions.add("make_date", "int, int, int -> date", |r| ok(days_of(date_from(r.int(0), r.int(1), r.int(2))?)));
    functions.add("unix_date", "date -> int", |r| ok(r.int(0)));
    functions.add("date_from_unix_date", "int -> date", |r| ok(r.int(0)));
    functions.add_clock("current_date curdate", "-> date", |now, zone| zone.to_local(now).div_euclid(DAY));
}

pub(super) fn upper(text: &str) -> Outcome<String> {
    Ok(text.to_uppercase())
}

/// Monday is 0.
fn weekday(days: i64) -> i64 {
    (days + 3).rem_euclid(7)
}

/// The first day of the week, month, quarter or year. There is none for another unit.
pub(super) fn truncated(days: i64, unit: &str) -> Outcome<Option<i64>> {
    let date = date_of(days)?;
    let first = match unit {
        "WEEK" => date.checked_sub_days(Days::new(weekday(days) as u64)),
        "MONTH" | "MON" | "MM" => date.with_day(1),
        "QUARTER" => NaiveDate::from_ymd_opt(date.year(), date.quarter() * 3 - 2, 1),
        "YEAR" | "YYYY" | "YY" => date.with_ordinal(1),
        _ => None,
    };
    Ok(first.map(days_of))
}

enum Part {
    OfDate(OfDate),
    Count { unit: i64, below: i64 },
    Seconds,
}

impl Part {
    fn named(name: &str, source: &DataType) -> Outcome<Self> {
        let is = |names: &str| !name.is_empty() && names.split(' ').any(|known| known.eq_ignore_ascii_case(name));
        let of_date = DATE_PARTS.into_iter().find(|(_, names, _)| is(names));
        Ok(match (source, of_date) {
            (DataType::Interval(_), Some(("year", ..))) => Self::Count { unit: 12, below: i64::MAX },
            (DataType::Interval(_), Some(("month", ..))) => Self::Count { unit: 1, below: 12 },
            (DataType::Duration(_), Some(("day dayofmonth", ..))) => Self::Count { unit: DAY, below: i64::MAX },
            (DataType::Interval(_), _) | (DataType::Duration(_), Some(_)) => {
                bad_call!("the interval has no field {name}")
            }
            (_, Some((.., part))) => Self::OfDate(part),
            _ if is("HOUR H HOURS HR HRS") => Self::Count { unit: HOUR, below: 24 },
            _ if is("MINUTE M MIN MINS MINUTES") => Self::Count { unit: MINUTE, below: 60 },
            _ if is("SECOND S SEC SECONDS SECS") => Self::Seconds,
            _ => bad_call!("there is no field {name}"),
        })
    }
}

fn extract(r: Row<'_>) -> Outcome<Value<'_>> {
    let (days, rest) = match r.kind(1) {
        DataType::Interval(_) | DataType::Duration(_) => (0, r.int(1)),
        _ => local_micros(r, 1).map(|local| (local.div_euclid(DAY), local.rem_euclid(DAY)))?,
    };
    match *r.prepared(0, "", |name| Part::named(name, r.kind(1)))? {
        Part::OfDate(part) => ok(part(date_of(days)?)),
        Part::Count { unit, below } => ok(rest / unit % below),
        Part::Seconds => ok(i128::from(rest % MINUTE)),
    }
}
