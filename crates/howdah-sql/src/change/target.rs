//! The table that a statement writes, and the partitions that it has.

use std::collections::HashSet;
use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, Field, Schema};
use howdah_hadoop::FilePath;
use howdah_hadoop::input::glob_bases;
use howdah_hive::{Partition, Storage, Table};
use howdah_tables::destination::{check_destination, check_unmanaged, has_data, partition_folders};
use howdah_tables::warehouse::{DeclaredColumn, NamedTable, partition_values};
use howdah_tables::{Defaults, Definition, Kind, TableWriter, map_scalars};

use super::format::write_options;
use super::keys::Keys;
use crate::dialect::{Column, Length, Zone, parse_lengths, same_name};
use crate::error::refuse;
use crate::write::Existing;
use crate::write::registry::{Registry, tracks_partitions};
use crate::{Mode, Result, Session, Write};

pub(super) struct Target {
    /// All of them, in the order in which an `INSERT` gives them.
    pub(super) columns: Vec<Column>,
    /// The positions of the partition columns among those.
    pub(super) key_positions: Vec<usize>,
    pub(super) keys: Keys,
    pub(super) folder: FilePath,
    pub(super) definition: Definition,
    /// What the metastore has, unless the table is the session's or a path.
    pub(super) named: Option<NamedTable>,
}

impl Session {
    fn target_of(
        &self,
        name: String,
        columns: Vec<Column>,
        folder: FilePath,
        definition: Definition,
    ) -> Result<Target> {
        let position = |key: &String| columns.iter().position(|column| same_name(column.field.name(), key));
        let key_positions = Vec::from_iter(definition.partitioned_by.iter().filter_map(position));
        let key_columns = key_positions.iter().map(|position| columns[*position].clone()).collect();
        let keys = Keys { table: name, columns: key_columns, zone: Zone::parse(&self.time_zone())? };
        Ok(Target { columns, key_positions, keys, folder, definition, named: None })
    }

    /// The files say whatever the definition leaves out.
    pub(super) async fn target_of_files(&self, name: &str, mut definition: Definition) -> Result<Target> {
        let (file_systems, folder) = (&self.storage.file_systems, self.path(&definition.location)?);
        if glob_bases(file_systems.configuration(), &definition.location)? != [folder.clone()] {
            refuse!("{name} cannot be written, since its location is a pattern or a list, and not one folder");
        }
        let Definition { columns, partitioned_by, .. } = &definition;
        let is_declared = |key: &String| columns.iter().any(|column| same_name(column.name(), key));
        let says_all = !columns.is_empty()
            && partitioned_by.iter().all(is_declared)
            && (!partitioned_by.is_empty() || !has_data(file_systems, &folder).await?);
        if !says_all {
            self.infer(&mut definition).await?;
        }
        let columns = Vec::from_iter(definition.columns.iter().map(Column::plain));
        let (stored, keys) = split_columns(&columns, &definition.partitioned_by)?;
        self.target_of(name.to_owned(), [stored, keys].concat(), folder, definition)
    }

    /// Completes a definition from its files.
    pub(super) async fn infer(&self, definition: &mut Definition) -> Result<()> {
        let table = howdah_tables::Table::open(&self.storage.file_systems, definition.clone()).await?;
        definition.columns = table.schema().fields().to_vec();
        definition.partitioned_by = table.partition_schema()?.fields().iter().map(|it| it.name().clone()).collect();
        if let (None, Some(file)) = (definition.kind, table.files().first()) {
            definition.kind = Kind::of_path(&file.path)?;
        }
        Ok(())
    }

    /// Refuses a table whose files alone do not make its rows.
    pub(super) fn target_of_named(&self, named: NamedTable) -> Result<Target> {
        let (stored, name) = (named.stored(), named.stored().full_name());
        if stored.table_type == Table::VIEW {
            refuse!("{name} is a view, and cannot be changed");
        }
        named.check()?;
        let column = |DeclaredColumn { field, type_name, .. }: &DeclaredColumn| {
            named.check_column(field.name())?;
            Ok(Column { lengths: parse_lengths(field, type_name)?, ..Column::plain(field) })
        };
        let columns = named.columns()?.iter().map(column).collect::<Result<Vec<_>>>()?;
        let keys = columns[columns.len() - named.partition_count()..].iter().map(|key| key.field.name().clone());
        let (kind, options, defaults) = named.format_of(&stored.storage)?;
        let definition =
            Definition { kind: Some(kind), options, defaults, partitioned_by: keys.collect(), ..Definition::default() };
        let target = self.target_of(name, columns, named.location()?, definition)?;
        Ok(Target { named: Some(named), ..target })
    }

    /// A writer of rows whose partition columns are text.
    pub(super) fn writer(&self, target: &Target) -> Result<TableWriter> {
        let Target { columns, key_positions, folder, definition, keys, .. } = target;
        if let Some(Table { storage, parameters, .. }) = target.named.as_ref().map(NamedTable::stored)
            && (storage.buckets > 0 || parameters.contains_key("spark.sql.sources.schema.numBuckets"))
        {
            refuse!("{} is bucketed, and Howdah does not write buckets", keys.table);
        }
        let field = |(position, Column { field, .. }): (usize, &Column)| match key_positions.contains(&position) {
            true => Arc::new(Field::new(field.name(), DataType::Utf8, true)),
            false => field.clone(),
        };
        let schema = Schema::new(Vec::from_iter(columns.iter().enumerate().map(field)));
        let Some(kind) = definition.kind else { refuse!("{} has no format", keys.table) };
        let (mut options, zone) = (write_options(definition), self.time_zone());
        if kind == Kind::Avro && target.named.is_some() {
            options.push(("stringTypes".into(), target.string_types()));
        }
        TableWriter::new(kind, &options, folder, &schema, &definition.partitioned_by, &zone)
            .or_else(|error| refuse!("{} cannot be written: {error}", keys.table))
    }

