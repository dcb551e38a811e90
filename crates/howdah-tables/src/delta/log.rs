//! What a table's log says about its current version.

use std::collections::HashMap;

use arrow::datatypes::{DataType, FieldRef, Fields, Schema};
use delta_kernel::engine::arrow_conversion::TryIntoArrow;
use delta_kernel::engine::arrow_data::ArrowEngineData;
use delta_kernel::table_features::ColumnMappingMode;
use delta_kernel::{Engine, KernelResult};
use howdah_hadoop::FilePath;
use howdah_hadoop::input::ReadContext;
use parquet::arrow::PARQUET_FIELD_ID_META_KEY;
use serde::Deserialize;
use serde_json::Value;
use url::Url;

use super::engine::{engine, failed, path_of, url_of};
use crate::names::is_same_name;
use crate::types::spark_fields;
use crate::{Result, write_json_lines};

pub(crate) const LOG_FOLDER: &str = "_delta_log";

pub(crate) struct Snapshot {
    pub(crate) columns: Fields,
    /// The same, with the names that files have for them.
    pub(crate) stored: Fields,
    /// Those names by their field ids, if it is the ids that count.
    pub(crate) names_by_id: HashMap<i32, String>,
    /// The positions of the partition columns.
    pub(crate) partition_columns: Vec<usize>,
    pub(crate) files: Vec<Listed>,
}

/// A file that holds rows of the table.
pub(crate) struct Listed {
    pub(crate) path: FilePath,
    pub(crate) values: Vec<Option<String>>,
    /// The log's JSON for its deletion vector.
    pub(crate) deletions: Option<String>,
}

/// The columns of the kernel's list of files that are used.
const USED: [&str; 3] = ["path", "deletionVector", "fileConstantValues"];

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Entry {
    path: String,
    deletion_vector: Option<Value>,
    file_constant_values: Value,
}

/// Reads the log of the table at `root`. It blocks.
pub(crate) fn replay(root: &FilePath, input: &ReadContext) -> Result<Snapshot> {
    read(root, &url_of(root)?, &engine(root, input)?).map_err(|error| failed(root, &error))
}

fn read(root: &FilePath, url: &Url, engine: &dyn Engine) -> KernelResult<Snapshot> {
    let snapshot = delta_kernel::Snapshot::builder_for(url).build(engine)?;
    let (table, schema) = (snapshot.table_configuration(), snapshot.schema());
    let columns: Schema = schema.as_ref().try_into_arrow()?;
    let stored: Schema = (&schema.make_physical(table.column_mapping_mode())?).try_into_arrow()?;
    let position = |name: &String| columns.fields().iter().position(|field| is_same_name(field.name(), name));
    let partition_columns: Vec<_> = table.logical_partition_columns().iter().filter_map(position).collect();
    let mut names_by_id = HashMap::new();
    if table.column_mapping_mode() == ColumnMappingMode::Id {
        note_ids(stored.fields(), &mut names_by_id);
    }

    let (scan, mut files) = (snapshot.clone().scan_builder().without_row_transforms().build()?, Vec::new());
    for found in scan.scan_metadata(engine)? {
        let found = ArrowEngineData::try_from_engine_data(found?.scan_files.apply_selection_vector()?)?;
        let (batch, mut lines) = (found.record_batch(), Vec::new());
        let used = USED.iter().map(|name| batch.schema_ref().index_of(name)).collect::<Result<Vec<_>, _>>()?;
        write_json_lines(&batch.project(&used)?, "UTC", false, &mut lines)
            .map_err(delta_kernel::KernelError::generic)?;
        for entry in serde_json::Deserializer::from_slice(&lines).into_iter::<Entry>() {
            let Entry { path, deletion_vector, file_constant_values } = entry?;
            let value = |&column: &usize| {
                let text = file_constant_values["partitionValues"][stored.field(column).name()].as_str();
                text.filter(|text| !text.is_empty()).map(String::from)
            };
            files.push(Listed {
                path: path_of(&url.join(&path)?, root),
                values: partition_columns.iter().map(value).collect(),
                deletions: deletion_vector.map(|vector| vector.to_string()),
            });
        }
    }
    let (columns, stored) = (spark_fields(columns.fields()), spark_fields(stored.fields()));
    Ok(Snapshot { columns, stored, names_by_id, partition_columns, files })
}

fn note_ids(fields: &[FieldRef], names: &mut HashMap<i32, String>) {
    fn note_inside(data_type: &DataType, names: &mut HashMap<i32, String>) {
        match data_type {
            DataType::Struct(fields) => note_ids(fields, names),
            DataType::List(item) | DataType::Map(item, _) => note_inside(item.data_type(), names),
            _ => {}
        }
    }
    for field in fields {
        let id = field.metadata().get(PARQUET_FIELD_ID_META_KEY).and_then(|id| id.parse().ok());
        names.extend(id.map(|id| (id, field.name().clone())));
        note_inside(field.data_type(), names);
    }
}
