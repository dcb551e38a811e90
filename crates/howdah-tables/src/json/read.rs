//! Puts JSON objects into columns.

use std::collections::HashMap;

use arrow::datatypes::{DataType, FieldRef, TimeUnit};
use base64::prelude::{BASE64_STANDARD, Engine};
use howdah_hadoop::input::{FileSplit, ReadContext};

use super::options::ReadOptions;
use super::records::Records;
use super::tape::{Token, Value};
use crate::batches::batches;
use crate::layout::{Origin, Reading};
use crate::lines::Lines;
use crate::rows::{Mode, Rows, SAMPLE_ADVICE};
use crate::types::key_and_value;
use crate::value::{Column, Parsing, Values};
use crate::{Batches, Error, Result};

/// Finds the fields of a struct by their keys. For a list or map, it finds those of its items.
#[derive(Default)]
struct Keys {
    fields: Vec<(String, Keys)>,
    positions: HashMap<String, usize>,
    by_lower_case: HashMap<String, usize>,
}

/// The reading of one row.
struct Filler<'a> {
    parsing: &'a Parsing,
    /// Whether to look for keys that the table lacks, and the first of those that holds anything.
    notes_unknown: bool,
    unknown: Option<String>,
}

pub(crate) fn read(reading: &Reading, options: &ReadOptions, part: &FileSplit, input: &ReadContext) -> Result<Batches> {
    let mut records = Records::new(Lines::open(part, &options.rows.lines, input)?, options.is_multi_line());
    let is_permissive = options.rows.mode == Mode::Permissive;
    let corrupt = reading.stored().iter().position(|field| is_permissive && options.rows.is_corrupt_column(field));
    let mut rows = Rows::new(reading, &options.rows, corrupt, part.path(), input)?;
    rows.parsing.takes_later = options.is_hives;
    let mut keys = Keys::of(reading.stored());
    for position in (0..keys.fields.len()).filter(|_| options.is_hives) {
        keys.positions.entry(format!("_col{position}")).or_insert(position);
    }
    let notes_unknown = reading.table.origin == Origin::Sampled;
    // A query that uses only some columns would not have used one more.
    let stored_too = reading.table.from_folders.iter().filter(|position| **position < reading.stored().len()).count();
    let wants_all = reading.wanted().len() + stored_too == reading.stored().len();
    let must_place_faults = options.rows.mode == Mode::FailFast;
    Ok(batches(move || {
        while !rows.is_full() && records.advance()? {
            let mut filler = Filler { parsing: &rows.parsing, notes_unknown, unknown: None };
            let filled = records
                .object()
                .and_then(|object| filler.fill_fields(object, &keys, &mut rows.columns, Option::as_mut, wants_all));
            if let Some(key) = filler.unknown {
                let cause = format!("it has the field {key}, which the table lacks; {SAMPLE_ADVICE}");
                return Err(Error::reading(records.path(), cause));
            }
            let line = if filled.is_err() && must_place_faults { records.line() } else { None };
            rows.end_row(records.text(), line, filled.err())?;
        }
        rows.take_batch()
    }))
}

impl Keys {
    fn of(fields: &[FieldRef]) -> Self {
        let positions = || fields.iter().map(|field| field.name()).zip(0..);
        Self {
            fields: fields.iter().map(|field| (field.name().clone(), Self::inside(field.data_type()))).collect(),
            positions: positions().map(|(name, position)| (name.clone(), position)).collect(),
            by_lower_case: positions().map(|(name, position)| (name.to_lowercase(), position)).collect(),
        }
    }

    fn inside(data_type: &DataType) -> Self {
        match data_type {
            DataType::Struct(fields) => Self::of(fields),
            DataType::List(item) => Self::inside(item.data_type()),
            DataType::Map(entries, _) => Self::inside(key_and_value(entries).1),
            _ => Self::default(),
        }
    }

    /// The field for a `key` of `object`: that of its spelling, or one in another case that has no key of its own.
    fn position(&self, key: &str, object: Value) -> Option<usize> {
        self.positions.get(key).copied().or_else(|| {
            let position = *self.by_lower_case.get(&key.to_lowercase())?;
            object.entries().all(|(key, _)| key != self.fields[position].0).then_some(position)
        })
    }
}

