//! Saves RDDs of structs in the formats of tables, with the writers that SQL uses.

pub(crate) mod batches;
mod parquet;

use crate::driver::Origin;
use crate::rdd::Existing;
use crate::rows::failed;
use crate::{Data, Output, Rdd, Records, Result};
use arrow_schema::Schema;
pub(crate) use batches::{BATCH_BYTES, batches};
#[cfg(feature = "sql")]
pub(crate) use batches::{changed, schema_of, signed};
use howdah_core::blocking::runtime;
use howdah_core::classify;
use howdah_hadoop::FilePath;
use howdah_hadoop::codec::Codec;
use howdah_tables::destination::{check_destination, grouped};
use howdah_tables::{Kind, TableWriter, default_zone};

impl<T: Data> Rdd<T> {
    /// Writes Parquet files with a column for each field of the record, which must be a struct.
    ///
    /// The codec is Snappy unless the output names gzip, zstd or LZ4. A task holds one row group in memory, of up
    /// to `parquet.block.size` (64m).
    #[track_caller]
    pub fn save_as_parquet_file(&self, output: impl Into<Output>) -> Result<()> {
        let (origin, output) = (Origin::here("save_as_parquet_file"), output.into());
        if !output.is_plain() || output.existing == Existing::Kept {
            let has_codec = output.options.iter().any(|(name, _)| name.eq_ignore_ascii_case("compression"));
            let codec = output.codec.or((!has_codec).then_some(Codec::Snappy));
            return self.save_rows(origin, output.codec(codec), Kind::Parquet);
        }
        let options = parquet::Options::new::<T>(output.codec, self.context().configuration())
            .map_err(|error| classify::locate(origin, error))?;
        self.save_parts(origin, &output, &options.extension(), options, |options, records, _, part| {
            options.write(records, part)
        })
    }

    /// Writes ORC files with a column for each field of the record, which must be a struct.
    #[cfg(feature = "orc")]
    #[track_caller]
    pub fn save_as_orc_file(&self, output: impl Into<Output>) -> Result<()> {
        self.save_rows(Origin::here("save_as_orc_file"), output.into(), Kind::Orc)
    }

    /// Writes Avro files with a field for each of the record's, which must be a struct.
    #[cfg(feature = "avro")]
    #[track_caller]
    pub fn save_as_avro_file(&self, output: impl Into<Output>) -> Result<()> {
        self.save_rows(Origin::here("save_as_avro_file"), output.into(), Kind::Avro)
    }

    /// Writes CSV files with a header, and a column for each field of the record, which must be a struct.
    #[track_caller]
    pub fn save_as_csv_file(&self, output: impl Into<Output>) -> Result<()> {
        self.save_rows(Origin::here("save_as_csv_file"), output.into(), Kind::Csv)
    }

    /// Writes each record, which must be a struct, as a JSON object on a line of its own.
    #[track_caller]
    pub fn save_as_json_file(&self, output: impl Into<Output>) -> Result<()> {
        self.save_rows(Origin::here("save_as_json_file"), output.into(), Kind::Json)
    }

    /// Writes each record, which must be a struct, as a line of a Hive text table. `field.delim` is one of its options.
    #[track_caller]
    pub fn save_as_hive_text_file(&self, output: impl Into<Output>) -> Result<()> {
        self.save_rows(Origin::here("save_as_hive_text_file"), output.into(), Kind::HiveText)
    }

    fn save_rows(&self, origin: Origin, output: Output, kind: Kind) -> Result<()> {
        let writer =
            self.reporting(origin, || self.writer(&output, kind).map_err(|it| classify::locate(origin, it)))?;
        self.save_files(origin, &output, writer, |(target, writer), records, here| {
            let (task, attempt) = (here.task, here.task.plan().id.to_string());
            let memory = task.scratch().share() / 2;
            let rows = grouped(batches(records, BATCH_BYTES)?, writer.partition_columns().to_vec(), memory / 2);
            let rows = Records::try_new(rows.map(|batch| batch.map_err(failed)));
            let create = |name: &str| target.create_blocking(task.file_systems(), runtime(), &attempt, name);
            Ok(writer.write(here.index, rows, memory, create).map_err(failed)?.0)
        })
    }

    /// Refuses, before any task runs, what no task could write.
    fn writer(&self, output: &Output, kind: Kind) -> Result<TableWriter> {
        let (context, Output { existing, partitioned_by, .. }) = (self.context(), output);
        let (folder, mut options) = (FilePath::parse(&output.folder, context.configuration())?, output.options.clone());
        options.extend(output.codec.map(|codec| ("compression".into(), codec.to_string())));
        let (own, zone) = (batches::schema_of::<T>()?, default_zone(context.configuration()));
        let schema = Schema::new(batches::changed(&own, batches::signed));
        let writer = TableWriter::new(kind, &options, &folder, &schema, partitioned_by, &zone).map_err(failed)?;
        if *existing == Existing::PartlyReplaced && partitioned_by.is_empty() {
            return Err(classify::invalid("Output::overwrite_partitions needs Output::partition_by"));
        }
        if matches!(existing, Existing::Kept | Existing::PartlyReplaced) {
            let names = Vec::from_iter(partitioned_by.iter().map(String::as_str));
            context
                .block_on(async { check_destination(context.file_systems(), &folder, &names).await.map_err(failed) })?;
        }
        if kind == Kind::Parquet { writer.keeping_types(&own).map_err(failed) } else { Ok(writer) }
    }
}
