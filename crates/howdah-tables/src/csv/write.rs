//! Writes CSV.

use arrow::array::RecordBatch;
use arrow::datatypes::FieldRef;
use serde::{Deserialize, Serialize};

use super::fields::Syntax;
use super::options::check_columns;
use crate::Result;
use crate::error::{excerpt, refuse};
use crate::options::Options;
use crate::value::{Printing, Zone};

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct WriteOptions {
    has_header: bool,
    syntax: Syntax,
    escape: Option<u8>,
    quotes_all: bool,
    null_value: String,
    line_ending: String,
    printing: Printing,
}

impl WriteOptions {
    pub(crate) fn new(options: &mut Options, fields: &[FieldRef], has_tabs: bool, zone: &Zone) -> Result<Self> {
        check_columns(fields)?;
        let has_header = options.flag(&["header", "has_header"])?.unwrap_or(true);
        let delimiter = options.separator(&["sep", "delimiter"])?.unwrap_or(if has_tabs { "\t" } else { "," }.into());
        let quote = options.character("quote")?.unwrap_or(Some(b'"'));
        let escape = match (options.character("escape")?.flatten(), options.flag(&["double_quote"])?) {
            (_, Some(true)) => None,
            (escape, Some(false)) => escape.or(Some(b'\\')),
            (escape, None) => escape,
        };
        Ok(Self {
            has_header,
            syntax: Syntax::new(delimiter, quote, (None, None))?,
            escape,
            quotes_all: options.flag(&["quoteAll"])?.unwrap_or(false),
            null_value: options.text(&["nullValue", "null_value"])?.unwrap_or_default(),
            line_ending: options.separator(&["lineSep"])?.unwrap_or_else(|| "\n".into()),
            printing: Printing::new(options, zone)?,
        })
    }

    pub(crate) fn extension(&self) -> &'static str {
        if self.syntax.delimiter == "\t" { "tsv" } else { "csv" }
    }

    /// What each file starts with.
    pub(crate) fn header(&self, fields: &[FieldRef]) -> Result<String> {
        let mut out = String::new();
        for (position, field) in fields.iter().enumerate().filter(|_| self.has_header) {
            self.push(field.name(), &mut out)?;
            out.push_str(if position + 1 == fields.len() { &self.line_ending } else { &self.syntax.delimiter });
        }
        Ok(out)
    }

    pub(crate) fn write(&self, batch: &RecordBatch, out: &mut String) -> Result<()> {
        let columns = batch.columns().iter().map(|it| self.printing.localized(it)).collect::<Result<Vec<_>>>()?;
        let printers = columns.iter().map(|column| self.printing.printer(column)).collect::<Result<Vec<_>>>()?;
        let mut value = String::new();
        for row in 0..batch.num_rows() {
            for (position, (column, printer)) in columns.iter().zip(&printers).enumerate() {
                value.clear();
                printer.print(row, &mut value)?;
                match column.is_null(row) {
                    // An empty line would be no row.
                    true if columns.len() == 1 && self.null_value.is_empty() => self.push("", out)?,
                    true => out.push_str(&self.null_value),
                    false => self.push(&value, out)?,
                }
                out.push_str(if position + 1 == columns.len() { &self.line_ending } else { &self.syntax.delimiter });
            }
        }
        Ok(())
    }

    fn push(&self, value: &str, out: &mut String) -> Result<()> {
        let Syntax { delimiter, quote, .. } = &self.syntax;
        let firsts = [delimiter, &self.line_ending].map(|separator| separator.as_bytes()[0]);
        let would_split = value.bytes().any(|byte| matches!(byte, b'\n' | b'\r') || firsts.contains(&byte));
        let Some(quote) = quote.map(char::from) else {
            if would_split {
                refuse!("the value {} holds a separator, so it cannot be written with no quote", excerpt(value));
            }
            out.push_str(value);
            return Ok(());
        };
        if !(would_split || self.quotes_all || value.contains(quote) || value.trim_ascii().is_empty()) {
            out.push_str(value);
            return Ok(());
        }
        let escape = self.escape.map_or(quote, char::from);
        out.push(quote);
        for letter in value.chars() {
            out.extend((letter == quote || letter == escape).then_some(escape).into_iter().chain([letter]));
        }
        out.push(quote);
        Ok(())
    }
}
