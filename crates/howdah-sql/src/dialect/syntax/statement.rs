//! Statements.

use std::sync::Arc;

use super::cursor::Parser;
use super::lexer::Token;
use super::{Constant, DatabaseName, Query, Script, Statement, TableName};
use crate::Result;
use crate::dialect::limits::on_large_stack;

const USE_OVERWRITE: &str = "replace the table or a partition with INSERT OVERWRITE";

const UNSUPPORTED: &[(&str, &str)] = &[
    ("update", USE_OVERWRITE),
    ("delete", USE_OVERWRITE),
    ("merge", USE_OVERWRITE),
    ("truncate", USE_OVERWRITE),
    ("load", "write INSERT INTO table SELECT * FROM 'path'"),
    ("cache", "use CREATE TEMPORARY VIEW, or COPY to keep the rows"),
    ("uncache", ""),
    ("analyze", ""),
    ("refresh", "each statement looks a table of the metastore up anew; declare any other table again"),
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
        if self.sees_insert() {
            return self.insert().map(Statement::Change);
        }
        if self.sees("(") || self.is_query(0) {
            return Ok(Statement::Query(self.script(Self::query)?));
        }
        if self.takes("msck repair") || self.takes("repair") {
            return self.repair().map(Statement::Change);
        }
        match self.takes_any("copy create drop alter use set describe desc show explain") {
            Some("copy") => self.copy().map(Statement::Change),
            Some("create") => self.create(),
            Some("drop") => self.drop().map(Statement::Change),
            Some("alter") => self.alter().map(Statement::Change),
            Some("use") => {
                if self.is_name(1) {
                    self.takes_any("database schema namespace");
                }
                self.database_name().map(Statement::Use)
            }
            Some("set") => self.set(),
            Some("show") => self.show(),
            Some("explain") => self.explain(),
            Some(_) => self.describe(),
            None => self.expected(
                "SELECT, WITH, VALUES, INSERT, COPY, CREATE, ALTER, DROP, MSCK, USE, SET, DESCRIBE, SHOW or EXPLAIN",
            ),
        }
    }

    pub(super) fn script(&mut self, rule: impl FnOnce(&mut Self) -> Result<Query>) -> Result<Script> {
        Ok(Script { query: Arc::new(rule(self)?), tables: std::mem::take(&mut self.tables) })
    }

    pub(super) fn whole_table(&mut self) -> Result<Query> {
        let at = self.position();
        let source = super::Source::Table(self.table_name()?, Some(at));
        Ok(Query::all_of(super::From { source, steps: Vec::new() }, at))
    }

    /// The table that a statement is about, which its query does not read.
    pub(super) fn target(&mut self) -> Result<TableName> {
        self.table_name().inspect(|_| drop(self.tables.pop()))
    }

    pub(super) fn database_name(&mut self) -> Result<DatabaseName> {
        if self.takes("identifier ( :") {
            let parameter = self.name()?;
            return self.expect(")").map(|()| DatabaseName::Parameter(parameter));
        }
        if self.sees("identifier (") && self.takes("identifier") {
            return self.parenthesized(Self::text).map(DatabaseName::Written);
        }
        self.takes("spark_catalog .");
        let name = self.name()?;
        if self.sees(".") {
            return self.refuse(format!("there is no catalog {name}; the only one is spark_catalog"));
        }
        Ok(DatabaseName::Written(name))
    }

    fn describe(&mut self) -> Result<Statement> {
        self.refuse_any(&[("function", "")])?;
        if self.is_name(1) && self.takes_any("database schema namespace").is_some() {
            let is_extended = self.is_name(1) && self.takes("extended");
            return Ok(Statement::DescribeDatabase { name: self.database_name()?, is_extended });
        }
        if !self.takes("table") && (self.takes("query") || self.is_query(0)) {
            return Ok(Statement::Describe(self.script(Self::query)?));
        }
        let is_extended = (self.is_name(1) || self.is_text(1)) && self.takes_any("extended formatted").is_some();
        let all = self.script(Self::whole_table)?;
        let (table, partition) = (all.tables[0].clone(), self.optional_partition()?);
        Ok(Statement::DescribeTable { table, all, partition, is_extended })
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
        self.refuse_any(&[("create table", "use DESCRIBE EXTENDED"), ("tblproperties", "use DESCRIBE EXTENDED")])?;
        match self.takes_any("tables views functions columns partitions databases schemas namespaces") {
            Some("functions") => Ok(Statement::ShowFunctions),
            Some("columns") if self.takes_any("from in").is_some() => {
                Ok(Statement::ShowColumns(self.script(Self::whole_table)?))
            }
            Some("partitions") => {
                Ok(Statement::ShowPartitions { table: self.target()?, partition: self.optional_partition()? })
            }
            Some(kind @ ("tables" | "views")) => {
                let database = self.takes_any("from in").map(|_| self.database_name()).transpose()?;
                Ok(Statement::ShowTables { database, like: self.name_pattern()?, only_views: kind == "views" })
            }
            Some("databases" | "schemas" | "namespaces") => Ok(Statement::ShowDatabases { like: self.name_pattern()? }),
            _ => self.expected("DATABASES, TABLES, PARTITIONS, FUNCTIONS or COLUMNS IN"),
        }
    }

    fn name_pattern(&mut self) -> Result<Option<String>> {
        (self.takes("like") || self.is_text(0)).then(|| self.text()).transpose()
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
}

