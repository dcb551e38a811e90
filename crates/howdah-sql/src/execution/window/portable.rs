//! Keeps what DataFusion's encoding of a window drops in silence: `IGNORE NULLS`, `FILTER`, and that the planner has
//! reversed a function to save a sort.

use std::sync::Arc;

use datafusion::arrow::compute::SortOptions;
use datafusion::arrow::datatypes::FieldRef;
use datafusion::common::Result;
use datafusion::logical_expr::expr::{NullTreatment, WindowFunction};
use datafusion::logical_expr::function::{ExpressionArgs, PartitionEvaluatorArgs, WindowUDFFieldArgs};
use datafusion::logical_expr::{
    Expr, LogicalPlan, PartitionEvaluator, ReversedUDWF, Signature, Window, WindowFunctionDefinition, WindowUDF,
    WindowUDFImpl, when,
};
use datafusion::physical_expr::PhysicalExprRef;

use crate::error::refuse;

/// The aggregates for which a NULL is as good as no row.
const SKIPPING_NULLS: &str = "any approx_count_distinct array_agg avg bit_and bit_or bit_xor bool_and bool_or \
                              collect_list collect_set corr count count_if covar_pop covar_samp every kurtosis max mean \
                              median min percentile skewness some std stddev stddev_pop stddev_samp sum try_avg try_sum \
                              var_pop var_samp variance";

/// A window function that knows whether it ignores NULLs, and that cannot be reversed.
#[derive(Debug, PartialEq, Eq, Hash)]
pub(in crate::execution) struct Portable {
    pub(in crate::execution) function: Arc<WindowUDF>,
    pub(in crate::execution) ignores_nulls: bool,
}

pub(in crate::execution) fn make_portable(mut window: Window) -> Result<LogicalPlan> {
    for expr in &mut window.window_expr {
        let name = expr.name_for_alias()?;
        *expr = match std::mem::take(expr).unalias_nested().data {
            Expr::WindowFunction(call) => Expr::from(portable_call(*call)?),
            other => other,
        }
        .alias(name);
    }
    Ok(LogicalPlan::Window(window))
}

fn portable_call(mut call: WindowFunction) -> Result<WindowFunction> {
    let ignores_nulls = call.params.null_treatment == Some(NullTreatment::IgnoreNulls);
    if let WindowFunctionDefinition::WindowUDF(function) = &mut call.fun
        && (ignores_nulls || matches!(function.reverse_expr(), ReversedUDWF::Reversed(_)))
    {
        *function = Arc::new(Portable { function: function.clone(), ignores_nulls }.into());
    }
    if let Some(filter) = call.params.filter.take() {
        let name = call.fun.name();
        let skips_nulls = ignores_nulls || SKIPPING_NULLS.split(' ').any(|known| known == name);
        let Some(value) = call.params.args.first_mut().filter(|_| skips_nulls) else {
            refuse!("{name} cannot have both FILTER and OVER; put the condition into its argument with CASE")
        };
        *value = when(*filter, value.clone()).end()?;
    }
    Ok(call)
}

impl WindowUDFImpl for Portable {
    fn name(&self) -> &str {
        self.function.name()
    }

    fn signature(&self) -> &Signature {
        self.function.signature()
    }

    fn expressions(&self, arguments: ExpressionArgs) -> Vec<PhysicalExprRef> {
        self.function.expressions(arguments)
    }

    fn partition_evaluator(&self, arguments: PartitionEvaluatorArgs) -> Result<Box<dyn PartitionEvaluator>> {
        let (values, fields) = (arguments.input_exprs(), arguments.input_fields());
        self.function.partition_evaluator_factory(PartitionEvaluatorArgs::new(
            values,
            fields,
            false,
            self.ignores_nulls,
        ))
    }

    fn field(&self, arguments: WindowUDFFieldArgs) -> Result<FieldRef> {
        self.function.field(arguments)
    }

    fn sort_options(&self) -> Option<SortOptions> {
        self.function.sort_options()
    }
}
