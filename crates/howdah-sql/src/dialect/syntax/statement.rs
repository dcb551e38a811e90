//! Statements.

use std::sync::Arc;

use datafusion::arrow::datatypes::FieldRef;

use super::cursor::Parser;
use super::lexer::Token;
use super::{Constant, Existing, Files, Query, Script, Statement};
use crate::Result;
use crate::dialect::limits::on_large_stack;

const USE_COPY: &str = "write a folder with COPY (query) TO 'folder'";

const UNSUPPORTED: &[(&str, &str)] = &[
    ("insert", USE_COPY),
    ("update", USE_COPY),
    ("delete", USE_COPY),
    ("merge", USE_COPY),
    ("truncate", USE_COPY),
    ("load", USE_COPY),
    ("cache", "use CREATE TEMPORARY VIEW, or COPY to keep the rows"),
    ("uncache", ""),
    ("alter", ""),
    ("analyze", ""),
    ("msck", "partition folders are listed when a table is declared"),
    ("refresh", "declare the table again"),
    ("use", "a table is a quoted path, or is declared in this session"),
    ("declare", "write :name, and give it with --param name=value"),
    ("execute", ""),
    ("prepare", ""),
    ("begin", ""),
    ("add", ""),
    ("reset", "use SET"),
];

/// The statements of `text`, which has semicolons between them.
pub(crate) fn parse_statements(text: &str) -> Result<Vec<Statement>> {
    on_large_stack(|| {
        let (mut parser, mut statements) = (Parser::new(text)?, Vec::new());
        while *parser.peek(0) != Token::End {
            if !parser.takes(";") {
                statements.push(parser.statement()?);
                if !parser.is_at_end() {
                    return parser.expected("the end of the statement");
                }
            }
        }
        Ok(statements)
    })
}

