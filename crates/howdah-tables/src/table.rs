//! A table as the driver sees it: its files, its columns, and the splits that a query reads.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use howdah_hadoop::input::{self, InputSplit, ReadContext};
use howdah_hadoop::{Configuration, FileStatus, FileSystems};
use tokio::runtime::Handle;

use crate::adapt::batch_of;
use crate::layout::{Density, Layout};
use crate::sources::{Sources, parse_partition_values};
use crate::{Error, Result, Scan, folders};

/// A file is not cut finer than its blocks unless each piece gets this much.
const LEAST_SPLIT_BYTES: u64 = 8 << 20;
/// Small files share a task up to this size.
const PACK_BYTES: u64 = 128 << 20;

/// A table whose files have been listed.
#[derive(Debug)]
pub struct Table {
    pub(crate) layout: Layout,
    pub(crate) sources: Arc<Sources>,
    pub(crate) files: Vec<FileStatus>,
    pub(crate) density: Density,
}

impl Table {
    /// Its columns, in Spark's types.
    pub fn schema(&self) -> &SchemaRef {
        &self.layout.columns
    }

    /// Where it is, as the statement gives it, or its name.
    pub fn location(&self) -> &str {
        &self.layout.location
    }

    /// Its files, in order of path. One that several partitions share is there once for each.
    pub fn files(&self) -> &[FileStatus] {
        &self.files
    }

    /// How its stored bytes relate to its rows.
    pub fn density(&self) -> Density {
        self.density
    }

    /// Its partition columns.
    pub fn partition_schema(&self) -> Result<SchemaRef> {
        Ok(Arc::new(self.schema().project(&self.layout.from_folders)?))
    }

    /// Those columns, with a row for each file. `zone` is that of timestamps.
    pub fn partition_values(&self, zone: &str) -> Result<RecordBatch> {
        let (schema, paths) = (self.partition_schema()?, || self.files.iter().map(|file| &file.path));
        let distinct = self.files.chunk_by(|a, b| a.path == b.path);
        let owners: Vec<_> = distinct.flat_map(|copies| self.sources.owners_of(&copies[0].path)).collect();
        let columns = schema.fields().iter().enumerate().map(|(index, field)| match owners.is_empty() {
            true => folders::values(paths(), field, zone),
            false => parse_partition_values(owners.iter().map(|owner| owner.values[index].as_deref()), field, zone),
        });
        self.sources.padding.apply(batch_of(&schema, columns.collect::<Result<_>>()?, self.files.len())?)
    }

    /// Cuts and packs some of its `files`, which are in order of path, for `parallelism` cores.
    ///
    /// Unless `is_cautious`, CSV is cut on the guess that no value holds a line break. A scan that finds one fails
    /// with [`Error::Unsplittable`].
    pub fn splits(
        &self,
        files: &[FileStatus],
        parallelism: usize,
        is_cautious: bool,
        configuration: &Configuration,
    ) -> Result<Vec<InputSplit>> {
        let length = |files: &[FileStatus]| files.iter().map(|file| file.length).sum::<u64>();
        let (bytes, parallelism) = (length(files), parallelism.max(1) as u64);
        let pieces = parallelism.min(bytes / LEAST_SPLIT_BYTES) as f64;
        let (mut by_form, mut splits) = (vec![Vec::new(); self.sources.forms.len()], Vec::new());
        for copies in files.chunk_by(|a, b| a.path == b.path) {
            by_form[self.sources.form_of(&copies[0].path)].push(copies[0].clone());
        }
        for (form, files) in self.sources.forms.iter().zip(by_form) {
            let share = pieces * (length(&files) as f64 / bytes.max(1) as f64);
            splits.extend(form.format.splits(&files, share.round() as usize, is_cautious, configuration)?);
        }
        let size = configuration.get_size(input::PACK_SIZE)?.unwrap_or(PACK_BYTES);
        Ok(input::pack_by_host(splits, size.min(bytes.div_ceil(parallelism))))
    }

    /// What reads the columns at `projection`. `zone` is that of timestamps which name none.
    pub fn scan(&self, projection: Vec<usize>, zone: &str) -> Scan {
        Scan::new(self.layout.clone(), self.sources.clone(), projection, zone)
    }
}

/// Runs `work`, which may wait for files, on a thread where it can.
pub(crate) async fn off_runtime<T: Send + 'static>(
    file_systems: &FileSystems,
    work: impl FnOnce(&ReadContext) -> Result<T> + Send + 'static,
) -> Result<T> {
    let input = ReadContext::new(file_systems.clone(), Handle::current());
    tokio::task::spawn_blocking(move || work(&input)).await.map_err(|panic| Error::Invalid(panic.to_string()))?
}
