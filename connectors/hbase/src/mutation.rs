//! Changes to one row.

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::cell::{Cell, CellType, Row};
use crate::keys::LONGEST_KEY;

const LONGEST_FAMILY: usize = i8::MAX as usize;

/// A [`Put`] or a [`Delete`], for an RDD that holds both.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Mutation {
    pub(crate) key: Bytes,
    is_delete: bool,
    timestamp: Option<i64>,
    changes: Vec<Change>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Change {
    kind: CellType,
    /// The family, the qualifier and the value.
    bytes: Bytes,
    family_length: usize,
    qualifier_length: usize,
    timestamp: Option<i64>,
}

/// New values for columns of one row, which readers see all at once.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[must_use]
pub struct Put(pub(crate) Mutation);

/// Removes a row, or once any are named, only some of its families and columns.
///
/// It hides the versions whose timestamps are up to and including its own, even those that are written later.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[must_use]
pub struct Delete(Mutation);

impl Put {
    /// A put to the row with this key. It needs at least one column.
    pub fn new(key: impl AsRef<[u8]>) -> Self {
        Self(Mutation::new(key.as_ref(), false))
    }

    /// Sets a column.
    pub fn column(self, family: impl AsRef<[u8]>, qualifier: impl AsRef<[u8]>, value: impl AsRef<[u8]>) -> Self {
        Self(self.0.with(CellType::Put, [family.as_ref(), qualifier.as_ref(), value.as_ref()], None))
    }

    /// Sets the version of a column that has this timestamp.
    pub fn version(
        self,
        family: impl AsRef<[u8]>,
        qualifier: impl AsRef<[u8]>,
        timestamp: i64,
        value: impl AsRef<[u8]>,
    ) -> Self {
        Self(self.0.with(CellType::Put, [family.as_ref(), qualifier.as_ref(), value.as_ref()], Some(timestamp)))
    }

    /// Gives its columns this timestamp in place of the job's.
    pub fn at(self, timestamp: i64) -> Self {
        Self(Mutation { timestamp: Some(timestamp), ..self.0 })
    }

    /// Whether it has no column yet.
    pub fn is_empty(&self) -> bool {
        self.0.changes.is_empty()
    }
}

impl Delete {
    /// Removes the row with this key.
    pub fn new(key: impl AsRef<[u8]>) -> Self {
        Self(Mutation::new(key.as_ref(), true))
    }

    /// Removes every column of a family.
    pub fn family(self, family: impl AsRef<[u8]>) -> Self {
        Self(self.0.with(CellType::DeleteFamily, [family.as_ref(), &[], &[]], None))
    }

    /// Removes a column, with its older versions.
    pub fn column(self, family: impl AsRef<[u8]>, qualifier: impl AsRef<[u8]>) -> Self {
        Self(self.0.with(CellType::DeleteColumn, [family.as_ref(), qualifier.as_ref(), &[]], None))
    }

    /// Removes only the version of a column that has this timestamp.
    pub fn version(self, family: impl AsRef<[u8]>, qualifier: impl AsRef<[u8]>, timestamp: i64) -> Self {
        Self(self.0.with(CellType::DeleteVersion, [family.as_ref(), qualifier.as_ref(), &[]], Some(timestamp)))
    }

    /// Gives it this timestamp in place of the job's.
    pub fn at(self, timestamp: i64) -> Self {
        Self(Mutation { timestamp: Some(timestamp), ..self.0 })
    }
}

impl From<Put> for Mutation {
    fn from(put: Put) -> Self {
        put.0
    }
}

impl From<Delete> for Mutation {
    fn from(delete: Delete) -> Self {
        delete.0
    }
}

/// Puts every cell of the row, with the timestamp that it has.
impl From<Row> for Mutation {
    fn from(row: Row) -> Self {
        let add = |put: Put, cell: Cell| put.version(cell.family, cell.qualifier, cell.timestamp, cell.value);
        row.cells().fold(Put::new(row.key()), add).0
    }
}

/// A mutation as it is sent.
pub(crate) struct Encoded {
    pub(crate) key: Bytes,
    pub(crate) is_delete: bool,
    pub(crate) timestamp: i64,
    pub(crate) cell_count: usize,
    pub(crate) cells: Vec<u8>,
}

impl Mutation {
    fn new(key: &[u8], is_delete: bool) -> Self {
        Self { key: Bytes::copy_from_slice(key), is_delete, timestamp: None, changes: Vec::new() }
    }

    fn with(mut self, kind: CellType, parts: [&[u8]; 3], timestamp: Option<i64>) -> Self {
        let (family_length, qualifier_length) = (parts[0].len(), parts[1].len());
        self.changes.push(Change { kind, bytes: parts.concat().into(), family_length, qualifier_length, timestamp });
        self
    }

    /// Fills in the job's timestamp, or says why HBase would refuse the mutation.
    pub(crate) fn encode(&self, job_timestamp: i64, largest_cell: usize) -> Result<Encoded, String> {
        // The greatest of all would ask for the server's clock, and each retry would then add a version.
        let checked = |timestamp: i64| match (0..i64::MAX).contains(&timestamp) {
            true => Ok(timestamp),
            false => Err(format!("its timestamp is {timestamp}, and must be from 0 to {}", i64::MAX - 1)),
        };
        if !(1..=LONGEST_KEY).contains(&self.key.len()) {
            return Err(format!("its key has {} bytes, and must have from 1 to {LONGEST_KEY}", self.key.len()));
        }
        if !self.is_delete && self.changes.is_empty() {
            return Err("a put needs at least one column".into());
        }
        let (timestamp, mut cells) = (checked(self.timestamp.unwrap_or(job_timestamp))?, Vec::new());
        for change in &self.changes {
            let (family, rest) = change.bytes.split_at(change.family_length);
            let (qualifier, value) = rest.split_at(change.qualifier_length);
            let timestamp = checked(change.timestamp.unwrap_or(timestamp))?;
            let cell = Cell { key: &self.key, family, qualifier, timestamp, value };
            if !(1..=LONGEST_FAMILY).contains(&family.len()) {
                return Err(format!("a family's name must have from 1 to {LONGEST_FAMILY} bytes"));
            }
            if cell.size() > largest_cell {
                return Err(format!(
                    "a cell has {} bytes, and hbase.client.keyvalue.maxsize allows {largest_cell}",
                    cell.size()
                ));
            }
            cell.encode(change.kind, &mut cells);
        }
        Ok(Encoded {
            key: self.key.clone(),
            is_delete: self.is_delete,
            timestamp,
            cell_count: self.changes.len(),
            cells,
        })
    }
}