#[cfg(test)]
mod tests {
    use rand::rngs::SmallRng;
    use rand::{RngExt, SeedableRng};

    use super::parse_statements;

    /// Each token has spaces around it.
    const STATEMENTS: &[&str] = &[
        "with a ( x ) as ( select 1 ) , b as ( table a ) insert into table d . t partition ( k = :k , j ) ( x ) table b",
        "insert overwrite identifier ( :t ) partition ( k = date '2026-01-01' ) if not exists by name ( select 1 x )",
        "insert overwrite directory :out row format serde 's' with serdeproperties ( 'a' = 'b' ) stored as orc values 1",
        "create external table if not exists spark_catalog . d . t ( a struct < b : char ( 2 ) > comment 'c' ) \
         partitioned by ( k int ) row format delimited fields terminated by ',' escaped by '!' null defined as '' \
         stored as inputformat 'i' outputformat 'o' location 'l' tblproperties ( a . b true )",
        "create table t using hive options ( fileFormat 'orc' ) partitioned by ( k ) as select 1 a , 2 k",
        "create table t ( k string ) stored by 'h' with serdeproperties ( 'm' 'n' )",
        "create database if not exists d comment 'c' location :l with dbproperties ( a = 1 )",
        "alter table t add if not exists partition ( k = - 1 ) location 'l' partition ( k = null )",
        "alter table t drop if exists partition ( k = 1 ) , partition ( j = 'a' ) purge ; drop schema d cascade",
        "msck repair table t sync partitions ; use database d ; describe formatted d . t partition ( k = 1 )",
        "show tables in d like 'a*' ; show partitions t partition ( k = 1 ) ; show databases",
    ];

    #[test]
    fn a_statement_that_is_cut_short_or_garbled_is_parsed_or_refused_with_its_place() {
        let mut random = SmallRng::seed_from_u64(14);
        let words: Vec<_> = STATEMENTS.iter().flat_map(|statement| statement.split(' ')).collect();
        for statement in STATEMENTS {
            assert_eq!(parse_statements(statement).err().map(|error| error.to_string()), None);
            let tokens: Vec<_> = statement.split(' ').collect();
            for at in 0..tokens.len() {
                let (before, after) = tokens.split_at(at);
                let other = [words[random.random_range(0..words.len())]];
                for changed in [before, &[before, &after[1..]].concat(), &[before, &other, after].concat()] {
                    if let Err(error) = parse_statements(&changed.join(" ")) {
                        assert!(error.to_string().starts_with("line 1, column "), "{changed:?}: {error}");
                    }
                }
            }
        }
    }
}
