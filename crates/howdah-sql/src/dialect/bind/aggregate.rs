//! Aggregates and `GROUP BY`.

use std::cell::RefCell;
use std::sync::Arc;

use datafusion::arrow::datatypes::DataType::{Int8, Int64};
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::common::{Column, ScalarValue};
use datafusion::logical_expr::expr::{AggregateFunction, NullTreatment};
use datafusion::logical_expr::{Aggregate, Expr, GroupingSet, LogicalPlan, LogicalPlanBuilder, cast, lit};

use super::hoisted::Hoisted;
use super::scope::Scope;
use super::{Attribute, Binder, Relation, Value, project};
use crate::Result;
use crate::dialect::logic::{all, can_fail};
use crate::dialect::subqueries;
use crate::dialect::syntax::{Call, Kind};
use crate::dialect::types::Type;
use crate::error::refuse;

/// `grouping_id` has a bit for each key, and DataFusion needs some more for sets that repeat.
const MOST_KEYS_OF_SETS: usize = 50;

/// Expressions that a plan has computed, each with its column.
#[derive(Default)]
pub(super) struct Computed(pub(super) Vec<(Expr, Column)>);

impl Computed {
    /// Has the attributes use the columns.
    pub(super) fn rename(&self, attributes: &mut [Attribute]) {
        for attribute in attributes {
            if let Some((_, column)) = self.0.iter().find(|(key, _)| key.try_as_col() == Some(&attribute.column)) {
                attribute.column = column.clone();
            }
        }
    }

    /// Has `expr` use the columns. A literal stays, since some functions need one.
    pub(super) fn reuse(&self, expr: &mut Expr) -> Result<()> {
        let replace = |expr: Expr| match self.0.iter().find(|(own, _)| expr.as_literal().is_none() && *own == expr) {
            Some((_, column)) => Ok(Transformed::new(Expr::Column(column.clone()), true, TreeNodeRecursion::Jump)),
            None => Ok(Transformed::no(expr)),
        };
        *expr = std::mem::take(expr).transform_down(replace)?.data;
        Ok(())
    }
}

/// The first column of `input` that `expr` uses and `plan` no longer has.
pub(super) fn lost_column<'a>(expr: &Expr, input: &'a [Attribute], plan: &LogicalPlan) -> Result<Option<&'a str>> {
    let mut lost = None;
    expr.apply(|expr| {
        for expr in subqueries::of(expr).map_or(std::slice::from_ref(expr), |subquery| &subquery.outer_ref_columns) {
            if let Expr::Column(column) | Expr::OuterReferenceColumn(_, column) = expr
                && !plan.schema().has_column(column)
            {
                lost = lost.or(input.iter().find(|attribute| attribute.column == *column));
            }
        }
        Ok(TreeNodeRecursion::Continue)
    })?;
    Ok(lost.map(|attribute| &*attribute.name))
}

