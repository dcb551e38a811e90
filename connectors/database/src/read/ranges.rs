//! Cuts a read into ranges that hold each row exactly once.

use arrow::compute::kernels::cast_utils::{Parser, string_to_datetime};
use arrow::datatypes::Date32Type;
use chrono::{NaiveDate, Utc};
use howdah_hadoop::Result;
use howdah_tables::Bound;
use itertools::Itertools;

use super::filter::text_of;
use crate::column::{Column, Scalar};
use crate::connection::{Connection, first};
use crate::dialect::{Dialect, Sql};
use crate::error::refuse;

/// Left to choose, a task gets at least this much, and more tasks than cores are made only for more than that much.
const PAGES: Share = Share { least: 32, usual: 32 << 10 };
const ROWS: Share = Share { least: 4000, usual: 2_000_000 };
/// With this many keys, ranges differ by a few percent.
const SAMPLE: u64 = 20_000;
/// A database may sort long values by their start alone.
const LONGEST_CUT: usize = 200;

struct Share {
    least: u64,
    usual: u64,
}

/// How many ranges there should be.
#[derive(Clone, Copy)]
pub(super) struct Count {
    pub(super) asked: Option<usize>,
    pub(super) cores: usize,
    pub(super) most: usize,
}

impl Count {
    fn of(self, amount: u64, share: Share) -> u64 {
        let chosen = (amount / share.least).min((self.cores as u64).max(amount / share.usual));
        self.asked.map_or(chosen, |asked| asked as u64).min(amount).clamp(1, self.most as u64)
    }
}

/// The rows to read, as what follows the columns of a `SELECT`. It ends in a condition.
#[derive(Clone)]
pub(super) struct Selection {
    pub(super) dialect: Dialect,
    pub(super) from: Sql,
}

impl Selection {
    pub(super) fn select(&self, what: &str, after: &str) -> Sql {
        Sql { text: format!("SELECT {what} {}{after}", self.from.text), values: self.from.values.clone() }
    }

    /// The ranges between `cuts`, the first and last of which are open. `bound` gives the condition for being at or
    /// after a cut, or else before it.
    fn between<C>(&self, cuts: &[C], bound: impl Fn(&C, bool, &mut Vec<String>) -> String) -> Vec<Sql> {
        let range = |index: usize| {
            let mut range = self.from.clone();
            for (cut, is_after) in [(index.checked_sub(1).map(|it| &cuts[it]), true), (cuts.get(index), false)] {
                range.text.extend(cut.map(|cut| format!(" AND ({})", bound(cut, is_after, &mut range.values))));
            }
            range
        };
        (0..=cuts.len()).map(range).collect()
    }

    /// Ranges of `ctid` with as many pages each. A range applies to every file of a partitioned table.
    pub(super) fn by_pages(&self, files: &[u64], count: Count) -> Vec<Sql> {
        let (total, before) = (files.iter().sum(), |page: u64| files.iter().map(|it| page.min(*it)).sum::<u64>());
        let count = count.of(total, PAGES);
        let cut = |index: u64| {
            let (mut low, mut high) = (0, total);
            while low < high {
                let middle = low.midpoint(high);
                if before(middle) < total * index / count { low = middle + 1 } else { high = middle }
            }
            low
        };
        let cuts = (1..count).map(cut).dedup().collect_vec();
        self.between(&cuts, |page, is_after, _| format!("t.ctid {} '({page},0)'", if is_after { ">=" } else { "<" }))
    }

    /// Ranges of `key`. Rows where it is NULL go with the first.
    fn by_cuts(&self, key: &[&Column], cuts: &[Vec<String>]) -> Vec<Sql> {
        self.between(cuts, |cut, is_after, values| {
            let (mut text, parts) = (String::new(), key.iter().zip(cut).with_position());
            for (position, (column, value)) in parts {
                let mut test = |operator| {
                    format!(
                        "{} {operator} {}",
                        self.dialect.stored(column),
                        self.dialect.bind(column.scalar, value.clone(), values)
                    )
                };
                let (strictly, finally) = if is_after { (">", ">=") } else { ("<", "<") };
                text += &match position.is_last() {
                    true => test(finally),
                    false => format!("{} OR {} AND (", test(strictly), test("=")),
                };
            }
            text += &")".repeat(key.len() - 1);
            match key {
                [only] if !is_after && cut == &cuts[0] => format!("{text} OR {} IS NULL", self.dialect.stored(only)),
                _ => text,
            }
        })
    }

