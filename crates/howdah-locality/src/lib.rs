//! Delay scheduling and partition grouping for Howdah, as state machines.
