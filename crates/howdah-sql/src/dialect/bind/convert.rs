//! Casts, written or implied, and the folding of constants.

use std::sync::Arc;

use datafusion::arrow::array::{RecordBatch, RecordBatchOptions};
use datafusion::arrow::datatypes::DataType::{self, *};
use datafusion::arrow::datatypes::{Field, Schema};
use datafusion::common::{DFSchema, ScalarValue};
use datafusion::logical_expr::{Cast, ColumnarValue, Expr, ScalarFunctionArgs, Volatility};

use super::{Binder, Value};
use crate::Result;
use crate::dialect::subqueries;
use crate::dialect::types::{Type, can_cast, common_type, digits, holds, is_datetime, is_interval, nearest, parts};
use crate::dialect::value::calendar::DAY;
use crate::dialect::value::kernel::Kernel;
use crate::error::refuse;

impl Binder<'_> {
    pub(super) fn kernel(
        &self,
        kernel: Kernel,
        args: Vec<Value>,
        details: &str,
        result: impl Into<Type>,
    ) -> Result<Value> {
        let (args, result) = (args.into_iter().map(|arg| arg.expr).collect(), result.into());
        Ok(self.folded(Value::new(kernel.call(args, details, &result.data)?, result)))
    }

    /// A call of constants as its result, for what needs a literal. One that fails is left to fail if it is reached.
    pub(super) fn folded(&self, value: Value) -> Value {
        let result = || {
            let Expr::ScalarFunction(call) = &value.expr else { return None };
            let args = call.args.iter().map(|arg| arg.as_literal().cloned()).collect::<Option<Vec<_>>>()?;
            let arguments = ScalarFunctionArgs {
                arg_fields: args.iter().map(|arg| Arc::new(Field::new("value", arg.data_type(), true))).collect(),
                args: args.into_iter().map(ColumnarValue::Scalar).collect(),
                number_rows: 1,
                return_field: value.field(),
                config_options: self.state.config_options().clone(),
            };
            let is_immutable = call.func.signature().volatility == Volatility::Immutable;
            first_row(is_immutable.then(|| call.func.invoke_with_args(arguments))?.ok()?).ok()
        };
        match result() {
            Some(result) => Value::new(Expr::Literal(result, None), value.kind),
            None => value,
        }
    }

    /// The value of an expression that `what` needs before any row is read.
    pub(super) fn evaluate(&self, value: &Value, what: &str) -> Result<ScalarValue> {
        if let Some(constant) = value.constant() {
            return Ok(constant.clone());
        }
        if value.expr.any_column_refs() || value.expr.contains_outer() || subqueries::is_in(&value.expr) {
            refuse!("{what} must be a constant");
        }
        let one_row = RecordBatchOptions::new().with_row_count(Some(1));
        let row = RecordBatch::try_new_with_options(Arc::new(Schema::empty()), Vec::new(), &one_row)?;
        first_row(self.state.create_physical_expr(value.expr.clone(), &DFSchema::empty())?.evaluate(&row)?)
    }

    /// A constant whole number. A string counts, since parameters are strings.
    pub(super) fn whole_number(&self, value: Value, what: &str) -> Result<i64> {
        if !value.data().is_integer() && *value.data() != Utf8 {
            refuse!("{what} must be a whole number, not {}", value.kind);
        }
        match self.evaluate(&self.convert(value, &Int64)?, what)? {
            ScalarValue::Int64(Some(number)) => Ok(number),
            _ => refuse!("{what} cannot be NULL"),
        }
    }

    pub(super) fn count(&self, value: Value, what: &str) -> Result<usize> {
        let Ok(count) = self.whole_number(value, what)?.try_into() else { refuse!("{what} cannot be negative") };
        Ok(count)
    }

    /// A `CAST` or a `TRY_CAST`.
    pub(super) fn cast(&self, value: Value, to: &Type, is_lenient: bool) -> Result<Value> {
        let (from, has_intervals) = (value.data(), holds(&to.data, &is_interval));
        if *from == to.data && (!has_intervals || value.kind.units == to.units) {
            return Ok(Value::new(value.expr, to.clone()));
        }
        if !can_cast(from, &to.data) || (is_lenient && may_lose_keys(from, &to.data)) {
            refuse!("{} cannot be cast to {to}", value.kind);
        }
        // DataFusion and the scans see through its own cast, and so can skip files.
        if value.constant().is_none() && is_exact(from, &to.data) {
            return Ok(Value::new(Expr::Cast(Cast::new(Box::new(value.expr), to.data.clone())), to.clone()));
        }
        let value = self.special_day(&value, &to.data).unwrap_or(value);
        let units = if has_intervals { to.units } else { value.kind.units };
        let details = format!("{} {}", self.zone.get(), units.map(|units| units.to_string()).unwrap_or_default());
        self.kernel(
            if is_lenient { Kernel::TryCast } else { Kernel::Cast },
            vec![value],
            details.trim_end(),
            to.clone(),
        )
    }

    /// An implied cast.
    pub(super) fn convert(&self, value: Value, to: &DataType) -> Result<Value> {
        if value.data() == to {
            return Ok(value);
        }
        let to = Type::derived(to.clone(), [&value.kind]);
        self.cast(value, &to, false)
    }

    pub(super) fn with_spark_type(&self, value: Value) -> Result<Value> {
        let to = nearest(value.data());
        self.convert(value, &to)
    }

    /// The values in the one type that holds them all. `what` says whose they are.
    pub(super) fn widened(&self, values: Vec<Value>, what: &str) -> Result<(Vec<Value>, Type)> {
        let types: Vec<_> = values.iter().map(|value| value.data().clone()).collect();
        let Some(common) = common_type(&types).or_else(|| common_type(&types.iter().map(nearest).collect::<Vec<_>>()))
        else {
            let mut names: Vec<_> = values.iter().map(|value| value.kind.to_string()).collect();
            names.sort();
            names.dedup();
            refuse!("{what} have no common type: they are {}; cast them to one", names.join(", "));
        };
        let common = Type::derived(common, values.iter().map(|value| &value.kind));
        let values = values.into_iter().map(|value| self.convert(value, &common.data)).collect::<Result<_>>()?;
        Ok((values, common))
    }

    /// The constant strings, such as `'today'`, that Spark takes for a date or a timestamp.
    fn special_day(&self, value: &Value, to: &DataType) -> Option<Value> {
        let word = value.constant().filter(|_| is_datetime(to))?.try_as_str()??.trim().to_ascii_lowercase();
        let now = self.state.execution_props().query_execution_start_time?.timestamp_micros();
        let days = match &*word {
            "epoch" if *to == Date32 => return Some(Value::literal(ScalarValue::Date32(Some(0)))),
            "epoch" => return Some(Value::literal("1970-01-01 00:00:00Z")),
            "now" => return Some(Value::literal(ScalarValue::TimestampMicrosecond(Some(now), Some("UTC".into())))),
            _ => ["yesterday", "today", "tomorrow"].iter().position(|day| *day == word)? as i64 - 1,
        };
        Some(Value::literal(ScalarValue::Date32(Some((self.zone.get().to_local(now).div_euclid(DAY) + days) as i32))))
    }
}

