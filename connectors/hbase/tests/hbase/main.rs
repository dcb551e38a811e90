//! The connector against the testbed's HBase, with HBase's own client on the other side.

mod faults;
mod finding;
mod reading;
mod writing;

use std::sync::LazyLock;

use howdah_hadoop::{Configuration, Result};
use howdah_hbase::{
    Cluster, Mutation, Reading, Row, Scan, Scanner, Settings, Split, Table, TableName, Writer, printable,
};
use howdah_integration::{JavaHBase, service_variable};
use tokio::runtime::Runtime;

const MEMORY: usize = 64 << 20;
/// Makes each answer a few cells, so that a scan is always in the middle of something.
const TINY_ANSWERS: (&str, &str) = ("hbase.client.scanner.max.result.size", "180");

static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());

fn java() -> &'static JavaHBase {
    JavaHBase::shared()
}

fn cluster(settings: &[(&str, &str)]) -> Cluster {
    service_variable("hbase", "HBASE_CONF_DIR");
    let mut conf = Configuration::load().unwrap();
    settings.iter().for_each(|(key, value)| conf.set(key, value).unwrap());
    Cluster::new(&Settings::load(&conf).unwrap(), &conf).unwrap()
}

fn open(name: &str, settings: &[(&str, &str)]) -> Table {
    cluster(settings).table(TableName::parse(name).unwrap())
}

fn splits(table: &Table, scan: &Scan) -> Result<Vec<Split>> {
    RUNTIME.block_on(table.splits(scan))
}

/// The answers of a split, as they are asked for.
fn answers(
    table: &Table,
    reading: &Reading,
    split: &Split,
    memory: usize,
) -> impl Iterator<Item = Result<Vec<Row>>> + use<> {
    let mut scanner = Scanner::start(table.clone(), reading.clone(), split.clone(), memory, RUNTIME.handle());
    std::iter::from_fn(move || RUNTIME.block_on(scanner.next()).transpose())
}

fn read_within(table: &Table, reading: &Reading, memory: usize) -> Result<Vec<Row>> {
    let splits = splits(table, &reading.scan)?;
    Ok(splits.iter().flat_map(|split| answers(table, reading, split, memory)).collect::<Result<Vec<_>>>()?.concat())
}

fn whole(scan: Scan) -> Reading {
    Reading { scan, ..Reading::default() }
}

fn read(table: &Table, scan: Scan) -> Vec<Row> {
    read_within(table, &whole(scan), MEMORY).unwrap()
}

/// The cells of `rows`, as Java's `scan` prints them.
fn lines(rows: &[Row]) -> Vec<String> {
    let cells = rows.iter().flat_map(Row::cells).map(|cell| {
        let [key, family, qualifier, value] = [cell.key, cell.family, cell.qualifier, cell.value].map(printable);
        format!("{key}\t{family}\t{qualifier}\t{}\t{value}", cell.timestamp)
    });
    cells.collect()
}

fn write(table: &Table, timestamp: i64, mutations: impl IntoIterator<Item: Into<Mutation>>) -> Result<()> {
    let mut writer = Writer::new(table.clone(), timestamp, MEMORY, RUNTIME.handle());
    for mutation in mutations {
        writer.add(&mutation.into())?;
        if writer.is_full() {
            RUNTIME.block_on(writer.send())?;
        }
    }
    RUNTIME.block_on(writer.finish())
}
