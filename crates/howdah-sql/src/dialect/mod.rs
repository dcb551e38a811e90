//! Spark 4's SQL, with ANSI on: `syntax` parses it, `bind` makes a plan of it, and `value` has the casts and operators
//! that the plan calls.

mod bind;
mod catalog;
mod limits;
mod logic;
mod subqueries;
mod syntax;
mod types;
mod value;

use std::sync::Arc;

use datafusion::execution::{SessionState, SessionStateBuilder};
use datafusion::optimizer::AnalyzerRule;

use limits::ShallowTypeCheck;

pub(crate) use bind::{Binder, Bound, Filler, function_names};
pub(crate) use catalog::{Catalog, Entry, Found, View, Wanted};
pub(crate) use howdah_tables::{double_text, float_text};
pub(crate) use limits::on_large_stack;
pub(crate) use syntax::{
    Change, Column, Constant, DatabaseName, Existing, Files, HiveClauses, Insert, Length, Matching, Name, NewDatabase,
    NewTable, PartitionSpec, Script, Statement, TableName, ends_statement, parse_lengths, parse_statements, parse_type,
};
pub(crate) use types::{common_type, holds, list_of, map_of, parts, same_name, struct_of, timestamp_type, type_name};
pub(crate) use value::calendar::{add_months, parse_date, parse_timestamp};
pub(crate) use value::cast::to_text;
pub(crate) use value::cast::{cast, try_cast};
pub(crate) use value::zone::Zone;

/// Finishes a session's state, which has all of its functions and rules.
pub(crate) fn install(mut builder: SessionStateBuilder) -> SessionState {
    builder.scalar_functions().get_or_insert_default().extend(value::kernel::FUNCTIONS.iter().cloned());
    let state = builder.build();
    let planner = logic::LazyPlanner(state.query_planner().clone());
    let mut rules = state.analyzer().rules.clone();
    for rule in rules.iter_mut().filter(|rule| rule.name() == ShallowTypeCheck.name()) {
        *rule = Arc::new(ShallowTypeCheck);
    }
    SessionStateBuilder::new_from_existing(state)
        .with_analyzer_rules(rules)
        .with_query_planner(Arc::new(planner))
        .build()
}
