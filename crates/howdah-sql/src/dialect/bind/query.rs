//! `WITH`, `VALUES`, set operations and limits.

use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, Field, Schema};
use datafusion::common::{Column, DFSchema, TableReference};
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder, SubqueryAlias, Union, Values, lit, when};

use super::generator::Generator;
use super::hoisted::Hoisted;
use super::scope::Scope;
use super::{Attribute, Binder, PARTS_OF_RELATION, Relation, Value, project};
use crate::Result;
use crate::dialect::subqueries;
use crate::dialect::syntax::{self, Body, Query, Select, SetKind, SetOperator};
use crate::dialect::types::same_name;
use crate::error::refuse;

/// A query of a `WITH`. Its plan has exactly its columns.
pub(super) struct Named {
    name: String,
    rows: Relation,
    parts: usize,
}

impl Binder<'_> {
    pub(super) fn query(&self, query: &Query, outer: Option<&Scope>) -> Result<Relation> {
        self.grow(PARTS_OF_RELATION)?;
        let before = self.named_queries.borrow().len();
        for (alias, named) in &query.with {
            if self.named_queries.borrow()[before..].iter().any(|other| same_name(&other.name, &alias.table)) {
                refuse!("WITH defines {} twice", alias.table);
            }
            let parts = self.parts.get();
            let rows = self.query(named, outer)?.aliased(alias)?;
            let values = rows.attributes.iter().map(Attribute::value).collect();
            let rows = self.exactly(rows.plan, values, &self.like_these(&rows.attributes))?;
            // It counts where it is used.
            let parts = self.parts.replace(parts) - parts;
            self.named_queries.borrow_mut().push(Named { name: alias.table.clone(), rows, parts });
        }
        let rows = match &query.body {
            Body::Select(select) => self.select(select, &query.order, outer)?,
            body if query.order.is_empty() => self.body(body, outer)?,
            body => self.select_from(self.body(body, outer)?, &Select::default(), &query.order, outer)?,
        };
        self.named_queries.borrow_mut().truncate(before);
        self.limited(rows, query.offset.as_ref(), query.limit.as_ref())
    }

    pub(super) fn named_query(&self, name: &str) -> Result<Option<Relation>> {
        let named_queries = self.named_queries.borrow();
        let Some(named) = named_queries.iter().rfind(|named| same_name(&named.name, name)) else { return Ok(None) };
        self.grow(named.parts)?;
        let (Relation { plan, mut attributes }, table) =
            (named.rows.clone(), TableReference::bare(self.numbered(name)));
        // Each use has columns of its own, or a subquery could not tell them from those of the query around it.
        attributes
            .iter_mut()
            .for_each(|attribute| attribute.column = Column::new(Some(table.clone()), &attribute.column.name));
        Ok(Some(Relation {
            plan: LogicalPlan::SubqueryAlias(SubqueryAlias::try_new(Arc::new(plan), table)?),
            attributes,
        }))
    }

    fn like_these(&self, attributes: &[Attribute]) -> Vec<Attribute> {
        let new = |old: &Attribute| Attribute::new(&old.name, self.new_column(&old.name), old.kind.clone());
        attributes.iter().map(|old| Attribute { width: old.width, ..new(old) }).collect()
    }

    /// Rows that have `values` as `attributes`, and no other column.
    fn exactly(&self, plan: LogicalPlan, values: Vec<Value>, attributes: &[Attribute]) -> Result<Relation> {
        let exprs =
            values.into_iter().zip(attributes).map(|(value, attribute)| value.expr.alias(&attribute.column.name));
        Ok(Relation { plan: project(plan, exprs.collect())?, attributes: attributes.to_vec() })
    }

    pub(super) fn limited(
        &self,
        rows: Relation,
        offset: Option<&syntax::Expr>,
        limit: Option<&syntax::Expr>,
    ) -> Result<Relation> {
        let count = |expr: Option<&syntax::Expr>, what| {
            expr.map(|expr| self.located(expr.at, self.count(self.expression(expr, Scope::empty(what))?, what)))
                .transpose()
        };
        match (count(offset, "OFFSET")?, count(limit, "LIMIT")?) {
            (None, None) => Ok(rows),
            (skip, fetch) => Ok(Relation {
                plan: LogicalPlanBuilder::from(rows.plan).limit(skip.unwrap_or(0), fetch)?.build()?,
                ..rows
            }),
        }
    }

    fn body(&self, body: &Body, outer: Option<&Scope>) -> Result<Relation> {
        match body {
            Body::Select(select) => self.grow(PARTS_OF_RELATION).and_then(|()| self.select(select, &[], outer)),
            Body::Values(rows) => self.values(rows),
            Body::Query(query) => self.query(query, outer),
            Body::Sets(first, rest) => self.sets(self.body(first, outer)?, rest, outer),
        }
    }

    fn values(&self, rows: &[Vec<syntax::Expr>]) -> Result<Relation> {
        let width = rows[0].len();
        if width == 0 {
            return Ok(Relation { plan: LogicalPlanBuilder::empty(true).build()?, attributes: Vec::new() });
        }
        if let Some(row) = rows.iter().position(|row| row.len() != width) {
            refuse!("row {} of VALUES has {} values, but the first has {width}", row + 1, rows[row].len());
        }
        let (mut values, mut attributes) = (vec![Vec::new(); rows.len()], Vec::new());
        for index in 0..width {
            let name = format!("col{}", index + 1);
            let column = rows
                .iter()
                .map(|row| self.expression(&row[index], Scope::empty("VALUES")))
                .collect::<Result<Vec<_>>>()?;
            let has_text = column.iter().any(|value| *value.data() == DataType::Utf8);
            let (column, kind) = self.widened(column, &format!("the values of {name} in VALUES"))?;
            if (has_text && kind.data != DataType::Utf8) || column.iter().any(|value| subqueries::is_in(&value.expr)) {
                refuse!("{name} of VALUES can have no subquery, and cannot mix strings with other types");
            }
            values.iter_mut().zip(column).for_each(|(row, value)| row.push(value.expr));
            attributes.push(Attribute::new(&name, self.new_column(&name), kind));
        }
        let fields: Vec<_> = attributes
            .iter()
            .map(|attribute| Field::new(&attribute.column.name, attribute.kind.data.clone(), true))
            .collect();
        let schema = Arc::new(DFSchema::try_from(Schema::new(fields))?);
        Ok(Relation { plan: LogicalPlan::Values(Values { schema, values }), attributes })
    }

    /// A run of unions is one step, however long it is.
    fn sets(&self, mut rows: Relation, mut rest: &[(SetOperator, Body)], outer: Option<&Scope>) -> Result<Relation> {
        while let Some((operator, _)) = rest.first() {
            let unions = rest.iter().take_while(|(operator, _)| operator.kind == SetKind::Union).count();
            let last_distinct = rest[..unions].iter().rposition(|(operator, _)| !operator.keeps_duplicates);
            let (run, later) = rest.split_at(last_distinct.map_or(unions.max(1), |last| last + 1));
            let branches = [Ok(rows)].into_iter().chain(run.iter().map(|(_, body)| self.body(body, outer)));
            let branches = branches.collect::<Result<Vec<_>>>()?;
            rows = match (operator.kind, last_distinct) {
                (SetKind::Union, None) => self.union(branches, "UNION")?,
                (SetKind::Union, Some(_)) => self.distinct(self.union(branches, "UNION")?)?.0,
                _ => self.counted(branches, *operator)?,
            };
            rest = later;
        }
        Ok(rows)
    }

    fn union(&self, branches: Vec<Relation>, what: &str) -> Result<Relation> {
        let mut attributes = self.like_these(&branches[0].attributes);
        if let Some(other) = branches.iter().find(|other| other.attributes.len() != attributes.len()) {
            refuse!("the sides of {what} have {} and {} columns", attributes.len(), other.attributes.len());
        }
        let mut values = vec![Vec::new(); branches.len()];
        for (index, attribute) in attributes.iter_mut().enumerate() {
            let column = branches.iter().map(|branch| branch.attributes[index].value()).collect();
            let (column, kind) =
                self.widened(column, &format!("the sides of {what} for the column {}", attribute.name))?;
            values.iter_mut().zip(column).for_each(|(branch, value)| branch.push(value));
            attribute.kind = kind;
        }
        let inputs = branches
            .into_iter()
            .zip(values)
            .map(|(branch, values)| Ok(Arc::new(self.exactly(branch.plan, values, &attributes)?.plan)));
        let plan = LogicalPlan::Union(Union::try_new_with_loose_types(inputs.collect::<Result<_>>()?)?);
        Ok(Relation { plan, attributes })
    }

    /// `INTERSECT` or `EXCEPT`, by counting how often each side has each row. DataFusion's joins lose duplicates.
    fn counted(&self, sides: Vec<Relation>, operator: SetOperator) -> Result<Relation> {
        if sides[0].attributes.len() != sides[1].attributes.len() {
            refuse!(
                "the sides of INTERSECT or EXCEPT have {} and {} columns",
                sides[0].attributes.len(),
                sides[1].attributes.len()
            );
        }
        let tagged = sides.into_iter().zip([true, false]).map(|(side, is_left)| {
            let mut tagged = self.with_values(side.plan, vec![("is_left".to_owned(), Value::literal(is_left))])?;
            tagged.attributes.extend(side.attributes);
            Ok(tagged)
        });
        let Relation { plan, mut attributes } = self.union(tagged.collect::<Result<_>>()?, "INTERSECT or EXCEPT")?;
        let (is_left, hoisted) = (attributes.remove(0).value().expr, Hoisted::default());
        let (left, right) =
            (self.count_rows(Some(is_left.clone()), &hoisted)?, self.count_rows(Some(!is_left), &hoisted)?);
        let keys: Vec<_> = attributes.iter().map(Attribute::value).collect();
        let (plan, computed) = self.group(plan, &keys, None, &hoisted)?;
        let times: Expr = match (operator.kind, operator.keeps_duplicates) {
            (SetKind::Intersect, _) => when(left.clone().lt(right.clone()), left).otherwise(right)?,
            (_, true) => left - right,
            (_, false) => when(right.eq(lit(0_i64)), left).otherwise(lit(0_i64))?,
        };
        let mut generator = Generator::default();
        if operator.keeps_duplicates {
            self.elements(self.positions(Value::new(times.clone(), DataType::Int64))?, &mut generator);
        }
        let plan = self.generate(self.filter(plan, times.gt(lit(0_i64)))?, generator)?;
        computed.rename(&mut attributes);
        Ok(Relation { plan, attributes })
    }
}
