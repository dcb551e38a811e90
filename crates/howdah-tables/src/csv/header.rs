//! The first row of a file: the names in it, and whether it is a header at all.

use std::collections::HashMap;

use super::options::Header;
use super::records::Records;
use crate::error::excerpt;
use crate::layout::Origin;
use crate::names::is_same_name;
use crate::value::{Guess, Parsing};
use crate::{Error, Result};

/// The names that a header gives. As in Spark, a blank one is `_c` and its position, and a repeated one gets that too.
pub(super) fn names(cells: &[String]) -> Vec<String> {
    let mut counts = HashMap::<_, usize>::new();
    for cell in cells {
        *counts.entry(cell.to_lowercase()).or_default() += 1;
    }
    let name = |(position, cell): (usize, &String)| match counts[&cell.to_lowercase()] {
        _ if cell.is_empty() => format!("_c{position}"),
        1 => cell.clone(),
        _ => format!("{cell}{position}"),
    };
    cells.iter().enumerate().map(name).collect()
}

/// The values of the current row, without the blanks around them.
pub(super) fn cells(records: &Records) -> Vec<String> {
    records.values().map(|(text, _)| text.trim().to_owned()).collect()
}

/// Whether the current row, which is its file's first, is to be left out. `columns` are the table's names.
pub(super) fn is_header(records: &Records, header: Header, columns: &[&str], origin: Origin) -> Result<bool> {
    let found = names(&cells(records));
    let is_same = found.len() == columns.len() && found.iter().zip(columns).all(|(a, b)| is_same_name(a, b.trim()));
    let names_a_column = || found.iter().any(|name| columns.iter().any(|column| is_same_name(name, column)));
    let cause = match (header, origin) {
        (Header::Absent, _) => return Ok(false),
        (Header::Present, Origin::Declared) => return Ok(true),
        _ if is_same => return Ok(true),
        (Header::Likely, Origin::Declared) if !names_a_column() => return Ok(false),
        (_, Origin::Declared) => format!(
            "its first row, {}, has some of the columns' names but not all in order; set the option header to true or \
             false",
            excerpt(records.text())
        ),
        _ => format!("its header has the columns {found:?}, but the table's first file has {columns:?}"),
    };
    Err(Error::reading(records.path(), cause))
}

/// Whether `first` is a title above the header, judging by a `later` row: it fills far less of its line.
pub(super) fn is_title(first: &[String], later: &[String], parsing: &Parsing) -> bool {
    // pandas leaves the names of an index blank, and those come first.
    let blank_start = first.iter().position(|cell| !cell.is_empty()).unwrap_or(0);
    let filled = blank_start + first.iter().filter(|cell| !cell.is_empty()).count();
    let is_name = |cell: &String| !cell.is_empty() && Guess::Nothing.with(cell, parsing) == Guess::Text;
    later.len() >= 2 * filled.max(1) && later.iter().all(is_name)
}

/// Whether `cells` would fit as a row of columns with these types, not all of which are text.
pub(super) fn is_data(cells: &[String], columns: &[Guess], parsing: &Parsing) -> bool {
    // Years, and the positions that pandas writes, do name columns of numbers.
    let is_label = |position: usize, cell: &str| {
        cell.parse().is_ok_and(|it: usize| {
            (1900..=2100).contains(&it) || (position > 0 && (it == position || it + 1 == position))
        })
    };
    let typed = || {
        let all = cells.iter().zip(columns).enumerate();
        all.filter(|(_, (cell, column))| !cell.is_empty() && !matches!(column, Guess::Text | Guess::Nothing))
    };
    let is_numbered = cells.len() > 1 && cells.iter().enumerate().all(|(position, cell)| *cell == position.to_string());
    !is_numbered
        && typed().all(|(_, (cell, column))| column.with(cell, parsing) != Guess::Text)
        && typed().any(|(position, (cell, _))| !is_label(position, cell))
}
