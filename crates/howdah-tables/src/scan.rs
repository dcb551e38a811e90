//! Reads one split of a table.

use std::borrow::Cow;
use std::sync::Arc;

use arrow::array::{ArrayRef, new_null_array};
use arrow::datatypes::{Schema, SchemaRef};
use howdah_hadoop::input::{FileSplit, InputSplit, ReadContext};
use serde::{Deserialize, Serialize};

use crate::batches::{flatten, until_damage};
use crate::layout::{Layout, Reading};
use crate::sources::{Owner, Sources, parse_partition_values};
use crate::stored::fit;
use crate::wire::Columns;
use crate::{Batches, Condition, Result, folders};

const DEFAULT_BATCH_ROWS: usize = 8192;

/// What a query reads of each file of a table.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Scan {
    reading: Reading,
    sources: Arc<Sources>,
}

impl Scan {
    pub(crate) fn new(table: Layout, sources: Arc<Sources>, projection: Vec<usize>, zone: &str) -> Self {
        let (condition, batch_rows) = (Condition::ANY_ROW, DEFAULT_BATCH_ROWS);
        Self { reading: Reading { table, projection, condition, batch_rows, zone: zone.into() }, sources }
    }

    /// Lets it leave out rows that fail `condition`. It may still give some.
    #[must_use]
    pub fn with_condition(mut self, condition: Condition) -> Self {
        self.reading.condition = condition.without(&self.sources.padding.positions(self.table_schema()));
        self
    }

    /// Sets the most rows in a batch.
    #[must_use]
    pub fn with_batch_rows(mut self, rows: usize) -> Self {
        self.reading.batch_rows = rows.max(1);
        self
    }

    /// A scan that reads only `split`, and is small however many partitions the table has.
    #[must_use]
    pub fn narrowed_to(&self, split: &InputSplit) -> Self {
        Self { reading: self.reading.clone(), sources: Arc::new(self.sources.narrowed_to(split.parts())) }
    }

    /// Where the table is, as the statement gives it.
    pub fn location(&self) -> &str {
        &self.reading.table.location
    }

    /// All of the table's columns.
    pub fn table_schema(&self) -> &SchemaRef {
        &self.reading.table.columns
    }

    /// The rows of `split`. Stop at the first error.
    pub fn read(self, split: &InputSplit, input: ReadContext) -> Batches {
        let open = move |part: &FileSplit| match self.sources.owners.is_empty() {
            true => vec![self.open(part, None, &input)],
            false => self.sources.owners_of(part.path()).map(|owner| self.open(part, Some(owner), &input)).collect(),
        };
        Box::new(split.open_parts(open).flatten().flat_map(flatten))
    }

    fn open(&self, part: &FileSplit, owner: Option<&Owner>, input: &ReadContext) -> Result<Batches> {
        let form = &self.sources.forms[owner.map_or(0, |owner| owner.form)];
        let reading = form.columns.as_ref().map_or(Cow::Borrowed(&self.reading), |own| Cow::Owned(self.through(own)));
        let batches = until_damage(form.format.read(&reading, part, input)?, part.path(), input);
        let constant = |&column: &usize| (!reading.is_stored(column)).then(|| self.constant(column, part, owner));
        let constants: Vec<_> = reading.projection.iter().map(|it| constant(it).transpose()).collect::<Result<_>>()?;
        let schema = Arc::new(self.reading.table.columns.project(&reading.projection)?);
        let (path, sources) = (part.path().clone(), self.sources.clone());
        Ok(Box::new(batches.map(move |batch| {
            let batch = batch?;
            let (mut stored, rows) = (batch.columns().iter().cloned(), batch.num_rows());
            let fitted = fit(&path, &schema, rows, |position| match &constants[position] {
                Some(value) => Some(folders::repeat(value, rows).map_err(|error| error.to_string())),
                None => stored.next().map(Ok),
            });
            sources.padding.apply(fitted?)
        })))
    }

    /// The same reading, of files whose first columns are `own` and that lack the rest.
    fn through(&self, own: &Columns) -> Reading {
        let (mut reading, count) = (self.reading.clone(), own.fields().len());
        let fields = [own.fields(), &reading.table.columns.fields()[count..]].concat();
        (reading.table.columns, reading.table.stored_count) = (Columns(Arc::new(Schema::new(fields))), count);
        reading
    }

    /// The one value that `column` has in all rows of `part`.
    fn constant(&self, column: usize, part: &FileSplit, owner: Option<&Owner>) -> Result<ArrayRef> {
        let Reading { table, zone, .. } = &self.reading;
        let field = table.columns.field(column);
        match (table.from_folders.iter().position(|position| *position == column), owner) {
            (Some(index), Some(owner)) => parse_partition_values([owner.values[index].as_deref()], field, zone),
            (Some(_), None) => folders::values([part.path()], field, zone),
            (None, _) => Ok(new_null_array(field.data_type(), 1)),
        }
    }
}
