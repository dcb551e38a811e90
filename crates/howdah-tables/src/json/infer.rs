//! Finds the columns of a JSON table, by Spark's rules.

use std::collections::HashMap;

use arrow::datatypes::{DataType, FieldRef};
use howdah_hadoop::FileStatus;
use howdah_hadoop::input::ReadContext;

use super::options::ReadOptions;
use super::records::Records;
use super::tape::{Token, Value};
use crate::Result;
use crate::error::refuse;
use crate::layout::Origin;
use crate::rows::{Mode, bad_row};
use crate::sample::Sampling;
use crate::types::{field, list_of};
use crate::value::Guess;

/// Objects whose keys are data, such as ids, would otherwise give a column for each.
const MOST_FIELDS: usize = 20_000;

enum Shape {
    Scalar(Guess),
    Array(Box<Shape>),
    Object(Object),
}

#[derive(Default)]
struct Object {
    fields: Vec<(String, Shape)>,
    positions: HashMap<String, usize>,
    by_lower_case: HashMap<String, usize>,
}

pub(crate) fn columns(
    options: &mut ReadOptions,
    files: &[FileStatus],
    declared: Vec<FieldRef>,
    input: &ReadContext,
) -> Result<(Vec<FieldRef>, Origin)> {
    if options.rows.is_multi_line.is_none() && options.rows.mode == Mode::FailFast {
        options.rows.is_multi_line = Some(starts_multi_line(options, files, input)?);
    }
    if !declared.is_empty() {
        return Ok((declared, Origin::Declared));
    }
    let (mut row, mut field_count, mut has_bad_rows) = (Object::default(), 0, false);
    let origin = options.rows.sampling.visit(files, &options.rows.lines, input, |lines, share| {
        let (mut records, mut rows) = (Records::new(lines, options.is_multi_line()), 0);
        while records.advance()? {
            if share.is_spent(rows, records.bytes_passed()) {
                return Ok(false);
            }
            match records.object() {
                Ok(object) => row.learn(object, &mut field_count),
                Err(cause) if options.rows.mode == Mode::FailFast => {
                    return Err(bad_row(records.path(), records.line(), records.text(), &cause, Origin::Inferred));
                }
                Err(_) => has_bad_rows = true,
            }
            if field_count > MOST_FIELDS {
                refuse!(
                    "{} has over {MOST_FIELDS} different keys, which is the limit; declare the columns, with MAP or \
                     STRING for an object whose keys are data",
                    records.path()
                );
            }
            rows += 1;
        }
        Ok(true)
    })?;
    if has_bad_rows && options.rows.mode == Mode::Permissive {
        row.fields.retain(|(name, _)| *name != options.rows.corrupt_column);
        row.fields.push((options.rows.corrupt_column.clone(), Shape::Scalar(Guess::Text)));
    }
    Ok((row.into_fields(options.infers_types), origin))
}

/// Whether the first line of some file opens an object or array that it does not close.
fn starts_multi_line(options: &ReadOptions, files: &[FileStatus], input: &ReadContext) -> Result<bool> {
    let mut is_multi_line = false;
    Sampling::Rows(1).visit(files, &options.rows.lines, input, |lines, _| {
        let mut records = Records::new(lines, false);
        // A fault is left for whatever needs that file's rows.
        if records.advance().unwrap_or(false) {
            let first_line = records.line();
            while !records.ends_early() && records.advance().unwrap_or(false) && records.line() == first_line {}
            is_multi_line |= records.ends_early() && records.line() == first_line;
        }
        Ok(false)
    })?;
    Ok(is_multi_line)
}

impl Object {
    fn learn(&mut self, object: Value, field_count: &mut usize) {
        for (order, (key, value)) in object.entries().enumerate() {
            // Rows mostly have their keys in the same order.
            let position = match self.fields.get(order) {
                Some((name, _)) if *name == key => order,
                _ => self.position(&key, object, field_count),
            };
            self.fields[position].1.learn(value, field_count);
        }
    }

    /// A key in another case is the same field, unless `object` has both.
    fn position(&mut self, key: &str, object: Value, field_count: &mut usize) -> usize {
        if let Some(&position) = self.positions.get(key) {
            return position;
        }
        let position = *self.by_lower_case.entry(key.to_lowercase()).or_insert(self.fields.len());
        if self.fields.get(position).is_some_and(|(name, _)| object.entries().all(|(key, _)| key != *name)) {
            return position;
        }
        *field_count += 1;
        self.positions.insert(key.into(), self.fields.len());
        self.fields.push((key.into(), Shape::Scalar(Guess::Nothing)));
        self.fields.len() - 1
    }

    fn into_fields(mut self, infers_types: bool) -> Vec<FieldRef> {
        self.fields.sort_by(|(one, _), (other, _)| one.cmp(other));
        let typed = |(name, shape): (String, Shape)| Some(field(&name, shape.into_type(infers_types)?));
        self.fields.into_iter().filter_map(typed).collect()
    }
}

impl Shape {
    fn learn(&mut self, value: Value, field_count: &mut usize) {
        match (&mut *self, value.token()) {
            (_, Token::Null) | (Self::Scalar(Guess::Text), _) => {}
            (Self::Object(object), Token::Object) => object.learn(value, field_count),
            (Self::Array(item), Token::Array) => value.children().for_each(|child| item.learn(child, field_count)),
            (Self::Scalar(Guess::Nothing), token @ (Token::Object | Token::Array)) => {
                *self = match token {
                    Token::Object => Self::Object(Object::default()),
                    _ => Self::Array(Box::new(Self::Scalar(Guess::Nothing))),
                };
                self.learn(value, field_count);
            }
            (Self::Scalar(guess), Token::Boolean) => *guess = guess.merge(Guess::Boolean),
            (Self::Scalar(guess), Token::Number) => {
                *guess = guess.merge(Guess::of_number(value.source()).map_or(Guess::Double, Guess::widened));
            }
            _ => *self = Self::Scalar(Guess::Text),
        }
    }

    /// As in Spark, an object that never has a field is no column.
    fn into_type(self, infers_types: bool) -> Option<DataType> {
        match self {
            Self::Scalar(guess) => Some(if infers_types { guess.data_type() } else { DataType::Utf8 }),
            Self::Array(item) => item.into_type(infers_types).map(list_of),
            Self::Object(object) => {
                let fields = object.into_fields(infers_types);
                (!fields.is_empty()).then(|| DataType::Struct(fields.into()))
            }
        }
    }
}
