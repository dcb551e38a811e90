//! The part of a `WHERE` that a file's statistics can answer.

use std::cmp::Ordering;

use arrow::array::{Array, AsArray};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Decimal128Type, Float64Type, Int64Type};
use serde::{Deserialize, Serialize};

/// A test that each wanted row passes. Columns go by their position in the table.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Condition {
    /// Each of these holds.
    All(Vec<Self>),
    /// One of these holds.
    Any(Vec<Self>),
    /// The column is NULL.
    IsNull(usize),
    /// The column has a value.
    IsNotNull(usize),
    /// The column compares so with a value in its own unit or scale.
    Compare(usize, Comparison, Bound),
}

/// How a column compares with a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[expect(missing_docs, reason = "the names say it all")]
pub enum Comparison {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
}

/// A value, in a form that sorts as its column does.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Bound {
    /// An integer, or a boolean, decimal, date or timestamp as it is stored.
    Whole(i128),
    /// A float that is not NaN.
    Float(f64),
    /// A string or bytes.
    Bytes(Vec<u8>),
}

/// What is known of one column in some rows.
#[derive(Clone, Default)]
pub(crate) struct Summary {
    /// Bounds on every value but NaN.
    pub(crate) range: Option<(Bound, Bound)>,
    pub(crate) has_no_null: bool,
    pub(crate) has_only_nulls: bool,
}

impl Bound {
    /// The first value of `array`, unless it is NULL, NaN or of a type with no such order.
    pub fn of(array: &dyn Array) -> Option<Self> {
        use DataType::*;
        if array.is_empty() || array.is_null(0) {
            return None;
        }
        match array.data_type() {
            Boolean | Int8 | Int16 | Int32 | Int64 | Date32 | Timestamp(..) => {
                Some(Self::Whole(cast(array, &Int64).ok()?.as_primitive::<Int64Type>().value(0).into()))
            }
            Decimal128(..) => Some(Self::Whole(array.as_primitive::<Decimal128Type>().value(0))),
            Float32 | Float64 => {
                let value = cast(array, &Float64).ok()?.as_primitive::<Float64Type>().value(0);
                (!value.is_nan()).then_some(Self::Float(value))
            }
            Utf8 | Utf8View | Binary => {
                Some(Self::Bytes(cast(array, &Binary).ok()?.as_binary::<i32>().value(0).into()))
            }
            _ => None,
        }
    }

    pub(crate) fn order(&self, other: &Self) -> Option<Ordering> {
        match (self, other) {
            (Self::Whole(one), Self::Whole(other)) => Some(one.cmp(other)),
            (Self::Float(one), Self::Float(other)) => one.partial_cmp(other),
            (Self::Bytes(one), Self::Bytes(other)) => Some(one.cmp(other)),
            _ => None,
        }
    }
}

impl Condition {
    /// What every row passes.
    pub const ANY_ROW: Self = Self::All(Vec::new());

    /// The same, but for its tests of `columns`, which any row then passes.
    pub(crate) fn without(&self, columns: &[usize]) -> Self {
        let each = |conditions: &[Self]| conditions.iter().map(|condition| condition.without(columns)).collect();
        match self {
            Self::All(conditions) => Self::All(each(conditions)),
            Self::Any(conditions) => Self::Any(each(conditions)),
            Self::IsNull(column) | Self::IsNotNull(column) | Self::Compare(column, ..) if columns.contains(column) => {
                Self::ANY_ROW
            }
            other => other.clone(),
        }
    }

    /// Whether some row may pass, given a summary of each column.
    pub(crate) fn may_hold(&self, summary: &mut impl FnMut(usize) -> Summary) -> bool {
        match self {
            Self::All(conditions) => conditions.iter().all(|condition| condition.may_hold(summary)),
            Self::Any(conditions) => conditions.iter().any(|condition| condition.may_hold(summary)),
            Self::IsNull(column) => !summary(*column).has_no_null,
            Self::IsNotNull(column) => !summary(*column).has_only_nulls,
            Self::Compare(column, comparison, value) => {
                let Summary { range, has_only_nulls, .. } = summary(*column);
                let orders = range.and_then(|(least, most)| least.order(value).zip(most.order(value)));
                // Statistics leave NaN out, and it is greater than any number.
                let may_have_nan = matches!(value, Bound::Float(_));
                !has_only_nulls
                    && orders.is_none_or(|(least, most)| match comparison {
                        Comparison::Equal => least.is_le() && most.is_ge(),
                        Comparison::Less => least.is_lt(),
                        Comparison::LessOrEqual => least.is_le(),
                        Comparison::NotEqual => may_have_nan || least.is_ne() || most.is_ne(),
                        Comparison::Greater => may_have_nan || most.is_gt(),
                        Comparison::GreaterOrEqual => may_have_nan || most.is_ge(),
                    })
            }
        }
    }
}
