//! What `CHAR(n)` and `VARCHAR(n)` do to a string that is stored in them.

use std::borrow::Cow;
use std::cell::Cell;
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, AsArray, StringArray};
use datafusion::arrow::datatypes::DataType;
use datafusion::common::Result;

use super::nested;
use crate::dialect::syntax::Length;
use crate::error::refuse;

impl Length {
    /// Spaces at its end are dropped or added as needed. Anything else past the length is an error.
    pub(crate) fn fit<'a>(self, text: &'a str, column: &str) -> crate::Result<Cow<'a, str>> {
        let (Self::Char(most) | Self::Varchar(most)) = self else { return Ok(text.into()) };
        match text.char_indices().nth(most as usize) {
            Some((end, _)) if text[end..].bytes().all(|byte| byte == b' ') => Ok(text[..end].into()),
            Some(_) => {
                refuse!("a string of {} characters is too long for {self} in the column {column}", text.chars().count())
            }
            None if matches!(self, Self::Varchar(_)) => Ok(text.into()),
            None => Ok((text.to_owned() + &" ".repeat(most as usize - text.chars().count())).into()),
        }
    }
}

/// Fits each string inside `array` to its own one of `lengths`, which has their types with commas between.
pub(super) fn fit_all(array: &ArrayRef, lengths: &str, column: &str) -> Result<ArrayRef> {
    let length = |name: &str| {
        let size = |kind| name.strip_prefix(kind)?.strip_suffix(')')?.parse().ok();
        size("char(").map(Length::Char).or(size("varchar(").map(Length::Varchar)).unwrap_or(Length::Any)
    };
    fit_from(array, &Vec::from_iter(lengths.split(',').map(length)), &Cell::new(0), column)
}

fn fit_from(array: &ArrayRef, lengths: &[Length], next: &Cell<usize>, column: &str) -> Result<ArrayRef> {
    if *array.data_type() != DataType::Utf8 {
        return nested::map_parts(array, array.data_type(), &|part, _| fit_from(part, lengths, next, column));
    }
    match lengths.get(next.replace(next.get() + 1)) {
        None | Some(Length::Any) => Ok(array.clone()),
        Some(length) => {
            let texts =
                array.as_string::<i32>().iter().map(|text| text.map(|text| length.fit(text, column)).transpose());
            Ok(Arc::new(texts.collect::<crate::Result<StringArray>>()?))
        }
    }
}
