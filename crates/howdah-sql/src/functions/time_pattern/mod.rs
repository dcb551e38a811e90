//! The patterns of Java's `DateTimeFormatter`, such as `yyyy-MM-dd`, as far as Spark allows them.

mod parse;

use std::fmt::Write;

use chrono::{Datelike, NaiveDateTime, Timelike};
use itertools::Itertools;

use super::calendar::{MONTHS, WEEKDAYS, time_of};
use super::fault::{Fault, Outcome, bad_call};
use crate::dialect::Zone;

pub(super) struct TimePattern {
    text: String,
    items: Vec<Item>,
}

enum Item {
    Literal(char),
    /// The letter of a field, and its least and most digits.
    Number(char, usize, usize),
    ShortYear,
    /// The letter of a field, the names of its values from 1 on, and how many letters of those are kept.
    Name(char, &'static [&'static str], usize),
    Fraction(usize),
    /// As for this many `X`, and whether no offset is written `Z`.
    Offset(usize, bool),
    ZoneName,
    Optional(Vec<Item>),
}

const UNLIMITED: usize = 19;

impl TimePattern {
    pub(super) fn for_printing(text: &str) -> Outcome<Self> {
        Self::new(text, false)
    }

    pub(super) fn for_parsing(text: &str) -> Outcome<Self> {
        Self::new(text, true)
    }

    fn new(text: &str, is_parsing: bool) -> Outcome<Self> {
        let items = items(&mut text.chars().peekable(), is_parsing, 0);
        let items = items.map_err(|(Fault::Call(cause) | Fault::Value(cause))| {
            Fault::Call(format!("in the pattern '{text}', {cause}"))
        })?;
        Ok(Self { text: text.into(), items })
    }

    pub(super) fn print(&self, instant: i64, zone: Zone, zone_name: &str) -> Outcome<String> {
        let mut printer =
            Printer { time: time_of(zone.to_local(instant))?, instant, zone, zone_name, out: String::new() };
        printer.print(&self.items).map_err(|error| Fault::Call(error.to_string()))?;
        Ok(printer.out)
    }
}

fn items(rest: &mut std::iter::Peekable<std::str::Chars>, is_parsing: bool, depth: usize) -> Outcome<Vec<Item>> {
    let mut found = Vec::new();
    while let Some(next) = rest.next() {
        match next {
            '\'' if rest.next_if_eq(&'\'').is_some() => found.push(Item::Literal('\'')),
            '\'' => loop {
                match rest.next() {
                    Some('\'') if rest.next_if_eq(&'\'').is_none() => break,
                    Some(quoted) => found.push(Item::Literal(quoted)),
                    None => bad_call!("a quote is not closed"),
                }
            },
            '[' if depth < 20 => found.push(Item::Optional(items(rest, is_parsing, depth + 1)?)),
            ']' if depth > 0 => break,
            '[' | ']' | '{' | '}' | '#' => bad_call!("{next} must be quoted"),
            _ if next.is_ascii_alphabetic() => {
                found.push(field(next, 1 + rest.peeking_take_while(|same| *same == next).count(), is_parsing)?)
            }
            _ => found.push(Item::Literal(next)),
        }
    }
    Ok(found)
}

