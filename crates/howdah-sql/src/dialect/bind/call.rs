//! Calls of the functions that the session has registered.

use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, FieldRef};
use datafusion::logical_expr::expr::{HigherOrderFunction, Lambda, ScalarFunction};
use datafusion::logical_expr::type_coercion::functions::{
    UDFCoercionExt, fields_with_udf, value_fields_with_higher_order_udf,
};
use datafusion::logical_expr::{
    Expr, HigherOrderReturnFieldArgs, HigherOrderUDF, LambdaParametersProgress, ReturnFieldArgs, ValueOrLambda,
};

use super::builtin::GENERATORS;
use super::builtin::is_listed;
use super::scope::Scope;
use super::{Binder, Value};
use crate::Result;
use crate::dialect::syntax::{self, Call, Kind};
use crate::dialect::types::{Type, holds};
use crate::dialect::value::kernel::Kernel;
use crate::dialect::value::zone::Zone;
use crate::error::refuse;

/// Functions with one of these in their names may read the zone, though they neither take nor give a timestamp.
const WORDS_OF_TIME: [&str; 8] = ["date", "time", "unix", "hour", "minute", "second", "month", "extract"];

impl Binder<'_> {
    pub(super) fn call(&self, call: &Call, scope: Scope) -> Result<Value> {
        let name = &*call.name;
        if let Some(window) = &call.over {
            return self.window_call(call, window, scope);
        }
        if self.state.aggregate_functions().contains_key(name) && name != "grouping" {
            return self.aggregate_call(call, scope);
        }
        if self.state.window_functions().contains_key(name) {
            refuse!("{name} is a window function, and needs OVER (...)");
        }
        if is_listed(GENERATORS, name) {
            refuse!("{name} gives rows, so it must be a whole item of the select list, or follow LATERAL VIEW");
        }
        let has_lambda = call.args.iter().any(|arg| matches!(arg.kind, Kind::Lambda(..)));
        let value = match self.state.higher_order_functions().get(name) {
            Some(function) if has_lambda => self.higher_order(function, &call.args, scope)?,
            Some(_) if !self.state.scalar_functions().contains_key(name) => {
                refuse!("{name} needs a lambda, such as x -> x + 1")
            }
            None if has_lambda => {
                self.check_exists(name)?;
                refuse!("{name} with a lambda is not supported")
            }
            _ if matches!(name, "grouping" | "grouping_id") => {
                self.grouping(name, self.expressions(&call.args, scope)?, scope)?
            }
            _ => self.function(name, self.expressions(&call.args, scope)?)?,
        };
        if !call.is_plain() {
            refuse!("{name} is no aggregate, so it takes no DISTINCT, FILTER, WITHIN GROUP or IGNORE NULLS");
        }
        Ok(value)
    }

    pub(super) fn check_exists(&self, name: &str) -> Result<()> {
        if !super::function_names(self.state).contains(name) {
            refuse!("{}", crate::functions::refusal(name));
        }
        Ok(())
    }

    pub(super) fn registered(&self, name: &str, args: Vec<Value>) -> Result<Value> {
        let Some(function) = self.state.scalar_functions().get(name).filter(|function| Kernel::of(function).is_none())
        else {
            match name {
                "unnest" => refuse!("unnest is not supported; use explode"),
                _ => refuse!("{}", crate::functions::refusal(name)),
            }
        };
        let (args, arg_fields) = self.coerced(name, &**function, args)?;
        let constants: Vec<_> = args.iter().map(Value::constant).collect();
        let result = function
            .return_field_from_args(ReturnFieldArgs { arg_fields: &arg_fields, scalar_arguments: &constants })?;
        let result = Type::derived(result.data_type().clone(), args.iter().map(|arg| &arg.kind));
        self.check_zone(name, args.iter().map(Value::data).chain([&result.data]))?;
        let call = ScalarFunction::new_udf(function.clone(), args.into_iter().map(|arg| arg.expr).collect());
        self.with_spark_type(self.folded(Value::new(Expr::ScalarFunction(call), result)))
    }

    /// A view keeps the zone that it was made in, but a function knows only the session's.
    fn check_zone<'t>(&self, name: &str, mut types: impl Iterator<Item = &'t DataType>) -> Result<()> {
        let is_instant = |data: &DataType| matches!(data, DataType::Timestamp(_, Some(_)));
        let zone = self.zone.get();
        if zone != Zone::of(self.state.config_options())?
            && (types.any(|data| holds(data, &is_instant)) || WORDS_OF_TIME.iter().any(|word| name.contains(word)))
        {
            refuse!("a view that calls {name} was made in the time zone {zone}; SET TIME ZONE before creating it");
        }
        Ok(())
    }

    /// The arguments, cast to the types that a function asks for.
    pub(super) fn coerced(
        &self,
        name: &str,
        function: &impl UDFCoercionExt,
        args: Vec<Value>,
    ) -> Result<(Vec<Value>, Vec<FieldRef>)> {
        let given: Vec<_> = args.iter().map(Value::field).collect();
        let Ok(wanted) = fields_with_udf(&given, function) else { return Err(mismatch(name, &args)) };
        let args = args.into_iter().zip(&wanted).map(|(arg, wanted)| self.convert(arg, wanted.data_type()));
        Ok((args.collect::<Result<_>>()?, wanted))
    }

    fn higher_order(&self, function: &Arc<HigherOrderUDF>, written: &[syntax::Expr], scope: Scope) -> Result<Value> {
        let value = |arg: &syntax::Expr| {
            (!matches!(arg.kind, Kind::Lambda(..))).then(|| self.expression(arg, scope)).transpose()
        };
        let mut args = written.iter().map(value).collect::<Result<Vec<_>>>()?;
        let fields = |args: &[Option<Value>]| -> Vec<_> {
            let field = |(arg, written): (&Option<Value>, &syntax::Expr)| match (arg, &written.kind) {
                (Some(arg), kind) if !matches!(kind, Kind::Lambda(..)) => ValueOrLambda::Value(arg.field()),
                _ => ValueOrLambda::Lambda(arg.as_ref().map(Value::field)),
            };
            args.iter().zip(written).map(field).collect()
        };
        let wanted = value_fields_with_higher_order_udf(&fields(&args), function)?;
        for (arg, wanted) in args.iter_mut().zip(wanted) {
            if let ValueOrLambda::Value(wanted) = wanted {
                *arg = arg.take().map(|arg| self.convert(arg, wanted.data_type())).transpose()?;
            }
        }
        // The types of one lambda's parameters can depend on the result of another.
        for step in 0..=function.signature().lambda_parameters_max_iterations {
            let (parameters, is_complete) = match function.lambda_parameters(step, &fields(&args))? {
                LambdaParametersProgress::Partial(parameters) => (parameters, false),
                LambdaParametersProgress::Complete(parameters) => (parameters.into_iter().map(Some).collect(), true),
            };
            let mut parameters = parameters.into_iter();
            for (arg, written) in args.iter_mut().zip(written) {
                if let Kind::Lambda(names, body) = &written.kind
                    && let Some(offered) = parameters.next().flatten()
                {
                    *arg = Some(self.lambda(names, &offered, body, scope)?);
                }
            }
            if is_complete {
                break;
            }
        }
        let Some(args) = args.into_iter().collect::<Option<Vec<_>>>() else {
            refuse!("{} has too many lambdas", function.name())
        };
        let field = |arg: &Value| match arg.expr {
            Expr::Lambda(_) => ValueOrLambda::Lambda(arg.field()),
            _ => ValueOrLambda::Value(arg.field()),
        };
        let (arg_fields, constants): (Vec<_>, Vec<_>) = args.iter().map(|arg| (field(arg), arg.constant())).unzip();
        let result = function.return_field_from_args(HigherOrderReturnFieldArgs {
            arg_fields: &arg_fields,
            scalar_arguments: &constants,
        })?;
        let result = Type::derived(result.data_type().clone(), args.iter().map(|arg| &arg.kind));
        let call = HigherOrderFunction::new(function.clone(), args.into_iter().map(|arg| arg.expr).collect());
        Ok(Value::new(Expr::HigherOrderFunction(call), result))
    }

    fn lambda(&self, names: &[String], offered: &[FieldRef], body: &syntax::Expr, scope: Scope) -> Result<Value> {
        if names.len() > offered.len() {
            refuse!("this lambda can have {} parameters, not {}", offered.len(), names.len());
        }
        let (mut parameters, mut unique) = (scope.parameters.to_vec(), Vec::new());
        for (name, field) in names.iter().zip(offered) {
            let own = format!("{}@{}", name.to_lowercase(), parameters.len());
            parameters.push((name.clone(), Arc::new(field.as_ref().clone().with_name(&own))));
            unique.push(own);
        }
        let body = self.expression(body, Scope { parameters: &parameters, ..scope })?;
        Ok(Value::new(Expr::Lambda(Lambda { params: unique, body: Box::new(body.expr) }), body.kind))
    }
}

fn mismatch(name: &str, args: &[Value]) -> crate::Error {
    let types: Vec<_> = args.iter().map(|arg| arg.kind.to_string()).collect();
    crate::Error::Query(format!("{name} cannot be called with the arguments ({})", types.join(", ")))
}