    /// The write of the partitions whose first columns have the canonical `values`.
    pub(super) async fn write_to(&self, target: &Target, values: &[String], mode: Mode) -> Result<Write> {
        let (Target { keys, folder, .. }, file_systems) = (target, &self.storage.file_systems);
        let mut write = Write::new(self.writer(target)?, folder.clone(), mode);
        write.named = (!values.is_empty() && values.len() == keys.columns.len()).then(|| keys.folder(values));
        let mut registered = Vec::new();
        match &target.named {
            Some(_) => check_unmanaged(file_systems, folder).await?,
            None => check_destination(file_systems, folder, &keys.names()).await?,
        }
        if let Some(named) = target.named.as_ref().filter(|named| tracks_partitions(named.stored())) {
            let wanted = Vec::from_iter(values.iter().cloned().map(Some));
            for partition in self.partitions_of(named.stored(), keys, &[wanted]).await?.concat() {
                let (name, location) = (keys.folder(&keys.all_respelt(&partition.values)), &partition.storage.location);
                let is_foreign = write.mode == Mode::Append && !can_take_files(named, &partition.storage);
                let obstacle = is_foreign.then(|| "its format or its columns are not the table's; overwrite it".into());
                write.existing.push(Existing { partition: name.clone(), location: named.path(location)?, obstacle });
                registered.push((name, partition));
            }
        } else if !keys.columns.is_empty() {
            let enters =
                |position, value: &str| values.get(position).is_none_or(|it| keys.respelt(position, value) == *it);
            for (values, location) in partition_folders(file_systems, folder, &keys.names(), enters).await? {
                write.existing.push(Existing {
                    partition: keys.folder(&keys.all_respelt(&values)),
                    location,
                    obstacle: None,
                });
            }
        }
        if let Some(table) = target.named.as_ref().map(|named| named.stored().clone()) {
            let (metastore, folder) = (self.warehouse()?.metastore().clone(), folder.clone());
            write.registry = Some(Arc::new(Registry { metastore, table, folder, is_new: false, existing: registered }));
        }
        Ok(write)
    }

    /// For each list of canonical values, the table's partitions that have them.
    pub(super) async fn partitions_of(
        &self,
        table: &Table,
        keys: &Keys,
        wanted: &[Vec<Option<String>>],
    ) -> Result<Vec<Vec<Partition>>> {
        let metastore = self.warehouse()?.metastore();
        let (names, mut found) = (metastore.partition_names(table).await?, Vec::new());
        for wanted in wanted {
            let names = names.iter().filter(|name| keys.matches(&partition_values(name), wanted));
            found.push(metastore.partitions(table, &Vec::from_iter(names.cloned())).await?);
        }
        Ok(found)
    }
}

impl Target {
    /// The type of each string in the files' columns, from left to right, with commas between them.
    fn string_types(&self) -> String {
        let mut types = Vec::new();
        for (_, column) in self.columns.iter().enumerate().filter(|(at, _)| !self.key_positions.contains(at)) {
            let mut lengths = column.lengths.iter();
            map_scalars(column.field.data_type(), &mut |scalar| {
                if *scalar == DataType::Utf8 {
                    types.push(lengths.next().unwrap_or(&Length::Any).to_string());
                }
                scalar.clone()
            });
        }
        types.join(",")
    }

    /// Whether an `INSERT OVERWRITE` with dynamic partitions keeps those that get no rows. Hive's tables always do.
    pub(super) fn overwrites_dynamically(&self, by_setting: bool) -> bool {
        let Some(named) = &self.named else { return by_setting || self.definition.defaults != Defaults::Spark };
        let mut options = named.stored().storage.serde_parameters.iter();
        let own = options.find(|(key, _)| key.eq_ignore_ascii_case("partitionOverwriteMode"));
        named.provider().is_none() || own.map_or(by_setting, |(_, mode)| mode.eq_ignore_ascii_case("dynamic"))
    }
}

/// Whether the table's format and columns also read the files that a partition has.
fn can_take_files(named: &NamedTable, partition: &Storage) -> bool {
    let table = &named.stored().storage;
    let mut columns = partition.columns.iter().zip(&table.columns);
    partition.columns.len() <= table.columns.len()
        && columns.all(|(own, tables)| own.name == tables.name && own.type_name == tables.type_name)
        && named.format_of(partition).ok() == named.format_of(table).ok()
}

/// The columns of the files, and those of the folders.
pub(super) fn split_columns(columns: &[Column], partitioned_by: &[String]) -> Result<(Vec<Column>, Vec<Column>)> {
    let (mut stored, mut keys, mut seen) = (columns.to_vec(), Vec::new(), HashSet::new());
    if let Some(column) = columns.iter().find(|column| !seen.insert(column.field.name().to_lowercase())) {
        refuse!("a table cannot have two columns named {}", column.field.name());
    }
    for name in partitioned_by {
        match stored.iter().position(|column| same_name(column.field.name(), name)) {
            Some(position) if !stored[position].field.data_type().is_nested() => keys.push(stored.remove(position)),
            Some(_) => refuse!("the column {name} is of a nested type, which cannot name a partition folder"),
            None => refuse!("PARTITIONED BY must name columns of the table, each at most once, which {name} is not"),
        }
    }
    if stored.is_empty() {
        refuse!("a table needs a column that is not in PARTITIONED BY");
    }
    Ok((stored, keys))
}
