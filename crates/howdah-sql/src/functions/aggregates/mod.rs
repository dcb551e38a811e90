//! Aggregates. Each is a [`Fold`](fold::Fold), which also serves with `DISTINCT` and over windows.

mod any_fold;
mod fold;
mod gathering;
mod moments;
mod picking;
mod replay;
mod totals;

use std::collections::BTreeMap;
use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, Field, FieldRef};
use datafusion::common::{Result, ScalarValue};
use datafusion::functions_aggregate::count::count_udaf;
use datafusion::functions_aggregate::grouping::grouping_udaf;
use datafusion::logical_expr::function::{AccumulatorArgs, StateFieldsArgs};

use datafusion::logical_expr::utils::format_state_name;
use datafusion::logical_expr::{self, Accumulator, AggregateUDF, AggregateUDFImpl, GroupsAccumulator, Volatility};
use datafusion::physical_expr::expressions::Literal;

use super::column::Column;
use super::fault::{Outcome, bad_call};
use super::identified_by_name;
use super::signature::{Signature, Types};
use any_fold::AnyFold;
use fold::{Fold, Setup};

pub(super) fn all() -> Vec<Arc<AggregateUDF>> {
    let mut aggregates = Aggregates::default();
    [totals::define, picking::define, moments::define, gathering::define]
        .iter()
        .for_each(|define| define(&mut aggregates));
    let ours = aggregates.0.into_iter().map(|(name, forms)| Function::named(name, forms));
    ours.chain([count_udaf(), grouping_udaf()]).collect()
}

#[derive(Clone)]
struct Form {
    signature: Signature,
    fold: Arc<dyn AnyFold>,
}

#[derive(Default)]
struct Aggregates(BTreeMap<&'static str, Vec<Form>>);

impl Aggregates {
    /// Constant arguments come last, and are not part of the rows that the fold is given.
    fn add(&mut self, names: &'static str, signature: &'static str, fold: impl Fold) {
        let form = Form { signature: Signature::new(signature), fold: Arc::new(fold) };
        names.split(' ').for_each(|name| self.0.entry(name).or_default().push(form.clone()));
    }
}

struct Function {
    name: String,
    forms: Vec<Form>,
    signature: logical_expr::Signature,
}

identified_by_name!(Function);

fn types_of(fields: &[FieldRef]) -> Vec<DataType> {
    fields.iter().map(|field| field.data_type().clone()).collect()
}

impl Function {
    fn named(name: &str, forms: Vec<Form>) -> Arc<AggregateUDF> {
        let signature = logical_expr::Signature::user_defined(Volatility::Immutable);
        Arc::new(AggregateUDF::new_from_impl(Self { name: name.into(), forms, signature }))
    }

    fn resolve(&self, given: &[DataType]) -> Result<(&Form, Types)> {
        let chosen = Signature::choose(&self.forms, |form| &form.signature, given);
        let (form, mut types) = chosen.map_err(|fault| fault.in_function(&self.name))?;
        form.fold.correct(&mut types);
        Ok((form, types))
    }

    fn setup(&self, fields: &[FieldRef], is_distinct: bool) -> Result<(&Form, Setup)> {
        let (form, mut types) = self.resolve(&types_of(fields))?;
        types.arguments.truncate((0..fields.len()).take_while(|index| !form.signature.is_constant(*index)).count());
        Ok((form, Setup { name: self.name.clone(), types, constants: Vec::new(), ignores_nulls: false, is_distinct }))
    }

    fn running(&self, input: &AccumulatorArgs) -> Result<(&dyn AnyFold, Setup)> {
        let (form, mut setup) = self.setup(input.expr_fields, input.is_distinct)?;
        let mut complete = || -> Outcome<()> {
            if !input.order_bys.is_empty() {
                bad_call!("ORDER BY among the arguments is not supported");
            }
            for (index, argument) in input.exprs.iter().enumerate().skip(setup.types.arguments.len()) {
                let Some(constant) = argument.downcast_ref::<Literal>() else {
                    bad_call!("argument {} must be a constant", index + 1)
                };
                setup.constants.push(Column::new(&constant.value().to_array()?)?.get(0).owned());
            }
            Ok(())
        };
        complete().map_err(|fault| fault.in_function(&self.name))?;
        (setup.ignores_nulls, setup.types.result) = (input.ignore_nulls, input.return_type().clone());
        Ok((form.fold.as_ref(), setup))
    }
}

impl AggregateUDFImpl for Function {
    fn name(&self) -> &str {
        &self.name
    }

    fn signature(&self) -> &logical_expr::Signature {
        &self.signature
    }

    /// Types that do not fit are left for `return_type` to refuse, since DataFusion does not reword that.
    fn coerce_types(&self, given: &[DataType]) -> Result<Vec<DataType>> {
        Ok(self.resolve(given).map_or_else(|_| given.to_vec(), |(_, types)| types.arguments))
    }

    fn return_type(&self, given: &[DataType]) -> Result<DataType> {
        Ok(self.resolve(given)?.1.result)
    }

    fn state_fields(&self, input: StateFieldsArgs) -> Result<Vec<FieldRef>> {
        let (form, setup) = self.setup(input.input_fields, input.is_distinct)?;
        let field = |(index, saved): (usize, _)| {
            Arc::new(Field::new(format_state_name(input.name, &index.to_string()), saved, true))
        };
        Ok(form.fold.saved(&setup).into_iter().enumerate().map(field).collect())
    }

    fn accumulator(&self, input: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        self.running(&input).map(|(fold, setup)| fold.single(setup))
    }

    fn create_sliding_accumulator(&self, input: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        self.running(&input).map(|(fold, setup)| fold.sliding(setup))
    }

    fn groups_accumulator_supported(&self, _: AccumulatorArgs) -> bool {
        true
    }

    fn create_groups_accumulator(&self, input: AccumulatorArgs) -> Result<Box<dyn GroupsAccumulator>> {
        self.running(&input).map(|(fold, setup)| fold.grouped(setup))
    }

    fn supports_null_handling_clause(&self) -> bool {
        matches!(&*self.name, "first" | "first_value" | "last" | "last_value" | "any_value")
    }

    fn default_value(&self, result: &DataType) -> Result<ScalarValue> {
        match (&*self.name, result) {
            ("count_if" | "regr_count", _) => Ok(0i64.into()),
            ("collect_list" | "array_agg" | "collect_set", DataType::List(item)) => {
                Ok(ScalarValue::List(ScalarValue::new_list_nullable(&[], item.data_type())))
            }
            _ => result.try_into(),
        }
    }
}
