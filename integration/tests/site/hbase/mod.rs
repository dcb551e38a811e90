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

/// What `doctor` prints, with no metastore to check and with time enough for a busy machine.
fn doctor_findings(mut doctor: std::process::Command) -> String {
    String::from_utf8(doctor.args(["--timeout", "3m"]).env_remove("HIVE_CONF_DIR").output().unwrap().stdout).unwrap()
}
