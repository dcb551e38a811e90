//! Saves RDDs of serde structs as Parquet files.

pub(crate) mod schema;
mod write;

use crate::driver::Origin;
use crate::{Data, Output, Rdd, Result};
use howdah_core::classify;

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
