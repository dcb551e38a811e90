//! SQL on files. DataFusion plans each statement, and its stages run as RDDs of row batches.

mod stages;

use crate::driver::{Origin, deep};
use crate::{Context, Error, Output, Rdd, Result};
use howdah_core::blocking::{block_on, runtime};
use howdah_core::classify::{self, Cause};
use howdah_hadoop::FilePath;
use howdah_sql::{self as sql, Batch, Planned, Printable, Session, Sink, Statement};
use serde::de::DeserializeOwned;
use std::{fmt, io};

/// SQL statements, with semicolons between them. A string converts into this.
#[derive(Clone)]
#[must_use]
pub struct Sql {
    text: String,
    overwrite: bool,
}

impl Sql {
    /// The statements in `text`.
    pub fn new(text: impl Into<String>) -> Self {
        Self { text: text.into(), overwrite: false }
    }

    /// Lets `COPY` replace a folder, once the new files are ready. A folder that holds its input is refused.
    pub fn overwrite(self, overwrite: bool) -> Self {
        Self { overwrite, ..self }
    }
}

impl<S: AsRef<str>> From<S> for Sql {
    fn from(text: S) -> Self {
        Self::new(text.as_ref())
    }
}

impl fmt::Debug for Sql {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sql").field("overwrite", &self.overwrite).finish_non_exhaustive()
    }
}

/// The result of one SQL statement.
#[derive(Clone, Debug)]
pub struct Rows(Vec<Batch>);

impl Rows {
    /// The names of the columns.
    pub fn columns(&self) -> Vec<&str> {
        self.0.iter().take(1).flat_map(|batch| batch.0.schema_ref().fields()).map(|field| &**field.name()).collect()
    }

    /// The rows as structs, whose fields are matched to columns by name, or as tuples.
    pub fn to_vec<T: DeserializeOwned>(&self) -> Result<Vec<T>> {
        let mut rows = Vec::new();
        for Batch(batch) in self.0.iter().filter(|batch| batch.0.num_rows() > 0) {
            rows.extend(serde_arrow::from_record_batch::<Vec<T>>(batch).map_err(classify::invalid)?);
        }
        Ok(rows)
    }

    /// Writes aligned columns, for people.
    pub fn write_table(&self, mut out: impl io::Write) -> Result<()> {
        Printable(&self.0).table(&mut out).map_err(sql_error)
    }

    /// Writes CSV with a header. Lists and structs have no form in it, and are an error.
    pub fn write_csv(&self, mut out: impl io::Write) -> Result<()> {
        Printable(&self.0).csv(&mut out).map_err(sql_error)
    }

    /// Writes a JSON object on each line.
    pub fn write_json(&self, mut out: impl io::Write) -> Result<()> {
        Printable(&self.0).json(&mut out).map_err(sql_error)
    }
}

fn sql_error(error: sql::Error) -> Error {
    match error {
        sql::Error::Query(message) => classify::invalid(message),
        sql::Error::Storage(error) => error.into(),
        sql::Error::Unsplittable(message) => classify::with_cause(Cause::UnsplittableInput, classify::invalid(message)),
    }
}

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
        let (origin, statements) = (Origin::here("sql"), statements.into());
        let results = deep(|| self.run_statements(origin, &statements));
        results.inspect_err(|error| self.driver.history.note_failure(origin.to_string(), error))
    }

    fn run_statements(&self, origin: Origin, Sql { text, overwrite }: &Sql) -> Result<Vec<Rows>> {
        let statements = Statement::parse(text).map_err(sql_error)?;
        if statements.is_empty() {
            return Err(classify::invalid("there is no SQL statement to run"));
        }
        let mut session = Session::new(self.file_systems().clone(), self.default_parallelism()?).map_err(sql_error)?;
        let mut results = Vec::new();
        for (statement, number) in statements.iter().zip(1..) {
            let mut run = |whole_csv_files| {
                let planned =
                    self.driver.wait(async { session.plan(statement, whole_csv_files).await.map_err(sql_error) });
                self.run_planned(origin, planned?, *overwrite)
            };
            let rows = match run(false) {
                Err(error) if classify::cause(&error) == Some(Cause::UnsplittableInput) => {
                    self.driver.history.warn(
                        "a CSV file has a quoted line break or a bad row, so the statement starts again with one task \
                         for each file; the table option multiLine skips the first try"
                            .into(),
                    );
                    run(true)
                }
                rows => rows,
            };
            let numbered = |error| match statements.len() {
                1 => error,
                _ => classify::within(format_args!("statement {number}"), error),
            };
            results.extend(rows.map_err(numbered)?.map(Rows));
        }
        Ok(results)
    }

    fn run_planned(&self, origin: Origin, planned: Planned, overwrite: bool) -> Result<Option<Vec<Batch>>> {
        Ok(match planned {
            Planned::Done => None,
            Planned::Rows(rows) => Some(rows),
            Planned::Query(stage, columns) => {
                let rows = stages::rdd(self, origin, stage, &None)?.collect_at(origin)?;
                Some([columns].into_iter().chain(rows.into_iter().map(|(_, batch)| batch)).collect())
            }
            Planned::Analyze(stage, outline) => {
                let measured = self.accumulator(Vec::new());
                let rows = stages::rdd(self, origin, stage, &Some(measured.clone()))?;
                rows.summarize(origin, (), |(), rows, _| Ok(rows.count())).collect_at(origin)?;
                Some(vec![outline.with_measurements(&measured.value()).map_err(sql_error)?])
            }
            Planned::Copy(stage, sink, inputs) => {
                Some(vec![copy(&stages::rdd(self, origin, stage, &None)?, origin, sink, inputs, overwrite)?])
            }
        })
    }
}

fn copy(
    rows: &Rdd<(usize, Batch)>,
    origin: Origin,
    sink: Sink,
    inputs: Vec<FilePath>,
    overwrite: bool,
) -> Result<Batch> {
    let driver = &rows.context().driver;
    let _busy = driver.busy();
    let job = rows.begin_output(&Output::new(sink.folder()).overwrite(overwrite), inputs)?;
    let written = rows.summarize(origin, (job.target(), sink), |(target, sink), rows, here| {
        let (task, attempt) = (here.task, here.task.plan().id.to_string());
        let create = |name: &str| target.create_blocking(task.file_systems(), runtime(), &attempt, name);
        let batches = rows.map(|(_, batch)| batch);
        let (files, count) = sink.write(here.index, batches, task.scratch().share(), create).map_err(sql_error)?;
        task.note(|notes| notes.metrics.output_bytes += files.iter().map(|file| file.length()).sum::<u64>());
        Ok((files, count))
    });
    // Neither step heeds an interruption, which would leave it half done.
    match written.collect_at(origin) {
        Ok(written) => {
            let count = written.iter().map(|(_, count)| count).sum();
            block_on(job.commit(written.into_iter().flat_map(|(files, _)| files).collect()))?;
            Sink::summary(count).map_err(sql_error)
        }
        Err(error) => {
            if let Err(left) = block_on(job.abort()) {
                driver.history.warn(format!("cannot discard the failed job's output: {left}"));
            }
            Err(error)
        }
    }
}
