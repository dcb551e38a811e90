//! Rows as they are read, and what becomes of them when a file is damaged.

use std::iter::{from_fn, once, once_with};

use arrow::array::RecordBatch;
use howdah_hadoop::FilePath;
use howdah_hadoop::input::ReadContext;

use crate::{Error, Result};

/// A batch ends once about this many bytes have gone into it.
pub(crate) const BATCH_BYTES: usize = 8 << 20;

/// Rows as they are read. Getting the next blocks, so it must not be done on a worker of the runtime.
pub type Batches = Box<dyn Iterator<Item = Result<RecordBatch>>>;

pub(crate) fn flatten(opened: Result<Batches>) -> Batches {
    opened.unwrap_or_else(|error| Box::new(once(Err(error))))
}

/// The batches of `open`, which is not called until the first is wanted.
pub(crate) fn lazily(open: impl FnOnce() -> Result<Batches> + 'static) -> Batches {
    Box::new(once_with(open).flat_map(flatten))
}

/// The batches that `next` gives until it gives none.
pub(crate) fn batches(mut next: impl FnMut() -> Result<Option<RecordBatch>> + 'static) -> Batches {
    Box::new(from_fn(move || next().transpose()))
}

/// Ends `batches` at their first error, without it if the file is damaged and the job asks to skip such files.
pub(crate) fn until_damage(batches: Batches, path: &FilePath, input: &ReadContext) -> Batches {
    let (mut batches, path, input) = (Some(batches), path.clone(), input.clone());
    Box::new(from_fn(move || {
        let next = unless_damaged(batches.as_mut()?.next()?, &path, &input).transpose();
        if !matches!(next, Some(Ok(_))) {
            batches = None;
        }
        next
    }))
}

/// `None` if `read` met damage and the job asks to skip the rest of such files.
pub(crate) fn unless_damaged<T>(read: Result<T>, path: &FilePath, input: &ReadContext) -> Result<Option<T>> {
    match read {
        Err(Error::Storage(error)) => Ok(input.skip_if_corrupt(path, error).map(|()| None)?),
        read => read.map(Some),
    }
}
