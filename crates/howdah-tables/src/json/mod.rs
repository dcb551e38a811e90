//! JSON files: an object on each line, or objects and arrays of them over several lines.

mod infer;
mod read;
mod records;
mod tape;
mod write;

use serde::{Deserialize, Serialize};

pub(crate) use self::infer::columns;
pub(crate) use self::read::read;
pub(crate) use self::write::WriteOptions;
pub use self::write::write_json_lines;
use crate::Result;
use crate::options::Options;
use crate::rows::RowOptions;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct ReadOptions {
    rows: RowOptions,
    infers_types: bool,
}

impl ReadOptions {
    pub(crate) fn new(options: &mut Options) -> Result<Self> {
        Ok(Self { rows: RowOptions::new(options)?, infers_types: options.flag(&["primitivesAsString"])? != Some(true) })
    }

    fn is_multi_line(&self) -> bool {
        self.rows.is_multi_line == Some(true)
    }

    pub(crate) fn may_be_cut(&self) -> bool {
        self.rows.lines.may_be_cut() && !self.is_multi_line()
    }
}
