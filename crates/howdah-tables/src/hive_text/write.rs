//! Writes rows for `LazySimpleSerDe`. Hive writes a separator that is inside a value as it is, which breaks the row.
//! Here that is an error.

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch};
use arrow::datatypes::{DataType, FieldRef};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};

use super::options::{ENCODING, ReadOptions, SKIPPED_LINES};
use super::syntax::Syntax;
use crate::error::{excerpt, refuse};
use crate::options::Options;
use crate::types::{interval_as_integer, map_scalars, type_name};
use crate::value::{Printer, Printing, Zone};
use crate::{Error, Kind, Result};

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct WriteOptions {
    pub(super) syntax: Syntax,
    pub(super) printing: Printing,
}

/// Writes the values of one array.
pub(super) struct Encoder<'a> {
    array: &'a dyn Array,
    syntax: &'a Syntax,
    /// That of its own separator. Those of the levels above would end it.
    level: usize,
    /// Whether it is part of a line, which a line break would end too.
    is_in_line: bool,
    form: Form<'a>,
}

enum Form<'a> {
    Scalar(Printer<'a>),
    /// The offsets, and the items of a list or the keys and values of a map.
    Items(&'a [i32], Vec<Encoder<'a>>),
    Fields(Vec<Encoder<'a>>),
}

impl WriteOptions {
    pub(crate) fn new(options: &mut Options, fields: &[FieldRef], zone: &Zone) -> Result<Self> {
        let read = ReadOptions::new(Kind::HiveText, options)?;
        if read.header_lines > 0 || read.footer_lines > 0 {
            refuse!("a table with {} cannot be written: rows would be skipped", SKIPPED_LINES.join(" or "));
        }
        if let Some(encoding) = read.encoding()? {
            refuse!("a table whose {ENCODING} is {} cannot be written; use UTF-8", encoding.name());
        }
        for field in fields {
            read.syntax.check_depth(field.name(), field.data_type())?;
            let mut interval = None;
            map_scalars(field.data_type(), &mut |scalar| {
                interval = interval_as_integer(scalar).map(|_| type_name(scalar)).or(interval.take());
                scalar.clone()
            });
            if let Some(interval) = interval {
                refuse!("the column {} has the type {interval}, which Hive text cannot hold", field.name());
            }
        }
        Ok(Self { syntax: read.syntax, printing: Printing::for_folders(zone.clone()) })
    }

    pub(crate) fn write(&self, batch: &RecordBatch) -> Result<Vec<u8>> {
        let columns = batch.columns().iter().map(|it| self.printing.localized(it)).collect::<Result<Vec<_>>>()?;
        let encoders = columns.iter().map(|column| self.encoder(column, 1, true)).collect::<Result<Vec<_>>>()?;
        let (mut scratch, mut out) = (String::new(), Vec::new());
        for row in 0..batch.num_rows() {
            for (position, encoder) in encoders.iter().enumerate() {
                out.extend((position > 0).then_some(self.syntax.separators[0]));
                let name = batch.schema_ref().field(position).name();
                encoder.write(row, &mut scratch, &mut out).map_err(|cause| Error::unwritable(name, cause))?;
            }
            out.push(b'\n');
        }
        Ok(out)
    }

    pub(super) fn encoder<'a>(&'a self, array: &'a ArrayRef, level: usize, is_in_line: bool) -> Result<Encoder<'a>> {
        let inside = |arrays: &[&'a ArrayRef], level: usize| {
            arrays.iter().map(|array| self.encoder(array, level, is_in_line)).collect::<Result<_>>()
        };
        let form = if let Some(list) = array.as_list_opt::<i32>() {
            Form::Items(list.value_offsets(), inside(&[list.values()], level + 1)?)
        } else if let Some(map) = array.as_map_opt() {
            Form::Items(map.value_offsets(), inside(&[map.keys(), map.values()], level + 2)?)
        } else if let Some(fields) = array.as_struct_opt() {
            Form::Fields(inside(&Vec::from_iter(fields.columns()), level + 1)?)
        } else {
            Form::Scalar(self.printing.printer(array)?)
        };
        Ok(Encoder { array, syntax: &self.syntax, level, is_in_line, form })
    }
}

impl Encoder<'_> {
    pub(super) fn write(&self, row: usize, scratch: &mut String, out: &mut Vec<u8>) -> Result<()> {
        let separators = &self.syntax.separators;
        let mut join = |parts: &[Self], row: usize, level: usize, out: &mut Vec<u8>| {
            parts.iter().enumerate().try_for_each(|(position, part)| {
                out.extend((position > 0).then(|| separators[level]));
                part.write(row, scratch, out)
            })
        };
        match &self.form {
            _ if self.array.is_null(row) => out.extend_from_slice(self.syntax.null.as_bytes()),
            Form::Scalar(printer) => self.write_scalar(printer, row, scratch, out)?,
            Form::Fields(fields) => join(fields, row, self.level, out)?,
            Form::Items(offsets, parts) => {
                for item in offsets[row]..offsets[row + 1] {
                    out.extend((item > offsets[row]).then_some(separators[self.level]));
                    join(parts, item as usize, self.level + 1, out)?;
                }
            }
        }
        Ok(())
    }

    fn write_scalar(&self, printer: &Printer, row: usize, scratch: &mut String, out: &mut Vec<u8>) -> Result<()> {
        scratch.clear();
        let text = match self.array.data_type() {
            DataType::Utf8 => self.array.as_string::<i32>().value(row),
            DataType::Binary => {
                BASE64_STANDARD.encode_string(self.array.as_binary::<i32>().value(row), scratch);
                scratch
            }
            _ => printer.print(row, scratch).map(|()| scratch)?,
        };
        // Only strings are unescaped when they are read.
        let escape = self.syntax.escape.filter(|_| *self.array.data_type() == DataType::Utf8);
        let ending = &self.syntax.separators[usize::from(!self.is_in_line)..self.level];
        for byte in text.bytes() {
            let is_special = ending.contains(&byte) || (self.is_in_line && matches!(byte, b'\n' | b'\r'));
            match (escape, byte) {
                _ if !is_special && Some(byte) != self.syntax.escape => out.push(byte),
                (Some(escape), b'\n') => out.extend([escape, b'n']),
                (Some(escape), b'\r') => out.extend([escape, b'r']),
                (Some(escape), _) => out.extend([escape, byte]),
                (None, _) => refuse!(
                    "its value {} holds {:?}, which would end it; give the table another delimiter, or for a string \
                     ESCAPED BY '\\\\'",
                    excerpt(text),
                    byte as char
                ),
            }
        }
        Ok(())
    }
}
