//! Parquet files as RDDs of serde structs.

mod columns;
mod read;
mod schema;
mod write;

use crate::driver::Origin;
use crate::{Context, Data, Output, Rdd, Result};
use howdah_core::classify;
use read::ParquetRdd;

impl Context {
    /// The rows of Parquet files, as a struct whose fields name the columns to read.
    ///
    /// `paths` is as for [`Self::text_file`]. Subfolders such as `day=2026-01-31` are entered, and give their value to
    /// a field of that name. A column that can be null, or that some files lack, needs an `Option`. The folder of a
    /// Delta, Hudi, Iceberg or transactional Hive table is refused.
    ///
    /// ```
    /// #[derive(serde::Serialize, serde::Deserialize)]
    /// struct Sale { shop: String, cents: i64 }
    /// #[derive(serde::Serialize, serde::Deserialize)]
    /// struct Amount { cents: i64 }
    ///
    /// # let folder = std::env::temp_dir().join(format!("howdah-sales-{}", std::process::id()));
    /// # let sales = folder.to_str().unwrap();
    /// let context = howdah::Context::local(2);
    /// context.parallelize([Sale { shop: "north".into(), cents: 250 }], 1).save_as_parquet_file(sales)?;
    /// assert_eq!(context.parquet_file::<Amount>(sales).map(|amount| amount.cents).collect()?, [250]);
    /// # std::fs::remove_dir_all(folder)?;
    /// # Ok::<(), howdah::Error>(())
    /// ```
    #[track_caller]
    pub fn parquet_file<T: Data>(&self, paths: impl AsRef<str>) -> Rdd<T> {
        self.parquet_file_in(self.default_min_partitions(), paths)
    }

    /// As [`Self::parquet_file`], in about `min_partitions` partitions or more. A row group is never cut.
    #[track_caller]
    pub fn parquet_file_in<T: Data>(&self, min_partitions: usize, paths: impl AsRef<str>) -> Rdd<T> {
        Rdd::define(self, Origin::here("parquet_file"), ParquetRdd::new(self, paths.as_ref(), min_partitions))
    }
}

impl<T: Data> Rdd<T> {
    /// Writes Parquet files with a column for each field of the record, which must be a struct.
    ///
    /// The codec is Snappy unless the output names gzip, zstd or LZ4. A task holds one row group in memory, of up
    /// to `parquet.block.size` (64m).
    #[track_caller]
    pub fn save_as_parquet_file(&self, output: impl Into<Output>) -> Result<()> {
        let (origin, output) = (Origin::here("save_as_parquet_file"), output.into());
        let options = write::Options::new::<T>(output.codec, self.context().configuration())
            .map_err(|error| classify::locate(origin, error))?;
        self.save_parts(origin, &output, &options.extension(), options, |options, records, _, part| {
            options.write(records, part)
        })
    }
}

/// Keeps a store's failure as it was, so that the task is tried again if that may help.
fn failed(error: howdah_tables::Error) -> crate::Error {
    howdah_hadoop::Error::from(error).into()
}
