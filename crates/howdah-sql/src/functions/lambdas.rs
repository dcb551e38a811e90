//! Functions that take a lambda. It runs once for a batch, on the elements of all its rows.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, UInt32Array};
use datafusion::arrow::compute::take_arrays;
use datafusion::arrow::datatypes::{DataType, Field, FieldRef};
use datafusion::common::Result;
use datafusion::logical_expr::{
    ColumnarValue, HigherOrderFunctionArgs, HigherOrderReturnFieldArgs, HigherOrderSignature, HigherOrderUDF,
    HigherOrderUDFImpl, LambdaArgument, LambdaParametersProgress, ValueOrLambda, Volatility,
};
use itertools::Itertools;

use super::column::{Column, array_of};
use super::fault::{Outcome, bad_call};
use super::identified_by_name;
use super::maps::map_from;
use super::signature::{entry_types, item_type};
use super::value::{Value, ok};
use crate::dialect::{list_of, map_of, type_name};

/// What a lambda is given.
#[derive(Clone, Copy, PartialEq)]
enum Over {
    /// Each element of an array, and its index.
    Items,
    /// Each key and value of a map.
    Entries,
    /// The elements of two arrays at each index.
    Pairs,
    /// The result so far, and each element in turn.
    Steps,
}

/// Makes a row's result of its first argument, and of what the lambda gave for each element.
type Combine = for<'a> fn(Value<'a>, Vec<Value<'a>>) -> Outcome<Value<'a>>;
/// The result's type, from those of the first argument and of the lambda. `None` refuses them.
type Typing = fn(&DataType, &DataType) -> Option<DataType>;

struct Function {
    name: String,
    over: Over,
    typing: Typing,
    combine: Combine,
    signature: HigherOrderSignature,
}

identified_by_name!(Function);

pub(super) fn all() -> Vec<Arc<HigherOrderUDF>> {
    let filtered: Typing = |given, test| (test == &DataType::Boolean).then(|| given.clone());
    let tested: Typing = |_, test| (test == &DataType::Boolean).then_some(DataType::Boolean);
    let last: Typing = |_, result| Some(result.clone());
    let functions: [(&str, Over, Typing, Combine); 10] = [
        ("transform", Over::Items, |_, item| Some(list_of(item.clone())), |_, items| ok(items)),
        ("zip_with", Over::Pairs, |_, item| Some(list_of(item.clone())), |_, items| ok(items)),
        ("filter", Over::Items, filtered, |list, tests| ok(passing(list.list(), &tests))),
        ("map_filter", Over::Entries, filtered, |map, tests| Ok(Value::Map(passing(map.entries(), &tests)))),
        ("exists", Over::Items, tested, |_, tests| Ok(decided_by(true, &tests))),
        ("forall", Over::Items, tested, |_, tests| Ok(decided_by(false, &tests))),
        (
            "transform_keys",
            Over::Entries,
            |map, key| Some(map_of(key.clone(), entry_types(map).1.clone())),
            |map, keys| map_from(keys.into_iter().zip(map.entries().iter().map(|entry| entry.1.clone())).collect()),
        ),
        (
            "transform_values",
            Over::Entries,
            |map, value| Some(map_of(entry_types(map).0.clone(), value.clone())),
            |map, values| Ok(Value::Map(map.entries().iter().map(|entry| entry.0.clone()).zip(values).collect())),
        ),
        ("aggregate", Over::Steps, last, |_, mut results| ok(results.pop())),
        ("reduce", Over::Steps, last, |_, mut results| ok(results.pop())),
    ];
    let function = |(name, over, typing, combine): (&str, _, _, _)| {
        let signature = HigherOrderSignature::variadic_any(Volatility::Immutable);
        Arc::new(HigherOrderUDF::new_from_impl(Function { name: name.into(), over, typing, combine, signature }))
    };
    functions.into_iter().map(function).collect()
}

fn passing<T: Clone>(items: &[T], tests: &[Value]) -> Vec<T> {
    items.iter().zip(tests).filter(|(_, test)| test.is_true()).map(|(item, _)| item.clone()).collect()
}

