//! `hbase:meta`, which has a row for each table's state, and one named `TABLE,START_KEY,ID` for each of its regions.

use bytes::Bytes;
use howdah_hadoop::Error;
use parking_lot::Mutex;
use prost::Message;
use serde::{Deserialize, Serialize};

use crate::assembly::results;
use crate::cell::Row;
use crate::connection::Call;
use crate::failure::Failure;
use crate::keys::{KeyRange, LONGEST_KEY, abridged};
use crate::messages::{
    Column, RegionInfo, RegionSpecifier, ScanRequest, ScanResponse, ScanSpecification, TableState, decode_stored,
};
use crate::name::TableName;
use crate::registry::MetaFinder;
use crate::servers::{Servers, Service};

pub(crate) const META_REGION: &[u8] = b"hbase:meta,,1";
/// Sorts after the id of every region, which is a time in milliseconds.
const LAST_ID: &[u8] = b",99999999999999";
const ROWS_IN_A_LISTING: u32 = 1000;
const ROWS_IN_A_LOOKUP: u32 = 16;
const DISABLED: i32 = 1;
const DISABLING: i32 = 2;

/// A region, whose name and keys never change, and where it was last seen.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Region {
    pub(crate) name: Vec<u8>,
    pub(crate) keys: KeyRange,
    pub(crate) server: Option<String>,
}

impl Region {
    /// `None` for a row that is not a region's, and for a region that has been split.
    fn of(row: &Row) -> Option<Self> {
        let info: RegionInfo = decode_stored(row.value("info", "regioninfo")?)?;
        let keys = KeyRange { start: info.start_key, end: Some(info.end_key).filter(|end| !end.is_empty()) };
        let server = row.value("info", "server").filter(|server| !server.is_empty());
        let server = server.map(|server| String::from_utf8_lossy(server).into_owned());
        (!info.is_split && !info.is_offline).then(|| Self { name: row.key().to_vec(), keys, server })
    }

    pub(crate) fn server(&self) -> Result<&str, Failure> {
        let nowhere = || Failure::Lost(format!("the region {} is on no server", abridged(&self.name)));
        self.server.as_deref().ok_or_else(nowhere)
    }
}

pub(crate) struct Meta {
    pub(crate) servers: Servers,
    finder: MetaFinder,
    address: Mutex<Option<String>>,
}

impl Meta {
    pub(crate) fn new(servers: Servers) -> Self {
        Self { servers, finder: MetaFinder::default(), address: Mutex::default() }
    }

    /// Calls the server of `hbase:meta`, and gives its address too. After a failure the next call finds it again.
    pub(crate) async fn call<R: Message + Default>(
        &self,
        method: &'static str,
        request: &impl Message,
    ) -> Result<(R, Bytes, String), Failure> {
        let known = self.address.lock().take();
        let address = match known {
            Some(address) => address,
            None => self.finder.find(&self.servers).await?,
        };
        let call = Call { method, request, cells: &[], timeout: self.servers.settings.call_timeout };
        let (answer, cells) = self.servers.call(&address, Service::Regions, call).await?;
        *self.address.lock() = Some(address.clone());
        Ok((answer, cells, address))
    }

    /// The regions of `table` in order, which have each key once.
    pub(crate) async fn regions(&self, table: &TableName) -> Result<Vec<Region>, Failure> {
        self.check_state(table).await?;
        // A space sorts before all that a longer name could have there.
        let (start, stop) = (row_of(table, b",,"), row_of(table, b" ,,"));
        let (mut scan, mut regions) = (Some(region_scan(start, stop, false)), Vec::new());
        while let Some(page) = scan {
            let rows;
            (rows, scan) = self.page(page, ROWS_IN_A_LISTING).await?;
            regions.extend(rows.iter().filter_map(Region::of));
        }
        // The rows are not read at one moment, so a split or merge can show as a gap or an overlap.
        let mut next = Some(&[][..]);
        for region in &regions {
            if next != Some(&region.keys.start) {
                return Err(inconsistent(&region.keys.start));
            }
            next = region.keys.end.as_deref();
        }
        next.map(inconsistent).map_or(Ok(regions), Err)
    }

