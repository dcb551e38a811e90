//! Tests that drive the `howdah` program, as a user at a shell would.

mod bad_input;
mod cp;
mod examples;
mod jobs;
mod limits;
mod ls;
mod main_job;
mod man;
mod manual;
mod monitoring;
mod new;
mod recipes;
mod s3_commit;
mod servers;
mod sql;
mod sweep;
mod terminal;