fn decided_by(answer: bool, tests: &[Value]) -> Value<'static> {
    let is_decided = tests.contains(&answer.into());
    (is_decided || !tests.iter().any(Value::is_null)).then_some(is_decided == answer).into()
}

fn parted<V, L>(arguments: &[ValueOrLambda<V, L>]) -> (Vec<&V>, Vec<&L>) {
    arguments.iter().partition_map(|argument| match argument {
        ValueOrLambda::Value(value) => itertools::Either::Left(value),
        ValueOrLambda::Lambda(lambda) => itertools::Either::Right(lambda),
    })
}

/// One run of a lambda: the row that it belongs to, and the lambda's two parameters.
type Run<'a> = (usize, [Value<'a>; 2]);

fn evaluate(lambda: &LambdaArgument, types: &[DataType], runs: &[Run]) -> Outcome<ArrayRef> {
    let parameter = |index: usize| {
        let values = runs.iter().map(|run| Ok(run.1[index].clone()));
        array_of(types.get(index).unwrap_or(&DataType::Null), values).map_err(|fault| fault.in_function("lambda"))
    };
    let rows = UInt32Array::from_iter_values(runs.iter().map(|run| run.0 as u32));
    let results =
        lambda.evaluate(&[&|| parameter(0), &|| parameter(1)], |outer| Ok(take_arrays(outer, &rows, None)?))?;
    Ok(results.into_array(runs.len())?)
}

impl Function {
    /// The types of each lambda's parameters.
    fn parameters<L>(&self, arguments: &[ValueOrLambda<FieldRef, L>]) -> Outcome<Vec<Vec<DataType>>> {
        let (values, lambdas) = parted(arguments);
        let types = values.iter().map(|value| value.data_type()).collect_vec();
        let item = |list| item_type(list).clone();
        Ok(match (self.over, &types[..], lambdas.len()) {
            (Over::Items, [list @ DataType::List(_)], 1) => vec![vec![item(list), DataType::Int32]],
            (Over::Entries, [map @ DataType::Map(..)], 1) => {
                vec![vec![entry_types(map).0.clone(), entry_types(map).1.clone()]]
            }
            (Over::Pairs, [left @ DataType::List(_), right @ DataType::List(_)], 1) => {
                vec![vec![item(left), item(right)]]
            }
            (Over::Steps, [list @ DataType::List(_), start], count @ (1 | 2)) => {
                [vec![(*start).clone(), item(list)], vec![(*start).clone()]][..count].to_vec()
            }
            _ => bad_call!(
                "the types ({}) with {} lambdas are not supported",
                types.into_iter().map(type_name).join(", "),
                lambdas.len()
            ),
        })
    }

    fn result_type(&self, arguments: &[ValueOrLambda<FieldRef, FieldRef>]) -> Outcome<DataType> {
        let (parameters, (values, lambdas)) = (self.parameters(arguments)?, parted(arguments));
        let keeps_type = self.over != Over::Steps || lambdas[0].data_type().equals_datatype(&parameters[0][0]);
        match (self.typing)(values[0].data_type(), lambdas[lambdas.len() - 1].data_type()) {
            Some(result) if keeps_type => Ok(result),
            _ => bad_call!("the lambda cannot give the type {}", type_name(lambdas[0].data_type())),
        }
    }

