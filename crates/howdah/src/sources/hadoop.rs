//! The Hadoop RDD: one partition for each input split, which prefers the hosts of its blocks.

use super::position::{self, Unit};
use crate::driver::Origin;
use crate::{Context, CustomRdd, Data, Func, Location, Rdd, Records, Result, TaskContext};
use howdah_core::capture::Closure;
use howdah_core::position::{Batch, Counted, Cursor};
use howdah_core::records::OrRaise;
use howdah_core::task::Task;
use howdah_hadoop::input::{InputFormat, InputSplit, plan_splits};
use howdah_hadoop::sequence::{SequenceFileFormat, Writable};
use howdah_hadoop::text::{LineReader, TextFormat, WholeBinaryFormat, WholeTextFormat};
use serde::{Deserialize, Serialize};
use std::marker::PhantomData;

/// The files of a Hadoop RDD.
#[derive(Clone, Default)]
pub(super) struct Files {
    pub(super) paths: String,
    pub(super) min_partitions: usize,
    /// The splits, if they need not be planned again.
    pub(super) planned: Option<Vec<InputSplit>>,
}

impl Files {
    pub(super) fn new(paths: &str, min_partitions: usize) -> Self {
        Self { paths: paths.into(), min_partitions, planned: None }
    }

    pub(super) fn splits(&self, context: &Context, format: &impl InputFormat) -> Result<Vec<InputSplit>> {
        let Self { paths, min_partitions, planned } = self;
        let plan = || context.block_on(plan_splits(context.file_systems(), paths, format, *min_partitions));
        planned.clone().map_or_else(plan, Ok).map_err(|error| context.point_to_default_file_system(paths, error))
    }
}

#[derive(Serialize, Deserialize)]
#[serde(bound = "F: Data, R: Func")]
struct HadoopRdd<F, U, R> {
    #[serde(skip)]
    files: Files,
    #[serde(with = "howdah_core::encoding::of_program")]
    format: F,
    read: Closure<R>,
    output: PhantomData<fn() -> U>,
}

impl<F: InputFormat, U: Data, R> CustomRdd for HadoopRdd<F, U, R>
where
    R: Func + Fn(F, InputSplit, &Task) -> Records<U>,
{
    type Item = U;
    type Partition = InputSplit;

    fn partitions(&self, context: &Context) -> Result<Vec<InputSplit>> {
        context.check_captures(&self.read)?;
        self.files.splits(context, &self.format)
    }

    fn compute(self, _: usize, split: InputSplit, task: &TaskContext) -> Result<Records<U>> {
        position::note_opened(&split, &task.0);
        Ok(self.read.0(self.format, split, &task.0))
    }

    fn preferred_locations(&self, _: usize, split: &InputSplit) -> Vec<Location> {
        Location::of_split(split)
    }
}

impl Context {
    /// An RDD of what `read` makes of each split of `files`.
    pub(super) fn read_splits<F: InputFormat, U: Data, R>(
        &self,
        origin: Origin,
        files: Files,
        format: F,
        read: R,
    ) -> Rdd<U>
    where
        R: Func + Fn(F, InputSplit, &Task) -> Records<U>,
    {
        Rdd::define(self, origin, HadoopRdd { files, format, read: Closure(read), output: PhantomData })
    }

    pub(crate) fn read_files<F: InputFormat<Record: Data>>(
        &self,
        origin: Origin,
        paths: &str,
        format: F,
        min_partitions: usize,
    ) -> Rdd<F::Record> {
        self.read_splits(origin, Files::new(paths, min_partitions), format, |format, split, task| {
            let unit = Unit::of(&format);
            Records::try_new(split.read_parts(task.input(), move |part, input| {
                Ok(Counted(format.open(part, input)?, Cursor::new(unit.locator(part), 0)))
            }))
        })
    }

    /// The lines of the files that `paths` names, as Spark's `textFile` reads them.
    ///
    /// `paths` is a comma list of `hdfs://`, `s3a://` or local files, folders and globs. Compressed files are known
    /// by their suffix. Invalid UTF-8 becomes U+FFFD, with a warning. [`Self::lines`] is the form that copies less.
    #[track_caller]
    pub fn text_file(&self, paths: impl AsRef<str>) -> Rdd<String> {
        self.text_file_in(self.default_min_partitions(), paths)
    }

    /// As [`Self::text_file`], in about `min_partitions` partitions or more.
    #[track_caller]
    pub fn text_file_in(&self, min_partitions: usize, paths: impl AsRef<str>) -> Rdd<String> {
        self.read_text(Origin::here("text_file"), Files::new(paths.as_ref(), min_partitions))
    }

    fn read_text(&self, origin: Origin, files: Files) -> Rdd<String> {
        self.read_splits(origin, files, TextFormat, |_, split, task| {
            let input = task.input().clone();
            let batches = split.open_parts(move |part| {
                let mut reader = LineReader::open(part, &input).or_raise();
                let (locator, mut given) = (Unit::Line.locator(part), 0);
                std::iter::from_fn(move || {
                    let lines = reader.next_strs().or_raise()?.map(str::to_owned).collect();
                    Some(Batch::after(&mut given, lines, &locator))
                })
            });
            Records::new(batches.flatten().flatten())
        })
    }

    /// The URL and the whole text of each file. Small files share a partition.
    #[track_caller]
    pub fn whole_text_files(&self, paths: impl AsRef<str>) -> Rdd<(String, String)> {
        self.read_files(
            Origin::here("whole_text_files"),
            paths.as_ref(),
            WholeTextFormat,
            self.default_min_partitions(),
        )
    }

    /// The URL and all bytes of each file. Small files share a partition.
    #[track_caller]
    pub fn binary_files(&self, paths: impl AsRef<str>) -> Rdd<(String, Vec<u8>)> {
        self.read_files(Origin::here("binary_files"), paths.as_ref(), WholeBinaryFormat, self.default_min_partitions())
    }

    /// The pairs in SequenceFiles whose key and value classes are those of `K` and `V`.
    #[track_caller]
    pub fn sequence_file<K: Data + Writable, V: Data + Writable>(&self, paths: impl AsRef<str>) -> Rdd<(K, V)> {
        self.read_files(
            Origin::here("sequence_file"),
            paths.as_ref(),
            SequenceFileFormat::default(),
            self.default_min_partitions(),
        )
    }

    /// The records of files in any format: one from [`crate::hadoop`], such as lines with their offset or file name,
    /// or the program's own.
    #[track_caller]
    pub fn hadoop_file<F: InputFormat<Record: Data>>(&self, paths: impl AsRef<str>, format: F) -> Rdd<F::Record> {
        self.read_files(Origin::here("hadoop_file"), paths.as_ref(), format, self.default_min_partitions())
    }

    /// As [`Self::hadoop_file`], in about `min_partitions` partitions or more.
    #[track_caller]
    pub fn hadoop_file_in<F: InputFormat<Record: Data>>(
        &self,
        min_partitions: usize,
        paths: impl AsRef<str>,
        format: F,
    ) -> Rdd<F::Record> {
        self.read_files(Origin::here("hadoop_file"), paths.as_ref(), format, min_partitions)
    }
}
