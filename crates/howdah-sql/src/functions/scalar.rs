//! Makes a DataFusion function of a signature and a closure, with Spark's implicit casts and handling of NULL.

use std::any::Any;
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ops::Deref;
use std::rc::Rc;
use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, new_empty_array};
use datafusion::arrow::buffer::BooleanBuffer;
use datafusion::arrow::compute::nullif;
use datafusion::arrow::datatypes::{DataType, Field, FieldRef};
use datafusion::common::{Result, ScalarValue};
use datafusion::logical_expr::simplify::{ExprSimplifyResult, SimplifyContext};
use datafusion::logical_expr::{
    self, ColumnarValue, Expr, ReturnFieldArgs, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Volatility,
};

use super::column::{Builder, Column, array_of};
use super::fault::{Fault, Outcome, bad_call};
use super::identified_by_name;
use super::signature::{Signature, Types};
use super::value::Value;
use crate::dialect::{Zone, cast};

type RowBody = dyn for<'a> Fn(Row<'a>) -> Outcome<Value<'a>> + Send + Sync;
type ColumnsBody = dyn Fn(&[ArrayRef], &Call) -> Outcome<ArrayRef> + Send + Sync;
/// Corrects the types that the signature gave. It sees the constant arguments, and NULL for the others.
type Typing = fn(&mut Types, &[Value]) -> Outcome<()>;

#[derive(Clone)]
enum Body {
    Rows(Arc<RowBody>),
    Columns(Arc<ColumnsBody>),
    /// A function of the microsecond at which the statement began.
    Clock(fn(i64, Zone) -> i64),
}

/// One way to call a function.
#[derive(Clone)]
pub(super) struct Form {
    signature: Signature,
    body: Body,
    typing: Option<Typing>,
    sees_nulls: bool,
    has_try_form: bool,
}

impl Form {
    /// Without this, a NULL argument gives NULL.
    pub(super) fn seeing_nulls(&mut self) -> &mut Self {
        self.sees_nulls = true;
        self
    }

    pub(super) fn typed(&mut self, typing: Typing) -> &mut Self {
        self.typing = Some(typing);
        self
    }

    /// Also defines `try_NAME`. Any function with such a name gives NULL for a [`Fault::Value`].
    pub(super) fn with_try_form(&mut self) -> &mut Self {
        self.has_try_form = true;
        self
    }
}

/// The scalar functions. Each method takes a function's names, with spaces between them.
#[derive(Default)]
pub(super) struct Scalars(Vec<(&'static str, Form)>);

impl Scalars {
    /// A function of one row.
    pub(super) fn add(
        &mut self,
        names: &'static str,
        signature: &'static str,
        body: impl for<'a> Fn(Row<'a>) -> Outcome<Value<'a>> + Send + Sync + 'static,
    ) -> &mut Form {
        self.push(names, signature, Body::Rows(Arc::new(body)))
    }

    /// A function of whole columns, which handles NULL itself.
    pub(super) fn add_columnar(
        &mut self,
        names: &'static str,
        signature: &'static str,
        body: impl Fn(&[ArrayRef], &Call) -> Outcome<ArrayRef> + Send + Sync + 'static,
    ) -> &mut Form {
        self.push(names, signature, Body::Columns(Arc::new(body)))
    }

    pub(super) fn add_clock(&mut self, names: &'static str, signature: &'static str, body: fn(i64, Zone) -> i64) {
        self.push(names, signature, Body::Clock(body));
    }

    fn push(&mut self, names: &'static str, signature: &'static str, body: Body) -> &mut Form {
        let (signature, index) = (Signature::new(signature), self.0.len());
        self.0.push((names, Form { signature, body, typing: None, sees_nulls: false, has_try_form: false }));
        &mut self.0[index].1
    }

    pub(super) fn finish(self) -> Vec<Arc<ScalarUDF>> {
        let mut functions = BTreeMap::<String, Vec<Form>>::new();
        for (names, form) in self.0 {
            for name in names.split(' ') {
                functions.entry(name.into()).or_default().push(form.clone());
                if form.has_try_form {
                    functions.entry(format!("try_{name}")).or_default().push(form.clone());
                }
            }
        }
        let function = |(name, forms): (String, Vec<Form>)| {
            let is_try = name.starts_with("try_");
            let has_clock = forms.iter().any(|form| matches!(form.body, Body::Clock(_)));
            let volatility = if has_clock { Volatility::Stable } else { Volatility::Immutable };
            let signature = logical_expr::Signature::user_defined(volatility);
            Arc::new(ScalarUDF::new_from_impl(Function { name, is_try, forms, signature }))
        };
        functions.into_iter().map(function).collect()
    }
}

/// What is the same for all rows of a batch.
pub(super) struct Call {
    pub(super) types: Types,
    pub(super) zone: Zone,
    pub(super) zone_name: String,
    prepared: RefCell<Vec<Option<Prepared>>>,
}

type Prepared = (String, Rc<dyn Any>);

/// The arguments of one row.
#[derive(Clone, Copy)]
pub(super) struct Row<'a> {
    pub(super) values: &'a [Value<'a>],
    call: &'a Call,
}

