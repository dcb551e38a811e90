//! Runs statements one after another.

use super::copy::copy;
use super::{Rows, Sql, service, sql_error, stages};
use crate::driver::{Origin, deep};
use crate::{Context, Result};
use howdah_core::classify::{self, Cause};
use howdah_sql::{Batch, Planned, Session, Sink, Statement, Table};
use std::fmt;

impl Context {
    /// Runs SQL statements in order, and returns the rows of each that has any. `COPY` gives the number it wrote.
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

    /// A session whose tables, views, settings and parameters last from one call to the next.
    ///
    /// ```
    /// let mut session = howdah::Context::local(1).sql_session();
    /// session.run("create temporary view answers as select 42 as n")?;
    /// assert_eq!(session.run("select n from answers")?[0].to_vec::<(i32,)>()?, [(42,)]);
    /// # Ok::<(), howdah::Error>(())
    /// ```
    pub fn sql_session(&self) -> SqlSession {
        SqlSession { context: self.clone(), session: None }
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
        batches?.map(|batches| Table::new(batches, session.time_zone()).map(Rows).map_err(sql_error)).transpose()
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
            Planned::Copy(stage, sink, inputs) => {
                vec![copy(&stages::rdd(self, origin, stage, &None)?, origin, sink, inputs, overwrite)?]
            }
        }))
    }
}

/// Runs SQL, and keeps what its statements define. [`Context::sql_session`] makes one.
pub struct SqlSession {
    context: Context,
    /// Made for the first statement that parses, since it must ask the cluster for its size.
    session: Option<Session>,
}

impl SqlSession {
    /// Does what [`Context::sql`] does. After a failure, what earlier statements defined is still there.
    #[track_caller]
    pub fn run(&mut self, statements: impl Into<Sql>) -> Result<Vec<Rows>> {
        let (origin, statements) = (Origin::here("sql"), statements.into());
        let results = deep(|| self.run_statements(origin, statements));
        results.inspect_err(|error| self.context.driver.history.note_failure(origin.to_string(), error))
    }

    fn run_statements(&mut self, origin: Origin, Sql { text, overwrite, parameters }: Sql) -> Result<Vec<Rows>> {
        let (context, statements) = (&self.context, Statement::parse(&text).map_err(sql_error)?);
        if statements.is_empty() {
            return Err(classify::invalid("there is no SQL statement to run"));
        }
        let session = match &mut self.session {
            Some(session) => session,
            None => {
                let session = Session::new(context.file_systems().clone(), context.default_parallelism()?);
                self.session.insert(session.map_err(sql_error)?.with_services(service::opener(context, origin)))
            }
        };
        for (name, value) in parameters {
            session.bind(&name, value.0);
        }
        let mut results = Vec::new();
        for (statement, number) in statements.iter().zip(1..) {
            let numbered = |error| match statements.len() {
                1 => error,
                _ => classify::within(format_args!("statement {number}"), error),
            };
            results.extend(context.run_statement(origin, session, statement, overwrite).map_err(numbered)?);
        }
        Ok(results)
    }
}

impl fmt::Debug for SqlSession {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SqlSession").field("context", &self.context).finish_non_exhaustive()
    }
}
