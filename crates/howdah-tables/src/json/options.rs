//! The options for reading JSON.

use serde::{Deserialize, Serialize};

use crate::Result;
use crate::options::Options;
use crate::rows::RowOptions;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct ReadOptions {
    pub(super) rows: RowOptions,
    pub(super) infers_types: bool,
    /// Whether it is for Hive's `JsonSerDe`, which also knows a column as `_col` and its position.
    pub(crate) is_hives: bool,
}

impl ReadOptions {
    pub(crate) fn new(options: &mut Options) -> Result<Self> {
        let rows = RowOptions::new(options)?;
        Ok(Self { rows, infers_types: options.flag(&["primitivesAsString"])? != Some(true), is_hives: false })
    }

    pub(crate) fn for_hive() -> Result<Self> {
        Ok(Self { is_hives: true, ..Self::new(&mut Options::new(&[("multiLine".into(), "false".into())]))? })
    }

    pub(super) fn is_multi_line(&self) -> bool {
        self.rows.is_multi_line == Some(true)
    }

    pub(crate) fn may_be_cut(&self) -> bool {
        self.rows.lines.may_be_cut() && !self.is_multi_line()
    }
}
