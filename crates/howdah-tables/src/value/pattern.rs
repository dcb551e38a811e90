//! Spark's patterns for dates and timestamps, such as `dd/MM/yyyy`, in the terms of chrono.

use chrono::NaiveDateTime;
use chrono::format::{Parsed, StrftimeItems};
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::error::refuse;
use crate::options::Options;

/// Each optional section doubles the forms that a pattern takes.
const MOST_FORMS: usize = 64;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Patterns {
    pub(super) date: Option<Pattern>,
    pub(super) timestamp: Option<Pattern>,
    pub(super) timestamp_ntz: Option<Pattern>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Pattern {
    /// What it reads: a form for each choice among its optional sections.
    forms: Vec<String>,
    /// What it writes, with all of those sections, unless chrono cannot.
    pub(super) written: Option<String>,
    /// Whether UTC is written as `Z`.
    pub(super) has_zulu: bool,
}

impl Patterns {
    pub(crate) fn new(options: &mut Options) -> Result<Self> {
        let mut take = |name| match options.text(&[name])?.map(|text| Pattern::new(&text).ok_or(text)) {
            Some(Err(text)) => refuse!(
                "the option {name} cannot be {text:?}; a pattern takes y, M, d, D, E, H, h, a, m, s, S, X, x and Z, \
                 text in single quotes, and optional sections in [ ]"
            ),
            pattern => Ok(pattern.and_then(std::result::Result::ok)),
        };
        Ok(Self {
            date: take("dateFormat")?,
            timestamp: take("timestampFormat")?,
            timestamp_ntz: take("timestampNTZFormat")?,
        })
    }
}

impl Pattern {
    fn new(mut text: &str) -> Option<Self> {
        let mut pattern = Self { forms: vec![String::new()], written: Some(String::new()), has_zulu: false };
        // For each open section, the forms that leave it out.
        let mut without = Vec::new();
        while let Some(letter) = text.chars().next() {
            let mut length = letter.len_utf8();
            match letter {
                '[' => without.push(pattern.forms.clone()),
                ']' => pattern.forms.extend(without.pop()?),
                '\'' => {
                    let quoted = &text[1..1 + text[1..].find('\'')?];
                    length = quoted.len() + 2;
                    pattern.push_literal(if quoted.is_empty() { "'" } else { quoted });
                }
                '.' if text[1..].starts_with('S') => {
                    let digits = run(&text[1..], 'S');
                    length += digits;
                    pattern.push("%.f", [3, 6, 9].contains(&digits).then(|| format!("%.{digits}f")).as_deref());
                }
                _ if letter.is_ascii_alphabetic() => {
                    length = run(text, letter);
                    let (read, written) = field(letter, length)?;
                    pattern.has_zulu |= letter == 'X';
                    pattern.push(read, Some(written));
                }
                _ => pattern.push_literal(&text[..length]),
            }
            text = &text[length..];
            if pattern.forms.len() > MOST_FORMS {
                return None;
            }
        }
        without.is_empty().then_some(pattern)
    }

    fn push(&mut self, read: &str, written: Option<&str>) {
        self.forms.iter_mut().for_each(|form| form.push_str(read));
        self.written = self.written.take().zip(written).map(|(start, end)| start + end);
    }

    fn push_literal(&mut self, text: &str) {
        let text = text.replace('%', "%%");
        self.push(&text, Some(&text));
    }

    /// The time on the clock, and its offset from UTC in seconds if `text` has one.
    pub(super) fn parse(&self, text: &str) -> Option<(NaiveDateTime, Option<i32>)> {
        self.forms.iter().find_map(|form| {
            let mut parsed = Parsed::new();
            chrono::format::parse(&mut parsed, text, StrftimeItems::new(form)).ok()?;
            // To chrono, `26` is a year of four digits too.
            if parsed.year().is_some_and(|year| year < 1000 && !text.contains(&format!("{year:04}"))) {
                return None;
            }
            // These are Spark's defaults. Setting a field that has another value fails, and leaves that value.
            let _ = if parsed.year_mod_100().is_some() { parsed.set_year_div_100(20) } else { parsed.set_year(1970) };
            if parsed.ordinal().is_none() {
                let _ = (parsed.set_month(1), parsed.set_day(1));
            }
            let _ = (parsed.set_ampm(false), parsed.set_hour12(12), parsed.set_minute(0));
            Some((parsed.to_naive_date().ok()?.and_time(parsed.to_naive_time().ok()?), parsed.offset()))
        })
    }
}

fn run(text: &str, letter: char) -> usize {
    text.len() - text.trim_start_matches(letter).len()
}

/// How chrono reads and writes `count` of a pattern's `letter`.
fn field(letter: char, count: usize) -> Option<(&'static str, &'static str)> {
    let both = match (letter, count) {
        ('y', 2) => "%y",
        ('y', 1..=4) => "%Y",
        ('M' | 'L', 1) => "%-m",
        ('M' | 'L', 2) => "%m",
        ('M' | 'L', 3) => "%b",
        ('M' | 'L', 4) => "%B",
        ('d', 1) => "%-d",
        ('d', 2) => "%d",
        ('D', 1) => "%-j",
        ('D', 3) => "%j",
        ('E', 1..=3) => "%a",
        ('E', 4) => "%A",
        ('H', 1) => "%-H",
        ('H', 2) => "%H",
        ('h', 1) => "%-I",
        ('h', 2) => "%I",
        ('a', 1) => "%p",
        ('m', 1) => "%-M",
        ('m', 2) => "%M",
        ('s', 1) => "%-S",
        ('s', 2) => "%S",
        ('S', 3) => "%3f",
        ('S', 6) => "%6f",
        ('S', 9) => "%9f",
        ('X' | 'x', 3) => return Some(("%#z", "%:z")),
        ('X' | 'x', 1 | 2) | ('Z', 1..=3) => return Some(("%#z", "%z")),
        _ => return None,
    };
    Some((both, both))
}
