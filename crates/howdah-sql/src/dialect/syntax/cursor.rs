//! The parser's place in the text, and the steps that every rule is made of. It never goes back.

use super::lexer::{Lexeme, Position, Token, lex};
use super::{Length, TableName};
use crate::dialect::limits::MOST_NESTING;
use crate::error::refuse;
use crate::{Error, Result};

/// The words that start a clause, and so are no alias unless `AS` comes first.
const CLAUSES: &str = "anti cluster cross distribute except fetch for from full group having inner intersect into join \
    lateral left limit minus natural offset on order pivot qualify right select semi sort tablesample union unpivot \
    using where window";

const MOST_SHOWN_CHARS: usize = 40;

pub(super) struct Parser<'a> {
    text: &'a str,
    lexemes: Vec<Lexeme>,
    /// For each opening parenthesis, the index of the one that closes it.
    closers: Vec<usize>,
    index: usize,
    depth: usize,
    /// The tables that have been named since this was last emptied.
    pub(super) tables: Vec<TableName>,
    /// Those of the string types that have been read since this was last emptied.
    pub(super) lengths: Vec<Length>,
}

impl<'a> Parser<'a> {
    pub(super) fn new(text: &'a str) -> Result<Self> {
        let lexemes = lex(text)?;
        let (mut closers, mut open) = (vec![lexemes.len(); lexemes.len()], Vec::new());
        for (index, lexeme) in lexemes.iter().enumerate() {
            match lexeme.token {
                Token::Symbol("(") if open.len() == MOST_NESTING => {
                    refuse!("{}: parentheses are nested past the limit of {MOST_NESTING} levels", lexeme.at)
                }
                Token::Symbol("(") => open.push(index),
                Token::Symbol(")") => open.pop().into_iter().for_each(|opener| closers[opener] = index),
                // Spark would fill these in, even inside a string.
                Token::Other | Token::Text { .. } if has_variable(&text[lexeme.bytes.start..], lexeme) => {
                    refuse!("{}: ${{...}} is not replaced; write :name, and give it with --param name=value", lexeme.at)
                }
                _ => {}
            }
        }
        Ok(Self { text, lexemes, closers, index: 0, depth: 0, tables: Vec::new(), lengths: Vec::new() })
    }

    fn lexeme(&self, ahead: usize) -> &Lexeme {
        &self.lexemes[(self.index + ahead).min(self.lexemes.len() - 1)]
    }

    pub(super) fn peek(&self, ahead: usize) -> &Token {
        &self.lexeme(ahead).token
    }

    pub(super) fn position(&self) -> Position {
        self.lexeme(0).at
    }

    pub(super) fn advance(&mut self) -> Token {
        let token = self.peek(0).clone();
        self.index += usize::from(token != Token::End);
        token
    }

    /// How far ahead the token is that follows the parentheses which open `ahead`.
    pub(super) fn after_parentheses(&self, ahead: usize) -> usize {
        self.closers[self.index + ahead] + 1 - self.index
    }

    /// Whether the token `ahead` touches the one before it.
    pub(super) fn is_attached(&self, ahead: usize) -> bool {
        self.lexeme(ahead - 1).bytes.end == self.lexeme(ahead).bytes.start
    }

    /// Whether the token `ahead` is one of these words or symbols, which have spaces between.
    pub(super) fn is_any(&self, ahead: usize, choices: &str) -> bool {
        match self.peek(ahead) {
            Token::Word(word) => choices.split(' ').any(|choice| choice.eq_ignore_ascii_case(word)),
            Token::Symbol(symbol) => choices.split(' ').any(|choice| choice == *symbol),
            _ => false,
        }
    }

    /// Whether these words or symbols, which have spaces between, come next.
    pub(super) fn sees(&self, phrase: &str) -> bool {
        phrase.split(' ').enumerate().all(|(ahead, part)| self.is_any(ahead, part))
    }

    pub(super) fn takes(&mut self, phrase: &str) -> bool {
        let is_next = self.sees(phrase);
        self.index += if is_next { phrase.split(' ').count() } else { 0 };
        is_next
    }

