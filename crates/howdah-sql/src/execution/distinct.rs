//! Turns `DISTINCT` aggregates into two plain aggregations, which can spill. A set of values in memory cannot.
//!
//! As in Spark, each row is copied once for each set of distinct arguments, and once for all other aggregates. The
//! first aggregation also groups by those arguments, so the second meets each value once.

use std::sync::Arc;

use datafusion::arrow::datatypes::DataType;
use datafusion::common::{Column, Result, ScalarValue};
use datafusion::execution::SessionState;
use datafusion::functions_aggregate::first_last::first_value_udaf;
use datafusion::functions_aggregate::min_max::max_udaf;
use datafusion::logical_expr::expr::AggregateFunction;
use datafusion::logical_expr::utils::{conjunction, grouping_set_to_exprlist};
use datafusion::logical_expr::{
    Aggregate, Expr, ExprSchemable, GroupingSet, LogicalPlan, LogicalPlanBuilder, Operator, Projection, binary_expr,
    cast, ident, lit, when,
};
use datafusion::physical_expr::aggregate::AggregateExprBuilder;

/// The column that says which copy of its row this is.
const COPY: &str = "__copy";
const GROUPING_SET: &str = "__set";

/// What calls must have in common to share a copy.
#[derive(PartialEq)]
struct Distinct {
    /// Literals are left out: they stay in their call, which may need them to be literals.
    values: Vec<Expr>,
    filter: Option<Expr>,
}

impl Distinct {
    fn of(call: &AggregateFunction) -> Option<Self> {
        let params = &call.params;
        let values: Vec<_> = params.args.iter().filter(|arg| !matches!(arg, Expr::Literal(..))).cloned().collect();
        let is_ordered_by_them = params.order_by.iter().all(|sort| values.contains(&sort.expr));
        let filter = params.filter.as_deref().cloned();
        (params.distinct && !values.is_empty() && is_ordered_by_them).then_some(Self { values, filter })
    }
}

struct Expansion<'a> {
    original: &'a Aggregate,
    keys: Vec<&'a Expr>,
    /// Each call, and the copy that it reads. The last copy is for those with no `DISTINCT`, if there are any.
    calls: Vec<(&'a AggregateFunction, usize)>,
    distincts: Vec<Distinct>,
    copies: usize,
}

pub(super) fn expand(aggregate: Aggregate, state: &SessionState) -> Result<LogicalPlan> {
    let calls: Vec<_> = aggregate.aggr_expr.iter().filter_map(call_in).collect();
    let mut distincts = Vec::new();
    for distinct in calls.iter().copied().filter_map(Distinct::of) {
        if !distincts.contains(&distinct) {
            distincts.push(distinct);
        }
    }
    if distincts.is_empty() || calls.len() < aggregate.aggr_expr.len() {
        return Ok(LogicalPlan::Aggregate(aggregate));
    }
    let copy_of = |call| {
        let own = Distinct::of(call);
        distincts.iter().position(|distinct| Some(distinct) == own.as_ref()).unwrap_or(distincts.len())
    };
    let calls: Vec<_> = calls.into_iter().map(|call| (call, copy_of(call))).collect();
    let copies = calls.iter().map(|(_, copy)| copy + 1).max().unwrap_or(1);
    let keys = grouping_set_to_exprlist(&aggregate.group_expr)?;
    let expansion = Expansion { original: &aggregate, keys, calls, distincts, copies };
    let deduplicated = expansion.deduplicate(expansion.copy_rows()?)?;
    expansion.rename(expansion.aggregate(deduplicated)?, state)
}

fn call_in(expr: &Expr) -> Option<&AggregateFunction> {
    match expr {
        Expr::Alias(alias) => call_in(&alias.expr),
        Expr::AggregateFunction(call) => Some(call),
        _ => None,
    }
}

fn key_name(index: usize) -> String {
    format!("__key{index}")
}

fn argument_name(copy: usize, index: usize) -> String {
    format!("__argument{copy}_{index}")
}

fn distinct_name(copy: usize, index: usize) -> String {
    format!("__distinct{copy}_{index}")
}

