//! Sends mutations in batches, each server's at the same time.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures::future::join_all;
use howdah_hadoop::{Error, Result};
use tokio::runtime::Handle;
use tokio_util::task::AbortOnDropHandle;

use crate::connection::Call;
use crate::failure::Failure;
use crate::keys::abridged;
use crate::messages::{
    Action, MultiRequest, MultiResponse, MutationHeader, RegionAction, RegionActionResult, RegionSpecifier,
};
use crate::meta::Region;
use crate::mutation::{Encoded, Mutation};
use crate::servers::Service;
use crate::table::Table;

/// A server warns of a request with more, and can be set to reject it.
const ROWS_IN_A_REQUEST: usize = 5000;
const PUT: i32 = 2;
const DELETE: i32 = 3;

/// Writes to one table. One batch is sent while the next fills, so a row's mutations arrive in their order.
pub struct Writer {
    table: Table,
    timestamp: i64,
    capacity: usize,
    runtime: Handle,
    batch: Vec<Encoded>,
    size: usize,
    sending: Option<AbortOnDropHandle<Result<()>>>,
}

impl Writer {
    /// Mutations with no timestamp of their own get `timestamp`. Batches are kept well within `memory` bytes.
    pub fn new(table: Table, timestamp: i64, memory: usize, runtime: &Handle) -> Self {
        let settings = &table.servers().settings;
        let capacity = settings.write_buffer.min(settings.largest_request / 2).min(memory / 8);
        Self { table, timestamp, capacity, runtime: runtime.clone(), batch: Vec::new(), size: 0, sending: None }
    }

    /// Adds to the batch, and gives the bytes added. Call [`Self::send`] once it [`Self::is_full`].
    pub fn add(&mut self, mutation: &Mutation) -> Result<usize> {
        let settings = &self.table.servers().settings;
        let refuse = |reason: String| {
            let (key, table) = (abridged(&mutation.key), &self.table.name);
            Error::invalid(format_args!("cannot write the row '{key}' to {table}: {reason}"))
        };
        let encoded = mutation.encode(self.timestamp, settings.largest_cell).map_err(refuse)?;
        let size = encoded.key.len() + encoded.cells.len();
        if size > settings.largest_request - self.capacity {
            return Err(refuse(format!("its {size} bytes do not fit hbase.ipc.max.request.size; use several puts")));
        }
        self.size += size + size_of::<Encoded>();
        self.batch.push(encoded);
        Ok(size)
    }

    /// Whether the batch should be sent.
    pub fn is_full(&self) -> bool {
        self.size >= self.capacity
    }

    /// Waits until the batch before has been stored, and starts to send this one.
    pub async fn send(&mut self) -> Result<()> {
        self.wait().await?;
        let (table, batch) = (self.table.clone(), std::mem::take(&mut self.batch));
        self.size = 0;
        self.sending = Some(AbortOnDropHandle::new(self.runtime.spawn(async move { store(&table, &batch).await })));
        Ok(())
    }

    /// Waits until everything has been stored.
    pub async fn finish(mut self) -> Result<()> {
        self.send().await?;
        self.wait().await
    }

    async fn wait(&mut self) -> Result<()> {
        let Some(sending) = self.sending.take() else { return Ok(()) };
        sending.await.map_err(Error::other)?
    }
}

/// A mutation, by its place in the batch, and the region to send it to.
type Routed = (Arc<Region>, usize);

async fn store(table: &Table, batch: &[Encoded]) -> Result<()> {
    let (mut waiting, mut retries) = (Vec::from_iter(0..batch.len()), table.retries());
    while !waiting.is_empty() {
        let by_server = match route(table, batch, &waiting).await {
            Ok(by_server) => by_server,
            Err(failure) => {
                retries.after(failure).await?;
                continue;
            }
        };
        let outcomes = join_all(by_server.iter().map(|(server, routed)| send_all(table, batch, server, routed))).await;
        let (left, failures): (Vec<_>, Vec<_>) = outcomes.into_iter().unzip();
        let before = std::mem::replace(&mut waiting, left.concat()).len();
        waiting.sort_unstable();
        if waiting.len() < before {
            retries.note_progress();
        }
        if let Some(failure) = failures.into_iter().flatten().min_by_key(Failure::may_pass) {
            retries.after(failure).await?;
        }
    }
    Ok(())
}

