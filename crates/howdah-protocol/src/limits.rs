//! Sizes and times that both ends of a connection keep to.

use std::time::Duration;

/// The most bytes in a stage's common part, and in each task's body. Larger values travel as blobs.
pub const MAX_BODY_BYTES: usize = 256 << 10;
/// The most bytes in a task's outcome.
pub const MAX_OUTCOME_BYTES: usize = 4 << 20;
/// The most bytes in a request to an executor, and in its answer.
pub const MAX_ANSWER_BYTES: usize = 64 << 20;
/// The most bytes in a blob.
pub const MAX_BLOB_BYTES: usize = 2 << 30;
/// The most bytes in one gRPC message. Ballista sends all the tasks that fill an executor in one.
pub const MAX_MESSAGE_BYTES: usize = 1 << 30;
/// The size of the parts of a blob, an artifact or a task list.
pub const PART_BYTES: usize = 1 << 20;

/// How long a process may stay silent before it is given up, as in Spark. One that ends is noticed at once.
pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(120);
/// The longest timeout. Clocks overflow at the longest `Duration`.
pub const NEVER: Duration = Duration::from_secs(365 * 24 * 3600);

/// Holds a whole shuffle request, so that a transfer never waits for a round trip.
pub const STREAM_WINDOW: u32 = 16 << 20;
/// Far above the stream window, so that streams which nobody reads do not stall the others.
pub const CONNECTION_WINDOW: u32 = 1 << 30;
/// The size of an HTTP/2 frame.
pub const FRAME_BYTES: u32 = 1 << 20;
/// HTTP/2 closes a connection after 20 early cancellations by default, and a driver may cancel far more at once.
pub const MAX_EARLY_CANCELLATIONS: usize = 100_000;
