//! Makes rows of a scanner's answers, and knows where a new scanner must start. It does no IO.

use std::cmp::Reverse;

use bytes::Bytes;

use crate::cell::{Cell, Cells, Row};
use crate::failure::Failure;
use crate::keys::successor;
use crate::messages::ScanResponse;

/// The rows and parts of rows in an answer, each with whether more of its row may follow. They share its buffer.
pub(crate) fn results(answer: &ScanResponse, block: &Bytes) -> Result<Vec<(Row, bool)>, Failure> {
    let (mut cells, mut start) = (Cells(block), 0);
    let mut results = Vec::with_capacity(answer.cell_counts.len());
    for (index, &count) in answer.cell_counts.iter().enumerate() {
        let Some(last) = count.checked_sub(1) else { continue };
        cells.nth(last as usize).ok_or_else(|| Failure::malformed("block of cells"))?;
        let end = block.len() - cells.0.len();
        results.push((Row(block.slice(start..end)), answer.may_be_partial.get(index) == Some(&true)));
        start = end;
    }
    if cells.0.is_empty() { Ok(results) } else { Err(Failure::malformed("block of cells")) }
}

/// The key of a row that does not fit in memory.
#[derive(Debug)]
pub(crate) struct TooWide(pub(crate) Vec<u8>);

pub(crate) enum Assembly {
    /// A row is held back until it is whole, and read again if its scanner is lost, so it shows one moment.
    Whole { unfinished: Vec<u8>, widest: usize, last: Option<Vec<u8>> },
    /// Parts are passed on. A new scanner starts at the last one's row, and what has been passed is skipped.
    InParts { last: Option<Row> },
}

impl Assembly {
    /// Rows may be up to `widest` bytes, or with `None` come in parts.
    pub(crate) fn new(widest: Option<usize>) -> Self {
        match widest {
            Some(widest) => Self::Whole { unfinished: Vec::new(), widest, last: None },
            None => Self::InParts { last: None },
        }
    }

    /// What can be passed on after one more answer. `is_last` says that its scanner has no more.
    pub(crate) fn accept(&mut self, results: Vec<(Row, bool)>, is_last: bool) -> Result<Vec<Row>, TooWide> {
        let mut rows = Vec::with_capacity(results.len());
        match self {
            Self::Whole { unfinished, widest, last } => {
                let finish =
                    |unfinished: &mut Vec<u8>| (!unfinished.is_empty()).then(|| Row(std::mem::take(unfinished).into()));
                for (part, may_continue) in results {
                    if Cells(unfinished).next().is_some_and(|first| first.key != part.key()) {
                        rows.extend(finish(unfinished));
                    }
                    if unfinished.is_empty() && !may_continue {
                        rows.push(part);
                        continue;
                    }
                    if unfinished.len() + part.size() > *widest {
                        return Err(TooWide(part.key().to_vec()));
                    }
                    unfinished.extend_from_slice(&part.0);
                    if !may_continue {
                        rows.extend(finish(unfinished));
                    }
                }
                if is_last {
                    rows.extend(finish(unfinished));
                }
                *last = rows.last().map(|row| row.key().to_vec()).or(last.take());
            }
            Self::InParts { last } => {
                let passed = last.as_ref().and_then(|part| part.cells().last());
                rows.extend(results.into_iter().filter_map(|(part, _)| after(part, passed)));
                *last = rows.last().cloned().or(last.take());
            }
        }
        Ok(rows)
    }

    /// Forgets what a lost scanner left unfinished, and gives the key to start from, if anything has been passed on.
    pub(crate) fn restart(&mut self) -> Option<Vec<u8>> {
        match self {
            Self::Whole { unfinished, last, .. } => {
                *unfinished = Vec::new();
                last.as_deref().map(successor)
            }
            Self::InParts { last } => last.as_ref().map(|part| part.key().to_vec()),
        }
    }
}

/// The cells of `part` that sort after `passed`, if there are any.
fn after(part: Row, passed: Option<Cell>) -> Option<Row> {
    fn place(cell: Cell<'_>) -> impl Ord {
        (cell.key, cell.family, cell.qualifier, Reverse(cell.timestamp))
    }
    let mut cells = part.cells();
    loop {
        let rest = cells.0;
        let next = cells.next()?;
        if passed.is_none_or(|passed| place(next) > place(passed)) {
            return Some(Row(part.0.slice_ref(rest)));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cell::CellType;
    use crate::cell::tests::seeded;
    use proptest::collection::vec;
    use proptest::prelude::*;

    const NAMES: &[u8] = b"abcdefgh";

    fn table(widths: &[usize]) -> Vec<Cell<'static>> {
        let cell = |row: usize, at: usize| {
            let (qualifier, timestamp) = (&NAMES[at / 2..=at / 2], 9 - at as i64 % 2);
            Cell { key: &NAMES[..=row], family: b"f", qualifier, timestamp, value: b"v" }
        };
        widths.iter().enumerate().flat_map(|(row, &width)| (0..width).map(move |at| cell(row, at))).collect()
    }

    /// As a server does, it calls the last row partial even where the cut falls at its end.
    fn answer(cells: &[Cell]) -> Vec<(Row, bool)> {
        let mut block = Vec::new();
        cells.iter().for_each(|cell| cell.encode(CellType::Put, &mut block));
        let cell_counts: Vec<_> = cells.chunk_by(|a, b| a.key == b.key).map(|row| row.len() as u32).collect();
        let may_be_partial = (1..=cell_counts.len()).map(|row| row == cell_counts.len()).collect();
        results(&ScanResponse { cell_counts, may_be_partial, ..ScanResponse::default() }, &block.into()).unwrap()
    }

    proptest! {
        #![proptest_config(seeded(1000))]

        #[test]
        fn every_cell_comes_once_wherever_answers_are_cut_and_scanners_lost(
            widths in vec(1..8usize, 0..8),
            steps in vec((0..6usize, proptest::bool::weighted(0.3)), 0..20),
            is_whole: bool,
        ) {
            let (cells, mut assembly) = (table(&widths), Assembly::new(is_whole.then_some(usize::MAX)));
            let (mut rows, mut at) = (Vec::new(), 0);
            for (size, is_lost) in steps {
                let end = cells.len().min(at + size);
                rows.extend(assembly.accept(answer(&cells[at..end]), false).unwrap());
                at = end;
                if is_lost {
                    let start = assembly.restart().unwrap_or_default();
                    at = cells.partition_point(|cell| *cell.key < *start);
                }
            }
            rows.extend(assembly.accept(answer(&cells[at..]), true).unwrap());
            prop_assert_eq!(Vec::from_iter(rows.iter().flat_map(Row::cells)), cells);
            if is_whole {
                prop_assert_eq!(Vec::from_iter(rows.iter().map(|row| row.cells().count())), widths);
            }
        }
    }
}
