//! The names under which Howdah, Hadoop, Spark and Hive keep what they have not yet published.

use howdah_hadoop::FilePath;

const NAMES: [&str; 3] = ["_howdah", "_temporary", ".howdah-commit"];
const PREFIXES: [&str; 5] = [".spark-staging-", ".hive-staging", "__magic", ".distcp.tmp.", "._WIP_"];
const SUFFIXES: [&str; 2] = [".howdah-merge", "._COPYING_"];
/// These end the folders of a Howdah job that does not yet, or no longer, hold an output.
const IDLE_SUFFIXES: [&str; 2] = [".howdah-draft", ".howdah-ended"];

pub(super) fn is_staging(name: &str) -> bool {
    NAMES.contains(&name)
        || PREFIXES.iter().any(|prefix| name.starts_with(prefix))
        || SUFFIXES.iter().chain(&IDLE_SUFFIXES).any(|suffix| name.ends_with(suffix))
        || claimed_name(name).is_some()
}

/// The folder whose files may be missing for as long as `path` is there.
pub(super) fn folder_being_written(path: &FilePath) -> Option<FilePath> {
    let name = path.name();
    if !is_staging(name) || IDLE_SUFFIXES.iter().any(|suffix| name.ends_with(suffix)) {
        return None;
    }
    // A checksum stands for a long name, which could then be that of any output in the folder.
    let is_checksum = |name: &&str| name.len() == 8 && name.bytes().all(|it| it.is_ascii_hexdigit());
    Some(path.parent()?.join(claimed_name(name).filter(|name| !is_checksum(name)).unwrap_or_default()))
}

/// `.NAME.howdah` is a job's claim on the output NAME beside it.
fn claimed_name(name: &str) -> Option<&str> {
    name.strip_prefix('.')?.strip_suffix(".howdah").filter(|name| !matches!(*name, "" | "." | ".."))
}
