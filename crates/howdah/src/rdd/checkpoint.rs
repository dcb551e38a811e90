//! Checkpoints: an RDD's records in reliable storage, which then stand in for its lineage.
//!
//! A checkpoint is a committed folder with a file for each partition. A file is one checksummed Zstandard stream of
//! a header line, `howdah checkpoint VERSION: partition INDEX of COUNT`, and then for each record its length, as a
//! little-endian u64, and its self-describing encoding.

use crate::driver::Origin;
use crate::sources::position::{self, Unit};
use crate::{Context, CustomRdd, Data, Location, Output, Partitioning, Rdd, Records, Result, TaskContext};
use howdah_core::position::{Counted, Cursor};
use howdah_core::{classify, described};
use howdah_hadoop::input::{InputSplit, SplitReader};
use howdah_hadoop::{FilePath, OutputTarget};
use serde::{Deserialize, Serialize};
use std::io::{self, BufRead, BufReader, BufWriter, Read, Write};
use std::marker::PhantomData;

const VERSION: u32 = 1;
const EXTENSION: &str = ".checkpoint";
/// The quickest of the ordinary levels.
const COMPRESSION_LEVEL: i32 = 1;

fn header(index: usize, partitions: usize) -> String {
    format!("howdah checkpoint {VERSION}: partition {index} of {partitions}\n")
}

impl<T: Data> Rdd<T> {
    /// As [`Self::checkpoint_to`], in a new folder under `howdah.checkpoint.dir`.
    #[track_caller]
    pub fn checkpoint(&self) -> Result<()> {
        let (origin, driver) = (Origin::here("checkpoint"), &self.context().driver);
        let unset = || {
            classify::invalid(format_args!(
                "{origin}: set howdah.checkpoint.dir to a folder in HDFS or S3, or call checkpoint_to"
            ))
        };
        let dir = driver.settings.checkpoint_dir.as_ref().ok_or_else(unset)?;
        if self.checkpoint_folder().is_some() {
            return Ok(());
        }
        self.checkpoint_at(
            origin,
            Output::new(dir.join(&format!("{}/rdd-{}", driver.connect()?.application(), self.node.id)).to_string()),
        )
    }

    /// Writes the records to `folder` now, and from then on reads them from there, so that no failure reaches further
    /// back. Order and partitioner stay as they are.
    ///
    /// Howdah never removes a checkpoint. Any later program can read it with [`Context::checkpoint_file`].
    #[track_caller]
    pub fn checkpoint_to(&self, folder: impl AsRef<str>) -> Result<()> {
        self.checkpoint_at(Origin::here("checkpoint"), Output::new(folder.as_ref()))
    }

    fn checkpoint_at(&self, origin: Origin, output: Output) -> Result<()> {
        let partitions = self.all_partitions(origin)?.len();
        self.save_parts(origin, &output, EXTENSION, partitions, |partitions, records, here, part| {
            let mut compressed = zstd::Encoder::new(part, COMPRESSION_LEVEL)?;
            compressed.include_checksum(true)?;
            let (mut out, mut encoded) = (BufWriter::new(compressed), Vec::new());
            out.write_all(header(here.index, partitions).as_bytes())?;
            for record in records {
                encoded.clear();
                described::append(&record, &mut encoded).map_err(classify::invalid)?;
                out.write_all(&(encoded.len() as u64).to_le_bytes())?;
                out.write_all(&encoded)?;
            }
            out.into_inner().map_err(io::IntoInnerError::into_error)?.finish()?;
            Ok(())
        })?;
        let stored = self.context().read_checkpoint::<T>(origin, &output.folder, self.partitioner()?);
        self.node.replace(stored.node.body()?);
        *self.node.checkpoint.lock() = Some(output.folder);
        Ok(())
    }

    /// The folder of its checkpoint, if it has one.
    pub fn checkpoint_folder(&self) -> Option<String> {
        self.node.checkpoint.lock().clone()
    }
}

impl Context {
    /// The records of a checkpoint, from this release or an earlier one.
    ///
    /// Fields are stored by name, so `T` may have gained optional fields or lost some since.
    #[track_caller]
    pub fn checkpoint_file<T: Data>(&self, folder: impl AsRef<str>) -> Rdd<T> {
        self.read_checkpoint(Origin::here("checkpoint_file"), folder.as_ref(), None)
    }

