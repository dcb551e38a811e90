//! The reducer's side: streams ranges of map outputs in a fixed order, reading ahead within a budget.
//!
//! The inputs are cut into waves of consecutive bytes. A wave is one spawned task, which makes one request to each
//! source that it needs. Waves start while they fit the budget, and are consumed in order.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use futures::StreamExt;
use futures::stream::BoxStream;
use tokio::runtime::Handle;
use tokio_util::task::AbortOnDropHandle;

use crate::frame::{Deframer, RawFrame};
use crate::{Block, Error, FetchError, FileRange, Result};

const LARGEST_WAVE: u64 = 8 << 20;
/// The budget is cut into at least this many waves, so that some are on their way while one is consumed.
const FEWEST_WAVES: u64 = 5;
/// Keeps a request small when the blocks are tiny.
const MOST_RANGES_IN_A_WAVE: usize = 1024;

/// Somewhere that map outputs can be read from: a store, or an executor that serves its own.
#[async_trait]
pub trait BlockSource: Send + Sync {
    /// The bytes of each range, in the same order.
    async fn read(&self, ranges: &[FileRange]) -> Result<Vec<Bytes>>;
}

/// Each input's range, with the index of its source.
type Inputs = Arc<[(usize, FileRange)]>;

/// A fetched block that is not checked or decompressed yet.
#[derive(Debug)]
pub struct Frame {
    inputs: Inputs,
    input: usize,
    raw: RawFrame,
}

impl Frame {
    /// The index of the input that it came from.
    pub fn input(&self) -> usize {
        self.input
    }

    /// Its size in the file.
    pub fn stored_bytes(&self) -> u64 {
        self.raw.stored_bytes()
    }

    /// Checks the checksum and decompresses, on the caller's thread.
    ///
    /// The block may share the memory of a whole request, so copy what is to be kept for long.
    pub fn decode(self) -> Result<Block, FetchError> {
        let Self { inputs, input, raw } = self;
        raw.decode().map_err(|reason| FetchError { input, error: Error::damaged(&inputs[input].1.file, reason) })
    }
}

/// Streams the blocks of `inputs`, strictly in that order. Each input is an index into `sources` and a range of whole
/// blocks.
///
/// Reading starts at once and runs ahead of the consumer by at most `max_in_flight` bytes, in requests of at most
/// 8 MiB. A block that spans requests is put together in memory besides. The first error ends the stream, and
/// dropping the stream cancels its requests.
///
/// # Panics
///
/// If it is called outside a tokio runtime. The stream can be polled from any thread.
pub fn fetch(
    sources: Vec<Arc<dyn BlockSource>>,
    inputs: Vec<(usize, FileRange)>,
    max_in_flight: u64,
) -> BoxStream<'static, Result<Frame, FetchError>> {
    let mut fetcher = Fetcher {
        runtime: Handle::current(),
        sources: sources.into(),
        inputs: inputs.into(),
        wave_limit: (max_in_flight / FEWEST_WAVES).clamp(1, LARGEST_WAVE),
        budget: max_in_flight.max(1),
        planned_inputs: 0,
        planned_bytes: 0,
        waves: VecDeque::new(),
        arrived: Vec::new().into_iter(),
        arrived_bytes: 0,
        input: 0,
        deframer: Deframer::default(),
    };
    fetcher.start_waves();
    futures::stream::try_unfold(fetcher, |mut fetcher| async {
        Ok(fetcher.next_frame().await?.map(|frame| (frame, fetcher)))
    })
    .fuse()
    .boxed()
}

/// The part of an input that falls in one wave.
struct Piece {
    input: usize,
    source: usize,
    range: FileRange,
}

/// The bytes of a piece, with its input.
type Arrival = (usize, Result<Bytes>);

struct Wave {
    first_input: usize,
    bytes: u64,
    task: AbortOnDropHandle<Vec<Arrival>>,
}

struct Fetcher {
    runtime: Handle,
    sources: Arc<[Arc<dyn BlockSource>]>,
    inputs: Inputs,
    wave_limit: u64,
    /// What is left of `max_in_flight`.
    budget: u64,
    /// Waves cover this many whole inputs, and `planned_bytes` of the next.
    planned_inputs: usize,
    planned_bytes: u64,
    waves: VecDeque<Wave>,
    /// The rest of the wave that is being consumed, which counts in full until it is used up.
    arrived: std::vec::IntoIter<Arrival>,
    arrived_bytes: u64,
    /// The input that `deframer` works on.
    input: usize,
    deframer: Deframer,
}