/// Groups mutations by server, and within that by region.
async fn route(table: &Table, batch: &[Encoded], waiting: &[usize]) -> Result<BTreeMap<String, Vec<Routed>>, Failure> {
    // In key order each region is looked up once, so all mutations of a row go the same way. The sort is stable.
    let mut waiting = waiting.to_vec();
    waiting.sort_by_key(|&index| &batch[index].key);
    let (mut by_server, mut rest) = (BTreeMap::<_, Vec<_>>::new(), &waiting[..]);
    while let Some(&first) = rest.first() {
        let (region, own) = (table.locate(&batch[first].key).await?, rest);
        let count = own.partition_point(|&index| region.keys.contains(&batch[index].key));
        let routed = own[..count].iter().map(|&index| (region.clone(), index));
        by_server.entry(region.server()?.to_owned()).or_default().extend(routed);
        rest = &own[count..];
    }
    Ok(by_server)
}

/// Gives the mutations that must be sent again, and why. It stops at a failure, lest later ones overtake those.
async fn send_all(table: &Table, batch: &[Encoded], server: &str, routed: &[Routed]) -> (Vec<usize>, Vec<Failure>) {
    let (mut left, mut failures) = (Vec::new(), Vec::new());
    for request in routed.chunks(ROWS_IN_A_REQUEST) {
        if !failures.is_empty() {
            left.extend(request.iter().map(|(_, index)| index));
            continue;
        }
        let regions: Vec<_> = request.chunk_by(|one, other| Arc::ptr_eq(&one.0, &other.0)).collect();
        let outcomes = send(table, batch, server, &regions).await.unwrap_or_else(|all| vec![Err(all); regions.len()]);
        for (routed, outcome) in regions.iter().zip(outcomes) {
            // Those that a region did store go again with the rest. They have their timestamps, so that is harmless.
            if let Err(failure) = outcome {
                table.doubt(&routed[0].0, &failure);
                left.extend(routed.iter().map(|(_, index)| index));
                failures.push(failure);
            }
        }
    }
    (left, failures)
}

/// One request, and how it fared in each region.
async fn send(
    table: &Table,
    batch: &[Encoded],
    server: &str,
    regions: &[&[Routed]],
) -> Result<Vec<Result<(), Failure>>, Failure> {
    let (mut request, mut cells) = (MultiRequest::default(), Vec::new());
    for routed in regions {
        let actions = routed.iter().map(|&(_, index)| {
            let Encoded { key, is_delete, timestamp, cell_count, cells: own } = &batch[index];
            cells.extend_from_slice(own);
            let (kind, cell_count) = (if *is_delete { DELETE } else { PUT }, *cell_count as i32);
            let mutation = MutationHeader { key: key.clone(), kind, timestamp: *timestamp, cell_count };
            Action { index: index as u32, mutation }
        });
        let region = RegionSpecifier::named(&routed[0].0.name);
        request.regions.push(RegionAction { region, actions: actions.collect() });
    }
    let call =
        Call { method: "Multi", request: &request, cells: &cells, timeout: table.servers().settings.call_timeout };
    let (answer, _) = table.servers().call::<MultiResponse>(server, Service::Regions, call).await?;
    if answer.regions.len() != regions.len() {
        return Err(Failure::malformed("answer").at(server));
    }
    let outcomes = answer.regions.into_iter().zip(regions).map(|(result, routed)| outcome(result, routed.len()));
    Ok(outcomes.map(|outcome| outcome.map_err(|failure| failure.at(server))).collect())
}

fn outcome(result: RegionActionResult, sent: usize) -> Result<(), Failure> {
    let answered = result.actions.len();
    let exceptions = result.exception.into_iter().chain(result.actions.into_iter().filter_map(|one| one.exception));
    match exceptions.map(Failure::from).min_by_key(Failure::may_pass) {
        Some(failure) => Err(failure),
        None if answered != sent => Err(Failure::malformed("answer")),
        None => Ok(()),
    }
}
