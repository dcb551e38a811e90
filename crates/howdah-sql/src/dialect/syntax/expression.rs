//! Operators and predicates, with Spark's precedence.

use super::cursor::Parser;
use super::lexer::Token;
use super::{Expr, Item, Kind};
use crate::Result;

/// The binary operators, from those that bind least. `NOT` and the predicates come after `AND`.
const LEVELS: [&str; 9] =
    ["or", "and", "= == <> != < <= > >= <=> !< !>", "|", "^", "&", "<< >> >>>", "+ - ||", "* / % div"];
const COMPARISONS: usize = 2;

const UNSUPPORTED_AFTER_VALUE: &[(&str, &str)] = &[
    ("collate", "compare lower(...) of both sides"),
    ("at time zone", "use from_utc_timestamp, to_utc_timestamp or SET TIME ZONE"),
    ("similar to", "use LIKE or RLIKE"),
    ("~", "use RLIKE"),
    ("=>", "give a function's arguments by position"),
    (":", "use get_json_object, or slice for a part of an array"),
];

impl Parser<'_> {
    pub(super) fn expression(&mut self) -> Result<Expr> {
        self.nested(|parser| parser.chain(0))
    }

    pub(super) fn expressions(&mut self) -> Result<Vec<Expr>> {
        self.list(Self::expression)
    }

    /// An expression with no `AND`, `OR` or predicate outside parentheses.
    pub(super) fn value(&mut self) -> Result<Expr> {
        self.nested(|parser| parser.chain(COMPARISONS))
    }

    fn chain(&mut self, level: usize) -> Result<Expr> {
        let operand = |parser: &mut Self| match level + 1 {
            COMPARISONS => parser.negation(),
            next if next == LEVELS.len() => parser.prefixed(),
            next => parser.chain(next),
        };
        let is_of_level = |symbol: &str| LEVELS[level].split(' ').any(|own| own == symbol);
        let (first, mut rest) = (operand(self)?, Vec::new());
        while let Some((symbol, tokens)) = self.operator().filter(|(symbol, _)| is_of_level(symbol)) {
            (0..tokens).for_each(|_| drop(self.advance()));
            if level == COMPARISONS && self.is_any(0, "any some all") && self.is_any(1, "(") && self.is_query(2) {
                return self.refuse("ANY and ALL before a subquery are not supported; use IN, EXISTS, min or max");
            }
            rest.push((symbol, operand(self)?));
        }
        let at = first.at;
        Ok(match first.kind {
            _ if rest.is_empty() => first,
            // Tools write `((a OR b) OR c)`, which is one chain too.
            Kind::Chain(first, mut before) if is_of_level(before[0].0) => {
                before.append(&mut rest);
                Kind::Chain(first, before).at(at)
            }
            _ => Kind::Chain(Box::new(first), rest).at(at),
        })
    }

    /// The operator that comes next, and how many tokens it has.
    fn operator(&self) -> Option<(&'static str, usize)> {
        let is_arrow = |ahead| self.is_any(ahead, ">") && self.is_attached(ahead);
        match self.peek(0) {
            Token::Symbol(">") if is_arrow(1) => Some(if is_arrow(2) { (">>>", 3) } else { (">>", 2) }),
            Token::Symbol(symbol) => Some((symbol, 1)),
            Token::Word(word) => {
                ["or", "and", "div"].into_iter().find(|own| own.eq_ignore_ascii_case(word)).map(|own| (own, 1))
            }
            _ => None,
        }
    }

    fn negation(&mut self) -> Result<Expr> {
        let at = self.position();
        if self.takes("not") || self.takes("!") {
            return Ok(Kind::Prefix("NOT", Box::new(self.nested(Self::negation)?)).at(at));
        }
        let value = self.chain(COMPARISONS)?;
        let is_predicate = |parser: &Self, ahead| parser.is_any(ahead, "between in like ilike rlike regexp");
        let is_negated = self.is_any(0, "not !") && is_predicate(self, 1) && self.takes_any("not !").is_some();
        let predicate = match self.takes_any("is between in like ilike rlike regexp") {
            None => return Ok(value),
            Some("is") => return self.is_predicate(value),
            Some("between") => {
                let low = self.value()?;
                self.expect("and")?;
                Kind::call("between", vec![value, low, self.value()?])
            }
            Some("in") if self.sees("(") && self.is_query(1) => {
                Kind::InQuery(Box::new(value), Box::new(self.parenthesized(Self::query)?))
            }
            Some("in") => Kind::call("in", [value].into_iter().chain(self.parenthesized(Self::expressions)?).collect()),
            Some("rlike" | "regexp") => Kind::call("rlike", vec![value, self.value()?]),
            Some(like) if self.is_any(0, "any some all") && self.is_any(1, "(") => {
                let joiner = if self.takes_any("any some all") == Some("all") { "and" } else { "or" };
                let patterns = self.parenthesized(Self::expressions)?.into_iter();
                let tests = patterns.map(|pattern| {
                    (joiner, negated(Kind::call(like, vec![value.clone(), pattern]).at(at), is_negated))
                });
                return Ok(Kind::Chain(Box::new(Kind::literal(joiner == "and").at(at)), tests.collect()).at(at));
            }
            Some(like) => {
                let mut args = vec![value, self.value()?];
                args.extend(self.after("escape", Self::text)?.map(|escape| Kind::literal(escape).at(at)));
                Kind::call(like, args)
            }
        };
        Ok(negated(predicate.at(at), is_negated))
    }

    fn is_predicate(&mut self, value: Expr) -> Result<Expr> {
        let (at, is_negated) = (value.at, self.takes("not"));
        let (other, is_negated) = match self.takes_any("null unknown true false") {
            Some("null" | "unknown") => {
                return Ok(Kind::call(if is_negated { "isnotnull" } else { "isnull" }, vec![value]).at(at));
            }
            Some(truth) => (Kind::literal(truth == "true").at(at), is_negated),
            None if self.takes("distinct from") => (self.value()?, !is_negated),
            None => return self.expected("NULL, TRUE, FALSE or DISTINCT FROM"),
        };
        Ok(negated(Kind::Chain(Box::new(value), vec![("<=>", other)]).at(at), is_negated))
    }

    fn prefixed(&mut self) -> Result<Expr> {
        let at = self.position();
        let is_number = self.sees("-") && matches!(self.peek(1), Token::Number(..));
        if !is_number && let Some(symbol) = self.takes_any("- + ~") {
            return Ok(Kind::Prefix(symbol, Box::new(self.nested(Self::prefixed)?)).at(at));
        }
        let mut value = self.primary()?.at(at);
        if self.is_any(0, "[ . ::") {
            value = self.nested(|parser| parser.suffixed(value))?;
        }
        self.refuse_any(UNSUPPORTED_AFTER_VALUE)?;
        Ok(value)
    }

    fn suffixed(&mut self, mut value: Expr) -> Result<Expr> {
        while let Some(symbol) = self.takes_any("[ . ::") {
            let (at, inner) = (value.at, Box::new(value));
            let kind = match symbol {
                "[" => {
                    let index = self.expression()?;
                    self.expect("]")?;
                    Kind::Subscript(inner, Box::new(index))
                }
                "." => Kind::Field(inner, self.name()?),
                _ => Kind::Cast { value: inner, to: self.data_type()?, is_lenient: false },
            };
            value = kind.at(at);
            self.deepen()?;
        }
        Ok(value)
    }

    fn primary(&mut self) -> Result<Kind> {
        if let Some(literal) = self.literal()? {
            return Ok(literal);
        }
        match self.peek(0) {
            Token::Symbol("(") if self.is_any(self.after_parentheses(0), "->") => {
                let parameters = self.names()?;
                self.lambda(parameters)
            }
            Token::Symbol("(") if self.is_query(1) => Ok(Kind::Subquery(Box::new(self.parenthesized(Self::query)?))),
            Token::Symbol("(") => {
                let mut items = self.parenthesized(|parser| parser.list(Self::field_value))?;
                Ok(if items.len() == 1 && items[0].aliases.is_empty() {
                    items.remove(0).expr.kind
                } else {
                    Kind::Struct(items)
                })
            }
            Token::Symbol("*") => self.star(Vec::new()),
            Token::Symbol(":") => {
                self.advance();
                Ok(Kind::Parameter(self.name()?))
            }
            Token::Symbol("?") => self.refuse("parameters are named, as in :day"),
            Token::Symbol("[") => self.refuse("an array is written array(1, 2)"),
            _ if self.sees("case") && !self.is_any(1, ", ) from .") => self.case(),
            _ if !self.is_name(0) || self.is_any(0, "from select where when then") => self.expected("an expression"),
            _ if self.is_any(1, "(") => self.call(),
            _ => {
                let name = self.dotted_name()?;
                match () {
                    () if self.sees("->") && name.len() == 1 => self.lambda(name),
                    () if self.takes(".") => self.star(name),
                    () => Ok(Kind::Name(name)),
                }
            }
        }
    }

    /// A value in a struct, which may have a name.
    pub(super) fn field_value(&mut self) -> Result<Item> {
        Ok(Item { expr: self.expression()?, aliases: self.after("as", Self::name)?.into_iter().collect() })
    }

    fn lambda(&mut self, parameters: Vec<String>) -> Result<Kind> {
        self.expect("->")?;
        Ok(Kind::Lambda(parameters, Box::new(self.expression()?)))
    }

    fn star(&mut self, qualifier: Vec<String>) -> Result<Kind> {
        self.expect("*")?;
        self.refuse_any(&[
            ("exclude", "write * EXCEPT (...)"),
            ("replace", "write * EXCEPT (...), and the new columns"),
        ])?;
        let has_exceptions = self.sees("except (") && !self.is_query(2) && self.takes("except");
        Ok(Kind::Star { qualifier, except: if has_exceptions { self.names()? } else { Vec::new() } })
    }

    fn case(&mut self) -> Result<Kind> {
        self.expect("case")?;
        let operand = (!self.sees("when")).then(|| self.expression()).transpose()?.map(Box::new);
        let mut arms = Vec::new();
        while arms.is_empty() || self.sees("when") {
            self.expect("when")?;
            let test = self.expression()?;
            self.expect("then")?;
            arms.push((test, self.expression()?));
        }
        let otherwise = self.after("else", Self::expression)?.map(Box::new);
        self.expect("end")?;
        Ok(Kind::Case { operand, arms, otherwise })
    }
}

fn negated(test: Expr, is_negated: bool) -> Expr {
    let at = test.at;
    if is_negated { Kind::Prefix("NOT", Box::new(test)).at(at) } else { test }
}