    /// Takes one of these words or symbols, which have spaces between.
    pub(super) fn takes_any(&mut self, choices: &'static str) -> Option<&'static str> {
        choices.split(' ').find(|choice| self.takes(choice))
    }

    pub(super) fn expect(&mut self, phrase: &str) -> Result<()> {
        phrase
            .split(' ')
            .try_for_each(|part| if self.takes(part) { Ok(()) } else { self.expected(&part.to_uppercase()) })
    }

    pub(super) fn expected<T>(&self, what: &str) -> Result<T> {
        let found: String = self.text[self.lexeme(0).bytes.clone()].chars().take(MOST_SHOWN_CHARS).collect();
        match self.peek(0) {
            Token::End => self.refuse(format!("expected {what}, but the text ends")),
            Token::Text { value, is_double: true } => {
                self.refuse(format!("expected {what}, found {found}, which is a string; a name is quoted as `{value}`"))
            }
            // It may be a secret.
            Token::Text { .. } => self.refuse(format!("expected {what}, found a string")),
            _ => self.refuse(format!("expected {what}, found {found}")),
        }
    }

    pub(super) fn refuse<T>(&self, cause: impl std::fmt::Display) -> Result<T> {
        Err(Error::Query(format!("{}: {cause}", self.position())))
    }

    /// Refuses the first of these phrases that comes next, with its advice.
    pub(super) fn refuse_any(&self, phrases: &[(&str, &str)]) -> Result<()> {
        match phrases.iter().find(|(phrase, _)| self.sees(phrase)) {
            Some((phrase, "")) => self.refuse(format!("{} is not supported", phrase.to_uppercase())),
            Some((phrase, advice)) => self.refuse(format!("{} is not supported; {advice}", phrase.to_uppercase())),
            None => Ok(()),
        }
    }

    /// Runs `rule` one level deeper.
    pub(super) fn nested<T>(&mut self, rule: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let depth = self.depth;
        self.deepen()?;
        let result = rule(self);
        self.depth = depth;
        result
    }

    /// Counts a level until the innermost [`Self::nested`] ends.
    pub(super) fn deepen(&mut self) -> Result<()> {
        self.depth += 1;
        if self.depth > MOST_NESTING {
            return self
                .refuse(format!("expressions and subqueries are nested past the limit of {MOST_NESTING} levels"));
        }
        Ok(())
    }

    /// One or more, with commas between.
    pub(super) fn list<T>(&mut self, mut rule: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = vec![rule(self)?];
        while self.takes(",") {
            items.push(rule(self)?);
        }
        Ok(items)
    }

    pub(super) fn parenthesized<T>(&mut self, rule: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.expect("(")?;
        let inner = rule(self)?;
        self.expect(")")?;
        Ok(inner)
    }

    /// Runs `rule` if `phrase` comes first.
    pub(super) fn after<T>(&mut self, phrase: &str, rule: impl FnOnce(&mut Self) -> Result<T>) -> Result<Option<T>> {
        self.takes(phrase).then(|| rule(self)).transpose()
    }

    pub(super) fn is_name(&self, ahead: usize) -> bool {
        matches!(self.peek(ahead), Token::Word(_) | Token::Backticked(_))
    }

    pub(super) fn name(&mut self) -> Result<String> {
        let (Token::Word(name) | Token::Backticked(name)) = self.peek(0).clone() else {
            return self.expected("a name");
        };
        self.advance();
        Ok(name)
    }

    pub(super) fn names(&mut self) -> Result<Vec<String>> {
        self.parenthesized(|parser| parser.list(Self::name))
    }

    /// Names with dots between.
    pub(super) fn dotted_name(&mut self) -> Result<Vec<String>> {
        let mut parts = vec![self.name()?];
        while self.sees(".") && !self.is_any(1, "*") {
            self.advance();
            self.deepen()?;
            parts.push(self.name()?);
        }
        self.depth -= parts.len() - 1;
        Ok(parts)
    }

    pub(super) fn alias(&mut self) -> Result<Option<String>> {
        (self.takes("as") || (self.is_name(0) && !self.is_any(0, CLAUSES))).then(|| self.name()).transpose()
    }

    pub(super) fn is_text(&self, ahead: usize) -> bool {
        matches!(self.peek(ahead), Token::Text { .. })
    }

    pub(super) fn text(&mut self) -> Result<String> {
        let Token::Text { value, .. } = self.peek(0).clone() else { return self.expected("a string") };
        self.advance();
        Ok(value)
    }

    pub(super) fn is_at_end(&self) -> bool {
        self.sees(";") || *self.peek(0) == Token::End
    }

    /// The text as it is written, up to one of the symbols `ends` or the end of the statement.
    pub(super) fn raw_until(&mut self, ends: &str) -> &'a str {
        let start = self.lexeme(0).bytes.start;
        let mut end = start;
        while !self.is_at_end() && !self.is_any(0, ends) {
            end = self.lexeme(0).bytes.end;
            self.advance();
        }
        &self.text[start..end]
    }
}

fn has_variable(text: &str, lexeme: &Lexeme) -> bool {
    let after = match lexeme.token {
        Token::Other => text.strip_prefix("${"),
        _ => text[..lexeme.bytes.len()].split_once("${").map(|(_, after)| after),
    };
    after
        .and_then(|after| after.split_once('}'))
        .is_some_and(|(name, _)| !name.is_empty() && !name.contains(char::is_whitespace))
}
