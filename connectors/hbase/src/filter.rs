//! Filters, which a region server applies before it sends cells.

use prost::Message;

use crate::messages::{CompareFilter, Filter, FilterList, KeyOnlyFilter, Wrapper};
use crate::scan::Columns;

const ALL: i32 = 1;
const ANY: i32 = 2;
const EQUAL: i32 = 2;

/// The first cell of each row, with no value.
pub(crate) fn keys_only() -> Filter {
    list(ALL, [first_cell(), filter("KeyOnlyFilter", &KeyOnlyFilter { gives_lengths: false })])
}

/// The cells of `columns`, and the first cell of each row so that no row is lost.
pub(crate) fn first_cell_or(columns: &Columns) -> Filter {
    let families = columns.0.iter().map(|(family, qualifiers)| {
        let qualifiers = qualifiers.as_ref().map(|all| list(ANY, all.iter().map(|one| equal("QualifierFilter", one))));
        list(ALL, [equal("FamilyFilter", family)].into_iter().chain(qualifiers))
    });
    list(ANY, [first_cell()].into_iter().chain(families))
}

fn first_cell() -> Filter {
    filter("FirstKeyOnlyFilter", &())
}

fn equal(class: &str, bytes: &[u8]) -> Filter {
    let comparator = filter("BinaryComparator", &wrapped(&Wrapper { content: bytes.to_vec() }));
    filter(class, &wrapped(&CompareFilter { operator: EQUAL, comparator }))
}

fn list(operator: i32, filters: impl IntoIterator<Item = Filter>) -> Filter {
    filter("FilterList", &FilterList { operator, filters: filters.into_iter().collect() })
}

fn wrapped(message: &impl Message) -> Wrapper {
    Wrapper { content: message.encode_to_vec() }
}

fn filter(class: &str, arguments: &impl Message) -> Filter {
    Filter { class: format!("org.apache.hadoop.hbase.filter.{class}"), arguments: arguments.encode_to_vec() }
}
