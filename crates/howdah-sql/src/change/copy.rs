//! The statements that write a folder which is no table: `COPY` and `INSERT OVERWRITE DIRECTORY`.

use std::sync::Arc;

use datafusion::physical_expr::expressions::Column;
use datafusion::physical_expr::{LexOrdering, PhysicalSortExpr};
use datafusion::physical_plan::ExecutionPlanProperties;
use datafusion::physical_plan::sorts::sort::SortExec;
use howdah_tables::destination::check_destination;
use howdah_tables::{Definition, Kind, TableWriter};

use super::format::{definition_of, write_options};
use crate::dialect::{Bound, Constant, Files, HiveClauses, Script};
use crate::error::refuse;
use crate::session::check_names;
use crate::{Mode, Planned, Result, Session, Write};

impl Session {
    /// With no format, it is that of the target's suffix, or else Parquet.
    pub(super) async fn copy(&self, query: &Script, files: &Files, whole_csv_files: bool) -> Result<Planned> {
        let (bound, mut files) = (self.bound(query).await?, files.clone());
        let mode = match files.take_option("mode").map(|mode| mode.to_lowercase()).as_deref() {
            None => self.whole(&bound, false)?,
            Some("overwrite") => self.whole(&bound, true)?,
            Some("append") => Mode::Append,
            Some("overwrite_partitions") if !files.partitioned_by.is_empty() => Mode::OverwriteWritten,
            Some("overwrite_partitions") => refuse!("the mode overwrite_partitions needs PARTITIONED BY"),
            Some(other) => refuse!("the option mode takes append, overwrite or overwrite_partitions, not {other:?}"),
        };
        if files.format.is_none() && files.hive == HiveClauses::default() {
            files.format = Some(Kind::of_path(&self.path(&files.location)?)?.unwrap_or(Kind::Parquet).name().into());
        }
        let definition = definition_of(&files, &[], false)?;
        self.write_folder(bound, &definition, &definition.options, mode, whole_csv_files).await
    }

    pub(super) async fn insert_directory(
        &self,
        query: &Script,
        folder: Option<&Constant>,
        (files, has_spark_defaults): (&Files, bool),
        whole_csv_files: bool,
    ) -> Result<Planned> {
        let (bound, mut definition) = (self.bound(query).await?, definition_of(files, &[], has_spark_defaults)?);
        definition.location = folder.map_or(Ok(definition.location), |folder| self.location(folder))?;
        let mode = self.whole(&bound, true)?;
        self.write_folder(bound, &definition, &write_options(&definition), mode, whole_csv_files).await
    }

    pub(super) fn whole(&self, bound: &Bound, overwrites: bool) -> Result<Mode> {
        let mut inputs = Vec::new();
        crate::physical::for_each_scan(&bound.plan, |table, _| inputs.extend(table.paths().cloned()))?;
        Ok(Mode::Whole { overwrites, inputs })
    }

    pub(super) async fn write_folder(
        &self,
        bound: Bound,
        Definition { location, kind, partitioned_by, .. }: &Definition,
        options: &[(String, String)],
        mode: Mode,
        whole_csv_files: bool,
    ) -> Result<Planned> {
        check_names(&bound, "a file")?;
        let (folder, kind, schema) =
            (self.path(location)?, kind.unwrap_or(Kind::Parquet), bound.plan.schema().as_arrow());
        let writer = TableWriter::new(kind, options, &folder, schema, partitioned_by, &self.time_zone())?;
        if !matches!(mode, Mode::Whole { .. }) {
            let names = Vec::from_iter(partitioned_by.iter().map(String::as_str));
            check_destination(&self.storage.file_systems, &folder, &names).await?;
        }
        self.write(&bound, 0, Write::new(writer, folder, mode), whole_csv_files).await
    }

    /// Brings the rows of each folder together within a task, so that one file is open at a time. The first
    /// `constant_keys` partition columns are the same in all rows.
    pub(super) async fn write(
        &self,
        bound: &Bound,
        constant_keys: usize,
        write: Write,
        whole_csv_files: bool,
    ) -> Result<Planned> {
        let mut rows = self.physical_plan(&bound.plan, whole_csv_files).await?;
        let schema = rows.schema();
        let by =
            |&index: &usize| PhysicalSortExpr::new_default(Arc::new(Column::new(schema.field(index).name(), index)));
        if let Some(mut order) = LexOrdering::new(write.writer.partition_columns()[constant_keys..].iter().map(by)) {
            order.extend(rows.output_ordering().into_iter().flatten().cloned());
            rows = Arc::new(SortExec::new(order, rows).with_preserve_partitioning(true));
        }
        Ok(Planned::Write(self.stage(rows)?, write))
    }
}