impl Deref for Row<'_> {
    type Target = Call;

    fn deref(&self) -> &Call {
        self.call
    }
}

impl<'a> Row<'a> {
    /// An argument, which is NULL if it was left out.
    pub(super) fn get(self, index: usize) -> &'a Value<'a> {
        self.values.get(index).unwrap_or(&Value::Null)
    }

    pub(super) fn kind(self, index: usize) -> &'a DataType {
        self.call.types.arguments.get(index).unwrap_or(&DataType::Null)
    }

    pub(super) fn int(self, index: usize) -> i64 {
        self.get(index).int()
    }

    pub(super) fn int_or(self, index: usize, default: i64) -> i64 {
        self.values.get(index).map_or(default, Value::int)
    }

    pub(super) fn float(self, index: usize) -> f64 {
        self.get(index).float()
    }

    pub(super) fn text(self, index: usize) -> &'a str {
        self.get(index).text()
    }

    pub(super) fn text_or(self, index: usize, default: &'a str) -> &'a str {
        self.values.get(index).map_or(default, Value::text)
    }

    pub(super) fn bytes(self, index: usize) -> &'a [u8] {
        self.get(index).bytes()
    }

    pub(super) fn list(self, index: usize) -> &'a [Value<'a>] {
        self.get(index).list()
    }

    /// What `prepare` makes of a text argument, such as a pattern. It is kept until the text changes.
    pub(super) fn prepared<T: 'static>(
        self,
        index: usize,
        default: &'a str,
        prepare: impl FnOnce(&str) -> Outcome<T>,
    ) -> Outcome<Rc<T>> {
        let (text, mut slots) = (self.text_or(index, default), self.call.prepared.borrow_mut());
        if slots.len() <= index {
            slots.resize(index + 1, None);
        }
        let kept = slots[index].as_ref().filter(|(kept, _)| kept == text);
        if let Some(kept) = kept.and_then(|(_, kept)| kept.clone().downcast().ok()) {
            return Ok(kept);
        }
        let made = Rc::new(prepare(text)?);
        slots[index] = Some((text.to_owned(), made.clone()));
        Ok(made)
    }
}

struct Function {
    name: String,
    is_try: bool,
    forms: Vec<Form>,
    signature: logical_expr::Signature,
}

identified_by_name!(Function);

impl Function {
    fn resolve(&self, fields: &[FieldRef], constants: &[Option<&ScalarValue>]) -> Outcome<(&Form, Types)> {
        let given: Vec<_> = fields.iter().map(|field| field.data_type().clone()).collect();
        let (form, mut types) = Signature::choose(&self.forms, |form| &form.signature, &given)?;
        let mut values = Vec::new();
        for (index, wanted) in types.arguments.iter().enumerate() {
            values.push(match constants.get(index).copied().flatten() {
                None if form.signature.is_constant(index) => bad_call!("argument {} must be a constant", index + 1),
                Some(constant)
                    if form.signature.is_constant(index) || (wanted == &DataType::Utf8 && &given[index] == wanted) =>
                {
                    Column::new(&converted(constant.to_array()?, wanted, Zone::UTC)?)?.get(0).owned()
                }
                _ => Value::Null,
            });
        }
        form.typing.map_or(Ok(()), |typing| typing(&mut types, &values))?;
        Ok((form, types))
    }

