//! Reads a split, following its keys to whichever regions have them by then.

use std::fmt;
use std::sync::Arc;

use howdah_hadoop::{Error, Result};
use serde::{Deserialize, Serialize};
use tokio::runtime::Handle;
use tokio::sync::mpsc;

use crate::assembly::{Assembly, TooWide, results};
use crate::cell::Row;
use crate::connection::Call;
use crate::failure::{Failure, Retries};
use crate::filter;
use crate::keys::{KeyRange, LONGEST_KEY, abridged};
use crate::messages::{Column, RegionSpecifier, ScanRequest, ScanResponse, ScanSpecification, TimeRange};
use crate::meta::Region;
use crate::scan::{Columns, Scan};
use crate::servers::Service;
use crate::table::{Split, Table};

/// A scan, with what only makes it cheaper.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Reading {
    /// Which cells there are.
    #[serde(serialize_with = "Scan::serialize_for_tasks")]
    pub scan: Scan,
    /// Those that the reader will look at, if not all. Others may then be left out, though never a whole row.
    pub needed: Option<Columns>,
    /// How many rows the reader expects to take.
    pub limit: Option<usize>,
}

/// Its first few ranges of keys, as `[start, end)`.
impl fmt::Display for Reading {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const SHOWN: usize = 4;
        let keys = self.scan.keys();
        for KeyRange { start, end } in keys.ranges().iter().take(SHOWN) {
            write!(f, "[{}, {})", abridged(start), abridged(end.as_deref().unwrap_or_default()))?;
        }
        match keys.ranges().len() {
            0 => f.write_str("none"),
            1..=SHOWN => Ok(()),
            count => write!(f, " and {} more", count - SHOWN),
        }
    }
}

/// The rows of a split, in key order. One answer is fetched ahead. Dropping it ends the scan.
pub struct Scanner(mpsc::Receiver<Result<Option<Vec<Row>>>>);

impl Scanner {
    /// Starts to read on `runtime`. Answers and rows are kept well within `memory` bytes.
    pub fn start(table: Table, reading: Reading, split: Split, memory: usize, runtime: &Handle) -> Self {
        let (sender, receiver) = mpsc::channel(1);
        runtime.spawn(async move {
            let mut fetcher = Fetcher::new(table, &reading, memory, sender);
            let outcome = fetcher.read(split).await;
            _ = fetcher.sender.send(outcome.map(|()| None)).await;
        });
        Self(receiver)
    }

    /// Some more rows, or `None` once, at the end. They share a buffer, which lives as long as any of them.
    pub async fn next(&mut self) -> Result<Option<Vec<Row>>> {
        self.0.recv().await.unwrap_or_else(|| Err(Error::other("a scan of HBase stopped before its end")))
    }
}

struct Fetcher {
    table: Table,
    specification: ScanSpecification,
    rows_in_answer: u32,
    widest_row: usize,
    assembly: Assembly,
    retries: Retries,
    sender: mpsc::Sender<Result<Option<Vec<Row>>>>,
}

impl Fetcher {
    fn new(table: Table, reading: &Reading, memory: usize, sender: mpsc::Sender<Result<Option<Vec<Row>>>>) -> Self {
        let Reading { scan, needed, limit } = reading;
        let column = |(family, qualifiers): (&Vec<u8>, &Option<_>)| Column {
            family: family.clone(),
            qualifiers: qualifiers.iter().flatten().cloned().collect(),
        };
        let specification = ScanSpecification {
            columns: scan.columns.0.iter().map(column).collect(),
            filter: if scan.is_keys_only {
                Some(filter::keys_only())
            } else {
                needed.as_ref().map(filter::first_cell_or)
            },
            times: scan.times.as_ref().map(|times| TimeRange { from: times.start, to: times.end }),
            versions: scan.versions.map(|versions| versions.min(i32::MAX as u32)),
            answer_size: Some(table.servers().settings.answer_size.min(memory / 16).max(1) as u64),
            // One pass over a table would push the blocks of other users out of the servers' caches.
            cache_blocks: false,
            ..ScanSpecification::default()
        };
        // A row is held twice while it is joined, and the next may be on its way.
        let widest_row = memory / 4;
        let assembly = Assembly::new((!scan.is_in_parts).then_some(widest_row));
        let rows_in_answer = limit.unwrap_or(usize::MAX).clamp(1, i32::MAX as usize) as u32;
        Self { retries: table.retries(), table, specification, rows_in_answer, widest_row, assembly, sender }
    }