fn result_name(call: usize) -> String {
    format!("__result{call}")
}

fn only_when(condition: Option<Expr>, value: Expr) -> Result<Expr> {
    match condition {
        Some(condition) => when(condition, value).end(),
        None => Ok(value),
    }
}

fn with_filter(mut call: AggregateFunction, condition: Option<Expr>) -> Expr {
    let own = call.params.filter.take().map(|filter| *filter);
    call.params.filter = conjunction(condition.into_iter().chain(own)).map(Box::new);
    Expr::AggregateFunction(call)
}

impl Expansion<'_> {
    fn is_copy(&self, copy: usize) -> Option<Expr> {
        (self.copies > 1).then(|| ident(COPY).eq(lit(copy as i32)))
    }

    fn is_plain(&self, copy: usize) -> bool {
        copy == self.distincts.len()
    }

    fn has_grouping_sets(&self) -> bool {
        matches!(self.original.group_expr.first(), Some(Expr::GroupingSet(_)))
    }

    fn copy_rows(&self) -> Result<LogicalPlan> {
        let plain = self.calls.iter().zip(&self.original.aggr_expr).filter(|((_, copy), _)| self.is_plain(*copy));
        let mut read: Vec<&Column> = plain.flat_map(|(_, call)| call.column_refs()).collect();
        read.sort();
        read.dedup();
        let mut columns: Vec<_> = read.into_iter().cloned().map(Expr::Column).collect();
        columns
            .extend(self.keys.iter().enumerate().map(|(index, key)| (*key).clone().unalias().alias(key_name(index))));
        for (copy, distinct) in self.distincts.iter().enumerate() {
            for (index, value) in distinct.values.iter().chain(&distinct.filter).enumerate() {
                let is_filter = index == distinct.values.len();
                let value = only_when(distinct.filter.clone().filter(|_| !is_filter), value.clone())?;
                columns.push(value.alias(argument_name(copy, index)));
            }
        }
        if self.copies > 1 {
            let copies: Vec<_> = (0..self.copies as i32).map(ScalarValue::from).collect();
            columns.push(lit(ScalarValue::List(ScalarValue::new_list_nullable(&copies, &DataType::Int32))).alias(COPY));
        }
        let rows = LogicalPlan::Projection(Projection::try_new(columns, self.original.input.clone())?);
        if self.copies > 1 { LogicalPlanBuilder::from(rows).unnest_column(COPY)?.build() } else { Ok(rows) }
    }

    fn deduplicate(&self, rows: LogicalPlan) -> Result<LogicalPlan> {
        // These go first, so that the low bits of a grouping set's id stay those of the query's own keys.
        let mut groups = Vec::from_iter((self.copies > 1).then(|| ident(COPY)));
        for (copy, distinct) in self.distincts.iter().enumerate() {
            // A filter is grouped by as well, since a group must not vanish when none of its rows pass.
            for index in 0..distinct.values.len() + usize::from(distinct.filter.is_some()) {
                let argument = only_when(self.is_copy(copy), ident(argument_name(copy, index)))?;
                groups.push(argument.alias(distinct_name(copy, index)));
            }
        }
        let column = |key: &Expr| ident(key_name(self.keys.iter().position(|own| *own == key).unwrap_or_default()));
        let columns = |keys: &Vec<Expr>| keys.iter().map(column).collect();
        groups.extend(self.original.group_expr.iter().map(|group| match group {
            Expr::GroupingSet(GroupingSet::Rollup(keys)) => Expr::GroupingSet(GroupingSet::Rollup(columns(keys))),
            Expr::GroupingSet(GroupingSet::Cube(keys)) => Expr::GroupingSet(GroupingSet::Cube(columns(keys))),
            Expr::GroupingSet(GroupingSet::GroupingSets(sets)) => {
                Expr::GroupingSet(GroupingSet::GroupingSets(sets.iter().map(columns).collect()))
            }
            key => column(key),
        }));
        let plain = self.calls.iter().enumerate().filter(|(_, (_, copy))| self.is_plain(*copy));
        let plain =
            plain.map(|(index, &(call, copy))| with_filter(call.clone(), self.is_copy(copy)).alias(result_name(index)));
        Ok(LogicalPlan::Aggregate(Aggregate::try_new(Arc::new(rows), groups, plain.collect())?))
    }

    fn aggregate(&self, rows: LogicalPlan) -> Result<LogicalPlan> {
        let mut groups: Vec<_> = (0..self.keys.len()).map(key_name).map(ident).collect();
        groups.extend(self.has_grouping_sets().then(|| ident(Aggregate::INTERNAL_GROUPING_ID).alias(GROUPING_SET)));
        let mut results = Vec::new();
        for (index, &(call, copy)) in self.calls.iter().enumerate() {
            let call = match self.distincts.get(copy) {
                Some(distinct) => on_distinct_values(call.clone(), distinct, copy),
                None => the_only_value(ident(result_name(index)), &rows)?,
            };
            results.push(with_filter(call, self.is_copy(copy)).alias(result_name(index)));
        }
        Ok(LogicalPlan::Aggregate(Aggregate::try_new(Arc::new(rows), groups, results)?))
    }

    /// Gives the columns the names that the rest of the plan knows them by.
    fn rename(&self, rows: LogicalPlan, state: &SessionState) -> Result<LogicalPlan> {
        let schema = &self.original.schema;
        let mut columns: Vec<_> = (0..self.keys.len()).map(key_name).map(ident).collect();
        if self.has_grouping_sets() {
            let own_bits = lit(1u64.checked_shl(self.keys.len() as u32).unwrap_or(0).wrapping_sub(1));
            let id = binary_expr(cast(ident(GROUPING_SET), DataType::UInt64), Operator::BitwiseAnd, own_bits);
            columns.push(cast(id, schema.field(columns.len()).data_type().clone()));
        }
        for (index, &(call, copy)) in self.calls.iter().enumerate() {
            let result = ident(result_name(index));
            // With no keys there is a row even for no input, which the first aggregation has not made.
            columns.push(if self.original.group_expr.is_empty() && self.is_plain(copy) {
                when(result.clone().is_null(), lit(self.result_of_no_rows(call, state)?)).otherwise(result)?
            } else {
                result
            });
        }
        let named = columns.into_iter().zip(schema.iter());
        let named = named.map(|(column, (table, field))| column.alias_qualified(table.cloned(), field.name()));
        Ok(LogicalPlan::Projection(Projection::try_new(named.collect(), Arc::new(rows))?))
    }

    fn result_of_no_rows(&self, call: &AggregateFunction, state: &SessionState) -> Result<ScalarValue> {
        let input = self.original.input.schema();
        let arguments = call.params.args.iter().map(|argument| state.create_physical_expr(argument.clone(), input));
        let builder = AggregateExprBuilder::new(call.func.clone(), arguments.collect::<Result<_>>()?);
        builder.schema(input.inner().clone()).alias(call.func.name()).build()?.create_accumulator()?.evaluate()
    }
}

fn on_distinct_values(mut call: AggregateFunction, distinct: &Distinct, copy: usize) -> AggregateFunction {
    let params = &mut call.params;
    params.distinct = false;
    params.filter = distinct.filter.as_ref().map(|_| Box::new(ident(distinct_name(copy, distinct.values.len()))));
    for operand in params.args.iter_mut().chain(params.order_by.iter_mut().map(|sort| &mut sort.expr)) {
        if let Some(index) = distinct.values.iter().position(|value| value == operand) {
            *operand = ident(distinct_name(copy, index));
        }
    }
    call
}

/// A call that gives the value of a group's one row. `max` is the quicker, but is exact only for some types.
fn the_only_value(column: Expr, rows: &LogicalPlan) -> Result<AggregateFunction> {
    let data_type = column.get_type(rows.schema())?;
    let is_exact = data_type.is_integer() || matches!(data_type, DataType::Decimal128(..) | DataType::Utf8);
    let function = if is_exact { max_udaf() } else { first_value_udaf() };
    Ok(AggregateFunction::new_udf(function, vec![column], false, None, Vec::new(), None))
}
