//! Howdah's shuffle blocks, on local disk or in object storage.
