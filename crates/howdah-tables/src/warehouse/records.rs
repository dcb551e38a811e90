//! A table by name, as a program reads it without SQL.

use arrow::array::RecordBatch;
use arrow::datatypes::Schema;

use super::contents::Contents;
use super::filter::{Filter, Subject};
use super::named::NamedTable;
use crate::error::refuse;
use crate::names::is_same_name;
use crate::{Result, Table, suggestion};

impl NamedTable {
    /// The partitions that pass `filter`, to read the columns named `wanted` from. `zone` is that of timestamps.
    pub async fn open_where(&self, filter: &str, wanted: &[&str], zone: &str) -> Result<Table> {
        let (name, contents, declared) = (self.stored().full_name(), self.contents().await?, self.columns()?);
        for column in declared.iter().map(|column| column.field.name()) {
            if wanted.iter().any(|name| is_same_name(name, column)) {
                self.check_column(column)?;
            }
        }
        // A field that no column has is `None` or its default, which would hide a slip of the finger.
        let names = || declared.iter().map(|column| column.field.name());
        for field in wanted.iter().filter(|field| !names().any(|column| is_same_name(column, field))) {
            match &*suggestion(field, names().filter(|column| !wanted.iter().any(|it| is_same_name(it, column)))) {
                "" => {}
                nearest => refuse!("{name} has no column {field}{nearest}"),
            }
        }
        let passing = |columns: &Schema, keys: &RecordBatch| -> Result<_> {
            let widths = declared.iter().filter_map(|column| Some((column.field.name().as_str(), column.width()?)));
            let subject = Subject { table: &name, columns, keys: keys.schema_ref(), widths: widths.collect(), zone };
            Ok(Filter::parse(filter, &subject)?.passes(keys))
        };
        match contents {
            Contents::View(_) => refuse!("{name} is a view, which only SQL can run; use Context::sql"),
            Contents::Partitions(partitions) => {
                partitions.open(&passing(&*self.schema()?, &partitions.values(zone)?)?).await
            }
            Contents::Path(definition) => {
                let mut table = Table::open(&self.file_systems, definition).await?;
                let mut passes = passing(table.schema(), &table.partition_values(zone)?)?.into_iter();
                table.files.retain(|_| passes.next() == Some(true));
                Ok(table)
            }
        }
    }
}
