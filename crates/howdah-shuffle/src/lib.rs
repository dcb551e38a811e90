//! Howdah's shuffle blocks, on local disk or in object storage.
//!
//! A map task pushes [`Block`]s of encoded records into a [`MapWriter`], which leaves one file in a [`ShuffleStore`],
//! ordered by partition. The file's index, a [`MapOutput`], goes to the driver, which gives each reducer its
//! [`FileRange`]s. The reducer streams them with [`fetch`]. Operators that outgrow their memory keep blocks in a
//! [`SpillFile`]. Every block carries a checksum.
//!
//! ```
//! # use std::sync::Arc;
//! # use futures::TryStreamExt;
//! # use howdah_shuffle::*;
//! # #[tokio::main] async fn main() -> std::result::Result<(), Box<dyn std::error::Error>> {
//! # let dir = tempfile::tempdir()?;
//! let store = ShuffleStore::local(dir.path().into());
//! let file = FileId { application: "app-1".into(), shuffle: 0, map: 0, attempt: 0 };
//! let mut writer = MapWriter::new(store.clone(), file, 2, dir.path().into());
//! writer.push(1, 3, b"abc")?;
//! let output = writer.finish().await?;
//!
//! let mut frames = fetch(vec![Arc::new(store)], vec![(0, output.file_range(1))], 48 << 20);
//! let block = frames.try_next().await?.expect("one block").decode()?;
//! assert_eq!((block.records, &block.bytes[..]), (3, &b"abc"[..]));
//! # Ok(()) }
//! ```

mod compression;
mod disk;
mod error;
mod fetch;
mod frame;
mod output;
mod runs;
mod spill;
mod store;
mod writer;

pub use compression::Compression;
pub use error::{Error, FetchError, Result};
pub use fetch::{BlockSource, Frame, fetch};
pub use frame::Block;
pub use output::{FileId, FileRange, MapOutput};
pub use spill::{SpillFile, SpillWriter};
pub use store::{ShuffleStore, Swept};
pub use writer::MapWriter;

/// Runs file IO off the async threads.
async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await?
}
