//! A `WHERE` on partition columns, for programs that do not link the SQL engine.
//!
//! It takes only what it can answer exactly as SQL would, and refuses the rest.

use std::sync::LazyLock;

use arrow::array::{Array, RecordBatch};
use arrow::datatypes::{DataType, Field, Schema};
use regex::Regex;

use crate::condition::Summary;
use crate::error::{excerpt, refuse};
use crate::names::is_same_name;
use crate::types::type_name;
use crate::{Bound, Comparison, Condition, Result, parse_partition_values, suggestion};

const MOST_DEPTH: usize = 64;

/// A string, a quoted name, a number, a word or a symbol.
static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r#"(?s)'(?:[^'\\]|\\.|'')*'|"(?:[^"\\]|\\.|"")*"|`(?:[^`]|``)*`|-?[0-9][\w.]*|\w+|[<>=!]+|\S"#;
    Regex::new(pattern).expect("the pattern is valid")
});

/// A test of partition columns.
pub(super) struct Filter(Condition);

/// What a filter can be about.
pub(super) struct Subject<'a> {
    pub(super) table: &'a str,
    pub(super) columns: &'a Schema,
    pub(super) keys: &'a Schema,
    /// Those of `keys` that are `CHAR`, with their widths.
    pub(super) widths: Vec<(&'a str, usize)>,
    pub(super) zone: &'a str,
}

struct Parser<'a> {
    tokens: &'a [&'a str],
    subject: &'a Subject<'a>,
}

impl Filter {
    /// Every partition passes an empty `text`.
    pub(super) fn parse(text: &str, subject: &Subject) -> Result<Self> {
        let tokens: Vec<_> = TOKEN.find_iter(text).map(|token| token.as_str()).collect();
        let mut parser = Parser { tokens: &tokens, subject };
        let condition = if tokens.is_empty() { Condition::ANY_ROW } else { parser.chain("or", true, 0)? };
        if parser.tokens.is_empty() { Ok(Self(condition)) } else { parser.expected("AND, OR or its end") }
    }

    /// Whether each row of `keys` passes.
    pub(super) fn passes(&self, keys: &RecordBatch) -> Vec<bool> {
        let summary = |row: usize, column: usize| {
            let value = keys.column(column).slice(row, 1);
            let range = Bound::of(&value).map(|value| (value.clone(), value));
            Summary { range, has_no_null: value.is_valid(0), has_only_nulls: value.is_null(0) }
        };
        (0..keys.num_rows()).map(|row| self.0.may_hold(&mut |column| summary(row, column))).collect()
    }
}

/// Each rule gives the test that its text is `wanted`, which NULL never is. That takes every `NOT` out.
impl<'a> Parser<'a> {
    fn chain(&mut self, joint: &str, wanted: bool, depth: usize) -> Result<Condition> {
        let mut terms = Vec::new();
        while terms.is_empty() || self.takes(joint) {
            terms.push(if joint == "or" { self.chain("and", wanted, depth) } else { self.term(wanted, depth) }?);
        }
        Ok(joined(terms, (joint == "and") == wanted))
    }

    fn term(&mut self, wanted: bool, depth: usize) -> Result<Condition> {
        if depth > MOST_DEPTH {
            refuse!("the filter is nested past the limit of {MOST_DEPTH} levels");
        }
        if self.takes("not") {
            return self.term(!wanted, depth + 1);
        }
        if self.takes("(") {
            let inner = self.chain("or", wanted, depth + 1)?;
            return self.expect(")").map(|()| inner);
        }
        for (word, value) in [("true", true), ("false", false)] {
            if self.takes(word) {
                return Ok(joined(Vec::new(), value == wanted));
            }
        }
        let column = self.column()?;
        if self.takes("is") {
            let is_null = self.takes("not") != wanted;
            self.expect("null")?;
            return Ok(if is_null { Condition::IsNull(column) } else { Condition::IsNotNull(column) });
        }
        self.test(column, wanted)
    }

    fn test(&mut self, column: usize, wanted: bool) -> Result<Condition> {
        for symbol in ["=", "==", "!=", "<>", "<", "<=", ">", ">="] {
            if self.takes(symbol) {
                return self.compare(column, symbol, wanted);
            }
        }
        let (wanted, mut tests) = (wanted != self.takes("not"), Vec::new());
        if self.takes("between") {
            tests.push(self.compare(column, ">=", wanted)?);
            self.expect("and")?;
            tests.push(self.compare(column, "<=", wanted)?);
            return Ok(joined(tests, wanted));
        }
        if !self.takes("in") {
            return self.expected("a comparison, IN, BETWEEN or IS NULL");
        }
        self.expect("(")?;
        while tests.is_empty() || self.takes(",") {
            tests.push(self.compare(column, "=", wanted)?);
        }
        self.expect(")").map(|()| joined(tests, !wanted))
    }