    async fn read(&mut self, split: Split) -> Result<()> {
        self.table.remember(Arc::new(split.region));
        for range in split.keys.ranges() {
            let mut left = Some(range.clone());
            while let Some(keys) = left.filter(|_| !self.sender.is_closed()) {
                let start = match self.read_first_region(&keys).await {
                    Ok(end) => {
                        self.retries.note_progress();
                        end
                    }
                    Err(failure) => {
                        self.retries.after(failure).await?;
                        Some(self.assembly.restart().unwrap_or_default())
                    }
                };
                left = start.and_then(|start| keys.overlap(&KeyRange { start, end: None }));
            }
        }
        Ok(())
    }

    /// Reads those of `keys` that are in the region of the first, and gives that region's end.
    async fn read_first_region(&mut self, keys: &KeyRange) -> Result<Option<Vec<u8>>, Failure> {
        let region = self.table.locate(&keys.start).await?;
        let mut request = ScanRequest {
            region: Some(RegionSpecifier::named(&region.name)),
            scan: Some(self.bounded(keys)),
            rows: self.rows_in_answer,
            takes_parts: true,
            takes_heartbeats: true,
            sequence: Some(0),
            ..ScanRequest::default()
        };
        let outcome = self.follow(&region, &mut request).await;
        if let Err(failure) = &outcome {
            self.table.doubt(&region, failure);
        }
        // A scanner that is left open holds the region's files until its lease ends.
        if request.scanner_id.is_some() && !outcome.as_ref().is_err_and(Failure::may_pass) {
            let close = ScanRequest { scanner_id: request.scanner_id, close: true, ..ScanRequest::default() };
            _ = self.call(&region, &close).await;
        }
        outcome.map(|()| region.keys.end.clone())
    }

    /// Repeats `request` until the region has no more, or the reader has left. It has an id while a scanner is open.
    async fn follow(&mut self, region: &Region, request: &mut ScanRequest) -> Result<(), Failure> {
        loop {
            let (answer, cells) = self.call(region, request).await?;
            let has_more = answer.has_more_in_region.zip(answer.has_more).map(|(here, anywhere)| here && anywhere);
            let has_more = has_more.ok_or_else(|| Failure::Lost("the scanner was closed".into()))?;
            request.scanner_id = request.scanner_id.or(answer.scanner_id).filter(|_| has_more);
            (request.region, request.scan, request.sequence) = (None, None, request.sequence.map(|last| last + 1));

            let rows = self.assembly.accept(results(&answer, &cells)?, !has_more).map_err(|row| self.too_wide(row))?;
            if !rows.is_empty() {
                self.retries.note_progress();
                _ = self.sender.send(Ok(Some(rows))).await;
            }
            if !has_more || self.sender.is_closed() {
                return Ok(());
            }
        }
    }

    async fn call(&self, region: &Region, request: &ScanRequest) -> Result<(ScanResponse, bytes::Bytes), Failure> {
        let servers = self.table.servers();
        let call = Call { method: "Scan", request, cells: &[], timeout: servers.settings.scan_timeout };
        servers.call(region.server()?, Service::Regions, call).await
    }

    fn bounded(&self, keys: &KeyRange) -> ScanSpecification {
        // A server refuses a bound that is longer than any key, and no key lies between it and its longest prefix.
        let shortened = |key: &[u8]| (key[..key.len().min(LONGEST_KEY)].to_vec(), key.len() > LONGEST_KEY);
        let (start, excludes_start) = shortened(&keys.start);
        let (stop, includes_stop) = match keys.end.as_deref() {
            // In this form a server sees that one row is wanted, and asks its Bloom filters.
            Some([only @ .., 0]) if !only.is_empty() && *only == *start => (start.clone(), true),
            end => shortened(end.unwrap_or_default()),
        };
        ScanSpecification { start, stop, includes_start: !excludes_start, includes_stop, ..self.specification.clone() }
    }

    fn too_wide(&self, TooWide(key): TooWide) -> Error {
        let reason = format!(
            "the row '{}' is over {} bytes, a quarter of the task's memory; read fewer columns, raise \
             howdah.executor.memory, or in a program use Scan::in_parts",
            abridged(&key),
            self.widest_row
        );
        Error::limit(&self.table.name, reason)
    }
}
