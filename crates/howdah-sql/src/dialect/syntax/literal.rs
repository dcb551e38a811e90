//! Numbers, strings, dates and intervals.

use datafusion::arrow::datatypes::DataType;
use datafusion::common::ScalarValue;

use super::Kind;
use super::cursor::Parser;
use super::lexer::Token;
use crate::Result;
use crate::dialect::types::{TIMESTAMP_NTZ, YEAR_MONTH, timestamp_type};
use crate::dialect::value::calendar::parse_local;
use crate::dialect::value::decimal;
use crate::dialect::value::interval::{Unit, Units, parse_parts};

impl Parser<'_> {
    /// A literal, if one comes next.
    pub(super) fn literal(&mut self) -> Result<Option<Kind>> {
        Ok(Some(match (self.peek(0), self.peek(1)) {
            (Token::Number(..), _) | (Token::Symbol("-"), Token::Number(..)) => Kind::literal(self.number()?),
            (Token::Text { is_double: true, .. }, _) if !self.is_text(1) => Kind::Quoted(self.text()?),
            (Token::Text { .. }, _) => {
                let mut text = String::new();
                while self.is_text(0) {
                    text += &self.text()?;
                }
                Kind::literal(text)
            }
            _ if self.sees("interval") && self.is_count(1) => self.interval()?,
            (Token::Word(_), Token::Text { .. })
                if self.is_any(0, "date timestamp timestamp_ltz timestamp_ntz x time") =>
            {
                self.typed()?
            }
            _ => match self.takes_any("null true false") {
                Some("null") => Kind::literal(ScalarValue::Null),
                Some(truth) => Kind::literal(truth == "true"),
                None => return Ok(None),
            },
        }))
    }

    fn number(&mut self) -> Result<ScalarValue> {
        let sign = if self.takes("-") { "-" } else { "" };
        let Token::Number(digits, suffix) = self.peek(0) else { return self.expected("a number") };
        let text = format!("{sign}{digits}");
        let as_decimal = || {
            let (precision, scale) = decimal::shape(&text)?;
            Some(ScalarValue::Decimal128(Some(decimal::parse(&text, (precision, scale))?), precision, scale))
        };
        let as_double = || text.parse::<f64>().ok().filter(|real| real.is_finite()).map(ScalarValue::from);
        let as_long = || text.parse::<i64>().ok().map(ScalarValue::from);
        let value = match &**suffix {
            "" if digits.contains(['e', 'E']) => as_double(),
            "" => text.parse::<i32>().ok().map(ScalarValue::from).or_else(as_long).or_else(as_decimal),
            "Y" => text.parse::<i8>().ok().map(ScalarValue::from),
            "S" => text.parse::<i16>().ok().map(ScalarValue::from),
            "L" => as_long(),
            "F" => text.parse::<f32>().ok().filter(|real| real.is_finite()).map(ScalarValue::from),
            "D" => as_double(),
            "BD" => as_decimal(),
            _ => return self.expected("a number"),
        };
        let Some(value) = value else {
            return self.refuse(format!("the number {text}{suffix} is out of the range of its type"));
        };
        self.advance();
        Ok(value)
    }

    fn typed(&mut self) -> Result<Kind> {
        self.refuse_any(&[("time", "")])?;
        let (word, text) = (self.name()?.to_ascii_lowercase(), self.text()?);
        let data = match &*word {
            "x" => {
                let digits = "0".repeat(text.len() % 2) + &text;
                let byte = |pair: &[u8]| {
                    Some((char::from(pair[0]).to_digit(16)? * 16 + char::from(pair[1]).to_digit(16)?) as u8)
                };
                return match digits.as_bytes().chunks(2).map(byte).collect() {
                    None => self.refuse(format!("X'{text}' must have only hexadecimal digits")),
                    bytes => Ok(Kind::literal(ScalarValue::Binary(bytes))),
                };
            }
            "date" => DataType::Date32,
            "timestamp_ntz" if parse_local(&text).is_none_or(|(_, zone)| zone.is_none()) => TIMESTAMP_NTZ,
            "timestamp_ntz" => return self.refuse("a TIMESTAMP_NTZ has no time zone"),
            _ => timestamp_type(),
        };
        Ok(Kind::Typed(data, text))
    }

    /// Whether the token `ahead` starts a count of an interval. `interval - 1` is a column less one.
    fn is_count(&self, ahead: usize) -> bool {
        let sign = usize::from(self.is_any(ahead, "+ -"));
        match self.peek(ahead + sign) {
            Token::Text { .. } | Token::Number(..) if sign == 0 => true,
            Token::Text { .. } | Token::Number(..) => self.unit(ahead + 2).is_some(),
            _ => false,
        }
    }

    fn unit(&self, ahead: usize) -> Option<(Unit, i64)> {
        if let Token::Word(word) = self.peek(ahead) { Unit::named(word) } else { None }
    }

    fn interval(&mut self) -> Result<Kind> {
        self.expect("interval")?;
        let (mut parts, mut range) = (Vec::new(), None);
        while range.is_none() && self.is_count(0) {
            let is_negative = self.takes_any("+ -") == Some("-");
            let (Token::Number(count, _) | Token::Text { value: count, .. }) = self.advance() else { break };
            let new = match self.unit(0) {
                Some(_) if parts.is_empty() && self.is_any(1, "to") => {
                    range = self.interval_units()?;
                    range.and_then(|units| Some(vec![(units.0, units.parse(&count)?)]))
                }
                Some((unit, size)) => {
                    self.advance();
                    Unit::amount(&count, size).map(|amount| vec![(unit, amount)])
                }
                None => parse_parts(&count),
            };
            let Some(new) = new else {
                return self.refuse(format!(
                    "cannot read '{count}' as an interval; write it as in INTERVAL 3 DAYS or INTERVAL '1 2:30' DAY TO MINUTE"
                ));
            };
            parts.extend(
                new.into_iter().map(|(unit, amount)| (unit, i128::from(amount) * if is_negative { -1 } else { 1 })),
            );
        }
        let units = range.or(parts.iter().map(|&(unit, _)| Units(unit, unit)).reduce(Units::spanning));
        let Some(units) = units.filter(|units| !units.is_mixed()) else {
            return self.refuse("an interval cannot have both months and days; add two intervals one after the other");
        };
        let amount: i128 = parts.iter().map(|(_, amount)| amount).sum();
        let value = match units.data_type() == YEAR_MONTH {
            true => ScalarValue::IntervalYearMonth(amount.try_into().ok()),
            false => ScalarValue::DurationMicrosecond(amount.try_into().ok()),
        };
        if value.is_null() {
            self.refuse("the interval is out of range")
        } else {
            Ok(Kind::Literal(value, Some(units)))
        }
    }
}
