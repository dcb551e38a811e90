//! Which text the driver reads to find a table's columns: all of a small table, and some of a large one.

use howdah_hadoop::FileStatus;
use howdah_hadoop::codec::Codec;
use howdah_hadoop::input::{InputSplit, ReadContext};
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::batches::unless_damaged;
use crate::layout::Origin;
use crate::lines::{LineOptions, Lines};
use crate::options::Options;

/// A guess at how much larger compressed text is once it is read.
pub(crate) const COMPRESSION_RATIO: u64 = 5;
/// The bounds of a small table.
const WHOLE_BYTES: u64 = 32 << 20;
const WHOLE_FILES: usize = 1000;
/// What is read of a larger one.
const SAMPLE_FILES: usize = 16;
const SAMPLE_BYTES: u64 = 8 << 20;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) enum Sampling {
    BySize,
    Everything,
    /// This many rows of each of a few files.
    Rows(u64),
}

/// How much to read of one file.
#[derive(Clone, Copy)]
pub(crate) struct Share {
    rows: u64,
    bytes: u64,
}

impl Share {
    pub(crate) fn is_spent(self, rows: u64, bytes: u64) -> bool {
        rows >= self.rows || (rows > 0 && bytes >= self.bytes)
    }
}

impl Sampling {
    pub(crate) fn new(options: &mut Options) -> Result<Option<Self>> {
        Ok(match (options.number::<f64>("samplingRatio")?, options.number("schema_infer_max_rec")?) {
            (_, Some(rows)) => Some(Self::Rows(rows)),
            (ratio, None) => ratio.map(|ratio| if ratio >= 1.0 { Self::Everything } else { Self::BySize }),
        })
    }

    /// Gives each chosen file to `visit`, which says whether it read to the end.
    pub(crate) fn visit(
        self,
        files: &[FileStatus],
        options: &LineOptions,
        input: &ReadContext,
        mut visit: impl FnMut(Lines, Share) -> Result<bool>,
    ) -> Result<Origin> {
        let (all, few) = (Share { rows: u64::MAX, bytes: u64::MAX }, files.len().clamp(1, SAMPLE_FILES));
        let (count, share) = match self {
            Self::Rows(rows) => (few, Share { rows, ..all }),
            Self::BySize if !is_small(files) => (few, Share { bytes: SAMPLE_BYTES / few as u64, ..all }),
            Self::BySize | Self::Everything => (files.len(), all),
        };
        let chosen: Vec<_> = spread(files, count).map(InputSplit::of_file).collect();
        let mut saw_everything = chosen.len() == files.len();
        for lines in InputSplit::merge(&chosen).open_parts(|part| Lines::open(part, options, input)) {
            let lines = lines?;
            let path = lines.path().clone();
            saw_everything &= unless_damaged(visit(lines, share), &path, input)?.unwrap_or(true);
        }
        Ok(if saw_everything { Origin::Inferred } else { Origin::Sampled })
    }
}

fn is_small(files: &[FileStatus]) -> bool {
    let text_bytes = |file: &FileStatus| match Codec::of_file(&file.path) {
        Ok(Some(_)) => file.length.saturating_mul(COMPRESSION_RATIO),
        _ => file.length,
    };
    files.len() <= WHOLE_FILES && files.iter().map(text_bytes).sum::<u64>() <= WHOLE_BYTES
}

/// Up to `most` of `files`, evenly apart. The last is among them, since the newest often has the newest columns.
pub(crate) fn spread(files: &[FileStatus], most: usize) -> impl Iterator<Item = &FileStatus> {
    let count = most.min(files.len());
    (0..count).map(move |index| &files[index * (files.len() - 1) / (count - 1).max(1)])
}
