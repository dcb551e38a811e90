//! Parses one JSON value into a flat list of nodes that point into its text.
//!
//! It takes what Spark takes beyond the standard, which is `NaN`, `Infinity` and single quotes. Numbers stay text, so
//! none loses a digit, and any value can be read as the text that it was.

use std::borrow::Cow;
use std::ops::Range;

/// The most objects and arrays that may lie inside one another.
pub(super) const MOST_DEPTH: usize = 128;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Token {
    Null,
    Boolean,
    Number,
    String,
    Array,
    /// Its children are keys and values in turn.
    Object,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Flaw {
    EndsEarly,
    TooDeep,
    /// What is at this byte cannot be there.
    Unexpected(usize),
}

struct Node {
    token: Token,
    span: Range<usize>,
    has_escapes: bool,
    /// The position of the first node that is not inside this one.
    after: usize,
}

#[derive(Default)]
pub(super) struct Tape(Vec<Node>);

#[derive(Clone, Copy)]
pub(super) struct Value<'a> {
    nodes: &'a [Node],
    source: &'a str,
    position: usize,
}

/// The position of the first byte from `at` on that is not white space.
pub(super) fn skip_space(text: &str, at: usize) -> usize {
    text.len() - text.as_bytes()[at..].trim_ascii_start().len()
}

pub(super) fn unexpected(text: &str, at: usize) -> Flaw {
    if at < text.len() { Flaw::Unexpected(at) } else { Flaw::EndsEarly }
}

impl Tape {
    /// Replaces its nodes by those of the value at byte `at` of `text`, and returns where that ends.
    pub(super) fn parse(&mut self, text: &str, at: usize) -> Result<usize, Flaw> {
        self.0.clear();
        self.value(text, at, 0)
    }

    /// The value that was last parsed from `source`.
    pub(super) fn root<'a>(&'a self, source: &'a str) -> Value<'a> {
        Value { nodes: &self.0, source, position: 0 }
    }

    fn value(&mut self, text: &str, start: usize, depth: usize) -> Result<usize, Flaw> {
        let (token, end, has_escapes) = match text.as_bytes().get(start) {
            Some(b'{') => return self.nested(text, start, depth, Token::Object, b'}'),
            Some(b'[') => return self.nested(text, start, depth, Token::Array, b']'),
            Some(b'"' | b'\'') => {
                string_end(text, start).map(|(end, has_escapes)| (Token::String, end, has_escapes))?
            }
            _ => {
                let is_part = |byte: &&u8| byte.is_ascii_alphanumeric() || b"+-.".contains(byte);
                let end = start + text.as_bytes()[start..].iter().take_while(is_part).count();
                (word(&text[start..end]).ok_or(unexpected(text, start))?, end, false)
            }
        };
        self.0.push(Node { token, span: start..end, has_escapes, after: self.0.len() + 1 });
        Ok(end)
    }

    fn nested(&mut self, text: &str, start: usize, depth: usize, token: Token, close: u8) -> Result<usize, Flaw> {
        if depth == MOST_DEPTH {
            return Err(Flaw::TooDeep);
        }
        let (position, byte) = (self.0.len(), |at: usize| text.as_bytes().get(at).copied());
        let past = |wanted, at| {
            if byte(at) == Some(wanted) { Ok(skip_space(text, at + 1)) } else { Err(unexpected(text, at)) }
        };
        self.0.push(Node { token, span: start..start, has_escapes: false, after: 0 });
        let mut at = skip_space(text, start + 1);
        while byte(at) != Some(close) {
            if self.0.len() > position + 1 {
                at = past(b',', at)?;
            }
            if token == Token::Object {
                if !matches!(byte(at), Some(b'"' | b'\'')) {
                    return Err(unexpected(text, at));
                }
                at = past(b':', skip_space(text, self.value(text, at, depth + 1)?))?;
            }
            at = skip_space(text, self.value(text, at, depth + 1)?);
        }
        (self.0[position].after, self.0[position].span.end) = (self.0.len(), at + 1);
        Ok(at + 1)
    }
}

