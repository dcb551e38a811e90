//! The statistics of the rows that are written. The library gives none, and Hive cannot read a file without them.

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::compute::{max, max_string, min, min_string};
use arrow::datatypes::{DataType, Float64Type, Int64Type, Schema};
use orc_rust::proto::{
    BinaryStatistics, BucketStatistics, ColumnStatistics, DateStatistics, DoubleStatistics, IntegerStatistics,
    StringStatistics, TimestampStatistics,
};

use crate::adapt::cast;
use crate::calendar::legacy_offset;
use crate::value::Zone;

/// A longer string is cut to make a bound.
const MOST_BOUND_BYTES: usize = 1024;

/// What has been seen of one column.
#[derive(Clone, Default)]
pub(super) struct Tally {
    values: u64,
    nulls: u64,
    /// The least and the greatest value, in the one of these that suits its type.
    wholes: Option<(i64, i64)>,
    floats: Option<(f64, f64)>,
    texts: Option<(String, String)>,
    /// The sum of floats, and the count of bytes or of values that are true.
    float_sum: f64,
    sum: u64,
}

impl Tally {
    /// That of `values`, which are stored as numbers unless they are strings or bytes.
    pub(super) fn of(values: &ArrayRef) -> Result<Self, String> {
        let nulls = values.null_count() as u64;
        let mut tally = Self { values: values.len() as u64 - nulls, nulls, ..Self::default() };
        match values.data_type() {
            DataType::Boolean => tally.sum = values.as_boolean().true_count() as u64,
            DataType::Binary => tally.sum = values.as_binary::<i32>().iter().flatten().map(|it| it.len() as u64).sum(),
            DataType::Utf8 => {
                let texts = values.as_string::<i32>();
                let bound = |text: &str, further: &str| match text.floor_char_boundary(MOST_BOUND_BYTES) {
                    end if end < text.len() => format!("{}{further}", &text[..end]),
                    _ => text.to_owned(),
                };
                tally.texts =
                    min_string(texts).zip(max_string(texts)).map(|(a, b)| (bound(a, ""), bound(b, "\u{10ffff}")));
                tally.sum = texts.iter().flatten().map(|text| text.len() as u64).sum();
            }
            DataType::Float32 | DataType::Float64 => {
                for value in cast(values, &DataType::Float64)?.as_primitive::<Float64Type>().iter().flatten() {
                    // As in Java, a NaN shows only in the sum.
                    tally.floats = Some(tally.floats.map_or((value, value), |(a, b)| (a.min(value), b.max(value))));
                    tally.float_sum += value;
                }
            }
            _ => {
                let numbers = cast(values, &DataType::Int64)?;
                tally.wholes = min(numbers.as_primitive::<Int64Type>()).zip(max(numbers.as_primitive::<Int64Type>()));
            }
        }
        Ok(tally)
    }

    pub(super) fn add(&mut self, other: &Self) {
        fn widen<T: Clone>(
            range: &mut Option<(T, T)>,
            other: &Option<(T, T)>,
            least: fn(T, T) -> T,
            most: fn(T, T) -> T,
        ) {
            let both = range.take().into_iter().chain(other.clone());
            *range = both.reduce(|one, other| (least(one.0, other.0), most(one.1, other.1)));
        }
        (self.values, self.nulls) = (self.values + other.values, self.nulls + other.nulls);
        (self.sum, self.float_sum) = (self.sum + other.sum, self.float_sum + other.float_sum);
        widen(&mut self.wholes, &other.wholes, Ord::min, Ord::max);
        widen(&mut self.floats, &other.floats, f64::min, f64::max);
        widen(&mut self.texts, &other.texts, Ord::min, Ord::max);
    }

    fn describe(&self, stored: &DataType, zone: &Zone) -> ColumnStatistics {
        let (mut all, (minimum, maximum)) = (counted(self.values, self.nulls > 0), self.wholes.unzip());
        let sum = Some(self.sum as i64);
        match stored {
            DataType::Boolean => all.bucket_statistics = Some(BucketStatistics { count: vec![self.sum] }),
            DataType::Binary => all.binary_statistics = Some(BinaryStatistics { sum }),
            DataType::Utf8 => {
                let (minimum, maximum) = self.texts.clone().unzip();
                all.string_statistics = Some(StringStatistics { minimum, maximum, sum, ..Default::default() });
            }
            DataType::Float32 | DataType::Float64 => {
                let (minimum, maximum) = self.floats.unzip();
                all.double_statistics = Some(DoubleStatistics { minimum, maximum, sum: Some(self.float_sum) });
            }
            DataType::Date32 => {
                let [minimum, maximum] = [minimum, maximum].map(|day| day.map(|day| day as i32));
                all.date_statistics = Some(DateStatistics { minimum, maximum });
            }
            DataType::Timestamp(..) => {
                // These are milliseconds on the writer's clock.
                let clock =
                    |instant: i64| Some(instant.div_euclid(1000) + 1000 * legacy_offset(instant / 1_000_000, zone)?);
                let (minimum_utc, maximum_utc) = (minimum.and_then(clock), maximum.and_then(clock).map(|it| it + 1));
                all.timestamp_statistics = Some(TimestampStatistics { minimum_utc, maximum_utc, ..Default::default() });
            }
            _ => all.int_statistics = Some(IntegerStatistics { minimum, maximum, sum: None }),
        }
        all
    }
}

/// The statistics of rows that are stored as `schema`: those of a whole row, and then those of each column.
pub(super) fn describe(tallies: &[Tally], schema: &Schema, zone: &Zone) -> Vec<ColumnStatistics> {
    let rows = counted(tallies.first().map_or(0, |first| first.values + first.nulls), false);
    let columns = tallies.iter().zip(schema.fields()).map(|(tally, field)| tally.describe(field.data_type(), zone));
    [rows].into_iter().chain(columns).collect()
}

fn counted(values: u64, has_null: bool) -> ColumnStatistics {
    ColumnStatistics { number_of_values: Some(values), has_null: Some(has_null), ..Default::default() }
}
