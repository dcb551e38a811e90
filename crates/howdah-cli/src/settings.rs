//! `-D key=value`.

use howdah::{Builder, Error, Result};

pub(crate) fn define(builder: Builder, definitions: &[String]) -> Result<Builder> {
    definitions.iter().try_fold(builder, |builder, definition| {
        // The text is not repeated: it may be a secret whose key was left out.
        let (key, value) = definition.split_once('=').ok_or_else(|| Error::new("-D takes key=value"))?;
        Ok(builder.set(key, value))
    })
}