    fn read_checkpoint<T: Data>(&self, origin: Origin, folder: &str, partitioning: Option<Partitioning>) -> Rdd<T> {
        let (context, folder) = (self.clone(), folder.to_owned());
        Rdd::deferred(self, origin, move || {
            let splits = context.block_on(list_parts(&context, &folder));
            let splits = splits.map_err(|error| context.point_to_default_file_system(&folder, error))?;
            let stored =
                Checkpoint { count: splits.len(), splits, partitioning: partitioning.clone(), record: PhantomData };
            Ok(Rdd::define(&context, origin, stored))
        })
    }
}

/// One split for each partition, in order.
async fn list_parts(context: &Context, folder: &str) -> Result<Vec<InputSplit>> {
    let (folder, file_systems) = (FilePath::parse(folder, context.configuration())?, context.file_systems());
    let mut files = file_systems.get(&folder).await?.list(&folder).await?;
    let complete = files.iter().any(|file| file.path.name() == OutputTarget::SUCCESS);
    files.retain(|file| !file.path.name().starts_with(['_', '.']));
    if !complete || files.iter().any(|file| !file.path.name().ends_with(EXTENSION)) {
        return Err(classify::invalid(format_args!(
            "{folder} is not a whole checkpoint: it should hold _SUCCESS and part-*{EXTENSION} files only"
        )));
    }
    files.sort_by_cached_key(|file| (file.path.name().len(), file.path.clone()));
    Ok(files.iter().map(InputSplit::of_file).collect())
}

#[derive(Serialize, Deserialize)]
#[serde(bound = "")]
struct Checkpoint<T> {
    count: usize,
    #[serde(skip)]
    splits: Vec<InputSplit>,
    #[serde(skip)]
    partitioning: Option<Partitioning>,
    record: PhantomData<fn() -> T>,
}

impl<T: Data> CustomRdd for Checkpoint<T> {
    type Item = T;
    type Partition = InputSplit;

    fn partitions(&self, _: &Context) -> Result<Vec<InputSplit>> {
        Ok(self.splits.clone())
    }

    fn compute(self, index: usize, split: InputSplit, task: &TaskContext) -> Result<Records<T>> {
        position::note_opened(&split, &task.0);
        let file = &split.parts()[0];
        let mut part =
            Part { input: BufReader::new(zstd::Decoder::with_buffer(task.input().open(file))?), encoded: Vec::new() };
        part.check_header(&header(index, self.count)).map_err(|error| part.explain(error))?;
        let records = std::iter::from_fn(move || part.next_record().map_err(|error| part.explain(error)).transpose());
        Ok(Records::try_new(Counted(records, Cursor::new(Unit::Record.locator(file), 0))))
    }

    fn partitioner(&self) -> Result<Option<Partitioning>> {
        Ok(self.partitioning.clone())
    }

    fn preferred_locations(&self, _: usize, split: &InputSplit) -> Vec<Location> {
        Location::of_split(split)
    }
}

struct Part {
    input: BufReader<zstd::Decoder<'static, SplitReader>>,
    encoded: Vec<u8>,
}

impl Part {
    fn check_header(&mut self, expected: &str) -> io::Result<()> {
        let mut found = String::new();
        self.input.by_ref().take(2 * expected.len() as u64).read_line(&mut found)?;
        let hint = "a part file is missing, or the checkpoint comes from a later release";
        if found == expected {
            Ok(())
        } else {
            Err(io::Error::other(format!("it starts {found:?}, not {expected:?}; {hint}")))
        }
    }

    fn next_record<T: Data>(&mut self) -> io::Result<Option<T>> {
        if self.input.fill_buf()?.is_empty() {
            return Ok(None);
        }
        let mut length = [0; 8];
        self.input.read_exact(&mut length)?;
        self.encoded.clear();
        // The buffer grows with the bytes that arrive, not with what a damaged length claims.
        self.input.by_ref().take(u64::from_le_bytes(length)).read_to_end(&mut self.encoded)?;
        let mismatch = |error| {
            io::Error::other(format!("a record is damaged, or is not a {}: {error}", std::any::type_name::<T>()))
        };
        described::from_bytes(&self.encoded).map(Some).map_err(mismatch)
    }

    fn explain(&self, error: io::Error) -> howdah_hadoop::Error {
        let file = self.input.get_ref().get_ref();
        file.explain(file.position(), error)
    }
}
