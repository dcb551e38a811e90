//! Joins the splits of local disk and S3, which are a quarter of an HDFS block, for a task that combines what it reads.

use crate::Result;
use howdah_hadoop::input::InputSplit;

/// A smaller split was asked for, or is all of its file.
const LEAST_BYTES: u64 = 32 << 20;
const MOST_BYTES: u64 = 128 << 20;
/// With fewer, some cores would idle while the last tasks end.
const TASKS_PER_CORE: u64 = 4;

/// Keeps the order of the records. `cores` is asked only if some splits could be joined.
pub(super) fn join_splits(splits: Vec<InputSplit>, cores: impl FnOnce() -> Result<usize>) -> Result<Vec<InputSplit>> {
    let is_joinable = |split: &InputSplit| split.hosts().is_empty() && split.length() >= LEAST_BYTES;
    if splits.iter().filter(|split| is_joinable(split)).count() < 2 {
        return Ok(splits);
    }
    let total: u64 = splits.iter().map(InputSplit::length).sum();
    // Half a split of slack, since a file's last may be a little longer than the others.
    let most = (total / (TASKS_PER_CORE * cores()? as u64)).min(MOST_BYTES) + LEAST_BYTES / 2;
    let mut groups: Vec<Vec<&InputSplit>> = Vec::new();
    for split in &splits {
        let takes = |group: &[&InputSplit]| {
            let bytes: u64 = group.iter().map(|member| member.length()).sum();
            is_joinable(group[0]) && is_joinable(split) && bytes + split.length() <= most
        };
        match groups.last_mut() {
            Some(group) if takes(group) => group.push(split),
            _ => groups.push(vec![split]),
        }
    }
    Ok(groups.into_iter().map(InputSplit::merge).collect())
}

#[cfg(test)]
mod tests {
    use super::*;
    use howdah_hadoop::{Configuration, FilePath, FileStatus};

    fn lengths(split_mib: u64, count: u64, cores: usize) -> Vec<u64> {
        let (path, size) = (FilePath::parse("/in", &Configuration::default()).unwrap(), split_mib << 20);
        let file = FileStatus::file(path, size * count, size, std::time::UNIX_EPOCH, String::new());
        let splits = Vec::from_iter((0..count).map(|at| InputSplit::of_range(&file, at * size..(at + 1) * size)));
        let joined = join_splits(splits, || Ok(cores)).unwrap();
        let starts = joined.iter().flat_map(InputSplit::parts).map(|part| part.start());
        assert!(starts.eq((0..count).map(|at| at * size)));
        joined.iter().map(|split| split.length() >> 20).collect()
    }

    #[test]
    fn large_splits_are_joined_while_every_core_keeps_enough_tasks() {
        assert_eq!(lengths(32, 18, 1), [128, 128, 128, 128, 64]);
        assert_eq!(lengths(32, 16, 2), [64; 8]);
        assert_eq!(lengths(32, 16, 4), [32; 16]);
        assert_eq!(lengths(8, 100, 1), [8; 100]);
    }
}
