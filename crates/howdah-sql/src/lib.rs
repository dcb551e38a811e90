//! SQL for Howdah's own driver: DataFusion plans a statement, and this cuts the plan into stages of opaque tasks.
//!
//! The driver runs those as it runs any stages, so placement, shuffle storage, retries, commit and the report are
//! those of RDD jobs. Ballista's own SQL jobs cannot give that: they repeat finished tasks whose output is safe, and
//! keep no record of attempts.
//!
//! This is a seam with the `howdah` crate. Programs use `howdah::Context::sql`.

mod batch;
mod browse;
mod change;
mod dialect;
mod distribute;
mod error;
mod execution;
mod functions;
mod input;
mod lookup;
mod physical;
mod print;
mod run;
mod scan;
mod service;
mod session;
mod settings;
mod stage;
mod table;
mod write;

pub use batch::{Batch, OPAQUE};
pub use datafusion::common::ScalarValue;
pub use error::{Error, Result};
pub use execution::{Measurement, Outline};
pub use input::{Request, ServedRows};
pub use print::Table;
pub use run::{Running, Step};
pub use scan::Scan;
pub use service::{Declaration, Insertion, Opener, ServiceTable, StatementValues, Wanted};
pub use session::{Planned, Session, Statement};
pub use stage::{Input, Readers, Source, Stage, StagePlan};
pub use write::{Delivery, Mode, Sink, Write, Written};
