//! Queries, set operations and the clauses of `SELECT`.

use super::cursor::Parser;
use super::{Alias, Body, Expr, Grouping, Item, Kind, Order, Query, Select, SetKind, SetOperator};
use crate::Result;
use crate::dialect::limits::MOST_GROUPING_SETS;

type Sets = Vec<Vec<usize>>;

const UNSUPPORTED_AFTER_QUERY: &[(&str, &str)] = &[
    ("fetch", "use LIMIT"),
    ("|>", "nest the steps as subqueries, or name them in WITH"),
    ("for", ""),
    ("into", "use INSERT, CREATE TABLE ... AS or COPY"),
];

impl Parser<'_> {
    /// Whether a query starts at the token `ahead`, rather than an expression or a join that starts with a subquery.
    pub(super) fn is_query(&self, mut ahead: usize) -> bool {
        while self.is_any(ahead, "(") {
            if !self.is_any(self.after_parentheses(ahead), ") union intersect except minus order limit offset") {
                return false;
            }
            ahead += 1;
        }
        let is_column = self.is_any(ahead + 1, ", ) . [ = < > is in *");
        self.is_any(ahead, "select from") || (self.is_any(ahead, "with values table") && !is_column)
    }

    pub(super) fn query(&mut self) -> Result<Query> {
        self.nested(|parser| {
            if parser.sees("with recursive") && !parser.is_any(2, "as (") {
                return parser.refuse("WITH RECURSIVE is not supported");
            }
            let with = parser.after("with", |parser| parser.list(Self::named_query))?.unwrap_or_default();
            let mut query = Query { with, ..Query::of(parser.sets("union except minus")?) };
            query.order = parser.ordering()?;
            if !parser.takes("limit all") {
                query.limit = parser.after("limit", Self::expression)?;
            }
            query.offset = parser.after("offset", Self::expression)?;
            if query.limit.is_none() {
                query.limit = parser.after("limit", Self::expression)?;
            }
            parser.refuse_any(UNSUPPORTED_AFTER_QUERY)?;
            Ok(query)
        })
    }

    pub(super) fn named_query(&mut self) -> Result<(Alias, Query)> {
        let table = self.name()?;
        let columns = if self.sees("(") && !self.is_query(1) { self.names()? } else { Vec::new() };
        self.takes("as");
        Ok((Alias { table, columns }, self.parenthesized(Self::query)?))
    }

    /// One sorted partition has all that `SORT BY`, `DISTRIBUTE BY` and `CLUSTER BY` promise.
    fn ordering(&mut self) -> Result<Vec<Order>> {
        let orders = |parser: &mut Self| parser.list(Self::order);
        let mut order = None;
        for clause in ["order by", "cluster by", "distribute by", "sort by"] {
            order = self.after(clause, orders)?.or(order);
            if clause == "order by" && order.is_some() {
                break;
            }
        }
        Ok(order.unwrap_or_default())
    }

    pub(super) fn order(&mut self) -> Result<Order> {
        let expr = self.expression()?;
        let is_ascending = self.takes_any("asc desc") != Some("desc");
        let nulls_first = self.takes("nulls first") || (!self.takes("nulls last") && is_ascending);
        Ok(Order { expr, is_ascending, nulls_first })
    }

    fn sets(&mut self, words: &'static str) -> Result<Body> {
        let operand = |parser: &mut Self| if words == "intersect" { parser.body() } else { parser.sets("intersect") };
        let (first, mut rest) = (operand(self)?, Vec::new());
        while let Some(word) = self.takes_any(words) {
            let kind = match word {
                "union" => SetKind::Union,
                "intersect" => SetKind::Intersect,
                _ => SetKind::Except,
            };
            let keeps_duplicates = self.takes_any("all distinct") == Some("all");
            self.refuse_any(&[("by name", "list the columns in the same order")])?;
            rest.push((SetOperator { kind, keeps_duplicates }, operand(self)?));
        }
        Ok(if rest.is_empty() { first } else { Body::Sets(Box::new(first), rest) })
    }

    fn body(&mut self) -> Result<Body> {
        let at = self.position();
        if self.sees("(") {
            return Ok(Body::Query(Box::new(self.parenthesized(Self::query)?)));
        }
        if self.sees("values") || self.takes("table") {
            return Ok(Query::all_of(self.table()?, at).body);
        }
        match self.after("from", Self::from)? {
            Some(from) if !self.sees("select") => Ok(Query::all_of(from, at).body),
            from => Ok(Body::Select(Box::new(self.select(Select { from, ..Select::default() })?))),
        }
    }

    fn select(&mut self, mut select: Select) -> Result<Select> {
        self.refuse_any(&[("insert", "write each INSERT as a statement that starts with it")])?;
        self.expect("select")?;
        self.refuse_any(&[("distinct on", "keep the rows whose row_number() is 1"), ("transform ( *", "")])?;
        select.is_distinct = !self.is_any(1, ", from") && self.takes_any("distinct all") == Some("distinct");
        select.items = self.list(Self::item)?;
        if select.from.is_none() {
            select.from = self.after("from", Self::from)?;
        }
        if select.from.is_none() && self.sees("lateral view") {
            select.from = Some(self.steps_from_one_row()?);
        }
        select.filter = self.after("where", Self::expression)?;
        select.grouping = self.after("group by", Self::grouping)?;
        select.having = self.after("having", Self::expression)?;
        select.qualify = self.after("qualify", Self::expression)?;
        let named_window =
            |parser: &mut Self| Ok((parser.name()?, parser.expect("as").and_then(|()| parser.window())?));
        select.windows = self.after("window", |parser| parser.list(named_window))?.unwrap_or_default();
        if select.qualify.is_none() {
            select.qualify = self.after("qualify", Self::expression)?;
        }
        Ok(select)
    }

    pub(super) fn item(&mut self) -> Result<Item> {
        let expr = self.expression()?;
        let has_several = self.sees("as (") && self.takes("as");
        Ok(Item { expr, aliases: if has_several { self.names()? } else { self.alias()?.into_iter().collect() } })
    }

    fn grouping(&mut self) -> Result<Grouping> {
        if !self.is_any(1, ", .") && self.takes("all") {
            return Ok(Grouping::All);
        }
        let (mut keys, mut sets, mut has_sets) = (Vec::new(), vec![Vec::new()], false);
        self.list(|parser| {
            has_sets |= parser.sees_sets();
            let factor = if parser.sees_sets() {
                parser.sets_of(&mut keys)?
            } else {
                vec![add_keys(&mut keys, vec![parser.expression()?])]
            };
            parser.check_sets(sets.len() * factor.len())?;
            sets = sets.iter().flat_map(|set| factor.iter().map(move |more| [&set[..], more].concat())).collect();
            Ok(())
        })?;
        let singles: Sets = (0..keys.len()).map(|key| vec![key]).collect();
        let sets = match () {
            () if has_sets => Some(sets),
            () if self.takes("with rollup") => Some(rollup(&singles)),
            () if self.takes("with cube") => Some(self.cube(&singles)?),
            () => self.sees("grouping sets").then(|| self.sets_of(&mut keys)).transpose()?,
        };
        Ok(Grouping::Keys { keys, sets })
    }

    fn sees_sets(&self) -> bool {
        self.sees("rollup (") || self.sees("cube (") || self.sees("grouping sets")
    }

    /// A `ROLLUP`, a `CUBE`, `GROUPING SETS`, or one set inside those. Its expressions are added to `keys`.
    fn sets_of(&mut self, keys: &mut Vec<Expr>) -> Result<Sets> {
        if !self.sees_sets() {
            let set = match self.takes("( )") {
                true => Vec::new(),
                false => row(self.expression()?),
            };
            return Ok(vec![add_keys(keys, set)]);
        }
        let kind = self.takes_any("rollup cube");
        self.takes("grouping sets");
        let parts =
            self.nested(|parser| parser.parenthesized(|parser| parser.list(|parser| parser.sets_of(keys))))?.concat();
        self.check_sets(parts.len())?;
        match kind {
            Some("rollup") => Ok(rollup(&parts)),
            Some(_) => self.cube(&parts),
            None => Ok(parts),
        }
    }

    fn cube(&self, parts: &[Vec<usize>]) -> Result<Sets> {
        self.check_sets(2_usize.saturating_pow(parts.len() as u32))?;
        let subset = |left_out: usize| {
            let kept = parts.iter().enumerate().filter(|(index, _)| left_out >> index & 1 == 0);
            kept.flat_map(|(_, part)| part.clone()).collect()
        };
        Ok((0..1 << parts.len()).map(subset).collect())
    }

    fn check_sets(&self, count: usize) -> Result<()> {
        if count > MOST_GROUPING_SETS {
            return self.refuse(format!("GROUP BY makes more than the limit of {MOST_GROUPING_SETS} grouping sets"));
        }
        Ok(())
    }
}

fn add_keys(keys: &mut Vec<Expr>, new: Vec<Expr>) -> Vec<usize> {
    let first = keys.len();
    keys.extend(new);
    (first..keys.len()).collect()
}

fn rollup(parts: &[Vec<usize>]) -> Sets {
    (0..=parts.len()).rev().map(|kept| parts[..kept].concat()).collect()
}

/// The values of `(a, b)`, or else the one value.
pub(super) fn row(expr: Expr) -> Vec<Expr> {
    match expr.kind {
        Kind::Struct(items) => items.into_iter().map(|item| item.expr).collect(),
        _ => vec![expr],
    }
}
