//! What a driver and its copies on executors say to each other. They are one build, so none of it has a version.
//!
//! RDDs, shuffles, jobs, blobs and accumulators take their ids from one counter per application.

use crate::accumulate::Update;
pub use crate::partition::PartitionId;
use crate::registry::Parcel;
use crate::{Error, Result, StorageLevel};
use bytes::Bytes;
use howdah_shuffle::MapOutput;
use serde::{Deserialize, Serialize};

/// The blob that holds the driver's configuration.
pub const CONFIGURATION_BLOB: u64 = 0;

/// The blob that holds what is [`Delegated`]. Releasing it has a child fetch it again.
pub const CREDENTIALS_BLOB: u64 = u64::MAX;

/// A version, and the driver's user, tokens and secrets as a token file. `None` for tasks in the driver's own process.
pub type Delegated = Option<(u64, Bytes)>;

/// An encoded value, in the message or kept by the scheduler, which each executor asks for it once.
#[derive(Clone, Serialize, Deserialize)]
pub enum Payload {
    /// The value's bytes.
    Inline(Bytes),
    /// The id of the blob that holds them.
    Blob(u64),
}

/// An executor that can be sent a [`Request`].
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Peer {
    /// The executor's id.
    pub id: String,
    /// Its host.
    pub host: String,
    /// The port on which it serves blocks.
    pub port: u16,
}

/// What all tasks of a stage share. Each computes one partition of `root` and returns its records.
#[derive(Serialize, Deserialize)]
pub struct StagePlan {
    /// Tells the driver's context from every other, for the handles that it makes.
    pub context: u32,
    /// The shuffle or job that the stage computes. Accumulators count once per scope and partition.
    pub scope: u64,
    /// The last RDD.
    pub root: u64,
    /// Every RDD between the stage's inputs and `root`.
    pub rdds: Vec<RddPlan>,
    /// The [`ShuffleTable`] of each shuffle whose map outputs all exist.
    pub shuffles: Vec<(u64, Payload)>,
    /// The executors that can take second copies of cached partitions.
    pub peers: Vec<Peer>,
    /// The most bytes that one task may return.
    pub result_limit: u64,
    /// The id under which large results are stored until the driver has fetched them.
    pub results: u64,
}

/// The error for results past `howdah.driver.maxResultSize`.
pub fn result_too_large(limit: u64) -> Error {
    crate::classify::invalid(format_args!(
        "the result is larger than howdah.driver.maxResultSize ({limit} bytes); save it, read it with \
         to_local_iterator, or raise that setting"
    ))
}

/// One RDD of a stage.
#[derive(Serialize, Deserialize)]
pub struct RddPlan {
    /// Its id.
    pub id: u64,
    /// A [`crate::lineage::Operator`].
    pub operator: Parcel,
    /// If it is cached, the id under which and where. It gets a new id when what is kept goes out of date.
    pub storage: Option<(u64, StorageLevel)>,
}

/// What is particular to one attempt.
#[derive(Serialize, Deserialize)]
pub struct TaskPlan {
    /// The stage's number in the report.
    pub stage: usize,
    /// The partition of the root RDD.
    pub partition: usize,
    /// How many attempts came before.
    pub attempt: u32,
    /// Tells this attempt from every other of the application.
    pub id: u64,
    /// The oldest version of what is [`Delegated`] that will do.
    pub credentials: u64,
    /// The descriptions of the partitions that the task reads, except those that take no bytes.
    pub partitions: Vec<(PartitionId, Bytes)>,
    /// Where the driver believes that partitions are cached.
    pub cached: Vec<(PartitionId, Peer)>,
}

/// The winning output of every map task of a shuffle, in order, and the executor that serves it.
#[derive(Serialize, Deserialize)]
pub struct ShuffleTable {
    /// The executors that ran map tasks.
    pub peers: Vec<Peer>,
    /// Each output, after its index into `peers`.
    pub outputs: Vec<(usize, MapOutput)>,
}

/// The one record of a map task.
#[derive(Serialize, Deserialize)]
pub struct MapResult {
    /// Where its records are.
    pub output: MapOutput,
    /// Covers each record and its reducer, in order, and not how they were cut into blocks.
    pub checksum: u64,
}

/// Why an executor did not give bytes of a map output.
pub struct Unserved {
    /// Whether the file is missing or damaged, so that asking again is of no use.
    pub is_lost: bool,
    /// The whole message.
    pub reason: String,
}

impl From<howdah_shuffle::Error> for Unserved {
    fn from(error: howdah_shuffle::Error) -> Self {
        Self { is_lost: error.is_data_lost(), reason: error.to_string() }
    }
}

/// A task's records.
#[derive(Serialize, Deserialize)]
pub enum Returned {
    /// Blocks: how many records, and their bytes.
    Inline(Vec<(u32, Bytes)>),
    /// Too many to pass through the scheduler. The driver fetches them like a shuffle block.
    /// The number is their size before compression.
    Stored(MapOutput, u64),
}

/// Input that a task could not get, and that an earlier stage must make again.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum LostInput {
    /// A map output is missing or damaged.
    MapOutput(howdah_shuffle::FileId),
    /// This executor does not answer.
    Executor(String),
    /// A partition has left the cache, and computing it again needs a shuffle that is gone too.
    Shuffle,
}

/// What an attempt did.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[allow(missing_docs, reason = "named as in the report")]
pub struct Metrics {
    pub input_bytes: u64,
    pub output_bytes: u64,
    pub shuffle_write_bytes: u64,
    pub shuffle_read_bytes: u64,
    pub spill_bytes: u64,
    pub cache_write_bytes: u64,
    pub cache_read_bytes: u64,
}

/// What an attempt tells the driver, whether it succeeded or not.
#[derive(Default, Serialize, Deserialize)]
pub struct Notes {
    /// What it did.
    pub metrics: Metrics,
    /// Texts for the user.
    pub warnings: Vec<String>,
    /// The damaged files that it read no further, and why.
    pub skipped_files: Vec<(String, String)>,
    /// What it added to accumulators.
    pub updates: Vec<Update>,
    /// Partitions, executors, and whether that executor caches that partition.
    pub cached: Vec<(PartitionId, Peer, bool)>,
    /// The input that it missed.
    pub lost: Vec<LostInput>,
    /// The RDD in which it failed.
    pub failed_in: Option<u64>,
    /// Where it was in its input files when it failed, as a clause for the user.
    pub reading: Option<String>,
}

/// The end of an attempt: its records and the executor that holds them, or its error.
pub type Outcome = (Result<(Returned, Peer)>, Notes);

/// A request to the application's process on another executor. Its reply is a `Result` of the type that each names.
#[derive(Serialize, Deserialize)]
pub enum Request {
    /// One piece of a cached partition: `Option<CachePiece>`.
    ReadCache(PartitionId, usize),
    /// Copy a cached partition from that peer: whether the copy was kept.
    CopyCache(PartitionId, StorageLevel, Peer),
}

/// A few megabytes of a cached partition.
#[derive(Serialize, Deserialize)]
pub struct CachePiece {
    /// Blocks: how many records, and their bytes.
    pub blocks: Vec<(u32, Bytes)>,
    /// With the last piece, what computing the partition added to accumulators.
    pub last: Option<Vec<Update>>,
}

impl Returned {
    /// The size of the encoded records.
    pub fn bytes(&self) -> u64 {
        match self {
            Self::Inline(blocks) => blocks.iter().map(|block| block.1.len() as u64).sum(),
            Self::Stored(_, bytes) => *bytes,
        }
    }
}