fn field(letter: char, count: usize, is_parsing: bool) -> Outcome<Item> {
    let letters = if count == 4 { usize::MAX } else { 3 };
    Ok(match (letter, count) {
        ('Y' | 'W' | 'w' | 'u' | 'e' | 'c', _) => {
            bad_call!("the week-based letter {letter} is not supported, as in Spark")
        }
        ('E' | 'Q' | 'q', _) if is_parsing => bad_call!("{letter} can be printed but not parsed, as in Spark"),
        ('y', 2) => Item::ShortYear,
        ('y', ..=6) => Item::Number('y', count, UNLIMITED),
        ('M' | 'L', 3 | 4) => Item::Name('M', &MONTHS, letters),
        ('L', ..=2) => field('M', count, is_parsing)?,
        ('E', ..=4) => Item::Name('E', &WEEKDAYS, letters),
        ('a', 1) => Item::Name('a', &["AM", "PM"], 2),
        ('Q', 3) => Item::Name('Q', &["Q1", "Q2", "Q3", "Q4"], 2),
        ('Q', 4) => Item::Name('Q', &["1st quarter", "2nd quarter", "3rd quarter", "4th quarter"], letters),
        ('M' | 'd' | 'D' | 'Q' | 'q' | 'H' | 'h' | 'K' | 'k' | 'm' | 's', 1) => Item::Number(letter, 1, UNLIMITED),
        ('M' | 'd' | 'Q' | 'q' | 'H' | 'h' | 'K' | 'k' | 'm' | 's', 2) => Item::Number(letter, 2, 2),
        ('D', 2 | 3) => Item::Number('D', count, 3),
        ('S', ..=9) => Item::Fraction(count),
        ('X' | 'x', ..=5) => Item::Offset(count, letter == 'X'),
        ('Z', ..=3) => Item::Offset(2, false),
        ('Z', 5) => Item::Offset(5, true),
        ('V', 2) => Item::ZoneName,
        _ => bad_call!("{} is not supported", letter.to_string().repeat(count)),
    })
}

struct Printer<'a> {
    time: NaiveDateTime,
    instant: i64,
    zone: Zone,
    zone_name: &'a str,
    out: String,
}

impl Printer<'_> {
    fn field(&self, letter: char) -> i32 {
        let time = self.time;
        (match letter {
            'y' => return time.year(),
            'M' => time.month(),
            'd' => time.day(),
            'D' => time.ordinal(),
            'E' => time.weekday().number_from_monday(),
            'Q' | 'q' => time.quarter(),
            'a' => time.hour() / 12 + 1,
            'H' => time.hour(),
            'h' => time.hour12().1,
            'K' => time.hour() % 12,
            'k' => (time.hour() + 23) % 24 + 1,
            'm' => time.minute(),
            _ => time.second(),
        }) as i32
    }

    fn print(&mut self, items: &[Item]) -> std::fmt::Result {
        for item in items {
            match *item {
                Item::Literal(literal) => self.out.push(literal),
                Item::Number(letter, least, _) => {
                    let value = self.field(letter);
                    let sign = if value < 0 {
                        "-"
                    } else if least >= 4 && value >= 10i32.pow(least as u32) {
                        "+"
                    } else {
                        ""
                    };
                    write!(self.out, "{sign}{:0least$}", value.abs())?;
                }
                Item::ShortYear => write!(self.out, "{:02}", self.time.year().abs() % 100)?,
                Item::Name(letter, names, letters) => {
                    let name = names[self.field(letter) as usize - 1];
                    self.out += name.get(..letters).unwrap_or(name);
                }
                Item::Fraction(digits) => self.out += &format!("{:09}", self.time.nanosecond())[..digits],
                Item::Offset(count, has_z) => self.offset(count, has_z)?,
                Item::ZoneName if self.zone_name.starts_with(['+', '-']) => self.offset(5, true)?,
                Item::ZoneName => self.out += self.zone_name,
                Item::Optional(ref items) => self.print(items)?,
            }
        }
        Ok(())
    }

    fn offset(&mut self, count: usize, has_z: bool) -> std::fmt::Result {
        let offset = self.zone.offset_seconds(self.instant);
        if offset == 0 && has_z {
            return self.out.write_char('Z');
        }
        let (size, colon) = (offset.abs(), if count == 3 || count == 5 { ":" } else { "" });
        write!(self.out, "{}{:02}", if offset < 0 { '-' } else { '+' }, size / 3600)?;
        if count > 1 || size / 60 % 60 != 0 {
            write!(self.out, "{colon}{:02}", size / 60 % 60)?;
        }
        if count > 3 && size % 60 != 0 {
            write!(self.out, "{colon}{:02}", size % 60)?;
        }
        Ok(())
    }
}
