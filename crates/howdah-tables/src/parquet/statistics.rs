//! Which of a row group's statistics can be trusted, and what they say in the table's types.

use arrow::array::ArrayRef;
use arrow::datatypes::{DataType, Field};
use parquet::arrow::arrow_reader::statistics::StatisticsConverter;
use parquet::basic::{ColumnOrder, SortOrder, Type};
use parquet::file::metadata::RowGroupMetaData;
use parquet::file::statistics::Statistics;

use super::footer::Footer;
use crate::Bound;
use crate::adapt::adapt;
use crate::calendar::Rebase;
use crate::condition::Summary;

/// What is known in `group` of the file's `column`, when it is read as `wanted`.
pub(super) fn summarize(
    footer: &Footer,
    group: &RowGroupMetaData,
    column: usize,
    wanted: &DataType,
    rebase: &Rebase,
) -> Summary {
    let (field, leaf) = (&footer.fields()[column], footer.leaves[column][0]);
    let Some(statistics) = group.column(leaf).statistics().filter(|_| !field.data_type().is_nested()) else {
        return Summary::default();
    };
    // Numbers that are read as text sort otherwise.
    let keeps_order = field.data_type().is_numeric() == wanted.is_numeric();
    let has_range = keeps_order && is_ordered(footer, leaf, statistics);
    // A count that is left out is not zero.
    let nulls = statistics.null_count_opt();
    Summary {
        range: has_range.then(|| range(footer, group, leaf, field, wanted, rebase)).flatten(),
        has_no_null: nulls == Some(0) && !field.data_type().is_null(),
        has_only_nulls: nulls == Some(group.num_rows() as u64) && statistics.min_bytes_opt().is_none(),
    }
}

/// Whether the writer chose the least and greatest values by the order of the column's type.
fn is_ordered(footer: &Footer, leaf: usize, statistics: &Statistics) -> bool {
    let (about, column) = (footer.about(), footer.about().schema_descr().column(leaf));
    let order = about.column_orders().and_then(|orders| orders.get(leaf)).unwrap_or(&ColumnOrder::UNDEFINED);
    let is_bytes = matches!(column.physical_type(), Type::BYTE_ARRAY | Type::FIXED_LEN_BYTE_ARRAY);
    // Until it took Arrow's name, this writer compared the bytes of a decimal wrongly.
    let is_old_cpp = || about.created_by().is_some_and(|writer| writer.starts_with("parquet-cpp version"));
    match (order, column.sort_order()) {
        (ColumnOrder::UNKNOWN, _) | (_, SortOrder::UNDEFINED) => false,
        _ if column.physical_type() == Type::BOOLEAN => true,
        (_, SortOrder::SIGNED) if !is_bytes => true,
        (_, SortOrder::SIGNED) if is_old_cpp() => false,
        // Old writers compared everything as signed numbers, or as signed bytes.
        (ColumnOrder::TYPE_DEFINED_ORDER(_), _) => !statistics.is_min_max_deprecated(),
        _ => false,
    }
}

fn range(
    footer: &Footer,
    group: &RowGroupMetaData,
    leaf: usize,
    field: &Field,
    wanted: &DataType,
    rebase: &Rebase,
) -> Option<(Bound, Bound)> {
    let converter = StatisticsConverter::from_column_index(leaf, field, footer.about().schema_descr()).ok()?;
    let bound = |stored: ArrayRef| {
        // Moving to another calendar can reorder the oldest values.
        let moved = rebase.apply(&stored, [group.column(leaf).column_type() == Type::INT96].into_iter()).ok()?;
        Bound::of(&adapt(&stored, wanted).ok().filter(|_| moved == stored.clone())?)
    };
    let (least, most) =
        (bound(converter.row_group_mins([group]).ok()?)?, bound(converter.row_group_maxes([group]).ok()?)?);
    least.order(&most)?.is_le().then_some((least, most))
}
