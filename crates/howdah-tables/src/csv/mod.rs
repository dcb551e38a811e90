//! CSV files.
//!
//! A split cannot tell whether it starts inside a quoted value. So files are cut on the guess that no value holds a
//! line break, and every line is checked. If the guess is wrong, the line that opens such a value fails its task with
//! [`Error::Unsplittable`], and the driver reads whole files instead.

mod fields;
mod header;
mod infer;
mod options;
mod records;
mod write;

use arrow::array::RecordBatch;
use howdah_hadoop::input::{FileSplit, ReadContext};

pub(crate) use self::infer::columns;
use self::options::{Header, Nulls};
pub(crate) use self::options::{ReadOptions, check_columns};
use self::records::Records;
pub(crate) use self::write::WriteOptions;
use crate::batches::batches;
use crate::layout::{Origin, Reading};
use crate::lines::{Lines, is_cut};
use crate::rows::Rows;
use crate::{Batches, Error, Result};

struct Reader {
    records: Records,
    rows: Rows,
    nulls: Nulls,
    /// For each value of a row, the position and name of its column.
    columns: Vec<(usize, String)>,
    /// What to make of the first row, until it has been read.
    header: Header,
    origin: Origin,
}

pub(crate) fn read(reading: &Reading, options: &ReadOptions, part: &FileSplit, input: &ReadContext) -> Result<Batches> {
    let (stored, origin) = (reading.stored(), reading.table.origin);
    // A header may have that name too.
    let corrupt = stored.iter().position(|field| origin == Origin::Declared && options.rows.is_corrupt_column(field));
    let filled = stored.iter().enumerate().filter(|(position, _)| Some(*position) != corrupt);
    let columns: Vec<_> = filled.map(|(position, field)| (position, field.name().clone())).collect();
    let is_guess = is_cut(part) && options.spans_lines();
    let lines = Lines::open(part, &options.rows.lines, input)?;
    let mut reader = Reader {
        records: Records::new(lines, options, is_guess, Some(columns.len())),
        rows: Rows::new(reading, &options.rows, corrupt, part.path(), input)?,
        nulls: options.nulls()?,
        columns,
        header: if part.start() == 0 { options.header } else { Header::Absent },
        origin,
    };
    let path = part.path().clone();
    Ok(batches(move || match reader.next_batch() {
        // The fault may be the cut's. If it is the file's, reading it whole finds the line.
        Err(Error::Invalid(_)) if is_guess => Err(Error::Unsplittable(path.clone())),
        batch => batch,
    }))
}

impl Reader {
    fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        while !self.rows.is_full() && self.records.advance()? {
            if self.header != Header::Absent {
                let names: Vec<_> = self.columns.iter().map(|(_, name)| name.as_str()).collect();
                let header = std::mem::replace(&mut self.header, Header::Absent);
                if header::is_header(&self.records, header, &names, self.origin)? {
                    continue;
                }
            }
            let mut fault = self.records.fault();
            for ((position, name), (text, is_quoted)) in self.columns.iter().zip(self.records.values()) {
                if let Some(column) = &mut self.rows.columns[*position]
                    && !self.nulls.has(text, is_quoted, &column.data_type)
                    && let Err(cause) = column.push_text(text, &self.rows.parsing)
                {
                    let hint =
                        if self.records.is_first() { "; if that is a header, set the option header" } else { "" };
                    fault.get_or_insert_with(|| format!("in the column {name}, {cause}{hint}"));
                }
            }
            self.rows.end_row(self.records.text(), self.records.line(), fault)?;
        }
        self.rows.take_batch()
    }
}
