//! What a file says about itself, checked so far that the library can trust it.

use arrow::datatypes::Fields;
use howdah_hadoop::{FilePath, FileVersion};
use orc_rust::proto::r#type::Kind;
use orc_rust::proto::{CalendarKind, ColumnStatistics, Footer, Metadata, StripeInformation};

use super::messages::Packing;
use super::types::{Column, columns};
use crate::fetch::Fetcher;
use crate::names::names_of;
use crate::stored::guarded;
use crate::types::field;
use crate::{Error, Result};

const ACID_COLUMNS: [&str; 6] = ["operation", "originalTransaction", "bucket", "rowId", "currentTransaction", "row"];
/// What Java takes the decimals of Hive 0.11 for, which have no stated size.
const UNSTATED_DECIMAL: (Option<u32>, Option<u32>) = (Some(38), Some(10));

pub(super) struct Tail {
    pub(super) packing: Packing,
    pub(super) footer: Footer,
    pub(super) columns: Vec<Column>,
    /// For each stripe, those of each type. Some writers give none.
    statistics: Metadata,
}

/// Runs a step that may panic on damage. Any failure is the file's, at byte `offset`.
pub(super) fn decode<T>(path: &FilePath, offset: u64, step: impl FnOnce() -> Result<T, String>) -> Result<T> {
    guarded(path, offset, "ORC", step)?.map_err(|cause| Error::corrupt(path, offset, cause))
}

/// The byte after `stripe`.
pub(super) fn end_of(stripe: &StripeInformation) -> u64 {
    [stripe.index_length(), stripe.data_length(), stripe.footer_length()]
        .into_iter()
        .fold(stripe.offset(), u64::saturating_add)
}

impl Tail {
    pub(super) fn read(fetcher: &mut Fetcher, file: &FileVersion) -> Result<Self> {
        let (path, tail) = (&file.path, fetcher.tail()?);
        let (packing, taken) = decode(path, file.length, || Packing::new(tail))?;
        let (end, postscript) = (file.length - taken, &packing.postscript);
        let corrupt = |cause: &str| Error::corrupt(path, end, cause);
        let start = end.checked_sub(postscript.footer_length().saturating_add(postscript.metadata_length()));
        let start = start.ok_or_else(|| corrupt("its footer is longer than it"))?;
        let mut stored = fetcher.range(start..end)?;
        let statistics = stored.split_to(postscript.metadata_length() as usize);
        let mut footer: Footer = decode(path, start, || packing.unpack(stored))?;
        if footer.encryption.is_some() {
            return Err(Error::reading(path, "ORC with encrypted columns is not supported"));
        }
        for decimal in footer.types.iter_mut().filter(|it| it.kind() == Kind::Decimal && it.precision() == 0) {
            (decimal.precision, decimal.scale) = UNSTATED_DECIMAL;
        }
        let columns = columns(&footer.types).ok_or_else(|| corrupt("its types are not those of a table's columns"))?;
        let rows = footer.stripes.iter().map(StripeInformation::number_of_rows).fold(0, u64::saturating_add);
        if rows != footer.number_of_rows() || footer.stripes.iter().any(|stripe| end_of(stripe) > start) {
            return Err(corrupt("its stripes do not agree with its length or its row count"));
        }
        let mut statistics: Metadata = decode(path, start, || packing.unpack(statistics))?;
        if statistics.stripe_stats.len() != footer.stripes.len() {
            statistics.stripe_stats.clear();
        }
        let tail = Self { packing, footer, columns, statistics };
        if names_of(&tail.fields()) == ACID_COLUMNS {
            let cause = "it is part of a transactional (ACID) Hive table, which is not supported";
            return Err(Error::reading(path, cause));
        }
        Ok(tail)
    }

    pub(super) fn fields(&self) -> Fields {
        self.columns.iter().map(|column| field(&column.name, column.data_type.clone())).collect()
    }

    /// As in Java, a file that does not say is in the old calendar.
    pub(super) fn is_legacy(&self) -> bool {
        self.footer.calendar() != CalendarKind::ProlepticGregorian
    }

    /// The version of Java's writer, or the greatest for another's, which has none of Java's old faults.
    pub(super) fn java_version(&self) -> u32 {
        if self.footer.writer() == 0 { self.packing.postscript.writer_version() } else { u32::MAX }
    }

    pub(super) fn statistics(&self, stripe: usize, id: usize) -> Option<&ColumnStatistics> {
        self.statistics.stripe_stats.get(stripe)?.col_stats.get(id)
    }
}

/// About how much memory the values that have these statistics take.
pub(super) fn bytes_of<'a>(statistics: impl Iterator<Item = &'a ColumnStatistics>) -> f64 {
    let bytes = |it: &ColumnStatistics| {
        let text =
            it.string_statistics.as_ref().and_then(|it| it.sum).or(it.binary_statistics.as_ref().and_then(|it| it.sum));
        text.unwrap_or(0) as f64 + 8.0 * it.number_of_values() as f64
    };
    statistics.map(bytes).sum()
}