    fn invoke(&self, input: &HigherOrderFunctionArgs) -> Outcome<ArrayRef> {
        let (types, (values, lambdas)) = (self.parameters(&input.arg_fields)?, parted(&input.args));
        let arrays: Vec<_> = values.iter().map(|value| value.to_array(input.number_rows)).collect::<Result<_>>()?;
        let columns = Column::all(&arrays)?;
        let rows = (0..input.number_rows)
            .map(|row| (row, [columns[0].get(row), columns.get(1).map(|second| second.get(row)).into()]));
        let rows = rows
            .filter(|(_, [first, second])| !(first.is_null() || self.over == Over::Pairs && second.is_null()))
            .collect_vec();
        let runs = if self.over == Over::Steps {
            stepped(&rows, lambdas[0], &types[0])?
        } else {
            rows.iter().flat_map(|row| self.runs(row)).collect()
        };
        let results = match lambdas.last() {
            Some(lambda) if !runs.is_empty() && (self.over != Over::Steps || lambdas.len() == 2) => {
                evaluate(lambda, &types[types.len() - 1], &runs)?
            }
            _ => array_of(&types[0][0], runs.iter().map(|run| Ok(run.1[0].clone())))?,
        };
        let (results, mut runs, mut rows) =
            (Column::new(&results)?, runs.iter().enumerate().peekable(), rows.iter().peekable());
        let combined = (0..input.number_rows).map(|row| match rows.next_if(|present| present.0 == row) {
            Some((_, [first, _])) => {
                let own = runs.peeking_take_while(|(_, run)| run.0 == row).map(|(index, _)| results.get(index));
                (self.combine)(first.clone(), own.collect())
            }
            None => Ok(Value::Null),
        });
        array_of(input.return_type(), combined)
    }

    fn runs<'a>(&self, (row, [first, second]): &Run<'a>) -> Vec<Run<'a>> {
        let item = |list: &Value<'a>, index: usize| list.list().get(index).cloned().unwrap_or_default();
        let parameters = |index: usize| match self.over {
            Over::Entries => <[Value; 2]>::from(first.entries()[index].clone()),
            Over::Pairs => [item(first, index), item(second, index)],
            _ => [item(first, index), index.into()],
        };
        (0..first.list().len().max(second.list().len()).max(first.entries().len()))
            .map(|index| (*row, parameters(index)))
            .collect()
    }
}

/// Folds each row's array from its start value, running the lambda once for each index.
fn stepped<'a>(rows: &[Run<'a>], merge: &LambdaArgument, types: &[DataType]) -> Outcome<Vec<Run<'a>>> {
    let mut totals = rows.iter().map(|(row, [_, start])| (*row, [start.clone(), Value::Null])).collect_vec();
    let mut active = (0..rows.len()).collect_vec();
    for step in 0.. {
        active.retain(|&at| step < rows[at].1[0].list().len());
        if active.is_empty() {
            break;
        }
        let run =
            |&at: &usize| (rows[at].0, [std::mem::take(&mut totals[at].1[0]), rows[at].1[0].list()[step].clone()]);
        let results = evaluate(merge, types, &active.iter().map(run).collect_vec())?;
        let results = Column::new(&results)?;
        active.iter().enumerate().for_each(|(index, &at)| totals[at].1[0] = results.get(index).owned());
    }
    Ok(totals)
}

impl HigherOrderUDFImpl for Function {
    fn name(&self) -> &str {
        &self.name
    }

    fn signature(&self) -> &HigherOrderSignature {
        &self.signature
    }

    fn lambda_parameters(
        &self,
        _: usize,
        arguments: &[ValueOrLambda<FieldRef, Option<FieldRef>>],
    ) -> Result<LambdaParametersProgress> {
        let fields = |types: Vec<DataType>| {
            types.into_iter().map(|data_type| Arc::new(Field::new("", data_type, true))).collect()
        };
        let types = self.parameters(arguments).map_err(|fault| fault.in_function(&self.name))?;
        Ok(LambdaParametersProgress::Complete(types.into_iter().map(fields).collect()))
    }

    fn return_field_from_args(&self, input: HigherOrderReturnFieldArgs) -> Result<FieldRef> {
        let result = self.result_type(input.arg_fields).map_err(|fault| fault.in_function(&self.name))?;
        Ok(Arc::new(Field::new(&self.name, result, true)))
    }

    fn invoke_with_args(&self, input: HigherOrderFunctionArgs) -> Result<ColumnarValue> {
        self.invoke(&input).map(ColumnarValue::Array).map_err(|fault| fault.in_function(&self.name))
    }
}