    /// The region that has `key`, and then some of those before it.
    pub(crate) async fn locate(&self, table: &TableName, key: &[u8]) -> Result<Vec<Region>, Failure> {
        self.check_state(table).await?;
        // No region starts at a key too long for this, since its name would not fit either.
        let room = LONGEST_KEY.saturating_sub(table.as_str().len() + 1 + LAST_ID.len());
        let start = row_of(table, &[b",", &key[..key.len().min(room)], LAST_ID].concat());
        let mut scan = Some(region_scan(start, row_of(table, b",,"), true));
        while let Some(page) = scan {
            let rows;
            (rows, scan) = self.page(page, ROWS_IN_A_LOOKUP).await?;
            let regions: Vec<_> = rows.iter().filter_map(Region::of).collect();
            match regions.first() {
                Some(nearest) if nearest.keys.contains(key) => return Ok(regions),
                Some(_) => break,
                None => {}
            }
        }
        Err(inconsistent(key))
    }

    async fn check_state(&self, table: &TableName) -> Result<(), Failure> {
        let (rows, _) = self.page(one_row(row_of(table, b""), "table", "state"), 1).await?;
        let state = rows.first().and_then(|row| row.value("table", "state")).ok_or_else(|| Error::not_found(table))?;
        match TableState::decode(state)?.state {
            DISABLED | DISABLING => Err(Error::invalid(format_args!("{table} is disabled; enable it first")).into()),
            _ => Ok(()),
        }
    }

    /// The address of the server, once it has let this user read.
    pub(crate) async fn probe(&self) -> Result<String, Failure> {
        let request = page_request(one_row(b"hbase:namespace".to_vec(), "table", "state"), 1);
        Ok(self.call::<ScanResponse>("Scan", &request).await?.2)
    }

    /// Up to `most` rows, and the scan for the rest if there may be any.
    async fn page(&self, scan: ScanSpecification, most: u32) -> Result<(Vec<Row>, Option<ScanSpecification>), Failure> {
        let (answer, cells, _) = self.call::<ScanResponse>("Scan", &page_request(scan.clone(), most)).await?;
        let rows: Vec<_> = results(&answer, &cells)?.into_iter().map(|(row, _)| row).collect();
        let rest = match (answer.has_more_in_region, rows.last()) {
            (Some(false), _) => None,
            (_, Some(last)) => Some(ScanSpecification { start: last.key().to_vec(), includes_start: false, ..scan }),
            (_, None) => return Err(Failure::Lost("a scan of hbase:meta made no progress".into())),
        };
        Ok((rows, rest))
    }
}

fn row_of(table: &TableName, suffix: &[u8]) -> Vec<u8> {
    [table.as_str().as_bytes(), suffix].concat()
}

fn one_row(key: Vec<u8>, family: &str, qualifier: &str) -> ScanSpecification {
    let columns = vec![Column { family: family.into(), qualifiers: vec![qualifier.into()] }];
    ScanSpecification { columns, includes_stop: true, ..region_scan(key.clone(), key, false) }
}

fn region_scan(start: Vec<u8>, stop: Vec<u8>, is_reversed: bool) -> ScanSpecification {
    let columns = vec![Column { family: "info".into(), qualifiers: vec!["regioninfo".into(), "server".into()] }];
    ScanSpecification { columns, start, stop, is_reversed, includes_start: true, cache_blocks: true, ..<_>::default() }
}

fn page_request(scan: ScanSpecification, rows: u32) -> ScanRequest {
    let region = Some(RegionSpecifier::named(META_REGION));
    ScanRequest { region, scan: Some(scan), rows, close: true, ..ScanRequest::default() }
}

fn inconsistent(key: &[u8]) -> Failure {
    Failure::Lost(format!("hbase:meta does not have exactly one region for the key '{}'", abridged(key)))
}
