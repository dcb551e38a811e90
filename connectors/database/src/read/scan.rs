//! A task's side of a read.

use std::sync::Arc;

use arrow::array::{RecordBatch, RecordBatchOptions};
use arrow::datatypes::{Schema, SchemaRef};
use howdah_hadoop::input::ReadContext;
use howdah_hadoop::{Error, Result};
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use tokio::sync::mpsc;
use tokio::task::JoinSet;

use crate::column::Column;
use crate::connect::connect;
use crate::connection::first;
use crate::dialect::Sql;
use crate::rows::Rows;
use crate::server::Server;

/// What all tasks of a read share. It holds no secret.
#[derive(Clone, Serialize, Deserialize)]
pub struct Scan {
    pub(super) server: Server,
    pub(super) snapshot: Option<String>,
    /// Each after the name that its batches give it.
    pub(super) columns: Vec<(String, Column)>,
    pub(super) limit: Option<usize>,
    pub(super) batch_rows: usize,
}

/// The rows of one task.
#[derive(Clone, Serialize, Deserialize)]
pub struct Range(pub(super) Sql);

/// The batches of a range. Dropping it closes the connection.
pub struct Reader {
    batches: mpsc::Receiver<RecordBatch>,
    reading: JoinSet<Result<()>>,
}

impl Scan {
    /// Starts to read `range`, a batch or two ahead of its caller.
    pub async fn read(self, range: Range, input: ReadContext) -> Result<Reader> {
        let server = self.server.clone().with_shared_secrets(input.configuration())?;
        let ((output, batches), mut reading) = (mpsc::channel(1), JoinSet::new());
        reading.spawn(Self { server, ..self }.send(range.0, input, output));
        Ok(Reader { batches, reading })
    }

    async fn send(self, range: Sql, input: ReadContext, output: mpsc::Sender<RecordBatch>) -> Result<()> {
        let (mut connection, _) = connect(&self.server).await?;
        connection.begin_reading(self.snapshot.as_deref()).await?;
        let fields = self.columns.iter().map(|(name, column)| column.field().with_name(name));
        let schema: SchemaRef = Arc::new(Schema::new(fields.collect_vec()));
        let from = range.text + &self.limit.map(|rows| format!(" LIMIT {rows}")).unwrap_or_default();
        if self.columns.is_empty() {
            let text = format!("SELECT CONCAT(COUNT(*)) FROM (SELECT 1 {from}) counted");
            let count = first(connection.texts(&Sql { text, values: range.values }).await?).unwrap_or_default();
            connection.execute("COMMIT").await?;
            let count: usize = count.parse().map_err(Error::invalid)?;
            for start in (0..count).step_by(self.batch_rows) {
                let size = RecordBatchOptions::new().with_row_count(Some(self.batch_rows.min(count - start)));
                let batch = RecordBatch::try_new_with_options(schema.clone(), Vec::new(), &size);
                output.send(batch.map_err(Error::invalid)?).await.map_err(Error::other)?;
            }
            return Ok(());
        }
        let columns = self.columns.into_iter().map(|(_, column)| column).collect_vec();
        let selected = columns.iter().map(|column| self.server.dialect.selected(column)).join(", ");
        let mut rows = Rows::new(columns, schema, self.batch_rows, input, output);
        connection.read(&Sql { text: format!("SELECT {selected} {from}"), values: range.values }, &mut rows).await?;
        drop(connection);
        rows.flush().await
    }
}

impl Reader {
    /// `None` after the last, and after an error.
    pub async fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        match self.batches.recv().await {
            Some(batch) => Ok(Some(batch)),
            None => self.reading.join_next().await.unwrap_or(Ok(Ok(()))).map_err(Error::other)?.map(|()| None),
        }
    }
}