impl Parser<'_> {
    fn statement(&mut self) -> Result<Statement> {
        self.refuse_any(UNSUPPORTED)?;
        if self.sees("(") || self.is_query(0) {
            return Ok(Statement::Query(self.script(Self::query)?));
        }
        match self.takes_any("copy create drop set describe desc show explain") {
            Some("copy") => self.copy(),
            Some("create") => self.create(),
            Some("drop") => {
                self.kind_of_object("DROP")?;
                let may_be_missing = self.takes("if exists");
                Ok(Statement::Drop { name: self.declared_name()?, may_be_missing })
            }
            Some("set") => self.set(),
            Some("show") => self.show(),
            Some("explain") => self.explain(),
            Some(_) => {
                self.refuse_any(&[("function", ""), ("database", ""), ("extended", ""), ("formatted", "")])?;
                let is_query = !self.takes("table") && (self.takes("query") || self.is_query(0));
                Ok(Statement::Describe(self.script(if is_query { Self::query } else { Self::whole_table })?))
            }
            None => self.expected("SELECT, WITH, VALUES, COPY, CREATE, DROP, SET, DESCRIBE, SHOW or EXPLAIN"),
        }
    }

    fn script(&mut self, rule: fn(&mut Self) -> Result<Query>) -> Result<Script> {
        Ok(Script { query: Arc::new(rule(self)?), tables: std::mem::take(&mut self.tables) })
    }

    fn whole_table(&mut self) -> Result<Query> {
        let at = self.position();
        let source = super::Source::Table(self.table_name()?, Some(at));
        Ok(Query::all_of(super::From { source, steps: Vec::new() }, at))
    }

    fn explain(&mut self) -> Result<Statement> {
        let is_analyzed = self.takes("analyze");
        let is_verbose = self.takes_any("verbose extended formatted").is_some_and(|mode| mode != "formatted");
        self.refuse_any(&[("codegen", ""), ("cost", ""), ("format", "SET datafusion.explain.format")])?;
        if !self.sees("(") && !self.is_query(0) {
            return self.expected("a query after EXPLAIN");
        }
        Ok(Statement::Explain { query: self.script(Self::query)?, is_analyzed, is_verbose })
    }

    fn show(&mut self) -> Result<Statement> {
        match self.takes_any("tables views functions columns") {
            Some("functions") => Ok(Statement::ShowFunctions),
            Some("columns") if self.takes_any("from in").is_some() => {
                Ok(Statement::ShowColumns(self.script(Self::whole_table)?))
            }
            Some("tables" | "views") => Ok(Statement::ShowTables),
            _ => self.expected("TABLES, FUNCTIONS or COLUMNS IN"),
        }
    }

    fn set(&mut self) -> Result<Statement> {
        if self.takes("time zone") || (self.is_text(1) && self.takes("timezone")) {
            return Ok(Statement::SetTimeZone((!self.takes("local")).then(|| self.value().map(Constant)).transpose()?));
        }
        self.refuse_any(&[("var", "use --param"), ("variable", "use --param")])?;
        let key = self.raw_until("= to").trim_matches('`').to_owned();
        if key.is_empty() {
            return self.expected("a setting, as in SET key = value");
        }
        let has_value = self.takes_any("= to").is_some();
        let value = has_value
            .then(|| if self.is_text(0) { self.text() } else { Ok(self.raw_until(";").trim_matches('`').to_owned()) });
        Ok(Statement::Set { key, value: value.transpose()? })
    }

    fn copy(&mut self) -> Result<Statement> {
        let query =
            self.script(if self.sees("(") { |parser| parser.parenthesized(Self::query) } else { Self::whole_table })?;
        self.expect("to")?;
        let mut files = Files { location: self.text()?, ..Files::default() };
        self.file_clauses(&mut files, &mut Vec::new())?;
        Ok(Statement::Copy { query, files })
    }

    fn kind_of_object(&mut self, verb: &str) -> Result<&'static str> {
        match (self.takes_any("table view"), self.peek(0)) {
            (Some(kind), _) => Ok(kind),
            (None, Token::Word(word)) => self.refuse(format!("{verb} {} is not supported", word.to_uppercase())),
            (None, _) => self.expected("TABLE or VIEW"),
        }
    }

    fn create(&mut self) -> Result<Statement> {
        let replaces = self.takes("or replace");
        self.takes_any("temporary temp external");
        let is_view = self.kind_of_object("CREATE")? == "view";
        let existing = match self.takes("if not exists") {
            true => Existing::Keep,
            false if replaces => Existing::Replace,
            false => Existing::Refuse,
        };
        let name = self.declared_name()?;
        let is_query = is_view && !self.is_any(if self.sees("(") { self.after_parentheses(0) } else { 0 }, "using");
        if is_query {
            let column =
                |parser: &mut Self| parser.name().and_then(|name| parser.after("comment", Self::text).map(|_| name));
            let columns = if self.sees("(") { self.parenthesized(|parser| parser.list(column))? } else { Vec::new() };
            self.after("comment", Self::text)?;
            self.expect("as")?;
            return Ok(Statement::CreateView { name, existing, columns, query: self.script(Self::query)? });
        }
        let mut columns =
            if self.sees("(") { self.parenthesized(|parser| parser.list(Self::field))? } else { Vec::new() };
        let (mut files, has_spark_defaults) = (Files::default(), self.takes("using"));
        files.format = has_spark_defaults.then(|| self.name()).transpose()?;
        self.file_clauses(&mut files, &mut columns)?;
        let path = files.options.keys().find(|key| key.eq_ignore_ascii_case("path")).cloned();
        if files.location.is_empty() {
            files.location = path.and_then(|key| files.options.remove(&key)).unwrap_or_default();
        }
        if self.sees("as") {
            return self.refuse(format!("CREATE TABLE ... AS is not supported; {USE_COPY}"));
        }
        if self.is_at_end() && (files.location.is_empty() || files.format.is_none()) {
            return self.refuse(
                "a table with no files is not supported; give STORED AS or USING, and LOCATION or the option path",
            );
        }
        Ok(Statement::CreateTable { name, existing, columns, files, has_spark_defaults })
    }

    /// These come in any order. Partition columns that have types are added to `columns`.
    fn file_clauses(&mut self, files: &mut Files, columns: &mut Vec<FieldRef>) -> Result<()> {
        loop {
            let in_options = "say it in OPTIONS";
            self.refuse_any(&[("row format", in_options), ("tblproperties", in_options), ("with header", in_options)])?;
            self.refuse_any(&[("with order", ""), ("clustered by", "")])?;
            if files.format.is_none() && self.takes("stored as") {
                files.format = Some(self.name()?);
            } else if files.location.is_empty() && self.takes("location") {
                files.location = self.text()?;
            } else if files.partitioned_by.is_empty() && self.takes("partitioned by") {
                let mut column = |parser: &mut Self| match parser.is_name(1) {
                    true => {
                        parser.field().inspect(|field| columns.push(field.clone())).map(|field| field.name().clone())
                    }
                    false => parser.name(),
                };
                files.partitioned_by = self.parenthesized(|parser| parser.list(&mut column))?;
            } else if self.takes("options") {
                self.parenthesized(|parser| parser.list(|parser| parser.option(files)))?;
            } else if self.after("comment", Self::text)?.is_none() {
                return Ok(());
            }
        }
    }

    fn option(&mut self, files: &mut Files) -> Result<()> {
        let key = if self.is_text(0) { self.text()? } else { self.dotted_name()?.join(".") };
        if files.options.keys().any(|other| other.eq_ignore_ascii_case(&key)) {
            return self.refuse(format!("the option {key} is given twice"));
        }
        self.takes("=");
        let value = match self.peek(0).clone() {
            Token::Text { value, .. } | Token::Word(value) => value,
            Token::Number(digits, suffix) => digits + &suffix,
            _ => return self.expected(&format!("a value for the option {key}")),
        };
        self.advance();
        files.options.insert(key, value);
        Ok(())
    }
}
