//! Reads the records of a split's parts, one part after another.

use super::{FileSplit, InputFormat, InputSplit, ReadContext};
use crate::Result;

impl InputSplit {
    /// The records of all parts, in order. Stop at the first error.
    pub fn records<'a, F: InputFormat>(
        &self,
        format: &'a F,
        context: &ReadContext,
    ) -> impl Iterator<Item = Result<F::Record>> + use<'a, F> {
        self.read_parts(context, move |part, context| format.open(part, context))
    }

    /// What the reader that `open` makes gives for each part, in order. Stop at the first error.
    ///
    /// A damaged part ends early instead, if [`ReadContext::skip_if_corrupt`] allows it.
    pub fn read_parts<T, R, F>(
        &self,
        context: &ReadContext,
        mut open: F,
    ) -> impl Iterator<Item = Result<T>> + use<T, R, F>
    where
        R: Iterator<Item = Result<T>>,
        F: FnMut(&FileSplit, &ReadContext) -> Result<R>,
    {
        let context = context.clone();
        let read = move |part: &FileSplit| {
            let (path, context, mut opened) = (part.path().clone(), context.clone(), Some(open(part, &context)));
            std::iter::from_fn(move || {
                let error = match opened.as_mut()? {
                    Ok(reader) => match reader.next()? {
                        Ok(record) => return Some(Ok(record)),
                        Err(error) => error,
                    },
                    Err(error) => error.clone(),
                };
                opened = None;
                context.skip_if_corrupt(&path, error).err().map(Err)
            })
        };
        self.open_parts(read).flatten()
    }
}
