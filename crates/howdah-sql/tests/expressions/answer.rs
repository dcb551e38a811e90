//! What a query gave, in the form that `Answers.java` prints.

use std::fmt;
use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Clone, Deserialize, Serialize)]
#[serde(untagged)]
pub(crate) enum Answer {
    Rows { types: Vec<String>, rows: Vec<Value> },
    Error { error: String },
}

impl Answer {
    pub(crate) fn rows(&self) -> &[Value] {
        match self {
            Self::Rows { rows, .. } => rows,
            Self::Error { error } => panic!("{error}"),
        }
    }

    pub(crate) fn is_error(&self) -> bool {
        matches!(self, Self::Error { .. })
    }

    /// Whether it tells the user that Howdah lacks something, rather than that the query is wrong.
    pub(crate) fn is_refusal(&self) -> bool {
        matches!(self, Self::Error { error } if error.contains("not supported"))
    }

    /// The rows of all, one after another.
    pub(crate) fn joined<'a>(answers: impl Iterator<Item = &'a Self>) -> Self {
        let join = |all, next| match (all, next) {
            (Self::Rows { types, rows }, Self::Rows { rows: more, .. }) => {
                Self::Rows { types, rows: [rows, more].concat() }
            }
            (_, error) => error,
        };
        answers.cloned().reduce(join).unwrap()
    }

    pub(crate) fn agrees(&self, spark: &Self, is_approximate: bool) -> bool {
        match (self, spark) {
            (Self::Rows { types, rows }, Self::Rows { types: their_types, rows: their_rows }) => {
                types.iter().cloned().eq(their_types.iter().map(|name| without_units(name)))
                    && same(rows, their_rows, is_approximate)
            }
            _ => self.is_error() && spark.is_error(),
        }
    }
}

/// Arrow's types do not say which units an interval is printed in. `typeof` and casts to text compare those.
fn without_units(name: &str) -> String {
    let name = MONTHS.replace_all(name, "months").into_owned();
    MICROS.replace_all(&name, "micros").into_owned()
}

static MONTHS: LazyLock<Regex> = LazyLock::new(|| Regex::new("interval (year|month)( to month)?").unwrap());
static MICROS: LazyLock<Regex> =
    LazyLock::new(|| Regex::new("interval (day|hour|minute|second)( to [a-z]+)?").unwrap());

fn same(ours: &[Value], theirs: &[Value], is_approximate: bool) -> bool {
    let float = |value: &Value| value["float"].as_str().unwrap().parse::<f64>().unwrap();
    let same_value = |pair: (&Value, &Value)| match pair {
        (Value::Array(ours), Value::Array(theirs)) => same(ours, theirs, is_approximate),
        (ours @ Value::Object(_), theirs @ Value::Object(_)) => {
            let (ours, theirs) = (float(ours), float(theirs));
            let is_near = ours == theirs || (theirs.is_finite() && (ours - theirs).abs() <= theirs.abs() * 1e-14);
            ours.to_bits() == theirs.to_bits() || (ours.is_nan() && theirs.is_nan()) || (is_approximate && is_near)
        }
        (ours, theirs) => ours == theirs,
    };
    ours.len() == theirs.len() && ours.iter().zip(theirs).all(same_value)
}

impl fmt::Display for Answer {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Rows { types, rows } => {
                write!(out, "{} {:.600}", types.join(" "), Value::from(rows.clone()).to_string())
            }
            Self::Error { error } => write!(out, "error: {error:.300}"),
        }
    }
}
