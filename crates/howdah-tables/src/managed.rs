//! Recognizes tables that are more than their files. Read as plain files, they give deleted and uncommitted rows.

use std::collections::BTreeSet;
use std::iter::successors;
use std::sync::LazyLock;

use futures::{StreamExt, TryStreamExt, stream};
use howdah_hadoop::{Error, FilePath, FileStatus, FileSystems};
use regex::Regex;

use crate::Result;
use crate::error::refuse;

pub(crate) const CONCURRENT_CALLS: usize = 32;

/// What the folder of such a table holds, and the kind of table.
const MARKERS: [(&str, &str); 4] = [
    ("_delta_log", "a Delta table"),
    (".hoodie", "a Hudi table"),
    ("_spark_metadata", "the output of a Spark streaming query"),
    (ICEBERG_FOLDER, "an Iceberg table"),
];
const ICEBERG_FOLDER: &str = "metadata";

/// Hive pads its write ids to seven digits, which tells `base_0000002` from `base_2026` and `base_20260101`.
static ACID_FOLDER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^(base_\d{7}|(delete_)?delta_\d{7}_\d{7}(_\d{4})?)(_v\d+)?$").expect("the pattern is valid")
});
static ICEBERG_FILE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^(v\d+|\d+-.+)(\.gz)?\.metadata\.json(\.gz)?$").expect("the pattern is valid"));

/// Refuses `matches` if they lie inside such a table. `bases` are the parts of their globs before any wildcard.
pub(crate) async fn check_above(file_systems: &FileSystems, bases: &[FilePath], matches: &[FileStatus]) -> Result<()> {
    let mut above = BTreeSet::new();
    for entry in matches {
        if entry.is_dir {
            check_acid(&entry.path)?;
        }
        for folder in successors(entry.path.parent(), FilePath::parent) {
            check_acid(&folder)?;
            if !above.insert(folder) {
                break;
            }
        }
    }
    let spelled_out: BTreeSet<_> =
        bases.iter().flat_map(|base| successors(Some(base.clone()), FilePath::parent)).collect();
    let check = |folder: FilePath| {
        let is_spelled_out = spelled_out.contains(&folder);
        async move {
            for entry in possible_markers(file_systems, &folder, is_spelled_out).await? {
                // Whoever names the log itself wants the log.
                let is_named = entry.is_dir && bases.iter().all(|base| base.starts_with(&entry.path));
                if !is_named {
                    check_entry(file_systems, &entry).await?;
                }
            }
            Ok(())
        }
    };
    stream::iter(above).map(check).buffered(CONCURRENT_CALLS).try_collect().await
}

/// Refuses `folder` if it is such a table's, without listing it.
#[cfg(feature = "hive")]
pub(crate) async fn check_folder(file_systems: &FileSystems, folder: &FilePath) -> Result<()> {
    for entry in possible_markers(file_systems, folder, true).await? {
        check_entry(file_systems, &entry).await?;
    }
    Ok(())
}

/// A folder that a glob spells out may be huge, so it is asked for each marker. One that a wildcard found is listed.
async fn possible_markers(
    file_systems: &FileSystems,
    folder: &FilePath,
    is_spelled_out: bool,
) -> Result<Vec<FileStatus>> {
    let store = file_systems.get(folder).await?;
    let paths = MARKERS.map(|(marker, _)| folder.join(marker));
    let found = match is_spelled_out {
        true => futures::future::try_join_all(paths.iter().map(|path| store.status(path)))
            .await
            .map(|found| found.into_iter().flatten().collect()),
        false => store.list(folder).await,
    };
    unless_denied(found)
}

/// Users often may read their own folder and nothing above or beside it.
fn unless_denied(found: howdah_hadoop::Result<Vec<FileStatus>>) -> Result<Vec<FileStatus>> {
    match found {
        Err(Error::Denied { .. }) => Ok(Vec::new()),
        found => Ok(found?),
    }
}

/// Refuses the folder that holds `entry`, if that marks it as such a table.
pub(crate) async fn check_entry(file_systems: &FileSystems, entry: &FileStatus) -> Result<()> {
    let name = entry.path.name();
    if !entry.is_dir {
        let is_hudi = name.starts_with(".hoodie_partition_metadata");
        return if is_hudi { refuse_table(&entry.path, "part of a Hudi table") } else { Ok(()) };
    }
    let Some((_, kind)) = MARKERS.iter().find(|(marker, _)| *marker == name) else { return check_acid(&entry.path) };
    if name == ICEBERG_FOLDER {
        let inside = unless_denied(file_systems.get(&entry.path).await?.list(&entry.path).await)?;
        if !inside.iter().any(|file| ICEBERG_FILE.is_match(file.path.name())) {
            return Ok(());
        }
    }
    refuse_table(&entry.path, kind)
}

fn check_acid(folder: &FilePath) -> Result<()> {
    match ACID_FOLDER.is_match(folder.name()) {
        true => refuse_table(folder, "part of a transactional (ACID) Hive table"),
        false => Ok(()),
    }
}

fn refuse_table(marker: &FilePath, kind: &str) -> Result<()> {
    if marker.name() == MARKERS[0].0 {
        let root = marker.join("..");
        refuse!(
            "{root} holds {}, so it is {kind}, whose files may hold deleted or uncommitted rows; read all of it, as \
             delta.`{root}` or with delta_table",
            marker.name()
        )
    }
    refuse!(
        "{} holds {}, so it is {kind}, which is not supported: its files may hold deleted or uncommitted rows; \
         export it to plain Parquet with the engine that wrote it",
        marker.join(".."),
        marker.name()
    )
}
