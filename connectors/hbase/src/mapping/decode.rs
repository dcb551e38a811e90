//! Makes a batch of rows.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, Int64Array, MapArray, RecordBatch, RecordBatchOptions, StructArray};
use arrow::buffer::OffsetBuffer;
use arrow::compute::{cast, filter, is_not_null};
use arrow::datatypes::{DataType, TimeUnit};
use howdah_tables::{Error, Result};

use super::Mapping;
use super::codec::Codec;
use super::place::{Family, Place};
use crate::cell::{Cell, Row};

impl Mapping {
    /// One row for each of `rows`, which have one version of each cell. `zone` is that of timestamps in text.
    pub fn decode(&self, rows: &[Row], zone: &str) -> Result<RecordBatch> {
        let cells: Vec<_> = rows.iter().flat_map(Row::cells).collect();
        let (rows, codec) = (Vec::from_iter(cells.chunk_by(|one, other| one.key == other.key)), self.codec(zone));
        let columns = self.columns().map(|(field, place)| match place {
            Place::Key(storage) => codec.decode(rows.iter().map(|row| Some(row[0].key)), field.data_type(), *storage),
            Place::Timestamp => timestamps(&rows, field.data_type()),
            Place::Cell { family, qualifier, storage } => {
                let values = rows.iter().map(|row| {
                    let found = from(row, family, qualifier).first();
                    found.filter(|cell| cell.qualifier == qualifier && cell.family == family).map(|cell| cell.value)
                });
                codec.decode(values, field.data_type(), *storage)
            }
            Place::Family(family) => maps(&rows, family, field.data_type(), &codec),
        });
        let options = RecordBatchOptions::new().with_row_count(Some(rows.len()));
        Ok(RecordBatch::try_new_with_options(self.schema(), columns.collect::<Result<_>>()?, &options)?)
    }
}

/// The cells of `row` from this column on.
fn from<'r, 'c>(row: &'r [Cell<'c>], family: &[u8], qualifier: &[u8]) -> &'r [Cell<'c>] {
    &row[row.partition_point(|cell| (cell.family, cell.qualifier) < (family, qualifier))..]
}

fn timestamps(rows: &[&[Cell]], data_type: &DataType) -> Result<ArrayRef> {
    let newest = rows.iter().map(|row| row.iter().map(|cell| cell.timestamp).max());
    let milliseconds: ArrayRef = Arc::new(Int64Array::from_iter(newest));
    let DataType::Timestamp(_, zone) = data_type else { return Ok(milliseconds) };
    Ok(cast(&cast(&milliseconds, &DataType::Timestamp(TimeUnit::Millisecond, zone.clone()))?, data_type)?)
}

/// As in Hive, a cell with an empty value is left out. So is one whose qualifier spells no key.
fn maps(rows: &[&[Cell]], family: &Family, data_type: &DataType, codec: &Codec) -> Result<ArrayRef> {
    let not_a_map = || Error::Invalid(format!("a family cannot be read as {data_type}"));
    let DataType::Map(entries, is_sorted) = data_type else { return Err(not_a_map()) };
    let DataType::Struct(pair) = entries.data_type() else { return Err(not_a_map()) };
    let is_inside = |cell: &&Cell| cell.family == family.name && cell.qualifier.starts_with(&family.prefix);
    let (mut cells, mut ends) = (Vec::<Cell>::new(), vec![0]);
    for row in rows {
        let inside = from(row, &family.name, &family.prefix).iter().take_while(is_inside);
        cells.extend(inside.filter(|cell| !cell.value.is_empty()));
        ends.push(cells.len());
    }
    let qualifiers = cells.iter().map(|cell| Some(&cell.qualifier[family.hidden..]));
    let keys = codec.decode(qualifiers, pair[0].data_type(), family.keys)?;
    let values = codec.decode(cells.iter().map(|cell| Some(cell.value)), pair[1].data_type(), family.values)?;

    let lengths = ends.windows(2).map(|row| (row[0]..row[1]).filter(|&at| keys.is_valid(at)).count());
    let (offsets, has_key) = (OffsetBuffer::from_lengths(lengths), is_not_null(&keys)?);
    let pairs = StructArray::try_new(pair.clone(), vec![filter(&keys, &has_key)?, filter(&values, &has_key)?], None)?;
    Ok(Arc::new(MapArray::try_new(entries.clone(), offsets, pairs, None, *is_sorted)?))
}
