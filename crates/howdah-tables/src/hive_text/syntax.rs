//! The separators of `LazySimpleSerDe`: one byte for each level of nesting.

use std::borrow::Cow;

use arrow::datatypes::DataType;
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::error::refuse;
use crate::options::Options;
use crate::types::key_and_value;

const FIELD: &str = "field.delim";
const FORMAT: &str = "serialization.format";
/// Hive 2 and Spark use the second spelling.
const COLLECTION: [&str; 2] = ["collection.delim", "colelction.delim"];
const KEY: &str = "mapkey.delim";
const ESCAPE: &str = "escape.delim";
const NULL: &str = "serialization.null.format";
const TAKES_REST: &str = "serialization.last.column.takes.rest";
const MORE_LEVELS: &str = "hive.serialization.extend.nesting.levels";
const ALL_LEVELS: &str = "hive.serialization.extend.additional.nesting.levels";
pub(super) const PROPERTIES: [&str; 10] =
    [FIELD, FORMAT, COLLECTION[0], COLLECTION[1], KEY, ESCAPE, NULL, TAKES_REST, MORE_LEVELS, ALL_LEVELS];

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Syntax {
    /// That of a row's fields comes first.
    pub(super) separators: Vec<u8>,
    pub(super) escape: Option<u8>,
    pub(super) null: String,
    pub(super) last_takes_rest: bool,
}

impl Syntax {
    pub(super) fn new(options: &mut Options) -> Result<Self> {
        let field = options.text(&[FIELD])?.or(options.text(&[FORMAT])?);
        let chosen = [byte(field, 1), byte(options.text(&COLLECTION)?, 2), byte(options.text(&[KEY])?, 3)];
        let further = (4..=8).chain([11]).chain(14..=26).chain(28..=31).chain(128..=255);
        let levels = match (options.flag(&[ALL_LEVELS])?, options.flag(&[MORE_LEVELS])?) {
            (Some(true), _) => usize::MAX,
            (_, Some(true)) => 24,
            _ => 8,
        };
        Ok(Self {
            separators: chosen.into_iter().chain(further).take(levels).collect(),
            escape: options.text(&[ESCAPE])?.map(|text| byte(Some(text), b'\\')),
            null: options.text(&[NULL])?.unwrap_or_else(|| "\\N".into()),
            last_takes_rest: options.flag(&[TAKES_REST])?.unwrap_or(false),
        })
    }

    /// Refuses the column `name` if it needs more separators than there are.
    pub(super) fn check_depth(&self, name: &str, data_type: &DataType) -> Result<()> {
        if 1 + depth(data_type) > self.separators.len() {
            let most = self.separators.len();
            refuse!("the column {name} is nested deeper than Hive text's {most} separators allow; see {ALL_LEVELS}");
        }
        Ok(())
    }

    /// What comes before the first separator of `level` that is not escaped, and what comes after it.
    #[inline]
    pub(super) fn cut<'a>(&self, bytes: &'a [u8], level: usize) -> (&'a [u8], Option<&'a [u8]>) {
        let (separator, mut from) = (self.separators[level], 0);
        let found = loop {
            let Some(escape) = self.escape else { break memchr::memchr(separator, bytes) };
            match bytes.get(from..).and_then(|rest| memchr::memchr2(separator, escape, rest)) {
                Some(at) if bytes[from + at] != separator => from += at + 2,
                found => break found.map(|at| from + at),
            }
        };
        found.map_or((bytes, None), |at| (&bytes[..at], Some(&bytes[at + 1..])))
    }

    /// The items of a list or map.
    pub(super) fn items<'a>(&self, bytes: &'a [u8], level: usize) -> impl Iterator<Item = &'a [u8]> {
        let mut rest = Some(bytes).filter(|bytes| !bytes.is_empty());
        std::iter::from_fn(move || {
            let item;
            (item, rest) = self.cut(rest?, level);
            Some(item)
        })
    }

    /// The fields that are present of a row or struct that has `count`.
    pub(super) fn fields<'a>(&self, bytes: &'a [u8], level: usize, count: usize) -> impl Iterator<Item = &'a [u8]> {
        let mut rest = Some(bytes);
        (1..=count).map_while(move |number| {
            let field;
            (field, rest) =
                if number == count && self.last_takes_rest { (rest?, None) } else { self.cut(rest?, level) };
            Some(field)
        })
    }

    pub(super) fn unescape<'a>(&self, bytes: &'a [u8]) -> Cow<'a, [u8]> {
        let Some(escape) = self.escape.filter(|escape| bytes.contains(escape)) else { return bytes.into() };
        let (mut plain, mut rest) = (Vec::with_capacity(bytes.len()), bytes.iter().copied());
        while let Some(byte) = rest.next() {
            plain.push(match if byte == escape { rest.next() } else { None } {
                Some(b'n') => b'\n',
                Some(b'r') => b'\r',
                escaped => escaped.unwrap_or(byte),
            });
        }
        plain.into()
    }
}

/// As in Hive, a number from -128 to 127 is that byte, and any other text stands for its first character.
fn byte(text: Option<String>, default: u8) -> u8 {
    let text = text.unwrap_or_default();
    text.parse::<i8>().map(|number| number as u8).unwrap_or_else(|_| text.chars().next().map_or(default, |it| it as u8))
}

fn depth(data_type: &DataType) -> usize {
    match data_type {
        DataType::List(item) => 1 + depth(item.data_type()),
        DataType::Map(entries, _) => 2 + depth(key_and_value(entries).0).max(depth(key_and_value(entries).1)),
        DataType::Struct(fields) => 1 + fields.iter().map(|field| depth(field.data_type())).max().unwrap_or(0),
        _ => 0,
    }
}
