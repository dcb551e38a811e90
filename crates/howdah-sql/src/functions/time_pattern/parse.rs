//! Reads text by a pattern, strictly and in any case.

use chrono::{Datelike, NaiveDate};

use super::{Item, TimePattern, UNLIMITED};
use crate::dialect::Zone;
use crate::functions::calendar::{DAY, HOUR, MINUTE, SECOND, days_of};
use crate::functions::fault::{Outcome, bad_value};

impl TimePattern {
    /// The local time in microseconds, and the zone if the text has one. What is missing is as in 1970-01-01 00:00.
    pub(in crate::functions) fn parse(&self, text: &str) -> Outcome<(i64, Option<Zone>)> {
        let mut parser = Parser { rest: text, fields: Vec::new(), zone: None };
        match parser.read(&self.items).filter(|()| parser.rest.is_empty()).and_then(|()| parser.local_micros()) {
            Some(local) => Ok((local, parser.zone)),
            None => bad_value!(
                "'{text}' is no time of the pattern '{}'; try_to_timestamp and try_to_date give NULL for it",
                self.text
            ),
        }
    }
}

#[derive(Clone)]
struct Parser<'a> {
    rest: &'a str,
    fields: Vec<(char, i64)>,
    zone: Option<Zone>,
}

impl Parser<'_> {
    fn read(&mut self, items: &[Item]) -> Option<()> {
        for (index, item) in items.iter().enumerate() {
            match *item {
                Item::Literal(literal) => self.eat(literal.encode_utf8(&mut [0; 4])).then_some(())?,
                Item::Number(letter, least, most) => {
                    // In `yyyyMMdd`, the year leaves four digits for the others.
                    let reserved = items[index + 1..].iter().map_while(|item| match *item {
                        Item::Number(_, least, most) if least == most => Some(least),
                        Item::ShortYear => Some(2),
                        _ => None,
                    });
                    let value = self.number(least, most, reserved.sum())?;
                    self.set(letter, value)?;
                }
                Item::ShortYear => self.digits(2).and_then(|year| self.set('y', 2000 + year))?,
                Item::Name(letter, names, letters) => {
                    let found = names.iter().position(|name| self.eat(name.get(..letters).unwrap_or(name)))?;
                    self.set(letter, found as i64 + 1)?;
                }
                Item::Fraction(most) => {
                    let count = self.digits_ahead().min(most);
                    let nanos = self.digits(count)? * 10i64.pow(9 - count as u32);
                    self.set('S', nanos)?;
                }
                Item::Offset(_, true) if self.eat("Z") => self.zone = Some(Zone::UTC),
                Item::Offset(count, _) => self.zone = Some(self.offset(count)?),
                Item::ZoneName => {
                    let is_of_name = |c: char| c.is_ascii_alphanumeric() || "/_+-:".contains(c);
                    let name;
                    (name, self.rest) =
                        self.rest.split_at(self.rest.find(|c| !is_of_name(c)).unwrap_or(self.rest.len()));
                    self.zone = Some(Zone::parse(name).ok()?);
                }
                Item::Optional(ref items) => {
                    let mut attempt = self.clone();
                    if attempt.read(items).is_some() {
                        *self = attempt;
                    }
                }
            }
        }
        Some(())
    }

    fn eat(&mut self, prefix: &str) -> bool {
        let found = self.rest.split_at_checked(prefix.len()).filter(|(start, _)| start.eq_ignore_ascii_case(prefix));
        found.map(|(_, rest)| self.rest = rest).is_some()
    }

    fn digits_ahead(&self) -> usize {
        self.rest.bytes().take_while(u8::is_ascii_digit).count()
    }

    fn digits(&mut self, count: usize) -> Option<i64> {
        let (digits, rest) = self.rest.split_at_checked(count).filter(|_| count <= self.digits_ahead())?;
        self.rest = rest;
        digits.parse().ok()
    }

    /// A year with more digits than the four or more of its pattern has a sign.
    fn number(&mut self, least: usize, most: usize, reserved: usize) -> Option<i64> {
        let is_negative = most == UNLIMITED && self.eat("-");
        let has_plus = !is_negative && least >= 4 && self.eat("+");
        let count = self.digits_ahead().saturating_sub(reserved).clamp(least, most);
        let value = self.digits(count)?;
        match is_negative {
            true => (value != 0).then_some(-value),
            false => (least < 4 || has_plus == (count > least)).then_some(value),
        }
    }

    fn offset(&mut self, count: usize) -> Option<Zone> {
        let sign = ["+", "-"].into_iter().find(|sign| self.eat(sign))?;
        let (hours, colon) = (self.digits(2)?, if count == 3 || count == 5 { ":" } else { "" });
        let mut part = || {
            let mut attempt = self.clone();
            let value = attempt.eat(colon).then(|| attempt.digits(2))??;
            *self = attempt;
            Some(value)
        };
        let minutes = part().or((count == 1).then_some(0))?;
        let seconds = (count > 3).then(part).flatten().unwrap_or(0);
        Zone::parse(&format!("{sign}{hours:02}:{minutes:02}:{seconds:02}")).ok()
    }

    fn get(&self, letter: char) -> Option<i64> {
        self.fields.iter().find(|(known, _)| *known == letter).map(|(_, value)| *value)
    }

    /// A field may appear twice, but with one value.
    fn set(&mut self, letter: char, value: i64) -> Option<()> {
        self.fields.push((letter, value));
        (self.get(letter) == Some(value)).then_some(())
    }

    fn local_micros(&self) -> Option<i64> {
        let is_in_range = |&(letter, value): &(char, i64)| match letter {
            'y' => value.abs() < 262_143,
            'M' | 'h' => (1..=12).contains(&value),
            'd' | 'D' => (1..=366).contains(&value),
            'H' => (0..24).contains(&value),
            'k' => (1..=24).contains(&value),
            'K' => (0..12).contains(&value),
            'm' | 's' => (0..60).contains(&value),
            _ => true,
        };
        self.fields.iter().all(is_in_range).then_some(())?;
        let (year, or) = (self.get('y').unwrap_or(1970) as i32, |letter, default| self.get(letter).unwrap_or(default));
        let date = match self.get('D') {
            Some(ordinal) => NaiveDate::from_yo_opt(year, ordinal as u32)?,
            None => NaiveDate::from_ymd_opt(year, or('M', 1) as u32, or('d', 1) as u32)?,
        };
        let of_half_day = self.get('K').or(self.get('h')).unwrap_or(0) % 12;
        let hour = self.get('H').or(self.get('k')).unwrap_or(of_half_day + (or('a', 1) - 1) * 12) % 24;
        let derived = [
            ('M', date.month().into()),
            ('d', date.day().into()),
            ('a', hour / 12 + 1),
            ('K', hour % 12),
            ('h', (hour + 11) % 12 + 1),
        ];
        derived.into_iter().all(|(letter, value)| or(letter, value) == value).then_some(())?;
        Some(days_of(date) * DAY + hour * HOUR + or('m', 0) * MINUTE + or('s', 0) * SECOND + or('S', 0) / 1000)
    }
}