    /// Ranges of `key` with as many rows each, however its values are spread. Also says about how many rows there are.
    pub(super) async fn by_sample(
        &self,
        connection: &mut dyn Connection,
        key: &[&Column],
        estimate: u64,
        count: Count,
    ) -> Result<(Vec<Sql>, u64)> {
        let (mut sample, mut rows) = self.sample(connection, key, estimate).await?;
        let size = sample.len() as u64;
        if size == 4 * SAMPLE || size < SAMPLE / 4 && estimate > SAMPLE {
            let counted = first(connection.texts(&self.select("CONCAT(COUNT(*))", "")).await?);
            (sample, rows) = self.sample(connection, key, counted.and_then(|it| it.parse().ok()).unwrap_or(0)).await?;
        }
        let count = count.of(rows, ROWS) as usize;
        // As a parameter, a zero date may be NULL, which would pass no row on either side.
        let is_sound = |(value, column): (&String, &&Column)| {
            let is_date = || NaiveDate::parse_and_remainder(value, "%F").is_ok();
            value.len() <= LONGEST_CUT && (!column.scalar.is_temporal() || is_date())
        };
        let cuts = (1..count).filter_map(|index| sample.get(index * sample.len() / count));
        let cuts = cuts.filter(|cut| cut.iter().zip(key).all(is_sound)).dedup().cloned().collect_vec();
        Ok((self.by_cuts(key, &cuts), rows))
    }

    /// Some keys in order, supposing that there are `rows`, and how many rows the sample suggests.
    async fn sample(
        &self,
        connection: &mut dyn Connection,
        key: &[&Column],
        rows: u64,
    ) -> Result<(Vec<Vec<String>>, u64)> {
        let (dialect, share) = (self.dialect, (SAMPLE as f64 / rows as f64).min(1.0));
        let random = if dialect == Dialect::Postgres { "random()" } else { "RAND()" };
        let (printed, stored): (Vec<_>, Vec<_>) =
            key.iter().map(|it| (dialect.printed(it), dialect.stored(it))).unzip();
        let after = format!(
            " AND {} IS NOT NULL AND {random} < {share:e} ORDER BY {} LIMIT {}",
            stored[0],
            stored.join(", "),
            4 * SAMPLE
        );
        let sample = connection.texts(&self.select(&printed.join(", "), &after)).await?;
        let rows = (sample.len() as f64 / share) as u64;
        Ok((sample.into_iter().filter_map(|key| key.into_iter().collect()).collect(), rows))
    }

    /// Spark's ranges: equal strides from `lower` to `upper`. A bound with no offset is in `zone`.
    pub(super) fn by_bounds(
        &self,
        column: &Column,
        bounds: &(String, String),
        zone: &str,
        count: Count,
    ) -> Result<Vec<Sql>> {
        let name = &column.name;
        let parse = |text: &str| match column.scalar {
            Scalar::Date => Date32Type::parse(text).map(i64::from),
            Scalar::LocalTime => string_to_datetime(&Utc, text).ok().map(|time| time.timestamp_micros()),
            Scalar::Instant => {
                let zone: arrow::array::timezone::Tz = zone.parse().ok()?;
                string_to_datetime(&zone, text).ok().map(|time| time.timestamp_micros())
            }
            other => text.trim().parse().ok().filter(|_| other.data_type().is_numeric()),
        };
        let (Some(lower), Some(upper), None) = (parse(&bounds.0), parse(&bounds.1), column.element) else {
            refuse!("lowerBound and upperBound must be whole numbers, dates or timestamps, as the column {name} is");
        };
        let Ok(span) = u64::try_from(i128::from(upper) - i128::from(lower)) else {
            refuse!("lowerBound must not be above upperBound");
        };
        let count = Count { asked: count.asked.or(Some(count.cores)), ..count }.of(span, ROWS);
        let (start, stride) = (i128::from(lower) + i128::from((span % count).div_ceil(2)), i128::from(span / count));
        let unit = if column.scalar.is_temporal() { column.scalar } else { Scalar::Int64 };
        let cut = |index| text_of(&Bound::Whole(start + stride * i128::from(index)), unit, self.dialect);
        Ok(self.by_cuts(&[column], &(1..count).filter_map(cut).map(|cut| vec![cut]).collect_vec()))
    }
}
