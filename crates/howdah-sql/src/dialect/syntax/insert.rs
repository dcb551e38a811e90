//! `INSERT` and `COPY`.

use super::command::{Change, Files, Insert, Matching};
use super::cursor::Parser;
use super::definition::take_path;
use super::{Alias, Body, Query, Script};
use crate::Result;

impl Parser<'_> {
    pub(super) fn copy(&mut self) -> Result<Change> {
        let query = self.script(|it| if it.sees("(") { it.parenthesized(Self::query) } else { it.whole_table() })?;
        self.expect("to")?;
        let mut files = Files { location: self.text()?, ..Files::default() };
        self.file_clauses(&mut files, &mut Vec::new())?;
        Ok(Change::Copy { query, files })
    }

    /// Whether an `INSERT` comes next, perhaps after `WITH` and its queries.
    pub(super) fn sees_insert(&self) -> bool {
        if !self.sees("with") {
            return self.sees("insert");
        }
        // Each query's name is followed by its columns, if it has any, `AS`, and the query.
        let mut ahead = 0;
        while self.is_any(ahead, "with ,") {
            ahead += 2;
            while self.is_any(ahead, "( as") {
                ahead = if self.is_any(ahead, "(") { self.after_parentheses(ahead) } else { ahead + 1 };
            }
        }
        self.is_any(ahead, "insert")
    }

    pub(super) fn insert(&mut self) -> Result<Change> {
        let with = self.after("with", |parser| parser.list(Self::named_query))?.unwrap_or_default();
        self.expect("insert")?;
        let Some(verb) = self.takes_any("into overwrite") else { return self.expected("INTO or OVERWRITE") };
        let overwrites = verb == "overwrite";
        if overwrites && self.sees("local directory") {
            return self.refuse("LOCAL DIRECTORY is not supported; write DIRECTORY 'file:///folder'");
        }
        if overwrites && self.takes("directory") {
            let folder = (self.is_text(0) || self.sees(":")).then(|| self.string_or_parameter()).transpose()?;
            let (mut files, has_spark_defaults) = self.storage(&mut Vec::new())?;
            take_path(&mut files);
            if folder.is_some() != files.location.is_empty() {
                return self.refuse("give the folder once: after DIRECTORY, or as the option path");
            }
            return Ok(Change::InsertDirectory {
                query: self.rows_to_insert(with)?,
                folder,
                files,
                has_spark_defaults,
            });
        }
        self.takes("table");
        let (table, partition) = (self.target()?, self.optional_partition()?);
        let keeps_existing = overwrites && !partition.is_empty() && self.takes("if not exists");
        self.refuse_any(&[("replace", "write INSERT OVERWRITE with PARTITION"), ("with (", "")])?;
        let matching = match () {
            () if self.takes("by name") => Matching::Name,
            () if self.sees("(") && !self.is_query(0) && !self.is_query(1) => Matching::Listed(self.names()?),
            () => Matching::Position,
        };
        let query = self.rows_to_insert(with)?;
        Ok(Change::Insert(Insert { table, overwrites, partition, keeps_existing, matching, query }))
    }

    fn rows_to_insert(&mut self, with: Vec<(Alias, Query)>) -> Result<Script> {
        self.script(|parser| {
            let query = parser.query()?;
            Ok(if with.is_empty() { query } else { Query { with, ..Query::of(Body::Query(Box::new(query))) } })
        })
    }
}
