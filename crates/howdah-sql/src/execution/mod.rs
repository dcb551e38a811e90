//! How plans are run.

use datafusion::execution::SessionStateBuilder;

/// Registers the rules and planners, in the driver's session and in that of the tasks.
pub(crate) fn install(builder: SessionStateBuilder) -> SessionStateBuilder {
    builder
}