    fn compare(&mut self, column: usize, symbol: &str, wanted: bool) -> Result<Condition> {
        use Comparison::*;
        let (if_true, if_false) = match symbol {
            "!=" | "<>" => (NotEqual, Equal),
            "<" => (Less, GreaterOrEqual),
            "<=" => (LessOrEqual, Greater),
            ">" => (Greater, LessOrEqual),
            ">=" => (GreaterOrEqual, Less),
            _ => (Equal, NotEqual),
        };
        let value = self.value(self.subject.keys.field(column))?;
        Ok(Condition::Compare(column, if wanted { if_true } else { if_false }, value))
    }

    fn column(&mut self) -> Result<usize> {
        let Subject { table, columns, keys, .. } = self.subject;
        let name = match self.tokens.first() {
            Some(token) if token.len() > 1 && token.starts_with('`') => token[1..token.len() - 1].replace("``", "`"),
            Some(token) if token.starts_with(|first: char| first.is_alphabetic() || first == '_') => (*token).into(),
            _ => return self.expected("a partition column"),
        };
        self.tokens = &self.tokens[1..];
        let position = |schema: &Schema| schema.fields().iter().position(|field| is_same_name(field.name(), &name));
        let listed = Vec::from_iter(keys.fields().iter().map(|key| key.name().as_str())).join(", ");
        let listed = if listed.is_empty() { "it has none" } else { &listed };
        let nearest = suggestion(&name, columns.fields().iter().map(|field| field.name()));
        match (position(keys), position(columns)) {
            (Some(position), _) => Ok(position),
            (None, None) if !nearest.is_empty() => refuse!("{table} has no column {name}{nearest}"),
            (None, _) => refuse!(
                "the filter can use only the partition columns of {table} ({listed}), and not {name}; test that with \
                 Rdd::filter, or in SQL"
            ),
        }
    }

    /// A literal as a value of the column `key`, if SQL would compare them as that.
    fn value(&mut self, key: &Field) -> Result<Bound> {
        use DataType::*;
        let data_type = key.data_type();
        let _ = (*data_type == Date32 && self.takes("date"))
            || (matches!(data_type, Timestamp(_, Some(_))) && self.takes("timestamp"));
        let Some(token) = self.tokens.first() else { return self.expected("a value") };
        let is_string = token.len() > 1 && token.starts_with(['\'', '"']);
        let text = if is_string { unquote(token) } else { Some((*token).into()) };
        let is_exact = |text: &String| match data_type {
            Utf8 | Date32 | Timestamp(..) => is_string,
            // SQL compares a decimal with a string as doubles.
            Decimal128(_, scale) => {
                let digits = text.split_once('.').map_or(0, |(_, digits)| digits.len());
                !is_string && !text.contains(char::is_alphabetic) && digits <= *scale as usize
            }
            other => other.is_integer() || *other == Boolean,
        };
        let padded = |text: String| match self.subject.widths.iter().find(|(name, _)| name == key.name()) {
            Some(&(_, width)) => (text.chars().count() <= width).then(|| format!("{text:width$}")),
            None => Some(text),
        };
        // Any integer can be compared with any other.
        let wide = if data_type.is_integer() { key.clone().with_data_type(Int64) } else { key.clone() };
        let parse = |text: String| Bound::of(&parse_partition_values([Some(&*text)], &wide, self.subject.zone).ok()?);
        let Some(value) = text.filter(is_exact).and_then(padded).and_then(parse) else {
            let (name, kind) = (key.name(), type_name(data_type));
            refuse!(
                "the filter cannot compare the {kind} column {name} with {}; use a plain {kind}, or SQL",
                excerpt(token)
            )
        };
        self.tokens = &self.tokens[1..];
        Ok(value)
    }

    fn takes(&mut self, word: &str) -> bool {
        let is_next = self.tokens.first().is_some_and(|token| token.eq_ignore_ascii_case(word));
        self.tokens = &self.tokens[usize::from(is_next)..];
        is_next
    }

    fn expect(&mut self, word: &str) -> Result<()> {
        if self.takes(word) { Ok(()) } else { self.expected(&word.to_uppercase()) }
    }

    fn expected<T>(&self, what: &str) -> Result<T> {
        let found = self.tokens.first().map_or("its end".into(), |token| excerpt(token));
        refuse!("the filter has {found} where it needs {what}; anything more needs SQL")
    }
}

