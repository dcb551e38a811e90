//! Java's regular expressions, translated for `fancy_regex`.
//!
//! The syntax is nearly the same, but the meaning is not: in Java `\d`, `\w`, `\s` and `(?i)` know only ASCII, `.`
//! and `$` know five ends of a line, and an empty match may follow another match directly.

use std::cell::OnceCell;

use fancy_regex::{Captures, Regex, RegexBuilder};

use super::fault::{Fault, Outcome, bad_call};

const LINE_ENDS: [char; 5] = ['\n', '\r', '\u{85}', '\u{2028}', '\u{2029}'];
const LINE_END: &str = r"\n\r\x{85}\x{2028}\x{2029}";
const MOST_NESTING: usize = 50;

pub(super) struct JavaRegex {
    source: String,
    /// For text of one line, on which `^` and `$` need no look-around and so no backtracking.
    for_line: Regex,
    for_lines: OnceCell<Regex>,
}

impl JavaRegex {
    pub(super) fn new(source: &str) -> Outcome<Self> {
        Ok(Self { source: source.into(), for_line: compile(source, false)?, for_lines: OnceCell::new() })
    }

    pub(super) fn groups(&self) -> usize {
        self.for_line.captures_len() - 1
    }

    fn for_text(&self, text: &str) -> Outcome<&Regex> {
        if !self.source.contains(['^', '$', 'Z']) || !text.contains(LINE_ENDS) {
            return Ok(&self.for_line);
        }
        if let Some(regex) = self.for_lines.get() {
            return Ok(regex);
        }
        let regex = compile(&self.source, true)?;
        Ok(self.for_lines.get_or_init(|| regex))
    }

    pub(super) fn is_match(&self, text: &str) -> Outcome<bool> {
        self.for_text(text)?.is_match(text).map_err(|error| failure(&self.source, error))
    }

    pub(super) fn matches<'t>(&self, text: &'t str) -> Outcome<impl Iterator<Item = Outcome<Captures<'t>>>> {
        let (regex, mut start) = (self.for_text(text)?, 0);
        Ok(std::iter::from_fn(move || {
            if start > text.len() {
                return None;
            }
            let found = regex.captures_from_pos(text, start).transpose()?;
            start = match found.as_ref().ok().and_then(|groups| groups.get(0)) {
                Some(all) if all.range().is_empty() => {
                    all.end() + text[all.end()..].chars().next().map_or(1, char::len_utf8)
                }
                Some(all) => all.end(),
                None => usize::MAX,
            };
            Some(found.map_err(|error| failure(&self.source, error)))
        }))
    }
}

fn failure(source: &str, cause: impl std::fmt::Display) -> Fault {
    Fault::Call(format!("the regular expression '{source}' is not valid, or not supported: {cause}"))
}

fn compile(source: &str, has_lines: bool) -> Outcome<Regex> {
    let mut translator =
        Translator { rest: source, out: String::new(), has_lines, flags: Flags::default(), is_quoting: false };
    translator.pattern().map_err(|(Fault::Call(cause) | Fault::Value(cause))| failure(source, cause))?;
    RegexBuilder::new(&translator.out).backtrack_limit(100_000_000).build().map_err(|error| failure(source, error))
}

#[derive(Clone, Copy, Default)]
struct Flags {
    ignores_case: bool,
    has_unicode_case: bool,
    is_dot_all: bool,
    is_multiline: bool,
}

struct Translator<'a> {
    rest: &'a str,
    out: String,
    has_lines: bool,
    flags: Flags,
    /// Between `\Q` and `\E`.
    is_quoting: bool,
}

enum Token {
    Literal(char),
    /// A character that was not escaped, and so may have a meaning.
    Bare(char),
    Set(String),
    /// The letter or digit after a backslash, which means something only outside of a class.
    Escape(char),
}

impl<'a> Translator<'a> {
    fn eat(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }

    fn next(&mut self) -> Outcome<char> {
        let Some(next) = self.rest.chars().next() else { bad_call!("it ends too soon") };
        self.rest = &self.rest[next.len_utf8()..];
        Ok(next)
    }