fn first_row(values: ColumnarValue) -> Result<ScalarValue> {
    match values {
        ColumnarValue::Scalar(value) => Ok(value),
        ColumnarValue::Array(values) => Ok(ScalarValue::try_from_array(&values, 0)?),
    }
}

/// Whether Arrow's cast gives what Spark's does for every value.
fn is_exact(from: &DataType, to: &DataType) -> bool {
    match (digits(from), digits(to)) {
        (Some(_), Some(_)) if to.is_integer() && !from.is_integer() => false,
        (Some((from, from_scale)), Some((to, to_scale))) => {
            from_scale <= to_scale && from as i8 - from_scale <= to as i8 - to_scale
        }
        _ => *to == Float64 && (from.is_integer() || *from == Float32),
    }
}

/// Whether a `TRY_CAST` could give a map a NULL key.
fn may_lose_keys(from: &DataType, to: &DataType) -> bool {
    let pairs: Vec<_> = parts(from).into_iter().zip(parts(to)).collect();
    let is_safe = |&(from, to): &(&DataType, &DataType)| {
        from == to || matches!((from, to), (Null, _) | (_, Utf8)) || is_exact(from, to)
    };
    (matches!(to, Map(..)) && !pairs.first().is_none_or(is_safe))
        || pairs.iter().any(|(from, to)| may_lose_keys(from, to))
}
