//! SQL on files. DataFusion plans each statement, and its stages run as RDDs of row batches.

mod records;
mod rows;
pub(crate) mod served;
mod service;
mod session;
mod stages;
mod views;
mod write;

use crate::Error;
use howdah_core::classify::{self, Cause};
use howdah_sql::{self as sql, ScalarValue, Statement};
use std::fmt;

pub use rows::Rows;
pub use session::SqlSession;

/// SQL statements, with semicolons between them. A string converts into this.
#[derive(Clone)]
#[must_use]
pub struct Sql {
    text: String,
    overwrite: bool,
    parameters: Vec<(String, SqlValue)>,
}

impl Sql {
    /// The statements in `text`.
    pub fn new(text: impl Into<String>) -> Self {
        Self { text: text.into(), overwrite: false, parameters: Vec::new() }
    }

    /// Lets `COPY` replace a folder, once the new files are ready. A folder that holds its input is refused.
    pub fn overwrite(self, overwrite: bool) -> Self {
        Self { overwrite, ..self }
    }

    /// Gives the marker `:name` a value. It is data, and is never read as SQL.
    ///
    /// ```
    /// let query = howdah::Sql::new("select :name, :age + 1").param("name", "O'Hara").param("age", 41);
    /// let results = howdah::Context::local(1).sql(query)?;
    /// assert_eq!(results[0].to_vec::<(String, i32)>()?, [("O'Hara".to_owned(), 42)]);
    /// # Ok::<(), howdah::Error>(())
    /// ```
    pub fn param(mut self, name: impl Into<String>, value: impl Into<SqlValue>) -> Self {
        self.parameters.push((name.into(), value.into()));
        self
    }

    /// Whether the text ends with a semicolon that is outside quotes and comments, so that a prompt may run it.
    pub fn is_complete(&self) -> bool {
        Statement::is_complete(&self.text)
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

/// The value of a parameter: a string, a boolean, a number, or an `Option` of one, whose `None` is NULL.
#[derive(Clone)]
pub struct SqlValue(ScalarValue);

macro_rules! values {
    ($($type:ty),*) => {$(
        impl From<$type> for SqlValue {
            fn from(value: $type) -> Self {
                Self(value.into())
            }
        }
    )*};
}

values!(&str, String, bool, i8, i16, i32, i64, f32, f64);

impl<T: Into<SqlValue>> From<Option<T>> for SqlValue {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self(ScalarValue::Null), Into::into)
    }
}

impl fmt::Debug for SqlValue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SqlValue").finish_non_exhaustive()
    }
}

/// What is wrong with a query or its data would be wrong again, so only a storage error is retried.
fn sql_error(error: sql::Error) -> Error {
    match error {
        sql::Error::Query(message) => classify::invalid(message),
        sql::Error::Storage(error) => error.into(),
        sql::Error::Unsplittable(message) => classify::with_cause(Cause::UnsplittableInput, classify::invalid(message)),
    }
}