impl Binder<'_> {
    /// The column for a call. One that is written twice is computed once.
    pub(super) fn hoist<T: PartialEq>(&self, calls: &RefCell<Vec<(T, Column)>>, call: T, name: &str) -> Expr {
        let known = calls.borrow().iter().find(|(own, _)| *own == call).map(|(_, column)| column.clone());
        Expr::Column(known.unwrap_or_else(|| {
            let column = self.new_column(name);
            calls.borrow_mut().push((call, column.clone()));
            column
        }))
    }

    pub(super) fn aggregate_call(&self, call: &Call, scope: Scope) -> Result<Value> {
        let Some(hoisted) = scope.hoisted else {
            refuse!("the aggregate {} cannot be used in {}", call.name, scope.clause)
        };
        let inner =
            Scope { pivot: scope.pivot, ..Scope::of("the arguments of an aggregate", scope.input, scope.outer) };
        let (function, kind) = self.aggregate_function(call, inner)?;
        if function.params.args.iter().any(Expr::contains_outer) {
            refuse!("an aggregate in a subquery cannot use the columns of the query around it");
        }
        Ok(Value::new(self.hoist(&hoisted.aggregates, Expr::AggregateFunction(function), &call.name), kind))
    }

    /// An aggregate that the binder itself needs.
    pub(super) fn own_aggregate(
        &self,
        name: &str,
        value: Value,
        filter: Option<Expr>,
        hoisted: &Hoisted,
    ) -> Result<Value> {
        let (function, kind) = self.applied(name, vec![value], filter)?;
        Ok(Value::new(self.hoist(&hoisted.aggregates, Expr::AggregateFunction(function), name), kind))
    }

    pub(super) fn count_rows(&self, filter: Option<Expr>, hoisted: &Hoisted) -> Result<Expr> {
        Ok(self.own_aggregate("count", Value::literal(1_i64), filter, hoisted)?.expr)
    }

    pub(super) fn aggregate_function(&self, call: &Call, scope: Scope) -> Result<(AggregateFunction, Type)> {
        let name = &*call.name;
        let mut args = match &call.args[..] {
            [only]
                if name == "count"
                    && !call.is_distinct
                    && matches!(&only.kind, Kind::Star { qualifier, .. } if qualifier.is_empty()) =>
            {
                vec![Value::literal(1_i64)]
            }
            args => self.expressions(args, scope)?,
        };
        if let Some(order) = &call.within_group {
            match name {
                "listagg" | "string_agg" if order.nulls_first != order.is_ascending => {
                    refuse!("{name} takes no NULLS FIRST or LAST")
                }
                "listagg" | "string_agg" if args.len() == 1 => args.push(Value::literal("")),
                "listagg" | "string_agg" | "percentile_cont" | "percentile_disc" => {}
                _ => refuse!("{name} with WITHIN GROUP is not supported"),
            }
            args.insert(0, self.expression(&order.expr, scope)?);
            args.push(Value::literal(!order.is_ascending));
        }
        if name == "count" && args.len() > 1 {
            let has_all = args.iter().map(|arg| Ok(self.copy(arg)?.expr.is_not_null())).collect::<Result<Vec<_>>>()?;
            let row =
                self.named_struct(args.into_iter().enumerate().map(|(index, arg)| (index.to_string(), arg)).collect())?;
            args = vec![self.case(vec![(all(has_all), row)], None, name)?];
        }
        if call.is_distinct {
            let key = |arg: Value| {
                Ok(Value {
                    kind: arg.kind.clone(),
                    is_literal: false,
                    width: None,
                    expr: self.key(arg, "told apart by DISTINCT")?,
                })
            };
            args = args.into_iter().map(key).collect::<Result<_>>()?;
        }
        let filter = call
            .filter
            .as_ref()
            .map(|filter| self.condition(filter, Scope { clause: "FILTER", ..scope }))
            .transpose()?;
        let (mut function, kind) =
            self.applied(name, args, scope.pivot.cloned().into_iter().chain(filter).reduce(Expr::and))?;
        if call.ignores_nulls.is_some() && !function.func.supports_null_handling_clause() {
            refuse!("{name} takes no IGNORE NULLS or RESPECT NULLS");
        }
        function.params.distinct = call.is_distinct;
        function.params.null_treatment = null_treatment(call);
        Ok((function, kind))
    }

    fn applied(&self, name: &str, args: Vec<Value>, filter: Option<Expr>) -> Result<(AggregateFunction, Type)> {
        let Some(function) = self.state.aggregate_functions().get(name) else {
            refuse!("{}", crate::functions::refusal(name))
        };
        let (args, fields) = self.coerced(name, &**function, args)?;
        let data = function.return_field(&fields)?.data_type().clone();
        let kind = if matches!(name, "avg" | "mean" | "try_avg") {
            data.into()
        } else {
            Type::derived(data, args.iter().map(|arg| &arg.kind))
        };
        // DataFusion computes the arguments for the rows that the filter drops too.
        let guarded = |arg: Value| match &filter {
            Some(filter) if can_fail(&arg.expr) => Ok(self.case(vec![(filter.clone(), arg)], None, name)?.expr),
            _ => Ok(arg.expr),
        };
        let args = args.into_iter().map(guarded).collect::<Result<_>>()?;
        Ok((AggregateFunction::new_udf(function.clone(), args, false, filter.map(Box::new), Vec::new(), None), kind))
    }

    /// `grouping` or `grouping_id`.
    pub(super) fn grouping(&self, name: &str, args: Vec<Value>, scope: Scope) -> Result<Value> {
        let Some(hoisted) = scope.hoisted else { refuse!("{name} cannot be used in {}", scope.clause) };
        if name == "grouping" && args.len() != 1 {
            refuse!("grouping takes one key of GROUP BY");
        }
        let bits = self.hoist(&hoisted.groupings, args.into_iter().map(|arg| arg.expr).collect(), name);
        self.convert(Value::new(bits, Int64), if name == "grouping" { &Int8 } else { &Int64 })
    }

    /// Groups by `keys`, or by each of the `sets` of their positions.
    pub(super) fn group(
        &self,
        plan: LogicalPlan,
        keys: &[Value],
        sets: Option<&[Vec<usize>]>,
        hoisted: &Hoisted,
    ) -> Result<(LogicalPlan, Computed)> {
        let (mut pending, mut unique, mut places) = (Vec::new(), Vec::<(Expr, Column)>::new(), Vec::new());
        for key in keys {
            places.push(unique.iter().position(|(own, _)| *own == key.expr).unwrap_or(unique.len()));
            if places.last() == Some(&unique.len()) {
                unique
                    .push((key.expr.clone(), self.column_for(self.key(key.clone(), "grouped")?, "key", &mut pending)));
            }
        }
        let sets = sets.filter(|_| !keys.is_empty());
        // Unlike DataFusion, Spark gives no grand total of no rows.
        let rows = (sets.is_some() || keys.is_empty()).then(|| self.count_rows(None, hoisted)).transpose()?;
        let mut calls = Vec::new();
        for (call, column) in hoisted.aggregates.borrow().iter() {
            calls.push(self.without_subqueries(call.clone(), &mut pending)?.alias(&column.name));
        }
        let column = |place: usize| Expr::Column(unique[place].1.clone());
        let grouped_by = match sets {
            None => (0..unique.len()).map(column).collect(),
            Some(sets) => {
                let set = |set: &Vec<usize>| {
                    (0..unique.len()).filter(|place| set.iter().any(|&key| places[key] == *place)).map(column).collect()
                };
                vec![Expr::GroupingSet(GroupingSet::GroupingSets(sets.iter().map(set).collect()))]
            }
        };
        let bits: Vec<Expr> = match &grouped_by[..] {
            [Expr::GroupingSet(sets)] => sets.distinct_expr().into_iter().cloned().collect(),
            _ if hoisted.groupings.borrow().is_empty() => Vec::new(),
            _ => refuse!("grouping and grouping_id need ROLLUP, CUBE or GROUPING SETS"),
        };
        if sets.is_some() && (bits.len() < unique.len() || bits.len() > MOST_KEYS_OF_SETS) {
            refuse!("grouping sets may have up to {MOST_KEYS_OF_SETS} keys, and each key of GROUP BY must be in one");
        }
        let mut plan =
            LogicalPlan::Aggregate(Aggregate::try_new(Arc::new(self.extend(plan, pending)?), grouped_by, calls)?);
        if let (Some(_), Some(rows)) = (sets, rows) {
            let mut exprs: Vec<_> = super::columns_of(&plan).filter(|column| *column != grouping_id()).collect();
            for (asked, result) in hoisted.groupings.borrow().iter() {
                let place = |key: &Expr| unique.iter().position(|(own, _)| own == key);
                let asked: Option<Vec<_>> = if asked.is_empty() {
                    Some((0..unique.len()).collect())
                } else {
                    asked.iter().map(place).collect()
                };
                let Some(asked) = asked else { refuse!("grouping and grouping_id take only keys of GROUP BY") };
                let bit = |place| {
                    (cast(grouping_id(), Int64)
                        >> lit(bits.iter().rev().take_while(|key| **key != column(place)).count() as i64))
                        & lit(1_i64)
                };
                exprs.push(
                    asked
                        .into_iter()
                        .map(bit)
                        .reduce(|id, bit| id * lit(2_i64) + bit)
                        .unwrap_or(lit(ScalarValue::Int64(None)))
                        .alias(&result.name),
                );
            }
            plan = project(LogicalPlanBuilder::from(plan).filter(rows.gt(lit(0_i64)))?.build()?, exprs)?;
        }
        unique.retain(|(key, column)| key.try_as_col() != Some(column));
        Ok((plan, Computed(unique)))
    }

    /// Drops the rows that repeat.
    pub(super) fn distinct(&self, Relation { plan, mut attributes }: Relation) -> Result<(Relation, Computed)> {
        let keys: Vec<_> = attributes.iter().map(Attribute::value).collect();
        let (plan, computed) = self.group(plan, &keys, None, &Hoisted::default())?;
        computed.rename(&mut attributes);
        Ok((Relation { plan, attributes }, computed))
    }
}

fn grouping_id() -> Expr {
    Expr::Column(Column::new_unqualified(Aggregate::INTERNAL_GROUPING_ID))
}

pub(super) fn null_treatment(call: &Call) -> Option<NullTreatment> {
    call.ignores_nulls.map(|ignores| if ignores { NullTreatment::IgnoreNulls } else { NullTreatment::RespectNulls })
}
