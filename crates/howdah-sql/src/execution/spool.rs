//! Rows that an operator sets aside, in memory or on disk, to read them again any number of times.

use std::fs::File;
use std::io::BufWriter;
use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::compute::concat_batches;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::arrow::ipc::writer::{FileWriter, IpcWriteOptions};
use datafusion::common::Result;
use datafusion::physical_plan::coop::cooperative;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use tempfile::{NamedTempFile, TempPath};

use super::Workspace;
use super::adapter::Rows;
use crate::batch::{bytes_of, read_ipc};

pub(super) type Batches = Box<dyn Iterator<Item = Result<RecordBatch>> + Send>;

/// A spool that is being filled.
pub(super) struct SpoolWriter {
    spool: Spool,
    held_bytes: usize,
    file: Option<FileWriter<BufWriter<NamedTempFile>>>,
    workspace: Workspace,
}

/// The rows of a file, and then those that are held. The file is open only while it is read.
pub(super) struct Spool {
    pub(super) schema: SchemaRef,
    pub(super) rows: usize,
    pub(super) bytes: usize,
    file: Option<Arc<TempPath>>,
    held: Vec<RecordBatch>,
}

impl SpoolWriter {
    pub(super) fn new(schema: SchemaRef, workspace: &Workspace) -> Self {
        let spool = Spool { schema, rows: 0, bytes: 0, file: None, held: Vec::new() };
        Self { spool, held_bytes: 0, file: None, workspace: workspace.clone() }
    }

    /// Adds rows, and moves all that it holds to disk unless `may_hold` allows that many bytes.
    pub(super) fn push(&mut self, batch: RecordBatch, may_hold: impl FnOnce(usize) -> bool) -> Result<()> {
        if batch.num_rows() == 0 {
            return Ok(());
        }
        let bytes = bytes_of(&batch)?;
        self.spool.rows += batch.num_rows();
        self.spool.bytes += bytes;
        self.spool.held.push(batch);
        self.held_bytes += bytes;
        if may_hold(self.held_bytes) { Ok(()) } else { self.spill() }
    }

    pub(super) fn spill(&mut self) -> Result<()> {
        let (schema, held) = (&self.spool.schema, std::mem::take(&mut self.spool.held));
        if held.is_empty() {
            return Ok(());
        }
        let file = match &mut self.file {
            Some(file) => file,
            None => {
                let compression = self.workspace.context.session_config().spill_compression();
                let options = IpcWriteOptions::default().try_with_compression(compression.into())?;
                let file = BufWriter::new(self.workspace.folder.new_file()?);
                self.file.insert(FileWriter::try_new_with_options(file, schema, options)?)
            }
        };
        let rows: usize = held.iter().map(RecordBatch::num_rows).sum();
        for pieces in held.chunks((held.len() * self.workspace.batch_size() / rows).max(1)) {
            file.write(&concat_batches(schema, pieces)?)?;
        }
        self.held_bytes = 0;
        Ok(())
    }

    pub(super) fn finish(self) -> Result<Spool> {
        let Some(file) = self.file else { return Ok(self.spool) };
        let file = file.into_inner()?.into_inner().map_err(std::io::IntoInnerError::into_error)?;
        self.workspace.spilled.add(file.as_file().metadata()?.len() as usize);
        Ok(Spool { file: Some(Arc::new(file.into_temp_path())), ..self.spool })
    }
}

impl Spool {
    pub(super) fn batches(&self) -> Result<Batches> {
        let stored = match &self.file {
            Some(path) => Some(read_ipc(File::open(&**path)?)?),
            None => None,
        };
        Ok(Box::new(stored.into_iter().flatten().map(|batch| Ok(batch?)).chain(self.held.clone().into_iter().map(Ok))))
    }

    /// The stream yields now and then, so that its task can be cancelled.
    pub(super) fn stream(&self) -> Result<Rows> {
        let batches = futures::stream::iter(self.batches()?);
        Ok(Box::pin(cooperative(RecordBatchStreamAdapter::new(self.schema.clone(), batches))))
    }
}
