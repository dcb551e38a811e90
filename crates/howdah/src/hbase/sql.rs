//! An HBase table in SQL, as Hive's storage handler declares it.

use super::address::Address;
use super::read::{Decode, Regions};
use super::write::{Encode, save};
use crate::driver::Origin;
use crate::sql::served::{Scanned, Served};
use crate::{Context, Rdd, Result};
use arrow_schema::SchemaRef;
use howdah_core::classify;
use howdah_hbase::{Mapping, Mutation, Row, Settings, TableName};
use howdah_sql::{Batch, Declaration, Insertion, Wanted};
use serde::{Deserialize, Serialize};

/// With these a table names another HBase than that of `hbase-site.xml`.
const CLUSTER_KEYS: [&str; 3] =
    ["hbase.zookeeper.quorum", "hbase.zookeeper.property.clientPort", "zookeeper.znode.parent"];

struct MappedTable {
    context: Context,
    address: Address,
    mapping: Mapping,
}

pub(crate) fn open(context: &Context, declaration: &Declaration) -> Result<Box<dyn Served>> {
    let Declaration { location, options, columns, .. } = declaration;
    let mapping = Mapping::new(columns, options).map_err(classify::invalid)?;
    let name =
        options.get("hbase.table.name").map_or(location.strip_prefix("hbase:").unwrap_or(location), String::as_str);
    let mut conf = context.configuration().clone();
    for (key, value) in options {
        CLUSTER_KEYS.iter().filter(|known| known.eq_ignore_ascii_case(key)).try_for_each(|key| conf.set(key, value))?;
    }
    let address = Address { name: TableName::parse(name)?, settings: Settings::load(&conf)? };
    context.block_on(address.open(context.configuration())?.check())?;
    Ok(Box::new(MappedTable { context: context.clone(), address, mapping }))
}

impl Served for MappedTable {
    fn schema(&self) -> SchemaRef {
        self.mapping.schema()
    }

    fn scan(&self, origin: Origin, wanted: &Wanted) -> Result<Scanned> {
        let reading = self.mapping.reading(&wanted.columns, &wanted.condition, wanted.limit);
        let description = format!("hbase:{}, keys={reading}", self.address.name.as_str());
        let mapping = self.mapping.project(&wanted.columns).map_err(classify::invalid)?;
        let decoder = Batches(InZone { mapping, zone: wanted.zone.clone() }, wanted.batch_rows.max(1));
        let rows = Rdd::define(&self.context, origin, Regions { address: self.address.clone(), reading, decoder });
        Ok(Scanned { rows, description, estimated_rows: None })
    }

    fn insert(&self, origin: Origin, rows: &Rdd<Batch>, insertion: &Insertion) -> Result<u64> {
        if insertion.overwrite {
            return Err(classify::invalid(format_args!(
                "INSERT OVERWRITE cannot remove the old rows of {}; INSERT INTO replaces the cells that it writes",
                self.address.name
            )));
        }
        save(rows, origin, self.address.clone(), InZone { mapping: self.mapping.clone(), zone: insertion.zone.clone() })
    }
}

/// A mapping, and the time zone of its text.
#[derive(Serialize, Deserialize)]
struct InZone {
    mapping: Mapping,
    zone: String,
}

impl Encode<Batch> for InZone {
    fn encode(&self, batch: Batch) -> Result<impl IntoIterator<Item = Mutation>> {
        Ok(self.mapping.encode(&batch.0, &self.zone).map_err(classify::invalid)?.into_iter().map(Mutation::from))
    }
}

/// Batches of up to this many rows.
#[derive(Serialize, Deserialize)]
struct Batches(InZone, usize);

impl Decode for Batches {
    type Record = Batch;

    fn decode(&self, rows: Vec<Row>) -> Result<impl Iterator<Item = Batch> + use<>> {
        let Self(InZone { mapping, zone }, size) = self;
        let batches = rows.chunks(*size).map(|rows| mapping.decode(rows, zone).map(Batch).map_err(classify::invalid));
        Ok(batches.collect::<Result<Vec<_>>>()?.into_iter())
    }
}
