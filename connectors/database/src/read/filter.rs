//! The part of a filter that the database can apply.
//!
//! The caller tests each row again. So the database may pass too many rows, and must never pass too few.

use arrow::datatypes::{Decimal128Type, DecimalType};
use chrono::{DateTime, Datelike};
use howdah_tables::{Bound, Comparison, Condition};

use crate::column::{Column, Order, Scalar};
use crate::dialect::Dialect;

/// A longer list of choices stays with the caller.
const MOST_VALUES: usize = 2000;

pub(super) struct Filter<'a> {
    pub(super) dialect: Dialect,
    /// By the positions that conditions use.
    pub(super) columns: &'a [Column],
    pub(super) values: Vec<String>,
}

impl Filter<'_> {
    /// `None` if every row must pass.
    pub(super) fn of(&mut self, condition: &Condition) -> Option<String> {
        let known = self.values.len();
        let text = self.translate(condition).filter(|_| self.values.len() <= MOST_VALUES);
        if text.is_none() {
            self.values.truncate(known);
        }
        text
    }

    fn translate(&mut self, condition: &Condition) -> Option<String> {
        let joined = |terms: Vec<String>, joint| (!terms.is_empty()).then(|| format!("({})", terms.join(joint)));
        match condition {
            Condition::All(terms) => joined(terms.iter().filter_map(|term| self.of(term)).collect(), " AND "),
            Condition::Any(terms) => joined(terms.iter().map(|term| self.of(term)).collect::<Option<_>>()?, " OR "),
            // A zero date may be read as NULL.
            Condition::IsNull(at) if self.dialect == Dialect::MySql && self.columns[*at].scalar.is_temporal() => None,
            Condition::IsNull(at) => Some(format!("{} IS NULL", self.dialect.selected(&self.columns[*at]))),
            Condition::IsNotNull(at) => Some(format!("{} IS NOT NULL", self.dialect.selected(&self.columns[*at]))),
            Condition::Compare(at, comparison, bound) => self.compare(&self.columns[*at], *comparison, bound),
        }
    }

    fn compare(&mut self, column: &Column, comparison: Comparison, bound: &Bound) -> Option<String> {
        let (dialect, scalar) = (self.dialect, column.scalar);
        let (operand, scalar, value) = match (column.order, bound) {
            _ if column.element.is_some() => return None,
            (Order::Same, _) => (dialect.stored(column), scalar, text_of(bound, scalar, dialect)?),
            // Only this form can use an index.
            (Order::Own, Bound::Bytes(text)) if comparison == Comparison::Equal && is_safe(text, scalar) => {
                (dialect.stored(column), scalar, String::from_utf8(text.clone()).ok()?)
            }
            (Order::Own | Order::OfText, Bound::Bytes(text)) => {
                (dialect.utf8(column), Scalar::Bytes, hex::encode(text))
            }
            _ => return None,
        };
        let operator = match comparison {
            Comparison::Equal => "=",
            Comparison::NotEqual => "<>",
            Comparison::Less => "<",
            Comparison::LessOrEqual => "<=",
            Comparison::Greater => ">",
            Comparison::GreaterOrEqual => ">=",
        };
        Some(format!("{operand} {operator} {}", dialect.bind(scalar, value, &mut self.values)))
    }
}

/// Whether a column in any character set can be compared with `text`.
fn is_safe(text: &[u8], scalar: Scalar) -> bool {
    match scalar {
        Scalar::Uuid => text.len() == uuid::fmt::Hyphenated::LENGTH && uuid::Uuid::try_parse_ascii(text).is_ok(),
        _ => text.is_ascii() && !text.contains(&0),
    }
}

/// `bound` as the database parses a `scalar`, unless it might take it for another value.
pub(super) fn text_of(bound: &Bound, scalar: Scalar, dialect: Dialect) -> Option<String> {
    let time = |micros: i128, format: &str| {
        let time = DateTime::from_timestamp_micros(micros.try_into().ok()?)?;
        (1..=9999).contains(&time.year()).then(|| time.format(format).to_string())
    };
    match (bound, scalar) {
        (Bound::Whole(value), Scalar::Decimal(_, scale)) => {
            // MySQL's decimals have 65 digits, and 30 of them after the point.
            (dialect == Dialect::Postgres || scale <= 30).then(|| Decimal128Type::format_decimal(*value, 39, scale))
        }
        (Bound::Whole(days), Scalar::Date) => time(days * 86_400_000_000, "%F"),
        (Bound::Whole(micros), Scalar::Instant) if dialect == Dialect::Postgres => time(*micros, "%F %T%.6f+00"),
        (Bound::Whole(micros), Scalar::Instant | Scalar::LocalTime) => time(*micros, "%F %T%.6f"),
        (Bound::Whole(value), _) => Some(value.to_string()),
        (Bound::Float(value), _) => value.is_finite().then(|| format!("{value:e}")),
        (Bound::Bytes(bytes), _) => Some(hex::encode(bytes)),
    }
}
