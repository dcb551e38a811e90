//! The state of a job, stage or attempt.

use serde::Serialize;

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Status {
    Running,
    Succeeded,
    Failed,
    /// Cancelled by the driver.
    Killed,
    /// Its executor went away.
    Lost,
}
