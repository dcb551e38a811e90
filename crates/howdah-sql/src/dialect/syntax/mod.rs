//! Spark's grammar, as far as we run it.
//!
//! sqlparser is not used: its Spark dialect has other escapes, precedences and literals, accepts clauses of other
//! databases, and backtracks exponentially on nested parentheses. This tree holds only what gets a meaning, and keeps
//! chains of operators, joins and unions flat, so that their length costs no stack.

mod call;
mod command;
mod cursor;
mod data_type;
mod definition;
mod expression;
mod from;
mod insert;
mod lexer;
mod literal;
mod query;
mod statement;
mod storage;

use std::sync::Arc;

use datafusion::arrow::datatypes::DataType;
use datafusion::common::{JoinType, ScalarValue};

use super::types::Type;
use super::value::interval::Units;

pub(crate) use command::*;
pub(crate) use data_type::{parse_lengths, parse_type};
pub(super) use from::parse_table_name;
pub(super) use lexer::Position;
pub(crate) use lexer::ends_statement;
pub(crate) use statement::parse_statements;

/// An expression that stands alone.
pub(crate) struct Constant(pub(super) Expr);

/// A query, and the tables that it names anywhere.
#[derive(Clone)]
pub(crate) struct Script {
    pub(super) query: Arc<Query>,
    pub(super) tables: Vec<TableName>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum TableName {
    Declared(Name),
    /// A quoted path, or one that follows its format as in ``parquet.`path` ``.
    Path {
        format: Option<String>,
        path: String,
    },
    /// `IDENTIFIER(:name)`.
    Parameter(String),
}

#[derive(Clone)]
pub(super) struct Query {
    pub(super) with: Vec<(Alias, Query)>,
    pub(super) body: Body,
    pub(super) order: Vec<Order>,
    pub(super) limit: Option<Expr>,
    pub(super) offset: Option<Expr>,
}

#[derive(Clone)]
pub(super) enum Body {
    Select(Box<Select>),
    Values(Vec<Vec<Expr>>),
    Query(Box<Query>),
    Sets(Box<Body>, Vec<(SetOperator, Body)>),
}

#[derive(Clone, Copy, PartialEq)]
pub(super) struct SetOperator {
    pub(super) kind: SetKind,
    pub(super) keeps_duplicates: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum SetKind {
    Union,
    Intersect,
    Except,
}

#[derive(Clone, Default)]
pub(super) struct Select {
    pub(super) is_distinct: bool,
    pub(super) items: Vec<Item>,
    pub(super) from: Option<From>,
    pub(super) filter: Option<Expr>,
    pub(super) grouping: Option<Grouping>,
    pub(super) having: Option<Expr>,
    pub(super) windows: Vec<(String, Window)>,
    pub(super) qualify: Option<Expr>,
}

/// An expression with its names, of which only a generator can have several.
#[derive(Clone)]
pub(super) struct Item {
    pub(super) expr: Expr,
    pub(super) aliases: Vec<String>,
}

#[derive(Clone)]
pub(super) enum Grouping {
    All,
    /// `sets` has positions in `keys`, if there is a `ROLLUP`, a `CUBE` or `GROUPING SETS`.
    Keys {
        keys: Vec<Expr>,
        sets: Option<Vec<Vec<usize>>>,
    },
}

#[derive(Clone)]
pub(super) struct Order {
    pub(super) expr: Expr,
    pub(super) is_ascending: bool,
    pub(super) nulls_first: bool,
}

#[derive(Clone, Default)]
pub(super) struct Alias {
    pub(super) table: String,
    pub(super) columns: Vec<String>,
}

/// Rows, and what is done to them from left to right.
#[derive(Clone)]
pub(super) struct From {
    pub(super) source: Source,
    pub(super) steps: Vec<Step>,
}

#[derive(Clone)]
pub(super) enum Source {
    Table(TableName, Option<Position>),
    Query(Box<Query>),
    Call(Box<Call>),
}

#[derive(Clone)]
pub(super) enum Step {
    Alias(Alias),
    Join(JoinType, From, Condition),
    Generate { call: Call, is_outer: bool, alias: Alias },
    Limit(Expr),
    Pivot { aggregates: Vec<Item>, column: Expr, values: Vec<Item> },
    Unpivot { values: Vec<String>, label: String, columns: Vec<Item>, keeps_nulls: bool },
}

#[derive(Clone)]
pub(super) enum Condition {
    None,
    On(Expr),
    Using(Vec<String>),
    Natural,
}

#[derive(Clone)]
pub(super) struct Expr {
    pub(super) kind: Kind,
    pub(super) at: Position,
}

/// Predicates such as `IN`, `LIKE` and `IS NULL` are calls, as they are in Spark.
#[derive(Clone)]
pub(super) enum Kind {
    Literal(ScalarValue, Option<Units>),
    /// A string in double quotes, which its writer may have meant as a column.
    Quoted(String),
    /// A date or a timestamp, whose value can depend on the session.
    Typed(DataType, String),
    Parameter(String),
    Name(Vec<String>),
    Star {
        qualifier: Vec<String>,
        except: Vec<String>,
    },
    Field(Box<Expr>, String),
    Subscript(Box<Expr>, Box<Expr>),
    Prefix(&'static str, Box<Expr>),
    /// Operators of one precedence, applied from the left.
    Chain(Box<Expr>, Vec<(&'static str, Expr)>),
    Case {
        operand: Option<Box<Expr>>,
        arms: Vec<(Expr, Expr)>,
        otherwise: Option<Box<Expr>>,
    },
    Cast {
        value: Box<Expr>,
        to: Type,
        is_lenient: bool,
    },
    Call(Box<Call>),
    Struct(Vec<Item>),
    Lambda(Vec<String>, Box<Expr>),
    Subquery(Box<Query>),
    Exists(Box<Query>),
    InQuery(Box<Expr>, Box<Query>),
}

#[derive(Clone, Default)]
pub(super) struct Call {
    /// In lower case.
    pub(super) name: String,
    pub(super) args: Vec<Expr>,
    pub(super) is_distinct: bool,
    pub(super) within_group: Option<Order>,
    pub(super) filter: Option<Expr>,
    pub(super) ignores_nulls: Option<bool>,
    pub(super) over: Option<Window>,
}

#[derive(Clone)]
pub(super) enum Window {
    Named(String),
    Defined { partition: Vec<Expr>, order: Vec<Order>, frame: Option<Box<Frame>> },
}

#[derive(Clone)]
pub(super) struct Frame {
    pub(super) is_range: bool,
    pub(super) start: Bound,
    pub(super) end: Bound,
}

/// No distance stands for `UNBOUNDED`.
#[derive(Clone)]
pub(super) enum Bound {
    Preceding(Option<Expr>),
    CurrentRow,
    Following(Option<Expr>),
}

impl Kind {
    fn at(self, at: Position) -> Expr {
        Expr { kind: self, at }
    }

    fn literal(value: impl Into<ScalarValue>) -> Self {
        Self::Literal(value.into(), None)
    }

    fn call(name: &str, args: Vec<Expr>) -> Self {
        Self::Call(Box::new(Call { name: name.to_owned(), args, ..Call::default() }))
    }
}

impl Call {
    /// Whether it has none of the clauses of an aggregate or a window function.
    pub(super) fn is_plain(&self) -> bool {
        let has_clause = self.within_group.is_some() || self.filter.is_some() || self.over.is_some();
        !self.is_distinct && !has_clause && self.ignores_nulls.is_none()
    }
}

impl Script {
    /// `SELECT * FROM name`.
    pub(crate) fn all_of(name: &Name) -> Self {
        let (table, at) = (TableName::Declared(name.clone()), Position::START);
        let from = From { source: Source::Table(table.clone(), None), steps: Vec::new() };
        Self { query: Arc::new(Query::all_of(from, at)), tables: vec![table] }
    }
}

impl Query {
    fn of(body: Body) -> Self {
        Self { with: Vec::new(), body, order: Vec::new(), limit: None, offset: None }
    }

    /// `SELECT * FROM from`.
    fn all_of(from: From, at: Position) -> Self {
        let star = Item { expr: Kind::Star { qualifier: Vec::new(), except: Vec::new() }.at(at), aliases: Vec::new() };
        Self::of(Body::Select(Box::new(Select { items: vec![star], from: Some(from), ..Select::default() })))
    }
}
