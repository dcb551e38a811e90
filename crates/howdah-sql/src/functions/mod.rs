//! The functions that statements may call.

use datafusion::execution::SessionStateBuilder;

/// Registers the functions, in the driver's session and in that of the tasks.
pub(crate) fn install(builder: SessionStateBuilder) -> SessionStateBuilder {
    builder
}
