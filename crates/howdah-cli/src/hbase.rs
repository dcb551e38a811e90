//! `count` and `splits` of `hbase:TABLE`.

use howdah::hbase::Scan;
use howdah::{Context, Result};
use howdah_hbase::{Cluster, Settings, TableName, printable};
use serde_json::json;
use std::io::Write;

const SCHEME: &str = "hbase:";

pub(crate) fn table_in(path: &str) -> Option<&str> {
    path.strip_prefix(SCHEME)
}

pub(crate) fn rows_by_region(context: &Context, table: &str) -> Result<Vec<u64>> {
    context.hbase_table(table, Scan::new().keys_only()).map_partitions(|rows| [rows.count() as u64]).collect()
}

/// Keys are printed as HBase's shell prints them, and are empty at either end of the table.
pub(crate) fn splits(context: &Context, table: &str, as_json: bool, out: &mut impl Write) -> Result<()> {
    let (name, conf, path) = (TableName::parse(table)?, context.configuration(), format!("{SCHEME}{table}"));
    let table = Cluster::new(&Settings::load(conf)?, conf)?.table(name);
    for (partition, split) in context.block_on(table.splits(&Scan::new()))?.iter().enumerate() {
        let (keys, hosts) = (split.region_keys(), Vec::from_iter(split.host()));
        let [region, start, end] =
            [split.region_name(), &keys.start, keys.end.as_deref().unwrap_or_default()].map(printable);
        let fields =
            json!({"partition": partition, "path": path, "region": region, "start": start, "end": end, "hosts": hosts});
        match as_json {
            true => writeln!(out, "{fields}"),
            false => writeln!(out, "{partition}\t{path}\t{start}\t{end}\t{}", hosts.join(",")),
        }?;
    }
    Ok(())
}
