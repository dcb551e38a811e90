//! `PIVOT` and `UNPIVOT`.

use datafusion::arrow::datatypes::DataType;
use datafusion::logical_expr::{Expr, Operator, lit};

use super::aggregate::lost_column;
use super::generator::Generator;
use super::hoisted::Hoisted;
use super::scope::Scope;
use super::{Attribute, Binder, Relation, Value};
use crate::Result;
use crate::dialect::logic::balanced;
use crate::dialect::syntax::{self, Item, Kind};
use crate::error::refuse;

/// The columns that none of `exprs` uses.
fn unused(attributes: &[Attribute], exprs: &[Expr]) -> Vec<(String, Value)> {
    let is_unused = |attribute: &&Attribute| {
        !attribute.is_hidden && !exprs.iter().any(|expr| expr.column_refs().contains(&attribute.column))
    };
    attributes.iter().filter(is_unused).map(|attribute| (attribute.name.clone(), attribute.value())).collect()
}

impl Binder<'_> {
    pub(super) fn pivot(
        &self,
        rows: Relation,
        aggregates: &[Item],
        column: &syntax::Expr,
        values: &[Item],
    ) -> Result<Relation> {
        let (hoisted, scope) = (Hoisted::default(), Scope::of("PIVOT", &rows.attributes, None));
        let (column, mut cells) = (self.expression(column, scope)?, Vec::new());
        for item in values {
            let value = self.expression(&item.expr, Scope::empty("the values of PIVOT"))?;
            let text = self.evaluate(&self.convert(value.clone(), &DataType::Utf8)?, "a value of PIVOT")?;
            let label = item.aliases.first().map_or(text.try_as_str().flatten().unwrap_or("null"), String::as_str);
            let is_chosen = self.compare("<=>", column.clone(), self.convert(value, column.data())?)?.expr;
            for aggregate in aggregates {
                let cell = self
                    .expression(&aggregate.expr, Scope { hoisted: Some(&hoisted), pivot: Some(&is_chosen), ..scope })?;
                let name = if aggregates.len() == 1 {
                    label.to_owned()
                } else {
                    format!("{label}_{}", self.item_name(aggregate))
                };
                cells.push((name, cell, self.count_rows(Some(is_chosen.clone()), &hoisted)?));
            }
        }
        let calls: Vec<_> = hoisted.aggregates.borrow().iter().map(|(call, _)| call.clone()).collect();
        let (names, keys): (Vec<_>, Vec<_>) = unused(&rows.attributes, &calls).into_iter().unzip();
        let (plan, computed) = self.group(rows.plan, &keys, None, &hoisted)?;
        // Spark leaves a cell with no rows NULL, even for a count, if all cells are numbers or booleans.
        let are_plain = cells.iter().all(|(_, cell, _)| cell.data().is_numeric() || *cell.data() == DataType::Boolean);
        let mut columns: Vec<_> = names.into_iter().zip(keys).collect();
        for (name, cell, count) in cells {
            columns.push((
                name,
                if are_plain { self.case(vec![(count.gt(lit(0_i64)), cell)], None, "PIVOT")? } else { cell },
            ));
        }
        for (_, value) in &mut columns {
            computed.reuse(&mut value.expr)?;
            if let Some(name) = lost_column(&value.expr, &rows.attributes, &plan)? {
                refuse!("PIVOT can use {name} only inside an aggregate");
            }
        }
        self.with_values(plan, columns)
    }

    pub(super) fn unpivot(
        &self,
        rows: Relation,
        names: &[String],
        label: &str,
        items: &[Item],
        keeps_nulls: bool,
    ) -> Result<Relation> {
        let scope = Scope::of("UNPIVOT", &rows.attributes, None);
        let (mut labels, mut sources) = (Vec::new(), vec![Vec::new(); names.len()]);
        for item in items {
            let group: Vec<_> = match &item.expr.kind {
                Kind::Struct(group) => group.iter().collect(),
                _ => vec![item],
            };
            if group.len() != names.len() {
                refuse!("UNPIVOT makes {} columns of values, but is given a group of {}", names.len(), group.len());
            }
            let joined = || group.iter().map(|member| self.item_name(member)).collect::<Vec<_>>().join("_");
            labels.push(Value::literal(item.aliases.first().cloned().unwrap_or_else(joined)));
            for (source, member) in sources.iter_mut().zip(&group) {
                source.push(self.expression(&member.expr, scope)?);
            }
        }
        let used: Vec<_> = sources.iter().flatten().map(|source| source.expr.clone()).collect();
        let (mut columns, mut generator, mut has_value) =
            (unused(&rows.attributes, &used), Generator::default(), Vec::new());
        columns.push((label.to_owned(), self.elements(self.function("array", labels)?, &mut generator)));
        for (name, source) in names.iter().zip(sources) {
            let value = self.elements(self.function("array", source)?, &mut generator);
            has_value.push(value.expr.clone().is_not_null());
            columns.push((name.clone(), value));
        }
        let plan = self.generate(rows.plan, generator)?;
        self.with_values(
            if keeps_nulls { plan } else { self.filter(plan, balanced(has_value, Operator::Or))? },
            columns,
        )
    }
}
