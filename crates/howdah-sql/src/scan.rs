//! A scan of files, as it travels to tasks.

use howdah_hadoop::input::{InputSplit, ReadContext};
use serde::{Deserialize, Serialize};

use crate::{Batch, Result};

/// What a query reads of each file of a table.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Scan(pub(crate) howdah_tables::Scan);

impl Scan {
    pub(crate) fn location(&self) -> &str {
        self.0.location()
    }

    /// The rows of `split`. It blocks, so it must not run on a worker of the runtime. Stop at the first error.
    pub fn read(self, split: &InputSplit, input: ReadContext) -> impl Iterator<Item = Result<Batch>> + use<> {
        self.0.read(split, input).map(|batch| Ok(Batch(batch?)))
    }
}
