//! `FROM` and its joins.

use std::sync::Arc;

use datafusion::common::{JoinConstraint, JoinType, NullEquality};
use datafusion::logical_expr::{Expr, Join, LogicalPlan, lit};

use super::aggregate::lost_column;
use super::scope::Scope;
use super::{Binder, Relation};
use crate::Result;
use crate::dialect::limits::MOST_JOINS;
use crate::dialect::logic::all;
use crate::dialect::subqueries;
use crate::dialect::syntax::{Alias, Condition, From, Source, Step};
use crate::dialect::types::same_name;
use crate::error::refuse;

pub(super) fn join(
    left: LogicalPlan,
    right: LogicalPlan,
    kind: JoinType,
    condition: Option<Expr>,
) -> Result<LogicalPlan> {
    let condition = condition.or_else(|| (kind != JoinType::Inner).then(|| lit(true)));
    let (left, right, nulls) = (Arc::new(left), Arc::new(right), NullEquality::NullEqualsNothing);
    Ok(LogicalPlan::Join(Join::try_new(left, right, Vec::new(), condition, kind, JoinConstraint::On, nulls, false)?))
}

impl Relation {
    /// Under another name, and perhaps with other names for its columns.
    pub(super) fn aliased(mut self, Alias { table, columns }: &Alias) -> Result<Self> {
        self.attributes.retain(|attribute| !attribute.is_hidden);
        if !columns.is_empty() && columns.len() != self.attributes.len() {
            refuse!("{table} has {} columns, but {} names for them", self.attributes.len(), columns.len());
        }
        self.attributes
            .iter_mut()
            .for_each(|attribute| (attribute.database, attribute.table) = (None, Some(table.clone())));
        self.attributes.iter_mut().zip(columns).for_each(|(attribute, name)| attribute.name = name.clone());
        Ok(self)
    }
}

impl Binder<'_> {
    pub(super) fn from(&self, from: &From, outer: Option<&Scope>) -> Result<Relation> {
        if from.steps.iter().filter(|step| !matches!(step, Step::Alias(_))).count() > MOST_JOINS {
            refuse!("FROM is past the limit of {MOST_JOINS} joins");
        }
        let mut rows = match &from.source {
            Source::Table(name, Some(at)) => self.located(*at, self.table(name))?,
            Source::Table(name, None) => self.table(name)?,
            Source::Query(query) => self.query(query, outer)?,
            Source::Call(call) => self.table_function(call, outer)?,
        };
        for step in &from.steps {
            rows = match step {
                Step::Alias(alias) => rows.aliased(alias)?,
                Step::Join(kind, right, condition) => {
                    self.joined(rows, self.from(right, outer)?, *kind, condition, outer)?
                }
                Step::Generate { call, is_outer, alias } => {
                    let (mut generator, columns) =
                        self.generator(call, &alias.columns, Scope::of("LATERAL VIEW", &rows.attributes, outer))?;
                    generator.is_outer |= is_outer;
                    let new = self.with_values(self.generate(rows.plan, generator)?, columns)?.aliased(alias)?;
                    Relation { plan: new.plan, attributes: [rows.attributes, new.attributes].concat() }
                }
                Step::Limit(count) => self.limited(rows, None, Some(count))?,
                Step::Pivot { aggregates, column, values } => self.pivot(rows, aggregates, column, values)?,
                Step::Unpivot { values, label, columns, keeps_nulls } => {
                    self.unpivot(rows, values, label, columns, *keeps_nulls)?
                }
            };
        }
        Ok(rows)
    }

    fn joined(
        &self,
        left: Relation,
        right: Relation,
        kind: JoinType,
        condition: &Condition,
        outer: Option<&Scope>,
    ) -> Result<Relation> {
        let visible = |rows: &Relation| -> Vec<String> {
            rows.attributes
                .iter()
                .filter(|attribute| !attribute.is_hidden)
                .map(|attribute| attribute.name.clone())
                .collect()
        };
        let mut attributes = [&left.attributes[..], &right.attributes[..]].concat();
        let condition = match condition {
            Condition::None => None,
            Condition::On(condition) => Some(self.condition(condition, Scope::of("ON", &attributes, outer))?),
            Condition::Using(names) => return self.joined_using(left, right, kind, names),
            Condition::Natural => {
                let (mut names, others) = (visible(&left), visible(&right));
                names.retain(|name| others.iter().any(|other| same_name(name, other)));
                return self.joined_using(left, right, kind, &names);
            }
        };
        if matches!(kind, JoinType::LeftSemi | JoinType::LeftAnti) {
            attributes.truncate(left.attributes.len());
        }
        let plan = match condition {
            Some(condition)
                if kind == JoinType::Inner && (subqueries::is_in(&condition) || condition.contains_outer()) =>
            {
                self.filter(join(left.plan, right.plan, kind, None)?, condition)?
            }
            Some(condition) if subqueries::is_in(&condition) => {
                // A subquery is computed on the side whose columns it uses.
                let mut pending = Vec::new();
                let condition = self.without_subqueries(condition, &mut pending)?;
                let uses = |expr: &Expr, rows: &Relation| {
                    Ok::<_, crate::Error>(lost_column(expr, &rows.attributes, &LogicalPlan::default())?.is_some())
                };
                let (mut of_left, mut of_right) = (Vec::new(), Vec::new());
                for (expr, column) in pending {
                    match (uses(&expr, &left)?, uses(&expr, &right)?) {
                        (true, true) => refuse!("a subquery in the ON of an outer join cannot use both sides"),
                        (true, false) => of_left.push((expr, column)),
                        (false, _) => of_right.push((expr, column)),
                    }
                }
                join(self.extend(left.plan, of_left)?, self.extend(right.plan, of_right)?, kind, Some(condition))?
            }
            condition => join(left.plan, right.plan, kind, condition)?,
        };
        Ok(Relation { plan, attributes })
    }

    fn joined_using(
        &self,
        mut left: Relation,
        mut right: Relation,
        kind: JoinType,
        names: &[String],
    ) -> Result<Relation> {
        let (mut tests, mut keys) = (Vec::new(), Vec::new());
        for name in names {
            let key = |rows: &mut Relation, side: &str| {
                let found = Scope::of("USING", &rows.attributes, None).attribute(std::slice::from_ref(name))?;
                let Some(key) = found.map(|(key, _)| key.clone()) else {
                    refuse!("USING names {name}, which the {side} side lacks")
                };
                rows.attributes
                    .iter_mut()
                    .filter(|own| own.column == key.column && own.name == key.name)
                    .for_each(|own| own.is_hidden = true);
                Ok::<_, crate::Error>((key.name.clone(), self.with_spark_type(key.value())?))
            };
            let ((name, of_left), (right_name, of_right)) = (key(&mut left, "left")?, key(&mut right, "right")?);
            tests.push(self.compare("=", of_left.clone(), of_right.clone())?.expr);
            keys.push(match kind {
                JoinType::Right => (right_name, of_right),
                JoinType::Full => (name, self.function("coalesce", vec![of_left, of_right])?),
                _ => (name, of_left),
            });
        }
        let mut rows = self.with_values(join(left.plan, right.plan, kind, Some(all(tests)))?, keys)?;
        rows.attributes.extend(left.attributes);
        if !matches!(kind, JoinType::LeftSemi | JoinType::LeftAnti) {
            rows.attributes.extend(right.attributes);
        }
        Ok(rows)
    }
}
