//! What is read: a table by its name, or a query.

use std::fmt;

use howdah_hadoop::Result;
use itertools::Itertools;

use crate::dialect::Dialect;
use crate::error::refuse;

/// What to read.
#[derive(Clone, Debug)]
pub enum Relation {
    /// A table or view, as `name` or `schema.name`. Either part may be in quotes.
    Table(String),
    /// A `SELECT` in the database's own SQL.
    Query(String),
}

impl fmt::Display for Relation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Table(name) => write!(f, "the table {name}"),
            Self::Query(_) => f.write_str("the query"),
        }
    }
}

/// A relation that exists.
pub(crate) enum Found {
    Table(TableName),
    Query(String),
}

impl Found {
    pub(crate) fn query(text: &str) -> Self {
        Self::Query(text.trim_end_matches(|it: char| it == ';' || it.is_whitespace()).to_owned())
    }

    /// What follows `FROM`.
    pub(crate) fn as_t(&self) -> String {
        match self {
            Self::Table(name) => format!("{name} t"),
            // The query may end in a comment.
            Self::Query(text) => format!("({text}\n) t"),
        }
    }

    /// Whether its rows may come in an order that was asked for.
    pub(crate) fn may_be_ordered(&self) -> bool {
        let Self::Query(text) = self else { return false };
        text.split(|it: char| !it.is_alphanumeric() && it != '_').any(|word| word.eq_ignore_ascii_case("order"))
    }
}

/// It is displayed in quotes.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct TableName {
    dialect: Dialect,
    pub(crate) schema: Option<String>,
    pub(crate) table: String,
}

impl TableName {
    /// What `text` means to the database, and then what it means letter for letter if that differs.
    pub(crate) fn candidates(dialect: Dialect, text: &str) -> Result<Vec<Self>> {
        let parts = split(text).filter(|parts| parts.iter().all(|(part, _)| !part.is_empty() && !part.contains('\0')));
        let Some(parts) = parts.filter(|parts| parts.len() <= 2) else {
            refuse!("{text:?} is not the name of a table; write NAME or SCHEMA.NAME, in quotes if it holds a dot")
        };
        let spelled = |folds: bool| {
            let mut parts = parts.iter().rev().map(|(part, is_quoted)| match folds && !is_quoted {
                true => part.to_ascii_lowercase(),
                false => part.clone(),
            });
            Self { dialect, table: parts.next().unwrap_or_default(), schema: parts.next() }
        };
        Ok([spelled(dialect == Dialect::Postgres), spelled(false)].into_iter().dedup().collect())
    }
}

impl fmt::Display for TableName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.schema.iter().chain([&self.table]).map(|part| self.dialect.quote(part)).join("."))
    }
}

/// The parts between dots, and whether each was in quotes.
fn split(text: &str) -> Option<Vec<(String, bool)>> {
    let (mut parts, mut characters) = (Vec::new(), text.chars().peekable());
    loop {
        let (quote, mut part) = (characters.next_if(|it| matches!(it, '"' | '`')), String::new());
        match quote {
            None => part.extend(characters.peeking_take_while(|it| *it != '.')),
            Some(quote) => loop {
                match characters.next()? {
                    last if last == quote && characters.next_if_eq(&quote).is_none() => break,
                    character => part.push(character),
                }
            },
        }
        parts.push((part, quote.is_some()));
        match characters.next() {
            None => return Some(parts),
            Some('.') => {}
            Some(_) => return None,
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn postgres_folds_a_name_first() {
        let names = TableName::candidates(Dialect::Postgres, "Sales.\"Orders\"").unwrap();
        assert_eq!(names.iter().join(" "), r#""sales"."Orders" "Sales"."Orders""#);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn a_quoted_name_comes_back(schema in "[aB.\"`; ]{1,6}", table in "[aB.\"`; ]{1,6}") {
            for dialect in [Dialect::Postgres, Dialect::MySql] {
                let name = TableName { dialect, schema: Some(schema.clone()), table: table.clone() };
                prop_assert_eq!(TableName::candidates(dialect, &name.to_string()).unwrap(), [name]);
            }
        }
    }
}
