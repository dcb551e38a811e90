//! From a table's name to its files. Partitions are chosen by their names, and only those are fetched and listed.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::datatypes::{FieldRef, Schema};
use howdah_hadoop::FilePath;
use howdah_hive::{NULL_PARTITION, Storage};

use super::columns::DeclaredColumn;
use super::files::list_partitions;
use super::named::{FileFormat, NamedTable, UNFINISHED};
use super::view::StoredView;
use crate::adapt::batch_of;
use crate::error::refuse;

use crate::padding::Padding;
use crate::{Definition, Kind, Partition, Result, Table, folders, parse_partition_values};

/// How to get at the rows of a name.
pub enum Contents {
    /// Run its query.
    View(StoredView),
    /// Open it as a path, since the metastore does not know its files' partitions or columns.
    Path(Definition),
    /// Choose among its partitions.
    Partitions(Partitions),
}

/// The partitions of a table, of which an unpartitioned one has one. None has been fetched or listed.
pub struct Partitions {
    table: Box<NamedTable>,
    names: Vec<String>,
}

/// The values in a partition's name, such as `day=1/city=S%2FH`, as the metastore's calls take them.
pub fn partition_values(name: &str) -> Vec<String> {
    name.split('/').filter_map(|pair| Some(folders::unescape(pair.split_once('=')?.1))).collect()
}

/// The reverse.
pub fn partition_name(table: &howdah_hive::Table, values: &[String]) -> String {
    let pair = |(column, value): (&howdah_hive::Column, &String)| {
        format!("{}={}", folders::escape(&column.name), folders::escape(value))
    };
    Vec::from_iter(table.partition_columns.iter().zip(values).map(pair)).join("/")
}

impl NamedTable {
    /// Finds out how to read it, or refuses.
    pub async fn contents(&self) -> Result<Contents> {
        let (stored, name) = (self.stored(), self.stored().full_name());
        if stored.table_type == howdah_hive::Table::VIEW {
            return StoredView::of(stored).map(Contents::View);
        }
        self.check()?;
        if stored.parameters.contains_key(UNFINISHED) {
            refuse!("the CREATE TABLE ... AS of {name} has not finished; wait for it, run it again, or drop the table");
        }
        let (data, keys) = self.fields()?;
        if self.provider().is_some() {
            let ((kind, options, defaults), location) = (self.reading(&stored.storage)?, self.location()?);
            let is_listed = stored.parameters.get("spark.sql.partitionProvider").is_some_and(|it| it == "catalog");
            let is_glob = location.path().contains(['*', '{', '?']);
            if kind == Kind::Delta || data.is_empty() || (keys.is_empty() && is_glob) || !(keys.is_empty() || is_listed)
            {
                let definition =
                    Definition { location: location.to_string(), kind: Some(kind), ..Definition::default() };
                let (partitioned_by, columns) =
                    (keys.iter().map(|key| key.name().clone()).collect(), [data, keys].concat());
                return Ok(Contents::Path(match kind {
                    Kind::Delta => definition,
                    _ => Definition { options, defaults, columns, partitioned_by, ..definition },
                }));
            }
        }
        let names = if keys.is_empty() { vec![String::new()] } else { self.metastore.partition_names(stored).await? };
        Ok(Contents::Partitions(Partitions { table: Box::new(self.clone()), names }))
    }

    /// Refuses a column that cannot be read.
    pub fn check_column(&self, name: &str) -> Result<()> {
        match self.columns()?.iter().find(|column| column.field.name() == name).and_then(|it| it.refusal.as_ref()) {
            Some(cause) => refuse!("the column {name} of {} cannot be read: {cause}", self.stored().full_name()),
            None => Ok(()),
        }
    }

    /// The columns of its files, and its partition columns.
    fn fields(&self) -> Result<(Vec<FieldRef>, Vec<FieldRef>)> {
        let mut data = self.schema()?.fields().to_vec();
        let keys = data.split_off(data.len() - self.partition_count());
        Ok((data, keys))
    }

