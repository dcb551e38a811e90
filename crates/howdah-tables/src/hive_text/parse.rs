//! Puts the fields of `LazySimpleSerDe`, nested or not, into columns.

use std::borrow::Cow;
use std::cell::Cell;
use std::collections::HashSet;

use arrow::datatypes::DataType;

use super::scalar;
use super::syntax::Syntax;
use crate::value::{Column, Parsing, Values};

pub(super) struct Parser {
    pub(super) syntax: Syntax,
    pub(super) parsing: Parsing,
    /// Whether some string was not UTF-8.
    pub(super) was_lossy: Cell<bool>,
}

impl Parser {
    pub(super) fn new(syntax: Syntax, parsing: Parsing) -> Self {
        Self { syntax, parsing, was_lossy: Cell::new(false) }
    }

    /// Adds exactly one value to `column`, and says whether it is not NULL. `level` is that of its own separator.
    pub(super) fn push(&self, column: &mut Column, bytes: &[u8], level: usize) -> bool {
        if bytes == self.syntax.null.as_bytes() {
            column.push_null();
            return false;
        }
        match (&mut column.values, &column.data_type) {
            (_, DataType::Utf8) => {
                match &*self.syntax.unescape(bytes) {
                    ascii if ascii.is_ascii() => column.push_bytes(ascii),
                    other => column.push_bytes(self.text(other).as_bytes()),
                }
                return true;
            }
            (Values::List(_, pairs), DataType::Map(..)) => self.push_pairs(pairs, bytes, level),
            (Values::List(_, items), _) => {
                for item in self.syntax.items(bytes, level) {
                    self.push(items, item, level + 1);
                }
            }
            (Values::Struct(children), _) => {
                for (field, child) in self.syntax.fields(bytes, level, children.len()).zip(children) {
                    self.push(child, field, level + 1);
                }
            }
            _ => return scalar::push(column, bytes, &self.parsing),
        }
        column.end_nested();
        true
    }

    pub(super) fn text<'a>(&self, bytes: &'a [u8]) -> Cow<'a, str> {
        str::from_utf8(bytes).map(Cow::Borrowed).unwrap_or_else(|_| {
            self.was_lossy.set(true);
            String::from_utf8_lossy(bytes)
        })
    }

    /// An entry whose key is NULL, or came earlier, is left out.
    fn push_pairs(&self, pairs: &mut Column, bytes: &[u8], level: usize) {
        let mut seen = HashSet::new();
        for entry in self.syntax.items(bytes, level) {
            let (count, (key, value)) = (pairs.len(), self.syntax.cut(entry, level + 1));
            let Values::Struct(halves) = &mut pairs.values else { return };
            if !seen.insert(key) || !self.push(&mut halves[0], key, level + 2) {
                halves[0].resize(count);
                continue;
            }
            if let Some(value) = value {
                self.push(&mut halves[1], value, level + 2);
            }
            pairs.end_nested();
        }
    }
}
