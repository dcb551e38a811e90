//! Cuts files into splits and finds their hosts, by the rules of Hadoop's `mapred.FileInputFormat`.

use std::ops::Range;

use super::hosts::rank_hosts;
use super::{FileSplit, InputFormat, InputSplit, PACK_SIZE, SizeLimit, listing, packing};
use crate::{Configuration, Error, FilePath, FileStatus, FileSystems, Result};

const MIN_SIZE: &str = "mapreduce.input.fileinputformat.split.minsize";
const OLD_MIN_SIZE: &str = "mapred.min.split.size";

/// A file's last split may be this much larger than the others.
const SLOP: f64 = 1.1;
const WHOLE_FILE_PACK_SIZE: u64 = 128 << 20;
/// Keeps a mistyped partition count from filling the driver's memory.
const MAX_CUTS: u64 = 2_000_000;

/// Lists `paths`, a comma list of globs, and cuts the files into splits as Hadoop does.
///
/// There are about `min_partitions` splits or more, if the files can be cut. A folder stands for its files. Names that
/// start with `_` or `.` are left out, and so are empty files unless the format reads whole files. A path that matches
/// nothing is an error.
pub async fn plan_splits<F: InputFormat>(
    fs: &FileSystems,
    paths: &str,
    format: &F,
    min_partitions: usize,
) -> Result<Vec<InputSplit>> {
    let matches = listing::match_globs(fs, paths).await?;
    let files = listing::files_of(fs, matches, format).await?;
    split_files(&files, format, min_partitions, fs.configuration())
}

/// Like [`plan_splits`], for paths in which no character is special.
pub async fn plan_literal_splits<F: InputFormat>(
    fs: &FileSystems,
    paths: Vec<FilePath>,
    format: &F,
    min_partitions: usize,
) -> Result<Vec<InputSplit>> {
    let matches = listing::match_literals(fs, paths).await?;
    let files = listing::files_of(fs, matches, format).await?;
    split_files(&files, format, min_partitions, fs.configuration())
}

/// Cuts files that are already listed, as [`plan_splits`] does.
pub fn split_files<F: InputFormat>(
    files: &[FileStatus],
    format: &F,
    min_partitions: usize,
    conf: &Configuration,
) -> Result<Vec<InputSplit>> {
    // A bad limit should stop the job here, not in each task.
    SizeLimit::from_settings(conf)?;
    let whole_files = format.reads_whole_files();
    let total: u64 = files.iter().map(|file| file.length).sum();
    let wanted = min_partitions.max(1) as u64;
    let min_size = conf.get_size(MIN_SIZE)?.or(conf.get_size(OLD_MIN_SIZE)?).unwrap_or(1);
    let min_size = min_size.max(format.min_split_size()).max(1);

    let (mut splits, mut cuts) = (Vec::new(), 0);
    for file in files.iter().filter(|file| file.length > 0 || whole_files) {
        let mut start = 0;
        if format.is_splittable(&file.path, conf)? {
            let block_size = if file.block_size == 0 { u64::MAX } else { file.block_size };
            let size = (total / wanted).min(block_size).max(min_size);
            cuts += file.length / size;
            if cuts > MAX_CUTS {
                let reason = format!("the input has over {MAX_CUTS} splits; ask for fewer, or raise {MIN_SIZE}");
                return Err(Error::limit(&file.path, reason));
            }
            while (file.length - start) as f64 / size as f64 > SLOP {
                splits.push(located(file, start, size));
                start += size;
            }
        }
        splits.push(located(file, start, file.length - start));
    }

    Ok(match conf.get_size(PACK_SIZE)?.unwrap_or(if whole_files { WHOLE_FILE_PACK_SIZE } else { 0 }) {
        0 => splits,
        size => packing::pack(splits, size.min(total.div_ceil(wanted)).max(1)),
    })
}

impl InputSplit {
    /// All of `file`, with the hosts that hold most of it.
    pub fn of_file(file: &FileStatus) -> Self {
        located(file, 0, file.length)
    }

    /// The bytes of `file` in `range`, with the hosts that hold most of them.
    pub fn of_range(file: &FileStatus, range: Range<u64>) -> Self {
        located(file, range.start, range.end.saturating_sub(range.start))
    }

    /// The parts of all `splits`, with the hosts that they share, or else those that hold most of them.
    pub fn merge<'a>(splits: impl IntoIterator<Item = &'a Self>) -> Self {
        packing::merge(&Vec::from_iter(splits))
    }
}

fn located(file: &FileStatus, start: u64, length: u64) -> InputSplit {
    let end = start + length;
    let blocks = &file.blocks[file.blocks.partition_point(|block| block.offset + block.length <= start)..];
    let blocks = &blocks[..blocks.partition_point(|block| block.offset < end)];
    let (hosts, cached_hosts) = match blocks {
        [] => Default::default(),
        [block] => (block.hosts.clone(), block.cached_hosts.clone()),
        [.., last] => {
            let shares = blocks
                .iter()
                .map(|block| (&block.hosts[..], end.min(block.offset + block.length) - start.max(block.offset)));
            (rank_hosts(shares, last.hosts.len()), Vec::new())
        }
    };
    InputSplit { parts: vec![FileSplit::new(file.file_version(), start, length)], hosts, cached_hosts }
}
