//! Tables as RDDs of serde structs.

mod decoder;
mod each_file;
mod rdd;

use crate::driver::Origin;
use crate::{Context, Data, Rdd};
#[cfg(any(feature = "hive", feature = "database"))]
pub(crate) use decoder::Decoder;
pub(crate) use decoder::reason;
use each_file::EachFile;
use howdah_tables::Definition;
pub(crate) use rdd::failed;
use rdd::{Source, TableRdd};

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
        let files = EachFile::new(self, paths.as_ref(), min_partitions);
        Rdd::define(self, Origin::here("parquet_file"), TableRdd::new(self, Source::EachFile(files)))
    }

    /// The rows of ORC files, as a struct whose fields name the columns to read. See [`Self::load`].
    #[cfg(feature = "orc")]
    #[track_caller]
    pub fn orc_file<T: Data>(&self, paths: impl AsRef<str>) -> Rdd<T> {
        self.rows_at(Origin::here("orc_file"), "orc", paths.as_ref(), &[])
    }

    /// The rows of Avro files, as a struct whose fields name the columns to read. See [`Self::load`].
    #[cfg(feature = "avro")]
    #[track_caller]
    pub fn avro_file<T: Data>(&self, paths: impl AsRef<str>) -> Rdd<T> {
        self.rows_at(Origin::here("avro_file"), "avro", paths.as_ref(), &[])
    }

    /// The rows of CSV files with a header, as a struct whose fields name and type the columns to read. See
    /// [`Self::load`].
    #[track_caller]
    pub fn csv_file<T: Data>(&self, paths: impl AsRef<str>) -> Rdd<T> {
        self.rows_at(Origin::here("csv_file"), "csv", paths.as_ref(), &[])
    }

    /// The objects in JSON files, as a struct whose fields name and type the keys to read. See [`Self::load`].
    #[track_caller]
    pub fn json_file<T: Data>(&self, paths: impl AsRef<str>) -> Rdd<T> {
        self.rows_at(Origin::here("json_file"), "json", paths.as_ref(), &[])
    }

    /// The rows of the Delta table in `folder`, at the version that is current when a job first reads it.
    #[cfg(feature = "delta")]
    #[track_caller]
    pub fn delta_table<T: Data>(&self, folder: impl AsRef<str>) -> Rdd<T> {
        self.rows_at(Origin::here("delta_table"), "delta", folder.as_ref(), &[])
    }

    /// The rows of files in any `format` that SQL reads, with the `options` that SQL has for it.
    ///
    /// `paths` is as for [`Self::parquet_file`]. The fields of the struct name the columns to read. Where files have no
    /// names for their columns, as in Hive's `textfile`, the fields are the columns, in order. The driver lists the
    /// files, and reads the start or the end of some, when a job first needs them.
    ///
    /// ```
    /// #[derive(serde::Serialize, serde::Deserialize)]
    /// struct Sale { shop: String, cents: Option<i64> }
    ///
    /// # let path = std::env::temp_dir().join(format!("howdah-sales-{}.csv", std::process::id()));
    /// # let path = path.to_str().unwrap();
    /// std::fs::write(path, "north;250\nsouth;\n")?;
    /// let sales = howdah::Context::local(2).load::<Sale>("csv", path, &[("sep", ";"), ("header", "false")]);
    /// assert_eq!(sales.map(|sale| sale.cents).collect()?, [Some(250), None]);
    /// # std::fs::remove_file(path)?;
    /// # Ok::<(), howdah::Error>(())
    /// ```
    #[track_caller]
    pub fn load<T: Data>(&self, format: &str, paths: impl AsRef<str>, options: &[(&str, &str)]) -> Rdd<T> {
        self.rows_at(Origin::here("load"), format, paths.as_ref(), options)
    }

    fn rows_at<T: Data>(&self, origin: Origin, format: &str, paths: &str, options: &[(&str, &str)]) -> Rdd<T> {
        let options = options.iter().map(|&(name, value)| (name.into(), value.into())).collect();
        let definition = Definition { location: paths.into(), options, ..Definition::default() };
        Rdd::define(self, origin, TableRdd::new(self, Source::Path(format.into(), definition)))
    }

    /// The rows of `table`. It is an error if `T` has none of its columns.
    #[cfg(feature = "hive")]
    pub(crate) fn rows_of<T: Data>(&self, origin: Origin, table: howdah_tables::Table) -> crate::Result<Rdd<T>> {
        Decoder::<T>::new(table.schema().fields(), table.location()).map_err(failed)?;
        Ok(Rdd::define(self, origin, TableRdd::new(self, Source::Opened(Some(table.into())))))
    }
}
