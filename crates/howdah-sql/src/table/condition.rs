//! Turns filters into what a file's statistics can answer. What has no such form is passed by every row.

use datafusion::arrow::datatypes::{DataType, Schema};
use datafusion::common::ScalarValue;
use datafusion::logical_expr::{BinaryExpr, Expr, Like, Operator};
use howdah_tables::{Bound, Comparison, Condition};

/// How often `AND` and `OR` may take turns.
pub(super) const MOST_DEPTH: usize = 16;

pub(crate) fn of(filters: &[Expr], schema: &Schema) -> Condition {
    Condition::All(filters.iter().filter_map(|filter| translate(filter, schema, 0)).collect())
}

fn translate(filter: &Expr, schema: &Schema, depth: usize) -> Option<Condition> {
    let compare = |operand: &Expr, comparison, value: &Expr| compare(operand, comparison, value.as_literal()?, schema);
    match filter {
        Expr::BinaryExpr(BinaryExpr { op: op @ (Operator::And | Operator::Or), .. }) if depth < MOST_DEPTH => {
            let terms = terms(filter, *op).into_iter().map(|term| translate(term, schema, depth + 1));
            match op {
                Operator::And => Some(Condition::All(terms.flatten().collect())),
                _ => terms.collect::<Option<_>>().map(Condition::Any),
            }
        }
        Expr::BinaryExpr(BinaryExpr { left, op, right }) => {
            compare(left, comparison(*op)?, right).or_else(|| compare(right, comparison(op.swap()?)?, left))
        }
        Expr::InList(list) if !list.negated => {
            let choices = list.list.iter().map(|value| compare(&list.expr, Comparison::Equal, value));
            choices.collect::<Option<_>>().map(Condition::Any)
        }
        Expr::Between(range) if !range.negated => Some(Condition::All(vec![
            compare(&range.expr, Comparison::GreaterOrEqual, &range.low)?,
            compare(&range.expr, Comparison::LessOrEqual, &range.high)?,
        ])),
        Expr::Like(like) if !like.negated && !like.case_insensitive => starts_with(like, schema),
        Expr::IsNull(operand) => Some(Condition::IsNull(column(operand, schema)?.0)),
        Expr::IsNotNull(operand) => Some(Condition::IsNotNull(column(operand, schema)?.0)),
        Expr::Column(_) => self::compare(filter, Comparison::Equal, &true.into(), schema),
        Expr::Not(operand) => self::compare(operand, Comparison::Equal, &false.into(), schema),
        _ => None,
    }
}

/// The operands of a chain of `joint`, which a tool may have made thousands long.
pub(super) fn terms(chain: &Expr, joint: Operator) -> Vec<&Expr> {
    let (mut terms, mut waiting) = (Vec::new(), vec![chain]);
    while let Some(next) = waiting.pop() {
        match next {
            Expr::BinaryExpr(BinaryExpr { left, op, right }) if *op == joint => waiting.extend([&**right, &**left]),
            term => terms.push(term),
        }
    }
    terms
}

fn comparison(operator: Operator) -> Option<Comparison> {
    Some(match operator {
        Operator::Eq => Comparison::Equal,
        Operator::NotEq => Comparison::NotEqual,
        Operator::Lt => Comparison::Less,
        Operator::LtEq => Comparison::LessOrEqual,
        Operator::Gt => Comparison::Greater,
        Operator::GtEq => Comparison::GreaterOrEqual,
        _ => return None,
    })
}

/// The position of the column that `operand` is, and its type after any cast that leaves its stored numbers alone.
fn column<'a>(operand: &'a Expr, schema: &'a Schema) -> Option<(usize, &'a DataType)> {
    match operand {
        Expr::Column(column) => schema.column_with_name(&column.name).map(|(at, field)| (at, field.data_type())),
        Expr::Cast(cast) => {
            let ((position, from), to) = (column(&cast.expr, schema)?, cast.field.data_type());
            let is_same_kind = match (from, to) {
                (DataType::Decimal128(_, from), DataType::Decimal128(_, to)) => from == to,
                (DataType::Float32, DataType::Float64) => true,
                _ => from.is_signed_integer() && to.is_signed_integer(),
            };
            is_same_kind.then_some((position, to))
        }
        _ => None,
    }
}

fn compare(operand: &Expr, comparison: Comparison, value: &ScalarValue, schema: &Schema) -> Option<Condition> {
    let (position, _) = column(operand, schema).filter(|(_, data_type)| **data_type == value.data_type())?;
    Some(Condition::Compare(position, comparison, Bound::of(&value.to_array().ok()?)?))
}

fn starts_with(like: &Like, schema: &Schema) -> Option<Condition> {
    let (position, _) = column(&like.expr, schema).filter(|(_, data_type)| **data_type == DataType::Utf8)?;
    let pattern = like.pattern.as_literal()?.try_as_str()??;
    let prefix = pattern.split(['%', '_', '\\', like.escape_char.unwrap_or('\\')]).next()?.as_bytes();
    Some(Condition::All(vec![
        Condition::Compare(position, Comparison::GreaterOrEqual, Bound::Bytes(prefix.into())),
        // No UTF-8 has this byte.
        Condition::Compare(position, Comparison::Less, Bound::Bytes([prefix, &[0xff]].concat())),
    ]))
}
