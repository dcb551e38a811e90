//! What a file says about itself, with the mistakes of old writers put right.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::datatypes::{DataType, Fields, Schema, TimeUnit};
use bytes::Bytes;
use howdah_hadoop::FileVersion;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions};
use parquet::basic::{ConvertedType, LogicalType, Type};
use parquet::errors::ParquetError;
use parquet::file::metadata::{FileMetaData, ParquetMetaData, ParquetMetaDataReader, RowGroupMetaData};
use parquet::schema::types::{BasicTypeInfo, ColumnDescriptor, Type as SchemaNode};

use super::foreign::without_foreign_fields;
use super::spark_schema;
use crate::calendar::{Calendars, Rebase};
use crate::fetch::Fetcher;
use crate::stored::guarded;
use crate::types::{map_scalars, timestamp, with_type};
use crate::{Error, Result};

/// The footer's length and `PAR1`.
const TRAILER_BYTES: u64 = 8;

pub(super) struct Footer {
    pub(super) metadata: ArrowReaderMetadata,
    /// For each column, the positions of the scalar columns that store it.
    pub(super) leaves: Vec<Vec<usize>>,
}

/// Runs a step of the Parquet library, which panics on some damage. Any failure is the file's, at byte `offset`.
pub(super) fn decode<T>(file: &FileVersion, offset: u64, step: impl FnOnce() -> Result<T, ParquetError>) -> Result<T> {
    guarded(&file.path, offset, "Parquet", step)?.map_err(|error| match error {
        ParquetError::NYI(what) => unsupported(file, what),
        error => Error::corrupt(&file.path, offset, error),
    })
}

fn unsupported(file: &FileVersion, what: impl std::fmt::Display) -> Error {
    Error::reading(&file.path, format_args!("it uses a part of Parquet that is not supported: {what}"))
}

impl Footer {
    pub(super) fn read(fetcher: &mut Fetcher, file: &FileVersion) -> Result<Self> {
        let bytes = fetch(fetcher, file)?;
        let start = file.length.saturating_sub(bytes.len() as u64);
        let metadata = Arc::new(decode(file, start, || repair(parse(&bytes)?, file))?);
        // Spark pays no heed to the Arrow types that some writers note.
        let options = ArrowReaderOptions::new().with_skip_arrow_metadata(true);
        let typed = |options| {
            decode(file, start, || Ok(ArrowReaderMetadata::try_new(metadata.clone(), options)))?
                .map_err(|error| unsupported(file, error))
        };
        let plain = typed(options.clone())?;
        let (stored, fields) = (plain.parquet_schema(), plain.schema().fields());
        let mut columns = stored.columns().iter();
        let mut retype = |scalar: &DataType| columns.next().and_then(|it| spark_reads_as(it)).unwrap_or(scalar.clone());
        let wanted: Fields = fields.iter().map(|it| with_type(it, map_scalars(it.data_type(), &mut retype))).collect();

        let mut leaves = vec![Vec::new(); stored.root_schema().get_fields().len()];
        (0..stored.num_columns()).for_each(|leaf| leaves[stored.get_column_root_idx(leaf)].push(leaf));
        // A group with nothing in it is no column.
        leaves.retain(|leaves| !leaves.is_empty());
        let is_retyped =
            wanted.iter().zip(fields).any(|(wanted, field)| !wanted.data_type().equals_datatype(field.data_type()));
        let metadata = if is_retyped { typed(options.with_schema(Arc::new(Schema::new(wanted))))? } else { plain };
        Ok(Self { metadata, leaves })
    }

    /// The columns, in the types that they are decoded as.
    pub(super) fn fields(&self) -> &Fields {
        self.metadata.schema().fields()
    }

    pub(super) fn about(&self) -> &FileMetaData {
        self.metadata.metadata().file_metadata()
    }

    pub(super) fn groups(&self) -> &[RowGroupMetaData] {
        self.metadata.metadata().row_groups()
    }

    pub(super) fn value_of(&self, key: &str) -> Option<&str> {
        let pair = self.about().key_value_metadata()?.iter().find(|pair| pair.key == key)?;
        Some(pair.value.as_deref().unwrap_or_default())
    }

    /// `unsigned` are the calendars if Spark did not write it, and `zone` is the session's.
    pub(super) fn rebase(&self, unsigned: Calendars, zone: &str) -> Rebase {
        Rebase::new(|key| self.value_of(key), unsigned, zone)
    }

    /// Whether the column at `position` is or holds a VARIANT. Spark 4.0 says so only in its own schema.
    pub(super) fn has_variant(&self, position: usize) -> bool {
        let is_marked = |node: &BasicTypeInfo| matches!(node.logical_type_ref(), Some(LogicalType::Variant { .. }));
        let field = &self.fields()[position];
        field.data_type().is_nested()
            && (find(self.about().schema_descr().get_column_root(self.leaves[position][0]), &is_marked).is_some()
                || spark_schema::has_variant(self.value_of(spark_schema::KEY), field.name()))
    }

