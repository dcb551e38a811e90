//! Which of a stripe's statistics can be trusted, and what they say in the table's types.

use arrow::datatypes::{DataType, TimeUnit};
use orc_rust::proto::ColumnStatistics;
use orc_rust::proto::r#type::Kind;

use super::tail::Tail;
use super::types::Column;
use crate::Bound;
use crate::calendar::{FIRST_GREGORIAN_DAY, FIRST_ZONED_SECOND};
use crate::condition::Summary;
use crate::value::parse_decimal;

/// The versions of Java's writer that first compared strings as UTF-8, and that had wrong bounds on small decimals.
const UTF8_VERSION: u32 = 1;
const BAD_DECIMALS_VERSION: u32 = 6;
/// A time on a clock is less than this from its instant in any zone.
const DAY_MILLISECONDS: i128 = 86_400_000;

/// What is known of `column` in the stripe at this position, when it is read as `wanted`.
pub(super) fn summarize(tail: &Tail, stripe: usize, column: &Column, wanted: &DataType) -> Summary {
    let Some(statistics) = tail.statistics(stripe, column.ids.start) else { return Summary::default() };
    let has_range = tail.java_version() >= UTF8_VERSION && statistics.number_of_values() > 0;
    let range = has_range.then(|| range(tail, statistics, column, wanted)).flatten();
    let rows = tail.footer.stripes[stripe].number_of_rows();
    Summary {
        range: range.filter(|(least, most)| least.order(most).is_some_and(|order| order.is_le())),
        has_no_null: statistics.has_null == Some(false) && statistics.number_of_values == Some(rows),
        has_only_nulls: statistics.has_null == Some(true) && statistics.number_of_values == Some(0),
    }
}

fn range(tail: &Tail, statistics: &ColumnStatistics, column: &Column, wanted: &DataType) -> Option<(Bound, Bound)> {
    let wholes = |least: i128, most: i128| (Bound::Whole(least), Bound::Whole(most));
    let kind = tail.footer.types[column.ids.start].kind();
    Some(match (&column.data_type, wanted) {
        (stored, _) if stored.is_signed_integer() && wanted.is_signed_integer() => {
            let numbers = statistics.int_statistics.as_ref()?;
            wholes(numbers.minimum?.into(), numbers.maximum?.into())
        }
        (DataType::Float32, DataType::Float32 | DataType::Float64) | (DataType::Float64, DataType::Float64) => {
            // After a NaN, some writers stop noting the bounds. The sum shows it.
            let numbers = statistics.double_statistics.as_ref().filter(|it| it.sum.is_some_and(f64::is_finite))?;
            (Bound::Float(numbers.minimum?), Bound::Float(numbers.maximum?))
        }
        (DataType::Utf8, DataType::Utf8) if kind != Kind::Char => {
            let texts = statistics.string_statistics.as_ref()?;
            let bound = |exact: &Option<String>, cut: &Option<String>| {
                let text = exact.as_ref().or(cut.as_ref()).filter(|text| !text.contains(char::REPLACEMENT_CHARACTER));
                text.map(|text| Bound::Bytes(text.clone().into()))
            };
            (bound(&texts.minimum, &texts.lower_bound)?, bound(&texts.maximum, &texts.upper_bound)?)
        }
        (&DataType::Decimal128(_, stored), &DataType::Decimal128(digits, scale))
            if stored <= scale && tail.java_version() != BAD_DECIMALS_VERSION =>
        {
            let texts = statistics.decimal_statistics.as_ref()?;
            let units = |text: &Option<String>| parse_decimal(text.as_ref()?, digits, scale);
            wholes(units(&texts.minimum)?, units(&texts.maximum)?)
        }
        (DataType::Date32, DataType::Date32) => {
            let days =
                statistics.date_statistics.as_ref().filter(|it| i64::from(it.minimum()) >= FIRST_GREGORIAN_DAY)?;
            wholes(days.minimum?.into(), days.maximum?.into())
        }
        (DataType::Timestamp(_, Some(_)), DataType::Timestamp(TimeUnit::Microsecond, _)) => {
            let times =
                statistics.timestamp_statistics.as_ref().filter(|it| it.minimum_utc() / 1000 > FIRST_ZONED_SECOND)?;
            let (least, most) = (i128::from(times.minimum_utc?), i128::from(times.maximum_utc?));
            wholes((least - DAY_MILLISECONDS) * 1000, (most + DAY_MILLISECONDS) * 1000)
        }
        _ => return None,
    })
}
