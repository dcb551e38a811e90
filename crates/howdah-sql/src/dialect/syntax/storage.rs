//! The clauses that say where and how a table's rows are kept.

use std::collections::BTreeMap;

use super::Constant;
use super::command::{Column, Files, HiveClauses, PartitionSpec};
use super::cursor::Parser;
use super::lexer::Token;
use crate::Result;

/// The clauses of `ROW FORMAT DELIMITED` in their order, and Hive's keys for them.
const DELIMITERS: &[(&str, &[&str])] = &[
    ("fields terminated by", &["field.delim", "serialization.format"]),
    ("escaped by", &["escape.delim"]),
    // Hive 2, and so Spark, knows only the misspelt key. Hive 3 knows only the other.
    ("collection items terminated by", &["colelction.delim", "collection.delim"]),
    ("map keys terminated by", &["mapkey.delim"]),
    ("lines terminated by", &["line.delim"]),
    ("null defined as", &["serialization.null.format"]),
];

impl Parser<'_> {
    /// `USING` if it is there, which the result also says, and the clauses after it.
    pub(super) fn storage(&mut self, columns: &mut Vec<Column>) -> Result<(Files, bool)> {
        let format = self.after("using", |parser| parser.dotted_name().map(|parts| parts.join(".")))?;
        let is_hives = format.as_ref().is_some_and(|format| format.eq_ignore_ascii_case("hive"));
        let format = format.filter(|_| !is_hives);
        let (has_spark_defaults, mut files) = (format.is_some(), Files { format, ..Files::default() });
        self.file_clauses(&mut files, columns)?;
        if is_hives && files.format.is_none() && files.hive.formats.is_none() {
            files.format = Some(files.take_option("fileFormat").unwrap_or_else(|| "textfile".into()));
        }
        let HiveClauses { serde, is_delimited, .. } = &files.hive;
        if has_spark_defaults && (serde.is_some() || *is_delimited) {
            return self.refuse("ROW FORMAT does not go with USING; write STORED AS, or say it in OPTIONS");
        }
        Ok((files, has_spark_defaults))
    }

    /// These come in any order. Partition columns that have types are added to `columns`.
    pub(super) fn file_clauses(&mut self, files: &mut Files, columns: &mut Vec<Column>) -> Result<()> {
        loop {
            let no_buckets = "Howdah does not write buckets";
            self.refuse_any(&[("with header", "say it in OPTIONS"), ("with order", ""), ("skewed by", "")])?;
            self.refuse_any(&[("clustered by", no_buckets), ("cluster by", no_buckets)])?;
            let hive = &mut files.hive;
            let has_format = files.format.is_some() || hive.formats.is_some() || hive.handler.is_some();
            if !has_format && self.takes("stored as inputformat") {
                hive.formats = Some((self.text()?, self.expect("outputformat").and_then(|()| self.text())?));
            } else if !has_format && self.takes("stored as") {
                files.format = Some(self.name()?);
            } else if !has_format && self.takes("stored by") {
                hive.handler = Some(if self.is_text(0) { self.text()? } else { self.name()? });
                self.after("with serdeproperties", |parser| parser.properties(&mut hive.serde_properties))?;
            } else if hive.serde.is_none() && !hive.is_delimited && self.takes("row format") {
                self.row_format(hive)?;
            } else if self.takes("tblproperties") {
                self.properties(&mut hive.properties)?;
            } else if files.location.is_empty() && self.takes("location") {
                files.location = self.text()?;
            } else if files.partitioned_by.is_empty() && self.takes("partitioned by") {
                files.partitioned_by =
                    self.parenthesized(|parser| parser.list(|parser| parser.partition_column(columns)))?;
            } else if self.takes("options") {
                let mut options = files.options.drain().collect();
                self.properties(&mut options)?;
                files.options.extend(options);
            } else if files.comment.is_none() && self.takes("comment") {
                files.comment = Some(self.text()?);
            } else {
                return Ok(());
            }
        }
    }

    fn partition_column(&mut self, columns: &mut Vec<Column>) -> Result<String> {
        if self.is_any(1, "(") {
            return self.refuse("partitioning by a function is not supported; make a column of its value");
        }
        if !self.is_name(1) {
            return self.name();
        }
        let column = self.column()?;
        let name = column.field.name().clone();
        columns.push(column);
        Ok(name)
    }

    fn row_format(&mut self, hive: &mut HiveClauses) -> Result<()> {
        if self.takes("serde") {
            hive.serde = Some(self.text()?);
            return self
                .after("with serdeproperties", |parser| parser.properties(&mut hive.serde_properties))
                .map(drop);
        }
        self.expect("delimited")?;
        hive.is_delimited = true;
        for (clause, keys) in DELIMITERS {
            let Some(text) = self.after(clause, Self::text)? else { continue };
            if clause.starts_with("lines") && text != "\n" {
                return self.refuse("LINES TERMINATED BY takes only '\\n'");
            }
            hive.serde_properties.extend(keys.iter().map(|key| ((*key).to_owned(), text.clone())));
        }
        Ok(())
    }

    /// Adds keys with their values, which are in parentheses.
    pub(super) fn properties(&mut self, properties: &mut BTreeMap<String, String>) -> Result<()> {
        self.parenthesized(|parser| parser.list(|parser| parser.property(properties))).map(drop)
    }

    fn property(&mut self, properties: &mut BTreeMap<String, String>) -> Result<()> {
        let key = if self.is_text(0) { self.text()? } else { self.dotted_name()?.join(".") };
        if properties.keys().any(|other| other.eq_ignore_ascii_case(&key)) {
            return self.refuse(format!("the option {key} is given twice"));
        }
        self.takes("=");
        let value = match self.peek(0).clone() {
            Token::Text { value, .. } | Token::Word(value) => value,
            Token::Number(digits, suffix) => digits + &suffix,
            _ => return self.expected(&format!("a value for the option {key}")),
        };
        self.advance();
        properties.insert(key, value);
        Ok(())
    }

    /// `PARTITION (day = '2026-12-01', hour)`.
    pub(super) fn partition(&mut self) -> Result<PartitionSpec> {
        self.expect("partition")?;
        let mut columns = PartitionSpec::new();
        let mut column = |parser: &mut Self| {
            let name = parser.name()?;
            if columns.iter().any(|(other, _)| other.eq_ignore_ascii_case(&name)) {
                return parser.refuse(format!("the partition column {name} is given twice"));
            }
            columns.push((name, parser.after("=", Self::value)?.map(Constant)));
            Ok(())
        };
        self.parenthesized(|parser| parser.list(&mut column))?;
        Ok(columns)
    }

    pub(super) fn optional_partition(&mut self) -> Result<PartitionSpec> {
        if self.sees("partition") { self.partition() } else { Ok(Vec::new()) }
    }

    pub(super) fn string_or_parameter(&mut self) -> Result<Constant> {
        if self.is_text(0) || self.sees(":") { self.value().map(Constant) } else { self.expected("a string") }
    }
}