    /// The name of a field whose id stands for another name in `names_by_id`.
    pub(super) fn misnamed(&self, names_by_id: &HashMap<i32, String>) -> Option<&str> {
        let is_misnamed =
            |node: &BasicTypeInfo| node.has_id() && names_by_id.get(&node.id()).is_some_and(|it| it != node.name());
        find(self.about().schema(), &is_misnamed).map(SchemaNode::name)
    }

    pub(super) fn rows(&self) -> f64 {
        self.about().num_rows() as f64
    }

    /// About how much memory its rows take. Dictionaries make even uncompressed pages far smaller than their values.
    pub(super) fn bytes(&self) -> f64 {
        let pages: f64 = self.groups().iter().map(|group| group.total_byte_size() as f64).sum();
        pages.max(self.rows() * self.fields().len() as f64 * 8.0)
    }
}

/// The first of `node` and the nodes inside it that passes `test`.
fn find<'a>(node: &'a SchemaNode, test: &dyn Fn(&BasicTypeInfo) -> bool) -> Option<&'a SchemaNode> {
    let children = if node.is_group() { node.get_fields() } else { &[] };
    test(node.get_basic_info()).then_some(node).or_else(|| children.iter().find_map(|child| find(child, test)))
}

fn fetch(fetcher: &mut Fetcher, file: &FileVersion) -> Result<Bytes> {
    let path = &file.path;
    let length = match fetcher.tail()?.last_chunk() {
        Some(&[a, b, c, d, b'P', b'A', b'R', b'1']) => u64::from(u32::from_le_bytes([a, b, c, d])),
        Some([.., b'P', b'A', b'R', b'E']) => return Err(Error::reading(path, "encrypted Parquet is not supported")),
        _ => return Err(Error::corrupt(path, file.length, "it has no footer, and may not be Parquet at all")),
    };
    let end = file.length - TRAILER_BYTES;
    let start = end.checked_sub(length).ok_or_else(|| Error::corrupt(path, end, "its footer is longer than it"))?;
    Ok(fetcher.range(start..end)?)
}

fn parse(footer: &[u8]) -> Result<ParquetMetaData, ParquetError> {
    let parse = ParquetMetaDataReader::decode_metadata;
    parse(footer).or_else(|error| without_foreign_fields(footer).and_then(|plain| parse(&plain).ok()).ok_or(error))
}

fn spark_reads_as(column: &ColumnDescriptor) -> Option<DataType> {
    let is_enum =
        column.converted_type() == ConvertedType::ENUM || column.logical_type_ref() == Some(&LogicalType::Enum);
    match column.physical_type() {
        // As nanoseconds, years such as 9999 would overflow.
        Type::INT96 => Some(timestamp(TimeUnit::Microsecond)),
        Type::BYTE_ARRAY if is_enum => Some(DataType::Utf8),
        _ => None,
    }
}

/// Keeps the row groups that have rows, checks that they lie in the file, and counts their rows afresh.
fn repair(metadata: ParquetMetaData, file: &FileVersion) -> Result<ParquetMetaData, ParquetError> {
    let about = metadata.file_metadata().clone();
    let (mut groups, mut rows) = (metadata.into_builder().take_row_groups(), 0i64);
    groups.retain(|group| group.num_rows() != 0);
    for group in &mut groups {
        let group_rows = group.num_rows();
        rows = rows.saturating_add(group_rows);
        for column in group.columns_mut() {
            // Some writers put 0 for "no dictionary", and parquet-mr then starts at the first data page.
            if column.dictionary_page_offset().is_some_and(|it| it <= 0 || it > column.data_page_offset()) {
                *column = column.clone().into_builder().set_dictionary_page_offset(None).build()?;
            }
            let (start, size) =
                (column.dictionary_page_offset().unwrap_or(column.data_page_offset()), column.compressed_size());
            if start < 0 || size < 0 || start as u64 + size as u64 >= file.length {
                return Err(ParquetError::General("its footer puts a column outside it".into()));
            }
            if group_rows < 0 || column.num_values() < group_rows {
                return Err(ParquetError::General("its footer's row count is not that of its columns".into()));
            }
        }
    }
    let (writer, pairs) = (about.created_by().map(String::from), about.key_value_metadata().cloned());
    let (schema, orders) = (about.schema_descr_ptr(), about.column_orders().cloned());
    Ok(ParquetMetaData::new(FileMetaData::new(about.version(), rows, writer, pairs, schema, orders), groups))
}

/// The first and the middle byte of `group`.
pub(super) fn start_and_middle(group: &RowGroupMetaData) -> (u64, u64) {
    let ranges = || group.columns().iter().map(|column| column.byte_range());
    let start = ranges().map(|(start, _)| start).min().unwrap_or(0);
    (start, start.midpoint(ranges().map(|(start, length)| start + length).max().unwrap_or(0)))
}
