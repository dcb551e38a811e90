//! Runs statements one after another.

use super::write::write;
use super::{Rows, Sql, SqlValue, records, service, sql_error, stages};
use crate::driver::{Origin, deep};
use crate::{Context, Data, Rdd, Result};
use howdah_core::classify::{self, Cause};
use howdah_sql::{Batch, Planned, Session, Sink, Statement, Table};
use std::collections::HashMap;
use std::fmt;

impl Context {
    /// Runs SQL statements in order, and returns the rows of each that has any. One that writes gives a count.
    ///
    /// A path or glob in single quotes is a table of Parquet, CSV or JSON Lines files. Tables, views and settings
    /// that statements make last until the call returns. Each result may take up to `howdah.driver.maxResultSize`.
    ///
    /// ```
    /// let results = howdah::Context::local(2).sql("select sum(value) from generate_series(1, 10)")?;
    /// assert_eq!(results[0].to_vec::<(i64,)>()?, [(55,)]);
    /// # Ok::<(), howdah::Error>(())
    /// ```
    #[track_caller]
    pub fn sql(&self, statements: impl Into<Sql>) -> Result<Vec<Rows>> {
        self.sql_session().run(statements)
    }

    /// The rows of a query as structs, whose fields are matched to its columns by name. Statements may come before it.
    ///
    /// The query is planned now, and runs in the tasks of each action. Its rows do not pass through the driver.
    ///
    /// ```
    /// #[derive(serde::Serialize, serde::Deserialize)]
    /// struct Square { n: i64 }
    ///
    /// let squares = howdah::Context::local(2).sql_rdd::<Square>("select id * id as n from range(4)")?;
    /// assert_eq!(squares.map(|square| square.n).fold(0, |a, b| a + b)?, 14);
    /// # Ok::<(), howdah::Error>(())
    /// ```
    #[track_caller]
    pub fn sql_rdd<T: Data>(&self, query: impl Into<Sql>) -> Result<Rdd<T>> {
        self.sql_session().rdd(query)
    }

    /// A session whose tables, views, settings and parameters last from one call to the next.
    ///
    /// ```
    /// let mut session = howdah::Context::local(1).sql_session();
    /// session.run("create temporary view answers as select 42 as n")?;
    /// assert_eq!(session.run("select n from answers")?[0].to_vec::<(i32,)>()?, [(42,)]);
    /// # Ok::<(), howdah::Error>(())
    /// ```
    pub fn sql_session(&self) -> SqlSession {
        SqlSession { context: self.clone(), session: None, views: HashMap::new() }
    }

    /// `statements` are the first of `count`.
    fn run_statements(
        &self,
        origin: Origin,
        session: &mut Session,
        statements: &[Statement],
        count: usize,
        overwrite: bool,
    ) -> Result<Vec<Rows>> {
        let mut results = Vec::new();
        for (statement, number) in statements.iter().zip(1..) {
            let numbered = |error| match count {
                1 => error,
                _ => classify::within(format_args!("statement {number}"), error),
            };
            results.extend(self.run_statement(origin, session, statement, overwrite).map_err(numbered)?);
        }
        Ok(results)
    }

    fn run_statement(
        &self,
        origin: Origin,
        session: &mut Session,
        statement: &Statement,
        overwrite: bool,
    ) -> Result<Option<Rows>> {
        let mut run = |whole_csv_files| {
            let planned = self.driver.wait(async { session.plan(statement, whole_csv_files).await.map_err(sql_error) });
            self.run_planned(origin, planned?, overwrite)
        };
        let batches = match run(false) {
            Err(error) if classify::cause(&error) == Some(Cause::UnsplittableInput) => {
                self.driver.history.warn(
                    "a CSV file has a quoted line break or a bad row, so the statement starts again with one task for \
                     each file; the table option multiLine skips the first try"
                        .into(),
                );
                run(true)
            }
            batches => batches,
        };
        let batches = batches?;
        session.written();
        batches.map(|batches| Table::new(batches, session.time_zone()).map(Rows).map_err(sql_error)).transpose()
    }

