//! Writes an object on each line, as Spark does. Arrow's own writer makes NaN a null, and takes only strings as keys.

use std::ops::Range;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch, StructArray};
use arrow::datatypes::DataType;
use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};

use crate::adapt::adapt;
use crate::options::Options;
use crate::types::spark_type;
use crate::value::{Printer, Printing, Zone};
use crate::{Error, Result};

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct WriteOptions {
    printing: Printing,
    with_nulls: bool,
}

/// Appends the rows of `batch` to `out`, with timestamps in `zone`. Fields that are NULL are left out unless `with_nulls`.
pub fn write_json_lines(batch: &RecordBatch, zone: &str, with_nulls: bool, out: &mut Vec<u8>) -> Result<()> {
    let mut text = String::new();
    WriteOptions { printing: Printing::iso(Zone::parse(zone)?), with_nulls }.write(batch, &mut text)?;
    out.extend_from_slice(text.as_bytes());
    Ok(())
}

/// Writes the values of one array.
struct Encoder<'a> {
    array: &'a dyn Array,
    form: Form<'a>,
}

enum Form<'a> {
    Scalar(Printer<'a>),
    Array(&'a [i32], Box<Encoder<'a>>),
    Map(&'a [i32], Printer<'a>, Box<Encoder<'a>>),
    /// Each field after its key, in quotes.
    Object(Vec<(String, Encoder<'a>)>),
}

impl WriteOptions {
    pub(crate) fn new(options: &mut Options, zone: &Zone) -> Result<Self> {
        let with_nulls = options.flag(&["ignoreNullFields"])? == Some(false);
        Ok(Self { printing: Printing::new(options, zone)?, with_nulls })
    }

    pub(crate) fn write(&self, batch: &RecordBatch, out: &mut String) -> Result<()> {
        let plain = |column: &ArrayRef| {
            self.printing.localized(&adapt(column, &spark_type(column.data_type())).map_err(Error::Invalid)?)
        };
        let columns = batch.columns().iter().map(plain).collect::<Result<Vec<_>>>()?;
        let rows = StructArray::new_empty_fields(batch.num_rows(), None);
        let names = batch.schema_ref().fields().iter().map(|field| field.name().as_str());
        let encoder = Encoder { array: &rows, form: self.object(names.zip(&columns))? };
        for row in 0..batch.num_rows() {
            encoder.write(row, self.with_nulls, out)?;
            out.push('\n');
        }
        Ok(())
    }

    fn object<'a>(&'a self, fields: impl Iterator<Item = (&'a str, &'a ArrayRef)>) -> Result<Form<'a>> {
        fields.map(|(name, array)| Ok((quoted(name), self.encoder(array)?))).collect::<Result<_>>().map(Form::Object)
    }

    fn encoder<'a>(&'a self, array: &'a dyn Array) -> Result<Encoder<'a>> {
        let form = match array.data_type() {
            DataType::Struct(_) => {
                let array = array.as_struct();
                self.object(array.column_names().into_iter().zip(array.columns()))?
            }
            DataType::List(_) => {
                let list = array.as_list::<i32>();
                Form::Array(list.value_offsets(), Box::new(self.encoder(list.values())?))
            }
            DataType::Map(..) => {
                let map = array.as_map();
                Form::Map(
                    map.value_offsets(),
                    self.printing.printer(map.keys())?,
                    Box::new(self.encoder(map.values())?),
                )
            }
            _ => Form::Scalar(self.printing.printer(array)?),
        };
        Ok(Encoder { array, form })
    }
}

impl Encoder<'_> {
    fn is_null(&self, row: usize) -> bool {
        self.array.is_null(row) || self.array.data_type().is_null()
    }

    fn write(&self, row: usize, with_nulls: bool, out: &mut String) -> Result<()> {
        if self.is_null(row) {
            out.push_str("null");
            return Ok(());
        }
        let span = |offsets: &[i32]| -> Range<usize> { offsets[row] as usize..offsets[row + 1] as usize };
        match &self.form {
            Form::Scalar(printer) => self.write_scalar(printer, row, out),
            Form::Array(offsets, items) => {
                list(('[', ']'), span(offsets), out, |it, out| items.write(it, with_nulls, out))
            }
            Form::Map(offsets, keys, values) => list(('{', '}'), span(offsets), out, |entry, out| {
                let mut key = String::new();
                keys.print(entry, &mut key)?;
                out.extend([&quoted(&key), ":"]);
                values.write(entry, with_nulls, out)
            }),
            Form::Object(fields) => {
                let written = fields.iter().filter(|(_, field)| with_nulls || !field.is_null(row));
                list(('{', '}'), written, out, |(key, field), out| {
                    out.extend([key, ":"]);
                    field.write(row, with_nulls, out)
                })
            }
        }
    }

    fn write_scalar(&self, printer: &Printer, row: usize, out: &mut String) -> Result<()> {
        let (start, data_type) = (out.len(), self.array.data_type());
        match self.array.as_binary_opt::<i32>() {
            Some(bytes) => BASE64_STANDARD.encode_string(bytes.value(row), out),
            None => printer.print(row, out)?,
        }
        let is_number = data_type.is_numeric() && out.ends_with(|last: char| last.is_ascii_digit());
        if !is_number && *data_type != DataType::Boolean {
            let text = quoted(&out[start..]);
            out.replace_range(start.., &text);
        }
        Ok(())
    }
}

fn list<T>(
    (open, close): (char, char),
    items: impl Iterator<Item = T>,
    out: &mut String,
    mut write: impl FnMut(T, &mut String) -> Result<()>,
) -> Result<()> {
    out.push(open);
    for (position, item) in items.enumerate() {
        out.extend((position > 0).then_some(','));
        write(item, out)?;
    }
    out.push(close);
    Ok(())
}

fn quoted(text: &str) -> String {
    serde_json::to_string(text).expect("any string is JSON")
}