impl Fetcher {
    async fn next_frame(&mut self) -> Result<Option<Frame>, FetchError> {
        loop {
            let input = self.input;
            match self.deframer.next() {
                Ok(Some(raw)) => return Ok(Some(Frame { inputs: self.inputs.clone(), input, raw })),
                Ok(None) => {}
                Err(reason) => {
                    return Err(FetchError { input, error: Error::damaged(&self.inputs[input].1.file, reason) });
                }
            }
            let Some((input, chunk)) = self.next_arrival().await else { return Ok(None) };
            if self.deframer.outstanding() == 0 {
                self.input = input;
                self.deframer = Deframer::new(self.inputs[input].1.length());
            }
            self.deframer.feed(chunk.map_err(|error| FetchError { input, error })?);
        }
    }

    async fn next_arrival(&mut self) -> Option<Arrival> {
        loop {
            if let Some(arrival) = self.arrived.next() {
                return Some(arrival);
            }
            self.budget += std::mem::take(&mut self.arrived_bytes);
            self.start_waves();
            let wave = self.waves.pop_front()?;
            self.arrived_bytes = wave.bytes;
            self.arrived =
                wave.task.await.unwrap_or_else(|cause| vec![(wave.first_input, Err(cause.into()))]).into_iter();
        }
    }

    fn start_waves(&mut self) {
        while self.budget >= self.wave_limit {
            let pieces = self.plan_wave();
            let Some(&Piece { input: first_input, .. }) = pieces.first() else { return };
            let bytes = pieces.iter().map(|piece| piece.range.length()).sum();
            self.budget -= bytes;
            let task = AbortOnDropHandle::new(self.runtime.spawn(read_wave(self.sources.clone(), pieces)));
            self.waves.push_back(Wave { first_input, bytes, task });
        }
    }

    fn plan_wave(&mut self) -> Vec<Piece> {
        let mut pieces = Vec::new();
        let mut room = self.wave_limit;
        while room > 0
            && pieces.len() < MOST_RANGES_IN_A_WAVE
            && let Some((source, whole)) = self.inputs.get(self.planned_inputs)
        {
            let left = whole.length() - self.planned_bytes;
            // An input that would fit a wave of its own is not cut, which saves a request.
            if left > room && left <= self.wave_limit {
                break;
            }
            let (start, length) = (whole.range.start + self.planned_bytes, left.min(room));
            if length > 0 {
                let range = FileRange { file: whole.file.clone(), range: start..start + length };
                pieces.push(Piece { input: self.planned_inputs, source: *source, range });
            }
            room -= length;
            self.planned_bytes += length;
            if length == left {
                self.planned_inputs += 1;
                self.planned_bytes = 0;
            }
        }
        pieces
    }
}

/// Reads the pieces, and returns them in order. What comes after a failure is not to be used.
async fn read_wave(sources: Arc<[Arc<dyn BlockSource>]>, pieces: Vec<Piece>) -> Vec<Arrival> {
    let mut requests = BTreeMap::<usize, (Vec<usize>, Vec<FileRange>)>::new();
    for Piece { input, source, range } in pieces {
        let (inputs, ranges) = requests.entry(source).or_default();
        inputs.push(input);
        ranges.push(range);
    }
    let sources = &sources;
    let answers = requests.into_iter().map(|(source, (inputs, ranges))| async move {
        let chunks = match sources.get(source) {
            Some(source) => read_until_failure(source.as_ref(), &ranges).await,
            None => vec![Err(Error::other(format_args!("{} has no source", ranges[0].file)))],
        };
        inputs.into_iter().zip(chunks)
    });
    let mut arrivals: Vec<Arrival> = futures::future::join_all(answers).await.into_iter().flatten().collect();
    arrivals.sort_by_key(|(input, _)| *input);
    arrivals
}

/// Reads the ranges up to the first that fails.
///
/// A failed request does not say which of its ranges is at fault, and blaming the wrong one would rerun the wrong map
/// task. So reading starts again with one range and doubles. A dead source costs only one more request.
async fn read_until_failure(source: &dyn BlockSource, ranges: &[FileRange]) -> Vec<Result<Bytes>> {
    let mut chunks = Vec::with_capacity(ranges.len());
    let mut step = ranges.len();
    while chunks.len() < ranges.len() {
        let request = &ranges[chunks.len()..ranges.len().min(chunks.len() + step)];
        match read_exactly(source, request).await {
            Ok(answer) => {
                chunks.extend(answer.into_iter().map(Ok));
                step *= 2;
            }
            Err(_) if request.len() > 1 => step = 1,
            Err(error) => {
                chunks.push(Err(error));
                break;
            }
        }
    }
    chunks
}

async fn read_exactly(source: &dyn BlockSource, ranges: &[FileRange]) -> Result<Vec<Bytes>> {
    let chunks = source.read(ranges).await?;
    if !chunks.iter().map(|chunk| chunk.len() as u64).eq(ranges.iter().map(FileRange::length)) {
        return Err(Error::damaged(&ranges[0].file, "a read gave the wrong number of bytes"));
    }
    Ok(chunks)
}