    /// Whoever made one of Spark's tables chose Spark's defaults, under which a file lacks the columns added after it.
    fn reading(&self, storage: &Storage) -> Result<FileFormat> {
        let (kind, mut options, defaults) = self.format_of(storage)?;
        let implied: &[_] = match kind {
            Kind::Csv => &[("mode", "PERMISSIVE"), ("header", "false")],
            Kind::Json => &[("mode", "PERMISSIVE")],
            _ => &[],
        };
        for &(key, value) in implied {
            if !options.iter().any(|(own, _)| own.eq_ignore_ascii_case(key)) {
                options.push((key.into(), value.into()));
            }
        }
        Ok((kind, options, defaults))
    }

    fn padding(&self) -> Result<Padding> {
        let padded = self.columns()?.iter().filter(|column| column.widths.iter().any(Option::is_some));
        Ok(Padding(padded.map(|column| (column.field.name().clone(), column.widths.clone())).collect()))
    }

    fn partition(&self, location: FilePath, storage: &Storage, values: &[String]) -> Result<Partition> {
        let (kind, options, defaults) = self.reading(storage)?;
        let is_own = self.provider().is_none() && storage.columns != self.stored().storage.columns;
        let columns = storage.columns.iter().filter(|_| is_own).map(|it| DeclaredColumn::of_hive(it).field).collect();
        let values = values.iter().map(|value| text_of(value).map(str::to_owned)).collect();
        Ok(Partition { location, files: Vec::new(), kind, options, defaults, columns, values })
    }
}

impl Partitions {
    /// The partition columns, with a row for each partition. `zone` is that of timestamps.
    ///
    /// A value that does not fit its type is NULL here, so it fails only a query that reads its partition.
    pub fn values(&self, zone: &str) -> Result<RecordBatch> {
        let (_, keys) = self.table.fields()?;
        let rows: Vec<_> = self.names.iter().map(|name| partition_values(name)).collect();
        let column = |(position, key): (usize, &FieldRef)| -> Result<ArrayRef> {
            let texts = || rows.iter().map(|values| text_of(values.get(position)?));
            let fitting = || texts().map(|text| text.filter(|_| parse_partition_values([text], key, zone).is_ok()));
            parse_partition_values(texts(), key, zone).or_else(|_| parse_partition_values(fitting(), key, zone))
        };
        let columns = keys.iter().enumerate().map(column).collect::<Result<_>>()?;
        self.table.padding()?.apply(batch_of(&Arc::new(Schema::new(keys)), columns, rows.len())?)
    }

    /// The table with only the partitions whose rows of [`Self::values`] are `chosen`.
    pub async fn open(&self, chosen: &[bool]) -> Result<Table> {
        let (table, stored) = (&self.table, self.table.stored());
        let names: Vec<_> =
            self.names.iter().zip(chosen).filter(|(_, it)| **it).map(|(name, _)| name.clone()).collect();
        let ((data, keys), location) = (table.fields()?, table.location()?);
        let mut partitions = Vec::new();
        if keys.is_empty() && !names.is_empty() {
            partitions.push(table.partition(location.clone(), &stored.storage, &[])?);
        } else {
            for found in table.metastore.partitions(stored, &names).await? {
                partitions.push(table.partition(
                    table.path(&found.storage.location)?,
                    &found.storage,
                    &found.values,
                )?);
            }
        }
        let is_recursive = |(key, value): &(String, String)| {
            key.eq_ignore_ascii_case("recursiveFileLookup") && value.eq_ignore_ascii_case("true")
        };
        let is_recursive = partitions.iter().flat_map(|partition| &partition.options).any(is_recursive);
        let folders = partitions.iter().map(|partition| partition.location.clone()).collect();
        let listed = list_partitions(&table.file_systems, &location, folders, is_recursive).await?;
        partitions.iter_mut().zip(listed).for_each(|(partition, files)| partition.files = files);
        let mut opened =
            Table::of_partitions(&table.file_systems, &stored.full_name(), &data, &keys, partitions).await?;
        Arc::make_mut(&mut opened.sources).padding = table.padding()?;
        Ok(opened)
    }
}

fn text_of(value: &str) -> Option<&str> {
    (value != NULL_PARTITION).then_some(value)
}
