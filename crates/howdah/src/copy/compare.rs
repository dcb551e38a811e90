//! Decides whether two files hold the same bytes.
//!
//! Their times prove nothing: two stores have two clocks, and a rename can put an old file in a new one's place. So only
//! content counts. An S3 ETag is usually made of MD5s, and one that matches saves reading that side. One that does
//! not match may come from encryption or another part size, so the bytes then decide.

use super::piece::{Outcome, Step};
use super::runner::{Runner, Work, cut, jobs};
use super::tree::{File, Trees};
use crate::Result;
use howdah_hadoop::{FileStatus, FileSystem};
use md5::{Digest, Md5};

/// How much of a file one task compares at a time.
const RANGE: u64 = 32 << 20;

/// An ETag that has the form of an MD5, or of the MD5 of its parts' MD5s.
struct ETag {
    md5: u128,
    /// `None` for an object sent in one request.
    parts: Option<u64>,
    part_size: u64,
}

impl ETag {
    fn of(file: &FileStatus, store: &dyn FileSystem) -> Option<Self> {
        let (usual_part, text) = (store.multipart()?.part_size(file.length), file.version.trim_matches('"'));
        let (hex, parts, part_size) = match text.split_once('-') {
            Some((hex, parts)) => (hex, Some(parts.parse().ok()?), usual_part),
            None => (text, None, file.length.max(1)),
        };
        // Some servers give all zeros where they have no hash.
        let md5 = u128::from_str_radix(hex, 16).ok().filter(|md5| hex.len() == 32 && *md5 != 0)?;
        Some(Self { md5, parts, part_size })
    }

    fn fits(&self, length: u64) -> bool {
        self.parts.is_none_or(|parts| parts == length.div_ceil(self.part_size))
    }

    fn matches(&self, hashes: Vec<Outcome>) -> bool {
        let hashes = hashes.into_iter().filter_map(|it| if let Outcome::Md5(md5) = it { Some(md5) } else { None });
        let joined: Vec<u8> = hashes.flatten().collect();
        let wanted = self.md5.to_be_bytes();
        if self.parts.is_some() { Md5::digest(&joined)[..] == wanted } else { joined == wanted }
    }
}

/// For each file and its copy, whether they are the same, or why that cannot be told.
pub(super) fn are_same(
    runner: &Runner,
    trees: &Trees,
    pairs: &[(&File, &FileStatus)],
) -> Result<Vec<Result<bool, String>>> {
    let mut all = Vec::new();
    for pairs in jobs(pairs, |(_, copy)| 1 + (copy.length / (8 << 20)) as usize) {
        let mut verdicts = vec![None; pairs.len()];
        let (mut hashed, mut work) = (Vec::new(), Vec::new());
        for (index, &(File { source, .. }, copy)) in pairs.iter().enumerate() {
            if source.length != copy.length || source.length == 0 {
                verdicts[index] = Some(Ok(source.length == copy.length));
                continue;
            }
            let (etag, other) = match (ETag::of(source, &*trees.source_store), ETag::of(copy, &*trees.target_store)) {
                (Some(ours), Some(theirs)) => {
                    verdicts[index] = ((ours.md5, ours.parts) == (theirs.md5, theirs.parts)).then_some(Ok(true));
                    continue;
                }
                (Some(etag), None) => (etag, copy),
                (None, Some(etag)) => (etag, source),
                (None, None) => continue,
            };
            if etag.fits(other.length) {
                work.push(cut(other, etag.part_size, |_| Step::Hash));
                hashed.push((index, etag));
            }
        }
        runner.run(work, |finished| {
            for (at, hashes) in finished {
                let (index, etag) = &hashed[at];
                verdicts[*index] = hashes.is_ok_and(|hashes| etag.matches(hashes)).then_some(Ok(true));
            }
        })?;

        let open: Vec<usize> = (0..pairs.len()).filter(|&index| verdicts[index].is_none()).collect();
        runner.run(
            open.iter().map(|&index| side_by_side(&pairs[index].0.source, pairs[index].1)).collect(),
            |finished| {
                for (at, ranges) in finished {
                    verdicts[open[at]] = Some(ranges.map(|ranges| ranges.iter().all(|it| *it == Outcome::Same(true))));
                }
            },
        )?;
        all.extend(verdicts.into_iter().map(|verdict| verdict.unwrap_or(Ok(false))));
    }
    Ok(all)
}

fn side_by_side(source: &FileStatus, copy: &FileStatus) -> Work {
    let (located, other) = if source.blocks.is_empty() { (copy, source) } else { (source, copy) };
    cut(located, RANGE, |_| Step::Compare { other: other.file_version() })
}
