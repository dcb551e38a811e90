//! DataFusion's window functions, with Spark's types.

use std::ops::Range;
use std::sync::Arc;

use datafusion::arrow::array::ArrayRef;
use datafusion::arrow::compute::{CastOptions, SortOptions, cast_with_options};
use datafusion::arrow::datatypes::{DataType, Field, FieldRef};
use datafusion::common::{Result, ScalarValue};
use datafusion::functions_window::{cume_dist, lead_lag, nth_value, ntile, rank, row_number};
use datafusion::logical_expr::function::{ExpressionArgs, PartitionEvaluatorArgs, WindowUDFFieldArgs};
use datafusion::logical_expr::{self, LimitEffect, PartitionEvaluator, Volatility, WindowUDF, WindowUDFImpl};
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::expressions::Literal;

use super::fault::Fault;
use super::identified_by_name;
use super::signature::{Signature, Types};

pub(super) fn all() -> Vec<Arc<WindowUDF>> {
    let functions = [
        (row_number::row_number_udwf(), "-> int"),
        (rank::rank_udwf(), "-> int"),
        (rank::dense_rank_udwf(), "-> int"),
        (rank::percent_rank_udwf(), "-> double"),
        (cume_dist::cume_dist_udwf(), "-> double"),
        (ntile::ntile_udwf(), "=!int -> int"),
        (lead_lag::lag_udwf(), "V, =int?, =any? -> V"),
        (lead_lag::lead_udwf(), "V, =int?, =any? -> V"),
        (nth_value::first_value_udwf(), "V -> V"),
        (nth_value::last_value_udwf(), "V -> V"),
        (nth_value::nth_value_udwf(), "V, =int -> V"),
    ];
    let function = |(inner, form): (Arc<WindowUDF>, _)| {
        let signature = logical_expr::Signature::user_defined(Volatility::Immutable);
        Arc::new(WindowUDF::new_from_impl(Function {
            name: inner.name().into(),
            inner,
            form: [Signature::new(form)],
            signature,
        }))
    };
    functions.into_iter().map(function).collect()
}

struct Function {
    name: String,
    inner: Arc<WindowUDF>,
    form: [Signature; 1],
    signature: logical_expr::Signature,
}

identified_by_name!(Function);

impl Function {
    fn types(&self, given: &[DataType]) -> Result<Types> {
        let (_, mut types) =
            Signature::choose(&self.form, |form| form, given).map_err(|fault| fault.in_function(&self.name))?;
        if let [value, _, default] = &mut types.arguments[..] {
            *default = value.clone();
        }
        Ok(types)
    }
}

impl WindowUDFImpl for Function {
    fn name(&self) -> &str {
        &self.name
    }

    fn signature(&self) -> &logical_expr::Signature {
        &self.signature
    }

    fn coerce_types(&self, given: &[DataType]) -> Result<Vec<DataType>> {
        Ok(self.types(given).map_or_else(|_| given.to_vec(), |types| types.arguments))
    }

    fn field(&self, input: WindowUDFFieldArgs) -> Result<FieldRef> {
        let given: Vec<_> = input.input_fields().iter().map(|field| field.data_type().clone()).collect();
        Ok(Arc::new(Field::new(input.name(), self.types(&given)?.result, !given.is_empty())))
    }

    fn expressions(&self, input: ExpressionArgs) -> Vec<Arc<dyn PhysicalExpr>> {
        self.inner.expressions(input)
    }

    fn partition_evaluator(&self, input: PartitionEvaluatorArgs) -> Result<Box<dyn PartitionEvaluator>> {
        for (index, argument) in
            input.input_exprs().iter().enumerate().filter(|(index, _)| self.form[0].is_constant(*index))
        {
            let wanted = match argument.downcast_ref::<Literal>().map(Literal::value) {
                None => "a constant",
                Some(ScalarValue::Int32(Some(..=0) | None)) if matches!(&*self.name, "ntile" | "nth_value") => {
                    "positive"
                }
                Some(_) => continue,
            };
            return Err(Fault::Call(format!("argument {} must be {wanted}", index + 1)).in_function(&self.name));
        }
        let is_count = matches!(&*self.name, "row_number" | "rank" | "dense_rank" | "ntile");
        let inner = self.inner.partition_evaluator_factory(input)?;
        Ok(if is_count { Box::new(AsInt(inner)) } else { inner })
    }

    fn sort_options(&self) -> Option<SortOptions> {
        self.inner.sort_options()
    }

    fn limit_effect(&self, arguments: &[Arc<dyn PhysicalExpr>]) -> LimitEffect {
        self.inner.inner().limit_effect(arguments)
    }
}

/// DataFusion counts rows with unsigned 64-bit numbers.
#[derive(Debug)]
struct AsInt(Box<dyn PartitionEvaluator>);

fn as_ints(counts: ArrayRef) -> Result<ArrayRef> {
    Ok(cast_with_options(&counts, &DataType::Int32, &CastOptions { safe: false, ..Default::default() })?)
}

impl PartitionEvaluator for AsInt {
    fn evaluate(&mut self, values: &[ArrayRef], range: &Range<usize>) -> Result<ScalarValue> {
        match self.0.evaluate(values, range)? {
            ScalarValue::UInt64(Some(count)) if count <= i32::MAX as u64 => Ok((count as i32).into()),
            other => other.cast_to(&DataType::Int32),
        }
    }

    fn evaluate_all(&mut self, values: &[ArrayRef], rows: usize) -> Result<ArrayRef> {
        as_ints(self.0.evaluate_all(values, rows)?)
    }

    fn evaluate_all_with_rank(&self, rows: usize, ranks: &[Range<usize>]) -> Result<ArrayRef> {
        as_ints(self.0.evaluate_all_with_rank(rows, ranks)?)
    }

    fn is_causal(&self) -> bool {
        self.0.is_causal()
    }

    fn supports_bounded_execution(&self) -> bool {
        self.0.supports_bounded_execution()
    }

    fn include_rank(&self) -> bool {
        self.0.include_rank()
    }
}
