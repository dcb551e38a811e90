//! Guesses which partitions a query reads, before the other columns of their table are known.

use std::sync::Arc;

use datafusion::arrow::datatypes::Schema;
use datafusion::common::{Column, DFSchema};
use datafusion::logical_expr::simplify::SimplifyContext;
use datafusion::logical_expr::{Expr, Operator};
use datafusion::optimizer::simplify_expressions::ExprSimplifier;

use super::scope::Scope;
use super::{Attribute, Binder};
use crate::dialect::logic::balanced;
use crate::dialect::syntax::{self, Body, Condition, From, Kind, Query, Script, Source, Step, TableName};

/// A query's `WHERE` and `ON` clauses, and all names that it gives to tables.
#[derive(Default)]
struct Clauses<'a> {
    conditions: Vec<&'a syntax::Expr>,
    tables: Vec<&'a String>,
}

impl Binder<'_> {
    /// For each clause in `script` or its views that says something of `columns`, what it says.
    ///
    /// The clause may be about another table, and some use of this one may have no clause.
    pub(crate) fn tests_of(&self, script: &Script, columns: &Schema) -> Vec<Expr> {
        let (mut clauses, mut attributes) = (Clauses::default(), Vec::new());
        self.catalog.scripts(script).into_iter().for_each(|script| clauses.add_query(&script.query));
        for field in columns.fields() {
            let own =
                Attribute::new(field.name(), Column::new_unqualified(field.name()), field.data_type().clone().into());
            attributes
                .extend(clauses.tables.iter().map(|&table| Attribute { table: Some(table.clone()), ..own.clone() }));
            attributes.push(own);
        }
        let Ok(schema) = DFSchema::try_from(columns.clone()) else { return Vec::new() };
        // Only simplifying reads the clock.
        let context = SimplifyContext::builder()
            .with_schema(Arc::new(schema))
            .with_config_options(self.state.config_options().clone())
            .with_query_execution_start_time(self.state.execution_props().query_execution_start_time);
        let (simplifier, scope) = (ExprSimplifier::new(context.build()), Scope::of("WHERE", &attributes, None));
        let tests = clauses.conditions.into_iter().filter_map(|condition| self.implied(condition, scope));
        tests.filter_map(|test| simplifier.simplify(test).ok()).collect()
    }

    /// What follows from `condition` for the columns of `scope`.
    fn implied(&self, condition: &syntax::Expr, scope: Scope) -> Option<Expr> {
        let Kind::Chain(first, rest) = &condition.kind else { return self.test_of(condition, scope) };
        let terms = std::iter::once(&**first).chain(rest.iter().map(|(_, term)| term));
        let terms = terms.map(|term| self.implied(term, scope));
        match rest.first() {
            Some(("or", _)) => Some(balanced(terms.collect::<Option<_>>()?, Operator::Or)),
            Some(("and", _)) => {
                let terms: Vec<_> = terms.flatten().collect();
                (!terms.is_empty()).then(|| balanced(terms, Operator::And))
            }
            _ => self.test_of(condition, scope),
        }
    }

    /// A join of two tables on the column is bound as a test of it against itself, and says nothing.
    fn test_of(&self, condition: &syntax::Expr, scope: Scope) -> Option<Expr> {
        let says_something = |test: &Expr| match test {
            Expr::BinaryExpr(pair) if pair.left == pair.right => false,
            test => test.any_column_refs(),
        };
        Some(self.condition(condition, scope).ok()?).filter(says_something)
    }
}

impl<'a> Clauses<'a> {
    fn add_query(&mut self, query: &'a Query) {
        query.with.iter().for_each(|(_, named)| self.add_query(named));
        self.add_body(&query.body);
    }

    fn add_body(&mut self, body: &'a Body) {
        match body {
            Body::Select(select) => {
                self.conditions.extend(&select.filter);
                select.from.iter().for_each(|from| self.add_from(from));
            }
            Body::Query(query) => self.add_query(query),
            Body::Sets(first, rest) => {
                self.add_body(first);
                rest.iter().for_each(|(_, body)| self.add_body(body));
            }
            Body::Values(_) => {}
        }
    }

    fn add_from(&mut self, from: &'a From) {
        match &from.source {
            Source::Table(TableName::Declared(name), _) => self.tables.push(&name.table),
            Source::Query(query) => self.add_query(query),
            Source::Table(..) | Source::Call(_) => {}
        }
        for step in &from.steps {
            match step {
                Step::Alias(alias) => self.tables.push(&alias.table),
                Step::Join(_, right, condition) => {
                    self.add_from(right);
                    self.conditions.extend(if let Condition::On(condition) = condition {
                        Some(condition)
                    } else {
                        None
                    });
                }
                _ => {}
            }
        }
    }
}
