//! Tables, joins and what else `FROM` takes.

use datafusion::common::JoinType;

use super::cursor::Parser;
use super::lexer::Token;
use super::query::row;
use super::{Alias, Body, Call, Condition, From, Item, Kind, Name, Query, Source, Step, TableName};
use crate::Result;

const FORMATS: &str = "parquet csv json text orc avro delta binaryfile xml";

const JOINS: &[(&str, JoinType)] = &[
    ("join", JoinType::Inner),
    ("inner join", JoinType::Inner),
    ("cross join", JoinType::Inner),
    ("left join", JoinType::Left),
    ("left outer join", JoinType::Left),
    ("right join", JoinType::Right),
    ("right outer join", JoinType::Right),
    ("full join", JoinType::Full),
    ("full outer join", JoinType::Full),
    ("semi join", JoinType::LeftSemi),
    ("left semi join", JoinType::LeftSemi),
    ("anti join", JoinType::LeftAnti),
    ("left anti join", JoinType::LeftAnti),
];

/// The table that a parameter names. Text with a slash that is no name is a path.
pub(in crate::dialect) fn parse_table_name(text: &str) -> Result<TableName> {
    let name = Parser::new(text).and_then(|mut parser| {
        let name = parser.plain_table_name()?;
        if *parser.peek(0) == Token::End { Ok(name) } else { parser.expected("the end of a table's name") }
    });
    name.or_else(|error| {
        if text.contains('/') { Ok(TableName::Path { format: None, path: text.to_owned() }) } else { Err(error) }
    })
}