impl Filler<'_> {
    /// Adds a value to each of `columns` for which `object` has one, and returns the first fault.
    fn fill_fields<C>(
        &mut self,
        object: Value,
        keys: &Keys,
        columns: &mut [C],
        needed: fn(&mut C) -> Option<&mut Column>,
        wants_all: bool,
    ) -> Result<(), String> {
        let (mut outcome, mut row) = (Ok(()), None);
        for (key, value) in object.entries() {
            let Some(position) = keys.position(&key, object) else {
                if self.notes_unknown && wants_all && self.unknown.is_none() && holds_anything(value) {
                    self.unknown = Some(key.into());
                }
                continue;
            };
            let Some(column) = needed(&mut columns[position]) else { continue };
            // Of two values for one key, the last counts.
            column.resize(*row.get_or_insert(column.len()));
            let filled = self.fill(value, &keys.fields[position].1, column);
            outcome = outcome.and(filled.map_err(|cause| format!("in the field {key}, {cause}")));
        }
        outcome
    }

    /// Adds exactly one value to `column`. If there is a fault, that is NULL, or a struct with the fields that fit.
    fn fill(&mut self, value: Value, keys: &Keys, column: &mut Column) -> Result<(), String> {
        use DataType::*;
        let (outcome, is_kept) = match (value.token(), &column.data_type, &mut column.values) {
            (Token::Object, _, Values::Struct(children)) => {
                (self.fill_fields(value, keys, children, |column| Some(column), true), true)
            }
            (Token::Array, List(_), Values::List(_, items)) => {
                let filled = value.children().map(|item| self.fill(item, keys, items));
                (filled.fold(Ok(()), Result::and), matches!(items.data_type, Struct(_)))
            }
            (Token::Object, Map(..), Values::List(_, pairs)) => (self.fill_pairs(value, keys, pairs), false),
            _ => return self.fill_scalar(value, column),
        };
        column.end_nested();
        if outcome.is_err() && !is_kept {
            column.resize(column.len() - 1);
            column.push_null();
        }
        outcome
    }

    fn fill_pairs(&mut self, object: Value, keys: &Keys, pairs: &mut Column) -> Result<(), String> {
        for (key, value) in object.entries() {
            let Values::Struct(halves) = &mut pairs.values else { break };
            let outcome = halves[0].push_text(&key, self.parsing).and(self.fill(value, keys, &mut halves[1]));
            pairs.end_nested();
            outcome?;
        }
        Ok(())
    }

    fn fill_scalar(&self, value: Value, column: &mut Column) -> Result<(), String> {
        use DataType::*;
        let text = value.text();
        match (value.token(), &column.data_type) {
            (Token::Null, _) => column.push_null(),
            (_, Utf8)
            | (Token::Boolean, Boolean)
            | (Token::String, Decimal128(..) | Date32 | Timestamp(..) | Time64(_)) => {
                return column.push_text(&text, self.parsing);
            }
            (Token::Number, number) if number.is_numeric() => return column.push_text(&text, self.parsing),
            // JSON has no number for these, so Spark writes them as strings.
            (Token::String, Float32 | Float64) if !text.bytes().any(|byte| byte.is_ascii_digit()) => {
                return column.push_text(&text, self.parsing);
            }
            (Token::Number, &Timestamp(unit, Some(_))) => {
                let per_second = if unit == TimeUnit::Nanosecond { 1_000_000_000 } else { 1_000_000 };
                let moment = text.parse().ok().and_then(|seconds: i64| seconds.checked_mul(per_second));
                let Some(moment) = moment else { return Err(column.push_unfit(&text)) };
                column.push_whole(moment);
            }
            (Token::String, Binary) => {
                let Ok(bytes) = BASE64_STANDARD.decode(&*text) else {
                    return Err(column.push_unfit(&text) + " in Base64");
                };
                column.push_bytes(&bytes);
            }
            (Token::String, _) => return Err(format!("the string {}", column.push_unfit(&text))),
            _ => return Err(column.push_unfit(&text)),
        }
        Ok(())
    }
}

fn holds_anything(value: Value) -> bool {
    match value.token() {
        Token::Null => false,
        Token::Array => value.children().any(holds_anything),
        Token::Object => value.entries().any(|(_, value)| holds_anything(value)),
        _ => true,
    }
}
