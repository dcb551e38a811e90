//! Opens the table at a path: lists its files, and finds its format and its columns.

use std::sync::Arc;

use arrow::datatypes::{FieldRef, Fields, Schema};
use howdah_hadoop::input::ReadContext;
use howdah_hadoop::{FileStatus, FileSystems};

use crate::choices::Choices;
#[cfg(feature = "delta")]
use crate::delta_table;
use crate::error::refuse;
use crate::format::Format;
use crate::layout::{Layout, Origin};
use crate::names::{is_same_name, match_names, names_of};
use crate::sources::Sources;
use crate::stored::Survey;
use crate::table::{Table, off_runtime};
use crate::types::{spark_fields, with_type};
use crate::wire::Columns;
use crate::{Defaults, Error, Kind, Result, Subfolders, csv, folders, list_files};

/// What a statement says about a table.
#[derive(Clone, Default)]
pub struct Definition {
    /// A comma list of files, folders and globs.
    pub location: String,
    /// The format, unless the files' names are to give it.
    pub kind: Option<Kind>,
    /// Options, by Spark's names or DataFusion's.
    pub options: Vec<(String, String)>,
    /// What holds for the other options.
    pub defaults: Defaults,
    /// The columns, unless the files are to give them.
    pub columns: Vec<FieldRef>,
    /// The partition columns, unless the folders are to give them.
    pub partitioned_by: Vec<String>,
}

impl Table {
    /// Lists the files, and reads what it must of them to know the columns.
    pub async fn open(file_systems: &FileSystems, definition: Definition) -> Result<Self> {
        Self::open_for(file_systems, definition, &[]).await
    }

    /// The same, for reading as records with these fields. They give their types to what is stored as text, and are
    /// the columns of files that have no names for them.
    pub async fn open_for(file_systems: &FileSystems, definition: Definition, record: &[FieldRef]) -> Result<Self> {
        if let Some(table) = without_listing(file_systems, &definition).await? {
            return Ok(table);
        }
        let files = list_files(file_systems, &definition.location, Subfolders::All).await?;
        of_files(file_systems, definition, record, files).await
    }
}

/// The table, if a log names its files.
#[cfg_attr(not(feature = "delta"), expect(unused_variables))]
pub(crate) async fn without_listing(file_systems: &FileSystems, definition: &Definition) -> Result<Option<Table>> {
    let Definition { location, kind, options, defaults, .. } = definition;
    #[cfg(feature = "delta")]
    if *kind == Some(Kind::Delta) || (kind.is_none() && delta_table::is_at(file_systems, location).await?) {
        if !definition.columns.is_empty() || !definition.partitioned_by.is_empty() {
            refuse!("a Delta table takes its columns and partitions from its log; declare none");
        }
        return delta_table::open(file_systems, location, options).await.map(Some);
    }
    #[cfg(not(feature = "delta"))]
    if *kind == Some(Kind::Delta) {
        return Err(Kind::Delta.needs_feature());
    }
    // Bad options should not wait for a long listing.
    kind.map(|kind| Choices::new(kind, options, *defaults)).transpose().map(|_| None)
}

pub(crate) async fn of_files(
    file_systems: &FileSystems,
    definition: Definition,
    record: &[FieldRef],
    mut files: Vec<FileStatus>,
) -> Result<Table> {
    let kind = match (definition.kind, files.first()) {
        (Some(kind), _) => kind,
        (None, Some(first)) => Kind::of_files(first, &files)?,
        (None, None) => return Err(no_data(&definition.location)),
    };
    let choices = Choices::new(kind, &definition.options, definition.defaults)?;
    if !choices.has_partitions && !definition.partitioned_by.is_empty() {
        refuse!("a table with the option recursiveFileLookup has no partition columns");
    }
    files.retain(|file| choices.takes(file));
    let record = spark_fields(record);
    off_runtime(file_systems, move |input| survey(definition, &record, choices, files, input)).await
}

fn survey(
    definition: Definition,
    record: &Fields,
    choices: Choices,
    files: Vec<FileStatus>,
    input: &ReadContext,
) -> Result<Table> {
    let takes_record = definition.columns.is_empty() && choices.format.takes_columns();
    let declared = if takes_record { record.clone() } else { spark_fields(&definition.columns) };
    let typed = [&declared[..], record].concat();
    let folder_columns = match choices.bases(&definition.location, &files, input.configuration())? {
        Some(bases) => folders::columns(&bases, &files, &typed, &definition.partitioned_by)?,
        None => Vec::new(),
    };
    choices.check_codec(&files)?;
    let in_folders = |field: &FieldRef| folder_columns.iter().any(|it| is_same_name(it.name(), field.name()));
    let declared: Vec<_> = declared.iter().filter(|field| !in_folders(field)).cloned().collect();

    let mut format = choices.format;
    let types_header = matches!(format, Format::Csv(_)) && declared.is_empty() && !record.is_empty();
    if let Format::Csv(options) = &mut format {
        options.infers_types &= !types_header;
    }
    let (mut fields, mut origin, density) =
        format.columns(Survey { files: &files, declared, in_folders: &folder_columns, input })?;
    if fields.is_empty() {
        return Err(no_data(&definition.location));
    }
    if types_header {
        let positions = match_names(&names_of(record), &fields.clone().into()).map_err(Error::Invalid)?;
        for (field, position) in record.iter().zip(positions).filter_map(|(field, found)| Some((field, found?))) {
            fields[position] = with_type(&fields[position], field.data_type().clone());
        }
        origin = csv::check_columns(&fields).map(|()| Origin::Typed)?;
    }

    let (stored_count, mut from_folders) = (fields.len(), Vec::new());
    for column in folder_columns {
        let stored = fields.iter().position(|field| is_same_name(field.name(), column.name()));
        from_folders.push(stored.unwrap_or(fields.len()));
        match stored {
            Some(position) => fields[position] = column,
            None => fields.push(column),
        }
    }
    let (location, columns) = (definition.location, Columns(Arc::new(Schema::new(fields))));
    let layout = Layout { location, columns, stored_count, from_folders, origin };
    Ok(Table { layout, sources: Arc::new(Sources::of_one(format)), files, density })
}

fn no_data(location: &str) -> Error {
    Error::Invalid(format!(
        "{location} holds no data to take columns from; names that start with _ or . or end in ._COPYING_ are never read"
    ))
}
