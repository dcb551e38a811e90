//! Splits a line as `OpenCSVSerde` does. It has rules of its own, and no value spans lines.

use serde::{Deserialize, Serialize};

use crate::Result;
use crate::error::refuse;
use crate::options::Options;

pub(super) const PROPERTIES: [&str; 3] = ["separatorChar", "quoteChar", "escapeChar"];

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Quoting {
    separator: char,
    quote: char,
    escape: char,
}

impl Quoting {
    pub(super) fn new(options: &mut Options) -> Result<Self> {
        let mut first = |name| options.text(&[name]).map(|text| text?.chars().next());
        let (separator, quote) = (first(PROPERTIES[0])?.unwrap_or(','), first(PROPERTIES[1])?.unwrap_or('"'));
        // The SerDe takes a double quote to mean that none was chosen.
        let escape = first(PROPERTIES[2])?.filter(|escape| *escape != '"').unwrap_or('\\');
        let is_same = |one: char, other: char| one == other && one != '\0';
        if is_same(separator, quote) || is_same(separator, escape) || is_same(quote, escape) {
            refuse!("the options {} must differ", PROPERTIES.join(", "));
        }
        Ok(Self { separator, quote, escape })
    }

    /// Gives each value of `line` to `take`, with its position. One whose quote is never closed is left out, and then
    /// this returns false.
    pub(super) fn split(self, line: &str, value: &mut String, mut take: impl FnMut(usize, &str)) -> bool {
        let (mut position, mut in_quotes, mut in_value, mut before) = (0, false, false, self.separator);
        let mut letters = line.chars().enumerate().peekable();
        value.clear();
        while let Some((index, mut letter)) = letters.next() {
            let next = letters.peek().map(|(_, next)| *next);
            let is_escaped = |next: &char| match letter == self.escape {
                true => *next == self.quote || *next == self.escape,
                false => letter == self.quote && *next == self.quote,
            };
            if let Some(escaped) = next.filter(|next| (in_quotes || in_value) && is_escaped(next)) {
                in_value ^= letter != self.escape;
                letters.next();
                letter = escaped;
                value.push(escaped);
            } else if letter == self.escape {
                // One that escapes nothing is dropped.
            } else if letter == self.quote {
                // A quote in the middle of a value stays in it, unless only blanks came before.
                if index > 2 && before != self.separator && next.is_some_and(|next| next != self.separator) {
                    if !value.is_empty() && value.trim_ascii().is_empty() { value.clear() } else { value.push(letter) }
                }
                (in_quotes, in_value) = (!in_quotes, !in_value);
            } else if letter == self.separator && !in_quotes {
                take(position, value);
                value.clear();
                (position, in_value) = (position + 1, false);
            } else {
                value.push(letter);
                in_value = true;
            }
            before = letter;
        }
        if !in_quotes && !line.is_empty() {
            take(position, value);
        }
        !in_quotes
    }
}
