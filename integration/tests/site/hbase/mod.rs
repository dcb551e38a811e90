//! Jobs and commands on HBase. `connectors/hbase/tests` has the details of scans and writes.

mod commands;
mod jobs;
mod secured;
mod sql;

use howdah_integration::JavaHBase;

pub(crate) fn trials() -> Vec<libtest_mimic::Trial> {
    [commands::trials, jobs::trials, secured::trials, sql::trials].into_iter().flat_map(|trials| trials()).collect()
}

fn java() -> &'static JavaHBase {
    JavaHBase::shared()
}

/// A cell for each of the keys from `000` up to `rows`.
fn numbered(rows: usize) -> Vec<String> {
    (0..rows).map(|row| format!("{row:03}\ta\tn\t1\t{row}")).collect()
}
