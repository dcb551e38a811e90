//! Parses JSON as Spark has Jackson do it, which no crate does: strings may be in single quotes, keys may repeat,
//! numbers keep their text, and whatever follows the first value is ignored.

use std::borrow::Cow;
use std::fmt::{self, Display, Write};

use itertools::Itertools;

use crate::dialect::double_text;

/// Jackson's limit.
const MOST_NESTING: usize = 1000;

pub(super) enum Json<'a> {
    Null,
    Bool(bool),
    Integer(&'a str),
    Float(&'a str),
    Text(Cow<'a, str>),
    Array(Vec<Json<'a>>),
    Object(Vec<(Cow<'a, str>, Json<'a>)>),
}

pub(super) const NOT_NUMBERS: [&str; 6] = ["NaN", "Infinity", "+Infinity", "-Infinity", "+INF", "-INF"];

impl<'a> Json<'a> {
    /// The functions of paths allow control characters in strings, and `from_json` allows NaN and infinity instead.
    pub(super) fn parse(text: &'a str, is_for_path: bool) -> Option<Self> {
        Parser { rest: text, is_for_path }.value(0)
    }
}

struct Parser<'a> {
    rest: &'a str,
    is_for_path: bool,
}

impl<'a> Parser<'a> {
    fn eat(&mut self, token: char) -> bool {
        self.rest = self.rest.trim_start_matches([' ', '\t', '\n', '\r']);
        self.rest.strip_prefix(token).map(|rest| self.rest = rest).is_some()
    }

    fn value(&mut self, depth: usize) -> Option<Json<'a>> {
        if depth < MOST_NESTING && self.eat('[') {
            self.list(']', |parser| parser.value(depth + 1)).map(Json::Array)
        } else if depth < MOST_NESTING && self.eat('{') {
            self.list('}', |parser| Some((parser.text().filter(|_| parser.eat(':'))?, parser.value(depth + 1)?)))
                .map(Json::Object)
        } else {
            self.scalar(depth)
        }
    }

    fn list<T>(&mut self, end: char, item: impl Fn(&mut Self) -> Option<T>) -> Option<Vec<T>> {
        let mut items = Vec::new();
        while !self.eat(end) {
            (items.is_empty() || self.eat(',')).then_some(())?;
            items.push(item(self)?);
        }
        Some(items)
    }

    fn scalar(&mut self, depth: usize) -> Option<Json<'a>> {
        self.rest = self.rest.trim_start_matches([' ', '\t', '\n', '\r']);
        if self.rest.starts_with(['"', '\'']) {
            return self.text().map(Json::Text);
        }
        let word;
        (word, self.rest) = self
            .rest
            .split_at(self.rest.find(|c: char| !c.is_alphanumeric() && !"+-.".contains(c)).unwrap_or(self.rest.len()));
        let is_digits = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
        let unsigned = word.strip_prefix('-').unwrap_or(word);
        let (mantissa, exponent) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, "0"));
        let is_number =
            [whole, fraction, exponent.strip_prefix(['+', '-']).unwrap_or(exponent)].into_iter().all(is_digits)
                && (whole == "0" || !whole.starts_with('0'))
                && (depth > 0 || self.rest.chars().next().is_none_or(char::is_whitespace));
        match word {
            "null" => Some(Json::Null),
            "true" | "false" => Some(Json::Bool(word == "true")),
            _ if is_number && whole == unsigned => Some(Json::Integer(word)),
            _ => (is_number || (!self.is_for_path && NOT_NUMBERS.contains(&word))).then_some(Json::Float(word)),
        }
    }

    fn text(&mut self) -> Option<Cow<'a, str>> {
        let quote = ['"', '\''].into_iter().find(|quote| self.eat(*quote))?;
        let mut text = Cow::Borrowed("");
        loop {
            let (plain, rest) = self.rest.split_at(self.rest.find([quote, '\\'])?);
            (self.is_for_path || plain.bytes().all(|byte| byte >= b' ')).then_some(())?;
            text += plain;
            self.rest = &rest[1..];
            if rest.starts_with(quote) {
                return Some(text);
            }
            let letter = self.rest.chars().next().filter(char::is_ascii)?;
            self.rest = &self.rest[1..];
            text.to_mut().push(match letter {
                '"' | '\'' | '\\' | '/' => letter,
                'b' => '\x08',
                'f' => '\x0c',
                'n' => '\n',
                'r' => '\r',
                't' => '\t',
                'u' => self.code_point()?,
                _ => return None,
            });
        }
    }

    /// Half a surrogate pair becomes a question mark, as Java encodes it.
    fn code_point(&mut self) -> Option<char> {
        let unit = |text: &str| u16::from_str_radix(text.get(..4).filter(|digits| !digits.starts_with('+'))?, 16).ok();
        let first = unit(self.rest)?;
        let second = self.rest[4..].strip_prefix("\\u").and_then(unit);
        let decoded = char::decode_utf16([first].into_iter().chain(second)).next()?.unwrap_or('?');
        self.rest = &self.rest[if decoded.len_utf16() == 2 { 10 } else { 4 }..];
        Some(decoded)
    }
}

/// A JSON string. With `{:#}`, a character that Java keeps in two units is escaped.
pub(super) struct Quoted<'a>(pub(super) &'a str);

impl Display for Quoted<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_char('"')?;
        for next in self.0.chars() {
            match next {
                '"' | '\\' => write!(out, "\\{next}"),
                '\x08' => out.write_str("\\b"),
                '\x0c' => out.write_str("\\f"),
                '\n' | '\r' | '\t' => write!(out, "{}", next.escape_default()),
                ..' ' => write!(out, "\\u{:04X}", u32::from(next)),
                '\u{10000}'.. if out.alternate() => {
                    next.encode_utf16(&mut [0; 2]).iter().try_for_each(|unit| write!(out, "\\u{unit:04X}"))
                }
                _ => out.write_char(next),
            }?;
        }
        out.write_char('"')
    }
}

/// Without spaces, and with each fraction as Java prints the nearest double.
impl Display for Json<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Null => out.write_str("null"),
            Self::Bool(truth) => truth.fmt(out),
            Self::Integer(digits) => out.write_str(if *digits == "-0" { "0" } else { digits }),
            Self::Float(number) => match number.parse().unwrap_or(f64::NAN) {
                finite if finite.is_finite() => out.write_str(&double_text(finite)),
                other => Quoted(&double_text(other)).fmt(out),
            },
            Self::Text(text) => write!(out, "{:#}", Quoted(text)),
            Self::Array(items) => write!(out, "[{}]", items.iter().format(",")),
            Self::Object(members) => {
                let members = members
                    .iter()
                    .format_with(",", |(key, value), put| put(&format_args!("{:#}:{value}", Quoted(key))));
                write!(out, "{{{members}}}")
            }
        }
    }
}