impl Parser<'_> {
    pub(super) fn from(&mut self) -> Result<From> {
        let first = self.table()?;
        self.steps(first)
    }

    /// For a `LATERAL VIEW` with no `FROM`.
    pub(super) fn steps_from_one_row(&mut self) -> Result<From> {
        let source = Source::Query(Box::new(Query::of(Body::Values(vec![Vec::new()]))));
        self.steps(From { source, steps: Vec::new() })
    }

    fn steps(&mut self, mut from: From) -> Result<From> {
        loop {
            let is_natural = self.takes("natural");
            let join = JOINS.iter().find(|(words, _)| self.takes(words)).map(|(_, kind)| *kind);
            let step = match join {
                Some(kind) => self.join(kind, is_natural)?,
                None if is_natural => return self.expected("JOIN"),
                None if self.takes(",") => self.join(JoinType::Inner, false)?,
                None if self.takes("lateral view") => self.lateral_view()?,
                None if self.takes("pivot") => self.parenthesized(Self::pivot)?,
                None if self.takes("unpivot") => self.unpivot()?,
                None => return Ok(from),
            };
            let may_have_alias = matches!(step, Step::Pivot { .. } | Step::Unpivot { .. });
            from.steps.push(step);
            if may_have_alias {
                from.steps.extend(self.table_alias()?.map(Step::Alias));
            }
        }
    }

    fn join(&mut self, kind: JoinType, is_natural: bool) -> Result<Step> {
        if self.takes("lateral") {
            if self.sees("(") || !matches!(kind, JoinType::Inner | JoinType::Left) {
                return self
                    .refuse("LATERAL is supported only before a generator such as explode; join on a key instead");
            }
            let (call, alias) = (self.table_function()?, self.table_alias()?.unwrap_or_default());
            self.takes("on true");
            return Ok(Step::Generate { call, is_outer: kind == JoinType::Left, alias });
        }
        let right = self.table()?;
        let condition = match () {
            () if is_natural => Condition::Natural,
            () if self.takes("on") => Condition::On(self.expression()?),
            () if self.takes("using") => Condition::Using(self.names()?),
            () => Condition::None,
        };
        Ok(Step::Join(kind, right, condition))
    }

    fn lateral_view(&mut self) -> Result<Step> {
        let is_outer = self.takes("outer");
        let call = self.table_function()?;
        let table = if self.sees("as") { String::new() } else { self.name()? };
        let mut columns: Vec<_> = self.alias()?.into_iter().collect();
        while !columns.is_empty() && self.takes(",") {
            columns.push(self.name()?);
        }
        Ok(Step::Generate { call, is_outer, alias: Alias { table, columns } })
    }

    fn pivot(&mut self) -> Result<Step> {
        let aggregates = self.list(Self::item)?;
        self.expect("for")?;
        let column = self.value()?;
        self.expect("in")?;
        Ok(Step::Pivot { aggregates, column, values: self.items()? })
    }

    fn unpivot(&mut self) -> Result<Step> {
        let keeps_nulls = !self.takes("exclude nulls") && self.takes("include nulls");
        self.parenthesized(|parser| {
            let values = if parser.sees("(") { parser.names()? } else { vec![parser.name()?] };
            parser.expect("for")?;
            let label = parser.name()?;
            parser.expect("in")?;
            Ok(Step::Unpivot { values, label, columns: parser.items()?, keeps_nulls })
        })
    }

    fn items(&mut self) -> Result<Vec<Item>> {
        self.parenthesized(|parser| parser.list(Self::item))
    }

    fn table_function(&mut self) -> Result<Call> {
        match self.call()? {
            Kind::Call(call) if call.is_plain() => Ok(*call),
            _ => self.refuse("only a function that gives rows, such as range or explode, can be a table"),
        }
    }

    /// One table, with its sample and its alias.
    pub(super) fn table(&mut self) -> Result<From> {
        let (at, steps) = (self.position(), Vec::new());
        let mut from = match () {
            () if self.sees("(") && self.is_query(1) => {
                From { source: Source::Query(Box::new(self.parenthesized(Self::query)?)), steps }
            }
            () if self.sees("(") => self.nested(|parser| parser.parenthesized(Self::from))?,
            () if self.takes("values") => {
                let rows = self.list(|parser| parser.expression().map(row))?;
                From { source: Source::Query(Box::new(Query::of(Body::Values(rows)))), steps }
            }
            () if self.is_any(1, "(") && !self.sees("identifier") => {
                From { source: Source::Call(Box::new(self.table_function()?)), steps }
            }
            () => From { source: Source::Table(self.table_name()?, Some(at)), steps },
        };
        let as_of = "read the files of that version instead";
        self.refuse_any(&[("version as of", as_of), ("timestamp as of", as_of), ("for", as_of)])?;
        from.steps.extend(self.after("tablesample", Self::sample)?);
        from.steps.extend(self.table_alias()?.map(Step::Alias));
        from.steps.extend(self.after("tablesample", Self::sample)?);
        Ok(from)
    }

    fn sample(&mut self) -> Result<Step> {
        if !self.sees("(") || !self.is_any(self.after_parentheses(0) - 2, "rows") {
            return self.refuse(
                "TABLESAMPLE is supported only with ROWS, since a task that runs again would draw other rows; for 1 \
                 percent, write WHERE pmod(xxhash64(key), 100) < 1",
            );
        }
        self.expect("(")?;
        let rows = self.value()?;
        self.expect("rows )")?;
        self.refuse_any(&[("repeatable", "TABLESAMPLE with ROWS takes the first rows")])?;
        Ok(Step::Limit(rows))
    }

    fn table_alias(&mut self) -> Result<Option<Alias>> {
        let Some(table) = self.alias()? else { return Ok(None) };
        Ok(Some(Alias { table, columns: if self.sees("(") { self.names()? } else { Vec::new() } }))
    }

    pub(super) fn table_name(&mut self) -> Result<TableName> {
        let name = match () {
            () if self.takes("identifier ( :") => {
                let parameter = self.name()?;
                self.expect(")").map(|()| TableName::Parameter(parameter))?
            }
            () if self.sees("identifier (") && self.takes("identifier") => {
                parse_table_name(&self.parenthesized(Self::text)?)?
            }
            () if self.sees(":") => {
                return self.refuse("a parameter is a value; to name a table or a path, write IDENTIFIER(:name)");
            }
            () if self.is_text(0) => TableName::Path { format: None, path: self.text()? },
            () => self.plain_table_name()?,
        };
        self.tables.push(name.clone());
        Ok(name)
    }

    fn plain_table_name(&mut self) -> Result<TableName> {
        if self.is_any(0, FORMATS) && self.is_any(1, ".") {
            let format = Some(self.name()?.to_ascii_lowercase());
            self.expect(".")?;
            return Ok(TableName::Path { format, path: self.name()? });
        }
        Ok(match self.declared_name()? {
            Name { database: None, table: path } if path.contains('/') => TableName::Path { format: None, path },
            name => TableName::Declared(name),
        })
    }

    /// The name of a table or a view, perhaps after those of its catalog and its database.
    pub(super) fn declared_name(&mut self) -> Result<Name> {
        self.takes("spark_catalog .");
        let first = self.name()?;
        let Some(table) = self.after(".", Self::name)? else { return Ok(Name::bare(first)) };
        if self.sees(".") {
            return self.refuse(format!("there is no catalog {first}; a table is named as database.table"));
        }
        Ok(Name { database: Some(first), table })
    }
}
