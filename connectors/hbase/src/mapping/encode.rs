//! Makes puts of a batch.

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Int64Type, TimeUnit};
use howdah_tables::{Error, Result};

use super::Mapping;
use super::codec::Codec;
use super::place::{Family, Place};
use crate::keys::abridged;
use crate::mutation::Put;

impl Mapping {
    /// A put for each row of `batch`, which has the table's columns. As in Hive, a NULL leaves its cell as it is.
    pub fn encode(&self, batch: &RecordBatch, zone: &str) -> Result<Vec<Put>> {
        let (codec, columns) = (self.codec(zone), || self.columns().zip(batch.columns()));
        let mut puts = Vec::new();
        for ((field, place), array) in columns() {
            let Place::Key(storage) = place else { continue };
            let null = || Error::Invalid(format!("{} is the key of an HBase row, and cannot be NULL", field.name()));
            puts = codec
                .encode(array, *storage)?
                .iter()
                .map(|key| key.map(Put::new).ok_or_else(null))
                .collect::<Result<_>>()?;
        }
        for ((_, place), array) in columns() {
            puts = match place {
                Place::Key(_) => puts,
                Place::Timestamp => each(puts, milliseconds(array)?.as_primitive::<Int64Type>(), Put::at),
                Place::Cell { family, qualifier, storage } => {
                    each(puts, &codec.encode(array, *storage)?, |put, value| put.column(family, qualifier, value))
                }
                Place::Family(family) => with_maps(puts, array, family, &codec)?,
            };
        }
        if let Some(Put(empty)) = puts.iter().find(|put| put.is_empty()) {
            let reason = format!(
                "every column of the row '{}' is NULL, and HBase cannot keep a key alone",
                abridged(&empty.key)
            );
            return Err(Error::Invalid(reason));
        }
        Ok(each(puts, std::iter::repeat(self.put_timestamp), Put::at))
    }
}

/// Changes each put whose value is not NULL.
fn each<V>(puts: Vec<Put>, values: impl IntoIterator<Item = Option<V>>, change: impl Fn(Put, V) -> Put) -> Vec<Put> {
    puts.into_iter().zip(values).map(|(put, value)| value.into_iter().fold(put, &change)).collect()
}

fn milliseconds(array: &ArrayRef) -> Result<ArrayRef> {
    let DataType::Timestamp(_, zone) = array.data_type() else { return Ok(array.clone()) };
    Ok(cast(&cast(array, &DataType::Timestamp(TimeUnit::Millisecond, zone.clone()))?, &DataType::Int64)?)
}

fn with_maps(puts: Vec<Put>, array: &ArrayRef, family: &Family, codec: &Codec) -> Result<Vec<Put>> {
    let maps = array.as_map();
    let (keys, values) = (codec.encode(maps.keys(), family.keys)?, codec.encode(maps.values(), family.values)?);
    let rows = maps.offsets().windows(2).enumerate();
    let entries = rows.map(|(row, ends)| maps.is_valid(row).then(|| ends[0] as usize..ends[1] as usize));
    Ok(each(puts, entries, |put, entries| {
        entries.filter(|&at| values.is_valid(at)).fold(put, |put, at| {
            put.column(&family.name, [&family.prefix[..family.hidden], keys.value(at)].concat(), values.value(at))
        })
    }))
}
