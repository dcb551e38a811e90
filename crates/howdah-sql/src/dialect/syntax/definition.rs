//! `CREATE`, `DROP`, `ALTER` and `REPAIR`.

use std::collections::BTreeMap;

use super::TableName;
use super::command::{Change, Existing, Files, NewDatabase, NewTable, Statement};
use super::cursor::Parser;
use super::lexer::Token;
use crate::Result;

const DATABASE_WORDS: &str = "database schema namespace";

impl Parser<'_> {
    fn kind_of_object(&mut self, verb: &str) -> Result<&'static str> {
        match (self.takes_any("table view"), self.peek(0)) {
            (Some(kind), _) => Ok(kind),
            (None, Token::Word(word)) => self.refuse(format!("{verb} {} is not supported", word.to_uppercase())),
            (None, _) => self.expected("TABLE, VIEW or DATABASE"),
        }
    }

    pub(super) fn create(&mut self) -> Result<Statement> {
        if self.takes_any(DATABASE_WORDS).is_some() {
            return self.create_database().map(|database| Statement::Change(Change::CreateDatabase(database)));
        }
        let replaces = self.takes("or replace");
        let (is_temporary, is_external) = (self.takes_any("temporary temp").is_some(), self.takes("external"));
        let is_view = self.kind_of_object("CREATE")? == "view";
        let existing = match self.takes("if not exists") {
            true => Existing::Keep,
            false if replaces => Existing::Replace,
            false => Existing::Refuse,
        };
        let name = match self.sees("identifier (") && !is_view {
            true => self.target()?,
            false => TableName::Declared(self.declared_name()?),
        };
        let has_format = self.is_any(if self.sees("(") { self.after_parentheses(0) } else { 0 }, "using");
        if let (TableName::Declared(name), true) = (&name, is_view && !has_format) {
            let column =
                |parser: &mut Self| parser.name().and_then(|name| parser.after("comment", Self::text).map(|_| name));
            let columns = if self.sees("(") { self.parenthesized(|parser| parser.list(column))? } else { Vec::new() };
            self.after("comment", Self::text)?;
            self.expect("as")?;
            return Ok(Statement::CreateView {
                name: name.clone(),
                existing,
                columns,
                query: self.script(Self::query)?,
            });
        }
        self.refuse_any(&[("like", "write CREATE TABLE ... AS SELECT * FROM the other table LIMIT 0")])?;
        let has_columns = self.sees("(") && !self.is_query(1);
        let mut columns =
            if has_columns { self.parenthesized(|parser| parser.list(Self::column))? } else { Vec::new() };
        let (mut files, has_spark_defaults) = self.storage(&mut columns)?;
        take_path(&mut files);
        let has_query = self.takes("as") || self.sees("(") || self.is_query(0);
        if has_query && !columns.is_empty() {
            return self.refuse("CREATE TABLE ... AS takes its columns from the query, so give none of them a type");
        }
        let query = has_query.then(|| self.script(Self::query)).transpose()?;
        let is_temporary = is_temporary || is_view;
        let table = NewTable { name, existing, is_temporary, is_external, columns, files, has_spark_defaults, query };
        Ok(Statement::Change(Change::CreateTable(table)))
    }

    fn create_database(&mut self) -> Result<NewDatabase> {
        let (may_exist, name) = (self.takes("if not exists"), self.database_name()?);
        let mut database = NewDatabase { name, may_exist, location: None, comment: None, properties: BTreeMap::new() };
        loop {
            if database.comment.is_none() && self.takes("comment") {
                database.comment = Some(self.text()?);
            } else if database.location.is_none() && self.takes("location") {
                database.location = Some(self.string_or_parameter()?);
            } else if self.takes("with dbproperties") || self.takes("with properties") {
                self.properties(&mut database.properties)?;
            } else {
                return Ok(database);
            }
        }
    }

    pub(super) fn drop(&mut self) -> Result<Change> {
        if self.takes_any(DATABASE_WORDS).is_some() {
            let (may_be_missing, name) = (self.takes("if exists"), self.database_name()?);
            let cascades = self.takes_any("cascade restrict") == Some("cascade");
            return Ok(Change::DropDatabase { name, may_be_missing, cascades });
        }
        let is_view = self.kind_of_object("DROP")? == "view";
        let (may_be_missing, name) = (self.takes("if exists"), self.target()?);
        Ok(Change::Drop { name, may_be_missing, is_view, purges: !is_view && self.takes("purge") })
    }

    pub(super) fn alter(&mut self) -> Result<Change> {
        const ONLY: &str = "ALTER is not supported, but for ALTER TABLE with ADD PARTITION, DROP PARTITION or RECOVER \
            PARTITIONS";
        if !self.takes("table") {
            return self.refuse(ONLY);
        }
        let table = self.target()?;
        if self.takes("recover partitions") {
            return Ok(Change::Repair { table, adds: true, drops: false });
        }
        if self.is_any(1, "if partition") && self.takes("add") {
            let (may_exist, mut partitions) = (self.takes("if not exists"), Vec::new());
            while partitions.is_empty() || self.sees("partition") {
                partitions.push((self.partition()?, self.after("location", Self::string_or_parameter)?));
            }
            return Ok(Change::AddPartitions { table, may_exist, partitions });
        }
        if self.is_any(1, "if partition") && self.takes("drop") {
            let (may_be_missing, partitions) = (self.takes("if exists"), self.list(Self::partition)?);
            return Ok(Change::DropPartitions { table, may_be_missing, partitions, purges: self.takes("purge") });
        }
        self.refuse(ONLY)
    }

    /// What follows `MSCK REPAIR` or `REPAIR`.
    pub(super) fn repair(&mut self) -> Result<Change> {
        self.expect("table")?;
        let (table, mode) = (self.target()?, self.takes_any("add drop sync"));
        if mode.is_some() {
            self.expect("partitions")?;
        }
        Ok(Change::Repair { table, adds: mode != Some("drop"), drops: matches!(mode, Some("drop" | "sync")) })
    }
}

/// The option `path` is another way to give the location.
pub(super) fn take_path(files: &mut Files) {
    if files.location.is_empty() {
        files.location = files.take_option("path").unwrap_or_default();
    }
}
