//! Functions between times and text.

use datafusion::arrow::datatypes::DataType;

use super::calendar::{DAY, SECOND};
use super::fault::{OrOverflow, Outcome};
use super::scalar::{Row, Scalars};
use super::time_pattern::TimePattern;
use super::value::{Value, ok};
use crate::dialect::{Zone, cast, try_cast};

const DEFAULT_PATTERN: &str = "yyyy-MM-dd HH:mm:ss";

pub(super) fn define(functions: &mut Scalars) {
    functions.add("date_format", "timestamp, string -> string", |r| formatted(r, r.int(0)));
    functions
        .add("to_char to_varchar", "!date|timestamp|timestamp_ntz, string -> string", |r| formatted(r, instant(r)?));
    functions.add("from_unixtime", "bigint, string? -> string", |r| {
        formatted(r, r.int(0).checked_mul(SECOND).or_overflow()?)
    });
    functions.add_clock("unix_timestamp", "-> bigint", |now, _| now.div_euclid(SECOND));
    functions.add("unix_timestamp to_unix_timestamp", "string|date|timestamp|timestamp_ntz, string? -> bigint", |r| {
        ok(pattern_instant(r)? / SECOND)
    });

    // With no pattern, these are casts.
    for (names, signature) in [
        ("to_date", "string|date|timestamp|timestamp_ntz -> date"),
        ("try_to_date", "string|date|timestamp|timestamp_ntz -> date"),
        ("to_timestamp to_timestamp_ltz", "string|date|timestamp|timestamp_ntz|number -> timestamp"),
        ("try_to_timestamp", "string|date|timestamp|timestamp_ntz|number -> timestamp"),
        ("to_timestamp_ntz", "string|date|timestamp|timestamp_ntz -> timestamp_ntz"),
    ] {
        let convert = if names.starts_with("try_") { try_cast } else { cast };
        functions.add_columnar(names, signature, move |arrays, call| {
            Ok(convert(&arrays[0], &call.types.result, call.zone)?)
        });
    }
    functions.add("to_date try_to_date", "string|date|timestamp|timestamp_ntz, string -> date", |r| {
        ok(r.zone.to_local(pattern_instant(r)?).div_euclid(DAY))
    });
    const TO_TIMESTAMP: &str = "string|date|timestamp|timestamp_ntz, string -> timestamp";
    functions.add("to_timestamp to_timestamp_ltz try_to_timestamp", TO_TIMESTAMP, |r| ok(pattern_instant(r)?));
    functions.add("to_timestamp_ntz", "!string, string -> timestamp_ntz", |r| ok(parsed(r)?.0));
}

fn formatted(r: Row<'_>, instant: i64) -> Outcome<Value<'_>> {
    ok(r.prepared(1, DEFAULT_PATTERN, TimePattern::for_printing)?.print(instant, r.zone, &r.zone_name)?)
}

fn parsed(r: Row) -> Outcome<(i64, Option<Zone>)> {
    r.prepared(1, DEFAULT_PATTERN, TimePattern::for_parsing)?.parse(r.text(0))
}

/// Beside a pattern, Spark takes a TIMESTAMP_NTZ to be in UTC.
fn pattern_instant(r: Row) -> Outcome<i64> {
    if matches!(r.kind(0), DataType::Timestamp(..)) { Ok(r.int(0)) } else { instant(r) }
}

/// The first argument as a TIMESTAMP. Only text needs the pattern.
fn instant(r: Row) -> Outcome<i64> {
    Ok(match r.kind(0) {
        DataType::Utf8 => parsed(r).map(|(local, zone)| zone.unwrap_or(r.zone).to_instant(local))?,
        DataType::Date32 => r.zone.to_instant(r.int(0).checked_mul(DAY).or_overflow()?),
        DataType::Timestamp(_, None) => r.zone.to_instant(r.int(0)),
        _ => r.int(0),
    })
}
