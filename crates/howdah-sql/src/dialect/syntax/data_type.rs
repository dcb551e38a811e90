//! The names of types.

use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, Field, FieldRef};

use super::command::{Column, Length};
use super::cursor::Parser;
use super::lexer::Token;
use crate::Result;
use crate::dialect::limits::on_large_stack;
use crate::dialect::types::{CALENDAR, TIMESTAMP_NTZ, Type, list_of, map_of, timestamp_type};
use crate::dialect::value::decimal::MOST_DIGITS;
use crate::dialect::value::interval::Units;

const UNIT_WORDS: &str = "year month day hour minute second";

/// A type such as `array<int>`, or the columns of a struct as in `a INT, b STRING`.
pub(crate) fn parse_type(text: &str) -> datafusion::common::Result<DataType> {
    let mut parser = Parser::new(text)?;
    let is_columns = (parser.is_name(1) && !parser.is_any(1, UNIT_WORDS)) || parser.is_any(1, ":");
    let parsed = on_large_stack(|| match is_columns {
        true => parser.list(Parser::field).map(|fields| DataType::Struct(fields.into())),
        false => parser.data_type().map(|parsed| parsed.data),
    })?;
    Ok(if parser.is_at_end() { parsed } else { parser.expected("the end of the type")? })
}

/// The lengths of the strings in a column whose type the metastore gives as `text`.
pub(crate) fn parse_lengths(column: &Field, text: &str) -> Result<Vec<Length>> {
    if !text.to_lowercase().contains("char(") {
        return Ok(Vec::new());
    }
    let parsed = Parser::new(text).and_then(|mut parser| on_large_stack(|| parser.data_type()).map(|_| parser.lengths));
    parsed.or_else(|_| crate::error::refuse!("cannot tell the lengths in {text}, the type of {}", column.name()))
}

impl Parser<'_> {
    pub(super) fn data_type(&mut self) -> Result<Type> {
        let Token::Word(word) = self.peek(0) else { return self.expected("a type") };
        let (word, at) = (word.to_ascii_lowercase(), self.position());
        self.advance();
        Ok(Type::from(match &*word {
            "void" => DataType::Null,
            "boolean" | "bool" => DataType::Boolean,
            "tinyint" | "byte" => DataType::Int8,
            "smallint" | "short" => DataType::Int16,
            "int" | "integer" => DataType::Int32,
            "bigint" | "long" => DataType::Int64,
            "float" | "real" => DataType::Float32,
            "double" => {
                self.takes("precision");
                DataType::Float64
            }
            "decimal" | "dec" | "numeric" => self.decimal_type()?,
            "string" | "text" | "varchar" | "char" | "character" => {
                let has_size = word.contains("char") && self.sees("(");
                let size = has_size.then(|| self.parenthesized(Self::size)).transpose()?;
                self.lengths
                    .push(size.map_or(Length::Any, if word == "varchar" { Length::Varchar } else { Length::Char }));
                DataType::Utf8
            }
            "binary" => DataType::Binary,
            "date" => DataType::Date32,
            "timestamp" if self.takes("without time zone") => TIMESTAMP_NTZ,
            "timestamp" | "timestamp_ltz" => {
                self.takes("with local time zone");
                timestamp_type()
            }
            "timestamp_ntz" => TIMESTAMP_NTZ,
            "interval" => match self.interval_units()? {
                Some(units) => return Ok(Type { data: units.data_type(), units: Some(units) }),
                None => CALENDAR,
            },
            "array" | "map" | "struct" => return self.nested(|parser| parser.nested_type(&word)),
            _ => crate::error::refuse!("{at}: the type {} is not supported", word.to_uppercase()),
        }))
    }

    fn size(&mut self) -> Result<u32> {
        let size = match self.peek(0) {
            Token::Number(digits, suffix) if suffix.is_empty() => digits.parse().ok(),
            _ => None,
        };
        let Some(size) = size else { return self.expected("a whole number") };
        self.advance();
        Ok(size)
    }

    fn decimal_type(&mut self) -> Result<DataType> {
        let sizes = if self.sees("(") { self.parenthesized(|parser| parser.list(Self::size))? } else { vec![10] };
        let (precision, scale) = (sizes[0], sizes.get(1).copied().unwrap_or(0));
        if sizes.len() > 2 || !(1..=MOST_DIGITS.into()).contains(&precision) || scale > precision {
            return self
                .refuse(format!("a decimal has a precision from 1 to {MOST_DIGITS}, and a scale of at most that"));
        }
        Ok(DataType::Decimal128(precision as u8, scale as i8))
    }

    /// A unit, or two with `TO` between.
    pub(super) fn interval_units(&mut self) -> Result<Option<Units>> {
        let Some(first) = self.takes_any(UNIT_WORDS) else { return Ok(None) };
        let words = self.after("to", Self::name)?.map_or(first.to_owned(), |last| format!("{first} to {last}"));
        match Units::named(&words) {
            None => self.refuse(format!("there is no interval from {words}")),
            units => Ok(units),
        }
    }

    fn nested_type(&mut self, kind: &str) -> Result<Type> {
        if kind == "struct" && self.takes("<>") {
            return Ok(DataType::Struct(Vec::<FieldRef>::new().into()).into());
        }
        self.expect("<")?;
        let result = match kind {
            "struct" => DataType::Struct(self.list(Self::field)?.into()).into(),
            _ => match &self.list(Self::data_type)?[..] {
                [element] if kind == "array" => Type { data: list_of(element.data.clone()), units: element.units },
                parts @ [key, value] if kind == "map" => {
                    Type::derived(map_of(key.data.clone(), value.data.clone()), parts)
                }
                _ => return self.refuse("an array has one type, as in ARRAY<INT>, and a map has two"),
            },
        };
        self.expect(">")?;
        Ok(result)
    }

    fn field(&mut self) -> Result<FieldRef> {
        self.commented_field().map(|(field, _)| field)
    }

    pub(super) fn column(&mut self) -> Result<Column> {
        self.lengths.clear();
        let (field, comment) = self.commented_field()?;
        Ok(Column { field, lengths: std::mem::take(&mut self.lengths), comment })
    }

    /// A column or a struct's field. As in Spark's tables of files, it can be NULL whatever it says.
    fn commented_field(&mut self) -> Result<(FieldRef, Option<String>)> {
        let name = self.name()?;
        self.takes(":");
        let data = self.data_type()?.data;
        let _ = self.takes("not null") || self.takes("null");
        let comment = self.after("comment", Self::text)?;
        self.refuse_any(&[("default", ""), ("primary key", ""), ("unique", ""), ("collate", ""), ("generated", "")])?;
        Ok((Arc::new(Field::new(name, data, true)), comment))
    }
}