/// The position after the string that starts at `start`, and whether it has escapes.
fn string_end(text: &str, start: usize) -> Result<(usize, bool), Flaw> {
    let (bytes, mut at, mut has_escapes) = (text.as_bytes(), start + 1, false);
    loop {
        let is_special = |byte: &u8| *byte == bytes[start] || *byte == b'\\' || *byte < b' ';
        at += bytes[at..].iter().position(is_special).ok_or(Flaw::EndsEarly)?;
        at += match &bytes[at..] {
            [b'\\', b'"' | b'\'' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't', ..] => 2,
            [b'\\', b'u', code @ ..] if code.get(..4).is_some_and(|code| code.iter().all(u8::is_ascii_hexdigit)) => 6,
            [quote, ..] if *quote == bytes[start] => return Ok((at + 1, has_escapes)),
            _ => return Err(Flaw::Unexpected(at)),
        };
        has_escapes = true;
    }
}

fn word(text: &str) -> Option<Token> {
    match text {
        "null" => Some(Token::Null),
        "true" | "false" => Some(Token::Boolean),
        "NaN" | "Infinity" | "+Infinity" | "-Infinity" | "+INF" | "-INF" => Some(Token::Number),
        _ => is_number(text).then_some(Token::Number),
    }
}

fn is_number(text: &str) -> bool {
    fn past_digits(text: &str) -> Option<&str> {
        Some(&text[text.bytes().take_while(u8::is_ascii_digit).count()..]).filter(|rest| rest.len() < text.len())
    }
    let unsigned = text.strip_prefix('-').unwrap_or(text);
    let rest = unsigned.strip_prefix('0').or_else(|| past_digits(unsigned));
    let rest = rest.and_then(|rest| rest.strip_prefix('.').map_or(Some(rest), past_digits));
    let exponent = |rest| -> Option<&str> { past_digits(str::strip_prefix(rest, ['+', '-']).unwrap_or(rest)) };
    rest.and_then(|rest| rest.strip_prefix(['e', 'E']).map_or(Some(rest), exponent)) == Some("")
}

impl<'a> Value<'a> {
    pub(super) fn token(self) -> Token {
        self.nodes[self.position].token
    }

    /// The value as the file has it.
    pub(super) fn source(self) -> &'a str {
        &self.source[self.nodes[self.position].span.clone()]
    }

    /// What a string says, or the source of any other value.
    pub(super) fn text(self) -> Cow<'a, str> {
        let (node, source) = (&self.nodes[self.position], self.source());
        match node.token {
            Token::String if node.has_escapes => unescape(&source[1..source.len() - 1]).into(),
            Token::String => source[1..source.len() - 1].into(),
            _ => source.into(),
        }
    }

    pub(super) fn children(self) -> impl Iterator<Item = Self> {
        let inside = move |position| (position < self.nodes[self.position].after).then_some(Self { position, ..self });
        std::iter::successors(inside(self.position + 1), move |child| inside(self.nodes[child.position].after))
    }

    /// The keys and values of an object.
    pub(super) fn entries(self) -> impl Iterator<Item = (Cow<'a, str>, Self)> {
        let mut children = self.children();
        std::iter::from_fn(move || Some((children.next()?.text(), children.next()?)))
    }
}

/// The escapes in `text` have been checked. Half of a surrogate pair becomes U+FFFD.
fn unescape(mut text: &str) -> String {
    let mut plain = String::with_capacity(text.len());
    while let Some((before, after)) = text.split_once('\\') {
        plain.push_str(before);
        if after.starts_with('u') {
            text = &text[before.len()..];
            let units = std::iter::from_fn(|| {
                let (code, rest) = text.strip_prefix("\\u")?.split_at(4);
                text = rest;
                u16::from_str_radix(code, 16).ok()
            });
            plain.extend(char::decode_utf16(units).map(|letter| letter.unwrap_or(char::REPLACEMENT_CHARACTER)));
            continue;
        }
        plain.push(match after.as_bytes()[0] {
            b'b' => '\u{8}',
            b'f' => '\u{c}',
            b'n' => '\n',
            b'r' => '\r',
            b't' => '\t',
            other => other.into(),
        });
        text = &after[1..];
    }
    plain + text
}
