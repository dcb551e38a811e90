//! Values that are each one field of `LazySimpleSerDe`, with no row around them, as the cells of HBase are.

use arrow::array::{Array, ArrayRef, BinaryArray, BinaryBuilder};
use arrow::datatypes::DataType;

use super::parse::Parser;
use super::syntax::{PROPERTIES, Syntax};
use super::write::WriteOptions;
use crate::adapt::adapt;
use crate::options::Options;
use crate::types::spark_type;
use crate::value::{Column, Parsing, Printing, Zone};
use crate::{Error, Result};

/// Turns Hive's text for the values of one column into an array, and back.
pub struct HiveCells {
    parser: Parser,
    writing: WriteOptions,
    column: Column,
}

impl HiveCells {
    /// For values of `data_type`. It takes the delimiters from a table's `properties`. `zone` is that of timestamps.
    pub fn new(data_type: &DataType, properties: &[(String, String)], zone: &str) -> Result<Self> {
        let known: Vec<_> = properties.iter().filter(|(key, _)| PROPERTIES.contains(&key.as_str())).cloned().collect();
        let (syntax, zone) = (Syntax::new(&mut Options::new(&known))?, Zone::parse(zone)?);
        let column = Column::new(&spark_type(data_type))?;
        syntax.check_depth("of a cell", &column.data_type)?;
        let writing = WriteOptions { syntax: syntax.clone(), printing: Printing::for_folders(zone.clone()) };
        Ok(Self { parser: Parser::new(syntax, Parsing::new(zone)), writing, column })
    }

    /// Adds a row. It is NULL if there is no `cell`, or if that spells no value.
    pub fn push(&mut self, cell: Option<&[u8]>) {
        match cell {
            Some(bytes) => _ = self.parser.push(&mut self.column, bytes, 1),
            None => self.column.push_null(),
        }
    }

    /// Takes the rows so far.
    pub fn finish(&mut self) -> Result<ArrayRef> {
        self.column.finish()
    }

    /// The text of each value in `array` that is not NULL.
    pub fn print(&self, array: &ArrayRef) -> Result<BinaryArray> {
        let array = self.writing.printing.localized(&adapt(array, &self.column.data_type).map_err(Error::Invalid)?)?;
        let (encoder, mut cells) = (self.writing.encoder(&array, 1, false)?, BinaryBuilder::new());
        let (mut scratch, mut cell) = (String::new(), Vec::new());
        for row in 0..array.len() {
            cell.clear();
            encoder.write(row, &mut scratch, &mut cell)?;
            cells.append_option(array.is_valid(row).then_some(&cell));
        }
        Ok(cells.finish())
    }
}
