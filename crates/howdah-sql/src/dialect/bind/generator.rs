//! The functions that give rows: `explode` and its kin, and `range`.

use datafusion::arrow::datatypes::DataType::{self, Int32, List, Map, Struct};
use datafusion::catalog::TableFunctionArgs;
use datafusion::common::{Column, NullHandling, ScalarValue, UnnestOptions};
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder, lit};

use super::builtin::{GENERATORS, is_listed};
use super::scope::Scope;
use super::{Binder, Relation, Value};
use crate::Result;
use crate::dialect::subqueries;
use crate::dialect::syntax::Call;
use crate::dialect::types::{Type, list_of, parts};
use crate::dialect::value::kernel::Kernel;
use crate::error::refuse;

/// Arrays whose elements become rows side by side, and the columns that then hold those.
#[derive(Default)]
pub(super) struct Generator {
    pub(super) arrays: Vec<(Expr, Column)>,
    /// Whether no elements give a row of NULLs.
    pub(super) is_outer: bool,
}

impl Binder<'_> {
    /// A generator, and the columns that it gives.
    pub(super) fn generator(
        &self,
        call: &Call,
        aliases: &[String],
        scope: Scope,
    ) -> Result<(Generator, Vec<(String, Value)>)> {
        if !is_listed(GENERATORS, &call.name) || !call.is_plain() {
            self.check_exists(&call.name)?;
            refuse!("{} gives no rows here; use explode, posexplode, inline, stack or json_tuple", call.name);
        }
        let name = call.name.trim_end_matches("_outer");
        let mut generator = Generator { arrays: Vec::new(), is_outer: name != call.name };
        let mut args = self.expressions(&call.args, scope)?;
        let mut columns = match name {
            "stack" if args.len() > 1 => self.stack(args, &mut generator)?,
            "json_tuple" if args.len() > 1 => self.json_tuple(args)?,
            "explode" | "posexplode" | "inline" if args.len() == 1 => {
                self.explode(name, args.remove(0), &mut generator)?
            }
            _ => refuse!("{name} cannot take {} arguments", args.len()),
        };
        if !aliases.is_empty() && aliases.len() != columns.len() {
            refuse!("{name} gives {} columns here, but has {} names", columns.len(), aliases.len());
        }
        columns.iter_mut().zip(aliases).for_each(|(column, alias)| column.0 = alias.clone());
        Ok((generator, columns))
    }

    /// An element of `array`, once `generator` has run.
    pub(super) fn elements(&self, array: Value, generator: &mut Generator) -> Value {
        let (column, kind) = (self.new_column("element"), Type::derived(parts(array.data())[0].clone(), [&array.kind]));
        generator.arrays.push((array.expr, column.clone()));
        Value::new(Expr::Column(column), kind)
    }

    fn explode(&self, name: &str, values: Value, generator: &mut Generator) -> Result<Vec<(String, Value)>> {
        let mut columns = Vec::new();
        let (array, names): (_, Vec<String>) = match (values.data(), parts(values.data()).first()) {
            (List(_), Some(Struct(fields))) if name == "inline" => {
                (values.clone(), fields.iter().map(|field| field.name().clone()).collect())
            }
            _ if name == "inline" => refuse!("inline takes an array of structs, not {}", values.kind),
            (List(_), _) => (values.clone(), Vec::new()),
            (Map(entry, _), _) => {
                let entries = Type::derived(list_of(entry.data_type().clone()), [&values.kind]);
                (self.kernel(Kernel::Entries, vec![values.clone()], "", entries)?, vec!["key".into(), "value".into()])
            }
            _ => refuse!("{name} takes an array or a map, not {}", values.kind),
        };
        if name == "posexplode" {
            columns.push(("pos".to_owned(), self.elements(self.positions(values)?, generator)));
        }
        let element = self.elements(array, generator);
        for (index, name) in names.iter().enumerate() {
            columns.push((name.clone(), self.field(element.clone(), index)?));
        }
        columns.extend(names.is_empty().then(|| ("col".to_owned(), element)));
        Ok(columns)
    }

    /// An array that counts the elements of another, or up to a number.
    pub(super) fn positions(&self, of: Value) -> Result<Value> {
        self.kernel(Kernel::Positions, vec![of], "", list_of(Int32))
    }

    fn stack(&self, mut values: Vec<Value>, generator: &mut Generator) -> Result<Vec<(String, Value)>> {
        let rows = self.count(values.remove(0), "the number of rows of stack")?;
        if rows == 0 {
            refuse!("stack needs at least one row");
        }
        let width = values.len().div_ceil(rows);
        self.grow(rows.min(usize::MAX / 2 / width) * width)?;
        values.resize(rows * width, Value::literal(ScalarValue::Null));
        let column = |index: usize| {
            let array = self.function("array", values.iter().skip(index).step_by(width).cloned().collect())?;
            Ok((format!("col{index}"), self.elements(array, generator)))
        };
        (0..width).map(column).collect()
    }

    fn json_tuple(&self, mut keys: Vec<Value>) -> Result<Vec<(String, Value)>> {
        let json = keys.remove(0);
        let column = |(index, key): (usize, Value)| {
            Ok((format!("c{index}"), self.function("json_tuple", vec![self.copy(&json)?, key])?))
        };
        keys.into_iter().enumerate().map(column).collect()
    }

    pub(super) fn generate(&self, plan: LogicalPlan, generator: Generator) -> Result<LogicalPlan> {
        if generator.arrays.is_empty() {
            return Ok(plan);
        }
        let columns = generator.arrays.iter().map(|(_, column)| column.clone()).collect();
        let null_handling = if generator.is_outer { NullHandling::PreserveAndExpandEmpty } else { NullHandling::Drop };
        let options = UnnestOptions { null_handling, recursions: Vec::new() };
        Ok(LogicalPlanBuilder::from(self.extend(plan, generator.arrays)?)
            .unnest_columns_with_options(columns, options)?
            .build()?)
    }

    /// A call in `FROM`.
    pub(super) fn table_function(&self, call: &Call, outer: Option<&Scope>) -> Result<Relation> {
        let (name, scope) = (&*call.name, Scope::of("FROM", &[], outer));
        let Some(function) = self.state.table_functions().get(name) else {
            let (generator, columns) = self.generator(call, &[], scope)?;
            return self.with_values(self.generate(LogicalPlanBuilder::empty(true).build()?, generator)?, columns);
        };
        let mut args = Vec::new();
        for arg in self.expressions(&call.args, scope)? {
            if subqueries::is_in(&arg.expr) || !(arg.data().is_integer() || *arg.data() == DataType::Utf8) {
                refuse!("{name} in FROM takes constant whole numbers; for dates, use explode(sequence(...))");
            }
            args.push(lit(self.whole_number(arg, &format!("an argument of {name}"))?));
        }
        if !(1..=4).contains(&args.len()) || args.get(2) == Some(&lit(0_i64)) {
            refuse!("{name} takes an end, or a start, an end and a step that is not 0");
        }
        // Spark's fourth argument is only the number of partitions.
        args.truncate(3);
        let mut rows =
            self.scan(name, function.create_table_provider_with_args(TableFunctionArgs::new(&args, self.state))?)?;
        if name == "range" {
            rows.attributes[0].name = "id".to_owned();
        }
        Ok(rows)
    }
}
