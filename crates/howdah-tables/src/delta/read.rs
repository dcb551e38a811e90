//! Reads a file of a Delta table, by the names that it has for its columns and without its deleted rows.

use std::collections::HashMap;

use delta_kernel::actions::deletion_vector::DeletionVectorDescriptor;
use delta_kernel::{Engine, KernelError};
use howdah_hadoop::FilePath;
use howdah_hadoop::input::{FileSplit, ReadContext};
use serde::{Deserialize, Serialize};

use super::engine::{engine, failed, path_of, url_of};
use crate::adapt::relabel;
use crate::layout::Reading;
use crate::stored::{fit, guarded};
use crate::wire::Columns;
use crate::{Batches, Result, parquet};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct ReadOptions {
    pub(crate) parquet: parquet::ReadOptions,
    pub(crate) root: FilePath,
    /// The table's columns, with the names that files have for them.
    pub(crate) stored: Columns,
    pub(crate) names_by_id: HashMap<i32, String>,
    /// The log's JSON for the deletion vector of each file that has one.
    pub(crate) deletions: HashMap<FilePath, String>,
}

impl ReadOptions {
    pub(crate) fn narrowed_to(&self, parts: &[FileSplit]) -> Self {
        let deletions = parts.iter().filter_map(|part| self.deletions.get_key_value(part.path()));
        Self {
            parquet: self.parquet.clone(),
            root: self.root.clone(),
            stored: self.stored.clone(),
            names_by_id: self.names_by_id.clone(),
            deletions: deletions.map(|(path, vector)| (path.clone(), vector.clone())).collect(),
        }
    }

    /// The numbers of the deleted rows of `file`, in rising order.
    fn deleted_rows(&self, file: &FilePath, input: &ReadContext) -> Result<Vec<u64>> {
        let Some(vector) = self.deletions.get(file) else { return Ok(Vec::new()) };
        let (url, failed) = (url_of(&self.root)?, |error: KernelError| failed(&self.root, &error));
        let vector: DeletionVectorDescriptor = serde_json::from_str(vector).map_err(|error| failed(error.into()))?;
        let own_file = vector.absolute_path(&url).map_err(failed)?.map(|url| path_of(&url, &self.root));
        let storage = engine(own_file.as_ref().unwrap_or(file), input)?.storage_handler();
        guarded(own_file.as_ref().unwrap_or(file), 0, "Delta", || vector.row_indexes(storage, &url))?.map_err(failed)
    }
}

pub(crate) fn read(reading: &Reading, options: &ReadOptions, part: &FileSplit, input: &ReadContext) -> Result<Batches> {
    let mut request = options.parquet.request(reading);
    (request.table, request.names_by_id) = (options.stored.fields().clone(), options.names_by_id.clone());
    request.deleted = options.deleted_rows(part.path(), input)?;
    let stored = options.stored.project(&reading.wanted())?.fields().clone();
    let (schema, path) = (reading.wanted_schema()?, part.path().clone());
    Ok(Box::new(request.start(part, input, |_| Ok(stored)).map(move |batch| {
        let batch = batch?;
        fit(&path, &schema, batch.num_rows(), |at| Some(relabel(batch.column(at), schema.field(at).data_type())))
    })))
}
