//! How a program names a database.

use crate::Result;
use std::fmt;

/// A database's JDBC URL, and options for reading or writing it. A URL converts into one.
///
/// ```
/// let shop = howdah::Database::new("jdbc:mysql://db/shop?user=etl").option("passwordFile", "/home/etl/shop.password");
/// let by_id = shop.option("partitionColumn", "id").option("numPartitions", 8);
/// ```
#[derive(Clone)]
#[must_use]
pub struct Database {
    url: String,
    options: Vec<(String, String)>,
}

impl Database {
    /// The database at `jdbc:postgresql://HOST/NAME` or `jdbc:mysql://HOST/NAME`. The first action checks it.
    pub fn new(url: impl Into<String>) -> Self {
        Self { url: url.into(), options: Vec::new() }
    }

    /// Sets one of Spark's JDBC options, or a parameter of the URL. One that is not supported is refused.
    pub fn option(mut self, name: impl Into<String>, value: impl fmt::Display) -> Self {
        self.options.push((name.into(), value.to_string()));
        self
    }

    pub(super) fn open(&self) -> Result<howdah_database::Database> {
        Ok(howdah_database::Database::new(&self.url, self.options.clone())?)
    }
}

impl<S: AsRef<str>> From<S> for Database {
    fn from(url: S) -> Self {
        Self::new(url.as_ref())
    }
}

impl fmt::Debug for Database {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Database").finish_non_exhaustive()
    }
}
