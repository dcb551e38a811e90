//! Words for a place in an input file, for the error of a closure that failed there.

use howdah_core::position::Locator;
use howdah_core::task::Task;
use howdah_hadoop::FileStatus;
use howdah_hadoop::codec::Codec;
use howdah_hadoop::input::{FileSplit, InputFormat, InputSplit, ReadContext};
use howdah_hadoop::text::{TextBytesFormat, TextFormat, TextWithOffsetFormat, TextWithPathFormat};
use std::any::TypeId;
use std::ops::RangeInclusive;
use std::rc::Rc;
use std::time::UNIX_EPOCH;

/// With this set, some lines are left out, and a count of those given is no line number.
const SKIP_LENGTH: &str = "mapreduce.input.linerecordreader.line.maxlength";

/// What one record of a file is.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Unit {
    Line,
    #[cfg(feature = "parquet")]
    Row,
    Record,
    WholeFile,
}

impl Unit {
    pub(super) fn of<F: InputFormat>(format: &F) -> Self {
        let line_formats = [
            TypeId::of::<TextFormat>(),
            TypeId::of::<TextBytesFormat>(),
            TypeId::of::<TextWithOffsetFormat>(),
            TypeId::of::<TextWithPathFormat>(),
        ];
        match format.reads_whole_files() {
            true => Self::WholeFile,
            false if line_formats.contains(&TypeId::of::<F>()) => Self::Line,
            false => Self::Record,
        }
    }

    pub(crate) fn locator(self, part: &FileSplit) -> Locator {
        let part = part.clone();
        Rc::new(move |numbers, input| self.describe(&part, numbers, input))
    }

    /// Words for the record of `part` that has one of these `numbers`.
    pub(crate) fn describe(self, part: &FileSplit, numbers: RangeInclusive<u64>, input: &ReadContext) -> String {
        let ((first, last), path) = (numbers.into_inner(), part.path());
        let noun = match self {
            Self::Line => "line",
            #[cfg(feature = "parquet")]
            Self::Row => "row",
            Self::Record => "record",
            Self::WholeFile => return format!("the file {path}"),
        };
        let needs_offset = self == Self::Line && (part.start() > 0 || input.configuration().get(SKIP_LENGTH).is_some());
        match needs_offset.then(|| offsets_of_lines(part, first, last, input)).flatten() {
            Some((start, _)) if first == last => format!("the line at byte {start} of {path}"),
            Some((start, end)) => format!("one of the lines that start from byte {start} to {end} of {path}"),
            None => {
                let file = if part.start() == 0 { path.to_string() } else { range_of(part) };
                match first == last {
                    true => format!("{noun} {last} of {file}"),
                    false => format!("one of {noun}s {first} to {last} of {file}"),
                }
            }
        }
    }
}

/// Reads `part` again to find where two of its lines start. In a compressed file, that would help nobody.
fn offsets_of_lines(part: &FileSplit, first: u64, last: u64, input: &ReadContext) -> Option<(u64, u64)> {
    Codec::of_file(part.path()).ok().filter(Option::is_none)?;
    let mut offsets = TextWithOffsetFormat.open(part, input).ok()?.map_while(|line| Some(line.ok()?.0)).peekable();
    offsets.by_ref().take(first as usize - 1).for_each(drop);
    Some((*offsets.peek()?, offsets.nth((last - first) as usize)?))
}

fn range_of(part: &FileSplit) -> String {
    match part.length() == part.file().length {
        true => part.path().to_string(),
        false => format!("bytes {} to {} of {}", part.start(), part.end(), part.path()),
    }
}

/// Has a failure name `split`, if it comes when no one record is in hand, as after `glom` or from a script.
pub(crate) fn note_opened(split: &InputSplit, task: &Task) {
    let Some((first, rest)) = split.parts().split_first() else { return };
    let more = if rest.is_empty() { String::new() } else { format!(" and {} more", rest.len()) };
    task.note(|notes| notes.reading = Some(format!("the last input opened was {}{more}", range_of(first))));
}

/// A split of `part` alone.
#[cfg_attr(not(feature = "parquet"), expect(dead_code, reason = "only tables read a part again"))]
pub(crate) fn split_of(part: &FileSplit) -> InputSplit {
    let file = part.file();
    let status = FileStatus::file(file.path.clone(), file.length, file.length, UNIX_EPOCH, file.version.clone());
    InputSplit::of_range(&status, part.start()..part.end())
}
