//! Where and how `COPY` writes.

use std::collections::HashMap;
use std::sync::Arc;

use datafusion::arrow::array::{Int64Array, RecordBatch};
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_expr::{LexOrdering, PhysicalSortExpr};
use datafusion::physical_plan::sorts::sort::SortExec;
use datafusion::physical_plan::{ExecutionPlan, ExecutionPlanProperties};
use howdah_hadoop::{Configuration, FilePath, PartWriter, PendingFile};
use howdah_tables::{Kind, TableWriter};
use serde::{Deserialize, Serialize};

use super::{Batch, Result};

/// Writes a task's rows for `COPY`, as pending files that the driver commits.
#[derive(Clone, Serialize, Deserialize)]
pub struct Sink {
    folder: String,
    writer: TableWriter,
}

impl Sink {
    /// With no `format`, it is that of the target's suffix, or else Parquet. `zone` is the session's.
    pub(super) fn new(
        target: &str,
        format: Option<&str>,
        options: &HashMap<String, String>,
        partitioned_by: &[String],
        schema: SchemaRef,
        configuration: &Configuration,
        zone: &str,
    ) -> Result<Self> {
        let (path, options) = (FilePath::parse(target, configuration)?, Vec::from_iter(options.clone()));
        let kind = match format {
            Some(name) => Kind::named(name)?,
            None => Kind::of_path(&path)?.unwrap_or(Kind::Parquet),
        };
        Ok(Self {
            folder: target.into(),
            writer: TableWriter::new(kind, &options, &path, &schema, partitioned_by, zone)?,
        })
    }

    /// Brings the rows of each folder together within a task, so that one file is open at a time.
    pub(super) fn prepare(&self, rows: Arc<dyn ExecutionPlan>) -> Arc<dyn ExecutionPlan> {
        let schema = rows.schema();
        let by =
            |&index: &usize| PhysicalSortExpr::new_default(Arc::new(Column::new(schema.field(index).name(), index)));
        let Some(mut order) = LexOrdering::new(self.writer.partition_columns().iter().map(by)) else { return rows };
        order.extend(rows.output_ordering().into_iter().flatten().cloned());
        Arc::new(SortExec::new(order, rows).with_preserve_partitioning(true))
    }

    /// The output folder, as the statement gives it.
    pub fn folder(&self) -> &str {
        &self.folder
    }

    /// The statement's result, which is the number of rows written.
    pub fn summary(rows: u64) -> Result<Batch> {
        Ok(Batch(RecordBatch::try_from_iter([("count", Arc::new(Int64Array::from(vec![rows as i64])) as _)])?))
    }

    /// Writes the rows of the task with this `index` to files from `create`, and returns them with the row count.
    pub fn write(
        &self,
        index: usize,
        batches: impl Iterator<Item = Batch>,
        memory: usize,
        create: impl FnMut(&str) -> howdah_hadoop::Result<PartWriter>,
    ) -> Result<(Vec<PendingFile>, u64)> {
        Ok(self.writer.write(index, batches.map(|batch| batch.0), memory, create)?)
    }
}