    fn invoke(&self, input: ScalarFunctionArgs) -> Outcome<ColumnarValue> {
        let constants = input.args.iter().map(|argument| match argument {
            ColumnarValue::Scalar(constant) => Some(constant),
            ColumnarValue::Array(_) => None,
        });
        let constants: Vec<_> = constants.collect();
        let (form, mut types) = self.resolve(&input.arg_fields, &constants)?;
        types.result = input.return_type().clone();
        if input.number_rows == 0 {
            return Ok(ColumnarValue::Array(new_empty_array(&types.result)));
        }
        let zone_name = input.config_options.execution.time_zone.clone().unwrap_or_else(|| "UTC".into());
        let call = Call { types, zone: Zone::of(&input.config_options)?, zone_name, prepared: RefCell::default() };
        let is_constant = constants.iter().all(Option::is_some);
        let rows = if is_constant { 1 } else { input.number_rows };
        let constant_rows = if matches!(form.body, Body::Columns(_)) { rows } else { 1 };
        let mut arrays = Vec::new();
        for (given, wanted) in input.args.iter().zip(&call.types.arguments) {
            arrays.push(match converted(given.to_array(constant_rows)?, wanted, call.zone) {
                // In a row whose result an earlier NULL has settled, Spark does not cast the rest.
                Err(_) if !form.sees_nulls => {
                    converted(without_settled(given.to_array(rows)?, &arrays)?, wanted, call.zone)?
                }
                array => array?,
            });
        }
        let result = match &form.body {
            Body::Rows(body) => self.for_each_row(form, body.as_ref(), &arrays, rows, &call)?,
            Body::Columns(body) => body(&arrays, &call)?,
            Body::Clock(_) => bad_call!("the time is not known here"),
        };
        Ok(if is_constant { ScalarValue::try_from_array(&result, 0)?.into() } else { result.into() })
    }

    fn for_each_row(
        &self,
        form: &Form,
        body: &RowBody,
        arrays: &[ArrayRef],
        rows: usize,
        call: &Call,
    ) -> Outcome<ArrayRef> {
        let columns = Column::all(arrays)?;
        let varying: Vec<_> = (0..arrays.len()).filter(|&index| arrays[index].len() > 1).collect();
        let mut values: Vec<_> = columns.iter().map(|column| column.get(0)).collect();
        let mut results = Builder::new(&call.types.result);
        for row in 0..rows {
            varying.iter().for_each(|&index| values[index] = columns[index].get(row));
            if !form.sees_nulls && values.iter().any(Value::is_null) {
                results.push(&Value::Null)?;
                continue;
            }
            match body(Row { values: &values, call }) {
                Err(Fault::Value(_)) if self.is_try => results.push(&Value::Null)?,
                result => results.push(&result?)?,
            }
        }
        results.finish()
    }
}

/// With NULL wherever one of `earlier` has it. An array of one row stands for all rows.
fn without_settled(array: ArrayRef, earlier: &[ArrayRef]) -> Outcome<ArrayRef> {
    let is_settled = |row: usize| earlier.iter().any(|earlier| earlier.is_null(row % earlier.len()));
    Ok(nullif(&array, &BooleanBuffer::collect_bool(array.len(), is_settled).into())?)
}

fn converted(array: ArrayRef, wanted: &DataType, zone: Zone) -> Outcome<ArrayRef> {
    if array.data_type() == wanted { Ok(array) } else { Ok(cast(&array, wanted, zone)?) }
}

impl ScalarUDFImpl for Function {
    fn name(&self) -> &str {
        &self.name
    }

    fn signature(&self) -> &logical_expr::Signature {
        &self.signature
    }

    /// The casts are made when the function runs, since DataFusion's own would not be Spark's.
    fn coerce_types(&self, given: &[DataType]) -> Result<Vec<DataType>> {
        Ok(given.to_vec())
    }

    fn return_type(&self, given: &[DataType]) -> Result<DataType> {
        let fields: Vec<_> = given.iter().map(|given| Arc::new(Field::new("", given.clone(), true))).collect();
        Ok(self.resolve(&fields, &[]).map_err(|fault| fault.in_function(&self.name))?.1.result)
    }

    fn return_field_from_args(&self, input: ReturnFieldArgs) -> Result<FieldRef> {
        let resolved = self.resolve(input.arg_fields, input.scalar_arguments);
        Ok(Arc::new(Field::new(&self.name, resolved.map_err(|fault| fault.in_function(&self.name))?.1.result, true)))
    }

    fn invoke_with_args(&self, input: ScalarFunctionArgs) -> Result<ColumnarValue> {
        self.invoke(input).map_err(|fault| fault.in_function(&self.name))
    }

    /// The driver reads the clock, so that all tasks and all their attempts see one time.
    fn simplify(&self, arguments: Vec<Expr>, context: &SimplifyContext) -> Result<ExprSimplifyResult> {
        let resolved = arguments.is_empty().then(|| self.resolve(&[], &[]));
        let (Some(Ok((Form { body: Body::Clock(body), .. }, types))), Some(now)) =
            (resolved, context.query_execution_start_time())
        else {
            return Ok(ExprSimplifyResult::Original(arguments));
        };
        let value = body(now.timestamp_micros(), Zone::of(context.config_options())?);
        let array = array_of(&types.result, [Ok(value.into())]).map_err(|fault| fault.in_function(&self.name))?;
        Ok(ExprSimplifyResult::Simplified(Expr::Literal(ScalarValue::try_from_array(&array, 0)?, None)))
    }
}
