//! The operations that a plan calls as functions. Statements cannot name them.
//!
//! A task finds a function by its name alone, so a call ends in two literals that say the rest: a string of
//! details, and a NULL of the result's type.

use std::sync::{Arc, LazyLock};

use datafusion::arrow::array::{ArrayRef, AsArray, StringArray};
use datafusion::arrow::datatypes::{DataType, Int64Type};
use datafusion::common::{Result, ScalarValue, internal_datafusion_err};
use datafusion::logical_expr::expr::{ScalarFunction, schema_name_from_exprs};
use datafusion::logical_expr::{
    ColumnarValue, Expr, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility, lit,
};

use super::arithmetic::{Operation, Operator};
use super::cast::Cast;
use super::interval::Units;
use super::zone::Zone;
use super::{length, nested};
use crate::error::refuse;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(in crate::dialect) enum Kernel {
    /// The details are a zone, and then any interval's units.
    Cast,
    TryCast,
    /// The details are a zone, and then the operator before each operand but the first.
    Arithmetic,
    TryArithmetic,
    /// The details are the field's position.
    Field,
    Element,
    Lookup,
    Entries,
    Positions,
    Normalize,
    /// The details are the escape character.
    LikePattern,
    /// Takes a struct of a subquery's first value and its count of rows, and gives the value unless there are several.
    Single,
    /// The details are the lengths of the strings in a column, and then its name.
    Fit,
}

const KERNELS: [(Kernel, &str); 13] = [
    (Kernel::Cast, "$cast"),
    (Kernel::TryCast, "$try_cast"),
    (Kernel::Arithmetic, "$arithmetic"),
    (Kernel::TryArithmetic, "$try_arithmetic"),
    (Kernel::Field, "$field"),
    (Kernel::Element, "$element"),
    (Kernel::Lookup, "$lookup"),
    (Kernel::Entries, "$entries"),
    (Kernel::Positions, "$positions"),
    (Kernel::Normalize, "$normalize"),
    (Kernel::LikePattern, "$like_pattern"),
    (Kernel::Single, "$single"),
    (Kernel::Fit, "$fit"),
];

pub(in crate::dialect) static FUNCTIONS: LazyLock<[Arc<ScalarUDF>; 13]> = LazyLock::new(|| {
    KERNELS.map(|(kernel, _)| Arc::new(Function(kernel, Signature::variadic_any(Volatility::Immutable)).into()))
});

impl Kernel {
    pub(in crate::dialect) fn call(self, mut args: Vec<Expr>, details: &str, result: &DataType) -> Result<Expr> {
        args.extend([lit(details), lit(ScalarValue::try_from(result)?)]);
        Ok(Expr::ScalarFunction(ScalarFunction::new_udf(FUNCTIONS[self as usize].clone(), args)))
    }

    pub(in crate::dialect) fn of(function: &ScalarUDF) -> Option<Self> {
        KERNELS.iter().find(|kernel| kernel.1 == function.name()).map(|kernel| kernel.0)
    }

    pub(in crate::dialect) fn can_fail(self) -> bool {
        matches!(self, Self::Cast | Self::Arithmetic | Self::Element | Self::LikePattern | Self::Single | Self::Fit)
    }

    fn run(self, values: &[ArrayRef], details: &str, result: &DataType) -> Result<ArrayRef> {
        let (first, rest) = details.split_once(' ').unwrap_or((details, ""));
        let zone = || Zone::parse(first);
        let unknown = || internal_datafusion_err!("{self:?} cannot take the details {details:?}");
        match self {
            Self::Cast | Self::TryCast => {
                let cast = Cast { zone: zone()?, units: Units::named(rest), is_lenient: self == Self::TryCast };
                cast.apply(&values[0], result)
            }
            Self::Arithmetic | Self::TryArithmetic => {
                let (zone, is_lenient) = (zone()?, self == Self::TryArithmetic);
                rest.split(' ').zip(&values[1..]).try_fold(values[0].clone(), |left, (symbol, right)| {
                    let operator = Operator::written(symbol).ok_or_else(unknown)?;
                    Operation { operator, left: &left, right, zone, is_lenient }.evaluate()
                })
            }
            Self::Field => nested::field(&values[0], details.parse().map_err(|_| unknown())?),
            Self::Element => nested::element(&values[0], &values[1]),
            Self::Lookup => nested::lookup(&values[0], &values[1]),
            Self::Fit => length::fit_all(&values[0], first, rest),
            Self::Entries => nested::entries(&values[0]),
            Self::Positions => nested::positions(&values[0]),
            Self::Normalize => nested::normalized(&values[0]),
            Self::LikePattern => {
                let escape = details.chars().next().ok_or_else(unknown)?;
                let patterns = values[0].as_string::<i32>().iter();
                let patterns = patterns.map(|pattern| pattern.map(|pattern| like_pattern(pattern, escape)).transpose());
                Ok(Arc::new(patterns.collect::<Result<StringArray>>()?))
            }
            Self::Single
                if nested::field(&values[0], 1)?.as_primitive::<Int64Type>().iter().any(|rows| rows > Some(1)) =>
            {
                refuse!("a subquery that is used as a value gave more than one row")
            }
            Self::Single => nested::field(&values[0], 0),
        }
    }
}

/// The same pattern with a backslash as its escape, which is the only one that Arrow has.
fn like_pattern(pattern: &str, escape: char) -> Result<String> {
    let (mut result, mut chars) = (String::new(), pattern.chars());
    while let Some(mut next) = chars.next() {
        let is_escaped = next == escape;
        if is_escaped {
            next = match chars.next() {
                Some(next) if next == escape || next == '%' || next == '_' => next,
                _ => refuse!("in the LIKE pattern '{pattern}', the escape {escape} must come before %, _ or itself"),
            };
        }
        if next == '\\' || (is_escaped && matches!(next, '%' | '_')) {
            result.push('\\');
        }
        result.push(next);
    }
    Ok(result)
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Function(Kernel, Signature);

impl ScalarUDFImpl for Function {
    fn name(&self) -> &str {
        KERNELS[self.0 as usize].1
    }

    /// DataFusion asks this at each level of an expression, and printing a nested type each time would be slow.
    fn schema_name(&self, args: &[Expr]) -> Result<String> {
        let shown = if matches!(self.0, Kernel::Cast | Kernel::TryCast) { args } else { &args[..args.len() - 1] };
        Ok(format!("{}({})", self.name(), schema_name_from_exprs(shown)?))
    }

    fn signature(&self) -> &Signature {
        &self.1
    }

    fn return_type(&self, types: &[DataType]) -> Result<DataType> {
        Ok(types.last().cloned().unwrap_or(DataType::Null))
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let [values @ .., ColumnarValue::Scalar(ScalarValue::Utf8(Some(details))), _] = &call.args[..] else {
            return Err(internal_datafusion_err!("{} was called without its details", self.name()));
        };
        // With no rows there is nothing to fail on, even if the operands are constants.
        let is_constant = call.number_rows > 0 && values.iter().all(|value| matches!(value, ColumnarValue::Scalar(_)));
        let rows = if is_constant { 1 } else { call.number_rows };
        let values = values.iter().map(|value| value.to_array(rows)).collect::<Result<Vec<_>>>()?;
        let result = self.0.run(&values, details, call.return_type())?;
        Ok(if is_constant { ScalarValue::try_from_array(&result, 0)?.into() } else { result.into() })
    }
}
