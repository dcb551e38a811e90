//! What runs inside a Howdah task.
