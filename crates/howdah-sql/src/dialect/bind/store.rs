//! Makes the rows of a query those of a table, by Spark's ANSI rules for storing.

use datafusion::arrow::datatypes::DataType::{self, *};
use datafusion::common::ScalarValue;
use itertools::Itertools;

use super::{Binder, Bound, Value, columns_of, project};
use crate::Result;
use crate::dialect::syntax::{Column, Length};
use crate::dialect::types::{Type, is_datetime, nearest, parts, same_name};
use crate::dialect::value::kernel::Kernel;
use crate::error::refuse;

/// Where a table's column gets its values.
#[derive(Clone, PartialEq)]
pub(crate) enum Filler {
    /// The query's column at this position.
    Query(usize),
    /// The value of a static partition, as its folder has it.
    Text(String),
    Null,
}

impl Binder<'_> {
    /// The rows of `query` with these `columns`. Those at `in_folders` become the text that names their folders.
    ///
    /// With `by_name`, the fields of structs must have the table's names too.
    pub(crate) fn store(
        &self,
        query: Bound,
        columns: &[(&Column, Filler)],
        in_folders: &[usize],
        by_name: bool,
    ) -> Result<Bound> {
        let given: Vec<_> = columns_of(&query.plan).zip(query.columns).collect();
        let (mut exprs, mut described) = (Vec::new(), Vec::new());
        for (position, (column, filler)) in columns.iter().enumerate() {
            let mut value = match filler {
                Filler::Query(index) => {
                    let (expr, (_, kind)) = given[*index].clone();
                    self.stored(Value::new(expr, kind), column, by_name)?
                }
                Filler::Text(text) => Value::literal(text.as_str()),
                Filler::Null => Value::literal(ScalarValue::try_from(column.field.data_type())?),
            };
            if in_folders.contains(&position) {
                value = self.convert(value, &Utf8)?;
            }
            exprs.push(value.expr.alias(column.field.name()));
            described.push((column.field.name().clone(), value.kind));
        }
        Ok(Bound { plan: project(query.plan, exprs)?, columns: described })
    }

    fn stored(&self, value: Value, column: &Column, by_name: bool) -> Result<Value> {
        let (name, to) = (column.field.name(), Type::from(column.field.data_type().clone()));
        let (from_data, to_data) = (nearest(value.data()), nearest(&to.data));
        if !can_store(&from_data, &to_data) {
            refuse!("the column {name} is of type {to}, and cannot safely store a {}; cast the value", value.kind);
        }
        if by_name && !has_same_fields(&from_data, &to_data) {
            refuse!(
                "the column {name} is of type {to}, so BY NAME needs those fields in that order, not {}",
                value.kind
            );
        }
        let value = self.convert(value, &to.data)?;
        if column.lengths.iter().all(|length| *length == Length::Any) {
            return Ok(value);
        }
        self.kernel(Kernel::Fit, vec![value], &format!("{} {name}", column.lengths.iter().join(",")), to)
    }
}

/// A number may overflow, which is an error when it does. Text is never parsed.
fn can_store(from: &DataType, to: &DataType) -> bool {
    match (from, to) {
        _ if from == to => true,
        (Null, _) => true,
        (_, Utf8) => !from.is_nested(),
        (List(_), List(_)) | (Map(..), Map(..)) | (Struct(_), Struct(_)) => {
            let (from, to) = (parts(from), parts(to));
            from.len() == to.len() && from.into_iter().zip(to).all(|(from, to)| can_store(from, to))
        }
        _ => (from.is_numeric() && to.is_numeric()) || (is_datetime(from) && is_datetime(to)),
    }
}

fn has_same_fields(from: &DataType, to: &DataType) -> bool {
    let names_agree = match (from, to) {
        (Struct(from), Struct(to)) => from.iter().zip(to).all(|(from, to)| same_name(from.name(), to.name())),
        _ => true,
    };
    names_agree && parts(from).into_iter().zip(parts(to)).all(|(from, to)| has_same_fields(from, to))
}
