//! Window functions and their frames.

use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, IntervalMonthDayNano};
use datafusion::common::{Column, ScalarValue};
use datafusion::logical_expr::expr::{Sort, WindowFunction};
use datafusion::logical_expr::function::WindowUDFFieldArgs;
use datafusion::logical_expr::{self as plan, Expr, LogicalPlan, WindowFrame, WindowFrameBound, WindowFrameUnits};

use super::aggregate::null_treatment;
use super::scope::Scope;
use super::{Binder, Value};
use crate::Result;
use crate::dialect::syntax::{self, Bound, Call, Frame, Order, Window};
use crate::dialect::types::{Type, is_datetime, same_name};
use crate::dialect::value::calendar::DAY;
use crate::dialect::value::zone::Zone;
use crate::error::refuse;

impl Binder<'_> {
    pub(super) fn window_call(&self, call: &Call, window: &Window, scope: Scope) -> Result<Value> {
        let name = &*call.name;
        let (Some(named), Some(hoisted)) = (scope.windows, scope.hoisted) else {
            refuse!("the window function {name} cannot be used in {}; compute it in a subquery", scope.clause);
        };
        let scope = Scope { clause: "a window", windows: None, parameters: &[], ..scope };
        let (partition, order, frame) = definition(window, named)?;
        let is_aggregate = self.state.aggregate_functions().contains_key(name);
        let (mut function, kind) = match self.state.window_functions().get(name) {
            _ if call.is_distinct => refuse!("a window function takes no DISTINCT"),
            Some(function) if !is_aggregate || call.args.len() == 1 => {
                if call.filter.is_some() || call.within_group.is_some() || (order.is_empty() && !is_aggregate) {
                    refuse!("the window function {name} needs ORDER BY in its window, and takes no FILTER");
                }
                let (args, fields) = self.coerced(name, &**function, self.expressions(&call.args, scope)?)?;
                let data = function.field(WindowUDFFieldArgs::new(&fields, name))?.data_type().clone();
                let kind = Type::derived(data, args.iter().map(|arg| &arg.kind));
                (WindowFunction::new(function.clone(), args.into_iter().map(|arg| arg.expr).collect()), kind)
            }
            _ if is_aggregate => {
                let (aggregate, kind) = self.aggregate_function(call, scope)?;
                let mut function = WindowFunction::new(aggregate.func, aggregate.params.args);
                function.params.filter = aggregate.params.filter;
                (function, kind)
            }
            _ => {
                return self
                    .check_exists(name)
                    .and_then(|()| refuse!("{name} is no window function, so it takes no OVER"));
            }
        };
        let params = &mut function.params;
        params.null_treatment = null_treatment(call);
        for key in self.expressions(partition, scope)?.into_iter().filter(|key| key.constant().is_none()) {
            params.partition_by.push(self.key(key, "partitioned by")?);
        }
        let keys = order.iter().map(|order| self.expression(&order.expr, scope)).collect::<Result<Vec<_>>>()?;
        let has_frame = is_aggregate || name.ends_with("_value");
        params.window_frame = match frame {
            _ if !has_frame => WindowFrame::new(Some(true)),
            Some(frame) => self.frame(frame, &keys)?,
            None => WindowFrame::new((!keys.is_empty()).then_some(false)),
        };
        if params.window_frame.units == WindowFrameUnits::Range
            && let Some(key) = keys.first()
            && !has_ranges(key.data())
        {
            refuse!("a window that is ordered by {} supports only a ROWS frame", key.kind);
        }
        params.order_by =
            keys.into_iter().zip(order).map(|(key, order)| self.sort_key(key, order)).collect::<Result<_>>()?;
        let function = Expr::from(function);
        if hoisted.windows.borrow().iter().any(|(_, column)| function.column_refs().contains(column)) {
            refuse!("a window function cannot use the result of another; compute the first in a subquery");
        }
        Ok(Value::new(self.hoist(&hoisted.windows, function, name), kind))
    }

    pub(super) fn sort_key(&self, key: Value, order: &Order) -> Result<Sort> {
        Ok(Sort::new(self.key(key, "sorted")?, order.is_ascending, order.nulls_first))
    }

    fn frame(&self, frame: &Frame, keys: &[Value]) -> Result<WindowFrame> {
        let distance = |distance: &Option<syntax::Expr>| {
            let Some(distance) = distance else { return Ok(ScalarValue::UInt64(None)) };
            let distance = self.expression(distance, Scope::empty("a window's frame"))?;
            match keys {
                _ if !frame.is_range => {
                    Ok(ScalarValue::from(self.count(distance, "the number of rows in a frame")? as u64))
                }
                [key] => self.range(distance, key),
                _ => refuse!("a RANGE frame with a distance needs exactly one ORDER BY key"),
            }
        };
        let bound = |bound: &Bound| match bound {
            Bound::Preceding(far) => distance(far).map(WindowFrameBound::Preceding),
            Bound::CurrentRow => Ok(WindowFrameBound::CurrentRow),
            Bound::Following(far) => distance(far).map(WindowFrameBound::Following),
        };
        let (start, end) = (bound(&frame.start)?, bound(&frame.end)?);
        let is_backwards = match (&start, &end) {
            (WindowFrameBound::Preceding(near), WindowFrameBound::Preceding(far)) => {
                far.is_null() || (!near.is_null() && near < far)
            }
            (WindowFrameBound::Following(far), WindowFrameBound::Following(near)) => {
                far.is_null() || (!near.is_null() && near < far)
            }
            (WindowFrameBound::Following(_), _) | (_, WindowFrameBound::Preceding(_)) => true,
            _ => false,
        };
        if is_backwards {
            refuse!("a window's frame cannot end before it starts");
        }
        if frame.is_range && keys.is_empty() {
            return Ok(WindowFrame::new(None));
        }
        Ok(WindowFrame::new_bounds(
            if frame.is_range { WindowFrameUnits::Range } else { WindowFrameUnits::Rows },
            start,
            end,
        ))
    }

    /// The distance of a `RANGE`, in the type that DataFusion adds to `key`.
    fn range(&self, distance: Value, key: &Value) -> Result<ScalarValue> {
        let (mismatch, what) = (
            format!("a RANGE over {} cannot have this distance of type {}", key.kind, distance.kind),
            "a frame's distance",
        );
        if key.data().is_numeric() && (distance.data().is_numeric() || *distance.data() == DataType::Utf8) {
            let distance = self.evaluate(&self.convert(distance, key.data())?, what)?;
            return if distance >= ScalarValue::new_zero(key.data())? { Ok(distance) } else { refuse!("{mismatch}") };
        }
        let (months, micros) = match self.evaluate(&distance, what)? {
            ScalarValue::Int32(Some(days)) if *key.data() == DataType::Date32 => {
                (0, i64::from(days).saturating_mul(DAY))
            }
            ScalarValue::IntervalYearMonth(Some(months)) => (months, 0),
            ScalarValue::DurationMicrosecond(Some(micros)) if *key.data() != DataType::Date32 || micros % DAY == 0 => {
                (0, micros)
            }
            _ => refuse!("{mismatch}"),
        };
        if !is_datetime(key.data()) || months < 0 || micros < 0 {
            refuse!("{mismatch}");
        }
        let zone = if matches!(key.data(), DataType::Timestamp(_, Some(_))) { self.zone.get() } else { Zone::UTC };
        if (months > 0 && zone != Zone::UTC) || (micros >= DAY && matches!(zone, Zone::Region(_))) {
            refuse!(
                "a RANGE of days or months over a timestamp is not supported in the time zone {zone}; order by \
                 CAST(... AS TIMESTAMP_NTZ) or by unix_seconds(...)"
            );
        }
        Ok(ScalarValue::IntervalMonthDayNano(Some(IntervalMonthDayNano::new(
            months,
            (micros / DAY) as i32,
            micros % DAY * 1000,
        ))))
    }

    /// Computes the calls, with one step for all that share a partitioning and an order.
    pub(super) fn windows(&self, plan: LogicalPlan, calls: Vec<(Expr, Column)>) -> Result<LogicalPlan> {
        let (mut pending, mut steps) = (Vec::new(), Vec::<(_, Vec<Expr>)>::new());
        for (call, column) in calls {
            let call = self.without_subqueries(call, &mut pending)?;
            let Expr::WindowFunction(function) = &call else { continue };
            let keys = (function.params.partition_by.clone(), function.params.order_by.clone());
            match steps.iter_mut().find(|(own, _)| *own == keys) {
                Some((_, calls)) => calls.push(call.alias(column.name)),
                None => steps.push((keys, vec![call.alias(column.name)])),
            }
        }
        let add = |input, (_, calls)| Ok(LogicalPlan::Window(plan::Window::try_new(calls, Arc::new(input))?));
        steps.into_iter().try_fold(self.extend(plan, pending)?, add)
    }
}

fn has_ranges(data: &DataType) -> bool {
    data.is_numeric()
        || is_datetime(data)
        || matches!(data, DataType::Utf8 | DataType::Boolean | DataType::Null | DataType::List(_))
}

type Definition<'a> = (&'a [syntax::Expr], &'a [Order], Option<&'a Frame>);

fn definition<'a>(mut window: &'a Window, named: &'a [(String, Window)]) -> Result<Definition<'a>> {
    for _ in 0..=named.len() {
        match window {
            Window::Defined { partition, order, frame } => return Ok((partition, order, frame.as_deref())),
            Window::Named(name) => match named.iter().find(|(own, _)| same_name(own, name)) {
                Some((_, defined)) => window = defined,
                None => refuse!("no WINDOW clause defines {name}"),
            },
        }
    }
    refuse!("a named window is defined as itself")
}