fn joined(terms: Vec<Condition>, needs_all: bool) -> Condition {
    if needs_all { Condition::All(terms) } else { Condition::Any(terms) }
}

/// The text of a string, unless it has an escape other than those of a quote and a backslash.
fn unquote(token: &str) -> Option<String> {
    let (mut letters, mut text) = (token[1..token.len() - 1].chars(), String::new());
    while let Some(letter) = letters.next() {
        let escapes = letter == '\\' || token.starts_with(letter);
        text.push(if escapes { letters.next().filter(|next| "\\'\"".contains(*next))? } else { letter });
    }
    Some(text)
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use arrow::array::{ArrayRef, Int32Array, StringArray};
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    const NUMBERS: [Option<i32>; 4] = [Some(-1), Some(2), Some(10), None];

    fn passing(text: &str) -> Result<Vec<bool>> {
        let cities = StringArray::from(vec![Some("it's"), Some("a\\b"), None, Some("10")]);
        let keys: [(_, ArrayRef); 2] =
            [("n", Arc::new(Int32Array::from(NUMBERS.to_vec()))), ("city", Arc::new(cities))];
        let keys = RecordBatch::try_from_iter(keys)?;
        let columns = Schema::try_merge([
            (*keys.schema()).clone(),
            Schema::new(vec![Field::new("total", DataType::Int64, true)]),
        ])?;
        let subject =
            Subject { table: "t", columns: &columns, keys: keys.schema_ref(), widths: Vec::new(), zone: "UTC" };
        Ok(Filter::parse(text, &subject)?.passes(&keys))
    }

    /// A filter, and its value for each of `NUMBERS` as false, NULL or true: 0, 1 or 2.
    fn any_filter() -> impl Strategy<Value = (String, [u8; 4])> {
        let test = (0..9usize, -2..12, -2..12).prop_map(|(form, a, b)| {
            let (text, holds): (_, &dyn Fn(i32) -> bool) = match form {
                0 => (format!("n = {a}"), &|n| n == a),
                1 => (format!("N<>'{a}'"), &|n| n != a),
                2 => (format!("`n` < {a}"), &|n| n < a),
                3 => (format!("n >= {a}"), &|n| n >= a),
                4 => (format!("n > {a}"), &|n| n > a),
                5 => (format!("n in ({a}, {b})"), &|n| n == a || n == b),
                6 => (format!("n NOT IN ({a},{b})"), &|n| n != a && n != b),
                7 => (format!("n not between {a} and {b}"), &|n| n < a || n > b),
                _ => return ("n is not null".into(), [2, 2, 2, 0]),
            };
            (text, NUMBERS.map(|n| n.map_or(1, |n| 2 * u8::from(holds(n)))))
        });
        test.prop_recursive(4, 12, 2, |inner| {
            (0..3, inner.clone(), inner).prop_map(|(form, (a, x), (b, y))| match form {
                0 => (format!("not ({a})"), x.map(|value| 2 - value)),
                1 => (format!("({a}) and ({b})"), std::array::from_fn(|row| x[row].min(y[row]))),
                _ => (format!("{a} or {b}"), std::array::from_fn(|row| x[row].max(y[row]))),
            })
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_filter_has_sqls_logic((text, values) in any_filter()) {
            prop_assert_eq!(passing(&text).unwrap(), values.map(|value| value == 2));
        }
    }

    #[test]
    fn strings_are_sqls() {
        assert_eq!(passing(r#"city in ('it''s', "a\\b")"#).unwrap(), [true, true, false, false]);
        assert_eq!(passing(r"city = 'it\'s' or n > 3000000000").unwrap(), [true, false, false, false]);
        assert_eq!(passing(" ").unwrap(), [true; 4]);
    }

    #[test]
    fn what_cannot_be_answered_exactly_is_refused() {
        for (text, words) in [
            ("total > 1", "only the partition columns of t (n, city)"),
            ("cty = 'a'", "did you mean city?"),
            ("city = 10", "STRING column city"),
            ("n = 1.5", "INT column n"),
            ("n = null", "INT column n"),
            (r"city = 'a\n'", "STRING column city"),
            ("city = 'a", "STRING column city"),
            ("city = 'a' 'b'", "AND, OR or its end"),
            ("city like 'a%'", "a comparison"),
            ("n = 1 + 1", "AND, OR or its end"),
            (&"(".repeat(100_000), "64 levels"),
        ] {
            let error = passing(text).unwrap_err().to_string();
            assert!(error.contains(words), "{error}");
        }
    }
}
