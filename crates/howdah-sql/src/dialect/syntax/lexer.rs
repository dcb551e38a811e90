//! Cuts text into words, numbers, strings and symbols. Comments, and so hints too, are dropped.

use std::fmt;
use std::ops::Range;

use crate::Result;
use crate::error::refuse;

/// Longest first. `>>` is left to the parser, because it also ends nested types.
const SYMBOLS: &[&str] = &[
    "<=>", "<<", "<=", "<>", ">=", "!=", "!<", "!>", "==", "=>", "->", "||", "|>", "::", "(", ")", "[", "]", ",", ".",
    ";", ":", "=", "<", ">", "+", "-", "*", "/", "%", "&", "|", "^", "~", "!", "?",
];

#[derive(Clone, Copy, Debug)]
pub(in crate::dialect) struct Position {
    line: u32,
    column: u32,
}

impl Position {
    pub(super) const START: Self = Self { line: 1, column: 1 };
}

impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "line {}, column {}", self.line, self.column)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Token {
    Word(String),
    Backticked(String),
    /// Its digits, and its suffix in upper case.
    Number(String, String),
    Text {
        value: String,
        is_double: bool,
    },
    Symbol(&'static str),
    /// A character that only the value of a `SET` can have.
    Other,
    End,
}

pub(super) struct Lexeme {
    pub(super) token: Token,
    pub(super) at: Position,
    pub(super) bytes: Range<usize>,
}

/// Whether the last thing in `text` is a semicolon that is in no string or comment.
pub(crate) fn ends_statement(text: &str) -> bool {
    lex(text).is_ok_and(|lexemes| matches!(&lexemes[..], [.., last, _] if last.token == Token::Symbol(";")))
}

/// The last lexeme is [`Token::End`].
pub(super) fn lex(text: &str) -> Result<Vec<Lexeme>> {
    let (mut lexemes, mut start, mut at) = (Vec::<Lexeme>::new(), 0, Position::START);
    while start < text.len() {
        let follows_name = lexemes.last().is_some_and(|last| {
            last.bytes.end == start
                && matches!(last.token, Token::Word(_) | Token::Backticked(_) | Token::Symbol(")" | "]"))
        });
        let Some((token, length)) = next(&text[start..], follows_name) else {
            refuse!("{at}: the string, name or comment that starts here is never closed");
        };
        let bytes = start..start + length;
        lexemes.extend(token.map(|token| Lexeme { token, at, bytes: bytes.clone() }));
        for c in text[bytes].chars() {
            at = if c == '\n' {
                Position { line: at.line + 1, column: 1 }
            } else {
                Position { column: at.column + 1, ..at }
            };
        }
        start += length;
    }
    lexemes.push(Lexeme { token: Token::End, at, bytes: start..start });
    Ok(lexemes)
}

fn length_while(text: &str, test: impl Fn(char) -> bool) -> usize {
    text.find(|c| !test(c)).unwrap_or(text.len())
}

fn is_in_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

/// The token that `text` starts with, unless it starts with space, and its length. Nothing if it is never closed.
fn next(text: &str, follows_name: bool) -> Option<(Option<Token>, usize)> {
    let mut chars = text.chars();
    let (first, second) = (chars.next()?, chars.next().unwrap_or(' '));
    let (token, length) = match (first, second) {
        _ if first.is_whitespace() || first == '\u{feff}' => return Some((None, first.len_utf8())),
        ('-', '-') => return Some((None, line_comment(text))),
        ('/', '*') => return Some((None, block_comment(text)?)),
        ('\'' | '"', _) => {
            quoted(text, first).map(|(value, length)| (Token::Text { value, is_double: first == '"' }, length))?
        }
        ('`', _) => quoted(text, first).map(|(name, length)| (Token::Backticked(name), length))?,
        ('r' | 'R', '\'' | '"') => {
            let value = &text[2..][..text[2..].find(second)?];
            (Token::Text { value: value.to_owned(), is_double: false }, value.len() + 3)
        }
        _ if first.is_ascii_digit() || (first == '.' && second.is_ascii_digit() && !follows_name) => number(text),
        _ if is_in_word(first) => word(text),
        _ => match SYMBOLS.iter().find(|symbol| text.starts_with(**symbol)) {
            Some(symbol) => (Token::Symbol(symbol), symbol.len()),
            None => (Token::Other, first.len_utf8()),
        },
    };
    Some((Some(token), length))
}

fn word(text: &str) -> (Token, usize) {
    let length = length_while(text, is_in_word);
    (Token::Word(text[..length].to_owned()), length)
}

/// A backslash at the end of its line continues it.
fn line_comment(text: &str) -> usize {
    let mut ends = text.match_indices(['\n', '\r']);
    ends.find(|&(index, end)| end == "\r" || !text[..index].ends_with('\\')).map_or(text.len(), |(index, _)| index)
}

/// Comments nest.
fn block_comment(text: &str) -> Option<usize> {
    let (mut depth, mut index) = (1, 2);
    while depth > 0 {
        let (change, length) = match text.as_bytes().get(index..index + 2)? {
            b"/*" if text.as_bytes().get(index + 2) != Some(&b'+') => (1, 2),
            b"*/" => (-1, 2),
            _ => (0, 1),
        };
        (depth, index) = (depth + change, index + length);
    }
    Some(index)
}

fn number(text: &str) -> (Token, usize) {
    let digits = |from: usize| from + length_while(&text[from..], |c| c.is_ascii_digit());
    let mut end = digits(0);
    let has_point = text[end..].starts_with('.');
    if has_point {
        end = digits(end + 1);
    }
    if let Some(exponent) = text[end..].strip_prefix(['e', 'E']) {
        let start = end + 1 + usize::from(exponent.starts_with(['+', '-']));
        end = if digits(start) > start { digits(start) } else { end };
    }
    let suffix = text[end..][..length_while(&text[end..], is_in_word)].to_ascii_uppercase();
    // A name may start with digits.
    if !has_point && !matches!(&*suffix, "" | "L" | "S" | "Y" | "F" | "D" | "BD") {
        return word(text);
    }
    let length = end + suffix.len();
    (Token::Number(text[..end].to_owned(), suffix), length)
}

/// A quote is doubled inside its own kind, and a string also has backslash escapes.
fn quoted(text: &str, quote: char) -> Option<(String, usize)> {
    let (mut units, mut rest) = (Vec::new(), &text[1..]);
    loop {
        let next = rest.chars().next()?;
        rest = &rest[next.len_utf8()..];
        if next == '\\' && quote != '`' {
            rest = &rest[escape(rest, &mut units)?..];
            continue;
        }
        if next == quote {
            match rest.strip_prefix(quote) {
                Some(after) => rest = after,
                None => return Some((String::from_utf16_lossy(&units), text.len() - rest.len())),
            }
        }
        units.extend_from_slice(next.encode_utf16(&mut [0; 2]));
    }
}

/// Reads what follows a backslash, and returns its length. Two `\u` escapes may make one character.
fn escape(text: &str, units: &mut Vec<u16>) -> Option<usize> {
    let code = |range: Range<usize>, radix: u32| {
        u32::from_str_radix(text.get(range).filter(|digits| !digits.starts_with('+'))?, radix).ok()
    };
    let first = text.chars().next()?;
    let (value, length) = match (first, code(1..5, 16), code(1..9, 16).and_then(char::from_u32), code(0..3, 8)) {
        ('u', Some(unit), ..) => {
            units.push(unit as u16);
            return Some(5);
        }
        ('U', _, Some(value), _) => (value, 9),
        ('0' | '1', .., Some(octal)) => (char::from(octal as u8), 3),
        ('0', ..) => ('\0', 1),
        ('b', ..) => ('\u{8}', 1),
        ('n', ..) => ('\n', 1),
        ('r', ..) => ('\r', 1),
        ('t', ..) => ('\t', 1),
        ('Z', ..) => ('\u{1a}', 1),
        // These keep their backslash, for LIKE.
        ('%' | '_', ..) => ('\\', 0),
        _ => (first, first.len_utf8()),
    };
    units.extend_from_slice(value.encode_utf16(&mut [0; 2]));
    Some(length)
}
