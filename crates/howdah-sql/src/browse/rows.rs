//! The rows of a statement that needs no job.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, RecordBatch, StringArray};

use crate::{Batch, Planned, Result};

pub(super) fn texts(texts: impl IntoIterator<Item = impl AsRef<str>>) -> ArrayRef {
    Arc::new(texts.into_iter().map(Some).collect::<StringArray>())
}

pub(super) fn listing<const N: usize>(columns: [(&str, ArrayRef); N]) -> Result<Planned> {
    Ok(Planned::Rows(vec![Batch(RecordBatch::try_from_iter(columns)?)]))
}