    fn until(&mut self, end: char) -> Outcome<&'a str> {
        let Some((text, rest)) = self.rest.split_once(end) else { bad_call!("a {end} is missing") };
        self.rest = rest;
        Ok(text)
    }

    fn token(&mut self) -> Outcome<Option<Token>> {
        while self.eat(if self.is_quoting { r"\E" } else { r"\Q" }) {
            self.is_quoting = !self.is_quoting;
        }
        if self.rest.is_empty() {
            return Ok(None);
        }
        Ok(Some(match self.next()? {
            next if self.is_quoting => Token::Literal(next),
            '\\' => self.escape()?,
            next => Token::Bare(next),
        }))
    }

    fn escape(&mut self) -> Outcome<Token> {
        let letter = self.next()?;
        let set = |members: &str| Token::Set(format!("[{}{members}]", if letter.is_uppercase() { "^" } else { "" }));
        Ok(match letter {
            'd' | 'D' => set("0-9"),
            'w' | 'W' => set("0-9A-Za-z_"),
            's' | 'S' => set(r"\x20\x09-\x0d"),
            'h' | 'H' => set(r"\x20\t\x{a0}\x{1680}\x{180e}\x{2000}-\x{200a}\x{202f}\x{205f}\x{3000}"),
            'v' | 'V' => set(r"\x0a-\x0d\x{85}\x{2028}\x{2029}"),
            'p' | 'P' => set(&self.property()?),
            't' => Token::Literal('\t'),
            'n' => Token::Literal('\n'),
            'r' => Token::Literal('\r'),
            'f' => Token::Literal('\x0c'),
            'a' => Token::Literal('\x07'),
            'e' => Token::Literal('\x1b'),
            'x' if self.eat("{") => code_point(self.until('}')?, 16)?,
            'x' | 'u' | '0' => {
                let (radix, least, most) = match letter {
                    'x' => (16, 2, 2),
                    'u' => (16, 4, 4),
                    _ => (8, 1, if self.rest.starts_with(['0', '1', '2', '3']) { 3 } else { 2 }),
                };
                let count = self.rest.chars().take(most).take_while(|digit| digit.is_digit(radix)).count();
                let digits;
                (digits, self.rest) = self.rest.split_at(count);
                code_point(if count < least { "" } else { digits }, radix)?
            }
            _ if letter.is_ascii_alphanumeric() => Token::Escape(letter),
            _ => Token::Literal(letter),
        })
    }

    fn property(&mut self) -> Outcome<String> {
        let name = if self.eat("{") { self.until('}')?.to_owned() } else { self.next()?.to_string() };
        let bare = name.strip_prefix("Is").unwrap_or(&name);
        Ok(match name.as_str() {
            "Lower" | "Upper" if self.flags.ignores_case => "[:alpha:]".into(),
            "Lower" | "Upper" | "ASCII" | "Alpha" | "Digit" | "Alnum" | "Punct" | "Graph" | "Print" | "Blank"
            | "Cntrl" | "XDigit" | "Space" => format!("[:{}:]", name.to_lowercase()),
            _ if self.flags.ignores_case && matches!(bare, "Lu" | "Ll" | "Lt") => r"\p{LC}".into(),
            _ if (bare.len() <= 2 || bare != name) && bare.chars().all(char::is_alphabetic) => format!(r"\p{{{bare}}}"),
            _ => bad_call!("the class {name} is not known"),
        })
    }

    fn pattern(&mut self) -> Outcome<()> {
        let mut outer_flags = Vec::new();
        while let Some(token) = self.token()? {
            let Flags { is_dot_all, is_multiline, .. } = self.flags;
            let piece = match token {
                Token::Bare('(') => {
                    outer_flags.push(self.flags);
                    let opening = self.group()?;
                    if opening.is_empty() {
                        outer_flags.pop();
                    }
                    opening
                }
                Token::Bare(')') => {
                    let Some(flags) = outer_flags.pop() else { bad_call!("a ) closes no group") };
                    self.flags = flags;
                    ")".into()
                }
                Token::Bare('[') => self.class(0).map(|class| self.cased(class))?,
                Token::Bare('{') => match self.until('}')? {
                    counts
                        if counts.starts_with(|c: char| c.is_ascii_digit())
                            && counts.chars().all(|c| c == ',' || c.is_ascii_digit()) =>
                    {
                        format!("{{{counts}}}")
                    }
                    _ => bad_call!("a {{ starts no repetition"),
                },
                Token::Bare(operator @ ('|' | '*' | '+' | '?')) => operator.into(),
                Token::Bare('.') if is_dot_all => "(?s:.)".into(),
                Token::Bare('.') => format!("[^{LINE_END}]"),
                Token::Bare('^') if is_multiline && self.has_lines => {
                    format!(r"(?:\A|(?<=[{LINE_END}])(?!(?<=\r)\n))(?!\z)")
                }
                Token::Bare('^') if is_multiline => r"\A(?!\z)".into(),
                Token::Bare('^') | Token::Escape('A') => r"\A".into(),
                Token::Bare('$') if is_multiline && self.has_lines => format!(r"(?!(?<=\r)\n)(?=[{LINE_END}]|\z)"),
                Token::Bare('$') | Token::Escape('Z') if self.has_lines => {
                    format!(r"(?!(?<=\r)\n)(?=(?:\r\n|[{LINE_END}])?\z)")
                }
                Token::Bare('$') | Token::Escape('Z' | 'z') => r"\z".into(),
                Token::Escape(boundary @ ('b' | 'B')) => format!(r"\{boundary}"),
                Token::Escape('R') => format!(r"(?:\r\n|[\x0b\x0c{LINE_END}])"),
                Token::Escape('k') if !self.flags.ignores_case && self.eat("<") => format!(r"\k<{}>", self.until('>')?),
                Token::Escape(group @ '1'..='9')
                    if !self.flags.ignores_case && !self.rest.starts_with(char::is_numeric) =>
                {
                    format!(r"\{group}")
                }
                Token::Escape(other) => bad_call!("\\{other} is not known here"),
                Token::Set(set) => set,
                Token::Bare(literal) | Token::Literal(literal) if self.flags.ignores_case => {
                    self.cased(format!("[{}]", self.range(literal, literal)))
                }
                Token::Bare(literal) | Token::Literal(literal) => escaped(literal),
            };
            self.out += &piece;
        }
        Ok(())
    }

    /// What follows a `(`. It is empty if that only sets flags.
    fn group(&mut self) -> Outcome<String> {
        if !self.eat("?") {
            return Ok("(".into());
        }
        if let Some(kind) = ["=", "!", "<=", "<!", ">"].into_iter().find(|kind| self.eat(kind)) {
            return Ok(format!("(?{kind}"));
        }
        if self.eat("<") {
            return Ok(format!("(?<{}>", self.until('>')?));
        }
        let mut is_on = true;
        loop {
            match self.next()? {
                ')' => return Ok(String::new()),
                ':' => return Ok("(?:".into()),
                '-' => is_on = false,
                'i' => self.flags.ignores_case = is_on,
                'u' => self.flags.has_unicode_case = is_on,
                's' => self.flags.is_dot_all = is_on,
                'm' => self.flags.is_multiline = is_on,
                other => bad_call!("the flag {other} is not known"),
            }
        }
    }

    /// What follows a `[`.
    fn class(&mut self, depth: usize) -> Outcome<String> {
        let (opening, mut members) = (if self.eat("^") { "[^" } else { "[" }, String::new());
        loop {
            let member = match self.token()? {
                Some(Token::Bare(']')) if !members.is_empty() => return Ok(format!("{opening}{members}]")),
                Some(Token::Bare('[')) if depth < MOST_NESTING => self.class(depth + 1)?,
                Some(Token::Bare('&')) if self.eat("&") => "&&".into(),
                Some(Token::Set(set)) => set,
                Some(Token::Bare(first) | Token::Literal(first)) if depth < MOST_NESTING => {
                    let is_range = !self.is_quoting
                        && !self.rest.starts_with("-]")
                        && !self.rest.starts_with("-[")
                        && self.eat("-");
                    match if is_range { self.token()? } else { Some(Token::Literal(first)) } {
                        Some(Token::Bare(last) | Token::Literal(last)) if first <= last => self.range(first, last),
                        _ => bad_call!("a range of characters is wrong"),
                    }
                }
                _ => bad_call!("a class of characters is wrong, or not closed"),
            };
            members += &member;
        }
    }

    /// Members of a class, with the ASCII letters of the other case if case is ignored.
    fn range(&self, first: char, last: char) -> String {
        let letters = (first..=last.min('z')).filter(|letter| self.flags.ignores_case && letter.is_ascii_alphabetic());
        letters.map(|letter| char::from(letter as u8 ^ 0x20)).collect::<String>()
            + &escaped(first)
            + "-"
            + &escaped(last)
    }

    fn cased(&self, class: String) -> String {
        if self.flags.ignores_case && self.flags.has_unicode_case { format!("(?i:{class})") } else { class }
    }
}

fn escaped(literal: char) -> String {
    format!(r"\x{{{:x}}}", u32::from(literal))
}

fn code_point(digits: &str, radix: u32) -> Outcome<Token> {
    match u32::from_str_radix(digits, radix).ok().and_then(char::from_u32) {
        Some(literal) => Ok(Token::Literal(literal)),
        None => bad_call!("an escape is not the code of a character"),
    }
}
