//! Where and how an RDD is saved.

use howdah_hadoop::codec::Codec;

/// Where and how an RDD is saved. A path or URL converts into one.
///
/// The folder gets `part-00000` and so on, one for each partition, and then `_SUCCESS`. No part file shows before
/// every task has succeeded, and a failed job leaves none.
#[derive(Clone, Debug)]
#[must_use]
pub struct Output {
    pub(crate) folder: String,
    pub(crate) existing: Existing,
    pub(crate) codec: Option<Codec>,
    pub(crate) partitioned_by: Vec<String>,
    pub(crate) options: Vec<(String, String)>,
}

/// What becomes of a folder that is there.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Existing {
    Refused,
    Replaced,
    Kept,
    PartlyReplaced,
}

impl Output {
    /// The folder at this path or URL. It must not exist.
    pub fn new(folder: impl Into<String>) -> Self {
        let (partitioned_by, options) = (Vec::new(), Vec::new());
        Self { folder: folder.into(), existing: Existing::Refused, codec: None, partitioned_by, options }
    }

    /// Replaces the folder if it exists, once the new files are ready. A folder that holds the job's input is refused.
    pub fn overwrite(self, overwrite: bool) -> Self {
        self.choosing(Existing::Replaced, overwrite)
    }

    /// Adds the files to the folder, which need not exist. Their names hold the job's id. Jobs may append at once.
    pub fn append(self, append: bool) -> Self {
        self.choosing(Existing::Kept, append)
    }

    /// Replaces the partition folders that get records, and leaves the others. It needs [`Self::partition_by`].
    pub fn overwrite_partitions(self, overwrite: bool) -> Self {
        self.choosing(Existing::PartlyReplaced, overwrite)
    }

    /// The last of the three that was turned on holds.
    fn choosing(self, choice: Existing, is_on: bool) -> Self {
        match is_on {
            true => Self { existing: choice, ..self },
            false if self.existing == choice => Self { existing: Existing::Refused, ..self },
            false => self,
        }
    }

    /// Puts the records in subfolders such as `day=2026-12-01`, by these fields, which the files then leave out.
    ///
    /// It is for the formats that have columns.
    pub fn partition_by(self, fields: impl IntoIterator<Item: Into<String>>) -> Self {
        Self { partitioned_by: fields.into_iter().map(Into::into).collect(), ..self }
    }

    /// Sets an option of a format that has columns, such as CSV's `sep`. They are those of SQL's `COPY`.
    pub fn option(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.options.push((name.into(), value.into()));
        self
    }

    /// Compresses the files.
    pub fn codec(self, codec: impl Into<Option<Codec>>) -> Self {
        Self { codec: codec.into(), ..self }
    }

    /// Whether it asks for nothing that needs columns.
    pub(crate) fn is_plain(&self) -> bool {
        self.partitioned_by.is_empty() && self.options.is_empty() && self.existing != Existing::PartlyReplaced
    }
}

impl<S: AsRef<str>> From<S> for Output {
    fn from(folder: S) -> Self {
        Self::new(folder.as_ref())
    }
}
