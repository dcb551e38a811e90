//! What the metastore says about one table. Its parameters count first, since they can make the rest of it false.

use std::sync::Arc;

use arrow::datatypes::{Schema, SchemaRef};
use howdah_hadoop::{FilePath, FileSystems};
use howdah_hive::{Metastore, Parameters, Storage};

use super::columns::{self, DeclaredColumn};
use crate::error::refuse;
use crate::{Defaults, Error, Kind, Result, SerDe};

/// The parameter of a table whose `CREATE TABLE ... AS` has not ended.
pub const UNFINISHED: &str = "howdah.unfinished";

const PATH: &str = "path";
/// Spark's options that say nothing about a format.
const NOT_FOR_FORMATS: [&str; 3] = [PATH, "serialization.format", "partitionOverwriteMode"];

/// A format, its options, and what holds for the options that are left out.
pub type FileFormat = (Kind, Vec<(String, String)>, Defaults);

/// A table or a view of the metastore.
#[derive(Clone, Debug)]
pub struct NamedTable {
    pub(super) metastore: Metastore,
    pub(super) file_systems: FileSystems,
    stored: howdah_hive::Table,
    serde: SerDe,
    /// A table whose columns cannot be known can still be dropped.
    columns: Result<(Vec<DeclaredColumn>, usize)>,
}

impl NamedTable {
    pub(super) async fn new(stored: howdah_hive::Table, metastore: Metastore, file_systems: FileSystems) -> Self {
        let mut serde = serde_of(&stored.storage, &stored.parameters);
        let columns = match provider(&stored) {
            Some(_) => columns::declared(&stored, true),
            None => serde.resolve(&file_systems).await.and_then(|of_avro| match of_avro {
                Some(fields) => {
                    let keys = stored.partition_columns.iter().map(DeclaredColumn::of_hive);
                    let all = fields.iter().map(DeclaredColumn::of_field).chain(keys);
                    Ok((all.collect(), stored.partition_columns.len()))
                }
                None => columns::declared(&stored, false),
            }),
        };
        Self { metastore, file_systems, stored, serde, columns }
    }

    /// It as the metastore has it.
    pub fn stored(&self) -> &howdah_hive::Table {
        &self.stored
    }

    /// Its columns, with the partition columns last.
    pub fn columns(&self) -> Result<&[DeclaredColumn]> {
        Ok(&self.columns.as_ref().map_err(Error::clone)?.0)
    }

    /// The same as Arrow's. A column that cannot be read is a string in it.
    pub fn schema(&self) -> Result<SchemaRef> {
        Ok(Arc::new(Schema::new(Vec::from_iter(self.columns()?.iter().map(|column| column.field.clone())))))
    }

    /// The number of its partition columns.
    pub fn partition_count(&self) -> usize {
        self.columns.as_ref().map_or(self.stored.partition_columns.len(), |(_, count)| *count)
    }

    /// The word after `USING`, if it is one of Spark's own tables and not Hive's.
    pub fn provider(&self) -> Option<&str> {
        provider(&self.stored)
    }

    /// Where its files are. For Spark's own tables, what Hive sees may be a placeholder.
    pub fn location(&self) -> Result<FilePath> {
        let Storage { serde_parameters, location, .. } = &self.stored.storage;
        let own = serde_parameters.iter().find(|(key, _)| self.provider().is_some() && key.eq_ignore_ascii_case(PATH));
        self.path(own.map_or(location, |(_, path)| path))
    }

    /// A location of the metastore's, where one with no scheme is on the default file system.
    pub fn path(&self, location: &str) -> Result<FilePath> {
        let settings = self.file_systems.configuration();
        match settings.get_text("fs.defaultFS").filter(|_| location.starts_with('/')) {
            _ if location.is_empty() => refuse!("{} has no location", self.stored.full_name()),
            Some(default) => Ok(FilePath::parse(&default, settings)?.with_path(location)),
            None => Ok(FilePath::parse(location, settings)?),
        }
    }

    /// Refuses a table whose files alone do not say which rows it has.
    pub fn check(&self) -> Result<()> {
        let parameter = |key: &str| {
            let found = self.stored.parameters.iter().find(|(own, _)| own.eq_ignore_ascii_case(key));
            found.map(|(_, value)| value.to_lowercase()).unwrap_or_default()
        };
        let handler = self.stored.parameters.get("storage_handler");
        let marks = [parameter("table_type"), parameter("storage_handler"), parameter("spark.sql.sources.provider")];
        let is_of = |engine: &str| marks.iter().any(|mark| mark.contains(engine));
        let kind = match handler {
            _ if is_of("iceberg") => "an Iceberg table".into(),
            _ if is_of("hudi") => "a Hudi table".into(),
            _ if parameter("transactional") == "true" => "a transactional (ACID) Hive table".into(),
            Some(handler) if self.provider().is_none() => format!("kept by the storage handler {handler}"),
            _ => return Ok(()),
        };
        refuse!(
            "{} is {kind}, which is not supported; copy it to a plain table with the engine that wrote it",
            self.stored.full_name()
        )
    }

    /// The format of the files that `storage` describes, which is its own or that of one of its partitions.
    pub fn format_of(&self, storage: &Storage) -> Result<FileFormat> {
        let format = || match self.provider() {
            Some(provider) => {
                let is_for_format = |key: &str| !NOT_FOR_FORMATS.iter().any(|other| other.eq_ignore_ascii_case(key));
                let options = self.stored.storage.serde_parameters.clone().into_iter();
                Ok((Kind::named(provider)?, options.filter(|(key, _)| is_for_format(key)).collect(), Defaults::Spark))
            }
            None => {
                let (kind, options) = serde_of(storage, &self.stored.parameters).within(&self.serde).format()?;
                Ok((kind, options, Defaults::Spark))
            }
        };
        format().map_err(|error: Error| Error::Invalid(format!("{}: {error}", self.stored.full_name())))
    }
}

fn provider(table: &howdah_hive::Table) -> Option<&str> {
    let provider = table.parameters.get("spark.sql.sources.provider")?;
    (!provider.eq_ignore_ascii_case("hive")).then_some(provider)
}

fn serde_of(storage: &Storage, table: &Parameters) -> SerDe {
    let Storage { input_format, output_format, serde, mut serde_parameters, .. } = storage.clone();
    serde_parameters.extend(table.clone());
    SerDe { input_format, output_format, library: serde, properties: serde_parameters }
}