    fn run_planned(&self, origin: Origin, planned: Planned, overwrite: bool) -> Result<Option<Vec<Batch>>> {
        Ok(Some(match planned {
            Planned::Done => return Ok(None),
            Planned::Rows(rows) => rows,
            Planned::Query(stage, columns) => {
                let rows = stages::rdd(self, origin, stage, &None)?.collect_at(origin)?;
                [columns].into_iter().chain(rows.into_iter().map(|(_, batch)| batch)).collect()
            }
            Planned::Analyze(stage, outline) => {
                let measured = self.accumulator(Vec::new());
                let rows = stages::rdd(self, origin, stage, &Some(measured))?;
                rows.summarize(origin, (), |(), rows, _| Ok(rows.count())).collect_at(origin)?;
                let measurements = measured.value();
                measured.destroy();
                vec![outline.with_measurements(&measurements).map_err(sql_error)?]
            }
            Planned::Insert(stage, insertion) => {
                let count = service::insert(&stages::rdd(self, origin, stage, &None)?, origin, &insertion)?;
                vec![Sink::summary(count).map_err(sql_error)?]
            }
            Planned::Write(stage, files) => {
                let count = write(&stages::rdd(self, origin, stage, &None)?, origin, files, overwrite)?;
                vec![Sink::summary(count).map_err(sql_error)?]
            }
        }))
    }
}

/// Runs SQL, and keeps what its statements define. [`Context::sql_session`] makes one.
pub struct SqlSession {
    context: Context,
    /// Made for the first statement that parses, since it must ask the cluster for its size.
    session: Option<Session>,
    /// The RDD of each of the context's views that the session has been told of.
    views: HashMap<String, u64>,
}

impl SqlSession {
    /// Does what [`Context::sql`] does. After a failure, what earlier statements defined is still there.
    #[track_caller]
    pub fn run(&mut self, statements: impl Into<Sql>) -> Result<Vec<Rows>> {
        let (origin, Sql { text, overwrite, parameters }) = (Origin::here("sql"), statements.into());
        self.reporting(origin, |this| {
            let (context, statements) = (this.context.clone(), parse(&text)?);
            let session = this.prepared(origin, parameters)?;
            context.run_statements(origin, session, &statements, statements.len(), overwrite)
        })
    }

    /// Does what [`Context::sql_rdd`] does.
    #[track_caller]
    pub fn rdd<T: Data>(&mut self, query: impl Into<Sql>) -> Result<Rdd<T>> {
        let (origin, Sql { text, overwrite, parameters }) = (Origin::here("sql_rdd"), query.into());
        self.reporting(origin, |this| {
            let (context, statements) = (this.context.clone(), parse(&text)?);
            let no_query = || classify::invalid("the last statement must be a query, to give an RDD its records");
            let (query, before) = statements.split_last().filter(|(last, _)| last.is_query()).ok_or_else(no_query)?;
            let session = this.prepared(origin, parameters)?;
            context.run_statements(origin, session, before, statements.len(), overwrite)?;
            // An action cannot plan the query again if a CSV file turns out to have a line break in a value.
            match context.driver.wait(async { session.plan(query, true).await.map_err(sql_error) })? {
                Planned::Query(stage, columns) => records::rdd(&context, origin, stage, columns),
                _ => Err(no_query()),
            }
        })
    }

    fn reporting<R>(&mut self, origin: Origin, work: impl FnOnce(&mut Self) -> Result<R>) -> Result<R> {
        deep(|| work(self)).inspect_err(|error| self.context.driver.history.note_failure(origin.to_string(), error))
    }

    /// The session, with these parameters and the context's views as they now are.
    fn prepared(&mut self, origin: Origin, parameters: Vec<(String, SqlValue)>) -> Result<&mut Session> {
        let Self { context, session, views } = self;
        let session = match session {
            Some(session) => session,
            None => {
                let new = Session::new(context.file_systems().clone(), context.default_parallelism()?);
                session.insert(new.map_err(sql_error)?.with_services(service::opener(context, origin)))
            }
        };
        for (name, value) in parameters {
            session.bind(&name, value.0);
        }
        let mut before = std::mem::take(views);
        for view in context.views() {
            let (name, id) = (view.name.to_lowercase(), view.rows.node.id);
            if before.remove(&name) != Some(id) {
                session.share(&name, Some(service::ready(view, origin)));
            }
            views.insert(name, id);
        }
        before.keys().for_each(|dropped| session.share(dropped, None));
        Ok(session)
    }
}

fn parse(text: &str) -> Result<Vec<Statement>> {
    match Statement::parse(text).map_err(sql_error)? {
        statements if statements.is_empty() => Err(classify::invalid("there is no SQL statement to run")),
        statements => Ok(statements),
    }
}

impl fmt::Debug for SqlSession {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SqlSession").field("context", &self.context).finish_non_exhaustive()
    }
}
